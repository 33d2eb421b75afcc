"""Models of a trait and shifts of its optimum, beside phylolm, OUwie and l1ou."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cladence
from benchmarks.support import CLADENCE, best_time, once, process, r_time, row
from validation import uneven
from validation.process_simulators import pulled, separate_clades, stationary_sd

THREE = "BM", "OUfixedRoot", "EB"
OUWIE = """tree$node.label <- read.csv('{nodes}')$regime + 1
table <- data.frame(species = rownames(data), regime = data$regime + 1, y = data$shifted + 10)"""


def example(n_tips):
    """A Brownian trait with noise, and one whose optimum shifted in two clades."""
    tree, rng = cladence.simulate_tree("pure-birth", n_tips, seed=11), np.random.default_rng(11)
    stems = separate_clades(tree, rng, 2, n_tips // 10, n_tips // 3)
    regime = uneven._within(tree, np.array(stems)) @ [1, 2]
    optima = np.array([0, 4, -4])[regime, None] * stationary_sd(5)
    table = pd.DataFrame(
        {"shifted": pulled(tree, rng, 1, 5.0, optima)[0], "regime": regime[tree.tips]}, tree.tip_index
    )
    table["y"] = uneven.simulate(tree, "tip noise", rng, 1, 1).ravel()
    return tree, table, {f"clade {number}": tree.keys[stem] for number, stem in enumerate(stems)}, regime


def jobs(tree, table, clades):
    def three(noise):
        return [cladence.trait_model(tree, table["y"], model, noise=noise).params for model in THREE]

    def optima():
        return cladence.trait_model(tree, table["shifted"], "OUM", groups=clades, noise=0)

    return {
        "BM, OU and EB": lambda: three(0),
        "BM, OU and EB, with noise": lambda: three(None),
        "three optima": lambda: optima().llf,
        "three optima, with the test of the pull": lambda: optima().params,
        "optimum_shifts": lambda: cladence.optimum_shifts(tree, table["shifted"]).shifts,
        "optimum_shifts, none to find": lambda: cladence.optimum_shifts(tree, table["y"]).shifts,
        "compare_trait_models": lambda: cladence.compare_trait_models(tree, table["y"]).summary(),
    }


def peers(tree, table, regime, folder):
    pd.DataFrame({"regime": regime[~tree.is_tip]}).to_csv(nodes := Path(folder, "nodes.csv"))
    phylolm = "for (m in c{}) suppressWarnings(phylolm(y ~ 1, data, tree, m, measurement_error = {}))"
    found = {
        job: ("phylolm", r_time("phylolm", phylolm.format(THREE, noise), tree, table))
        for job, noise in [("BM, OU and EB", "FALSE"), ("BM, OU and EB, with noise", "TRUE")]
    }
    ouwie = "OUwie(tree, table, 'OUM', algorithm = 'three.point', check.identify = FALSE, quiet = TRUE)"
    found["three optima"] = "OUwie", r_time("OUwie", ouwie, tree, table, OUWIE.format(nodes=nodes), 1)
    found["three optima, with the test of the pull"] = found["three optima"]
    for job, column in ("optimum_shifts", "shifted"), ("optimum_shifts, none to find", "y"):
        setup = f"q <- adjust_data(tree, as.matrix(data['{column}']), quietly = TRUE)"
        l1ou = "suppressWarnings(estimate_shift_configuration(q$tree, q$Y, max.nShifts = 10))"
        found[job] = "l1ou", r_time("l1ou", l1ou, tree, table, setup, 1)
    return found


def commands(tree, table, folder):
    cladence.write_tree(tree, Path(folder, "tree.nwk"))
    table.to_csv(Path(folder, "traits.csv"))
    for name, *options in ("models", "--trait", "y"), ("shifts", "--trait", "shifted", "--optimum"):
        seconds, _ = process([*CLADENCE, name, "tree.nwk", "traits.csv", *options], folder, repeats=2)
        yield row(f"cladence {name} {' '.join(options[2:])}".strip(), tree.n_tips, seconds)


def rows():
    for n_tips in 1000, 10_000, 100_000:
        tree, table, clades, regime = example(n_tips)
        with tempfile.TemporaryDirectory() as folder:
            others = peers(tree, table, regime, folder) if n_tips == 1000 else {}
            for job, call in jobs(tree, table, clades).items():
                seconds = best_time(call) if n_tips <= 1000 else once(call)
                yield row(
                    job, n_tips, seconds, *others.get(job, ()), microseconds_per_tip=1e6 * seconds / n_tips
                )
            if n_tips <= 10_000:
                yield from commands(tree, table, folder)
