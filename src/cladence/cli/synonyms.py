"""A command's ``--synonyms``."""

from collections.abc import Sequence
from pathlib import Path

from cladence.io.name_tables import as_synonyms
from cladence.io.output import csv_text

USED = "synonyms_used.csv"


class GivenSynonyms:
    """The `pairs` in a file, if one was given, with the file to record and the one to save."""

    def __init__(self, path: Path | None) -> None:
        self.pairs = None if path is None else as_synonyms(path)
        self.inputs, self.writes = ([], "") if path is None else ([path], USED)

    def respelt(self, names: Sequence[str] | None, among: Sequence[str]) -> list[str]:
        return self.pairs.respelt(names, among) if self.pairs and names else list(names or ())

    def files(self) -> dict[str, str]:
        """The pairs that have been used."""
        return {} if self.pairs is None else {USED: csv_text(self.pairs.to_frame())}
