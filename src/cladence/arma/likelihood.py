"""Setting up the likelihood of a trait on a tree, and maximising it under constraints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cladence.arma.objective import FIRST_AR, GAMMA, NOISE, STRETCH, TREND, Problem, descend, loss
from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.engine.singular import require_distinct_tips
from cladence.engine.state import Branches, Record, shapes_for
from cladence.gaussian.local_scale import LocalScale
from cladence.tree import Tree

Order = tuple[int, int]

# At -2 every branch changes alike whatever its length; -1 is Brownian motion; 1 is the paper's model.
GAMMA_BOUNDS = (-2.0, 2.0)
LARGEST_LOG_RATIO = 25.0


class Scaled:
    """A trait on a simplified tree, in units that make every fit independent of the user's."""

    def __init__(self, tree: Tree, tip_values: Floats) -> None:
        require_distinct_tips(tree)
        self.tree = tree
        positive = tree.lengths > 0
        self.unit_length = float(np.median(tree.lengths[positive]))
        self.centre, self.unit_value = float(tip_values.mean()), float(tip_values.std())
        self.values = np.zeros(tree.n_nodes)
        self.values[tree.tips] = (tip_values - self.centre) / self.unit_value
        self.length = tree.lengths / self.unit_length
        self.log_length = np.log(self.length, where=positive, out=np.zeros(tree.n_nodes))
        # The middle of each branch, from -1 at the root to 0 at the present.
        self.time = (tree.depths - tree.lengths / 2) / tree.height - 1
        self.log_shortest_tip = float(self.log_length[tree.is_tip & positive].min(initial=0.0))
        self.unit_rate = self.unit_value / self.unit_length


@dataclass(frozen=True)
class Space:
    """Where the parameters may go: their bounds, and ties as in `Problem.source`."""

    low: Floats
    high: Floats
    source: Ints
    offset: Floats

    def within(self, index: ArrayLike, low: float, high: float) -> Space:
        space = replace(self, low=self.low.copy(), high=self.high.copy())
        space.low[np.asarray(index)], space.high[np.asarray(index)] = low, high
        return space

    def fixing(self, index: ArrayLike, value: float = 0.0) -> Space:
        return self.within(index, value, value)

    def tying(self, index: ArrayLike, source: ArrayLike, offset: float = 0.0) -> Space:
        """Make parameters follow others, at a distance."""
        space = replace(self.fixing(index), source=self.source.copy(), offset=self.offset.copy())
        space.source[np.asarray(index)], space.offset[np.asarray(index)] = source, offset
        return space


class Optimum(NamedTuple):
    loss: float
    parameters: Floats


class Likelihood:
    """One order of model for one data set. It holds work space, so each thread needs its own."""

    def __init__(
        self, data: Scaled, order: Order, *, regime: Ints | None = None, constant: bool = False
    ) -> None:
        tree, (p, q) = data.tree, order
        regime = np.zeros(tree.n_nodes, np.int64) if regime is None else regime
        regimes, nothing = int(regime.max()) + 1, np.empty(0)
        size, memory = FIRST_AR + regimes * (p + 1) + q, (regimes, max(p, q, 1))
        self.data, self.order = data, order
        self.ar = FIRST_AR + np.arange(regimes * p).reshape(regimes, p)
        self.ma, self.log_tau2 = np.split(np.arange(size - regimes - q, size), [q])
        self.space = (
            Space(np.full(size, -1.0), np.ones(size), np.arange(size), np.zeros(size))
            .within(GAMMA, *GAMMA_BOUNDS)
            .within(NOISE, 0, (LARGEST_LOG_RATIO - (2 + GAMMA_BOUNDS[1]) * data.log_shortest_tip) / STRETCH)
            .within(self.log_tau2, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
            .fixing([TREND, self.log_tau2[np.bincount(regime[1:]).argmax()]])
        )
        self.tolerance = max(1e-7, 1e-8 * tree.n_tips)
        self.problem = Problem(
            branches=Branches(
                tree.levels,
                data.length,
                np.empty(tree.n_nodes),
                regime,
                np.zeros(memory),
                np.zeros(memory),
                shapes_for(memory[1]),
            ),
            log_length=data.log_length,
            time=data.time,
            values=data.values,
            depths=tree.depths / data.unit_length if constant else nothing,
            log_shortest_tip=data.log_shortest_tip,
            ar_order=p,
            ma_order=q,
            n_contrasts=tree.n_tips - 1,
            record=Record(np.empty((0, 0)), nothing),
            scale=LocalScale(tree.parent[:0], nothing, nothing, nothing, nothing, nothing),
            trend_precision=0.0,
            source=np.arange(size),
            offset=np.zeros(size),
            parameters=np.full(size, np.nan),
            outcome=np.zeros(4),
        )

    def start(
        self, *, phi: float = 0.0, theta: float = 0.0, gamma: float = 0.0, noisy: bool = False
    ) -> Floats:
        """A parameter vector; if `noisy`, the tips' noise is about what a typical branch adds."""
        x = np.zeros(len(self.space.low))
        x[self.ar[:, :1]], x[self.ma[:1]], x[GAMMA] = phi, -theta, gamma
        x[NOISE] = max(1.0, -(2 + gamma) * self.data.log_shortest_tip) / STRETCH if noisy else 0.0
        return x

    def maximise(self, starts: Sequence[Floats], space: Space) -> Optimum:
        """The best of the local optima reached from each start; of equals, the first."""
        self.problem.source[:], self.problem.offset[:] = space.source, space.offset
        points = np.clip(starts, space.low, space.high)
        losses = self._descend(points, space)
        best = int(np.argmax(losses <= losses.min() + 10 * self.tolerance))
        if not np.isfinite(losses[best]):
            raise InputError("The likelihood cannot be computed: the tree's branch lengths are too extreme.")
        return Optimum(float(losses[best]), points[best][space.source] + space.offset)

    def evaluate(self, parameters: Floats) -> float:
        """The loss; afterwards `problem` describes the model with these parameters."""
        self.problem.source[:], self.problem.offset[:] = self.space.source, self.space.offset
        return self._loss(parameters)

    def _loss(self, parameters: Floats) -> float:
        return float(loss(parameters, self.problem, False))

    def _descend(self, points: Floats, space: Space) -> Floats:
        return descend(self.problem, points, space.low, space.high, self.tolerance)

    def overdispersion(self, parameters: Floats) -> float:
        """What a likelihood ratio is divided by."""
        return 1.0
