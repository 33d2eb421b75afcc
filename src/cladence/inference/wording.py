"""The one way to put a number, an interval, a p-value or a small table in a summary."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import pandas as pd

MOST_ROWS = 40
AICC = "AICc scores a model's fit against its number of parameters, and a weight is its share of the support."
FALSE_DISCOVERY = (
    "The false discovery rate is the share of the results called significant that are expected to be false. "
    "A q-value is the lowest rate at which a result would be called."
)

_formatted: ContextVar[dict[str, pd.DataFrame]] = ContextVar("formatted")


def sentences(*parts: str | None) -> str:
    """A paragraph of the parts that are not empty."""
    return " ".join(filter(None, parts))


def paragraphs(*parts: str | None) -> str:
    """A text of the parts that are not empty."""
    return "\n\n".join(filter(None, parts))


def format_number(value: float, interval: tuple[float, float] | None = None) -> str:
    """Three digits, or more if they are needed to tell the value from 1, or its interval's limits apart."""
    width = interval[1] - interval[0] if interval else math.inf
    ratio = abs(value) / width if 0 < width < math.inf and math.isfinite(value) else 0.0
    text = f"{value:z.{len(str(int(10 * ratio))) if ratio >= 100 else 3}g}"
    if "e+" in text and abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:.6g}" if text == "1" else text


def format_rate(rate: float) -> str:
    """NaN stands for a rate that the data do not determine."""
    return "too small to tell from tip noise" if math.isnan(rate) else f"{rate:.4g}"


def format_percent(share: float) -> str:
    return f"{100 * share:.6g}%"


def format_p(pvalue: float) -> str:
    return "p < 1e-300" if pvalue < 1e-300 else f"p = {pvalue:.2g}"


def format_interval(interval: tuple[float, float], level: float) -> str:
    """Such as "95% interval 0.12 to 0.48"."""
    low, high = interval
    match math.isinf(low), math.isinf(high):
        case True, True:
            limits = "unbounded"
        case True, False:
            limits = f"up to {format_number(high)}"
        case False, True:
            limits = f"{format_number(low)} or more"
        case _:
            limits = f"{format_number(low, interval)} to {format_number(high, interval)}"
    return f"{format_percent(level)} interval {limits}"


def format_table(table: pd.DataFrame, most: int = MOST_ROWS) -> str:
    """A table's first rows, and a count of the rest."""
    if table.empty:
        return "None."
    text = str(table.head(most).to_string(float_format="{:.4g}".format, na_rep="", index_names=False))
    _formatted.get({})[text] = table.head(most)
    return text if len(table) <= most else f"{text}\n… and {len(table) - most:,} more rows"


@contextmanager
def tables_formatted() -> Iterator[dict[str, pd.DataFrame]]:
    """The tables that `format_table` writes meanwhile, by their text, for a page to show as tables."""
    token = _formatted.set({})
    try:
        yield _formatted.get()
    finally:
        _formatted.reset(token)
