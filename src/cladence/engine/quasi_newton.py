"""A compiled search within bounds in several dimensions, inlined into its caller like those of `search`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.jit import inlined, inner, kernel

STEP = 1e-6
MOST_ITERATIONS = 200
MOST_BACKTRACKS = 12


@inlined
def minimise_in_box(
    function: Callable[[Floats, Any, bool], float],
    data: Any,
    x: Floats,
    low: Floats,
    high: Floats,
    tolerance: float,
) -> float:
    """Move `x` to a local minimum by projected BFGS, and return the value there.

    A coordinate with equal bounds is held fixed, and a bound is reached exactly. Coordinates should
    have a scale near 1. ``function(x, data, nearby)`` is told when x is only a difference step away
    from the last point, so that it may keep inner optima as they are. The search stops when two
    steps in a row gain or promise less than `tolerance`.
    """
    size = len(x)
    trial, move, gradient, change = x.copy(), np.zeros(size), np.zeros(size), np.zeros(size)
    hessian, value, gain = np.zeros((size, size)), np.inf, np.inf
    for iteration in range(MOST_ITERATIONS):
        reach, at_trial = 1.0, np.inf
        for _ in range(MOST_BACKTRACKS):
            slope = 0.0
            for i in range(size):
                trial[i] = min(max(x[i] + reach * move[i], low[i]), high[i])
                slope += gradient[i] * (trial[i] - x[i])
            at_trial = function(trial, data, False)
            if at_trial < value or iteration == 0:
                break
            shrink = -slope / (2 * (at_trial - value - slope))
            reach *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        if not at_trial < value:
            break
        gain, value = value - at_trial, at_trial
        for i in range(size):
            move[i], x[i] = trial[i] - x[i], trial[i]
        for i in range(size):
            if low[i] == high[i]:
                continue
            # The first round takes a second, wider difference, for a curvature to start from.
            for wide in range(2 if iteration == 0 else 1):
                step = (1e-2 if wide else STEP) * (1 if x[i] - low[i] < high[i] - x[i] else -1)
                trial[i] = x[i] + step
                rise = (function(trial, data, True) - value) / step
                if wide:
                    hessian[i, i] = max(abs(2 * (rise - gradient[i]) / step), abs(gradient[i]), 1e-3)
                else:
                    change[i], gradient[i] = rise - gradient[i], rise
            trial[i] = x[i]
        if iteration > 0:
            learn_curvature(hessian, move, change)
        promise = newton_move(hessian, gradient, x, low, high, move)
        if not promise > 1e-3 * tolerance or (promise < tolerance and gain < 10 * tolerance):
            break
    return value


@inlined
def minimise_each(
    function: Callable[[Floats, Any, bool], float],
    data: Any,
    starts: Floats,
    low: Floats,
    high: Floats,
    tolerance: float,
) -> Floats:
    """Move each row of `starts` to a local minimum, and return the values there."""
    values = np.empty(len(starts))
    for start in range(len(starts)):
        values[start] = minimise_in_box(function, data, starts[start], low, high, tolerance)
    return values


@kernel
def learn_curvature(hessian: Floats, move: Floats, change: Floats) -> None:
    """The BFGS update, with Powell's damping so that the matrix stays positive definite."""
    expected, expected_curve, curve = np.zeros(len(move)), 0.0, 0.0
    for i in range(len(move)):
        for j in range(len(move)):
            expected[i] += hessian[i, j] * move[j]
        expected_curve += expected[i] * move[i]
        curve += change[i] * move[i]
    if not expected_curve > 0:
        return
    trust = 1.0 if curve >= 0.2 * expected_curve else 0.8 * expected_curve / (expected_curve - curve)
    curve = trust * curve + (1 - trust) * expected_curve
    for i in range(len(move)):
        change[i] = trust * change[i] + (1 - trust) * expected[i]
    for i in range(len(move)):
        for j in range(len(move)):
            hessian[i, j] += change[i] * change[j] / curve - expected[i] * expected[j] / expected_curve


@kernel
def newton_move(
    hessian: Floats, gradient: Floats, x: Floats, low: Floats, high: Floats, move: Floats
) -> float:
    """Fill `move` with a Newton step that stops each coordinate at its bound; return the gain it promises."""
    size = len(x)
    free, direction = np.empty(size, np.bool_), np.empty(size)
    for i in range(size):
        move[i] = 0.0
        free[i] = (x[i] > low[i] or gradient[i] < 0) and (x[i] < high[i] or gradient[i] > 0)
    for _ in range(size):
        for i in range(size):
            direction[i] = -gradient[i]
            for j in range(size):
                direction[i] -= hessian[i, j] * move[j]
        _solve_free(hessian, free, direction)
        reach, blocked = 1.0, -1
        for i in range(size):
            room = (high[i] if direction[i] > 0 else low[i]) - x[i] - move[i]
            if direction[i] != 0 and room / direction[i] < reach:
                reach, blocked = room / direction[i], i
        for i in range(size):
            move[i] += reach * direction[i]
        if blocked < 0:
            break
        free[blocked] = False
        move[blocked] *= 1 + 1e-12  # so that rounding cannot leave it just short of the bound
    promise = 0.0
    for i in range(size):
        promise -= gradient[i] * move[i] / 2
    return promise


@inner
def _solve_free(matrix: Floats, free: np.ndarray, vector: Floats) -> None:
    """Solve a positive definite system in place for the free coordinates; the others become 0."""
    size, work = len(vector), matrix.copy()
    for i in range(size):
        for j in range(i + 1, size if free[i] else 0):
            factor = work[j, i] / work[i, i]
            vector[j] -= factor * vector[i]
            for k in range(i + 1, size):
                work[j, k] -= factor * work[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            vector[i] -= work[i, j] * vector[j]
        vector[i] = vector[i] / work[i, i] if free[i] else 0.0
