"""Groups of species, from a column or from named clades, and which branches belong to them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed
from cladence.data.matching import Matching, align, continuous_values, match_species, trait_name
from cladence.engine.markov import Chain, equal_rates, find_peaks
from cladence.tree import NodeSpec, Tree

Clades = NodeSpec | Sequence[NodeSpec] | Mapping[str, NodeSpec]

MOST_GROUPS = 12


class Levels(NamedTuple):
    """The groups' names in order, and each tip's position among them."""

    codes: Ints
    names: list[str]


def match_groups(
    tree: Any, y: pd.Series, groups: pd.Series, *, minimum: int = 3
) -> tuple[Matching, Floats, Levels]:
    """As `match_trait`, with a column of groups. Species in no group are dropped, with a note."""
    table = align(y, groups)
    matching = match_species(tree, table, minimum=minimum)
    values = continuous_values(table.iloc[:, 0], matching)
    return matching, values, group_levels(table.iloc[matching.rows, 1].rename(groups.name))


def group_levels(of_tips: pd.Series) -> Levels:
    """Number the groups of a column that follows the tips and has no gaps."""
    codes, found = pd.factorize(of_tips, sort=True)
    names = [f"{name:.15g}" if isinstance(name, float) else str(name) for name in found]
    column = "The grouping" if of_tips.name is None else trait_name(of_tips)
    if len(names) < 2:
        raise InputError(f"{column} has only one state, {names[0]}, so there is nothing to compare.")
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"{column} has {len(names):,} states ({listed(names, 4)}); the limit is {MOST_GROUPS}."
        )
    return Levels(codes.astype(np.int64), names)


def find_clades(given: Tree, used: Tree, clades: Clades, *, fewest: int = 2) -> dict[str, int]:
    """By name, the node in the `used` tree of each clade named on the `given`, unpruned one."""
    found: dict[int, str] = {}
    for name, spec in _specs(given, clades):
        called = name or (spec if isinstance(spec, str) else "+".join(spec))
        members = used.tip_index.get_indexer(given.clade(spec))
        members = members[members >= 0]
        if len(members) < fewest:
            raise InputError(
                f"A clade needs at least {fewest} species with data, and {called} has {len(members)}. "
                "Name a clade by its node's label, or by two species on either side of its first split."
            )
        node = used.node([used.tip_names[members.min()], used.tip_names[members.max()]])
        if used.clade_sizes[node] == used.n_tips:
            raise InputError(f"{called} is the whole tree, which leaves nothing to compare it with.")
        if node in found:
            raise InputError(f"{found[node]} and {called} are the same clade.")
        found[node] = name or str(used.keys[node])
    if not found:
        raise InputError("No clades were named. Name some, or leave the option out.")
    return {name: node for node, name in found.items()}


def _specs(tree: Tree, clades: Clades) -> list[tuple[str, NodeSpec]]:
    specs: list[Any]
    if isinstance(clades, Mapping):
        specs = list(clades.values())
    else:
        specs = list(clades) if pd.api.types.is_list_like(clades) else [clades]
    if not all(isinstance(spec, str | tuple | list) for spec in specs):
        raise InputError(
            "Name each clade by its node's label, or by two species whose common ancestor it is."
        )
    if isinstance(clades, Mapping):
        return list(zip(map(str, clades), specs, strict=True))
    tips = [spec for spec in specs if isinstance(spec, str) and spec in tree.tip_index]
    # A bare list of species can only mean their common ancestor.
    return [("", tips)] if tips and len(tips) == len(specs) else [("", spec) for spec in specs]


def two_tips(tree: Tree, node: int) -> tuple[str, str]:
    """Two species whose common ancestor is this node: the alphabetically first of two of its children."""
    firsts, child = [], node + 1
    while child < tree.clade_ends[node]:
        firsts.append(min(tree.clade(child)))
        child = int(tree.clade_ends[child])
    first, second = sorted(firsts)[:2]
    return first, second


def clade_labels(tree: Tree, nodes: Sequence[int]) -> Ints:
    """Each node's group: 1 + the position in `nodes` of its smallest enclosing clade, or 0."""
    labels = np.zeros(tree.n_nodes, dtype=np.int64)
    for position in np.argsort(nodes):
        labels[nodes[position] : tree.clade_ends[nodes[position]]] = position + 1
    return labels


def state_probabilities(tree: Tree, codes: Ints) -> Floats:
    """Each node's (row) probability of each state, under a Markov model with one maximum-likelihood rate."""
    size = codes.max() + 1
    # Past ten changes on an average branch, no ancestor would lean towards its nearest tips.
    chain = Chain(tree, np.eye(size)[codes], most=10 / size)
    find_peaks(chain, equal_rates(size))
    return chain.marginals
