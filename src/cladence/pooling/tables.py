"""The tables of an analysis over many trees or traits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cladence.base.errors import InputError
from cladence.inference.result import Result
from cladence.pooling.record import Wording
from cladence.tree import Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledTables(Result):
    """One analysis, over a sample of trees, many traits, or both. With many traits, rows begin with theirs.

    Attributes:
        first: The whole result for the first tree and trait that could be analysed.
        n_trees: The number of trees that gave a result.
        n_given: The number before burn-in and thinning; None for a long iterator.
        summary_number: Which tree of the sample is the `summary_tree`; None if one was given.
        coefficients: Estimates pooled by Rubin's rules. ``tree_share`` is the share of the variance that
            comes from the choice of tree.
        statistics: Each number's ``median`` over the trees and the range, ``low`` to ``high``, that holds
            `level` of them. For a p-value, ``significant`` is the share of trees below 1 - level, and
            ``pooled`` is one test for the whole sample.
        choices: The ``share`` of trees that gave each answer, such as each best model.
        clades: For each node of `summary_tree`, the mean of each value over the trees that have the clade,
            its ``_sd`` among them, its pooled ``_se``, and the share of trees that have it, ``support``.
        per_tree: Each tree's statistics, unless there is one tree or they number over 1,000.
        failures: The ``tree``, ``trait`` and ``problem`` of each analysis that failed.
        headlines: By name, the label and condition of each finding that was part of a main answer.
        wordings: By name, the words of every finding.
        other_methods: The methods and references of each further kind of result, as for a discrete trait.
        leading_columns: The columns of `clades` whose sum picks the clades that a summary shows.
        prefaces: On how many trees each sentence had to come before the answer.
        constant_caveats: The caveats that held in every analysis.
    """

    first: Result
    n_trees: int
    n_given: int | None
    burnin: int
    thin: int
    summary_tree: Tree
    summary_number: int | None
    coefficients: pd.DataFrame
    statistics: pd.DataFrame
    choices: pd.DataFrame
    clades: pd.DataFrame | None
    per_tree: pd.DataFrame | None
    failures: pd.DataFrame
    notes: pd.DataFrame
    dropped: pd.DataFrame
    headlines: Mapping[str, tuple[str, tuple[str, str] | None]]
    wordings: Mapping[str, Wording]
    other_methods: list[tuple[str, tuple[str, ...]]]
    leading_columns: list[str]
    prefaces: Mapping[str, int]
    constant_caveats: list[str]

    @property
    def title(self) -> str:  # type: ignore[override]
        return self.first.title

    @property
    def params(self) -> pd.Series:
        return self.coefficients["estimate"]

    @property
    def bse(self) -> pd.Series:
        return self.coefficients["se"]

    @property
    def pvalues(self) -> pd.Series:
        return self.coefficients["pvalue"]

    @property
    def traits(self) -> list[str]:
        """The traits, responses or pairs that gave a result; empty unless there were many."""
        tables = [table for table in (self.coefficients, self.statistics) if "trait" in table.index.names]
        return list(dict.fromkeys(name for table in tables for name in table.index.unique("trait")))

    @cached_property
    def tests(self) -> list[str]:
        """The names of the statistics that are p-values."""
        return list(self.statistics.dropna(subset="pooled").index.unique("statistic"))

    def wording(self, name: str) -> Wording:
        return self.wordings.get(name, Wording(name))

    def label(self, name: str) -> str:
        """A statistic in plain words."""
        of, _, end = name.rpartition("_")
        if name not in self.wordings and end in ("lower", "upper"):
            return f"{self.label(of)}: {end} limit"
        label = self.wording(name).label
        return f"{label} (p)" if label.endswith("?") and name in self.tests else label

    def by_trait(self) -> pd.DataFrame:
        """A row for each trait, with each statistic's median, and each test's pooled p-value and q-value."""
        table = self.statistics
        if "trait" not in table.index.names:
            raise InputError("This result has no statistics for many traits.")
        wide = table["pooled"].fillna(table["median"]).unstack()
        wide = wide.loc[table.index.unique("trait"), table.index.unique("statistic")]
        for name in self.tests if "qvalue" in table else ():
            qvalues = table["qvalue"].xs(name, level="statistic")
            wide.insert(wide.columns.get_loc(name) + 1, name.removesuffix("pvalue") + "qvalue", qvalues)
        return wide.rename_axis(columns=None)

    def caveats(self) -> list[str]:
        return self.constant_caveats
