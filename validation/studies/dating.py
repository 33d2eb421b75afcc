"""The error of `date_tree` beside LSD2's, and the coverage of its intervals.

Both are given the true rooted topology and the number of sites. LSD2 also uses the true place of the root
along its branch, and is scored by the best of three settings in each cell. The trees with high extinction,
the sparse ones and the primates, and all clocks but the first three, were kept out of all tuning.
"""

import tempfile
from itertools import product

import numpy as np
import pandas as pd

from cladence import InputError, date_tree
from validation.dating_simulators import CLOCKS, SHAPES, ages_of, phylogram
from validation.lsd2 import has_lsd2, lsd2_ages, lsd2_command, settings
from validation.support import at_least, at_most, between, generator, in_parallel, save

REPLICATES = {100: 60, 1000: 12}
SITES, HEIGHT = (500, 1000, 2000, 5000), 0.2
DATED_TIPS = "serial", "epidemic"
CALIBRATED_REPLICATES, DRAWN_REPLICATES, DRAWS = 150, 10, 200

MARKS = [
    at_least("dating", "coverage", 90),
    at_most("dating_error", "relaxed", 0.85),
    at_most("dating_error", "strict", 1.05),
    at_least("dating_calibrations", "coverage", 90),
    at_least("dating_calibrations", "root coverage", 90, replicates="roots", where="roots > 0"),
    between("dating_calibrations", "draws inside", 94, 96),
]


def simulate(shape, clock, n_tips, rng):
    """The true ages by node, the tree in substitutions, its sites, and its tips' ages if they differ."""
    tree, n_sites = SHAPES[shape](n_tips, rng), int(rng.choice(SITES))
    ages = pd.Series(ages_of(tree), tree.keys)
    changes = phylogram(tree, CLOCKS[clock](tree, rng), n_sites, HEIGHT, rng)
    return ages, changes, n_sites, ages[tree.is_tip] if shape in DATED_TIPS else None


def covered(dated, ages):
    """For each node whose age was not fixed, whether its interval holds these ages."""
    lower, upper = dated.intervals.reindex(ages.index).to_numpy().T
    return ((lower <= ages) & (ages <= upper))[lower < upper]


def accuracy(shape, clock, n_tips):
    """Errors are the root of the mean square over internal nodes, in percent of the root's age."""
    rng, rows, refused = generator("dating errors", shape, clock, n_tips), [], 0
    for _ in range(REPLICATES[n_tips]):
        ages, changes, n_sites, tip_ages = simulate(shape, clock, n_tips, rng)
        try:
            dated = date_tree(changes, tip_ages=tip_ages, n_sites=n_sites, root="keep")
        except InputError:
            refused += 1
            continue
        estimates = [dated.ages]
        with tempfile.TemporaryDirectory() as folder:
            command = lsd2_command(folder, changes, n_sites, tip_ages)
            estimates += [lsd2_ages(folder, command + each) for each in settings(n_sites) if has_lsd2()]
        errors = [
            np.mean((each[ages.index] - ages).to_numpy()[~changes.is_tip] ** 2) ** 0.5 for each in estimates
        ]
        rows.append([covered(dated, ages).mean(), *errors])
    coverage, ours, *theirs = 100 * np.mean(rows, axis=0)
    best = min(theirs, default=np.nan)
    cell = {"tree": shape, "clock": clock, "tips": n_tips}
    return cell | {
        "error": ours,
        "LSD2": best,
        "ratio": ours / best,
        "coverage": coverage,
        "refused": refused,
    }


def error_ratios(table):
    """Mean errors over LSD2's: under the strict clock, the independent and inherited ones, and the others."""
    kinds = table["clock"].map({"strict": "strict", "independent": "relaxed", "inherited": "relaxed"})
    table = table.assign(kind=kinds.fillna("other clocks"))
    sums = (
        pd.concat([table.assign(tree="all"), table])
        .groupby(["tree", "tips", "kind"], sort=False)[["error", "LSD2"]]
        .sum()
    )
    return (sums["error"] / sums["LSD2"]).unstack(sort=False)


def around(age, width, rng):
    """A range in which the age is anywhere."""
    lowest = age / (1 + width * rng.random())
    return lowest, lowest * (1 + width)


def known_ages(kind, ages, clades, rng):
    some = ages[rng.choice(clades, 4, replace=False)]
    return {
        "root in a range": {"root_age": around(1, 0.5, rng)},
        "one fixed clade": {"calibrations": some[:1].to_dict()},
        "four ranges": {"calibrations": {key: around(age, 0.3, rng) for key, age in some.items()}},
        "four minima and a maximum for the root": {
            "root_age": (None, rng.uniform(1, 1.5)),
            "calibrations": {key: (age * rng.uniform(0.6, 1), None) for key, age in some.items()},
        },
    }.get(kind, {})


def calibrated(kind, shape):
    """At 100 tips, under each clock in turn. Every other data set has its number of sites withheld."""
    rng, nodes, roots, inside = generator("dating intervals", kind, shape), [], [], []
    for number in range(CALIBRATED_REPLICATES):
        ages, changes, n_sites, tip_ages = simulate(shape, list(CLOCKS)[number % len(CLOCKS)], 100, rng)
        known = known_ages(kind, ages, changes.keys[changes.clade_sizes >= 5][1:], rng)
        dated = date_tree(changes, **known, tip_ages=tip_ages, n_sites=n_sites if number % 2 else None)
        found = covered(dated, ages)
        nodes.append(found.mean())
        roots += found[found.index == ages.index[0]].tolist()
        if number < DRAWN_REPLICATES:
            drawn = (pd.Series(ages_of(each), ages.index) for each in dated.draws(DRAWS, seed=number))
            inside += [covered(dated, each).mean() for each in drawn]
    return {
        "known": kind,
        "tree": shape,
        "coverage": 100 * np.mean(nodes),
        "root coverage": 100 * np.mean(roots) if roots else np.nan,
        "roots": len(roots),
        "draws inside": 100 * np.mean(inside),
    }


def main():
    kinds = (
        "nothing",
        "root in a range",
        "one fixed clade",
        "four ranges",
        "four minima and a maximum for the root",
    )
    cells = [
        *product(kinds, ["pure birth", "high extinction", "sparse"]),
        *product(["dated tips"], DATED_TIPS),
    ]
    save("dating_calibrations", in_parallel(calibrated, cells).set_index(["known", "tree"]))
    cells = [cell for cell in product(SHAPES, CLOCKS, REPLICATES) if cell[::2] != ("primates", 1000)]
    table = in_parallel(accuracy, cells)
    save("dating", table.set_index(["tree", "clock", "tips"]))
    if has_lsd2():
        save("dating_error", error_ratios(table))
