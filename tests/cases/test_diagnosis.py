"""What `check` knows of a trait, every analysis knows."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import cladence
from cladence import DataNote, InputError, Tree
from cladence.data.diagnosis import NOISE_RATIOS, STUDENT_FREEDOM, log_scale_gain
from cladence.figures.layout import time_axis
from tests.support import brownian_covariance, brownian_trait, path_matrix, reference_data, shuffled

CASES = Path(__file__).parent / "diagnosis"
TREE = cladence.simulate_tree("pure-birth", 60, seed=3)
Y = brownian_trait(TREE, 1).rename("y")
Y /= Y.std()
CONTINUOUS = [
    cladence.ancestral_states,
    cladence.study_rates,
    cladence.rate_arma,
    cladence.evolving_rates,
    cladence.rate_shifts,
    lambda tree, y: cladence.rate_shifts(tree, y, states=(Y > 0).map(str)),
]


def case(name, column, tree_file="tree.nwk"):
    tree = cladence.read_tree(CASES / name / tree_file)
    return tree, cladence.read_traits(CASES / name / "traits.csv", tree)[column]


def files(name):
    return CASES / name / "tree.nwk", CASES / name / "traits.csv"


def findings(tree, y):
    return dict(cladence.check(tree, y).remarks)


def first_sentence(result):
    return result.summary().split(". ")[0]


@pytest.mark.parametrize("command", ["rates", "shifts"])
def test_commands_refuse_a_binary_trait(cli, command):
    done = cli(command, *files("discrete-trait"), "--trait", "winged")
    assert done.status != 0
    assert "logistic regression" in done.err


def test_a_run_over_all_traits_leaves_a_binary_one_out(cli):
    done = cli("shifts", *files("discrete-trait"), "--all-traits")
    assert done.status == 0
    assert "winged has only two values" in done.err


@pytest.mark.parametrize("analyse", CONTINUOUS)
@pytest.mark.parametrize(
    "binary", [Y > 0, 1 + (Y > 0), np.log(2.5 + (Y > 0))], ids=["flags", "codes", "logged"]
)
def test_two_values_are_refused_in_the_words_of_check(analyse, binary):
    with pytest.raises(InputError) as refusal:
        analyse(TREE, binary)
    assert str(refusal.value) == findings(TREE, binary.astype(float))["discrete traits"]


def test_pairs_with_a_binary_trait_take_it_as_discrete():
    table = pd.DataFrame({"y": Y, "x": brownian_trait(TREE, 2), "flag": 1.0 * (Y > 0)})
    assert cladence.correlate_all(TREE, table).table["n_discrete"].sum() == 2


def test_ridge_fits_two_numbers_as_two_categories():
    with pytest.warns(DataNote, match="fitted as categories"):
        numbers = cladence.ridge(TREE, 1.0 * (Y > 0))
    assert_allclose(numbers.rates, cladence.ridge(TREE, (Y > 0).map(str)).rates)
    assert numbers.rates_se.isna().all()


@pytest.mark.parametrize("analyse", [cladence.signal, cladence.rate_shifts, cladence.ridge])
def test_a_few_codes_are_noted_and_many_counts_are_not(analyse):
    with pytest.warns(DataNote, match="whole numbers -1, 0, 1"):
        analyse(TREE, Y.round().clip(-1, 1))
    with warnings.catch_warnings(action="error", category=DataNote):
        analyse(TREE, (10 * Y).round() + 1000)


def test_the_log_of_mass_has_one_rate_and_the_first_sentence_says_so():
    tree, mass = case("unlogged-trait", "mass")
    study = cladence.study_rates(tree, mass)
    assert first_sentence(study).startswith(
        "mass fits decisively better on the log scale, where there is no evidence that its speed varies "
        "(p = 0.52) or is inherited (p = 1)"
    )
    assert study.to_dict()["on_log_scale"]["speed"]["inheritance_test"]["pvalue"] == 1
    assert "Jacobian" in study.methods()
    assert "logs" in findings(tree, mass)


@pytest.mark.parametrize("options", [{}, {"states": (Y > 0).map(str)}, {"noise": 0}])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_the_verdict_on_the_log_scale_is_that_of_the_logged_trait(options, unit):
    found = cladence.rate_shifts(TREE, unit * np.exp(2 * Y), **options)
    logged = cladence.rate_shifts(TREE, 2 * Y, **options)
    assert found.on_log_scale.pvalue == pytest.approx(logged.pvalue, rel=1e-3)
    assert found.on_log_scale.brief_verdict() in first_sentence(found)
    assert logged.on_log_scale is None


def test_a_positive_brownian_trait_is_left_alone():
    assert cladence.evolving_rates(TREE, Y - Y.min() + 0.5).on_log_scale is None


def test_a_pooled_result_opens_with_the_log_scale():
    size = np.exp(2 * Y)
    pooled = cladence.across_trees(cladence.rate_shifts, [TREE, TREE], size, workers=1)
    assert "fits decisively better on the log scale" in first_sentence(pooled)
    first_answer = pooled.findings()[0]
    assert first_answer.name.startswith("on the log scale")
    assert f"p = {cladence.rate_shifts(TREE, Y).pvalue:.2g}" == first_answer.text(0.95)
    assert first_answer.text(0.95) in pooled.summary().split("\n\n")[1]


def test_check_judges_the_scale_on_the_species_that_have_a_value():
    size = np.exp(2 * Y)
    table = pd.DataFrame({"plain": Y + 10, "size": size, "gappy": size.iloc[10:]})
    advice = [
        sentence.split()[0] for topic, sentence in cladence.check(TREE, table).remarks if topic == "logs"
    ]
    assert advice == ["size", "gappy"]


def test_the_gain_of_a_log_matches_dense_algebra():
    tree = Tree.from_newick("((a:.4,b:.4):.6,(c:.7,d:.7):.3);")
    y, pairs = (
        np.array([1.0, 3.0, 40.0, 90.0]),
        np.array([[1, -1, 0, 0], [0, 0, 1, -1], [0.5, 0.5, -0.5, -0.5]]),
    )

    def llf(values):
        fits = []
        for ratio in NOISE_RATIOS:
            sd = np.sqrt(np.diag(pairs @ (brownian_covariance(tree) + ratio * np.eye(4)) @ pairs.T))
            contrasts = pairs @ values / sd
            fits.append((np.log(sd).sum() + 1.5 * np.log(contrasts @ contrasts), sd))
        sd = min(fits, key=lambda fit: fit[0])[1]
        return -optimize.minimize_scalar(
            lambda x: -stats.t.logpdf(pairs @ values, STUDENT_FREEDOM, scale=sd * np.exp(x)).sum()
        ).fun

    expected = llf(np.log(y)) - 3 * np.log(y).mean() - llf(y)
    assert log_scale_gain(tree, tree.tips, y[:, None]) == pytest.approx([expected], abs=1e-3)


def test_nearly_identical_sisters_ruin_neither_k_nor_the_ancestors():
    (tree, z), (original, _) = case("near-zero-sisters", "z"), case("near-zero-sisters", "z", "original.nwk")
    found = cladence.signal(tree, z)
    assert found.close_relatives == (("Sameru_ruzolas", "Zodime_vinirus"),)
    assert (found.blomberg_k, found.k_pvalue) == (pytest.approx(0.743, abs=0.03), 0.001)
    assert found.unmerged_k == pytest.approx(6.27e-5, rel=1e-3)
    assert findings(tree, z)["close relatives"] in found.summary()
    assert cladence.signal(original, z).blomberg_k == pytest.approx(0.743, abs=5e-4)
    states, wanted = cladence.ancestral_states(tree, z), cladence.ancestral_states(original, z, noise=0)
    assert_allclose(states.states, wanted.states, atol=0.1)
    assert_allclose(states.to_frame().iloc[0], wanted.to_frame().iloc[0], atol=0.1)


@pytest.mark.parametrize(
    "graft",
    ["(A:1e-7,B:1e-7)", "((A:1e-7,B:1e-7):1e-7,C:2e-7)", "(A:0,B:1e-8,C:1e-8)"],
    ids=["pair", "nested", "fan"],
)
@pytest.mark.parametrize("n_grafts", [1, 20])
def test_k_is_that_of_the_means_of_coincident_tips(graft, n_grafts):
    text, y = TREE.to_newick(), Y.copy()
    offsets = {"A": -0.2, "B": 0.2} | ({"C": 0.0} if "C" in graft else {})
    for name in TREE.tip_names[:n_grafts]:
        clade = graft.translate({ord(letter): f"{name}{letter}" for letter in offsets})
        text = text.replace(f"({name}:", f"({clade}:").replace(f",{name}:", f",{clade}:")
        y = pd.concat([y.drop(name), pd.Series(offsets).add_prefix(name) + y[name]])
    found = cladence.signal(shuffled(Tree.from_newick(text), 1), y, permutations=99)
    assert len(found.close_relatives) == n_grafts
    assert found.blomberg_k == pytest.approx(cladence.signal(TREE, Y).blomberg_k, rel=1e-4)
    assert found.k_pvalue == 0.01


@pytest.mark.parametrize("noise", [None, 0.1])
def test_noisy_ancestors_are_kriged(noise):
    y = Y + np.random.default_rng(0).normal(0, 0.4, len(Y))
    found, paths = cladence.ancestral_states(TREE, y, noise=noise), path_matrix(TREE)
    v = found.sigma2 * (paths * TREE.lengths) @ paths.T
    inverse = np.linalg.inv(v[np.ix_(TREE.tips, TREE.tips)] + found.noise * np.eye(len(y)))
    root = inverse.sum(axis=0) @ y / inverse.sum()
    assert found.noise > 0.05
    assert_allclose(found.node_means, root + v[:, TREE.tips] @ inverse @ (y - root), atol=1e-6)


def test_the_node_called_the_root_is_the_root():
    tree, x = case("root-moves", "x")
    found = cladence.ancestral_states(tree, x)
    assert (found.tree.height, found.states.index[0]) == (pytest.approx(50), tree.keys[0])
    assert_allclose(found.to_frame().iloc[0][["state", "lower", "upper"]], [-0.586, -2.083, 0.911], atol=5e-4)
    assert "common ancestor" in found.summary()


@pytest.mark.parametrize("others", ["(e:1,f:1):3", "e:4,f:4"])
def test_the_root_gains_the_variance_of_the_stem(others):
    inner, y = "((a:1,b:1):1,(c:1.5,d:1.5):0.5)", pd.Series({"a": 1.0, "b": 1.5, "c": 3.0, "d": 4.5})
    whole = cladence.ancestral_states(Tree.from_newick(f"({inner}:2,{others})top;"), y, noise=0)
    part = cladence.ancestral_states(Tree.from_newick(f"{inner};"), y, noise=0)
    assert whole.variances["top"] == pytest.approx(part.variances.iloc[0] + 2 * part.sigma2)


def test_ridge_fixes_the_real_root_and_calls_no_other_node_so():
    tree, x = case("root-moves", "x")
    assert "root value" not in cladence.ridge(tree, x).summary()
    fixed = cladence.ridge(tree, x, root=5)
    assert (fixed.tree.height, fixed.root_moved) == (pytest.approx(50), False)
    assert fixed.ancestors[tree.keys[0]] == pytest.approx(5)


def slow_and_noisy():
    """A trait that is noise alone in one clade of about half the species."""
    stem = int(np.abs(TREE.clade_sizes - 30).argmin())
    inside = pd.Series(TREE.tip_index.isin(TREE.clade(stem)), TREE.tip_index)
    return (3 * Y).mask(inside, 0) + np.random.default_rng(1).normal(0, 0.5, len(Y)), inside, stem


@pytest.mark.parametrize("mode", ["clade", "first state", "second state"])
def test_a_rate_that_noise_absorbs_is_not_a_number(mode):
    y, inside, stem = slow_and_noisy()
    options = {
        "clade": {"clades": [TREE.clade(stem)]},
        "first state": {"states": inside.map({True: "a", False: "b"})},
        "second state": {"states": inside.map({True: "b", False: "a"})},
    }
    found = cladence.rate_shifts(TREE, y, **options[mode])
    (row,) = json.loads(json.dumps(found.to_dict()))["comparisons"]
    assert (row["ratio"], found.regime_rates.isna().sum()) == (None, 1)
    assert found.is_faster.tolist() == [mode == "first state"]
    assert found.rates[inside.index].isna().tolist() == inside.tolist()
    assert_allclose(found.rates.dropna(), found.regime_rates.dropna().item())
    assert "cannot be told from zero" in found.summary()
    assert "nan" not in found.summary().lower()
    assert "not coloured" in found.figures()["shifts"].get_suptitle()


def test_a_trait_of_pure_noise_has_no_rate():
    y = pd.Series(np.resize([-1.0, 1.0], len(Y)) + np.linspace(0, 0.01, len(Y)), Y.index)
    for analyse in cladence.ancestral_states, cladence.evolving_rates, cladence.rate_shifts:
        assert "too small to tell from tip noise" in analyse(TREE, y).summary()


def test_lengths_are_never_said_to_be_time():
    for analyse in cladence.evolving_rates, cladence.rate_shifts:
        found = analyse(TREE, Y)
        assert "per unit of branch length" in found.summary()
        assert "time" not in found.summary()
    assert time_axis(TREE, TREE.depths)[1] == "Distance from the tips"


@pytest.mark.parametrize("options", [{}, {"weighted": True}, {"constant": True}])
@pytest.mark.parametrize("unit", [1e-3, 1e20])
def test_two_step_weights_do_not_depend_on_the_trait_s_units(options, unit):
    tree, table = reference_data("primates")
    mm = table["skull_length"]
    first, second = (
        cladence.compare_rate_models(tree, y, method="two-step", **options) for y in (mm, mm * unit)
    )
    assert first.table["n"].nunique() == 1
    assert_allclose(second.weights[first.weights.index], first.weights, atol=1e-4)


@pytest.mark.parametrize("command", ["shifts", "rates", "ridge", "signal"])
@pytest.mark.parametrize("table", ["yp200.csv", "ym200.csv"])
def test_values_too_extreme_to_square_are_refused(cli, command, table):
    done = cli(command, CASES / "extremes/t40.nwk", CASES / "extremes" / table, "--trait", "y")
    assert done.status != 0
    assert "too large or too small to compute with" in done.err


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_lengths_too_extreme_to_square_are_refused(unit):
    tree = TREE.with_lengths(TREE.lengths * unit)
    for analyse in cladence.ridge, cladence.study_rates:
        with pytest.raises(InputError, match=findings(tree, Y)["units"]):
            analyse(tree, Y)


@pytest.mark.parametrize("unit", [1e-58, 1e58])
def test_values_just_within_the_limit_give_the_same_answers(unit):
    y = Y + np.random.default_rng(0).normal(0, 0.2, len(Y))
    for answer in (
        lambda y: cladence.rate_shifts(TREE, y).pvalue,
        lambda y: cladence.study_rates(TREE, y).whole.test.pvalue,
        lambda y: cladence.ridge(TREE, y).rates_se.iloc[0] / y.std(),
        lambda y: cladence.ancestral_states(TREE, y).variances.iloc[0] / y.var(),
    ):
        assert answer(y * unit) == pytest.approx(answer(y), rel=1e-3)
    assert "units" in findings(TREE, y * unit**2)


def test_a_limit_on_the_search_s_bound_is_short_and_named(cli):
    done = cli("pgls", *files("long-digits"), "y ~ x", "--model", "OUfixedRoot", "--inference=classical")
    assert "0.0145 to 1; the search's bound is 1" in done.out


@pytest.mark.parametrize(
    ("bounds", "text"), [((0.2, 0.5), "to 0.5; the search's bound is 0.5"), (None, "to 1)")]
)
def test_only_a_bound_that_could_be_moved_is_named(bounds, text):
    assert text in cladence.pgls("y ~ 1", TREE, Y.to_frame(), "lambda", bounds=bounds).summary()
