"""The one place where species in a table are matched to tips by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.errors import InputError, listed, note
from cladence.data.diagnosis import (
    discreteness,
    is_computable,
    log_advice,
    needs_log,
    require_computable_lengths,
    too_extreme,
)
from cladence.data.imputed import measured_only
from cladence.data.names import (
    MOST_CANDIDATES,
    MOST_MISSES,
    TipFinder,
    locate,
    no_common_names,
    refuse_repeats,
)
from cladence.data.suggestions import GENUS, suggest
from cladence.data.unreadable import Unreadable
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

NOT_IN_TABLE = "in the tree but not in the table"
NOT_IN_TREE = "in the table but not in the tree"
NO_VALUE = "missing a value"


@dataclass(frozen=True, eq=False)
class Matching:
    """Which species an analysis used.

    Attributes:
        tree: The tree, pruned to the species used.
        rows: For each of its tips, the position of its row in the table (the first, with individuals).
        dropped: The names of the species left out, by reason.
        row_tips: For each row of the table, the position of its tip; -1 if the row is not used.
        remarks: Sentences on names that differ in case or look misspelt, and on individuals left out.
    """

    tree: Tree
    rows: Ints
    dropped: Mapping[str, tuple[str, ...]]
    row_tips: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    remarks: tuple[str, ...] = ()

    def notes(self) -> list[str]:
        """One sentence for each reason that species were dropped, and then the remarks."""
        drops = [
            f"Dropped {len(names):,} species {reason}: {listed(names)}."
            for reason, names in self.dropped.items()
        ]
        return [*drops, *self.remarks]

    def rooted_as(self, given: Tree) -> Tree:
        """The tree of the species used, under the root of the tree that was `given` to be matched."""
        if self.tree is given:
            return given
        return given.keep_tips(given.tip_index.isin(self.tree.tip_index), keep_root=True)

    def to_frame(self) -> pd.DataFrame:
        """Every dropped species, with the reason."""
        rows = [(name, reason) for reason, names in self.dropped.items() for name in names]
        return pd.DataFrame(rows, columns=["species", "reason"]).set_index("species")


def match_species(
    tree: Any, data: pd.Series | pd.DataFrame, *, minimum: int = 3, individuals: bool = False
) -> Matching:
    """Match rows to tips by name, and note all that is dropped.

    Pass only the columns in use: a missing value in any of them drops the row. A species may have
    several rows only if they are `individuals`.
    """
    matching = match_quietly(tree, data, minimum=minimum, individuals=individuals)
    note(*matching.notes())
    return matching


def match_quietly(
    tree: Any, data: pd.Series | pd.DataFrame, *, minimum: int = 3, individuals: bool = False
) -> Matching:
    """As `match_species`, for a caller that reports `Matching.notes` itself."""
    tree, names = as_tree(tree), row_names(data)
    finder = TipFinder(tree)
    tips = finder.locate(names)
    located, remarks = tips >= 0, finder.remarks(names, tips)
    if not located.any():
        raise no_common_names(names, tree)
    rows_of_tip = np.bincount(tips[located], minlength=tree.n_tips)
    if not individuals and np.count_nonzero(rows_of_tip) < len(names):
        refuse_repeats(names, tips, tree)
    missing = _lacks_value(measured_only(data))
    used = np.flatnonzero(located & ~missing)
    rows = np.full(tree.n_tips, -1)
    rows[tips[used[::-1]]] = used[::-1]
    kept = rows >= 0
    _require_species(tree, kept, minimum)
    if len(used) == len(names) and kept.all():
        return Matching(tree, rows, {}, tips, remarks)
    dropped = _dropped(tree, names, ~located, rows_of_tip == 0, ~kept)
    remarks += _suggestions(dropped)
    if len(spare := np.flatnonzero(located & missing & kept[tips])):
        species = listed(dict.fromkeys(names[row] for row in spare))
        remarks += (f"Dropped {len(spare):,} individuals {NO_VALUE}, of {species}.",)
    row_tips = np.full(len(names), -1)
    row_tips[used] = (np.cumsum(kept) - 1)[tips[used]]
    return Matching(tree.keep_tips(kept), rows[kept], dropped, row_tips, remarks)


def align(*columns: pd.Series) -> pd.DataFrame:
    """Columns indexed by species side by side, however each spells the names, ready to be matched.

    The first column's rows come first, and each species keeps its first spelling. Columns of one table
    are joined row by row; of any others, one that has a species twice is refused.
    """
    for column in columns:
        _require_series(column)
    columns = tuple(map(measured_only, columns))
    headings = [trait_name(column) for column in columns]
    if all(column.index.equals(columns[0].index) for column in columns):
        return pd.concat(columns, axis=1, keys=headings)
    species, placed = pd.Index([], dtype=object, name="species"), []
    for column in columns:
        names = np.array(row_names(column), dtype=object)
        rows, remarks = locate(names.tolist(), tuple(species))
        note(*remarks)
        spelt = names.copy()
        spelt[rows >= 0] = species[rows[rows >= 0]]
        placed.append(column.set_axis(pd.Index(spelt, dtype=object)))
        if (repeated := placed[-1].index.duplicated(keep=False)).any():
            twice = listed(dict.fromkeys(names[repeated]))
            raise InputError(f"These species occur more than once in {trait_name(column)}: {twice}.")
        species = species.append(placed[-1].index[rows < 0]).rename("species")
    return pd.concat([column.reindex(species) for column in placed], axis=1, keys=headings)


def _require_series(column: Any) -> None:
    if not isinstance(column, pd.Series):
        raise InputError(f"A trait must be a pandas Series indexed by species, not {type(column).__name__}.")


def row_names(data: pd.Series | pd.DataFrame) -> tuple[str, ...]:
    if not isinstance(data, pd.Series | pd.DataFrame):
        raise InputError(
            f"Traits must be a pandas Series or DataFrame indexed by species, not {type(data).__name__}."
        )
    # Row numbers would otherwise be matched, by accident, to tips called 1, 2, 3.
    if isinstance(data.index, pd.RangeIndex) and data.index.start == 0 and data.index.name is None:
        raise InputError(
            "The traits are indexed by row number, so they have no names in common with the tree. "
            "Index them by species, as table.set_index('species') does."
        )
    names = np.asarray(data.index)
    is_text = pd.api.types.infer_dtype(names, skipna=False) == "string"
    return tuple(names.tolist() if is_text else map(str, names.tolist()))


def _lacks_value(data: pd.Series | pd.DataFrame) -> Bools:
    missing = pd.isna(data.to_numpy())
    return np.asarray(missing if missing.ndim == 1 else missing.any(axis=1))


def _require_species(tree: Tree, kept: Bools, minimum: int) -> None:
    count = np.count_nonzero(kept)
    if count < max(minimum, 1):
        have = f" ({listed(tree.tip_index[kept])})" if count else ""
        raise InputError(f"Too few species: {count} have a tip and a value{have}, and this needs {minimum}.")


def _dropped(
    tree: Tree, names: Sequence[str], has_no_tip: Bools, has_no_row: Bools, is_unused: Bools
) -> dict[str, tuple[str, ...]]:
    reasons = {
        NOT_IN_TABLE: tuple(tree.labels[tree.tips[has_no_row]].tolist()),
        NOT_IN_TREE: tuple(dict.fromkeys(names[row] for row in np.flatnonzero(has_no_tip).tolist())),
        NO_VALUE: tuple(tree.labels[tree.tips[is_unused & ~has_no_row]].tolist()),
    }
    return {reason: species for reason, species in reasons.items() if species}


def _suggestions(dropped: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    sides = (frozenset(dropped.get(side, ())[:MOST_CANDIDATES]) for side in (NOT_IN_TREE, NOT_IN_TABLE))
    return _hint(*sides) if NOT_IN_TREE in dropped else ()


@lru_cache(maxsize=1)
def _hint(row_names: frozenset[str], tip_names: frozenset[str]) -> tuple[str, ...]:
    """Each tree of a sample leaves the same names over. A hint must cost little; `check` looks further."""
    found = suggest(sorted(row_names), sorted(tip_names), MOST_MISSES)
    # Unrelated species share an epithet too often for that to be offered without its reason.
    pairs = [f"{each.match} for {each.name}" for each in found if not each.reason.startswith(GENUS)]
    hint = f"Did you mean {listed(pairs)}?" if pairs else "Some of these names differ only in the genus."
    advice = "Similar names are not matched. Pair them in a table for --synonyms; cladence check drafts one."
    return (f"{hint} {advice}",) if found else ()


def match_trait(tree: Any, y: pd.Series, *, minimum: int = 3) -> tuple[Matching, Floats]:
    """Match one continuous trait; its values come in the order of the matched tree's tips."""
    _require_series(y)
    matching = match_species(tree, y, minimum=minimum)
    return matching, continuous_values(y, matching)


def continuous_values(column: pd.Series, matching: Matching) -> Floats:
    """As `trait_values`, for a trait that is to be modelled as continuous on the scale that it has."""
    name, values = trait_name(column), trait_values(column, matching)
    require_continuous(name, values)
    note_scale(matching.tree, name, values)
    return values


def note_scale(tree: Tree, name: str, values: Floats) -> None:
    """Note a trait that needs a log. Its values follow the tips, and NaN is a missing one."""
    if needs_log(tree, values[:, None])[0]:
        note(log_advice(name))


def trait_values(column: pd.Series, matching: Matching) -> Floats:
    """A matched column as finite numbers that are not all equal, in the order of the tips."""
    values = as_numbers(column, matching.rows)
    if values.min() == values.max():
        raise InputError(
            f"{trait_name(column)} is constant: all {len(values):,} species have the value {values[0]:g}."
        )
    if not is_computable(values.min(), values.max()):
        raise too_extreme(trait_name(column))
    require_computable_lengths(matching.tree)
    return values


def require_continuous(name: str, values: Floats) -> None:
    """Refuse a trait with two values, and note one that looks like codes. NaN is a missing value."""
    if found := discreteness(name, values):
        if found.is_binary:
            raise InputError(found.sentence)
        note(found.sentence)


def as_numbers(column: pd.Series, rows: Ints) -> Floats:
    """Some rows of a column as numbers. Missing values become NaN; words and infinities are refused."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)[rows]
        bad = np.isinf(values)
    else:
        cells = column.to_numpy(dtype=object)[rows]
        values = np.fromiter(map(_as_number, cells), dtype=np.float64, count=len(cells))
        marked = np.array([isinstance(cell, Unreadable) for cell in cells], dtype=bool)
        bad = marked if marked.any() else ~np.isfinite(values) & ~pd.isna(cells)
    if bad.any():
        advice = getattr(column.iloc[rows[bad][0]], "advice", "") or _advice(column)
        fault = f"{trait_name(column)} must hold finite numbers, but has {_cells(column, rows[bad])}."
        raise InputError(f"{fault} {advice}".rstrip())
    return values


def as_matrix(table: pd.DataFrame, rows: Ints) -> Floats:
    """As `as_numbers`, for every column."""
    if (
        all(kind.kind == "f" for kind in table.dtypes)
        and not np.isinf(values := table.to_numpy(float)[rows]).any()
    ):
        return np.asarray(values)
    return np.column_stack([as_numbers(column, rows) for _, column in table.items()])


def _advice(column: pd.Series) -> str:
    if holds_numbers(column):
        return "Correct it, or declare it a missing value with the option missing (--missing)."
    return "It holds categories, which can serve as groups or as predictors, or go to cladence discrete."


def _as_number(cell: Any) -> float:
    if isinstance(cell, Unreadable) or (isinstance(cell, str) and "_" in cell):
        return np.nan
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is meant as numbers, stray words or not, and so must never be used as categories."""
    if column.dtype.kind in "fiu":
        return True
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "b":
        return False
    if column.dtype == object and Unreadable in set(map(type, column.to_numpy())):
        return True
    counts = column.value_counts()
    is_number = [not isinstance(cell, bool) and not np.isnan(_as_number(cell)) for cell in counts.index]
    return bool(2 * counts[is_number].sum() >= counts.sum() > 0)


def logged(column: pd.Series) -> pd.Series:
    """The natural logarithm of a column, whose values must be positive."""
    rows = np.arange(len(column))
    values = as_numbers(measured_only(column), rows)
    if (values <= 0).any():
        raise InputError(
            f"Cannot take the log of {trait_name(column)}, which is not positive everywhere: "
            f"it has {_cells(column, rows[values <= 0])}."
        )
    return pd.Series(np.log(values), index=column.index, name=f"log({trait_name(column)})")


def trait_name(column: pd.Series) -> str:
    """What summaries and messages call a column."""
    return "trait" if column.name is None else str(column.name)


def _cells(column: pd.Series, rows: Ints) -> str:
    cells = [
        f"{value} for {species}" + (f" ({value.place})" if isinstance(value, Unreadable) else "")
        for species, value in column.iloc[np.sort(rows)].items()
    ]
    return listed(cells, 5)
