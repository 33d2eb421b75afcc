"""Logistic and Poisson regression against phyloglm, with the formula, name matching and tests included."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import cladence
from benchmarks.support import CLADENCE, best_time, peak_megabytes, process, r_has, r_time, row
from validation.simulators import brownian

JOBS = {
    "logistic": ("binary", {}, "logistic_MPLE"),
    "Poisson": ("count", {"family": "poisson"}, "poisson_GEE"),
    "logistic_MPLE": ("binary", {"method": "logistic_MPLE"}, "logistic_MPLE"),
}
IN_R = "phyloglm({} ~ x, data, tree, method = '{}', btol = 30)"


def example(n_tips):
    """A threshold trait and a count, with rows in another order than the tips."""
    tree, rng = cladence.simulate_tree("pure-birth", n_tips, seed=1), np.random.default_rng(1)
    x, error = (brownian(tree, rng, 1 / tree.height)[tree.tips] for _ in range(2))
    columns = {
        "x": x,
        "binary": (x + error > 0).astype(int),
        "count": rng.poisson(3 * np.exp((x + error) / 2)),
    }
    return tree, pd.DataFrame(columns, tree.tip_index).sample(frac=1, random_state=1)


def answer(*arguments, **options):
    fit = cladence.pglm(*arguments, **options)
    return fit.params, fit.pvalues, fit.conf_int()


def fit_rows(n_tips):
    tree, table = example(n_tips)
    for job, (response, options, method) in JOBS.items():
        if n_tips > 10_000 and "method" in options:
            continue
        call = IN_R.format(response, method)
        theirs = r_time("phylolm", call, tree, table) if n_tips <= 10_000 else np.nan
        fit = partial(answer, f"{response} ~ x", tree, table, **options)
        peer = f"phyloglm, {method}"
        yield row(f"pglm, {job}", n_tips, best_time(fit), peer, theirs, megabytes=peak_megabytes(fit))


def command_row(n_tips):
    tree, table = example(n_tips)
    read = "tree <- ape::read.tree('tree.nwk'); data <- read.csv('traits.csv', row.names = 1)"
    script = f"library(phylolm); {read}; summary({IN_R.format('binary', 'logistic_MPLE')})"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tree.nwk").write_text(tree.to_newick())
        table.to_csv(Path(folder, "traits.csv"))
        seconds, peak = process([*CLADENCE, "pglm", "tree.nwk", "traits.csv", "binary ~ x"], folder, 3)
        theirs = process(["Rscript", "-e", script], folder, 2)[0] if r_has("phylolm") else np.nan
    return row("cladence pglm", n_tips, seconds, "Rscript, phyloglm", theirs, megabytes=peak)


def rows():
    fits = [each for n_tips in (100, 1000, 10_000, 100_000) for each in fit_rows(n_tips)]
    return fits + [command_row(n_tips) for n_tips in (1000, 10_000)]
