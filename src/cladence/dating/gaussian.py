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


class Workspace:
    """The large arrays of one `Gaussian` at a time. Fresh memory would take a third of each round."""

    def __init__(self, n_nodes: int) -> None:
        self.factor = np.empty((n_nodes, 3, 6))
        self.weights, self.forces, self.response, self.covariances = np.zeros((4, 6, n_nodes))


class Gaussian:
    """A weighted sum of squares of the quantities that `passes` names.

    The root's two branches are observed only as their sum: their CHANGES enter as one mean, by `shares`, with
    their total weight. That term does not fit the tree, and is added by the Sherman-Morrison formula.
    """

    def __init__(self, shape: Shape, space: Workspace, pair: Ints, shares: Floats) -> None:
        """`space` holds the weights."""
        self.shape, self.weights, self.pair, self.shares = shape, space.weights, pair, shares
        self._factor, self._response, self._found = space.factor, space.response, space.covariances
        pooled, self.weights[CHANGES, pair] = self.weights[CHANGES, pair], 0.0
        passes.factorise(shape, self.weights, self._factor)
        self.weights[CHANGES, pair] = pooled
        self._response[:], self._response[CHANGES, pair] = 0.0, shares
        passes.solve(shape, self._factor, self._response)
        self._gain = 1 / (1 / pooled.sum() + self._pooled(self._response))

    def _pooled(self, changes: Floats) -> float:
        return float(self.shares @ changes[CHANGES, self.pair])

    def solve(self, forces: Floats) -> Floats:
        """Turn forces into the changes that balance them. The root's branches get their pooled CHANGES."""
        passes.solve(self.shape, self._factor, changes := forces)
        correction = self._gain * self._pooled(changes)
        for row, response in zip(changes, self._response, strict=True):
            row -= correction * response
        changes[CHANGES, self.pair] = self._pooled(changes)
        return changes

    def covariances(self) -> Covariances:
        found, response = self._found, self._response
        passes.covariances(self.shape, self._factor, found)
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
