"""R's numbers: Rphylopars, mvMORPH, phytools and matrix algebra."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cladence
from cladence.joint.cells import match_cells
from cladence.joint.passes import Process, passes_for
from tests.support import reference_cases, reference_folder

SETS = [f"models/{name}" for name in ["primates", "liolaemids", "fossils", "phyllostomids"]]
pytestmark = [pytest.mark.parametrize("name", SETS), pytest.mark.filterwarnings("ignore::cladence.DataNote")]


def records(name, word):
    folder = reference_folder(name)
    chosen = [
        each for each in reference_cases(name, "multivariate") if word in each["name"] and "error" not in each
    ]
    assert chosen
    for record in chosen:
        table = pd.read_csv(folder / record["inputs"].get("file", "traits.csv"), index_col=0)
        yield cladence.read_tree(folder / "tree.nwk"), table, record["inputs"], record


def test_fixed_records_match(name):
    for tree, table, given, record in records(name, "fixed"):
        cells = match_cells(tree, table[given["traits"]], None, "within" in given)[1]
        units, passes = np.outer(cells.unit, cells.unit), passes_for(cells)
        process = Process(
            given["covariance"] / units * tree.height,
            given.get("within", 0) / units,
            given.get("lambda", 1.0),
        )
        for key, reml in ("loglik", False), ("reml_loglik", True):
            llf = -passes.evaluate(process, reml).loss - (cells.is_seen.sum(axis=0) - reml) @ np.log(
                cells.unit
            )
            assert llf == pytest.approx(record[key], abs=1e-8), record["name"]
        mean, variance = passes.posterior(process)
        assert_allclose(mean[0] * cells.unit + cells.centre, record["root"], atol=1e-8)
        if "predicted" in record:
            nodes = cells.tree.node_index.get_indexer(list(record["predicted"]))
            assert nodes.min() >= 0
            assert_allclose(
                mean[nodes] * cells.unit + cells.centre, list(record["predicted"].values()), atol=1e-8
            )
            assert_allclose(
                variance[nodes] * cells.unit**2, list(record["predicted_variance"].values()), atol=1e-8
            )


def test_the_closed_form_matches(name):
    for tree, table, given, record in records(name, "closed form"):
        for method, key in ("ML", "loglik"), ("REML", "reml_loglik"):
            fit = cladence.multivariate(tree, table[given["traits"]], noise=0, method=method)
            assert fit.llf == pytest.approx(record[key], abs=1e-8)
            assert_allclose(fit.covariance, record[f"covariance_{method.lower()}"], rtol=1e-8)
            assert_allclose(fit.rates["root"], record["root"], atol=1e-8)


def test_no_maximum_is_below_that_of_r(name):
    for tree, table, given, record in records(name, "ML"):
        individuals, model = "file" in given, "lambda" if "lambda" in record else "BM"
        fit = cladence.multivariate(
            tree, table[given["traits"]], model, noise=None if individuals else 0, individuals=individuals,
            method="REML" if given.get("reml") else "ML",
        )  # fmt: skip
        assert record["loglik"] - 1e-7 < fit.llf < record["loglik"] + 0.01, record["name"]


def test_components_match_phytools(name):
    for tree, table, given, record in records(name, "PCA"):
        found = cladence.multivariate(tree, table[given["traits"]], noise=0).pca(
            scale=given["mode"] == "corr"
        )
        signs = np.sign((found.vectors * np.array(record["eigenvectors"])).sum()).to_numpy()
        assert_allclose(found.variances, record["eigenvalues"], rtol=1e-8)
        assert_allclose(found.loadings * signs, record["loadings"], atol=1e-8)
        assert_allclose(
            found.scores.loc[list(record["scores"])] * signs, list(record["scores"].values()), atol=1e-8
        )


def test_classical_manova_matches_mvmorph(name):
    for tree, table, given, record in records(name, "MANOVA, BM"):
        found = cladence.manova(
            f"~ factor({given['predictor']})", tree, table, given["traits"], "BM", test=given["test"]
        )
        expected = [record["statistic"], record["approx_F"], *record["df"], record["p"]]
        assert_allclose(found.table[["statistic", "F", "df1", "df2", "pvalue"]].iloc[0], expected, rtol=1e-7)
