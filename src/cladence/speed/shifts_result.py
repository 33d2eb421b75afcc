"""The result of `rate_shifts`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import listed
from cladence.data.groups import Levels
from cladence.inference.answers import Answer, unseen
from cladence.inference.clades import by_clade, describe_keys
from cladence.inference.findings import BranchEstimate, BranchScale, Choice, Estimate, Finding, Test
from cladence.inference.wording import (
    format_interval,
    format_number,
    format_p,
    format_rate,
    format_table,
    paragraphs,
    sentences,
)
from cladence.speed.log_scale import ScaleDependent
from cladence.tree import Tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SENTENCES = 3
NOTABLE_DISPERSION = 1.3
QUESTION = "Does the rate differ anywhere?"
MEANING = (
    "A rate is how much a trait changes in either direction: its variance per unit of branch length. "
    "A ratio of 2 means twice that."
)
METHODS = {
    "scan": "We tried every clade with at least {min_tips} species inside it and {min_tips} outside for a "
    "rate of its own, starting halfway along its stem, added the best shifts one at a time and removed any "
    "that later ones made redundant. A single branch that alone made a clade look fast was set aside. "
    "P-values and intervals allow for the whole scan, by an improved Bonferroni bound that uses the "
    "correlation between nested clades.",
    "clades": "We gave each named clade a rate of its own, starting halfway along its stem, and compared it "
    "with the branches around it. P-values have Holm's adjustment.",
    "states": "We gave each state a rate, reconstructed the states at the nodes under an equal-rates Markov "
    "model, and gave each branch the expected rate of its two ends. Where the rates showed inheritance "
    "beyond the states, tests and intervals were widened for it. P-values have Holm's adjustment.",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RateShifts(ScaleDependent):
    """Ratios of Brownian rates between clades or states.

    Attributes:
        tree: The tree of the species used, without single-child nodes.
        mode: "scan", "clades" or "states".
        comparisons: A row per shift found, clade named or pair of states: its ``rate``, the ``ratio`` of
            that to the rate of ``versus``, the ratio's ``lower`` and ``upper`` limit, and a ``pvalue`` that
            allows for all the comparisons tried. A clade is the common ancestor of ``tip_a`` and ``tip_b``.
            A rate that cannot be told from zero is NaN, here and elsewhere, and so are its ratios.
        pvalue: For the null hypothesis of one rate everywhere.
        n_tried: The number of clades, or pairs of states, that were tried.
        min_tips: The fewest species on either side of a scanned clade.
        cut_short: Whether the scan stopped at `max_shifts` with more to find.
        outliers: Single branches that the scan set aside, because each alone made a clade look fast.
        regime_rates: The variance per unit of branch length in each clade or state, and in the rest.
        noise: The variance of the noise in a tip's value (the mean, if it was given per species).
        dispersion: How much more the squared changes scatter than Brownian ones; at least 1. It widens tests.
        drift: For states, the drift of the log rate that was allowed for; 0 if there was no sign of any.
    """

    title: ClassVar[str] = "Rate shifts"
    tree: Tree
    mode: str
    comparisons: pd.DataFrame
    pvalue: float
    n_tried: int
    min_tips: int
    cut_short: bool
    outliers: tuple[str, ...]
    regime_rates: pd.Series
    noise: float
    noise_known: bool
    dispersion: float
    drift: float
    _variance: Floats
    _states: Levels | None

    @cached_property
    def shifts(self) -> pd.DataFrame:
        """The significant rows of `comparisons`."""
        return self.comparisons[self.comparisons["pvalue"] < 1 - self.level]

    @cached_property
    def rates(self) -> pd.Series:
        """The fitted rate on the branch that ends at each node; NaN without a length or a known rate."""
        lengths = self.tree.lengths[1:]
        rates = self._variance[1:] / np.where(lengths > 0, lengths, np.nan)
        return pd.Series(rates, self.tree.node_index[1:], name="rate")

    @property
    def is_faster(self) -> pd.Series:
        """For each of the `shifts`, whether its rate is the higher."""
        return _is_faster(self.shifts)

    def findings(self) -> list[Finding]:
        method = (
            f"We fitted Brownian motion to {self.trait} by restricted maximum likelihood, with "
            f"{'known' if self.noise_known else 'estimated'} noise at the tips. "
            f"{METHODS[self.mode].format(min_tips=self.min_tips)} "
            "Likelihood-ratio statistics were divided by Bartlett's factor and by an allowance for the "
            "overdispersion of the squared changes. Rate ratios have profile-likelihood intervals. "
            f"{self.joint_method()}"
        ).strip()
        choice = partial(Choice, method=method)
        estimate, test = partial(Estimate, method=method), partial(Test, method=method, headline=True)
        found = [
            *self.log_tests(),
            test("pvalue", QUESTION, self.pvalue, meaning=MEANING),
            estimate("n_shifts", "The number of significant differences", len(self.shifts)),
            *(choice("branch set aside", "A branch set aside", key) for key in self.outliers),
        ]
        if self.mode == "scan":
            rows = self.shifts.itertuples()
            return found + [
                choice(f"{_pace(row)} clade", f"A {_pace(row)} clade", _clade(row)) for row in rows
            ]
        row: Any
        for number, row in enumerate(self.comparisons.itertuples(), 1):
            name = f"{row.Index} / {row.versus}"
            if self.mode == "clades":
                # A key such as A+B, and the species that it takes in, can change from tree to tree.
                name = f"clade {number}" if row.Index in self.tree.node_index else str(row.Index)
                found.append(choice(name, f"The species of {name}", _clade(row)))
            label, limits = f"The rate ratio for {name}", (row.lower, row.upper)
            question = f"Does the ratio for {name} differ from 1?"
            asked = question if self.n_tried > 1 else QUESTION
            found.append(estimate(f"{name} ratio", label, row.ratio, limits, headline=True, question=asked))
            found.append(test(f"{name} pvalue", question, row.pvalue, headline=self.n_tried > 1))
        return found

    def caveats(self) -> list[str]:
        caveats = []
        if self.cut_short:
            caveats.append("The scan stopped at its limit (max_shifts); there is more to find.")
        if self.comparisons["ratio"].isna().any():
            regimes = listed(self.regime_rates.index[self.regime_rates.isna()])
            caveats.append(
                f"The rate in {regimes} cannot be told from zero, as tip noise could explain the differences "
                "there, so only the limits of a ratio are given."
            )
        return caveats

    def brief_verdict(self) -> str:
        return self._overall("its rate")

    def _overall(self, rate: str) -> str:
        if self.pvalue < 1 - self.level or len(self.shifts):
            return f"{rate} is not the same everywhere ({format_p(self.pvalue)})"
        tried = {
            "scan": f"in any of the {self.n_tried:,} clades scanned",
            "clades": "in the named clades" if self.n_tried > 1 else "in the named clade",
            "states": "among the states",
        }
        return f"there is no evidence that {rate} differs {tried[self.mode]} ({format_p(self.pvalue)})"

    def answers(self) -> list[Answer]:
        overall, rows = self._overall(f"the rate of {self.trait}"), self.comparisons
        is_vague = self.shifts.empty and self.pvalue < 1 - self.level
        verdict = overall[0].upper() + overall[1:] + (", but no single comparison is significant" * is_vague)
        shown = (self.shifts if len(self.shifts) else rows).sort_values("pvalue", kind="stable")
        count = f"In all, {len(self.shifts)} differences are significant."
        size = sentences(
            *map(self._sentence, shown.head(MOST_SENTENCES).itertuples()),
            count if len(self.shifts) > MOST_SENTENCES else "",
        )
        return [Answer(QUESTION, f"{verdict}.", size, sentences(self._limits(), *self.caveats()), MEANING)]

    def _limits(self) -> str:
        if self.mode != "scan":
            if self.shifts.empty:
                return unseen((self.comparisons["lower"].min(), self.comparisons["upper"].max()), "A ratio")
            return (
                "A state also looks fast if the trait jumps to a new mean wherever that state arises. "
                "cladence models tests the states' optima beside their rates."
            ) * (self.mode == "states")
        aside = "Set aside as a jump on one branch, or a wrong value, rather than a fast clade"
        return sentences(
            f"{aside}: {'; '.join(describe_keys(self.tree, self.outliers))}." if self.outliers else "",
            "Rates that drift gradually also give shifts, so a shift need not mark a sudden event."
            if len(self.shifts)
            else f"Clades of fewer than {self.min_tips} species were not tried, and a shift must be large to "
            "stand out from a scan. A clade named in advance is tested with more power.",
        )

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.mode == "states":
            return table
        return by_clade(self.tree, table.assign(versus=describe_keys(self.tree, table["versus"])))

    def summary(self) -> str:
        table = self._named(self.comparisons.drop(columns=["tip_a", "tip_b"], errors="ignore"))
        lead = self.lead(f"Shifts in the rate of {self.trait}.")
        shown = format_table(table) if len(table) else ""
        return self.with_log_verdict(paragraphs(lead, shown, "\n".join(self._small_print())))

    def _sentence(self, row: Any) -> str:
        where, versus = f"state {row.Index}", f"state {row.versus}"
        if self.mode != "states":
            label = "" if row.Index == f"{row.tip_a}+{row.tip_b}" else f"{row.Index}, "
            where = f"the clade of {row.tip_a} and {row.tip_b} ({label}{row.n_tips:,} species)"
            versus = "the branches around it"
        ratio = "undetermined" if np.isnan(row.ratio) else format_number(row.ratio)
        numbers = f"{ratio} ({format_interval((row.lower, row.upper), self.level)}; {format_p(row.pvalue)})"
        if row.pvalue >= 1 - self.level:
            return f"The ratio of the rate in {where} to that in {versus} is {numbers}."
        return f"In {where}, {self.trait} evolved {_pace(row)} than in {versus}: rate ratio {numbers}."

    def _small_print(self) -> list[str]:
        lines = [
            f"Brownian rates (variance per unit of branch length) on {self.tree.n_tips:,} species, by REML; "
            f"tip noise {self.noise:.3g} ({'given' if self.noise_known else 'estimated'}).",
            f"Rate in {self.regime_rates.index[0] if len(self.comparisons) else 'the whole tree'}: "
            f"{format_rate(self.regime_rates.iloc[0])}.",
            *self.joint_line(),
        ]
        if self.n_tried > 1:
            what = "P-values, but not intervals,"
            if self.mode == "scan":
                what = "P-values and intervals" if len(self.shifts) else "P-values"
            lines.append(f"{what} allow for all {self.n_tried:,} comparisons tried.")
        if self.dispersion > NOTABLE_DISPERSION or self.drift:
            lines.append("Rates also vary within these groups; tests and intervals are widened for that.")
        return lines

    def to_frame(self) -> pd.DataFrame:
        return self.comparisons.copy()

    def facts(self) -> dict[str, Any]:
        names = "trait mode level pvalue shifts comparisons n_tried cut_short outliers regime_rates noise"
        return {
            "method": "Brownian rates, REML",
            **self._attributes(f"{names} dispersion drift on_log_scale"),
            **self.joint_facts(),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"shifts": self.to_frame(), "shift_rates": self.rates.to_frame()}

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, self.rates.to_frame()

    def branch_scales(self) -> dict[str, BranchScale]:
        doubt = "; the differences are not significant" * (self.shifts.empty and len(self.comparisons) > 0)
        return {
            "rate": BranchScale(f"Rate of {self.trait} (variance per unit of branch length{doubt})", "log")
        }

    def branch_estimates(self) -> list[BranchEstimate]:
        """A scan also marks the stem of each shift with 1, so that its mean over trees is their share."""
        found = super().branch_estimates()
        if self.mode == "scan":
            for name, chosen in ("faster", self.is_faster), ("slower", ~self.is_faster):
                marks = chosen.astype(float).reindex(self.tree.node_index, fill_value=0.0)
                found.append(BranchEstimate(name, marks, headline=True))
        return found

    def plot(self, **options: Any) -> Figure:
        """The tree coloured by rate, with clades marked; the options are those of `plot_tree`."""
        from cladence.figures.shifts import plot_shifts

        options = {"label": self.branch_scales()["rate"].title, **options}
        return plot_shifts(self.tree, self.rates, self.regime_rates, self._drawn(), self._states, **options)

    def figures(self) -> dict[str, Figure]:
        from cladence.figures.shifts import plot_ratios

        named = self._named(self._drawn())
        ratios = {"rate_ratios": plot_ratios(named, self.level)} if len(named) else {}
        return {"shifts": self.plot(), **ratios}

    def _drawn(self) -> pd.DataFrame:
        return self.comparisons.assign(significant=self.comparisons["pvalue"] < 1 - self.level)


def _is_faster(rows: Any) -> Any:
    return (rows.ratio > 1) | (rows.upper == np.inf)


def _pace(row: Any) -> str:
    return "faster" if _is_faster(row) else "slower"


def _clade(row: Any) -> str:
    return f"{row.tip_a}+{row.tip_b} ({row.n_tips:,} species)"
