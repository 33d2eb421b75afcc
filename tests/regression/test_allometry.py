"""Groups' slopes, individuals, error in a predictor, and the line at new values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cladence
from cladence import InputError, pgls, simulate_tree
from tests.regression import dense
from tests.support import brownian_trait, reference_data, shuffled

TREE = simulate_tree("pure-birth", 80, seed=2)
TABLE = dense.example(TREE, noise=0.2).assign(mass=lambda table: np.exp(table["x"]))
LARGE = simulate_tree("pure-birth", 3000, seed=3)
WITHIN = Path(__file__).parent / "cases" / "within-slope"
NUMBERS = ["estimate", "se", "lower", "upper", "pvalue"]


@pytest.mark.parametrize("inference", ["robust", "classical"])
def test_each_groups_slope_is_its_coefficient_in_a_nested_formula(inference):
    crossed, nested = (
        pgls(f"y ~ {right}", TREE, TABLE, inference=inference) for right in ("log(mass) * g", "g / x")
    )
    expected = nested.to_frame().loc[[f"g[{level}]:x" for level in "abc"], NUMBERS]
    assert_allclose(crossed.slopes("g")[NUMBERS], expected, rtol=1e-5)
    assert_allclose(crossed.slopes("g", predictor="mass"), nested.slopes("g"), rtol=1e-5)
    first = crossed.slope_contrasts("g").loc["b - a", ["estimate", "pvalue"]]
    assert_allclose(first, crossed.to_frame().loc["log(mass):g[T.b]", ["estimate", "pvalue"]])


def test_a_slope_is_tested_against_any_value():
    against = pgls("y ~ x", TREE, TABLE).slopes(null=0.75).loc["x", "pvalue"]
    assert against == pytest.approx(pgls("y ~ x + offset(0.75 * x)", TREE, TABLE).pvalues["x"], rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + g", {"by": "g"}, "the same slope. Write x [*] g"),
        ("y ~ x + mass", {}, "Name the one predictor.*x, mass"),
        ("y ~ x + I(x^2)", {"predictor": "x"}, "curved in x"),
        ("y ~ x * g", {"by": "x"}, "x is not a factor"),
    ],
)
def test_a_slope_that_the_formula_lacks_is_refused(formula, options, words):
    with pytest.raises(InputError, match=words):
        pgls(formula, TREE, TABLE).slopes(**options)


@pytest.mark.parametrize("inference", ["robust", "classical"])
def test_the_line_at_new_values_is_the_intercept_of_a_fit_centred_there(inference):
    fit = pgls("y ~ log(mass) + g + offset(mass)", TREE, TABLE, inference=inference)
    found = fit.predict_at(pd.DataFrame({"mass": [3.0], "g": ["b"]}))
    centred = pgls("y ~ log(mass / 3) + relevel(g, 'b') + offset(mass - 3)", TREE, TABLE, inference=inference)
    assert_allclose(found.iloc[0], centred.to_frame().loc["Intercept", NUMBERS[:4]], rtol=1e-5)
    with pytest.raises(InputError, match="needs a value of mass"):
        fit.predict_at(pd.DataFrame({"mass": [np.nan], "g": ["b"]}))


def test_the_command_gives_slopes_and_the_line(cli, tmp_path):
    cladence.write_tree(TREE, tmp_path / "tree.nwk")
    TABLE.assign(se=0.05).to_csv(tmp_path / "rows.csv", index_label="species")
    options = [
        "--slopes-by",
        "g",
        "--null-slope",
        0.75,
        "--at",
        "mass=2, g=c",
        "--predictor-errors",
        "mass=se",
    ]
    files, formula = [tmp_path / "tree.nwk", tmp_path / "rows.csv"], "y ~ log(mass) * g"
    document = json.loads(cli("pgls", *files, formula, *options, "--json").out)
    fit = pgls(formula, TREE, TABLE.assign(se=0.05), predictor_errors={"mass": "se"})
    assert_allclose(
        [row["pvalue"] for row in document["slopes"]], fit.slopes("g", null=0.75)["pvalue"], rtol=1e-6
    )
    line = fit.predict_at(pd.DataFrame({"mass": [2.0], "g": ["c"]}))
    assert document["line"][0]["lower"] == pytest.approx(line["lower"].item())
    (tmp_path / "two.nwk").write_text(TREE.to_newick() + shuffled(TREE, 1).to_newick())
    pooled = json.loads(cli("pgls", tmp_path / "two.nwk", files[1], formula, *options, "--json").out)
    assert pooled["params"]["slope c minus the tested 0.75"] == pytest.approx(
        fit.slopes("g").loc["c", "estimate"] - 0.75
    )
    for option, value, message in [
        ("--at", "2", "as COLUMN=VALUE"),
        ("--at", "mass=2", "needs a value of g"),
        ("--at", "mass=2,g=a,mass=3", "gives mass twice"),
        ("--at", "log(mass)=2,g=a", "none of the predictors' columns"),
        ("--at", "mass=heavy,g=a", "must be a number"),
        ("--at", "mass=5000,g=a", "lies outside the data"),
        ("--null-slope", "nan", "one finite number"),
    ]:
        assert message in cli("pgls", *files, formula, option, value).err


def test_known_error_in_a_predictor_does_not_flatten_its_slope():
    rng, x = np.random.default_rng(0), brownian_trait(LARGE, 1)
    se = rng.uniform(0.05, 0.4, len(x))
    table = pd.DataFrame({"y": x + brownian_trait(LARGE, 2) / 2, "x": x + rng.normal(0, se), "se": se})
    assert pgls("y ~ x", LARGE, table).conf_int().loc["x", "upper"] < 0.85
    fit = pgls("y ~ x", LARGE, table, predictor_errors={"x": "se"})
    assert fit.params["x"] == pytest.approx(1, abs=0.06)
    assert "method of moments" in fit.methods()
    # The errors are in the column's own units, and follow it through the formula.
    logged = table.assign(m=np.exp(table["x"]), se=se * np.exp(table["x"]))
    through = pgls("y ~ log(m)", LARGE, logged, predictor_errors={"m": "se"})
    assert_allclose(through.to_frame()[NUMBERS[:4]], fit.to_frame()[NUMBERS[:4]], rtol=1e-3, atol=1e-4)


def test_errors_of_zero_change_nothing_and_huge_ones_rule_nothing_out():
    exact = pgls("y ~ x", TREE, TABLE.assign(se=0.0), predictor_errors={"x": "se"})
    assert_allclose(exact.to_frame(), pgls("y ~ x", TREE, TABLE).to_frame())
    lost = pgls("y ~ x", TREE, TABLE.assign(se=50.0), predictor_errors={"x": "se"})
    assert lost.conf_int().loc["x"].tolist() == [-np.inf, np.inf]
    assert abs(lost.params["x"]) < 2
    assert lost.predict_at(pd.DataFrame({"x": [3.0]}))["upper"].item() == np.inf
    assert "could explain all" in lost.summary()
    assert "unbounded" in lost.plot().axes[0].get_title(loc="left")
    assert "unbounded" not in exact.plot().axes[0].get_title(loc="left")
    assert "were corrected" not in lost.methods()


def test_one_odd_specimen_does_not_overturn_the_slope_among_species():
    rows = pd.concat([TABLE, TABLE.iloc[:1].assign(x=TABLE["x"].iloc[0] + 3, y=TABLE["y"].iloc[0] + 0.1)])
    low, high = pgls("y ~ x", TREE, rows, individuals=True).conf_int().loc["x"]
    assert -1 < low < pgls("y ~ x", TREE, TABLE).params["x"] < high < 2


def test_the_band_of_a_single_clade_has_no_steps():
    tree, table = reference_data("primates")
    fit = pgls("log_orbit_area ~ log_skull_length * group", tree, table)
    band = fit.predict_at(pd.DataFrame({"log_skull_length": np.linspace(3, 5, 400), "group": "Prosimian"}))
    assert band["se"].diff().abs().max() < 0.003


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"predictor_errors": {"mass": "se"}}, "not a predictor"),
        ({"predictor_errors": {"g": "se"}}, "makes a factor"),
        ({"predictor_errors": {"x": "y"}}, "cannot be negative"),
        ({"predictor_errors": "se"}, "a column for each predictor"),
        ({"predictor_errors": {"x": "se"}, "inference": "classical"}, "takes the predictors as exact"),
    ],
)
def test_errors_that_cannot_be_used_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        pgls("y ~ x + g", TREE, TABLE.assign(se=0.1), **options)


def test_the_slope_among_species_is_not_blended_with_that_within():
    tree = cladence.read_tree(WITHIN / "tree.nwk")
    rows = cladence.read_traits(WITHIN / "traits.csv", tree, individuals=True)
    means = pgls("y ~ x", tree, cladence.read_traits(WITHIN / "means.csv", tree), inference="classical")
    assert means.params["x"] == pytest.approx(1.013, abs=5e-4)
    classical = pgls("y ~ x", tree, rows, individuals=True, inference="classical")
    assert_allclose(classical.params[["x", "x within species"]], [1.013, 0.2], atol=0.01)
    fit = pgls("y ~ x", tree, rows, individuals=True)
    assert_allclose(fit.params[["x", "x within species"]], [1.013, 0.2], atol=0.05)
    assert "slope on x among species is 1.0" in fit.summary()
    assert "x within species is 0.19" in fit.summary()


def individuals(tree, seed):
    """One to three a species, with a slope of 1 among species and of -1 within them, and larger males."""
    rng, x = np.random.default_rng(seed), brownian_trait(tree, seed)
    rows = pd.DataFrame({"x": x, "y": x + brownian_trait(tree, seed + 1) / 2})
    rows = rows.iloc[np.repeat(np.arange(len(x)), rng.integers(1, 4, len(x)))]
    own, sex = rng.normal(0, 0.15, len(rows)), rng.choice(["f", "m"], len(rows))
    return rows.assign(x=rows["x"] + own, y=rng.normal(rows["y"] - own + 0.5 * (sex == "m"), 0.1), sex=sex)


def test_single_specimens_are_kept_and_the_error_in_means_is_allowed_for():
    rows = individuals(LARGE, 5)
    fit = pgls("y ~ x + sex", LARGE, rows, individuals=True)
    assert fit.matching.tree.n_tips == 3000
    assert fit.params.index.tolist() == ["Intercept", "x", "sex[T.m]", "x within species"]
    assert_allclose(fit.params.iloc[1:], [1, 0.5, -1], atol=0.06)
    assert pgls("y ~ x + sex", LARGE, rows, individuals=True, inference="classical").params["x"] < 0.9


def test_the_order_of_individuals_changes_nothing():
    rows = individuals(TREE, 1)
    first, second = (
        pgls("y ~ x * sex", tree, each, individuals=True)
        for tree, each in [(TREE, rows), (shuffled(TREE, 1), rows.sample(frac=1, random_state=0))]
    )
    assert_allclose(second.to_frame(), first.to_frame(), rtol=1e-4, atol=1e-12)
    assert first.contrasts("sex")["estimate"].item() == pytest.approx(0.5, abs=0.1)
    assert len(first.figures()) == 2
