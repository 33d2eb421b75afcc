"""A question and its answer, in the form that the terminal and the report both show."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cladence.inference.findings import Choice, Coefficient, Estimate, Finding, Test
from cladence.inference.wording import format_number, format_p, sentences

HEADINGS = "Answer", "Size", "Limits", "Terms"


class Answer(NamedTuple):
    """One question. As text, it is a paragraph of a summary.

    Attributes:
        verdict: The answer, with its p-value.
        size: How large the effect is, with its interval.
        limits: How much these data could have shown.
        terms: What the words and symbols above mean.
    """

    question: str
    verdict: str
    size: str = ""
    limits: str = ""
    terms: str = ""

    def parts(self) -> dict[str, str]:
        return {heading: text for heading, text in zip(HEADINGS, self[1:], strict=True) if text}

    def __str__(self) -> str:
        return "\n".join([self.question, *(f"  {heading}: {text}" for heading, text in self.parts().items())])


def yes_or_no(pvalue: float, level: float, numbers: str) -> str:
    if math.isnan(pvalue):
        return "It could not be tested."
    return f"{'Yes' if pvalue < 1 - level else 'There is no evidence of that'} ({numbers})."


def unseen(interval: tuple[float, float], what: str = "An effect") -> str:
    """What a test that found nothing leaves open."""
    low, high = interval
    if math.isinf(low) or math.isinf(high):
        return f"{what} of any size could have gone unseen."
    return f"{what} anywhere from {format_number(low)} to {format_number(high)} could have gone unseen."


def answers_of(
    findings: Iterable[Finding], level: float, remark: Callable[[Finding], str] = lambda _: ""
) -> list[Answer]:
    """An answer to each question that the findings ask. `remark` adds words after a finding's numbers."""
    asked: dict[str, list[Finding]] = {}
    for each in findings:
        if each.asks:
            asked.setdefault(each.asks, []).append(each)
    return [_answer(question, found, level, remark) for question, found in asked.items()]


def _answer(question: str, found: list[Finding], level: float, remark: Callable[[Finding], str]) -> Answer:
    def said(*kinds: type[Finding]) -> str:
        return sentences(*(each.sentence(level, remark(each)) for each in found if isinstance(each, kinds)))

    terms = sentences(*dict.fromkeys(each.meaning for each in found))
    test = next((each for kind in (Test, Coefficient) for each in found if isinstance(each, kind)), None)
    if not isinstance(test, Test | Coefficient):
        verdict, size = (said(Choice), said(Estimate)) if said(Choice) else (said(Estimate), "")
        return Answer(question, verdict, size, terms=terms)
    numbers = format_p(test.pvalue) + (remark(test) if isinstance(test, Test) else "")
    limits = _limits(found, level) if test.pvalue >= 1 - level else ""
    return Answer(
        question, yes_or_no(test.pvalue, level, numbers), said(Estimate, Coefficient, Choice), limits, terms
    )


def _limits(found: list[Finding], level: float) -> str:
    for each in found:
        if isinstance(each, Coefficient):
            low, high = each.quoted(level)[1:]
            return unseen((low, high), "A ratio" if each.ratio else "An effect")
        if isinstance(each, Estimate) and each.interval:
            return unseen(each.interval, "A value")
    return ""
