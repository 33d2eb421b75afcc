"""Slow, obvious versions of the sequence methods, and helpers to compare trees."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import expm
from scipy.stats import gamma

from cladence.io.alignments.alignment import Alignment
from cladence.sequences.pruning import SHARES
from tests.support import brownian_covariance

INPUTS = Path(__file__).parent / "inputs"
APE = json.loads((INPUTS / "ape.json").read_text())


def aligned(kind=None, **sequences):
    return Alignment.from_sequences(sequences, kind)


def with_unknowns(alignment, share, seed):
    rng = np.random.default_rng(seed)
    cells = np.where(rng.random(alignment.cells.shape) < share, ord("?"), alignment.cells).astype(np.uint8)
    return Alignment(alignment.names, alignment.kind, cells)


def letters_of(alignment):
    """Species in alphabetical order by site, with None for an unknown."""
    table = alignment.to_frame().sort_index().to_numpy()
    return np.where([["?" in cell for cell in row] for row in table], None, table)


def jump_matrix(letters):
    """Equations 2 and 3, entry by entry."""
    n, rates = len(letters), np.zeros((len(letters), len(letters)))
    for i, j in np.ndindex(n, n):
        f_i, f_j = list(letters).count(letters[i]), list(letters).count(letters[j])
        if i != j:
            rates[i, j] = f_i * (f_i - 1 if letters[i] == letters[j] else f_j) / (n * (n - 1))
    return rates / rates.sum(axis=1, keepdims=True)


def shared_path(letters):
    counts = np.array([[list(site).count(letter) for letter in site] for site in letters.T]).T
    weight, distance = -np.log(1 - 1 / np.maximum(counts, 2)), np.zeros((len(letters), len(letters)))
    for i, j in combinations(range(len(letters)), 2):
        both = pd.notna(letters[i]) & pd.notna(letters[j])
        shared = (weight[i] * (letters[i] == letters[j]))[both].sum()
        distance[i, j] = (weight[i, both].sum() + weight[j, both].sum() - 2 * shared) / both.sum()
    return distance + distance.T


def fitch_changes(tree, letter_of):
    """The fewest changes at one site, by Sankoff's table of costs."""
    states = sorted({letter for letter in letter_of.values() if letter is not None}) or ["any"]
    cost = np.zeros((tree.n_nodes, len(states)))
    for node in range(tree.n_nodes - 1, 0, -1):
        if tree.is_tip[node] and letter_of[tree.labels[node]] is not None:
            cost[node] = [0 if state == letter_of[tree.labels[node]] else np.inf for state in states]
        cost[tree.parent[node]] += np.minimum(cost[node], cost[node].min() + 1)
    return cost[0].min()


def corrected(letters, guide, ceiling):
    """The default distance, site by site and pair by pair, given its first tree with tips named by row."""
    known = pd.notna(letters)
    changes = np.array(
        [fitch_changes(guide, dict(zip(map(str, range(99)), site, strict=False))) for site in letters.T]
    )
    below = np.array([known[list(map(int, guide.clade(node)))].sum(axis=0) for node in range(guide.n_nodes)])
    span = (guide.lengths + guide.lengths.mean() / 1000) @ ((below > 0) & (below < below[0]))
    expected = span * changes.sum() / span.sum()
    variance = max(0, ((changes - expected) ** 2 - expected).sum() / (expected**2).sum())
    rate = 2 ** (np.round(3 * np.log2((1 + variance * changes) / (1 + variance * expected))) / 3)
    observed = np.array([changes[rate == own].sum() / expected[rate == own].sum() for own in rate])
    distance = np.zeros((len(letters), len(letters)))
    for i, j in combinations(range(len(letters)), 2):
        weight = (2 / (1 + rate)) ** (1 - 8 / len(letters)) * known[i] * known[j]
        share, mean, square, speed = np.average(
            [letters[i] != letters[j], rate, rate**2, observed], 1, weight
        )
        unlike = min(share / ceiling, 1)
        noise = min(1.1**2 * (1 - ceiling) / ceiling / weight.sum(), 0.25) * unlike**2
        alike = np.roots([1, unlike - 1, -noise]).max()
        spread = min((square / mean**2 - 1) / 2, 0.75)
        change = (alike**-spread - 1) / spread if spread > 1e-9 else -np.log(alike)
        distance[i, j] = max(ceiling * change, share) / speed
    return distance + distance.T


def neighbour_joining(matrix):
    """Saitou and Nei's method as in a textbook; gives each split's length."""
    groups, d, lengths = [frozenset([name]) for name in matrix.index], matrix.to_numpy(), {}
    everyone = frozenset(matrix.index)
    while len(groups) > 2:
        away = d.sum(axis=1) / (len(d) - 2)
        i, j = min(combinations(range(len(d)), 2), key=lambda at: d[at] - away[at[0]] - away[at[1]])
        lengths[groups[i]] = (d[i, j] + away[i] - away[j]) / 2
        lengths[groups[j]] = (d[i, j] + away[j] - away[i]) / 2
        rest = [k for k in range(len(d)) if k not in (i, j)]
        new = (d[i, rest] + d[j, rest] - d[i, j]) / 2
        d = np.block([[d[np.ix_(rest, rest)], new[:, None]], [new, 0]])
        groups = [*(groups[k] for k in rest), groups[i] | groups[j]]
    lengths[groups[0]] = d[0, 1]
    return {_side(group, everyone): max(length, 0) for group, length in lengths.items()}


def _side(group, everyone):
    return everyone - group if min(everyone) in group else group


def split_lengths(tree):
    lengths, everyone = {}, frozenset(tree.tip_names)
    for node in range(1, tree.n_nodes):
        side = _side(frozenset(tree.clade(node)), everyone)
        lengths[side] = lengths.get(side, 0) + tree.lengths[node]
    return lengths


def clade_lengths(tree):
    return {frozenset(tree.clade(node)): tree.lengths[node] for node in range(1, tree.n_nodes)}


def path_lengths(tree):
    shared = brownian_covariance(tree)
    paths = np.diag(shared)[:, None] + np.diag(shared) - 2 * shared
    return pd.DataFrame(paths, tree.tip_names, tree.tip_names).sort_index().sort_index(axis=1)


def site_likelihoods(tree, names, part, rate):
    """Felsenstein's pruning with matrix exponentials, for a part whose columns are the species `names`."""
    flow = part.exchange * part.frequencies
    generator = (flow - np.diag(flow.sum(axis=1))) / (part.frequencies @ flow.sum(axis=1))
    below = np.ones((tree.n_nodes, len(part.patterns), part.n_states))
    for node in range(tree.n_nodes - 1, 0, -1):
        if tree.labels[node] in names:
            letters = part.patterns[:, [names.index(tree.labels[node])]]
            below[node] = (letters == np.arange(part.n_states)) | (letters >= part.n_states)
        below[tree.parent[node]] *= below[node] @ expm(generator * rate * tree.lengths[node]).T
    return below[0] @ part.frequencies


def log_likelihood(tree, measured, parts):
    """With each class's rate the mean of its slice of the gamma distribution."""
    value = 0
    for part in parts:
        names = [measured.names[species] for species in measured.genes[part.gene].species]
        edges = gamma.ppf(np.r_[0, np.cumsum(SHARES)[:-1], 1], part.shape)
        rates = part.rate * np.diff(gamma.cdf(edges, part.shape + 1)) / SHARES
        by_class = np.array([site_likelihoods(tree, names, part, rate) for rate in rates])
        value += part.counts @ np.log(SHARES @ by_class)
    return value
