"""The history of one discrete trait."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.errors import InputError, listed, note, require_level
from cladence.data.diagnosis import require_computable_lengths
from cladence.data.matching import Matching, align, match_species, trait_name
from cladence.data.states import read_states
from cladence.discrete.fit import fit_rates, with_rates
from cladence.discrete.result import DiscreteModel
from cladence.models.markov import matrix_states, rate_index, rate_matrix, root_prior
from cladence.tree import Tree
from cladence.tree.foreign import as_tree


def discrete_model(
    tree: Tree,
    y: pd.Series,
    model: Any = "ER",
    root: Any = "equal",
    *,
    states: Sequence[Any] | None = None,
    Q: Any = None,
    level: float = 0.95,
) -> DiscreteModel:
    """Fit a Markov (Mk) model to a discrete trait, and reconstruct its history.

    Args:
        tree: The phylogeny. Its root stays the root, whichever species the table lacks.
        y: The trait, indexed by species. A cell such as "a/b" or "a&b" allows either state, and a species
            with no value stays in the tree and allows all.
        model: "ER" for one rate, "SYM" for one per pair of states, "ARD" for one per change, or "ordered"
            for changes between neighbouring states only. Or a matrix, from rows to columns, in which
            changes with the same number share a rate and 0 forbids one.
        root: "equal" makes all states as likely at the root, "stationary" takes the rates' equilibrium,
            and "fitzjohn" weights each by its likelihood. Or a state, or a probability for each.
        states: The states, in the order of an ordered model or of a matrix. By default they are sorted.
        Q: A matrix of known rates per unit of branch length, to use instead of fitting any.
        level: The coverage of the rates' intervals.

    Returns:
        The rates `Q`, `llf`, the `ancestors`' probabilities, a table of `models`, and `stochastic_maps`.

    Unsuitable:
        For a trait that changes its bearers' rates of speciation or extinction.

    Example:
        >>> cladence.discrete_model(tree, traits["activity"]).ancestors.iloc[0].idxmax()
        'Nocturnal'
    """
    require_level(level)
    if Q is not None and not (isinstance(model, str) and model == "ER"):
        raise InputError("Give either a model to fit or the known rates Q, not both.")
    given = as_tree(tree)
    matching = _match_with_gaps(given, y)
    order = matrix_states(model if Q is None else Q) if states is None else states
    trait, used = read_states(y.iloc[matching.rows], order), matching.rooted_as(given)
    if not used.height:
        raise InputError("All the branches of the tree have length zero.")
    require_computable_lengths(used)
    if Q is None:
        index = rate_index(model, trait.names, trait.is_ordered)
        if (count := np.count_nonzero(~trait.is_missing)) < index.max() + 2:
            raise InputError(
                f"Too few species: {count} have a state, and this model needs {index.max() + 2}."
            )
        fit = fit_rates(used, trait, index, root_prior(root, trait.names, index))
    else:
        rates = rate_matrix(Q, trait.names, "Q")
        fit = with_rates(used, trait, rates, root_prior(root, trait.names, rates))
    if fit.llf == -np.inf:
        raise InputError(
            f"The changes that are allowed cannot lead from the root to the states of {trait.trait}."
        )
    name = "fixed" if Q is not None else model if isinstance(model, str) else "custom"
    return DiscreteModel(matching=matching, level=level, fit=fit, model=name)


def _match_with_gaps(tree: Tree, y: pd.Series) -> Matching:
    """Species with an empty cell are kept, so that their state can be estimated."""
    if not isinstance(y, pd.Series):
        align(y)
    is_empty = pd.isna(y.array)
    matching = match_species(tree, pd.Series(0.0, y.index) if is_empty.any() else y)
    if len(empty := np.flatnonzero(is_empty[matching.rows])):
        if matching.tree.n_tips - len(empty) < 3:
            raise InputError(f"Too few species have a value of {trait_name(y)}: this needs 3.")
        names = listed(matching.tree.tip_index[empty])
        note(f"Kept {len(empty):,} species that have no value, and may be in any state: {names}.")
    return matching
