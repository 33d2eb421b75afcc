"""Do the intervals of `multivariate` cover, and does `manova` hold its level? Rates are percentages.

The constants of `manova` were set on the even and uneven sets, with other seeds; the held-out kinds had no
part in that. For `multivariate`, the traits share the unevenness and are then mixed, so that they are
correlated. Drift decided how its intervals of correlations measure unevenness.
"""

import numpy as np
import pandas as pd

import cladence
from validation import uneven
from validation.studies.regression_tests import datasets, thirds
from validation.studies.trait_models import percent, run
from validation.support import at_least, at_most

# A data set of the further designs has hundreds of intervals to judge.
REPLICATES, FURTHER = 1000, 200
CORRELATION = np.array([[1, 0.8, 0.4, 0], [0.8, 1, 0.3, 0], [0.4, 0.3, 1, -0.5], [0, 0, -0.5, 1]])
PAIRS, MIXING = np.triu_indices(4, 1), np.linalg.cholesky(CORRELATION).T
COVERED = ["cells", "correlations", "covariances", "rates", "ancestors"]
MARKS = [
    at_least("multivariate_coverage", "cells", 92, where="missing > 0"),
    at_least("multivariate_coverage", ["correlations", "ancestors"], 92),
    at_least("multivariate_coverage", "covariances", 92, where=f"kind in {list(uneven.EVEN)}"),
    at_least("multivariate_designs", ["correlations", "covariances", "rates", "ancestors"], 92),
    at_least("multivariate_designs", "cells", 92, where="design != 'more traits than species'"),
    at_least("multivariate_coverage", "rates", 92, where=f"kind in {list(uneven.EVEN)}"),
    at_most("manova_null", ["slope", "factor"], 7, where=f"kind in {list(uneven.EVEN)}"),
    at_most("manova_null", ["slope", "factor"], 8),
    at_most("manova_components", "components", 8, where="effect == 0"),
]


def traits_of(study, n_tips, kind, size, replicates):
    """Trees with an array of tips by traits."""
    for tree, _, rng in datasets(study, "pure birth", n_tips, "Brownian", replicates, 1):
        yield tree, uneven.simulate(tree, kind, rng, 1, size)[0], rng


def inside(truth, table):
    return np.mean((table["lower"] <= truth) & (truth <= table["upper"])) if len(table) else np.nan


def coverage_cell(kind, n_tips, missing):
    """Noise is each trait's own, and so is not mixed. Of the ancestors, only the root is known here."""
    rows, is_noisy = [], kind in ("tip noise", "lambda 0.6")
    for tree, values, rng in traits_of(
        f"gaps {kind} {missing}", n_tips, "Brownian" if is_noisy else kind, 4, REPLICATES
    ):
        values, rate = values @ MIXING, 1.0
        if is_noisy:
            rate, noise = (1, 0.3**2) if kind == "tip noise" else (0.6, 0.4)
            values = rate**0.5 * values + noise**0.5 * rng.normal(size=values.shape)
        hidden = rng.random(values.shape).argsort(axis=0) < missing * n_tips
        fit = cladence.multivariate(tree, pd.DataFrame(np.where(hidden, np.nan, values), tree.tip_index))
        covered = [inside(values[hidden], fit.imputed_cells), inside(CORRELATION[PAIRS], fit.to_frame())]
        scaled = [covariances(rate * CORRELATION[PAIRS], fit), inside(rate, fit.rates)]
        rows.append(
            [*covered, *(scaled if kind in uneven.EVEN else [np.nan] * 2), inside(0.0, fit.ancestors.head(4))]
        )
    return {"kind": kind, "species": n_tips, "missing": missing} | percent(rows, COVERED)


def design_cell(design):
    """Brownian motion on 50 species, with every ancestor known. Individuals number 1 to 4 a species."""
    rows, size = [], 80 if design == "more traits than species" else 4
    correlation = np.kron(np.eye(size // 4), CORRELATION)
    pairs, mixing = np.triu_indices(size, 1), np.linalg.cholesky(correlation).T
    for tree, _, rng in datasets(f"gaps {design}", "pure birth", 50, "Brownian", FURTHER, 1):
        truth = uneven.at_nodes(tree, rng, size) @ mixing
        table = pd.DataFrame(truth[tree.tips], tree.tip_index)
        if design == "individuals":
            table = table.loc[table.index.repeat(rng.integers(1, 5, tree.n_tips))]
            table += 0.3 * rng.normal(size=table.shape) @ mixing[::-1, ::-1]
        table = table.mask(rng.random(table.shape) < 0.3 * (size == 4))
        fit = cladence.multivariate(tree, table, individuals=design == "individuals")
        rows.append(
            [
                inside(truth[tree.tips][fit.is_imputed], fit.imputed_cells),
                inside(correlation[pairs], fit.to_frame()),
                covariances(correlation[pairs], fit),
                inside(1.0, fit.rates),
                inside(truth[~tree.is_tip].ravel(), fit.ancestors),
            ]
        )
    return {"design": design} | percent(rows, COVERED)


def covariances(truth, fit):
    limits = fit.to_frame()[["covariance_lower", "covariance_upper"]]
    return inside(truth, limits.set_axis(["lower", "upper"], axis=1))


def regressions(kind, size, effect):
    """On 60 species. Each response has this slope on x, up or down. The factor g is x, cut in three."""
    for tree, values, rng in traits_of(f"manova {kind} {size} {effect}", 60, kind, size + 1, REPLICATES):
        table = pd.DataFrame({"x": values[:, 0], "g": thirds(values[:, 0])}, tree.tip_index)
        responses = values[:, 1:] + values[:, :1] * rng.choice([-effect, effect], size)
        yield tree, table, pd.DataFrame(responses, table.index)


def manova_cell(kind, size, effect=0.0):
    rows = []
    for tree, table, responses in regressions(kind, size, effect):
        tests = [("~ x", "robust"), ("~ g", "robust"), *([("~ x", "Pillai")] if size < 50 else [])]
        rows.append(
            [
                cladence.manova(text, tree, table, responses, test=test).pvalues.item() < 0.05
                for text, test in tests
            ]
        )
    cell = {"kind": kind, "responses": size} | ({"effect": effect} if effect else {})
    return cell | percent(rows, ["slope", "factor", "Pillai"][: len(rows[0])])


def components_cell(kind, effect):
    """The same 100 responses as they are, and as all their ordinary principal components."""
    rows = []
    for tree, table, responses in regressions(kind, 100, effect):
        left, sizes, _ = np.linalg.svd(responses - responses.mean(), full_matrices=False)
        both = responses, pd.DataFrame((left * sizes)[:, :-1], table.index)
        rows.append([cladence.manova("~ x", tree, table, each).pvalues.item() < 0.05 for each in both])
    return {"kind": kind, "effect": effect} | percent(rows, ["traits", "components"])


def main():
    cells = [("Brownian", 0.0), ("drift", 0.0), ("misplaced", 0.0), ("Brownian", 0.1)]
    run("manova_components", components_cell, cells, 2)
    run("manova_null", manova_cell, [(kind, size) for kind in uneven.KINDS for size in (4, 100)], 2)
    cells = [(kind, *each) for kind in ("Brownian", "drift") for each in [(4, 0.25), (100, 0.1)]]
    run("manova_power", manova_cell, cells, 3)
    cells = [(kind, 100, missing) for kind in [*uneven.EVEN, "drift"] for missing in (0.2, 0.6)]
    run("multivariate_coverage", coverage_cell, [*cells, ("Brownian", 30, 0), ("independent", 100, 0)], 3)
    designs = ["gaps", "individuals", "more traits than species"]
    run("multivariate_designs", design_cell, [(each,) for each in designs], 1)
