"""SIMMAP files: trees whose branches carry a history of states."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cladence.base.errors import InputError, note
from cladence.base.notes import collecting_notes
from cladence.data.painted import PaintedTree, painted
from cladence.io.output import write_files
from cladence.io.trees import NEXUS_SUFFIXES, naming_tree, unparsed_trees
from cladence.text import histories
from cladence.text.digits import format_floats
from cladence.text.histories import Segments
from cladence.text.newick import QUOTED_IN_NEWICK, Rename, bracketed, parse_with_spans, quoted
from cladence.text.tokens import Statement
from cladence.tree import Tree


def read_simmap(path: str | Path) -> list[PaintedTree]:
    """Read the histories in a SIMMAP file, Newick or NEXUS, of version 1.0 or 1.5.

    Each branch lists its states from the tip's end to the root's, as phytools writes them by default.

    Args:
        path: The file, which may be compressed.

    Returns:
        A `PaintedTree` for each tree. All have the same `names`, in alphabetical order.

    Unsuitable: For a file written with `map.order="left-to-right"`, which is refused where that shows.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("map.tre").write_text("(A:{sea,0.25:land,0.75},B:{land,1});")
        >>> cladence.read_simmap("map.tre")[0].times.tolist()
        [1.75, 0.25]
    """
    found = []
    for number, unparsed in enumerate(unparsed_trees(path), 1):
        with naming_tree(path, number):
            found.append(_history(*unparsed))
    names = sorted({name for each in found for name in each.names})
    position = {name: code for code, name in enumerate(names)}
    return [
        PaintedTree(each.tree, np.array([position[name] for name in each.names])[each.states], names)
        for each in found
    ]


def is_simmap(path: Path) -> bool:
    """Whether a file's first tree has a history."""
    try:
        with collecting_notes():
            _history(*next(unparsed_trees(path)))
    except InputError:
        return False
    return True


def _history(statement: Statement, start: int, rename: Rename | None) -> PaintedTree:
    tree, starts, ends = parse_with_spans(Tree, statement, start, rename)
    if tree.n_nodes == 1:
        raise InputError("The tree has no branches.")
    spans = zip(starts[1:].tolist(), ends[1:].tolist(), tree.lengths[1:].tolist(), strict=True)
    branches = [[], *(_segments(statement, *span) for span in spans)]
    _require_tip_first(tree, branches)
    branches[0] = [(_root_state(tree, branches), 0.0)]
    for child in np.flatnonzero(tree.parent == 0):
        # Such a segment only records the root's state.
        if len(branches[child]) > 1 and branches[child][0] == branches[0][0]:
            del branches[child][0]
    states, lengths = zip(*(segment for branch in branches for segment in branch), strict=True)
    names, codes = np.unique(np.array(states, dtype=object), return_inverse=True)
    return painted(tree, np.array(list(map(len, branches))), codes, np.array(lengths), names.tolist())


def _segments(statement: Statement, start: int, end: int, length: float) -> Segments:
    if statement.data[start:end].lstrip().startswith(b"{"):
        return histories.segments_at(statement, start, end)
    return histories.segments_in_comment(statement, statement.data.rfind(b":", 0, start), start, length)


def _require_tip_first(tree: Tree, branches: list[Segments]) -> None:
    """No mark in a file gives the order, but in the right one a branch starts as its parent's ends."""
    pairs = [
        (branches[above], branch) for above, branch in zip(tree.parent, branches, strict=True) if above > 0
    ]
    sisters = [branches[child] for child in np.flatnonzero(tree.parent == 0)]

    def joins_up(first: int, last: int) -> bool:
        one_root = len({branch[first][0] for branch in sisters}) == 1
        return one_root and all(above[last][0] == branch[first][0] for above, branch in pairs)

    if not joins_up(0, -1) and joins_up(-1, 0):
        raise InputError(
            "The histories join up only if each is read from the root's end of its branch, but SIMMAP "
            'starts at the tip\'s. In phytools, write them with map.order="right-to-left".'
        )


def _root_state(tree: Tree, branches: list[Segments]) -> str:
    counts = Counter(branches[child][0][0] for child in np.flatnonzero(tree.parent == 0))
    state = max(sorted(counts), key=counts.__getitem__)
    if len(counts) > 1:
        note(f"The branches from the root start in different states. The root was given {state!r}.")
    return state


def write_simmap(maps: PaintedTree | Iterable[PaintedTree], path: str | Path) -> None:
    """Save histories as SIMMAP 1.0, which phytools' `read.simmap` reads.

    Punctuation in the name of a state is percent-encoded, and `read_simmap` restores it.

    Args:
        maps: A `PaintedTree` or several, such as a fit's `stochastic_maps`.
        path: The file, which is replaced if it exists. It is NEXUS if the name ends in .nex, .nexus,
            .nxs or .trees, and otherwise has one Newick tree on each line.

    Returns:
        Nothing.

    Unsuitable: For FigTree and other programs that know only plain Newick and NEXUS.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("map.tre").write_text("(A:{sea,0.25:land,0.75},B:{land,1});")
        >>> cladence.write_simmap(cladence.read_simmap("map.tre"), "map.nex")
    """
    path = Path(path)
    text = format_simmap(
        [maps] if isinstance(maps, PaintedTree) else maps, path.suffix.lower() in NEXUS_SUFFIXES
    )
    write_files(path.parent, {path.name: text})


def format_simmap(maps: Iterable[PaintedTree], nexus: bool = False) -> str:
    """The text of a SIMMAP file."""
    numbers: dict[str, str] = {}
    lines = [_format_history(each, numbers if nexus else None) for each in maps]
    if not lines:
        raise InputError("There are no maps to write.")
    if not nexus:
        return "\n".join(lines) + "\n"
    names = quoted(list(numbers))
    taxa = "\n\t\t".join(names)
    translation = ",\n\t\t".join(f"{number}\t{name}" for number, name in enumerate(names, 1))
    trees = "".join(f"\tTREE * UNTITLED = [&R] {line}\n" for line in lines)
    return (
        f"#NEXUS\n\nBEGIN TAXA;\n\tDIMENSIONS NTAX = {len(names)};\n\tTAXLABELS\n\t\t{taxa}\n\t;\nEND;\n"
        f"BEGIN SMPTREES;\n\tTRANSLATE\n\t\t{translation}\n\t;\n{trees}END;\n"
    )


def _format_history(history: PaintedTree, numbers: dict[str, str] | None) -> str:
    """One map as Newick. With `numbers`, tips are written as numbers, and new ones are added to it."""
    if not isinstance(history, PaintedTree):
        raise InputError(f"A map must be a PaintedTree, not a {type(history).__name__}.")
    tree, names = history.tree, list(map(histories.encoded, history.names))
    lengths = format_floats(tree.lengths)
    segments = [f"{names[state]},{length}" for state, length in zip(history.states, lengths, strict=True)]
    for child in np.flatnonzero((tree.parent == 0) & (history.states != history.states[0])):
        segments[child] += f":{names[history.states[0]]},0"
    kept = (tree.n_children != 1) | (tree.labels != "")
    kept[0] = True
    plain, last = tree.restricted(kept), np.flatnonzero(kept).tolist()
    labels = list(quoted(plain.labels.tolist(), QUOTED_IN_NEWICK))
    if numbers is not None:
        for tip, name in zip(plain.tips, plain.tip_names, strict=True):
            labels[tip] = numbers.setdefault(name, str(len(numbers) + 1))
    # In preorder a branch's segments are neighbours.
    spans = zip(labels[1:], last[1:], last[:-1], strict=True)
    endings = [f"{label}:{{{':'.join(segments[node:previous:-1])}}}" for label, node, previous in spans]
    return bracketed(plain.levels, plain.clade_ends, [labels[0], *endings])
