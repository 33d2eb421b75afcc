"""Markov models by matrix exponentials, and the comparison of sisters by plain algebra."""

import numpy as np
import pandas as pd
from scipy.linalg import expm
from scipy.stats import f

from tests.support import path_matrix


def generator(rates):
    rates = np.array(rates, dtype=float) * (1 - np.eye(len(rates)))
    return rates - np.diag(rates.sum(axis=1))


def root_likelihoods(tree, matrices, allowed):
    below = allowed.copy()
    for node in range(tree.n_nodes - 1, 0, -1):
        below[tree.parent[node]] *= matrices[node] @ below[node]
    return below[0]


def history(tree, rates, at_tips, prior):
    """The log-likelihood, marginals, and each branch's expected times (diagonal) and changes."""
    q, size = generator(rates), len(rates)
    matrices, allowed = expm(q * tree.lengths[:, None, None]), np.ones((tree.n_nodes, size))
    allowed[tree.tips] = at_tips
    total = prior @ root_likelihoods(tree, matrices, allowed)
    marginals, expected = np.zeros_like(allowed), np.zeros((tree.n_nodes, size, size))
    for node, i in np.ndindex(allowed.shape):
        clamped = allowed.copy()
        clamped[node] *= np.arange(size) == i
        marginals[node, i] = prior @ root_likelihoods(tree, matrices, clamped) / total
        for j in range(size if node else 0):
            # Van Loan's block matrix integrates over where on the branch the event falls.
            block, marked = np.kron(np.eye(2), q), matrices.copy()
            block[i, size + j] = 1 if i == j else q[i, j]
            marked[node] = expm(block * tree.lengths[node])[:size, size:]
            expected[node, i, j] = prior @ root_likelihoods(tree, marked, allowed) / total
    return np.log(total), marginals, expected


def random_states(tree, seed, names="abc", name="y"):
    return pd.Series(
        np.random.default_rng(seed).permutation(np.resize(list(names), tree.n_tips)),
        tree.tip_names,
        name=name,
    )


def sister_pvalue(tree, x, y):
    """Each clade's estimate is its generalised least-squares mean, seen from its parent."""
    tree = tree.simplified()
    paths, lengths = path_matrix(tree)[tree.tips], np.where(tree.is_tip, 1.5, 1.0)
    first, second = (pd.get_dummies(trait[list(tree.tip_names)]).to_numpy(float) for trait in (x, y))
    columns, rows, shares = np.column_stack((tree.depths[tree.tips], first, second)), [], []
    for parent in np.flatnonzero(~tree.is_tip):
        means, weights = [], []
        for child in np.flatnonzero(tree.parent == parent):
            inside = paths[:, child] > 0
            own = paths[inside, child:]
            precision = np.linalg.inv(own * lengths[child:] @ own.T).sum(axis=0)
            means.append(precision @ columns[inside] / precision.sum())
            weights.append(precision.sum())
        share = 1 - np.array(weights) / sum(weights)
        rows += list((means - np.average(means, 0, weights)) * np.sqrt(weights / share)[:, None])
        shares += list(share)
    (ages, rows), shares = np.hsplit(np.array(rows), [1]), np.array(shares)
    if not tree.is_ultrametric:
        rows = rows - ages @ np.linalg.lstsq(ages * shares[:, None] ** 0.5, rows * shares[:, None] ** 0.5)[0]
    products = np.array([np.kron(row[: first.shape[1]], row[first.shape[1] :]) for row in rows])
    variance = products.T * shares @ products
    comparisons = variance.trace() ** 2 / (shares @ (products**2).sum(axis=1) ** 2)
    statistic = ((shares @ products) ** 2).sum() / variance.trace()
    return f.sf(statistic, variance.trace() ** 2 / (variance @ variance).trace(), 4 * comparisons)
