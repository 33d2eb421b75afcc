"""The mixed model that `pglm`'s default is compared with, in dense algebra."""

import numpy as np
from scipy import linalg, optimize, special, stats


def _moments(family, linear):
    mean = special.expit(linear) if family == "binomial" else np.exp(linear)
    return mean, mean * (1 - mean) if family == "binomial" else mean


def mixed_model(family, shared, design, y):
    """A Brownian random effect, with its variance by Laplace's approximation, and the slope's p-value."""
    n_terms, root = design.shape[1], np.linalg.cholesky(shared + 1e-9 * np.eye(len(y)))
    penalty = np.r_[np.full(n_terms, 1e-8), np.ones(len(y))]

    def fit(log_sd):
        columns = np.column_stack((design, np.exp(log_sd) * root))
        linear = np.zeros(len(y)) if family == "binomial" else np.log(y + 0.5)
        for _ in range(40):
            mean, variance = _moments(family, linear)
            curvature = columns.T @ (columns * variance[:, None]) + np.diag(penalty)
            effects = linalg.cho_solve(
                linalg.cho_factor(curvature), columns.T @ (variance * linear + y - mean)
            )
            earlier, linear = linear, (columns @ effects).clip(-30, 30)
            if abs(linear - earlier).max() < 1e-3:
                break
        cumulant = np.logaddexp(0, linear) if family == "binomial" else np.exp(linear)
        log_det = np.linalg.slogdet(curvature[n_terms:, n_terms:])[1]
        return 2 * (cumulant - y * linear).sum() + penalty @ effects**2 + log_det, effects, curvature

    options = {"bounds": (-3, np.log(30)), "method": "bounded", "options": {"xatol": 0.05}}
    _, effects, curvature = fit(optimize.minimize_scalar(lambda each: fit(each)[0], **options).x)
    last = n_terms - 1
    return 2 * stats.norm.sf(abs(effects[last]) / np.linalg.inv(curvature)[last, last] ** 0.5)
