import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

import cladence
from cladence import InputError, Tree
from cladence.glm.equations import fixed_point
from cladence.glm.separation import is_separated
from tests.glm.dense_equations import Dense
from tests.support import brownian_covariance, brownian_trait, random_tree, reference_data, shuffled

FAMILIES = {"binomial": "b", "poisson": "c"}
each_family = pytest.mark.parametrize(("family", "y"), FAMILIES.items())


def example(tree, seed=1, slope=0.8):
    rng, n = np.random.default_rng(seed), tree.n_tips
    x, z, error = (brownian_trait(tree, seed + each, 0.3) for each in (10, 20, 30))
    x, z, error = ((each - each.mean()) / each.std() for each in (x, z, error))
    table = pd.DataFrame({"x": x, "z": z, "g": rng.permutation(np.resize(list("abc"), n))})
    table["effort"] = rng.uniform(0.5, 2, n)
    table["b"] = (slope * x + 0.5 * error + rng.logistic(size=n) > 0).astype(int)
    return table.assign(c=rng.poisson(3 * table["effort"] * np.exp(0.5 * slope * x + 0.5 * error)))


def star(n_tips):
    return Tree([-1, *[0] * n_tips], [0, *[1] * n_tips], ["", *(f"t{tip}" for tip in range(n_tips))])


TREE = random_tree(120, 5)
TABLE = example(TREE)


def numbers(fit):
    return fit.to_frame()[["estimate", "se", "lower", "upper", "pvalue", "df"]]


@each_family
def test_the_estimates_and_the_score_test_are_the_dense_ones(awkward_tree, family, y):
    table = example(awkward_tree, seed=4, slope=0)
    fit = cladence.pglm(f"{y} ~ z + x + offset(log(effort))", awkward_tree, table, family)
    dense = Dense(fit)
    np.testing.assert_allclose(fit.params, dense.solve(dense.design, dense.shares)[0], atol=1e-5)
    pvalue = dense.pvalue((fit.response_changes - 1) ** 2 if family == "binomial" else np.inf)
    assert pvalue > 0.05
    assert fit.pvalues["x"] == pytest.approx(pvalue, rel=1e-3)


@each_family
def test_a_real_effect_has_the_verdict_of_the_score_test(family, y):
    fit = cladence.pglm(f"{y} ~ z + x", TREE, example(TREE, slope=2), family)
    assert max(fit.pvalues["x"], Dense(fit).pvalue(np.inf)) < 0.05
    assert fit.params["x"] == pytest.approx(2 if family == "binomial" else 1, rel=0.35)


@each_family
def test_independent_species_give_the_ordinary_regression(family, y):
    tree, rng = star(3000), np.random.default_rng(1)
    x = rng.normal(size=3000)
    table = pd.DataFrame({"x": x, "b": rng.random(3000) < special.expit(x - 1)}, tree.tip_index)
    table["c"] = rng.poisson(np.exp(x - 1))
    fit = cladence.pglm(f"{y} ~ x", tree, table, family)
    np.testing.assert_allclose(fit.params, [-1, 1], atol=0.1)
    assert fit.bse["x"] < 0.06


@each_family
def test_nothing_depends_on_units_or_order(family, y):
    expected = cladence.pglm(f"{y} ~ x + g", TREE, TABLE, family)
    tree = shuffled(TREE.with_lengths(TREE.lengths * 1e5), 1)
    table = TABLE.sample(frac=1, random_state=1).assign(x=lambda table: 1000 + table["x"] / 50)
    fit = cladence.pglm(f"{y} ~ x + g", tree, table, family)
    np.testing.assert_allclose(fit.conf_int().iloc[1:].T / [50, 1, 1], expected.conf_int().iloc[1:].T, 1e-4)
    np.testing.assert_allclose(fit.term_table(), expected.term_table(), 1e-4)


@each_family
def test_a_term_and_its_contrasts_do_not_depend_on_the_coding(family, y):
    first, *others = (
        cladence.pglm(f"{y} ~ {g} + x", TREE, TABLE, family) for g in ("g", "relevel(g, 'c')", "0 + g")
    )
    np.testing.assert_allclose(others[0].term_table(), first.term_table(), 1e-4)
    for fit in others:
        np.testing.assert_allclose(*(sorted(each.contrasts("g")["pvalue"]) for each in (fit, first)), 1e-3)
    assert first.contrasts("g")["pvalue"]["b - a"] == pytest.approx(first.pvalues["g[T.b]"], rel=1e-5)


@pytest.mark.parametrize(
    ("column", "sign"),
    [
        (TABLE["b"] == 1, 1),
        (TABLE["b"] + 1.0, 1),
        (TABLE["b"].map({0: "no", 1: "yes"}), 1),
        (TABLE["b"].map({0: "FALSE", 1: "TRUE"}), 1),
        (TABLE["b"].map({0: "present", 1: "absent"}), -1),
    ],
)
def test_any_two_values_are_a_binary_response(column, sign):
    expected, fit = (cladence.pglm(f"{y} ~ x", TREE, TABLE.assign(y=column)) for y in "by")
    np.testing.assert_allclose(sign * fit.params, expected.params, 1e-6)
    np.testing.assert_allclose(fit.pvalues, expected.pvalues, 1e-5)
    assert f"odds are those of {fit.states[1]} " in fit.summary()


def test_the_reference_state_can_be_chosen():
    table = TABLE.assign(y=TABLE["b"].map({0: "present", 1: "absent"}))
    assert cladence.pglm("relevel(y, 'present') ~ x", TREE, table).states == ("present", "absent")


@each_family
@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
def test_one_answer_everywhere(family, y, level):
    fit = cladence.pglm(f"{y} ~ x + z", TREE, TABLE, family, level=level)
    limits, ratios, document = fit.conf_int(), fit.ratios(), json.loads(json.dumps(fit.to_dict()))
    assert ((limits["lower"] * limits["upper"] > 0) == (fit.pvalues < 1 - level)).all()
    np.testing.assert_allclose(np.log(ratios.iloc[:, :3]), fit.to_frame()[["estimate", *limits]].iloc[1:])
    np.testing.assert_allclose(np.diag(fit.cov_params()), fit.bse**2)
    assert document["findings"][1]["pvalue"] == document["ratios"][0]["pvalue"] == fit.pvalues["x"]
    assert fit.slopes(predictor="x")["pvalue"].item() == pytest.approx(fit.pvalues["x"], rel=1e-5)
    assert f"{fit.kind.ratio} for each unit is {ratios.iloc[0, 0]:.3g} " in fit.summary()


def test_an_offset_is_a_coefficient_fixed_at_one():
    plain, doubled = (
        cladence.pglm(f"c ~ x + offset(log({k} * effort))", TREE, TABLE, "poisson") for k in (1, 2)
    )
    np.testing.assert_allclose(plain.params - doubled.params, [np.log(2), 0], atol=1e-6)
    np.testing.assert_allclose(plain.fittedvalues, doubled.fittedvalues, 1e-6)
    line = plain.predict_at(pd.DataFrame({"x": 0, "effort": [1, 3]}))
    np.testing.assert_allclose(line["fitted"], np.exp(plain.params["Intercept"]) * np.array([1, 3]))
    np.testing.assert_allclose(line.iloc[1], 3 * line.iloc[0])


def test_overdispersion_widens_the_interval():
    rng, mean = np.random.default_rng(2), 8 * np.exp(TABLE["x"])
    table = TABLE.assign(even=rng.poisson(mean), wide=rng.poisson(mean * rng.exponential(size=120)))
    even, wide = (cladence.pglm(f"{y} ~ x", TREE, table, "poisson") for y in ("even", "wide"))
    assert even.dispersion < 1.5 < 5 < wide.dispersion
    assert wide.bse["x"] > 1.5 * even.bse["x"]
    assert even.equations.excess == 0 < wide.equations.excess


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("x > 0 ~ x", "binomial"),
        ("g == 'b' ~ I(g == 'b')", "binomial"),
        ("b * (g != 'b') ~ I(g == 'b')", "binomial"),
        ("c * (g != 'b') ~ I(g == 'b')", "poisson"),
    ],
)
def test_separation_gives_a_finite_estimate_and_a_test(formula, family):
    fit = cladence.pglm(formula, TREE, TABLE, family)
    assert fit.separated and "The predictors separate" in fit.summary()
    assert np.isfinite(numbers(fit)).all(axis=None)
    assert fit.pvalues.iloc[1] < 0.005
    assert not cladence.pglm(f"{FAMILIES[family]} ~ x + g", TREE, TABLE, family).separated


def test_male_care_is_found_only_in_fishes_that_spawn_in_pairs():
    fit = cladence.pglm("male_care ~ spawning_mode", *reference_data("models/bonyfish"))
    assert fit.separated
    assert 1 < fit.params.iloc[1] < 10 and fit.pvalues.iloc[1] < 0.05


def test_a_few_species_that_agree_by_chance_are_no_evidence():
    few = TABLE.index[TABLE["b"] == 0][::20][:3]
    assert cladence.pglm("b ~ few", TREE, TABLE.assign(few=TABLE.index.isin(few))).pvalues["few"] > 0.05


def test_a_response_that_changed_once_has_no_test():
    fit = cladence.pglm("group ~ log_skull_length", *reference_data("primates"))
    assert (fit.response_changes, fit.pvalues.iloc[1]) == (1, 1)
    assert np.isinf(fit.conf_int().iloc[1]).all()
    assert "changes only once" in fit.summary()


@pytest.mark.filterwarnings("ignore::cladence.DataNote")
@each_family
def test_predictions_are_the_dense_ones(family, y):
    hidden = TABLE.index[5::30]
    fit = cladence.pglm(f"{y} ~ x", TREE, TABLE.assign(**{y: TABLE[y].drop(hidden)}), family)
    found, equations = fit.predict().loc[hidden], fit.equations
    working, names = equations.working(fit.linear), fit.data.tree.tip_index
    shared = brownian_covariance(TREE) * equations.share / fit.data.tree.height
    shared = pd.DataFrame(shared, TREE.tip_index, TREE.tip_index)
    residuals = working.response - equations.design @ fit.params.to_numpy()
    covariance = shared.loc[names, names] + np.diag(equations.noise(working, equations.share))
    expected = shared.loc[hidden, names] @ np.linalg.solve(covariance, residuals)
    line = fit.predict_at(TABLE.loc[hidden])["fitted"]
    np.testing.assert_allclose(found["fitted"], line)
    if family == "binomial":
        np.testing.assert_allclose(found["predicted"], line + line * (1 - line) * expected)
    else:
        # The mean of a log-normal lies a little above its median.
        assert (found["predicted"] / (line * np.exp(expected))).between(1, 1.2).all()
        assert TABLE.loc[hidden, y].between(found["lower"], found["upper"]).all()


def test_the_figure_draws_the_curve_that_is_reported():
    fit = cladence.pglm("b ~ x", TREE, TABLE)
    x, curve = fit.plot().axes[0].lines[-1].get_data()
    np.testing.assert_allclose(curve, fit.predict_at(pd.DataFrame({"x": x}))["fitted"])


@each_family
def test_identical_trees_pool_to_the_answer_on_one(family, y):
    pooled = cladence.across_trees(cladence.pglm, [TREE] * 3, f"{y} ~ x", TABLE, family, workers=1).to_frame()
    expected = numbers(cladence.pglm(f"{y} ~ x", TREE, TABLE, family))
    np.testing.assert_allclose(pooled[expected.columns], expected, 1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("g ~ x", {}, "two states, but g has 3"),
        ("c ~ x", {}, "--family poisson"),
        ("x > 100 ~ z", {}, "is constant"),
        ("0 * c ~ z", {"family": "poisson"}, "is constant"),
        ("x ~ z", {"family": "poisson"}, "whole numbers"),
        ("c - 5 ~ z", {"family": "poisson"}, "whole numbers"),
        ("b ~ x + I(2 * x)", {}, "collinear"),
        ("b ~ x", {"family": "gamma"}, "family must be one of"),
        ("c ~ x", {"family": "poisson", "method": "logistic_MPLE"}, "not for counts"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises(InputError, match=message):
        cladence.pglm(formula, TREE, TABLE, **options)


@pytest.mark.parametrize("response", ["b", "x > 0", "word"])
def test_pgls_points_here(response):
    with pytest.raises(InputError, match="Use pglm"):
        cladence.pgls(f"{response} ~ z", TREE, TABLE.assign(word=TABLE["b"].map({0: "no", 1: "yes"})))


def test_the_solver_settles_a_swing_and_admits_failure():
    assert fixed_point(lambda x: 4 - 3 * x, np.zeros(1), 1e-10) == pytest.approx(1)
    assert fixed_point(lambda x: x + 1 + x**2, np.zeros(1), 1e-10) is None


@pytest.fixture
def files(tmp_path):
    (tmp_path / "tree.nwk").write_text(TREE.to_newick())
    TABLE.assign(c=TABLE["c"].iloc[2:]).rename_axis("species").to_csv(tmp_path / "traits.csv")
    return tmp_path / "tree.nwk", tmp_path / "traits.csv"


def test_the_command_prints_what_the_library_finds(cli, files):
    document = json.loads(cli("pglm", *files, "b ~ x", "--json").out)
    assert document["pvalues"] == pytest.approx(cladence.pglm("b ~ x", TREE, TABLE).pvalues.to_dict())
    assert "one row for each species" in cli("pglm", *files, "b ~ x", "--individuals").err


def test_the_command_saves_further_tables(cli, files, tmp_path):
    options = "--family", "poisson", "--contrasts", "g", "--slopes-by", "g", "--at", "x=1,g=a", "--predict"
    assert cli("pglm", *files, "c ~ x * g", *options, "--out", tmp_path / "out").status == 0
    read = {path.stem: pd.read_csv(path) for path in (tmp_path / "out").glob("*.csv")}
    assert [len(read[name]) for name in ("contrasts", "slopes", "line", "predictions")] == [3, 3, 1, 2]
    np.testing.assert_allclose(read["contrasts"]["rate_ratio"], np.exp(read["contrasts"]["estimate"]), 1e-5)
    assert "Breslow" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_the_command_pools_a_sample_of_trees(cli, files):
    other = TREE.with_lengths(TREE.lengths**0.5)
    files[0].write_text(f"{TREE.to_newick()}\n{other.to_newick()}\n")
    done = cli("pglm", *files, "b ~ x", "--workers", 1)
    assert done.status == 0 and "in log odds" in done.out


def test_one_species_among_thousands_decides_whether_states_are_separated():
    x = np.linspace(-1, 1, 5000)
    design, y = np.column_stack((np.ones(5000), x)), (x > 0.3).astype(float)
    assert is_separated(design, y, True) and not is_separated(design, y, False)
    y[3200] = 1
    assert not is_separated(design, y, True)
    assert is_separated(np.column_stack((design, x == -1)), y, True)
