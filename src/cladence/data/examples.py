"""The example data that ship with the package."""

from pathlib import Path

PRIMATES = Path(__file__).parent / "primates"
CREDIT = "CREDIT.md"


def example_files() -> tuple[Path, Path]:
    """The tree and the trait table of 90 primates, from Kirk & Kay (2004).

    Returns:
        The paths of the two files.

    Unsuitable:
        As files to edit, since they are part of the installed package. ``cladence example`` copies them.

    Example:
        >>> [path.name for path in cladence.example_files()]
        ['tree.nwk', 'traits.csv']
    """
    return PRIMATES / "tree.nwk", PRIMATES / "traits.csv"


def example_contents() -> dict[str, bytes]:
    """Every example file by name. The credit is not called README.md, which a user's folder may well have."""
    files = {path.name: path.read_bytes() for path in sorted(PRIMATES.glob("[!.]*.*"))}
    files[CREDIT] = files.pop("README.md")
    return files
