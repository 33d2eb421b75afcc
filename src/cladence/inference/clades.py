"""Nodes as a person reads them: by their species."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cladence.base.arrays import Ints
from cladence.tree import Tree
from cladence.tree.walks import two_lowest


def describe_nodes(tree: Tree, nodes: ArrayLike) -> list[str]:
    """A tip's name, or "A to B, 10 species" for the common ancestor of A and B, with any label."""
    given = np.asarray(nodes, dtype=np.int64)
    # Past a node with one child, which in preorder comes next, lies the clade that it leads to.
    splits = np.flatnonzero(tree.n_children != 1)
    below = splits[np.searchsorted(splits, given)]
    sizes, labels = tree.clade_sizes[given].tolist(), tree.labels[given].tolist()
    names = [
        f"{first} to {second}, {size:,} species" if size > 1 else first
        for first, second, size in zip(*_two_species(tree, below), sizes, strict=True)
    ]
    for place in np.flatnonzero(below != given):
        names[place] = f"an ancestor of {names[place]}"
    is_named = ~tree.is_tip[given] & (tree.keys[given] == tree.labels[given])
    return [
        f"{name} ({label})" if named else name
        for name, label, named in zip(names, labels, is_named, strict=True)
    ]


def _two_species(tree: Tree, nodes: Ints) -> tuple[list[str], list[str]]:
    """As in a node's key, the alphabetically first of two children. Only these clades are sorted."""
    edges = np.bincount(nodes, minlength=tree.n_nodes + 1)
    edges -= np.bincount(tree.clade_ends[nodes], minlength=tree.n_nodes + 1)
    tips = tree.tips[edges.cumsum()[tree.tips] > 0]
    alphabetical = tips[sorted(range(len(tips)), key=tree.labels[tips].tolist().__getitem__)]
    rank = np.full(tree.n_nodes, tree.n_nodes)
    rank[alphabetical] = np.arange(len(tips))
    names = np.append(tree.labels[alphabetical], "")
    first, second = (names[np.minimum(each[nodes], len(tips))] for each in two_lowest(tree.parent, rank))
    return first.tolist(), second.tolist()


def describe_keys(tree: Tree, keys: ArrayLike) -> list[str]:
    """`describe_nodes` by key. Whatever is not a key of the tree stays as it is."""
    names = np.array(keys, dtype=object)
    nodes = tree.node_index.get_indexer(names)
    names[nodes >= 0] = describe_nodes(tree, nodes[nodes >= 0])
    return list(names.tolist())


def by_clade(tree: Tree, table: pd.DataFrame) -> pd.DataFrame:
    """A table that is keyed by node, with its rows named for a summary."""
    return table.set_axis(describe_keys(tree, table.index))
