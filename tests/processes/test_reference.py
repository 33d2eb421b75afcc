"""R's numbers: phylolm, geiger, OUwie, mvMORPH, l1ou and matrix algebra."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cladence
from cladence.engine.axis import position_of
from cladence.models import MODELS
from cladence.processes.fits import plain_structure
from cladence.processes.likelihood import Likelihood, Trait
from cladence.processes.objective import LOG_WEIGHTS, NOISE_SHARE, RATE, SCALE
from tests.support import reference_cases, reference_data, reference_folder

SETS = [f"models/{name}" for name in ["primates", "liolaemids", "eels", "fossils", "phyllostomids"]]


def records(name, keep):
    tree, table = reference_data(name)
    regimes = pd.read_csv(reference_folder(name) / "regimes.csv", index_col=0)["regime"]
    chosen = [each for each in reference_cases(name, "models") if keep(each["name"]) and "error" not in each]
    assert chosen
    return [(tree, table[each["inputs"]["trait"]], regimes, each) for each in chosen]


def at_parameters(fit, model, shape, rate, coefficients=None, noise=0.0, reml=False):
    """The kernel's log-likelihood at given values. The coefficients are by default the best."""
    trait = replace(fit.trait, noise=None)
    likelihood = Likelihood(trait, replace(fit.structure, model=model, bounds=(shape, shape)), reml=reml)
    state, count = likelihood.problem.state, len(trait.values) - reml * likelihood.n_terms
    likelihood.evaluate(np.zeros(2))
    share = noise / (noise + rate / state[RATE])
    best = -likelihood.evaluate(np.array([0.0, position_of(likelihood.noise_axis, share)]))
    assert state[NOISE_SHARE] == pytest.approx(share, abs=1e-14) and np.isfinite(state[LOG_WEIGHTS])
    scale, triangle = rate / state[RATE] / trait.unit**2, np.triu(likelihood.problem.triangle)
    squares = triangle[-1, -1] ** 2
    if coefficients is not None:
        scaled = (np.array(coefficients) - trait.centre * np.eye(len(coefficients))[0]) / trait.unit
        squares = ((triangle @ np.append(-scaled, 1)) ** 2).sum()
    return (
        best - (count * (np.log(scale / state[SCALE]) - 1) + squares / scale) / 2 - count * np.log(trait.unit)
    )


@pytest.mark.parametrize("name", SETS)
def test_fixed_records_match(name):
    for tree, y, _, record in records(name, lambda name: name.endswith(", fixed")):
        given = record["inputs"]
        fit = cladence.trait_model(tree, y, given["model"])._fit
        point = fit, fit.model, 1.0 if given["shape"] is None else given["shape"], given["sigma2"]
        mean = [given["root"], given["drift"]][: fit.likelihood.n_terms]
        found = {
            "loglik": at_parameters(*point, mean),
            "loglik_with_noise": at_parameters(*point, mean, given["noise_variance"]),
            "loglik_at_gls_root": at_parameters(*point),
            "reml_loglik": at_parameters(*point, reml=True),
        }
        for key in found.keys() & record.keys():
            assert found[key] == pytest.approx(record[key], abs=1e-8), (record["name"], key)


@pytest.mark.parametrize("name", SETS)
def test_fixed_records_of_several_optima_match(name):
    for tree, y, regimes, record in records(name, lambda name: name.startswith("OUM fixed")):
        given = record["inputs"]
        fit, reach = (
            cladence.trait_model(tree, y, "OUM", groups=regimes)._fit,
            -np.expm1(-given["alpha"] * tree.height),
        )
        point = fit, MODELS[given["model"]], given["alpha"], given["sigma2"]
        optima = np.array([given["optima"][each] for each in fit.regimes.levels.names])
        mean = [given["optima"][given["root_regime"]], *(reach * (optima[1:] - optima[0]))]
        assert at_parameters(*point, mean) == pytest.approx(record["loglik"], abs=1e-8)
        assert at_parameters(*point) == pytest.approx(record["loglik_at_gls_optima"], abs=1e-8)


@pytest.mark.parametrize("name", SETS)
def test_no_maximum_is_below_that_of_r(name):
    for tree, y, regimes, record in records(
        name, lambda name: not name.endswith("fixed") and " fixed," not in name
    ):
        given, is_grouped = record["inputs"], record["name"].startswith("OUM")
        model = (
            "OUM" if is_grouped else {"trend": "mean_trend"}.get(name := given.get("model", "trend"), name)
        )
        noise = None if given.get("measurement_error") else 0
        fit = cladence.trait_model(tree, y, model, groups=regimes if is_grouped else None, noise=noise)
        llf = fit.llf
        if is_grouped and given.get("model") == "OUrandomRoot":
            random_root = plain_structure(MODELS["OUrandomRoot"], tree)
            likelihood = Likelihood(
                fit._fit.trait, replace(random_root, optima=fit._fit.structure.optima), reml=False
            )
            llf += fit._fit.best.loss - likelihood.maximise().loss
        # On the eels, mvMORPH reports 0.0007 more than matrix algebra gives at its own estimates.
        overstated = record["check"]["difference"] if record["name"] == "OUM (mvOU)" else 0
        assert record["loglik"] - overstated - 1e-6 < llf, record["name"]


def test_optima_are_given_only_where_the_data_determine_them():
    for name, is_determined in ("models/fossils", True), ("models/primates", False):
        ((tree, y, regimes, record),) = records(name, lambda name: name == "OUM best, OUfixedRoot")
        fit = cladence.trait_model(tree, y, "OUM", groups=regimes, noise=0)
        optima = fit.params.filter(like="optimum")
        if is_determined:
            assert optima.tolist() == pytest.approx(list(record["optima"].values()), abs=1e-4)
        else:
            assert optima.isna().all()
            assert "do not say where the optima lie" in fit.summary()


@pytest.mark.parametrize("name", ["models/primates", "models/eels"])
def test_the_shifts_of_l1ou_have_its_likelihood(name):
    tree, table = reference_data(name)
    for record in reference_cases(name, "optimum_shifts"):
        if record["package"] == "l1ou":
            values = table.loc[tree.tip_index, record["inputs"]["trait"]].to_numpy()
            trait, pull = Trait(tree, values, np.zeros(tree.n_tips)), record["alpha"] / tree.height
            structure = replace(plain_structure(MODELS["OUfixedRoot"], tree), bounds=(pull, pull))
            shifted = structure.with_shifts(tree, [tree.node(key) for key in record["shifts"]])
            loss = Likelihood(trait, shifted, reml=False).maximise().loss
            assert -loss - tree.n_tips * np.log(trait.unit) == pytest.approx(record["loglik"], abs=1e-6)
