"""The plain likelihood of a persistent rate, which can be set beside those of the other models."""

import math
from typing import NamedTuple

import numpy as np

from cladence.arma.persistent import LONGEST_HALF_LIFE
from cladence.base.arrays import Floats, Ints
from cladence.base.jit import kernel
from cladence.engine.axis import Axis, make_axis, value_at
from cladence.engine.quasi_newton import minimise_each
from cladence.engine.singular import require_distinct_tips
from cladence.engine.vector import Branches, Record, upward
from cladence.models.persistence import describe, empty_branches
from cladence.processes.likelihood import Trait
from cladence.processes.objective import NOISE, SHAPE
from cladence.processes.search import GRID_STEP, Box, Search

ROOT, RATE, NOISE_VARIANCE = range(3)


class Persistent(NamedTuple):
    """The data on a tree of height 1, and work space. The parameter is the rate's memory."""

    axis: Axis
    noise_axis: Axis
    reml: bool
    noise_is_known: bool
    lengths: Floats
    tips: Ints
    values: Floats
    noise: Floats
    branches: Branches
    record: Record
    found: Floats


@kernel
def _loss(x: Floats, posed: Persistent, nearby: bool) -> float:
    memory, share = value_at(posed.axis, x[SHAPE]), value_at(posed.noise_axis, x[NOISE])
    rate = (1 - share) / (1 + memory * math.expm1(-1 / memory))
    size = len(posed.lengths)
    describe(posed.branches, posed.lengths, np.full(size, memory), np.full(size, rate))
    for row, node in enumerate(posed.tips):
        posed.branches.noise[node, 0] = share * posed.noise[row]
    squares, log_det = upward(posed.branches, posed.values, posed.record, (0, 0))
    # The root's triangle has a row on the trait and its rate, and one on the rate alone.
    root = posed.record.shocks[0]
    of_rate = 1 + root[1, 3]
    if not posed.reml:
        log_det += math.log(1 / root[0, 3] + root[0, 1] ** 2 / of_rate)
    count = len(posed.tips) - posed.reml
    scale = 1 / share if posed.noise_is_known else squares / count
    posed.found[ROOT] = root[0, 2] - root[0, 1] * root[1, 2] * root[1, 3] / of_rate
    posed.found[RATE], posed.found[NOISE_VARIANCE] = scale * rate, scale * share
    value = (log_det + count * math.log(2 * math.pi * scale) + squares / scale) / 2
    return value if abs(value) < np.inf else np.inf


@kernel
def _descend(posed: Persistent, starts: Floats, low: Floats, high: Floats, tolerance: float) -> Floats:
    return minimise_each(_loss, posed, starts, low, high, tolerance)


class PersistentLikelihood(Search):
    """For a trait on a simplified tree."""

    n_terms = 1

    def __init__(self, trait: Trait, *, reml: bool) -> None:
        tree, known = trait.tree, trait.knows_noise
        if not trait.is_noisy:
            require_distinct_tips(tree)
        lengths, longest = (
            trait.layout.lengths[trait.layout.position] / tree.height,
            LONGEST_HALF_LIFE / math.log(2),
        )
        axis = make_axis(0, longest, np.median(lengths[lengths > 0]) / 10, 10 * longest, GRID_STEP)
        # Over a short branch a persistent trait changes far less than a Brownian one.
        super().__init__(axis, trait.noise_axis(known, power=2), known, tree.n_tips)
        self.trait, values = trait, np.zeros((tree.n_nodes, 1))
        values[tree.tips, 0] = (trait.values - trait.centre) / trait.unit
        record = Record(np.empty((tree.n_nodes, 2, 5)), np.empty(0))
        self.posed = Persistent(
            axis, self.noise_axis, reml, known, lengths, tree.tips, values, trait.scaled_noise,
            empty_branches(tree), record, np.zeros(3),
        )  # fmt: skip

    def _losses(self, points: Floats) -> Floats:
        return np.array([_loss(point, self.posed, False) for point in points])

    def _descend(self, points: Floats, box: Box) -> Floats:
        return _descend(self.posed, points, *box, self.tolerance)

    def split_squares(self, x: Floats) -> tuple[Floats, Floats]:
        """Each split's squared contrasts, up to a factor, and their number."""
        self.evaluate(x)
        record = Record(np.empty((0, 0, 0)), np.empty(len(self.trait.splits)))
        upward(self.posed.branches, self.posed.values, record, (0, 0))
        return record.squares, self.trait.tree.n_children[self.trait.splits].astype(float) - 1
