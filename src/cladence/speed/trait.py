"""A trait on a tree in standard units, and the constant-rate fit that every other model starts from.

Several traits are taken as one by the squared length of each change, which no rotation alters.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed
from cladence.base.jit import inner, kernel
from cladence.data.matching import align, as_numbers
from cladence.engine.scalar import downward, observe, upward
from cladence.engine.search import minimise_on_grid
from cladence.engine.singular import require_distinct_tips
from cladence.speed.directions import Directions
from cladence.tree import Tree

Noise: TypeAlias = float | pd.Series | None

# In standard units. Values closer than TIED are equal; LEAST_NOISE keeps coincident tips invertible.
TIED, LEAST_NOISE = 1e-10, 1e-16
LOG_NOISE_RATIOS = np.arange(-37.0, 8.0, 1.5)
LOG_RATES = np.arange(-9.0, 25.0, 1.5)
# With this many times more variance from noise than from evolution, the rate is on its bound of zero.
ALL_NOISE = 500.0
# Stands for an infinite variance, so that differences of variances stay defined.
UNINFORMED = 1e100


class Passes(NamedTuple):
    """What the data say at given variances; the arrays have one entry per node."""

    deviance: float
    """Minus twice the restricted log-likelihood, less a constant."""
    clade_spread: Floats
    gap_variance: Floats
    squares: Floats
    """The squared change that the data show across the branch, over its expectation."""


@dataclass(frozen=True, eq=False)
class ScaledTrait:
    """Tip values of variance 1 on a tree of height 1, so that no fit depends on the user's units.

    Attributes:
        lengths: The branch lengths as shares of the tree's height.
        values: A row per tip, and a column per trait. Of several, it is the mean variance that is 1.
        least_noise: Each tip's noise variance if known, else what rounding alone accounts for.
        noise_known: Whether `least_noise` is all the noise, or more is to be estimated.
        rounding: The variance of the rounding error that tied values point to.
        variance: The variance of the trait in the user's units.
        n_traits: How many traits were given, which may be more than the columns of `values`.
    """

    tree: Tree
    lengths: Floats
    values: Floats
    least_noise: Floats
    noise_known: bool
    rounding: float
    variance: float
    n_traits: int = 1

    @property
    def rate_unit(self) -> float:
        """What a rate of 1 is in the user's units."""
        return self.variance / self.tree.height

    def noise_variance(self, extra_noise: float) -> float:
        """The mean noise variance of a tip, in the user's units."""
        noise = float(self.least_noise.mean()) + extra_noise
        return noise * self.variance if noise > 10 * LEAST_NOISE else 0.0

    @property
    def is_joint(self) -> bool:
        return self.n_traits > 1

    @cached_property
    def directions(self) -> Directions:
        rate, extra_noise = self.constant_fit
        return Directions.of(self.tree, self.lengths * rate, self.values, self.least_noise + extra_noise)

    @cached_property
    def dimensions(self) -> float:
        """How many equal, independent traits these amount to."""
        return min(self.directions.dimensions(), self.n_traits) if self.is_joint else 1.0

    def passes(self, variance: Floats, extra_noise: float) -> Passes:
        """Both passes of the scalar kernel, with this variance along each branch."""
        parent, noise = self.tree.parent, self.least_noise + extra_noise
        own_mean, own_spread = observe(len(parent), self.tree.tips, self.values, noise)
        mean, spread = own_mean.copy(), own_spread.copy()
        up = upward(parent, variance, mean, spread, np.empty_like(self.values))
        down = downward(parent, variance, own_mean, own_spread, mean, spread)
        deviance = self.dimensions * (up.log_det + np.vdot(up.contrasts, up.contrasts) / mean.shape[1])
        gap_variance = np.minimum(down.gap_variance, UNINFORMED)
        return Passes(float(deviance), spread, gap_variance, mean_squares(down.gap) / gap_variance)

    @cached_property
    def constant_fit(self) -> tuple[float, float]:
        """The REML estimates of one rate for the whole tree, and of the noise beyond `least_noise`."""
        arrays = self.tree.parent, self.lengths, self.tree.tips, self.values, self.least_noise
        if not self.noise_known:
            rate, noise = _fit_constant(arrays, True, LOG_NOISE_RATIOS)
            if noise >= self.least_noise[0]:
                return rate, noise - self.least_noise[0]
        return _fit_constant(arrays, False, LOG_RATES)[0], 0.0

    @property
    def constant_rate(self) -> float:
        """That one rate in the user's units; NaN if noise leaves nothing for it to explain."""
        rate, extra_noise = self.constant_fit
        is_determined = rate * ALL_NOISE > self.least_noise.min() + extra_noise
        return rate * self.rate_unit if is_determined else math.nan


def mean_squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])


def scale_trait(tree: Tree, values: Floats, noise: Noise) -> ScaledTrait:
    """Put a matched trait or columns of several, and a public function's `noise`, in standard units."""
    if not tree.simplified().lengths.any():
        raise InputError(
            "The species are all at distance zero, so there is no branch on which to have a rate."
        )
    variance = float(values.var(axis=0).mean())
    scaled = (values - values.mean(axis=0)) / math.sqrt(variance)
    rounding = _rounding_variance(scaled) if values.ndim == 1 else 0.0
    least = np.full(tree.n_tips, max(rounding, LEAST_NOISE))
    if noise is not None:
        known = known_noise(tree, noise) / variance
        if not known.any():
            require_distinct_tips(tree)
        least = np.maximum(known, LEAST_NOISE)
    columns, lengths = scaled.reshape(tree.n_tips, -1), tree.lengths / tree.height
    return ScaledTrait(
        tree,
        lengths,
        _fewest_columns(columns),
        least,
        noise is not None,
        rounding,
        variance,
        columns.shape[1],
    )


def _fewest_columns(values: Floats) -> Floats:
    """More traits than species are rotated into as many as there are species."""
    count, size = values.shape
    if size > count:
        values = np.asarray(np.linalg.qr(values.T, mode="r")).T * math.sqrt(count / size)
    return np.ascontiguousarray(values)


def _rounding_variance(values: Floats) -> float:
    """Ties show that values were rounded. Taken as exact, tied relatives would have a rate of zero."""
    gaps = np.diff(np.sort(values))
    distinct = gaps > TIED
    return 0.0 if distinct.all() else float(np.median(gaps[distinct])) ** 2 / 12


def known_noise(tree: Tree, noise: float | pd.Series) -> Floats:
    if not isinstance(noise, pd.Series):
        if isinstance(noise, bool) or not isinstance(noise, Real) or not 0 <= float(noise) < math.inf:
            raise InputError(f"noise must be a variance (0 or more) or a Series of variances, not {noise!r}.")
        return np.full(tree.n_tips, float(noise))
    table = align(pd.Series(0.0, tree.tip_index), noise.rename("noise"))
    variances = as_numbers(table["noise"], np.arange(tree.n_tips))
    unusable = ~(variances >= 0)
    if unusable.any():
        raise InputError(f"The noise variance is missing or negative for {listed(tree.tip_index[unusable])}.")
    return variances


Arrays = tuple[Ints, Floats, Ints, Floats, Floats]


@inner
def _squares(point: float, arrays: Arrays, profiled: bool) -> tuple[float, float]:
    """The sum of squares and log determinant, at a log noise ratio if `profiled`, else at a log rate."""
    parent, lengths, tips, values, noise = arrays
    if profiled:
        noise = np.full(len(tips), math.exp(point))
    else:
        lengths = lengths * math.exp(point)
    mean, spread = observe(len(parent), tips, values, noise)
    up = upward(parent, lengths, mean, spread, np.empty_like(values))
    squares = 0.0
    for contrast in up.contrasts.ravel():
        squares += contrast * contrast
    return squares / values.shape[1], up.log_det


@inner
def _deviance(point: float, data: Any) -> float:
    arrays, profiled = data
    squares, log_det = _squares(point, arrays, profiled)
    return log_det + ((len(arrays[2]) - 1) * math.log(squares) if profiled else squares)


@kernel
def _fit_constant(arrays: Arrays, profiled: bool, grid: Floats) -> tuple[float, float]:
    point, lowest = minimise_on_grid(_deviance, (arrays, profiled), grid, 1e-5)
    if not profiled:
        return math.exp(point), 0.0
    # The likelihood is flat near no noise, where rounding errors would otherwise choose the point.
    if _deviance(grid[0], (arrays, profiled)) < lowest + 1e-6:
        point = grid[0]
    rate = _squares(point, arrays, profiled)[0] / (len(arrays[2]) - 1)
    return rate, rate * math.exp(point)
