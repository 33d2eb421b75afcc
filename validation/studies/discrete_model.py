"""Do a Markov model's intervals cover, are its ancestors' probabilities honest, and is its maximum found?"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import cladence
from cladence.engine.markov import rates_at
from validation.discrete_simulators import markov_nodes, scaled
from validation.simulators import birth_death_tree
from validation.support import at_least, at_most, generator, in_parallel, save

SIZES, N_TREES, PER_TREE = (30, 100, 500), 50, 20
N_SEARCHES, N_RESTARTS = 60, 15
# Each design's model and relative rates. They give one change for every five species.
DESIGNS = {
    "ER, 3 states": ("ER", 1 - np.eye(3)),
    "ARD, 2 states": ("ARD", np.array([[0, 1], [3, 0]])),
    "ordered, 3 states": ("ordered", np.array([[0, 2, 0], [1, 0, 2], [0, 1, 0]])),
    # These had no part in choosing the intervals' cut-off.
    "SYM, 3 states": ("SYM", np.array([[0, 3, 1], [3, 0, 2], [1, 2, 0]])),
    "ARD, 3 states": ("ARD", np.array([[0, 4, 2], [1, 0, 5], [3, 2, 0]])),
}
SEARCHED = {"ARD, 3 states": ("ARD", 3), "SYM, 4 states": ("SYM", 4), "ARD, 4 states": ("ARD", 4)}
MARKS = [
    at_least("discrete_model", "rates covered", 95, replicates=N_TREES * PER_TREE),
    at_least("discrete_model", "right when over 0.95", 95),
    at_most("discrete_model_search", "greatest shortfall", 1.92),
]


def datasets(tree, rng, rates, count):
    """True nodes and tips, of histories in which at least two states reach the tips."""
    nodes = markov_nodes(tree, rng, rates, 3 * count)
    for states in nodes.T[np.ptp(nodes[tree.tips], axis=0) > 0][:count]:
        yield states, pd.Series(states[tree.tips], tree.tip_index)


def model_cell(design, n_tips):
    (model, relative), rng = DESIGNS[design], generator("discrete model", design, n_tips)
    covered, unbounded, chances, right = [], [], [], []
    for _ in range(N_TREES):
        tree = birth_death_tree(n_tips, rng)
        rates = scaled(tree, relative, n_tips / 5)
        for states, y in datasets(tree, rng, rates, PER_TREE):
            fit = cladence.discrete_model(tree, y, model, states=range(len(rates)))
            table, truth, ancestors = fit.to_frame(), rates[rates > 0], fit.ancestors.to_numpy()
            covered.append(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))
            unbounded.append(np.isinf(table["upper"]).any())
            chances.append(ancestors.max(axis=1))
            right.append(ancestors.argmax(axis=1) == states[~tree.is_tip])
    chances, right = np.concatenate(chances), np.concatenate(right)
    shares = {
        "rates covered": np.mean(covered),
        "some rate unbounded": np.mean(unbounded),
        "mean probability of the likeliest": chances.mean(),
        "likeliest is right": right.mean(),
        "right when over 0.95": right[chances > 0.95].mean(),
    }
    return {"design": design, "species": n_tips} | {name: 100 * share for name, share in shares.items()}


def restarted(fit, rng):
    """The maxima that SciPy's search reaches from random starts, on the same likelihood."""
    chain, index = fit.chain(), fit.index

    def loss(position):
        llf, _, by_entry = chain.passes(rates_at(index, position))
        slopes = np.bincount(index.ravel(), (by_entry - by_entry.diagonal()[:, None]).ravel())[1:]
        return -llf, -slopes * np.exp(position)

    bounds = [(1e-9, chain.most)] * index.max()
    starts = rng.uniform(0, np.log(3 * fit.tree.n_tips), (N_RESTARTS, index.max()))
    return np.array(
        [-minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").fun for start in starts]
    )


def search_cell(design, n_tips):
    """Rates differ by log-normal factors, and give from 5 changes to two for each species."""
    (model, size), rng, gaps, single = SEARCHED[design], generator("discrete search", design, n_tips), [], []
    while len(gaps) < N_SEARCHES:
        tree, relative = birth_death_tree(n_tips, rng), rng.lognormal(size=(size, size)) * (1 - np.eye(size))
        rates = scaled(tree, relative, np.exp(rng.uniform(np.log(5), np.log(2 * n_tips))))
        for _, y in datasets(tree, rng, rates, 1):
            fit = cladence.discrete_model(tree, y, model).fit
            others = restarted(fit, rng)
            gaps.append(others.max() - fit.llf)
            single.append(np.mean(others < max(others.max(), fit.llf) - 0.1))
    return {
        "design": design,
        "species": n_tips,
        "short by 0.1": 100 * np.mean(np.array(gaps) > 0.1),
        "greatest shortfall": max(*gaps, 0),
        "one random start is short by 0.1": 100 * np.mean(single),
    }


def main():
    save("discrete_model", in_parallel(model_cell, product(DESIGNS, SIZES)).set_index("design"))
    save("discrete_model_search", in_parallel(search_cell, product(SEARCHED, SIZES)).set_index("design"))
