"""Passes over an unrooted tree that fit each length and try each nearest-neighbour interchange."""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.jit import kernel
from cladence.sequences.pruning import Singles, Sites, face, multiply, multiply_apart, propagate, score, tally

# Vectors past those of the nodes: four for the arms of a branch, two for its ends, and three to work in.
# They begin at 2 * n_tips - 2, and the last holds the terms of the branch that is being fitted.
SPARE_VECTORS = 9
# What a length of one change per site costs in log-likelihood. It keeps saturated branches finite.
PENALTY = 0.2
LONGEST = 10.0
# Gains in log-likelihood: too small to pursue; and past which a branch is not doubted, or a rival not fitted.
SETTLED, BEYOND_DOUBT, HOPELESS = 0.01, 10.0, 5.0
MOST_STEPS = 30


class Shape(NamedTuple):
    """A binary tree that hangs from tip 0, with its tips first. That tip's one child is `children[0, 0]`.

    Attributes:
        shortest: The length that stands for zero.
        doubted: Whether an interchange is yet to be tried at each node's branch.
    """

    parent: Ints
    children: Ints
    lengths: Floats
    doubted: Bools
    shortest: float


@kernel
def fit_length(sites: Sites, first: int, second: int, length: float, shortest: float) -> tuple[float, float]:
    """The best length between two vectors and its score, by Newton's steps within a bracket."""
    terms = 2 * sites.n_tips + 6
    face(sites, terms, first, second)
    low, high, value = 0.0, LONGEST, 0.0
    for _ in range(MOST_STEPS):
        value, slope, bend = score(sites, terms, length)
        value, slope = value - PENALTY * length, slope - PENALTY
        low, high = (length, high) if slope > 0 else (low, length)
        step = -slope / bend if bend < 0 else (length if slope > 0 else -length)
        if high <= shortest or (bend < 0 and slope * step < SETTLED and abs(step) < 0.1 * length):
            break
        if length + step <= low or length + step >= high:
            length = (low + high) / 2 if low else shortest
        else:
            # From near zero, Newton's steps only double a length.
            length = max(length + step, shortest, min(100 * shortest, high / 2) if slope > 0 else 0.0)
    return length, value


@kernel
def _fit_quartet(sites: Sites, arms: Ints, lengths: Floats, shortest: float, least: float) -> float:
    """The score with arms 0 and 1 on one side. If it nears `least`, all five `lengths` are fitted."""
    carried = 2 * sites.n_tips - 2
    ends, across, rest, unscaled = carried + 4, carried + 6, carried + 7, np.bool_(False)
    for arm in range(4):
        propagate(sites, carried + arm, arms[arm], lengths[arm])
    for side in range(2):
        multiply(sites, ends + side, carried + 2 * side, carried + 2 * side + 1, unscaled)
    lengths[4], value = fit_length(sites, ends, ends + 1, lengths[4], shortest)
    if value - PENALTY * (lengths[0] + lengths[1] + lengths[2] + lengths[3]) > least:
        for side in range(2):
            propagate(sites, across, ends + 1 - side, lengths[4])
            for arm in range(2 * side, 2 * side + 2):
                multiply(sites, rest, across, carried + (arm ^ 1), unscaled)
                lengths[arm] = fit_length(sites, rest, arms[arm], lengths[arm], shortest)[0]
                propagate(sites, carried + arm, arms[arm], lengths[arm])
            multiply(sites, ends + side, carried + 2 * side, carried + 2 * side + 1, unscaled)
        lengths[4], value = fit_length(sites, ends, ends + 1, lengths[4], shortest)
    return value - PENALTY * (lengths[0] + lengths[1] + lengths[2] + lengths[3])


@kernel
def _interchange(sites: Sites, shape: Shape, node: int) -> bool:
    """Swap a child of `node` with its sister, if that is likelier."""
    parent, children, lengths, doubted, shortest = shape
    above = parent[node]
    side = np.int64(children[above, 0] == node)
    arms, tried = np.empty((3, 4), np.int64), np.empty((3, 5))
    best, most = 0, -np.inf
    for way in range(3):
        arms[way, 0], arms[way, 1], arms[way, 2] = children[node, 0], children[node, 1], children[above, side]
        if way:
            arms[way, way - 1], arms[way, 2] = arms[way, 2], arms[way, way - 1]
        for arm in range(3):
            tried[way, arm] = lengths[arms[way, arm]]
        arms[way, 3], tried[way, 3], tried[way, 4] = parent[above], lengths[above], lengths[node]
        value = _fit_quartet(sites, arms[way], tried[way], shortest, most - HOPELESS)
        if value > most + SETTLED and (way == 0 or tried[way, 4] > shortest):
            best, most = way, value
    if best:
        children[node, 0], children[node, 1], children[above, side] = (
            arms[best, 0],
            arms[best, 1],
            arms[best, 2],
        )
        for arm in range(3):
            moved = arms[best, arm]
            parent[moved], lengths[moved], doubted[moved] = node if arm < 2 else above, tried[best, arm], True
        lengths[above], lengths[node], doubted[above] = tried[best, 3], tried[best, 4], True
    return best > 0


@kernel
def _gather(sites: Sites, node: int, first: int, to_first: float, second: int, to_second: float) -> None:
    """Make a node's vector from those of two of its neighbours."""
    carried = 2 * sites.n_tips - 2
    propagate(sites, carried, first, to_first)
    propagate(sites, carried + 1, second, to_second)
    multiply(sites, node, carried, carried + 1, np.bool_(True))


@kernel
def upward(shape: Shape) -> Ints:
    """The internal nodes, each straight after the others of its clade."""
    n_tips = len(shape.parent) // 2 + 1
    order, waiting = np.empty(n_tips - 2, np.int64), np.empty(n_tips, np.int64)
    waiting[0], n_waiting = shape.children[0, 0], 1
    for place in range(n_tips - 3, -1, -1):
        n_waiting -= 1
        order[place] = node = waiting[n_waiting]
        for side in range(2):
            waiting[n_waiting] = shape.children[node, side]
            n_waiting += shape.children[node, side] >= n_tips
    return order


@kernel
def site_logs(sites: Sites, shape: Shape, logs: Singles) -> None:
    """Add each site's log-likelihood at each class's rate to `logs`. The nodes' vectors serve as a stack."""
    n_tips, carried = sites.n_tips, 2 * sites.n_tips - 2
    free = n_tips
    for node in upward(shape):
        for side in range(1, -1, -1):
            child = shape.children[node, side]
            free -= child >= n_tips
            propagate(sites, carried + side, free if child >= n_tips else child, shape.lengths[child])
        multiply_apart(sites, free, carried, carried + 1, logs)
        free += 1
    top = shape.children[0, 0]
    propagate(sites, carried, n_tips, shape.lengths[top])
    multiply_apart(sites, n_tips, carried, shape.parent[top], logs)


@kernel
def sweep(sites: Sites, shape: Shape, sums: Singles, ends: Singles, fresh: bool, counting: bool) -> int:
    """Visit every branch, with all vectors turned towards it, and return the number of interchanges.

    `fresh` says that the vectors are out of date. If `counting`, each branch adds its `tally` to `sums`.
    """
    parent, children, lengths, doubted, shortest = shape
    n_tips, terms = sites.n_tips, 2 * sites.n_tips + 6
    if fresh:
        for node in upward(shape):
            first, second = children[node, 0], children[node, 1]
            _gather(sites, node, first, lengths[first], second, lengths[second])
    seen, above, n_swaps = np.zeros(len(parent), np.bool_), parent[children[0, 0]], 0
    while above or not seen[children[0, 0]]:
        first, second = children[above, 0], children[above, 1]
        node, sister = (second, first) if seen[first] else (first, second)
        if seen[node]:
            _gather(sites, above, first, lengths[first], second, lengths[second])
            above = parent[above]
            continue
        if above:
            _gather(sites, above, parent[above], lengths[above], sister, lengths[sister])
        lengths[node], value = fit_length(sites, above, node, lengths[node], shortest)
        if counting:
            tally(sites, above, node, lengths[node], sums, ends)
        if above and node >= n_tips and doubted[node]:
            doubted[node] = False
            if value - score(sites, terms, shortest)[0] < BEYOND_DOUBT and _interchange(sites, shape, node):
                n_swaps += 1
                sister = children[above, 0] + children[above, 1] - node
                _gather(sites, above, parent[above], lengths[above], sister, lengths[sister])
        seen[node] = True
        above = node if node >= n_tips else above
    return n_swaps
