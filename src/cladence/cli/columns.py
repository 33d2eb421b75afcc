"""The columns that a command names, on the scale of its analysis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.counts import counted
from cladence.base.errors import InputError, listed, note
from cladence.data.individuals import species_means
from cladence.data.matching import as_numbers, holds_numbers, logged, match_quietly, trait_values
from cladence.data.names import find_column, locate
from cladence.data.unreadable import Unreadable
from cladence.tree import Tree


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column that the user named. Names match as species do."""
    if name not in table.columns:
        name = table.columns[find_column(table.columns.tolist(), name)]
    return table[name]


def by_species(tree: Tree, values: pd.Series, *, log: bool, individuals: bool) -> pd.Series:
    """A column as it is analysed: one value for each species, on the scale that was asked for."""
    if individuals:
        return species_means(tree, values, log=log)
    return logged_on(tree, values) if log else values


def groups_by_species(tree: Tree, values: pd.Series, *, individuals: bool) -> pd.Series:
    """A column of groups. Numbers in it are codes, and are never averaged."""
    if not individuals and values.dtype != object:
        return values
    inside = values[values.index.isin(tree.tip_index)]
    for cell in inside:
        if isinstance(cell, Unreadable) and cell.advice:
            raise InputError(f"{values.name} has {cell} on {cell.place}. {cell.advice}")
    return species_means(tree, inside.convert_dtypes().astype("category")) if individuals else values


def logged_on(tree: Tree, values: pd.Series) -> pd.Series:
    """The natural logarithm of a column. A species that is not in the tree may have any value."""
    try:
        return logged(values)
    except InputError:
        tips = locate([str(name) for name in values.index], tree.tip_names)[0]
        return logged(values.where(tips >= 0))


def chosen_columns(tree: Tree, table: pd.DataFrame, names: Sequence[str], *, log: bool) -> pd.DataFrame:
    """The named columns for one analysis of them all, or else every column of numbers that is not binary."""
    from cladence.formulas import numeric_columns

    if names:
        columns = [column(table, name) for name in dict.fromkeys(column(table, name).name for name in names)]
        for each in columns:
            as_numbers(each, np.flatnonzero(each.index.isin(tree.tip_index)))
    else:
        every = [each for _, each in numeric_columns(table).items()]
        columns = [each for each in every if each.nunique() > 2]
        if few := [each.name for each in every if each.nunique() <= 2]:
            note(f"Left out {counted(len(few), 'column')} with two values or fewer: {listed(few)}.")
    if not columns:
        raise InputError("The table has no columns of continuous traits.")
    return pd.concat([logged_on(tree, each) if log else each for each in columns], axis=1)


def usable_traits(names: Sequence[str], prepare: Callable[[str], pd.Series], tree: Tree) -> list[str]:
    """Those of several traits that an analysis of them all can use. The others are noted, with the reason."""
    if len(names) < 2:
        return list(names)
    problems = {}
    for name in names:
        try:
            values = prepare(name)
            if holds_numbers(values):
                trait_values(values, match_quietly(tree, values))
        except InputError as error:
            problems[name] = str(error)
    if len(problems) == len(set(names)):
        raise InputError(f"No trait can be used. {problems[names[0]]}")
    if problems:
        reasons = " ".join(list(problems.values())[:5])
        note(f"Left out {len(problems):,} of {len(names):,} traits: {listed(problems, 100)}. {reasons}")
    return [name for name in names if name not in problems]


@dataclass(frozen=True)
class Columns:
    """The table's columns, and values given elsewhere, on the scale of the analysis."""

    tree: Tree
    table: pd.DataFrame
    categorical: list[str]
    log: bool
    individuals: bool

    def raw(self, name: str) -> pd.Series:

        values = column(self.table, name)
        return values.convert_dtypes().astype("category") if values.name in self.categorical else values

    def used(self, name: str) -> pd.Series:

        values = self.raw(name)
        if holds_numbers(values):
            return by_species(self.tree, values, log=self.log, individuals=self.individuals)
        return groups_by_species(self.tree, values, individuals=self.individuals)

    def root(self, name: str, value: float) -> Any:

        return self._like(name, pd.Series({"the root": value}, name=name)).iloc[0]

    def known(self, cells: pd.DataFrame) -> pd.DataFrame:

        converted = [
            self._like(name, values) if name in self.table else values for name, values in cells.items()
        ]
        return pd.DataFrame({values.name: values for values in converted})

    def _like(self, name: str, values: pd.Series) -> pd.Series:

        model = self.raw(name)
        if not holds_numbers(model):
            states = {str(state): state for state in model.dropna().unique()}
            return values.map(lambda cell: states.get(cell, cell))
        numbers = pd.Series(as_numbers(values, np.arange(len(values))), values.index, name=name)
        return logged(numbers) if self.log else numbers
