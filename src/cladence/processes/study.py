"""A trait and its groups, matched to a tree, as every model of it takes them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import require_choice, require_level
from cladence.data.matching import Matching, match_trait, trait_name
from cladence.data.regimes import Groups, Regimes, match_regimes
from cladence.engine.singular import require_distinct_tips
from cladence.processes.likelihood import Trait
from cladence.speed.trait import Noise, known_noise

FEWEST_SPECIES = 10
# Tips whose ages differ by less than this share of the height say nothing about a trend, and may be rounded.
ROUNDING = 0.05


@dataclass(frozen=True, eq=False)
class Study:
    """`values` follow the tips of the matched tree."""

    matching: Matching
    name: str
    values: Floats
    noise: Noise
    regimes: Regimes | None
    method: str
    level: float

    @cached_property
    def trait(self) -> Trait:
        tree = self.matching.tree.simplified()
        at_parent = tree.lengths[tree.tips] == 0
        copies = np.c_[tree.parent[tree.tips], self.values][at_parent]
        if self.noise is None and len(np.unique(copies, axis=0)) < len(copies):
            # Two tips at one place with one value would prove that there is no noise.
            require_distinct_tips(tree)
        return Trait(tree, self.values, None if self.noise is None else known_noise(tree, self.noise))

    @cached_property
    def grouped(self) -> Trait:
        """The trait on the groups' tree, which a map cuts at each change of group."""
        is_cut = self.regimes is not None and self.regimes.tree.n_nodes != self.trait.tree.n_nodes
        return replace(self.trait, tree=self.regimes.tree) if self.regimes and is_cut else self.trait

    @property
    def has_fossils(self) -> bool:
        tree = self.trait.tree
        return bool(np.ptp(tree.depths[tree.tips]) > ROUNDING * tree.height)

    @property
    def noise_words(self) -> str:
        trait = self.trait
        return (
            f"{'estimated' if trait.noise is None else 'known' if trait.is_noisy else 'no'} noise at the tips"
        )


def make_study(
    tree: Any, y: pd.Series, groups: Groups | None, noise: Noise, method: str, level: float
) -> Study:
    require_choice("method", method, ["ML", "REML"])
    require_level(level)
    if groups is None:
        matching, values, regimes = *match_trait(tree, y, minimum=FEWEST_SPECIES), None
    else:
        matching, values, regimes = match_regimes(tree, y, groups, FEWEST_SPECIES)
    return Study(matching, trait_name(y), values, noise, regimes, method, level)
