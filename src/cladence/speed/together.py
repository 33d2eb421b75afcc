"""Matching what an analysis of speed is about: one trait, or a table of them taken as one."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, note
from cladence.data.diagnosis import is_computable, require_computable_lengths, too_extreme
from cladence.data.groups import Levels, group_levels, match_groups
from cladence.data.matching import (
    Matching,
    align,
    as_matrix,
    match_species,
    match_trait,
    require_continuous,
    trait_name,
)
from cladence.formulas.tables import as_table, numeric_columns
from cladence.limits import MAX_NODES_BY_TRAITS, MAX_TRAITS, require_within
from cladence.tree import Tree

Traits: TypeAlias = pd.Series | pd.DataFrame

FEWEST_SPECIES, MOST_NAMED = 5, 3
# A trait with this share of all the variance is probably in other units than the rest.
DOMINANT = 0.9


class Subject(NamedTuple):
    """`values` follow the tips, and have a column for each trait if there are several."""

    matching: Matching
    name: str
    values: Floats
    groups: Levels | None = None


def match_subject(tree: Tree, y: Traits, groups: pd.Series | None = None) -> Subject:
    if isinstance(y, pd.DataFrame):
        y = numeric_columns(as_table(y))
        if y.shape[1] > 1:
            return _match_several(tree, y, groups)
        if not y.shape[1]:
            raise InputError("The table has no columns of numbers.")
        y = y.iloc[:, 0]
    matching, values, levels = (
        (*match_trait(tree, y), None) if groups is None else match_groups(tree, y, groups)
    )
    return Subject(matching, trait_name(y), values, levels)


def _match_several(tree: Tree, table: pd.DataFrame, groups: pd.Series | None) -> Subject:
    """A change has no length without all its traits, so a species that lacks one is dropped."""
    names = list(table)
    require_within(len(names), MAX_TRAITS, "traits")
    rows = pd.Series(np.arange(len(table)), table.index).where(table.notna().all(axis=1).to_numpy())
    beside = align(rows, *([] if groups is None else [groups]))
    matching = match_species(tree, beside, minimum=FEWEST_SPECIES)
    require_within(matching.tree.n_nodes * len(names), MAX_NODES_BY_TRAITS, "nodes times traits")
    require_computable_lengths(matching.tree)
    used = beside.iloc[matching.rows]
    values = as_matrix(table, used.iloc[:, 0].to_numpy(np.int64))
    listing = f"{', '.join(names[:-1])} and {names[-1]}"
    name = f"the set of {listing if len(names) <= MOST_NAMED else f'{len(names):,} traits'}"
    _require_varied(name, names, values)
    levels = None if groups is None else group_levels(used.iloc[:, 1].rename(groups.name))
    return Subject(matching, name, values, levels)


def _require_varied(name: str, names: list[str], values: Floats) -> None:
    """Some traits may be constant, as the landmarks of a baseline are."""
    widest = int(np.ptp(values, axis=0).argmax())
    low, high = values[:, widest].min(), values[:, widest].max()
    if low == high:
        raise InputError(f"Every species has the same values of {name}.")
    if not is_computable(low, high):
        raise too_extreme(names[widest])
    for each, column in zip(names, values.T, strict=True):
        if np.ptp(column):
            require_continuous(each, column)
    shares = values.var(axis=0) / values.var(axis=0).sum()
    if shares.max() > DOMINANT:
        note(
            f"{names[shares.argmax()]} has {100 * shares.max():.0f}% of the variance of {name}, so it "
            "decides the answer. Traits count in their own units: if those differ, take logarithms."
        )
