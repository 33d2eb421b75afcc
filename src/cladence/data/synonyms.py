"""Names that the user says are one species."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from cladence.base.arrays import Ints
from cladence.base.counts import counted, with_names
from cladence.base.errors import InputError, listed, note
from cladence.data.names import NameFinder, TipFinder, cased_alike, has_numbers
from cladence.tree import Tree


class Synonyms:
    """Pairs of names, each in either order.

    A name that matches by itself is never moved. Any other matches the one known name that it is paired
    with. It is refused if it is paired with two, and chains of pairs are not followed.

    Attributes:
        used: The names matched so far through a pair, each with its match.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        names = [name for pair in pairs for name in pair]
        keys = cased_alike(names)
        self._partners: dict[str, list[str]] = defaultdict(list)
        for position, key in enumerate(keys):
            self._partners[key].append(names[position ^ 1])
        self.used: dict[str, str] = {}

    def locate(self, names: Sequence[str], among: Sequence[str]) -> tuple[Ints, tuple[str, ...]]:
        """As `names.locate`: each name's position among some others or -1, and the remarks."""
        finder = NameFinder(among)
        plain = finder.locate(names)
        remarks = *finder.remarks(names, plain), *self.remarks(finder, names, plain)
        return self.extend(finder, names, plain), remarks

    def respelt(self, names: Sequence[str], among: Sequence[str]) -> list[str]:
        """The names, with each that only a pair finds among the others spelt as it is there."""
        finder = NameFinder(among)
        plain = finder.locate(names)
        note(*self.remarks(finder, names, plain))
        found = np.where(plain < 0, self.extend(finder, names, plain), -1)
        return [among[at] if at >= 0 else name for name, at in zip(names, found.tolist(), strict=True)]

    def extend(self, finder: NameFinder, names: Sequence[str], plain: Ints) -> Ints:
        """The positions that `finder` gave, and those of the names that it missed and pairs find."""
        found = plain.copy()
        for row, matches in self._matches(finder, names, np.flatnonzero(plain < 0)).items():
            found[row] = min(matches)
        return found

    def remarks(self, finder: NameFinder, names: Sequence[str], plain: Ints) -> tuple[str, ...]:
        """Say and record what `extend` did and left undone, or refuse a name with two matches."""
        matches, known = self._matches(finder, names, np.arange(len(names))), finder.known
        loose = {names[row]: found for row, found in matches.items() if plain[row] < 0}
        if split := [
            f"{name} with {' and '.join(known[at] for at in found)}"
            for name, found in loose.items()
            if len(found) > 1
        ]:
            raise InputError(
                f"The synonyms pair a name with several species: {listed(split, 5)}. "
                "Keep the pair that the data belong to."
            )
        partners = [partner for found in loose.values() for partner in found.values()]
        # For its refusal of a partner that is several tips once suffixes are ignored.
        finder.remarks(partners, finder.locate(partners))
        used = {name: known[min(found)] for name, found in loose.items()}
        self.used |= used
        renamed = [f"{name} as {match}" for name, match in used.items()]
        said = [with_names(f"Matched {counted(len(used), 'name')} through synonyms", renamed)]
        if held := {
            f"{names[row]} and {known[at]}": None
            for row, found in matches.items()
            for at in found
            if plain[row] not in (-1, at)
        }:
            said.append(
                f"These synonyms were not used, as each name has a match of its own: {listed(held, 5)}."
            )
        missed = [names[row] for row in np.flatnonzero(plain < 0).tolist() if row not in matches]
        if chains := dict.fromkeys(self._chains(finder, missed)):
            said.append(
                f"Chains of synonyms are not followed: {listed(chains, 5)}. To match the ends, pair them."
            )
        return tuple(said)

    def _matches(self, finder: NameFinder, names: Sequence[str], rows: Ints) -> dict[int, dict[int, str]]:
        """For those of some rows that have any, the partners that `finder` knows, by their positions."""
        keys = cased_alike([names[row] for row in rows.tolist()])
        links = [
            (row, partner)
            for row, key in zip(rows.tolist(), keys, strict=True)
            for partner in self._partners.get(key, ())
        ]
        positions = finder.locate([partner for _, partner in links]).tolist()
        matches: dict[int, dict[int, str]] = {}
        for (row, partner), position in zip(links, positions, strict=True):
            if position >= 0:
                matches.setdefault(row, {})[position] = partner
        return matches

    def _chains(self, finder: NameFinder, names: Sequence[str]) -> Iterator[str]:
        keys = dict(zip(cased_alike(names), names, strict=True))
        firsts = {middle: name for key, name in keys.items() for middle in self._partners.get(key, ())}
        middles = list(firsts)
        for row, found in self._matches(finder, middles, np.arange(len(middles))).items():
            yield f"{firsts[middles[row]]} to {middles[row]} to {finder.known[min(found)]}"

    @cached_property
    def has_numbers(self) -> bool:
        return has_numbers(list(self._partners))

    def to_frame(self) -> pd.DataFrame:
        """The pairs that were used."""
        return pd.DataFrame(list(self.used.items()), columns=["table_name", "tree_name"])


class SynonymFinder(TipFinder):
    """Finds names among the tips of a tree, and then through synonyms."""

    def __init__(self, tree: Tree, ignore_suffixes: bool, synonyms: Synonyms) -> None:
        super().__init__(tree, ignore_suffixes)
        self.synonyms, self._plain = synonyms, TipFinder(tree, ignore_suffixes)

    def locate(self, names: Sequence[str]) -> Ints:
        return self.synonyms.extend(self._plain, names, self._plain.locate(names))

    def remarks(self, names: Sequence[str], found: Ints) -> tuple[str, ...]:
        plain = self._plain.locate(names)
        return *self._plain.remarks(names, plain), *self.synonyms.remarks(self._plain, names, plain)

    @cached_property
    def has_numbers(self) -> bool:
        return self._plain.has_numbers or self.synonyms.has_numbers
