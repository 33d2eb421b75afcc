"""From the file of any table to its text or its sheets."""

import re
from pathlib import Path

from cladence import limits
from cladence.base.errors import InputError
from cladence.data.names import NameFinder
from cladence.io.grid import Grid
from cladence.io.text import decode, read_blocks
from cladence.io.workbooks import is_workbook, read_sheets

SAMPLE_CHARACTERS, FEWEST_SAMPLE_LINES = 20_000, 8
# Separators and white space, and the other half of each in UTF-16.
_FILLER = b' \t\r\n,;|"\0'
_EXCEL_HINT = re.compile(r'"?sep=([;,|\t])"?[;,\t]*(?=\n)', re.I)
_TREE_START = re.compile(r"\s*(#nexus|(\[[^\]]*\]\s*)*\((\s*\(|[^\n]{0,200}?:[\d\[]|[^\n]*\);))", re.I)


def read_table_file(path: str | Path, finder: NameFinder, sheet: str | None = None) -> str | dict[str, Grid]:
    """A workbook's sheets, or text whose separator is yet to be found. Text that states it is one sheet."""
    data = _read_bytes(path)
    if is_workbook(data):
        return read_sheets(data, path, sheet, finder)
    if sheet is not None:
        raise InputError(f"The file {path} is not a workbook, so it has no sheet called {sheet}.")
    text = _without_empty_end(decode(data, path))
    if _TREE_START.match(text[:SAMPLE_CHARACTERS]):
        raise InputError(f"The file {path} holds a tree, not a table: the arguments may be swapped.")
    if hint := _EXCEL_HINT.match(text):
        return {"": Grid.from_text(text[hint.end() :], hint[1])}
    return text


def _read_bytes(path: str | Path) -> bytes:
    """A table's content. Blank lines compress a thousandfold, so they are counted as they arrive."""
    blocks, lines, blank = [], 0, 0
    for block in read_blocks(path, limits.MAX_FILE_BYTES):
        blocks.append(block)
        sample = block[::101]
        if 100 * len(sample.translate(None, _FILLER)) < len(sample):
            blank += len(block)
        lines += block.count(b"\n") or block.count(b"\r")
        limits.require_within(lines, limits.MAX_TABLE_LINES, "lines in the table")
        limits.require_within(blank, limits.MAX_BLANK_BYTES, "bytes of empty cells and spaces in the table")
    return b"".join(blocks)


def _without_empty_end(text: str) -> str:
    """A spreadsheet may save a million empty rows below a table."""
    end = text.find("\n", len(text.rstrip(" \t\n,;|"))) + 1
    return text[:end] if end else text


def first_lines(text: str) -> str:
    """Enough of a text to find its separator."""
    end = 0
    for _ in range(FEWEST_SAMPLE_LINES):
        end = text.find("\n", end) + 1 or len(text)
    end = max(end, text.rfind("\n", 0, SAMPLE_CHARACTERS))
    if end + SAMPLE_CHARACTERS >= len(text):
        return text
    # Stop outside any quoted cell that spans lines.
    return text[:end] + '"' * (text.count('"', 0, end) % 2)
