"""The result of an analysis over many trees or traits."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cladence.base.errors import InputError
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.findings import BranchScale, Choice, Coefficient, Estimate, Finding, Test
from cladence.pooling import answers, wording
from cladence.pooling.tables import PooledTables
from cladence.tree import Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pooled(PooledTables):
    """The tables of an analysis over many trees or traits, and what they say."""

    def findings(self) -> list[Finding]:
        """The pooled form of each finding that is part of the main answer; for many traits, none."""
        found: list[Finding] = []
        medians = self.statistics["median"]
        for name, (label, given) in {} if self.traits else self.headlines.items():
            if given and given[1] not in self._commonest(given[0]):
                continue
            words = self.wording(name)
            shared: dict[str, Any] = {"headline": True, "question": words.question, "meaning": words.meaning}
            if name in self.coefficients.index:
                value, se, df, skew = self.coefficients.loc[name, ["estimate", "se", "df", "skew"]]
                found.append(Coefficient(name, label, value, se, df, skew, words.ratio, **shared))
            elif name in self.tests:
                found.append(Test(name, label, self.statistics.loc[name, "pooled"], **shared))
            elif name in medians:
                limits = tuple(medians[end] for end in (f"{name}_lower", f"{name}_upper") if end in medians)
                found.append(Estimate(name, label, medians[name], limits or None, **shared))
            elif name in self.choices.index:
                found.append(Choice(name, label, self._commonest(name)[0], **shared))
        return found

    def _commonest(self, question: str) -> list[str]:
        shares = self.choices.loc[question, "share"]
        return list(shares.index[shares == shares.max()])

    def to_frame(self) -> pd.DataFrame:
        if len(self.coefficients):
            return self.coefficients.copy()
        return self.by_trait() if self.traits and self.n_trees == 1 else self.statistics.copy()

    def answers(self) -> list[Answer]:
        return answers.answers(self)

    def summary(self) -> str:
        return wording.summary(self)

    def methods(self) -> str:
        return wording.methods(self)

    def references(self) -> tuple[str, ...]:
        others = [work for _, works in self.other_methods for work in works]
        rubin = [wording.BARNARD_RUBIN] if wording.uses_rubin(self) else []
        return tuple(dict.fromkeys([*self.first.references(), *others, *rubin]))

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"analysis": self.title, "method": wording.methods(self)}
        facts |= self._attributes(
            "level n_trees n_given burnin thin coefficients statistics choices failures"
        )
        facts |= {"caveat": " ".join(self.caveats()) or None, "seed": getattr(self.first, "seed", None)}
        if len(self.coefficients) and not self.traits:
            facts |= {"params": self.params, "bse": self.bse, "pvalues": self.pvalues}
            facts["llf"] = self.statistics["median"].get("llf")
        return facts

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = self._attributes("coefficients statistics choices clades per_tree notes")
        labels = self.statistics.index.get_level_values("statistic").map(self.label)
        tables["statistics"] = self.statistics.assign(label=labels)
        if "trait" in self.statistics.index.names:
            tables = {"traits": self.by_trait(), **tables}
        tables = {name: table for name, table in tables.items() if table is not None and len(table)}
        # Written even when empty, so that an earlier run's list cannot pass for this one's.
        return tables | {"failures": self.failures} | ({} if self.matching else {"dropped": self.dropped})

    def branch_table(self) -> tuple[Tree, pd.DataFrame] | None:
        """For many traits only the first one's columns, since a viewer cannot show thousands."""
        if self.clades is None:
            return None
        suffix = f":{self.traits[0]}" if self.traits else ""
        return self.summary_tree, self.clades[[name for name in self.clades if name.endswith(suffix)]]

    def branch_scales(self) -> dict[str, BranchScale]:
        suffix, mean = f":{self.traits[0]}" if self.traits else "", f"; mean over {self.n_trees:,} trees"
        scales = {
            name.removesuffix(suffix) + suffix: each._replace(
                title=each.title + (mean if self.n_trees > 1 else "")
            )
            for name, each in self.first.branch_scales().items()
        }
        return scales | {f"support{suffix}": BranchScale("The share of trees that have the clade")}

    def plot(self) -> Figure:
        """The summary tree coloured by mean rate or else the coefficients, or else how statistics vary."""
        figures = self.figures()
        if not figures:
            raise InputError("This result has nothing to draw.")
        return next(iter(figures.values()))

    def figures(self) -> dict[str, Figure]:
        from cladence.figures.intervals import plot_coefficients
        from cladence.figures.tree import plot_tree

        figures = {}
        if self.clades is not None:
            values = self.clades.iloc[:, 0].dropna()
            label = f"Mean {values.name} over {self.n_trees:,} trees" if self.n_trees > 1 else values.name
            label, scale = self.branch_scales().get(values.name, BranchScale(label))
            figures["clades"] = plot_tree(self.summary_tree, values, label=label, scale=scale)
        if len(self.coefficients):
            pooled = f", pooled over {self.n_trees:,} trees" if self.n_trees > 1 else ""
            labels = {name: each.label for name, each in self.wordings.items() if each.label != name}
            figures["coefficients"] = plot_coefficients(self.coefficients, self.level, pooled, labels)
        if len(self.statistics) and (self.traits or self.per_tree is not None):
            figures["spread"] = self._plot_spread()
        return figures

    def _plot_spread(self) -> Figure:
        """The main statistics: each of a few traits' own, or else their histograms."""
        from cladence.figures.intervals import MOST_ROWS, plot_intervals
        from cladence.figures.pooled import plot_spread

        names = [name for name in self.statistics.index.unique("statistic") if name in self.wordings]
        names = sorted(names, key=lambda name: name not in self.headlines)
        estimates = [name for name in names if name not in self.tests and name != "n_species"]
        if 0 < len(self.traits) <= MOST_ROWS and estimates:
            main = [name for name in estimates if name in self.headlines] or estimates
            panels = {self.label(name): answers.spread_of(self, name) for name in main}
            medians = ", as medians over the trees" if self.n_trees > 1 else ""
            return plot_intervals(panels, f"Estimates, with any {100 * self.level:g}% intervals{medians}.", 0)
        table = self.by_trait() if self.traits or self.per_tree is None else self.per_tree
        counted = self.first.part_name.capitalize() if self.traits else "Trees"
        return plot_spread(table[names].rename(columns=self.label), counted)
