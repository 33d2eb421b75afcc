"""The test that suits a pair of traits, of which one or both are discrete."""

from typing import Any

from cladence.base.arrays import Floats
from cladence.base.errors import InputError
from cladence.data.states import States
from cladence.discrete.association import DiscreteCorrelation, DiscretePair
from cladence.discrete.pagel import pagel_test
from cladence.gaussian.robust import INFERENCES
from cladence.regression.by_state import StateCorrelation, by_state
from cladence.tree import Tree

PAIR_INFERENCES = *INFERENCES, "pagel"
NOT_BINARY = "Pagel's test is for two traits with two states each, and {} is continuous."
Trait = tuple[str, Floats] | States


def with_states(
    tree: Tree, pair: list[Trait], inference: str, **fields: Any
) -> DiscretePair | StateCorrelation:
    """`fields` are those that every result has. Beside a continuous trait, all states must be certain."""
    discrete = sorted((each for each in pair if isinstance(each, States)), key=lambda each: each.trait)
    if len(discrete) == 1:
        (continuous,) = (each for each in pair if not isinstance(each, States))
        if inference == "pagel":
            raise InputError(NOT_BINARY.format(continuous[0]))
        return by_state(tree.without_single_children(), continuous, discrete[0], inference, **fields)
    if inference == "robust":
        return DiscreteCorrelation(tree=tree, pair=(discrete[0], discrete[1]), **fields)
    return pagel_test(tree, (discrete[0], discrete[1]), **fields)
