"""What a result found. Its summary, tables, JSON and methods paragraph, and pooling, all read these."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cladence.figures.colours import Scale
from cladence.inference.estimates import Estimates
from cladence.inference.wording import format_interval, format_number, format_p


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that an analysis found.

    Attributes:
        name: Its key in tables and JSON, the same on every tree.
        label: What it is in plain words, to begin a sentence: "Pagel's λ", "Does speed vary?".
        method: A sentence for a paper on how it was made. Findings may share one.
        headline: Whether it is part of the main answer, which a summary leads with.
        given: A `Choice`'s name and an answer, if it is part of the main answer only where that is chosen.
        question: The question that it answers, or whose effect it measures. A test's is its label.
        meaning: A sentence that explains its term to a newcomer.
    """

    name: str
    label: str
    _: KW_ONLY
    method: str = ""
    headline: bool = False
    given: tuple[str, str] | None = None
    question: str = ""
    meaning: str = ""

    @property
    def asks(self) -> str:
        return self.question

    def sentence(self, level: float, remark: str = "") -> str:
        label = self.label if self.label.endswith("?") else f"{self.label}:"
        return f"{label} {self.text(level)}{remark}."

    def numbers(self, level: float) -> dict[str, Any]:
        """The finding as cells of a table."""
        raise NotImplementedError

    def text(self, level: float) -> str:
        """The finding as a sentence quotes it, without its label."""
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Estimate(Finding):
    """A number, perhaps with an interval. Over trees, its spread is reported."""

    value: float
    interval: tuple[float, float] | None = None

    def numbers(self, level: float) -> dict[str, Any]:
        return {"estimate": self.value, **dict(zip(("lower", "upper"), self.interval or (), strict=False))}

    def text(self, level: float) -> str:
        value = format_number(self.value, self.interval)
        return f"{value} ({format_interval(self.interval, level)})" if self.interval else value


@dataclass(frozen=True, slots=True)
class Coefficient(Finding):
    """An estimate whose interval and test of zero follow from its error. Over trees, it is pooled.

    If it is a logarithm, `ratio` names its exponential, such as "odds ratio".
    """

    value: float
    se: float
    df: float
    skew: float = 0.0
    ratio: str = ""

    @property
    def pvalue(self) -> float:
        return float(Estimates(self.value, self.se, self.df, self.skew).pvalue())

    def interval(self, level: float) -> tuple[float, float]:
        lower, upper = Estimates(self.value, self.se, self.df, self.skew).interval(level)
        return float(lower), float(upper)

    def numbers(self, level: float) -> dict[str, Any]:
        columns = Estimates(self.value, self.se, self.df, self.skew).columns(level)
        return {name: float(columns[name]) for name in ("estimate", "se", "lower", "upper", "pvalue")}

    def text(self, level: float) -> str:
        return self._text(self.value, *self.interval(level), level)

    def _text(self, value: float, low: float, high: float, level: float) -> str:
        numbers = f"{format_interval((low, high), level)}; {format_p(self.pvalue)}"
        return f"{format_number(value, (low, high))} ({numbers})"

    def quoted(self, level: float) -> tuple[float, float, float]:
        """The estimate and its limits on the scale that people quote: that of the ratio, if there is one."""
        numbers = np.array([self.value, *self.interval(level)])
        with np.errstate(over="ignore"):
            value, low, high = (np.exp(numbers) if self.ratio else numbers).tolist()
        return value, low, high

    def quoted_text(self, level: float) -> str:
        return self._text(*self.quoted(level), level)

    def sentence(self, level: float, remark: str = "") -> str:
        as_ratio = f" The {self.ratio} is {self.quoted_text(level)}." if self.ratio else ""
        return Finding.sentence(self, level, remark) + as_ratio


@dataclass(frozen=True, slots=True)
class Test(Finding):
    """A test. Over trees its p-values are pooled, and over traits adjusted for false discoveries."""

    __test__ = False
    pvalue: float
    statistic: float | None = None

    @property
    def asks(self) -> str:
        return self.question or self.label

    def rejects(self, level: float) -> bool:
        return self.pvalue < 1 - level

    def numbers(self, level: float) -> dict[str, Any]:
        return {"pvalue": self.pvalue} | ({} if self.statistic is None else {"statistic": self.statistic})

    def text(self, level: float) -> str:
        return format_p(self.pvalue)


@dataclass(frozen=True, slots=True)
class Choice(Finding):
    """An answer that is no number, such as the best model. Over trees, each answer's share is reported.

    Several may have one name, such as one for each clade that shifted.
    """

    answer: str

    def numbers(self, level: float) -> dict[str, Any]:
        return {"answer": self.answer}

    def text(self, level: float) -> str:
        return self.answer


class BranchEstimate(NamedTuple):
    """A value for each branch, by node key. Over trees, it is averaged by clade.

    Attributes:
        trait: Which trait it is about, if the result has several.
        headline: Whether a summary picks clades by it; if none says so, by the first.
    """

    name: str
    values: pd.Series
    errors: pd.Series | None = None
    trait: str = ""
    headline: bool = False


class BranchScale(NamedTuple):
    """The title of a column's colours, with its units, and their scale as `figures.colours` names it."""

    title: str
    scale: Scale = "auto"


def state(finding: Finding, level: float) -> str:
    """A finding as a sentence of its own."""
    return finding.sentence(level)


def tabulate(findings: list[Finding], level: float) -> pd.DataFrame:
    """A row for each finding, by name."""
    rows = [
        {"kind": type(each).__name__.lower(), "label": each.label, **each.numbers(level)} for each in findings
    ]
    return pd.DataFrame(rows, pd.Index([each.name for each in findings], name="name"))
