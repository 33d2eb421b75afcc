"""The likelihood of many Brownian traits, with its gradient, and every node's values given the data.

A complete table becomes independent traits for the scalar kernel. One with gaps takes the vector kernel.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.engine import scalar, vector_downward
from cladence.engine.vector import Branches
from cladence.joint.cells import Cells
from cladence.limits import MAX_NODES_BY_SQUARED_TRAITS, require_within

# In tree heights. The vector kernel's gradient needs every branch to have some length.
SHORTEST = 1e-13
# Small enough for the matrices of these many cells to stay in the processor's cache.
CELLS_AT_ONCE = 100_000


class Process(NamedTuple):
    """How traits evolve, and how they are measured.

    Attributes:
        rate: The covariance that a tree's height adds.
        noise: That of independent errors, or of individuals.
        shared: Pagel's λ.
        own: Further noise that is correlated as the traits are, over the rate. Without it, such noise or a
            rate that rises towards the present would inflate the correlations.
    """

    rate: Floats
    noise: Floats
    shared: float = 1.0
    own: float = 0.0


class Evaluation(NamedTuple):
    """Minus the log-likelihood, with its gradient as a `Process`.

    Attributes:
        unevenness: The kurtosis of the changes along branches, over that of a normal distribution.
    """

    loss: float
    gradient: Process
    unevenness: float


class Posterior(NamedTuple):
    """(nodes, traits): the values given the data. A tip's has its `own` noise, and not the rest."""

    mean: Floats
    variance: Floats


def kurtosis(squares: Floats, weights: Floats) -> float:
    """How far uncorrelated changes are large together, in the mean pair of columns: 1 if they are normal.

    One column's own kurtosis would miss two thirds of the effect of a single great change on a correlation.
    """
    roots = np.sqrt(np.broadcast_to(weights, squares.shape))
    sized = roots * squares
    means = sized.T @ roots
    ratios = (sized.T @ sized) * (roots.T @ roots) / np.maximum(means * means.T, 1e-300)
    return float(ratios[np.triu_indices(len(ratios), 1)].mean()) if len(ratios) > 1 else 1.0


def passes_for(cells: Cells) -> "ScalarPasses | VectorPasses":
    return ScalarPasses(cells) if cells.is_complete else VectorPasses(cells)


class ScalarPasses:
    def __init__(self, cells: Cells) -> None:
        self.cells, has_values = cells, cells.is_seen[:, 0]
        self._nodes, self._values = cells.tree.tips[has_values], cells.values[has_values]

    def _independent(self, process: Process) -> tuple[Floats, Floats, Floats]:
        """Matrices to and from traits of unit rate that are independent, and those traits' noise."""
        factor = np.linalg.cholesky(process.rate)
        inverse = np.linalg.inv(factor)
        noises, axes = np.linalg.eigh(inverse @ process.noise @ inverse.T)
        return inverse.T @ axes, (factor @ axes).T, noises.clip(0)

    def _each(
        self, lengths: Floats, forth: Floats, noises: Floats, reml: bool
    ) -> Iterator[tuple[scalar.Upward, scalar.Downward]]:
        parent, nodes = self.cells.tree.parent, self._nodes
        for column, noise in zip((self._values @ forth).T, noises, strict=True):
            values, spreads = column[:, None].copy(), np.full(len(nodes), noise)
            up, down = scalar.smooth(parent, lengths, nodes, values, spreads)
            if not reml:
                values, spreads = np.vstack((down.mean[:1], values)), np.append(0.0, spreads)
                up, down = scalar.smooth(parent, lengths, np.append(0, nodes), values, spreads)
            yield up, down

    def evaluate(self, process: Process, reml: bool) -> Evaluation:
        cells, (forth, _, noises) = self.cells, self._independent(process)
        lengths = cells.branch_lengths(process.shared, process.own)
        scores, precisions = np.empty((2, cells.tree.n_nodes, cells.n_traits))
        count = len(self._nodes) - reml
        total = count * (cells.n_traits * math.log(2 * math.pi) + np.linalg.slogdet(process.rate)[1])
        for trait, (up, down) in enumerate(self._each(lengths, forth, noises, reml)):
            total += up.log_det + up.contrasts[:, 0] @ up.contrasts[:, 0]
            precisions[:, trait] = 1 / np.maximum(down.gap_variance, 1e-300)
            scores[:, trait] = down.gap[:, 0] * precisions[:, trait]

        def summed(weights: Floats) -> Floats:
            return np.asarray(np.diag(weights @ precisions) - scores.T * weights @ scores) / 2

        of_rate, of_noise = (
            forth @ summed(each) @ forth.T for each in (lengths, cells.tree.is_tip.astype(float))
        )
        of_shared = float((cells.lengths - cells.tip_depths) @ (precisions - scores**2).sum(axis=1)) / 2
        squares = np.divide(scores**2, precisions, out=np.zeros_like(scores), where=precisions > 0)
        weights = precisions * (lengths[:, None] + cells.tree.is_tip[:, None] * noises)
        return Evaluation(
            total / 2,
            Process(of_rate, of_noise, of_shared, float((of_noise * process.rate).sum())),
            kurtosis(squares, weights),
        )

    def posterior(self, process: Process) -> Posterior:
        forth, back, noises = self._independent(process)
        lengths = self.cells.branch_lengths(process.shared, process.own)
        downs = [down for _, down in self._each(lengths, forth, noises, True)]
        mean, spread = (
            np.hstack([each.mean for each in downs]),
            np.column_stack([each.spread for each in downs]),
        )
        return Posterior(mean @ back, spread @ back**2)


class VectorPasses:
    """Individuals hang from their species, on branches whose covariance is the noise."""

    def __init__(self, cells: Cells) -> None:
        tree, size, self.cells = cells.tree, cells.n_traits, cells
        hanging = np.zeros(tree.n_nodes, np.int64)
        if cells.row_tips is not None:
            hanging[tree.tips] = np.bincount(cells.row_tips, minlength=tree.n_tips)
        self._place: Ints = np.arange(tree.n_nodes) + np.cumsum(hanging) - hanging
        owner = np.repeat(np.arange(tree.n_nodes), hanging + 1)
        require_within(
            len(owner) * size**2, MAX_NODES_BY_SQUARED_TRAITS, "nodes times traits squared, with gaps"
        )
        self._is_individual = self._place[owner] != np.arange(len(owner))
        self._parent = np.where(self._is_individual, self._place[owner], self._place[tree.parent[owner]])
        self._parent[0] = -1
        self._parent.flags.writeable = False
        self._rows = np.flatnonzero(self._is_individual) if hanging.any() else tree.tips
        self._values = np.full((len(owner), size), np.nan)
        self._values[self._rows] = cells.values
        level, shape = tree.levels[owner] + self._is_individual, (len(owner), size, size)
        maps = np.broadcast_to(np.eye(size), shape)
        self._branches = Branches(level, maps, np.empty(shape), np.zeros((len(owner), size)))
        if cells.known is not None:
            self._branches.noise[self._rows] = cells.known

    def _laid(self, at_nodes: Floats) -> Floats:
        laid = np.zeros(len(self._parent))
        laid[self._place] = at_nodes
        return laid

    def _describe(self, process: Process) -> Floats:
        """Fill in the branches, and return their lengths."""
        lengths = self._laid(np.maximum(self.cells.branch_lengths(process.shared, process.own), SHORTEST))
        np.multiply(lengths[:, None, None], process.rate, out=self._branches.variance)
        if self.cells.row_tips is not None:
            self._branches.variance[self._rows] = process.noise
        elif self.cells.known is None:
            self._branches.noise[self._rows] = process.noise.diagonal()
        return lengths

    def evaluate(self, process: Process, reml: bool) -> Evaluation:
        cells, lengths, size = self.cells, self._describe(process), self.cells.n_traits
        found = vector_downward.condition_on_tips(
            self._parent, self._branches, self._values, fixed_root=not reml
        )
        count = np.count_nonzero(cells.is_seen) - size * reml
        is_row = np.zeros(len(lengths))
        is_row[self._rows] = 1
        weights = np.array([lengths, is_row, self._laid(cells.lengths - cells.tip_depths)])
        inverses = np.linalg.inv([process.rate, process.rate if cells.row_tips is None else process.noise])
        sums, squares, precisions = np.zeros((3, size * size)), *np.zeros((2, len(lengths), size))
        factor = np.linalg.cholesky(process.rate)
        for first in range(1, len(lengths), step := max(CELLS_AT_ONCE // size**2, 1)):
            part = slice(first, first + step)
            inverse = (
                inverses[self._is_individual[part] * 1]
                / np.where(lengths[part] > 0, lengths[part], 1)[:, None, None]
            )
            score, precision = vector_downward.variance_scores(self._parent, found, part, inverse)
            sums += (
                weights[:, part]
                @ (precision - score[:, :, None] * score[:, None]).reshape(len(score), -1)
                / 2
            )
            precisions[part] = ((precision @ factor) * factor).sum(axis=1).clip(0)
            np.divide(
                (score @ factor) ** 2, precisions[part], out=squares[part], where=precisions[part] > 1e-9
            )
        of_rate, of_noise, of_shared = sums.reshape(3, size, size)
        own = (lengths + is_row * np.mean(process.noise.diagonal() / process.rate.diagonal()))[:, None]
        return Evaluation(
            (count * math.log(2 * math.pi) + found.log_det + found.squares) / 2,
            Process(
                (of_rate + of_rate.T) / 2,
                (of_noise + of_noise.T) / 2,
                *(float((each * process.rate).sum()) for each in (of_shared, of_noise)),
            ),
            kurtosis(squares, precisions * own),
        )

    def posterior(self, process: Process) -> Posterior:
        self._describe(process)
        found = vector_downward.condition_on_tips(self._parent, self._branches, self._values)
        return Posterior(found.mean[self._place], found.covariance.diagonal(0, 1, 2)[self._place].clip(0))
