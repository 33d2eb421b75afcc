"""Discrete traits that evolve along a tree, with their true histories."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.base.jit import kernel
from cladence.data.states import MOST_STATES, state_names
from cladence.engine.markov import stationary
from cladence.inference.result import Result
from cladence.models.markov import matrix_states, rate_matrix, root_prior
from cladence.simulation.trees import Seed
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

# Nodes and changes, over all the replicates.
MOST_EVENTS = 100_000_000


def simulate_discrete(
    tree: Tree,
    Q: Any = 1.0,
    *,
    states: Sequence[Any] | None = None,
    root: Any = "equal",
    replicates: int = 1,
    seed: Seed = None,
) -> SimulatedStates:
    """Evolve a discrete trait by a Markov model, once per replicate.

    Args:
        tree: Any rooted tree.
        Q: The rates per unit of branch length, from the state of each row to that of each column, such as
            a fitted model's `Q`. The diagonal is ignored. One number is the rate of every change.
        states: The states' names; by default the labels of `Q`, or else a, b and so on.
        root: "equal", "stationary", a state, or a probability for each.
        replicates: The number of independent traits, named y1, y2, ...
        seed: The same seed gives the same traits.

    Returns:
        The `tips`, the true `nodes`, and the number of `changes` on each branch.

    Unsuitable:
        For rates that differ among clades, unless you stretch those clades' branches first.

    Example:
        >>> cladence.simulate_discrete(tree, 0.01, states=["day", "night"], replicates=3, seed=0).tips.shape
        (90, 3)
    """
    tree, rng = as_tree(tree), np.random.default_rng(seed)
    is_number = isinstance(Q, int | float | np.number)
    size = min(len(Q), MOST_STATES) if isinstance(Q, list | tuple | np.ndarray | pd.DataFrame) else 2
    names = state_names(
        (matrix_states(Q) or list("abcdefghijkl"[: max(size, 2)])) if states is None else states
    )
    rates = rate_matrix(np.full((len(names),) * 2, Q) if is_number else Q, names, "Q")
    chances = _root_chances(root_prior(root, names, rates), rates)
    most = int(MOST_EVENTS / (tree.n_nodes + rates.sum(axis=1).max() * tree.lengths.sum()))
    if not most:
        raise InputError(f"Q gives over {MOST_EVENTS:,} changes. Is it in the tree's units?")
    if not 1 <= replicates <= most:
        raise InputError(f"This tree and these rates allow from 1 to {most:,} replicates in a call.")
    codes, changes = np.zeros((2, replicates, tree.n_nodes), np.int64)
    codes[:, 0] = rng.choice(len(names), replicates, p=chances)
    _evolve(tree.parent, tree.lengths, rates.cumsum(axis=1), codes, changes, rng)
    columns = [f"y{number + 1}" for number in range(replicates)]
    labels = np.array(names, dtype=object)[codes.T]
    return SimulatedStates(
        tree=tree,
        Q=pd.DataFrame(rates - np.diag(rates.sum(axis=1)), names, names),
        seed=seed if isinstance(seed, int) else None,
        tips=pd.DataFrame(labels[tree.tips], tree.tip_index, columns),
        nodes=pd.DataFrame(labels, tree.node_index, columns),
        changes=pd.DataFrame(changes.T[1:], tree.node_index[1:], columns),
    )


def _root_chances(root: str | Floats, rates: Floats) -> Floats:
    if not isinstance(root, str):
        return root
    if root == "fitzjohn":
        raise InputError("The fitzjohn root depends on the tips' states, so it cannot start a simulation.")
    return stationary(rates, rates.max())[0] if root == "stationary" else np.full(len(rates), 1 / len(rates))


@kernel
def _evolve(
    parent: Ints, lengths: Floats, summed: Floats, codes: Ints, changes: Ints, rng: np.random.Generator
) -> None:
    """Gillespie's algorithm: wait an exponential time, then change. Rows of `summed` are cumulative rates."""
    for replicate in range(len(codes)):
        for node in range(1, len(parent)):
            state, left = codes[replicate, parent[node]], lengths[node]
            while (left := left + np.log(rng.random()) / summed[state, -1]) > 0:
                drawn, new = rng.random() * summed[state, -1], 0
                while summed[state, new] <= drawn and new < len(summed) - 1:
                    new += 1
                state = new
                changes[replicate, node] += 1
            codes[replicate, node] = state


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimulatedStates(Result):
    """Simulated discrete traits; each table has a column per replicate.

    Attributes:
        nodes: The true state of every node.
        changes: The number of changes on the branch above each.
    """

    title = "Simulated discrete traits"
    tree: Tree
    Q: pd.DataFrame
    seed: int | None
    tips: pd.DataFrame
    nodes: pd.DataFrame
    changes: pd.DataFrame

    def summary(self) -> str:
        count, seed = self.tips.shape[1], "" if self.seed is None else f", seed {self.seed}"
        traits = f"{count:,} discrete traits" if count > 1 else "1 discrete trait"
        return f"Simulated {traits} on {self.tree.n_tips:,} species ({len(self.Q)} states{seed})."

    def to_frame(self) -> pd.DataFrame:
        return self.tips.copy()

    def facts(self) -> dict[str, Any]:
        sizes = {"n_species": self.tree.n_tips, "replicates": self.tips.shape[1]}
        return {
            "model": "Mk",
            "states": list(self.Q.index),
            "Q": self.Q.to_numpy(),
            "seed": self.seed,
        } | sizes

    def methods(self) -> str:
        return (
            f"We simulated traits along the tree as a continuous-time Markov chain on {len(self.Q)} states."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"traits": self.tips, "true_nodes": self.nodes, "true_changes": self.changes}
