"""Distances and trees from alignments, against ape, FastTree and scikit-bio, in processor time."""

import os
import shutil
import subprocess
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.support import CLADENCE, peak_megabytes, r_has, r_time, row
from cladence import DataNote, distances, infer_tree, simulate_alignment
from validation import sequence_simulators as simulate


def once(call):
    """The seconds that this process and its children spend on a call."""
    start = time.process_time() + sum(os.times()[2:4])
    call()
    return time.process_time() + sum(os.times()[2:4]) - start


def best_of_three(call):
    return min(once(call) for _ in range(3))


def running(*command):
    return partial(subprocess.run, command, capture_output=True, check=True)


def scikit_bio_distances(alignment):
    if not find_spec("skbio"):
        print("scikit-bio is not installed, so it is not timed.")
        return np.nan
    import skbio

    table = skbio.TabularMSA(map(skbio.DNA, alignment.sequences().values()))
    return once(lambda: skbio.alignment.align_dists(table, "jc69"))


def fasttree(path):
    if not shutil.which("fasttree"):
        print("fasttree is not installed, so it is not timed.")
        return np.nan
    return once(running("fasttree", "-nt", "-gtr", "-gamma", "-nosupport", path))


def saved(folder, n_species, n_sites, uneven=False):
    """With `uneven`, there is no clock and sites and substitutions differ in rate, which is more work."""
    if uneven:
        rng = np.random.default_rng(1)
        tree = simulate.species_tree(n_species, 0.5, False, rng)
        cells = simulate.dna(tree, simulate.site_rates(n_sites, True, rng), "HKY", rng)
        alignment = simulate.as_alignment(tree, cells)
    else:
        alignment = simulate_alignment(n_species, n_sites, seed=1).alignment
    path = Path(folder, "data.fasta")
    path.write_text(alignment.to_fasta())
    return alignment, path


def distance_rows(folder):
    alignment, path = saved(folder, 1000, 100_000)
    peers = {
        "ape dist.dna": r_time("ape", "dist.dna(x, 'JC69')", setup=f"x <- read.FASTA('{path}')", repeats=1),
        "scikit-bio align_dists": scikit_bio_distances(alignment),
    }
    for method in "corrected", "jukes-cantor", "shared-path":
        call = partial(distances, alignment, method)
        peak = peak_megabytes(call)
        seconds = once(call)
        for peer, peer_seconds in peers.items():
            yield row(f"{method} distances", "1,000 x 100,000", seconds, peer, peer_seconds, peak_mb=peak)


def tree_rows(folder, n_species, n_sites, uneven=False):
    _, path = saved(folder, n_species, n_sites, uneven)
    size = f"{n_species:,} x {n_sites:,}{', uneven' if uneven else ''}"
    call = f"write.tree(nj(dist.dna(read.FASTA('{path}'), 'JC69')))"
    ape, peer = r_time("ape", call), "ape read.FASTA, dist.dna, nj"
    seconds = best_of_three(lambda: infer_tree(path).to_newick())
    yield row("file to tree", size, seconds, peer, ape)
    yield row(
        "file to tree, nj", size, best_of_three(lambda: infer_tree(path, method="nj").to_newick()), peer, ape
    )
    whole = best_of_three(running(*CLADENCE, "tree", path))
    rscript = best_of_three(running("Rscript", "-e", f"library(ape); {call}")) if r_has("ape") else np.nan
    yield row("cladence tree, whole process", size, whole, "Rscript, ape", rscript)
    if uneven:
        yield row("cladence tree, whole process", size, whole, "FastTree", fasttree(path))


def bootstrap_rows(folder):
    alignment, path = saved(folder, 50, 3000)
    setup = f"x <- as.matrix(read.FASTA('{path}')); f <- function(x) nj(dist.dna(x, 'JC69')); first <- f(x)"
    ape = r_time("ape", "boot.phylo(first, x, f, B = 100, quiet = TRUE)", setup=setup, repeats=1)
    ways = {"default": {}, "corrected, nj": {"method": "nj"}, "jukes-cantor": {"distance": "jukes-cantor"}}
    for name, options in ways.items():
        seconds = best_of_three(partial(infer_tree, alignment, bootstrap=100, workers=1, **options))
        yield row(f"100 bootstrap replicates, {name}", "50 x 3,000", seconds, "ape boot.phylo", ape)


def rows():
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=DataNote):
        return [
            *tree_rows(folder, 50, 3000),
            *tree_rows(folder, 2000, 1000),
            *tree_rows(folder, 2000, 1000, uneven=True),
            *bootstrap_rows(folder),
            *distance_rows(folder),
        ]
