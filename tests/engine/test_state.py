import numpy as np
import pytest
from numpy.testing import assert_allclose

from cladence import Tree
from cladence.engine.state import Branches, Record, no_record, shapes_for, upward
from cladence.engine.state_downward import propagate, smooth
from tests.arma import dense
from tests.support import random_tree

ORDERS = [(1, 0), (0, 1), (1, 1), (2, 0), (2, 1), (2, 2), (3, 1)]


def example(tree, order):
    """Branches with two regimes, their dense rate loadings, and a value per node."""
    rng, size = np.random.default_rng(0), max(order)
    phi, theta = rng.uniform(-0.6, 0.6, (2, order[0])), rng.uniform(-0.6, 0.6, order[1])
    regime = rng.integers(2, size=tree.n_nodes)
    from_rate, from_shock = np.zeros((2, size)), np.zeros((2, size))
    from_rate[:, : order[0]], from_shock[:, : order[1]] = phi, theta
    variance = rng.uniform(0.2, 2, tree.n_nodes)
    branches = Branches(
        tree.levels, tree.lengths.copy(), variance, regime, from_rate, from_shock, shapes_for(size)
    )
    return branches, dense.rate_loadings(tree, phi, theta, regime), rng.normal(size=tree.n_nodes)


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("order", ORDERS)
def test_passes_match_dense_algebra(awkward_tree, order, noise):
    tree = awkward_tree
    branches, rates, values = example(tree, order)
    covariance = dense.tip_covariance(tree, rates, branches.variance, noise)
    up = upward(branches, values, noise, no_record())
    assert_allclose(up[:2], dense.restricted_parts(covariance, values[tree.tips]), rtol=1e-9)

    traits, down = dense.trait_loadings(tree, rates), smooth(branches, values, noise)
    data = traits[tree.tips], branches.variance, noise, values[tree.tips]
    assert_allclose(down[:2], dense.kriging(rates, np.zeros((tree.n_nodes, 1)), *data), atol=1e-8)
    assert_allclose(down[2:], dense.kriging(traits, np.ones((tree.n_nodes, 1)), *data), atol=1e-8)
    assert_allclose(propagate(branches, values), [rates @ values, traits @ values], atol=1e-10)


@pytest.mark.parametrize("order", ORDERS)
def test_local_contrasts_are_what_a_clade_adds_to_its_subclades(awkward_tree, order):
    tree = awkward_tree.simplified()
    branches, rates, values = example(tree, order)
    covariance, y = dense.tip_covariance(tree, rates, branches.variance, 0.1), values[tree.tips]

    def within(nodes):
        """The quadratic form and log determinant of the differences within some clades."""
        rows = [np.zeros((0, tree.n_tips))]
        for node in nodes:
            members = np.eye(tree.n_tips)[(tree.tips >= node) & (tree.tips < tree.clade_ends[node])]
            rows.append(members[1:] - members[0])
        differences = np.vstack(rows)
        spread = differences @ covariance @ differences.T
        return np.array(
            [differences @ y @ np.linalg.solve(spread, differences @ y), np.linalg.slogdet(spread)[1]]
        )

    splits = np.flatnonzero(~tree.is_tip)
    expected = np.array([within([node]) - within(np.flatnonzero(tree.parent == node)) for node in splits])
    record = Record(np.empty((0, 0)), np.empty(len(splits)))
    up = upward(branches, values, 0.1, record)
    assert_allclose(record.squares, expected[:, 0], atol=1e-8)
    assert_allclose(up[:2], expected.sum(0), rtol=1e-9)


@pytest.mark.parametrize("order", [(1, 0), (2, 2)])
def test_sisters_that_differ_only_by_rounding_cost_no_digits(order):
    even = random_tree(30, 3).with_lengths(np.full(59, 0.1))
    rounded = even.with_lengths(even.lengths * (1 + 2e-16 * np.random.default_rng(0).integers(-1, 2, 59)))
    results = [
        upward(example(tree, order)[0], example(tree, order)[2], 0.0, no_record()) for tree in (even, rounded)
    ]
    assert_allclose(*results, rtol=1e-11)


def test_tips_with_almost_no_variance_cost_no_digits():
    def squares(short):
        tree = Tree.from_newick(f"(((a:{short},b:{short}):1,c:1):1,(d:1,e:2):1);")
        branches, _, values = example(tree, (1, 0))
        values[tree.tips[1]] = values[tree.tips[0]]
        return upward(branches, values, 0.0, no_record()).squares

    assert squares(1e-14) == pytest.approx(squares(1e-9), rel=1e-7)
