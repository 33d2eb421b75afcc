"""The estimating equations and their score test, as in docs/methods/categories.md, with n x n matrices."""

import numpy as np
from scipy import special, stats

from tests.regression.dense_robust import differences
from tests.support import brownian_covariance


class Dense:
    """An intercept and two predictors, under the working covariance that a fit chose."""

    def __init__(self, fit):
        equations, self.tree = fit.equations, fit.data.tree
        self.is_binary, self.offset = fit.family == "binomial", equations.offset
        self.shares, self.excess = np.array([equations.share, equations.lineage_share]), equations.excess
        self.added = equations.added[equations.layout.position]
        self.design, y = fit.data.values[:, :-1], fit.data.values[:, -1]
        weight, exposure = 1.5 / len(y), np.exp(self.offset) / np.exp(self.offset).mean()
        self.y = (y + weight * (y.mean() if self.is_binary else min(y.mean(), 1) * exposure)) / (1 + weight)

    def working(self, linear, share):
        """The working response, the variance of the data, that of each branch, and the noise."""
        mean = special.expit(linear + self.offset) if self.is_binary else np.exp(linear + self.offset)
        variance = mean * (1 - mean) if self.is_binary else mean
        evolved = share * self.tree.lengths / self.tree.height
        noise = (1 - share) * (self.excess + (1 - self.excess) * variance.mean() / variance)
        return linear + (self.y - mean) / variance, variance, evolved, noise

    def solve(self, design, shares):
        """Plain short steps. Returns the coefficients, the linear predictor and the scale."""
        linear = np.zeros(len(self.y)) if self.is_binary else np.log(self.y + 0.5) - self.offset
        for _ in range(3000):
            z, _, evolved, noise = self.working(linear, shares[0])
            inverse = np.linalg.inv(brownian_covariance(self.tree, evolved + self.added) + np.diag(noise))
            coefficients = np.linalg.solve(design.T @ inverse @ design, design.T @ inverse @ z)
            target, residuals = design @ coefficients, z - design @ coefficients
            scale = residuals @ inverse @ residuals / (len(z) - design.shape[1])
            if not self.is_binary:
                _, _, evolved, noise = self.working(linear, shares[1])
                shared = brownian_covariance(self.tree, evolved)
                target = target + shared @ np.linalg.solve(shared + np.diag(noise), residuals)
            if abs(target - linear).max() < 1e-9:
                return coefficients, linear, scale
            linear = linear + 0.3 * (target - linear)
        raise AssertionError("The dense equations did not converge.")

    def score_test(self, most_df):
        """The last coefficient's t and degrees of freedom."""
        (coefficients, _, scale), null = self.solve(self.design, self.shares), self.design[:, :-1]
        line, n = self.design @ coefficients, len(self.y)
        room = 0 if self.is_binary else np.var(line - null @ np.linalg.lstsq(null, line)[0]) / scale
        shares = (self.shares + room) / (1 + room)
        linear = self.solve(null, shares)[1]
        z, variance, evolved, noise = self.working(linear, shares[0])
        total = evolved + self.added
        total[self.tree.tips] += noise
        found = differences(self.tree, total, self.design[:, 1:], z)
        inverse = np.linalg.inv(found.gram)
        step, size, influence = found.slopes[-1], inverse[-1, -1], found.x @ inverse[-1]
        again = np.minimum(6 * self.added * found.information, found.share) * self.tree.is_tip
        free = np.maximum(1 - found.leverage + influence**2 / size, 0.01)
        counted, moves = (found.share + again) * influence**2 / free, influence / size
        a, b, c = (counted @ each for each in (found.residuals**2, found.residuals * moves, moves**2))
        scale = found.squares / (n - 3)
        if self.is_binary:
            scale = (scale + 1e-4 / variance.mean()) / min(np.mean((z - linear) ** 2 * variance) + 1e-4, 1)
        least = (scale * size * (n - 3) + step**2) / (n - 2) if self.is_binary else scale * size
        return step / max((a + max(2 * b * step, 0)) / (1 - c), least) ** 0.5, min(1 / c - 1, most_df)

    def pvalue(self, most_df):
        t, df = self.score_test(most_df)
        return 2 * stats.t.sf(abs(t), df) if df >= 1 else 1.0
