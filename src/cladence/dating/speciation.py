"""The prior on ages: lineages split at a rate that changes smoothly with age, and drifts among clades.

Extinction, sparse sampling and coalescence each leave a tree whose lineages split at a rate that depends on
age. That rate is fitted as a curve, so none of them is assumed.
"""

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import kernel
from cladence.tree import Tree

# The variance that each split adds to the log rate of splitting. Intervals allow clades to differ more than
# estimates do, as a prior that is slightly wrong would otherwise make them too narrow.
DRIFT, INTERVAL_DRIFT = 0.03, 0.15
# Along a ladder, the prior's small errors add up. Past the first `imbalance`, intervals are widened; past the
# second, the drift is cut too; and past the third, intervals fail even so. All were set by simulation.
USUAL_IMBALANCE, GREAT_IMBALANCE, MOST_IMBALANCE = 1.1, 1.8, 6.0
N_CELLS = 32
# The prior variance, per unit of log age, of the slope of a log rate. Sampling can stop abruptly.
SPLIT_BENDING, SAMPLING_BENDING = 0.3, 100.0
# The prior variance of the power of the number of lineages, which is 0 for pure birth and 1 for a coalescent.
CROWDING_VARIANCE = 1.0
NEWTON_STEPS = 6

_SLOPES, _BENDS = (np.diff(np.eye(N_CELLS + 1), order, axis=0) for order in (1, 2))


def imbalance(tree: Tree) -> float:
    """The mean number of splits above a tip, over that in a pure-birth tree."""
    return float(tree.levels[tree.tips].mean() / (2 * np.log(tree.n_tips)))


def drift_at(imbalance: float) -> float:
    return float(DRIFT * np.clip((GREAT_IMBALANCE / imbalance) ** 10, 1e-3, 1))


def widening_at(imbalance: float) -> float:
    return float(max(imbalance / USUAL_IMBALANCE, 1) ** 0.65)


@kernel
def shared_out(cells: Ints, within: Floats, counts: Floats, n_points: int) -> Floats:
    totals = np.zeros(n_points)
    for node in range(len(cells)):
        totals[cells[node]] += counts[node] * (1 - within[node])
        totals[cells[node] + 1] += counts[node] * within[node]
    return totals


class AgeGrid:
    """Points that are evenly spaced in age among the younger nodes, and in log age among the older."""

    def __init__(self, tree: Tree, ages: Floats) -> None:
        self._tree, self._ages, self._is_past = tree, ages, ages > 0
        median = np.median(ages[~tree.is_tip])
        self._width = np.log1p(ages[0] / median) / N_CELLS
        self._spans = median * self._width * np.exp(self._width * np.arange(N_CELLS + 1))
        place = np.minimum(np.log1p(ages / median) / self._width, N_CELLS - 1e-9)
        self._cell = place.astype(np.int64)
        self._within = place - self._cell
        self._lineages = self._alive(tree.n_children - (tree.parent >= 0))
        # The first point has time on one side only.
        self._reaches = self._spans * np.r_[0.5, np.ones(N_CELLS)]

    def splitting_time(self, clade_rates: Floats) -> Floats:
        """The nodes' ages on a scale on which lineages split at the `clade_rates` of their branches."""
        tree = self._tree
        gained = np.bincount(tree.parent[1:], clade_rates[1:], tree.n_nodes) - clade_rates
        exposure = self._alive(gained) * self._reaches
        rate = self._fitted_rate((tree.parent >= 0) & ~tree.is_tip, exposure, SPLIT_BENDING)
        per_point = rate * self._spans * (exposure.sum() / (exposure @ rate))
        return self._at_nodes(np.r_[0, np.cumsum(per_point[1:] + per_point[:-1]) / 2])

    def sampling_rate(self) -> Floats | float:
        """The rate at which a lineage ends in a dated tip, at each node's age."""
        tree = self._tree
        sampled = tree.is_tip & self._is_past
        if not sampled.any():
            return 0.0
        rates = self._at_nodes(self._fitted_rate(sampled, self._lineages * self._reaches, SAMPLING_BENDING))
        return np.where(self._ages <= self._ages[sampled].max(), rates, 0.0)

    def _alive(self, gained: np.ndarray) -> Floats:
        """The lineages at each point, from their gain at each node."""
        gains = self._at_points(gained * self._is_past)
        lineages = np.cumsum(gains[::-1])[::-1] - gains / 2
        lineages[0] = gains.sum() - gains[0] / 3
        return np.maximum(lineages, 1e-3 * abs(gains[-1]))

    def _fitted_rate(self, is_event: np.ndarray, exposure: Floats, bending: float) -> Floats:
        """A Poisson regression on the log number of lineages, plus a curve with a penalty on its bends."""
        events, width = self._at_points(is_event), self._width
        design = np.c_[np.eye(N_CELLS + 1), np.log(np.maximum(self._lineages, 1))]
        penalty = np.diag(np.r_[np.zeros(N_CELLS + 1), 1 / CROWDING_VARIANCE])
        penalty[:-1, :-1] = _BENDS.T @ _BENDS / (bending * width**3) + _SLOPES.T @ _SLOPES / (
            4 * N_CELLS * width**2
        )
        expected = events + 0.1
        for _ in range(NEWTON_STEPS):
            working = expected * (np.log(expected / exposure) - 1) + events
            fitted = np.linalg.solve(penalty + design.T * expected @ design, working @ design)
            expected = exposure * np.exp(design @ fitted)
        return expected / exposure

    def _at_points(self, counts: np.ndarray) -> Floats:
        """Each node is shared between the points on either side, so that the fit is continuous in ages."""
        return shared_out(self._cell, self._within, counts.astype(float), N_CELLS + 1)

    def _at_nodes(self, values: Floats) -> Floats:
        return values[self._cell] + self._within * np.diff(values)[self._cell]
