"""Alignments for the validation studies, written without cladence's simulator, and the scoring of trees."""

import numpy as np

from cladence import Tree
from cladence.io.alignments.alignment import Alignment
from validation.simulators import birth_death_tree

PURINE = np.array([True, False, True, False])
MODELS = {"JC": (np.full(4, 0.25), 1.0), "HKY": (np.array([0.3, 0.2, 0.15, 0.35]), 4.0)}


def species_tree(n_tips, height, clock, rng):
    """A pure-birth tree in changes per site. Without a clock, each branch has a log-normal rate of mean 1.

    Names are shuffled, so that no tie can be broken rightly by their order.
    """
    tree = birth_death_tree(n_tips, rng)
    rates = 1 if clock else rng.lognormal(-0.32, 0.8, tree.n_nodes)
    labels = tree.labels.copy()
    labels[tree.tips] = rng.permutation(labels[tree.tips])
    return Tree(tree.parent, height * rates * tree.lengths, labels)


def site_rates(n_sites, gamma, rng):
    return rng.gamma(0.5, 2, n_sites) if gamma else np.ones(n_sites)


def dna(tree, rates, model, rng):
    """Tips by site. A base is redrawn from all four or, faster, from its own class, which gives HKY."""
    frequencies, kappa = MODELS[model]
    in_class = np.where(PURINE, frequencies[PURINE].sum(), frequencies[~PURINE].sum())
    within = (kappa - 1) * in_class
    changes = frequencies @ (1 - frequencies + within * (1 - frequencies / in_class))
    states = np.empty((tree.n_nodes, len(rates)), dtype=np.int64)
    fresh = np.searchsorted(frequencies.cumsum()[:-1], rng.random(states.shape))
    states[0] = fresh[0]
    for node in range(1, tree.n_nodes):
        above, time = states[tree.parent[node]], tree.lengths[node] * rates / changes
        wait_any, wait_class = rng.exponential(size=(2, len(rates)))
        first_of_class = rng.random(len(rates)) < (frequencies / in_class)[above % 2]
        same_class = np.where(wait_class < time * within[above], above % 2 + 2 * ~first_of_class, above)
        states[node] = np.where(wait_any < time, fresh[node], same_class)
    return np.frombuffer(b"ACGT", dtype=np.uint8)[states[tree.tips]]


def morphology(tree, rates, rng):
    """Binary characters that flip at each event."""
    flips = rng.poisson(tree.lengths[:, None] * rates)
    flips[0] = rng.integers(2, size=len(rates))
    for node in range(1, tree.n_nodes):
        flips[node] += flips[tree.parent[node]]
    return (ord("0") + flips[tree.tips] % 2).astype(np.uint8)


def with_deletions(tree, cells, rate, mean_length, rng):
    """Deletions start at `rate` a site per unit of branch length, and all descendants inherit them."""
    cells, n_sites = cells.copy(), cells.shape[1]
    for node in range(1, tree.n_nodes):
        clade = (tree.tips >= node) & (tree.tips < tree.clade_ends[node])
        for start in rng.integers(n_sites, size=rng.poisson(rate * n_sites * tree.lengths[node])):
            cells[clade, start : start + rng.geometric(1 / mean_length)] = ord("-")
    return cells


def as_alignment(tree, cells, kind="dna", rows=slice(None)):
    return Alignment(tuple(np.array(tree.tip_names)[rows].tolist()), kind, cells[rows])


def splits(tree):
    """Each split with two or more species on both sides, as the side without the first name."""
    everyone, first = frozenset(tree.tip_names), min(tree.tip_names)
    inner = np.flatnonzero((tree.clade_sizes > 1) & (tree.clade_sizes < tree.n_tips - 1))
    return {everyone - side if first in side else side for side in map(frozenset, map(tree.clade, inner))}


def path_lengths(tree):
    """Between species in alphabetical order."""
    nodes, tips = np.arange(tree.n_nodes), tree.tips[np.argsort(tree.tip_names), None]
    on_path = ((nodes <= tips) & (tips < tree.clade_ends)).astype(float)
    shared = (on_path * tree.lengths) @ on_path.T
    return shared.diagonal()[:, None] + shared.diagonal() - 2 * shared


def substitute(tree, rates, exchange, frequencies, rng):
    """Each tip's states, and the number of changes on each branch, from events drawn one at a time.

    `rates` is by site, or by node and site. `frequencies` is by state, or by node and state.
    """
    rates = np.broadcast_to(rates, (tree.n_nodes, np.shape(rates)[-1]))
    frequencies = np.broadcast_to(frequencies, (tree.n_nodes, len(exchange)))
    states, changes = np.empty(rates.shape, dtype=np.int64), np.zeros(tree.n_nodes)
    states[0] = rng.choice(len(exchange), rates.shape[1], p=frequencies[0])
    for node in range(1, tree.n_nodes):
        flow = exchange * (1 - np.eye(len(exchange))) * frequencies[node]
        ladder = flow.cumsum(axis=1) / (frequencies[node] @ flow.sum(axis=1))
        row, left = states[node], tree.lengths[node] * rates[node]
        row[:], sites = states[tree.parent[node]], np.arange(len(left))
        while len(sites):
            left[sites] -= rng.exponential(1 / ladder[row[sites], -1])
            sites = sites[left[sites] > 0]
            steps = ladder[row[sites]]
            row[sites] = (steps < rng.random((len(sites), 1)) * steps[:, -1:]).sum(axis=1)
            changes[node] += len(sites)
    return states[tree.tips], changes
