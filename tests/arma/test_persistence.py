"""`persistence`: its dense twin, its invariances, and that it gives one answer."""

import json

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import cladence
from cladence import InputError, Tree, persistence, simulate_traits, simulate_tree
from cladence.arma.half_life import untied
from cladence.engine.vector import Record, upward
from cladence.engine.vector_downward import smooth
from cladence.models.persistence import added_variance, describe, empty_branches
from tests.arma import dense
from tests.support import brownian_trait, path_matrix, reference_data, reference_folder, shuffled

TREE = simulate_tree("pure-birth", 100, seed=3)
Y = simulate_traits(TREE, "persistence", half_life=0.1, seed=1).tips["y1"]
HALVES = pd.Series(np.where(np.arange(100) < 50, "a", "b"), TREE.tip_index)
PRIMATES = [reference_folder("primates") / name for name in ("tree.nwk", "traits.csv")]


def node_covariance(tree, memory):
    """The double integral, along two paths, of a correlation that fades with the distance between points."""
    paths = path_matrix(tree)
    shared = (paths * tree.lengths) @ paths.T
    common, own = -np.expm1(-shared / memory), -np.expm1((shared - tree.depths[:, None]) / memory)
    return shared - memory * common + memory / 2 * (common * (own + own.T) + own * own.T)


@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("memory", [1e-12, 0.01, 0.3, 20.0])
def test_the_branches_give_the_covariance_of_the_integrated_rate(awkward_tree, memory, noise):
    tree, values = awkward_tree, np.random.default_rng(0).normal(size=(awkward_tree.n_nodes, 1))
    branches, every = empty_branches(tree), np.ones(tree.n_nodes)
    describe(branches, tree.lengths.copy(), memory * every, every)
    branches.noise[:] = noise
    covariance, y = node_covariance(tree, memory), values[tree.tips, 0]
    of_tips = covariance[np.ix_(tree.tips, tree.tips)] + noise * np.eye(tree.n_tips)
    found = upward(branches, values, Record(np.empty((0, 0, 0)), np.empty(0)), (0, 0))
    assert_allclose(found, dense.restricted_parts(of_tips, y), rtol=1e-6)
    precision = np.linalg.inv(of_tips)
    root = precision.sum(0) @ y / precision.sum()
    states = root + covariance[:, tree.tips] @ precision @ (y - root)
    assert_allclose(smooth(tree.parent, branches, values)[0].state[:, 0], states, atol=1e-5)


@numba.njit
def compiled_variance(length):
    return added_variance(length, 1.0)[0]


@pytest.mark.parametrize("length", [1e-9, 1e-4, 0.0201, 0.0203, 1.0, 39.0, 41.0])
def test_a_short_branch_loses_no_digits(length):
    expected = integrate.quad(lambda age: np.expm1(-age) ** 2, 0, length, epsabs=0)[0]
    assert compiled_variance(length) == pytest.approx(expected, rel=1e-10, abs=0)


def test_the_simulator_has_that_covariance():
    tree = simulate_tree("random", 6, seed=1)
    nodes = simulate_traits(tree, "persistence", half_life=0.3, variance=2, replicates=4000, seed=0).nodes
    assert_allclose(np.cov(nodes), 2 * node_covariance(tree, 0.3 / np.log(2)), atol=0.06)


def test_the_half_life_survives_thinning_and_brownian_motion_has_none():
    tree = simulate_tree("pure-birth", 2000, seed=1)
    traits = simulate_traits(tree, "persistence", half_life=0.1, seed=2)
    whole, y = persistence(tree, traits.tips["y1"]), traits.tips["y1"]
    sample = y.sample(100, random_state=0)
    thinned = persistence(tree.prune(sample.index), sample)
    assert whole.half_life == pytest.approx(0.1, rel=0.3)
    assert thinned.interval[0] < 0.1 < thinned.interval[1]
    assert thinned.pvalue < 0.01
    table, truth = whole.to_frame(), traits.rates["y1"]
    assert truth.between(table["lower"], table["upper"]).mean() == pytest.approx(0.95, abs=0.03)
    assert persistence(tree, brownian_trait(tree, 1)).interval[0] == 0


@pytest.mark.parametrize("seed", range(8))
def test_the_interval_holds_the_estimate_and_excludes_zero_just_when_the_test_rejects(seed):
    y = simulate_traits(TREE, "persistence", half_life=0.005 * seed, noise=1e-3 * (seed % 2), seed=seed).tips[
        "y1"
    ]
    fit = persistence(TREE, y, level=0.9)
    assert fit.interval[0] <= fit.half_life <= fit.interval[1]
    assert (fit.interval[0] > 0) == (fit.pvalue < 0.1) == fit.verdict().startswith("A lineage keeps")


def test_units_and_order_change_nothing_but_the_units():
    fit = persistence(TREE, Y)
    other = persistence(shuffled(TREE.with_lengths(50 * TREE.lengths), 1), (7 - 3 * Y).iloc[::-1])
    assert_allclose(
        np.r_[other.half_life, other.interval] / 50, np.r_[fit.half_life, fit.interval], rtol=0.01
    )
    assert other.statistic == pytest.approx(fit.statistic, abs=0.01)
    assert_allclose(other.rates[fit.rates.index] * 50 / -3, fit.rates, atol=0.01)


def test_sisters_with_one_value_count_once():
    tree = Tree.from_newick("((((a:1,b:2):1,c:2):1,(d:1,e:1,f:1):2):1,((g:1,h:1):1,i:2):2);")
    kept = untied(tree, np.array([1, 1, 1, 2, 1, 2, 3, 4, 3.0]))
    assert list(tree.restricted(kept).tip_names) == list("bdeghi")
    assert tree.restricted(kept).n_children.tolist().count(1) == 0
    rounded = persistence(TREE, brownian_trait(TREE, 1).round(1))
    assert rounded.pvalue > 0.05
    assert rounded.tied[0] in rounded.summary()
    assert rounded.tree.n_tips == 100 - len(rounded.tied)


def test_groups_that_differ_are_told_apart():
    fit = persistence(TREE, Y.where(HALVES == "a", brownian_trait(TREE, 2)), HALVES)
    assert fit.groups_pvalue < 0.01
    assert fit.groups.loc["a", "lower"] > fit.groups.loc["b", "half_life"]
    assert persistence(TREE, Y, HALVES).groups_pvalue > 0.05


def test_rates_leads_with_it_and_says_why_phi_differs(cli, tmp_path):
    done = cli("rates", *PRIMATES, "--trait", "log_orbit_area", "--group", "activity", "--out", tmp_path)
    tree, traits = reference_data("primates")
    fit = persistence(tree, traits["log_orbit_area"], traits["activity"])
    direction, between = fit.answers()
    assert done.out.split("\n\n")[1] == str(direction)
    assert f"{direction.verdict} {direction.size}" == fit.verdict()
    assert str(between) in done.out and between.verdict == fit.groups_verdict()
    assert "The test of φ has less power" in done.out
    document = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))
    saved = pd.read_csv(tmp_path / "persistence.csv").iloc[0]
    assert document["persistence"]["half_life"] == pytest.approx(fit.half_life) == saved["estimate"]
    assert pd.read_csv(tmp_path / "group_persistence.csv")["upper"].tolist() == pytest.approx(
        fit.groups["upper"]
    )
    assert (tmp_path / "half_life_profile.png").exists()


def test_it_pools_over_trees():
    pooled = cladence.across_trees(persistence, [TREE, shuffled(TREE, 1)], Y, workers=1)
    assert pooled.statistics.loc["half_life", "median"] == pytest.approx(
        persistence(TREE, Y).half_life, rel=0.01
    )
    assert "rate_se" in pooled.clades


def test_simulate_and_power_know_it(cli, tmp_path):
    assert (
        cli("simulate", "--model", "persistence", "--half-life", 0.2, "--out", tmp_path / "data").status == 0
    )
    options = "--half-life", 0, "--half-life", 0.2, "--replicates", 10, "--workers", 1
    done = cli("power", tmp_path / "data" / "tree.nwk", *options, "--out", tmp_path / "power")
    assert "the test of persistence reaches 80% power from half-life = 0.2" in done.out
    assert "needs a half_life" in cli("simulate", "--model", "persistence").err
    assert "either half-lives" in cli("power", "--half-life", 1, "--phi", 0.5).err


@pytest.mark.parametrize("tree", [simulate_tree("star", 30), simulate_tree("pure-birth", 8, seed=0)])
def test_a_tree_that_cannot_show_it_is_refused(tree):
    with pytest.raises(InputError, match="cannot identify a half-life"):
        persistence(tree, brownian_trait(tree, 0))


def test_the_end_of_the_search_is_not_given_as_an_estimate():
    tree = simulate_tree("pure-birth", 11, seed=1)
    fit = persistence(tree, simulate_traits(tree, "persistence", half_life=0.5, seed=1).tips["y1"])
    assert fit.half_life == fit.interval[1] == np.inf
    assert "for at least 0.0" in fit.summary()
    assert "too long to measure" in fit.summary()
    assert fit.to_dict()["half_life"] is None
    assert fit.figures()


def test_a_trend_among_fossils_and_ties_are_named_as_causes():
    tree = simulate_tree("birth-death", 40, fossils=True, seed=0)
    assert "steady trend" in persistence(tree, brownian_trait(tree, 0) + 8 * tree.depths[tree.tips]).summary()
    with pytest.raises(InputError, match="Sisters with exactly the same value"):
        persistence(TREE, Y.where(HALVES == "a", 5.0), HALVES)
