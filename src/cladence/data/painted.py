"""A tree on which every point has a state."""

from dataclasses import dataclass

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class PaintedTree:
    """One history of a discrete trait, such as a stochastic map.

    Attributes:
        tree: The tree, with a single-child node at each change of state.
        states: For each node, the position in `names` of the state of the whole branch above it;
            for the root, the root's state.
        names: The states' names.
    """

    tree: Tree
    states: Ints
    names: list[str]

    def __repr__(self) -> str:
        return f"<PaintedTree: {self.tree.n_tips:,} tips, {self.changes.sum():,} changes of state>"

    @property
    def changes(self) -> Ints:
        """The number of changes from the state of each row to that of each column."""
        counts = np.zeros((len(self.names), len(self.names)), dtype=np.int64)
        np.add.at(counts, (self.states[self.tree.parent[1:]], self.states[1:]), 1)
        np.fill_diagonal(counts, 0)
        return counts

    @property
    def times(self) -> Floats:
        """The total length of branch in each state."""
        return np.bincount(self.states, self.tree.lengths, len(self.names)).astype(float)


def painted(tree: Tree, counts: Ints, states: Ints, lengths: Floats, names: list[str]) -> PaintedTree:
    """A tree whose branches are cut into segments: `counts` for each node, and one for the root.

    `states` and `lengths` list the segments node by node, and along each branch from the root's end.
    """
    last = np.cumsum(counts) - 1
    parent = np.arange(len(states)) - 1
    parent[(last - counts + 1)[1:]] = last[tree.parent[1:]]
    labels = np.full(len(states), "", dtype=object)
    labels[last] = tree.labels
    return PaintedTree(
        Tree.unchecked(parent, np.concatenate(([tree.root_edge], lengths[1:])), labels), states, names
    )
