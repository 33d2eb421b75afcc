"""The default tests and intervals: their dense twin, their invariances, and that they give one answer."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import cladence
from cladence import InputError, Tree, correlate, pgls, pgls_many, simulate_tree
from cladence.engine.parsimony import fewest_changes
from tests.regression import dense, dense_robust
from tests.support import brownian_trait, random_tree, reference_data, reference_folder, shuffled

TREE = simulate_tree("pure-birth", 60, seed=4)
TABLE = dense.example(TREE, noise=0.2).assign(z=brownian_trait(TREE, 9))
CLADE = TREE.clade(int(np.abs(TREE.clade_sizes - 20).argmin()))
IN_CLADE = TABLE.index.isin(CLADE)
NUMBERS = ["estimate", "se", "lower", "upper", "pvalue", "df"]


def uneven(tree):
    """Traits with a fast clade and an outlier, so that every step of the weighting has work to do."""
    table = dense.example(tree).assign(z=brownian_trait(tree, 7))[["y", "x", "z"]]
    table.iloc[: tree.n_tips // 3] *= 4
    table.iloc[-1] += [6, 9, 0]
    return table


@pytest.mark.parametrize("predictors", [["x"], ["x", "z"]])
@pytest.mark.parametrize(("model", "parameter"), [("BM", None), ("lambda", 0.7), ("EB", -0.3)])
def test_it_matches_its_formulas(awkward_tree, predictors, model, parameter):
    tree, table = awkward_tree.without_single_children(), uneven(awkward_tree)
    fit = pgls(f"y ~ {' + '.join(predictors)}", tree, table, model, parameter=parameter)
    variance = cladence.models.MODELS[model].branches(tree, 1 if parameter is None else parameter)[1]
    expected = dense_robust.robust(tree, variance, table[predictors].to_numpy(), table["y"].to_numpy())
    assert_allclose(np.column_stack(fit.tests.coefficients)[1:], expected, rtol=1e-6)


def test_the_working_lambda_is_one_standard_error_above_that_of_reml():
    table = dense.example(TREE, noise=0.7)
    gls = pgls("y ~ x", TREE, table).gls
    working = gls.cautious_variance()[0][gls.frame.layout.position[1]] / TREE.lengths[1]
    best = pgls("y ~ x", TREE, table, method="REML")
    at_working = dense.gls(dense.covariance(TREE, "lambda", working), *dense.arrays(table), reml=True)
    assert not TREE.is_tip[1]
    assert best.parameter < working < 1
    assert 2 * (best.llf - at_working.llf) == pytest.approx(1, abs=1e-4)


@given(st.integers(0, 999), st.sampled_from(list(dense.PARAMETERS)), st.sampled_from([0.8, 0.95]))
def test_the_interval_holds_the_values_that_the_test_does_not_reject(seed, model, level):
    tree = random_tree(30, seed, most_children=3)
    table = dense.example(tree, seed)
    fit = pgls("y ~ x + g", tree, table, model, level=level)
    limits = fit.conf_int()
    assert ((limits["lower"] < fit.params) & (fit.params < limits["upper"])).all()
    assert ((limits["lower"] * limits["upper"] > 0) == (fit.pvalues < 1 - level)).all()
    for limit in limits.loc["x"]:
        rest = pgls("rest ~ x + g", tree, table.assign(rest=table["y"] - limit * table["x"]), model)
        assert rest.pvalues["x"] == pytest.approx(1 - level, rel=1e-3)
        assert fit.slopes(null=limit)["pvalue"].item() == pytest.approx(1 - level)


def test_the_order_of_terms_and_the_coding_of_factors_change_nothing():
    table = uneven(TREE).assign(g=TABLE["g"])
    fit = pgls("y ~ x + g", TREE, table)
    renamed = table.assign(g=table["g"].map({"a": "r", "b": "p", "c": "q"}))
    for formula, data in ("y ~ g + x", renamed), ("y ~ x + C(g, contr.sum)", table):
        other = pgls(formula, TREE, data)
        assert_allclose(np.sort(other.anova()["pvalue"]), np.sort(fit.anova()["pvalue"]), rtol=1e-5)
    by_level = pgls("y ~ 0 + g + x", TREE, table)
    assert_allclose(by_level.contrasts("g"), fit.contrasts("g"), rtol=1e-5)
    assert_allclose(by_level.to_frame().loc["x"], fit.to_frame().loc["x"], rtol=1e-5)


def test_a_polytomy_gives_one_answer_however_it_is_written():
    clades = "(d:1,e:1):1,(f:0.5,g:0.5):1.5,(h:1.5,(i:0.2,j:0.2):1.3):0.5"
    trees = [Tree.from_newick(f"(({three}):1,{clades});") for three in ("a:1,b:1,c:1", "(c:1,a:1):0,b:1")]
    table = uneven(trees[0])
    first, *others = (pgls("y ~ x", tree, table).to_frame() for tree in (*trees, shuffled(trees[0], 1)))
    for other in others:
        assert_allclose(other, first, rtol=1e-5)


def test_one_shared_jump_is_one_observation():
    """Felsenstein's worst case: the classical test is sure of an association."""
    table = TABLE.assign(
        y=TABLE["z"] + 5 * IN_CLADE, g=np.where(IN_CLADE, "b", "a"), x=TABLE["x"] + 9 * IN_CLADE
    )
    for formula in "y ~ g", "y ~ x":
        assert pgls(formula, TREE, table, inference="classical").pvalues.iloc[1] < 1e-4
        assert pgls(formula, TREE, table).pvalues.iloc[1] > 0.05
    fit = pgls("y ~ g", TREE, table)
    assert (fit.independent_changes, fit.conf_int().iloc[1].tolist()) == ({"g": 1}, [-np.inf, np.inf])
    for words in "too few independent changes", "g changes once", "would find an association with g":
        assert words in fit.summary()
    assert np.isfinite(fit.predict_at(pd.DataFrame({"g": ["a", "b"]}))).all(axis=None)


def test_a_strong_effect_shows_in_a_dozen_species():
    tree = simulate_tree("pure-birth", 12, seed=1)
    x = brownian_trait(tree, 1)
    assert (
        pgls("y ~ x", tree, pd.DataFrame({"x": x, "y": x + brownian_trait(tree, 2) / 10})).pvalues["x"] < 0.01
    )


def test_the_evidence_names_the_species_that_carries_it():
    table = TABLE.assign(y=TABLE["z"])
    table.loc["t7", ["x", "y"]] += 2.5
    fit = pgls("y ~ x", TREE, table, "BM")
    assert fit.evidence("x").index[0] == "t7"
    assert "lead to t7 (" in fit.summary()
    assert fit.tests.contributions(fit.tests.root_inverse[1]).sum() == pytest.approx(fit.params["x"])


@given(st.integers(0, 999))
def test_changes_are_counted_as_trying_every_history_would(seed):
    tree = random_tree(7, seed, most_children=4)
    codes = np.random.default_rng(seed).integers(3, size=7)
    states, counts = np.zeros(tree.n_nodes, dtype=int), []
    states[tree.tips] = codes
    for ancestors in product(range(3), repeat=tree.n_nodes - 7):
        states[~tree.is_tip] = ancestors
        counts.append((states[1:] != states[tree.parent[1:]]).sum())
    assert fewest_changes(tree.parent, tree.tips, codes) == min(counts)


def test_every_route_to_a_slope_gives_the_same_numbers():
    both = correlate(TREE, TABLE["x"], TABLE["y"])
    for fit in both.fit, both.reverse:
        assert_allclose(fit.to_frame(), pgls(fit.formula, TREE, TABLE).to_frame(), rtol=1e-9)
    assert (both.slope, both.pvalue) == (both.fit.params.iloc[1], both.fit.pvalues.iloc[1])
    fit = pgls("y ~ x", TREE, TABLE)
    expected = fit.to_frame().loc["x", NUMBERS]
    assert_allclose(
        pgls_many("~ x", TREE, TABLE, ["y"]).to_frame().loc[("y", "x"), NUMBERS].astype(float), expected
    )
    assert_allclose(
        cladence.across_trees(pgls, [TREE], "y ~ x", TABLE).coefficients.loc["x", NUMBERS], expected
    )
    assert_allclose(fit.slopes().loc["x", NUMBERS], expected)
    assert fit.anova().loc["x", "pvalue"] == pytest.approx(expected["pvalue"])
    assert_allclose(np.sqrt(np.diag(fit.cov_params())), fit.bse)
    assert_allclose(fit.fittedvalues + fit.resid, TABLE["y"])


@pytest.mark.parametrize("inference", ["robust", "classical"])
@pytest.mark.parametrize(
    "command",
    [["pgls", "log_orbit_area ~ log_skull_length + activity"], ["pgls", "~ activity"], ["correlate"]],
)
def test_no_summary_or_report_shows_another_test(command, inference, cli, tmp_path):
    files = [reference_folder("primates") / name for name in ("tree.nwk", "traits.csv")]
    done = cli(command[0], *files, *command[1:], "--inference", inference, "--out", tmp_path, "--no-figures")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not [name for name in ("lr_pvalue", "t_pvalue") if name in done.out + page]
    assert ("sandwich" in page) == (inference == "robust")
    document = (tmp_path / "result.json").read_text(encoding="utf-8")
    assert json.loads(document)["inference"] == inference
    assert "lr_pvalue" in document or "t_pvalue" in document


def test_the_summary_quotes_the_coefficient_and_names_the_reference_level():
    fit = pgls("log_orbit_area ~ log_skull_length + activity", *reference_data("primates"))
    row = fit.to_frame().loc["log_skull_length"]
    assert (
        "The slope on log_skull_length is {:.3g} (95% interval {:.3g} to {:.3g}; p = {:.2g})".format(
            *row[["estimate", "lower", "upper", "pvalue"]]
        )
        in fit.summary()
    )
    assert "compare each level of activity with Cathemeral" in fit.summary()
    assert pgls("y ~ 0 + g", TREE, TABLE).reference_levels == {}


@pytest.mark.parametrize(
    "right", ["x * relevel(activity, 'Diurnal')", "x * C(activity, contr.sum)", "0 + activity / x"]
)
def test_no_answer_depends_on_the_coding_of_a_factor_with_a_small_level(right):
    tree, table = reference_data("primates")
    table = table.assign(x=table["log_skull_length"])
    usual, other = (pgls(f"log_orbit_area ~ {each}", tree, table) for each in ("x * activity", right))
    assert_allclose(other.slopes("activity").sort_index(), usual.slopes("activity"), rtol=1e-5)
    if "x" in other.nested:
        assert_allclose(other.term_table(), usual.term_table(), rtol=1e-5)
        assert_allclose(other.evidence("x"), usual.evidence("x"), rtol=1e-5)
        assert "The slope on x" not in [each.label for each in other.findings()]


def test_trees_that_agree_give_the_answer_and_the_caveats_of_one():
    tree, table = reference_data("primates")
    formula = "log_orbit_area ~ log_skull_length + group + activity"
    one, pooled = pgls(formula, tree, table), cladence.across_trees(pgls, [tree] * 3, formula, table)
    assert_allclose(pooled.coefficients[NUMBERS], one.to_frame()[NUMBERS], rtol=1e-9)
    for summary in one.summary(), pooled.summary():
        assert "group rests on too few independent changes" in summary
        assert "as in R's phylolm, would find an association with activity" in summary


def test_the_interval_of_lambda_takes_in_that_of_reml():
    table = dense.example(TREE, noise=0.7)
    ml, reml = (pgls("y ~ x", TREE, table, method=method, inference="classical") for method in ("ML", "REML"))
    limits = [*ml.parameter_interval(), *reml.parameter_interval()]
    assert pgls("y ~ x", TREE, table).parameter_interval() == pytest.approx(
        (min(limits), max(limits)), rel=1e-4
    )
    upper = pgls("y ~ 1", TREE, table, method="REML").parameter_interval()[1]
    assert cladence.signal(TREE, table["y"], permutations=0).lambda_interval[1] == pytest.approx(
        upper, rel=1e-4
    )


def test_an_unknown_kind_of_inference_is_refused():
    with pytest.raises(InputError, match="inference must be one of robust, classical"):
        pgls("y ~ x", TREE, TABLE, inference="sandwich")
