"""How a trait changes on a branch, as a few numbers. A model is Brownian motion with one of them freed."""

import math

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.jit import inlined, kernel

# The share of history that relatives share; the powers of a branch's length and of a node's depth; the
# growth of the log rate with depth; the pull towards zero; 1 if the root is already stationary; and the
# slope of the rate itself on depth.
SHARED, LENGTH_POWER, DEPTH_POWER, GROWTH, PULL, STATIONARY, SLOPE = range(7)


def brownian_process() -> Floats:
    return np.array([1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0])


@inlined
def root_variance(process: Floats) -> float:
    return 1 / (2 * process[PULL]) if process[STATIONARY] else 0.0


@kernel
def fill_variances(
    process: Floats, lengths: Floats, depths: Floats, tip_depths: Floats, height: float, variance: Floats
) -> None:
    """Set the variance that each branch adds at unit rate. `tip_depths` is 0 where a node is no species."""
    shared, length_power, depth_power = process[SHARED], process[LENGTH_POWER], process[DEPTH_POWER]
    growth, pull, own = process[GROWTH], process[PULL], lengths
    if length_power != 1.0 or depth_power != 1.0 or growth != 0.0 or pull != 0.0 or process[SLOPE] != 0.0:
        own, decay = variance, growth + 2 * pull
        for node in range(len(lengths)):
            length, depth = lengths[node], depths[node]
            if length == 0.0:
                own[node] = 0.0
            elif length_power != 1.0:
                own[node] = length**length_power
            elif depth_power != 1.0:
                gained = -math.expm1(depth_power * math.log1p(-length / depth))
                own[node] = height * (depth / height) ** depth_power * gained
            elif process[SLOPE] != 0.0:
                own[node] = length * (1 + process[SLOPE] * (depth - length / 2))
            else:
                own[node] = -math.expm1(-decay * length) / decay * (math.exp(growth * depth) if growth else 1)
    for node in range(len(lengths)):
        variance[node] = max(shared * own[node] + (1.0 - shared) * tip_depths[node], 0.0)
