"""The default distance: shared paths tell fast sites from slow, and repeated changes are corrected for.

1. A first tree is made from shared-path distances.
2. Each site's changes are counted on it, and shrunk towards the mean by as much as chance explains.
3. A site weighs (1 + its relative rate) ** -(1 - 8/n) in each pair's share of differences.
4. That share is corrected for repeated changes, allowing for the spread of rates.

Where the counts vary no more than chance allows, this is Jukes and Cantor's distance, eased near saturation.
"""

from dataclasses import replace

import numpy as np

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.jit import kernel
from cladence.io.alignments.alignment import Bytes
from cladence.sequences.genes import UNKNOWN, Gene
from cladence.sequences.joining import neighbour_joining
from cladence.sequences.pairs import Pairs, from_counts
from cladence.sequences.shared_path import shared_path
from cladence.tree import Tree

# The first tree need only tell fast sites from slow, and a sample this large does that.
GUIDE_SITES, GUIDE_SPECIES = 5000, 500
CLASSES_PER_DOUBLING = 3
# With few species, a site's count says more about its fit to the first tree than about its speed, and
# weights would entrench that tree's errors. They fade in from this many species.
FEWEST_TO_WEIGHT = 8
# Full allowance for uneven rates adds more noise than it removes bias, unless alignments are long.
SPREAD_ALLOWED, MOST_SPREAD = 0.5, 0.75
# How near to saturation a pair can be said to lie, in standard errors.
EASING = 1.1
_SITES_AT_ONCE = 256


def corrected(gene: Gene) -> Pairs:
    site_class, values = rate_classes(gene)
    return from_counts(gene, lambda share, sums: _correct(share, sums, gene.ceiling), site_class, values)


def rate_classes(gene: Gene) -> tuple[Ints, Floats]:
    """Each site's class, and for each class the values that `_correct` needs summed."""
    changes, expected = np.zeros(gene.n_sites), np.zeros(gene.n_sites)
    if len(gene.codes) > GUIDE_SPECIES:
        rows = np.sort(np.random.default_rng(0).choice(len(gene.codes), GUIDE_SPECIES, replace=False))
        gene = replace(gene, species=gene.species[rows], codes=gene.codes[rows])
    if len(gene.codes) > 3:
        tree = guide_tree(gene)
        row = np.full(tree.n_nodes, -1)
        row[tree.tips] = list(map(int, tree.tip_names))
        # Even a branch of length zero gives a site some chance to change.
        lengths = tree.lengths + 1e-3 * (tree.lengths.mean() or 1)
        changes, span = count_changes(tree.parent, lengths, row, gene.codes)
        expected = span * changes.sum() / (span.sum() or 1)
    steps = np.round(CLASSES_PER_DOUBLING * np.log2(shrunk_rates(changes, expected)))
    levels, site_class = np.unique(steps, return_inverse=True)
    rate = 2 ** (levels / CLASSES_PER_DOUBLING)
    due = np.bincount(site_class, expected)
    observed = np.divide(np.bincount(site_class, changes), due, out=np.ones(len(due)), where=due > 0)
    weight = (2 / (1 + rate)) ** max(0, 1 - FEWEST_TO_WEIGHT / len(gene.codes))
    return site_class, np.column_stack([weight, weight * observed, weight * rate, weight * rate**2])


def guide_tree(gene: Gene) -> Tree:
    """The shared-path tree, whose tips are named by row. It need only be roughly right."""
    pairs = shared_path(gene.sampled(GUIDE_SITES))
    distance = np.where(pairs.evidence > 0, pairs.distance, pairs.distance.max())
    np.fill_diagonal(distance, 0)
    names = [str(row) for row in range(len(distance))]
    return neighbour_joining(distance, names)


def shrunk_rates(changes: Floats, expected: Floats) -> Floats:
    """Posterior mean relative rates, if counts are Poisson and rates gamma with the variance seen."""
    excess = ((changes - expected) ** 2).sum() - expected.sum()
    variance = excess / (expected**2).sum() if excess > 0 else 0.0
    return (1 + variance * changes) / (1 + variance * expected)


def _correct(share: Floats, sums: Floats, ceiling: float) -> tuple[Floats, Floats, Bools]:
    sites, observed, rate, square = sums
    alike = _eased_likeness(share, sites, ceiling)
    spread = np.clip(SPREAD_ALLOWED * (square * sites / rate**2 - 1), 1e-12, MOST_SPREAD)
    decay = -np.log(alike)
    distance = np.maximum(ceiling * np.expm1(spread * decay) / spread, share)
    # The sites that weigh most, or that this pair happens to share, are not of average speed.
    distance *= np.divide(sites, observed, out=np.ones(len(sites)), where=observed > 0)
    # Jukes and Cantor's distance over its variance: 1 a site for close pairs, and 0 at saturation.
    worth = np.divide(decay, 1 - alike, out=np.ones(len(sites)), where=alike < 1)
    worth *= alike**2 / (1 - ceiling * (1 - alike))
    return distance, sites * worth, share >= ceiling


def _eased_likeness(share: Floats, sites: Floats, ceiling: float) -> Floats:
    """1 - share / ceiling, bent so as to stay positive where sampling error swamps it."""
    unlike = np.minimum(share / ceiling, 1)
    # Past a quarter, more differences would no longer mean more distance.
    variance = np.minimum(EASING**2 * (1 - ceiling) / (ceiling * sites), 0.25)
    return (1 - unlike + np.sqrt((1 - unlike) ** 2 + 4 * variance * unlike**2)) / 2


@kernel
def count_changes(parent: Ints, lengths: Floats, row: Ints, codes: Bytes) -> tuple[Floats, Floats]:
    """For each site, Fitch's count of changes and the length of tree that joins the species known there."""
    n_nodes, n_sites = len(parent), codes.shape[1]
    changes, span = np.zeros(n_sites), np.zeros(n_sites)
    anything = ~np.uint64(0)
    states = np.empty((n_nodes, _SITES_AT_ONCE), np.uint64)
    known = np.empty((n_nodes, _SITES_AT_ONCE), np.int32)
    for start in range(0, n_sites, _SITES_AT_ONCE):
        width = min(_SITES_AT_ONCE, n_sites - start)
        block_changes, block_span = changes[start:], span[start:]
        for node in range(n_nodes):
            letters = codes[max(row[node], 0), start:]
            for site in range(width):
                seen = (row[node] >= 0) & (letters[site] != UNKNOWN)
                # With codons, the gap is a 65th letter and shares the first one's bit.
                states[node, site] = np.uint64(1) << np.uint64(letters[site] & 63) if seen else anything
                known[node, site] = seen
        for node in range(n_nodes - 1, 0, -1):
            above, below = states[parent[node]], states[node]
            for site in range(width):
                common = above[site] & below[site]
                block_changes[site] += common == 0
                above[site] = common if common else above[site] | below[site]
            known_above, known_below = known[parent[node]], known[node]
            for site in range(width):
                known_above[site] += known_below[site]
        for node in range(1, n_nodes):
            for site in range(width):
                block_span[site] += lengths[node] * (
                    (known[node, site] > 0) & (known[node, site] < known[0, site])
                )
    return changes, span
