"""When two spellings are one name, and which names are nearly alike."""

import difflib
import re
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np

from cladence.base.arrays import Ints, Names
from cladence.base.errors import InputError, listed
from cladence.tree import Tree
from cladence.tree.species import LONGEST_NAME, SUFFIX_START

Simplify = Callable[[Sequence[str]], Sequence[str]]

MOST_REPEATS_SHOWN, MANY_TIPS = 10, 5000
# Suggestions are for a person to read, and these keep their cost small beside that of a fit.
MOST_MISSES, MOST_CANDIDATES = 200, 20_000
# High enough to pass over two species of one genus, and low enough for one slip in eight letters.
LEAST_SIMILARITY = 0.83
_NO_DIGITS = str.maketrans("", "", "0123456789")
_GAPS = re.compile(r"[\s_]+")


class NameFinder:
    """Finds names among some distinct others.

    An exact match comes first. Then spaces count as underscores, and then letter case is ignored,
    each only where that leaves one candidate.
    """

    def __init__(self, known: Sequence[str]) -> None:
        self.known = known
        self._indexes: dict[Simplify, dict[str, int]] = {}

    def locate(self, names: Sequence[str]) -> Ints:
        """Each name's position among the known ones, or -1."""
        if len(names) == len(self.known) and tuple(names) == self.known:
            return np.arange(len(names))
        found = self._exact(names)
        for simplify in spaced_alike, cased_alike:
            waiting = np.flatnonzero(found < 0)
            others = [names[row] for row in waiting.tolist()]
            # Ruling out every loose match costs much less than indexing for one.
            if not others or set(cased_alike(others)).isdisjoint(self._loosest):
                break
            found[waiting] = _positions(simplify(others), self._index(simplify))
        return found

    def _exact(self, names: Sequence[str]) -> Ints:
        return _positions(names, self._index(_as_written) if names else {})

    @cached_property
    def _loosest(self) -> list[str]:
        return cased_alike(self.known)

    def remarks(self, names: Sequence[str], found: Ints) -> tuple[str, ...]:
        """A sentence on the names that `locate` found only by ignoring letter case, if there are any."""
        if cased_alike not in self._indexes:
            return ()
        rows = np.flatnonzero(found >= 0)
        given, known = np.array(names, dtype=object)[rows], np.array(self.known, dtype=object)[found[rows]]
        given, known = given[given != known].tolist(), known[given != known].tolist()
        spellings = zip(given, known, spaced_alike(given), spaced_alike(known), strict=True)
        pairs = {f"{name} as {match}": None for name, match, one, other in spellings if one != other}
        return (
            (f"Matched {len(pairs):,} names by ignoring letter case: {listed(pairs, 3)}.",) if pairs else ()
        )

    def _index(self, simplify: Simplify) -> dict[str, int]:
        if simplify not in self._indexes:
            keys = simplify(self.known)
            unchanged = simplify is not _as_written and tuple(keys) == self.known
            index = self._index(_as_written) if unchanged else dict(zip(keys, range(len(keys)), strict=True))
            if len(index) < len(keys):
                index |= {key: -1 for position, key in enumerate(keys) if index[key] != position}
            self._indexes[simplify] = index
        return self._indexes[simplify]


class TipFinder(NameFinder):
    """Finds names among the tips of a tree; with `ignore_suffixes`, also where one side has a suffix."""

    def __init__(self, tree: Tree, ignore_suffixes: bool = False) -> None:
        super().__init__(tree.tip_names)
        self.tree, self.ignore_suffixes = tree, ignore_suffixes

    def locate(self, names: Sequence[str]) -> Ints:
        found = super().locate(names)
        if self.ignore_suffixes:
            waiting = np.flatnonzero(found < 0)
            candidates = self._suffixes.candidates([names[row] for row in waiting.tolist()])
            found[waiting] = [tips[0] if tips else -1 for tips in candidates]
        return found

    @cached_property
    def _suffixes(self) -> "_Suffixes":
        return _Suffixes(self.known)

    def remarks(self, names: Sequence[str], found: Ints) -> tuple[str, ...]:
        """As for any names, and on suffixes. A name that is left with several tips is refused."""
        if not self.ignore_suffixes:
            return super().remarks(names, found)
        plain = super().locate(names)
        loose = list(dict.fromkeys(names[row] for row in np.flatnonzero(found != plain).tolist()))
        tips = [[self.known[tip] for tip in tips] for tips in self._suffixes.candidates(loose)]
        pairs = {f"{name} as {' or '.join(own[:3])}": len(own) for name, own in zip(loose, tips, strict=True)}
        if shared := [pair for pair, count in pairs.items() if count > 1]:
            raise InputError(
                f"Without suffixes, some species have several tips: {listed(shared, 5)}. "
                "Give the full label of one in the table, or keep only one in the tree."
            )
        said = (f"Matched {len(pairs):,} names by ignoring a suffix: {listed(pairs, 3)}.",) if pairs else ()
        return (*super().remarks(names, plain), *said)

    def respelt(self, names: Sequence[str], found: Ints) -> Names:
        """The names, with those that were found spelt as the tree does."""
        spelt = np.array(names, dtype=object)
        spelt[found >= 0] = self.tree.labels[self.tree.tips[found[found >= 0]]]
        return spelt

    def _exact(self, names: Sequence[str]) -> Ints:
        if self.tree.n_tips < MANY_TIPS:
            return super()._exact(names)
        # The tree keeps its index's hash table, which repays pandas' cost of each call.
        return np.asarray(self.tree.tip_index.get_indexer(np.array(names, dtype=object)), dtype=np.int64)

    @cached_property
    def has_numbers(self) -> bool:
        """Whether some tip's name could be taken for a number."""
        return has_numbers(self.known)


def has_numbers(names: Sequence[str]) -> bool:
    return bool(re.search(r"\0[-+.,\d][-+.,\deE]*\0", "\0".join(["", *names, ""])))


class _Suffixes:
    """Finds the labels that are a name with a suffix, or else those that a name is with a suffix."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._whole: dict[str, list[int]] = {}
        self._stems: dict[str, list[int]] = {}
        for position, (label, key) in enumerate(zip(labels, cased_alike(labels), strict=True)):
            self._whole.setdefault(key, []).append(position)
            for stem in _stems(label):
                self._stems.setdefault(stem, []).append(position)

    def candidates(self, names: Sequence[str]) -> Iterator[list[int]]:
        for name, key in zip(names, cased_alike(names), strict=True):
            shorter = (self._whole[stem] for stem in _stems(name) if stem in self._whole)
            yield self._stems.get(key) or next(shorter, [])


def _stems(label: str) -> list[str]:
    """What is left of a label when each possible suffix is cut, longest first."""
    cuts = [label[: start.start()] for start in SUFFIX_START.finditer(label[:LONGEST_NAME])]
    return list(dict.fromkeys(filter(None, cased_alike(cuts[::-1])))) if cuts else []


def suffix_advice(names: Sequence[str], labels: Sequence[str]) -> str:
    """A sentence on unmatched names and tips that differ only in a suffix; "" if none do."""
    names, labels = names[:MOST_CANDIDATES], labels[:MOST_CANDIDATES]
    if not any(SUFFIX_START.search(name[:LONGEST_NAME]) for name in (*names, *labels)):
        return ""
    for name, tips in zip(names, _Suffixes(labels).candidates(names), strict=True):
        if tips:
            short, long = sorted([name, labels[tips[0]]], key=len)
            return (
                f"Some names differ only in a suffix, such as {long[len(short) :].strip()} in {long}. To "
                "match them, read the table with the option ignore_suffixes (--ignore-suffixes)."
            )
    return ""


def locate(names: Sequence[str], among: Sequence[str]) -> tuple[Ints, tuple[str, ...]]:
    """A single search with a `NameFinder`: the positions, and the remarks."""
    finder = NameFinder(among)
    found = finder.locate(names)
    return found, finder.remarks(names, found)


def outgroup_names(outgroup: str | Sequence[str], names: Sequence[str]) -> list[str]:
    """The outgroup's species, spelt as in `names`."""
    wanted = [outgroup] if isinstance(outgroup, str) else list(outgroup)
    found = NameFinder(names).locate(wanted)
    if (found < 0).any() or not wanted:
        unknown = listed([name for name, at in zip(wanted, found, strict=True) if at < 0]) or "nothing"
        raise InputError(f"The outgroup names {unknown}, but the species are {listed(names)}.")
    if len(set(found)) == len(names):
        raise InputError("The outgroup cannot hold every species.")
    return [names[at] for at in sorted(set(found))]


def find_column(headings: Sequence[str], wanted: str) -> int:
    """The position of the column that a user named."""
    position = int(NameFinder(headings).locate([wanted])[0])
    if position < 0:
        raise no_such_column(wanted, headings)
    return position


def no_such_column(name: str, headings: Sequence[str]) -> InputError:
    close = difflib.get_close_matches(name, headings[:2000], n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return InputError(f"The table has no column called {name}. It has {listed(headings, 20)}.{hint}")


def refuse_repeats(
    names: Sequence[str],
    tips: Ints,
    tree: Tree,
    place: Callable[[Ints], str] | None = None,
    *,
    synonyms: bool = False,
) -> None:
    """Refuse a tip that has two rows, however it is spelt; `place` says where some rows are."""
    repeated = np.flatnonzero(np.bincount(tips[tips >= 0], minlength=tree.n_tips) > 1)
    if not len(repeated):
        return
    groups = [np.flatnonzero(tips == one) for one in repeated[:MOST_REPEATS_SHOWN]]
    shown = [
        " or ".join(dict.fromkeys(names[row] for row in rows.tolist()))
        + (f" ({place(rows)})" if place else "")
        for rows in groups
    ]
    more = f" and {len(repeated) - len(shown):,} more" if len(repeated) > len(shown) else ""
    joined = "If a synonym joins two that you mean to keep apart, remove it. " if synonyms else ""
    raise InputError(
        f"These species occur more than once in the table: {listed(shown)}{more}. {joined}Keep one row for "
        "each species or, if the rows are individuals, say so with the option individuals (--individuals); "
        "in Python, species_means averages them. If the rows are different traits, name the columns with "
        "trait_column and value_column (--trait-column, --value-column)."
    )


def no_common_names(names: Sequence[str], tree: Tree) -> InputError:
    """The error for a table in which no name is that of a tip."""
    return InputError(
        f"The tree and the table have no names in common. The tree has {listed(tree.tip_names, 3)}; "
        f"the table has {listed(names, 3) or 'no rows'}. {suffix_advice(names, tree.tip_names)}".rstrip()
    )


def _as_written(names: Sequence[str]) -> Sequence[str]:
    return names


def spaced_alike(names: Sequence[str]) -> list[str]:
    """Names with one underscore for each run of spaces and underscores, and accents encoded one way."""
    return _simplified(names, str)


def cased_alike(names: Sequence[str]) -> list[str]:
    """As `spaced_alike`, and in lower case."""
    return _simplified(names, str.casefold)


def _simplified(names: Sequence[str], recase: Callable[[str], str]) -> list[str]:
    """Work on the joined names, which is many times faster than on each."""
    joined = unicodedata.normalize("NFC", recase("\0".join(["", *names, ""]))).replace(" ", "_")
    if "__" in joined or not joined.isascii() or any(space in joined for space in "\t\n\r"):
        joined = _GAPS.sub("_", joined)
    simple = joined.replace("_\0", "\0").replace("\0_", "\0").split("\0")[1:-1]
    return simple if len(simple) == len(names) else list(names)


def lookalike_categories(column: str, levels: Sequence[str]) -> str:
    """A sentence on the categories that are probably one, typed in two ways; "" if there are none."""
    keys = [unicodedata.normalize("NFKC", key).rstrip(".") for key in cased_alike(levels)]
    counts = Counter(keys)
    alike = [level for key, level in sorted(zip(keys, levels, strict=True)) if counts[key] > 1]
    return (
        f"{column} has categories that look alike but count as different: {listed(alike)}." if alike else ""
    )


def near_misses(names: Sequence[str], among: Sequence[str]) -> dict[str, str]:
    """Those of `names` that could be misspellings, each with the most similar of the others."""
    if len(names) > len(among):
        return {name: other for other, name in near_misses(among, names).items()}
    if not names:
        return {}
    spelling = dict(zip(cased_alike(among[:MOST_CANDIDATES]), among, strict=False))
    forwards, backwards = sorted(spelling), sorted(key[::-1] for key in spelling)
    pairs = {}
    for name, key in zip(names, cased_alike(names[:MOST_MISSES]), strict=False):
        # A slip leaves the start or the end of a name intact, so the right name sorts near it.
        near = {*_around(key, forwards), *(other[::-1] for other in _around(key[::-1], backwards))}
        # Names that differ in their digits alone, such as t12 and t13, are numbered and not misspelt.
        letters = key.translate(_NO_DIGITS)
        near = {
            other for other in near if other.translate(_NO_DIGITS) != letters and len(other) < LONGEST_NAME
        }
        if near and (close := difflib.get_close_matches(key, near, n=1, cutoff=LEAST_SIMILARITY)):
            pairs[name] = spelling[close[0]]
    return pairs


def _around(key: str, ordered: list[str]) -> list[str]:
    position = bisect(ordered, key)
    return ordered[max(position - 3, 0) : position + 3]


def _positions(names: Sequence[str], position: dict[str, int]) -> Ints:
    return np.fromiter(map(position.get, names, repeat(-1)), dtype=np.int64, count=len(names))
