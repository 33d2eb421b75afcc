"""The constants of the tests of rate ARMA, against fresh simulations (see docs/methods/direction.md).

Three are derived afresh, each by the criterion in its function's docstring, and the source's value must lie
within the 99% bootstrap interval of the derived one, rounded outwards to the nearest 0.05. The others
are priors and conventions that no simulation fixes. They are only checked: the test must hold its level
with them, and with each one halved or doubled.
"""

import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import chi2

from cladence import DataNote
from cladence.arma import group_tests, robust
from cladence.arma.groups import group_branches
from cladence.arma.phi_test import PhiTest
from validation import rate_simulators as sim
from validation.studies import autocorrelation, heterogeneity
from validation.support import at_least, at_most, generator, save

CUTOFF, RESAMPLES, GRAIN = chi2.isf(0.05, 1), 400, 0.05
EVEN = ["phi = 0", "Brownian", "tip noise"]
UNEVEN = ["independent", "inherited", "fast clade", "switching", "jumps", "gamma"]
CHECKED = [
    "DRIFT_PER_HEIGHT",
    "DRIFT_PER_BRANCH",
    "TREND_VARIANCE",
    "TAPER_FROM_TIPS",
    "NOISE_COST",
    "SPREAD_WEIGHT",
]
# Enough tips for the taper to act.
CHECK_KINDS, CHECK_TIPS, CHECK_REPLICATES = ["phi = 0", "inherited", "early burst"], 256, 300
MARKS = [
    at_least("constants_arma", ["source - lower", "upper - source"], 0),
    at_most("constants_arma_priors", CHECK_KINDS, 5, replicates=CHECK_REPLICATES),
]


def phi_tests(kind, tips, replicates):
    """The default test, on data without autocorrelation and a new tree for every five."""
    rng = generator("constants", kind, tips)
    for replicate in range(replicates):
        if replicate % 5 == 0:
            tree = sim.draw_tree(["pure birth", "birth-death", "coalescent"][replicate % 3], tips, rng)
        yield PhiTest(tree, autocorrelation.NULLS[kind](tree, rng)[tree.tips])


def ratios_and_unevenness(*cell):
    """Rows of the undivided likelihood ratio and U. With these constants the divisor is 1 + U."""
    with patch.multiple(robust, SLOPE=1.0, THRESHOLD=0.0):
        return np.array([(t.statistic * t.overdispersion, t.overdispersion - 1) for t in phi_tests(*cell)])


def group_ratios(*cell):
    """The ratio for a difference in φ that is not there, before Bartlett's factor."""
    tests = (
        group_tests.PhiDifference(group_branches(*data, "exact"), (1, 0))
        for data in heterogeneity.datasets(*cell)
    )
    return group_tests.BARTLETT * np.array([test.statistic for test in tests])


def threshold(cells):
    """The mean of U when rates are even, so that such data are divided by about 1."""
    return np.mean([cell[:, 1].mean() for cell in cells])


def slope(cells):
    """The least slope at which no kind of uneven data is rejected more than 5% of the time."""
    needed = []
    for ratio, unevenness in (cell.T for cell in cells):
        excess = np.maximum(unevenness - robust.THRESHOLD, 1e-9)
        # Each data set is rejected until the slope reaches this value.
        needed.append(np.quantile(np.maximum(ratio / CUTOFF - 1, 0) / excess, 0.95))
    return max(needed)


def bartlett(cells):
    """The least divisor at which no design is rejected more than 5% of the time."""
    return max(np.quantile(cell, 0.95) for cell in cells) / CUTOFF


def derive(source, criterion, cells):
    rng = generator("constants", criterion.__name__)
    draws = [criterion([rng.choice(cell, len(cell)) for cell in cells]) for _ in range(RESAMPLES)]
    low, high = np.quantile(draws, [0.005, 0.995]) / GRAIN
    limits = {"lower": GRAIN * np.floor(low), "upper": GRAIN * np.ceil(high)}
    return {"source": source, "derived": criterion(cells), **limits}


def derived():
    even = [ratios_and_unevenness(kind, tips, 500) for kind in EVEN for tips in (32, 128)]
    sizes = (32, 2500), (128, 1000)
    uneven = [ratios_and_unevenness(kind, *size) for kind in UNEVEN for size in sizes]
    # Coalescent trees are the worst in the study of heterogeneity.
    designs = (128, "phi = 0", 2500), (128, "phi = 0.5", 2500), (512, "phi = 0.5", 1500)
    groups = [group_ratios("coalescent", *design) for design in designs]
    rows = {
        "THRESHOLD": derive(robust.THRESHOLD, threshold, even),
        "SLOPE": derive(robust.SLOPE, slope, uneven),
        "BARTLETT": derive(group_tests.BARTLETT, bartlett, groups),
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("constant")


def rejections():
    return {
        kind: 100 * np.mean([test.pvalue < 0.05 for test in phi_tests(kind, CHECK_TIPS, CHECK_REPLICATES)])
        for kind in CHECK_KINDS
    }


def checked():
    rows = {"as in the source": rejections()}
    for name in CHECKED:
        for change, factor in ("halved", 0.5), ("doubled", 2):
            with patch.object(robust, name, factor * getattr(robust, name)):
                rows[f"{name} {change}"] = rejections()
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("constants")


def main():
    with warnings.catch_warnings(action="ignore", category=DataNote):
        save("constants_arma", derived())
    save("constants_arma_priors", checked())
