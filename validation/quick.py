"""A seeded subset for CI: how often each kind of default p-value and interval is wrong, in percent.

A test is wrong when it rejects a true null at 5%, and a 95% interval when it misses the truth. With so few
datasets the binomial allowance is wide, so this finds a broken method and not a slightly generous one.
"""

import warnings
from itertools import cycle, islice

import numpy as np
import pandas as pd

import cladence
from validation import discrete_simulators, uneven
from validation.persistence_simulators import persistent_nodes
from validation.process_simulators import pulled
from validation.rate_simulators import ar1
from validation.simulators import at_tips, birth_death_tree, brownian
from validation.speed_simulators import drifting_rates, trait
from validation.studies import heterogeneity, ridge_errors, samples, shifts
from validation.support import at_most, generator, misses, show

N_TIPS, N_TREES = 64, 10
UNEVEN_RATES = ["drift", "independent", "fast clade"]
MARKS = [at_most("quick", "wrong", 5, replicates="replicates")]


def trees(rng, replicates):
    """A tree for each replicate, from a few that are drawn once."""
    return islice(cycle([birth_death_tree(N_TIPS, rng) for _ in range(N_TREES)]), replicates)


def datasets(rng, replicates, kinds):
    """Trees with two unrelated traits, x and y, of each kind in turn."""
    for tree, kind in zip(trees(rng, replicates), cycle(kinds)):
        yield tree, pd.DataFrame(uneven.simulate(tree, kind, rng, 1, 2)[0], tree.tip_index, ["x", "y"])


def outside(truth, lower, upper):
    """The share of true values that their intervals miss."""
    return 1 - np.mean((lower <= truth) & (truth <= upper))


def autocorrelation(rng, replicates, **options):
    for tree, table in datasets(rng, replicates, UNEVEN_RATES):
        yield {"test of φ": cladence.autocorrelation_test(tree, table["y"], **options).pvalue < 0.05}


def persistence(rng, replicates):
    for tree, table in datasets(rng, replicates, UNEVEN_RATES):
        values = persistent_nodes(tree, rng, 1, 0.1)[:, 0]
        fit, rates = cladence.persistence(tree, at_tips(tree, values)), values - values[tree.parent]
        limits = fit.to_frame()[["lower", "upper"]].to_numpy().T
        yield {
            "test": cladence.persistence(tree, table["y"]).pvalue < 0.05,
            "interval of the half-life": outside(0.1, *fit.interval),
            "intervals of rates": outside(rates[1:] / tree.lengths[1:], *limits),
        }


def rate_arma(rng, replicates):
    for tree in trees(rng, replicates):
        values = ar1(tree, rng, 0.5)
        y, rates = at_tips(tree, values), (values - values[tree.parent])[1:] / tree.lengths[1:]
        table = cladence.rate_arma(tree, y).to_frame()
        yield {
            "interval of φ": outside(0.5, *cladence.autocorrelation_test(tree, y).interval),
            "intervals of rates": outside(rates, table["lower"], table["upper"]),
        }


def groups(rng, replicates):
    for _ in range(replicates):
        tree, half = heterogeneity.two_halves("pure birth", N_TIPS, rng)
        test = cladence.heterogeneity_test(
            tree, at_tips(tree, ar1(tree, rng, 0.5)), at_tips(tree, half), (1, 0)
        )
        yield {
            "test of φ": test.pvalue < 0.05,
            "interval of the difference": outside(0, *test.interval),
            "test of τ²": test.tau2_pvalue < 0.05,
        }


def evolving_rates(rng, replicates):
    for tree in trees(rng, replicates):
        rates = drifting_rates(tree, rng, 3)
        ends = cladence.evolving_rates(tree, trait(tree, rng, rates)).intervals
        constant = cladence.evolving_rates(tree, trait(tree, rng))
        own = rng.lognormal(size=tree.n_nodes)
        independent = cladence.evolving_rates(tree, trait(tree, rng, own))
        yield {
            "intervals of rates": outside(rates[1:], ends["lower"], ends["upper"]),
            "intervals of independent rates": outside(own[1:], *independent.intervals.to_numpy().T),
            "test of variation": constant.variation_test.pvalue < 0.05,
            "test of inheritance": independent.inheritance_test.pvalue < 0.05,
        }


def rate_shifts(rng, replicates):
    for _ in range(replicates):
        named, by_state = shifts.named(rng), shifts.by_state(rng)
        yield {
            "scan": shifts.without_shift(rng)["any_shift"],
            "scan under independent rates": shifts.without_shift(rng, spread=2)["any_shift"],
            "test of a clade": named["rejected"],
            "interval of a clade's ratio": 1 - named["coverage"],
            "test of states": by_state["rejected"],
            "interval of a state's ratio": 1 - by_state["coverage"],
        }


def processes(rng, replicates):
    for tree, table in datasets(rng, replicates, ["tip noise", *UNEVEN_RATES]):
        y = pd.Series(pulled(tree, rng, 1, 5.0)[0], tree.tip_index)
        limits = cladence.trait_model(tree, y, "OU").estimates[["lower", "upper"]]
        yield {
            "verdict": cladence.compare_trait_models(tree, table["y"]).supported != "BM",
            "search for shifts of the optimum": cladence.optimum_shifts(tree, table["y"]).pvalue < 0.05,
            "interval of the half-life": outside(np.log(2) / 5, *limits.loc["half_life"]),
            "interval of the stationary variance": outside(0.1, *limits.loc["stationary_variance"]),
        }


def ridge(rng, replicates):
    for _ in range(replicates):
        covered = ridge_errors.plain_dataset("ridge", "pure birth", N_TIPS, 0.3, rng)
        yield {f"intervals of {name}": 1 - covered[name] for name in ("rates", "ancestors", "tips")}


def discrete(rng, replicates):
    kinds = cycle(["even rates", "fast clade", "one shared change and others", "threshold"])
    for tree, kind in zip(trees(rng, replicates), kinds, strict=False):
        pair = discrete_simulators.varying(discrete_simulators.KINDS[kind], tree, rng)
        x, y = (pd.Series(each, tree.tip_index) for each in pair.T)
        even = discrete_simulators.varying(discrete_simulators.markov, tree, rng)[:, 0]
        limits = cladence.discrete_model(tree, pd.Series(even, tree.tip_index)).to_frame().iloc[0]
        yield {
            "test of two traits": cladence.correlate(tree, x, y).pvalue < 0.05,
            "interval of a rate": outside(
                0.2 * N_TIPS / tree.lengths.sum(), limits["lower"], limits["upper"]
            ),
        }


def logistic(rng, replicates):
    for tree, table in datasets(rng, replicates, UNEVEN_RATES):
        table = table.assign(
            state=table["y"] > table["y"].median(), count=rng.poisson(np.exp(1 + table["y"] / 3))
        )
        yield {
            "test of a logistic slope": cladence.pglm("state ~ x", tree, table).pvalues["x"] < 0.05,
            "test of a Poisson slope": cladence.pglm("count ~ x", tree, table, "poisson").pvalues["x"] < 0.05,
        }


def signal(rng, replicates):
    for seed, (tree, table) in enumerate(datasets(rng, replicates, ["lambda 0.6"])):
        noise = pd.Series(rng.normal(size=tree.n_tips), tree.tip_index)
        none = cladence.signal(tree, noise, permutations=99, seed=seed)
        some = cladence.signal(tree, table["y"], permutations=0)
        yield {
            "test of λ": none.lambda_pvalue <= 0.05,
            "test of K": none.k_pvalue <= 0.05,
            "interval of λ": outside(0.6, *some.lambda_interval),
        }


def ancestors(rng, replicates):
    for tree in trees(rng, replicates):
        values = brownian(tree, rng)
        y = at_tips(tree, values) + 0.15 * rng.normal(size=tree.n_tips)
        table = cladence.ancestral_states(tree, y).to_frame()
        yield {"intervals": outside(values[~tree.is_tip], table["lower"], table["upper"])}


def regression(rng, replicates):
    for tree, table in datasets(rng, replicates, uneven.EVEN | uneven.UNEVEN):
        fit = cladence.pgls("y ~ x", tree, table)
        yield {
            "test of a slope": fit.pvalues["x"] < 0.05,
            "interval of a slope": outside(0, *fit.conf_int().loc["x"]),
            "correlate": cladence.correlate(tree, table["x"], table["y"]).pvalue < 0.05,
        }


def many_traits(rng, replicates):
    for tree, kind in zip(trees(rng, replicates), cycle(UNEVEN_RATES)):
        table = pd.DataFrame(uneven.simulate(tree, kind, rng, 1, 3)[0], tree.tip_index, ["x", "y", "z"])
        hidden = rng.random(table.shape) < 0.2
        fit = cladence.multivariate(tree, table.mask(hidden), noise=0)
        yield {
            "manova": cladence.manova("~ x", tree, table).pvalues["x"] < 0.05,
            "intervals of imputed cells": outside(
                table.to_numpy()[hidden], *fit.imputed_cells[["lower", "upper"]].to_numpy().T
            ),
            "intervals of correlations": outside(0, *fit.to_frame()[["lower", "upper"]].to_numpy().T),
        }


def tree_samples(rng, replicates):
    for _ in range(replicates):
        truth, sample = samples.blurred_trees(30, 0.5, rng)
        table = pd.DataFrame(uneven.simulate(truth, "Brownian", rng, 1, 2)[0], truth.tip_index, ["x", "y"])
        slope = (
            cladence.across_trees(cladence.pgls, sample, "y ~ x", table, "BM", workers=1).to_frame().loc["x"]
        )
        yield {"interval of a pooled slope": outside(0, slope["lower"], slope["upper"])}


# Each check, with its number of datasets.
CHECKS = {
    autocorrelation: 300,
    persistence: 200,
    rate_arma: 200,
    groups: 200,
    evolving_rates: 200,
    rate_shifts: 200,
    processes: 120,
    ridge: 200,
    discrete: 200,
    logistic: 100,
    signal: 200,
    ancestors: 200,
    regression: 600,
    many_traits: 80,
    tree_samples: 100,
}


def measure(check, replicates, **options):
    with warnings.catch_warnings(action="ignore", category=cladence.DataNote):
        outcomes = pd.DataFrame(check(generator("quick", check.__name__), replicates, **options))
    wrong = (100 * outcomes.mean(skipna=False)).round(2).rename_axis("quantity").reset_index(name="wrong")
    return wrong.assign(check=check.__name__, replicates=replicates)[
        ["check", "quantity", "replicates", "wrong"]
    ]


def judge(table):
    return misses(MARKS, {"quick": table}.get)


def run():
    """Print the table, save nothing, and return the misses."""
    table = pd.concat([measure(*each) for each in CHECKS.items()], ignore_index=True)
    show("quick", table.set_index(["check", "quantity"]))
    return judge(table)
