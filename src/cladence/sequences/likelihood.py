"""From a first tree to a likelier one: its interchanges, its lengths and the models, fitted in turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.sequences import lanes
from cladence.sequences.genes import UNKNOWN, Gene
from cladence.sequences.interchange import LONGEST, SPARE_VECTORS, Shape, site_logs, sweep
from cladence.sequences.lanes import LANES
from cladence.sequences.pruning import N_CLASSES, Sites
from cladence.sequences.substitution import RATE_GRID, Part, as_parts, class_rates
from cladence.tree import Tree

MOST_ROUNDS = 25
# The models are settled when a round gains less than this share of the log-likelihood, for 100 species.
# A larger tree has shorter branches, and settles in fewer and dearer rounds.
TOLERANCE = 5e-5
# The tree is settled when a round changes no more than this share of its branches.
SWAPS_TOLERATED = 0.005
# The memory for the nodes' vectors. Past it, a sample of the sites is used.
MOST_BYTES = 2**31


class Fit(NamedTuple):
    """A tree held at a node with three children, its models, and the alignments as they were used."""

    tree: Tree
    parts: list[Part]
    genes: Sequence[Gene]

    @property
    def n_sites(self) -> int:
        """The number of sites behind the lengths."""
        return _count_sites(self.genes)

    def gene_rates(self) -> Floats:
        """Each alignment's rate, relative to that of the average site."""
        owners, changes = zip(*((part.gene, part.changes) for part in self.parts), strict=True)
        sites = np.array([gene.n_sites for gene in self.genes]) * _weights(self.genes)
        return np.bincount(owners, changes, len(sites)) / sites


def refine(start: Tree, names: Sequence[str], genes: Sequence[Gene], gene_rates: Floats) -> Fit:
    """Climb from a neighbour-joining tree. A tie is left as that tree has it."""
    genes, parts = _affordable(genes, gene_rates, len(names))
    if not parts:
        return Fit(start, parts, genes)
    n_sites = _count_sites(genes)
    sites, shape = as_sites(parts, genes, len(names)), as_shape(start, names, n_sites)
    _climb(parts, sites, shape, n_sites)
    return Fit(as_tree(shape, names), parts, genes)


def _count_sites(genes: Sequence[Gene]) -> int:
    return sum(gene.n_sites for gene in genes if len(gene.species) > 1)


def _weights(genes: Sequence[Gene]) -> Floats:
    """The alignments' weights, scaled so that the average site has 1."""
    weights = np.array([gene.weight for gene in genes])
    return weights / np.average(weights, weights=[_count_sites([gene]) for gene in genes])


def _affordable(genes: Sequence[Gene], gene_rates: Floats, n_tips: int) -> tuple[Sequence[Gene], list[Part]]:
    while True:
        parts = as_parts(genes, gene_rates, _weights(genes))
        needed = 4 * n_tips * (N_CLASSES + 1) * sum(part.counts.size * part.n_states for part in parts)
        fewer = [
            gene.sampled(int(np.ceil(0.95 * gene.n_sites * MOST_BYTES / (needed or 1)))) for gene in genes
        ]
        if needed <= MOST_BYTES or _count_sites(fewer) == _count_sites(genes):
            return genes, parts
        genes = fewer


def _climb(parts: Sequence[Part], sites: Sites, shape: Shape, n_sites: int) -> None:
    widest, n_tips = sites.modes.shape[1], sites.n_tips
    ends, value, fitting = lanes.zeros(2, widest), -np.inf, True
    for turn in range(MOST_ROUNDS):
        refitted = fitting
        if fitting:
            before, value = value, _fit_rates(parts, sites, shape, n_sites)
            fitting = bool(value - before > TOLERANCE * max(1, n_tips / 100) * abs(value))
            # Branches are judged again after the first rough model, and at last if it was slow to settle.
            shape.doubted[:] |= turn == 1 or (turn > 3 and not fitting)
        sums = lanes.zeros(len(parts), widest**2)
        n_swaps = sweep(sites, shape, sums, ends, refitted, fitting)
        if fitting:
            for part, own in zip(parts, sums.sum(axis=2, dtype=float), strict=True):
                part.fit_exchange(own[: part.n_states**2].reshape(part.n_states, -1))
        elif n_swaps <= SWAPS_TOLERATED * n_tips:
            return


def _fit_rates(parts: Sequence[Part], sites: Sites, shape: Shape, n_sites: int) -> float:
    """Fit each part's rates, and rescale the lengths so that they stay in changes per site."""
    logs = lanes.zeros(len(RATE_GRID), sites.counts.shape[1])
    for first in range(0, len(RATE_GRID), N_CLASSES):
        set_models(sites, parts, [RATE_GRID[first : first + N_CLASSES]] * len(parts))
        site_logs(sites, shape, logs[first : first + N_CLASSES])
    value = 0.0
    for part, (_, _, first, last) in zip(parts, sites.layout, strict=True):
        value += part.fit_rates(
            logs[:, first:last].reshape(len(logs), -1)[:, : len(part.counts)].astype(float)
        )
    scale, positive = sum(part.changes for part in parts) / n_sites, shape.lengths > shape.shortest
    shape.lengths[positive] = np.clip(shape.lengths[positive] * scale, shape.shortest, LONGEST)
    for part in parts:
        part.rate, part.changes = part.rate / scale, part.changes / scale
    set_models(sites, parts, [class_rates(part.shape) for part in parts])
    return value


def set_models(sites: Sites, parts: Sequence[Part], multiples: Sequence[Floats]) -> None:
    """Give each part's classes these multiples of its rate."""
    for number, (part, rates) in enumerate(zip(parts, multiples, strict=True)):
        k, (values, modes) = part.n_states, part.spectrum()
        sites.modes[number, :k, :k], sites.decay[number, :, :k] = modes, part.rate * rates[:, None] * values


def as_sites(parts: Sequence[Part], genes: Sequence[Gene], n_tips: int) -> Sites:
    """The tips' vectors and room for the rest. The models are yet to be set."""
    states = np.array([part.n_states for part in parts])
    blocks = np.array([-(-len(part.counts) // LANES) for part in parts])
    rows, widest = states * blocks, states.max()
    layout = np.column_stack([states, rows.cumsum() - rows, blocks.cumsum() - blocks, blocks.cumsum()])
    vectors = lanes.zeros(n_tips + (n_tips - 2 + SPARE_VECTORS) * N_CLASSES, rows.sum())
    counts, frequencies = lanes.zeros(2, blocks.sum()), np.zeros((len(parts), widest), np.float32)
    for number, (part, (k, top, first, last)) in enumerate(zip(parts, layout, strict=True)):
        letters = np.full((n_tips, last - first, LANES), UNKNOWN, np.uint8)
        letters.reshape(n_tips, -1)[genes[part.gene].species, : len(part.counts)] = part.patterns.T
        for state in range(k):
            vectors[:n_tips, top + state : top + rows[number] : k] = (letters == state) | (letters == UNKNOWN)
        counts[0, first:last].flat[: len(part.counts)] = part.counts
        frequencies[number, :k] = part.frequencies
    modes = np.zeros((len(parts), widest, widest), np.float32)
    decay, scratch = (
        np.zeros((len(parts), N_CLASSES, widest)),
        np.zeros((widest, widest + 3 * N_CLASSES), np.float32),
    )
    return Sites(n_tips, layout, vectors, counts, frequencies, modes, decay, scratch)


def as_shape(tree: Tree, names: Sequence[str], n_sites: int) -> Shape:
    """Hang a tree that is held at a node with three children from the first of `names`."""
    n_tips, position = len(names), {name: number for number, name in enumerate(names)}
    number = n_tips - 1 + np.cumsum(~tree.is_tip)
    number[tree.tips] = [position[name] for name in tree.tip_names]
    parent, lengths = np.full(tree.n_nodes, -1), np.zeros(tree.n_nodes)
    parent[number[1:]], lengths[number[1:]] = number[tree.parent[1:]], tree.lengths[1:]
    path = [0]
    while parent[path[-1]] >= 0:
        path.append(parent[path[-1]])
    parent[path], lengths[path] = [-1, *path[:-1]], [0, *lengths[path[:-1]]]
    children, by_parent = np.zeros((tree.n_nodes, 2), np.int64), np.argsort(parent, kind="stable")
    children[0], children[n_tips:] = by_parent[1], by_parent[2:].reshape(-1, 2)
    # A first length of zero would make any change on that branch seem to come from a very fast site.
    lengths = np.clip(lengths, 0.2 / n_sites, LONGEST)
    return Shape(parent, children, lengths, np.ones(tree.n_nodes, bool), min(1e-6, 1e-3 / n_sites))


def as_tree(shape: Shape, names: Sequence[str]) -> Tree:
    lengths = np.where(shape.lengths > shape.shortest, shape.lengths, 0)
    parent, top = shape.parent.copy(), shape.children[0, 0]
    parent[0], parent[top], lengths[0], lengths[top] = top, -1, lengths[top], 0
    return Tree(parent, lengths, [*names, *[""] * (len(names) - 2)])
