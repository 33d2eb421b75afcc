"""The models with a rate or an optimum for each group."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import InputError
from cladence.data.regimes import Regimes
from cladence.figures import Figure
from cladence.inference.distributions import chi2_tail
from cladence.inference.findings import Estimate
from cladence.processes.fits import LOCAL, Fit, Pull, linear_estimate
from cladence.processes.likelihood import Structure, Trait
from cladence.processes.mean_test import LocalFit
from cladence.processes.objective import FIRST_RATE, SHAPE
from cladence.processes.shape_test import ShapeTest
from cladence.speed.comparisons import Comparisons, compare_clades, compare_states
from cladence.speed.trait import scale_trait

# With fewer changes of group than this for each difference, the result says what it rests on.
FEW_CHANGES = 3.5
# These keep the doubt finite where there is no pull, or no change but noise.
WEAKEST_PULL, MOST_ADDED = 1e-3, 100.0


class Grouped(Fit):
    @cached_property
    def regimes(self) -> Regimes:
        regimes = self.study.regimes
        if regimes is None:
            raise InputError(f"{self.name} has {self.description}, so it needs groups.")
        if len(regimes.levels.names) + 6 > regimes.tree.n_tips:
            raise InputError(
                f"{regimes.tree.n_tips} species are too few for {len(regimes.levels.names)} groups."
            )
        return regimes

    @cached_property
    def trait(self) -> Trait:
        return self.study.grouped

    def _optimum_of_groups(self) -> Floats | None:
        return None

    def figures(self) -> dict[str, Figure]:
        """Each branch is drawn in its likeliest group."""
        from cladence.figures.optima import plot_regimes

        tree, codes, optima = (
            self.regimes.tree,
            self.regimes.leaving.argmax(axis=1),
            self._optimum_of_groups(),
        )
        groups = pd.Series(np.array(self.regimes.levels.names)[codes], tree.node_index, name="group")
        values = pd.Series(self.trait.values, name=self.study.name)
        drawn = plot_regimes(tree, groups, values, None if optima is None else pd.Series(optima[codes]), {})
        return {"groups": drawn, **super().figures()}

    def caveats(self) -> list[str]:
        changes, n_groups = self.regimes.n_changes, len(self.regimes.levels.names)
        often = f"about {changes:.0f} times" if changes >= 1.5 else "once"
        few = (
            f"Lineages changed group only {often}, so a difference may be due to anything else that those "
            "lineages share."
        )
        is_few = not self.regimes.clades and changes < FEW_CHANGES * (n_groups - 1)
        return [few] if is_few and self.pvalue < 1 - self.study.level else []


class Rates(Grouped):
    """Its test and rate ratios are those of `rate_shifts`."""

    question, claim = "Does the rate differ among the groups?", "evolved at different rates in the groups"
    test_method = (
        "Rates were compared by restricted likelihood ratios, divided by an allowance for overdispersion."
    )

    @cached_property
    def structure(self) -> Structure:
        return replace(super().structure, exposure=self.regimes.exposure)

    def params(self) -> dict[str, float]:
        rates = self.variances[0] * np.exp(self.best.x[FIRST_RATE:])
        named = {f"sigma2: {name}": rate for name, rate in zip(self.regimes.levels.names, rates, strict=True)}
        return {"root": self.coefficients[0], **named, "noise": self.variances[1]}

    @cached_property
    def _compared(self) -> Comparisons:
        regimes, study = self.regimes, self.study
        trait = scale_trait(regimes.tree, study.values, study.noise)
        if regimes.clades:
            return compare_clades(trait, regimes.clades, study.level)
        return compare_states(trait, regimes.levels, study.level, regimes.exposure)

    @property
    def pvalue(self) -> float:
        return self._compared.pvalue

    def estimates(self) -> list[Estimate]:
        rows = self._compared.table[["versus", "ratio", "lower", "upper"]].itertuples()
        return [
            Estimate(
                f"{name} / {other} ratio", f"The rate in {name} over that in {other}", ratio, (low, high)
            )
            for name, other, ratio, low, high in rows
        ]


def _doubt(regimes: Regimes, optima: Floats, pull: float) -> Floats:
    """The variance of each branch's move towards the optima, from doubt in its ends and its timing."""
    start, end = regimes.entering @ optima, regimes.leaving @ optima
    at_start = (regimes.entering @ optima**2 - start**2).clip(0)
    at_end = (regimes.leaving @ optima**2 - end**2).clip(0)
    decay = np.maximum(pull * regimes.tree.lengths, 1e-4)
    lost = -np.expm1(-decay)
    late, timing = 1 - lost / decay, -np.expm1(-2 * decay) / (2 * decay) - (lost / decay) ** 2
    of_ends = ((lost - late) * np.sqrt(at_start) + late * np.sqrt(at_end)) ** 2
    of_timing = ((end - start) ** 2 + np.abs(at_end - at_start)) * timing.clip(0)
    return np.asarray((of_ends + of_timing) * (pull * regimes.tree.lengths / decay) ** 2)


class Optima(Grouped, Pull):
    """The root starts at its own group's optimum."""

    question, claim = (
        "Does the optimum differ among the groups?",
        "moves towards different values in the groups",
    )
    test_method = f"{LOCAL} The optima had to differ also with a rate for each group."

    @cached_property
    def structure(self) -> Structure:
        root = self.regimes.leaving[0]
        entering, leaving = ((each - root)[:, 1:] for each in (self.regimes.entering, self.regimes.leaving))
        return replace(super().structure, optima=(entering, leaving))

    @cached_property
    def pvalue(self) -> float:
        one = LocalFit.of(self.trait, replace(self.structure, optima=(None, None)))
        several = LocalFit.of(self.trait, self.structure)
        statistic = min(several.statistic_over(one), several.statistic_with(self.regimes.exposure, one))
        return chi2_tail(statistic, len(self.regimes.levels.names) - 1)

    @cached_property
    def test(self) -> ShapeTest:
        """Doubt about a branch's group adds to the variance of its change, and so widens the intervals."""
        tree, per_reach = self.trait.tree, self._sums[1]
        pull = max(self.parameter, WEAKEST_PULL / tree.height)
        optima = per_reach @ self.coefficients / -math.expm1(-pull * tree.height)
        own = self.variances[0] * -np.expm1(-2 * pull * tree.lengths) / (2 * pull)
        added = np.divide(_doubt(self.regimes, optima, pull), own, out=np.zeros(len(own)), where=own > 0)
        structure = replace(self.structure, exposure=1 + np.minimum(added, MOST_ADDED)[:, None])
        return ShapeTest(self.trait, structure, float(self.best.x[SHAPE]))

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """Each optimum as a sum of coefficients, as `ShapeTest.linear_intervals` takes it."""
        root = self.regimes.leaving[0]
        weights, per_reach = np.zeros((len(root), len(root))), np.eye(len(root)) - root
        weights[:, 0], per_reach[:, 0] = 1, 0
        return weights, per_reach

    @cached_property
    def optima(self) -> Floats:
        """As the pull vanishes, the optima run away and only their product with it is known."""
        if not self.is_pulled:
            return np.full(len(self.regimes.levels.names), math.nan)
        weights, per_reach = self._sums
        return np.asarray(
            (weights + per_reach / self.likelihood.reach(self.test.estimate)) @ self.coefficients
        )

    def params(self) -> dict[str, float]:
        named = zip(self.regimes.levels.names, self.optima, strict=True)
        return super().params() | {f"optimum: {name}": value for name, value in named}

    def _optimum_of_groups(self) -> Floats | None:
        return self.optima if self.is_pulled else None

    def _optima(self) -> list[Estimate]:
        """Or else what is determined: how far each group would move from the first in the tree's height."""
        (first, *others), level = (names := self.regimes.levels.names), self.study.level
        if self.is_pulled:
            rows = zip(names, self.optima, *self.test.linear_intervals(*self._sums, level), strict=True)
            return [
                linear_estimate(f"optimum: {name}", f"The optimum in {name}", *row) for name, *row in rows
            ]
        limits = self.test.linear_intervals(
            np.eye(len(names))[1:], np.zeros((len(others), len(names))), level
        )
        return [
            linear_estimate(
                f"gap: {name}", f"The gap that {name} opens over {first} in the tree's height", *row
            )
            for name, *row in zip(others, self.coefficients[1:], *limits, strict=True)
        ]

    def caveats(self) -> list[str]:
        unknown = "The pull cannot be told from zero, so the data do not say where the optima lie."
        return [*super().caveats(), *([] if self.is_pulled else [unknown])]
