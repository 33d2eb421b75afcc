"""Do `rate_shifts` and `evolving_rates` hold for several traits taken as one? Rates are percentages.

The treatment of several traits was tuned on Brownian, drifting and independent rates, tip noise, uneven noise
and misplaced species, with other seeds. Landmarks, jumps, heavy tails and wrong dates had no part in that.
"""

import numpy as np
import pandas as pd

import cladence
from cladence.speed.trait import scale_trait
from cladence.speed.variation import rate_tests
from validation import uneven
from validation.speed_simulators import drifting_rates, independent_rates, rank_correlation
from validation.studies.regression_tests import datasets
from validation.studies.trait_models import percent, run
from validation.support import at_least, at_most

REPLICATES, FEWER = 1000, 200
TESTS = ["scan", "clade", "states", "variation", "inheritance"]
MARKS = [
    at_most("joint_speed_null", TESTS, 7),
    at_most("joint_speed_large", ["scan", "variation"], 7, replicates=FEWER),
    at_most("joint_speed_uneven", ["scan", "clade", "states", "inheritance"], 8),
    at_least("joint_speed_shift", "covers", 95, replicates=FEWER),
    at_least("joint_speed_rates", "coverage", 92),
]


def mixing(structure, size):
    """A shape has variances that fall as 1 / k². Landmarks on an outline resemble their neighbours."""
    if structure == "landmarks":
        return np.linalg.cholesky(0.8 ** abs(np.arange(size) - np.arange(size)[:, None])).T
    variances = np.arange(1.0, size + 1) ** (-2 * (structure == "shape"))
    return np.diag(np.sqrt(variances / variances.mean()))


def tables(study, kind, n_tips, size, structure, replicates):
    """Noise is each trait's own, and so is not mixed."""
    name, mixed = f"joint speed {study} {kind} {size} {structure}", mixing(structure, size)
    rate, noise = {"tip noise": (1, 0.3**2), "lambda 0.6": (0.6, 0.4)}.get(kind, (1, 0))
    for tree, _, rng in datasets(name, "pure birth", n_tips, "Brownian", replicates, 1):
        values = uneven.simulate(tree, "Brownian" if noise else kind, rng, 1, size)[0] @ mixed
        values = rate**0.5 * values + noise**0.5 * rng.normal(size=values.shape)
        yield tree, pd.DataFrame(values, tree.tip_index), rng


def some_clade(tree, rng):
    gap = abs(tree.clade_sizes - np.clip(tree.clade_sizes, 0.15 * tree.n_tips, 0.3 * tree.n_tips))
    return rng.choice(np.flatnonzero(gap == gap.min()))


def null_cell(kind, size, structure, n_tips=60, replicates=REPLICATES):
    """Named clades and states are left out of large trees."""
    rows = []
    for tree, table, rng in tables("null", kind, n_tips, size, structure, replicates):
        found = {"scan": cladence.rate_shifts(tree, table, max_shifts=1)}
        if n_tips <= 100:
            other = pd.Series(uneven.simulate(tree, "Brownian", rng, 1, 1).ravel(), tree.tip_index)
            found["clade"] = cladence.rate_shifts(tree, table, clades=[tree.keys[some_clade(tree, rng)]])
            found["states"] = cladence.rate_shifts(tree, table, states=other > other.median())
        found["variation"], found["inheritance"] = rate_tests(scale_trait(tree, table.to_numpy(), None))
        rows.append([each.pvalue < 0.05 for each in found.values()])
    return {"kind": kind, "traits": size, "structure": structure} | percent(rows, found)


def at_rates(tree, rng, rates, size, structure, noise=0.0):
    values = uneven.brownian(tree, rng, (1, size), rates[:, None])[:, 0] @ mixing(structure, size)
    table = pd.DataFrame(values + noise * rng.normal(size=values.shape), tree.tip_index)
    return table if size > 1 else table[0]


def shift_cell(size, structure, noise, ratio=3.0):
    """A clade of 15 to 30% of 60 species is three times faster, from halfway along its stem."""
    rows = []
    for tree, _, rng in datasets(
        f"joint shift {size} {structure} {noise}", "pure birth", 60, "Brownian", FEWER
    ):
        stem, rates = some_clade(tree, rng), np.ones(tree.n_nodes)
        rates[stem : tree.clade_ends[stem]], rates[stem] = ratio, (1 + ratio) / 2
        table = at_rates(tree, rng, rates, size, structure, noise)
        scan = cladence.rate_shifts(tree, table)
        named = cladence.rate_shifts(tree, table, clades=[tree.keys[stem]]).comparisons.iloc[0]
        covers = named["lower"] <= ratio <= named["upper"]
        rows.append(
            [scan.pvalue < 0.05, tree.keys[stem] in scan.shifts.index, named["pvalue"] < 0.05, covers]
        )
    cell = {"traits": size, "structure": structure, "noise": noise}
    return cell | percent(rows, ["scan", "exact clade", "named", "covers"])


def rates_cell(truth, size, structure, noise):
    """On 60 species."""
    rows, name = [], f"joint rates {truth} {size} {structure} {noise}"
    for tree, _, rng in datasets(name, "pure birth", 60, "Brownian", FEWER):
        rates = drifting_rates(tree, rng, 3.0 * ("drift" in truth))
        rates *= independent_rates(tree, rng, 1.5 * ("independent" in truth))
        fit, rates = (
            cladence.evolving_rates(tree, at_rates(tree, rng, rates, size, structure, noise)),
            rates[1:],
        )
        lower, upper = fit.intervals.to_numpy().T
        order = rank_correlation(rates, fit.rates) if np.ptp(rates) else np.nan
        tests = [test.pvalue < 0.05 for test in (fit.variation_test, fit.inheritance_test)]
        rows.append([np.mean((lower <= rates) & (rates <= upper)), order, *tests, fit.converged])
    cell = {"truth": truth, "traits": size, "structure": structure, "noise": noise}
    return cell | percent(rows, ["coverage", "rank correlation", "variation", "inheritance", "converged"])


def main():
    designs = [(size, structure) for size in (4, 100) for structure in ("independent", "shape")]
    cells = [(kind, *each) for kind in uneven.EVEN for each in designs] + [("tip noise", 100, "landmarks")]
    run("joint_speed_null", null_cell, cells, 3)
    cells = [("tip noise", 20, structure, 1000, FEWER) for structure in ("shape", "landmarks")]
    run("joint_speed_large", null_cell, cells, 3)
    kinds = ["independent", "jump", "misplaced", "uneven noise", "heavy tails", "wrong dates"]
    cells = [(kind, size, "independent", 60, FEWER) for kind in kinds for size in (4, 100)]
    run("joint_speed_uneven", null_cell, cells, 3)
    cells = [(1, "independent", 0), *((*each, 0) for each in designs), (100, "landmarks", 0.3)]
    run("joint_speed_shift", shift_cell, cells, 3)
    designs = [(4, "independent", 0), (100, "independent", 0), (100, "landmarks", 0.2)]
    truths = ["constant", "drift", "independent", "drift and independent"]
    run("joint_speed_rates", rates_cell, [(truth, *each) for truth in truths for each in designs], 4)
