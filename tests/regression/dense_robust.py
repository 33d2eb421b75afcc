"""Robust inference by its formulas in docs/methods/regression.md, with n x n matrices."""

from types import SimpleNamespace

import numpy as np

from tests.support import path_matrix


def differences(tree, variance, x, y):
    """For each branch, the standardised jump that it shows in x and in y, given a free mean."""
    below = path_matrix(tree)[tree.tips]
    inverse = np.linalg.inv((below * variance) @ below.T)
    precision = inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
    information = np.diag(below.T @ precision @ below)
    scaled = below.T @ precision / np.sqrt(np.where(information > 0, information, np.inf))[:, None]
    gram, jumps = x.T @ precision @ x, scaled @ x
    slopes = np.linalg.solve(gram, x.T @ precision @ y)
    residuals = y - x @ slopes
    return SimpleNamespace(
        x=jumps,
        residuals=scaled @ residuals,
        leverage=np.diag(jumps @ np.linalg.solve(gram, jumps.T)),
        information=information,
        share=variance * information,
        gram=gram,
        slopes=slopes,
        squares=residuals @ precision @ residuals,
    )


def local_rates(tree, found, n_terms):
    n, above = tree.n_tips, np.maximum(tree.parent, 0)
    own = found.residuals**2 / found.squares * (n - 1 - n_terms) / np.maximum(1 - found.leverage, 0.1)
    sizes = found.leverage * (n - 1) / n_terms + own
    usual = np.exp(np.average(np.log(sizes + 1e-9), weights=found.share))
    branches = np.flatnonzero(found.share > 0)
    logs, noise = np.log(sizes / usual + 0.1)[branches], np.diag(1 / (0.9 * found.share[branches]))
    paths = path_matrix(tree)
    shared, fits = (paths * tree.lengths / tree.height) @ paths[above[branches]].T, []
    for drift, prior in (0, 2), (0.5, 1), (1.5, 1), (4, 1):
        covariance = drift * shared[above[branches]] + noise
        inverse = np.linalg.inv(covariance)
        mean = inverse.sum(0) / inverse.sum()
        precision = inverse - np.outer(inverse.sum(0), mean)
        smoother = mean + drift * shared @ precision
        deviance = np.linalg.slogdet(covariance)[1] + np.log(inverse.sum()) + logs @ precision @ logs
        fits.append((prior * np.exp(-deviance / 2), smoother @ logs, np.trace(smoother[above[branches]])))
    chances, fields, counts = zip(*fits, strict=True)
    field = np.average(fields, axis=0, weights=chances)
    return (field + field[above]) / 2, np.average(counts, weights=chances) - 1


def robust(tree, variance, x, y):
    """The slopes on continuous predictors, from the working variance of each branch."""
    (n, q), is_branch = x.shape, tree.is_tip | (tree.lengths > 0)
    log_rates, n_fitted = local_rates(tree, differences(tree, variance, x, y), q)
    variance, added = variance * np.exp(log_rates), np.zeros(tree.n_nodes)
    for _ in range(3):
        found = differences(tree, variance + added, x, y)
        excess = found.leverage * (n - 1) / (q + 5 * q**0.5) - 1
        for node in np.flatnonzero(is_branch):
            added[node] += max(excess[node] / found.information[node], -added[node]) / 2
    found = differences(tree, variance + added, x, y)
    counted = found.share + tree.is_tip * np.minimum(6 * added * found.information, found.share)
    rows = []
    for column, weights in enumerate(np.linalg.inv(found.gram)):
        influence = found.x @ weights
        moves = influence / weights[column]
        terms = counted * influence**2 / np.maximum(1 - found.leverage + influence * moves, 0.01)
        concentration = terms @ moves**2
        scale = 1 / (1 - min(concentration, 0.9)) / (1 - 0.4 * n_fitted / (n - 1)) ** 2
        se, skew = np.sqrt(scale * terms @ found.residuals**2), scale * terms @ (moves * found.residuals)
        rows.append([found.slopes[column], se, max(1 / concentration - 1, 0.01), skew])
    return np.array(rows)
