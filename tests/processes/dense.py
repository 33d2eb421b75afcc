"""The models of a trait, from their definitions."""

import numpy as np
from scipy.stats import multivariate_normal

from tests.arma.test_persistence import node_covariance
from tests.support import brownian_covariance, path_matrix


def unit_covariance(tree, model, shape):
    shared = brownian_covariance(tree)
    depths = shared.diagonal()
    distance = depths[:, None] + depths - 2 * shared
    if model == "white":
        return np.eye(tree.n_tips)
    if model == "lambda":
        return shape * shared + (1 - shape) * np.diag(depths)
    if model == "persistence" and shape:
        return node_covariance(tree, shape)[np.ix_(tree.tips, tree.tips)]
    if not shape:
        return shared
    if model == "EB":
        return np.expm1(shape * shared) / shape
    if model == "rate_trend":
        return shared + shape * shared**2 / 2
    since_root = 1 if model == "OUrandomRoot" else -np.expm1(-2 * shape * shared)
    return np.exp(-shape * distance) * since_root / (2 * shape)


def optimum_weights(tree, pull, entering, leaving, steps=400):
    """(tips, groups): what each optimum adds to a tip's mean, by the midpoint rule along every branch."""
    along = (np.arange(steps) + 0.5) / steps
    shares = entering[:, None] + (leaving - entering)[:, None] * along[:, None]
    edges = tree.depths[:, None] - tree.lengths[:, None] * np.linspace(1, 0, steps + 1)
    on_branch = (np.diff(np.exp(pull * edges))[..., None] * shares).sum(axis=1)
    return (leaving[0] + path_matrix(tree)[tree.tips] @ on_branch) * np.exp(
        -pull * tree.depths[tree.tips, None]
    )


def log_likelihood(y, mean, covariance):
    return multivariate_normal.logpdf(y, np.broadcast_to(mean, len(y)), covariance)


def restricted(y, design, covariance):
    precision = np.linalg.inv(covariance)
    information = design.T @ precision @ design
    mean = design @ np.linalg.solve(information, design.T @ precision @ y)
    return log_likelihood(y, mean, covariance) - np.linalg.slogdet(information / (2 * np.pi))[1] / 2


def residual_squares(y, design, covariance):
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), np.column_stack((design, y)))
    fitted = whitened[:, :-1] @ np.linalg.lstsq(whitened[:, :-1], whitened[:, -1])[0]
    return ((whitened[:, -1] - fitted) ** 2).sum()
