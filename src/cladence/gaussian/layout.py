"""A tree and its observations, numbered as the likelihood reads them."""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.tree import Tree, walks


class Layout(NamedTuple):
    """Node 0 is an origin, fixed at zero, whose only child is the root. Deeper levels follow in turn.

    Level order keeps sisters together and neighbouring steps independent, which makes a pass much
    faster than preorder. Individuals, if any, hang from their species on branches of length zero.
    """

    parent: Ints
    lengths: Floats
    depths: Floats
    tip_depths: Floats
    """The depth of each node that is a species, and 0 elsewhere."""
    observed: Ints
    """The node of each observation."""
    position: Ints
    """Where each node of the tree went."""
    height: float


def lay_out(tree: Tree, row_tips: Ints | None = None, tip_rank: Ints | None = None) -> Layout:
    """Lay out one observation per tip, or those whose tips (as positions in `tip_names`) are given.

    With `tip_rank`, sisters are merged in order of the lowest rank in their clades.
    """
    order = _level_order(tree, tip_rank)
    position = np.empty(tree.n_nodes, dtype=np.int64)
    position[order] = np.arange(1, tree.n_nodes + 1)
    parent = np.concatenate(([-1, 0], position[tree.parent[order[1:]]]))
    lengths, depths = (np.concatenate(([0.0], values[order])) for values in (tree.lengths, tree.depths))
    tips = position[tree.tips]
    tip_depths = np.zeros(len(parent))
    tip_depths[tips] = depths[tips]
    observed = tips if row_tips is None else tips[row_tips]
    if row_tips is not None and np.bincount(row_tips).max() > 1:
        species, observed = observed, np.arange(len(observed)) + len(parent)
        parent, depths = np.concatenate((parent, species)), np.concatenate((depths, depths[species]))
        lengths, tip_depths = (np.pad(values, (0, len(species))) for values in (lengths, tip_depths))
    return Layout(parent, lengths, depths, tip_depths, observed, position, tree.height)


def _level_order(tree: Tree, tip_rank: Ints | None) -> Ints:
    # NumPy sorts small integer types in linear time.
    levels = tree.levels.astype(np.min_scalar_type(tree.levels.max()))
    if tip_rank is None:
        return np.argsort(levels, kind="stable")
    rank = np.full(tree.n_nodes, tree.n_nodes)
    rank[tree.tips] = tip_rank
    lowest = walks.two_lowest(tree.parent, rank)[0]
    return np.lexsort((-lowest, lowest[tree.parent], levels))


def light_tips_first(tree: Tree, tip_rank: Ints | None = None) -> Ints | None:
    """Under a pull, weights span many orders of magnitude. No digits are lost if light clades merge first."""
    depths = tree.depths[tree.tips]
    if np.ptp(depths) <= 0.01 * tree.height:
        return tip_rank
    bands = np.round(depths / tree.height * 256 + 0.123)
    return ranks(np.argsort(bands) if tip_rank is None else np.lexsort((tip_rank, bands)))


def alphabetical(tree: Tree) -> Ints:
    """The tips' positions in order of name, which does not depend on how the tree was written."""
    return np.array(sorted(range(tree.n_tips), key=tree.tip_names.__getitem__))


def ranks(order: Ints) -> Ints:
    """Each item's place in an order."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places
