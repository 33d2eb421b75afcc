"""The arrays of a tree and what follows from them. `Tree` adds text, pruning and the other edits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from cladence.base.arrays import Bools, Floats, Ints, Names
from cladence.base.errors import InputError, listed, repeats
from cladence.tree import walks
from cladence.tree.keys import node_keys

if TYPE_CHECKING:
    import pandas as pd

NodeSpec = str | Sequence[str]
"""A node as users name it: its key, or tips whose most recent common ancestor it is."""

# Dated trees are often written with few digits; depths this close count as equal.
ULTRAMETRIC_TOLERANCE = 1e-4

Array = TypeVar("Array", bound=np.ndarray)


def _frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Nodes:
    """Nodes in preorder; see `Tree`."""

    parent: Ints
    lengths: Floats
    labels: Names
    root_edge: float

    def __init__(self, parent: ArrayLike, lengths: ArrayLike, labels: ArrayLike) -> None:
        """Build a tree from nodes in any order; sisters keep the order given. NaN is a missing length."""
        parents = np.array(parent, dtype=np.int64)
        branches, names = np.array(lengths, dtype=np.float64), np.array(labels, dtype=object)
        if parents.ndim != 1 or not len(parents) or not parents.shape == branches.shape == names.shape:
            raise InputError("A tree needs one parent, one length and one label for each node.")
        if not walks.is_preorder(parents):
            order, parents = _in_preorder(parents)
            branches, names = branches[order], names[order]
        self._store(parents, branches, names)
        self._check_names()
        self._check_lengths()

    @classmethod
    def unchecked(cls, parent: Ints, lengths: Floats, labels: Names) -> Self:
        """From arrays in preorder, which it keeps. They are known to be sound, or are about to be mended."""
        tree = cls.__new__(cls)
        tree._store(parent, lengths, labels)
        return tree

    def _store(self, parent: Ints, lengths: Floats, labels: Names) -> None:
        root_edge, lengths[0] = float(lengths[0]) if lengths[0] > 0 else 0.0, 0.0
        vars(self).update(
            parent=_frozen(parent), lengths=_frozen(lengths), labels=_frozen(labels), root_edge=root_edge
        )

    def __getstate__(self) -> tuple[Ints, Floats, Names]:
        return self.parent, np.r_[self.root_edge, self.lengths[1:]], self.labels

    def __setstate__(self, state: tuple[Ints, Floats, Names]) -> None:
        parent, lengths, labels = state
        self._store(parent, lengths.copy(), labels)

    def _check_names(self) -> None:
        distinct = set(self.tip_names)
        if "" in distinct:
            tip = self.tips[self.tip_names.index("")]
            named = [name for name in self.clade(int(max(self.parent[tip], 0))) if name]
            raise InputError("A tip has no name" + (f": the sister of {listed(named, 3)}." if named else "."))
        if len(distinct) < self.n_tips:
            raise InputError(
                f"These tips occur twice or more in the tree: {listed(repeats(self.tip_names))}."
            )

    def _check_lengths(self) -> None:
        missing = np.isnan(self.lengths)
        if missing.any():
            if missing[1:].all():
                raise InputError("The tree has no branch lengths.")
            raise InputError(f"There is no length on the branch to {listed(self.keys[missing])}.")
        for bad, fault in (self.lengths < 0, "a negative"), (np.isinf(self.lengths), "an infinite"):
            if bad.any():
                where = [f"{self.keys[node]} ({self.lengths[node]:g})" for node in np.flatnonzero(bad)]
                raise InputError(f"There is {fault} length on the branch to {listed(where)}.")

    @property
    def n_nodes(self) -> int:
        return len(self.parent)

    @property
    def n_tips(self) -> int:
        return len(self.tips)

    @cached_property
    def n_children(self) -> Ints:
        return _frozen(np.bincount(self.parent[1:], minlength=self.n_nodes))

    @cached_property
    def is_tip(self) -> Bools:
        return _frozen(self.n_children == 0)

    @cached_property
    def tips(self) -> Ints:
        """The tips' node numbers, in the order of `tip_names`."""
        return _frozen(np.flatnonzero(self.is_tip))

    @cached_property
    def tip_names(self) -> tuple[str, ...]:
        return tuple(self.labels[self.tips].tolist())

    @cached_property
    def tip_index(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self.labels[self.tips], name="species")

    @cached_property
    def keys(self) -> Names:
        """A unique name for each node: its label, or "A+B" for the common ancestor of tips A and B."""
        return _frozen(node_keys(self.parent, self.labels, self.tips))

    @cached_property
    def node_index(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self.keys, name="node")

    @cached_property
    def depths(self) -> Floats:
        """Each node's distance from the root."""
        return _frozen(walks.path_sums(self.parent, self.lengths))

    @cached_property
    def levels(self) -> Ints:
        """The number of branches between the root and each node."""
        return _frozen(walks.path_sums(self.parent, _frozen(np.ones(self.n_nodes))).astype(np.int64) - 1)

    @cached_property
    def clade_sizes(self) -> Ints:
        """The number of tips in each node's clade."""
        return _frozen(walks.clade_sums(self.parent, self.is_tip.astype(float)).astype(np.int64))

    @cached_property
    def clade_ends(self) -> Ints:
        """One past the last node of each node's clade."""
        sizes = walks.clade_sums(self.parent, np.ones(self.n_nodes)).astype(np.int64)
        return _frozen(np.arange(self.n_nodes) + sizes)

    @property
    def height(self) -> float:
        """The greatest distance from the root to a tip."""
        return float(self.depths.max())

    @property
    def is_ultrametric(self) -> bool:
        """Whether all tips are equally far from the root, to one part in 10,000."""
        return bool(np.ptp(self.depths[self.tips]) <= ULTRAMETRIC_TOLERANCE * self.height)

    def node(self, spec: NodeSpec) -> int:
        """The number of a node given by its key, or by tips whose common ancestor it is."""
        names = [spec] if isinstance(spec, str) else list(spec)
        nodes = self.node_index.get_indexer(names)
        if not names or (nodes < 0).any():
            unknown = [name for name, node in zip(names, nodes, strict=True) if node < 0]
            raise InputError(f"The tree has no tip or node called {listed(unknown) or 'nothing'}.")
        return int(np.flatnonzero(self.clade_ends[: nodes.min() + 1] > nodes.max())[-1])

    def clade(self, spec: NodeSpec | int) -> tuple[str, ...]:
        """The names of the tips that descend from a node."""
        node = int(spec) if isinstance(spec, int | np.integer) else self.node(spec)
        first, last = np.searchsorted(self.tips, [node, self.clade_ends[node]])
        return self.tip_names[first:last]

    def clade_totals(self, at_tips: ArrayLike) -> Floats:
        """For each node, the sum over its clade of values that follow the order of `tip_names`."""
        at_nodes = np.zeros(self.n_nodes)
        at_nodes[self.tips] = at_tips
        return walks.clade_sums(self.parent, at_nodes)

    def clade_varies(self, at_tips: Floats) -> Bools:
        """For each node, whether its tips differ in their values, or rows of values."""
        # Tips are in preorder, so a clade varies if two of its neighbouring tips differ.
        differs = (at_tips[1:] != at_tips[:-1]).reshape(self.n_tips - 1, -1).any(axis=1)
        steps = np.cumsum(np.r_[False, differs])
        first: Ints = np.cumsum(self.is_tip) - self.is_tip
        return np.asarray(steps[first + self.clade_sizes - 1] > steps[first])

    def without_single_children(self) -> Self:
        """The same tree with branches through single-child nodes summed."""
        return self.restricted(self.n_children != 1)

    def restricted(self, kept: Bools) -> Self:
        """The tree of the nodes marked in `kept`, which must include their common ancestor."""
        if kept.all():
            return self
        ancestor, distance = walks.bypass(self.parent, self.lengths, kept)
        parent, lengths = (np.cumsum(kept) - 1)[ancestor[kept]], distance[kept]
        parent[0], lengths[0] = -1, self.root_edge if kept[0] else 0.0
        return self.unchecked(parent, lengths, self.labels[kept])

    def with_lengths(self, lengths: ArrayLike) -> Self:
        """The same topology and labels with other branch lengths, one per node."""
        return type(self)(self.parent, lengths, self.labels)


def _in_preorder(parent: Ints) -> tuple[Ints, Ints]:
    """The nodes in preorder, and their parents renumbered to match."""
    roots = np.flatnonzero(parent < 0)
    if len(roots) != 1 or parent.max() >= len(parent):
        raise InputError("A tree needs exactly one root, and every other node needs a parent in the tree.")
    order = walks.preorder(parent, roots[0])
    if len(order) < len(parent):
        raise InputError("Some nodes do not descend from the root.")
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return order, np.r_[-1, position[parent[order[1:]]]]


AnyTree = TypeVar("AnyTree", bound=Nodes)
