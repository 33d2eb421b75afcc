"""A table of many traits, with gaps, matched to a tree."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.errors import InputError, listed, note
from cladence.data.diagnosis import (
    is_computable,
    log_advice,
    needs_log,
    require_computable_lengths,
    too_extreme,
)
from cladence.data.matching import Matching, as_matrix, match_quietly, match_species, require_continuous
from cladence.formulas.tables import as_table, numeric_columns
from cladence.limits import MAX_TRAITS, require_within
from cladence.speed.trait import known_noise
from cladence.tree import Tree

Noise: TypeAlias = float | pd.DataFrame | None

FEWEST_SPECIES = 5
# Judging a scale takes a fit for each trait, and a wide table is seldom one of raw sizes.
MOST_SCALES_JUDGED = 50


@dataclass(frozen=True, eq=False)
class Cells:
    """Values of mean 0 and variance 1, on a tree of height 1, so that no fit depends on the user's units.

    Attributes:
        values: (rows, traits), with NaN for a missing cell. Without individuals, the rows are the tips.
        row_tips: For individuals, the position of each row's tip, in increasing order.
        known: (rows, traits): the variances of the errors, if they are known and not all zero.
        given: The values in the user's units, to the last digit, unless the rows are individuals.
    """

    tree: Tree
    names: list[str]
    values: Floats
    centre: Floats
    unit: Floats
    row_tips: Ints | None = None
    known: Floats | None = None
    given: Floats | None = None

    @property
    def is_plain(self) -> bool:
        """Whether there are neither individuals nor known errors."""
        return self.row_tips is None and self.known is None

    @property
    def n_traits(self) -> int:
        return len(self.names)

    @cached_property
    def is_seen(self) -> Bools:
        return ~np.isnan(self.values)

    @cached_property
    def is_seen_in_species(self) -> Bools:
        if self.row_tips is None:
            return self.is_seen
        seen = np.zeros((self.tree.n_tips, self.n_traits), bool)
        np.logical_or.at(seen, self.row_tips, self.is_seen)
        return seen

    @cached_property
    def is_complete(self) -> bool:
        """Whether each species with any value has one of every trait, and all with the same kind of error."""
        return self.is_plain and bool((self.is_seen == self.is_seen[:, :1]).all())

    @cached_property
    def lengths(self) -> Floats:
        return self.tree.lengths / self.tree.height

    @cached_property
    def tip_depths(self) -> Floats:
        return np.asarray(self.tree.depths * self.tree.is_tip / self.tree.height)

    def branch_lengths(self, shared: float, own: float) -> Floats:
        """Under Pagel's λ, and with a length of each species' own."""
        return shared * self.lengths + (1 - shared) * self.tip_depths + own * self.tree.is_tip

    def without(self, hidden: Bools) -> Cells:
        """The same table with some cells, given by species, blanked."""
        blank = hidden if self.row_tips is None else hidden[self.row_tips]
        return replace(self, values=np.where(blank, np.nan, self.values))

    def of_trait(self, trait: int) -> Cells:
        one = slice(trait, trait + 1)
        known = None if self.known is None else self.known[:, one].copy()
        values = self.values[:, one].copy()
        return Cells(
            self.tree, self.names[one], values, self.centre[one], self.unit[one], self.row_tips, known
        )


def match_cells(tree: Any, table: pd.DataFrame, noise: Noise, individuals: bool) -> tuple[Matching, Cells]:
    """No species is dropped for a missing value, not even one that has no other."""
    table = numeric_columns(as_table(table))
    if table.shape[1] < 2:
        raise InputError("This needs at least two columns of numbers.")
    matching = match_species(tree, table.iloc[:, :0], minimum=FEWEST_SPECIES, individuals=individuals)
    rows = np.flatnonzero(matching.row_tips >= 0)
    rows = rows[np.argsort(matching.row_tips[rows], kind="stable")]
    row_tips = matching.row_tips[rows] if len(rows) > matching.tree.n_tips else None
    used, values = matching.tree.without_single_children(), as_matrix(table, rows)
    require_usable(used, list(table), values, row_tips)
    centre, unit = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    cells = Cells(
        used,
        list(table),
        (values - centre) / unit,
        centre,
        unit,
        row_tips,
        None,
        values if row_tips is None else None,
    )
    if noise is not None and row_tips is not None:
        raise InputError("Individuals show how much a species varies, so leave noise out.")
    known = None if noise is None else _known(cells, noise) / unit**2
    return matching, replace(cells, known=known) if known is not None and known.any() else cells


def require_usable(tree: Tree, names: list[str], values: Floats, row_tips: Ints | None = None) -> None:
    """Refuse what cannot be modelled as continuous traits on this tree, and note any that needs a log."""
    require_within(len(names), MAX_TRAITS, "traits")
    require_computable_lengths(tree)
    if not tree.height:
        raise InputError("The species are all at distance zero, so there is no branch to evolve on.")
    lows, highs = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    columns = names, np.ascontiguousarray(values.T), lows, highs, is_computable(lows, highs)
    for name, column, low, high, is_moderate in zip(*columns, strict=True):
        is_seen = ~np.isnan(column)
        count = np.count_nonzero(is_seen) if row_tips is None else len(np.unique(row_tips[is_seen]))
        if count < FEWEST_SPECIES:
            raise InputError(
                f"{name} has values for {count} species, and needs {FEWEST_SPECIES}. Leave it out."
            )
        if low == high:
            raise InputError(f"{name} is constant: every species has the value {low:g}. Leave it out.")
        if (
            row_tips is not None
            and count < is_seen.sum()
            and not _varies_within(column[is_seen], row_tips[is_seen])
        ):
            raise InputError(
                f"{name} is the same in all the individuals of each species, so it does not measure them. "
                "Leave it out, or give one row for each species."
            )
        if not is_moderate:
            raise too_extreme(name)
        require_continuous(name, column)
    if row_tips is None and len(names) <= MOST_SCALES_JUDGED:
        note(*(log_advice(name) for name in np.array(names)[needs_log(tree, values)]))


def _varies_within(values: Floats, tips: Ints) -> bool:
    return bool(np.diff(values)[np.diff(tips) == 0].any())


def _known(cells: Cells, noise: float | pd.DataFrame) -> Floats:
    if not isinstance(noise, pd.DataFrame):
        if isinstance(noise, pd.Series):
            raise InputError(
                "For several traits, noise is a number or a table of variances like that of the traits."
            )
        return np.repeat(known_noise(cells.tree, noise)[:, None], cells.n_traits, axis=1)
    table = as_table(noise)
    if lacking := [name for name in cells.names if name not in table]:
        raise InputError(f"The table of noise has no column called {listed(lacking)}.")
    found = match_quietly(cells.tree, table.iloc[:, :0], minimum=1)
    variances = np.full(cells.values.shape, np.nan)
    variances[cells.tree.tip_index.get_indexer(found.tree.tip_index)] = as_matrix(
        table[cells.names], found.rows
    )
    if (unusable := cells.is_seen & ~(variances >= 0)).any():
        where = [
            f"{cells.names[trait]} of {cells.tree.tip_names[tip]}"
            for tip, trait in np.argwhere(unusable)[:11]
        ]
        raise InputError(f"The noise variance is missing or negative for {listed(where)}.")
    return np.where(cells.is_seen, variances, 0.0)
