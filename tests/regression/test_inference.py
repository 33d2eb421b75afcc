"""Intervals, tests, diagnostics, prediction and model comparison."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from cladence import DataNote, InputError, Tree, compare_pgls_models, pgls
from cladence.inference.multiplicity import false_discovery, holm
from tests.regression import dense
from tests.support import random_tree, shuffled

TREE = random_tree(36, 8, most_children=3)
TABLE = dense.example(TREE, noise=0.7)


@pytest.mark.parametrize("model", ["lambda", "kappa", "delta", "EB", "OUfixedRoot", "OUrandomRoot"])
def test_the_profile_interval_ends_where_the_test_rejects(model):
    fit = pgls("y ~ x", TREE, TABLE, model, inference="classical")
    low, high = fit.parameter_interval(0.8)
    assert low <= fit.parameter <= high
    for end in low, high:
        ratio = 2 * (fit.llf - dense.gls(dense.covariance(TREE, model, end), *dense.arrays(TABLE)).llf)
        critical = stats.chi2.ppf(0.8, 1)
        assert ratio < critical if end in fit.bounds else ratio == pytest.approx(critical, abs=1e-4)


def test_term_tests_compare_nested_models():
    def squares(terms):
        return pgls(f"y ~ {terms}", TREE, TABLE, parameter=0.6).sigma2

    table = pgls("y ~ x * g", TREE, TABLE, parameter=0.6, inference="classical").anova()
    gains = [
        squares("g") - squares("x + g"),
        (squares("x") - squares("x + g")) / 2,
        (squares("x + g") - squares("x * g")) / 2,
    ]
    assert_allclose(table["F"], np.array(gains) * 30 / squares("x * g"))
    assert_allclose(table["pvalue"], stats.f.sf(table["F"], [1, 2, 2], 30))
    assert pgls("y ~ 1", TREE, TABLE).anova().empty


def test_the_likelihood_ratio_is_the_f_test_with_the_parameter_refitted():
    for formula in "y ~ x + g", "y ~ 0 + x":
        known = pgls(formula, TREE, TABLE, "BM", inference="classical").anova()
        assert_allclose(known["lr_pvalue"], known["pvalue"])
    gain = pgls("y ~ x + g", TREE, TABLE).llf - pgls("y ~ x", TREE, TABLE).llf
    found = pgls("y ~ x * g", TREE, TABLE, method="REML").anova()
    assert found.loc["g", "lr_pvalue"] == pytest.approx(stats.f.sf(np.expm1(gain / 18) * 32 / 2, 2, 32))


def test_contrasts_equal_the_coefficients_of_a_recoded_fit():
    found = pgls("y ~ x * g", TREE, TABLE, inference="classical").contrasts("g")
    recoded = (
        pgls("y ~ center(x) * C(g, contr.treatment('b'))", TREE, TABLE, inference="classical")
        .to_frame()
        .iloc[3]
    )
    assert list(found.index) == ["b - a", "c - a", "c - b"]
    assert_allclose(
        found.loc["c - b", ["estimate", "se", "pvalue"]], recoded[["estimate", "se", "pvalue"]], rtol=1e-5
    )
    assert_allclose(found["upper"] - found["estimate"], stats.t.ppf(1 - 0.05 / 6, 30) * found["se"])
    with pytest.raises(InputError, match="x is not a factor"):
        pgls("y ~ x * g", TREE, TABLE).contrasts("x")


def test_adjusted_p_values():
    assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])
    pvalues = np.random.default_rng(0).random(50) ** 3
    assert_allclose(false_discovery([np.nan, *pvalues]), [np.nan, *stats.false_discovery_control(pvalues)])


@pytest.mark.parametrize("model", ["lambda", "OUrandomRoot"])
def test_cross_validation_equals_refitting(awkward_tree, model):
    table = dense.example(awkward_tree)
    found = pgls("y ~ x", awkward_tree, table, model, parameter=0.7).cross_validate()
    v, rows = dense.covariance(awkward_tree, model, 0.7), np.arange(len(table))
    expected = np.array([dense.krige(v, *dense.arrays(table), np.delete(rows, row), row) for row in rows])
    assert_allclose(found["predicted"], expected[:, 0], rtol=1e-8)
    assert_allclose(found["se"] ** 2, expected[:, 1], rtol=1e-8)


def test_an_outlier_is_named_and_the_only_member_of_a_level_is_not():
    table = TABLE.copy()
    table.loc["t3", "y"] += 15
    table.loc["t9", "g"] = "alone"
    fit = pgls("y ~ x + g", TREE, table)
    assert list(fit.outliers().index) == ["t3"]
    assert np.isnan(fit.cross_validate().loc["t9", "predicted"])
    assert fit.cross_validation_score()["n"].item() == 35


def test_whitened_residuals_are_named_contrasts():
    tree = Tree.from_newick("((a:1,b:3)ab:1,(c:1,d:1,e:2)cde:1)root;")
    fit = pgls("y ~ 1", tree, pd.DataFrame({"y": [1, 5, 2, 3, 9]}, list("abcde")), "BM", method="REML")
    residuals = fit.whitened()["residual"]
    assert set(residuals.index) == {"root", "cde", "b", "d", "e"}
    assert_allclose(residuals[["b", "d", "root"]] * fit.sigma2**0.5, [4 / 4**0.5, 1 / 2**0.5, 0], atol=1e-12)
    assert (residuals**2).sum() == pytest.approx(fit.df_resid)


@pytest.mark.parametrize(
    ("model", "error"), [*((model, False) for model in dense.PARAMETERS), ("OUfixedRoot", True)]
)
def test_prediction_is_kriging(model, error):
    # With the parameter fixed, a whole side of the root is missing, which moves the fitted species' root.
    new = np.union1d(np.arange(0 if error else TREE.clade_sizes[1]), [20, 21, 35])
    known, table = np.setdiff1d(np.arange(36), new), TABLE.copy()
    table.iloc[new, 0] = np.nan
    fit = pgls("y ~ x", TREE, table, model, parameter=dense.PARAMETERS[model], measurement_error=error)
    v = dense.covariance(TREE, model, fit.parameter) + np.eye(36) * fit.sigma2_error / fit.sigma2
    expected = np.array([dense.krige(v, *dense.arrays(table), known, row) for row in new])
    found = fit.predict(level=0.9)
    assert list(found.index) == list(table.index[new])
    assert_allclose(found["predicted"], expected[:, 0], rtol=1e-4 if error else 1e-8)
    half = stats.t.ppf(0.95, len(known) - 2) * np.sqrt(expected[:, 1])
    assert_allclose(found["upper"] - found["predicted"], half, rtol=1e-4 if error else 1e-8)


def test_an_outgroup_is_predicted():
    tree = Tree.from_newick("(out:3,((a:1,b:1):1,(c:1.5,(d:1,e:1):0.5):0.5):1);")
    table = dense.example(tree)
    found = pgls("y ~ x", tree, table.drop("out"), "BM").predict(table.loc[["out"]])
    expected = dense.krige(dense.covariance(tree, "BM", None), *dense.arrays(table), np.arange(1, 6), 0)
    assert_allclose([found["predicted"].item(), found["se"].item() ** 2], expected)
    assert list(pgls("y ~ 1", tree, table.drop("out")).predict().index) == ["out"]


def test_prediction_codes_new_rows_as_the_fit_did_and_says_what_it_skips():
    table = TABLE.copy()
    table.loc[["t1", "t2", "t3"], "y"] = np.nan
    table.loc["t2", "g"], table.loc["t3", "x"] = "new", np.nan
    with pytest.warns(DataNote) as notes:
        found = pgls("y ~ scale(x) + g", TREE, table).predict()
    said = " ".join(str(each.message) for each in notes)
    assert "lack a predictor: t3" in said
    assert "no fitted species has: t2" in said
    assert_allclose(found, pgls("y ~ x + g", TREE, table).predict(), rtol=1e-5)
    with pytest.warns(DataNote, match="nothing to predict"):
        assert pgls("y ~ x", TREE, TABLE).predict().empty


def test_the_bootstrap_agrees_with_the_exact_interval_under_brownian_motion():
    fit = pgls("y ~ x", TREE, TABLE, "BM", inference="classical")
    found = fit.bootstrap(1500, level=0.8, workers=1)
    assert_allclose((found[["lower", "upper"]][:2] - fit.conf_int(0.8)).T / fit.bse, 0, atol=0.15)


def test_the_bootstrap_depends_on_the_seed_alone():
    first = pgls("y ~ x", TREE, TABLE).bootstrap(60, seed=1, workers=1)
    again = pgls("y ~ x", shuffled(TREE, 3), TABLE)
    assert list(first.index) == ["Intercept", "x", "lambda", "sigma2"]
    assert_allclose(again.bootstrap(60, seed=1, workers=2), first, atol=1e-5)
    assert not np.allclose(again.bootstrap(60, seed=2), first)


def test_models_are_compared_on_the_same_species():
    table = TABLE.assign(x=TABLE["x"].where(TABLE.index != "t0"))
    found = compare_pgls_models(["y ~ 1", "y ~ x"], TREE, table)
    single = pgls("y ~ 1", TREE, table.drop("t0"), "kappa")
    assert found.table.loc["y ~ 1, kappa", "aicc"] == pytest.approx(-2 * single.llf + 6 + 24 / 31)
    assert (len(found.table), found.table["weight"].sum()) == (14, pytest.approx(1))
    assert found.best.aicc == found.table["aicc"][~(found.table["pvalue"] >= 0.05)].min()
    with pytest.raises(InputError, match="REML"):
        compare_pgls_models(["y ~ 1", "y ~ x"], TREE, table, method="REML")
    with pytest.raises(InputError, match="different responses"):
        compare_pgls_models(["y ~ x", "exp(y) ~ x"], TREE, table)
