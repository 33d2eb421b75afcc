"""Ives and Garland's model, against phyloglm's numbers and against its definition."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special

import cladence
from cladence.gaussian.gls import Data
from cladence.glm.ives_garland import IvesGarland
from tests.support import AWKWARD_TREES, brownian_covariance, reference_cases, reference_data

pytestmark = pytest.mark.filterwarnings("ignore::cladence.DataNote")
SETS = "bonyfish", "eels", "fossils", "liolaemids", "primates"


def records(*kinds):
    found = [(name, each) for name in SETS for each in reference_cases(f"models/{name}", "glm")]
    chosen = [(name, each) for name, each in found if each["name"].endswith(kinds)]
    return pytest.mark.parametrize(("name", "record"), chosen, ids=[each["name"] for _, each in chosen])


def fitted(name, record, **options):
    return cladence.pglm(record["inputs"]["formula"], *reference_data(f"models/{name}"), **options)


@records("Ives-Garland, fixed", "MPLE", "MLE", "IG10")
def test_the_likelihood_and_errors_are_phyloglms(name, record):
    fit, point = fitted(name, record), record if "alpha" in record else record["inputs"]
    coefficients = np.array(list(point["coefficients"].values()))
    model = IvesGarland(fit.data, fit.equations.offset, coefficients, point["alpha"])
    assert model.llf == pytest.approx(record["loglik"], abs=1e-8)
    if "se" in record:
        assert model.penalised_llf == pytest.approx(record["penalised_loglik"], abs=1e-7)
        np.testing.assert_allclose(model.tests().coefficients.se, list(record["se"].values()), 1e-6)


@records("MPLE", "MLE", "polished ML")
def test_no_maximum_is_below_rs(name, record):
    if record["name"].endswith("MPLE"):
        model = fitted(name, record, method="logistic_MPLE").ives_garland
        assert model.penalised_llf >= record["penalised_loglik"] - 1e-8
    else:
        assert fitted(name, record, method="logistic_MLE").ives_garland.llf >= record["loglik"] - 1e-8


def model_on(tree, y=None):
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=tree.n_tips) if y is None else y
    values = np.column_stack((np.ones(tree.n_tips), np.random.default_rng(2).normal(size=tree.n_tips), y))
    model = IvesGarland(Data(tree, values, "axy"), np.zeros(tree.n_tips), np.array([-0.4, 0.9]), 0.6)
    return model, special.expit(values[:, :2] @ model.coefficients)


def dense_covariance(tree, chance, alpha):
    shared, mean = brownian_covariance(tree), chance.mean()
    distance = np.add.outer(shared.diagonal(), shared.diagonal()) - 2 * shared
    loading = np.minimum(chance / mean, (1 - chance) / (1 - mean))
    covariance = np.outer(loading, loading) * mean * (1 - mean) * np.exp(-alpha * distance)
    np.fill_diagonal(covariance, chance * (1 - chance))
    return covariance


def test_the_information_is_the_dense_one(awkward_tree):
    model, chance = model_on(awkward_tree)
    slopes = model.data.values[:, :2] * (chance * (1 - chance))[:, None]
    expected = slopes.T @ np.linalg.solve(dense_covariance(awkward_tree, chance, model.alpha), slopes)
    np.testing.assert_allclose(model.information, expected, 1e-9)


@pytest.mark.parametrize("shape", ["zero lengths", "single children"])
def test_the_likelihoods_of_all_outcomes_have_the_models_moments(shape):
    tree = AWKWARD_TREES[shape]()
    outcomes = np.array(list(itertools.product((0, 1), repeat=tree.n_tips)))
    chances, expected = np.exp([model_on(tree, y)[0].llf for y in outcomes]), model_on(tree)[1]
    assert chances.sum() == pytest.approx(1)
    np.testing.assert_allclose(chances @ outcomes, expected)
    covariance = np.cov(outcomes.T, aweights=chances, ddof=0)
    np.testing.assert_allclose(covariance, dense_covariance(tree, expected, 0.6), atol=1e-12)


def test_the_result_says_which_method_made_it():
    tree, table = reference_data("models/liolaemids")
    fit = cladence.pglm("parity ~ temperature", tree, table, method="logistic_MPLE")
    assert fit.params["temperature"] == pytest.approx(-0.237, abs=0.003)
    assert "logistic_MPLE" in fit.summary() and "Ives & Garland" in fit.methods()
    assert fit.to_dict()["alpha"] == fit.ives_garland.alpha
    assert fit.predict_at(pd.DataFrame({"temperature": [0]}))["fitted"].item() == pytest.approx(
        special.expit(fit.params["Intercept"])
    )
    rescaled = cladence.pglm(fit.formula, tree.with_lengths(tree.lengths * 1e4), table, method=fit.method)
    np.testing.assert_allclose(rescaled.pvalues, fit.pvalues, 1e-3)
