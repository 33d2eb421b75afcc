"""The ages of tips, from ages or from calendar dates."""

import calendar
import datetime
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed, note
from cladence.data.matching import as_numbers
from cladence.data.names import TipFinder, no_common_names, refuse_repeats
from cladence.tree import Tree

BySpecies: TypeAlias = pd.Series | Mapping[str, Any]

YEARS = 1800, 2100
_DATE = re.compile(r"(\d{4})(?:[-/](\d\d?|XX)(?:[-/](\d\d?|XX)(?:[ T][\d:.]+)?)?)?", re.I)
_YEAR = re.compile(r"\d{1,4}[.,]\d+")


class TipAges(NamedTuple):
    """Ages in the order of the tips and, if they came from dates, the latest of those as a decimal year."""

    ages: Floats
    latest: float | None = None


def match_tips(tree: Tree, tip_ages: BySpecies | None, tip_dates: BySpecies | None) -> TipAges:
    if tip_ages is not None and tip_dates is not None:
        raise InputError("Give the tips' ages or their dates, not both.")
    if tip_dates is not None:
        return _from_dates(tree, _at_tips(tree, tip_dates, "dates"))
    if tip_ages is None:
        return TipAges(np.zeros(tree.n_tips))
    column = _at_tips(tree, tip_ages, "ages")
    given = np.flatnonzero(column.notna())
    ages = np.zeros(tree.n_tips)
    if any(
        isinstance(cell, datetime.date) or (isinstance(cell, str) and _DATE.fullmatch(cell))
        for cell in column
    ):
        raise InputError("The tips' ages hold dates. Give those as tip_dates (--tip-dates).")
    ages[given] = as_numbers(column, given)
    if (bad := ~((ages >= 0) & np.isfinite(ages))).any():
        raise InputError(
            f"An age is a time before the present, and cannot be negative: {listed(column.index[bad])}."
        )
    if len(given) > 1 and YEARS[0] < ages[given].min() and ages.max() < YEARS[1]:
        raise InputError(
            "The tips' ages look like calendar years. Give those as tip_dates (--tip-dates) or, if they "
            "really are ages, give them in other units, such as thousands of years."
        )
    if len(living := column.index[column.isna()]):
        note(f"{len(living):,} tips have no age, and are taken to be living: {listed(living, 5)}.")
    return TipAges(ages)


def _at_tips(tree: Tree, given: BySpecies, what: str) -> pd.Series:
    if not isinstance(given, pd.Series | Mapping):
        raise InputError(
            f"The tips' {what} must be a Series or a dict by species, not {type(given).__name__}."
        )
    column, finder = pd.Series(given, name=f"the tips' {what}"), TipFinder(tree)
    names = list(map(str, column.index))
    tips = finder.locate(names)
    if not (tips >= 0).any():
        raise no_common_names(names, tree)
    refuse_repeats(names, tips, tree)
    note(*finder.remarks(names, tips))
    if len(unknown := column.index[tips < 0]):
        note(f"The tree has no tip for {len(unknown):,} of the {what}: {listed(unknown)}.")
    return column[tips >= 0].set_axis(tree.tip_index[tips[tips >= 0]]).reindex(tree.tip_index)


def _from_dates(tree: Tree, column: pd.Series) -> TipAges:
    if column.isna().any():
        raise InputError(
            f"Every tip needs a date, and these have none: {listed(column.index[column.isna()])}."
        )
    if not all(isinstance(cell, Real) for cell in column) or not (column % 1).any():
        # A whole number is a year, and not its first moment, unless it stands among decimal years.
        column = column.map(lambda cell: f"{cell:.0f}" if isinstance(cell, Real) and cell % 1 == 0 else cell)
    spans = np.array([_span(str(name), cell) for name, cell in column.items()])
    years, is_vague = spans.mean(axis=1), np.ptp(spans, axis=1) > 0.01
    if is_vague.any():
        vague = column.index[is_vague]
        note(f"{len(vague):,} dates give only a month or a year, so its middle is used: {listed(vague, 5)}.")
    return TipAges(years.max() - years, float(years.max()))


def _span(name: str, cell: Any) -> tuple[float, float]:
    """When a date begins and ends, in decimal years."""
    if isinstance(cell, Real) and abs(float(cell)) < YEARS[1] + 900:
        return float(cell), float(cell)
    text = cell.strftime("%Y-%m-%d") if isinstance(cell, datetime.date) else str(cell).strip()
    if _YEAR.fullmatch(text):
        return _span(name, float(text.replace(",", ".")))
    refusal = InputError(
        f"The date of {name} is {text}. Write it year first, as 2019-05-31, 2019-05 or 2019.41."
    )
    if not (parts := _DATE.fullmatch(text)):
        raise refusal
    year, month, day = (int(part) if part and part.isdigit() else None for part in parts.groups())
    assert year is not None
    try:
        first = (
            datetime.date(year, 1 if month is None else month, 1 if day is None else day).timetuple().tm_yday
            - 1
        )
    except ValueError:
        raise refusal from None
    in_year = 365 + calendar.isleap(year)
    days = in_year if month is None else calendar.monthrange(year, month)[1] if day is None else 1
    return year + first / in_year, year + (first + days) / in_year
