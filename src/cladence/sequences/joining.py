"""From a distance matrix to a tree."""

from collections.abc import Sequence

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import kernel
from cladence.tree import Tree

# Lengths this far below the largest distance are rounding error.
NEGLIGIBLE = 1e-12


def neighbour_joining(distance: Floats, names: Sequence[str]) -> Tree:
    """The neighbour-joining tree, held at a node with three children. Negative lengths become zero."""
    parent, lengths = _join_neighbours(np.array(distance, dtype=float, order="C"))
    return Tree(parent, _without_noise(lengths, distance), [*names, *[""] * (len(names) - 2)])


@kernel
def _join_neighbours(distance: Floats) -> tuple[Ints, Floats]:
    """Exact, but a row is searched only if a bound on its best pair says that it could win.

    The groups that are left keep the first rows of `distance`, which is overwritten.
    """
    n_tips = len(distance)
    parent, lengths, node = (
        np.empty(2 * n_tips - 2, np.int64),
        np.empty(2 * n_tips - 2),
        np.empty(n_tips, np.int64),
    )
    sums, away, bound = np.empty(n_tips), np.empty(n_tips), np.empty(n_tips)
    for i in range(n_tips):
        node[i], sums[i], away[i], bound[i] = i, 0.0, 0.0, -np.inf
        for j in range(n_tips):
            sums[i] += distance[i, j]
    for left in range(n_tips, 2, -1):
        drift = -np.inf
        for i in range(left):
            if bound[i] > -np.inf:
                drift = max(drift, sums[i] / (left - 2) - away[i])
            away[i] = sums[i] / (left - 2)
        i, j = _nearest(distance, away, bound, drift, left)
        joined, last, between = 2 * n_tips - left, left - 1, distance[i, j]
        parent[node[i]] = parent[node[j]] = joined
        lengths[node[i]], lengths[node[j]] = (
            (between + away[i] - away[j]) / 2,
            (between + away[j] - away[i]) / 2,
        )
        node[j], bound[j], total = joined, -np.inf, 0.0
        for k in range(left):
            if k != i and k != j:
                new = (distance[i, k] + distance[j, k] - between) / 2
                sums[k] -= new + between
                distance[j, k] = distance[k, j] = new
                total += new
        sums[j] = total
        node[i], sums[i], away[i], bound[i] = node[last], sums[last], away[last], bound[last]
        for k in range(last):
            distance[i, k] = distance[k, i] = distance[last, k]
    # One of the last two groups is the newest node, which holds the tree.
    root = 2 * n_tips - 3
    other = node[0] + node[1] - root
    parent[other], lengths[other], parent[root], lengths[root] = root, distance[0, 1], -1, 0.0
    return parent, lengths


@kernel
def _nearest(distance: Floats, away: Floats, bound: Floats, drift: float, left: int) -> tuple[int, int]:
    """The pair to join, the later row first.

    `bound[i]` is at most the least of distance[i, j] - away[j] over the groups j that are older than its last
    search; a pair with a newer group is found from that group's row. `drift` is the most that `away` grew.
    """
    likeliest = 0
    for i in range(left):
        bound[i] = bound[i] - drift if bound[i] > -np.inf else -np.inf
        if bound[i] - away[i] < bound[likeliest] - away[likeliest]:
            likeliest = i
    best, first, second = np.inf, 1, 0
    for turn in range(-1, left):
        i = likeliest if turn < 0 else turn
        if bound[i] - away[i] < best:
            least, partner = np.inf, 0
            for j in range(left):
                if distance[i, j] - away[j] < least and j != i:
                    least, partner = distance[i, j] - away[j], j
            bound[i] = least
            if least - away[i] < best:
                best, first, second = least - away[i], max(i, partner), min(i, partner)
    return first, second


def upgma(distance: Floats, names: Sequence[str]) -> Tree:
    """The average-linkage tree, which is rooted and ultrametric."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    merges = linkage(squareform(distance, checks=False), "average")
    n_tips = len(names)
    parent = np.full(2 * n_tips - 1, -1)
    parent[merges[:, :2].astype(np.int64)] = np.arange(n_tips, 2 * n_tips - 1)[:, None]
    age = np.r_[np.zeros(n_tips), merges[:, 2] / 2]
    return Tree(parent, _without_noise(age[parent] - age, distance), [*names, *[""] * (n_tips - 1)])


def _without_noise(lengths: Floats, distance: Floats) -> Floats:
    return np.where(lengths > NEGLIGIBLE * distance.max(), lengths, 0.0)
