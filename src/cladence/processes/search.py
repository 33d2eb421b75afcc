"""Maximising a likelihood over a model's parameter, the share of noise, and groups' rates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.errors import InputError
from cladence.engine.axis import Axis, position_of, value_at
from cladence.processes.objective import NOISE, SHAPE

LARGEST_LOG_RATIO = 20.0
# The distance between the starts that are tried along an axis.
GRID_STEP = 1.5
# With more species than this, likelihoods are smooth and costly, so some searches take one start.
SMOOTH_FROM_TIPS = 500
# Noise and a strong pull mimic each other, so the search starts from several shares of noise.
STARTS, STARTS_IF_KNOWN = (0.0, 0.1, 0.6), (0.05, 0.5, 0.95)


class Optimum(NamedTuple):
    loss: float
    x: Floats


class Box(NamedTuple):
    low: Floats
    high: Floats

    def fixing(self, index: int, value: float) -> Box:
        box = Box(self.low.copy(), self.high.copy())
        box.low[index] = box.high[index] = value
        return box


class Search:
    """A subclass gives the loss of each of some points, and descends from each."""

    def __init__(
        self, axis: Axis, noise_axis: Axis, noise_is_known: bool, n_tips: int, n_rates: int = 0
    ) -> None:
        self.axis, self.noise_axis, self.tolerance = axis, noise_axis, max(1e-9, 1e-11 * n_tips)
        self._shares = STARTS_IF_KNOWN if noise_is_known else STARTS
        # The first group's rate is the overall scale.
        rates = np.where(np.arange(n_rates), LARGEST_LOG_RATIO, 0.0)
        spans = [axis.span, noise_axis.span]
        self.box = Box(np.concatenate(([0.0, 0.0], -rates)), np.concatenate((spans, rates)))

    def _losses(self, points: Floats) -> Floats:
        raise NotImplementedError

    def _descend(self, points: Floats, box: Box) -> Floats:
        raise NotImplementedError

    def parameter(self, position: float) -> float:
        return float(value_at(self.axis, position))

    def evaluate(self, x: Floats) -> float:
        """The loss; afterwards the work space describes the model with these parameters."""
        return float(self._losses(x[None].copy())[0])

    def descend(self, starts: Sequence[Floats], box: Box) -> Optimum:
        """The best of the local optima reached from each start; of equals, the first."""
        points = np.clip(starts, *box)
        found = self._descend(points, box)
        best = int(np.argmax(found <= found.min() + 10 * self.tolerance))
        return Optimum(float(found[best]), points[best])

    def maximise(self, box: Box | None = None, known: Sequence[Floats] = ()) -> Optimum:
        """Search from the best point of a grid at each of a few shares of noise, and from `known` points."""
        low, high = box = box or self.box
        shapes = np.linspace(low[SHAPE], high[SHAPE], math.ceil((high - low)[SHAPE] / GRID_STEP) + 1)
        is_free = low[NOISE] < high[NOISE]
        noises = [position_of(self.noise_axis, share) for share in self._shares] if is_free else [low[NOISE]]
        points = np.zeros((len(shapes), len(noises), len(low)))
        points[..., SHAPE], points[..., NOISE] = shapes[:, None], noises
        starts = points[0]
        if len(shapes) > 1:
            rows = self._losses(points.reshape(-1, len(low))).reshape(points.shape[:2]).argmin(axis=0)
            starts = points[rows, np.arange(len(noises))]
        best = self.descend([*starts, *known], box)
        if not np.isfinite(best.loss):
            raise InputError("The likelihood cannot be computed: the model's covariance is singular here.")
        return best
