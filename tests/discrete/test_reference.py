"""Every record of R's: those with fixed rates match, and no fit of R's is better than ours."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import cladence
from tests.discrete import dense
from tests.support import reference_cases, reference_data

SETS = ["bonyfish", "eels", "fossils", "liolaemids", "primates", "phyllostomids"]


@pytest.fixture(params=SETS, scope="module")
def data(request):
    records = reference_cases(f"models/{request.param}", "discrete")
    return *reference_data(f"models/{request.param}"), [each for each in records if "error" not in each]


def trait(table, inputs):
    if "trait" in inputs:
        return table[inputs["trait"]]
    first, second = (table[name].astype(int).astype(str) for name in inputs["traits"])
    return first + "|" + second


def test_fixed_rates(data):
    tree, table, records = data
    fixed = [each for each in records if "fixed" in each["name"]]
    assert len(fixed) >= 3
    for record in fixed:
        inputs = record["inputs"]
        fit = cladence.discrete_model(
            tree, trait(table, inputs), root=inputs["root"], states=inputs["states"], Q=inputs["Q"]
        )
        assert fit.llf == pytest.approx(record["loglik"], abs=1e-8)
        if inputs["root"] == "equal":
            found = pd.concat([fit.ancestors, fit.tips]).loc[list(record["marginal"])]
            np.testing.assert_allclose(found, list(record["marginal"].values()), atol=1e-8)
            np.testing.assert_allclose(fit.expected_changes, record["expected_changes"], atol=1e-8)
            np.testing.assert_allclose(fit.expected_time, record["expected_time"], atol=1e-8)


def test_no_maximum_is_below_r(data):
    tree, table, records = data
    fitted = [each for each in records if "Q" in each]
    assert fitted
    for record in fitted:
        inputs = record["inputs"]
        y, states = trait(table, inputs), inputs["states"]
        theirs = cladence.discrete_model(tree, y, states=states, Q=record["Q"]).llf
        if record["package"] != "ape":
            assert theirs == pytest.approx(record.get("exact_loglik", record["loglik"]), abs=1e-7)
        fit = cladence.discrete_model(tree, y, inputs.get("model") or inputs["index"], states=states)
        assert fit.llf > theirs - 1e-7, record["name"]


@pytest.mark.parametrize("name", ["bonyfish", "fossils", "liolaemids", "primates"])
def test_pagels_test(name):
    tree, table = reference_data(f"models/{name}")
    records = {each["name"]: each for each in reference_cases(f"models/{name}", "discrete")}
    x, y = records["Pagel | fixed, root equal"]["inputs"]["traits"]
    found, theirs = (
        cladence.correlate(tree, table[x], table[y], inference="pagel"),
        records.get("Pagel | test", {}),
    )
    for model in "independent", "dependent":
        best = max(
            records[f"Pagel | {model} (castor)"]["exact_loglik"], theirs.get(f"{model}_loglik", -np.inf)
        )
        assert getattr(found, f"{model}_llf") > best - 1e-7
    if name == "fossils":
        # Both peers stop at a lower peak here, so ours is confirmed by matrix exponentials.
        matrices = dense.expm(found.dependent_Q.to_numpy() * tree.lengths[:, None, None])
        allowed = np.ones((tree.n_nodes, 4))
        allowed[tree.tips] = np.eye(4)[(2 * table[x] + table[y]).astype(int)[list(tree.tip_names)]]
        llf = np.log(dense.root_likelihoods(tree, matrices, allowed).mean())
        assert found.pvalue == pytest.approx(chi2.sf(2 * (llf - theirs["independent_loglik"]), 4), abs=1e-5)
        np.testing.assert_allclose(found.independent_Q, theirs["independent_Q"], atol=1e-3)
