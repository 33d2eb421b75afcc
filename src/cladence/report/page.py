"""report.html: one page that holds all it needs and fetches nothing."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files as package_files
from itertools import accumulate

import jinja2

from cladence.base.errors import listed
from cladence.inference.result import Result
from cladence.report.blocks import answer_and_details
from cladence.report.explorer import Explorer
from cladence.report.provenance import Run, versions
from cladence.report.tables import Excerpt
from cladence.tree import Tree

SCRIPTS = "explorer.js", "tables.js", "report.js"
MOST_DROPPED_NAMES, MOST_NOTES = 300, 100
PICTURE_BUDGET_BYTES = 5_000_000


@dataclass(frozen=True)
class Picture:
    """A saved figure. `url` holds the image itself, or is "" if the page has no room for it."""

    name: str
    files: list[str]
    url: str
    width: int


def render_page(
    result: Result,
    run: Run,
    *,
    tree: Tree | None,
    explorer: Explorer | None,
    pictures: Sequence[Picture],
    tables: Sequence[tuple[str, str, Excerpt]],
    files: Sequence[str],
) -> str:
    """`tree` has the nodes that tables name. Each of `tables` comes after its name and its file."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(heading=_heading, listed=listed, thousands="{:,}".format)
    script = "\n".join(['"use strict";', *map(_asset, SCRIPTS)])
    answer, details = answer_and_details(result, tree)
    return environment.from_string(_asset("report.html")).render(
        result=result,
        answer=answer,
        details=details,
        notes=list(dict.fromkeys(run.notes)),
        explorer=explorer,
        pictures=_within_budget(pictures),
        tables=tables,
        files=files,
        run=run,
        versions=versions(),
        seed=result.facts().get("seed"),
        most_names=MOST_DROPPED_NAMES,
        most_notes=MOST_NOTES,
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return package_files("cladence.report").joinpath("templates", name).read_text(encoding="utf-8")


def _heading(stem: str) -> str:
    """Only a plain first word is capitalised: φ and pH must stay as they are."""
    return re.sub(r"^[a-z]+\b", lambda word: word[0].capitalize(), stem.replace("_", " "))


def _within_budget(pictures: Sequence[Picture]) -> list[Picture]:
    totals = accumulate(len(picture.url) for picture in pictures)
    return [
        picture if total <= PICTURE_BUDGET_BYTES else replace(picture, url="")
        for picture, total in zip(pictures, totals, strict=True)
    ]
