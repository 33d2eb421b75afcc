"""Pooled results against plain loops over the trees."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import cladence
from cladence import DataNote, InputError, Tree, across_traits, across_trees
from cladence.pooling.clades import locate_clades
from tests.pooling.support import BASE, TABLE, TREES, assert_same, write_inputs
from tests.support import random_tree, shuffled

Y = TABLE["y"]
HALVES = pd.Series(["a"] * 15 + ["b"] * 15, TABLE.index)


def plain_rubin(fits):
    estimates, errors = (pd.DataFrame([getattr(fit, name) for fit in fits]) for name in ("params", "bse"))
    df, skew = (
        np.mean(
            [np.broadcast_to(getattr(fit.tests.coefficients, name), len(fit.params)) for fit in fits], axis=0
        )
        for name in ("df", "skew")
    )
    m = len(fits)
    added = (1 + 1 / m) * estimates.var()
    total = (errors**2).mean() + added
    share = added / total
    df = 1 / (share**2 / (m - 1) + 1 / (df * (1 - share)))
    mean, se, t = estimates.mean(), np.sqrt(total), stats.t.ppf(0.975, df)
    # Each limit solves d² = t²(total + 2·skew·d), where the skew only ever adds.
    lower, upper = (
        mean - side * (t**2 * lean + np.sqrt(t**4 * lean**2 + t**2 * total))
        for side, lean in ((1, np.maximum(skew, 0)), (-1, np.maximum(-skew, 0)))
    )
    pvalue = 2 * stats.t.sf(abs(mean) / np.sqrt(total + np.maximum(2 * skew * mean, 0)), df)
    columns = {"estimate": mean, "se": se, "lower": lower, "upper": upper, "pvalue": pvalue, "df": df}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "OUfixedRoot", "method": "REML"},
        {"measurement_error": "se"},
        {"individuals": True},
        {"inference": "classical"},
    ],
    ids=str,
)
def test_coefficients_follow_rubins_rules(options):
    table = TABLE.assign(se=np.linspace(0.1, 0.5, 30), x=TABLE["x"].mask(TABLE.index == "t3")).drop("t7")
    if "individuals" in options:
        table = pd.concat([table, table.assign(y=table["y"] + table["z"] / 5)])
    trees = [*TREES, TREES[0].prune(set(BASE.tip_names) - {"t7"})]
    fits = [cladence.pgls("y ~ x + diet", tree, table, **options) for tree in trees]
    pooled, expected = across_trees(cladence.pgls, trees, "y ~ x + diet", table, **options), plain_rubin(fits)
    assert_allclose(pooled.coefficients.loc[expected.index, expected.columns], expected, rtol=1e-7)
    assert_allclose(pooled.per_tree["llf"], [fit.llf for fit in fits])
    pvalues = np.array([fit.anova().loc["diet", "pvalue"] for fit in fits])
    scores = stats.norm.isf(pvalues / 2)
    added = (1 + 1 / 7) * scores.var(ddof=1)
    test = 2 * stats.t.sf(scores.mean() / np.sqrt(1 + added), 6 * (1 + 1 / added) ** 2)
    spread = [np.median(pvalues), pvalues.min(), pvalues.max(), np.mean(pvalues < 0.05), test, 7]
    assert_allclose(pooled.statistics.loc["diet pvalue"], spread, rtol=1e-6)
    assert set(pooled.dropped["species"]) == {"t3", "t7"}


def test_one_tree_pools_to_its_own_fit():
    fit = cladence.pgls("y ~ x", BASE, TABLE).to_frame()
    assert_allclose(across_trees(cladence.pgls, [BASE], "y ~ x", TABLE).coefficients[fit.columns], fit)


def test_pooling_ignores_order_and_rescales_with_the_units():
    plain = across_trees(cladence.pgls, TREES, "y ~ x", TABLE).coefficients.loc["x"]
    trees = [shuffled(tree.with_lengths(7 * tree.lengths), 1) for tree in TREES[::-1]]
    moved = across_trees(cladence.pgls, trees, "y ~ x", TABLE.assign(y=3 * Y + 1e4)[::-1]).coefficients.loc[
        "x"
    ]
    assert_allclose(moved[["estimate", "se"]], 3 * plain[["estimate", "se"]], rtol=1e-5)
    assert moved["df"] == pytest.approx(plain["df"], rel=1e-4)


def test_many_responses_pool_as_each_does_alone():
    table = TABLE.assign(z=TABLE["z"].mask(TABLE.index == "t3"), flat=1.0)
    pooled = across_trees(cladence.pgls_many, TREES, "~ x", table)
    for name in "yz":
        alone = across_trees(cladence.pgls, TREES, f"{name} ~ x", table)
        assert_allclose(pooled.coefficients.loc[name].drop(columns="qvalue"), alone.coefficients, rtol=1e-4)
    assert pooled.failures["trait"].tolist() == ["flat"] * 6
    slopes = pooled.coefficients.xs("x", level="term")
    assert_allclose(slopes["qvalue"], stats.false_discovery_control(slopes["pvalue"]))
    assert not (slopes["qvalue"] < 0.05).any()
    assert "coefficient of x differ from zero?\n  Answer: There is no evidence of that" in pooled.summary()


def test_correlation_does_not_depend_on_which_trait_is_first():
    forward = across_trees(cladence.correlate, TREES, TABLE["x"], Y)
    assert forward.summary() == across_trees(cladence.correlate, TREES, Y, TABLE["x"]).summary()
    slope = across_trees(cladence.pgls, TREES, "y ~ x", TABLE).coefficients.loc["x"]
    assert_allclose(forward.coefficients.loc["y ~ x"], slope, rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_clades_are_found_as_sets_would_find_them(seed, awkward_tree):
    tree, names = awkward_tree, np.array(awkward_tree.tip_names)
    labels, rng = tree.labels.copy(), np.random.default_rng(seed)
    labels[tree.tips[[0, 2]]] = names[[2, 0]]
    other = shuffled(Tree(tree.parent, tree.lengths, labels), seed).prune(rng.permutation(names)[seed:])
    theirs = {frozenset(other.clade(node)): node for node in range(other.n_nodes)}
    own = {frozenset(tree.clade(node)) & set(other.tip_names): node for node in range(tree.n_nodes)}
    expected = np.full(tree.n_nodes, -1)
    for clade in own.keys() & theirs.keys():
        expected[own[clade]] = theirs[clade]
    assert locate_clades(tree, other).tolist() == expected.tolist()


def test_rates_are_averaged_over_the_trees_that_have_each_clade():
    pooled, rows = across_trees(cladence.ridge, TREES, Y, summary_tree=BASE), []
    for tree in TREES:
        fit = cladence.ridge(tree, Y)
        rows += [(frozenset(tree.clade(key)), fit.rates[key], fit.rates_se[key]) for key in fit.rates.index]
    for key in BASE.keys[1:]:
        rates, errors = np.array([row[1:] for row in rows if row[0] == set(BASE.clade(key))]).reshape(-1, 2).T
        found, m = pooled.clades.loc[key], len(rates)
        assert found["support"] == m / 6
        if m > 1:
            se = np.sqrt(np.mean(errors**2) + (1 + 1 / m) * rates.var(ddof=1))
            assert_allclose(found[["rate", "rate_sd", "rate_se"]], [rates.mean(), rates.std(ddof=1), se])
    assert pooled.clades["support"].min() < 1


ANALYSES = {
    "phi": (cladence.autocorrelation_test, [Y], lambda found: found.estimate),
    "phi1": (cladence.rate_arma, [Y], lambda found: found.phi[0]),
    "AR(1) weight": (cladence.compare_rate_models, [Y, [(1, 0)]], lambda found: found.weights["AR(1)"]),
    "groups under AR(1): pvalue": (cladence.heterogeneity_test, [Y, HALVES], lambda found: found.pvalue),
    "drift": (cladence.evolving_rates, [Y], lambda found: found.drift),
    "pvalue": (cladence.rate_shifts, [Y], lambda found: found.pvalue),
    "blomberg_k": (cladence.signal, [Y], lambda found: found.blomberg_k),
    "sigma2": (cladence.ancestral_states, [Y], lambda found: found.sigma2),
    "penalty": (cladence.ridge, [Y], lambda found: found.penalty),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_each_analysis_gives_each_trees_own_numbers(name):
    analysis, arguments, number = ANALYSES[name]
    pooled = across_trees(analysis, TREES[:2], *arguments, workers=1)
    assert pooled.per_tree[name].tolist() == [number(analysis(tree, *arguments)) for tree in TREES[:2]]
    assert "over 2 trees" in pooled.summary()
    assert json.loads(json.dumps(pooled.to_dict(), allow_nan=False))["n_trees"] == 2


def test_a_published_procedure_keeps_its_warning():
    assert (
        "autocorrelation where there is none"
        in across_trees(cladence.rate_arma, TREES, Y, method="two-step").summary()
    )
    assert across_trees(cladence.ridge, TREES[:2], Y, convention="rrphylo").caveats()


def test_traits_use_their_own_species_and_fail_alone():
    traits = TABLE.assign(z=TABLE["z"].mask(TABLE.index == "t3"), flat=1.0, name=TABLE.index)
    traits = traits[["flat", "x", "name", "y", "z"]]
    with pytest.warns(DataNote) as said:
        pooled = across_traits(cladence.signal, BASE, traits, permutations=99)
    assert "2 analyses failed and are left out: flat, name" in " ".join(str(each.message) for each in said)
    alone = [cladence.signal(BASE, traits[name], permutations=99) for name in "xyz"]
    table = pooled.to_frame()
    assert table["k_pvalue"].tolist() == [each.k_pvalue for each in alone]
    assert_allclose(table["lambda_qvalue"], stats.false_discovery_control([x.lambda_pvalue for x in alone]))
    assert pooled.dropped.to_numpy().tolist() == [["z", "t3", "missing a value", 1]]


def test_bad_trees_are_reported_and_the_rest_pooled(tmp_path):
    bad = ["((t0:1,t1:-1):1,t2:1);", "((p:1,q:1):1,r:1);"]
    path, _ = write_inputs(tmp_path, [bad[0], *TREES[:3], bad[1], *TREES[3:], "((t0:1,t1"])
    pooled = across_trees(cladence.pgls, path, "y ~ x", TABLE)
    assert_allclose(pooled.coefficients, across_trees(cladence.pgls, TREES, "y ~ x", TABLE).coefficients)
    assert pooled.failures["tree"].tolist() == [1, 5, 9]
    for problem, words in zip(pooled.failures["problem"], ["negative", "no names", "cut short"], strict=True):
        assert words in problem
    assert "6 of 9 trees" in pooled.summary()


def test_files_lists_and_iterators_are_cut_alike(tmp_path):
    path, _ = write_inputs(tmp_path, TREES * 10)
    first = across_trees(cladence.pgls, path, "y ~ x", TABLE, burnin=0.25, thin=11)
    assert first.per_tree.index.tolist() == [16, 27, 38, 49, 60]
    for trees in TREES * 10, cladence.read_trees(path):
        assert_same(across_trees(cladence.pgls, trees, "y ~ x", TABLE, burnin=15, thin=11, workers=1), first)


def test_memory_does_not_grow_with_the_trees():
    tree = random_tree(300, 1)
    y = pd.Series(np.sin(np.arange(300)), tree.tip_names)

    def peak(count):
        trees = (tree.with_lengths(tree.lengths * (1 + step / 100)) for step in range(count))
        tracemalloc.start()
        try:
            across_trees(cladence.ancestral_states, trees, y, workers=1, burnin=55)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(57)
    # Keeping 80 more trees, or their values, would take over a megabyte.
    assert peak(170) < peak(90) + 400_000


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((cladence.pgls, TREES, "y ~ nothing", TABLE), {}, "All 6 analyses failed.*no column called nothing"),
        ((cladence.pgls, TREES, "y ~ x"), {}, "missing.*table"),
        ((cladence.signal, [], Y), {}, "no tree"),
        ((cladence.signal, TREES, Y), {"burnin": 6}, "leaves none of the 6"),
        ((cladence.signal, TREES, Y), {"thin": 0}, "thin must"),
        ((cladence.signal, TREES, Y), {"workers": 0}, "workers must"),
        ((cladence.signal, iter(TREES * 10), Y), {"burnin": 0.1}, "as a number of trees"),
        ((cladence.ridge, TREES, Y), {"summary_tree": BASE.prune(["t1", "t2"])}, "summary tree lacks t0"),
        ((lambda tree: 1, TREES), {}, "cannot be pooled"),
        ((TREES, cladence.signal, Y), {}, "must be a function"),
    ],
)
def test_refusals_name_the_cause(arguments, options, words):
    with pytest.raises(InputError, match=words):
        across_trees(*arguments, **options)
