"""The part of a table that the report shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.inference.clades import describe_keys
from cladence.io.output import index_levels
from cladence.report.glossary import explained
from cladence.report.packing import packed
from cladence.tree import Tree

MOST_ROWS, MOST_COLUMNS = 200, 24
# Further rows are packed into the page, to be sorted and searched.
MOST_CELLS = 150_000
LONGEST_CELL = 200
NODE_COLUMNS = "node", "parent", "clade", "regime"


@dataclass(frozen=True)
class Excerpt:
    """A table as text.

    Attributes:
        n_keys: How many of the first columns say which row this is.
        more: The further rows that the page holds, packed; "" if there are none.
        cut: Sentences on what is left out, if anything is.
        nodes: The keys of the nodes that the `rows` are about.
    """

    header: list[str]
    numeric: list[bool]
    n_keys: int
    rows: list[tuple[str, ...]]
    more: str
    cut: str
    nodes: list[str]

    @property
    def terms(self) -> str:
        return explained(self.header)


def excerpt(table: pd.DataFrame, tree: Tree | None = None) -> Excerpt:
    """A long table keeps the rows that matter most. Nodes of `tree` are described by their species."""
    narrow = table.iloc[:, :MOST_COLUMNS]
    every = [*index_levels(narrow), *(pd.Index(column) for _, column in narrow.items())]
    order, how = _by_importance(narrow) if len(table) > MOST_ROWS else (np.arange(len(table)), "")
    order = order[: max(MOST_ROWS, MOST_CELLS // max(len(every), 1))]
    columns = [column[order] for column in every]
    rows = list(zip(*(_cells(column, tree) for column in columns), strict=True))
    held = "all" if len(order) == len(table) else f"{len(order):,} of them, chosen in the same way"
    cuts = (
        [f"Shows {MOST_ROWS} of {len(table):,} rows: {how}. Sorting and search take in {held}."]
        if how
        else []
    )
    if narrow.shape[1] < table.shape[1]:
        cuts.append(f"Shows the first {narrow.shape[1]} of {table.shape[1]:,} columns.")
    return Excerpt(
        header=[cell_text(column.name) for column in columns],
        numeric=[column.dtype.kind in "fiu" for column in columns],
        n_keys=len(columns) - narrow.shape[1],
        rows=rows[:MOST_ROWS],
        more=packed(rows[MOST_ROWS:]) if len(rows) > MOST_ROWS else "",
        cut=" ".join(cuts),
        nodes=[key for column in columns if column.name == "node" for key in column[:MOST_ROWS]],
    )


def _cells(column: pd.Index, tree: Tree | None) -> list[str]:
    values = column.tolist()
    return list(
        map(cell_text, describe_keys(tree, values) if tree and column.name in NODE_COLUMNS else values)
    )


def _by_importance(table: pd.DataFrame) -> tuple[Ints, str]:
    """The rows in order, and in words why the first are first."""
    numbers = [
        (name, column.to_numpy(dtype=float, na_value=np.nan))
        for name, column in table.items()
        if column.dtype.kind in "fiu"
    ]
    if not numbers:
        return np.arange(len(table)), "the first"
    if pvalues := [values for name, values in numbers if name == "pvalue"]:
        return np.argsort(pvalues[0], kind="stable"), "those with the smallest p-values"
    name, lead = numbers[0]
    ends = [-np.abs(lead), *(sign * values for _, values in numbers for sign in (1, -1))]
    order = np.argsort(_best_rank(ends), kind="stable")
    first = order[:MOST_ROWS]
    first[:] = first[np.argsort(-np.abs(lead[first]), kind="stable")]
    return order, f"the most extreme in each column, with {cell_text(name)} farthest from zero first"


def _best_rank(scores: Sequence[Floats]) -> Floats:
    """Each row's best place by any score. The first score has as much say as all the others together."""
    best = np.full(len(scores[0]), np.inf)
    for number, score in enumerate(scores):
        order = np.argsort(score, kind="stable")[: np.count_nonzero(~np.isnan(score))]
        best[order] = np.minimum(best[order], np.arange(len(order)) * (len(scores) - 1 if number else 1))
    return best


def cell_text(value: object) -> str:
    """A value as the report shows it: four significant digits, but no digit of a whole part is lost."""
    if isinstance(value, tuple):
        value = " ".join(map(str, value))
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        number = float(value)
        return "" if math.isnan(number) else format(number, ".0f" if 1e3 <= abs(number) < 1e9 else ".4g")
    text = str(value)
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"
