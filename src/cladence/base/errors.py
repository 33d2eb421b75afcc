"""How cladence tells a user that input is unusable, or was used with a caveat."""

import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral
from pathlib import Path


class InputError(ValueError):
    """The input cannot be analysed; the message names the cause."""


class DataNote(UserWarning):
    """The input was used, but something was dropped, assumed or changed."""


def note(*messages: str) -> None:
    """Tell the user each message that is not empty: a warning in Python, standard error in the CLI."""
    for message in filter(None, messages):
        warnings.warn(message, DataNote, stacklevel=_first_outside_frame())


def _first_outside_frame() -> int:
    package, frame, level = str(Path(__file__).parents[1]), sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    return level


def listed(names: Collection[object], most: int = 10) -> str:
    """Names for a message, cut short with a count when there are many."""
    shown = ", ".join(str(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def repeats(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def require_count(option: str, count: object, least: int) -> None:
    if not isinstance(count, Integral) or count is True or int(count) < least:
        raise InputError(f"{option} must be a whole number, at least {least}, not {count!r}.")


def require_choice(option: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not one of an option's choices."""
    allowed = list(choices)
    if value not in allowed:
        raise InputError(f"{option} must be one of {listed(allowed, len(allowed))}, not {value!r}.")


def require_level(level: float) -> None:
    """Refuse a confidence level outside (0, 1)."""
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, such as 0.95, not {level!r}.")
