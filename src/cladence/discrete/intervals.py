"""Profile-likelihood intervals of a Markov model's rates."""

import math

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.engine.markov import LEAST_RATE, ROUGH, Chain, Peak, climb, rates_at
from cladence.inference.distributions import normal_quantile, t_quantile
from cladence.inference.profiles import profile_limit

LEAST_FREEDOM, CLEAR_GAIN = 10, 0.05


def deviance_cutoff(n_free: int, fewest_changes: int, level: float) -> float:
    """With several rates χ² is too bold on few changes, so Student's t takes its place."""
    if n_free == 1:
        return normal_quantile(level) ** 2
    return float(t_quantile(level, max(fewest_changes, LEAST_FREEDOM))) ** 2


def rate_limits(chain: Chain, index: Ints, peaks: list[Peak], cutoff: float) -> Floats:
    """A row for each free rate, in the chain's units. A limit that the data do not set is 0 or infinite.

    Every peak that the data allow is inside the intervals, so they may span a valley.
    """
    best = peaks[0].llf
    limits = np.column_stack([peaks[0].position] * 2)
    for rough in peaks:
        peak = rough if rough is peaks[0] else climb(chain, index, rough.position, ROUGH)
        if 2 * (best - peak.llf) > cutoff:
            continue
        for free, position in enumerate(peak.position):
            for side, bound in enumerate((LEAST_RATE, chain.most)):
                is_beyond = position < limits[free, 0] if side == 0 else position > limits[free, 1]
                if peak is peaks[0] or is_beyond:
                    limits[free, side] = _limit(chain, index, peak, free, bound, best, cutoff)
    return np.where(limits <= LEAST_RATE, 0.0, np.where(limits >= chain.most, np.inf, np.expm1(limits)))


def _limit(
    chain: Chain, index: Ints, peak: Peak, free: int, bound: float, best: float, cutoff: float
) -> float:
    visited = [peak]

    def statistic(value: float) -> float:
        inner = [each for each in visited if 2 * (best - each.llf) <= cutoff]
        nearest = min(inner, key=lambda each: abs(each.position[free] - value))
        start = nearest.position.copy()
        start[free] = value
        visited.append(climb(chain, index, start, ROUGH / 10, held=free))
        return 2 * (best - visited[-1].llf)

    step = min(math.sqrt(cutoff / peak.curvature[free, free]), 0.7)
    limit = profile_limit(
        statistic, peak.position[free], bound, cutoff, step, longest_step=2.0, tolerance=2e-3
    )
    # If another rate has met the end of the search, it is that end which set this limit, and not the data.
    return bound if bound > limit and _is_held_back(chain, index, visited[-1], free) else limit


def _is_held_back(chain: Chain, index: Ints, point: Peak, free: int) -> bool:
    """Whether another rate is at the end of the search, and would fit clearly better beyond it."""
    is_capped = point.position >= chain.most - 1e-6
    is_capped[free] = False
    if not is_capped.any():
        return False
    return (
        chain.passes(rates_at(index, point.position + is_capped * math.log(2))).llf > point.llf + CLEAR_GAIN
    )
