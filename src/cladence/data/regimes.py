"""How much of each branch lies in each group, from a column, named clades or maps of a discrete trait."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed
from cladence.data.groups import (
    Clades,
    Levels,
    clade_labels,
    find_clades,
    group_levels,
    match_groups,
    state_probabilities,
)
from cladence.data.matching import Matching, match_trait
from cladence.data.painted import PaintedTree
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

Groups: TypeAlias = pd.Series | Clades | PaintedTree | Sequence[PaintedTree]

REST = "rest"
# Maps are often written with fewer digits than their tree.
SAME_DEPTH = 1e-3


class Regimes(NamedTuple):
    """Groups on the branches of `tree`. Along a branch, each one's share changes evenly.

    Attributes:
        levels: The groups' names, and each tip's group.
        entering, leaving: (nodes, groups): the shares at the two ends of each branch, and of the root.
        method: A sentence on where they came from.
        clades: The node of each named clade, if that is what the groups are.
    """

    tree: Tree
    levels: Levels
    entering: Floats
    leaving: Floats
    method: str
    clades: dict[str, int] | None = None

    @property
    def exposure(self) -> Floats:
        """The share of each branch at each group's rate. A clade's rate starts halfway along its stem."""
        start = self.leaving[np.maximum(self.tree.parent, 0)] if self.clades else self.entering
        return np.asarray(start + self.leaving).clip(0) / 2

    @property
    def n_changes(self) -> float:
        """Roughly how often a lineage changed group."""
        return float(np.abs(self.leaving[1:] - self.leaving[self.tree.parent[1:]]).sum() / 2)


def match_regimes(tree: Any, y: pd.Series, groups: Groups, minimum: int) -> tuple[Matching, Floats, Regimes]:
    """As `match_trait`, with the groups. Species in no group are dropped, with a note."""
    given = as_tree(tree)
    if isinstance(groups, pd.Series) and given.node_index[1:].isin(groups.index).all():
        groups = _painted_by_node(given, groups) if given.n_nodes > given.n_tips + 1 else groups
    if isinstance(groups, pd.Series):
        matching, values, levels = match_groups(given, y, groups, minimum=minimum)
        return matching, values, _inferred(matching.tree.simplified(), levels)
    maps = [groups] if isinstance(groups, PaintedTree) else groups
    if isinstance(maps, Sequence) and len(maps) and isinstance(first := maps[0], PaintedTree):
        _require_same_tree(given, first.tree)
        matching, values = match_trait(first.tree.without_single_children(), y, minimum=minimum)
        return matching, values, _from_maps(maps, matching.tree.tip_index)
    matching, values = match_trait(given, y, minimum=minimum)
    return matching, values, _from_clades(given, matching.tree.simplified(), groups)


def _inferred(tree: Tree, levels: Levels) -> Regimes:
    chances = state_probabilities(tree, levels.codes)
    method = (
        "Ancestral groups were inferred by a Markov model with equal rates, and each branch counted towards "
        "each group in proportion to its probability there."
    )
    return Regimes(tree, levels, chances[np.maximum(tree.parent, 0)], chances, method)


def require_other_name(clades: Any) -> None:
    if isinstance(clades, Mapping) and REST in clades:
        raise InputError(f'The name "{REST}" is kept for the species in no clade.')


def _from_clades(given: Tree, tree: Tree, clades: Any) -> Regimes:
    require_other_name(clades)
    stems = find_clades(given, tree, clades)
    labels, names = clade_labels(tree, list(stems.values())), [REST, *stems]
    sizes = np.bincount(labels[tree.tips], minlength=len(names))
    _require_species(list(stems), sizes[1:])
    if not sizes[0]:
        # Every species is in a clade, so there is no rest for the branches that join the clades.
        return _inferred(tree, group_levels(pd.Series(np.array(names)[labels[tree.tips]])))
    shares, method = np.eye(len(names))[labels], "The groups were named clades, each with its stem."
    return Regimes(tree, Levels(labels[tree.tips], names), shares, shares, method, stems)


def _painted_by_node(tree: Tree, groups: pd.Series) -> PaintedTree:
    """A Series that names every node gives the group of the branch above each."""
    by_node = groups[~groups.index.duplicated()].reindex(tree.node_index)
    if groups.index.has_duplicates or by_node.isna().any():
        raise InputError("Groups that are given by node need exactly one for every node, the root included.")
    codes, names = group_levels(by_node)
    return PaintedTree(tree, codes, names)


def _require_same_tree(given: Tree, mapped: Tree) -> None:
    """The map may lack species, as it does if their state was unknown."""
    plain = mapped.simplified()
    if plain.tip_index.isin(given.tip_index).all():
        pruned = given.prune(plain.tip_names).simplified()
        own, other = [
            pd.Series(each.depths[each.parent[each.tips]], each.tip_index).sort_index().to_numpy()
            for each in (plain, pruned)
        ]
        if np.allclose(own, other, rtol=0, atol=SAME_DEPTH * given.height):
            return
    raise InputError("The map of the groups was made on another tree than this one. Use the map's own tree.")


def _from_maps(maps: Sequence[Any], species: pd.Index) -> Regimes:
    names = sorted({name for each in maps for name in each.names})
    if len(maps) == 1:
        tree, entering = maps[0].tree, np.eye(len(names))[_states(maps[0], names)]
        leaving, method = entering, "The groups of the branches were given by one map."
    else:
        tree = maps[0].tree.without_single_children()
        entering, leaving = reduce(np.add, (_straightened(each, names, tree) for each in maps)) / len(maps)
        method = f"Each branch counted towards each group by its mean share in {len(maps):,} maps."
    below = tree.clade_totals(tree.tip_index.isin(species))
    kept = (below > 0) & (below < len(species)) & (tree.is_tip | (tree.lengths > 0))
    kept[root := np.flatnonzero(below == len(species))[-1]] = True
    used = (entering[kept] + leaving[kept])[1:].any(axis=0) | (leaving[root] > 0)
    tree, entering, leaving = tree.restricted(kept), entering[kept][:, used], leaving[kept][:, used]
    names, codes = np.array(names)[used].tolist(), leaving[tree.tips].argmax(axis=1)
    _require_species(names, np.bincount(codes, minlength=len(names)))
    group_levels(pd.Series(names))
    return Regimes(tree, Levels(codes, names), entering, leaving, method)


def _states(history: PaintedTree, names: list[str]) -> Ints:
    return np.asarray(pd.Index(names).get_indexer(pd.Index(history.names))[history.states])


def _straightened(history: PaintedTree, names: list[str], plain: Tree) -> Floats:
    """Both ends' shares, on the line that keeps the time spent in each group and its mean date."""
    tree, is_end = history.tree, history.tree.n_children != 1
    ends = np.flatnonzero(is_end)
    if tree.tip_names != plain.tip_names or not np.array_equal(tree.clade_sizes[ends], plain.clade_sizes):
        raise InputError("The maps are not all on the same tree. Give those of one tree at a time.")
    branch, states = np.cumsum(is_end) - is_end, _states(history, names)
    whole = np.bincount(branch, tree.lengths)[branch]
    has_length = whole > 0
    share = np.divide(tree.lengths, whole, out=is_end.astype(float), where=has_length)
    before_end = tree.depths[ends][branch] - tree.depths + tree.lengths / 2
    lateness = 0.5 - np.divide(before_end, whole, out=np.full(len(whole), 0.5), where=has_length)
    shares = np.zeros((2, plain.n_nodes, len(names)))
    for end, sign in zip(shares, (-6, 6), strict=True):
        np.add.at(end, (branch, states), share * (1 + sign * lateness))
    return shares


def _require_species(names: list[str], sizes: Ints) -> None:
    if empty := [name for name, size in zip(names, sizes, strict=True) if not size]:
        raise InputError(f"These groups have no species of their own with a value: {listed(empty)}.")
