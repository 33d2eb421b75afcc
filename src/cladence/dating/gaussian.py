"""The Gaussian approximation to ages and rates around one guess."""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.dating import passes
from cladence.dating.passes import AGE, CHANGES, DURATION, RATE_STEP, SPLITS, Shape


class Covariances(NamedTuple):
    """By node. The first four are variances, and the last two are covariances with the log duration."""

    age: Floats
    duration: Floats
    changes: Floats
    rate_step: Floats
    with_changes: Floats
    with_splits: Floats


class Gaussian:
    """A weighted sum of squares of the quantities that `passes` names.

    The root's two branches are observed only as their sum: their CHANGES enter as one mean, by `shares`, with
    their total weight. That term does not fit the tree, and is added by the Sherman-Morrison formula.
    """

    def __init__(self, shape: Shape, weights: Floats, pair: Ints, shares: Floats) -> None:
        self.shape, self.weights, self.pair, self.shares = shape, weights, pair, shares
        pooled, push = weights[CHANGES, pair], np.zeros(weights.shape)
        weights[CHANGES, pair], push[CHANGES, pair] = 0.0, shares
        self._factor = passes.factorise(shape, weights)
        weights[CHANGES, pair] = pooled
        self._response = passes.solve(shape, self._factor, push)
        self._gain = 1 / (1 / pooled.sum() + self._pooled(self._response))

    def _pooled(self, changes: Floats) -> float:
        return float(self.shares @ changes[CHANGES, self.pair])

    def solve(self, forces: Floats) -> Floats:
        """The changes that balance the forces. Both of the root's branches report their pooled CHANGES."""
        changes = passes.solve(self.shape, self._factor, forces)
        correction = self._gain * self._pooled(changes)
        for row, response in zip(changes, self._response, strict=True):
            row -= correction * response
        changes[CHANGES, self.pair] = self._pooled(changes)
        return changes

    def covariances(self) -> Covariances:
        found, response = passes.covariances(self.shape, self._factor), self._response
        pairs = (
            *((row, row) for row in (AGE, DURATION, CHANGES, RATE_STEP)),
            (DURATION, CHANGES),
            (DURATION, SPLITS),
        )
        for row, (one, other) in zip(found, pairs, strict=True):
            row -= self._gain * response[one] * response[other]
        kept = 1 - self._gain * self._pooled(response)
        covariances = Covariances(*found)
        covariances.changes[self.pair] = kept * self._pooled(response)
        covariances.with_changes[self.pair] = kept * (self.shares @ response[DURATION, self.pair])
        return covariances

    def log_volume(self) -> float:
        """Half the log determinant of the covariance."""
        pivots = np.log(np.diagonal(self._factor, axis1=1, axis2=2)).sum()
        return float(pivots + np.log(self._gain / self.weights[CHANGES, self.pair].sum())) / 2

    def draw(self, rng: np.random.Generator) -> Floats:
        """Random changes: the response to forces whose covariance is the precision."""
        forces = np.sqrt(self.weights) * rng.standard_normal(self.weights.shape)
        forces[CHANGES, self.pair] = self.shares * forces[CHANGES, self.pair].sum()
        return self.solve(forces)
