import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearson3, skew

import cladence
from cladence import DataNote, InputError, manova
from cladence.gaussian.layout import lay_out
from cladence.joint import flips
from cladence.joint.flips import _moments, contrasts_of
from cladence.joint.wide import best_shrinkage, principal_scores
from tests.support import brownian_covariance, path_matrix, random_tree, shuffled
from validation import uneven
from validation.simulators import birth_death_tree

TREE = birth_death_tree(60, np.random.default_rng(0))


def traits(size=4, effect=0.0, kind="Brownian", seed=0, tree=TREE):
    values = uneven.simulate(tree, kind, np.random.default_rng(seed), 1, size + 2)[0]
    values[:, 2:] += effect * values[:, :1]
    return pd.DataFrame(values, tree.tip_index, ["x", "z", *(f"y{number}" for number in range(size))])


@pytest.mark.parametrize("size", [3, 20])
def test_the_moments_are_those_over_every_change_of_sign(size):
    rows = np.random.default_rng(0).standard_t(4, size=(10, size))
    statistics = ((np.array(list(product([-1, 1], repeat=10))) @ rows) ** 2).sum(axis=1)
    assert _moments(rows, (rows**2).sum(axis=1)) == pytest.approx((statistics.std(), skew(statistics)))


def dense_flip_test(tree, design, responses):
    """The default test of a design's last column, by matrices and by every change of sign."""
    paths, prior = path_matrix(tree)[tree.tips], tree.lengths / tree.height
    others, columns, variance = design[:, :-1], np.c_[design[:, -1], responses], prior

    def contrasts(variance):
        whitening = contrasts_of(
            lay_out(tree), np.r_[0, variance[np.argsort(lay_out(tree).position)]], np.eye(len(paths))
        )[0]
        assert whitening @ (paths * variance @ paths.T) @ whitening.T == pytest.approx(
            np.eye(len(paths)), abs=1e-9
        )
        slopes = np.linalg.lstsq(whitening @ others, whitening @ columns)[0]
        return columns - others @ slopes, whitening @ (columns - others @ slopes)

    residuals, rows = contrasts(variance)
    (count, size), sizes = rows.shape, np.linalg.norm(rows, axis=0)
    cosines = (rows / sizes).T @ (rows / sizes)
    worth = size**2 / max((cosines**2).sum() - size * (size - 1) / count, size)
    for _ in range(flips.STEPS):
        inverse = np.linalg.inv(paths * variance @ paths.T)
        matrix = inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
        scaled = residuals / sizes
        scale = np.trace(scaled.T @ matrix @ scaled) / (count - 1)
        evidence = worth * variance * np.diag(paths.T @ matrix @ paths)
        shown = worth * variance**2 * ((paths.T @ matrix @ scaled) ** 2).sum(axis=1) / scale
        variance = (flips.PRIOR_TRAITS * prior + shown) / (flips.PRIOR_TRAITS + evidence)
    variance[tree.tips] *= np.clip(variance[tree.tips] / prior[tree.tips] / flips.ODD, 1, flips.MOST_DISCOUNT)
    rows = contrasts(variance)[1]
    term, scaled = rows[:, 0], rows[:, 1:] / np.sqrt(np.mean(rows[:, 1:] ** 2, axis=0))
    share = best_shrinkage(principal_scores(scaled))
    kernel = (
        scaled @ np.linalg.inv((1 - share) * scaled.T @ scaled / count + share * np.eye(size - 1)) @ scaled.T
    )
    # The root's row is empty, since the intercept takes all of it.
    likeness = (kernel**2 / np.outer(kernel.diagonal(), kernel.diagonal()))[:-1, :-1].sum(axis=1) - 1
    weights = term[:-1] / np.maximum(likeness / np.median(likeness), 1)
    signs = np.array(list(product([-1, 1], repeat=count - 1))) * weights
    statistics = (signs @ kernel[:-1, :-1] * signs).sum(axis=1)
    allowance = flips.DEPENDENCE / count * ((size - 1) / 2) ** 0.5
    excess = (statistics[-1] - statistics.mean()) / statistics.std() - allowance
    return statistics[-1] / statistics.mean(), pearson3.sf(excess, skew(statistics))


@pytest.mark.parametrize("size", [3, 30])
@pytest.mark.parametrize("kind", ["Brownian", "misplaced"])
def test_the_default_test_is_its_dense_twin(size, kind):
    tree = birth_death_tree(13, np.random.default_rng(1))
    table = traits(size, 0.5, kind, tree=tree).drop(columns="z")
    found = manova("~ x", tree, table, model="BM").table.loc["x"]
    expected = dense_flip_test(tree, np.c_[np.ones(13), table["x"]], table.to_numpy()[:, 1:])
    assert (found["statistic"], found["pvalue"]) == pytest.approx(expected, rel=1e-5)


def test_the_contrasts_whiten_the_columns(awkward_tree):
    tree, layout = awkward_tree, lay_out(awkward_tree)
    columns = np.random.default_rng(0).normal(size=(tree.n_tips, 3))
    (rows, log_det), covariance = contrasts_of(layout, layout.lengths, columns), brownian_covariance(tree)
    assert rows.T @ rows == pytest.approx(columns.T @ np.linalg.solve(covariance, columns))
    assert log_det == pytest.approx(np.linalg.slogdet(covariance)[1])


@pytest.mark.parametrize(("size", "effect"), [(4, 0.6), (100, 0.2)])
def test_the_term_that_matters_is_found(size, effect):
    found = manova("~ x + z", TREE, traits(size, effect))
    assert found.pvalues["x"] < 0.01 < found.pvalues["z"]
    assert found.table.loc["x", "r_squared"] > 2 * found.table.loc["x", "by_chance"]


@pytest.mark.parametrize("phylogenetic", [False, True])
def test_principal_components_show_what_their_traits_do(phylogenetic):
    table = traits(100, 0.2)
    scores = cladence.multivariate(TREE, table.iloc[:, 2:], noise=0).pca(phylogenetic=phylogenetic).scores
    with pytest.warns(DataNote, match="like principal components"):
        found = manova("~ x + z", TREE, table, scores.add_prefix("axis "))
    assert found.pvalues.equals(manova("~ x + z", TREE, table, scores).pvalues)
    assert found.pvalues["x"] < 0.01 < found.pvalues["z"]


def test_uneven_rates_fool_the_classical_test_and_not_the_default():
    tables = [traits(kind="drift", seed=seed).drop(columns="z") for seed in range(30)]
    counts = [
        sum(manova("~ x", TREE, each, test=test).pvalues["x"] < 0.05 for each in tables)
        for test in ("robust", "Pillai")
    ]
    assert counts[0] <= 3 < 8 <= counts[1]


def test_a_factor_that_changed_once_shows_nothing():
    stem = int(np.abs(TREE.clade_sizes - 20).argmin())
    inside = uneven._within(TREE, np.array([stem]))[TREE.tips]
    table = (traits(30).drop(columns=["x", "z"]) + 5 * inside).assign(
        clade=np.where(inside[:, 0], "in", "out")
    )
    found = manova("~ clade", TREE, table)
    assert found.pvalues["clade"] > 0.05
    assert "is worth only" in found.summary()


def test_no_answer_depends_on_units_or_order():
    tree = random_tree(40, 1, most_children=4)
    table = traits(5, 0.2, tree=tree).assign(z=lambda table: np.where(table["z"] > 0, "a", "b"))
    other = table.assign(x=3 - 1e4 * table["x"], y1=1e-6 * table["y1"], z=table["z"].replace({"a": "c"}))
    second = manova("~ x + z", shuffled(tree.with_lengths(tree.lengths * 9), 0), other.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(second.table, manova("~ x + z", tree, table).table, rtol=1e-3)


def test_a_species_without_a_response_is_dropped_with_a_note():
    table = traits()
    table.iloc[3, 4] = np.nan
    with pytest.warns(DataNote, match=table.index[3]):
        assert manova("~ x", TREE, table[["x"]], table.iloc[::-1, 2:]).matching.tree.n_tips == 59


def test_what_cannot_be_tested_is_refused():
    table = traits(70)
    with pytest.raises(InputError, match="more species than responses"):
        manova("~ x", TREE, table, test="Wilks")
    with pytest.raises(InputError, match="twice is an exact function"):
        manova("~ x", TREE, table.assign(twice=2 * table["x"]))
    with pytest.raises(InputError, match="at least one predictor"):
        manova("~ 1", TREE, table)


def test_the_command_tests_the_other_columns(cli, tmp_path):
    cladence.write_tree(TREE, tmp_path / "tree.nwk")
    traits(effect=0.6).to_csv(tmp_path / "traits.csv")
    found = json.loads(
        cli(
            "manova",
            tmp_path / "tree.nwk",
            tmp_path / "traits.csv",
            "~ x + z",
            "--json",
            "--out",
            tmp_path / "out",
        ).out
    )
    assert found["responses"] == ["y0", "y1", "y2", "y3"]
    assert pd.read_csv(tmp_path / "out" / "manova.csv")["pvalue"][0] == pytest.approx(
        found["findings"][0]["pvalue"]
    )
