"""Are shifts of the optimum found where they are, and only there? Rates are percentages.

The search's constants were set on the even and uneven sets, with other seeds. Early bursts decided that the
set is tested against one too; the other held-out kinds and the primates' tree decided nothing.
A jump is a true change of the mean, so no mark applies to it.
"""

from itertools import islice

import numpy as np

import cladence
from validation import uneven
from validation.process_simulators import pulled, random_clades, separate_clades, stationary_sd
from validation.simulators import birth_death_tree
from validation.studies.regression_tests import N_TREES, datasets
from validation.studies.trait_models import percent, run, series, trees
from validation.support import at_least, at_most, generator

REPLICATES, PULL = 1000, 5.0
DESIGNS = [("pure birth", 30), ("pure birth", 128), ("coalescent", 100), ("fossils", 100)]
ONE_OPTIMUM = ["one optimum", "one optimum, noise", "one optimum, fast clade"]
TRUE_CHANGES = ["jump", "small jumps", "misplaced clade"]
SCORES = ["any shift", "found", "any false"]
MARKS = [
    at_most("optimum_shifts_null", "any shift", 8, where=f"kind not in {TRUE_CHANGES}"),
    at_most("optimum_shifts_large", "any shift", 8),
    at_least("optimum_shifts_power", "found", 80, where="tree == 'pure birth' and size == 4 and noise == 0"),
    at_least("optimum_shifts_power", ["optimum covered", "change covered"], 92, where="size == 4"),
    at_least("optimum_shifts_convergence", "called convergent", 90, where="gap == 0"),
]


def null_traits(kind, shape, n_tips):
    for tree, traits, rng in datasets(
        "optimum shifts", shape, n_tips, "Brownian" if kind in ONE_OPTIMUM else kind, REPLICATES, 1
    ):
        y = traits["y"]
        if kind in ONE_OPTIMUM:
            fast = random_clades(tree, rng, 1, 0.15 * n_tips, 0.3 * n_tips)[1] * ("fast" in kind)
            (y,) = pulled(tree, rng, 1, PULL, rates=1 + 9.0 * fast)
            y += 0.3 * y.std() * rng.normal(size=n_tips) * ("noise" in kind)
        yield tree, series(tree, y)


def null_cell(kind, shape, n_tips, min_tips=5):
    rows = [
        [cladence.optimum_shifts(*data, min_tips=min_tips).pvalue < 0.05]
        for data in null_traits(kind, shape, n_tips)
    ]
    return {"kind": kind, "tree": shape, "species": n_tips, "min_tips": min_tips} | percent(
        rows, ["any shift"]
    )


def shifted_traits(shape, n_tips, size, noise):
    """A clade of 20 to 40 species has an optimum `size` stationary sd higher. Gives its stem too."""
    for tree, rng in trees(("shift", size, noise), shape, n_tips):
        stems, inside = random_clades(tree, rng, REPLICATES // N_TREES, 20, 40)
        traits = pulled(tree, rng, len(stems), PULL, size * stationary_sd(PULL) * inside)
        for stem, y in zip(stems, traits, strict=True):
            yield tree, series(tree, y + noise * stationary_sd(PULL) * rng.normal(size=n_tips)), int(stem)


def splits_alike(tree, stem, found):
    """Whether any clade `found` parts the species as this stem does; or nearly, to a fifth of its size."""
    true = set(tree.clade(stem))
    gaps = [len(true ^ set(clade)) for clade in found]
    gap = min([*gaps, *(tree.n_tips - each for each in gaps)], default=tree.n_tips)
    return gap == 0, gap <= len(true) / 5


def power_cell(shape, n_tips, size, noise):
    """Coverage is given the right clade, which is what an interval is about."""
    rows = []
    for tree, y, stem in shifted_traits(shape, n_tips, size, noise):
        found, key, step = cladence.optimum_shifts(tree, y), tree.keys[stem], size * stationary_sd(PULL)
        exactly, nearly = splits_alike(tree, stem, map(tree.clade, found.shifts.index))
        covered = [np.nan, np.nan]
        if list(found.shifts.index) == [key]:
            since = tree.depths[tree.tips][y.index.isin(tree.clade(stem))] - tree.depths[tree.parent[stem]]
            change, optimum = found.shifts.loc[key], found.optima.loc[key]
            covered[0] = change["lower"] <= step * -np.expm1(-PULL * since).mean() <= change["upper"]
            covered[1] = optimum["lower"] <= step <= optimum["upper"] if found.is_pulled else np.nan
        rows.append([len(found.shifts) > 0, nearly, exactly, len(found.shifts) > 1, *covered])
    names = ["any shift", "nearly found", "found", "extra shifts", "change covered", "optimum covered"]
    return {"tree": shape, "species": n_tips, "size": size, "noise": noise} | percent(rows, names)


def convergence_cell(gap):
    """Three clades of 12 to 30 of 200 species: at +5, +5 + `gap` and -5 stationary sd."""
    rng, rows = generator("convergence", gap), []
    while len(rows) < REPLICATES:
        tree = birth_death_tree(200, rng)
        if (stems := separate_clades(tree, rng, 3, 12, 30)) is None:
            continue
        optima = uneven._within(tree, np.array(stems)) @ np.array([5, 5 + gap, -5]) * stationary_sd(PULL)
        for y in pulled(tree, rng, 10, PULL, optima[:, None]):
            found, keys = cladence.optimum_shifts(tree, series(tree, y)), tree.keys[stems]
            is_right = set(keys) == set(found.shifts.index)
            joined = any(set(keys[:2]) <= set(each) for each in found.convergent) if is_right else np.nan
            rows.append([np.isin(keys, found.shifts.index).mean(), is_right, joined])
    return {"gap": gap} | percent(rows, ["shifts found", "all and only them", "called convergent"])


def crowded_traits(count, size):
    """Clades of 5 to 20 of 128 species, each shifted up or down."""
    rng = generator("many shifts", count, size)
    while True:
        tree = birth_death_tree(128, rng)
        if (stems := separate_clades(tree, rng, count, 5, 20)) is not None:
            optima = uneven._within(tree, np.array(stems)) @ rng.choice([-size, size], (count, 5))
            for y in pulled(tree, rng, 5, PULL, optima * stationary_sd(PULL)):
                yield tree, series(tree, y), stems


def scores(tree, stems, found):
    """Whether any shift is reported, the share of the true ones found, and whether any is false."""
    hits = sum(splits_alike(tree, stem, found)[0] for stem in stems)
    return [len(found) > 0, hits / len(stems) if stems else np.nan, len(found) > hits]


def our_clades(tree, y):
    return list(map(tree.clade, cladence.optimum_shifts(tree, y).shifts.index))


def crowded_cell(count, size):
    data = islice(crowded_traits(count, size), REPLICATES)
    rows = [scores(tree, stems, our_clades(tree, y)) for tree, y, stems in data]
    return {"shifts": count, "size": size} | percent(rows, SCORES)


def main():
    kinds = [*ONE_OPTIMUM, *(kind for kind in uneven.KINDS if kind != "OU")]
    cells = [(kind, *design) for kind in kinds for design in DESIGNS]
    asked = ["Brownian", "tip noise", "fast clade", "one optimum", "one optimum, fast clade"]
    cells += [(kind, *design) for kind in asked for design in [("primates", 90), ("pure birth", 500)]]
    cells += [(kind, "pure birth", 128, 2) for kind in asked]
    run("optimum_shifts_null", null_cell, cells, 4)
    run("optimum_shifts_large", null_cell, [(kind, "pure birth", 1000) for kind in asked], 4)
    cells = [("pure birth", 128, size, noise) for size, noise in [(4, 0), (4, 0.5), (2, 0)]]
    run("optimum_shifts_power", power_cell, [*cells, ("fossils", 128, 4, 0), ("coalescent", 128, 4, 0)], 4)
    run("optimum_shifts_convergence", convergence_cell, [(0,), (3,)], 1)
    run("optimum_shifts_many", crowded_cell, [(3, 4), (6, 4), (6, 8)], 2)
