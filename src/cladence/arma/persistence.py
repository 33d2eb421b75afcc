"""`persistence`: for how long does a lineage keep its direction?"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cladence.arma.autocorrelation import ROBUST
from cladence.arma.data import NotIdentifiable, RateData, prepare
from cladence.arma.estimates import PerNode
from cladence.arma.groups import Grouped, Groups, group_branches
from cladence.arma.half_life import HALF_LIFE, HalfLifeDifference, HalfLifeTest, untied
from cladence.arma.objective import FIRST_AR
from cladence.arma.result import rate_scale
from cladence.arma.uncertainty import widened
from cladence.base.arrays import Bools
from cladence.base.errors import listed
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.findings import BranchEstimate, BranchScale, Estimate, Finding, Test
from cladence.inference.result import Result
from cladence.inference.wording import format_interval, format_number, format_table, paragraphs, sentences
from cladence.tree import Tree

MOST_GROUPS = 4
UNITS = "units of branch length"
TIES = "Sisters with exactly the same value, as from rounding, counted as one species."
TREND = "A steady trend from old tips to young ones also counts as a direction that is kept."
MEANING = (
    "A rate is the change, up or down, per unit of branch length. Its half-life is the time in which a "
    "lineage's expected rate falls by half; 0 is Brownian motion, a random walk that keeps no direction."
)


def persistence(tree: Tree, y: pd.Series, groups: Groups = None, *, level: float = 0.95) -> Persistence:
    """Fit a signed rate of change that fades in continuous time, and test it against Brownian motion.

    Args:
        tree: Any rooted tree. The half-life is in the units of its branch lengths.
        y: The trait, indexed by species.
        groups: A Series or a dict of clades, as in `heterogeneity_test`, to compare their half-lives.
        level: The coverage of the intervals.

    Returns:
        The `half_life` of a lineage's rate, its `interval` and `pvalue`, and the `rates` on the branches.

    Unsuitable:
        For telling persistence from a sharp and recent slowing of all lineages, or from recent splits that
        are all dated too old: without fossils these look the same. Under 10 species are refused.

    Example:
        >>> cladence.persistence(tree, traits["log_skull_length"]).pvalue < 1
        True
    """
    options = "exact", False, False, level
    if groups is None:
        return fit_persistence(prepare(tree, y, *options))
    grouped = group_branches(tree, y, groups, *options)
    return with_groups(fit_persistence(grouped.data), grouped)


@contextmanager
def _explaining_ties(kept: Bools) -> Iterator[None]:
    try:
        yield
    except NotIdentifiable as reason:
        raise NotIdentifiable(sentences(str(reason), "" if kept.all() else TIES)) from None


def fit_persistence(data: RateData) -> Persistence:
    kept = untied(data.tree, data.values)
    tree, used = data.tree.restricted(kept), kept[data.tree.tips]
    with _explaining_ties(kept):
        test = HalfLifeTest(tree, data.values[used])
    return Persistence(
        matching=data.matching,
        level=data.level,
        trait=data.trait,
        tree=tree,
        half_life=test.half_life(FIRST_AR),
        statistic=test.statistic,
        pvalue=test.pvalue,
        overdispersion=test.overdispersion,
        tied=tuple(sorted(data.tree.tip_index[~used])),
        _kept=kept,
        _test=test,
    )


def with_groups(whole: Persistence, grouped: Grouped) -> Persistence:
    data = grouped.data._replace(
        tree=whole.tree, values=grouped.data.values[whole._kept[grouped.data.tree.tips]]
    )
    grouped = grouped._replace(data=data, regime=grouped.regime[whole._kept])
    with _explaining_ties(whole._kept):
        compared = grouped.testable(HALF_LIFE)
    test = HalfLifeDifference(data.tree, data.values, grouped.regime, compared)
    sizes, rows = np.bincount(grouped.regime[data.tree.tips]), {}
    for group in compared:
        index = test.likelihood.ar[group, 0]
        limits = test.interval(test.profile(index, {}), data.level)
        rows[grouped.names[group]] = sizes[group], test.half_life(index), *limits
    table = pd.DataFrame(
        rows.values(), pd.Index(rows, name="group"), ["species", "half_life", "lower", "upper"]
    )
    return replace(whole, groups=table, groups_pvalue=test.pvalue, _painting=grouped.method)


def _roughly(value: float) -> str:
    return format_number(float(f"{value:.2g}"))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Persistence(Result):
    """How long a signed rate lasts.

    Attributes:
        tree: The tree of the species used, without single-child nodes or zero-length internal branches.
        half_life: The time in which a lineage's expected rate falls by half; 0 is Brownian motion.
            It is infinite if it lies beyond ten times the tree's height.
        statistic: The scaled likelihood ratio against Brownian motion (χ², one degree of freedom).
        overdispersion: What the likelihood ratio was divided by.
        tied: The species left out because a sister has exactly their value.
        groups: Each group's half-life with its interval, if groups were given.
        groups_pvalue: For the null hypothesis that they share one.
    """

    title: ClassVar[str] = "Persistence of rates"
    trait: str
    tree: Tree
    half_life: float
    statistic: float
    pvalue: float
    overdispersion: float
    tied: tuple[str, ...]
    groups: pd.DataFrame | None = None
    groups_pvalue: float = np.nan
    _painting: str = ""
    _kept: Bools
    _test: HalfLifeTest

    @cached_property
    def _profiled(self) -> tuple[tuple[float, float], pd.Series]:
        test = self._test
        profile = test.profile(FIRST_AR, {0.0: test.restricted})
        interval = test.interval(profile, self.level)
        return interval, profile.curve().rename(test.likelihood.half_life).rename_axis("half_life")

    @property
    def interval(self) -> tuple[float, float]:
        """The half-lives that the test does not reject. The upper limit may be infinite."""
        return self._profiled[0]

    @property
    def profile(self) -> pd.Series:
        """The statistic for other half-lives."""
        return self._profiled[1]

    @cached_property
    def _nodes(self) -> PerNode:
        likelihood = self._test.likelihood
        return widened(likelihood, self._test.best.parameters, likelihood.smoothed)

    @property
    def rates(self) -> pd.Series:
        """The mean signed rate along the branch that ends at each node; NaN if it has no length."""
        return self.to_frame()["rate"]

    def to_frame(self) -> pd.DataFrame:
        """A row per branch: its rate, with a standard error and an interval."""
        return self._nodes.rate_table(self.tree, self.level)

    def subject(self) -> str:
        return self.trait

    def _answers(self) -> tuple[Test, Estimate]:
        how = sentences(
            f"We modelled the signed rate of change of {self.trait} as an Ornstein-Uhlenbeck process in "
            "time, with estimated noise at the tips. Its half-life was tested against zero, which is "
            "Brownian motion, by a restricted likelihood ratio, with a profile interval.",
            ROBUST,
            TIES if self.tied else "",
        )
        question, label = "Does change keep its direction?", f"The half-life of a rate, in {UNITS}"
        shared: dict[str, Any] = {"method": how, "headline": True, "question": question, "meaning": MEANING}
        return (
            Test("persistence_pvalue", question, self.pvalue, self.statistic, **shared),
            Estimate("half_life", label, self.half_life, self.interval, **shared),
        )

    def _between(self) -> Test:
        how = "Groups' half-lives were compared in the same way, each group having its own speed."
        question, method = "Do the groups differ in half-life?", sentences(how, self._painting)
        return Test("half_life_groups_pvalue", question, self.groups_pvalue, method=method, headline=True)

    def findings(self) -> list[Finding]:
        if self.groups is None:
            return list(self._answers())
        of_groups = [
            Estimate(f"{name}: half_life", f"The half-life in {name}", value, (low, high))
            for name, _, value, low, high in self.groups.itertuples()
        ]
        return [*self._answers(), self._between(), *of_groups]

    def caveats(self) -> list[str]:
        ties = [f"{TIES} The half-life leaves out {listed(self.tied, 3)}."] if self.tied else []
        return ties + ([TREND] if self.interval[0] > 0 and not self.tree.is_ultrametric else [])

    def verdict(self) -> str:
        """The answer in a sentence or two."""
        answer = self.direction()
        return sentences(answer.verdict, answer.size)

    def direction(self) -> Answer:
        (test, half_life), (low, high) = self._answers(), self.interval
        answer = f"There is no evidence that change in {self.trait} keeps its direction"
        if test.rejects(self.level):
            span = f"about {_roughly(self.half_life)}" if high < np.inf else f"at least {_roughly(low)}"
            answer = f"A lineage keeps its direction of change in {self.trait} for {span} {UNITS}"
        if (low, high) == (0, np.inf):
            numbers = "These data say nothing about a rate's half-life."
        elif self.half_life == np.inf:
            numbers = (
                f"A rate's half-life is too long to measure ({format_interval(self.interval, self.level)})."
            )
        else:
            numbers = (
                f"A rate's half-life is {half_life.text(self.level)}, on a tree of height "
                f"{format_number(self.tree.height)}."
            )
        limits = sentences(self._limits(), *self.caveats())
        return Answer(test.label, f"{answer} ({test.text(self.level)}).", numbers, limits, MEANING)

    def _limits(self) -> str:
        low, high = self.interval
        if low > 0:
            longest = "and set no upper limit" if high == np.inf else f"or over {format_number(high)}"
            return f"These data rule out a half-life under {format_number(low)} {longest}."
        if high == np.inf:
            return "A half-life of any length could have gone unseen."
        return (
            f"A half-life of up to {format_number(high)}, or {_roughly(100 * high / self.tree.height)}% of "
            "the tree's height, could have gone unseen. A longer one is ruled out."
        )

    def answers(self) -> list[Answer]:
        if self.groups is None:
            return [self.direction()]
        sizes = [each.sentence(self.level) for each in self.findings()[3:]]
        size = sentences(*sizes) if len(sizes) <= MOST_GROUPS else "See the table of each group's half-life."
        limits = sentences(
            "Only a difference that is large beside these intervals could show.", self._painting
        )
        return [self.direction(), Answer(self._between().label, self.groups_verdict(), size, limits)]

    def groups_verdict(self) -> str:
        if self.groups is None:
            return ""
        test = self._between()
        opening = (
            "Half-lives differ" if test.rejects(self.level) else "There is no evidence that half-lives differ"
        )
        return f"{opening} among the groups {listed(self.groups.index)} ({test.text(self.level)})."

    def groups_table(self) -> str:
        return "" if self.groups is None else f"Each group's half-life\n{format_table(self.groups)}"

    def summary(self) -> str:
        return paragraphs(self.lead(), self.groups_table())

    def facts(self) -> dict[str, Any]:
        names = "trait level half_life interval statistic pvalue overdispersion tied groups groups_pvalue"
        return self._attributes(names) | {"verdict": self.verdict()}

    def test_tables(self) -> dict[str, pd.DataFrame]:
        row = self._answers()[1].numbers(self.level) | self._attributes("statistic pvalue")
        row |= {} if self.groups is None else self._attributes("groups_pvalue")
        tables = {"persistence": pd.DataFrame([row], pd.Index([self.trait], name="trait"))}
        return tables if self.groups is None else tables | {"group_persistence": self.groups}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {**self.test_tables(), "rates": self.to_frame()}

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, self.to_frame()

    def branch_scales(self) -> dict[str, BranchScale]:
        return {"rate": rate_scale(self.trait)}

    def branch_estimates(self) -> list[BranchEstimate]:
        return [BranchEstimate("rate", self.rates, self.to_frame()["se"])]

    def plot(self) -> Figure:
        """The profile of the half-life."""
        from cladence.figures.profile import plot_profile

        shown = self.interval[0], min(self.interval[1], self.profile.index.max())
        label = f"Half-life for {self.trait}, in {UNITS}"
        return plot_profile(self.profile, shown, self.level, label=label, logarithmic=True)

    def figures(self) -> dict[str, Figure]:
        return {"half_life_profile": self.plot()}
