from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cladence import InputError, across_trees, ancestral_states, signal, simulate_tree
from tests.regression import dense
from tests.support import brownian_covariance, brownian_trait, path_matrix, random_tree, shuffled


def dense_k(c, y):
    n, fit = len(y), dense.gls(c, np.ones((len(y), 1)), y)
    return ((y - fit.beta) ** 2).sum() / fit.squares / ((np.trace(c) - n * fit.unscaled.item()) / (n - 1))


def test_k_matches_its_definition(awkward_tree):
    y = brownian_trait(awkward_tree, 1, noise=0.5)
    c = brownian_covariance(awkward_tree.without_single_children())
    assert signal(awkward_tree, y).blomberg_k == pytest.approx(dense_k(c, y.to_numpy()))


def test_the_permutation_test_approaches_the_exact_one():
    tree = random_tree(6, 2)
    y, c = brownian_trait(tree, 4, noise=0.5), brownian_covariance(tree)
    every = np.array([dense_k(c, np.array(values)) for values in permutations(y)])
    assert signal(tree, y, permutations=40_000).k_pvalue == pytest.approx(
        np.mean(every >= every[0]), abs=0.008
    )


def test_units_and_orders_change_nothing():
    tree = random_tree(30, 3)
    y = brownian_trait(tree, 2, noise=2.5)
    other = signal(shuffled(tree.with_lengths(tree.lengths * 1e-4), 1), (5e4 - 70 * y).iloc[::-1], seed=5)
    assert_allclose(other.to_frame(), signal(tree, y, seed=5).to_frame(), atol=1e-5)


def test_a_star_tree_has_no_signal_to_find():
    tree = simulate_tree("star", 12)
    found = signal(tree, brownian_trait(tree, 0))
    assert (found.blomberg_k, found.k_pvalue, found.lambda_pvalue) == (pytest.approx(1), 1, 1)


def test_ancestors_are_kriged(awkward_tree):
    tree, y = awkward_tree, brownian_trait(awkward_tree, 3)
    paths = path_matrix(tree)
    v, values = (paths * tree.lengths) @ paths.T, np.zeros(tree.n_nodes)
    values[tree.tips] = y
    nodes = np.flatnonzero(~tree.is_tip)
    expected = np.array(
        [dense.krige(v, np.ones((tree.n_nodes, 1)), values, tree.tips, node) for node in nodes]
    )
    found = ancestral_states(tree, y, noise=0)
    assert_allclose(np.column_stack((found.states, found.variances)), expected, atol=1e-10)
    assert list(found.to_frame().index) == list(tree.keys[nodes])


@pytest.mark.parametrize(
    ("options", "message"), [({"permutations": -1}, "permutations"), ({"seed": -1}, "seed")]
)
def test_bad_options_are_refused(options, message):
    tree = random_tree(8, 1)
    with pytest.raises(InputError, match=message):
        signal(tree, pd.Series(range(8), tree.tip_names), **options)


def test_pooled_ancestors_give_the_root():
    trees = [random_tree(20, seed) for seed in range(3)]
    y = brownian_trait(trees[0], 1, noise=0.3)
    roots = pd.DataFrame([ancestral_states(tree, y).to_frame().iloc[0] for tree in trees])
    pooled = across_trees(ancestral_states, trees, y, workers=1)
    assert_allclose(pooled.per_tree[["root", "root_lower", "root_upper"]], roots[["state", "lower", "upper"]])
    assert pooled.statistics.loc["root", "median"] == pytest.approx(roots["state"].median())
    assert "\nThe value at the root " in pooled.summary()
    se = np.sqrt(np.mean(roots["se"] ** 2) + 4 / 3 * roots["state"].var())
    assert_allclose(pooled.clades.iloc[0][["state", "state_se"]], [roots["state"].mean(), se])


def test_the_summary_table_and_findings_agree():
    tree = random_tree(30, 3)
    found = signal(tree, brownian_trait(tree, 2, noise=0.5), permutations=99, level=0.9)
    findings, table = {each.name: each for each in found.findings()}, found.to_frame()
    pagel, k = findings["pagel_lambda"], findings["blomberg_k"]
    assert [pagel.value, *pagel.interval, findings["lambda_pvalue"].pvalue] == table.iloc[0].tolist()
    assert [k.value, findings["k_pvalue"].pvalue] == table.iloc[1].dropna().tolist()
    assert all(each.text(0.9) in found.summary() for each in findings.values())
