"""False alarms about a Brownian trait, on a tree inferred from an alignment with uneven molecular rates.

Every step has its defaults, so no outgroup is named and `date_tree` must find the root. Only the first two
rows' kinds of data were used in tuning.
"""

from contextlib import suppress

import pandas as pd

from cladence import InputError, date_tree, infer_tree, rate_shifts, study_rates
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

MARKS = [at_most("dating_rates", [f"{test}, dated" for test in TESTS], 8, replicates=REPLICATES)]


def alarms(tree, y):
    study = study_rates(tree, y)
    tests = study.persistence, study.speed.variation_test, study.speed.inheritance_test, rate_shifts(tree, y)
    return {name: bool(test and test.pvalue < 0.05) for name, test in zip(TESTS, tests, strict=True)}


def cell(shape, clock):
    rng, dated, undated = generator("dating rates", shape, clock), [], []
    for _ in range(REPLICATES):
        truth = SHAPES[shape](N_TIPS, rng)
        changes = truth.with_lengths(HEIGHT * CLOCKS[clock](truth, rng) * truth.lengths)
        inferred = infer_tree(as_alignment(truth, dna(changes, site_rates(N_SITES, True, rng), "HKY", rng)))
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
