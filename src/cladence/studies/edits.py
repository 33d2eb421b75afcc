"""The steps that prepare one tree, in their order, each with a sentence on what it did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path

import numpy as np

from cladence.base.arrays import Bools, Floats, Names
from cladence.base.counts import counted, with_names
from cladence.base.errors import InputError, listed
from cladence.data.selection import Selector, renamed, spelt_alike
from cladence.data.synonyms import Synonyms
from cladence.io import remedies
from cladence.io.name_tables import Pairs, name_list
from cladence.tree import Tree
from cladence.tree.keys import numbered_where_taken
from cladence.tree.lengths import without_negatives, without_rounding
from cladence.tree.rooting import is_support, root_on_outgroup
from cladence.tree.species import choose_tips, with_tip_names, without_suffixes

KEPT, DROPPED = "kept", "dropped"
WHICH = {"extract": " outside the clade", "keep": " not among those to keep", "drop": ""}
# Depths this close, as a share of the height, differ only by floating-point arithmetic.
EXACT = 1e-13


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to do to each tree; see `prepare`. A `Path` among names is a file of them."""

    zero_negative: bool
    strip_suffixes: bool
    suffix: str | None
    rename: Pairs | None
    outgroup: Sequence[str | Path]
    midpoint: bool
    extract: Sequence[str]
    keep: Sequence[str | Path]
    drop: Sequence[str | Path]
    one_per_species: bool
    grafen: bool
    ultrametric: bool
    synonyms: Synonyms | None
    lists: dict[Path, list[str]] = field(default_factory=dict)


class Edits:
    """One tree, prepared. Tips keep their labels until the last step, so that either name can find them.

    Attributes:
        steps: The name of each step, and what it did.
        tips: The label, new name and fate of each tip that was renamed, dropped, or chosen among others.
    """

    def __init__(self, unchecked: Tree, plan: Plan) -> None:
        self.plan, self.tree = plan, unchecked
        self.steps: list[tuple[str, str]] = []
        self.tips: list[tuple[str, str, str]] = []
        self._missing = np.isnan(unchecked.lengths[1:])
        self._new_names: dict[str, str] = {}
        self._chosen: dict[str, str] = {}
        self._name()
        self._mend()
        self._root()
        self._select()
        self._choose()
        self._finish_names()
        self._set_lengths(unchecked.lengths)
        clades = set(unchecked.labels[~unchecked.is_tip]).difference(self.tree.labels, [""])
        if lost := sorted(label for label in clades if not is_support(label)):
            self._say(
                "labels", f"The tree no longer has {counted(len(lost), 'labelled node')}: {listed(lost)}."
            )

    def _say(self, step: str, *sentences: str) -> None:
        self.steps += [(step, sentence) for sentence in sentences if sentence]

    def _labels(self) -> Names:
        return self.tree.labels[self.tree.tips]

    def _name(self) -> None:
        plan, labels = self.plan, self.tree.tip_names
        names: Sequence[str] = labels
        if plan.strip_suffixes or plan.suffix is not None:
            names = without_suffixes(labels, plan.suffix)
            self._say("suffixes", _changes("Cut a suffix from", labels, names))
        if plan.rename is not None:
            before, (names, unknown) = names, renamed(labels, names, plan.rename)
            self._say("rename", _changes("Renamed", before, names), _unknown("old names", unknown))
        if names is not labels:
            self._new_names = dict(zip(labels, spelt_alike(labels, names), strict=True))
        if plan.one_per_species and len(self._new_names) < len(labels) and "" not in labels:
            self._number_repeats()

    def _number_repeats(self) -> None:
        """Tips with one label are numbered by their lengths, so that the file's order does not matter."""
        tree, labels = self.tree, self.tree.labels.copy()
        tips = tree.tips[np.argsort(tree.lengths[tree.tips], kind="stable")]
        labels[tips] = numbered_where_taken(labels[tips].tolist(), set(), "#")
        self._new_names = dict(zip(labels[tips], self._species(tree.labels[tips]), strict=True))
        self.tree = Tree.unchecked(tree.parent, np.r_[tree.root_edge, tree.lengths[1:]], labels)

    def _mend(self) -> None:
        tree, negative = self.tree, self.tree.lengths < 0
        lengths = np.r_[tree.root_edge, tree.lengths[1:]]
        if self.plan.grafen and (negative.any() or self._missing.any()):
            if self.plan.midpoint:
                raise InputError("A midpoint needs sound branch lengths. Root this tree on an outgroup.")
            lengths = np.ones(tree.n_nodes)
        elif self.plan.zero_negative and not self._missing.any():
            lengths = np.r_[tree.root_edge, without_negatives(tree).lengths[1:]]
            self._say("negative lengths", _zeroed(tree, negative))
        try:
            self.tree = tree.with_lengths(lengths)
        except InputError as error:
            remedy = remedies.for_refusal(Tree.unchecked(tree.parent, lengths, tree.labels), None)
            raise InputError(f"{error} {remedy}".rstrip()) from None

    def _root(self) -> None:
        before = self.tree
        if self.plan.outgroup:
            outgroup = self._labels()[self._find("root", self.plan.outgroup)].tolist()
            self.tree = root_on_outgroup(before, outgroup)
            done = "The root was already" if self.tree is before else "Put the root"
            self._say("root", f"{done} on the branch to the outgroup: {listed(sorted(outgroup))}.")
        elif self.plan.midpoint:
            self.tree = before.root_at_midpoint()
            self._say("root", "Put the root halfway between the two tips that lie furthest apart.")
        if self.tree is before or self.plan.grafen:
            return
        if before.is_ultrametric and not self.tree.is_ultrametric:
            self._say("root", "The tree was ultrametric and no longer is, so its lengths are not times.")
        if before.root_edge:
            self._say("root", f"The branch above the old root, of length {before.root_edge:g}, is gone.")

    def _select(self) -> None:
        """All names are looked up in the whole tree."""
        plan, kept = self.plan, np.ones(self.tree.n_tips, dtype=bool)
        for step, names in ("extract", plan.extract), ("keep", plan.keep), ("drop", plan.drop):
            if names:
                found = self._find(step, names)
                gone = kept & (found if step == "drop" else ~found)
                kept &= ~gone
                labels = sorted(self._labels()[gone].tolist())
                self._say(step, with_names(f"Dropped {counted(len(labels), 'tip')}{WHICH[step]}", labels))
        if np.count_nonzero(kept) < min(2, len(kept)):
            raise InputError(f"Too few tips would be left: {listed(self._labels()[kept]) or 'none'}.")
        self._keep(kept, DROPPED)

    def _find(self, step: str, names: Sequence[str | Path]) -> Bools:
        """A name that is typed must be found. A file may well list species that the tree lacks."""
        selector = Selector(self.tree, self._species(self.tree.tip_names), self.plan.synonyms)
        marked = selector.typed([name for name in names if isinstance(name, str)])
        for path in (name for name in names if isinstance(name, Path)):
            if path not in self.plan.lists:
                self.plan.lists[path] = name_list(path, selector.finder)
            found, unknown = selector.find(self.plan.lists[path])
            marked |= found
            self._say(step, _unknown(f"names in {path}", list(dict.fromkeys(unknown))))
        self._say(step, *dict.fromkeys(selector.remarks))
        return selector.clade(marked) if step == "extract" else marked

    def _species(self, labels: Iterable[str]) -> Sequence[str]:
        return [self._new_names[label] for label in labels] if self._new_names else tuple(labels)

    def _keep(self, kept: Bools, fate: str) -> None:
        gone = self._labels()[~kept]
        self.tips += zip(gone, self._species(gone), repeat(fate))
        self.tree = self.tree.keep_tips(kept)

    def _choose(self) -> None:
        if not self.plan.one_per_species:
            return
        labels, species = self._labels(), self._species(self.tree.tip_names)
        chosen = choose_tips(self.tree, species)
        self._say("one per species", *chosen.sentences or ["Each species had one tip already."])
        several = set(self._species(labels[~chosen.kept]))
        self._chosen = {
            label: f"{KEPT} for its species{', which is not monophyletic' * scattered}"
            for label, name, scattered in zip(labels, species, chosen.scattered.tolist(), strict=True)
            if name in several
        }
        self._keep(chosen.kept, f"{DROPPED} for another of its species")

    def _finish_names(self) -> None:
        if not self._new_names:
            return
        names = self._species(self.tree.tip_names)
        self.tips += [
            (label, name, self._chosen.get(label, KEPT))
            for label, name in zip(self.tree.tip_names, names, strict=True)
            if label != name or label in self._chosen
        ]
        self.tree = with_tip_names(self.tree, names)

    def _set_lengths(self, written: Floats) -> None:
        before = self.tree
        if self.plan.grafen:
            self.tree = before.with_grafen_lengths()
            replaced = "" if self._missing.all() else " in place of its own"
            self._say("lengths", f"Gave the tree Grafen's lengths{replaced}. They are not times.")
        elif self.plan.ultrametric:
            gap = np.ptp(before.depths[before.tips])
            if gap <= EXACT * before.height:
                self._say("rounding", "The tree was ultrametric already.")
                return
            self.tree = without_rounding(before, None if np.array_equal(written, before.lengths) else written)
            self._say(
                "rounding",
                f"Made the tree ultrametric. Its tips differed in depth by {gap:.2g}, and no branch changed "
                f"by more than {np.abs(self.tree.lengths - before.lengths).max():.2g}.",
            )


def _changes(verb: str, old: Sequence[str], new: Sequence[str]) -> str:
    changed = sorted(
        {f"{before} to {after}" for before, after in zip(old, new, strict=True) if before != after}
    )
    return with_names(f"{verb} {counted(len(changed), 'name')}", changed, 3)


def _unknown(what: str, names: Sequence[str]) -> str:
    return f"The tree lacks {len(names):,} of the {what}: {listed(names)}." if names else ""


def _zeroed(tree: Tree, negative: Bools) -> str:
    if not negative.any():
        return "No length was negative."
    worst = int(tree.lengths.argmin())
    return (
        f"Made {counted(int(negative.sum()), 'negative length')} zero; the largest was "
        f"{tree.lengths[worst]:.3g}, on the branch to {tree.keys[worst]}."
        + (
            " Neighbouring branches made up for it, so the tree stays ultrametric."
            if tree.is_ultrametric
            else ""
        )
    )
