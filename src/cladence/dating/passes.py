"""Passes for a Gaussian on a tree whose state at a node is (age, log rate, log speciation rate).

All are small changes from a current guess, and tips' ages do not change. A branch has six coordinates: the
three steps of the state along it, and its parent's state. The root's steps are its state. The prior on steps
of age is improper, and a branch's evidence involves both of its ends, which `engine.vector` does not allow.

Forces go in, and changes come out, as one row for each of these linear functions of the coordinates.
"""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.jit import kernel, unrolled

# The node's age; the logs of the branch's duration, and of its expected substitutions and speciations; and
# the steps of the two log rates.
AGE, DURATION, CHANGES, SPLITS, RATE_STEP, SPLIT_STEP = range(6)


class Shape(NamedTuple):
    """A pass keeps one slot for each level, as only the nodes on one path are open at a time."""

    levels: Ints
    is_tip: Bools
    durations: Floats


@unrolled
def _duration_slopes(is_tip: bool, duration: float) -> tuple[float, float]:
    """How a branch's log duration changes with its step of age, and with its parent's age."""
    return (0.0, 1 / duration) if is_tip else (-1 / duration, 0.0)


@kernel
def factorise(shape: Shape, weights: Floats, factor: Floats) -> None:
    """Eliminate each branch's steps from a sum of squares with these weights (none on DURATION).

    Fills `factor`, (nodes, 3, 6): each step's variance on the diagonal, and to the right minus its regression
    on the later coordinates.
    """
    levels, is_tip, durations = shape
    below, joint = np.zeros((levels.max() + 1, 3, 3)), np.zeros((6, 6))
    for node in range(len(levels) - 1, -1, -1):
        slot = levels[node]
        below[slot, 0, 0] += 1.0 if is_tip[node] else weights[AGE, node]
        for i in range(3):
            for j in range(3):
                joint[i, j] = joint[i, j + 3] = joint[i + 3, j + 3] = below[slot, min(i, j), max(i, j)]
        for i in range(3):
            for j in range(3):
                below[slot, i, j] = 0.0
        if is_tip[node]:
            joint[0, 3] = joint[3, 3] = 0.0
        own, above = _duration_slopes(is_tip[node], durations[node])
        changes, splits = (own, 0.5, 0.0, above, 1.0, 0.0), (own, 0.0, 0.0, above, 0.0, 1.0)
        on_changes, on_splits = weights[CHANGES, node], weights[SPLITS, node]
        for i in range(6):
            for j in range(6):
                joint[i, j] += on_changes * changes[i] * changes[j] + on_splits * splits[i] * splits[j]
        joint[1, 1] += weights[RATE_STEP, node]
        joint[2, 2] += weights[SPLIT_STEP, node]
        for step in range(3):
            variance = factor[node, step, step] = 1 / joint[step, step]
            for i in range(step + 1, 6):
                slope = factor[node, step, i] = joint[step, i] * variance
                for j in range(i, 6):
                    joint[i, j] -= slope * joint[step, j]
        for i in range(3 if node else 0):
            for j in range(3):
                below[slot - 1, i, j] += joint[i + 3, j + 3]


@kernel
def solve(shape: Shape, factor: Floats, forces: Floats) -> None:
    """Replace the forces, (6, nodes), by the changes that balance them."""
    levels, is_tip, durations = shape
    changes, states, local = forces, np.zeros((levels.max() + 1, 3)), np.empty(6)
    for node in range(len(levels) - 1, -1, -1):
        slot = levels[node]
        own, above = _duration_slopes(is_tip[node], durations[node])
        on_duration = forces[DURATION, node] + forces[CHANGES, node] + forces[SPLITS, node]
        on_age = 0.0 if is_tip[node] else states[slot, 0] + forces[AGE, node]
        local[0], local[3] = on_age + own * on_duration, on_age + above * on_duration
        local[1] = states[slot, 1] + forces[RATE_STEP, node] + forces[CHANGES, node] / 2
        local[2] = states[slot, 2] + forces[SPLIT_STEP, node]
        local[4], local[5] = states[slot, 1] + forces[CHANGES, node], states[slot, 2] + forces[SPLITS, node]
        for step in range(3):
            changes[step, node], states[slot, step] = local[step] * factor[node, step, step], 0.0
            for i in range(step + 1, 6):
                local[i] -= factor[node, step, i] * local[step]
        for i in range(3 if node else 0):
            states[slot - 1, i] += local[i + 3]
    for node in range(len(levels)):
        slot = levels[node]
        for i in range(3):
            local[i + 3] = states[slot - 1, i] if node else 0.0
        for step in range(2, -1, -1):
            value = changes[step, node]
            for i in range(step + 1, 6):
                value -= factor[node, step, i] * local[i]
            local[step], states[slot, step] = value, value + local[step + 3]
        own, above = _duration_slopes(is_tip[node], durations[node])
        duration = own * local[0] + above * local[3]
        changes[AGE, node], changes[DURATION, node] = 0.0 if is_tip[node] else states[slot, 0], duration
        changes[CHANGES, node], changes[SPLITS, node] = (
            duration + local[4] + local[1] / 2,
            duration + local[5],
        )
        changes[RATE_STEP, node], changes[SPLIT_STEP, node] = local[1], local[2]


@kernel
def covariances(shape: Shape, factor: Floats, found: Floats) -> None:
    """Fill in the variances of AGE, DURATION, CHANGES and RATE_STEP, and DURATION's covariances with CHANGES
    and with SPLITS."""
    levels, is_tip, durations = shape
    states, joint = np.empty((levels.max() + 1, 3, 3)), np.zeros((6, 6))
    for node in range(len(levels)):
        slot = levels[node]
        for i in range(3 if node else 0):
            for j in range(3):
                joint[i + 3, j + 3] = states[slot - 1, i, j]
        for step in range(2, -1, -1):
            for j in range(5, step - 1, -1):
                value = factor[node, step, step] if j == step else 0.0
                for i in range(step + 1, 6):
                    value -= factor[node, step, i] * joint[i, j]
                joint[step, j] = joint[j, step] = value
        for i in range(3):
            for j in range(3):
                states[slot, i, j] = joint[i, j] + joint[i, j + 3] + joint[i + 3, j] + joint[i + 3, j + 3]
        own, above = _duration_slopes(is_tip[node], durations[node])
        duration = own * own * joint[0, 0] + above * above * joint[3, 3]
        with_rate = own * (joint[0, 4] + joint[0, 1] / 2) + above * (joint[3, 4] + joint[3, 1] / 2)
        found[0, node], found[1, node] = 0.0 if is_tip[node] else states[slot, 0, 0], duration
        found[2, node] = duration + 2 * with_rate + joint[4, 4] + joint[1, 4] + joint[1, 1] / 4
        found[3, node], found[4, node] = joint[1, 1], duration + with_rate
        found[5, node] = duration + own * joint[0, 5] + above * joint[3, 5]


@kernel
def in_order(parent: Ints, floors: Floats, wanted: Floats, most: Floats) -> Floats:
    """The wanted ages, each held to at most the share `most` of the way from its floor to its parent."""
    ages = wanted.copy()
    for node in range(1, len(parent)):
        ages[node] = min(ages[node], floors[node] + most[node] * (ages[parent[node]] - floors[node]))
    return ages
