"""What every result offers, so that the CLI, the report and pooling need know no method."""

import html
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cladence.base.version import __version__
from cladence.data.matching import Matching
from cladence.figures import Figure
from cladence.inference.answers import Answer, answers_of
from cladence.inference.findings import BranchEstimate, BranchScale, Finding, state, tabulate
from cladence.inference.wording import format_table, paragraphs, sentences
from cladence.tree import Tree

NOTEBOOK_ROWS = 12
SOFTWARE = f"We used cladence {__version__}."


def _naming_software(methods: Callable[[Any], str]) -> Callable[[Any], str]:
    """End a paragraph with the software, and only once though it be made of other paragraphs."""

    @wraps(methods)
    def paragraph(result: Any) -> str:
        return sentences(*map(str.strip, methods(result).split(SOFTWARE)), SOFTWARE)

    return paragraph


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A finished analysis. A subclass is a frozen dataclass with the same options, that lists its `findings`.

    All else follows from those; override what deserves better words or further tables.

    Attributes:
        table_name, figure_name: The file stems of `to_frame` and of `plot`, if there is a plot.
        works_cited: What `methods` cites, if that is always the same.
        part_name: What its `parts` are, if it has any.
        unreported: Columns that hold another method's answer. They are saved, and not shown.
        matching: Which species were used, and which were dropped.
        level: The coverage of intervals. Tests are read at 1 - level.
    """

    title: ClassVar[str]
    table_name: ClassVar[str] = "result"
    figure_name: ClassVar[str] = ""
    works_cited: ClassVar[tuple[str, ...]] = ()
    part_name: ClassVar[str] = "traits"
    unreported: ClassVar[tuple[str, ...]] = ()
    matching: Matching | None = None
    level: float = 0.95

    def __init_subclass__(cls) -> None:
        if "methods" in vars(cls):
            cls.methods = _naming_software(cls.methods)  # type: ignore[method-assign]

    def findings(self) -> list[Finding]:
        """The estimates, tests and choices."""
        return []

    def parts(self) -> Mapping[str, list[Finding] | str]:
        """For an analysis of many responses or pairs: the findings for each, or why it failed."""
        return {}

    def subject(self) -> str:
        """What was analysed, in words that hold on any tree: a trait's name, or a formula."""
        return ""

    def preface(self) -> str:
        """A sentence without numbers that must come before the answer, such as that the scale is wrong."""
        return ""

    def caveats(self) -> list[str]:
        """Sentences that must go wherever the answer goes, such as the fault of a published procedure."""
        return []

    def answers(self) -> list[Answer]:
        """Each main question, with its answer; by default those that the headline findings ask."""
        return answers_of([each for each in self.findings() if each.headline], self.level)

    def lead(self, *opening: str) -> str:
        """How a summary begins: some `opening` sentences, a paragraph for each question, and the caveats."""
        said = paragraphs(sentences(*opening), *map(str, self.answers()))
        return paragraphs(said, sentences(*(each for each in self.caveats() if each not in said)))

    def summary(self) -> str:
        """The answer in plain words, with its uncertainty, and then the tables."""
        subject = f" of {self.subject()}" if self.subject() else ""
        species = f" in {self.matching.tree.n_tips:,} species" if self.matching else ""
        stated = [state(each, self.level) for each in self.findings() if each.headline and not each.asks]
        lead = self.lead(self.preface(), f"{self.title}{subject}{species}.", *stated)
        return paragraphs(lead, format_table(self.to_frame()))

    @_naming_software
    def methods(self) -> str:
        """A paragraph for a paper's methods section. It, and any override, ends with cladence's version."""
        return sentences(*dict.fromkeys(each.method for each in self.findings()))

    def references(self) -> tuple[str, ...]:
        """The works that `methods` cites."""
        return self.works_cited

    def facts(self) -> dict[str, Any]:
        """What `to_dict` holds beside the findings: numbers, text and small tables, nothing per node."""
        return {}

    def to_frame(self) -> pd.DataFrame:
        """The main table."""
        return tabulate(self.findings(), self.level)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table worth saving, by file stem."""
        return {self.table_name: self.to_frame()}

    def plot(self) -> Figure:
        """The main figure."""
        raise NotImplementedError(f"{type(self).__name__} has no figure.")

    def figures(self) -> dict[str, Figure]:
        """Every figure worth saving, by file stem."""
        return {self.figure_name: self.plot()} if self.figure_name else {}

    def branch_table(self) -> tuple[Tree, pd.DataFrame] | None:
        """A tree and values indexed by its node keys, the main column first, if the result has any."""
        return None

    def branch_scales(self) -> Mapping[str, BranchScale]:
        """How to colour the columns of `branch_table`. One that is left out goes by its name."""
        return {}

    def branch_estimates(self) -> list[BranchEstimate]:
        """The values on the tree of `branch_table` that can be averaged over trees; by default its first."""
        branches = self.branch_table()
        return [] if branches is None else [BranchEstimate(branches[1].columns[0], branches[1].iloc[:, 0])]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that JSON can hold; a number that is not finite becomes None."""
        facts = self.facts()
        if findings := self.findings():
            facts |= {"level": self.level, "findings": [self._entry(each) for each in findings]}
        if self.matching is not None:
            facts |= {"n_species": self.matching.tree.n_tips, "dropped": self.matching.dropped}
        return dict(plain(facts))

    def _entry(self, finding: Finding) -> dict[str, Any]:
        entry = {"name": finding.name, "kind": type(finding).__name__.lower(), "label": finding.label}
        return entry | finding.numbers(self.level) | {"method": finding.method}

    def _attributes(self, names: str) -> dict[str, Any]:
        """Attributes for `facts`, named in one string with spaces between."""
        return {name: getattr(self, name) for name in names.split()}

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=NOTEBOOK_ROWS, escape=True)
        return f"<pre>{html.escape(self.summary())}</pre>{table}"


def plain(value: Any) -> Any:
    """Convert results, NumPy and pandas values to dicts, lists, numbers and text."""
    if isinstance(value, Result):
        return plain(value.facts())
    if isinstance(value, pd.DataFrame):
        return plain(value.reset_index(drop=value.index.names == [None]).to_dict("records"))
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is pd.NA or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value
