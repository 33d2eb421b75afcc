"""SIMMAP's histories, which list the states along a branch from its tip's end to its root's."""

import math
import re
from urllib.parse import quote, unquote

from cladence.text.tokens import Statement

Segments = list[tuple[str, float]]

_OPENING = re.compile(rb":\s*\{")
# Quoted names and comments are matched only to be passed over.
_HISTORY = re.compile(rb"""(?<=[\s(),\]])(?:'[^']*')++|(?<=[\s(),\]])"[^"]*"|\[[^\]]*\]|:\s*(\{[^{}]*\})""")
_IN_COMMENT = re.compile(rb"\[&map=\{([^{}]*)\}\]")
_RESERVED = re.compile(r"""[,:;(){}\[\]'"%=]|[^\S ]|^ | $""")


def as_words(data: bytes) -> bytes:
    """The text with each history made one word of the same size, which is scanned as a length is."""
    if b"{" not in data or not _OPENING.search(data):
        return data
    return _HISTORY.sub(lambda found: b":".ljust(len(found[0]), b"{") if found[1] else found[0], data)


def segments_at(statement: Statement, start: int, end: int) -> Segments:
    """The segments of a history such as {b,0.1:a,0.9}, from the root's end."""
    pairs = [
        pair.split(b",") for pair in statement.data[start:end].strip()[1:].removesuffix(b"}").split(b":")
    ]
    return _checked(statement, start, pairs)


def segments_in_comment(statement: Statement, start: int, end: int, length: float) -> Segments:
    """The same for SIMMAP 1.5's [&map={b,0.1,a}], in which the last state has the rest of the branch."""
    found = _IN_COMMENT.search(statement.data, start, end)
    if not found:
        raise statement.error("A branch has no SIMMAP history", start)
    fields = [*found[1].split(b","), b"0"]
    (first, _), *later = _checked(statement, start, [fields[i : i + 2] for i in range(0, len(fields), 2)])
    rest = length - math.fsum(time for _, time in later)
    # The times are written with as few as six digits.
    if rest < -1e-5 * length:
        raise statement.error("A SIMMAP history is longer than its branch", start)
    return [(first, max(rest, 0.0)), *later]


def _checked(statement: Statement, position: int, pairs: list[list[bytes]]) -> Segments:
    try:
        segments = [(unquote(state.decode().strip()), float(time)) for state, time in reversed(pairs)]
    except ValueError:
        segments = []
    if not segments or not all(state and 0 <= time < math.inf for state, time in segments):
        fault = "A SIMMAP history must list states, each with a length that is not negative"
        raise statement.error(fault, position)
    return segments


def encoded(state: str) -> str:
    """A state's name with punctuation percent-encoded, since SIMMAP has no quotes."""
    return _RESERVED.sub(lambda found: quote(found[0], safe=""), state)
