"""Testing a model's parameter against Brownian motion, allowing for noise, uneven rates and a jump."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from cladence.arma.robust import allowance_for
from cladence.base.arrays import Floats
from cladence.engine.axis import position_of
from cladence.inference.distributions import chi2_tail, normal_quantile, t_quantile
from cladence.inference.profiles import profile_limit
from cladence.processes.likelihood import Likelihood, Structure, Trait, within
from cladence.processes.objective import BY_SPREAD, NOISE, SHAPE
from cladence.processes.screen import shift_gains
from cladence.processes.search import SMOOTH_FROM_TIPS, Optimum

LONGEST_STEP, LOOK_PAST, TOLERANCE = 1.0, 6.0, 2e-3
# In logs of the trait's own variance. Beyond these a stationary variance counts as zero or as unbounded.
LEAST_SPREAD, MOST_SPREAD = -12.0, 9.0


def around(estimate: float, centre: float, limits: tuple[float, float]) -> tuple[float, float]:
    """An interval about another `centre`. An estimate outside it gets the same margin on that side."""
    low, high = limits
    return estimate - (centre - low) if estimate < low else low, estimate + (
        high - centre
    ) if estimate > high else high


class ShapeProfile:
    """The restricted likelihood ratio along the parameter's axis, over the overdispersion."""

    def __init__(self, trait: Trait, structure: Structure, *, local: bool = True) -> None:
        self.likelihood = likelihood = Likelihood(trait.with_free_noise, structure, reml=True, local=local)
        null_box = likelihood.box.fixing(SHAPE, likelihood.brownian)
        null = likelihood.maximise(null_box)
        self.best = likelihood.maximise(known=[null.x])
        self.null = min(null, likelihood.descend([self.best.x], null_box), key=lambda found: found.loss)
        self.overdispersion = (
            max(map(likelihood.overdispersion, (self.null.x, self.best.x))) if local else 1.0
        )
        self._known = {likelihood.brownian: self.null, float(self.best.x[SHAPE]): self.best}

    def at(self, position: float) -> Optimum:
        if position not in self._known:
            nearest = self._known[min(self._known, key=lambda seen: abs(seen - position))].x
            other = self.best.x.copy()
            other[NOISE] = 0.0 if nearest[NOISE] else self.null.x[NOISE]
            box = self.likelihood.box.fixing(SHAPE, position)
            self._known[position] = self.likelihood.descend([nearest, other], box)
        return self._known[position]

    def statistic(self, position: float) -> float:
        return max(2 * (self.at(position).loss - self.best.loss), 0.0) / self.overdispersion

    def limits(self, cutoff: float) -> tuple[float, float]:
        """The outermost positions that are not rejected."""
        estimate, brownian = float(self.best.x[SHAPE]), self.likelihood.brownian
        kept = [estimate, *([brownian] if self.statistic(brownian) <= cutoff else [])]
        step = min(LONGEST_STEP, 8 / self.likelihood.trait.tree.n_tips**0.5)
        search = {"longest_step": LONGEST_STEP, "look_past": LOOK_PAST, "tolerance": TOLERANCE}
        return (
            profile_limit(self.statistic, min(kept), 0.0, cutoff, step, **search),
            profile_limit(self.statistic, max(kept), self.likelihood.axis.span, cutoff, step, **search),
        )

    def visited(self) -> list[float]:
        return sorted(self._known)


class ShapeTest:
    """The interval always holds the `estimate`, a position from the fit that is reported.

    One jump on a deep branch passes for a burst. So unless the model has a pull, which a jump only hides,
    a value must also be rejected with the largest change set aside. If noise is known, it must also be
    rejected with noise of that size.
    """

    def __init__(self, trait: Trait, structure: Structure, estimate: float | None = None) -> None:
        self.whole = whole = ShapeProfile(trait, structure)
        self.estimate = float(whole.best.x[SHAPE]) if estimate is None else estimate

    @cached_property
    def _profiles(self) -> list[ShapeProfile]:
        likelihood = self.whole.likelihood
        trait, structure, profiles = likelihood.trait, likelihood.structure, [self.whole]
        if trait.knows_noise:
            profiles.append(ShapeProfile(trait, structure, local=False))
        if structure.model.has_pull or trait.tree.n_tips <= likelihood.n_terms + 4:
            return profiles
        if (gains := shift_gains(likelihood, self.whole.null.x, sudden=True)).any():
            jump = within(trait.tree, [int(gains.round(9).argmax())])[trait.tree.tips]
            design = jump if structure.design is None else np.column_stack((structure.design, jump))
            profiles.append(ShapeProfile(trait, replace(structure, design=design)))
        return profiles

    @cached_property
    def pvalue(self) -> float:
        brownian = self.whole.likelihood.brownian
        sides = {np.sign(each - brownian) for each in (self.estimate, self.whole.best.x[SHAPE])}
        if len(sides) > 1 or sides == {0}:
            return 1.0
        if any(np.sign(each.best.x[SHAPE] - brownian) not in sides for each in self._profiles):
            return 1.0
        return chi2_tail(min(each.statistic(brownian) for each in self._profiles), 1)

    def positions(self, level: float) -> tuple[float, float]:
        cutoff = normal_quantile(level) ** 2
        ends = [end for each in self._profiles for end in each.limits(cutoff)]
        low, high = around(self.estimate, float(self.whole.best.x[SHAPE]), (min(ends), max(ends)))
        brownian, span = self.whole.likelihood.brownian, self.whole.likelihood.axis.span
        if self.pvalue < 1 - level:
            # The test rejected Brownian motion, so the interval stops short of it.
            halfway = (brownian + self.estimate) / 2
            low, high = (
                (max(low, min(*ends, halfway)), high)
                if halfway > brownian
                else (low, min(high, max(*ends, halfway)))
            )
        return max(low, 0.0), min(high, span)

    def interval(self, level: float) -> tuple[float, float]:
        low, high = map(self.whole.likelihood.parameter, self.positions(level))
        return low, high

    def curve(self, level: float) -> pd.Series:
        """The statistic across the interval, and at the values that the search for it visited."""
        within_interval = np.linspace(*self.positions(level), 12).tolist()
        positions = sorted({*within_interval, *(at for each in self._profiles for at in each.visited())})
        statistics = [min(each.statistic(position) for each in self._profiles) for position in positions]
        return pd.Series(statistics, list(map(self.whole.likelihood.parameter, positions)), name="statistic")

    def spread_interval(self, estimate: float, level: float) -> tuple[float, float]:
        """For the stationary variance. It is one for the whole tree, so this likelihood has even rates."""
        local, cutoff = self.whole.likelihood, normal_quantile(level) ** 2
        plain = Likelihood(replace(local.trait, noise=None), local.structure, reml=True)
        plain.tolerance = local.tolerance
        best = plain.maximise(known=[self.whole.best.x])
        squares, counts = plain.split_squares(best.x)
        squares *= counts.sum() / squares.sum()
        pearson = float(((squares - counts) ** 2).sum() / (2 * counts.sum()))
        cutoff *= max(allowance_for(pearson), self.whole.overdispersion)

        def statistic(log_spread: float) -> float:
            plain.rule = plain.rule._replace(scaling=BY_SPREAD, spread=math.exp(log_spread))
            # This pull gives about the same rate, and so the same changes between close relatives.
            start = best.x.copy()
            start[SHAPE] = position_of(plain.axis, rate / 2 / math.exp(log_spread))
            is_smooth = local.trait.tree.n_tips > SMOOTH_FROM_TIPS
            found = plain.descend([start], plain.box) if is_smooth else plain.maximise(known=[start])
            return 2 * (found.loss - best.loss)

        rate, pull = plain.rate(best.x), plain.parameter(best.x[SHAPE])
        spread = rate / (2 * pull) if pull else math.inf
        centre = math.log(np.clip(spread, math.exp(LEAST_SPREAD), math.exp(MOST_SPREAD)))
        low, high = (
            profile_limit(statistic, centre, end, cutoff, 0.2, tolerance=TOLERANCE) if is_sought else end
            for end, is_sought in ((LEAST_SPREAD, True), (MOST_SPREAD, self.pvalue < 1 - level))
        )
        unit = local.trait.unit**2
        if 0 < estimate < math.inf:
            low, high = around(math.log(estimate / unit), centre, (low, high))
        least = 0.0 if low <= LEAST_SPREAD or not estimate else math.exp(low) * unit
        return least, math.inf if high >= MOST_SPREAD or estimate == math.inf else math.exp(high) * unit

    def linear_intervals(self, weights: Floats, per_reach: Floats, level: float) -> Floats:
        """Limits for sums of coefficients, allowing for the doubt in the pull: a row of lower and of upper.

        A sum has `weights`, plus `per_reach` over the share of the way to an optimum that the tree allows.
        The limits are in the user's units.
        """
        profile, likelihood, cutoff = self.whole, self.whole.likelihood, normal_quantile(level) ** 2
        trait = likelihood.trait
        freedom = max(trait.tree.n_tips - likelihood.n_terms - 2, 1)
        widening = float(t_quantile(level, freedom)) ** 2 / cutoff * profile.overdispersion
        ends = []
        for position in np.unique([*np.linspace(*profile.limits(cutoff), 9), profile.best.x[SHAPE]]):
            solution = likelihood.solve(profile.at(float(position)).x)
            sums = weights + per_reach / max(likelihood.reach(position), 1e-100)
            room = max(cutoff - profile.statistic(float(position)), 0.0) * widening
            half = np.sqrt(room * ((sums @ solution.covariance) * sums).sum(axis=1))
            ends += [sums @ solution.coefficients - half, sums @ solution.coefficients + half]
        return (
            np.array([np.min(ends, axis=0), np.max(ends, axis=0)]) * trait.unit + weights[:, 0] * trait.centre
        )
