"""The prior on ages: lineages split at a rate that changes smoothly with age, and drifts among clades.

Extinction, sparse sampling and coalescence each leave a tree whose lineages split at a rate that depends on
age. That rate is fitted as a curve, so none of them is assumed.
"""

import numpy as np

from cladence.base.arrays import Floats
from cladence.tree import Tree

# The variance that each split adds to the log rate of splitting.
DRIFT = 0.03
N_CELLS = 32
# The prior variance, per unit of log age, of the slope of a log rate. Sampling can stop abruptly.
SPLIT_BENDING, SAMPLING_BENDING = 0.3, 100.0
NEWTON_STEPS = 6

_SLOPES, _BENDS = (np.diff(np.eye(N_CELLS + 1), order, axis=0) for order in (1, 2))


class AgeGrid:
    """Points that are evenly spaced in age among the younger nodes, and in log age among the older."""

    def __init__(self, tree: Tree, ages: Floats) -> None:
        self._tree, self._is_past = tree, ages > 0
        median = np.median(ages[~tree.is_tip])
        self._width = np.log1p(ages[0] / median) / N_CELLS
        self._spans = median * self._width * np.exp(self._width * np.arange(N_CELLS + 1))
        place = np.minimum(np.log1p(ages / median) / self._width, N_CELLS - 1e-9)
        self._cell = place.astype(np.int64)
        self._within = place - self._cell

    def splitting_time(self, clade_rates: Floats) -> Floats:
        """The nodes' ages on a scale on which lineages split at the `clade_rates` of their branches."""
        tree = self._tree
        exposure = self._exposure(np.bincount(tree.parent[1:], clade_rates[1:], tree.n_nodes) - clade_rates)
        rate = self._fitted_rate((tree.parent >= 0) & ~tree.is_tip, exposure, SPLIT_BENDING)
        per_point = rate * self._spans * (exposure.sum() / (exposure @ rate))
        return self._at_nodes(np.r_[0, np.cumsum(per_point[1:] + per_point[:-1]) / 2])

    def sampling_rate(self) -> Floats | float:
        """The rate at which a lineage ends in a dated tip, at each node's age."""
        tree = self._tree
        sampled = tree.is_tip & self._is_past
        if not sampled.any():
            return 0.0
        exposure = self._exposure(tree.n_children - (tree.parent >= 0))
        return self._at_nodes(self._fitted_rate(sampled, exposure, SAMPLING_BENDING))

    def _exposure(self, gained: np.ndarray) -> Floats:
        """The time that lineages spend near each point, from their gain at each node."""
        gains = self._at_points(gained * self._is_past)
        lineages = np.cumsum(gains[::-1])[::-1] - gains / 2
        lineages[0] = (gains.sum() - gains[0] / 3) / 2
        return np.maximum(lineages, 1e-3 * abs(gains[-1])) * self._spans

    def _fitted_rate(self, is_event: np.ndarray, exposure: Floats, bending: float) -> Floats:
        """A Poisson regression whose log rate has a penalty on its bends, and a slight one on its slope."""
        events, width = self._at_points(is_event), self._width
        penalty = _BENDS.T @ _BENDS / (bending * width**3) + _SLOPES.T @ _SLOPES / (4 * N_CELLS * width**2)
        expected = events + 0.1
        for _ in range(NEWTON_STEPS):
            working = expected * (np.log(expected / exposure) - 1) + events
            expected = exposure * np.exp(np.linalg.solve(penalty + np.diag(expected), working))
        return expected / exposure

    def _at_points(self, counts: np.ndarray) -> Floats:
        """Each node is shared between the points on either side, so that the fit is continuous in ages."""
        older = counts * self._within
        at_younger = np.bincount(self._cell, counts - older, N_CELLS + 1)
        return np.asarray(at_younger + np.bincount(self._cell + 1, older, N_CELLS + 1), dtype=float)

    def _at_nodes(self, values: Floats) -> Floats:
        return values[self._cell] + self._within * np.diff(values)[self._cell]
