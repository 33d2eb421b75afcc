"""Alignments as the distances see them: numbered letters, with the species of all genes in one order."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from cladence import limits
from cladence.base.arrays import Ints
from cladence.base.errors import InputError, listed, repeats
from cladence.data.synonyms import Synonyms
from cladence.io.alignments.alignment import Alignment, Bytes
from cladence.io.alignments.alphabets import GAP, LETTERS, Kind, letter_numbers
from cladence.io.alignments.read import read_alignments

Gaps = Literal["once", "letter", "missing"]
Alignments = Alignment | str | Path | Iterable[Alignment | str | Path]

UNKNOWN = 255
SENSE_CODONS = 61
_GAP_MARK = 254


@dataclass(frozen=True, eq=False)
class Gene:
    """One alignment, ready to compare.

    Attributes:
        species: The position of each row among the species of all genes; ascending.
        codes: A row of letters for each species, numbered from 0, with UNKNOWN where there is none.
        n_letters: One more than the largest number that a letter can have; the last is the gap's.
        ceiling: The share of sites at which unrelated sequences differ.
    """

    name: str
    kind: Kind
    species: Ints
    codes: Bytes
    n_letters: int
    ceiling: float
    weight: float = 1.0

    @property
    def n_sites(self) -> int:
        return self.codes.shape[1]

    def sampled(self, most: int) -> Gene:
        """At most this many of the sites, always the same ones."""
        if self.n_sites <= most:
            return self
        sites = np.sort(np.random.default_rng(0).choice(self.n_sites, most, replace=False))
        return replace(self, codes=self.codes.take(sites, axis=1))

    def resampled(self, rng: np.random.Generator, position: Ints) -> Gene:
        """Sites drawn with replacement, and species i moved to `position[i]`."""
        rows = np.argsort(position[self.species])
        codes = self.codes[rows].take(rng.integers(self.n_sites, size=self.n_sites), axis=1)
        return replace(self, species=position[self.species][rows], codes=codes)


def as_alignments(source: Alignments, kind: Kind | None = None) -> list[Alignment]:
    """The `alignments` argument of a public function: one or several alignments or paths."""
    several = isinstance(source, Iterable) and not isinstance(source, str | dict)
    alignments = []
    for item in source if several else [source]:  # type: ignore[union-attr]
        if isinstance(item, str | os.PathLike):
            alignments += read_alignments(Path(item), kind=kind)
        elif isinstance(item, Alignment):
            alignments.append(item)
        else:
            raise InputError(
                f"Expected an alignment, such as read_alignment(path) returns, not {type(item).__name__}."
            )
    if not alignments:
        raise InputError("There is no alignment.")
    return alignments


def under_one_name(alignments: Sequence[Alignment], synonyms: Synonyms) -> list[Alignment]:
    """A species that the alignments name differently takes its name in the first that has it."""
    joined = list(alignments[:1])
    for alignment in alignments[1:]:
        names = synonyms.respelt(alignment.names, species_of(joined))
        if twice := repeats(names):
            raise InputError(f"Through the synonyms, {alignment.name} has two sequences of {listed(twice)}.")
        joined.append(replace(alignment, names=tuple(names)))
    return joined


def species_of(alignments: Sequence[Alignment]) -> tuple[str, ...]:
    """All species in alphabetical order, so that the order of rows changes nothing."""
    names = sorted({name for alignment in alignments for name in alignment.names})
    limits.require_within(len(names), limits.MAX_DISTANCE_TAXA, "species in the alignments")
    return tuple(names)


def as_genes(
    alignments: Sequence[Alignment], names: Sequence[str], gaps: Gaps, weights: Sequence[float] | None
) -> tuple[Gene, ...]:
    """The rows of these species."""
    position = {name: number for number, name in enumerate(names)}
    return tuple(
        _as_gene(alignment, position, gaps, weight)
        for alignment, weight in zip(alignments, _checked(weights, alignments), strict=True)
    )


def _checked(weights: Sequence[float] | None, alignments: Sequence[Alignment]) -> list[float]:
    if weights is None:
        return [1.0] * len(alignments)
    if len(weights) != len(alignments):
        names = listed([alignment.name for alignment in alignments])
        raise InputError(f"Give one weight for each alignment ({names}), not {len(weights)}.")
    if not all(0 < weight < np.inf for weight in weights):
        raise InputError(f"Weights must be positive numbers, not {listed(weights)}.")
    return list(map(float, weights))


def _as_gene(alignment: Alignment, position: dict[str, int], gaps: Gaps, weight: float) -> Gene:
    species = np.array([position.get(name, -1) for name in alignment.names])
    rows = np.argsort(species)[np.count_nonzero(species < 0) :]
    codes, n_letters = encode(alignment, gaps, rows)
    counts = np.array([np.bincount(row, minlength=256)[:n_letters] for row in codes]).reshape(-1, n_letters)
    present = counts.any(axis=1)
    ceiling = _ceiling(alignment.kind, counts.sum(axis=0))
    codes = codes if present.all() else codes[present]
    return Gene(alignment.name, alignment.kind, species[rows][present], codes, n_letters, ceiling, weight)


def encode(alignment: Alignment, gaps: Gaps, rows: Ints) -> tuple[Bytes, int]:
    """Some rows as numbered letters, and how many numbers there are, the last being the gap's."""
    table = np.full(256, UNKNOWN, dtype=np.uint8)
    for symbol, number in (letter_numbers(alignment.kind) | {GAP: _GAP_MARK}).items():
        table[ord(symbol)] = number
    gap = 64 if alignment.kind == "codon" else len(LETTERS[alignment.kind])
    # Morphological characters have no order, so their gaps form no runs.
    gaps = "letter" if gaps == "once" and alignment.kind == "morphology" else gaps
    codes = np.empty((len(rows), alignment.n_sites), dtype=np.uint8)
    for target, row in zip(codes, rows, strict=True):
        letters = table.take(alignment.cells[row])
        target[:] = _codons(letters) if alignment.kind == "codon" else letters
        _recode_gaps(target, gaps, gap)
    return codes, gap + 1


def _codons(bases: Bytes) -> Bytes:
    triplets = bases.reshape(-1, 3)
    codons = np.where((triplets < 4).all(axis=1), triplets @ np.array([16, 4, 1]), UNKNOWN)
    return np.where((triplets == _GAP_MARK).all(axis=1), _GAP_MARK, codons).astype(np.uint8)


def _recode_gaps(row: Bytes, gaps: Gaps, gap: int) -> None:
    is_gap = row == _GAP_MARK
    if not is_gap.any():
        return
    letters = np.flatnonzero(row < _GAP_MARK)
    # A row with no letter at all stands for a gene that was not sequenced.
    row[is_gap] = gap if gaps == "letter" and len(letters) else UNKNOWN
    if gaps == "once" and len(letters):
        starts = np.flatnonzero(is_gap[1:] & ~is_gap[:-1]) + 1
        row[starts[(starts > letters[0]) & (starts < letters[-1])]] = gap


def _ceiling(kind: Kind, counts: Ints) -> float:
    """As in Jukes and Cantor's model, all letters are equally common; gaps have their observed share."""
    sizes = {"codon": SENSE_CODONS, "morphology": max(2, int(np.count_nonzero(counts[:-1])))}
    gap_share = counts[-1] / max(counts.sum(), 1)
    letters_alone = 1 - 1 / sizes.get(kind, len(counts) - 1)
    return float(max(letters_alone, 1 - gap_share**2 - (1 - gap_share) ** 2 * (1 - letters_alone)))
