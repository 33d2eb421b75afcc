"""Trees of other libraries, known by their attributes so that none has to be imported."""

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from cladence import limits
from cladence.base.errors import InputError
from cladence.text.newick import Make
from cladence.tree import Tree

# A node's children, the length of its branch, and its name.
Describe = Callable[[Any], tuple[Sequence[Any], float | None, object]]


def as_tree(tree: Any, make: Make[Tree] = Tree) -> Tree:
    """A public function's `tree`: our own, or one from DendroPy, Biopython, scikit-bio or ete."""
    if isinstance(tree, Tree):
        return tree
    if hasattr(tree, "seed_node") or hasattr(tree, "child_nodes"):
        return _converted(getattr(tree, "seed_node", tree), _dendropy, make)
    if hasattr(getattr(tree, "root", None), "clades"):
        return _converted(tree.root, lambda clade: (clade.clades, clade.branch_length, clade.name), make)
    for length in "dist", "length":
        if hasattr(tree, "children") and hasattr(tree, length):
            return _converted(tree, attrgetter("children", length, "name"), make)
    raise InputError(f"Expected a tree, such as read_tree(path) returns, not {type(tree).__name__}.")


def _dendropy(node: Any) -> tuple[Sequence[Any], float | None, object]:
    return node.child_nodes(), node.edge_length, (node if node.taxon is None else node.taxon).label


def _converted(root: Any, describe: Describe, make: Make[Tree]) -> Tree:
    parents: list[int] = []
    lengths, labels, waiting = [], [], [(root, -1)]
    while waiting:
        node, parent = waiting.pop()
        children, length, name = describe(node)
        waiting += [(child, len(parents)) for child in reversed(children)]
        parents.append(parent)
        lengths.append(math.nan if length is None else length)
        labels.append("" if name is None else str(name))
        limits.require_within(len(parents), limits.MAX_NODES, "nodes in the tree")
    return make(np.array(parents), np.array(lengths, dtype=float), np.array(labels, dtype=object))
