"""Each command with an empty cache of compiled code, and then again."""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.support import CLADENCE, process, row
from cladence.cli.compile import DATA, ONE, TWO, write_examples

COMMANDS = [
    f"check {DATA}",
    f"rates {DATA} {ONE}",
    f"shifts {DATA} {ONE}",
    f"models {DATA} {ONE}",
    f"pgls {DATA} log_orbit_area~log_skull_length",
    f"discrete {DATA} --trait activity",
    f"multivariate tree.nwk gaps.csv {TWO}",
    "tree mtdna.fasta --date",
]


def rows():
    with tempfile.TemporaryDirectory() as folder:
        write_examples(Path(folder))
        # An installed package has its bytecode, wherever this checkout keeps it.
        settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        for number, command in enumerate(COMMANDS):
            with patch.dict(os.environ, settings, NUMBA_CACHE_DIR=f"{folder}/cache{number}"):
                imports = process([sys.executable, "-c", "import pandas, numba"], repeats=5)[0]
                first, later = (process([*CLADENCE, *command.split()], folder, each)[0] for each in (1, 5))
            yield row(
                f"cladence {command.split()[0]}", 90, later, first_seconds=first, imports_seconds=imports
            )
