"""The tips that a user means by some names, and the names that tips are to have."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cladence.base.arrays import Bools
from cladence.base.errors import InputError, listed
from cladence.data.names import NameFinder, cased_alike
from cladence.data.suggestions import suggest
from cladence.data.synonyms import Synonyms
from cladence.tree import Tree
from cladence.tree.rooting import is_support


class Selector:
    """Finds tips by their `species`, else by their labels, else by the label of a node, else by synonyms."""

    def __init__(self, tree: Tree, species: Sequence[str], synonyms: Synonyms | None = None) -> None:
        self.tree, self.species, self.synonyms = tree, species, synonyms
        self.remarks: list[str] = []

    @cached_property
    def finder(self) -> NameFinder:
        if self.species == self.tree.tip_names and not self._clades:
            return NameFinder(self.species)
        return NameFinder(list(dict.fromkeys([*self.species, *self.tree.tip_names, *self._clades])))

    @cached_property
    def _clades(self) -> dict[str, int]:
        nodes = np.flatnonzero(~self.tree.is_tip & (self.tree.labels != ""))
        labels = self.tree.labels[nodes].tolist()
        counts = Counter(labels)
        return {
            label: node
            for label, node in zip(labels, nodes.tolist(), strict=True)
            if counts[label] == 1 and not is_support(label)
        }

    def find(self, names: Sequence[str]) -> tuple[Bools, list[str]]:
        """The tips that the names stand for, and the names that stand for none."""
        found = plain = self.finder.locate(names)
        self.remarks += self.finder.remarks(names, plain)
        if self.synonyms is not None:
            found = self.synonyms.extend(self.finder, names, plain)
            said = self.synonyms.remarks(self.finder, names, plain)
            self.remarks += said if (found != plain).any() else said[1:]
        wanted = {self.finder.known[position] for position in found[found >= 0].tolist()}
        marked = np.zeros(self.tree.n_tips, dtype=bool)
        for of_tips in self.species, self.tree.tip_names:
            if wanted:
                marked |= np.fromiter(map(wanted.__contains__, of_tips), dtype=bool, count=len(marked))
                wanted.difference_update(of_tips)
        for label in wanted:
            marked[self._span(self._clades[label])] = True
        return marked, [name for name, position in zip(names, found.tolist(), strict=True) if position < 0]

    def typed(self, texts: Sequence[str]) -> Bools:
        """The tips that a user typed, each text being a name, A,B for both, or A+B for their clade."""
        marked, unknown = self.find(texts)
        for text in unknown:
            mark = "," if "," in text else "+"
            tips, missed = self.find([part.strip() for part in text.split(mark)])
            if missed:
                raise self._no_such(missed)
            marked |= tips if mark == "," else self.clade(tips)
        return marked

    def clade(self, marked: Bools) -> Bools:
        """All the tips that descend from the common ancestor of some."""
        nodes, clade = self.tree.tips[marked], np.zeros(len(marked), dtype=bool)
        clade[self._span(int(np.flatnonzero(self.tree.clade_ends[: nodes[0] + 1] > nodes[-1])[-1]))] = True
        return clade

    def _span(self, node: int) -> slice:
        return slice(*np.searchsorted(self.tree.tips, [node, self.tree.clade_ends[node]]))

    def _no_such(self, names: Sequence[str]) -> InputError:
        close = [each.match for each in suggest(names, self.finder.known)]
        hint = f"Did you mean {listed(close, 3)}?" if close else f"It has {listed(self.species, 3)}."
        return InputError(f"The tree has no tip or clade called {listed(names) or 'nothing'}. {hint}")


def renamed(
    labels: Sequence[str], names: Sequence[str], pairs: Sequence[tuple[str, str]]
) -> tuple[list[str], list[str]]:
    """The tips' names after all pairs of old and new are applied at once, and the old names that no tip has.

    An old name is a tip's label or, failing that, the name that it has so far.
    """
    finder = NameFinder(list(dict.fromkeys([*labels, *names])))
    olds, news = [old for old, _ in pairs], [new for _, new in pairs]
    found = finder.locate(olds).tolist()
    if max(found, default=-1) < 0:
        swapped = " The second column has tips, so swap the two." if (finder.locate(news) >= 0).any() else ""
        raise InputError(f"No old name, in the first column of the new names, is a tip.{swapped}")
    new_of: dict[str, str] = {}
    for position, new in zip(found, news, strict=True):
        if position >= 0 and (other := new_of.setdefault(finder.known[position], new)) != new:
            raise InputError(f"{finder.known[position]} is given two new names: {other} and {new}.")
    new_names = [
        new_of.get(label) or new_of.get(name, name) for label, name in zip(labels, names, strict=True)
    ]
    return new_names, [old for old, position in zip(olds, found, strict=True) if position < 0]


def spelt_alike(labels: Sequence[str], names: Sequence[str]) -> list[str]:
    """Give a new name the spelling of any other that differs only in case or spaces: it is one species."""
    keys = cased_alike(names)
    changed = [name != label for label, name in zip(labels, names, strict=True)]
    spelling: dict[str, tuple[bool, str]] = {}
    for key, is_new, name in zip(keys, changed, names, strict=True):
        spelling[key] = min(spelling.get(key, (is_new, name)), (is_new, name))
    return [
        spelling[key][1] if is_new else name for key, is_new, name in zip(keys, changed, names, strict=True)
    ]
