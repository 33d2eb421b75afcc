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
MOST_ALIKE = 500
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
    last: str
    stem: str


def suggest(names: Sequence[str], among: Sequence[str]) -> list[Suggestion]:
    """For each name, those others that resemble it in the likeliest way, if any do."""
    names, among = sorted(names)[:MOST_CANDIDATES], sorted(among)[:MOST_CANDIDATES]
    alike: dict[tuple[str, ...], list[_Name]] = defaultdict(list)
    for other in _parsed(among):
        for key in _keys(other):
            alike[key].append(other)
    pairs = []
    for name in _parsed(names):
        others = {other for key in _keys(name) if len(alike[key]) <= MOST_ALIKE for other in alike[key]}
        found = [(other, reason) for other in sorted(others) if (reason := _reason(name, other))]
        best = min((reason for _, reason in found), key=REASONS.index, default="")
        pairs += [(name, other, reason) for other, reason in found if reason == best]
    latin = {name.written for name in _parsed(names)}
    misspelt = near_misses([name for name in names if name not in latin], among)
    return [*_ranked(pairs), *(Suggestion(name, match, SPELLING) for name, match in misspelt.items())]


def _parsed(names: Sequence[str]) -> Iterator[_Name]:
    for name, key in zip(names, cased_alike(without_suffixes(names)), strict=True):
        if len(key) < LONGEST_NAME and (words := _WORDS(key)):
            last = words[3] or words[2]
            yield _Name(name, words[1], words[2], last, _ENDING.sub("", last))


def _keys(name: _Name) -> list[tuple[str, ...]]:
    """A slip leaves the start or the end of an epithet intact."""
    genus, epithet = name.genus, name.epithet
    return [(name.stem,), (genus, epithet[:2], ""), (genus, "", epithet[-2:]), (genus[:3], name.last[:3])]


def _reason(name: _Name, other: _Name) -> str:
    same_rank = (name.last == name.epithet) == (other.last == other.epithet)
    if name.genus == other.genus:
        if name[1:] == other[1:]:
            return SUFFIX
        if not same_rank:
            return RANK if name.epithet == other.epithet or name.stem == other.stem else ""
        if name.stem == other.stem:
            return ENDING if name.last != other.last else RANK
    if same_rank and _is_slip(name.genus, other.genus) and _is_slip(name.last, other.last):
        return SPELLING
    return GENUS if name.stem == other.stem and name.genus != other.genus and same_rank else ""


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
