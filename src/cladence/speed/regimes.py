"""Brownian motion with a rate for each of a few regimes, plus tip noise, fitted by REML."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse

from cladence.base.arrays import Floats, Ints
from cladence.data.groups import clade_labels, state_probabilities
from cladence.inference.profiles import profile_limit
from cladence.speed.trait import Passes, ScaledTrait

# In standard units. A ratio further than WIDEST from its estimate, in logarithms, counts as unbounded.
LOG_RATE_LIMIT, MOST_NOISE, WIDEST = 30.0, 100.0, 20.0
ANY_CHANGE = 1e12
# With fewer contrasts' worth of information on the rates than this, noise explains everything.
NO_EVOLUTION = 0.5

Exposure = Any
"""A dense or sparse matrix: the length of each node's branch (row) that lies in each regime (column)."""


class Allowance(NamedTuple):
    """How a sample's dispersion becomes the excess variance of a statistic."""

    weight: float
    """Scales the dispersion's excess over 1, which misses the covariance of neighbouring changes."""
    unseen: float
    """Added, over the number of contrasts: a small sample seldom holds the rarest large changes."""
    slack: float = 0.0
    """Taken off, so that chance excess under Brownian motion costs little power."""

    def excess(self, dispersion: float, n_contrasts: int) -> float:
        return max(self.weight * (dispersion - 1) + self.unseen / n_contrasts - self.slack, 0.0)


# A scan picks the clade that uneven rates mislead most about. See validation/constants/shifts.py.
IN_ADVANCE, IN_SCAN = Allowance(2.0, 20.0), Allowance(2.5, 50.0, 0.4)


def clade_exposure(trait: ScaledTrait, nodes: Sequence[int]) -> Exposure:
    """A clade's rate starts halfway along its stem, which is never far wrong wherever it really started."""
    labels = clade_labels(trait.tree, nodes)
    columns = np.column_stack([labels, labels[trait.tree.parent]]).ravel()
    return sparse.csr_array((np.repeat(trait.lengths / 2, 2), columns, np.arange(0, len(columns) + 1, 2)))


def state_exposure(trait: ScaledTrait, codes: Ints) -> Exposure:
    """The expected length of each branch in each state: half a branch goes with the node at each end."""
    at_nodes = state_probabilities(trait.tree, codes)
    return (at_nodes + at_nodes[trait.tree.parent]) * (trait.lengths[:, None] / 2)


@dataclass(frozen=True, eq=False)
class Regimes:
    """The model at one set of rates."""

    trait: ScaledTrait
    exposure: Exposure
    log_rates: Floats
    extra_noise: float
    aside: tuple[int, ...] = ()
    """Branches that may change by any amount, and so say nothing about the rates."""

    @classmethod
    def constant(cls, trait: ScaledTrait, exposure: Exposure) -> Regimes:
        rate, extra_noise = trait.constant_fit
        return cls(trait, exposure, np.full(exposure.shape[1], math.log(rate)), extra_noise)

    @cached_property
    def variance(self) -> Floats:
        return self.exposure @ np.exp(self.log_rates)

    @cached_property
    def passes(self) -> Passes:
        variance = self.variance.copy()
        variance[list(self.aside)] = ANY_CHANGE
        return self.trait.passes(variance, self.extra_noise)

    @property
    def deviance(self) -> float:
        return self.passes.deviance

    @cached_property
    def leverage(self) -> Floats:
        """How many contrasts' worth of information each branch holds."""
        return self.variance / self.passes.gap_variance

    @cached_property
    def freedom(self) -> Floats:
        """The same for each regime, but at least 1, and times the traits that a contrast amounts to."""
        return np.maximum(self._per_regime(1 / self.passes.gap_variance), 1.0) * self.trait.dimensions

    @cached_property
    def dispersion(self) -> float:
        """How much more the squared changes scatter within regimes than normal ones would.

        A tip's noise counts towards its weight, because uneven noise passes for uneven rates.
        """
        weights, tips = self.leverage.copy(), self.trait.tree.tips
        weights[tips] += (self.trait.least_noise + self.extra_noise) / self.passes.gap_variance[tips]
        return float(np.average((self.passes.squares - 1) ** 2, weights=weights)) * self.trait.dimensions / 2

    def bartlett(self, regimes: Sequence[int]) -> float:
        """The factor by which a likelihood ratio for equal rates in these regimes exceeds chi-square."""
        freedom = self.freedom[list(regimes)]
        return 1 + float((1 / freedom).sum() - 1 / freedom.sum()) / (3 * (len(freedom) - 1))

    def inflation(self, first: int, second: int, drop: float, allowance: Allowance) -> float:
        """What the likelihood-ratio statistic `drop` for two regimes is divided by to be chi-square.

        Extra scatter acts on the log ratio, so it counts for more where one outlier in a small regime
        has pushed the statistic beyond the squared log ratio over its variance.
        """
        wald = (self.log_rates[first] - self.log_rates[second]) ** 2 / self.ratio_variance(first, second)
        extra = allowance.excess(self.dispersion, self.trait.tree.n_tips - 1) * max(drop / max(wald, 1e-9), 1)
        return self.bartlett([first, second]) * (1 + extra)

    def ratio_variance(self, first: int, second: int) -> float:
        """Roughly the sampling variance of the log ratio of two regimes' rates."""
        return float(2 / self.freedom[first] + 2 / self.freedom[second])

    def _per_regime(self, per_variance: Floats) -> Floats:
        return np.exp(self.log_rates) * (self.exposure.T @ per_variance)

    def fitted(self, tie: tuple[int, int, float] | None = None) -> Regimes:
        """The nearest optimum; with `tie`, regime tie[0]'s log rate is held tie[2] above regime tie[1]'s."""
        start, source = self.log_rates.copy(), np.arange(len(self.log_rates))
        if tie is not None:
            first, second, log_ratio = tie
            excess = log_ratio - (start[first] - start[second])
            start[second] -= excess * self.freedom[first] / (self.freedom[first] + self.freedom[second])
            start[first], source[first] = start[second] + log_ratio, second
        source = np.unique(source, return_inverse=True)[1]
        found = self._optimised(start, source)
        if tie is None or found.leverage.sum() > NO_EVOLUTION:
            return found
        # From rates far too high, the search can overshoot to where all is noise and nothing has a slope.
        pair = [first, second]
        start[pair] += self.log_rates[pair].max() - start[pair].max()
        return min(found, self._optimised(start, source), key=lambda model: model.deviance)

    def _optimised(self, start: Floats, source: Ints) -> Regimes:
        """Coordinates are roughly in standard errors; the noise's is linear near 0, then logarithmic."""
        tips, scales = self.trait.tree.tips, np.sqrt(np.bincount(source, self.freedom))
        dimensions = self.trait.dimensions
        unit = 1 / float(np.linalg.norm(1 / self.passes.gap_variance[tips]) * math.sqrt(dimensions))
        stretch = 1 + self.extra_noise / unit

        def model(point: Floats) -> Regimes:
            log_rates = start + (point[:-1] / scales)[source]
            return replace(self, log_rates=log_rates, extra_noise=unit * math.expm1(point[-1] / stretch))

        def objective(point: Floats) -> tuple[float, Floats]:
            trial = model(point)
            slopes = dimensions * (1 - trial.passes.squares) / trial.passes.gap_variance
            by_rate = np.bincount(source, trial._per_regime(slopes)) / scales
            by_noise = slopes[tips].sum() * (unit + trial.extra_noise) / stretch
            return trial.deviance - self.deviance, np.append(by_rate, by_noise)

        centres = np.bincount(source, start) / np.bincount(source)
        bounds = (np.array([-LOG_RATE_LIMIT, LOG_RATE_LIMIT]) - centres[:, None]) * scales[:, None]
        most_noise = 0.0 if self.trait.noise_known else stretch * math.log1p(MOST_NOISE / unit)
        found = optimize.minimize(
            objective,
            np.append(np.zeros(len(scales)), stretch * math.log(stretch)),
            jac=True,
            method="L-BFGS-B",
            bounds=[*bounds, (0.0, most_noise)],
            options={"gtol": 1e-3, "ftol": 1e-10, "maxiter": 200},
        )
        return model(found.x)

    def drop_in_fit(self, first: int, second: int, log_ratio: float = 0.0) -> float:
        """The likelihood-ratio statistic against a given log ratio of two regimes' rates."""
        return max(self.fitted((first, second, log_ratio)).deviance - self.deviance, 0.0)

    def ratio_limit(self, first: int, second: int, root: float) -> float:
        """The profile-likelihood limit: the ratio at which the signed root of `drop_in_fit` is `root`."""
        estimate, side = self.log_rates[first] - self.log_rates[second], math.copysign(1, root)
        # An estimate near zero or infinity may lie far from its one finite limit.
        bound = side * (WIDEST + max(side * estimate, 0))
        drop = partial(self.drop_in_fit, first, second)
        guess = root * math.sqrt(self.ratio_variance(first, second))
        # Aim just past the limit: from much further out, a refit can end where noise explains everything.
        step = 1.02 * abs(guess) / max(math.sqrt(drop(estimate + guess)) / abs(root), 1 / 3)
        limit = profile_limit(drop, estimate, bound, root**2, step, tolerance=1e-3 * abs(root))
        return math.exp(side * math.inf if limit == bound else limit)
