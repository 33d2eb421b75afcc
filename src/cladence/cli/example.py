"""``cladence example``."""

import os
from pathlib import Path

from cladence.base.errors import InputError


def example(folder: Path = Path("primates")) -> None:
    """Copy the example data, which are of primates, with their credit.

    Parameters
    ----------
    folder
        Where to put the files. It is made if need be, and no file in it is ever replaced.
    """
    from cladence.data.examples import CREDIT, example_contents
    from cladence.io.output import refusing_failure, write_files

    files = example_contents()
    # Resolved, so that a path through a folder yet to be made cannot hide a file.
    real = Path(os.path.realpath(folder))
    with refusing_failure(folder):
        present = [name for name in files if os.path.lexists(real / name)]
        for name in present:
            if not _holds(real / name, files[name]):
                raise InputError(f"{folder / name} exists and is not the example's. Name another folder.")
    write_files(real, {name: content for name, content in files.items() if name not in present})
    print(f"The example data are in {folder}: {', '.join(files)}.")
    print(f"{CREDIT} says whose they are. In that folder, start with: cladence check tree.nwk traits.csv")


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content
