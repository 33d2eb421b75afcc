"""NEXUS tree files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import numpy as np

from cladence.base.arrays import Names
from cladence.base.errors import InputError, listed, note
from cladence.io.output import ROWS_AT_ONCE
from cladence.text.digits import format_floats
from cladence.text.newick import Rename, format_newick, quoted
from cladence.text.tokens import END, SEMICOLON, WORD, Statement, token_between, unquoted
from cladence.tree import Tree
from cladence.tree.keys import numbered_where_taken

if TYPE_CHECKING:
    import pandas as pd

TREE_KEYWORDS = (b"tree", b"utree")
_TREE_BLOCKS = (b"trees", b"smptrees", b"")
# What follows the keyword: a name, perhaps comments, an equals sign, and the start of a tree.
_TREE_HEADING = rb"[ \t][^\n(),:;=\[]{1,200}+(?:\[[^\]\n]{0,999}+\] *)*+=\s*[\[(]"
# An annotation has no way to escape these, and other readers split on them even inside quotes.
_ANNOTATION_SAFE = str.maketrans('()[]{}",;=\n\r', "<><><>'     ")
_NOT_IN_NODE_LABEL = re.compile(r"[^\w./|+-]")


@dataclass
class _Taxa:
    """The names that a file declares, and the tokens that stand for them in its trees."""

    labels: list[str] = field(default_factory=list)
    translation: dict[str, str] = field(default_factory=dict)
    node_labels: dict[str, str] = field(default_factory=dict)

    def rename(self, tokens: list[str], of_tips: bool) -> list[str]:
        if not of_tips:
            return [self.node_labels.get(token, token) for token in tokens] if self.node_labels else tokens
        try:
            return [self.translation[token] for token in tokens]
        except KeyError:
            return self._rename_loosely(tokens)

    def _rename_loosely(self, tokens: list[str]) -> list[str]:
        """A tree may also give a taxon's own name, or its number in the TAXA block."""
        declared = {*self.labels, *self.translation.values()}
        numbers = [token for token in tokens if token.isdecimal() and token not in declared]
        if not declared or declared.issuperset(tokens):
            return tokens
        names = self.translation or {str(number): label for number, label in enumerate(self.labels, 1)}
        if unknown := [token for token in numbers if token not in names]:
            raise InputError(
                f"The file has no name, under TRANSLATE or TAXLABELS, for tip {listed(unknown)}."
            )
        return [names.get(token, token) for token in tokens] if numbers or self.translation else tokens


def nexus_commands(statements: Iterable[Statement]) -> Iterator[tuple[bytes, bytes, Statement, int]]:
    """Each command's block and keyword, in lower case, its text, and the position after the keyword."""
    block = b""
    for command in statements:
        keyword, position = _word(command, 0)
        if keyword == b"#nexus":
            keyword, position = _word(command, position)
        if keyword == b"begin":
            block, position = _word(command, position)
            _require_end(command, position)
        elif keyword in (b"end", b"endblock"):
            block = b""
            _require_end(command, position)
        elif not command.finished and keyword not in TREE_KEYWORDS and (block or b";" in command.data):
            fault = "A command never ends: a quote or a comment is never closed, or the file is cut short"
            raise command.error(fault, command.token()[1])
        yield block, keyword, command, position


def nexus_trees(statements: Iterable[Statement]) -> Iterator[tuple[Statement, int, Rename]]:
    """Each TREE command, the position of its tree, and the way to name its tips. Other blocks are skipped."""
    block, taxa = b"", _Taxa()
    for block, keyword, command, position in nexus_commands(statements):
        if keyword in TREE_KEYWORDS and block in _TREE_BLOCKS:
            yield command, _after_equals(command, position), taxa.rename
        elif keyword == b"begin":
            taxa = replace(taxa, translation={})
        elif keyword == b"taxlabels":
            taxa = _Taxa(unquoted(command.tokens(position)))
        elif keyword == b"translate" and block in _TREE_BLOCKS:
            taxa = replace(taxa, translation=_translation(command, position))
        elif keyword == b"nodelabels" and block == b"cladence":
            encoded = _translation(command, position)
            taxa = replace(taxa, node_labels={key: unquote(label) for key, label in encoded.items()})
        elif block and block in _TREE_BLOCKS and {"(", ":"} <= set(command.tokens(0)):
            raise command.error("A tree stands outside any TREE command", command.token()[1])
    if block and block in _TREE_BLOCKS:
        note("The TREES block has no END, so the file may be unfinished.")


def next_tree_command(data: bytes, start: int, end: int) -> int:
    """Where a TREE command breaks into one that was cut short, as when a sampler is resumed; or 0."""
    _, first, after = token_between(data, start, end)
    if (keyword := data[first:after]).lower() not in TREE_KEYWORDS:
        return 0
    # The command's own name may hold the keyword, as in 'best tree 1'.
    own_name = re.compile(rb"[^=\n]*").match(data, after, end)
    found = own_name and re.compile(keyword + _TREE_HEADING).search(data, own_name.end(), end)
    return found.start() if found else 0


def _word(command: Statement, position: int) -> tuple[bytes, int]:
    _, start, end = command.token(position)
    return command.data[start:end].lower(), end


def _require_end(command: Statement, position: int) -> None:
    """Without its semicolon, a command would swallow the next one unseen."""
    kind, start, _ = command.token(position)
    if kind not in (END, SEMICOLON):
        raise command.error("A semicolon is missing", start)


def _after_equals(command: Statement, position: int) -> int:
    kind, start, end = command.token(position)
    while kind not in (END, SEMICOLON):
        if kind == WORD and b"=" in command.data[start:end]:
            return command.data.rindex(b"=", start, end) + 1
        kind, start, end = command.token(end)
    if not command.finished:
        return start
    raise command.error("A TREE command has no equals sign", command.token()[1])


def _translation(command: Statement, position: int) -> dict[str, str]:
    entries = "\0".join(command.tokens(position)).removesuffix("\0,").split("\0,\0")
    pairs = [unquoted(entry.split("\0")) for entry in entries if entry]
    for pair in pairs:
        # Words after the first make up a name with spaces; a number among them is the next entry.
        if len(pair) < 2 or any(word.isdecimal() or word in ",:" for word in pair[2:]):
            raise command.error(f"TRANSLATE needs a comma or quotes in: {' '.join(pair[:6])}", position)
    translation = {key: " ".join(words) for key, *words in pairs}
    if len(translation) < len(pairs):
        raise command.error("TRANSLATE uses one number for two names", position)
    return translation


def format_nexus(tree: Tree, annotations: pd.DataFrame | None = None) -> str:
    """A tree as NEXUS in BEAST's layout, which FigTree and ggtree read.

    Each column of `annotations`, whose index holds node keys, annotates those nodes. Missing values
    are left out.
    """
    names = quoted(tree.tip_names)
    numbers = [str(number) for number in range(1, tree.n_tips + 1)]
    labels, inner = tree.labels.copy(), tree.labels[~tree.is_tip].tolist()
    plain = _plain_labels(inner)
    labels[~tree.is_tip] = [plain.get(label, label) for label in inner]
    labels[tree.tips] = numbers
    # Biopython takes a root's label for its length, if it has a comment and no length.
    root_edge = tree.root_edge if tree.root_edge or labels[0] else None
    if annotations is not None:
        labels += _comments(tree, annotations)
    newick = format_newick(tree.levels, tree.clade_ends, labels.tolist(), tree.lengths, root_edge)
    taxa = "\n\t\t".join(names)
    translation = ",\n\t\t".join(map(" ".join, zip(numbers, names, strict=True)))
    return (
        f"#NEXUS\n\nBegin taxa;\n\tDimensions ntax={tree.n_tips};\n\tTaxlabels\n\t\t{taxa}\n\t\t;\nEnd;\n"
        f"{_label_block(plain)}Begin trees;\n\tTranslate\n\t\t{translation}\n\t\t;\n"
        f"tree TREE1 = [&R] {newick}\nEnd;\n"
    )


def _plain_labels(labels: list[str]) -> dict[str, str]:
    """A distinct stand-in for each node label that would need quotes: ape and Biopython ignore those."""
    awkward = list(dict.fromkeys(filter(_NOT_IN_NODE_LABEL.search, labels)))
    stand_ins = [_NOT_IN_NODE_LABEL.sub("_", label) for label in awkward]
    return dict(zip(awkward, numbered_where_taken(stand_ins, set(labels), "_"), strict=True))


def _label_block(plain: dict[str, str]) -> str:
    """The original labels, in a block that other programs skip; percent-encoded for ape's sake."""
    pairs = zip(quoted(list(plain.values())), quoted([quote(label) for label in plain]), strict=True)
    entries = ",\n\t\t".join(map(" ".join, pairs))
    return f"Begin cladence;\n\tNodelabels\n\t\t{entries}\n\t\t;\nEnd;\n" if plain else ""


def _comments(tree: Tree, annotations: pd.DataFrame) -> Names:
    nodes = tree.node_index.get_indexer(annotations.index)
    if (nodes < 0).any():
        raise InputError(f"The tree has no tip or node called {listed(annotations.index[nodes < 0])}.")
    if not annotations.index.is_unique:
        raise InputError("The annotations must have one row for each node.")
    keys, comments = _keys(annotations.columns), np.full(tree.n_nodes, "", dtype=object)
    for start in range(0, len(nodes) if keys else 0, ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        fields = [
            [f",{key}={value}" if value else "" for value in _values(column)]
            for key, (_, column) in zip(keys, annotations.iloc[rows].items(), strict=True)
        ]
        comments[nodes[rows]] = [row and f"[&{row[1:]}]" for row in map("".join, zip(*fields, strict=True))]
    return comments


def _keys(columns: pd.Index) -> list[str]:
    keys: list[str] = []
    for column in columns:
        key = re.sub(r"[^\w.%]+", "_", str(column)).strip("_") or "value"
        while key in keys:
            key += "_"
        keys.append(key)
    return keys


def _values(column: pd.Series) -> list[str]:
    if column.dtype.kind in "fiu":
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return format_floats(np.where(np.isfinite(numbers), numbers, np.nan))
    texts = map(str, column.to_numpy(dtype=object, na_value=""))
    return [text and f'"{text.translate(_ANNOTATION_SAFE)}"' for text in texts]
