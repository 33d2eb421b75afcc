"""The passes over the tree, against the same algebra on dense matrices."""

import numpy as np
import pytest
from scipy import integrate, stats

from cladence.dating.bounds import truncated_normal
from cladence.dating.clock import weigh
from cladence.dating.gaussian import Gaussian, Workspace
from cladence.dating.passes import AGE, CHANGES, DURATION, RATE_STEP, SPLITS, Shape
from cladence.dating.root import _most_clocklike
from tests.support import path_matrix, random_tree


def dense_rows(tree, durations):
    """The six quantities as rows on the unknowns: internal ages, and every node's two log rates."""
    n, inner = tree.n_nodes, np.flatnonzero(~tree.is_tip)
    unknowns = np.eye(len(inner) + 2 * n)
    age, (rate, split) = np.zeros((n, len(unknowns))), np.split(unknowns[len(inner) :], 2)
    age[inner] = unknowns[: len(inner)]
    up_age, up_rate, up_split = (np.r_[0 * each[:1], each[tree.parent[1:]]] for each in (age, rate, split))
    duration = (up_age - age) / durations[:, None]
    changes = duration + (rate + up_rate) / 2
    return np.array([age, duration, changes, duration + up_split, rate - up_rate, split - up_split])


@pytest.fixture
def twins(awkward_tree):
    tree, rng = awkward_tree.without_single_children(), np.random.default_rng(1)
    durations, weights = rng.lognormal(size=tree.n_nodes), rng.lognormal(size=(6, tree.n_nodes))
    weights[DURATION], weights[1:, 0] = 0, 0
    pair = np.flatnonzero(tree.parent == 0)[:2]
    shares = np.array([0.3, 0.7])
    space = Workspace(tree.n_nodes)
    space.weights[:] = weights
    rows = dense_rows(tree, durations)
    pooled = rows.copy()
    pooled[CHANGES, pair] = shares @ rows[CHANGES, pair]
    covariance = np.linalg.inv(np.einsum("qni,qn,qnj->ij", pooled, weights, pooled, optimize=True))
    return (
        Gaussian(Shape(tree.levels, tree.is_tip, durations), space, pair, shares),
        rows,
        pooled,
        covariance,
    )


def test_changes_and_volume_match_the_dense_ones(twins):
    gaussian, rows, pooled, covariance = twins
    forces = np.random.default_rng(2).normal(size=rows.shape[:2])
    expected = pooled @ covariance @ np.einsum("qni,qn->i", rows, forces)
    assert gaussian.solve(forces) == pytest.approx(expected, abs=1e-8)
    assert gaussian.log_volume() == pytest.approx(np.linalg.slogdet(covariance)[1] / 2)


def test_covariances_match_the_dense_ones(twins):
    gaussian, rows, pooled, covariance = twins
    shared = rows[DURATION].copy()
    shared[gaussian.pair] = gaussian.shares @ shared[gaussian.pair]
    pairs = [(pooled[row], pooled[row]) for row in (AGE, DURATION, CHANGES, RATE_STEP)]
    pairs += [(shared, pooled[CHANGES]), (rows[DURATION], rows[SPLITS])]
    expected = [((one @ covariance) * other).sum(axis=1) for one, other in pairs]
    assert np.array(gaussian.covariances()) == pytest.approx(np.array(expected), abs=1e-8)


def test_draws_have_the_dense_covariance(twins):
    gaussian, rows, _, covariance = twins
    rng, inner = np.random.default_rng(3), rows[AGE].any(axis=1)
    drawn = np.array([gaussian.draw(rng)[AGE, inner] for _ in range(2000)])
    expected = rows[AGE, inner] @ covariance @ rows[AGE, inner].T
    scales = np.outer(*[np.sqrt(np.diag(expected))] * 2)
    assert np.cov(drawn.T) / scales == pytest.approx(expected / scales, abs=0.12)


@pytest.mark.parametrize(
    ("low", "high"), [(-1, 2), (0.5, np.inf), (-np.inf, -3), (12, 13), (-0.01, 0.01), (60, np.inf)]
)
def test_truncated_moments_match_scipy(low, high):
    found = truncated_normal(*np.array([[5.0], [2], [5 + 2 * low], [5 + 2 * high]]))
    assert np.ravel(found) == pytest.approx(stats.truncnorm(low, high, 5, 2).stats(), rel=1e-4)


@pytest.mark.parametrize("count", [0, 1, 4, 60])
def test_a_branch_score_is_close_to_that_of_the_poisson_lognormal(count):
    def log_likelihood(median):
        def density(own):
            return stats.poisson.pmf(count, median * np.exp(own)) * stats.norm.pdf(own, 0, 0.5)

        return np.log(integrate.quad(density, -5, 5, points=[0, 2], epsabs=0)[0])

    exact = (log_likelihood(5 * np.exp(1e-4)) - log_likelihood(5)) / 1e-4
    evidence = weigh(np.full(2, float(count)), np.full(2, 5.0), np.full(2, 0.25), np.array([1]))
    assert evidence.score[1] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("dated", [False, True])
def test_the_most_clocklike_branch_is_that_of_a_plain_search(dated):
    tree = random_tree(30, 5, most_children=3)
    ages = dated * (tree.height - tree.depths[tree.tips] + np.random.default_rng(0).normal(0, 0.3, 30))
    paths = path_matrix(tree)

    def scatter(node, share):
        way = paths[node] - (1 - share) * np.eye(tree.n_nodes)[node]
        distances = np.abs(paths[tree.tips] - way) @ tree.lengths
        slope = min(np.polyfit(ages, distances, 1)[0], 0) if dated else 0
        return np.var(distances - slope * ages)

    least = [
        min(scatter(node, share) for share in (0.1, 0.3, 0.5, 0.7, 0.9)) for node in range(1, tree.n_nodes)
    ]
    assert _most_clocklike(tree, ages) == 1 + np.argmin(least)
