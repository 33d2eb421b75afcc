"""Binary traits and counts that depend on predictors, with errors that evolve along a tree."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed
from cladence.data.matching import match_species
from cladence.formulas import as_table, build_design, read_formula, select
from cladence.glm.families import BINOMIAL, MOST_COUNT, find_family
from cladence.inference.result import Result
from cladence.simulation.traits import MOST_VALUES, _add_inherited, _require_amounts, _require_only
from cladence.simulation.trees import Seed
from cladence.tree import Tree, walks


def simulate_response(
    formula: str,
    tree: Tree,
    table: pd.DataFrame,
    coefficients: Mapping[str, float],
    family: str = "binomial",
    *,
    replicates: int = 1,
    signal: float = 1.0,
    alpha: float | None = None,
    variance: float | None = None,
    seed: Seed = None,
) -> "SimulatedResponses":
    """Simulate a binary trait or a count from predictors, with the coefficients that `pglm` estimates.

    Each species has a normal error, which relatives share. A binary trait is 1 where that error is below
    the threshold that gives the species its logistic chance. For a count it is added to the log of the
    Poisson mean.

    Args:
        formula: The predictors, with nothing before the tilde, such as ``"~ log(mass) + diet"``.
        tree: Any rooted tree.
        table: The predictors, indexed by species.
        coefficients: The value of every coefficient by name, as in a fit's `params`.
        family: "binomial" or "poisson".
        replicates: The number of independent responses, named y1, y2, ...
        signal: The share of the error that is Brownian, as Pagel's λ; 0 makes species independent.
        alpha: For a binary trait, use Ives and Garland's model instead, with this rate of change.
        variance: For counts, the error's variance at the tree's height; by default 0.5.
        seed: The same seed gives the same responses.

    Returns:
        The responses as `tips`, and each species' chance or typical count as `line`.

    Unsuitable:
        For a predictor that acts on the rate of change: here it acts on each species as it is now.

    Example:
        >>> known = {"Intercept": 8, "log_skull_length": -2}
        >>> cladence.simulate_response("~ log_skull_length", tree, traits, known, seed=0).tips.shape
        (90, 1)
    """
    kind, rng = find_family(family), np.random.default_rng(seed)
    _require_only('family="binomial"', kind is BINOMIAL, alpha=alpha is not None)
    _require_only('family="poisson"', kind is not BINOMIAL, variance=variance is not None)
    _require_only("the threshold model, and not with alpha", alpha is None, signal=signal != 1)
    _require_amounts(alpha=alpha or 0, variance=variance or 0)
    if not 0 <= signal <= 1:
        raise InputError(f"signal must lie between 0 and 1, not {signal}.")
    table = as_table(table)
    parsed = read_formula(formula, dict.fromkeys(table.columns.tolist()), needs_response=False)
    used = select(table, parsed.columns)
    matching = match_species(tree, used)
    tree, rows = matching.tree, matching.rows
    if not 1 <= replicates <= MOST_VALUES / tree.n_nodes:
        raise InputError(f"This tree allows from 1 to {MOST_VALUES // tree.n_nodes:,} replicates in a call.")
    design, matrix = build_design(parsed, used, rows, tree.n_tips)
    line = kind.mean(matrix @ _in_order(coefficients, design.names) + design.offset(used, rows))

    def draw() -> Floats:
        if kind is not BINOMIAL:
            return _counts(tree, line, signal, 0.5 if variance is None else variance, rng)
        return _threshold(tree, line, signal, rng) if alpha is None else _markov(tree, line, alpha, rng)

    tips = pd.DataFrame({f"y{each + 1}": draw() for each in range(replicates)}, tree.tip_index).astype(int)
    model = "Poisson-lognormal" if kind is not BINOMIAL else "threshold" if alpha is None else "Ives-Garland"
    return SimulatedResponses(
        matching=matching, model=model, tips=tips, line=pd.Series(line, tree.tip_index, name="line")
    )


def _in_order(coefficients: Mapping[str, float], names: tuple[str, ...]) -> Floats:
    given = dict(coefficients) if isinstance(coefficients, Mapping | pd.Series) else {}
    if set(given) != set(names) or not all(isinstance(x, Real) and math.isfinite(x) for x in given.values()):
        raise InputError(f"Give a finite number for each of these coefficients, by name: {listed(names)}.")
    return np.array([given[name] for name in names], float)


def _error(tree: Tree, signal: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each tip's error and its variance, which is 1 at the tree's height."""
    lengths = tree.lengths * (signal / (tree.height or 1))
    evolved = walks.path_sums(tree.parent, np.sqrt(lengths) * rng.normal(size=tree.n_nodes))[tree.tips]
    variance = walks.path_sums(tree.parent, lengths)[tree.tips] + 1 - signal
    return evolved + np.sqrt(1 - signal) * rng.normal(size=tree.n_tips), variance


def _threshold(tree: Tree, chance: Floats, signal: float, rng: np.random.Generator) -> Any:
    error, variance = _error(tree, signal, rng)
    # A tip at the root has had no time to gain an error.
    standard = np.divide(error, np.sqrt(variance), out=rng.normal(size=tree.n_tips), where=variance > 0)
    return standard < special.ndtri(chance)


def _markov(tree: Tree, chance: Floats, alpha: float, rng: np.random.Generator) -> Any:
    mean, is_kept = chance.mean(), rng.random(tree.n_nodes) < np.exp(-alpha * tree.lengths)
    is_kept[0] = False
    fresh = (rng.random(tree.n_nodes) < mean) & ~is_kept
    hidden = _add_inherited(tree.parent, is_kept.astype(float), fresh.astype(float))[tree.tips] > 0
    draw = rng.random(tree.n_tips)
    return np.where(hidden, draw * mean < chance, draw * (1 - mean) > 1 - chance)


def _counts(tree: Tree, line: Floats, signal: float, variance: float, rng: np.random.Generator) -> Any:
    means = line * np.exp(np.sqrt(variance) * _error(tree, signal, rng)[0])
    if not means.max() <= MOST_COUNT:
        raise InputError("The simulated counts are too large: the coefficients are on the log scale.")
    return rng.poisson(means)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimulatedResponses(Result):
    """Simulated responses, with a column of `tips` for each replicate."""

    title: ClassVar[str] = "Simulated responses"
    table_name = "traits"
    model: str
    tips: pd.DataFrame
    line: pd.Series

    def summary(self) -> str:
        count = self.tips.shape[1]
        responses = f"{count:,} responses" if count > 1 else "1 response"
        return f"Simulated {responses} on {len(self.tips):,} species ({self.model} model)."

    def to_frame(self) -> pd.DataFrame:
        return self.tips.copy()

    def facts(self) -> dict[str, Any]:
        return {"model": self.model, "replicates": self.tips.shape[1]}

    def methods(self) -> str:
        return f"We simulated responses from the predictors along the tree ({self.model} model)."
