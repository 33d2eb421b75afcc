"""The compiled Newick grammar: one loop over tokens, with no recursion."""

from cladence.base.arrays import Ints
from cladence.base.jit import inner, kernel
from cladence.text.spans import Bytes
from cladence.text.tokens import (
    CLOSE,
    COLON,
    COMMA,
    END,
    OPEN,
    OPEN_COMMENT,
    OPEN_QUOTE,
    QUOTED,
    SEMICOLON,
    SPACE,
    WORD,
    next_token,
)

TOO_LARGE = -1
# What it means that reading stopped at a token of each kind.
_ANYWHERE = {
    OPEN_QUOTE: "A quote is never closed",
    OPEN_COMMENT: "A comment in square brackets is never closed",
    COLON: "A branch has a second colon: a comma is missing, or a name needs quotes",
    ord("]"): "A square bracket closes no comment",
}
FAULTS_INSIDE = {
    **_ANYWHERE,
    **dict.fromkeys([OPEN, WORD, QUOTED], "A comma is missing, or a name needs quotes"),
    END: "The text ends inside the tree, with unclosed brackets: it may have been cut short",
    SEMICOLON: "A semicolon ends the tree with unclosed brackets",
}
FAULTS_AT_ROOT = {
    **_ANYWHERE,
    **dict.fromkeys([OPEN, WORD, QUOTED], "A semicolon is missing after the tree"),
    **dict.fromkeys([COMMA, CLOSE], "The tree goes on outside its brackets: an opening bracket is missing"),
}

# What the current node has had so far, in the order that Newick allows.
_NOTHING, _CHILDREN, _PLAIN_LABEL, _QUOTED_LABEL, _COLON, _LENGTH = range(6)
_PARENT, _LABEL_START, _LABEL_END, _LENGTH_START, _LENGTH_END = range(5)


@kernel
def scan(buffer: Bytes, position: int, nodes: Ints, most_tips: int) -> tuple[int, int, int, int]:
    """Fill a column of `nodes` for each node, in preorder: its parent, and the spans of its label and length.

    Returns the kind and position of the token at which reading stopped, its node, and the number of nodes.
    """
    node, count, tips, seen = 0, 1, 1, _NOTHING
    _begin(nodes, node, node - 1)
    while True:
        previous = position
        kind, start, position = next_token(buffer, position)
        if (kind == OPEN and seen == _NOTHING) or (kind == COMMA and node > 0):
            tips += kind == COMMA
            if count == nodes.shape[1] or tips > most_tips:
                return TOO_LARGE, start, node, count
            _begin(nodes, count, node if kind == OPEN else nodes[_PARENT, node])
            node, count, seen = count, count + 1, _NOTHING
        elif kind == CLOSE and node > 0:
            node, seen = nodes[_PARENT, node], _CHILDREN
        elif kind == COLON and seen < _COLON:
            seen = _COLON
        elif kind == WORD and seen == _COLON:
            nodes[_LENGTH_START, node], nodes[_LENGTH_END, node], seen = start, position, _LENGTH
        elif (kind == WORD or kind == QUOTED) and seen <= _CHILDREN:  # noqa: SIM109
            nodes[_LABEL_START, node], nodes[_LABEL_END, node] = start, position
            seen = _PLAIN_LABEL if kind == WORD else _QUOTED_LABEL
        elif kind == WORD and seen == _PLAIN_LABEL and _only_spaces(buffer, previous, start):
            nodes[_LABEL_END, node] = position
        else:
            return kind, start, node, count


@inner
def _begin(nodes: Ints, node: int, parent: int) -> None:
    nodes[_PARENT, node] = parent
    for field in range(_LABEL_START, _LENGTH_END + 1):
        nodes[field, node] = 0


@inner
def _only_spaces(buffer: Bytes, start: int, end: int) -> bool:
    while start < end and buffer[start] == SPACE:
        start += 1
    return start == end
