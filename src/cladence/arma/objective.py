"""The compiled likelihood of the tip values under rate ARMA, and its maximisation.

A parameter vector holds, in this order: γ, the tip noise, a trend in time, each regime's partial
autocorrelations of the AR part, those of the MA part, and each regime's log τ² relative to the
largest's. That τ², the root and the constant are solved for.
"""

import math
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import inner, kernel
from cladence.engine.quasi_newton import minimise_each
from cladence.engine.state import Branches, Record, upward
from cladence.gaussian.local_scale import LocalScale, settle, weighted_sum

GAMMA, NOISE, TREND, FIRST_AR = range(4)
# The noise and trend parameters are logs divided by this, which gives them a scale like the others'.
STRETCH = 4.0


class Problem(NamedTuple):
    """Data and work space. Lengths, times and values are in the units of `likelihood.Scaled`."""

    branches: Branches
    log_length: Floats
    time: Floats
    values: Floats
    depths: Floats
    """The constant's regressor; empty without one."""
    log_shortest_tip: float
    ar_order: int
    ma_order: int
    n_contrasts: int
    record: Record
    scale: LocalScale
    """Used only if `record` asks for local contrasts."""
    trend_precision: float
    source: Ints
    offset: Floats
    """Parameter i is ``x[source[i]] + offset[i]``, which ties parameters together."""
    parameters: Floats
    """Those that `branches` now describes."""
    outcome: Floats
    """The last evaluation's τ², noise variance over τ², mean rate, and cost of the local scales."""


@inner
def from_partial(partial: Floats, coefficients: Floats) -> None:
    """Fill in the stationary AR coefficients with these partial autocorrelations (Durbin-Levinson)."""
    for lag in range(len(partial)):
        for early in range((lag + 1) // 2):
            first, last = coefficients[early], coefficients[lag - 1 - early]
            coefficients[early], coefficients[lag - 1 - early] = (
                first - partial[lag] * last,
                last - partial[lag] * first,
            )
        coefficients[lag] = partial[lag]


@inner
def _describe_branches(x: Floats, problem: Problem) -> float:
    """Fill in the branches for these parameters, and return the tips' noise variance."""
    branches, parameters, regimes = problem.branches, problem.parameters, len(problem.branches.from_rate)
    first_ma, first_scale = FIRST_AR + regimes * problem.ar_order, len(x) - regimes
    variances_change = False
    for i in range(len(x)):
        value = x[problem.source[i]] + problem.offset[i]
        variances_change |= value != parameters[i] and (i in (GAMMA, TREND) or i >= first_scale)
        parameters[i] = value
    for regime in range(regimes):
        first = FIRST_AR + regime * problem.ar_order
        from_partial(parameters[first : first + problem.ar_order], branches.from_rate[regime])
        from_partial(parameters[first_ma:first_scale], branches.from_shock[regime])
        for lag in range(problem.ma_order):
            branches.from_shock[regime, lag] *= -1
    gamma, trend = parameters[GAMMA], STRETCH * parameters[TREND]
    for node in range(len(problem.time) if variances_change else 0):
        scale = parameters[first_scale + branches.regime[node]]
        branches.variance[node] = math.exp(
            gamma * problem.log_length[node] + trend * problem.time[node] + scale
        )
    # Exactly 0 at 0, and logarithmic once it exceeds what the shortest tip branch adds.
    return math.exp((2 + gamma) * problem.log_shortest_tip) * math.expm1(STRETCH * parameters[NOISE])


@kernel
def loss(x: Floats, problem: Problem, nearby: bool) -> float:
    """Minus the restricted log-likelihood, less the constant n_contrasts·(ln 2π + 1)/2."""
    noise, outcome = _describe_branches(x, problem), problem.outcome
    squares, log_det, _, _ = upward(problem.branches, problem.values, noise, problem.record)
    if not (0 < squares < np.inf and abs(log_det) < np.inf):
        return np.inf
    if len(problem.depths):
        of_depths = upward(problem.branches, problem.depths, noise, problem.record).squares
        of_gap = upward(problem.branches, problem.values - problem.depths, noise, problem.record).squares
        outcome[2] = (squares + of_depths - of_gap) / (2 * of_depths)
        squares = upward(
            problem.branches, problem.values - outcome[2] * problem.depths, noise, problem.record
        ).squares
    return concentrated(problem, squares, log_det, noise, nearby)


@inner
def concentrated(problem: Problem, squares: float, log_det: float, noise: float, nearby: bool) -> float:
    """The loss after a pass, at the best overall scale and, for local contrasts, the best local ones."""
    outcome = problem.outcome
    if len(problem.record.squares):
        if not nearby:
            outcome[3] = settle(problem.scale, problem.record.squares)
        squares = weighted_sum(problem.record.squares, problem.scale.weight)
        log_det += outcome[3] + problem.trend_precision * (STRETCH * problem.parameters[TREND]) ** 2
    outcome[0], outcome[1] = squares / problem.n_contrasts, noise
    return (problem.n_contrasts * math.log(outcome[0]) + log_det) / 2


@kernel
def descend(problem: Problem, starts: Floats, low: Floats, high: Floats, tolerance: float) -> Floats:
    return minimise_each(loss, problem, starts, low, high, tolerance)
