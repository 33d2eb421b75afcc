"""Discrete traits against castor and phytools, with the matching of names included."""

import tempfile
import time
from pathlib import Path

import numpy as np

import cladence
from benchmarks.support import CLADENCE, process, r_time, row

# Relative rates. They are scaled to a number of changes for each tip.
THREE = np.array([[0, 10, 5], [3, 0, 12], [8, 4, 0]])
JOINT = np.array([[0, 5, 8, 0], [11, 0, 0, 20], [3, 0, 0, 15], [0, 6, 4, 0]])
USUAL, SLOW, FAST = 0.15, 0.02, 0.6
CODES = "s <- as.integer(factor(data[tree$tip.label, 'y']))"
PAGEL = (
    "for (m in list(c(0,1,2,0,3,0,0,2,4,0,0,1,0,4,3,0), c(0,1,2,0,3,0,0,4,5,0,0,6,0,7,8,0))) "
    "fit_mk(tree, 4, s, rate_model = matrix(m, 4, byrow = TRUE), root_prior = 'flat')"
)


def processor_time(call):
    """The least of two or more calls. R's time is its processor's too, so a busy machine favours neither."""
    times = []
    while len(times) < 2 or sum(times) < 0.5:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def example(n_tips, rates=THREE, per_tip=USUAL):
    """Rows are in another order than the tips."""
    tree = cladence.simulate_tree("pure-birth", n_tips, seed=1)
    scaled = rates * per_tip * n_tips / (tree.lengths.sum() * rates.sum(axis=1).mean())
    tips = cladence.simulate_discrete(tree, scaled, seed=1).tips
    return tree, tips.set_axis(["y"], axis=1).sample(frac=1, random_state=1)


def model_row(n_tips, model, per_tip=USUAL):
    """castor makes one climb, by default, and gives no intervals."""
    tree, table = example(n_tips, per_tip=per_tip)
    call = f"asr_mk_model(tree, s, 3, rate_model = '{model}', root_prior = 'flat')"
    repeats = 5 if n_tips <= 1000 else 2
    theirs = r_time("castor", call, tree, table, CODES, repeats) if n_tips <= 10_000 else np.nan
    ours = processor_time(lambda: cladence.discrete_model(tree, table["y"], model).ancestors)
    job = f"{model} with ancestors, 3 states, {per_tip} changes a tip"
    return row(job, n_tips, ours, "castor", theirs, microseconds_per_tip=1e6 * ours / n_tips)


def pair_rows(n_tips, per_tip=USUAL):
    tree, table = example(n_tips, JOINT, per_tip)
    x, y = table["y"].isin(["c", "d"]).rename("x"), table["y"].isin(["b", "d"])
    theirs = (
        r_time("castor", PAGEL, tree, table, CODES, 3 if n_tips <= 1000 else 1)
        if n_tips <= 10_000
        else np.nan
    )
    for job, inference in ("Pagel's two models", "pagel"), ("two discrete traits, by default", "robust"):
        ours = processor_time(lambda how=inference: cladence.correlate(tree, x, y, inference=how).pvalue)
        job = f"{job}, {per_tip} changes a tip"
        yield row(job, n_tips, ours, "castor, Pagel's", theirs, microseconds_per_tip=1e6 * ours / n_tips)


def maps_row():
    """Both fit the model first."""
    tree, table = example(100)
    call = "make.simmap(tree, setNames(data$y, rownames(data)), model = 'ER', nsim = 100, message = FALSE)"
    ours = processor_time(lambda: list(cladence.discrete_model(tree, table["y"]).stochastic_maps(100)))
    return row(
        "100 stochastic maps", 100, ours, "make.simmap", r_time("phytools", call, tree, table, repeats=2)
    )


def whole_rows(n_tips):
    """All that the summary shows: every rate's interval, and the table of models."""
    tree, table = example(n_tips)
    yield row(
        "ARD with intervals and models",
        n_tips,
        processor_time(lambda: cladence.discrete_model(tree, table["y"], "ARD").summary()),
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tree.nwk").write_text(tree.to_newick())
        table.to_csv(Path(folder, "traits.csv"))
        command = [*CLADENCE, "discrete", "tree.nwk", "traits.csv", "--trait", "y"]
        seconds, megabytes = process(command, folder, repeats=2)
    yield row("cladence discrete", n_tips, seconds, megabytes=megabytes)


def rows():
    sizes, compared = (1000, 10_000, 100_000), (1000, 10_000)
    return [
        *(model_row(n_tips, model) for model in ("ER", "SYM", "ARD") for n_tips in sizes),
        *(model_row(n_tips, "ARD", per_tip) for per_tip in (SLOW, FAST) for n_tips in compared),
        model_row(1_000_000, "ARD"),
        *(each for n_tips in sizes for each in pair_rows(n_tips)),
        *(each for per_tip in (SLOW, FAST) for n_tips in compared for each in pair_rows(n_tips, per_tip)),
        maps_row(),
        *(each for n_tips in sizes for each in whole_rows(n_tips)),
    ]
