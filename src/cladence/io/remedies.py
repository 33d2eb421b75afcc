"""The `cladence prepare` command that mends a tree, ready to be pasted."""

import os
import shlex
from itertools import chain, count

import numpy as np

from cladence.tree import Tree
from cladence.tree.lengths import is_rounded, large_negatives


def command(path: str, *options: str) -> str:
    """It saves to a folder that does not exist yet, so it also works on what it saved before."""
    folders = chain(["prepared"], (f"prepared-{number}" for number in count(2)))
    folder = next(name for name in folders if not os.path.lexists(name))
    file = os.path.join(".", path) if path.startswith("-") else path or "TREE"
    return shlex.join(["cladence", "prepare", file, *options, "--out", folder])


def for_refusal(unchecked: Tree, path: str | None) -> str:
    """What to do about a tree that is refused, if anything. `prepare` itself gives no path."""
    steps, missing = {}, np.isnan(unchecked.lengths[1:])
    if "" in unchecked.tip_names:
        return ""
    if missing.any():
        steps["--grafen"] = (
            "give it Grafen's lengths, which are not times"
            if missing.all()
            else "replace all its lengths with Grafen's, which are not times"
        )
    elif (unchecked.lengths < 0).any():
        if fault := large_negatives(unchecked):
            return fault
        steps["--zero-negative"] = "make its negative lengths zero"
    if len(set(unchecked.tip_names)) < unchecked.n_tips:
        steps["--one-per-species"] = "keep one tip for each species"
    action = f"add {' '.join(steps)}" if path is None else f"run: {command(path, *steps)}"
    return f"To {', and '.join(steps.values())}, {action}" if steps else ""


def unrooted(sign: str, path: str) -> str:
    """The note on a tree that shows a `sign` of having no root."""
    return (
        f"The tree may be unrooted: {sign}. It is used as written, and results depend on where its root is. "
        f"To root it, run this or, better, put --outgroup NAME for --midpoint: {command(path, '--midpoint')}"
    )


def nearly_ultrametric(tree: Tree, path: str) -> str:
    """The note on a tree whose tips differ in depth by rounding alone; "" for any other."""
    if tree.is_ultrametric or not is_rounded(tree):
        return ""
    return (
        "The tree is nearly ultrametric: its tips differ in depth by no more than rounding can explain. "
        f"If they are all living species, run: {command(path, '--ultrametric')}"
    )
