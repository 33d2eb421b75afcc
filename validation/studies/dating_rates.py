"""False alarms about a Brownian trait, on a tree inferred from an alignment with uneven molecular rates.

In the first table every step has its defaults, so `date_tree` must find the root. In the second, one more
species is sequenced and named as the outgroup. Only the first two rows' kinds of data were used in tuning.
"""

from contextlib import suppress

import pandas as pd

from cladence import InputError, Tree, date_tree, infer_tree, rate_shifts, study_rates
from validation.dating_simulators import CLOCKS, SHAPES
from validation.sequence_simulators import as_alignment, dna, site_rates
from validation.simulators import at_tips, brownian
from validation.support import at_most, generator, in_parallel, save

REPLICATES, N_TIPS, N_SITES, HEIGHT = 200, 100, 1000, 0.2
CELLS = [
    ("pure birth", "independent"),
    ("pure birth", "inherited"),
    ("pure birth", "local clocks"),
    ("sparse", "gamma"),
    ("primates", "both"),
    ("high extinction", "both"),
]
TESTS = ["direction lasts", "rates vary", "speed is inherited", "rate shifts"]

MARKS = [
    at_most("dating_rates", [f"{test}, dated" for test in TESTS], 8),
    at_most("dating_rates_outgroup", TESTS, 8),
]


def alarms(tree, y):
    study = study_rates(tree, y)
    tests = study.persistence, study.speed.variation_test, study.speed.inheritance_test, rate_shifts(tree, y)
    return {name: bool(test and test.pvalue < 0.05) for name, test in zip(TESTS, tests, strict=True)}


def inferred_tree(truth, clock, rng, outgroup=None):
    changes = truth.with_lengths(HEIGHT * CLOCKS[clock](truth, rng) * truth.lengths)
    cells = dna(changes, site_rates(N_SITES, True, rng), "HKY", rng)
    return infer_tree(as_alignment(truth, cells), outgroup=outgroup)


def rooted_cell(shape, clock):
    rng, rows = generator("dating rates, outgroup", shape, clock), []
    for _ in range(REPLICATES):
        ingroup = SHAPES[shape](N_TIPS, rng)
        truth = Tree.from_newick(f"({ingroup.to_newick().rstrip(';')}:0.3,outgroup:1.3);")
        dated = date_tree(inferred_tree(truth, clock, rng, "outgroup"), n_sites=N_SITES)
        rows.append(alarms(dated.tree, at_tips(ingroup, brownian(ingroup, rng))))
    return {"tree": shape, "clock": clock, **(100 * pd.DataFrame(rows).mean())}


def cell(shape, clock):
    rng, dated, undated = generator("dating rates", shape, clock), [], []
    for _ in range(REPLICATES):
        truth = SHAPES[shape](N_TIPS, rng)
        inferred = inferred_tree(truth, clock, rng)
        y = at_tips(truth, brownian(truth, rng))
        dated.append(alarms(date_tree(inferred, n_sites=N_SITES).tree, y))
        # Species whose sequences are identical are no distance apart, and the analyses refuse that.
        with suppress(InputError):
            undated.append(alarms(inferred, y))
    rates = [100 * pd.DataFrame(rows, columns=TESTS).mean() for rows in (dated, undated)]
    return {
        "tree": shape,
        "clock": clock,
        **rates[0].add_suffix(", dated"),
        **rates[1].add_suffix(", undated"),
        "undated trees accepted": len(undated),
    }


def main():
    save("dating_rates", in_parallel(cell, CELLS).set_index(["tree", "clock"]))
    save("dating_rates_outgroup", in_parallel(rooted_cell, CELLS).set_index(["tree", "clock"]))
