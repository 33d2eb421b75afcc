"""Counts in sentences."""

from collections.abc import Collection

from cladence.base.errors import listed


def counted(count: int, noun: str) -> str:
    """Such as "1 tip" or "1,200 tips"."""
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def with_names(opening: str, names: Collection[object], most: int = 10) -> str:
    """A sentence that ends with a list of names, if there are any."""
    return f"{opening}: {listed(names, most)}." if len(names) else f"{opening}."
