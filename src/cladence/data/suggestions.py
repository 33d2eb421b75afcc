"""Pairs of names that may be one species, for a person to judge."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from cladence.data.names import MOST_CANDIDATES, cased_alike, near_misses
from cladence.tree.species import LONGEST_NAME, without_suffixes

MOST_FOR_A_NAME = 3
# Past this many, a shared genus or epithet is too common to be worth searching.
MOST_ALIKE = 100
# One slip in a word of five letters.
LEAST_SIMILARITY = 0.8
# The likeliest first.
SUFFIX, ENDING, SPELLING, RANK, GENUS = REASONS = (
    "a suffix",
    "another ending",
    "similar spelling",
    "a subspecies",
    "another genus",
)
# So that niger, nigra and nigrum, or smithi, smithii and smithae, have one stem.
_ENDING = re.compile(r"(?<=...)(?:e?r(?:us|um|is|a|e)|er|us|um|is|os|on|i?ae|ii?|a|e)$")
_WORDS = re.compile(r"([^\W\d_]+)_([^\W\d_][^\d_]*)(?:_([^\W\d_]+))?").fullmatch


class Suggestion(NamedTuple):
    name: str
    match: str
    reason: str


class _Name(NamedTuple):
    """`last` is the subspecies or else the epithet; `stem` is that without its ending."""

    written: str
    genus: str
    epithet: str
    is_subspecies: bool
    last: str
    stem: str


def suggest(names: Sequence[str], among: Sequence[str], most: int = MOST_CANDIDATES) -> list[Suggestion]:
    """For each name, those others that resemble it in the likeliest way, if any do.

    It looks at `most` of the shorter list, and a hundred times as many of the longer.
    """
    if not names or not among:
        return []
    swapped = len(names) > len(among)
    few, many = (among[:most], names[: 100 * most]) if swapped else (names[:most], among[: 100 * most])
    found: dict[_Name, list[tuple[_Name, str]]] = defaultdict(list)
    for one, other in _candidates(few, many):
        if reason := _reason(one, other):
            found[other if swapped else one].append((one if swapped else other, reason))
    pairs = []
    for name, matches in sorted(found.items()):
        best = min((reason for _, reason in matches), key=REASONS.index)
        pairs += [(name, match, reason) for match, reason in sorted(matches) if reason == best]
    paired = {name.written for name in found}
    others = _other_slips([name for name in names[:MOST_CANDIDATES] if name not in paired], among)
    return [*_ranked(pairs), *others]


def _candidates(few: Sequence[str], many: Sequence[str]) -> Iterator[tuple[_Name, _Name]]:
    alike: dict[tuple[str, ...], list[_Name]] = defaultdict(list)
    for name in _parsed(few):
        for key in _keys(name):
            alike[key].append(name)
    rare = {key: names for key, names in alike.items() if len(names) <= MOST_ALIKE}
    for other in _parsed(many if rare else []):
        yield from ((name, other) for name in {name for key in _keys(other) for name in rare.get(key, ())})


def _parsed(names: Sequence[str]) -> Iterator[_Name]:
    """Those that have the form of a Latin name."""
    for name, key in zip(names, cased_alike(without_suffixes(names)), strict=True):
        if len(key) < LONGEST_NAME and (words := _WORDS(key)):
            last = words[3] or words[2]
            yield _Name(name, words[1], words[2], bool(words[3]), last, _ENDING.sub("", last))


def _keys(name: _Name) -> list[tuple[str, ...]]:
    """A slip leaves the start or the end of an epithet intact."""
    genus, epithet = name.genus, name.epithet
    return [(name.stem,), (genus, epithet[:2], ""), (genus, "", epithet[-3:]), (genus[:3], name.last[:3])]


def _reason(name: _Name, other: _Name) -> str:
    same_genus, same_stem = name.genus == other.genus, name.stem == other.stem
    if name.is_subspecies != other.is_subspecies:
        return RANK if same_genus and (name.epithet == other.epithet or same_stem) else ""
    if same_genus and same_stem:
        return SUFFIX if name[1:] == other[1:] else ENDING if name.last != other.last else RANK
    if _is_slip(name.last, other.last) and _is_slip(name.genus, other.genus):
        return SPELLING
    return GENUS if same_stem else ""


def _other_slips(names: Sequence[str], among: Sequence[str]) -> list[Suggestion]:
    """Whole names are compared only if one is no Latin name: two species of a long genus look too alike."""
    return [
        Suggestion(name, match, SPELLING)
        for name, match in sorted(near_misses(names, among).items())
        if len(list(_parsed([name, match]))) < 2
    ]


def _is_slip(word: str, other: str) -> bool:
    if word == other:
        return True
    matcher = SequenceMatcher(None, word, other)
    if matcher.quick_ratio() == 1:
        # Two letters have changed places.
        return sum(map(str.__ne__, word, other)) == 2
    return matcher.quick_ratio() >= LEAST_SIMILARITY and matcher.ratio() >= LEAST_SIMILARITY


def _ranked(pairs: list[tuple[_Name, _Name, str]]) -> Iterator[Suggestion]:
    """Species change genus in groups, and unrelated ones share an epithet by chance."""
    moves = Counter((name.genus, other.genus) for name, other, reason in pairs if reason == GENUS)
    shown: Counter[str] = Counter()
    for name, other, reason in sorted(
        pairs, key=lambda pair: (REASONS.index(pair[2]), -moves[pair[0].genus, pair[1].genus])
    ):
        shown[name.written] += 1
        if shown[name.written] <= MOST_FOR_A_NAME:
            fellows = moves[name.genus, other.genus] - 1 if reason == GENUS else 0
            yield Suggestion(
                name.written, other.written, reason + (f", as for {fellows:,} more" if fellows else "")
            )
