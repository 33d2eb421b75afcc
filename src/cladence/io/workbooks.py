"""Spreadsheet files, read by python-calamine."""

import io
import zipfile
import zlib
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np

from cladence import limits
from cladence.base.errors import InputError, listed
from cladence.data.names import NameFinder
from cladence.io import ods
from cladence.io.grid import STORED, Grid
from cladence.io.workbook_sizes import survey
from cladence.text import spans
from cladence.text.digits import format_floats

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Rows = list[list[Any]]


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_sheets(data: bytes, path: str | Path, wanted: str | None, finder: NameFinder) -> dict[str, Grid]:
    """The sheet that is `wanted`, or else all of them, by name."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        may_have_merged, merged_in_ods = survey(data) if data.startswith(_ZIP) else (True, [])
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"The workbook has no sheet called {wanted}. It has {listed(book.sheet_names)}.")
        in_ods, grids = dict(zip(book.sheet_names, merged_in_ods, strict=False)), {}
        for name in [wanted] if wanted else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=may_have_merged)
            merged = sheet.merged_cell_ranges if may_have_merged else in_ods.get(name, [])
            grids[name] = _grid(_filled(sheet.to_python(skip_empty_area=False), merged, finder))
        return grids
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError) as error:
        raise InputError(
            f"Cannot read {path} as a workbook ({error}). If it is an archive, unzip it."
        ) from None


def _filled(rows: Rows, merged: list[ods.Merged], finder: NameFinder) -> Rows:
    """Give each merged cell its range's value. A title or a species that spans columns stays in the first."""
    cells = text = 0
    for (top, left), (bottom, right) in merged:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value, below = rows[top][left], rows[top : bottom + 1]
        spans_traits = right > left and (finder.locate(list(map(_text, rows[top][:left]))) >= 0).any()
        width = min(right + 1, len(rows[top])) - left if spans_traits else 1
        cells, text = cells + len(below) * width + left, text + len(below) * width * len(str(value))
        limits.require_within(cells, limits.MAX_SHEET_CELLS, "merged cells in a sheet")
        limits.require_within(text, limits.MAX_WORKBOOK_TEXT_BYTES, "bytes of text in the workbook's cells")
        for row in below:
            row[left : left + width] = [value] * width
    return rows


def _grid(rows: Rows) -> Grid:
    """A number cell has no decimal mark to doubt, whatever the text beside it looks like."""
    rows = [row if row.count("") < len(row) else [""] for row in rows] or [[""]]
    cells = np.fromiter(chain.from_iterable(rows), dtype=object)
    is_number = np.fromiter(map(isinstance, cells.tolist(), repeat(float)), dtype=bool)
    numbers = ",".join([*format_floats(cells[is_number]), ""]).replace(".0,", ",")
    cells[is_number] = np.array(numbers.split(",")[:-1], dtype=object)
    cells[~is_number] = np.fromiter(map(_text, cells[~is_number].tolist()), dtype=object)
    texts = iter(cells.tolist())
    grid = Grid.from_rows(list(islice(texts, len(row))) for row in rows)
    grid.spellings[np.r_[is_number, False] & (grid.spellings > spans.WHOLE)] = STORED
    return grid


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(cell).replace("\0", " ").replace("\x1e", " ").replace("\x1f", " ")
