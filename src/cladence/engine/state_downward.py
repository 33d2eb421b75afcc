"""The state kernel from the root down: smoothing, and simulation."""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.jit import kernel
from cladence.engine.state import Branches, Record, upward


class Smoothed(NamedTuple):
    """Each branch's rate and each node's trait given all tips, with their variances."""

    rate: Floats
    rate_variance: Floats
    trait: Floats
    trait_variance: Floats


def smooth(branches: Branches, values: Floats, noise: float) -> Smoothed:
    """Both passes, from the tips' `values` (one entry per node)."""
    shocks = np.zeros((len(values), branches.from_rate.shape[1] + 3))
    up = upward(branches, values, noise, Record(shocks, np.empty(0)))
    return _downward(branches, shocks, up.root, up.root_variance)


def propagate(branches: Branches, shocks: Floats) -> tuple[Floats, Floats]:
    """Every branch's rate and every node's trait, given the shocks and a root at zero."""
    known = np.zeros((len(shocks), branches.from_rate.shape[1] + 3))
    known[:, -2] = shocks
    path = _downward(branches, known, 0.0, 0.0)
    return path.rate, path.trait


@kernel
def _downward(branches: Branches, shocks: Floats, root: float, root_variance: float) -> Smoothed:
    level, length, _, regime, from_rate, from_shock, _ = branches
    n_nodes, size = len(level), from_rate.shape[1]
    # The state is (z, trait, rate). `step` makes it from the parent's (z, trait) and the shock's free part.
    trait, rate, width = size, size + 1, size + 2
    mean, covariance = np.zeros((level.max() + 1, width)), np.zeros((level.max() + 1, width, width))
    mean[0, trait], covariance[0, trait, trait] = root, root_variance
    step, half = np.zeros((width, width)), np.zeros(width)
    out = Smoothed(
        np.zeros(n_nodes), np.zeros(n_nodes), np.full(n_nodes, root), np.full(n_nodes, root_variance)
    )
    for node in range(1, n_nodes):
        slot = level[node]
        for k in range(width):
            shock = 1.0 if k == rate else -shocks[node, k]
            step[rate, k] = shock + (k == 0)
            step[trait, k] = length[node] * step[rate, k] + (k == trait)
            for i in range(size):
                step[i, k] = from_rate[regime[node], i] * step[rate, k] + from_shock[regime[node], i] * shock
                step[i, k] += k == i + 1 and k < size
        for i in range(width):
            mean[slot, i] = step[i, rate] * shocks[node, size + 1]
            for k in range(rate):
                mean[slot, i] += step[i, k] * mean[slot - 1, k]
                half[k] = 0.0
                for j in range(rate):
                    half[k] += step[i, j] * covariance[slot - 1, j, k]
            for j in range(width):
                covariance[slot, i, j] = step[i, rate] * step[j, rate] * shocks[node, size + 2]
                for k in range(rate):
                    covariance[slot, i, j] += half[k] * step[j, k]
        out.rate[node], out.rate_variance[node] = mean[slot, rate], max(covariance[slot, rate, rate], 0.0)
        out.trait[node], out.trait_variance[node] = (
            mean[slot, trait],
            max(covariance[slot, trait, trait], 0.0),
        )
    return out
