"""The default tree's missed splits and lengths, beside neighbour joining, FastME and FastTree.

The method was tuned on pure-birth trees under HKY, with even or gamma rates. This grid was fixed afterwards,
and only its first two kinds of data are like those. FastME is ape's `fastme.bal`, with NNI and SPR moves.
"""

import shutil
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.support import r_has
from cladence import Tree, distances, infer_tree
from validation import sequence_simulators as simulate
from validation.simulators import birth_death_tree, coalescent_tree
from validation.support import at_least, at_most, between, generator, in_parallel, save

KINDS = (
    "HKY, clock",
    "HKY, gamma",
    "Jukes-Cantor, clock",
    "GTR, invariant sites",
    "coding gene",
    "coalescent, inherited rates",
    "drifting composition",
    "sites change speed",
    "deletions",
    "patchy genes",
    "protein",
)
SPECIES, HEIGHTS = (16, 64, 256), (0.05, 0.25, 0.8)
SPECIES_IN_A_CELL = 256
FASTME = [f"FastME, {name}" for name in ("jukes-cantor", "p", "corrected", "TN93", "TN93 gamma")]
MEASURES = ("total", "nearest", "furthest")
AMINO_ACIDS = "AGPST", "DENQ", "HKR", "ILMV", "FWY", "C"

MARKS = [
    at_least("alignment_default", "fewer than Jukes-Cantor", 15, where="kind == 'all'"),
    at_most("alignment_default", "default - `FastME, best`", 0, where="kind == 'all'"),
    between(
        "alignment_default_lengths", [f"default {each}" for each in MEASURES], 0.9, 1.1, where="kind == 'all'"
    ),
]

R_FASTME = """
library(ape)
for (stem in commandArgs(TRUE)) {
  x <- read.FASTA(paste0(stem, ".fasta"), type = readLines("type"))
  x <- x[readLines(paste0(stem, ".names"))]
  n <- length(x)
  given <- array(readBin(paste0(stem, ".bin"), "double", 3 * n * n), c(n, n, 3))
  all <- lapply(1:3, function(i) as.dist(matrix(given[, , i], n, n, dimnames = list(names(x), names(x)))))
  if (inherits(x, "DNAbin")) for (shape in list(FALSE, 0.5))
    all <- c(all, list(dist.dna(x, "TN93", gamma = shape, pairwise.deletion = TRUE)))
  for (d in all) {
    d[!is.finite(d)] <- max(d[is.finite(d)])
    write.tree(compute.brlen(fastme.bal(d), 1), paste0(stem, ".trees"), append = TRUE)
  }
}
"""


def true_tree(kind, n_tips, height, rng):
    if kind == "coalescent, inherited rates":
        tree = coalescent_tree(n_tips, rng)
        steps = rng.normal(0, np.sqrt(tree.lengths))
        for node in range(1, tree.n_nodes):
            steps[node] += steps[tree.parent[node]]
        rates = np.exp(steps - tree.depths / 2)
    else:
        tree = birth_death_tree(n_tips, rng, death=0.0 if kind in KINDS[:3] else 0.5)
        rates = 1 if "clock" in kind else rng.lognormal(-0.18, 0.6, tree.n_nodes)
    labels = np.full(tree.n_nodes, "", dtype=object)
    labels[tree.tips] = [f"s{number:03}" for number in rng.permutation(n_tips)]
    return Tree(tree.parent, height * rates * tree.lengths, labels)


def model(kind, tree, n_sites, rng):
    """Rates of sites, rates of exchange and frequencies."""
    transition = np.roll(np.eye(4), 2, axis=0)
    rates, exchange, frequencies = rng.gamma(0.5, 2, n_sites), 1 + 3 * transition, rng.dirichlet([20] * 4)
    if "clock" in kind:
        rates = np.ones(n_sites)
    if kind == "Jukes-Cantor, clock":
        exchange, frequencies = np.ones((4, 4)), np.full(4, 0.25)
    elif kind == "GTR, invariant sites":
        rates = rng.gamma(1, 1 / 0.6, n_sites) * (rng.random(n_sites) < 0.6)
        exchange = exchange * np.exp((noise := rng.normal(0, 0.5, (4, 4))) + noise.T)
    elif kind == "coding gene":
        rates = np.resize([0.45, 0.15, 2.4], n_sites) * rng.lognormal(-0.125, 0.5, n_sites)
        exchange, frequencies = 1 + 9 * transition, np.array([0.32, 0.3, 0.12, 0.26])
    elif kind == "drifting composition":
        strong = rng.normal(0, 0.7 * np.sqrt(tree.lengths / tree.height))
        for node in range(1, tree.n_nodes):
            strong[node] += strong[tree.parent[node]]
        frequencies = np.exp(np.outer(strong, [0, 1, 1, 0]))
        frequencies /= frequencies.sum(axis=1, keepdims=True)
    elif kind == "sites change speed":
        rates = rng.gamma(0.5, 2, (tree.n_nodes, n_sites))
        for node in range(1, tree.n_nodes):
            kept = rng.random(n_sites) < np.exp(-tree.lengths[node] / tree.height)
            rates[node, kept] = rates[tree.parent[node], kept]
    elif kind == "protein":
        group = np.repeat(np.arange(6), list(map(len, AMINO_ACIDS)))
        exchange = np.exp(2 * (group[:, None] == group) + (noise := rng.normal(0, 0.6, (20, 20))) + noise.T)
        rates, frequencies = rng.gamma(0.8, 1.25, n_sites), rng.dirichlet([6] * 20)
    return rates, exchange, frequencies


def dataset(kind, n_tips, height, rng):
    """The tree, whose lengths count the changes that happened; the whole alignment; and its genes."""
    tree, n_sites = true_tree(kind, n_tips, height, rng), int(100 * 10 ** rng.random()) * 3
    n_sites //= 3 if kind == "protein" else 1
    rates, exchange, frequencies = model(kind, tree, n_sites, rng)
    if kind == "patchy genes":
        rates = rates * np.repeat([1, 0.3, 1.7], n_sites // 3)
    states, changes = simulate.substitute(tree, rates, exchange, frequencies, rng)
    letters, alphabet = ("".join(AMINO_ACIDS), "protein") if kind == "protein" else ("ACGT", "dna")
    cells = np.frombuffer(letters.encode(), dtype=np.uint8)[states]
    if kind == "deletions":
        cells, changes = simulate.with_deletions(tree, cells, 0.03, 4, rng), 1.03 * changes
    genes = np.hsplit(cells, 3) if kind == "patchy genes" else [cells]
    for gene in genes[1:]:
        gene[rng.random(n_tips) < 0.4] = ord("-")
    whole, *apart = (simulate.as_alignment(tree, each, alphabet) for each in (cells, *genes))
    return tree.with_lengths(changes / n_sites), whole, apart


def fastme(folder, datasets):
    """For each data set, FastME's tree from each distance."""
    if not r_has("ape"):
        return [{} for _ in datasets]
    for number, (_, whole, apart) in enumerate(datasets):
        matrices = distances(whole, "jukes-cantor"), distances(whole, "p"), distances(apart)
        np.array([matrix.values for matrix in matrices]).tofile(folder / f"{number}.bin")
        (folder / f"{number}.names").write_text("\n".join(sorted(whole.names)) + "\n")
        (folder / f"{number}.fasta").write_text(whole.to_fasta())
    (folder / "type").write_text("AA\n" if whole.kind == "protein" else "DNA\n")
    (folder / "fastme.R").write_text(R_FASTME)
    subprocess.run(["Rscript", "fastme.R", *map(str, range(len(datasets)))], cwd=folder, check=True)
    texts = ((folder / f"{number}.trees").read_text() for number in range(len(datasets)))
    return [dict(zip(FASTME, map(Tree.from_newick, text.split()), strict=False)) for text in texts]


def fasttree(alignment):
    """Its tree, in which identical sequences form one fork."""
    if not shutil.which("fasttree"):
        return {}
    options = ["-lg"] if alignment.kind == "protein" else ["-nt", "-gtr"]
    command = ["fasttree", *options, "-gamma", "-nosupport", "-quiet"]
    done = subprocess.run(command, input=alignment.to_fasta(), capture_output=True, text=True, check=True)
    return {"FastTree": Tree.from_newick(done.stdout)}


def length_measures(truth, tree):
    """The whole length, and the sums of each species' path to its truly nearest and furthest relative."""
    true_paths, paths, species = simulate.path_lengths(truth), simulate.path_lengths(tree), range(tree.n_tips)
    np.fill_diagonal(true_paths, np.nan)
    nearest, furthest = np.nanargmin(true_paths, axis=1), np.nanargmax(true_paths, axis=1)
    return np.array([tree.lengths.sum(), paths[species, nearest].sum(), paths[species, furthest].sum()])


def cell(kind, n_tips, height):
    rng, rows = generator("default tree", kind, n_tips, height), []
    datasets = [dataset(kind, n_tips, height, rng) for _ in range(SPECIES_IN_A_CELL // n_tips)]
    with tempfile.TemporaryDirectory() as folder:
        by_fastme = fastme(Path(folder), datasets)
    for (truth, whole, apart), others in zip(datasets, by_fastme, strict=True):
        trees = {"default": infer_tree(apart), "nj": infer_tree(apart, method="nj"), **fasttree(whole)}
        lengths = {
            name: length_measures(truth, tree) / length_measures(truth, truth) for name, tree in trees.items()
        }
        trees |= {"Jukes-Cantor": infer_tree(whole, distance="jukes-cantor"), **others}
        splits = simulate.splits(truth)
        row = {name: 100 * len(splits - simulate.splits(tree)) / len(splits) for name, tree in trees.items()}
        for name, ratios in lengths.items():
            row |= {f"{name} {measure}": ratio for measure, ratio in zip(MEASURES, ratios, strict=True)}
        rows.append(row)
    return {"kind": kind, "species": n_tips, "height": height, **pd.DataFrame(rows).mean()}


def missed_splits(cells):
    """Percentages by kind of data. FastME's best distance is chosen for each kind, after the event."""
    names = ["default", "nj", "Jukes-Cantor", *FASTME, "FastTree"]
    table = cells.groupby("kind", sort=False).mean().reindex(columns=names)
    table["FastME, best"] = table[FASTME].min(axis=1)
    table.loc["all"], table.loc["never tuned on"] = table.mean(skipna=False), table[2:].mean(skipna=False)
    return table.assign(**{"fewer than Jukes-Cantor": 100 * (1 - table["default"] / table["Jukes-Cantor"])})


def length_ratios(cells):
    columns = [column for column in cells if column.endswith(MEASURES)]
    both = pd.concat([cells, cells.assign(kind="all")])
    return both.groupby(["kind", "height"], sort=False)[columns].mean()


def main():
    if not shutil.which("fasttree"):
        print("fasttree is not installed, so it is left out.")
    cells = in_parallel(cell, product(KINDS, SPECIES, HEIGHTS))
    save("alignment_default_cells", cells.set_index(["kind", "species", "height"]))
    save("alignment_default", missed_splits(cells))
    save("alignment_default_lengths", length_ratios(cells))
