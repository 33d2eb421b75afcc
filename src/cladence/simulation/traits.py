"""Traits that evolve along a tree, with their true values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, require_choice
from cladence.base.jit import kernel
from cladence.engine import vector_downward
from cladence.engine.state import Branches, shapes_for
from cladence.engine.state_downward import propagate
from cladence.inference.result import Result
from cladence.models.catalogue import MODELS, SYNONYMS, Model, find_model
from cladence.models.persistence import describe, empty_branches
from cladence.simulation.trees import Seed
from cladence.tree import NodeSpec, Tree, walks
from cladence.tree.foreign import as_tree

Uneven = Literal["independent", "inherited", "clade"]
OF_RATES = "arma", "persistence"
MOST_VALUES = 200_000_000


def simulate_traits(
    tree: Tree,
    model: str = "BM",
    *,
    replicates: int = 1,
    variance: float = 1.0,
    parameter: float | None = None,
    phi: float | Sequence[float] = (),
    theta: float | Sequence[float] = (),
    gamma: float | None = None,
    alpha: float | None = None,
    half_life: float | None = None,
    noise: float = 0.0,
    uneven: Uneven | None = None,
    unevenness: float = 1.0,
    clade: NodeSpec | None = None,
    seed: Seed = None,
) -> SimulatedTraits:
    """Evolve a trait from 0 at the root, once per replicate.

    Single-child nodes and zero-length internal branches are removed first, as the rate models do.

    Args:
        tree: Any rooted tree.
        model: "arma" for rate ARMA, "persistence", or any model of `pgls`. "ou" is a pull towards 0, from 0.
        replicates: The number of independent traits, named y1, y2, ...
        variance: Brownian variance per unit of branch length; for "persistence", in the long run; for
            "arma", τ².
        parameter: The value of a `pgls` model's parameter.
        phi: For "arma", the AR coefficients.
        theta: For "arma", the MA coefficients.
        gamma: For "arma", the power of length in a shock's variance; by default 1.
        alpha: For "ou", another name for its parameter, the strength of the pull.
        half_life: For "persistence", that of a lineage's rate, in units of branch length.
        noise: The variance of the noise added to each tip.
        uneven: Make branches differ in variance, anew in each replicate: "independent" log-normal factors,
            a log variance that is itself Brownian ("inherited"), or one factor in a "clade".
        unevenness: The standard deviation of the log factors; the Brownian rate of the log variance; or
            the clade's factor.
        clade: For "clade": a node's key, or two tips. Its stem is included.
        seed: The same seed gives the same traits.

    Returns:
        The `tips`, and the true `nodes`, `rates` and `variances`.

    Unsuitable:
        For traits that evolve together: the replicates are independent.

    Example:
        >>> cladence.simulate_traits(tree, "lambda", parameter=0.5, replicates=3, seed=0).tips.shape
        (90, 3)
    """
    given = as_tree(tree)
    tree, rng = given.simplified(), np.random.default_rng(seed)
    ar, ma = np.atleast_1d(np.array(phi, float)), np.atleast_1d(np.array(theta, float))
    require_choice("model", model, [*OF_RATES, *MODELS, *SYNONYMS])
    chosen = None if model in OF_RATES else find_model(model)
    require_choice("uneven", uneven, (None, *get_args(Uneven)))
    _require_only('model="arma"', model == "arma", phi=len(ar), theta=len(ma), gamma=gamma is not None)
    _require_only('model="ou"', chosen is not None and chosen.has_pull, alpha=alpha is not None)
    _require_only('model="persistence"', model == "persistence", half_life=half_life is not None)
    _require_only("a model that has one", bool(chosen and chosen.parameter), parameter=parameter is not None)
    _require_only('uneven="clade"', uneven == "clade", clade=clade is not None)
    _require_only("a choice of uneven", uneven is not None, unevenness=unevenness != 1)
    _require_amounts(
        variance=variance, noise=noise, unevenness=unevenness, alpha=alpha or 0, half_life=half_life or 0
    )
    if model == "persistence" and half_life is None:
        raise InputError("The model persistence needs a half_life (--half-life).")
    if uneven == "clade" and clade is None:
        raise InputError("Name the clade whose variance shifts.")
    if not 1 <= replicates <= MOST_VALUES / tree.n_nodes:
        raise InputError(f"This tree allows from 1 to {MOST_VALUES // tree.n_nodes:,} replicates in a call.")
    shifted = 0 if clade is None else tree.node(given.clade(clade))
    branches = chosen and _branches(chosen, tree, parameter if alpha is None else alpha)
    factors, values = np.empty((2, replicates, tree.n_nodes))
    for factor, row in zip(factors, values, strict=True):
        factor[:] = variance * _factors(tree, uneven, unevenness, shifted, rng)
        if branches:
            kept, added = branches
            row[:] = _add_inherited(
                tree.parent, kept, np.sqrt(factor * added) * rng.normal(size=tree.n_nodes)
            )
        elif half_life is not None:
            row[:] = persistent_values(tree, half_life, factor, rng)
        else:
            row[:] = rate_arma_values(tree, ar, ma, 1.0 if gamma is None else gamma, factor, rng)
    tips = values[:, tree.tips] + np.sqrt(noise) * rng.normal(size=(replicates, tree.n_tips))
    if not np.isfinite(tips).all():
        raise InputError("The simulated values are not finite: the parameters are too extreme for this tree.")
    names = [f"y{number + 1}" for number in range(replicates)]
    return SimulatedTraits(
        tree=tree,
        model=model,
        seed=seed if isinstance(seed, int) else None,
        tips=pd.DataFrame(tips.T, tree.tip_index, names),
        nodes=pd.DataFrame(values.T, tree.node_index, names),
        variances=pd.DataFrame(factors.T[1:], tree.node_index[1:], names),
    )


def _require_only(setting: str, holds: bool, **given: Any) -> None:
    for name, is_given in given.items():
        if is_given and not holds:
            raise InputError(f"{name} applies only with {setting}.")


def _require_amounts(**amounts: float) -> None:
    for name, amount in amounts.items():
        if not 0 <= amount < np.inf:
            raise InputError(f"{name} must be zero or more, and finite, not {amount}.")


def _factors(tree: Tree, uneven: str | None, amount: float, clade: int, rng: np.random.Generator) -> Floats:
    if uneven == "independent":
        return np.exp(amount * rng.normal(size=tree.n_nodes))
    if uneven == "inherited":
        return np.exp(
            walks.path_sums(tree.parent, np.sqrt(amount * tree.lengths) * rng.normal(size=tree.n_nodes))
        )
    factors = np.ones(tree.n_nodes)
    factors[clade : tree.clade_ends[clade]] = amount
    return factors


def rate_arma_values(
    tree: Tree, phi: Floats, theta: Floats, gamma: float, tau2: Floats | float, rng: np.random.Generator
) -> Floats:
    """One replicate's value at every node."""
    from_rate, from_shock = np.zeros((2, 1, max(len(phi), len(theta), 1)))
    from_rate[0, : len(phi)], from_shock[0, : len(theta)] = phi, theta
    variance = tau2 * np.power(tree.lengths, gamma, where=tree.lengths > 0, out=np.zeros(tree.n_nodes))
    regime, shapes = np.zeros(tree.n_nodes, np.int64), shapes_for(from_rate.shape[1])
    branches = Branches(tree.levels, tree.lengths.copy(), variance, regime, from_rate, from_shock, shapes)
    return propagate(branches, np.sqrt(variance) * rng.normal(size=tree.n_nodes))[1]


def persistent_values(tree: Tree, half_life: float, variance: Floats, rng: np.random.Generator) -> Floats:
    """One replicate's value at every node, from each branch's long-run variance."""
    branches = empty_branches(tree)
    describe(branches, tree.lengths.copy(), np.full(tree.n_nodes, half_life / np.log(2)), variance)
    return vector_downward.propagate(tree.parent, branches, rng.normal(size=(tree.n_nodes, 2)))[:, 0]


def _branches(model: Model, tree: Tree, value: float | None) -> tuple[Floats, Floats]:
    if model.parameter is None:
        return model.branches(tree, model.brownian_value)
    if value is None or (model.has_pull and not value > 0):
        kind = "a positive" if model.has_pull else "a value of"
        raise InputError(f"The model {model.name} needs {kind} {model.parameter}, as its parameter.")
    # Only fitting limits the strength of a pull.
    if not model.has_pull:
        model.require_within((value, value), tree)
    return model.branches(tree, value)


@kernel
def _add_inherited(parent: Ints, share: Floats, values: Floats) -> Floats:
    for node in range(1, len(parent)):
        values[node] += share[node] * values[parent[node]]
    return values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimulatedTraits(Result):
    """Simulated traits; each table has a column per replicate.

    Attributes:
        tips: What a biologist would measure, noise included.
        nodes: The true value at every node.
        variances: Each branch's `variance`, after any unevenness.
    """

    title: ClassVar[str] = "Simulated traits"
    tree: Tree
    model: str
    seed: int | None
    tips: pd.DataFrame
    nodes: pd.DataFrame
    variances: pd.DataFrame

    @property
    def rates(self) -> pd.DataFrame:
        """The true signed change per unit of branch length on each branch; NaN if it has no length."""
        values, lengths = self.nodes.to_numpy(), self.tree.lengths[1:, None]
        changes = (values - values[self.tree.parent])[1:]
        return pd.DataFrame(
            changes / np.where(lengths > 0, lengths, np.nan), self.variances.index, self.nodes.columns
        )

    def summary(self) -> str:
        count, seed = self.tips.shape[1], "" if self.seed is None else f", seed {self.seed}"
        traits = f"{count:,} traits" if count > 1 else "1 trait"
        return f"Simulated {traits} on {self.tree.n_tips:,} species ({self.model}{seed})."

    def to_frame(self) -> pd.DataFrame:
        return self.tips.copy()

    def facts(self) -> dict[str, Any]:
        sizes = {"n_species": self.tree.n_tips, "replicates": self.tips.shape[1]}
        return self._attributes("model seed") | sizes

    def methods(self) -> str:
        return f"We simulated traits along the tree ({self.model} model), starting from zero at the root."

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "traits": self.tips,
            "true_nodes": self.nodes,
            "true_rates": self.rates,
            "true_variances": self.variances,
        }
