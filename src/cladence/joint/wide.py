"""Complete tables whose traits share one covariance among species, so that the rates have a closed form.

That is so without noise, and under λ. With many traits it is assumed: noise is then one share of every trait.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from cladence.base.arrays import Floats
from cladence.engine import scalar
from cladence.engine.axis import make_axis, value_at
from cladence.joint.cells import Cells
from cladence.joint.passes import Posterior, Process, kurtosis

LOG_SHRINKAGES = np.linspace(math.log(1e-8), 0, 38)
# Enough traits to measure how uneven the changes are.
MOST_FOR_KURTOSIS = 100


class Contrasts(NamedTuple):
    """`rows` are independent and of unit variance. `log_det` is for REML, or else for ML."""

    rows: Floats
    log_det: float
    n_rows: int


class Separable:
    def __init__(self, cells: Cells, reml: bool) -> None:
        self.cells, self.reml, has_values = cells, reml, cells.is_seen[:, 0]
        self._nodes, self._values = cells.tree.tips[has_values], cells.values[has_values]

    def contrasts(self, shared: float, noise: float) -> Contrasts:
        tree, values = self.cells.tree, self._values
        mean, spread = scalar.observe(tree.n_nodes, self._nodes, values, np.zeros(len(self._nodes)))
        up = scalar.upward(
            tree.parent, self.cells.branch_lengths(shared, noise), mean, spread, np.empty_like(values)
        )
        log_det = np.inf if up.singular >= 0 else up.log_det + (0.0 if self.reml else np.log(spread[0]))
        return Contrasts(up.contrasts, float(log_det), len(values) - self.reml)

    def best_weights(self, has_noise: bool, has_lambda: bool, is_shrunk: bool) -> tuple[float, float]:
        """λ, and the noise over the rate. Without a full covariance, traits are weighed as if independent."""
        if not has_noise and not has_lambda:
            return 1.0, 0.0
        axis = make_axis(0, 1, 1e-7, 1e-3, 1.0)

        def point(position: float) -> tuple[float, float]:
            share = value_at(axis, position)
            return (1 - share, 0.0) if has_lambda else (1.0, share / max(1 - share, 1e-9))

        def loss(position: float) -> float:
            rows, log_det, count = self.contrasts(*point(position))
            if not np.isfinite(log_det):
                return np.inf
            size = np.log((rows**2).sum(axis=0)).sum() if is_shrunk else np.linalg.slogdet(rows.T @ rows)[1]
            return float(rows.shape[1] * log_det + count * size)

        return point(lowest_on(loss, np.linspace(0, axis.span, axis.points)))

    def loss(self, process: Process) -> float:
        rows, log_det, count = self.contrasts(process.shared, process.own)
        factor, size = np.linalg.cholesky(process.rate), len(process.rate)
        of_rate = count * (size * math.log(2 * math.pi) + 2 * np.log(factor.diagonal()).sum())
        return float(size * log_det + of_rate + (np.linalg.solve(factor, rows.T) ** 2).sum()) / 2

    def _smooth(self, shared: float, noise: float, values: Floats) -> scalar.Downward:
        lengths, noises = self.cells.branch_lengths(shared, noise), np.zeros(len(self._nodes))
        return scalar.smooth(self.cells.tree.parent, lengths, self._nodes, values, noises)[1]

    def posterior(self, process: Process) -> Posterior:
        down = self._smooth(process.shared, process.own, self._values)
        return Posterior(down.mean, np.outer(down.spread, process.rate.diagonal()))

    def unevenness(self, process: Process) -> float:
        rate, _, shared, noise = process
        step = -(-self.cells.n_traits // MOST_FOR_KURTOSIS)
        down = self._smooth(
            shared,
            noise,
            np.linalg.solve(np.linalg.cholesky(rate[::step, ::step]), self._values[:, ::step].T).T.copy(),
        )
        precision = 1 / np.maximum(down.gap_variance, 1e-300)[:, None]
        own = self.cells.branch_lengths(shared, noise)
        return kurtosis(down.gap**2 * precision, own[:, None] * precision)


def lowest_on(loss: Callable[[float], float], grid: Floats, tolerance: float = 1e-7) -> float:
    """The best point of a grid, refined between its neighbours. An end is returned exactly."""
    values = np.array(list(map(loss, grid)))
    best = int(np.argmax(values <= values.min() + 1e-9))
    inwards = 10 * tolerance * ((best == 0) - (best == len(grid) - 1))
    if inwards and loss(grid[best] + inwards) > values[best]:
        return float(grid[best])
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": tolerance})
    return float(found.x if found.fun < values[best] - 1e-9 else grid[best])


def principal_scores(rows: Floats) -> Floats:
    """The rows, with columns scaled to a mean square of 1, on the axes of their products."""
    scaled = rows / np.sqrt((rows**2).mean(axis=0))
    if rows.shape[1] <= len(rows):
        return np.asarray(scaled @ np.linalg.eigh(scaled.T @ scaled)[1])
    strengths, left = np.linalg.eigh(scaled @ scaled.T)
    return np.asarray(left * np.sqrt(strengths.clip(0)))


def best_shrinkage(scores: Floats) -> float:
    """The share by which to shrink correlations, so that each contrast is best predicted from the others.

    It takes `principal_scores`, and maximises the leave-one-out likelihood of Hoffbeck and Landgrebe (1996).
    """
    count, squares = len(scores), scores**2
    strengths = squares.sum(axis=0)
    size = round(strengths.sum() / count)

    def loss(log_share: float) -> float:
        share = math.exp(log_share)
        weight = (1 - share) / (count - 1)
        spreads = weight * strengths + share
        distances = squares @ (1 / spreads)
        left_over = np.maximum(1 - weight * distances, 1e-300)
        log_det = np.log(spreads).sum() + (size - len(spreads)) * log_share
        return float(log_det + np.mean(np.log(left_over) + distances / left_over))

    return math.exp(lowest_on(loss, LOG_SHRINKAGES))
