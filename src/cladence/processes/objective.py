"""The compiled likelihood of one trait, whose rate or optimum may differ among groups of branches.

A parameter vector holds the positions of the model's parameter and of the noise's share on their axes, and
then each group's log rate. The root, trends, optima and overall scale are solved for.
"""

import math
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import inner, kernel
from cladence.engine.axis import Axis, value_at
from cladence.engine.quasi_newton import minimise_each
from cladence.engine.scalar import upward
from cladence.gaussian.layout import Layout
from cladence.gaussian.likelihood import factorise, log_weight
from cladence.gaussian.local_scale import LocalScale, settle, weighted_sum
from cladence.models.process import PULL, fill_variances, root_variance

SHAPE, NOISE, FIRST_RATE = range(3)
# How the overall scale is set: at its best, by the known noise, or by a given stationary variance.
BEST, BY_NOISE, BY_SPREAD = range(3)
SCALE, RATE, NOISE_SHARE, LOG_WEIGHTS, TIP_VARIANCE, LOCAL_COST = range(6)
# The information that a split keeps when a coefficient has taken its contrast.
LEAST_CONTRASTS = 1e-6


class Problem(NamedTuple):
    """What is fitted, then work space that describes the point evaluated last."""

    layout: Layout
    process: Floats
    slot: int
    axis: Axis
    noise_axis: Axis
    values: Floats
    """(tips, columns): the fixed part of the design, then the response."""
    noise: Floats
    """Each tip's noise variance, up to a factor unless it is known."""
    entering: Floats
    """(nodes, optima): the share of each further optimum at the branch's start, less that at the root."""
    leaving: Floats
    exposure: Floats
    """(nodes, rates): the share of each branch that evolves at each rate."""
    split: Ints
    """The entry of `scale` to which each contrast belongs."""
    scale: LocalScale
    squares: Floats
    unit: Floats
    """Each branch's variance at unit rate. Like all below, it is for values times their weights."""
    evolved: Floats
    variance: Floats
    weights: Floats
    reached: Floats
    """(nodes, optima): how far each node has moved towards each optimum, as a share of the most possible."""
    mean: Floats
    spread: Floats
    whitened: Floats
    triangle: Floats
    last: Floats
    state: Floats


class Rule(NamedTuple):
    """Which likelihood it is. With `local`, each split's contrasts have their own drifting scale."""

    reml: bool
    local: bool = False
    scaling: int = BEST
    spread: float = 0.0


@inner
def _set_shape(position: float, problem: Problem) -> None:
    layout, process, unit, weights = problem.layout, problem.process, problem.unit, problem.weights
    process[problem.slot] = value_at(problem.axis, position)
    fill_variances(process, layout.lengths, layout.depths, layout.tip_depths, layout.height, unit)
    unit[1], pull, total = root_variance(process), process[PULL], 0.0
    for node in range(len(unit)):
        weights[node] = math.exp(log_weight(pull, layout.depths[node], layout.height)) if pull else 1.0
        unit[node] *= weights[node] ** 2
    n_fixed, n_optima = problem.values.shape[1] - 1, problem.reached.shape[1]
    if n_optima:
        _approach_optima(problem, pull)
    for row in range(len(layout.observed)):
        node = layout.observed[row]
        total += log_weight(pull, layout.depths[node], layout.height)
        for column in range(n_fixed):
            problem.mean[node, column] = problem.values[row, column] * weights[node]
        for column in range(n_optima):
            problem.mean[node, n_fixed + column] = problem.reached[node, column] * weights[node]
        problem.mean[node, n_fixed + n_optima] = problem.values[row, n_fixed] * weights[node]
    problem.state[LOG_WEIGHTS] = total


@inner
def _approach_optima(problem: Problem, pull: float) -> None:
    """Shares change evenly along a branch. Without a pull, what is reached is the time spent."""
    layout, reached, entering, leaving = problem.layout, problem.reached, problem.entering, problem.leaving
    most = -math.expm1(-pull * layout.height) / pull if pull else layout.height
    for node in range(2, len(reached)):
        length = layout.lengths[node]
        decay = pull * length
        lost = -math.expm1(-decay)
        whole = length * (lost / decay if decay else 1.0) / most
        late = length * ((decay - lost) / decay**2 if decay > 1e-4 else 0.5 - decay / 6) / most
        for column in range(reached.shape[1]):
            reached[node, column] = (
                (1 - lost) * reached[layout.parent[node], column]
                + (whole - late) * entering[node, column]
                + late * leaving[node, column]
            )


@inner
def _set_rates(x: Floats, problem: Problem) -> None:
    layout, evolved, since_root = problem.layout, problem.evolved, problem.spread
    rates = np.exp(x[FIRST_RATE:])
    since_root[0], total = 0.0, 0.0
    for node in range(1, len(evolved)):
        speed = 0.0 if len(rates) else 1.0
        for group in range(len(rates)):
            speed += rates[group] * problem.exposure[node, group]
        evolved[node] = speed * problem.unit[node]
        since_root[node] = since_root[layout.parent[node]] + evolved[node] if node > 1 else 0.0
    for node in layout.observed:
        total += since_root[node] / problem.weights[node] ** 2
    problem.state[TIP_VARIANCE] = total / len(layout.observed)


@inner
def _describe(x: Floats, problem: Problem) -> None:
    """Do again only what these parameters change."""
    last, state, variance, spread = problem.last, problem.state, problem.variance, problem.spread
    rates_change = x[SHAPE] != last[SHAPE]
    if rates_change:
        _set_shape(x[SHAPE], problem)
    for index in range(len(x)):
        rates_change |= index >= FIRST_RATE and x[index] != last[index]
        last[index] = x[index]
    if rates_change:
        _set_rates(x, problem)
    state[NOISE_SHARE] = share = value_at(problem.noise_axis, x[NOISE])
    state[RATE] = rate = (1 - share) / state[TIP_VARIANCE]
    for node in range(len(variance)):
        variance[node], spread[node] = rate * problem.evolved[node], np.inf
    spread[0] = 0.0
    for row, node in enumerate(problem.layout.observed):
        variance[node] += share * problem.noise[row] * problem.weights[node] ** 2
        spread[node] = 0.0


@kernel
def split_squares(problem: Problem) -> None:
    """Each split's squared residual contrasts, and how many the coefficients have left free."""
    whitened, triangle, contrasts = problem.whitened, problem.triangle, problem.scale.contrasts
    n_terms = len(triangle) - 1
    solved = np.empty(n_terms + 1)
    for split in range(len(contrasts)):
        problem.squares[split], contrasts[split] = 0.0, LEAST_CONTRASTS
    for row in range(len(whitened)):
        leverage = 0.0
        for column in range(n_terms + 1):
            left = whitened[row, column]
            for earlier in range(column):
                left -= solved[earlier] * triangle[earlier, column]
            solved[column] = left / triangle[column, column]
            leverage += solved[column] ** 2 if column < n_terms else 0.0
        residual = solved[n_terms] * triangle[n_terms, n_terms]
        problem.squares[problem.split[row]] += residual**2
        contrasts[problem.split[row]] += max(1 - leverage, 0.0)


@kernel
def loss(x: Floats, posed: tuple[Problem, Rule], nearby: bool) -> float:
    """Minus the log-likelihood."""
    problem, rule = posed
    _describe(x, problem)
    state, triangle = problem.state, problem.triangle
    up = upward(problem.layout.parent, problem.variance, problem.mean, problem.spread, problem.whitened)
    if up.singular >= 0 or not factorise(problem.whitened, triangle):
        return np.inf
    n_terms, total = len(triangle) - 1, up.log_det - 2 * state[LOG_WEIGHTS]
    count, squares = len(problem.whitened) - n_terms * rule.reml, triangle[n_terms, n_terms] ** 2
    for term in range(n_terms if rule.reml else 0):
        total += 2 * math.log(triangle[term, term])
    if rule.local:
        split_squares(problem)
        scale = problem.scale
        if not nearby:
            state[LOCAL_COST] = settle(scale, problem.squares) - weighted_sum(
                scale.log_scale, scale.contrasts
            )
        # The scales are measured from their mean, so that they leave the determinants as they are.
        mean_log = weighted_sum(scale.log_scale, scale.contrasts) / (len(problem.whitened) - n_terms)
        squares = weighted_sum(problem.squares, scale.weight) * math.exp(mean_log)
        total += state[LOCAL_COST]
    state[SCALE] = squares / count
    if rule.scaling == BY_NOISE:
        state[SCALE] = 1 / state[NOISE_SHARE]
    elif rule.scaling == BY_SPREAD:
        state[SCALE] = 2 * problem.process[PULL] * rule.spread / state[RATE]
    value = (total + count * math.log(2 * math.pi * state[SCALE]) + squares / state[SCALE]) / 2
    return value if abs(value) < np.inf else np.inf


@kernel
def losses(posed: tuple[Problem, Rule], points: Floats) -> Floats:
    values = np.empty(len(points))
    for point in range(len(points)):
        values[point] = loss(points[point], posed, False)
    return values


@kernel
def descend(
    posed: tuple[Problem, Rule], starts: Floats, low: Floats, high: Floats, tolerance: float
) -> Floats:
    return minimise_each(loss, posed, starts, low, high, tolerance)
