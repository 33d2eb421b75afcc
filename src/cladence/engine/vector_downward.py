"""Passes down the tree for the vector kernel: every node's state given the tips, and simulation."""

from typing import Any, NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import kernel
from cladence.engine.vector import Branches, Record, upward


class Smoothed(NamedTuple):
    """Each is (nodes, d). The change is that along the branch which ends at the node."""

    state: Floats
    state_variance: Floats
    change: Floats
    change_variance: Floats


class Conditioned(NamedTuple):
    """Every node's state given the tips, with what `upward` recorded and returned."""

    mean: Floats
    covariance: Floats
    shocks: Floats
    squares: float
    log_det: float


def condition_on_tips(
    parent: Ints, branches: Branches, values: Floats, *, fixed_root: bool = False, shape: Any = None
) -> Conditioned:
    """With `fixed_root`, for traits without hidden states, the root is taken to be known at its estimate.

    A tuple for `shape` compiles quicker passes for that size of state alone.
    """
    n_nodes, size, _ = branches.map.shape
    record = Record(np.empty((n_nodes, size, 2 * size + 1)), np.empty(0))
    squares, log_det = upward(branches, values, record, np.zeros(size) if shape is None else shape)
    root, shocks = record.shocks[0], record.shocks
    # The traits' rows are solved last, since their weights may dwarf the others.
    n_traits, inverse = values.shape[1], np.linalg.inv(root[:, :size] + np.diag(root[:, size + 1] == 0))
    hidden, weights = root[n_traits:, n_traits:size], root[n_traits:, size + 1]
    of_hidden = np.linalg.inv(np.eye(size - n_traits) + hidden.T * weights @ hidden)
    on_hidden = np.vstack(
        (-inverse[:n_traits, :n_traits] @ root[:n_traits, n_traits:size], np.eye(size - n_traits))
    )
    on_rows = inverse[:, :n_traits]
    mean, covariance = np.zeros((n_nodes, size)), np.zeros((n_nodes, size, size))
    mean[0] = (
        on_rows @ root[:n_traits, size] + on_hidden @ of_hidden @ (hidden.T * weights) @ root[n_traits:, size]
    )
    covariance[0] = on_rows / root[:n_traits, size + 1] @ on_rows.T + on_hidden @ of_hidden @ on_hidden.T
    if fixed_root:
        covariance[0], log_det = 0.0, log_det - float(np.log(root[:, size + 1]).sum())
    mean[1:], covariance[1:] = shocks[1:, :, size], shocks[1:, :, size + 1 :]
    _inherit(parent, np.subtract(branches.map, shocks[:, :, :size], order="C"), mean, covariance)
    return Conditioned(mean, covariance, shocks, squares, log_det)


def variance_scores(
    parent: Ints, found: Conditioned, nodes: slice, inverses: Floats
) -> tuple[Floats, Floats]:
    """For some branches, from the inverses of their variances V: u and U, in d(log L)/dV = (uuᵀ - U)/2."""
    size, above = found.mean.shape[1], parent[nodes]
    solved = inverses @ found.shocks[nodes, :, : size + 1]
    information = solved[:, :, :size]
    score = solved[:, :, size] - np.einsum("nij,nj->ni", information, found.mean[above])
    return score, information - information @ found.covariance[above] @ information.swapaxes(1, 2)


def smooth(parent: Ints, branches: Branches, values: Floats) -> tuple[Smoothed, float]:
    """The states given the tips, and the residual quadratic form."""
    size = branches.map.shape[1]
    mean, covariance, shocks, squares, _ = condition_on_tips(parent, branches, values, shape=(0,) * size)
    # The identity is taken from the map first, or the change on a short branch would lose its digits.
    moves = branches.map - np.eye(size) - shocks[:, :, :size]
    change = np.einsum("nij,nj->ni", moves, mean[parent]) + shocks[:, :, size]
    spreads = shocks[:, :, size + 1 :].diagonal(0, 1, 2)
    change_variance = np.einsum("nij,njk,nik->ni", moves, covariance[parent], moves) + spreads
    change[0] = change_variance[0] = np.nan
    return Smoothed(mean, covariance.diagonal(0, 1, 2).clip(0), change, change_variance.clip(0)), squares


def propagate(parent: Ints, branches: Branches, normals: Floats) -> Floats:
    """Every node's state, from standard normal draws (nodes, d). The traits start at zero."""
    strengths, axes = np.linalg.eigh(branches.variance)
    states = np.einsum("nij,nj->ni", axes, np.sqrt(strengths.clip(0)) * normals)
    states[0] = normals[0] * (np.arange(normals.shape[1]) >= branches.noise.shape[1])
    _inherit(parent, branches.map, states, np.empty((0, 0, 0)))
    return np.asarray(states)


@kernel
def _inherit(parent: Ints, maps: Floats, mean: Floats, covariance: Floats) -> None:
    """Add to each node what its map makes of its parent's mean, and of its covariance if there is one."""
    size = mean.shape[1]
    half = np.empty(size)
    for node in range(1, len(parent)):
        for i in range(size):
            for j in range(size):
                mean[node, i] += maps[node, i, j] * mean[parent[node], j]
        for i in range(size if len(covariance) else 0):
            for j in range(size):
                half[j] = 0.0
                for k in range(size):
                    half[j] += maps[node, i, k] * covariance[parent[node], k, j]
            for j in range(size):
                for k in range(size):
                    covariance[node, i, j] += half[k] * maps[node, j, k]
