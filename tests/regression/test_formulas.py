"""Formulas, and the messages for input that cannot be fitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cladence import DataNote, InputError, Tree, correlate_all, pgls, pgls_many
from tests.regression import dense
from tests.support import random_tree

TREE = random_tree(24, 4)
TABLE = dense.example(TREE).assign(m=np.arange(1, 25) ** 2)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("body mass", "body mass"),
        ("body mass", "`body mass`"),
        ("body mass", "body_mass"),
        ("Body_Mass", "body mass"),
        ("Body.Mass", "Body.Mass"),
        ("mass (g)", "`mass (g)`"),
        ("Bergmann's ~ size", "`Bergmann's ~ size`"),
        ("16S", "16S"),
        *[(name, name) for name in ("C", "log", "lambda", "class", "größe", "T", "pi", "np")],
    ],
)
def test_column_names(name, written):
    table = TABLE.rename(columns={"m": name})
    for template, plain in (
        ("y ~ {} * g", "y ~ m * g"),
        ("log({}) ~ x", "log(m) ~ x"),
        ("y ~ scale(log({}))", "y ~ scale(log(m))"),
    ):
        fit, expected = pgls(template.format(written), TREE, table), pgls(plain, TREE, TABLE)
        assert_allclose(fit.params, expected.params)
        assert list(fit.params.index) == [term.replace("m", name) for term in expected.params.index]


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("y ~ I(m^2)", "y ~ square"),
        ("y ~ I(m**9)", "y ~ I((1.0 * m)**9)"),
        ("y ~ sqrt(square)", "y ~ m"),
        ("y ~ . - square - code", "y ~ x + g + m"),
        ("y ~ factor(code)", "y ~ g"),
        ("y ~ C(g, contr.treatment('b'))", "y ~ g"),
        ("y ~ 0 + g", "y ~ g"),
        ("y ~ poly(x, 2)", "y ~ x + I(x^2)"),
        ("y ~ I(g == 'a')", "y ~ I(code < 1e-3)"),
    ],
)
def test_equivalent_formulas(formula, same):
    table = TABLE.assign(square=TABLE["m"] ** 2, code=np.arange(24) % 3)
    assert pgls(formula, TREE, table).llf == pytest.approx(pgls(same, TREE, table).llf)


def test_names_and_cells_are_never_evaluated(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    table = TABLE.rename(columns={"x": code, "m": f"` + {code} + `"}).replace({"g": {"b": f"{{{code}}}"}})
    fit = pgls("y ~ .", TREE, table)
    assert code in fit.params.index
    assert len(fit.anova()) == len(fit.contrasts("g")) == 3
    assert pgls_many("~ g", TREE, table).n_responses == 3
    assert len(correlate_all(TREE, table).to_frame()) == 6
    assert not (tmp_path / "ran").exists()


def test_levels_come_from_the_species_used():
    table = TABLE.assign(g=pd.Categorical(TABLE["g"], ["unused", "c", "b", "a"]))
    table.loc[table["g"] == "b", "y"] = np.nan
    with pytest.warns(DataNote, match="Dropped 8 species missing a value"):
        assert list(pgls("y ~ g", TREE, table).params.index) == ["Intercept", "g[T.a]"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + m + twice", {}, "twice is collinear with Intercept, x,"),
        ("y ~ x + one", {}, "factor one has only one level, same"),
        ("y ~ x + five", {}, "five is constant"),
        ("five ~ x", {}, "five is constant"),
        ("twice ~ x", {}, "twice is an exact linear function of Intercept, x"),
        ("y ~ name", {}, "more terms than the species can support: the factor name has 24 levels"),
        ("y ~ poly(x, 7) * g", {}, r"more terms than the species can support: 24 coefficients \(Intercept"),
        ("y ~ log(m - 1)", {}, rf"log\(m - 1\) is not a finite number for {TABLE.index[0]}\."),
        ("y ~ typo", {}, f"typo must hold finite numbers, but has n/d for {TABLE.index[3]}"),
        ("y ~ I(x * 1e170)", {}, "too large or too small"),
        ("g ~ x", {}, "g must hold finite numbers"),
        ("y ~ twise", {}, "no column called twise.*Did you mean twice"),
        ("y ~ nope(x)", {}, "no function called nope"),
        ("y ~ factor(g, levels=c('a', 'b'))", {}, r"none of its levels \(a, b\) for t"),
        ("y ~ (x", {}, "Cannot read the formula"),
        ("y ~ x | g", {}, "several parts"),
        ("y ~ I(y) + x", {}, "y is an exact linear function"),
        ("y ~ 0", {}, "no terms"),
        ("~ x", {}, "no response"),
        ("y", {}, "response ~ predictors"),
        ("y ~ x", {"model": "OU"}, "model must be one of"),
        ("y ~ x", {"measurement_error": True}, "cannot be told apart"),
        ("y ~ m", {"measurement_error": "x"}, "cannot be negative"),
        ("y ~ x", {"measurement_error": "se"}, "no column called se"),
        ("y ~ x", {"parameter": 3}, "lambda must lie between 0 and"),
        ("y ~ x", {"parameter": np.nan}, "finite"),
        ("y ~ x", {"bounds": (1, 0)}, "the lower first"),
        ("y ~ x", {"model": "BM", "parameter": 1}, "no parameter"),
        ("y ~ x", {"level": 95}, "between 0 and 1"),
    ],
)
def test_refusals_name_their_cause(formula, options, message):
    typo = [*TABLE["x"][:3], "n/d", *TABLE["x"][4:]]
    table = TABLE.assign(twice=2 * TABLE["x"] + 1, one="same", five=5, name=TABLE.index, typo=typo)
    with pytest.raises(InputError, match=message):
        pgls(formula, TREE, table, **options)


@pytest.mark.parametrize("model", ["BM", "lambda", "delta"])
def test_a_tip_at_the_root_is_named(model):
    tree = Tree.from_newick("(old:0,(a:1,b:1):1,(c:1,d:2):1);")
    with pytest.raises(InputError, match="old at distance zero from the root"):
        pgls("y ~ x", tree, dense.example(tree), model)


def test_levels_are_alphabetical_and_near_repeats_are_noted():
    table = TABLE.replace({"g": {"b": "Z", "c": "z"}})
    with pytest.warns(DataNote, match="only in case or spacing are kept apart: 'Z', 'z'"):
        assert list(pgls("y ~ g", TREE, table).params.index) == ["Intercept", "g[T.Z]", "g[T.z]"]


def test_standard_errors_are_a_predictor_only_when_named():
    table = TABLE[["y", "x"]].assign(se=TABLE["m"] / 1000)
    assert list(pgls("y ~ .", TREE, table, measurement_error="se").params.index) == ["Intercept", "x"]
    assert list(pgls("y ~ se", TREE, table, measurement_error="se").params.index) == ["Intercept", "se"]
