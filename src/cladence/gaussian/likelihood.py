"""The regression likelihood and its search, on arrays.

The residual covariance is rate·C(parameter) + noise. The model's parameter is searched in an outer
loop and, with measurement error, one *amount* in an inner loop. Coefficients are always profiled out.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.jit import inlined, inner, kernel
from cladence.engine.axis import Axis, lowest_on, value_at
from cladence.engine.scalar import upward
from cladence.gaussian.layout import Layout
from cladence.models import Model
from cladence.models.process import PULL, fill_variances, root_variance

# With an ESTIMATED error the amount is the noise's share of a tip's variance, and the overall scale
# is profiled out. With a GIVEN one it is the variance that evolution adds to an average tip.
NO_ERROR, ESTIMATED, GIVEN = range(3)
RATE, NOISE, LOG_DET, LOG_WEIGHTS, TIP_VARIANCE = range(5)


class Problem(NamedTuple):
    """What is fitted, then work space that describes the point evaluated last."""

    layout: Layout
    process: Floats
    slot: int
    """The place in `process` of the parameter that is searched."""
    error: int
    reml: bool
    axis: Axis
    error_axis: Axis
    values: Floats
    """(observations, terms + 1): the design, then the response."""
    given: Floats
    """Each observation's error variance, if given."""
    start: Floats
    """Each node's spread before a pass: 0 where it is observed."""
    evolved: Floats
    variance: Floats
    """Each branch's variance, noise included. Without error it is the same array as `evolved`."""
    weights: Floats
    mean: Floats
    spread: Floats
    whitened: Floats
    triangle: Floats
    state: Floats


def make_problem(
    layout: Layout,
    model: Model,
    error: int,
    reml: bool,
    axes: tuple[Axis, Axis],
    values: Floats,
    given: Floats,
) -> Problem:
    n_nodes, (n_rows, n_columns) = len(layout.parent), values.shape
    start, evolved = np.full(n_nodes, np.inf), np.empty(n_nodes)
    start[layout.observed] = start[0] = 0.0
    problem = Problem(
        layout,
        model.process_at(model.brownian_value),
        model.slot,
        error,
        reml,
        *axes,
        values,
        given,
        start,
        evolved,
        evolved if error == NO_ERROR else np.empty(n_nodes),
        np.ones(n_rows),
        np.zeros((n_nodes, n_columns)),
        np.empty(n_nodes),
        np.empty((n_rows, n_columns)),
        np.zeros((n_columns, n_columns)),
        np.array([1.0, 0.0, 0.0, 0.0, 1.0]),
    )
    _place_values(problem)
    return problem


@kernel
def _place_values(problem: Problem) -> None:
    mean, values, weights, observed = problem.mean, problem.values, problem.weights, problem.layout.observed
    for row in range(len(values)):
        for column in range(values.shape[1]):
            mean[observed[row], column] = values[row, column] * weights[row]


@inlined
def log_weight(pull: float, depth: float | Floats, height: float) -> Any:
    """Under a pull, tips of unequal depth have no tree's covariance until each is multiplied by its weight.

    Depths are measured from half the height, to avoid overflow.
    """
    return pull * (depth - height / 2)


@inner
def _weigh(problem: Problem) -> None:
    layout, pull, total = problem.layout, problem.process[PULL], 0.0
    for node in range(len(layout.depths)):
        problem.evolved[node] *= math.exp(2 * log_weight(pull, layout.depths[node], layout.height))
    for row in range(len(problem.weights)):
        exponent = log_weight(pull, layout.depths[layout.observed[row]], layout.height)
        problem.weights[row] = math.exp(exponent)
        total += exponent
    problem.state[LOG_WEIGHTS] = total
    _place_values(problem)


@kernel
def _set_parameter(position: float, problem: Problem) -> None:
    layout, evolved, weights, process = problem.layout, problem.evolved, problem.weights, problem.process
    process[problem.slot] = value_at(problem.axis, position)
    fill_variances(process, layout.lengths, layout.depths, layout.tip_depths, layout.height, evolved)
    evolved[1] = root_variance(process)
    if problem.slot == PULL:
        _weigh(problem)
    if problem.error != NO_ERROR:
        since_root, total = problem.spread, 0.0
        since_root[1] = 0.0
        for node in range(2, len(evolved)):
            since_root[node] = since_root[layout.parent[node]] + evolved[node]
        for row in range(len(weights)):
            total += since_root[layout.observed[row]] / weights[row] ** 2
        problem.state[TIP_VARIANCE] = total / len(weights)


@inner
def _set_error(position: float, problem: Problem) -> None:
    amount, estimated = value_at(problem.error_axis, position), problem.error == ESTIMATED
    rate = (1.0 - amount if estimated else amount) / problem.state[TIP_VARIANCE]
    variance, evolved, observed = problem.variance, problem.evolved, problem.layout.observed
    for node in range(len(variance)):
        variance[node] = rate * evolved[node]
    for row in range(len(observed)):
        variance[observed[row]] += (amount if estimated else problem.given[row]) * problem.weights[row] ** 2
    problem.state[RATE], problem.state[NOISE] = rate, amount if estimated else 0.0


@inner
def _cross_products(rows: Floats, products: Floats) -> None:
    """The upper half of rowsᵀrows. For up to three columns, the usual case, BLAS is several times slower."""
    last = rows.shape[1] - 1
    if not 1 <= last <= 2:
        np.dot(rows.T, rows, products)
        return
    aa = ab = ac = bb = bc = cc = 0.0
    for row in range(len(rows)):
        a, b, c = rows[row, 0], rows[row, 1], rows[row, last]
        aa, ab, ac, bb, bc, cc = aa + a * a, ab + a * b, ac + a * c, bb + b * b, bc + b * c, cc + c * c
    products[0, 0], products[0, 1], products[0, last] = aa, ab, ac
    products[1, 1], products[1, last], products[last, last] = bb, bc, cc


@inner
def factorise(rows: Floats, triangle: Floats) -> bool:
    """Set the upper triangle R with RᵀR = rowsᵀrows; false if there is none."""
    size = rows.shape[1]
    _cross_products(rows, triangle)
    for first in range(size):
        for second in range(first, size):
            left = triangle[first, second]
            for earlier in range(first):
                left -= triangle[earlier, first] * triangle[earlier, second]
            if second == first and not 0.0 < left < np.inf:
                return False
            triangle[first, second] = math.sqrt(left) if second == first else left / triangle[first, first]
    return True


@kernel
def deviance_of(triangle: Floats, log_det: float, n_rows: int, reml: bool, scaled: bool) -> float:
    """-2 log L from the whitened data's triangular factor; if `scaled`, at the best overall scale."""
    n_terms = len(triangle) - 1
    count, squares = n_rows - n_terms if reml else n_rows, triangle[n_terms, n_terms] ** 2
    total = log_det + count * math.log(2 * math.pi)
    total += count * (math.log(squares / count) + 1.0) if scaled else squares
    for term in range(n_terms if reml else 0):
        total += 2 * math.log(abs(triangle[term, term]))
    return total


@kernel
def _deviance(error_position: float, problem: Problem) -> float:
    if problem.error != NO_ERROR:
        _set_error(error_position, problem)
    spread, start = problem.spread, problem.start
    for node in range(len(spread)):
        spread[node] = start[node]
    up = upward(problem.layout.parent, problem.variance, problem.mean, spread, problem.whitened)
    problem.state[LOG_DET] = log_det = up.log_det - 2 * problem.state[LOG_WEIGHTS]
    if up.singular >= 0 or not factorise(problem.whitened, problem.triangle):
        return np.inf
    return deviance_of(problem.triangle, log_det, len(problem.values), problem.reml, problem.error != GIVEN)


@kernel
def _best_error(problem: Problem) -> tuple[float, float, bool]:
    return lowest_on(_deviance, problem, problem.error_axis)


@kernel
def profile(position: float, problem: Problem) -> float:
    """The lowest deviance with the model's parameter at this position of its axis."""
    _set_parameter(position, problem)
    return _deviance(0.0, problem) if problem.error_axis.points == 1 else _best_error(problem)[1]


def evaluate(position: float, error_position: float | None, problem: Problem) -> float:
    """The deviance at a point, by default with the best error. The work space is left there."""
    _set_parameter(position, problem)
    if error_position is None:
        error_position = _best_error(problem)[0] if problem.error_axis.points > 1 else 0.0
    return _deviance(error_position, problem)


@kernel
def optimise(problem: Problem) -> tuple[float, float, bool]:
    """The best positions on both axes, and whether the parameter makes no difference.

    The work space is left at that point.
    """
    position, error_position, flat = 0.0, 0.0, False
    if problem.axis.points > 1:
        position, _, flat = lowest_on(profile, problem, problem.axis)
    _set_parameter(position, problem)
    if problem.error_axis.points > 1:
        error_position = _best_error(problem)[0]
    _deviance(error_position, problem)
    return position, error_position, flat
