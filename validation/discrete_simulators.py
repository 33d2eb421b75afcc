"""Discrete traits for the validation studies, written without cladence's simulators or kernels.

Each kind of pair takes a tree of height 1 and a generator, and gives an array of tips by two traits.
`HELD_OUT` is for judging a finished method: tune nothing on it.
"""

from functools import partial

import numpy as np
from scipy.linalg import expm

from validation import uneven
from validation.simulators import brownian


def markov_nodes(tree, rng, rates, replicates=1):
    """(nodes, replicates): states drawn from each branch's matrix exponential. The root's is uniform."""
    generator = rates - np.diag(rates.sum(axis=1))
    steps = expm(generator * tree.lengths[:, None, None]).cumsum(axis=2)[..., :-1]
    states = np.empty((tree.n_nodes, replicates), int)
    states[0] = rng.integers(len(rates), size=replicates)
    for node, parent in enumerate(tree.parent.tolist()[1:], 1):
        states[node] = (rng.random((replicates, 1)) > steps[node, states[parent]]).sum(axis=1)
    return states


def scaled(tree, rates, changes):
    """Rates in the same proportions that give about so many changes on the tree."""
    return rates * changes / (tree.lengths.sum() * rates.sum(axis=1).mean())


def _inherit(tree, is_redrawn, drawn):
    """Tips by traits: each node has its parent's state, unless it was redrawn."""
    source = np.where(is_redrawn, np.arange(tree.n_nodes)[:, None], np.maximum(tree.parent, 0)[:, None])
    source[0] = 0
    for _ in range(int(tree.levels.max()).bit_length()):
        source = np.take_along_axis(source, source, axis=0)
    return np.take_along_axis(drawn, source, axis=0)[tree.tips]


def markov(tree, rng, per_tip=0.2, speeds=None, chances=(0.5, 0.5), changes=None):
    """Two independent traits that start in state 0, and share the branches' relative `speeds`."""
    exposure = tree.lengths * (1.0 if speeds is None else speeds(tree, rng))
    exposure *= 2 * (changes or per_tip * tree.n_tips) / exposure.sum()
    drawn = rng.choice(len(chances), (tree.n_nodes, 2), p=chances)
    drawn[0] = 0
    return _inherit(tree, rng.random(drawn.shape) < -np.expm1(-exposure)[:, None], drawn)


def _clade(tree, rng, least=0.2, most=0.5):
    """Whether each node is in one random clade, its stem included."""
    return uneven._within(tree, uneven._clades(tree, rng, 1, least, most))[:, 0]


def _fast_clade(tree, rng):
    return 1 + 9.0 * _clade(tree, rng, 0.15, 0.3)


def _drift(tree, rng):
    return np.exp(brownian(tree, rng, 3.0))


def _lognormal(tree, rng):
    return rng.lognormal(0, 1.5, tree.n_nodes)


def _several_clades(tree, rng):
    """Five clades each multiply the rate by their own log-normal factor, of sd 2."""
    return np.exp(sum(rng.normal(0, 2) * _clade(tree, rng, 0.05, 0.4) for _ in range(5)))


def one_shared_change(tree, rng):
    return np.tile(_clade(tree, rng)[tree.tips, None], 2).astype(int)


def burst(tree, rng):
    """One trait marks a clade, and the other changes often there and nowhere else."""
    inside = _clade(tree, rng)
    return np.column_stack((inside[tree.tips], markov(tree, rng, speeds=lambda *_: inside * 1.0)[:, 0]))


def threshold(tree, rng, kind, correlation=0.0, n_states=2):
    """Continuous traits of one of `uneven.KINDS`, cut at a random quantile or into equal parts."""
    first, second = uneven.simulate(tree, kind, rng, 1, 2)[0].T
    values = np.column_stack((first, correlation * first + np.sqrt(1 - correlation**2) * second))
    shares = values.argsort(axis=0).argsort(axis=0) / tree.n_tips
    return (shares > rng.uniform(0.25, 0.75, 2) if n_states == 2 else shares * n_states).astype(int)


def shared_changes(tree, rng, shared, own=0):
    """On `shared` branches one trait changes and the other takes its state. Each has its `own` too."""
    events = np.zeros((tree.n_nodes, 3), bool)
    for column, count in enumerate((own, own, shared)):
        events[
            rng.choice(tree.n_nodes, count, replace=False, p=tree.lengths / tree.lengths.sum()), column
        ] = 1
    states, leader = np.zeros((tree.n_nodes, 2), int), rng.integers(2, size=tree.n_nodes)
    for node, parent in enumerate(tree.parent.tolist()[1:], 1):
        states[node] = (
            1 - states[parent, leader[node]] if events[node, 2] else states[parent] ^ events[node, :2]
        )
    return states[tree.tips]


def pagel(tree, rng, ratio, per_tip=0.3):
    """Each trait moves towards the other's state `ratio` times as fast as away from it."""
    rates = np.array([[0, 1, 1, 0], [ratio, 0, 0, ratio], [ratio, 0, 0, ratio], [0, 1, 1, 0]]) / ratio**0.5
    joint = markov_nodes(tree, rng, rates * per_tip * tree.n_tips / tree.lengths.sum())[tree.tips, 0]
    return np.column_stack(np.divmod(joint, 2))


UNRELATED = {
    "four changes": partial(markov, changes=4),
    "even rates": markov,
    "fast": partial(markov, per_tip=1.0),
    "gains only": partial(markov, per_tip=0.1, chances=(0, 1)),
    "fast clade": partial(markov, speeds=_fast_clade),
    "changes in one clade only": partial(markov, speeds=lambda tree, rng: 1.0 * _clade(tree, rng)),
    "drift": partial(markov, speeds=_drift),
    "one shared change": one_shared_change,
    "one shared change and others": lambda tree, rng: (
        one_shared_change(tree, rng) ^ markov(tree, rng, changes=3)
    ),
    "burst in one clade": burst,
    "threshold": partial(threshold, kind="Brownian"),
    "misplaced species": partial(threshold, kind="misplaced"),
    "three states, drift": partial(threshold, kind="drift", n_states=3),
    "independent rates": partial(markov, speeds=_lognormal),
}
HELD_OUT = {
    "several fast clades": partial(markov, speeds=_several_clades),
    "rare state, fast clade": partial(markov, speeds=_fast_clade, per_tip=0.5, chances=(0.85, 0.15)),
    "four states, fast clade": partial(markov, speeds=_fast_clade, per_tip=0.4, chances=(0.4, 0.3, 0.2, 0.1)),
    "threshold, OU": partial(threshold, kind="OU"),
    "threshold, small jumps": partial(threshold, kind="small jumps"),
    "misplaced clade": partial(threshold, kind="misplaced clade"),
}
RELATED = {
    "25 shared changes": partial(shared_changes, shared=25),
    "25 shared, 10 of their own": partial(shared_changes, shared=25, own=10),
    "8 shared, 3 of their own": partial(shared_changes, shared=8, own=3),
    "rates differ 2-fold": partial(pagel, ratio=2),
    "rates differ 4-fold": partial(pagel, ratio=4),
    "rates differ 10-fold": partial(pagel, ratio=10),
    "thresholds, r = 0.6": partial(threshold, kind="Brownian", correlation=0.6),
}
KINDS = UNRELATED | HELD_OUT | RELATED


def varying(simulate, tree, rng):
    """Simulate until both traits vary."""
    while not np.ptp(values := simulate(tree, rng), axis=0).all():
        pass
    return values
