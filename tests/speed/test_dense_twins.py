"""The linear-time pieces against plain dense algebra."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

from cladence import Tree
from cladence.data.groups import state_probabilities
from cladence.speed import scatter, variation
from cladence.speed.evidence import weigh
from cladence.speed.field import ROOT_PRIOR_SD, Midpoints
from cladence.speed.regimes import Regimes, clade_exposure
from cladence.speed.residuals import residuals
from cladence.speed.scan import Candidates
from cladence.speed.trait import scale_trait
from tests.support import brownian_covariance, brownian_trait, ladder, path_matrix, random_tree
from validation import speed_simulators
from validation.simulators import birth_death_tree


def scaled(tree, seed=0, noise=0.4):
    return scale_trait(tree, brownian_trait(tree, seed, noise).to_numpy(), None)


def projection(tree, variance, noise):
    """The REML projection matrix, and the log determinant that goes with it."""
    covariance = brownian_covariance(tree, variance) + noise * np.eye(tree.n_tips)
    inverse = np.linalg.inv(covariance)
    log_det = np.linalg.slogdet(covariance)[1] + np.log(inverse.sum())
    return inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum(), log_det


def deviance(trait, variance, noise):
    matrix, log_det = projection(trait.tree, variance, noise)
    return log_det + trait.values[:, 0] @ matrix @ trait.values[:, 0]


def lowest(function, start):
    options = {"xatol": 1e-6, "fatol": 1e-9, "maxfev": 5000}
    return optimize.minimize(function, start, method="Nelder-Mead", options=options).fun


def test_the_constant_fit_is_the_reml_optimum(awkward_tree):
    trait = scaled(awkward_tree)
    rate, noise = trait.constant_fit
    found = deviance(trait, rate * trait.lengths, noise + 1e-12)
    assert found == pytest.approx(trait.passes(rate * trait.lengths, noise).deviance, abs=1e-5)
    assert found < lowest(lambda x: deviance(trait, np.exp(x[0]) * trait.lengths, x[1] ** 2), [0, 0.3]) + 1e-5


def test_evidence_is_the_score_and_sums_of_the_information_matrix(awkward_tree, monkeypatch):
    monkeypatch.setattr(scatter, "LEAST_LOG_VARIANCE", 0.0)
    tree, trait = awkward_tree, scaled(awkward_tree)
    variance = trait.lengths * np.random.default_rng(1).lognormal(size=tree.n_nodes)
    evidence = weigh(trait, variance, 0.05, np.zeros(tree.n_nodes - 1), 0.0)
    paths, matrix = path_matrix(tree), projection(tree, variance, 0.05)[0]
    design = (paths[tree.tips] * np.sqrt(variance))[:, 1:]
    between, scores = design.T @ matrix @ design, design.T @ matrix @ trait.values[:, 0]
    information, below = between**2 / 2, paths[1:, 1:].T
    np.testing.assert_allclose(
        evidence.steps * evidence.precision, (scores**2 - np.diag(between)) / 2, atol=1e-9
    )
    np.testing.assert_allclose(evidence.brownian_share * np.diag(between) / 2, information.sum(1), atol=1e-4)
    for found, inside in (evidence.shared_above, below), (evidence.shared_below, below - np.eye(len(below))):
        np.testing.assert_allclose(found, np.diag(inside @ information @ (1 - inside).T), atol=1e-4)


@pytest.mark.parametrize("size", [1, 3.5, 12])
@pytest.mark.parametrize("spread", [0.3, 1.0, 2.0])
def test_changes_have_the_scores_and_information_of_students_t(spread, size):
    def changes(squares):
        ones = np.ones(len(squares))
        return scatter.Changes.of(squares, ones, ones / 2, spread**2, size)

    tail = changes(np.ones(1)).tail[0]
    values = stats.f.ppf((np.arange(20_000) + 0.5) / 20_000, size, 1 / tail) / (1 + size * tail) ** (2 / size)

    def density(log_rate, tail):
        return stats.f.logpdf(
            values, size, 1 / tail, scale=np.exp(log_rate) / (1 + size * tail) ** (2 / size)
        )

    by_rate = (density(1e-5, tail) - density(-1e-5, tail)) / 2e-5
    by_tail = (density(0, tail + 1e-5) - density(0, tail - 1e-5)) / 2e-5
    found = changes(values)
    np.testing.assert_allclose(size * (found.squares - 1) / 2, by_rate, atol=1e-6)
    np.testing.assert_allclose(found.tail_scores(), by_tail, atol=0.015)
    assert size * found.efficiency[0] / 2 == pytest.approx(by_rate.var(), rel=0.01)
    assert abs(np.corrcoef(by_rate, by_tail)[0, 1]) < 0.01
    step, error = found.scoring_step(np.zeros(len(values)))
    assert abs(step) < 0.1 * spread**2
    assert error**-2 == pytest.approx(by_tail @ by_tail * ((1 - tail) ** 2 / 4) ** 2, rel=0.15)


def test_the_dispersion_weighs_branches_and_noise_by_their_information(awkward_tree):
    tree, trait = awkward_tree, scaled(awkward_tree)
    model = Regimes(trait, clade_exposure(trait, []), np.zeros(1), 0.1)
    matrix = projection(tree, trait.lengths, 0.1)[0]
    design = np.c_[(path_matrix(tree)[tree.tips] * np.sqrt(trait.lengths)), 0.1**0.5 * np.eye(tree.n_tips)]
    weights, scores = np.diag(design.T @ matrix @ design), design.T @ matrix @ trait.values[:, 0]
    used = weights > 1e-12
    expected = weights[used] @ (scores[used] ** 2 / weights[used] - 1) ** 2 / (2 * (tree.n_tips - 1))
    assert model.dispersion == pytest.approx(expected)


def test_the_field_is_brownian_between_midpoints(awkward_tree):
    trait, rng = scaled(awkward_tree), np.random.default_rng(2)
    working, precision = (
        rng.normal(size=awkward_tree.n_nodes - 1),
        rng.uniform(0.1, 1, awkward_tree.n_nodes - 1),
    )
    midpoints = Midpoints.of(trait, trend=False)
    _, down = midpoints.smooth([working], precision, 3.0)
    paths = path_matrix(awkward_tree)[1:, 1:]
    reach = paths - np.eye(len(paths)) / 2
    shared = np.minimum(reach[:, None], reach[None]) @ trait.lengths[1:]
    prior = ROOT_PRIOR_SD**2 + 3.0 * shared
    gain = prior @ np.linalg.inv(prior + np.diag(1 / precision))
    np.testing.assert_allclose(down.mean[midpoints.nodes, 0], gain @ working, atol=1e-9)
    np.testing.assert_allclose(down.spread[midpoints.nodes], np.diag(prior - gain @ prior), atol=1e-9)


def test_residuals_carry_the_contrasts_sum_of_squares(awkward_tree):
    trait = scaled(awkward_tree)
    found, (rate, noise) = residuals(trait, awkward_tree.simplified()), trait.constant_fit
    matrix = projection(awkward_tree, rate * trait.lengths, noise + 1e-12)[0]
    assert found.weights.sum() == pytest.approx(awkward_tree.n_tips - 1)
    assert found.weights @ found.squares == pytest.approx(trait.values[:, 0] @ matrix @ trait.values[:, 0])


def test_heavy_tails_are_a_likelihood_ratio_of_students_t():
    contrasts = np.random.default_rng(3).standard_t(4, 300)
    student = stats.t.logpdf(contrasts, *stats.t.fit(contrasts, floc=0)).sum()
    normal = stats.norm.logpdf(contrasts, 0, np.sqrt(np.mean(contrasts**2))).sum()
    assert variation._heavy_tails(contrasts**2, np.ones(300)) == pytest.approx(
        2 * (student - normal), rel=0.03
    )


def test_clustering_is_a_reml_likelihood_ratio():
    tree, rng = random_tree(60, 4), np.random.default_rng(4)
    nodes, depths = np.flatnonzero(~tree.is_tip), tree.depths / tree.height
    paths = path_matrix(tree)[nodes]
    steps = np.sqrt(tree.lengths / tree.height)
    sizes = 2 * paths @ (steps * rng.normal(size=tree.n_nodes)) + rng.normal(size=len(nodes))
    design = np.column_stack([np.ones(len(nodes)), depths[nodes]])

    def restricted(ratio):
        inverse = np.linalg.inv(np.eye(len(nodes)) + ratio * (paths * steps**2) @ paths.T)
        gram = design.T @ inverse @ design
        left = sizes - design @ np.linalg.solve(gram, design.T @ inverse @ sizes)
        log_det = np.linalg.slogdet(gram)[1] - np.linalg.slogdet(inverse)[1]
        return log_det + (len(nodes) - 2) * np.log(left @ inverse @ left)

    expected = restricted(0) - min(map(restricted, np.exp(variation.LOG_CLUSTERING)))
    found = variation._patterns(
        tree,
        np.column_stack([sizes, depths[nodes]]),
        *variation._counted(tree, residuals(scaled(tree), tree)),
    )
    assert found[1] == pytest.approx(expected)
    assert expected > 5


@pytest.mark.parametrize("most_children", [2, 4])
def test_regimes_reach_the_dense_optimum_and_profile_limits(most_children):
    tree = random_tree(40, 5, most_children)
    trait, node = scaled(tree, 5, 0.3), int(np.argmin(abs(tree.clade_sizes - 16)))
    share = path_matrix(tree)[:, node] - 0.5 * (np.arange(tree.n_nodes) == node)

    def dense(log_rate, noise, log_ratio):
        return deviance(trait, trait.lengths * np.exp(log_rate) * (1 + np.expm1(log_ratio) * share), noise**2)

    model = Regimes.constant(trait, clade_exposure(trait, [node])).fitted()
    assert model.deviance == pytest.approx(lowest(lambda x: dense(*x), [0.1, 0.2, 0.1]), abs=1e-4)
    for root in -1.5, 1.5:
        limit = np.log(model.ratio_limit(1, 0, root))
        profile = lowest(lambda x, limit=limit: dense(*x, limit), [0.1, 0.2])
        assert profile - model.deviance == pytest.approx(1.5**2, rel=0.01)


def test_a_limit_is_not_set_by_a_refit_that_ends_in_pure_noise():
    rng = np.random.default_rng(205)
    tree = birth_death_tree(40, rng)
    node, rates = int(np.argmin(abs(tree.clade_sizes - 14))), np.ones(tree.n_nodes)
    rates[node : tree.clade_ends[node]] = 4
    trait = scale_trait(tree, speed_simulators.trait(tree, rng, rates, 0.8).to_numpy(), None)
    model = Regimes.constant(trait, clade_exposure(trait, [node])).fitted()
    only_clade = model.exposure.toarray()[:, 1]
    at_infinity = lowest(lambda x: deviance(trait, np.exp(x[0]) * only_clade, x[1] ** 2), [0.1, 0.8])
    assert at_infinity - model.deviance < 2**2
    assert model.ratio_limit(1, 0, 2) == np.inf


@pytest.mark.parametrize("tree", [random_tree(60, 6), ladder(60)], ids=["random", "ladder"])
def test_the_scan_bound_holds_for_normal_statistics_and_beats_bonferroni(tree):
    candidates = Candidates.of(tree, 5)
    members = path_matrix(tree)[tree.tips][:, candidates.nodes]
    members -= members.mean(axis=0)
    draws = np.random.default_rng(6).normal(size=(40_000, 60)) @ (members / np.linalg.norm(members, axis=0))
    root = candidates.critical_root(0.05)
    assert 0.02 < (abs(draws).max(axis=1) > root).mean() < 0.053
    assert root < stats.norm.isf(0.025 / len(candidates.nodes))


def test_state_probabilities_match_enumeration():
    tree = Tree.from_newick("(((a:1,b:1):1,c:2,d:1):1,((e:1,f:0.5):1,g:1):2);")
    trait, codes = scaled(tree), np.array([0, 0, 0, 1, 2, 2, 2])
    histories = np.zeros((3**5, tree.n_nodes), dtype=int)
    histories[:, tree.tips], histories[:, ~tree.is_tip] = codes, list(product(range(3), repeat=5))
    same = histories[:, 1:] == histories[:, tree.parent[1:]]

    def chances(log_rate):
        kept = np.exp(-np.exp(log_rate) * trait.lengths[1:])
        return (kept * same + (1 - kept) / 3).prod(axis=1)

    best = chances(optimize.minimize_scalar(lambda x: -np.log(chances(x).sum()), bounds=(-3, 3)).x)
    expected = np.tensordot(best / best.sum(), np.eye(3)[histories], 1)
    np.testing.assert_allclose(state_probabilities(tree, codes), expected, atol=1e-3)
