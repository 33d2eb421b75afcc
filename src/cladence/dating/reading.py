"""Calibrations and the ages of tips, as users write them in tables and on the command line."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed, note
from cladence.data.names import TipFinder
from cladence.data.synonyms import SynonymFinder, Synonyms
from cladence.dating.bounds import Age, Calibration, calibration
from cladence.io.cell_values import read_columns
from cladence.io.grid import Grid
from cladence.io.layout import heading_or_number
from cladence.io.tables import read_grid, read_traits
from cladence.tree import Tree

MOST_TITLE_ROWS = 50
LAYOUT = "It needs two columns of species, and columns headed min and max, or age."
# A heading's words, less any unit in brackets.
_HEADINGS = {
    "minimum": re.compile(r"(age )?(min|minimum|lower|youngest)( age| bound)?( ma| mya| myr)?"),
    "maximum": re.compile(r"(age )?(max|maximum|upper|oldest)( age| bound)?( ma| mya| myr)?"),
    "age": re.compile(r"(fixed )?age( ma| mya| myr)?"),
}
_UNITS = {size: rf"\b{size}(a|ya|yr)\b" for size in "kmg"}
_NOT_EXACT = re.compile(
    r"((hard|soft) )?(min|minimum|max|maximum|lower|upper)( age| bound)?"
    r"|(age )?(sd|se|sigma|stdev|std dev|error)|(log ?)?normal|exponential|gamma"
)
_TIP_HEADINGS = {"age": r"\bages?\b", "date": r"date|\byear\b"}
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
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


def read_calibrations(path: str | Path, tree: Tree, synonyms: Synonyms | None = None) -> list[Calibration]:
    """A table with a row for each calibration: two species, and `min` and `max` or a fixed `age`."""
    finder = TipFinder(tree) if synonyms is None else SynonymFinder(tree, False, synonyms)
    grid = read_grid(path, finder, None)
    headings, rows = _header_and_rows(grid, path)
    columns = {kind: _column_of(kind, headings, path) for kind in _HEADINGS}
    _refuse_ragged(grid, rows, len(headings), max(columns.values()), path)
    others = {
        column: grid.texts(grid.cells(rows, column))
        for column in range(len(headings))
        if column not in columns.values()
    }
    _refuse_unclear(headings, columns, others, path)
    species = zip(*_species_columns(others, headings, finder, path), strict=True)
    found = []
    for row, names, ages in zip(rows.tolist(), species, _ages(grid, rows, columns, path), strict=True):
        try:
            found.append(_from_row([name for name in names if name], *ages))
        except InputError as error:
            raise InputError(f"{path}, {grid.place([row])}: {error}") from None
    return found


def _refuse_unclear(
    headings: list[str], columns: dict[str, int], others: dict[int, list[str]], path: str | Path
) -> None:
    """Ages in two units, or single ages that another column says are not exact."""
    ages = [headings[column] for column in columns.values() if column >= 0]
    units = {unit for each in ages for unit, spelling in _UNITS.items() if re.search(spelling, each, re.I)}
    if len(units) > 1:
        raise InputError(f"The ages in {path} are in different units: {listed(ages)}. Give them all in one.")
    for column, cells in others.items() if columns["age"] >= 0 else ():
        if any(_NOT_EXACT.fullmatch(_words(text)) for text in (headings[column], *cells)):
            raise InputError(
                f"In {path}, {heading_or_number(headings, column)} says that the ages are not exact, but a "
                "column headed age fixes them. Give the limits in columns headed min and max."
            )


def _species_columns(
    texts: dict[int, list[str]], headings: list[str], finder: TipFinder, path: str | Path
) -> list[list[str]]:
    species = [column for column, names in texts.items() if (finder.locate(names) >= 0).any()]
    if len(species) < 2:
        seen = listed([names[0] for names in texts.values() if names[0]], 4) or "no names"
        raise InputError(
            f"{path} has {'only one' if species else 'no'} column that names tips of the tree. {LAYOUT} "
            f"Its first row has {seen}; the tree has {listed(finder.known, 3)}."
        )
    if unused := [column for column, cells in texts.items() if column not in species and any(cells)]:
        note(f"Not used from {path}: {listed([heading_or_number(headings, each) for each in unused])}.")
    return [texts[column] for column in species]


def _words(heading: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"[(\[].*", "", heading).lower()))


def _header_and_rows(grid: Grid, path: str | Path) -> tuple[list[str], Ints]:
    filled = np.flatnonzero(grid.filled)
    header = next((row for row in filled[:MOST_TITLE_ROWS].tolist() if _is_header(grid.row(row))), None)
    if header is None:
        raise InputError(f"{path} has no header for calibrations. {LAYOUT}")
    is_remark = np.array([text.startswith("#") for text in grid.texts(grid.cells(filled, 0))])
    is_data = (filled > header) & ~is_remark
    if len(skipped := filled[~is_data & (filled != header)]):
        note(f"Skipped the text on {grid.place(skipped)} of {path}.")
    if not is_data.any():
        raise InputError(f"{path} has no calibrations below its header.")
    return grid.row(header), filled[is_data]


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 2 and any(
        each.fullmatch(_words(cell)) for each in _HEADINGS.values() for cell in cells
    )


def _refuse_ragged(grid: Grid, rows: Ints, width: int, last_age: int, path: str | Path) -> None:
    """A short row does not show which of its ages is missing."""
    if len(ragged := rows[grid.filled_past(rows, width) | (grid.widths[rows] <= last_age)]):
        raise InputError(
            f"In {path}, {grid.place(ragged[:1])} has {grid.widths[ragged[0]]} fields and the header has "
            f"{width}. Give each row every field, with NA for an unknown age, and start a remark with #."
        )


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


def _ages(grid: Grid, rows: Ints, columns: dict[str, int], path: str | Path) -> Floats:
    """A row of minimum, maximum and fixed age for each row; NaN where there is none."""
    cells = grid.cells(rows[:, None], np.array([*columns.values()]))
    unlimited = np.array([text.lower() == "inf" for text in grid.texts(cells[:, 1])])
    cells[unlimited, 1] = grid.no_cell
    ages = read_columns(grid, cells, None, (), ()).to_numpy(dtype=object)
    for (row, _), cell in np.ndenumerate(ages):
        if isinstance(cell, str):
            raise InputError(
                f"{path}, {grid.place(rows[row : row + 1])}: {cell} is not clearly an age. "
                "Write a plain number, such as 6.5 or 1200, or leave the cell empty."
            )
    return np.where(pd.isna(ages), np.nan, ages).astype(float)


def _from_row(names: list[str], minimum: float, maximum: float, fixed: float) -> Calibration:
    if len(names) < 2:
        raise InputError("A calibration needs two species. Start a remark with #.")
    if np.isnan(fixed):
        return calibration(names, (minimum, maximum))
    if not np.isnan([minimum, maximum]).all():
        raise InputError("Give either a fixed age, or a minimum and a maximum.")
    return calibration(names, fixed)


def read_tip_column(path: str | Path, tree: Tree, kind: str, synonyms: Synonyms | None = None) -> pd.Series:
    """The tips' ages or dates: a table's only column beside the species, or the one headed by `kind`."""
    table = read_traits(path, tree, synonyms=synonyms)
    exact = [name for name in table if _words(name) == kind]
    columns = exact or [name for name in table if re.search(_TIP_HEADINGS[kind], _words(name))] or list(table)
    if len(columns) != 1:
        raise InputError(
            f"{path} needs one column headed {kind}, and has {listed(columns) or 'only species'}."
        )
    return table[columns[0]]
