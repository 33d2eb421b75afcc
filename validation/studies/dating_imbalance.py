"""Ages on trees that are far less balanced than any branching process gives. Rates are percentages.

The allowance for imbalance was set on these kinds of tree, with other seeds. Real trees have a β near -1.
"""

import numpy as np
from scipy.special import gammaln

from cladence import InputError, Tree, date_tree
from validation.dating_simulators import CLOCKS
from validation.support import at_least, generator, in_parallel, save

REPLICATES, N_SITES, HEIGHT = 60, 5000, 0.2
TREES = [(-1, 100), (-1, 1000), (-1.5, 100), (-1.5, 300), (-1.5, 1000), (-2, 30), (-2, 100)]
MARKS = [at_least("dating_imbalance", "covered", 90)]


def splitting_tree(n_tips, beta, rng):
    """Aldous's (1996) β-splitting tree, a ladder at -2. Every order of the nodes' ages is as likely."""
    parent, ages, waiting = [], [], [(n_tips, -1)]
    while waiting:
        size, above = waiting.pop()
        parent.append(above)
        ages.append(0.0 if size == 1 else 1.0 if above < 0 else ages[above] * rng.beta(size - 1, 1))
        if size > 1:
            logs = gammaln(beta + 1e-9 + np.arange(2, size + 1)) - gammaln(np.arange(2, size + 1))
            weights = np.exp(logs + logs[::-1])
            left = 1 + rng.choice(size - 1, p=weights / weights.sum())
            waiting += [(left, len(ages) - 1), (size - left, len(ages) - 1)]
    ages = np.array(ages)
    names = ["" if age else f"t{node}" for node, age in enumerate(ages)]
    return Tree(parent, ages[np.maximum(parent, 0)] - ages, names)


def cell(beta, n_tips, clock, seed="fresh"):
    rng, rows = generator("dating imbalance", beta, n_tips, clock, seed), []
    for _ in range(REPLICATES):
        truth = splitting_tree(n_tips, beta, rng)
        counts = rng.poisson(N_SITES * HEIGHT * CLOCKS[clock](truth, rng) * truth.lengths)
        try:
            dated = date_tree(truth.with_lengths(counts / N_SITES), 1.0, n_sites=N_SITES, root="keep")
        except InputError:
            continue
        free = np.flatnonzero(~truth.is_tip)[1:]
        ages, (found, lower, upper) = 1 - truth.depths[free], dated.to_frame().iloc[free, :3].to_numpy().T
        rows.append([np.sqrt(np.mean((found - ages) ** 2)), np.mean((lower <= ages) & (ages <= upper))])
    error, covered = 100 * np.mean(rows, axis=0)
    found = {"error": error, "covered": covered, "refused": 100 * (1 - len(rows) / REPLICATES)}
    return {"beta": beta, "tips": n_tips, "clock": clock} | found


def main():
    cells = [(*tree, clock) for tree in TREES for clock in ("strict", "independent", "inherited")]
    save("dating_imbalance", in_parallel(cell, cells).set_index(["beta", "tips", "clock"]))
