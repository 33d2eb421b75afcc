"""What was read and matched, and what about it will matter to an analysis."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed
from cladence.data.diagnosis import (
    close_relatives,
    describe_close,
    discreteness,
    is_computable,
    log_advice,
    needs_log,
    require_computable_lengths,
    too_extreme,
)
from cladence.data.matching import (
    NOT_IN_TABLE,
    NOT_IN_TREE,
    Matching,
    as_numbers,
    holds_numbers,
    match_quietly,
)
from cladence.data.names import lookalike_categories
from cladence.data.suggestions import suggest
from cladence.engine.singular import require_distinct_tips
from cladence.inference.result import Result
from cladence.inference.wording import format_table, paragraphs, sentences
from cladence.io import remedies
from cladence.io.name_tables import UNDECIDED, USE, as_synonyms
from cladence.io.tables import apply_synonyms, read_traits
from cladence.io.trees import read_trees
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

MOST_COLUMNS_SHOWN, MOST_REMARKS_SHOWN, MOST_SUGGESTIONS_SHOWN = 30, 5, 15
NO_SUGGESTION = "no suggestion"

Remark = tuple[str, str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Check(Result):
    """A description of a tree and perhaps a table.

    Attributes:
        tree: The tree as read; the first, if its file has several.
        n_trees: The number of trees in the file.
        n_rows: The number of rows in the table, or None without one.
        columns: Each column's kind, counts and range, over the species that are in the tree.
        remarks: What will matter, as (topic, sentence) pairs.
        synonyms: A draft of a table of synonyms, in which only those that were given are marked for use.
    """

    title = "Check of the inputs"
    tree: Tree
    n_trees: int
    n_rows: int | None
    columns: pd.DataFrame | None
    remarks: tuple[Remark, ...]
    synonyms: pd.DataFrame

    def summary(self) -> str:
        which = "The tree" if self.n_trees == 1 else f"The file holds {self.n_trees:,} trees. The first"
        shape = "is ultrametric" if self.tree.is_ultrametric else "is not ultrametric"
        opening = f"{which} has {self.tree.n_tips:,} tips and height {self.tree.height:.6g}, and {shape}."
        if self.matching is None or self.columns is None:
            return paragraphs(opening, self._remarks_text())
        opening += (
            f" The table has {self.n_rows:,} rows and {len(self.columns):,} traits."
            f" {self.matching.tree.n_tips:,} species are in both."
        )
        columns = format_table(self.columns, MOST_COLUMNS_SHOWN) if len(self.columns) else "No traits."
        return paragraphs(opening, columns, self._remarks_text(), self._suggestions_text())

    def _suggestions_text(self) -> str:
        draft = self.synonyms
        pairs = draft[(draft[USE] == UNDECIDED) & (draft["reason"] != NO_SUGGESTION)]
        if pairs.empty:
            return ""
        return (
            "These may be synonyms, and were not matched. Save them with --suggest FILE, write yes in the "
            f"column {USE} where they are right, and give the file to any command with --synonyms FILE.\n"
            + format_table(pairs.drop(columns=USE).set_index("table_name"), MOST_SUGGESTIONS_SHOWN)
        )

    def _remarks_text(self) -> str:
        lines = []
        for topic, said in self.to_frame().groupby(level=0, sort=False)["finding"]:
            lines += [f"- {sentence}" for sentence in said.iloc[:MOST_REMARKS_SHOWN]]
            if len(said) > MOST_REMARKS_SHOWN:
                lines.append(f"- ... and {len(said) - MOST_REMARKS_SHOWN:,} more on {topic}.")
        return "\n".join(["What will matter:", *lines]) if lines else "Nothing else needs attention."

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.remarks), columns=["topic", "finding"]).set_index("topic")

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"findings": self.to_frame()} | ({} if self.columns is None else {"columns": self.columns})
        return tables | ({"suggested_synonyms": self.synonyms} if len(self.synonyms) else {})

    def facts(self) -> dict[str, Any]:
        return {
            "n_trees": self.n_trees,
            "n_tips": self.tree.n_tips,
            "height": self.tree.height,
            "ultrametric": self.tree.is_ultrametric,
            "n_rows": self.n_rows,
            "columns": self.columns,
            "findings": self.to_frame(),
            "synonyms": self.synonyms,
        }

    def methods(self) -> str:
        used = (self.synonyms[USE] != UNDECIDED).sum()
        return sentences(
            "Species were matched to tips by name, taking spaces as underscores and ignoring letter case "
            "where that was unambiguous.",
            f"A table of synonyms matched {used:,} more." if used else "",
        )


def check(
    tree: Any, traits: Any = None, *, individuals: bool = False, synonyms: Any = None, **options: Any
) -> Check:
    """Describe a tree and a table, and list what will matter to an analysis of them.

    Args:
        tree: A tree, or the path of a file of one or many.
        traits: A DataFrame or Series indexed by species, or the path of a table.
        individuals: Allow a species to have several rows.
        synonyms: Pairs of names that are one species, as for `apply_synonyms`.
        options: Those of `read_traits`, for a path.

    Returns: A description of the `columns`, the `remarks` on what will matter, and likely `synonyms`.
    Unsuitable: As a test of a model's fit: it looks at the inputs alone.
    Example:
        >>> cladence.check("tree.nwk", "traits.csv").matching.tree.n_tips
        90
    """
    path = os.fspath(tree) if isinstance(tree, str | os.PathLike) else None
    trees = iter([as_tree(tree)]) if path is None else read_trees(path)
    first = next(trees)
    tips = set(first.tip_names)
    differs = [set(other.tip_names) != tips for other in trees]
    remarks = list(_tree_remarks(first, path or ""))
    if numbers := (np.flatnonzero(differs) + 2).tolist():
        remarks.insert(
            0, ("trees", f"These trees do not have the same tips as the first: {listed(numbers)}.")
        )
    matching, columns = None, None
    synonyms = None if synonyms is None else as_synonyms(synonyms)
    if isinstance(traits, str | os.PathLike):
        traits = read_traits(os.fspath(traits), first, individuals=individuals, synonyms=synonyms, **options)
    elif synonyms is not None:
        if traits is None:
            raise InputError("Synonyms match a table to the tree, so give a table too.")
        traits = apply_synonyms(first, traits, synonyms, individuals=individuals)
    if traits is not None:
        table = traits.to_frame() if isinstance(traits, pd.Series) else traits
        names_alone = table[[]] if isinstance(table, pd.DataFrame) else table
        matching = match_quietly(first, names_alone, minimum=1, individuals=individuals)
        used = matching.row_tips >= 0
        columns, about_columns = _describe(table[used], matching.tree, matching.row_tips[used])
        remarks += [*(("names", sentence) for sentence in matching.notes()), *about_columns]
    return Check(
        tree=first,
        n_trees=len(differs) + 1,
        n_rows=None if traits is None else len(traits),
        matching=matching,
        columns=columns,
        remarks=tuple(remarks),
        synonyms=_draft(matching, {} if synonyms is None else synonyms.used, individuals),
    )


def _draft(matching: Matching | None, used: dict[str, str], individuals: bool) -> pd.DataFrame:
    """The pairs in use, those suggested, and the rest of whichever side has fewer names without a match."""
    rows = [(name, tip, "yes", "given") for name, tip in used.items()]
    if matching is not None:
        names, tips = (matching.dropped.get(side, ()) for side in (NOT_IN_TREE, NOT_IN_TABLE))
        found = suggest(names, tips + matching.tree.tip_names if individuals else tips)
        rows += [(name, tip, UNDECIDED, reason) for name, tip, reason in found]
        paired = {name for each in found for name in each[:2]}
        alone = [(name, "") for name in names] if len(names) <= len(tips) else [("", tip) for tip in tips]
        rows += [(*pair, UNDECIDED, NO_SUGGESTION) for pair in alone if paired.isdisjoint(pair)]
    return pd.DataFrame(rows, columns=["table_name", "tree_name", USE, "reason"])


def _tree_remarks(tree: Tree, path: str) -> Iterator[Remark]:
    if tree.n_children[0] > 2:
        yield "root", remedies.unrooted(f"its root has {tree.n_children[0]:,} children", path)
    if tree.root_edge:
        yield "root", f"The branch above the root, of length {tree.root_edge:g}, is not used."
    if sentence := remedies.nearly_ultrametric(tree, path):
        yield "depths", sentence
    elif not tree.is_ultrametric:
        depths = tree.depths[tree.tips]
        sentence = (
            f"The tree is not ultrametric: tips lie from {depths.min():.6g} to {depths.max():.6g} from the "
            "root. That is right for fossils; otherwise the branch lengths may not be times."
        )
        yield "depths", sentence
    below_root = np.arange(tree.n_nodes) > 0
    zero_tip, zero_inner = ((tree.lengths == 0) & below_root & kind for kind in (tree.is_tip, ~tree.is_tip))
    for topic, nodes, what in [
        ("polytomies", (tree.n_children > 2) & below_root, "Polytomies, taken as simultaneous splits"),
        ("single children", tree.n_children == 1, "Nodes with one child, through which lengths add up"),
        ("zero lengths", zero_inner, "Internal branches of length zero, which act as polytomies"),
        ("zero lengths", zero_tip, "Tips with a branch of length zero, which fix their ancestor"),
    ]:
        if nodes.any():
            yield topic, f"{what} ({np.count_nonzero(nodes):,}): {listed(tree.keys[nodes], 5)}."
    for topic, require in ("zero lengths", require_distinct_tips), ("units", require_computable_lengths):
        try:
            require(tree)
        except InputError as error:
            yield topic, str(error)


def _describe(table: pd.DataFrame, tree: Tree, row_tips: Ints) -> tuple[pd.DataFrame, list[Remark]]:
    """A row about each column, and the remarks; the columns of plain numbers are taken all at once."""
    names = table.columns.astype(str)
    missing = table.isna().to_numpy(dtype=bool)
    is_plain = np.array([dtype.kind in "fiu" for dtype in table.dtypes], dtype=bool)
    values = np.full(table.shape, np.nan)
    values[:, is_plain] = table.loc[:, is_plain].to_numpy(dtype=np.float64, na_value=np.nan)
    kinds, remarks = np.full(len(names), "numbers", dtype=object), []
    for position in np.flatnonzero(~is_plain | np.isinf(values).any(axis=0)):
        kinds[position], values[:, position], found = _describe_other(table.iloc[:, position])
        remarks += found
    for position in np.flatnonzero(missing.any(axis=0)):
        species = table.index[missing[:, position]]
        sentence = f"{names[position]} is missing in {len(species):,} rows, dropped wherever it is used"
        remarks.append(("missing values", f"{sentence}: {listed(species, 5)}."))
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    remarks += [("constant traits", f"{name} has only one value.") for name in names[low == high]]
    means = pd.DataFrame(values).groupby(row_tips).mean().to_numpy()
    remarks += _trait_remarks(tree, names, means)
    counts = {"values": (~missing).sum(axis=0), "missing": missing.sum(axis=0)}
    return pd.DataFrame({"kind": kinds, **counts, "min": low, "max": high}, names.rename("column")), remarks


def _describe_other(column: pd.Series) -> tuple[str, Floats | float, list[Remark]]:
    if holds_numbers(column):
        try:
            return "numbers", as_numbers(column, np.arange(len(column))), []
        except InputError as error:
            return "unreadable", np.nan, [("unreadable cells", str(error))]
    levels = list(map(str, column.dropna().unique()))
    sentence = lookalike_categories(str(column.name), levels)
    return f"{len(levels):,} categories", np.nan, [("categories", sentence)] if sentence else []


def _trait_remarks(tree: Tree, names: pd.Index, values: Floats) -> Iterator[Remark]:
    """What the analyses will say of each column of numbers, which has a row for each tip."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    computable = is_computable(low, high)
    yield from (("units", str(too_extreme(name))) for name in names[~computable])
    yield from (("logs", log_advice(name)) for name in names[needs_log(tree, values)])
    for position in np.flatnonzero(computable & (low < high)):
        name, column = names[position], values[:, position]
        if found := discreteness(name, column):
            yield "discrete traits", found.sentence
        elif sets := close_relatives(tree, column):
            yield "close relatives", describe_close(name, sets)
