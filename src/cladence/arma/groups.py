"""Assigning every branch to a group."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cladence.arma.data import FEWEST_SPECIES, NotIdentifiable, RateData, prepare, rate_data, require_testable
from cladence.base.arrays import Ints
from cladence.base.errors import InputError, listed, note
from cladence.data.groups import clade_labels, find_clades, group_levels, match_groups, state_probabilities
from cladence.data.matching import trait_name
from cladence.data.regimes import REST, require_other_name
from cladence.tree import NodeSpec, Tree
from cladence.tree.foreign import as_tree

Groups: TypeAlias = pd.Series | Mapping[str, NodeSpec] | None
INFERRED = (
    "Ancestral groups were inferred by a Markov model with equal rates, fitted by maximum likelihood; a "
    "branch took the likeliest group at its younger end, which was then treated as known."
)


class Grouped(NamedTuple):
    data: RateData
    names: list[str]
    regime: Ints
    """For each node of `data.tree`, the position in `names` of its branch's group."""
    method: str = ""
    """How the ancestors' groups were inferred, if they were."""

    def testable(self, quantity: str = "φ") -> list[int]:
        """The groups large enough to identify it; there must be two."""
        groups, reasons = [], []
        for group, name in enumerate(self.names):
            try:
                require_testable(self.data.tree, self.regime == group, f"Group {name}", quantity)
                groups.append(group)
            except NotIdentifiable as reason:
                reasons.append(str(reason))
        if len(groups) < 2:
            raise NotIdentifiable(" ".join(reasons))
        for sentence in reasons:
            note(f"{sentence} It stays in the fit but is not compared.")
        return groups

    def of_group(self, group: int) -> RateData:
        """One group's species, on their own pruned tree."""
        kept = self.regime[self.data.tree.tips] == group
        values = self.data.values[kept]
        if len(values) < FEWEST_SPECIES:
            raise NotIdentifiable(f"Too few species: group {self.names[group]} has {len(values)}.")
        if values.min() == values.max():
            raise NotIdentifiable(f"{self.data.trait} is constant within group {self.names[group]}.")
        return self.data._replace(tree=self.data.tree.keep_tips(kept).simplified(), values=values)


def group_branches(tree: Any, y: pd.Series, groups: Groups, *options: Any) -> Grouped:
    """Match the trait and the groups to the tree. Species in no group are dropped, with a note."""
    if isinstance(groups, pd.Series):
        matching, values, (codes, names) = match_groups(tree, y, groups, minimum=FEWEST_SPECIES)
        data = rate_data(matching, values, trait_name(y), *options)
        return Grouped(data, names, _likeliest(data.tree, codes), INFERRED)
    if not isinstance(groups, Mapping | None):
        raise InputError("Groups must be a Series indexed by species, a dict of named clades, or None.")
    require_other_name(groups)
    given = as_tree(tree)
    data = prepare(given, y, *options)
    stems = _root_subtrees(data.tree) if groups is None else find_clades(given, data.tree, groups, fewest=1)
    return _by_clade(data, stems)


def _by_clade(data: RateData, stems: dict[str, int]) -> Grouped:
    """A clade has its stem and the branches below, inner clades excepted; the rest has all others."""
    members = pd.Index([REST, *stems])[clade_labels(data.tree, list(stems.values()))]
    codes, names = group_levels(pd.Series(members[data.tree.tips]))
    if empty := [name for name in stems if name not in names]:
        raise InputError(f"These clades have no species of their own: {listed(empty)}.")
    regime = pd.Index(names).get_indexer(members)
    if (regime[1:] >= 0).all():
        return Grouped(data, names, regime.clip(0))
    # Every species is in a clade, so there is no rest for the branches that join the clades.
    return Grouped(data, names, np.where(regime < 0, _likeliest(data.tree, codes), regime), INFERRED)


def _root_subtrees(tree: Tree) -> dict[str, int]:
    children = np.flatnonzero(tree.parent == 0)
    if len(children) != 2:
        raise InputError(f"The root has {len(children)} subtrees, not two. Name clades or a column.")
    return dict(zip(tree.keys[children], children.tolist(), strict=True))


def _likeliest(tree: Tree, codes: Ints) -> Ints:
    """Rounding keeps a tie from being settled by the order of the tips."""
    return np.asarray(state_probabilities(tree, codes).round(9).argmax(axis=1))
