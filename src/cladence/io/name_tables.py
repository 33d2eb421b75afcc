"""Tables of names: pairs, as for synonyms and renaming, and lists."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.counts import counted
from cladence.base.errors import InputError, listed, note
from cladence.data.names import NameFinder, cased_alike
from cladence.data.synonyms import Synonyms
from cladence.io.grid import SEPARATORS, Grid
from cladence.io.table_files import first_lines, read_table_file

Pairs = list[tuple[str, str]]
# Each row's place and its cells.
Rows = list[tuple[str, list[str]]]

USE, UNDECIDED = "use", "?"
YES, NO = {"yes", "y", "true", "1"}, {"no", "n", "false", "0"}
MOST_TITLE_ROWS, MOST_COLUMNS = 20, 20
_BLANK = {"", "NA", "N/A", "#N/A", "?", "-"}
_REMARKS = re.compile(r"(reason|note|comment|remark|source|reference|author)s?|authority").fullmatch
_NAMES = re.compile(
    r"(?:[\W_]*+(?:species|tax(?:on|a)|name|synonym|tip|label|tree|table|data|trait|accepted|valid|current|old"
    r"|new|original|correct|scientific|phylogeny|from|to|in)s?)++\W*"
).fullmatch
_BINOMIAL = re.compile(r'"?[A-Z][a-z]+ [a-z-]+"?').fullmatch


def as_synonyms(given: Any) -> Synonyms:
    """From a file, a mapping, a DataFrame of two columns, or pairs."""
    return given if isinstance(given, Synonyms) else Synonyms(name_pairs(given))


def name_pairs(given: Any) -> Pairs:
    """The pairs of names in a file, a mapping, a DataFrame or a list.

    If there is a column called "use", only the rows that say yes in it count.
    """
    if isinstance(given, str | os.PathLike):
        return _pairs(*_below_header(_file_rows(Path(given)), str(given)), str(given), may_be_pair=True)
    if isinstance(given, pd.DataFrame):
        table = given.reset_index() if given.index.name is not None else given
        return _pairs(_text_rows(table.to_numpy(dtype=object)), list(map(str, table)), "the table of names")
    pairs = list(given.items()) if isinstance(given, Mapping | pd.Series) else given
    if not isinstance(pairs, list | tuple) or not all(_is_pair(pair) for pair in pairs):
        raise InputError(
            "Give pairs of names as a file, a dict, a DataFrame of two columns or a list of pairs."
        )
    return _pairs(_text_rows(pairs), ["old", "new"], "the pairs of names")


def _is_pair(pair: Any) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and all(map(pd.api.types.is_scalar, pair))


def _text_rows(rows: Any) -> Rows:
    return [
        (f"row {number}", ["" if pd.isna(cell) else str(cell).strip() for cell in row])
        for number, row in enumerate(rows, 1)
    ]


def _file_rows(path: Path) -> Rows:
    content = read_table_file(path, NameFinder(()))
    grid = _only_sheet(content, path) if isinstance(content, dict) else _split(content)
    rows = np.flatnonzero(grid.filled)
    if len(wide := rows[grid.filled_past(rows, MOST_COLUMNS)]):
        raise InputError(f"{path} must have two columns of names, and {grid.place(wide[:1])} has far more.")
    width = min(int(grid.widths.max()), MOST_COLUMNS)
    texts = grid.texts(grid.cells(rows[:, None], np.arange(width)).ravel())
    return [
        (f"{grid.unit} {line}", texts[number * width : (number + 1) * width])
        for number, line in enumerate(grid.lines[rows].tolist())
    ]


def _only_sheet(sheets: dict[str, Grid], path: Path) -> Grid:
    names = [name for name, grid in sheets.items() if grid.filled.any()]
    chosen = [name for name in names if name.casefold().startswith("synonym")] or names
    if len(chosen) != 1:
        raise InputError(
            f"{path} must have one sheet of names, or one called synonyms. It has {listed(names) or 'none'}."
        )
    return sheets[chosen[0]]


def _split(text: str) -> Grid:
    """At the first separator that most lines have. Names hold spaces, and authors' names commas."""
    sample = re.sub(r'"[^"]*"', '""', first_lines(text))
    lines = [line.strip(" ") for line in sample.split("\n") if line.strip() and not line.startswith("#")]
    counts = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    usual = [mark for mark in SEPARATORS if 2 * counts[mark] > len(lines)]
    marks = [mark for mark in (*usual, *SEPARATORS) if counts[mark] and " " not in mark]
    is_list = 2 * sum(bool(_BINOMIAL(line)) for line in lines) > len(lines)
    return Grid.from_text(text, [*marks, *([] if is_list else usual), ","][0])


def _pairs(rows: Rows, headings: list[str], source: str, *, may_be_pair: bool = False) -> Pairs:
    keys = cased_alike(headings)
    first, second = _name_columns(rows, keys, source)
    if USE in keys:
        rows = _approved(rows, keys.index(USE), source)
    elif (
        may_be_pair
        and headings[first]
        and headings[second]
        and not (_NAMES(keys[first]) and _NAMES(keys[second]))
    ):
        # To take a header for a pair does no harm, and the reverse would lose one.
        rows = [("", headings), *rows]
    pairs = [(cells[first], cells[second]) for _, cells in rows]
    whole = [_BLANK.isdisjoint(pair) for pair in pairs]
    if lone := [place for (place, _), is_whole in zip(rows, whole, strict=True) if not is_whole]:
        note(f"Skipped {listed(lone, 5)} of {source}, without two names.")
    return [pair for pair, is_whole in zip(pairs, whole, strict=True) if is_whole]


def _below_header(rows: Rows, source: str) -> tuple[Rows, list[str]]:
    """The rows of data and the headings, which are blank if the file has none."""
    start = _header_end([list(filter(None, cased_alike(cells))) for _, cells in rows[:MOST_TITLE_ROWS]])
    if start > 1:
        note(f"Skipped the text above {rows[start - 1][0]} of {source}.")
    headings = rows[start - 1][1] if start else [""] * (len(rows[0][1]) if rows else 0)
    rows = [row for row in rows[start:] if not row[1][0].startswith("#")]
    # R's write.table gives row names no heading.
    if start and not headings[-1] and rows and all(cells[0].isdecimal() and cells[-1] for _, cells in rows):
        headings = ["", *headings[:-1]]
    return rows, headings


def _header_end(opening: list[list[str]]) -> int:
    """How many rows are titles and a header: the row with "use", or else the first with two cells."""
    for number, words in enumerate(opening, 1):
        if USE in words:
            return number
    for number, words in enumerate(opening, 1):
        if len(words) > 1 and (all(map(_NAMES, words)) or not words[0].startswith("#")):
            return number if not any(map(str.isdecimal, words)) else 0
    return 0


def _name_columns(rows: Rows, headings: list[str], source: str) -> list[int]:
    columns = [
        column
        for column, heading in enumerate(headings)
        if heading != USE and not _REMARKS(heading) and (heading or any(cells[column] for _, cells in rows))
    ]
    if len(columns) == 3 and not headings[0] and all(cells[0].isdecimal() for _, cells in rows):
        del columns[0]
    if len(columns) == 2:
        return columns
    place, cells = max(rows or [("its first row", headings)], key=lambda row: sum(map(bool, row[1])))
    shown = listed(list(filter(None, cells)), 6) or "none"
    raise InputError(
        f"{source} must have two columns of names, but {place} has {shown}. "
        "Further columns need a heading such as notes or source, and a name with a comma needs quotes."
    )


def _approved(rows: Rows, column: int, source: str) -> Rows:
    answers = [cells[column].casefold() for _, cells in rows]
    for (place, _), answer in zip(rows, answers, strict=True):
        if answer not in YES | NO | {"", "na", UNDECIDED}:
            raise InputError(f"The column {USE} must say yes or no, but {place} of {source} has {answer}.")
    if undecided := sum(answer not in YES | NO for answer in answers):
        note(
            f"Left out {counted(undecided, 'row')} of {source}, with neither yes nor no in the column {USE}."
        )
    return [row for row, answer in zip(rows, answers, strict=True) if answer in YES]


def name_list(path: str | Path, finder: NameFinder) -> list[str]:
    """The names in a list or a table: those of the column, or the only row, in which `finder` knows most."""
    content = read_table_file(path, finder)
    grids = content.values() if isinstance(content, dict) else _splits(content)
    located = ((finder.locate(names), names) for grid in grids for names in _lists(grid))
    found, names = max(located, key=lambda each: np.count_nonzero(each[0] >= 0), default=(np.empty(0), []))
    if not (found >= 0).any():
        raise InputError(f"{path} names no tip of the tree, which has {listed(finder.known[:3])} and so on.")
    return names[1:] if found[0] < 0 and _NAMES(names[0].casefold()) else names


def _splits(text: str) -> Iterator[Grid]:
    for mark in SEPARATORS:
        if mark == "\t" or mark in text:
            with suppress(InputError):
                yield Grid.from_text(text, mark)


def _lists(grid: Grid) -> Iterator[list[str]]:
    rows = np.flatnonzero(grid.filled)
    lists = (
        [grid.row(rows[0])]
        if len(rows) == 1
        else (grid.texts(grid.cells(rows, column)) for column in range(min(grid.widths.max(), MOST_COLUMNS)))
    )
    return ([name for name in names if name] for names in lists)
