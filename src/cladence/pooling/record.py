"""What is kept of one analysis: plain data, small enough to send from a worker and to checkpoint.

A change to what is kept needs a new revision of "record" in `parallel.methods`.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cladence.base.errors import InputError
from cladence.inference.findings import Choice, Coefficient, Estimate, Finding, Test
from cladence.inference.result import Result
from cladence.pooling.clades import locate_clades
from cladence.tree import Tree


class NotPoolable(InputError):
    """The analysis is of a kind that no tree or trait could make poolable."""


class Wording(NamedTuple):
    """The words of a finding, as its fields of the same names have them."""

    label: str
    question: str = ""
    meaning: str = ""
    ratio: str = ""


@dataclass
class Record:
    """The outcome for one tree and trait. A row of findings begins with the trait that it is about.

    Attributes:
        problem: Why the analysis failed, if it did.
        failed_parts: Rows of trait and problem, for the responses or pairs that failed while others did not.
        coefficients: Rows of trait, name, estimate, standard error, degrees of freedom and skew.
        statistics: Rows of trait, name, value, and whether that is a p-value.
        choices: Rows of trait, name and answer.
        headlines: Rows of name, label and condition, for the findings that make the main answer.
        wordings: The words of each finding by name, unless they are those of the first analysis.
        methods: The class of the result, its methods and its references, unless that is the first's class.
        branches: Rows of name, trait, whether it is the headline, the estimates at the nodes `found`, and
            their standard errors or None.
        found: Which nodes of the summary tree are clades of this tree too.
        dropped: The species left out, by reason; None if they are those of the first analysis.
    """

    tree: int
    trait: str
    problem: str = ""
    preface: str = ""
    notes: list[str] = field(default_factory=list)
    failed_parts: list[tuple[str, str]] = field(default_factory=list)
    coefficients: list[tuple[str, str, float, float, float, float]] = field(default_factory=list)
    statistics: list[tuple[str, str, float, bool]] = field(default_factory=list)
    choices: list[tuple[str, str, str]] = field(default_factory=list)
    headlines: list[tuple[str, str, tuple[str, str] | None]] = field(default_factory=list)
    wordings: dict[str, Wording] = field(default_factory=dict)
    methods: tuple[str, str, tuple[str, ...]] | None = None
    branches: list[tuple[str, str, bool, list[float], list[float] | None]] = field(default_factory=list)
    found: list[int] = field(default_factory=list)
    dropped: dict[str, list[str]] | None = None

    def fill(self, result: Result, summary_tree: Tree) -> None:
        """Keep what a result found."""
        findings, parts = (result.findings(), result.parts()) if isinstance(result, Result) else ([], {})
        if not findings and not parts:
            raise NotPoolable(
                f"A {type(result).__name__} cannot be pooled. The analysis must return findings."
            )
        self.preface, self.notes = result.preface(), result.caveats()
        self.headlines = [(each.name, each.label, each.given) for each in findings if each.headline]
        for trait, outcome in [(self.trait, findings), *parts.items()]:
            if isinstance(outcome, str):
                self.failed_parts.append((trait, outcome))
            else:
                for finding in outcome:
                    self.keep(trait, finding)
        if branches := result.branch_table():
            self._place(result, branches[0], summary_tree)

    def keep(self, trait: str, finding: Finding) -> None:
        name, ratio = finding.name, finding.ratio if isinstance(finding, Coefficient) else ""
        self.wordings[name] = Wording(finding.label, finding.question, finding.meaning, ratio)
        match finding:
            case Coefficient(value=value, se=se, df=df, skew=skew):
                self.coefficients.append((trait, name, float(value), float(se), float(df), float(skew)))
            case Estimate(value=value, interval=interval):
                numbers = zip(("", "_lower", "_upper"), (value, *(interval or ())), strict=False)
                self.statistics += [(trait, name + suffix, float(each), False) for suffix, each in numbers]
            case Test(pvalue=pvalue):
                self.statistics.append((trait, name, float(pvalue), True))
            case Choice(answer=answer):
                self.choices.append((trait, name, answer))

    def _place(self, result: Result, tree: Tree, summary_tree: Tree) -> None:
        """Move a result's values by node on to the summary tree."""
        nodes = locate_clades(summary_tree, tree)
        found = np.flatnonzero(nodes >= 0)
        self.found, keys = found.tolist(), tree.node_index[nodes[found]]
        for each in result.branch_estimates():
            errors = None if each.errors is None else each.errors.reindex(keys).tolist()
            values = each.values.reindex(keys).astype(float).tolist()
            self.branches.append((each.name, each.trait or self.trait, each.headline, values, errors))
