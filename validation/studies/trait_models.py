"""Does the verdict on a trait's process hold, and do its models' intervals cover? Rates are percentages.

The tests take the constants of the test of φ, and were not tuned again. Jumps decided that the largest change
is set aside in the tests of bursts; the held-out kinds decided nothing.
"""

import numpy as np
import pandas as pd

import cladence
from validation import uneven
from validation.process_simulators import pulled, random_clades, stationary_sd, switching
from validation.simulators import birth_death_tree
from validation.studies.persistence import ROUNDED
from validation.studies.regression_tests import N_TREES, TREES, datasets
from validation.support import at_least, at_most, generator, in_parallel, save

REPLICATES, OU = 1000, "OUfixedRoot"
DESIGNS = [("pure birth", 30), ("pure birth", 128), ("coalescent", 100), ("fossils", 100)]
# These two are true departures from Brownian motion.
NULL_KINDS = [kind for kind in uneven.KINDS if kind not in ("OU", "early burst")] + list(ROUNDED)
GROUP_KINDS = ["Brownian", "tip noise", *uneven.UNEVEN, "OU", "heavy tails"]
EVEN = f"kind in {list(uneven.EVEN)}"
COVERED = ["half_life", "stationary_variance"]
MARKS = [
    at_most("models_null", ["OU test", "OU supported", "not BM"], 7, where=EVEN),
    at_most("models_null", ["OU test", "OU supported", "not BM"], 8),
    at_most("models_null", "inadequate", 7, where=EVEN),
    at_most("models_large", "OU test", 8),
    at_least("models_power", "supported", 80, where="truth == 'OU 5' and species == 128 and noise == 0"),
    at_least("models_power", "covered", 92),
    at_most("models_power", "inadequate", 7),
    at_least("models_pull", COVERED, 92, where="kind in ['even', 'noise']"),
    at_least("models_pull", "half_life", 92),
    at_most("models_groups_null", "OUM test", 8, where="kind != 'jump' or groups == 'column'"),
    at_least("models_groups", ["half_life", "optima"], 92, where="truth == 'OUM'"),
    at_most("models_regression", "not BM or lambda", 8, where="kind != 'OU 5'"),
]


def series(tree, values, name="y"):
    return pd.Series(values, tree.tip_index, name=name)


def percent(rows, names):
    return dict(zip(names, 100 * pd.DataFrame(rows, dtype=float).mean(), strict=True))


def trees(cell, shape, n_tips):
    rng = generator("trait models", *cell, shape, n_tips)
    return ((TREES[shape](n_tips, rng), rng) for _ in range(N_TREES))


def covers(fit, name, truth):
    """NaN if the fit gives no such estimate."""
    table = fit.estimates
    return table.loc[name, "lower"] <= truth <= table.loc[name, "upper"] if name in table.index else np.nan


def null_cell(kind, shape, n_tips):
    """`OU by AICc` is the usual procedure: OU against Brownian motion, without noise."""
    rows = []
    for tree, traits, _ in datasets(
        "trait models", shape, n_tips, "Brownian" if kind in ROUNDED else kind, REPLICATES, 1
    ):
        y = series(tree, traits["y"])
        y = (y / (ROUNDED[kind] * y.std())).round() if kind in ROUNDED else y
        found = cladence.compare_trait_models(tree, y)
        usual = [cladence.trait_model(tree, y, model, noise=0).aicc for model in (OU, "BM")]
        rejects, answer = found.table["pvalue"] < 0.05, found.supported
        rows.append(
            [
                rejects[OU],
                rejects["EB"],
                answer == OU,
                answer != "BM",
                found.fits["BM"].adequacy < 0.05,
                usual[0] < usual[1],
            ]
        )
    names = ["OU test", "EB test", "OU supported", "not BM", "inadequate", "OU by AICc"]
    return {"kind": kind, "tree": shape, "species": n_tips} | percent(rows, names)


def large_cell(kind, n_tips):
    """Local scales bias each contrast a little, which could add up."""
    rng, rows = generator("trait models, large", kind, n_tips), []
    for _ in range(10):
        tree = birth_death_tree(n_tips, rng)
        for values in uneven.simulate(tree, kind, rng, REPLICATES // 10, 1):
            rows.append([cladence.trait_model(tree, series(tree, values[:, 0]), OU).pvalue < 0.05])
    return {"kind": kind, "species": n_tips} | percent(rows, ["OU test"])


def departures(truth, tree, rng, count):
    """Traits, the model that made them, and its estimate's name and true value."""
    name, size = truth.split()[0], float(truth.split()[-1]) if truth != "white" else 0.0
    if name == "OU":
        return pulled(tree, rng, count, size), OU, "half_life", np.log(2) / size
    if name == "EB":
        return uneven.simulate(tree, "early burst", rng, count, 1)[..., 0], "EB", "rate", size
    if name == "white":
        return rng.normal(size=(count, tree.n_tips)), "white", "", 0.0
    brownian = uneven.simulate(tree, "Brownian", rng, count, 1)[..., 0]
    return brownian + size * tree.depths[tree.tips], "mean_trend", "drift", size


def power_cell(truth, shape, n_tips, noise):
    """`noise` is a share of the tips' standard deviation."""
    rows = []
    for tree, rng in trees((truth, noise), shape, n_tips):
        traits, model, estimate, value = departures(truth, tree, rng, REPLICATES // N_TREES)
        for values in traits:
            y = series(tree, values + noise * values.std() * rng.normal(size=n_tips))
            found = cladence.compare_trait_models(tree, y)
            fit = found.fits[model]
            covered = covers(fit, estimate, value) if estimate else True
            rows.append([found.supported == model, fit.pvalue < 0.05, covered, fit.adequacy < 0.05])
    cell = {"truth": truth, "tree": shape, "species": n_tips, "noise": noise}
    return cell | percent(rows, ["supported", "own test", "covered", "inadequate"])


def pull_cell(kind, shape, n_tips, pull):
    """Under uneven rates, the stationary variance that is to be covered is that of the mean rate."""
    rows, count = [], REPLICATES // N_TREES
    for tree, rng in trees((kind, pull), shape, n_tips):
        rates = np.ones((tree.n_nodes, count))
        if kind == "independent":
            rates = rng.lognormal(-(1.5**2) / 2, 1.5, rates.shape)
        if kind == "fast clade":
            rates += 9 * random_clades(tree, rng, count, 0.15 * n_tips, 0.3 * n_tips)[1]
        spreads = stationary_sd(pull) ** 2 * (
            rates[tree.tips].mean(axis=0) if kind == "fast clade" else np.ones(count)
        )
        for values, spread in zip(pulled(tree, rng, count, pull, rates=rates), spreads, strict=True):
            noise = 0.3 * values.std() * rng.normal(size=n_tips) * (kind == "noise")
            fit = cladence.trait_model(tree, series(tree, values + noise), OU)
            truths = {"half_life": np.log(2) / pull, "stationary_variance": spread, "optimum": 0.0}
            rows.append([covers(fit, name, truth) for name, truth in truths.items()])
    return {"kind": kind, "tree": shape, "species": n_tips, "pull": pull} | percent(
        rows, [*COVERED, "optimum"]
    )


def two_groups(tree, rng, n_changes, *process):
    """Drawn again until each group has five species."""
    while True:
        groups, values = switching(tree, rng, n_changes, *process)
        if 5 <= groups.sum() <= tree.n_tips - 5:
            return series(tree, np.array(["a", "b"])[groups], "group"), values


def group_null_cell(kind, groups, n_tips):
    """The groups are a column that changed about ten times, or a clade, which is the fast one if any is."""
    rows = []
    for tree, traits, rng in datasets(f"groups, {groups}", "pure birth", n_tips, kind, REPLICATES, 1):
        y = traits["y"]
        if groups == "column":
            given = two_groups(tree, rng, 10, 1.0, (0, 0))[0]
        else:
            (stem,), inside = random_clades(tree, rng, 1, 0.15 * n_tips, 0.3 * n_tips)
            given = {"clade": tree.keys[stem]}
            if kind == "fast clade":
                y = uneven.brownian(tree, rng, (1, 1), 1 + 9.0 * inside).ravel()
        rows.append([cladence.trait_model(tree, series(tree, y), "OUM", groups=given).pvalue < 0.05])
    return {"kind": kind, "groups": groups, "species": n_tips} | percent(rows, ["OUM test"])


def group_cell(truth, shape, n_tips, n_changes):
    """Optima lie 3 stationary sd apart at α = 5, or rates differ fivefold. Only tips' groups are given."""
    rows, optima = [], (0.0, 3 * stationary_sd(5))
    for tree, rng in trees((truth, n_changes), shape, n_tips):
        for _ in range(REPLICATES // N_TREES):
            process = (5.0, optima) if truth == "OUM" else (1e-9, (0, 0), (1.0, 5.0))
            groups, values = two_groups(tree, rng, n_changes, *process)
            found = cladence.compare_trait_models(tree, series(tree, values), groups=groups)
            row = [found.supported == truth, found.supported == {"OUM": "BMS", "BMS": "OUM"}[truth]]
            if truth == "OUM":
                fit = found.fits["OUM"]
                of_optima = [
                    covers(fit, f"optimum: {name}", value) for name, value in zip("ab", optima, strict=True)
                ]
                row += [covers(fit, "half_life", np.log(2) / 5), np.mean(of_optima)]
            rows.append(row)
    names = ["supported", "the other supported", "half_life", "optima"][: len(rows[0])]
    return {"truth": truth, "tree": shape, "species": n_tips, "changes": n_changes} | percent(rows, names)


def regression_cell(kind, n_tips):
    """What `compare_pgls_models` calls best, and what has the lowest AICc."""
    rows, plain = [], ["BM", "lambda"]
    for tree, traits, rng in datasets(
        "best regression", "pure birth", n_tips, kind.replace("OU 5", "Brownian"), REPLICATES
    ):
        residuals = pulled(tree, rng, 1, 5.0)[0] if kind == "OU 5" else traits["y"]
        table = pd.DataFrame({"x": traits["x"], "y": traits["x"] / 2 + residuals}, tree.tip_index)
        ranked = cladence.compare_pgls_models("y ~ x", tree, table, inference="classical").table
        best = ranked.index[0]
        rows.append([best not in plain, best.startswith("OU"), ranked["aicc"].idxmin() not in plain])
    return {"kind": kind, "species": n_tips} | percent(rows, ["not BM or lambda", "OU", "by AICc alone"])


def run(name, cell, cells, n_keys):
    table = in_parallel(cell, cells)
    save(name, table.set_index(list(table.columns[:n_keys])))


def main():
    run("models_null", null_cell, [(kind, *design) for kind in NULL_KINDS for design in DESIGNS], 3)
    run(
        "models_large",
        large_cell,
        [(kind, 2000) for kind in ["Brownian", "drift", "independent", "uneven noise"]],
        2,
    )
    cells = [("OU 5", "pure birth", 128, noise) for noise in (0, 0.3)] + [("OU 2", "pure birth", 128, 0)]
    cells += [("OU 5", "pure birth", 50, 0), ("OU 5", "fossils", 100, 0), ("EB -3", "pure birth", 128, 0)]
    run(
        "models_power",
        power_cell,
        [*cells, ("trend 2", "fossils", 100, 0), ("white", "pure birth", 128, 0)],
        4,
    )
    cells = [(kind, "pure birth", 128, 5) for kind in ("even", "noise", "independent", "fast clade")]
    run("models_pull", pull_cell, [*cells, ("even", "pure birth", 40, 2), ("even", "fossils", 100, 5)], 4)
    cells = [
        (kind, groups, size) for kind in GROUP_KINDS for groups in ("column", "clade") for size in (30, 128)
    ]
    run("models_groups_null", group_null_cell, cells, 3)
    cells = [("OUM", "pure birth", 128, 5), ("OUM", "pure birth", 128, 25), ("OUM", "fossils", 100, 10)]
    run("models_groups", group_cell, [*cells, ("BMS", "pure birth", 128, 10)], 4)
    kinds = ["Brownian", "tip noise", *uneven.UNEVEN, "heavy tails", "OU 5"]
    run("models_regression", regression_cell, [(kind, size) for kind in kinds for size in (50, 128)], 2)
