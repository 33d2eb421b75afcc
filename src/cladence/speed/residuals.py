"""Independent contrasts in a form that does not depend on the order of a polytomy's children."""

import math
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import kernel
from cladence.engine.scalar import merged
from cladence.speed.trait import ScaledTrait, mean_squares
from cladence.tree import Tree

# Estimates closer than this many rounding variances are mostly tied, and far from normal.
RESOLVED = 4.0
GUARD_FREEDOM = 2.0


class Residuals(NamedTuple):
    """Each branch's estimate of its parent node, against its sisters'; one entry per branch.

    The weights of a node's children add up to its number of contrasts, or to 0 where rounding hides
    their differences. The two children of a fork both have the squared contrast.
    """

    squares: Floats
    weights: Floats
    variances: Floats
    """The variance of the branch's estimate."""
    own_shares: Floats
    """The part of that variance which the branch itself adds."""
    nodes: Ints
    """The nodes whose children have weight."""
    dimensions: float

    def typical_square(self) -> float:
        return typical_square(self.squares, self.weights, self.dimensions)


def typical_square(squares: Floats, weights: Floats, dimensions: float = 1.0) -> float:
    """The variance of normal contrasts with the same mean size, which outliers move little."""
    mean_size = math.exp(math.lgamma((dimensions + 1) / 2) - math.lgamma(dimensions / 2))
    found = float(np.average(np.sqrt(squares), weights=weights))
    return max((found / mean_size) ** 2 * dimensions / 2, 1e-20)


def residuals(trait: ScaledTrait, tree: Tree, guard_at: float = math.inf) -> Residuals:
    """The residuals of the constant-rate fit, on the trait's simplified `tree`.

    With `guard_at`, the typical squared contrast, a node whose children disagree by more is trusted less
    further up. One fast branch then no longer swells the contrasts of all its ancestors.
    """
    rate, extra_noise = trait.constant_fit
    own = tree.lengths * (rate / trait.tree.height)
    mean, spread = np.zeros((tree.n_nodes, trait.values.shape[1])), np.full(tree.n_nodes, np.inf)
    mean[tree.tips], spread[tree.tips] = trait.values, trait.least_noise + extra_noise
    above, passed = tree.parent[1:], _pool(tree.parent, own, mean, spread, guard_at, trait.dimensions)[1:]
    weights = 1 - spread[above] / passed
    resolved = np.bincount(above, weights * passed) > RESOLVED * trait.rounding * np.bincount(above, weights)
    weights[(weights < 1e-9) | ~resolved[above]] = 0.0
    differences = mean_squares(mean[1:] - mean[above])
    squares = np.divide(differences, passed * weights, out=np.zeros_like(weights), where=weights > 0)
    nodes = np.flatnonzero(resolved)
    nodes.flags.writeable = False
    return Residuals(squares, weights, passed, own[1:] / passed, nodes, trait.dimensions)


@kernel
def _pool(
    parent: Ints, own: Floats, mean: Floats, spread: Floats, guard_at: float, dimensions: float
) -> Floats:
    """The upward pass with Student's rule for each node's variance; returns what each branch passes up."""
    passed, squares, counts = np.zeros(len(parent)), np.zeros(len(parent)), np.zeros(len(parent))
    surest, prior, size = np.full(len(parent), np.inf), GUARD_FREEDOM / dimensions, mean.shape[1]
    for node in range(len(parent) - 1, 0, -1):
        above, inflation = parent[node], 1.0
        if guard_at < np.inf and counts[node]:
            # An estimate that rests on one child is little moved by an outlier among the others.
            exposure = (1 - spread[node] / surest[node]) * (counts[node] + 1) / counts[node]
            inflation += exposure * (squares[node] / guard_at - counts[node]) / (prior + counts[node])
        passed[node] = spread[node] * inflation + own[node]
        surest[above] = min(surest[above], passed[node])
        weight, pooled = merged(spread[above], passed[node])
        for column in range(size):
            difference = mean[node, column] - mean[above, column]
            squares[above] += difference * difference / (spread[above] + passed[node]) / size
            mean[above, column] += difference * weight
        counts[above] += spread[above] < np.inf
        spread[above] = pooled
    return passed
