"""The speed of several traits taken as one."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cladence
from cladence import DataNote, InputError
from cladence.cli import run
from cladence.speed.directions import Directions
from cladence.speed.trait import scale_trait
from tests.speed.test_dense_twins import projection
from tests.support import brownian_covariance, random_tree, shuffled
from validation import uneven

TREE, TABLE = map(str, cladence.example_files())
SIZES = ["--trait", "skull_length", "--trait", "orbit_area", "--trait", "optic_foramen_area"]


def shape(tree, size, seed=0, rates=1.0, noise=0.1):
    rng = np.random.default_rng(seed)
    values = uneven.brownian(tree, rng, (1, size), rates)[:, 0] / np.sqrt(np.arange(1, size + 1))
    return pd.DataFrame(values + noise * rng.normal(size=values.shape), tree.tip_index)


@pytest.fixture(scope="module")
def fast_clade():
    tree = cladence.simulate_tree("pure-birth", 50, seed=3)
    stem = int(np.argmin(abs(tree.clade_sizes - 13)))
    rates = np.ones((tree.n_nodes, 1))
    rates[stem : tree.clade_ends[stem]] = 6
    return tree, stem, rates


@pytest.mark.parametrize("size", [3, 70])
def test_the_passes_are_those_of_dense_algebra(awkward_tree, size):
    tree, given = awkward_tree, shape(awkward_tree, size).to_numpy()
    trait = scale_trait(tree, given, None)
    values = given / np.sqrt(given.var(axis=0).mean())
    matrix, log_det = projection(tree, trait.lengths, 0.1)
    found = trait.passes(trait.lengths, 0.1)
    assert found.deviance == pytest.approx(
        trait.dimensions * (log_det + np.trace(values.T @ matrix @ values) / size)
    )
    np.testing.assert_allclose(found.squares[tree.tips], ((matrix @ values) ** 2).mean(1) / matrix.diagonal())


def test_the_contrasts_and_their_shares_of_noise_are_those_of_dense_algebra(awkward_tree):
    tree = awkward_tree
    found = Directions.of(tree, tree.lengths, np.eye(tree.n_tips), np.full(tree.n_tips, 0.1))
    covariance = brownian_covariance(tree, tree.lengths) + 0.1 * np.eye(tree.n_tips)
    np.testing.assert_allclose(found.rows @ covariance @ found.rows.T, np.eye(tree.n_tips - 1), atol=1e-9)
    if tree.simplified().n_children.max() == 2:
        np.testing.assert_allclose(found.noise_shares, 0.1 * (found.rows**2).sum(axis=1), rtol=0.02)


def test_dimensions_are_a_ratio_of_sums_over_pairs_and_near_the_truth():
    variances = 1 / np.arange(1, 21)
    rows = np.random.default_rng(0).normal(size=(400, 20)) * np.sqrt(variances)
    products, apart = rows @ rows.T, ~np.eye(400, dtype=bool)
    found = Directions(rows, np.zeros(400)).dimensions()
    sizes = np.outer(products.diagonal(), products.diagonal())
    assert found == pytest.approx(sizes[apart].sum() / (products[apart] ** 2).sum())
    assert found == pytest.approx(variances.sum() ** 2 / (variances**2).sum(), rel=0.1)


def test_the_pairs_test_is_exact_whatever_the_covariance():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(2000, 12, 30)) * np.r_[6, np.ones(29)]
    found = np.array([Directions(each, np.zeros(12)).unevenness() for each in rows])
    assert np.mean(found > stats.chi2.isf(0.1, 1)) == pytest.approx(0.05, abs=0.015)
    assert Directions(rows[0] * np.r_[1, 30, np.ones(10)][:, None], np.zeros(12)).unevenness() > found[0]


@pytest.mark.parametrize("size", [4, 80])
def test_no_answer_changes_with_a_rotation_a_scale_or_the_order(fast_clade, size):
    tree, stem, rates = fast_clade
    table = shape(tree, size, rates=rates)
    turned = (7 * table @ stats.ortho_group.rvs(size, random_state=1) + 3).iloc[::-1]
    other = shuffled(tree.with_lengths(tree.lengths * 49), 0)
    first, second = cladence.rate_shifts(tree, table), cladence.rate_shifts(other, turned)
    assert first.shifts["n_tips"].tolist() == second.shifts["n_tips"].tolist() == [tree.clade_sizes[stem]]
    numbers = ["rate", "ratio", "lower", "upper", "pvalue"]
    np.testing.assert_allclose(first.shifts[numbers], second.shifts[numbers], rtol=2e-3)
    first, second = cladence.evolving_rates(tree, table), cladence.evolving_rates(other, turned)
    tips = list(tree.tip_names)
    np.testing.assert_allclose(first.to_frame().loc[tips], second.to_frame().loc[tips], rtol=1e-4)
    for test in "variation_test", "inheritance_test":
        assert getattr(first, test).pvalue == pytest.approx(getattr(second, test).pvalue, rel=1e-3)
        assert getattr(first, test).pvalue < 0.05


def test_polytomies_give_one_answer_in_any_order():
    tree = random_tree(40, 2, 5)
    table = shape(tree, 6)
    first, second = (cladence.evolving_rates(each, table) for each in (tree, shuffled(tree, 0)))
    assert first.dimensions == pytest.approx(second.dimensions)
    assert first.variation_test.statistic == pytest.approx(second.variation_test.statistic, rel=1e-4)


def test_copies_of_a_trait_count_once(fast_clade):
    tree, _, rates = fast_clade
    y = shape(tree, 1, rates=rates**2)[0]
    alone, copied = (
        cladence.rate_shifts(tree, each) for each in (y, pd.concat([y, -y, y], axis=1, keys=list("abc")))
    )
    assert copied.dimensions == pytest.approx(1) and len(alone.shifts)
    pd.testing.assert_frame_equal(alone.shifts, copied.shifts, rtol=1e-3)


def test_a_species_with_a_gap_is_dropped_and_a_constant_trait_is_kept(fast_clade):
    tree = fast_clade[0]
    table = shape(tree, 3).assign(baseline=0.0)
    table.iloc[0, 1] = np.nan
    with pytest.warns(DataNote, match="1 species missing a value"):
        found = cladence.evolving_rates(tree, table)
    assert (found.tree.n_tips, found.n_traits) == (49, 4)


def test_a_trait_in_other_units_is_named(fast_clade):
    table = shape(fast_clade[0], 3).set_axis(list("abc"), axis=1)
    with pytest.warns(DataNote, match="b has 100% of the variance"):
        cladence.rate_shifts(fast_clade[0], table * [1, 1000, 1])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table * 0, {}, "same values"),
        (lambda table: table.assign(wings=np.arange(50) % 2), {}, "wings"),
        (lambda table: table, {"convention": "rrphylo"}, "one trait at a time"),
        (lambda table: table.head(4), {}, "Too few species"),
    ],
)
def test_refusals(fast_clade, change, options, message):
    with pytest.raises(InputError, match=message):
        cladence.rate_shifts(fast_clade[0], change(shape(fast_clade[0], 3)), **options)


def test_unlogged_sizes_lead_with_the_log_scale(capsys):
    assert run(["shifts", TREE, TABLE, *SIZES, "--together"]) == 0
    assert "optic_foramen_area fits decisively better on the log scale" in capsys.readouterr().out


@pytest.mark.parametrize("command", [["rates"], ["shifts"], ["shifts", "--states", "activity"]])
def test_the_commands_give_what_python_does(command, capsys, tmp_path):
    options = ["--together", "--log", "--json", "--out", str(tmp_path), "--no-figures"]
    assert run([command[0], TREE, TABLE, *SIZES, *command[1:], *options]) == 0
    found, tree = json.loads(capsys.readouterr().out), cladence.read_tree(TREE)
    table = cladence.read_traits(TABLE, tree)
    y = np.log(table[SIZES[1::2]])
    if command == ["rates"]:
        expected = cladence.evolving_rates(tree, y)
        assert found["variation_test"]["pvalue"] == pytest.approx(expected.variation_test.pvalue)
    else:
        expected = cladence.rate_shifts(tree, y, states=table["activity"] if command[1:] else None)
        assert found["pvalue"] == pytest.approx(expected.pvalue)
    assert found["dimensions"] == pytest.approx(expected.dimensions)
    assert "taken as one" in (tmp_path / "report.html").read_text(encoding="utf-8")
