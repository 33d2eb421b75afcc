import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import cladence
from tests.glm.test_ives_garland import dense_covariance
from tests.support import brownian_covariance, random_tree

TREE = random_tree(8, 3, most_children=3)
TABLE = pd.DataFrame({"x": np.linspace(-1, 1, 8), "t": [1, 2] * 4}, TREE.tip_index)
KNOWN = {"Intercept": -0.3, "x": 1.2}
LINEAR = (-0.3 + 1.2 * TABLE["x"]).to_numpy()


def simulate(formula="~ x", coefficients=KNOWN, **options):
    options = {"replicates": 6000, "seed": 1} | options
    return cladence.simulate_response(
        formula, TREE, TABLE.iloc[::-1], coefficients, **options
    ).tips.to_numpy()


def error_covariance(signal):
    return signal * brownian_covariance(TREE) / TREE.height + (1 - signal) * np.eye(8)


@pytest.mark.parametrize("signal", [0, 0.6, 1])
def test_a_threshold_trait_has_its_logistic_chance_and_a_normal_copula(signal):
    tips, chance = simulate(signal=signal), special.expit(LINEAR)
    np.testing.assert_allclose(tips.mean(axis=1), chance, atol=0.025)
    covariance = error_covariance(signal)
    pair = list(np.unravel_index(np.triu(brownian_covariance(TREE), 1).argmax(), (8, 8)))
    limits = special.ndtri(chance[pair]) * covariance.diagonal()[pair] ** 0.5
    both = stats.multivariate_normal(cov=covariance[np.ix_(pair, pair)]).cdf(limits)
    assert tips[pair].all(axis=0).mean() == pytest.approx(both, abs=0.025)


def test_ives_and_garlands_model_has_its_moments():
    tips, chance = simulate(alpha=0.4), special.expit(LINEAR)
    np.testing.assert_allclose(tips.mean(axis=1), chance, atol=0.025)
    np.testing.assert_allclose(np.cov(tips), dense_covariance(TREE, chance, 0.4), atol=0.015)


def test_counts_have_the_moments_of_a_poisson_lognormal():
    tips = simulate("~ x + offset(log(5 * t))", family="poisson", variance=0.2, signal=0.7)
    errors = 0.2 * error_covariance(0.7)
    mean = 5 * TABLE["t"].to_numpy() * np.exp(LINEAR + errors.diagonal() / 2)
    np.testing.assert_allclose(tips.mean(axis=1), mean, 0.05)
    np.testing.assert_allclose(np.cov(tips / mean[:, None]), np.expm1(errors) + np.diag(1 / mean), atol=0.06)


def test_a_seed_repeats_and_a_fit_can_supply_the_coefficients():
    first, again, other = (simulate("~ x", pd.Series(KNOWN), replicates=9, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert simulate("~ 1", {"Intercept": 50}, replicates=1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coefficients": {"x": 1}}, "by name: Intercept, x"),
        ({"coefficients": KNOWN | {"x": np.nan}}, "finite number"),
        ({"coefficients": KNOWN | {"x": 90}, "family": "poisson"}, "too large"),
        ({"variance": 1}, "variance applies only"),
        ({"alpha": 1, "family": "poisson"}, "alpha applies only"),
        ({"alpha": 1, "signal": 0.5}, "signal applies only"),
        ({"signal": 2}, "between 0 and 1"),
        ({"replicates": 0}, "replicates"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(cladence.InputError, match=message):
        simulate(**options)
