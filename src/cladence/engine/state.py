"""The state kernel: a trait that changes at a rate, and a memory z of m numbers that feeds later rates.

Along a branch of length l, with a shock ε ~ N(0, variance):

    rate = z[0] + ε        trait += l·rate        z[i] <- z[i + 1] + from_rate[i]·rate + from_shock[i]·ε

The memory is zero at the root, whose trait has a flat prior. Tips are observed with variance `noise`.
A clade's message is one row about trait + c·z, held with its variance so that it may be exact, and a
triangle about z alone (see `rows`). Only the path to the current node is in memory at any time.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import inner, kernel, unrolled
from cladence.engine.rows import absorb, clear, condition
from cladence.engine.scalar import add_log


class Branches(NamedTuple):
    """A model on a tree: one entry per node, and one row of coefficients per regime."""

    level: Ints
    length: Floats
    variance: Floats
    regime: Ints
    from_rate: Floats
    from_shock: Floats
    shapes: Any
    """`shapes_for` the size of the memory."""


def shapes_for(size: int) -> Any:
    """Loops over a memory of 1 or 2 numbers are unrolled. Longer ones are compiled only if they are used."""
    return ((0,), (0, 0)) if size <= 2 else (np.empty(size),) * 2


class Record(NamedTuple):
    """What `upward` should keep on its way; an empty array asks for nothing."""

    shocks: Floats
    """(nodes, m + 3): given the parent's state, the shock is N([m + 1] - [m]·trait - [:m]·z, [m + 2])."""
    squares: Floats
    """One per internal node, in preorder: its squared standardised contrasts, given the rest of its clade."""


class Upward(NamedTuple):
    """For the tips' covariance V: the residual quadratic form, ln|V| + ln(1ᵀV⁻¹1), and the root."""

    squares: float
    log_det: float
    root: float
    root_variance: float


@kernel
def no_record() -> Record:
    return Record(np.empty((0, 0)), np.empty(0))


@kernel
def upward(branches: Branches, values: Floats, noise: float, record: Record) -> Upward:
    """The likelihood of the tips' `values` (one entry per node); not finite if it is singular.

    If `record.squares` is wanted, `log_det` is that of those local contrasts. Their densities
    multiply to a likelihood that ignores only the slight dependence between sister clades' contrasts.
    """
    if branches.from_rate.shape[1] == 1:
        return _upward(branches, values, noise, record, branches.shapes[0])
    return _upward(branches, values, noise, record, branches.shapes[1])


@inner
def _upward(branches: Branches, values: Floats, noise: float, record: Record, shape: Any) -> Upward:
    level, length, variance, regime, from_rate, from_shock, _ = branches
    shocks, local_squares = record
    size, splits = len(shape), len(local_squares)
    mean, spread, local = size, size + 1, splits > 0
    # A slot's rows: the trait's, the triangle on z, and a triangle for the node's own contrasts.
    own = size + 1 if local else 1
    rows = np.zeros((level.max() + 1, own + size, size + 2))
    own_squares, shock, belief = np.zeros(len(rows)), np.zeros(size + 1), np.zeros((size + 2, size))
    prior = _memory_covariances(branches, splits, shape)
    squares, log_det, product, below = 0.0, 0.0, 1.0, 0
    rows[:, 0, spread] = -1.0
    for node in range(len(level) - 1, -1, -1):
        slot, is_tip = level[node], level[node] >= below
        below = slot
        if is_tip:
            for k in range(size):
                rows[slot, 0, k] = 0.0
            rows[slot, 0, mean], rows[slot, 0, spread] = values[node], noise
        elif local:
            splits -= 1
            square, ratio = _own_contrasts(rows, slot, belief, prior, splits, shape)
            log_det, product = add_log(log_det, product, ratio)
            local_squares[splits], own_squares[slot] = own_squares[slot] + square, 0.0
        if node == 0:
            break

        # Integrate the branch's shock out of each row, the trait's last, so that only it involves the trait.
        shock_variance, group = variance[node], regime[node]
        for k in range(size + 1):
            shock[k] = 0.0
        for row in range(1, 1 if is_tip else size + 1):
            on_shock = _restate(rows, slot, row, 0.0, from_rate, from_shock, group, shock, shape)
            ratio = 1.0 + shock_variance * rows[slot, row, spread] * on_shock * on_shock
            shock_variance /= ratio
            for k in range(size + 1):
                shock[k] += shock_variance * rows[slot, row, spread] * on_shock * rows[slot, row, k]
            rows[slot, row, spread] /= ratio
            squares += absorb(rows, slot - 1, 1, slot, row, shape)
            clear(rows, slot, row, shape)
            if not local:
                log_det, product = add_log(log_det, product, ratio)
        on_shock = _restate(rows, slot, 0, length[node], from_rate, from_shock, group, shock, shape)
        passed = rows[slot, 0, spread] + shock_variance * on_shock * on_shock
        if len(shocks):
            _keep_shock(shocks, node, shock, shock_variance, on_shock, rows, slot, passed, shape)

        total = _join_sisters(rows, slot, passed, shape)
        if total >= 0:
            residual = absorb(rows, slot - 1, own, slot, 0, shape)
            squares += residual
            own_squares[slot - 1] += residual
            log_det, product = add_log(log_det, product, total)
        rows[slot, 0, spread] = -1.0
    for row in range(1, size + 1):
        squares += rows[0, row, spread] * rows[0, row, mean] ** 2
    squares = local_squares.sum() if local else squares
    return Upward(squares, log_det + math.log(product), rows[0, 0, mean], rows[0, 0, spread])


@unrolled
def _own_contrasts(
    rows: Floats, slot: int, belief: Floats, prior: Floats, split: int, shape: Any
) -> tuple[float, float]:
    """The sum of squares and variance ratio of a node's own contrasts, which then join its clade's rows."""
    size, squares, ratios = len(shape), 0.0, 1.0
    for i in range(size):
        belief[size, i] = 0.0
        for j in range(size):
            belief[i, j] = prior[split, i, j]
    for row in range(1, 2 * size + 1):
        square, ratio = condition(belief, rows, slot, row, shape)
        if row > size:
            squares, ratios = squares + square, ratios * ratio
            absorb(rows, slot, 1, slot, row, shape)
            clear(rows, slot, row, shape)
    return squares, ratios


@unrolled
def _keep_shock(
    shocks: Floats,
    node: int,
    shock: Floats,
    variance: float,
    on_shock: float,
    rows: Floats,
    slot: int,
    passed: float,
    shape: Any,
) -> None:
    """Add what the trait's row says to what the others said of the shock, in the form of `Record.shocks`."""
    size = len(shape)
    gain = variance * on_shock / passed if passed > 0 else 0.0
    for k in range(size):
        shocks[node, k] = shock[k] + gain * rows[slot, 0, k]
    shocks[node, size], shocks[node, size + 1] = gain, shock[size] + gain * rows[slot, 0, size]
    shocks[node, size + 2] = variance * (rows[slot, 0, size + 1] / passed if passed > 0 else 1.0)


@unrolled
def _join_sisters(rows: Floats, slot: int, passed: float, shape: Any) -> float:
    """Average the trait's row with its sisters', and leave their contrast in its place.

    Returns the contrast's variance, or -1 if no sister came before.
    """
    spread = len(shape) + 1
    earlier = rows[slot - 1, 0, spread]
    if earlier < 0:
        for k in range(spread):
            rows[slot - 1, 0, k] = rows[slot, 0, k]
        rows[slot - 1, 0, spread] = passed
        return -1.0
    precision = 1.0 / (earlier + passed)
    for k in range(spread):
        rows[slot, 0, k] -= rows[slot - 1, 0, k]
        rows[slot - 1, 0, k] += earlier * precision * rows[slot, 0, k]
    rows[slot - 1, 0, spread], rows[slot, 0, spread] = earlier * precision * passed, precision
    return earlier + passed


@unrolled
def _restate(
    rows: Floats,
    slot: int,
    row: int,
    length: float,
    from_rate: Floats,
    from_shock: Floats,
    group: int,
    shock: Floats,
    shape: Any,
) -> float:
    """Rewrite a row on the parent's memory, less the shock's known part; return its weight on the shock."""
    size = len(shape)
    on_rate, on_shock = length, 0.0
    for k in range(size):
        on_rate += rows[slot, row, k] * from_rate[group, k]
        on_shock += rows[slot, row, k] * from_shock[group, k]
    on_shock += on_rate
    for k in range(size - 1, 0, -1):
        rows[slot, row, k] = rows[slot, row, k - 1] - on_shock * shock[k]
    rows[slot, row, 0] = on_rate - on_shock * shock[0]
    rows[slot, row, size] -= on_shock * shock[size]
    return on_shock


@inner
def _memory_covariances(branches: Branches, splits: int, shape: Any) -> Floats:
    """The memory's covariance at the first `splits` internal nodes, before any tip is seen."""
    level, _, variance, regime, from_rate, from_shock, _ = branches
    size, count = len(shape), 1
    prior, on_path = np.zeros((splits, size + 1, size + 1)), np.zeros(splits, np.int64)
    for node in range(1, len(level) - 1 if splits else 0):
        if level[node + 1] <= level[node]:
            continue
        above, on_path[level[node]] = on_path[level[node] - 1], count
        for i in range(size):
            rate_i, shock_i = from_rate[regime[node], i], from_shock[regime[node], i]
            for j in range(size):
                rate_j, shock_j = from_rate[regime[node], j], from_shock[regime[node], j]
                prior[count, i, j] = (
                    prior[above, i + 1, j + 1]
                    + rate_i * (prior[above, 0, j + 1] + rate_j * prior[above, 0, 0])
                    + rate_j * prior[above, i + 1, 0]
                    + variance[node] * (rate_i + shock_i) * (rate_j + shock_j)
                )
        count += 1
    return prior
