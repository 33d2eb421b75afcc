"""From individuals to species."""

from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cladence.base.errors import InputError, listed, note
from cladence.data.imputed import measured_only
from cladence.data.matching import as_numbers, holds_numbers, logged, trait_name
from cladence.data.names import TipFinder
from cladence.tree.foreign import as_tree

Traits = TypeVar("Traits", pd.Series, pd.DataFrame)


def species_means(tree: Any, traits: Traits, *, log: bool = False) -> Traits:
    """One row for each species, from rows that are individuals.

    Numbers are averaged over the individuals that have one. A category must be the same in all that
    have one; give a column of codes the dtype "category". Species that are not in the tree keep a row,
    with no value, for an analysis to report.

    Args:
        tree: The tree whose tips name the species.
        traits: A Series or DataFrame indexed by species, as `read_traits(..., individuals=True)` gives.
        log: Average the natural logarithms. A column x is then called log(x).

    Returns: The same kind of object, with a row for each species, spelt as in the tree.

    Unsuitable: If samples differ much in size, as means count equally; give an analysis their errors.

    Example:
        >>> twice = traits["skull_length"].iloc[[0, 0, 1, 1, 2]]
        >>> len(cladence.species_means(tree, twice))
        3
    """
    if not isinstance(traits, pd.Series | pd.DataFrame):
        raise InputError(f"Traits must be a pandas Series or DataFrame, not {type(traits).__name__}.")
    finder, names = TipFinder(as_tree(tree)), list(map(str, traits.index.tolist()))
    tips = finder.locate(names)
    note(*finder.remarks(names, tips))
    traits = measured_only(traits).set_axis(finder.respelt(names, tips))
    inside, species = traits[tips >= 0], traits.index.unique().rename("species")
    if inside.ndim == 1:
        return _by_species(inside, log).reindex(species)
    means: list[pd.Series] = [_by_species(column, log).reindex(species) for _, column in inside.items()]
    table: Any = pd.concat([pd.DataFrame(index=species), *means], axis=1)
    return table


def _by_species(column: pd.Series, log: bool) -> pd.Series:
    if not holds_numbers(column):
        return _agreed(column)
    if log:
        values = logged(column)
    else:
        values = pd.Series(as_numbers(column, np.arange(len(column))), column.index, name=column.name)
    note(
        f"Each species' value is the mean of {'the logarithms of ' if log else ''}its individuals' values, "
        "leaving out any that are missing. Means count equally, however many individuals they rest on."
    )
    # Averaging departures from the first value keeps equal values exactly equal.
    first = values.groupby(level=0, sort=False).first()
    return first + (values - first[values.index].to_numpy()).groupby(level=0, sort=False).mean()


def _agreed(column: pd.Series) -> pd.Series:
    groups = column.groupby(level=0, sort=False)
    counts = groups.nunique()
    if len(mixed := counts.index[counts > 1]):
        states = listed(column[column.index == mixed[0]].dropna().unique())
        raise InputError(
            f"{trait_name(column)} holds categories, and differs among the individuals of {listed(mixed)}: "
            f"{mixed[0]} has {states}. A species needs one category."
        )
    return groups.first()
