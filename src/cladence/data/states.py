"""A discrete trait: its states, and which of them each species may be in."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.errors import InputError, listed, note, repeats
from cladence.data.groups import MOST_GROUPS
from cladence.data.matching import Matching, holds_numbers, trait_name
from cladence.data.unreadable import Unreadable
from cladence.engine.parsimony import fewest_changes
from cladence.tree import Tree

MOST_STATES = MOST_GROUPS
UNCERTAIN = "whose state is uncertain"
_EITHER = re.compile(r"\s*[/&+]\s*")
_NO_STATE = {"-", ".", "nd", "missing", "unknown"}


class States(NamedTuple):
    """A trait on the tips of a tree.

    Attributes:
        allowed: For each tip and state, 1 if the species may be in it. One with no value may be in any.
        is_ordered: Whether the order of `names` means something.
    """

    trait: str
    names: list[str]
    allowed: Floats
    is_ordered: bool = False

    @property
    def is_certain(self) -> Bools:
        return np.asarray(self.allowed.sum(axis=1) == 1)

    @property
    def is_missing(self) -> Bools:
        """Which tips may be in any state."""
        return np.asarray(self.allowed.all(axis=1))

    @property
    def codes(self) -> Ints:
        """Each tip's position among the names, or -1 if it may be in several."""
        return np.where(self.is_certain, self.allowed.argmax(axis=1), -1)

    def fewest_changes(self, tree: Tree) -> int:
        """By parsimony, among the species whose state is certain."""
        certain = self.is_certain
        return (
            int(fewest_changes(tree.parent, tree.tips[certain], self.codes[certain])) if certain.any() else 0
        )

    def among(self, kept: Bools) -> "States":
        """The trait in some of the species, without the states that none of them has."""
        present = self.allowed[kept].any(axis=0)
        names = [self.names[state] for state in np.flatnonzero(present).tolist()]
        return _varying(self._replace(names=names, allowed=self.allowed[kept].compress(present, axis=1)))


def is_discrete(column: pd.Series) -> bool:
    """Whether a column can only be categories: it has words, two numbers, or codes with cells such as 0/1."""
    if not holds_numbers(column):
        return True
    cells = column.dropna().unique()
    if len(cells) > 2**MOST_STATES or (column.dtype.kind in "fiu" and len(cells) != 2):
        return False
    words = {cell for cell in cells if isinstance(cell, Unreadable)}
    alone = {_spelt(cell) for cell in cells} - words
    are_codes = all(set(_EITHER.split(word)) <= alone for word in words)
    return are_codes and (len(alone) <= MOST_STATES if words else len(alone) == 2)


def count_states(column: pd.Series) -> int:
    """The number of states in a column of words, without reading it as a trait."""
    texts = [_spelt(cell) for cell in column.dropna().unique()[: 2**MOST_STATES]]
    alone = {text for text in texts if not _EITHER.search(text)}
    return len({part for text in texts for part in _parts(text, alone)})


def _uncertain_cells(column: pd.Series) -> list[str]:
    if column.dtype.kind in "fiub":
        return []
    texts = [cell for cell in column.dropna().unique()[: 2**MOST_STATES] if isinstance(cell, str)]
    alone = {_spelt(cell) for cell in column.dropna().unique()[: 2**MOST_STATES]}
    return sorted(text for text in texts if len(_parts(text, alone)) > 1)


def blank_uncertain(column: pd.Series) -> pd.Series:
    """A response without cells such as a/b, which a comparison would count as neither state."""
    if cells := _uncertain_cells(column):
        note(f"In {trait_name(column)}, {listed(cells, 4)} is uncertain, and so counts as no value.")
    return column.mask(column.isin(cells)) if cells else column


def note_mixed_levels(predictors: pd.DataFrame) -> None:
    """A cell such as a/b may be a true mixture, so it stays a level."""
    for name in [name for name, kind in predictors.dtypes.items() if kind.kind not in "fiub"]:
        if cells := _uncertain_cells(predictors[name]):
            note(f"In {name}, {listed(cells, 4)} is a level of its own. If it means doubt, leave it empty.")


def read_states(column: pd.Series, order: Sequence[Any] | None = None) -> States:
    """The states of a column that follows the tips. With an `order`, those are the states."""
    trait, is_categorical = trait_name(column), isinstance(column.dtype, pd.CategoricalDtype)
    if order is None and is_categorical and column.cat.ordered:
        order = column.cat.categories
    codes, cells = pd.factorize(column.array)
    texts = [_spelt(cell) for cell in cells[: 2**MOST_STATES]]
    given = None if order is None else state_names(order)
    alone = set(given or (text for text in texts if not _EITHER.search(text)))
    parts = [[text] if given and text in given else _parts(text, alone) for text in texts]
    for code, (cell, own) in enumerate(zip(cells, parts, strict=False)):
        if given and not alone.issuperset(own):
            fault = f"which is not among the states named ({listed(given)})."
        elif isinstance(cell, Unreadable) and not given and (len(own) == 1 or cell.advice):
            fault = _stray(cell)
        else:
            continue
        raise InputError(f"{trait} has {texts[code]} for {column.index[np.argmax(codes == code)]}, {fault}")
    names, are_numbers = (given, True) if given else _in_order({part for own in parts for part in own})
    if len(names) > MOST_STATES:
        raise InputError(
            f"{trait} has {max(len(names), len(cells)):,} states ({listed(names, 4)}); the limit for a "
            f"discrete trait is {MOST_STATES}."
        )
    rows = np.array([*([name in own for name in names] for own in parts), [True] * len(names)], dtype=float)
    _note_readings(trait, names, [text for text, own in zip(texts, parts, strict=True) if len(own) > 1])
    return _varying(States(trait, names, rows.take(codes, axis=0), are_numbers), rows[:-1])


def without_uncertain(matching: Matching, kept: Bools, minimum: int) -> Matching:
    """Drop, with a note, the tips that are not `kept` because their state is too uncertain to use."""
    if kept.all():
        return matching
    unsure = tuple(matching.tree.tip_index[~kept])
    note(f"Dropped {len(unsure):,} species {UNCERTAIN}: {listed(unsure)}.")
    if kept.sum() < minimum:
        raise InputError(f"Too few species: {kept.sum()} have a certain state, and this needs {minimum}.")
    row_tips = np.r_[np.where(kept, np.cumsum(kept) - 1, -1), -1][matching.row_tips]
    dropped = {**matching.dropped, UNCERTAIN: unsure}
    return Matching(matching.tree.keep_tips(kept), matching.rows[kept], dropped, row_tips, matching.remarks)


def state_names(states: Sequence[Any]) -> list[str]:
    """States as a user lists them."""
    names = [_spelt(state) for state in states] if pd.api.types.is_list_like(states) else []
    if not 2 <= len(names) <= MOST_STATES:
        raise InputError(f"The states must be a list of 2 to {MOST_STATES} names, not {states!r}.")
    if twice := repeats(names):
        raise InputError(f"These states are named twice: {listed(twice)}.")
    return names


def _spelt(cell: Any) -> str:
    return f"{cell + 0.0:.15g}" if isinstance(cell, float | np.floating) else str(cell)


def _parts(text: str, alone: set[str]) -> list[str]:
    """A cell such as a/b names two states only if one of them is a state in its own right."""
    parts = _EITHER.split(text)
    return parts if all(parts) and alone.intersection(parts) else [text]


def _stray(cell: Unreadable) -> str:
    advice = cell.advice or "Correct it, or declare it a missing value with the option missing (--missing)."
    return f"on {cell.place}, which does not look like one of its states. {advice}"


def _in_order(names: set[str]) -> tuple[list[str], bool]:
    """Numbers by size and words by the alphabet, and whether they are numbers."""
    try:
        return sorted(sorted(names), key=float), True
    except ValueError:
        return sorted(names), False


def _note_readings(trait: str, names: list[str], uncertain: list[str]) -> None:
    if uncertain:
        note(f"In {trait}, a species with {listed(sorted(uncertain), 4)} may be in any of the states named.")
    if doubtful := [name for name in names if name.casefold() in _NO_STATE]:
        note(
            f"In {trait}, {listed(doubtful)} counts as a state. If it means no value, say so with --missing."
        )


def _varying(states: States, rows: Floats | None = None) -> States:
    """Refuse a trait that could be the same in all species. `rows` are the distinct ones, if known."""
    shared = (states.allowed if rows is None else rows).all(axis=0)
    if not states.names:
        raise InputError(f"{states.trait} has no value for any species in the tree.")
    if shared.any():
        only = states.names[shared.argmax()]
        raise InputError(f"{states.trait} is constant: every species with a value may have the state {only}.")
    return states
