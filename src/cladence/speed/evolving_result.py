"""The result of `evolving_rates`."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.inference.answers import Answer
from cladence.inference.distributions import normal_quantile
from cladence.inference.findings import BranchScale, Estimate, Finding, Test, state
from cladence.inference.wording import format_number, format_p, format_rate, paragraphs, sentences
from cladence.speed.log_scale import ScaleDependent
from cladence.speed.variation import RateTest
from cladence.tree import Tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VARIES, INHERITED = "Does the speed of change vary?", "Is speed inherited?"
MEANING = "Speed is how much a trait changes in either direction: its variance per unit of branch length."
FEW_SPECIES = 40
VARIATION_METHOD = (
    "We tested for rate variation by {} for heavy tails, a trend from root to tips and "
    "phylogenetic signal in the sizes of independent contrasts."
)
INHERITANCE_METHOD = (
    "We tested for inheritance of rates by the phylogenetic signal that remains after allowing for depth "
    "and for the branches that neighbouring contrasts share."
)
MARTIN = (
    "Martin, B. S., et al. (2023). Modeling the evolution of rates of continuous trait evolution. "
    "Systematic Biology 72: 590-605."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EvolvingRates(ScaleDependent):
    """Each branch's Brownian variance per unit of branch length, and two tests.

    Attributes:
        tree: The tree of the species used.
        drift: The variance that the log rate gains per unit of branch length. Its prior keeps it above
            zero, so ask `variation_test` whether there is any.
        scatter: The variance of the part of a log rate that is the branch's own, and is not inherited.
        trend: The change in log rate per unit of branch length, if one was fitted.
        noise: The variance of the noise in a tip's value (the mean, if it was given per species).
        constant_rate: The rate if all branches are made to share one; NaN if noise then explains everything.
        variation_test: Do rates vary at all? The null is one rate plus tip noise.
        inheritance_test: Do fast lineages beget fast lineages? The null is rates that vary independently.
    """

    title: ClassVar[str] = "Evolving rates"
    tree: Tree
    drift: float
    scatter: float
    trend: float | None
    trend_se: float | None
    noise: float
    noise_known: bool
    constant_rate: float
    variation_test: RateTest
    inheritance_test: RateTest
    converged: bool
    _log_rates: Floats
    _log_errors: Floats

    @cached_property
    def rates(self) -> pd.Series:
        """The posterior median of the rate on the branch that ends at each node."""
        return pd.Series(np.exp(self._log_rates), self.tree.node_index[1:], name="rate")

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """The ``lower`` and ``upper`` limit of each rate."""
        reach = normal_quantile(self.level) * self._log_errors
        limits = {"lower": np.exp(self._log_rates - reach), "upper": np.exp(self._log_rates + reach)}
        return pd.DataFrame(limits, self.rates.index)

    @property
    def trend_interval(self) -> tuple[float, float] | None:
        if self.trend is None or self.trend_se is None:
            return None
        reach = normal_quantile(self.level) * self.trend_se
        return self.trend - reach, self.trend + reach

    def findings(self) -> list[Finding]:
        tails = "a likelihood ratio" if self.n_traits == 1 else "a combined test"
        tests = [
            Test(name, asked, test.pvalue, test.statistic, method=method, headline=True, meaning=meaning)
            for name, asked, test, method, meaning in (
                ("variation_pvalue", VARIES, self.variation_test, VARIATION_METHOD.format(tails), MEANING),
                ("inheritance_pvalue", INHERITED, self.inheritance_test, INHERITANCE_METHOD, ""),
            )
        ]
        return [*self.log_tests(), *self._estimates(), *tests]

    def _estimates(self) -> list[Estimate]:
        """The rate for the whole tree comes first."""
        estimate = partial(
            Estimate,
            method=f"We modelled {self.trait} as Brownian motion whose log variance itself follows Brownian "
            f"motion{'' if self.trend is None else ' with a trend from root to tips'} (Martin et al. 2023), "
            f"plus an independent normal term on each branch, "
            f"with {'known' if self.noise_known else 'estimated'} noise at the tips, and fitted it by a "
            "variational approximation. Intervals of rates take the variance of the independent term at "
            f"its upper limit. {self.joint_method()}".strip(),
        )
        found = [
            estimate("constant_rate", "One rate for the whole tree", self.constant_rate),
            estimate("drift", "Drift (variance of the log rate per unit of branch length)", self.drift),
            estimate("scatter", "Scatter (variance of the log rate that is not inherited)", self.scatter),
        ]
        if self.trend is not None:
            label = "Trend in the log rate per unit of branch length"
            found.append(estimate("trend", label, self.trend, self.trend_interval, headline=True))
        return found

    def caveats(self) -> list[str]:
        return [] if self.converged else ["The fit of evolving rates did not converge."]

    @property
    def varies(self) -> bool:
        return self.variation_test.pvalue < 1 - self.level

    def answers(self) -> list[Answer]:
        return [self._variation(), self._inheritance()]

    def _few(self) -> str:
        count = self.tree.n_tips
        return f"With {count} species, only strong effects would show." if count < FEW_SPECIES else ""

    def _variation(self) -> Answer:
        opening = "The" if self.varies else "There is no evidence that the"
        slow, fast = self.rates.quantile([0.05, 0.95])
        reach = np.sqrt((self.intervals["upper"] / self.intervals["lower"]).median())
        return Answer(
            VARIES,
            f"{opening} speed at which {self.trait} evolves varies across the tree "
            f"({format_p(self.variation_test.pvalue)}).",
            f"The middle 90% of branches have estimated speeds from {slow:.3g} to {fast:.3g}, a factor of "
            f"{_factor(fast / slow)}.",
            sentences(
                f"A typical branch's speed is known only to within a factor of {_factor(reach)} either way.",
                ""
                if self.varies
                else "One small fast or slow clade can escape this test: see cladence shifts.",
                self._few(),
            ),
            MEANING,
        )

    def _inheritance(self) -> Answer:
        pvalue = self.inheritance_test.pvalue
        claim = f"fast lineages beget fast lineages ({format_p(pvalue)})."
        drift = np.exp(np.sqrt(self.drift * self.tree.height))
        size = f"From the root to a tip, inherited speed typically drifts by a factor of {_factor(drift)}."
        if pvalue < 1 - self.level:
            return Answer(INHERITED, f"Speed is inherited: {claim}", size, "That factor is rough.")
        limits = "Where speed does not clearly vary, its inheritance cannot show."
        if self.varies:
            limits = "A few jumps, outlying values or a trend from root to tips could explain the variation."
        size += " That estimate is above 1 even if nothing is inherited."
        return Answer(INHERITED, f"There is no evidence that {claim}", size, limits)

    def verdict(self) -> str:
        """What the two tests say, in a few plain sentences."""
        variation, inheritance = self.answers()
        doubt = inheritance.limits if self.varies and self.inheritance_test.pvalue >= 1 - self.level else ""
        return sentences(variation.verdict, inheritance.verdict, doubt, self._few())

    def brief_verdict(self) -> str:
        varies, inherited = self.variation_test.pvalue, self.inheritance_test.pvalue
        first, second = f"its speed varies ({format_p(varies)})", f"is inherited ({format_p(inherited)})"
        if varies >= 1 - self.level:
            return f"there is no evidence that {first} or {second}"
        return f"{first} {'and' if inherited < 1 - self.level else 'with no evidence that it'} {second}"

    def summary(self) -> str:
        constant, *others = self._estimates()
        lines = [
            "The model (rates are variances per unit of branch length)",
            f"{constant.label}: {format_rate(constant.value)}.",
            *(state(each, self.level) for each in others),
            f"Tip noise (variance, {'given' if self.noise_known else 'estimated'}): {self.noise:.3g}.",
            *self.joint_line(),
        ]
        lead = self.lead(f"Evolving rates of {self.trait} in {self.tree.n_tips:,} species.")
        return self.with_log_verdict(paragraphs(lead, "\n  ".join(lines)))

    def to_frame(self) -> pd.DataFrame:
        """A row per branch: its rate and the limits of its interval."""
        return pd.concat([self.rates, self.intervals], axis=1)

    def facts(self) -> dict[str, Any]:
        return {
            "method": "evolving rates, variational",
            **self._attributes(
                "trait level drift scatter trend trend_interval noise constant_rate converged"
            ),
            **self.joint_facts(),
            "variation_test": asdict(self.variation_test),
            "inheritance_test": asdict(self.inheritance_test),
            "verdict": self.verdict(),
            "on_log_scale": self.on_log_scale,
        }

    def references(self) -> tuple[str, ...]:
        return (MARTIN,)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"evolving_rates": self.to_frame()}

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, self.to_frame()

    def branch_scales(self) -> dict[str, BranchScale]:
        doubt = "" if self.varies else "; the differences are not significant"
        return {
            "rate": BranchScale(f"Speed of {self.trait} (variance per unit of branch length{doubt})", "log")
        }

    def plot(self, **options: Any) -> Figure:
        """The tree coloured by rate; the options are those of `figures.tree.plot_tree`."""
        from cladence.figures.tree import plot_tree

        label = self.branch_scales()["rate"].title
        return plot_tree(self.tree, self.rates, **{"label": label, "scale": "log", **options})

    def figures(self) -> dict[str, Figure]:
        return {"evolving_rates": self.plot()}


def _factor(ratio: float) -> str:
    return format_number(float(f"{ratio:.2g}"))
