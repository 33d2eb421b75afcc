"""Markov (Mk) models of a discrete trait: which changes happen, and which share a rate."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.errors import InputError, listed, require_choice
from cladence.data.states import state_names
from cladence.engine.markov import ROOTS, equal_rates

MOST_RATES = 56
LEWIS = (
    "Lewis, P. O. (2001). A likelihood approach to estimating phylogeny from discrete morphological "
    "character data. Systematic Biology 50: 913-925."
)


def numbered(changes: Bools) -> Ints:
    """The index in which each of these changes has a rate of its own."""
    return np.asarray(changes.cumsum().reshape(changes.shape) * changes, dtype=np.int64)


def _symmetric(size: int) -> Ints:
    upper = numbered(~np.tri(size, dtype=bool))
    return upper + upper.T


def _ordered(size: int) -> Ints:
    return numbered(np.eye(size, k=1, dtype=bool) | np.eye(size, k=-1, dtype=bool))


PATTERNS: dict[str, Callable[[int], Ints]] = {
    "ER": equal_rates,
    "SYM": _symmetric,
    "ARD": lambda size: numbered(equal_rates(size) > 0),
    "ordered": _ordered,
}
DESCRIPTIONS = {
    "ER": "one rate for all changes",
    "SYM": "one rate for each pair of states",
    "ARD": "a rate for each change",
    "ordered": "changes between neighbouring states only, each with its own rate",
    "custom": "the pattern of rates that was given",
    "fixed": "the rates that were given",
}


def rate_index(model: Any, names: list[str], is_ordered: bool) -> Ints:
    """The free rates of a named model, or of a matrix of whole numbers, numbered from 1."""
    if isinstance(model, str):
        require_choice("model", model, PATTERNS)
        if model == "ordered" and not is_ordered and len(names) > 2:
            raise InputError(f"An ordered model needs the order of {listed(names)}: give states (--state).")
        index = PATTERNS[model](len(names))
    else:
        given = rate_matrix(model, names, "model")
        if (given % 1).any():
            raise InputError("A model's matrix numbers its free rates 1, 2 and so on. Give known rates as Q.")
        index = np.unique(given, return_inverse=True)[1].reshape(given.shape)
    if index.max() > MOST_RATES:
        raise InputError(f"This model has {index.max()} free rates; the limit is {MOST_RATES}.")
    return index


def matrix_states(matrix: Any) -> list[str] | None:
    """The states that a matrix names, if it is a table with labels."""
    is_labelled = isinstance(matrix, pd.DataFrame) and not isinstance(matrix.index, pd.RangeIndex)
    return state_names(matrix.index) if is_labelled else None


def rate_matrix(matrix: Any, names: list[str], option: str) -> Floats:
    """A user's matrix, from the state of each row to that of each column, with zeros on its diagonal."""
    if rows := matrix_states(matrix):
        columns = state_names(matrix.columns)
        if not set(rows) == set(columns) == set(names):
            raise InputError(f"The rows and the columns of {option} must be the states {listed(names, 12)}.")
        matrix = pd.DataFrame(matrix.to_numpy(), rows, columns).loc[names, names]
    try:
        values = np.array(matrix, dtype=float, order="C")
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (len(names), len(names)):
        raise InputError(f"{option} needs a row and a column of numbers for each of {listed(names, 12)}.")
    np.fill_diagonal(values, 0)
    if not (np.isfinite(values).all() and values.min() >= 0 < values.max()):
        raise InputError(f"Off its diagonal, {option} must be finite, not negative, and not all zero.")
    return values


def root_prior(root: Any, names: list[str], changes: Floats | Ints) -> str | Floats:
    """One of `ROOTS`, or probabilities: from a state's name, a list, or a mapping by state."""
    if isinstance(root, str) and root in ROOTS:
        one_step = (changes > 0) + np.eye(len(names))
        if root == "stationary" and not np.linalg.matrix_power(one_step, len(names)).all():
            raise InputError("A stationary root needs a model in which every state can lead to every other.")
        return root
    if not pd.api.types.is_list_like(root):
        require_choice("root", str(root), [*ROOTS, *names])
        return np.array([float(name == str(root)) for name in names])
    if isinstance(root, dict | pd.Series):
        by_name = {str(state): chance for state, chance in root.items()}
        root = [by_name.get(name, 0) for name in names]
    chances = pd.to_numeric(pd.Series(list(root)), errors="coerce").to_numpy(float)
    if len(chances) != len(names) or not (chances >= 0).all() or abs(chances.sum() - 1) > 1e-6:
        raise InputError(f"The root's probabilities must add up to 1 over the states {listed(names, 12)}.")
    return np.asarray(chances / chances.sum())
