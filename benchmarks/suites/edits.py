"""Rooting, pruning and mending trees, against ape and phytools; and matching through synonyms.

All times are processor times.
"""

import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import cladence
from benchmarks.support import CLADENCE, process, r_has, r_time, row
from cladence.data.suggestions import suggest

SIZES = 1000, 10_000, 100_000, 1_000_000
# The R package and call, and the most tips on which it is timed.
PEERS = {
    "root_on": ("ape", "root(tree, 't1', resolve.root = TRUE)", 100_000),
    "root_at_midpoint": ("phytools", "midpoint_root(tree)", 1000),
    "drop half": ("ape", "drop.tip(tree, half)", 100_000),
    "with_grafen_lengths": ("ape", "compute.brlen(tree)", 100_000),
    "made_ultrametric": ("phytools", "force.ultrametric(tree, method = 'extend', message = FALSE)", 10_000),
}
R_JOB = """library(ape); tree <- read.tree('tree.nwk')
write.tree(compute.brlen(drop.tip(root(tree, 't1', resolve.root = TRUE), 't1')), 'out.nwk')"""


def rows():
    warnings.simplefilter("ignore", cladence.DataNote)
    for n_tips in SIZES:
        tree = cladence.simulate_tree("pure-birth", n_tips, seed=1)
        tree = tree.with_lengths(tree.lengths.round(5))
        yield from _edits(tree)
        yield _command(tree)
    for n_tips in SIZES[:-1]:
        yield from _synonyms(cladence.simulate_tree("random", n_tips, seed=1))


def _seconds(call, repeats=1):
    """The least time that a call takes, with that of any programs that it runs."""

    def used():
        return time.process_time() + sum(os.times()[2:4])

    times = []
    for _ in range(repeats):
        start = used()
        call()
        times.append(used() - start)
    return min(times)


def _edits(tree):
    half, species = tree.tip_names[::2], {name: f"s{n // 2}" for n, name in enumerate(tree.tip_names)}
    jobs = {
        "root_on": lambda each: each.root_on(["t1"]),
        "root_at_midpoint": lambda each: each.root_at_midpoint(),
        "drop half": lambda each: each.drop(half),
        "with_grafen_lengths": lambda each: each.with_grafen_lengths(),
        "made_ultrametric": lambda each: each.made_ultrametric(),
        "one_per_species": lambda each: each.one_per_species(species),
    }
    for job, edit in jobs.items():
        # A tree keeps what it has worked out, so each call gets one that has worked out nothing.
        def call(edit=edit):
            return edit(cladence.Tree.unchecked(tree.parent, tree.lengths.copy(), tree.labels))

        seconds = _seconds(call, 2 if tree.n_tips == SIZES[-1] else 5)
        package, peer, most = PEERS.get(job, ("", "", 0))
        if tree.n_tips > most:
            yield row(job, tree.n_tips, seconds)
            continue
        setup = "half <- tree$tip.label[c(TRUE, FALSE)]"
        name = f"{package}::{peer.partition('(')[0]}"
        yield row(job, tree.n_tips, seconds, name, r_time(package, peer, tree, setup=setup, repeats=2))


def _command(tree):
    """From file to file, with the start of the program."""
    with tempfile.TemporaryDirectory() as folder:
        cladence.write_tree(tree, Path(folder, "tree.nwk"))
        options = "prepare tree.nwk --outgroup t1 --drop t1 --grafen --out out --no-figures"
        runs = []
        seconds = _seconds(lambda: runs.append(process([*CLADENCE, *options.split()], folder)))
        timed = tree.n_tips <= 100_000 and r_has("ape")
        peer = _seconds(lambda: process(["Rscript", "-e", R_JOB], folder)) if timed else np.nan
    return row("cladence prepare", tree.n_tips, seconds, "Rscript with ape" * timed, peer, peak_mb=runs[0][1])


def _synonyms(tree):
    """Every species has changed its genus, which it shares with nine others."""
    rng = np.random.default_rng(1)
    words = ["".join(letters) for letters in rng.choice(list("abcdeghilmnoprstu"), (tree.n_tips, 9))]
    old, new = ([f"{mark}{words[n // 10]}_{word}" for n, word in enumerate(words)] for mark in ("Para", "Z"))
    tree, pairs = tree.rename(dict(zip(tree.tip_names, new, strict=True))), list(zip(old, new, strict=True))
    values = pd.Series(1.0, old)
    yield row("apply_synonyms", tree.n_tips, _seconds(lambda: cladence.apply_synonyms(tree, values, pairs)))
    yield row("suggest synonyms", tree.n_tips, _seconds(lambda: suggest(old, new)))
