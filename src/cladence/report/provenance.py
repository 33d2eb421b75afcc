"""What a reader needs in order to repeat a run."""

import platform
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from cladence import __version__
from cladence.io.text import file_digest

LIBRARIES = ("numpy", "scipy", "pandas", "numba")


@dataclass(frozen=True)
class Run:
    """A command as it was run. `notes` is read last, so it may still grow while figures are drawn."""

    arguments: Sequence[str] = ()
    inputs: Sequence[Path] = ()
    notes: Sequence[str] = ()

    def repeating(self, seed: int | None) -> str:
        """The command, with the `seed` that it used if that was not typed."""
        words = list(self.arguments)
        end = words.index("--") if "--" in words else len(words)
        if seed is not None and not any(word.partition("=")[0] == "--seed" for word in words[:end]):
            words[end:end] = "--seed", str(seed)
        return shlex.join(["cladence", *words])

    def checksums(self) -> dict[str, str | None]:
        """Each input's SHA-256 as stored, or None for a pipe, which cannot be read twice."""
        return {str(path): file_digest(path) if path.is_file() else None for path in map(Path, self.inputs)}


def versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return f"cladence {__version__} (Python {platform.python_version()}, {libraries})"
