"""The discrete passes against a sum over every assignment of states, and their derivatives."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm

from cladence.engine.markov import Chain
from cladence.tree import Tree
from tests.discrete.dense import generator
from tests.support import ladder

TREE = Tree.from_newick("((a:1,b:1e-6,c:0.4):0.5,((d:0.2,e:2):1e-3):1,f:0.7);")
AT_TIPS = np.array([[0, 0, 1], [0, 1, 0], [1, 1, 1], [1, 0, 0], [0, 0.3, 0.6], [0, 1, 0]])
RATES = np.random.default_rng(1).exponential(size=(3, 3)) * (1 - np.eye(3))


def fast(tree, rates, at_tips, root="equal"):
    chain = Chain(tree, at_tips, root)
    return chain.passes(rates * chain.unit).llf, chain.marginals


def dense(tree, rates, at_tips, root):
    matrices = expm(generator(rates) * tree.lengths[:, None, None]).clip(0)
    states, nodes = np.array(list(product(range(len(root)), repeat=tree.n_nodes))), np.arange(1, tree.n_nodes)
    joint = root[states[:, 0]] * matrices[nodes, states[:, tree.parent[1:]], states[:, 1:]].prod(axis=1)
    joint *= at_tips[np.arange(tree.n_tips), states[:, tree.tips]].prod(axis=1)
    return np.log(joint.sum()), np.array([np.bincount(column, joint) for column in states.T]) / joint.sum()


@pytest.mark.parametrize(
    "rates",
    [RATES, RATES / 1000, RATES * 300, np.triu(RATES), np.eye(3, k=1)],
    ids=["unequal", "slow", "fast", "irreversible", "without eigenvectors"],
)
def test_uncertain_tips_match_enumeration(rates):
    arguments = TREE, rates, AT_TIPS, np.array([0.5, 0.2, 0.3])
    for found, expected in zip(fast(*arguments), dense(*arguments), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("is_binned", [False, True])
@pytest.mark.parametrize("root", ["equal", "fitzjohn", "stationary"])
def test_derivatives_match_differences(root, is_binned):
    chain, rates = Chain(TREE, AT_TIPS, root), 8 * RATES
    chain = chain.binned() if is_binned else chain
    by_entry = chain.passes(rates).gradient
    for i, j in np.argwhere(rates):
        step = 1e-5 * np.outer(np.eye(3)[i], np.eye(3)[j])
        slope = (chain.passes(rates + step).llf - chain.passes(rates - step).llf) / 2e-5
        assert by_entry[i, j] - by_entry[i, i] == pytest.approx(slope, abs=1e-7)


def test_the_smallest_probabilities_keep_their_digits():
    """Five steps in a row, on a branch of length t, have the chance t⁵/5!."""
    tree = Tree.from_newick("(a:1e-8,b:1e-8);")
    llf = fast(tree, np.eye(6, k=1), np.eye(6)[[0, 5]], np.eye(6)[0])[0]
    assert llf == pytest.approx(np.log(1e-40 / 120), abs=1e-6)


def test_impossible_data_have_no_likelihood():
    assert fast(TREE, np.eye(2, k=1), np.eye(2)[[0, 1, 0, 0, 0, 0]], np.array([0.0, 1.0]))[0] == -np.inf


def test_a_large_polytomy_sorted_by_state_does_not_underflow():
    star = Tree([-1] + [0] * 4001, np.ones(4002), ["", *map(str, range(4001))])
    llf, marginal = fast(star, -np.log(0.8) / 2 * (1 - np.eye(2)), np.eye(2)[[0] * 2001 + [1] * 2000])
    assert llf == pytest.approx(2000 * np.log(0.09) + np.log(0.5))
    np.testing.assert_allclose(marginal[0], [0.9, 0.1])


def test_a_deep_ladder_neither_underflows_nor_overflows():
    tree = ladder(20_000)
    llf, marginal = fast(tree, 20 * (1 - np.eye(2)), np.eye(2)[np.arange(tree.n_tips) % 2])
    assert llf == pytest.approx(tree.n_tips * np.log(0.5))
    np.testing.assert_allclose(marginal.sum(axis=1), 1)
    assert np.isfinite(
        fast(tree.with_lengths(np.ones(tree.n_nodes)), 0.9 * (1 - np.eye(2)), np.ones((20_000, 2)))[0]
    )
