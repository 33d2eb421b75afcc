"""How often `correlate` finds an association when a trait is discrete, and `signal` a signal. In percent."""

from itertools import product

import numpy as np
import pandas as pd

import cladence
from validation import discrete_simulators as simulators
from validation import uneven
from validation.simulators import birth_death_tree, coalescent_tree, fossil_tree
from validation.support import at_least, at_most, generator, in_parallel, save

SIZES, N_TREES, REPLICATES = (30, 100, 500), 50, 1000
NULL = [*simulators.UNRELATED, *simulators.HELD_OUT]
# Pagel's test takes far longer, so it is run on the kinds that the manual quotes.
WITH_PAGEL = ["even rates", "fast clade", "one shared change", "burst in one clade", *simulators.RELATED]
MARKS = [
    at_most("discrete_pairs", "default", 8, where="not related"),
    at_least("discrete_pairs", "default", 90, where="kind == '25 shared changes'"),
    at_most("discrete_pairs_trees", "default", 8),
    at_most("discrete_with_continuous", "rejected", 8, where="effect == 0"),
    at_most("discrete_signal", "rejected", 5, where="kind == 'no signal'", replicates=REPLICATES),
]


def with_polytomies(n_tips, rng):
    """A pure-birth tree that has lost the shorter half of its inner branches."""
    tree = birth_death_tree(n_tips, rng)
    kept = tree.is_tip | (tree.lengths > np.median(tree.lengths[~tree.is_tip]))
    kept[0] = True
    return tree.restricted(kept)


SHAPES = {"coalescent": coalescent_tree, "fossils": fossil_tree, "polytomies": with_polytomies}
OTHER_TREES = [
    *product(SHAPES, ["even rates", "fast clade", "one shared change", "threshold"], SIZES),
    *product(["fossils"], ["gains only"], SIZES),
]


def trees(n_tips, rng, shape=birth_death_tree):
    return [shape(n_tips, rng) for _ in range(N_TREES)] * (REPLICATES // N_TREES)


def series(tree, values, name):
    return pd.Series(pd.Categorical(values), tree.tip_index, name=name)


def rejected(kind, sample, rng, inferences):
    pvalues = []
    for tree in sample:
        x, y = map(series, (tree, tree), simulators.varying(simulators.KINDS[kind], tree, rng).T, "xy")
        pvalues.append(
            [cladence.correlate(tree, x, y, inference=each).pvalue for each in inferences.values()]
        )
    return dict(zip(inferences, 100 * (np.array(pvalues) < 0.05).mean(axis=0), strict=True))


def pair_cell(kind, n_tips):
    rng = generator("discrete pairs", kind, n_tips)
    inferences = {"default": "robust"} | ({"Pagel": "pagel"} if kind in WITH_PAGEL else {})
    found = rejected(kind, trees(n_tips, rng), rng, inferences)
    return {"kind": kind, "species": n_tips, "related": kind not in NULL, **found}


def shape_cell(shape, kind, n_tips):
    rng = generator("discrete pairs", shape, kind, n_tips)
    found = rejected(kind, trees(n_tips, rng, SHAPES[shape]), rng, {"default": "robust"})
    return {"tree": shape, "kind": kind, "species": n_tips, **found}


def _markov_beside(tree, rng, per_tip):
    return simulators.markov(tree, rng, per_tip)[:, 0], uneven.simulate(tree, "Brownian", rng, 1, 1)[0, :, 0]


def _cut_beside(tree, rng, kind):
    liability, values = uneven.simulate(tree, kind, rng, 1, 2)[0].T
    return liability > np.quantile(liability, rng.uniform(0.25, 0.75)), values


def _in_fast_clade(tree, rng):
    speeds = simulators._fast_clade(tree, rng)
    states = simulators.markov(tree, rng, speeds=lambda *_: speeds)[:, 0]
    return states, uneven.brownian(tree, rng, (1, 1), speeds[:, None])[:, 0, 0]


def _one_jump(tree, rng):
    states = simulators.one_shared_change(tree, rng)[:, 0]
    return states, uneven.simulate(tree, "Brownian", rng, 1, 1)[0, :, 0] + states * rng.normal(0, 3)


BESIDE = {
    "Markov": lambda tree, rng: _markov_beside(tree, rng, 0.2),
    "Markov, fast": lambda tree, rng: _markov_beside(tree, rng, 1.0),
    "both fast in one clade": _in_fast_clade,
    "one change, with a jump": _one_jump,
    **{
        f"threshold, {kind}": lambda tree, rng, kind=kind: _cut_beside(tree, rng, kind)
        for kind in ("lambda 0.6", "drift", "independent", "misplaced")
    },
}


def mixed_cell(kind, effect, n_tips):
    """The continuous trait is `effect` higher in one state."""
    rng, outcomes = generator("discrete with continuous", kind, effect, n_tips), []
    for tree in trees(n_tips, rng):
        states, values = simulators.varying(lambda *given: np.column_stack(BESIDE[kind](*given)), tree, rng).T
        y = pd.Series(values + effect * states, tree.tip_index, name="y")
        outcomes.append(cladence.correlate(tree, series(tree, states, "x"), y).pvalue < 0.05)
    return {"kind": kind, "effect": effect, "species": n_tips, "rejected": 100 * np.mean(outcomes)}


SIGNALS = {
    "no signal": lambda tree, rng: rng.choice(3, (tree.n_tips, 1), p=[0.6, 0.3, 0.1]),
    "even rates": simulators.markov,
    "threshold": simulators.KINDS["threshold"],
}


def signal_cell(kind, n_tips):
    rng, found = generator("discrete signal", kind, n_tips), []
    for seed, tree in enumerate(trees(n_tips, rng)):
        y = series(tree, simulators.varying(SIGNALS[kind], tree, rng)[:, 0], "y")
        found.append(cladence.signal(tree, y, permutations=199, seed=seed))
    rejections, strengths = zip(*((each.pvalue <= 0.05, each.strength) for each in found), strict=True)
    return {
        "kind": kind,
        "species": n_tips,
        "rejected": 100 * np.mean(rejections),
        "strength": np.nanmean(strengths),
    }


def main():
    save("discrete_pairs", in_parallel(pair_cell, product(simulators.KINDS, SIZES)).set_index("kind"))
    save(
        "discrete_pairs_trees",
        in_parallel(shape_cell, OTHER_TREES).set_index("tree"),
    )
    cells = [*product(BESIDE, [0], SIZES), *product(["Markov"], [0.25, 0.5], SIZES)]
    save("discrete_with_continuous", in_parallel(mixed_cell, cells).set_index("kind"))
    save("discrete_signal", in_parallel(signal_cell, product(SIGNALS, SIZES)).set_index("kind"))
