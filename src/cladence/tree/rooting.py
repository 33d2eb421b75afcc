"""Placing the root. Distances between tips stay as they are, and single-child nodes go."""

import re
from collections.abc import Sequence

import numpy as np

from cladence.base.arrays import Bools, Floats, Ints, Names
from cladence.base.errors import InputError, listed
from cladence.tree import walks
from cladence.tree.nodes import AnyTree, Nodes

# Such as 95, 0.98, 1e-04, 88.2/97 or -/NA. Any other label names a clade.
is_support = re.compile(r"(?:[\W\d]|(?<=\d)[eE](?=[-+]\d)|NA)+").fullmatch


def root_at_midpoint(tree: AnyTree) -> AnyTree:
    """Root halfway between the two tips that lie furthest apart."""
    tree = tree.without_single_children()
    if tree.n_tips == 1:
        return tree
    deepest = int(tree.tips[tree.depths[tree.tips].argmax()])
    half = _distances_from(tree, deepest).max() / 2
    # The deepest tip ends a longest path, whose midpoint is on that tip's way to the root.
    depth = tree.depths[deepest] - half
    path = np.flatnonzero(_ancestry(tree, deepest))[1:]
    node = int(path[min(np.searchsorted(tree.depths[path], depth), len(path) - 1)])
    return _root_above(tree, node, float(np.clip(tree.depths[node] - depth, 0, tree.lengths[node])))


def root_on_outgroup(tree: AnyTree, outgroup: Sequence[str]) -> AnyTree:
    """Root on the branch to the outgroup, at the point that leaves the two sides most nearly as deep.

    A root that already lies within that branch stays where it is.
    """
    wanted, simple = set(outgroup), tree.without_single_children()
    branches = _branches_to(simple, np.array([name in wanted for name in tree.tip_names]))
    if len(branches) == 2 and simple.lengths[branches].all():
        return tree
    node = int(branches[simple.lengths[branches].argmax()])
    return _root_above(simple, node, _balanced_offset(simple, node))


def _branches_to(tree: Nodes, in_outgroup: Bools) -> Ints:
    """The branch between the outgroup and the rest; both halves of it, if it holds the root."""
    size, below = np.count_nonzero(in_outgroup), tree.clade_totals(in_outgroup)
    if not 0 < size < tree.n_tips:
        raise InputError("The outgroup must hold at least one species, and cannot hold every species.")
    # For each branch, the tips on the side that has the whole outgroup, if either has.
    sides = np.select(
        [below == size, below == 0], [tree.clade_sizes, tree.n_tips - tree.clade_sizes], tree.n_tips
    )
    node = int(sides.argmin())
    if sides[node] > size:
        names, on_its_side = tree.labels[tree.tips], _inside(tree, node) == (below[node] > 0)
        raise InputError(
            f"No branch of the tree separates the outgroup ({listed(names[in_outgroup])}) from the other "
            f"species: the smallest group that holds it also has {listed(names[on_its_side & ~in_outgroup])}."
            " Name fewer species; one is enough."
        )
    return np.flatnonzero(sides == size)


def _balanced_offset(tree: Nodes, node: int) -> float:
    """Each side keeps a tenth of the branch, so that neither the outgroup nor the ingroup collapses."""
    inside, away, length = _inside(tree, node), _distances_from(tree, node)[tree.tips], tree.lengths[node]
    return float(np.clip((away[~inside].mean() - away[inside].mean()) / 2, 0.1 * length, 0.9 * length))


def _inside(tree: Nodes, node: int) -> Bools:
    return (tree.tips >= node) & (tree.tips < tree.clade_ends[node])


def _distances_from(tree: Nodes, node: int) -> Floats:
    shared = walks.path_sums(tree.parent, tree.lengths * _ancestry(tree, node))
    return tree.depths[node] + tree.depths - 2 * shared


def _ancestry(tree: Nodes, node: int) -> Bools:
    """The node and its ancestors."""
    return (np.arange(tree.n_nodes) <= node) & (tree.clade_ends > node)


def _root_above(tree: AnyTree, node: int, offset: float) -> AnyTree:
    """Add a root `offset` above a node, and turn round the branches between it and the old root."""
    root = tree.n_nodes
    parent, lengths = np.r_[tree.parent, -1], np.r_[tree.lengths, 0]
    path = np.flatnonzero(_ancestry(tree, node))
    parent[path[:-1]], lengths[path[:-1]] = path[1:], tree.lengths[path[1:]]
    parent[path[-2:]] = root
    lengths[path[-2:]] = tree.lengths[node] - offset, offset
    return type(tree)(parent, lengths, _turned_labels(tree, path)).without_single_children()


def _turned_labels(tree: Nodes, path: Ints) -> Names:
    """A support value belongs to a branch and turns with it. The clades along the path are no more."""
    labels = np.r_[tree.labels, tree.labels[:1]]
    below = np.where(tree.is_tip[path[1:]], "", tree.labels[path[1:]])
    labels[path[:-1]] = [label if label and is_support(label) else "" for label in below.tolist()]
    if tree.n_children[0] == 2:
        # The old root's branches are one split, whose support may be written on either.
        other = 1 if path[1] > 1 else tree.clade_ends[1]
        labels[other] = labels[other] or labels[0]
    return labels
