"""Do the tests and intervals of logistic and Poisson regression hold? Every figure is a percentage.

The method and its constants were chosen on other seeds. The held-out kinds, and trees other than pure-birth
ones, had no part in that. A fit that is refused counts against the method.
"""

import numpy as np
import pandas as pd
from scipy import special

import cladence
from validation import glm_peers, uneven
from validation.glm_simulators import KINDS, datasets
from validation.regression_simulators import shared_depths
from validation.simulators import birth_death_tree, coalescent_tree, fossil_tree
from validation.support import at_least, at_most, generator, in_parallel, save

SIZES, DATASETS, FEWER = (30, 100, 500), 1000, 300
TREES = {"pure birth": birth_death_tree, "coalescent": coalescent_tree, "fossils": fossil_tree}
# Kinds in which relatives resemble each other no more than the working covariance can say.
PLAIN = "no signal", "threshold, lambda 0.6", "threshold", "mixed", "mixed, large", "mixed, rare", "offset"
EFFECTS = {
    "binomial": [
        ("liability", 1.0), ("threshold", 1.0), ("threshold", 3.0), ("Markov", 1.5), ("no signal", 1.5),
        ("factor", 1.0), ("factor", 3.0), ("labile predictor", 1.5),
    ],
    "poisson": [
        ("mixed", 0.5), ("mixed, large", 1.5), ("negative binomial", 1.0), ("mixed, rare", 1.0),
        ("conserved", 0.5), ("rounded", 0.3), ("factor", 0.7),
    ],
}  # fmt: skip
COMPARED = {
    "binomial": [
        ("Markov", 0), ("threshold", 0), ("one clade, x jumps", 0), ("independent", 0), ("misplaced", 0),
        ("liability", 1.0), ("Markov", 1.5),
    ],
    "poisson": [("mixed", 0), ("negative binomial", 0), ("drift", 0), ("jump", 0), ("mixed", 0.5)],
}  # fmt: skip
MARKS = [
    at_most("pglm_null", "rejected", 7, where="set == 'plain'"),
    at_most("pglm_null", "rejected", 8, where="set != 'plain'"),
    at_least("pglm_effects", "found", 80, where="kind == 'liability' and species == 100"),
    at_least("pglm_effects", "covered", 95, where="kind != 'liability'", replicates=DATASETS),
    at_most("pglm_procedures", ["term", "contrasts", "line"], 5, replicates=FEWER),
    at_most("pglm_procedures", "prediction", 5, where="family == 'poisson'", replicates=FEWER),
    at_most("pglm_procedures", "`error with relatives` - `error without`", 0),
]


def tables(study, family, kind, slope, n_tips, replicates, shape="pure birth"):
    """A formula, a tree and a table."""
    rng = generator(study, family, kind, slope, n_tips, shape)
    for tree, columns in datasets(
        family, kind, slope, lambda rng: TREES[shape](n_tips, rng), rng, replicates
    ):
        others = " + z" * ("z" in columns) + " + offset(log(effort))" * ("effort" in columns)
        yield f"y ~ x{others}", tree, pd.DataFrame(columns, tree.tip_index)


def slopes(study, family, *cell):
    """For each data set, the slope, its p-value and its limits; NaN if the fit was refused."""
    found = []
    for formula, tree, table in tables(study, family, *cell):
        try:
            slope = cladence.pglm(formula, tree, table, family).tests.coefficients.each()[1]
            found.append([slope.value, slope.pvalue(), *slope.interval(0.95)])
        except cladence.InputError:
            found.append([np.nan] * 4)
    return np.array(found, float).T


def null_cell(family, kind, shape, n_tips):
    pvalues = slopes("pglm null", family, kind, 0.0, n_tips, DATASETS, shape)[1]
    name = "held out" if kind in uneven.HELD_OUT or shape != "pure birth" else "other"
    cell = {"family": family, "kind": kind, "tree": shape, "species": n_tips}
    rates = {"rejected": 100 - 100 * np.mean(pvalues >= 0.05), "refused": 100 * np.isnan(pvalues).mean()}
    return cell | {"set": "plain" if kind in PLAIN else name} | rates


def effect_cell(family, kind, slope, n_tips):
    """A liability's slope is not on the logistic scale, so it has no coverage."""
    estimates, pvalues, lower, upper = slopes("pglm effects", family, kind, slope, n_tips, DATASETS)
    covered = np.nan if kind == "liability" else 100 * np.mean((lower <= slope) & (slope <= upper))
    cell = {"family": family, "kind": kind, "slope": slope, "species": n_tips}
    found = 100 * np.mean((pvalues < 0.05) & (estimates > 0))
    return cell | {"found": found, "covered": covered, "median estimate": np.nanmedian(estimates)}


def compared_cell(family, kind, slope):
    rows = []
    for formula, tree, table in tables("pglm compared", family, kind, slope, 100, FEWER):
        design, y = np.column_stack((np.ones(100), table["x"])), table["y"].to_numpy()
        rows.append(
            {
                "default": cladence.pglm(formula, tree, table, family).pvalues["x"],
                "mixed model": glm_peers.mixed_model(family, shared_depths(tree), design, y),
            }
        )
        if family == "binomial":
            rows[-1]["Ives-Garland"] = cladence.pglm(formula, tree, table, method="logistic_MPLE").pvalues[
                "x"
            ]
    return {"family": family, "kind": kind, "slope": slope, **100 * (pd.DataFrame(rows) < 0.05).mean()}


def procedures_cell(family, kind, n_tips):
    """A factor of three levels that has no effect, the line at x = 1, and three species predicted."""
    rng, rows = generator("pglm procedures", family, kind, n_tips), []
    is_binary = family == "binomial"
    # Counts' errors are measured between square roots.
    slope, power = (1.0, 1) if is_binary else (0.5, 0.5)
    truth = special.expit(slope) if is_binary else 3 * np.exp(slope)
    for formula, tree, table in tables("pglm procedures", family, kind, slope, n_tips + 3, FEWER):
        trait = uneven.simulate(tree, "Brownian", rng, 1, 1)[0, :, 0]
        table["g"] = np.array(list("abc"))[3 * trait.argsort().argsort() // len(trait)]
        hidden = table["y"].sample(3, random_state=rng)
        with_factor = cladence.pglm(f"{formula} + g", tree, table, family)
        table.loc[hidden.index, "y"] = np.nan
        if table["y"].nunique() == 1:
            continue
        fit = cladence.pglm(formula, tree, table, family)
        line, new = fit.predict_at(pd.DataFrame({"x": [1.0]})).iloc[0], fit.predict().loc[hidden.index]
        rows.append(
            {
                "term": with_factor.term_tests["g"].pvalue < 0.05,
                "contrasts": (with_factor.contrasts("g")["pvalue_holm"] < 0.05).any(),
                "line": not line["lower"] <= truth <= line["upper"],
                "prediction": np.nan if is_binary else 1 - hidden.between(new["lower"], new["upper"]).mean(),
                "error with relatives": ((hidden**power - new["predicted"] ** power) ** 2).mean(),
                "error without": ((hidden**power - new["fitted"] ** power) ** 2).mean(),
            }
        )
    return {"family": family, "kind": kind, "species": n_tips, **100 * pd.DataFrame(rows).mean()}


def null_cells():
    for family, kinds in KINDS.items():
        for kind in kinds:
            sizes = SIZES[:2] if kind in uneven.HELD_OUT else SIZES
            yield from ((family, kind, "pure birth", size) for size in sizes)
        for kind in ("Markov", "independent", "misplaced"):
            yield from ((family, kind, shape, 100) for shape in ("coalescent", "fossils"))


STUDIES = {
    "pglm_null": (null_cell, list(null_cells())),
    "pglm_effects": (
        effect_cell,
        [(family, *cell, size) for family, cells in EFFECTS.items() for cell in cells for size in SIZES],
    ),
    "pglm_compared": (
        compared_cell,
        [(family, *cell) for family, cells in COMPARED.items() for cell in cells],
    ),
    "pglm_procedures": (
        procedures_cell,
        [
            (*cell, size)
            for cell in [("binomial", "threshold"), ("binomial", "Markov"), ("poisson", "mixed")]
            for size in SIZES[:2]
        ],
    ),
}


def main():
    for name, (cell, arguments) in STUDIES.items():
        table = in_parallel(cell, arguments)
        save(name, table.set_index(list(table.columns[: len(arguments[0])])))
