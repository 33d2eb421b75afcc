"""Tree files: Newick, NEXUS or a RevBayes trace, known by their content."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cladence.base.arrays import Floats, Ints, Names
from cladence.base.errors import InputError, note, require_choice
from cladence.io import remedies
from cladence.io.nexus import format_nexus, next_tree_command, nexus_trees
from cladence.io.output import write_files
from cladence.io.text import stream_text
from cladence.text.newick import CLOCK_RATE_NOTE, Rename, clock_rate, parse_statement
from cladence.text.tokens import END, OPEN, OPEN_COMMENT, Statement, statements, token_between
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class InFile(Statement):
    """A tree's text, with the file that a remedy must name."""

    path: str = ""


Unparsed = tuple[InFile, int, Rename | None]
Found = tuple[Statement, int, Rename | None]
Item = TypeVar("Item")

NEXUS_SUFFIXES = (".nex", ".nexus", ".nxs", ".trees")
SWAPPED = "If it is the table, the arguments look swapped: the tree comes first."

_TRACE_HEADER = re.compile(r"\s*(?:#.*\n)*Iteration\t")
_TRACE_TREE = re.compile(rb"\t(?=(?:\[&.\] ?)?\()")
_TREE_LINE = re.compile(rb"(?:[^\t(]*\t)*+(?:\[[^\]]*\]| )*+\(")


def read_tree(path: str | Path) -> Tree:
    """Read the one tree in a Newick or NEXUS file, which may be compressed.

    Names are kept as written, underscores included. Comments and annotations are skipped, except
    that lengths are divided by MrBayes' clock rate. A SIMMAP file gives its plain tree.

    Args:
        path: The file.

    Returns:
        A `Tree`.

    Unsuitable: For a file with several trees, which is refused: see `read_trees`.

    Example:
        >>> cladence.read_tree("tree.nwk").n_tips
        90
    """
    found = unparsed_trees(path)
    tree = next(parsed_trees(islice(found, 1), path))
    if others := sum(1 for _ in found):
        raise InputError(
            f"The file {path} holds {others + 1:,} trees, where one is needed. "
            "Save one in a file of its own, or use read_trees or across_trees for them all."
        )
    return tree


def read_trees(path: str | Path, *, burnin: float = 0, thin: int = 1) -> Iterator[Tree]:
    """Go through the trees in a file, holding one at a time. Those that are skipped are not parsed.

    Args:
        path: A Newick or NEXUS file, which may be compressed.
        burnin: How many trees to skip at the start or, if below 1, what share of them.
        thin: Of the rest, take the first and then one in every `thin`.

    Returns:
        An iterator of `Tree`.

    Unsuitable: For going through the trees twice, unless you keep them in a list.

    Example:
        >>> [each.n_tips for each in cladence.read_trees("tree.nwk")]
        [90]
    """
    require_sampling(burnin, thin)
    skipped = burnt_in(burnin, count_trees(path) if 0 < burnin < 1 else 0)
    return parsed_trees(unparsed_trees(path), path, skipped, thin)


def require_sampling(burnin: float, thin: int) -> None:
    if not isinstance(thin, Integral) or thin < 1:
        raise InputError(f"thin must be a whole number, 1 or more, not {thin!r}.")
    if not isinstance(burnin, Real) or not (0 <= burnin < 1 or (burnin >= 1 and burnin % 1 == 0)):
        raise InputError(f"burnin must be a number of trees or a share below 1, not {burnin!r}.")


def burnt_in(burnin: float, n_trees: int) -> int:
    """The number of trees to skip; `n_trees` matters only if the burn-in is a share."""
    # Rounding first keeps 0.29 of 100 trees from being 28.
    return int(round(burnin * n_trees, 6) if burnin < 1 else burnin)


def count_trees(path: str | Path) -> int:
    """The number of trees in a file, found without parsing them."""
    return sum(1 for _ in unparsed_trees(path))


def write_tree(
    tree: Any, path: str | Path, *, annotations: pd.DataFrame | None = None, format: str | None = None
) -> None:
    """Save a tree, whole or not at all.

    Args:
        tree: The tree.
        path: The file, which is replaced if it exists.
        annotations: Values by node key, such as a result's `to_frame()`, for FigTree and ggtree.
        format: "newick" or "nexus". By default NEXUS if there are annotations or the name ends in
            .nex, .nexus, .nxs or .trees.

    Returns:
        Nothing.

    Unsuitable: For a sample of trees; a file holds one.

    Example:
        >>> cladence.write_tree(tree, "copy.nex")
    """
    tree, path = as_tree(tree), Path(path)
    if format is None:
        format = "nexus" if annotations is not None or path.suffix.lower() in NEXUS_SUFFIXES else "newick"
    require_choice("format", format, ["newick", "nexus"])
    if format == "newick" and annotations is not None:
        raise InputError("Annotations are written in NEXUS only.")
    text = format_nexus(tree, annotations) if format == "nexus" else tree.to_newick() + "\n"
    write_files(path.parent, {path.name: text})


def parsed_trees(
    found: Iterator[Unparsed], path: str | Path, skipped: int = 0, thin: int = 1
) -> Iterator[Tree]:
    said = set()
    for number, (statement, start, rename) in sampled(found, path, skipped, thin):
        with naming_tree(path, number):
            tree = parsed_tree(statement, start, rename)
        for topic, sentence in tree_notes(tree, statement, start).items():
            if topic not in said:
                note(sentence)
                said.add(topic)
        yield tree


def sampled(found: Iterable[Item], path: str | Path, skipped: int, thin: int) -> Iterator[tuple[int, Item]]:
    """The trees that burn-in and thinning leave, with their numbers."""
    number = 0
    for number, each in enumerate(found, 1):
        if number > skipped and not (number - skipped - 1) % thin:
            yield number, each
    if number <= skipped:
        raise InputError(f"A burn-in of {skipped:,} leaves none of the {number:,} trees in {path}.")


@contextmanager
def naming_tree(path: str | Path, number: int) -> Iterator[None]:
    """Say in a refusal which tree it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}{f', tree {number:,}' if number > 1 else ''}: {error}") from None


def parsed_tree(statement: InFile, start: int, rename: Rename | None) -> Tree:
    """One of `unparsed_trees`. A refusal names the remedy, if there is one."""

    def make(parent: Ints, lengths: Floats, labels: Names) -> Tree:
        try:
            return Tree(parent, lengths, labels)
        except InputError as error:
            remedy = remedies.for_refusal(Tree.unchecked(parent, lengths, labels), statement.path)
            raise InputError(f"{error} {remedy}".rstrip()) from None

    return parse_statement(make, statement, start, rename)


def tree_notes(tree: Tree, statement: InFile, start: int) -> dict[str, str]:
    """What was assumed in reading a tree, by topic."""
    notes = {"clock": CLOCK_RATE_NOTE} if clock_rate(statement, start) != 1 else {}
    if sign := sign_of_no_root(tree, statement, start):
        notes["root"] = remedies.unrooted(sign, statement.path)
    if sentence := remedies.nearly_ultrametric(tree, statement.path):
        notes["rounding"] = sentence
    return notes


def sign_of_no_root(tree: Tree, statement: Statement, start: int) -> str:
    """Why a tree may be unrooted; "" if nothing says so."""
    flags = statement.data[start : statement.token(start)[1]].upper()
    if b"[&U]" in flags:
        return "the file marks it [&U]"
    if tree.n_children[0] > 2 and b"[&R]" not in flags:
        return f"its root has {tree.n_children[0]:,} children"
    return ""


def unparsed_trees(path: str | Path) -> Iterator[Unparsed]:
    """The trees of a file, of which there is at least one."""
    if str(path).lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"The file {path} is a workbook, not a tree. {SWAPPED}")
    pieces = stream_text(path)
    opening = next(pieces)
    text = chain([opening], pieces)
    found: Iterator[Found]
    if _TRACE_HEADER.match(opening):
        found = _trace_trees(statements(text, _next_tree_line))
    elif _is_nexus(opening, path):
        found = nexus_trees(statements(text, next_tree_command))
    else:
        found = map(_newick_tree, statements(text, _next_tree_line))
    first = next(found, None)
    if first is None:
        raise InputError(f"The file {path} {'holds no tree' if opening.strip() else 'is empty'}.")
    for statement, start, rename in chain([first], found):
        # To count this as one bad tree would hide the loss of all that follow.
        if not statement.finished and statement.data.count(b";\n") + statement.data.count(b";\r") > 1:
            fault = f"{path}: A comment or quote is never closed, and hides the rest of the file"
            raise statement.error(fault, statement.token()[1])
        yield InFile(**vars(statement), path=str(path)), start, rename


def _next_tree_line(data: bytes, start: int, end: int) -> int:
    """Where a line with one whole tree breaks into a tree that was cut short; or 0."""
    kind, first, _ = token_between(data, start, end)
    last_line = data.rfind(b"\n", first, end) + 1
    if not last_line or kind == OPEN_COMMENT or data.find(b"(", first, last_line) < 0:
        return 0
    line = data[last_line:end]
    balanced = _TREE_LINE.match(line) and line.count(b"(") == line.count(b")")
    return last_line if balanced and all(tree.finished for tree in statements([line.decode()])) else 0


def _trace_trees(rows: Iterable[Statement]) -> Iterator[Found]:
    """RevBayes writes a table, in which one column holds the trees."""
    for row in rows:
        if tab := _TRACE_TREE.search(row.data):
            if row.column > 1 and not re.search(rb"[\n\r]", row.data[: tab.start()]):
                raise row.error("The trace has several columns of trees, so save one of them", tab.end())
            yield row, tab.end(), None


def _newick_tree(statement: Statement) -> Found:
    kind, start, _ = statement.token()
    if kind != OPEN:
        fault = "A comment is never closed" if kind == OPEN_COMMENT else "There is text that is not a tree"
        raise statement.error(fault, start)
    return statement, 0, None


def _is_nexus(opening: str, path: str | Path) -> bool:
    """Tell the two formats apart, and refuse any other before more is read."""
    head = Statement(opening[:100_000].encode())
    kind, start, end = head.token()
    if head.data[start:end].lower() in (b"#nexus", b"begin"):
        return True
    if kind in (OPEN, OPEN_COMMENT, END):
        return False
    first_line = opening.lstrip()[:40].splitlines()[:1]
    fault = f"The file {path} is not a Newick or NEXUS tree: it begins with {''.join(first_line)!r}."
    if re.match(r"\s*[^<>{\s][^\n\r]*+[\n\r]\s*+[^(\s]", opening[:1_000_000]):
        fault += f" {SWAPPED}"
    raise InputError(fault)
