"""Every command as a whole process, with its peak memory."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import cladence
from benchmarks.suites.functions import LARGE, study_data
from benchmarks.suites.pgls import example
from benchmarks.support import CLADENCE, process, r_has, row

FILES = "tree.nwk", "traits.csv"
READ_IN_R = "tree <- ape::read.tree('tree.nwk'); data <- read.csv('traits.csv', row.names = 1)"
FIT_IN_R = {
    "rates": ("RRphylo", "RRphylo(tree, setNames(data$y, rownames(data)), clus = 0)"),
    "pgls": ("phylolm", "summary(phylolm(y ~ x, data, tree, model = 'lambda'))"),
}
ON_TRAITS = {
    "check": [],
    **{command: ["--trait", "y"] for command in ("rates", "ridge", "shifts", "signal", "models")},
    "pgls": ["y ~ x"],
    "correlate": ["--trait", "x", "--trait", "y"],
    "multivariate": ["--trait", "x", "--trait", "y"],
}


def saved(folder, tree, table):
    cladence.write_tree(tree, folder / FILES[0])
    table.to_csv(folder / FILES[1])
    return tree.n_tips


def command_row(folder, command, size, shape, *, repeats=1, peer=False, arguments=None, more=()):
    arguments = [*FILES, *ON_TRAITS[command]] if arguments is None else arguments
    seconds, peak = process([*CLADENCE, command, *arguments, *more], folder, repeats)
    against = ()
    if peer and command in FIT_IN_R:
        package, fit = FIT_IN_R[command]
        script = ["Rscript", "-e", f"library({package}); {READ_IN_R}; {fit}"]
        against = f"Rscript, {package}", process(script, folder, repeats)[0] if r_has(package) else np.nan
    return row(" ".join(["cladence", command, *more[:1]]), size, seconds, *against, shape=shape, peak_mb=peak)


def small_rows(folder):
    seconds, peak = process([*CLADENCE, "--help"], repeats=5)
    pandas = process([sys.executable, "-c", "import pandas"], repeats=5)[0]
    yield row("cladence --help", 0, seconds, "import pandas", pandas, shape="", peak_mb=peak)
    tree = cladence.read_tree(cladence.example_files()[0])
    table = cladence.read_traits(cladence.example_files()[1], tree)
    size = saved(folder, tree, table.rename(columns={"log_skull_length": "y", "log_orbit_area": "x"}))
    for command in ON_TRAITS:
        yield command_row(folder, command, size, "primates", repeats=3, peer=True)
    yield command_row(folder, "rates", size, "primates", repeats=2, more=["--out", "out"])
    yield command_row(folder, "simulate", size, "primates", repeats=2, arguments=FILES[:1])
    yield command_row(folder, "power", size, "primates", repeats=2, arguments=[FILES[0], "--replicates", 50])


def rows():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from small_rows(folder)
        for shape in "balanced", "ladder", "polytomous":
            size = saved(folder, *study_data(shape, LARGE))
            yield from (command_row(folder, command, size, shape) for command in ON_TRAITS)
        for size in 100_000, 1_000_000:
            saved(folder, *example(size))
            yield command_row(folder, "pgls", size, "pure-birth", repeats=2, peer=size == 100_000)
            yield command_row(folder, "rates", size, "pure-birth", more=["--out", "out"])
