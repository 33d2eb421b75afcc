"""Compiled walks over a parent array. Except in `preorder`, parents come before their children."""

import numpy as np

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.jit import kernel


@kernel
def is_preorder(parent: Ints) -> bool:
    if parent[0] != -1:
        return False
    for node in range(1, len(parent)):
        ancestor = node - 1
        while ancestor > parent[node] and ancestor > 0:
            ancestor = parent[ancestor]
        if ancestor != parent[node]:
            return False
    return True


@kernel
def preorder(parent: Ints, root: int) -> Ints:
    """The nodes that descend from `root`, parents first, sisters in the order of their numbers."""
    first_child = np.full(len(parent), -1)
    next_sister = np.full(len(parent), -1)
    for node in range(len(parent) - 1, -1, -1):
        if node != root:
            next_sister[node] = first_child[parent[node]]
            first_child[parent[node]] = node
    order = np.empty(len(parent), np.int64)
    count, node = 0, root
    while node >= 0:
        order[count] = node
        count += 1
        if first_child[node] >= 0:
            node = first_child[node]
            continue
        while node != root and next_sister[node] < 0:
            node = parent[node]
        node = next_sister[node]
    return order[:count]


@kernel
def path_sums(parent: Ints, values: Floats) -> Floats:
    """For each node, the sum of `values` from the root to it, both included."""
    sums = values.copy()
    for node in range(1, len(parent)):
        sums[node] += sums[parent[node]]
    return sums


@kernel
def clade_sums(parent: Ints, values: Floats) -> Floats:
    """For each node, the sum of `values` over it and all its descendants."""
    sums = values.copy()
    for node in range(len(parent) - 1, 0, -1):
        sums[parent[node]] += sums[node]
    return sums


@kernel
def path_maxima(parent: Ints, values: Floats) -> Floats:
    """For each node, the greatest of `values` from the root to it, both included."""
    maxima = values.copy()
    for node in range(1, len(parent)):
        maxima[node] = max(maxima[node], maxima[parent[node]])
    return maxima


@kernel
def clade_maxima(parent: Ints, values: Floats) -> Floats:
    """For each node, the greatest of `values` over it and all its descendants."""
    maxima = values.copy()
    for node in range(len(parent) - 1, 0, -1):
        maxima[parent[node]] = max(maxima[parent[node]], maxima[node])
    return maxima


@kernel
def bypass(parent: Ints, lengths: Floats, kept: Bools) -> tuple[Ints, Floats]:
    """Each node's nearest kept ancestor (-1 if none), and the distance to it."""
    ancestor, distance = parent.copy(), lengths.copy()
    for node in range(1, len(parent)):
        above = parent[node]
        if not kept[above]:
            ancestor[node] = ancestor[above]
            distance[node] += distance[above]
    return ancestor, distance


@kernel
def two_lowest(parent: Ints, tip_rank: Ints) -> tuple[Ints, Ints]:
    """The lowest tip rank below each node, and the lowest reached through another child.

    Internal nodes enter with rank len(parent), which also stands for "no other child".
    """
    lowest, second = tip_rank.copy(), np.full(len(parent), len(parent))
    for node in range(len(parent) - 1, 0, -1):
        above = parent[node]
        second[above] = min(second[above], max(lowest[above], lowest[node]))
        lowest[above] = min(lowest[above], lowest[node])
    return lowest, second
