"""Everything that ``--out`` saves, by file name."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from cladence.inference.clades import describe_keys
from cladence.inference.result import Result
from cladence.io.nexus import format_nexus
from cladence.io.output import csv_text
from cladence.io.results_folder import REPORT
from cladence.report.explorer import explorer
from cladence.report.page import Picture, render_page
from cladence.report.provenance import Run
from cladence.report.tables import excerpt
from cladence.tree import Tree

JSON, DROPPED, ANNOTATED_TREE = "result.json", "dropped.csv", "annotated_tree.nex"
LONGEST_STEM_BYTES = 120


def result_files(
    result: Result, run: Run, document: str, *, figures: bool = True, more: Mapping[str, str] | None = None
) -> dict[str, str | bytes]:
    """The report and its companions: the JSON `document`, tables, tree, figures and any `more` files."""
    files: dict[str, str | bytes] = {JSON: document + "\n", **(more or {})}
    # The tree goes first: it needs the most memory, and no table's text is held yet.
    branches = result.branch_table()
    if branches is not None:
        files[ANNOTATED_TREE] = format_nexus(*branches)
    if result.matching is not None:
        # Written even when empty, so that an earlier run's list cannot pass for this one's.
        files[DROPPED] = csv_text(result.matching.to_frame())
    tree, excerpts = None if branches is None else branches[0], []
    for name, table in result.tables().items():
        file = _free_stem(name, ["csv"], files) + ".csv"
        files[file] = csv_text(_with_clades(table, tree))
        shown = table.drop(columns=list(result.unreported), errors="ignore")
        excerpts.append((name, file, excerpt(shown, tree)))
    listed = [key for *_, each in excerpts for key in each.nodes]
    pictures = _add_figures(result, files) if figures else []
    page = render_page(
        result,
        run,
        tree=tree,
        explorer=None if branches is None else explorer(*branches, result.branch_scales(), listed),
        pictures=pictures,
        tables=excerpts,
        files=sorted(files),
    )
    # A path that is not valid Unicode must not cost the user their results.
    return {REPORT: page.encode(errors="backslashreplace"), **files}


def _with_clades(table: pd.DataFrame, tree: Tree | None) -> pd.DataFrame:
    """A node's key means little in a spreadsheet, so a last column gives its species."""
    if tree is None or "node" not in table.index.names or "clade" in table:
        return table
    return table.assign(clade=describe_keys(tree, table.index.get_level_values("node")))


def _add_figures(result: Result, files: dict[str, str | bytes]) -> list[Picture]:
    pictures = []
    for name, figure in result.figures().items():
        from cladence.figures.export import figure_files, preview

        formats = figure_files(figure)
        stem = _free_stem(name, formats, files)
        saved = {f"{stem}.{extension}": content for extension, content in formats.items()}
        files.update(saved)
        pictures.append(Picture(name, list(saved), *preview(formats["png"])))
    return pictures


def _free_stem(name: str, extensions: Iterable[str], files: Iterable[str]) -> str:
    """A stem that is safe and unused even where case is ignored; `name` may hold a user's column name."""
    wanted = re.sub(r"[^\w.()+-]+", "_", name).strip("._-") or "result"
    wanted = wanted.encode()[:LONGEST_STEM_BYTES].decode(errors="ignore")
    taken, stem, copies = {file.casefold() for file in files}, wanted, 1
    while any(f"{stem}.{extension}".casefold() in taken for extension in extensions):
        copies += 1
        stem = f"{wanted}_{copies}"
    return stem
