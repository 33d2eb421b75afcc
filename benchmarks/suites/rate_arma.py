"""Rate ARMA and its tests, beside the ridge step that the published procedure starts with."""

from functools import partial

import numpy as np
import pandas as pd

import cladence
from benchmarks.support import best_time, once, r_time, row
from cladence.arma.power import Block, run_block
from validation.simulators import accumulate

PEER = "RRphylo (ridge step alone)"


def rrphylo_time(tree, y):
    setup = "y <- setNames(data[[1]], rownames(data))"
    return r_time("RRphylo", "RRphylo(tree, y, clus = 0)", tree, y, setup=setup)


def example(n_tips):
    tree = cladence.simulate_tree("pure-birth", n_tips, seed=n_tips)
    return tree, cladence.simulate_traits(tree, "arma", phi=0.5, seed=1).tips["y1"]


def group_row(n_tips, noise):
    """Three groups that are scattered over the tree, beside the same study without them."""
    tree, rng = cladence.simulate_tree("pure-birth", n_tips, seed=5), np.random.default_rng(5)
    y = cladence.simulate_traits(tree, noise=noise, seed=5).tips["y1"]
    states = accumulate(tree, rng.poisson(tree.lengths) * rng.integers(1, 3, tree.n_nodes)).astype(int) % 3
    plain, grouped = (
        once(partial(lambda groups: cladence.study_rates(tree, y, groups).summary(), groups))
        for groups in (None, pd.Series(states[tree.tips], tree.tip_index))
    )
    return row(f"study_rates, three groups, noise {noise:g}", n_tips, grouped, "no groups", plain)


def rows():
    tree, y = example(128)
    peer = rrphylo_time(tree, y)
    yield row("rate_arma, AR(1)", 128, best_time(lambda: cladence.rate_arma(tree, y)), PEER, peer)
    yield row(
        "rate_arma, two-step",
        128,
        best_time(lambda: cladence.rate_arma(tree, y, method="two-step")),
        PEER,
        peer,
    )
    block = Block(tree, "phi", 0.5, 1.0, 50, 0.95, [0])
    yield row("power_study, one replicate", 128, best_time(lambda: run_block(block)) / 50, PEER, peer)
    tree = cladence.read_tree(cladence.example_files()[0])
    y = cladence.read_traits(cladence.example_files()[1], tree)["log_skull_length"]
    peer = rrphylo_time(tree, y)
    for function in cladence.autocorrelation_test, cladence.compare_rate_models, cladence.study_rates:
        yield row(
            f"{function.__name__}, primates",
            90,
            best_time(lambda function=function: function(tree, y)),
            PEER,
            peer,
        )
    for size in 1_000, 10_000, 100_000:
        data = example(size)
        for function in cladence.rate_arma, cladence.autocorrelation_test, cladence.persistence:
            yield row(
                function.__name__, size, best_time(lambda function=function, data=data: function(*data))
            )
    for size, noise in (2_000, 0), (2_000, 0.05), (20_000, 0):
        yield group_row(size, noise)
