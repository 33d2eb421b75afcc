"""Printing a result and saving its files."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from cladence.cli import current
from cladence.cli.options import Output
from cladence.inference.result import Result
from cladence.inference.summaries import wrapped
from cladence.io.output import refusing_failure
from cladence.io.results_folder import FIGURE_SUFFIXES, REPORT, ResultsFolder
from cladence.tree import Tree

WIDEST_LINE, MOST_TIPS_PRINTED = 100, 200


def require_writable(output: Output, writes: str = "") -> None:
    """Before the work, refuse an ``--out`` that cannot be written or has the user's files in the way.

    `writes` names the files that the command may save, with spaces between; one without a suffix is a figure.
    A file that it leaves out is still never replaced, but is refused only when the results are saved.
    """
    if output.out is None:
        return
    folder = ResultsFolder(output.out)
    with refusing_failure(folder.path):
        nearest = next(level for level in (folder.path, *folder.path.parents) if os.path.lexists(level))
        tempfile.TemporaryFile(dir=nearest).close()
    names, suffixes = {REPORT, "result.json"}, FIGURE_SUFFIXES if output.figures else ()
    for name in writes.split():
        names.update([name] if "." in name else (name + suffix for suffix in suffixes))
    folder.require_free(names, [Path(argument) for argument in current.arguments])


def deliver(
    result: Result, output: Output, inputs: Sequence[Path], files: Mapping[str, str] | None = None
) -> None:
    """Save under ``--out`` (with any further text `files`, by name), then print."""
    wanted = output.json or output.out is not None
    document = json.dumps(result.to_dict(), indent=2, allow_nan=False) if wanted else ""
    if output.out is not None:
        from cladence.report.files import result_files
        from cladence.report.provenance import Run

        run = Run(current.arguments, inputs, current.notes)
        saved = result_files(result, run, document, figures=output.figures, more=files)
        ResultsFolder(output.out).save(current.command(), saved, inputs)
    print(document if output.json else _for_reading(result.summary()))


def print_unsaved(tree: Tree, output: Output) -> None:
    """The tree that a run made, if the run saves nothing."""
    if output.out is not None or output.json:
        return
    if tree.n_tips > MOST_TIPS_PRINTED:
        print("\nThe tree is too long to print: use --out or --json.")
        return
    rounded = tree.with_lengths([float(f"{length:.4g}") for length in tree.lengths])
    print(f"\nThe tree, with rounded lengths (--out saves it in full, and draws it):\n{rounded.to_newick()}")


def _for_reading(summary: str) -> str:
    """In a file or a pipe each sentence stays whole, to be searched for or pasted."""
    if not sys.stdout.isatty():
        return summary
    return wrapped(summary, min(shutil.get_terminal_size().columns, WIDEST_LINE))
