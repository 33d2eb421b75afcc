"""A scale for each split's contrasts, whose logarithm drifts along the tree. It soaks up uneven rates."""

import math
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import inner
from cladence.engine.scalar import smooth

# Keeps a Newton step finite where contrasts are zero, as between tied sisters.
LEAST_CURVATURE = 0.02
LONGEST_STEP = 1.5
WIDEST = 100.0
SETTLED = 3e-3
MOST_STEPS = 50


class LocalScale(NamedTuple):
    """One entry per internal node, in preorder. The last three are filled by `settle`."""

    parent: Ints
    drift: Floats
    """The prior variance of the change in log scale from the parent."""
    contrasts: Floats
    log_scale: Floats
    weight: Floats
    uncertainty: Floats
    """The posterior variance of the log scale."""


def even_scale(parent: Ints, drift: Floats, contrasts: Floats) -> LocalScale:
    """The same scale at every split, to start from."""
    # Read-only like a tree's own, so that the kernels compile once.
    parent.flags.writeable = False
    return LocalScale(
        parent, drift, contrasts, np.zeros(len(drift)), np.ones(len(drift)), np.zeros(len(drift))
    )


def pearson_dispersion(scale: LocalScale, squares: Floats, overall: float) -> float:
    """The variance of the scaled squares over that of χ²: 1 if the local scales explain all unevenness."""
    squares = squares * scale.weight / overall
    leverage = np.minimum(scale.uncertainty * squares / 2, 0.99)
    return float(np.mean((squares - scale.contrasts) ** 2 / (2 * scale.contrasts * (1 - leverage))))


@inner
def settle(scale: LocalScale, squares: Floats) -> float:
    """Move the log scales to their posterior mode; return what they add to minus twice the log-likelihood."""
    parent, drift, contrasts, log_scale, weight, uncertainty = scale
    nodes, target, noise = np.arange(len(parent)), np.empty((len(parent), 1)), np.empty(len(parent))
    for _ in range(MOST_STEPS):
        overall = contrasts.sum() / weighted_sum(squares, weight)
        for node in nodes:
            standardised = squares[node] * weight[node] * overall
            noise[node] = 1 / (standardised / 2 + LEAST_CURVATURE * contrasts[node])
            target[node, 0] = log_scale[node] + (standardised - contrasts[node]) / 2 * noise[node]
        posterior, largest = smooth(parent, drift, nodes, target, noise)[1], 0.0
        for node in nodes:
            largest = max(largest, abs(posterior.mean[node, 0] - log_scale[node]))
        reach = min(1.0, LONGEST_STEP / largest)
        # Only differences matter, so the root is held at 0; over many calls the level would overflow.
        for node in nodes:
            log_scale[node] += reach * (posterior.mean[node, 0] - posterior.mean[0, 0] - log_scale[node])
            log_scale[node] = min(max(log_scale[node], -WIDEST), WIDEST)
            weight[node], uncertainty[node] = math.exp(-log_scale[node]), posterior.spread[node]
        if largest < SETTLED:
            break
    cost = weighted_sum(log_scale, contrasts)
    for node in nodes[1:]:
        if drift[node] > 0:
            cost += (log_scale[node] - log_scale[parent[node]]) ** 2 / drift[node]
    return cost


@inner
def weighted_sum(values: Floats, weights: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index] * weights[index]
    return total
