"""LSD2 (To et al. 2016), if it is on the path."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pandas as pd

from cladence import Tree

# Its dates are rounded, so times are stretched by this.
STRETCH = 100


@cache
def has_lsd2():
    if not (found := shutil.which("lsd2")):
        print("lsd2 is not on the path, so it is left out.")
    return bool(found)


def settings(n_sites):
    """Its own weights, those of a second pass, and Poisson weights, which are most often the best.

    No branch is collapsed, so that every node gets an age.
    """
    return [[*weights.split(), "-l", "-1"] for weights in ("-v 1", "-v 2", f"-v 2 -b {1 / n_sites}")]


def lsd2_command(folder, tree, n_sites, tip_ages=None):
    """The command for a rooted tree whose root is 1 old, or whose tips have these ages; writes its input."""
    Path(folder, "tree.nwk").write_text(tree.to_newick() + "\n")
    command = ["lsd2", "-i", "tree.nwk", "-o", "out", "-s", str(n_sites)]
    if tip_ages is None:
        return [*command, "-a", str(-STRETCH), "-z", "0"]
    lines = [f"{name} {-STRETCH * age:.8f}" for name, age in tip_ages.items()]
    Path(folder, "dates.txt").write_text("\n".join([str(len(lines)), *lines, ""]))
    return [*command, "-d", "dates.txt"]


def lsd2_ages(folder, command):
    """Ages by node key."""
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    newick = re.search(r"tree 1 = (.*;)", Path(folder, "out.date.nexus").read_text())[1]
    # Rounding leaves some lengths just below zero.
    dated = Tree.from_newick(re.sub(r":-[\d.e-]+", ":0", newick))
    return pd.Series((dated.height - dated.depths) / STRETCH, dated.keys)
