"""Whether distances are biased, for complete and patchy species, and what bootstrap support means."""

import warnings

import numpy as np
import pandas as pd

from cladence import DataNote, distances, infer_tree
from validation import sequence_simulators as simulate
from validation.support import at_least, between, generator, save

N_SPECIES = 40

MARKS = [
    # Within 5% where the manual says that lengths hold. It says that deep divergences are underestimated.
    between("alignment_lengths", "corrected", 0.95, 1.05, where="not gamma and height == 0.05"),
    between(
        "alignment_patchy",
        ["corrected, a file for each gene", "default tree, a file for each gene"],
        0.95,
        1.05,
    ),
    # A branch is true at least as often as the least support of its band.
    *(
        at_least(
            "alignment_support",
            "share_true",
            least / 100,
            where=f"support.str.match('{least}-')",
            replicates="splits",
            whole=1,
        )
        for least in (50, 70, 95)
    ),
]


def length_bias():
    """Estimated over true distance, summed over pairs."""
    rows = []
    for gamma in False, True:
        for height in 0.05, 0.3, 0.8:
            rng = generator("lengths", gamma, height)
            for _ in range(30):
                tree = simulate.species_tree(N_SPECIES, height, True, rng)
                cells = simulate.dna(tree, simulate.site_rates(1000, gamma, rng), "HKY", rng)
                alignment, truth = simulate.as_alignment(tree, cells), simulate.path_lengths(tree).sum()
                ratios = {
                    name: distances(alignment, name).values.sum() / truth
                    for name in ("corrected", "jukes-cantor")
                }
                rows.append({"gamma": gamma, "height": height, **ratios})
    return pd.DataFrame(rows).groupby(["gamma", "height"]).mean()


def patchy_bias():
    """A quarter of the species lack one of two genes, of which one is four times as fast as the other.

    The figure is estimated over true distance for their pairs, over the same for the other pairs.
    """
    rows = []
    for lacking in 0, 1:
        rng = generator("patchy", lacking)
        for _ in range(60):
            tree = simulate.species_tree(N_SPECIES, 0.1, True, rng)
            genes = [simulate.dna(tree, np.full(1000, rate), "HKY", rng) for rate in (0.4, 1.6)]
            patchy = rng.permutation(N_SPECIES) < N_SPECIES // 4
            genes[lacking][patchy] = ord("-")
            apart = [simulate.as_alignment(tree, cells) for cells in genes]
            joined = simulate.as_alignment(tree, np.hstack(genes))
            estimates = {
                "corrected, a file for each gene": distances(apart),
                "corrected, one file": distances(joined),
                "jukes-cantor, one file": distances(joined, "jukes-cantor"),
            }
            paths = {name: result.values for name, result in estimates.items()} | {
                "default tree, a file for each gene": simulate.path_lengths(infer_tree(apart)),
                "default tree, one file": simulate.path_lengths(infer_tree(joined)),
            }
            marked, truth = patchy[np.argsort(tree.tip_names)], simulate.path_lengths(tree)
            ratios = {name: _contrast(values, truth, marked) for name, values in paths.items()}
            rows.append({"gene lacking": ("slow", "fast")[lacking], **ratios})
    return pd.DataFrame(rows).groupby("gene lacking").mean()


def _contrast(estimate, truth, marked):
    pairs = marked[:, None] | marked
    return estimate[pairs].sum() / truth[pairs].sum() / (estimate[~pairs].sum() / truth[~pairs].sum())


def support_calibration():
    """The share of inferred splits that are true, by their bootstrap support."""
    rng, rows = generator("support"), []
    for replicate in range(120):
        truth = simulate.species_tree(20, (0.05, 0.3, 0.8)[replicate % 3], replicate % 2, rng)
        cells = simulate.dna(truth, simulate.site_rates(500, True, rng), "HKY", rng)
        tree = infer_tree(simulate.as_alignment(truth, cells), bootstrap=100, seed=replicate, workers=1)
        everyone, true_splits = frozenset(tree.tip_names), simulate.splits(truth)
        # Node 1 has the same split as its sister.
        for node in range(2, tree.n_nodes):
            if tree.labels[node].isdigit():
                side = frozenset(tree.clade(node))
                rows.append((int(tree.labels[node]), bool({side, everyone - side} & true_splits)))
    table = pd.DataFrame(rows, columns=["support", "true"])
    bands = pd.cut(
        table["support"], [0, 50, 70, 95, 101], right=False, labels=["0-49", "50-69", "70-94", "95-100"]
    )
    return table.groupby(bands)["true"].agg(splits="size", share_true="mean")


def main():
    with warnings.catch_warnings(action="ignore", category=DataNote):
        save("alignment_lengths", length_bias())
        save("alignment_patchy", patchy_bias())
        save("alignment_support", support_calibration())
