"""Telling a summary's answers, prose and tables apart, for the terminal and the report."""

import re
import textwrap
from itertools import groupby

from cladence.inference.answers import HEADINGS, Answer

_is_part_of_answer = re.compile(f"  ({'|'.join(HEADINGS)}): ").match
_before_command = re.compile(r" (?=cladence prepare .* --out )").split


def split_paragraphs(summary: str) -> list[str]:
    return re.split(r"\n\s*\n", summary.strip("\n"))


def read_answer(paragraph: str) -> Answer | None:
    """The answer that a paragraph is the text of, if it is one."""
    question, *lines = paragraph.split("\n")
    if not lines or not all(map(_is_part_of_answer, lines)):
        return None
    parts = dict(line.lstrip().split(": ", 1) for line in lines)
    return Answer(question, *(parts.get(heading, "") for heading in HEADINGS))


def runs(paragraph: str) -> list[tuple[bool, str]]:
    """The runs of prose and of text aligned with spaces, each marked True if it is aligned."""
    marked, in_table = [], False
    for line in paragraph.split("\n"):
        is_spaced = "  " in line and not _is_part_of_answer(line)
        in_table |= is_spaced
        # A table's widest rows may have no run of spaces, so it runs on to the next full sentence.
        marked.append((is_spaced or (in_table and not line.endswith(".")), line))
    return [(key, "\n".join(line for _, line in run)) for key, run in groupby(marked, lambda pair: pair[0])]


def wrapped(summary: str, width: int) -> str:
    """The summary for a terminal, which would break lines in the middle of a number."""

    def fill(line: str) -> str:
        indent = "    " if _is_part_of_answer(line) else ""
        # A command to paste ends its line, and must stay on one.
        prose, *command = _before_command(line, 1)
        filled = textwrap.fill(
            prose, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
        return "\n    ".join([filled, *command])

    return "\n\n".join(
        "\n".join(text if aligned else "\n".join(map(fill, text.split("\n"))) for aligned, text in runs(each))
        for each in split_paragraphs(summary)
    )
