"""The robust likelihood of `persistence`: that of AR(1), with continuous time on the branches.

The parameters are laid out as in `objective`. In φ's place is a position from 0, for Brownian motion, to 1,
for the longest half-life; γ is not used.
"""

import math
from typing import NamedTuple

import numpy as np

from cladence.arma.estimates import PerNode
from cladence.arma.likelihood import Scaled, Space
from cladence.arma.objective import FIRST_AR, GAMMA, NOISE, STRETCH, TREND, Problem, concentrated
from cladence.arma.robust import RobustLikelihood
from cladence.base.arrays import Floats, Ints
from cladence.base.jit import inner, kernel
from cladence.engine.quasi_newton import minimise_each
from cladence.engine.vector import Branches, Record, upward
from cladence.engine.vector_downward import smooth
from cladence.models.persistence import added_variance, describe, empty_branches

# In tree heights. The data cannot tell longer half-lives apart.
LONGEST_HALF_LIFE = 10.0


class Timed(NamedTuple):
    """A `Problem`, and what continuous time adds. Memory is ``shortest·expm1(span·position)``."""

    problem: Problem
    branches: Branches
    values: Floats
    record: Record
    memory: Floats
    variance: Floats
    shortest: float
    span: float


@inner
def _describe_branches(x: Floats, timed: Timed) -> float:
    """Fill in the branches for these parameters, and return the tips' noise variance."""
    problem, parameters = timed.problem, timed.problem.parameters
    regime, lengths, regimes = (
        problem.branches.regime,
        problem.branches.length,
        len(problem.branches.from_rate),
    )
    trend_changes = branches_change = False
    for i in range(len(x)):
        value = x[problem.source[i]] + problem.offset[i]
        trend_changes |= value != parameters[i] and i == TREND
        branches_change |= value != parameters[i] and i != NOISE
        parameters[i] = value
    for node in range(len(regime) if trend_changes else 0):
        problem.branches.variance[node] = math.exp(STRETCH * parameters[TREND] * problem.time[node])
    memory, scale = np.empty(regimes), np.empty(regimes)
    for group in range(regimes):
        memory[group] = timed.shortest * math.expm1(timed.span * parameters[FIRST_AR + group])
        # This keeps a typical branch's variance from vanishing as the memory grows.
        scale[group] = (1 + memory[group]) * math.exp(parameters[FIRST_AR + regimes + group])
    if branches_change:
        for node in range(len(regime)):
            timed.memory[node] = memory[regime[node]]
            timed.variance[node] = scale[regime[node]] * problem.branches.variance[node]
        describe(timed.branches, lengths, timed.memory, timed.variance)
    noise = _least_noise(timed.shortest, memory[0]) * math.expm1(STRETCH * parameters[NOISE])
    for node in range(len(regime)):
        timed.branches.noise[node, 0] = noise
    return noise


@kernel
def _least_noise(shortest: float, memory: float) -> float:
    """What the shortest tip branch adds: the noise parameter is logarithmic beyond it."""
    return (1 + memory) * added_variance(shortest, memory)[0]


@kernel
def loss(x: Floats, timed: Timed, nearby: bool) -> float:
    noise = _describe_branches(x, timed)
    squares, log_det = upward(timed.branches, timed.values, timed.record, (0, 0))
    if not (0 < squares < np.inf and abs(log_det) < np.inf):
        return np.inf
    return concentrated(timed.problem, squares, log_det, noise, nearby)


@kernel
def descend(timed: Timed, starts: Floats, low: Floats, high: Floats, tolerance: float) -> Floats:
    return minimise_each(loss, timed, starts, low, high, tolerance)


class PersistentLikelihood(RobustLikelihood):
    def __init__(self, data: Scaled, *, regime: Ints | None = None) -> None:
        super().__init__(data, (1, 0), regime=regime)
        tree, shortest = data.tree, math.exp(data.log_shortest_tip)
        longest = LONGEST_HALF_LIFE * tree.height / data.unit_length / math.log(2)
        self.space = self.space.fixing(GAMMA, -1).within(self.ar, 0, 1)
        self.timed = Timed(
            problem=self.problem,
            branches=empty_branches(tree),
            values=data.values[:, None].copy(),
            record=Record(np.empty((0, 0, 0)), self.problem.record.squares),
            memory=np.empty(tree.n_nodes),
            variance=np.empty(tree.n_nodes),
            shortest=shortest,
            span=math.log1p(longest / shortest),
        )

    def half_life(self, position: float) -> float:
        """In the tree's own units."""
        return self._memory(position) * self.data.unit_length * math.log(2)

    def _memory(self, position: float) -> float:
        return self.timed.shortest * math.expm1(self.timed.span * position)

    def start_at(self, memory: float, noise: float) -> Floats:
        """A parameter vector, from a memory in typical branches and a share of what such a branch adds."""
        x, shortest = self.start(gamma=-1), self.timed.shortest
        x[self.ar] = math.log1p(memory / shortest) / self.timed.span
        x[NOISE] = math.log1p(noise * _least_noise(1.0, memory) / _least_noise(shortest, memory)) / STRETCH
        return x

    def _loss(self, parameters: Floats) -> float:
        return float(loss(parameters, self.timed, False))

    def _descend(self, points: Floats, space: Space) -> Floats:
        return descend(self.timed, points, space.low, space.high, self.tolerance)

    def smoothed(self, parameters: Floats) -> PerNode:
        """Every rate and node value given the tips, with each clade at the speed that was fitted to it."""
        self.evaluate(parameters)
        data, tree, timed = self.data, self.data.tree, self.timed
        at_splits = self.problem.scale.log_scale[np.cumsum(~tree.is_tip) - 1]
        above = at_splits[tree.parent]
        speed = np.exp(np.where(tree.is_tip, above, (above + at_splits) / 2))
        branches = empty_branches(tree)._replace(noise=timed.branches.noise * speed[:, None])
        describe(branches, data.length, timed.memory, timed.variance * speed)
        found, squares = smooth(tree.parent, branches, timed.values)
        # The variance of a t distribution, as the scale is estimated.
        variance = squares / (self.problem.n_contrasts - 2)
        unit_rate = data.unit_value / np.where(tree.lengths > 0, tree.lengths, np.nan)
        return PerNode(
            found.change[:, 0] * unit_rate,
            np.sqrt(variance * found.change_variance[:, 0]) * unit_rate,
            found.state[:, 0] * data.unit_value + data.centre,
            np.sqrt(variance * found.state_variance[:, 0]) * data.unit_value,
        )
