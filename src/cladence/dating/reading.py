"""Calibrations and the ages of tips, as users write them in tables and on the command line."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cladence.base.arrays import Ints
from cladence.base.errors import InputError, listed, note
from cladence.data.matching import as_numbers
from cladence.data.names import TipFinder
from cladence.dating.bounds import Age, Calibration, calibration
from cladence.io.cell_values import read_columns
from cladence.io.grid import Grid
from cladence.io.tables import _read_grid, read_traits
from cladence.tree import Tree

LAYOUT = "It needs two columns of species, and columns headed min and max, or age."
# A heading's words, less any unit in brackets.
_HEADINGS = {
    "minimum": re.compile(r"(age )?(min|minimum|lower|youngest)( age| bound)?( ma| mya| myr)?"),
    "maximum": re.compile(r"(age )?(max|maximum|upper|oldest)( age| bound)?( ma| mya| myr)?"),
    "age": re.compile(r"(fixed )?age( ma| mya| myr)?"),
}
_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})? *(?:\.\.|-|–) *({_NUMBER})?", re.I)


def parse_age(text: str) -> Age:
    """An age as typed: 66, 60..70 or 60-70, 60.. for a minimum, and ..70 for a maximum."""
    if re.fullmatch(_NUMBER, text.strip(), re.I):
        return float(text)
    if text.strip().startswith("-") or not (limits := _RANGE.fullmatch(text.strip())):
        raise InputError(
            f"Write an age as 66, 60..70, 60.. for a minimum or ..70 for a maximum, not {text!r}."
        )
    return float(limits[1]) if limits[1] else None, float(limits[2]) if limits[2] else None


def parse_calibration(text: str) -> Calibration:
    """A calibration as typed: two species or a node's label, an equals sign, and an age."""
    clade, _, age = text.rpartition("=")
    if not clade.strip():
        raise InputError(f"Write a calibration as Homo_sapiens,Pan_troglodytes=6.5..10, not {text!r}.")
    return calibration([name.strip() for name in clade.split(",")], parse_age(age))


def read_calibrations(path: str | Path, tree: Tree) -> list[Calibration]:
    """A table with a row for each calibration: two species, and `min` and `max` or a fixed `age`."""
    finder = TipFinder(tree)
    grid = _read_grid(path, finder, None)
    headings, rows = _header_and_rows(grid, path)
    numbers = {kind: _column_of(kind, headings, path) for kind in _HEADINGS}
    texts = {
        column: grid.texts(grid.cells(rows, column))
        for column in range(len(headings))
        if column not in numbers.values()
    }
    species = [
        column for column, names in texts.items() if not set(names) <= {""} and _names_tips(finder, names)
    ]
    if len(species) < 2:
        seen = listed([name for names in texts.values() for name in names[:1] if name], 4)
        raise InputError(
            f"{path} has {len(species) or 'no'} column that names tips of the tree. {LAYOUT} Its first row has "
            f"{seen or 'no names'}; the tree has {listed(tree.tip_names, 3)}."
        )
    if unused := [
        headings[column] or f"column {column + 1}"
        for column in texts
        if column not in species and any(texts[column])
    ]:
        note(f"Not used from {path}: {listed(unused)}.")
    minima, maxima, fixed = _ages(grid, rows, numbers).T
    found = []
    for at, row in enumerate(rows.tolist()):
        names = [texts[column][at] for column in species if texts[column][at]]
        try:
            found.append(_from_row(names, minima[at], maxima[at], fixed[at]))
        except InputError as error:
            raise InputError(f"{path}, {grid.place([row])}: {error}") from None
    return found


def _names_tips(finder: TipFinder, names: list[str]) -> bool:
    return bool((finder.locate(names) >= 0).any())


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"[(\[].*", "", heading).lower()))


def _header_and_rows(grid: Grid, path: str | Path) -> tuple[list[str], Ints]:
    filled = np.flatnonzero(grid.filled)
    for at, header in enumerate(filled[:50].tolist()):
        headings = grid.row(header)
        if grid.filled[header] > 2 and any(
            each.fullmatch(_words(text)) for each in _HEADINGS.values() for text in headings
        ):
            rows = filled[at + 1 :]
            break
    else:
        raise InputError(f"{path} has no header for calibrations. {LAYOUT}")
    is_remark = np.array([text.startswith("#") for text in grid.texts(grid.cells(rows, 0))], dtype=bool)
    if len(skipped := np.r_[filled[:at], rows[is_remark]]):
        note(f"Skipped the text on {grid.place(skipped)} of {path}.")
    if not len(rows := rows[~is_remark]):
        raise InputError(f"{path} has no calibrations below its header.")
    # A short row does not show which of its ages is missing.
    last = max(
        column
        for column, text in enumerate(headings)
        if any(each.fullmatch(_words(text)) for each in _HEADINGS.values())
    )
    if (ragged := grid.filled_past(rows, len(headings)) | (grid.widths[rows] <= last)).any():
        raise InputError(
            f"In {path}, {grid.place(rows[ragged][:1])} has {grid.widths[rows[ragged][0]]} fields and the header has "
            f"{len(headings)}. Give each row every field, with NA for an age that is not known, and start a remark with #."
        )
    return headings, rows


def _column_of(kind: str, headings: list[str], path: str | Path) -> int:
    """-1 if there is none."""
    columns = [
        column for column, heading in enumerate(headings) if _HEADINGS[kind].fullmatch(_words(heading))
    ]
    if len(columns) > 1:
        raise InputError(
            f"Several columns of {path} could hold the {kind}: {listed([headings[at] for at in columns])}."
        )
    return columns[0] if columns else -1


def _ages(grid: Grid, rows: Ints, columns: dict[str, int]) -> np.ndarray:
    table = read_columns(
        grid, grid.cells(rows[:, None], np.array([*columns.values()])), None, ["Inf", "inf"], ()
    )
    table = table.set_axis([f"The {kind}" for kind in columns], axis=1).set_axis(
        [grid.place([row]) for row in rows]
    )
    return np.column_stack([as_numbers(table[name], np.arange(len(rows))) for name in table])


def _from_row(names: list[str], minimum: float, maximum: float, fixed: float) -> Calibration:
    if len(names) < 2:
        raise InputError("A calibration needs two species. Start a remark with #.")
    if np.isnan(fixed):
        return calibration(names, (minimum, maximum))
    if not np.isnan([minimum, maximum]).all():
        raise InputError("Give either a fixed age, or a minimum and a maximum.")
    return calibration(names, fixed)


def read_tip_column(path: str | Path, tree: Tree, kind: str) -> pd.Series:
    """The tips' ages or dates: a table's only column beside the species, or the one headed by `kind`."""
    table = read_traits(path, tree)
    columns = (
        [name for name in table if _words(name) == kind]
        or [name for name in table if kind in _words(name).split()]
        or list(table)
    )
    if len(columns) != 1:
        raise InputError(
            f"{path} needs one column headed {kind}, and has {listed(columns) or 'only species'}."
        )
    return table[columns[0]]
