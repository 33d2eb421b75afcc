"""`evolving_rates`: each branch's Brownian variance, when the log variance drifts along the tree."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import note, require_level
from cladence.data.matching import Matching
from cladence.inference.distributions import normal_quantile
from cladence.inference.findings import Estimate, Finding, Test, state
from cladence.inference.wording import format_p, format_rate, paragraphs, sentences
from cladence.speed.field import fit_field
from cladence.speed.log_scale import ScaleDependent, on_both_scales
from cladence.speed.together import Traits, match_subject
from cladence.speed.trait import Noise, scale_trait
from cladence.speed.variation import RateTest, rate_tests
from cladence.tree import Tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEW_SPECIES = 40
# The fit takes the drift and scatter as known. Chosen by simulation: amid noise or scatter, the interval of a
# trend covers 87% without this, and 95% with it.
TREND_WIDENING = 1.3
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


def evolving_rates(
    tree: Tree, y: Traits, *, trend: bool = False, noise: Noise = None, level: float = 0.95
) -> EvolvingRates:
    """How fast a trait evolved on each branch, whether that varies, and whether speed is inherited.

    The trait is Brownian, and the logarithm of its rate is itself Brownian (Martin et al. 2023), plus a
    part that is each branch's own. The fit is deterministic and takes linear time. Each rate borrows from
    its neighbours; for abrupt changes in whole clades, see `rate_shifts`.

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species. If it fits decisively better on the log scale, as sizes do, the
            result says so first, and has the same analysis of the logarithm as `on_log_scale`.
            A table of traits in one unit, such as a shape's coordinates, is taken as one.
        trend: Let the log rate also rise or fall steadily with time, as in an early burst.
        noise: The variance of the error in a species' value: a number, or a Series of squared standard
            errors. By default one variance is estimated.
        level: The coverage of the intervals. The tests are read at 1 - level.

    Returns: An `EvolvingRates`, with `rates`, `intervals`, `variation_test` and `inheritance_test`.

    Unsuitable: For counts or categories, and for a few dozen species unless the effect is strong.

    Example:
        >>> cladence.evolving_rates(tree, traits["log_orbit_area"]).to_frame().columns.tolist()
        ['rate', 'lower', 'upper']
    """
    require_level(level)
    matching, name, values, _ = match_subject(tree, y)
    analyse = partial(fit_evolving, matching, matching.tree, trend=trend, level=level)
    return on_both_scales(analyse, matching.tree, name, values, noise)


def fit_evolving(
    matching: Matching, tree: Tree, name: str, values: Floats, noise: Noise, *, trend: bool, level: float
) -> EvolvingRates:
    """`evolving_rates` on one scale, for values that are matched to the tips of `tree`."""
    trait = scale_trait(tree, values, noise)
    field, height = fit_field(trait, trend), tree.height
    if not field.settled:
        note(
            f"The evolving rates of {name} did not settle, so read them as rough. This happens when "
            "many species share one value, or noise could explain nearly everything."
        )
    variation, inheritance = rate_tests(trait)
    return EvolvingRates(
        matching=matching,
        tree=tree,
        trait=name,
        n_traits=trait.n_traits,
        dimensions=trait.dimensions,
        level=level,
        drift=field.drift / height,
        scatter=field.scatter,
        trend=float(field.trend) / height if trend else None,
        trend_se=TREND_WIDENING * math.sqrt(field.trend_variance) / height if trend else None,
        noise=trait.noise_variance(field.extra_noise),
        noise_known=trait.noise_known,
        constant_rate=trait.constant_rate,
        variation_test=variation,
        inheritance_test=inheritance,
        converged=field.settled,
        _log_rates=field.mean + math.log(trait.rate_unit),
        _log_errors=np.sqrt(field.variance),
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
            Test(name, test.question, test.pvalue, test.statistic, method=method, headline=True)
            for name, test, method in (
                ("variation_pvalue", self.variation_test, VARIATION_METHOD.format(tails)),
                ("inheritance_pvalue", self.inheritance_test, INHERITANCE_METHOD),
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

    def verdict(self) -> str:
        """What the two tests say, in two or three plain sentences."""
        varies, inherited = self.variation_test.pvalue, self.inheritance_test.pvalue
        first = f"speed at which {self.trait} evolves varies across the tree ({format_p(varies)})"
        second = f"fast lineages beget fast lineages ({format_p(inherited)})"
        if inherited < 1 - self.level:
            return f"The {first}. Speed is inherited: {second}."
        answer = f"There is no evidence that the {first}. Nor is there any that {second}."
        if varies < 1 - self.level:
            answer = (
                f"The {first}. There is no evidence that {second}: a few jumps, outlying values or a trend "
                "from root to tips could explain the variation."
            )
        few = f" With {self.tree.n_tips} species, only strong effects would show."
        return answer + (few if self.tree.n_tips < FEW_SPECIES else "")

    def brief_verdict(self) -> str:
        varies, inherited = self.variation_test.pvalue, self.inheritance_test.pvalue
        first, second = f"its speed varies ({format_p(varies)})", f"is inherited ({format_p(inherited)})"
        if varies >= 1 - self.level:
            return f"there is no evidence that {first} or {second}"
        return f"{first} {'and' if inherited < 1 - self.level else 'with no evidence that it'} {second}"

    def summary(self) -> str:
        slow, fast = np.exp(np.quantile(self._log_rates, [0.05, 0.95]))
        constant, *others = self._estimates()
        lines = [
            f"Evolving rates on {self.tree.n_tips:,} species (variances per unit of branch length)",
            f"Middle 90% of branches: {slow:.3g} to {fast:.3g}.",
            f"{constant.label}: {format_rate(constant.value)}.",
            *(state(each, self.level) for each in others),
            f"Tip noise (variance, {'given' if self.noise_known else 'estimated'}): {self.noise:.3g}.",
            *self.joint_line(),
        ]
        return self.with_log_verdict(
            paragraphs(sentences(self.verdict(), *self.caveats()), "\n  ".join(lines))
        )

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

    def plot(self, **options: Any) -> Figure:
        """The tree coloured by rate; the options are those of `figures.tree.plot_tree`."""
        from cladence.figures.tree import plot_tree

        caveat = "" if self.variation_test.pvalue < 1 - self.level else "; differences not significant"
        label = f"Rate of {self.trait} (variance per unit of branch length{caveat})"
        return plot_tree(self.tree, self.rates, **{"label": label, "scale": "log", **options})

    def figures(self) -> dict[str, Figure]:
        return {"evolving_rates": self.plot()}
