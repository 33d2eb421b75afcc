"""Time trees, and their lengths in substitutions under clocks, written without cladence's dating model."""

import numpy as np

from cladence import Tree
from validation.simulators import (
    _tree,
    _unit_height,
    accumulate,
    birth_death_tree,
    coalescent_tree,
    primate_tree,
)


def sparse_tree(n_tips, rng):
    """A tenth of the species of a pure-birth tree."""
    tree = birth_death_tree(10 * n_tips, rng)
    return _unit_height(tree.prune(rng.choice(tree.tip_names, n_tips, replace=False)))


def radiating_tree(n_tips, rng, sd=0.17):
    """Each new lineage multiplies its parent's rate of splitting by a log-normal factor."""
    parent, start, end, alive, rates, now = [-1, 0, 0], [0.0] * 3, [0.0] * 3, [1, 2], [1.0, 1.0], 0.0
    while True:
        total = np.cumsum(rates)
        now += rng.exponential(1 / total[-1])
        if len(alive) == n_tips:
            break
        which = np.searchsorted(total, rng.random() * total[-1])
        node, rate = alive.pop(which), rates.pop(which)
        end[node] = now
        alive += [len(parent), len(parent) + 1]
        rates += list(rate * rng.lognormal(-(sd**2), sd, 2))
        parent += [node, node]
        start += [now, now]
        end += [now, now]
    for node in alive:
        end[node] = now
    return _tree(parent, np.subtract(end, start))


def serial_tree(n_tips, rng):
    """A coalescent whose tips were sampled evenly over about as long as it takes them to coalesce."""
    age = sorted(rng.uniform(0, 2, n_tips))
    parent, free, sampled, now = [-1] * n_tips, [], 0, 0.0
    while sampled < n_tips or len(free) > 1:
        wait = rng.exponential(2 / (len(free) * (len(free) - 1))) if len(free) > 1 else np.inf
        if sampled < n_tips and now + wait > age[sampled]:
            now, free, sampled = age[sampled], [*free, sampled], sampled + 1
            continue
        now += wait
        for _ in range(2):
            parent[free.pop(rng.integers(len(free)))] = len(parent)
        free.append(len(parent))
        parent.append(-1)
        age.append(now)
    return _tree(parent, np.array(age)[parent] - age)


def epidemic_tree(n_tips, rng):
    """A growing birth-death tree, sampled from the living and the dead alike."""
    while True:
        tree = birth_death_tree(n_tips, rng, death=0.5, fossils=True)
        if tree.n_tips >= n_tips:
            return _unit_height(tree.prune(rng.choice(tree.tip_names, n_tips, replace=False)))


def real_tree(n_tips, rng):
    """The 90 primates, without the labels of their nodes."""
    tree = primate_tree()
    return Tree(tree.parent, tree.lengths, np.where(tree.is_tip, tree.labels, ""))


SHAPES = {
    "pure birth": birth_death_tree,
    "high extinction": lambda n_tips, rng: birth_death_tree(n_tips, rng, death=0.85),
    "coalescent": coalescent_tree,
    "radiating": radiating_tree,
    "sparse": sparse_tree,
    "primates": real_tree,
    "serial": serial_tree,
    "epidemic": epidemic_tree,
}


def inherited(tree, rng, variance=1.0, trend=0.0):
    """The log rate is Brownian; a branch has the mean of the rates at its ends."""
    steps = np.sqrt(variance * tree.lengths) * rng.normal(size=tree.n_nodes) + trend * tree.lengths
    at_nodes = np.exp(accumulate(tree, steps))
    return (at_nodes + at_nodes[np.maximum(tree.parent, 0)]) / 2


def local_clocks(tree, rng):
    """About eight times in the tree, a lineage's rate is multiplied by a log-normal factor."""
    shifts = rng.poisson(8 * tree.lengths / tree.lengths.sum())
    return np.exp(accumulate(tree, 0.7 * np.sqrt(shifts) * rng.normal(size=tree.n_nodes)))


CLOCKS = {
    "strict": lambda tree, rng: np.ones(tree.n_nodes),
    "independent": lambda tree, rng: rng.lognormal(-0.125, 0.5, tree.n_nodes),
    "inherited": inherited,
    "inherited, level mean": lambda tree, rng: inherited(tree, rng, 0.5, -0.25),
    "gamma": lambda tree, rng: rng.gamma(2, 0.5, tree.n_nodes),
    "both": lambda tree, rng: inherited(tree, rng, 0.4) * rng.lognormal(0, 0.3, tree.n_nodes),
    "local clocks": local_clocks,
}


def ages_of(tree):
    ages = tree.height - tree.depths
    return np.where(ages < 1e-9, 0.0, ages)


def phylogram(tree, rates, n_sites, height, rng):
    """Poisson numbers of substitutions per site; `height` is their mean from the root to the present."""
    return Tree(tree.parent, rng.poisson(n_sites * height * rates * tree.lengths) / n_sites, tree.labels)
