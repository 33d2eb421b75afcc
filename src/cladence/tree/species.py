"""From tips' labels to species: cutting suffixes, renaming, and choosing one tip of several."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Bools, Names
from cladence.base.errors import InputError, listed
from cladence.tree import walks
from cladence.tree.nodes import AnyTree, Nodes

LONGEST_NAME = 200
# A suffix begins with a word that cannot be an epithet, so a subspecies is never taken for one.
SUFFIX_START = re.compile(
    r"[_ ]*[|@]|[_ ]+(?=[A-Z(\[]|[^_ |@]{0,30}\d|(?:voucher|isolate|strain|specimen)(?:[_ ]|$))"
)
# After "sp." or a lone genus, the rest of a label is what tells one species from another.
_NAMES_SPECIES = re.compile(r".*[_ ](?!(?:ss?pp?|cf|aff|nr|n|nov|indet|gen|var|subsp|x)\.?$)[^_ ]+").fullmatch
_OPEN_TREE_NUMBER = re.compile(r"(?<=.)[_ ]ott\d+$")


def without_suffixes(labels: Sequence[str], suffix: str | None = None) -> list[str]:
    """Each label up to the end of its species' name, or without an ending that the pattern `suffix` fits."""
    if suffix is None:
        return list(map(_species_name, labels))
    try:
        ending = re.compile(rf"(?<=.)(?:{suffix})\Z")
    except re.error as error:
        raise InputError(f"The suffix {suffix} is not a regular expression: {error.msg}.") from None
    names = [ending.sub("", label) for label in labels]
    if names == list(labels):
        raise InputError(f"No tip ends in the suffix {suffix}. The tree has {listed(labels, 3)}.")
    return names


def _species_name(label: str) -> str:
    start = SUFFIX_START.search(label, 0, LONGEST_NAME)
    if start is None:
        return label
    stem = label[: start.start()]
    return stem if _NAMES_SPECIES(stem) else _OPEN_TREE_NUMBER.sub("", label)


def with_tip_names(tree: AnyTree, names: Sequence[str] | Names) -> AnyTree:
    """The tree with these names, in the order of its tips. Two tips cannot take one."""
    if len(set(names)) < len(names):
        labels_of = defaultdict(list)
        for label, name in zip(tree.tip_names, names, strict=True):
            labels_of[name].append(label)
        shared = [f"{name} ({listed(own, 3)})" for name, own in labels_of.items() if len(own) > 1]
        raise InputError(
            f"Several tips would have one name: {listed(shared, 5)}. Drop all but one, or leave the choice "
            "to one_per_species (--one-per-species)."
        )
    labels = tree.labels.copy()
    labels[tree.tips] = names
    return tree.unchecked(tree.parent, np.r_[tree.root_edge, tree.lengths[1:]], labels)


class Chosen(NamedTuple):
    """For each tip, whether it is kept, and whether its species' tips fail to form a clade."""

    kept: Bools
    scattered: Bools
    sentences: list[str]


def choose_tips(tree: Nodes, species: Sequence[str]) -> Chosen:
    """Of each species' largest clade, since a stray tip may be misidentified, the first in the alphabet."""
    number: dict[str, int] = {}
    codes = np.array([number.setdefault(name, len(number)) for name in species])
    counts = np.bincount(codes)[codes]
    kept, several = counts == 1, np.flatnonzero(counts > 1)
    if not len(several):
        return Chosen(kept, ~kept, [])
    pure = ~tree.clade_varies(codes.astype(float))
    group_size = walks.path_maxima(tree.parent, np.where(pure, tree.clade_sizes, 0.0))[tree.tips]
    ranked = np.array(sorted(several.tolist(), key=tree.tip_names.__getitem__))
    ranked = ranked[np.argsort(-group_size[ranked], kind="stable")]
    chosen = np.sort(ranked[np.unique(codes[ranked], return_index=True)[1]])
    kept[chosen], scattered = True, group_size < counts
    labels = sorted(tree.labels[tree.tips[chosen]])
    said = [f"Kept one tip for {len(chosen):,} species with several: {listed(labels)}."]
    if names := [species[tip] for tip in chosen[scattered[chosen]].tolist()]:
        said.append(
            f"The tips of {len(names):,} species were not monophyletic, so the choice decides where they "
            f"stand: {listed(sorted(names))}."
        )
    return Chosen(kept, scattered, said)
