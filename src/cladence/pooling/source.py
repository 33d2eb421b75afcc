"""The trees of a sample, one at a time. Those from a file are parsed by the worker that analyses them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from cladence.base.errors import InputError, note
from cladence.base.notes import collecting_notes
from cladence.io.trees import (
    Unparsed,
    burnt_in,
    count_trees,
    parsed_tree,
    parsed_trees,
    require_sampling,
    tree_notes,
    unparsed_trees,
)
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

# An iterator is read this far ahead, so that a short one is known to be little work.
AHEAD_TREES, AHEAD_NODES = 50, 20_000


class Drawn(NamedTuple):
    """A tree and its number in the sample, counting from 1 and before any burn-in."""

    number: int
    given: Tree | Unparsed

    def tree(self) -> Tree:
        if isinstance(self.given, Tree):
            return self.given
        tree = parsed_tree(*self.given)
        for sentence in tree_notes(tree, *self.given[:2]).values():
            note(sentence)
        return tree


@dataclass(frozen=True)
class TreeSample:
    """Trees from a file, a sequence or an iterator; an iterator can be gone through only once.

    Attributes:
        size: The number of trees before burn-in and thinning; None for an iterator.
        skipped: The number of trees in the burn-in.
    """

    source: Path | Iterable[Any]
    size: int | None
    skipped: int = 0
    thin: int = 1

    @classmethod
    def of(cls, trees: Any, burnin: float = 0, thin: int = 1) -> TreeSample:
        """From a path, some trees, or one tree."""
        source = _as_source(trees)
        if isinstance(source, Path):
            return cls._cut(source, count_trees(source), burnin, thin)
        return cls._cut(source, len(source) if isinstance(source, Sequence) else None, burnin, thin)

    @classmethod
    def from_file(cls, path: Path, burnin: float = 0, thin: int = 1) -> TreeSample:
        """As `of`, but a file of one tree is read only once, and so may be a pipe."""
        opening = list(islice(unparsed_trees(path), 2))
        if len(opening) == 1:
            return cls.of(list(parsed_trees(iter(opening), path)), burnin, thin)
        return cls.of(path, burnin, thin)

    @classmethod
    def _cut(cls, source: Path | Iterable[Any], size: int | None, burnin: float, thin: int) -> TreeSample:
        require_sampling(burnin, thin)
        if size == 0:
            raise InputError("The sample holds no tree.")
        if size is None and 0 < burnin < 1:
            raise InputError("A share cannot be taken of an iterator. Give the burn-in as a number of trees.")
        skipped = burnt_in(burnin, size or 0)
        if size is not None and skipped >= size:
            raise InputError(f"A burn-in of {skipped:,} leaves none of the {size:,} trees.")
        return cls(source, size, skipped, thin)

    @property
    def n_kept(self) -> int | None:
        return None if self.size is None else len(range(self.skipped, self.size, self.thin))

    def __iter__(self) -> Iterator[Drawn]:
        source = self.source
        # A sampler may still be adding to the file, so go no further than the count.
        found = _quietly(unparsed_trees(source)) if isinstance(source, Path) else source
        for number, tree in islice(enumerate(found, 1), self.skipped, self.size, self.thin):
            yield Drawn(number, tree if isinstance(source, Path) else as_tree(tree))

    def first_tree(self) -> Tree:
        """The first tree that can be read. Its notes are left for its analysis to raise."""
        fault = ""
        for drawn in self:
            try:
                with collecting_notes():
                    return drawn.tree()
            except InputError as error:
                fault = fault or f"Tree {drawn.number:,}: {error}"
        raise InputError(f"No tree of the sample can be read. {fault}")


def _as_source(trees: Any) -> Path | Iterable[Any]:
    if isinstance(trees, str | os.PathLike):
        if (path := Path(trees)).exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"A sample of trees is read twice, so {path} must be a file and not a pipe.")
        return path
    if isinstance(trees, Iterator):
        return _listed_if_short(trees)
    try:
        return [as_tree(trees)]
    except InputError:
        if not isinstance(trees, Iterable):
            raise
        return list(trees)


def _listed_if_short(trees: Iterator[Any]) -> Iterable[Any]:
    opening: list[Tree] = []
    for tree in trees:
        opening.append(as_tree(tree))
        if len(opening) > AHEAD_TREES or len(opening) * opening[-1].n_nodes > AHEAD_NODES:
            return chain(iter(opening), trees)
    return opening


def _quietly(found: Iterator[Unparsed]) -> Iterator[Unparsed]:
    """Counting the trees has already raised the file's own notes."""
    while True:
        with collecting_notes():
            tree = next(found, None)
        if tree is None:
            return
        yield tree
