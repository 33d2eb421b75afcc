"""The questions of an analysis, answered over a sample of trees or for many traits."""

from functools import partial

import pandas as pd

from cladence.base.errors import listed
from cladence.formulas import INTERCEPT
from cladence.inference.answers import Answer, answers_of
from cladence.inference.findings import Choice, Estimate, Finding, Test
from cladence.inference.wording import FALSE_DISCOVERY, format_number, format_percent, sentences
from cladence.pooling.tables import PooledTables

MOST_QUESTIONS, MOST_NAMED = 8, 5


def answers(result: PooledTables) -> list[Answer]:
    if not result.traits:
        return answers_of(result.findings(), result.level, partial(remark, result))[:MOST_QUESTIONS]
    found = [_count(result, name, table) for name, table in tested(result).items()]
    return [each._replace(terms=sentences(each.terms, FALSE_DISCOVERY)) for each in found[:1]] + found[1:]


def remark(result: PooledTables, finding: Finding) -> str:
    """How a finding was made from those of the trees."""
    if isinstance(finding, Test):
        share = result.statistics.loc[finding.name, "significant"]
        return f" when pooled, and below {1 - result.level:.3g} on {share:.0%} of the trees"
    if isinstance(finding, Choice):
        return f", on {result.choices.loc[(finding.name, finding.answer), 'share']:.0%} of the trees"
    return ", as medians over the trees" if isinstance(finding, Estimate) else ""


def tested(result: PooledTables) -> dict[str, pd.DataFrame]:
    """For each main test or coefficient of many traits, a row for each trait, smallest p-value first."""
    tables = {}
    if "qvalue" in result.coefficients:
        for name, rows in result.coefficients.groupby(level="term", sort=False):
            if name != INTERCEPT:
                tables[name] = rows.droplevel("term")[["estimate", "lower", "upper", "pvalue", "qvalue"]]
    for name in result.tests if "qvalue" in result.statistics else ():
        tests = _statistic(result, name)[["pooled", "qvalue"]].rename(columns={"pooled": "pvalue"})
        tables[name] = spread_of(result, size_of(result, name)).reindex(tests.index).join(tests)
    ordered = sorted(tables, key=lambda name: name not in result.headlines)[:MOST_QUESTIONS]
    return {name: tables[name].sort_values("pvalue", kind="stable") for name in ordered}


def size_of(result: PooledTables, test: str) -> str:
    """The name of the estimate that says how large a tested effect is, or "" if none does."""
    if test in result.coefficients.index.unique("term"):
        return test
    estimates = (name for name in result.statistics.index.unique("statistic") if name not in result.tests)
    return next(
        (name for name in estimates if result.wording(name).question == question_of(result, test)), ""
    )


def question_of(result: PooledTables, name: str) -> str:
    label, question, *_ = result.wording(name)
    return question or (
        label if name in result.tests else f"Does the coefficient of {name} differ from zero?"
    )


def spread_of(result: PooledTables, name: str) -> pd.DataFrame:
    """Each trait's estimate, and its limits if it has any."""
    known = result.statistics.index.unique("statistic")
    names = {"estimate": name, "lower": f"{name}_lower", "upper": f"{name}_upper"}
    return pd.DataFrame(
        {column: _statistic(result, of)["median"] for column, of in names.items() if of in known}
    )


def _statistic(result: PooledTables, name: str) -> pd.DataFrame:
    return result.statistics.xs(name, level="statistic")


def _count(result: PooledTables, name: str, table: pd.DataFrame) -> Answer:
    alpha, what = 1 - result.level, result.first.part_name
    passed, rate = (
        table.index[table["qvalue"] < alpha],
        f"at a false discovery rate of {format_percent(alpha)}",
    )
    among = f"{len(table):,} {what}" if len(table) > 1 else str(table.index[0])
    if len(passed):
        which = (
            f"{len(passed):,} of {among}, {rate}: {listed(passed, MOST_NAMED)}" if len(table) > 1 else among
        )
        verdict = f"Yes, for {which}."
    else:
        verdict = (
            f"There is no evidence of that for {f'any of the {among}, {rate}' if len(table) > 1 else among}."
        )
    near = table.index[(table["pvalue"] < alpha) & ~(table["qvalue"] < alpha)]
    limits = (
        f"Tested alone, {listed(near, MOST_NAMED)} would pass, but not among {among}." if len(near) else ""
    )
    size = result.wording(size_of(result, name))
    terms = result.wording(name).meaning or size.meaning
    return Answer(question_of(result, name), verdict, _range(size.label, table), limits, terms)


def _range(label: str, table: pd.DataFrame) -> str:
    if "estimate" not in table or table["estimate"].isna().all():
        return ""
    values = table["estimate"].dropna().sort_values(kind="stable")
    low, high = (f"{format_number(values.iloc[end])} for {values.index[end]}" for end in (0, -1))
    return f"{label}: {low}." if len(values) == 1 else f"{label}: from {low} to {high}."
