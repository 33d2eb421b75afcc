"""The fast likelihoods against matrix algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import cladence
from cladence.data.regimes import match_regimes
from cladence.models import MODELS
from cladence.processes.fits import plain_structure
from cladence.processes.likelihood import Likelihood, Trait, within
from cladence.processes.screen import shift_gains
from tests.processes import dense
from tests.support import brownian_covariance, brownian_trait, path_matrix, random_tree
from validation.process_simulators import pulled, switching
from validation.simulators import birth_death_tree, fossil_tree

SHAPES = {"lambda": "lambda", "EB": "rate", "rate_trend": "slope", "persistence": "memory"}
SHAPES |= dict.fromkeys(["OUfixedRoot", "OUrandomRoot"], "alpha")


def noise_of(kind, y):
    known = pd.Series(np.linspace(0.02, 0.2, len(y)), y.index)
    return {"estimated": None, "none": 0, "known": known}[kind]


@pytest.mark.parametrize("method", ["ML", "REML"])
@pytest.mark.parametrize("noise", ["estimated", "none", "known"])
@pytest.mark.parametrize("model", ["white", "BM", "mean_trend", *SHAPES])
def test_the_likelihood_is_that_of_the_parameters(awkward_tree, model, noise, method):
    tree, y = awkward_tree, brownian_trait(awkward_tree, 3, 0.3)
    if model == "mean_trend" and tree.is_ultrametric:
        with pytest.raises(cladence.InputError, match="needs fossils"):
            cladence.trait_model(tree, y, model)
        return
    given = noise_of(noise, y)
    fit = cladence.trait_model(tree, y, model, noise=given, method=method)
    found, depths = fit.params, tree.depths[tree.tips]
    covariance = found.iloc[-1] * np.eye(len(y)) if noise != "known" else np.diag(given)
    rate = found.get("sigma2", found.get("variance"))
    covariance = covariance + rate * dense.unit_covariance(tree, model, found.get(SHAPES.get(model)))
    if method == "ML":
        expected = dense.log_likelihood(y, found.iloc[0] + found.get("drift", 0) * depths, covariance)
    else:
        design = np.column_stack([np.ones(len(y)), depths][: 1 + (model == "mean_trend")])
        expected = dense.restricted(y.to_numpy(), design, covariance)
    assert fit.llf == pytest.approx(expected, abs=1e-6)
    has_noise = noise == "estimated" and model not in ("white", "lambda")
    assert fit.n_parameters == len(found) - 1 + has_noise


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("model", ["BM", "lambda", "OUfixedRoot", "OUrandomRoot", "EB"])
def test_no_maximum_is_below_that_of_the_grid_search_of_pgls(model, seed):
    rng = np.random.default_rng(seed)
    tree = (fossil_tree if seed % 2 else birth_death_tree)(40, rng)
    values = pulled(tree, rng, 1, [0.01, 3, 15][seed % 3])[0]
    table = pd.DataFrame({"y": values + 0.1 * (seed % 4) * rng.normal(size=40)}, tree.tip_index)
    other = cladence.pgls("y ~ 1", tree, table, model=model, measurement_error=model != "lambda")
    assert cladence.trait_model(tree, table["y"], model).llf > other.llf - 1e-6


def grouped_data(seed=0):
    rng = np.random.default_rng(seed)
    tree = fossil_tree(60, rng)
    groups, values = switching(tree, rng, 12, 6.0, (0, 2))
    return tree, pd.Series(values, tree.tip_index, name="y"), pd.Series(groups, tree.tip_index)


def test_optima_follow_the_probabilities_of_the_groups_along_each_branch():
    tree, y, groups = grouped_data()
    fit, regimes = cladence.trait_model(tree, y, "OUM", groups=groups), match_regimes(tree, y, groups, 3)[2]
    found = fit.params
    weights = dense.optimum_weights(tree, found["alpha"], regimes.entering, regimes.leaving)
    covariance = found["sigma2"] * dense.unit_covariance(tree, "OUfixedRoot", found["alpha"])
    mean = weights @ found[["optimum: 0", "optimum: 1"]]
    assert fit.llf == pytest.approx(
        dense.log_likelihood(y, mean, covariance + found["noise"] * np.eye(60)), abs=1e-4
    )


def test_rates_follow_them_too_and_no_other_rates_fit_better():
    tree, y, groups = grouped_data()
    fit, regimes = cladence.trait_model(tree, y, "BMS", groups=groups), match_regimes(tree, y, groups, 3)[2]

    def loss(x):
        covariance = brownian_covariance(tree, regimes.exposure @ x[1:3] * tree.lengths) + x[3] * np.eye(60)
        return -dense.log_likelihood(y, x[0], covariance)

    assert fit.llf == pytest.approx(-loss(fit.params.to_numpy()), abs=1e-7)
    bounds = [(None, None), (1e-3, None), (1e-3, None), (0, None)]
    assert fit.llf > -optimize.minimize(loss, [0, 1, 1, 0.1], bounds=bounds).fun - 1e-6


@pytest.mark.parametrize("position", [0.0, 3.0, 5.5])
def test_every_branch_s_gain_is_that_of_adding_its_shift(awkward_tree, position):
    tree = awkward_tree.simplified()
    trait = Trait(tree, brownian_trait(tree, 1).to_numpy())
    present = np.flatnonzero(tree.clade_sizes == 2)[:2].tolist()
    structure = plain_structure(MODELS["OUfixedRoot"], tree).with_shifts(tree, present)
    likelihood = Likelihood(trait, structure, reml=True)
    gains, pull = shift_gains(likelihood, np.array([position, 0.0])), likelihood.parameter(position)
    covariance, depths = dense.unit_covariance(tree, "OUfixedRoot", pull), tree.depths[tree.tips]

    def squares(nodes):
        since = depths[:, None] - tree.depths[tree.parent[nodes]]
        columns = path_matrix(tree)[tree.tips][:, nodes] * (-np.expm1(-pull * since) if pull else since)
        return dense.residual_squares(trait.values, np.c_[np.ones(len(depths)), columns], covariance)

    expected = [1 - squares([*present, node]) / squares(present) for node in range(1, tree.n_nodes)]
    assert_allclose(gains[1:], expected, atol=1e-8)


def test_a_sudden_shift_s_gain_is_that_of_a_jump(awkward_tree):
    tree = awkward_tree.simplified()
    trait, ones = Trait(tree, brownian_trait(tree, 1).to_numpy()), np.ones(tree.n_tips)
    likelihood = Likelihood(trait, plain_structure(MODELS["BM"], tree), reml=True)
    jumps = within(tree, list(range(tree.n_nodes)))[tree.tips].T
    left = np.array(
        [dense.residual_squares(trait.values, np.c_[ones, each], brownian_covariance(tree)) for each in jumps]
    )
    assert_allclose(shift_gains(likelihood, np.zeros(2), sudden=True), 1 - left / left[0], atol=1e-9)


def test_the_local_likelihood_is_the_best_over_drifting_scales_of_the_contrasts():
    tree = random_tree(16, 4)
    trait = Trait(tree, brownian_trait(tree, 2).to_numpy() * np.linspace(1, 5, 16))
    structure, x = plain_structure(MODELS["EB"], tree), np.array([1.0, 0.0])
    plain, local = (Likelihood(trait, structure, reml=True, local=each) for each in (False, True))
    covariance = dense.unit_covariance(tree, "EB", plain.parameter(1.0))
    members = path_matrix(tree)[tree.tips].astype(bool)
    members[:, 0] = True

    def of_clade(node):
        inside = members[:, node]
        return dense.residual_squares(
            trait.values[inside], np.ones(inside.sum()), covariance[inside][:, inside]
        )

    splits = trait.splits
    squares = [of_clade(node) - sum(map(of_clade, np.flatnonzero(tree.parent == node))) for node in splits]
    above, drift = np.searchsorted(splits, tree.parent[splits[1:]]), trait.local_scale().drift[1:]

    def cost(logs):
        steps = logs[1:] - logs[above]
        return 15 * np.log(squares @ np.exp(-logs) / sum(squares)) + logs.sum() + (steps**2 / drift).sum()

    gain = optimize.minimize(cost, np.zeros(15)).fun / 2
    assert gain < -0.1
    assert local.evaluate(x) - plain.evaluate(x) == pytest.approx(gain, abs=1e-3)


def test_a_strong_pull_loses_no_digits_with_fossils():
    tree = fossil_tree(50, np.random.default_rng(1))
    trait = Trait(tree, np.random.default_rng(1).normal(size=50), np.zeros(50))
    structure = replace(plain_structure(MODELS["OUfixedRoot"], tree), bounds=(200.0, 200.0))
    likelihood, covariance = (
        Likelihood(trait, structure, reml=True),
        dense.unit_covariance(tree, "OUfixedRoot", 200),
    )
    scaled = (trait.values - trait.centre) / trait.unit
    covariance *= dense.residual_squares(scaled, np.ones(50), covariance) / 49
    assert -likelihood.maximise().loss == pytest.approx(
        dense.restricted(scaled, np.ones((50, 1)), covariance)
    )
