"""`optimum_shifts`: where on the tree did a trait's optimum move?"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cladence.base.arrays import Floats
from cladence.base.errors import require_count
from cladence.data.groups import clade_labels, two_tips
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.clades import by_clade, describe_keys
from cladence.inference.distributions import normal_quantile
from cladence.inference.estimates import Estimates
from cladence.inference.findings import BranchEstimate, BranchScale, Choice, Estimate, Finding, Test
from cladence.inference.wording import (
    format_interval,
    format_number,
    format_p,
    format_table,
    paragraphs,
    sentences,
)
from cladence.models import MODELS
from cladence.processes.fits import LOCAL, plain_structure, pull_estimates
from cladence.processes.likelihood import within
from cladence.processes.model import HANSEN, quote
from cladence.processes.objective import RATE
from cladence.processes.shape_test import ShapeTest
from cladence.processes.shift_search import USUAL_LIMIT, Shifts, ShiftSearch
from cladence.processes.study import Study, make_study
from cladence.speed.log_scale import ScaleDependent, on_both_scales
from cladence.speed.scan import Candidates
from cladence.speed.shifts import MIN_TIPS
from cladence.speed.trait import Noise
from cladence.tree import Tree

ROOT, MOST_SENTENCES = "root", 3
QUESTION = "Did the optimum shift anywhere?"
MEANING = "An optimum is the value towards which the trait is drawn."


def optimum_shifts(
    tree: Tree,
    y: pd.Series,
    *,
    noise: Noise = None,
    level: float = 0.95,
    min_tips: int = MIN_TIPS,
    max_shifts: int = USUAL_LIMIT,
) -> OptimumShifts:
    """Find the clades whose optimum moved, and which of them moved to the same one.

    Args:
        tree: Any rooted tree, with fossils and polytomies if need be.
        y: The trait, indexed by species.
        noise: A Series of squared standard errors, if some species are known better than others. The size of
            the noise is estimated in any case.
        level: The coverage of the intervals. The chance of reporting any shift wrongly is 1 - level.
        min_tips: The fewest species on either side of a shift. One alone cannot be told from a fast branch.
        max_shifts: The search stops at this many shifts, and says so.

    Returns:
        The significant `shifts`, the `optima` where the data determine them, and the `convergent` sets.

    Unsuitable: For groups that were chosen in advance, which `compare_trait_models` tests with more power.

    Example:
        >>> cladence.optimum_shifts(tree, traits["log_skull_length"]).n_tried
        32
    """
    require_count("min_tips", min_tips, 2)
    require_count("max_shifts", max_shifts, 1)
    study = make_study(tree, y, None, noise, "REML", level)

    def on_scale(name: str, values: Floats, noise: Noise) -> OptimumShifts:
        scaled = replace(study, name=name, values=values, noise=noise)
        used = scaled.trait.tree
        structure = plain_structure(MODELS["OUfixedRoot"], used)
        search = ShiftSearch(scaled.trait, structure, Candidates.of(used, min_tips).nodes, min_tips, level)
        return OptimumShifts(
            matching=study.matching, level=level, trait=name, tree=used, _study=scaled, _search=search,
            _found=search.run(max_shifts),
        )  # fmt: skip

    return on_both_scales(on_scale, study.matching.tree, study.name, study.values, noise)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OptimumShifts(ScaleDependent):
    """Shifts of an optimum. A clade is named by its node's key, and the ancestral regime is "root"."""

    title: ClassVar[str] = "Shifts of the optimum"
    table_name: ClassVar[str] = "optimum_shifts"
    works_cited: ClassVar[tuple[str, ...]] = (HANSEN,)
    tree: Tree
    _study: Study
    _search: ShiftSearch
    _found: Shifts

    @property
    def pvalue(self) -> float:
        """For the null hypothesis of no shift anywhere."""
        return self._found.pvalue

    @property
    def n_tried(self) -> int:
        return len(self._search.candidates)

    @cached_property
    def _nodes(self) -> list[int]:
        pvalues = self._found.pvalues
        return sorted(pvalues, key=lambda node: (pvalues[node], self.tree.keys[node]))

    @property
    def _fitted_nodes(self) -> list[int]:
        return [*self._nodes, *self._found.unreported]

    @cached_property
    def _names(self) -> list[str]:
        keys = self.tree.keys[self._nodes].tolist()
        return [f"the {ROOT}" if ROOT in keys else ROOT, *keys]

    @cached_property
    def _test(self) -> ShapeTest:
        return ShapeTest(self._study.trait, self._search.structure.with_shifts(self.tree, self._fitted_nodes))

    @property
    def is_pulled(self) -> bool:
        """Whether the pull can be told from zero. If not, the optima are not determined."""
        return self._test.pvalue < 1 - self.level

    @cached_property
    def _fitted(self) -> tuple[Floats, Floats]:
        """The root's value and each shift's coefficient in the user's units, and their covariance."""
        profile, trait = self._test.whole, self._study.trait
        coefficients, covariance = profile.likelihood.solve(profile.best.x)
        start = np.eye(len(coefficients))[0] * trait.centre
        return coefficients * trait.unit + start, covariance * trait.unit**2 * profile.overdispersion

    def _sums(self, weights: Floats) -> Estimates:
        coefficients, covariance = self._fitted
        se = np.sqrt(((weights @ covariance) * weights).sum(axis=1))
        return Estimates(weights @ coefficients, se, self.tree.n_tips - len(coefficients) - 2)

    @cached_property
    def shifts(self) -> pd.DataFrame:
        """A row per shift. `change` is how far it has moved the mean of the clade's species so far."""
        tree, nodes = self.tree, self._nodes
        pairs = [two_tips(tree, node) for node in nodes]
        table = pd.DataFrame(pairs, pd.Index(self._names[1:], name="clade", dtype=object), ["tip_a", "tip_b"])
        pvalues = np.array([self._found.pvalues[node] for node in nodes])
        change, lower, upper = self._changes(pvalues) if nodes else np.empty((3, 0))
        return table.assign(
            n_tips=tree.clade_sizes[nodes], change=change, lower=lower, upper=upper, pvalue=pvalues
        )

    def _changes(self, pvalues: Floats) -> Floats:
        """Rows of estimates and limits, which allow for the clades having been picked for being extreme."""
        reached, level = self._reached(), self._search.level_of_each
        change = self._sums(np.diag(np.append(0, reached))[1 : len(pvalues) + 1])
        lower, upper = change.interval(level)
        # The limit nearer to zero is no nearer than the shift's own test implies.
        by_test = change.value * (1 + normal_quantile(level) / ndtri(pvalues.clip(1e-300) / self.n_tried / 2))
        is_higher = change.value > 0
        lower, upper = (
            np.where(is_higher, np.maximum(lower, by_test), lower),
            np.where(is_higher, upper, np.minimum(upper, by_test)),
        )
        return np.array([change.value, lower, upper])

    def _reached(self) -> Floats:
        """The mean effect of each shift's coefficient on the species of its clade."""
        likelihood = self._test.whole.likelihood
        likelihood.evaluate(self._test.whole.best.x)
        at_tips = likelihood.problem.reached[likelihood.trait.layout.observed]
        return np.asarray(at_tips.sum(axis=0) / self.tree.clade_sizes[self._fitted_nodes])

    @cached_property
    def _inherited(self) -> Floats:
        """(regimes, coefficients): the shifts that each regime's optimum adds up."""
        return np.c_[np.zeros(len(self._names)), within(self.tree, self._fitted_nodes)[[0, *self._nodes]]]

    @cached_property
    def optima(self) -> pd.DataFrame:
        """A row per regime, with the number of its species; empty cells unless `is_pulled`."""
        sizes = np.bincount(clade_labels(self.tree, self._nodes)[self.tree.tips], minlength=len(self._names))
        values, first = (
            np.full((3, len(sizes)), math.nan),
            np.eye(len(self._fitted_nodes) + 1)[[0] * len(sizes)],
        )
        if self.is_pulled:
            reach = self._test.whole.likelihood.reach(self._test.estimate)
            values[0] = (first + self._inherited / reach) @ self._fitted[0]
            values[1:] = self._test.linear_intervals(first, self._inherited, self.level)
        table = pd.DataFrame(values.T, pd.Index(self._names, name="regime"), ["optimum", "lower", "upper"])
        return table.assign(n_tips=sizes)[["n_tips", "optimum", "lower", "upper"]]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """A test of each pair of optima, unless one regime arose from the other. It needs `is_pulled`."""
        around = [-1, *clade_labels(self.tree, self._nodes)[self.tree.parent[self._nodes]]]
        pairs = [
            (a, b)
            for a, b in combinations(range(len(around) if self._nodes and self.is_pulled else 0), 2)
            if around[a] != b and around[b] != a
        ]
        names = [(self._names[a], self._names[b]) for a, b in pairs]
        table = pd.DataFrame(names, columns=["regime", "versus"], dtype=object).set_index("regime")
        if not pairs:
            return table.assign(difference=math.nan, lower=math.nan, upper=math.nan, pvalue=math.nan)
        first, second = np.transpose(pairs)
        reach = self._test.whole.likelihood.reach(self._test.estimate)
        found = self._sums((self._inherited[first] - self._inherited[second]) / reach).columns(self.level)
        return table.assign(
            difference=found["estimate"], **{key: found[key] for key in ("lower", "upper", "pvalue")}
        )

    @cached_property
    def convergent(self) -> list[tuple[str, ...]]:
        """Sets of regimes in which no two optima can be told apart, the closest pairs being joined first."""
        alike = self.differences[self.differences["pvalue"] >= 1 - self.level].sort_values(
            "pvalue", ascending=False
        )
        pairs = [frozenset(pair) for pair in alike["versus"].items()]
        sets = {name: frozenset([name]) for name in self._names}
        for pair in pairs:
            joined = frozenset().union(*(sets[name] for name in pair))
            if all(frozenset(two) in pairs for two in combinations(joined, 2)):
                sets |= dict.fromkeys(joined, joined)
        return [
            tuple(sorted(each, key=self._names.index))
            for each in dict.fromkeys(sets.values())
            if len(each) > 1
        ]

    @cached_property
    def _pull(self) -> list[Estimate]:
        profile = self._test.whole
        likelihood, pull = profile.likelihood, profile.likelihood.parameter(self._test.estimate)
        squares, counts = likelihood.split_squares(profile.best.x)
        rate = likelihood.problem.state[RATE] * squares.sum() / counts.sum() * self._study.trait.unit**2
        return pull_estimates(self._test, pull, rate, self.level)

    @property
    def half_life(self) -> float:
        """Of the pull, given the shifts."""
        return self._pull[0].value

    def findings(self) -> list[Finding]:
        how = sentences(
            f"We searched {self.n_tried:,} clades for shifts in the optimum of {self.trait} under an "
            "Ornstein-Uhlenbeck process (Hansen 1997), adding them stepwise. Each shift had to pass a "
            "likelihood-ratio test that allowed for the search, both without and with a rate of its own for "
            "the clade.",
            LOCAL,
            "Regimes whose optima did not differ significantly were called convergent."
            if self.convergent
            else "",
        )
        clades = [
            Choice(
                f"{_direction(row)} clade",
                f"A clade with a {_direction(row)} optimum",
                _clade(row),
                method=how,
            )
            for row in self.shifts.itertuples()
        ]
        return [
            *self.log_tests(),
            Test("pvalue", QUESTION, self.pvalue, method=how, headline=True),
            Estimate("n_shifts", "The number of shifts", len(self.shifts), method=how),
            *clades,
            *(replace(each, method=how) for each in self._pull if self._nodes),
        ]

    def caveats(self) -> list[str]:
        caveats = (
            ["The search stopped at its limit (max_shifts); there is more to find."]
            if self._found.cut_short
            else []
        )
        if self._nodes and not self.is_pulled:
            caveats.append(
                "The pull cannot be told from zero, so the data do not say where the optima lie, and a shift "
                "may be a single jump of an otherwise Brownian trait."
            )
        return caveats

    def brief_verdict(self) -> str:
        count = len(self._nodes)
        if count:
            return f"the optimum shifted in {count} clade{'s' if count > 1 else ''} ({format_p(self.pvalue)})"
        where = f"in any of the {self.n_tried:,} clades tried"
        return f"there is no evidence that the optimum shifted {where} ({format_p(self.pvalue)})"

    def _sentence(self, row: Any) -> str:
        where = f"the clade of {row.tip_a} and {row.tip_b} ({row.n_tips:,} species)"
        limits = format_interval((row.lower, row.upper), self.level)
        return (
            f"In {where} it is {_direction(row)}, which has moved the mean by {format_number(row.change)} "
            f"({limits}; {format_p(row.pvalue)})."
        )

    def answers(self) -> list[Answer]:
        opening = f"For {self.trait} in {self.tree.n_tips:,} species, {self.brief_verdict()}."
        if not self._nodes:
            unseen = (
                f"Clades of fewer than {self._search.min_tips} species were not tried, and a shift must be "
                "large to stand out from a search. Groups named in advance are tested with far more power."
            )
            return [Answer(QUESTION, opening, "", unseen, MEANING)]
        same = [
            "These regimes have optima that cannot be told apart: "
            f"{'; '.join(describe_keys(self.tree, each))}."
            for each in self.convergent
        ]
        strongest = map(self._sentence, self.shifts.head(MOST_SENTENCES).itertuples())
        size = sentences(*strongest, quote(self._pull[0], self.level))
        return [Answer(QUESTION, opening, size, sentences(*same, *self.caveats()), MEANING)]

    def summary(self) -> str:
        lead = self.lead(f"Shifts in the optimum of {self.trait}.")
        if not self._nodes:
            return self.with_log_verdict(lead)
        return self.with_log_verdict(
            paragraphs(
                lead,
                format_table(by_clade(self.tree, self.shifts.drop(columns=["tip_a", "tip_b", "n_tips"]))),
                format_table(by_clade(self.tree, self.optima)) if self.is_pulled else "",
                f"P-values, and the intervals of the changes, allow for all {self.n_tried:,} clades tried. "
                "No shift's p-value is below that of the whole set.",
            )
        )

    def to_frame(self) -> pd.DataFrame:
        return self.shifts.copy()

    def facts(self) -> dict[str, Any]:
        names = "trait pvalue n_tried shifts convergent on_log_scale"
        return self._attributes(f"{names} optima differences" if self._nodes else names)

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {"optima": self.optima, "optimum_differences": self.differences} if self._nodes else {}
        return {self.table_name: self.shifts, **{name: each for name, each in found.items() if len(each)}}

    def _regimes(self) -> pd.Series:
        names = np.array(self._names, dtype=object)[clade_labels(self.tree, self._nodes)]
        return pd.Series(names, self.tree.node_index, name="regime")

    def branch_scales(self) -> dict[str, BranchScale]:
        return {
            "optimum": BranchScale(f"The optimum of {self.trait}"),
            "change": BranchScale(f"The change in mean {self.trait} that a shift caused", "diverging"),
        }

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        """Each branch's regime and, where determined, its optimum; and the change that begins on it."""
        regimes, table = self._regimes(), pd.DataFrame(index=self.tree.node_index)
        if self._nodes and self.is_pulled:
            table["optimum"] = regimes.map(self.optima["optimum"])
        return self.tree, table.assign(
            change=self.shifts["change"].reindex(table.index, fill_value=0.0), regime=regimes
        )

    def branch_estimates(self) -> list[BranchEstimate]:
        """The stem of each shift is marked with 1, so that its mean over trees is their share."""
        change = self.branch_table()[1]["change"]
        return [
            BranchEstimate(name, chosen.astype(float), headline=True)
            for name, chosen in (("higher", change > 0), ("lower", change < 0))
        ]

    def plot(self) -> Figure:
        """The tree coloured by regime, beside the species' values and the optima."""
        from cladence.figures.optima import plot_regimes

        together = {name: each for each in self.convergent for name in each}
        names = {
            name: " = ".join(describe_keys(self.tree, together.get(name, [name]))) for name in self._names
        }
        regimes = self._regimes().map(names)
        values = pd.Series(self._study.values, self.tree.tip_index, name=self.trait)
        optima = self.branch_table()[1].get("optimum")
        marks = {str(name): f"{change:+.3g}" for name, change in self.shifts["change"].items()}
        return plot_regimes(self.tree, regimes if self._nodes else None, values, optima, marks)

    def figures(self) -> dict[str, Figure]:
        return {"optimum_shifts": self.plot()}


def _direction(row: Any) -> str:
    return "higher" if row.change > 0 else "lower"


def _clade(row: Any) -> str:
    return f"{row.tip_a}+{row.tip_b} ({row.n_tips:,} species)"
