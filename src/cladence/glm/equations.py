"""Estimating equations on a tree, solved as a run of weighted regressions of a working response.

That response is η + (y - μ) / v, for a species with linear predictor η, mean μ and variance v. Its working
covariance is a share λ of Brownian motion, and 1 - λ of each species' own noise, which goes as 1 / v.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.engine.axis import FIXED_AT_ZERO
from cladence.engine.scalar import observe, smooth, upward
from cladence.gaussian.branch_scores import BranchScores
from cladence.gaussian.gls import Data, Frame, Gls
from cladence.gaussian.layout import Layout, lay_out
from cladence.gaussian.likelihood import deviance_of
from cladence.gaussian.reweighting import lengthening
from cladence.gaussian.robust import constant_first, is_constant
from cladence.gaussian.settings import Settings
from cladence.gaussian.triangles import inverse, triangle_of
from cladence.glm.families import POISSON, Family

# The values of λ that are tried, evenly spaced on the logit scale, and the rise in deviance that is allowed.
SHARES, CAUTION = special.expit(np.arange(-5, 13.1, 2 / 3)), 1.0
# The excesses that are tried for counts, and the fall in deviance that any must earn.
EXCESSES, EXCESS_PENALTY = (0.0, 0.3, 0.8, 0.99), 2.0
# The species that are added for each coefficient, spread over all the rows, with the mean response.
PSEUDO_SPECIES = 0.5
LEAST_VARIANCE, LEAST_RESIDUAL = 1e-6, 1e-6
ROUNDS, ROUGHLY, EXACTLY = 2, 1e-3, 1e-8
MOST_STEPS, MEMORY = 200, 3


class Working(NamedTuple):
    """The working response at one linear predictor, and each species' variance v."""

    response: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Equations:
    """A regression's data and its working covariance.

    Attributes:
        response: The data's, softened so that every estimate is finite.
        share: λ.
        excess: The share of the noise that does not fall as v rises, like a negative binomial's.
        lineage_share: Counts are expanded about their own lineages' means, which this λ gives. It leaves at
            least Poisson's noise, or zeros would draw those means down without end.
        added: The variance by which each branch of the layout is lengthened, to limit its leverage.
    """

    data: Data
    family: Family
    offset: Floats
    response: Floats
    layout: Layout
    added: Floats
    share: float = 0.5
    excess: float = 0.0
    lineage_share: float = 0.0

    @property
    def design(self) -> Floats:
        return self.data.values[:, :-1]

    @cached_property
    def nodes(self) -> Ints:
        """The origin, and then the species."""
        return np.concatenate(([0], self.layout.observed))

    def working(self, linear: Floats) -> Working:
        mean = self.family.mean(linear + self.offset)
        variance = np.maximum(self.family.variance(mean), LEAST_VARIANCE)
        return Working(linear + (self.response - mean) / variance, variance)

    def evolved(self, share: float) -> Floats:
        return self.layout.lengths * (share / self.layout.height) + self.added

    def noise(self, working: Working, share: float) -> Floats:
        of_sampling = working.variance.mean() / working.variance
        return np.asarray((1 - share) * (self.excess + (1 - self.excess) * of_sampling))

    def branch_variances(self, working: Working) -> Floats:
        variance = self.evolved(self.share)
        variance[self.layout.observed] += self.noise(working, self.share)
        return variance

    def columns(self, design: Floats, working: Working) -> Floats:
        """A row for each of the `nodes`."""
        columns = np.zeros((len(design) + 1, design.shape[1] + 1))
        columns[1:, :-1], columns[1:, -1] = design, working.response
        return columns

    def whiten(
        self, design: Floats, working: Working, shares: Iterable[float]
    ) -> Iterator[tuple[Floats, float]]:
        """For each λ: R with RᵀR = [X z]ᵀV⁻¹[X z], and ln|V|."""
        parent, columns = self.layout.parent, self.columns(design, working)
        # A pass leaves the species' own values as they are, so the passes share their work space.
        mean, unseen = observe(len(parent), self.nodes, columns, np.zeros(len(columns)))
        spread = np.empty(len(parent))
        for share in shares:
            spread[:] = unseen
            spread[self.layout.observed] = self.noise(working, share)
            up = upward(parent, self.evolved(share), mean, spread, columns)
            triangle = triangle_of(up.contrasts)
            # If the design explains everything, λ is chosen for the response, and not for rounding errors.
            least = LEAST_RESIDUAL * math.hypot(*triangle[:, -1])
            triangle[-1, -1] = math.hypot(triangle[-1, -1], least, 1e-100)
            yield triangle, up.log_det

    def regression(self, linear: Floats) -> Gls:
        """The weighted regression of the working response on the whole design."""
        working = self.working(linear)
        ((triangle, _),) = self.whiten(self.design, working, [self.share])
        frame = Frame(Settings(method="REML"), self.layout, FIXED_AT_ZERO)
        scale, variance = _scale(triangle, len(linear)), self.branch_variances(working)
        data, weights = self.data.with_response(working.response), np.ones(len(linear))
        return Gls(data, frame, 0.0, False, np.nan, triangle, scale, np.nan, np.nan, variance, weights)

    def solve(self, design: Floats, start: Floats | None = None, tolerance: float = EXACTLY) -> Floats | None:
        """The linear predictor at the root of the equations for a design, if one is found."""
        start = self.family.start(self.response, self.offset) if start is None else start
        return fixed_point(lambda linear: self._step(design, linear), start, tolerance)

    def _step(self, design: Floats, linear: Floats) -> Floats:
        working = self.working(linear)
        ((triangle, _),) = self.whiten(design, working, [self.share])
        line = design @ (inverse(triangle[:-1, :-1]) @ triangle[:-1, -1])
        if not self.lineage_share:
            return line
        lengths = self.layout.lengths * (self.lineage_share / self.layout.height)
        noise = np.concatenate(([0], self.noise(working, self.lineage_share)))
        residuals = np.concatenate(([0], working.response - line))[:, None].copy()
        down = smooth(self.layout.parent, lengths, self.nodes, residuals, noise)[1]
        return np.asarray(line + down.mean[self.layout.observed, 0])

    def with_best_covariance(self, linear: Floats) -> Equations:
        """By REML, with λ moved towards Brownian motion: too little resemblance makes a test too bold."""
        working, chosen = self.working(linear), self
        if self.family is POISSON:
            tried = [replace(self, excess=excess) for excess in EXCESSES]
            chosen = min(tried, key=lambda each: each._deviances(working, SHARES[1::3])[1].min())
        free, as_counts = chosen._deviances(working, SHARES)
        if self.family is POISSON:
            chosen = replace(chosen, lineage_share=float(SHARES[as_counts.argmin()]))
        best = int(free.argmin())
        rise = np.maximum.accumulate(free[best:]) - free[best]
        return replace(chosen, share=float(np.interp(CAUTION, rise, SHARES[best:])))

    def _deviances(self, working: Working, shares: Floats) -> tuple[Floats, Floats]:
        """REML's at each λ: with a free scale, and with one that leaves at least Poisson's noise."""
        fits, n_rows = list(self.whiten(self.design, working, shares)), len(self.response)
        free = np.array([deviance_of(*each, n_rows, True, True) for each in fits])
        scales = np.array([_scale(triangle, n_rows) for triangle, _ in fits])
        dispersion = np.minimum(scales * (1 - shares) * (1 - self.excess) * working.variance.mean(), 1)
        cost = (n_rows - self.data.n_terms) * (dispersion - 1 - np.log(dispersion))
        return free, free + cost + EXCESS_PENALTY * (self.excess > 0)

    def with_limited_leverage(self, linear: Floats) -> Equations:
        if is_constant(self.data):
            return self
        working, (change, n_constants) = self.working(linear), constant_first(self.design)
        columns = self.columns(self.design, working) @ change

        def score(variance: Floats) -> BranchScores:
            return BranchScores(self.layout, variance, columns, bool(n_constants))

        variance, n_slopes = self.branch_variances(working), self.data.n_terms - n_constants
        return replace(self, added=lengthening(self.data, self.layout, variance, score, n_slopes))


def _scale(triangle: Floats, n_rows: int) -> float:
    return float(triangle[-1, -1]) ** 2 / (n_rows - len(triangle) + 1)


def fit_equations(data: Data, family: Family, offset: Floats) -> tuple[Equations, Floats]:
    """Choose the working covariance and solve. Returns the linear predictor too, without the offset."""
    layout, share = lay_out(data.tree), PSEUDO_SPECIES * data.n_terms / len(data.values)
    response = family.softened(data.values[:, -1], offset, share)
    equations = Equations(data, family, offset, response, layout, np.zeros(len(layout.parent)))
    linear = family.start(response, offset)
    for _ in range(ROUNDS):
        equations, linear = _solved(equations.with_best_covariance(linear), linear, ROUGHLY)
    return _solved(equations.with_best_covariance(linear).with_limited_leverage(linear), linear, EXACTLY)


def _solved(equations: Equations, start: Floats, tolerance: float) -> tuple[Equations, Floats]:
    """Near λ = 1 the equations may have no root. They always have one at 0, as an ordinary regression."""
    while (linear := equations.solve(equations.design, start, tolerance)) is None:
        if equations.share < SHARES[0]:
            raise InputError("The fit did not converge. Try fewer terms, or take logs of skewed predictors.")
        equations = replace(equations, share=float(special.expit(special.logit(equations.share) - 2)))
    return equations, linear


def fixed_point(step: Callable[[Floats], Floats], start: Floats, tolerance: float) -> Floats | None:
    """Anderson's acceleration, which also settles an iteration that would swing from side to side."""
    targets: list[Floats] = []
    moves: list[Floats] = []
    point = start
    for _ in range(MOST_STEPS):
        target = step(point)
        move = target - point
        size = abs(move).max()
        if not np.isfinite(size):
            return None
        if size < tolerance * (1 + abs(point).max()):
            return target
        targets, moves = [*targets[-MEMORY:], target], [*moves[-MEMORY:], move]
        if len(moves) > 1:
            changes = np.diff(moves, axis=0)
            weights = np.linalg.lstsq(changes @ changes.T, changes @ move, rcond=1e-10)[0]
            leap = move - weights @ np.diff(targets, axis=0)
            # A leap against the plain step heads for a near miss, or for a root that repels.
            move, targets, moves = (leap, targets, moves) if leap @ move > 0 else (move, [target], [move])
        point = point + move / max(1, abs(move).max() / max(2, abs(point).max() / 4))
    return None
