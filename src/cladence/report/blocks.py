"""A summary, taken apart into the questions, prose and tables that the page sets each in its own way."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import pandas as pd

from cladence.inference.result import Result
from cladence.inference.summaries import read_answer, runs, split_paragraphs
from cladence.inference.wording import tables_formatted
from cladence.report.tables import excerpt
from cladence.tree import Tree

MOST_LEADING_LINES = 22


class Block(NamedTuple):
    kind: Literal["answer", "prose", "table", "aligned"]
    content: Any


def answer_and_details(result: Result, tree: Tree | None) -> tuple[list[Block], list[Block]]:
    """A long summary would bury the figures, so its tables, and all after them, go below those."""
    with tables_formatted() as tables:
        summary = result.summary()
    paragraphs = [list(_blocks(each, tables, tree)) for each in split_paragraphs(summary)]
    lead = len(paragraphs)
    if summary.count("\n") > MOST_LEADING_LINES:
        has_table = [any(block.kind in ("table", "aligned") for block in each) for each in paragraphs]
        lead = max([*has_table, True].index(True), 1)
    answer, details = (
        [block for each in part for block in each] for part in (paragraphs[:lead], paragraphs[lead:])
    )
    said = "\n".join(str(block.content) for block in answer if block.kind != "table")
    return answer + [Block("prose", each) for each in result.caveats() if each not in said], details


def _blocks(paragraph: str, tables: Mapping[str, pd.DataFrame], tree: Tree | None) -> Iterator[Block]:
    if answer := read_answer(paragraph):
        yield Block("answer", answer)
        return
    inside = sorted((text for text in tables if text in paragraph), key=len, reverse=True)
    for piece in re.split(f"({'|'.join(map(re.escape, inside))})", paragraph) if inside else [paragraph]:
        if piece in tables:
            yield Block("table", excerpt(tables[piece], tree))
        elif piece.strip():
            yield from (
                Block("aligned" if aligned else "prose", text) for aligned, text in runs(piece.strip("\n"))
            )
