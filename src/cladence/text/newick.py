"""Newick text, to and from the arrays of a tree."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeVar

import numpy as np

from cladence import limits
from cladence.base.arrays import Floats, Ints, Names
from cladence.base.errors import InputError, note
from cladence.text import histories, spans
from cladence.text.digits import format_floats
from cladence.text.newick_scan import FAULTS_AT_ROOT, FAULTS_INSIDE, TOO_LARGE, scan
from cladence.text.tokens import END, Statement, statements, unquoted

Tree = TypeVar("Tree")
# Makes a tree from its parents, lengths and labels.
Make = Callable[[Ints, Floats, Names], Tree]
# From labels as written, and whether they are of tips, to names.
Rename = Callable[[list[str], bool], list[str]]

CLOCK_RATE_NOTE = (
    "Branch lengths were divided by the tree's [&clockrate], which turns MrBayes' substitutions into time."
)
_CLOCK_RATE = re.compile(rb"\[&\s*clockrate\s*=([^\],]*)", re.IGNORECASE)
QUOTED_IN_NEWICK = re.compile(r"[^A-Za-z0-9_./-]")
_QUOTED_IN_NEXUS = re.compile(r"[^A-Za-z0-9_.]")


def parse_newick(make: Make[Tree], text: str) -> Tree:
    """The one tree in Newick text."""
    if not isinstance(text, str) or re.search("[\0\ud800-\udfff]", text):
        raise InputError("A tree must be given as plain Newick text.")
    found = list(islice(statements([text.removeprefix("\ufeff")]), 2))
    if not found:
        raise InputError("The text holds no tree.")
    tree = parse_statement(make, found[0])
    if len(found) > 1:
        raise found[1].error("The text goes on after its first tree", found[1].token()[1])
    if clock_rate(found[0], 0) != 1:
        note(CLOCK_RATE_NOTE)
    return tree


def parse_statement(
    make: Make[Tree], statement: Statement, start: int = 0, rename: Rename | None = None
) -> Tree:
    """The tree that begins at a position in a statement; `rename` translates its tips."""
    return parse_with_spans(make, statement, start, rename)[0]


def parse_with_spans(
    make: Make[Tree], statement: Statement, start: int, rename: Rename | None
) -> tuple[Tree, Ints, Ints]:
    """The same tree, and where the text of each node's length starts and ends."""
    data = histories.as_words(statement.data)
    room = min(data.count(b"(") + data.count(b",") + 1, limits.MAX_NODES)
    nodes = np.empty((5, room), dtype=np.int64)
    kind, position, node, count = scan(spans.as_buffer(data), start, nodes, limits.MAX_TIPS)
    if kind == TOO_LARGE:
        raise InputError(
            f"The tree has more than {limits.MAX_TIPS:,} tips or {limits.MAX_NODES:,} nodes, "
            "which is the limit."
        )
    if fault := (FAULTS_INSIDE if node else FAULTS_AT_ROOT).get(kind):
        raise statement.error(fault, position)
    parent, label_starts, label_ends, length_starts, length_ends = nodes[:, :count]
    labels = _labels(data, parent, label_starts, label_ends, rename)
    lengths = _lengths(statement, length_starts, length_ends) / clock_rate(statement, start)
    tree = make(parent, lengths, labels)
    if kind == END:
        note("The tree does not end with a semicolon. Its brackets balance, so it was read as it is.")
    return tree, length_starts, length_ends


def clock_rate(statement: Statement, start: int) -> float:
    """The substitutions per unit of time that MrBayes states before a clock tree; 1 for any other tree."""
    stated = _CLOCK_RATE.search(statement.data, start, statement.token(start)[1])
    if not stated:
        return 1.0
    with suppress(ValueError):
        if 0 < (rate := float(stated[1])) < np.inf:
            return rate
    raise statement.error("The clock rate is not a positive number", stated.start())


def _labels(data: bytes, parent: Ints, starts: Ints, ends: Ints, rename: Rename | None) -> Names:
    labels = np.full(len(parent), "", dtype=object)
    is_tip = np.append(parent[1:] != np.arange(len(parent) - 1), True)
    for group, of_tips in (is_tip, True), (~is_tip, False):
        named = np.flatnonzero(group & (ends > starts))
        names = unquoted(spans.texts(spans.as_buffer(data), starts[named], ends[named]))
        labels[named] = rename(names, of_tips) if rename else names
    return labels


def _lengths(statement: Statement, starts: Ints, ends: Ints) -> Floats:
    lengths, spellings = spans.numbers(spans.as_buffer(statement.data), starts, ends)
    for node in np.flatnonzero((spellings == spans.WORD) | np.isinf(lengths)):
        start, end = int(starts[node]), int(ends[node])
        if statement.data[start:end].lstrip().startswith(b"{"):
            lengths[node] = sum(time for _, time in histories.segments_at(statement, start, end))
        # R writes a missing length in these ways.
        elif statement.data[start:end] not in (b"NA", b"NaN"):
            raise statement.error("A branch length is not a finite number", start)
    return lengths


def format_newick(
    levels: Ints, clade_ends: Ints, names: Sequence[str], lengths: Floats, root_edge: float | None
) -> str:
    """The Newick text of nodes in preorder. `names` are written as they are."""
    endings = [f"{name}:{length}" for name, length in zip(names, format_floats(lengths), strict=True)]
    endings[0] = names[0] if root_edge is None else f"{names[0]}:{root_edge!r}"
    return bracketed(levels, clade_ends, endings)


def bracketed(levels: Ints, clade_ends: Ints, endings: Sequence[str]) -> str:
    """Newick's brackets and commas around the text that ends each node."""
    # A walk round the tree meets each node twice, and preorder tells when.
    nodes = np.arange(len(levels))
    entered = 2 * nodes - levels
    left = entered + 2 * (clade_ends - nodes) - 1
    is_inner, follows_sister = clade_ends > nodes + 1, np.diff(levels, prepend=-1) <= 0
    pieces = np.full((2 * len(nodes), 2), "", dtype=object)
    pieces[entered[follows_sister], 0] = ","
    pieces[entered[is_inner], 1] = "("
    pieces[left[is_inner], 0] = ")"
    pieces[left, 1] = endings
    return "".join(pieces.ravel().tolist()) + ";"


def quoted(names: Sequence[str], special: re.Pattern[str] = _QUOTED_IN_NEXUS) -> Sequence[str]:
    """Names in single quotes if they hold a `special` character; by default, as NEXUS needs them."""
    if not special.search("".join(names)):
        return names
    return ["'" + name.replace("'", "''") + "'" if special.search(name) else name for name in names]
