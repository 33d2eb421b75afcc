"""Many traits, beside Rphylopars and mvMORPH."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cladence
from benchmarks.support import CLADENCE, best_time, once, process, r_time, row
from validation import uneven


def example(n_tips, size, missing):
    """Traits that share one factor."""
    tree, rng = cladence.simulate_tree("pure-birth", n_tips, seed=12), np.random.default_rng(12)
    values = uneven.simulate(tree, "Brownian", rng, 1, size + 1)[0]
    values = np.where(rng.random((n_tips, size)) < missing, np.nan, values[:, 1:] + values[:, :1])
    return tree, pd.DataFrame(values, tree.tip_index, [f"y{number}" for number in range(size)])


def command(name, tree, table, *options):
    with tempfile.TemporaryDirectory() as folder:
        cladence.write_tree(tree, Path(folder, "tree.nwk"))
        table.to_csv(Path(folder, "traits.csv"))
        seconds, megabytes = process([*CLADENCE, name, "tree.nwk", "traits.csv", *options], folder)
    return row(f"cladence {name}, {table.shape[1]} columns", tree.n_tips, seconds, megabytes=megabytes)


def with_gaps(n_tips):
    tree, table = example(n_tips, 4, 0.2)
    call = "phylopars(data.frame(species = rownames(data), data), tree, pheno_error = FALSE)"
    peer = r_time("Rphylopars", call, tree, table, repeats=1) if n_tips <= 10_000 else np.nan
    for job, noise in ("no noise", 0), ("noise", None):
        timer = best_time if n_tips <= 10_000 else once
        seconds = timer(lambda noise=noise: cladence.multivariate(tree, table, noise=noise).imputed_cells)
        yield row(f"four traits, 20% missing, {job}", n_tips, seconds, "Rphylopars", peer)


def taken_as_one():
    tree, table = example(1000, 101, 0)
    seconds = best_time(lambda: cladence.manova("~ y0", tree, table))
    for peer, method in ("mvgls, unpenalised", ", 'LL'"), ("mvgls, its default fit alone", ""):
        fit = f"mvgls(Y ~ x, list(Y = as.matrix(data[-1]), x = data$y0), tree, 'lambda'{method})"
        call = f"manova.gls({fit})" if method else fit
        yield row("manova, 100 traits", 1000, seconds, peer, r_time("mvMORPH", call, tree, table, repeats=1))
    yield command("manova", tree, table, "~ y0")
    for n_tips in 100, 1000, 10_000:
        tree, table = example(n_tips, 100, 0)
        for analyse in cladence.rate_shifts, cladence.evolving_rates:
            yield row(f"{analyse.__name__}, 100 traits", n_tips, best_time(partial(analyse, tree, table)))
    yield command("shifts", tree, table, "--all-traits", "--together")


def rows():
    for n_tips in 100, 1000, 10_000, 100_000:
        yield from with_gaps(n_tips)
    yield from taken_as_one()
    yield command("multivariate", *example(1000, 4, 0.2))
    yield command("multivariate", *example(200, 1000, 0), "--pca", "phylogenetic")
    yield command("multivariate", *example(30_000, 20, 0.5))
