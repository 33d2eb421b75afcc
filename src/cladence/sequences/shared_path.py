"""The shared-path distance: species are close when they share letters, and the more so for rare letters."""

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.io.alignments.alignment import Bytes
from cladence.sequences.genes import UNKNOWN, Gene
from cladence.sequences.pairs import Pairs, p_distance

CELLS_PER_BLOCK = 2**23


def letter_weights(counts: Ints) -> Floats:
    """What sharing a letter is worth, given how many species have it at the site.

    The chain's rate between two species is f·f if their letters differ and f·(f - 1) if they are the
    same, so the pair's own part of the log rate is ln(1 - 1/f).
    """
    return -np.log1p(-1 / np.maximum(counts, 2))


def shared_path(gene: Gene) -> Pairs:
    """(W_ii + W_jj - 2 W_ij) / sites, each over the sites at which both species are known."""
    n_species = len(gene.codes)
    # Row i, column j: the weight of i's letters at the sites where j has another.
    unshared = np.zeros((n_species, n_species))
    step = max(256, CELLS_PER_BLOCK // (n_species * gene.n_letters))
    for start in range(0, gene.n_sites, step):
        _add_patterns(unshared, *site_patterns(gene.codes[:, start : start + step]), gene.n_letters)
    total = unshared + unshared.T
    np.fill_diagonal(total, 0)
    # Any real difference weighs at least 2/n; what is less is rounding error.
    total[total < 1 / n_species] = 0
    counted = p_distance(gene)
    return Pairs(total / np.maximum(counted.evidence, 1), counted.evidence, counted.saturated)


def site_patterns(codes: Bytes) -> tuple[Bytes, Ints]:
    """The distinct sites, one to a row, and how often each occurs."""
    sites = np.ascontiguousarray(codes.T)
    _, first, repeats = np.unique(sites.view(f"V{len(codes)}"), return_index=True, return_counts=True)
    return sites[first], repeats


def _add_patterns(unshared: Floats, patterns: Bytes, repeats: Ints, n_letters: int) -> None:
    site = np.arange(len(patterns))[:, None]
    slots = site * (n_letters + 1) + np.minimum(patterns, n_letters)
    counts = np.bincount(slots.ravel(), minlength=len(patterns) * (n_letters + 1)).reshape(-1, n_letters + 1)
    counts[:, -1] = 0
    # A site with one letter separates no pair.
    counts[np.count_nonzero(counts, axis=1) < 2] = 0
    weights = np.where(counts > 0, letter_weights(counts) * repeats[:, None], 0)
    own = weights.take(slots)
    unshared += own.sum(axis=0)[:, None]
    patchy = (patterns == UNKNOWN).any(axis=1)
    if patchy.any():
        unshared -= own[patchy].T @ (patterns[patchy] == UNKNOWN).astype(float)
    sites, letters = np.nonzero(counts > 1)
    holders = (patterns[sites] == letters.astype(np.uint8)[:, None]) * np.sqrt(weights[sites, letters, None])
    unshared -= holders.T @ holders
