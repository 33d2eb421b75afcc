"""Trait tables."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.errors import InputError, listed, note, repeats, require_choice
from cladence.data.individuals import Traits
from cladence.data.matching import row_names
from cladence.data.names import MOST_MISSES, TipFinder, lookalike_categories, refuse_repeats, suffix_advice
from cladence.data.synonyms import SynonymFinder
from cladence.io.cell_values import read_columns
from cladence.io.grid import ANY_GAP, SEPARATORS, Grid
from cladence.io.layout import Layout, count_species, find_layout, heading_or_number
from cladence.io.long_tables import Body, widened
from cladence.io.name_tables import as_synonyms
from cladence.io.table_files import first_lines, read_table_file
from cladence.text.spans import BLANK, WHOLE
from cladence.tree.foreign import as_tree

MOST_CATEGORIES = 100


def read_traits(
    path: str | Path,
    tree: Any,
    *,
    species_column: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    missing: Collection[str | float] = (),
    not_missing: Collection[str | float] = (),
    ignore_suffixes: bool = False,
    synonyms: Any = None,
    trait_column: str | None = None,
    value_column: str | None = None,
    individuals: bool = False,
) -> pd.DataFrame:
    """Read a table of traits from a text file or a workbook, indexed by species as the tree spells them.

    The separator, the header and the species column are found by matching the tips. Species that are
    not in the tree stay in the table, for each analysis to report. A cell that cannot be read in a
    column of numbers stops only an analysis that uses that column. A long table, with a row for each
    trait and species, is given a column for each trait.

    Args:
        path: CSV, TSV or other delimited text, which may be compressed, or an xlsx, xls or ods workbook.
        tree: The tree whose tips name the species.
        species_column: The heading of the column that holds the species.
        header_line: The line or row that holds the headings, counting from 1.
        sheet: The name of a workbook's sheet.
        decimal: "." or ",", for a file that does not settle what 1,234 means.
        missing: Further spellings of a missing value, such as -999.
        not_missing: Spellings that only look like one, such as NA for North America.
        ignore_suffixes: Match names that differ in a suffix, such as _ott123, _FAMILY_ORDER or a voucher.
        synonyms: Pairs of names that are one species, as for `apply_synonyms`.
        trait_column: In a long table, the heading of the column that names the traits.
        value_column: In a long table, the heading of the column of their values.
        individuals: Allow a species to have several rows, which `species_means` can average.

    Returns:
        A DataFrame with a column for each trait.

    Unsuitable: For a table with species across the top, which must be transposed first.

    Example:
        >>> cladence.read_traits("traits.csv", tree).shape
        (90, 8)
    """
    if decimal is not None:
        require_choice("decimal", decimal, [".", ","])
    finder = TipFinder(as_tree(tree), ignore_suffixes)
    if synonyms is not None:
        finder = SynonymFinder(finder.tree, ignore_suffixes, as_synonyms(synonyms))
    grid = read_grid(path, finder, sheet)
    layout = find_layout(grid, finder, species_column, header_line)
    species, columns = _species(layout, finder), _trait_columns(grid, layout)
    cells = grid.cells(layout.rows[:, None], np.array(list(columns), dtype=np.int64))
    body = Body(list(columns.values()), cells, np.arange(len(cells)))
    body = widened(grid, body, species, layout.tips >= 0, trait_column, value_column) or body
    if repeated := repeats([*body.names, layout.headings[layout.species]]):
        raise InputError(f"Two columns of the table are called {listed(repeated)}. Rename or remove one.")
    if not individuals:
        _refuse_repeated_species(grid, layout, body, finder)
    table = read_columns(grid, body.cells, decimal, _spellings(missing), _spellings(not_missing))
    table.columns, table.index = pd.Index(body.names, dtype=str), species[body.rows]
    _note_categories(table, grid, body)
    return table


def apply_synonyms(tree: Any, traits: Traits, synonyms: Any, *, individuals: bool = False) -> Traits:
    """A table that is already in memory, with the tree's names for the species that synonyms match.

    A name that matches a tip by itself is never changed, and one that is paired with two tips is refused.

    Args:
        tree: The tree whose tips name the species.
        traits: A Series or DataFrame indexed by species.
        synonyms: Pairs of names, each in either order: the path of a table with two columns, such a
            DataFrame, a dict, or a list of pairs. If there is a column "use", only rows that say yes count.
        individuals: Allow a species to have several rows. Otherwise two rows that become one are refused.

    Returns: The same kind of object, with the same rows. A note says what was renamed.

    Unsuitable: For chains of synonyms, which are not followed: pair each name with the tree's.

    Example:
        >>> size = traits["skull_length"].rename({"Homo_sapiens": "Human"})
        >>> "Homo_sapiens" in cladence.apply_synonyms(tree, size, {"Human": "Homo sapiens"})
        True
    """
    finder, names = SynonymFinder(as_tree(tree), False, as_synonyms(synonyms)), row_names(traits)
    tips = finder.locate(names)
    note(*finder.remarks(names, tips))
    if not individuals:
        refuse_repeats(names, tips, finder.tree, synonyms=True)
    return traits.set_axis(pd.Index(finder.respelt(names, tips), name=traits.index.name))


def _spellings(given: Collection[str | float]) -> set[str]:
    return {str(given)} if isinstance(given, str | int | float) else set(map(str, given))


def _refuse_repeated_species(grid: Grid, layout: Layout, body: Body, finder: TipFinder) -> None:
    names = layout.names if len(body.rows) == len(layout.rows) else [layout.names[row] for row in body.rows]
    refuse_repeats(
        names,
        layout.tips[body.rows],
        finder.tree,
        lambda rows: grid.place(layout.rows[body.rows[rows]]),
        synonyms=isinstance(finder, SynonymFinder),
    )


def read_grid(path: str | Path, finder: TipFinder, sheet: str | None) -> Grid:
    content = read_table_file(path, finder, sheet)
    if isinstance(content, dict):
        return _sheet_with_tips(content, finder)
    return Grid.from_text(content, _separator(content, finder))


def _sheet_with_tips(sheets: dict[str, Grid], finder: TipFinder) -> Grid:
    if len(sheets) == 1:
        return next(iter(sheets.values()))
    counts = {name: count_species(grid, finder, sample=False) for name, grid in sheets.items()}
    names = [name for name, count in counts.items() if count > 1]
    if len(names) != 1:
        raise InputError(
            f"{'Several' if names else 'No'} sheets name species of the tree: {listed(names or sheets)}. "
            "Choose one with the option sheet (--sheet)."
        )
    note(f"Read the sheet {names[0]}, the only one that names species of the tree.")
    return sheets[names[0]]


def _separator(text: str, finder: TipFinder) -> str:
    """The separator under which the first lines show most tips in one column, and then are most regular."""
    sample = first_lines(text)
    present = [mark for mark in SEPARATORS if mark in sample or (mark == ANY_GAP and "\t" in sample)]
    if len(present) < 2:
        return present[0] if present else ","
    scores = {mark: _score(sample, mark, finder) for mark in present}
    best = max(present, key=scores.__getitem__)
    if scores[best][2] < 1 and any(score[1:] == (True, 1) for score in scores.values()):
        # The mark that shows most tips may only be the start of a suffix, as in Bos_taurus|AY123.
        lenient = TipFinder(finder.tree, ignore_suffixes=True)
        return max(present, key=lambda mark: _score(sample, mark, lenient))
    return best


def _score(text: str, separator: str, finder: TipFinder) -> tuple[int, bool, float]:
    try:
        grid = Grid.from_text(text, separator)
    except InputError:
        return 0, False, 0.0
    widths = grid.widths[grid.filled > 0]
    if not len(widths):
        return 0, False, 0.0
    usual = np.bincount(widths).argmax()
    return count_species(grid, finder, sample=True), bool(usual > 1), float(np.mean(widths == usual))


def _trait_columns(grid: Grid, layout: Layout) -> dict[int, str]:
    """The name of each column to read. Those without a heading go if they are empty or are row numbers."""
    columns = {}
    for column, heading in enumerate(layout.headings):
        if column != layout.species and (heading or _holds_data(grid, layout, column)):
            columns[column] = heading_or_number(layout.headings, column)
    if unnamed := [name for column, name in columns.items() if not layout.headings[column]]:
        note(f"Some values have no heading above them, so they are called {listed(unnamed)}.")
    return columns


def _holds_data(grid: Grid, layout: Layout, column: int) -> bool:
    spellings = grid.spellings[grid.cells(layout.rows, column)]
    return bool((spellings != BLANK).any()) and not (column == 0 and (spellings == WHOLE).all())


def _note_categories(table: pd.DataFrame, grid: Grid, body: Body) -> None:
    for position, (name, dtype) in enumerate(table.dtypes.items()):
        levels = table[name].dropna().unique().tolist() if dtype.kind == "O" else []
        if not (0 < len(levels) <= MOST_CATEGORIES and all(type(level) is str for level in levels)):
            continue
        note(lookalike_categories(str(name), levels))
        are_codes = all(len(level) == 2 and level.isupper() for level in levels)
        if are_codes and "NA" in grid.texts(body.cells[table[name].isna().to_numpy(), position]):
            note(
                f"NA in {name} was read as missing. If it is a category like {listed(levels, 3)}, "
                "keep it with the option not_missing (--not-missing NA)."
            )


def _species(layout: Layout, finder: TipFinder) -> pd.Index:
    note(*finder.remarks(layout.names, layout.tips))
    if not finder.ignore_suffixes and (layout.tips < 0).any():
        has_row = np.bincount(layout.tips[layout.tips >= 0], minlength=finder.tree.n_tips) > 0
        names = [layout.names[row] for row in np.flatnonzero(layout.tips < 0)[:MOST_MISSES].tolist()]
        note(suffix_advice(names, finder.tree.labels[finder.tree.tips[~has_row]].tolist()))
    return pd.Index(finder.respelt(layout.names, layout.tips), name="species")
