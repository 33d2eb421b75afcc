"""``cladence check``."""

import os
from dataclasses import asdict
from pathlib import Path

from cladence.base.counts import counted
from cladence.base.errors import InputError, note
from cladence.cli.options import FIND_ALL, PRINT_ONLY, Output, TableOptions


def check(
    tree: Path,
    traits: Path | None = None,
    *,
    suggest: Path | None = None,
    table: TableOptions = FIND_ALL,
    output: Output = PRINT_ONLY,
) -> None:
    """What was read and matched, and what will matter to an analysis.

    Parameters
    ----------
    tree
        A Newick or NEXUS file, of one tree or many.
    traits
        A table with a row for each species: delimited text or a workbook.
    suggest
        A new CSV file for likely synonyms. None of them counts until you write yes beside it.
    """
    from cladence.cli.deliver import deliver, require_writable
    from cladence.io.output import csv_text, write_files
    from cladence.studies import checking

    if suggest is not None:
        if traits is None:
            raise InputError("--suggest compares a table's names with the tree's, so give a table too.")
        if os.path.lexists(suggest):
            raise InputError(f"{suggest} exists, and may hold your edits. Name a new file for --suggest.")
        if suggest.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError(f"Suggestions are CSV, so call the file {suggest.with_suffix('.csv')}.")
    require_writable(output, "dropped.csv findings.csv columns.csv")
    result = checking.check(tree, traits, **asdict(table))
    if suggest is not None:
        write_files(suggest.parent, {suggest.name: csv_text(result.synonyms)})
        rows = counted(len(result.synonyms), "row")
        note(f"Saved {rows} in {suggest}. Write yes in the column use for each pair that is right.")
    deliver(result, output, [path for path in (tree, traits, table.synonyms) if path])
