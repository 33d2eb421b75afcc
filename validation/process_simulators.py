"""Traits under a pull, and groups that change along branches, written without cladence's simulators.

Trees have height 1. Traits come as an array of (replicates, tips).
"""

import numpy as np

from validation import uneven


def pulled(tree, rng, replicates, pull, optima=0.0, rates=1.0):
    """Ornstein-Uhlenbeck at unit rate. `optima` and `rates` are by node and replicate, and the root starts at
    its optimum."""
    optima = np.broadcast_to(optima, (tree.n_nodes, replicates))
    kept = np.exp(-pull * tree.lengths)
    variances = (-np.expm1(-2 * pull * tree.lengths) / (2 * pull))[:, None] * rates
    changes = (1 - kept)[:, None] * (optima - optima[0]) + np.sqrt(variances) * rng.normal(size=optima.shape)
    return (uneven._accumulate(tree, changes, kept) + optima[0])[tree.tips].T


def stationary_sd(pull):
    return (2 * pull) ** -0.5


def random_clades(tree, rng, replicates, fewest, most):
    """A stem for each replicate, with this many tips or the nearest to that; and its clade's nodes."""
    stems = uneven._clades(tree, rng, replicates, fewest / tree.n_tips, most / tree.n_tips)
    return stems, uneven._within(tree, stems)


def separate_clades(tree, rng, count, fewest, most):
    """Stems of clades that are neither nested nor sisters, or None if the tree has too few."""
    sizes, stems = tree.clade_sizes, []
    for node in rng.permutation(np.flatnonzero((fewest <= sizes) & (sizes <= most))):
        apart = (node >= tree.clade_ends[each] or each >= tree.clade_ends[node] for each in stems)
        if all(apart) and tree.parent[node] not in tree.parent[stems]:
            stems.append(int(node))
    return stems[:count] if len(stems) >= count else None


def switching(tree, rng, n_changes, pull, optima, rates=(1.0, 1.0), steps=20):
    """Two groups that switch about this often in the whole tree, and a trait drawn to each one's optimum.

    Returns the groups and the values of the tips. Each branch is cut into steps, with a group for each.
    """
    chance = -np.expm1(-2 * n_changes * tree.lengths / tree.lengths.sum() / steps) / 2
    flips = np.cumsum(rng.random((tree.n_nodes, steps)) < chance[:, None], axis=1)
    ends = uneven._accumulate(tree, flips[:, -1])
    along = (ends[np.maximum(tree.parent, 0), None] + flips) % 2
    step = tree.lengths[:, None] / steps
    later = np.exp(-pull * step * np.arange(steps)[::-1])
    variances = -np.expm1(-2 * pull * step) / (2 * pull) * np.array(rates)[along]
    moves = -np.expm1(-pull * step) * (np.array(optima)[along] - optima[0])
    changes = (later * (moves + np.sqrt(variances) * rng.normal(size=along.shape))).sum(axis=1)
    values = uneven._accumulate(tree, changes, np.exp(-pull * tree.lengths)) + optima[0]
    return ends[tree.tips] % 2, values[tree.tips]
