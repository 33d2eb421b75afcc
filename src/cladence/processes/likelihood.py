"""Setting up a model of one trait on a tree, and maximising its likelihood."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cladence.arma.robust import DRIFT_PER_BRANCH, DRIFT_PER_HEIGHT, overdispersion_of
from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.engine.axis import FIXED_AT_ZERO, Axis, make_axis, position_of
from cladence.engine.singular import require_distinct_tips
from cladence.gaussian.layout import Layout, lay_out, light_tips_first
from cladence.gaussian.local_scale import LocalScale, even_scale, pearson_dispersion
from cladence.gaussian.triangles import inverse
from cladence.models import Model
from cladence.processes import objective
from cladence.processes.objective import BEST, BY_NOISE, RATE, SCALE, Problem, Rule
from cladence.processes.search import GRID_STEP, Box, Search
from cladence.tree import Tree, walks

LOCAL_TOLERANCE = 1e-4
# A split with less than this left of its contrast has no residual to speak of.
FREE = 0.1


@dataclass(frozen=True, eq=False)
class Trait:
    """Values in the order of a tree's tips. `noise` is each one's known variance, or None to estimate one."""

    tree: Tree
    values: Floats
    noise: Floats | None = None

    @cached_property
    def centre(self) -> float:
        return float(self.values.mean())

    @cached_property
    def unit(self) -> float:
        """Fits are made in this unit, and so do not depend on the user's."""
        return float(self.values.std())

    @property
    def is_noisy(self) -> bool:
        return self.noise is None or bool(self.noise.any())

    @property
    def knows_noise(self) -> bool:
        return self.noise is not None and self.is_noisy

    @cached_property
    def layout(self) -> Layout:
        if not self.tree.height:
            raise InputError("The species are all at distance zero, so there is no branch to evolve on.")
        return lay_out(self.tree, None, light_tips_first(self.tree))

    @cached_property
    def splits(self) -> Ints:
        """The nodes at which lineages part."""
        return np.flatnonzero(self.tree.n_children > 1)

    @cached_property
    def owners(self) -> Ints:
        """The node of the layout at which each contrast is made: one for every child but the last."""
        above = self.layout.parent[:1:-1]
        return np.append(above[1:][above[1:] == above[:-1]], 0)

    @cached_property
    def split_of_contrast(self) -> Ints:
        """The root's own level, which is the last contrast, goes with the first split."""
        number = np.zeros(len(self.layout.parent), np.int64)
        number[self.layout.position[self.splits]] = np.arange(len(self.splits))
        return np.asarray(number[self.owners])

    @cached_property
    def _drift(self) -> tuple[Ints, Floats]:
        tree, is_split = self.tree, self.tree.n_children > 1
        above, distance = walks.bypass(tree.parent, tree.lengths, is_split)
        drift = DRIFT_PER_HEIGHT * distance[self.splits] / tree.height + DRIFT_PER_BRANCH
        return (np.cumsum(is_split) - 1)[above[self.splits]], drift

    def local_scale(self) -> LocalScale:
        return even_scale(*self._drift, np.empty(len(self.splits)))

    @cached_property
    def with_free_noise(self) -> Trait:
        """Tests never take it on trust that there is no noise."""
        return self if self.is_noisy else replace(self, noise=None)

    @cached_property
    def scaled_noise(self) -> Floats:
        """What the noise's share multiplies: the known variances in the trait's `unit`, or ones."""
        return self.noise / self.unit**2 if self.noise is not None else np.ones(self.tree.n_tips)

    def noise_axis(self, known: bool, power: int = 1) -> Axis:
        """The share of a tip's variance that is noise: logarithmic beyond what the shortest branch adds."""
        if not self.is_noisy:
            return FIXED_AT_ZERO
        if known:
            return make_axis(1e-14, 1 - 1e-12, 1e-14, 1e-3, GRID_STEP)
        shortest = (self.tree.lengths[self.tree.tips].min() / self.tree.height) ** power
        return make_axis(0, 1, max(shortest, 1e-9), min(4 / self.tree.n_tips, 0.2), GRID_STEP)

    def on_nodes(self, columns: Floats | None) -> Floats:
        """Rows for the tree's nodes, laid out as the likelihood reads them."""
        laid = np.zeros((len(self.layout.parent), 0 if columns is None else columns.shape[1]))
        if columns is not None:
            laid[self.layout.position] = columns
        return laid


@dataclass(frozen=True, eq=False)
class Structure:
    """A model of the branches, with what it predicts of the tips beyond the root's value.

    Attributes:
        bounds: The range of the model's parameter.
        design: (tips, terms): further predictors.
        optima: Two arrays of (nodes, optima), as `Problem.entering` and `leaving`.
        exposure: (nodes, rates), as in `Problem`.
    """

    model: Model
    bounds: tuple[float, float]
    design: Floats | None = None
    optima: tuple[Floats, Floats] | tuple[None, None] = (None, None)
    exposure: Floats | None = None

    def with_shifts(self, tree: Tree, nodes: list[int]) -> Structure:
        """The optimum moves by an amount of its own at the start of each of these branches."""
        inside = within(tree, nodes)
        return replace(self, optima=(inside, inside))


def within(tree: Tree, nodes: list[int]) -> Floats:
    """(all nodes, these nodes): 1 in each one's clade."""
    every, stems = np.arange(tree.n_nodes)[:, None], np.array(nodes, np.int64)
    return np.asarray((stems <= every) & (every < tree.clade_ends[stems]), float)


class Solution(NamedTuple):
    """The coefficients of the root, the design and the optima, in the trait's `unit`."""

    coefficients: Floats
    covariance: Floats

    @property
    def squared_ratios(self) -> Floats:
        """Each coefficient's Wald statistic."""
        return np.asarray(self.coefficients**2 / self.covariance.diagonal())


class Likelihood(Search):
    """One structure for one trait, in the trait's own `unit`. It holds work space, so threads need their own.

    The local likelihood leaves the size of known noise free, as it does that of every other variance.
    """

    def __init__(self, trait: Trait, structure: Structure, *, reml: bool, local: bool = False) -> None:
        tree, layout, model = trait.tree, trait.layout, structure.model
        if not trait.is_noisy and not model.absorbs_noise:
            require_distinct_tips(tree)
        known = trait.knows_noise and not local
        self.trait, self.structure, self.rule = (
            trait,
            structure,
            Rule(reml, local, BY_NOISE if known else BEST),
        )
        axis = model.axis(*structure.bounds, tree, 2 * GRID_STEP)
        noise_axis = trait.noise_axis(known)
        design = () if structure.design is None else structure.design.T
        values = np.column_stack((np.ones(tree.n_tips), *design, (trait.values - trait.centre) / trait.unit))
        entering, leaving, exposure = map(trait.on_nodes, (*structure.optima, structure.exposure))
        super().__init__(axis, noise_axis, known, tree.n_tips, exposure.shape[1])
        if local:
            self.tolerance = LOCAL_TOLERANCE
        n_nodes, n_columns = len(layout.parent), values.shape[1] + entering.shape[1]
        noise = trait.scaled_noise / trait.scaled_noise.mean() if local else trait.scaled_noise
        scale = trait.local_scale() if local else NO_SCALE
        self.problem = Problem(
            layout, model.process_at(model.brownian_value), model.slot, axis, noise_axis,
            values, noise, entering, leaving, exposure,
            trait.split_of_contrast if local else layout.observed, scale, np.empty(len(scale.parent)),
            np.zeros(n_nodes), np.zeros(n_nodes), np.zeros(n_nodes), np.zeros(n_nodes),
            np.zeros_like(entering), np.zeros((n_nodes, n_columns)),
            np.empty(n_nodes), np.empty((tree.n_tips, n_columns)), np.zeros((n_columns, n_columns)),
            np.full(len(self.box.low), np.nan), np.zeros(6),
        )  # fmt: skip

    def _losses(self, points: Floats) -> Floats:
        return objective.losses((self.problem, self.rule), points)

    def _descend(self, points: Floats, box: Box) -> Floats:
        return objective.descend((self.problem, self.rule), points, *box, self.tolerance)

    @property
    def n_terms(self) -> int:
        return len(self.problem.triangle) - 1

    @property
    def brownian(self) -> float:
        """Where on its axis the model is Brownian motion."""
        return position_of(self.axis, self.structure.model.brownian_value)

    def reach(self, position: float) -> float:
        """The share of the way to an optimum that is covered in the tree's height, at this pull."""
        return -math.expm1(-self.parameter(position) * self.trait.tree.height)

    def rate(self, x: Floats) -> float:
        self.evaluate(x)
        return float(self.problem.state[SCALE] * self.problem.state[RATE])

    def root_inverse(self) -> Floats:
        """The matrix that makes the design and the response orthonormal, at the point evaluated last."""
        return inverse(np.triu(self.problem.triangle))

    def solve(self, x: Floats) -> Solution:
        """With local scales, the covariance allows for each contrast's own."""
        self.evaluate(x)
        problem = self.problem
        root_inverse, overall = self.root_inverse()[:-1, :-1], problem.state[SCALE]
        influence = root_inverse
        if self.rule.local:
            sizes = np.sqrt(1 / problem.scale.weight[problem.split])
            influence = root_inverse @ (problem.whitened[:, :-1] @ root_inverse * sizes[:, None]).T
            overall = problem.squares @ problem.scale.weight / problem.scale.contrasts.sum()
        return Solution(root_inverse @ problem.triangle[:-1, -1], overall * influence @ influence.T)

    def split_squares(self, x: Floats) -> tuple[Floats, Floats]:
        """Each split's squared residual contrasts, up to a factor, and how many of them are free."""
        self.evaluate(x)
        trait, scale = self.trait, self.trait.local_scale()
        problem = self.problem._replace(
            split=trait.split_of_contrast, scale=scale, squares=scale.drift.copy()
        )
        objective.split_squares(problem)
        return problem.squares, scale.contrasts

    def overdispersion(self, x: Floats) -> float:
        """What a local likelihood ratio is divided by: 1 unless contrasts are more uneven than fitted."""
        self.evaluate(x)
        is_free = self.problem.scale.contrasts > FREE
        scale, squares = (
            LocalScale._make(each[is_free] for each in self.problem.scale),
            self.problem.squares[is_free],
        )
        pearson = pearson_dispersion(scale, squares, squares @ scale.weight / scale.contrasts.sum())
        return overdispersion_of(pearson, scale)


NO_SCALE = even_scale(np.empty(0, np.int64), np.empty(0), np.empty(0))
