"""Generalised least squares on a tree, from arrays that are already matched to its tips."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed
from cladence.engine.axis import FIXED_AT_ZERO, Axis, position_of, value_at
from cladence.engine.singular import require_distinct_tips
from cladence.formulas import INTERCEPT
from cladence.gaussian import likelihood
from cladence.gaussian.layout import Layout, alphabetical, lay_out, light_tips_first, ranks
from cladence.gaussian.likelihood import ESTIMATED, GIVEN, NO_ERROR, Problem, log_weight
from cladence.gaussian.settings import Settings
from cladence.gaussian.triangles import inverse, require_full_rank, triangle_of
from cladence.inference.distributions import normal_quantile
from cladence.inference.profiles import profile_limit
from cladence.models.process import PULL
from cladence.tree import Tree

CURVE_POINTS = 80
# A profile that has risen this far past the cut-off does not dip below it again.
LOOK_PAST = 30.0


@dataclass(frozen=True, eq=False)
class Data:
    """Observations on a tree without single-child nodes.

    Attributes:
        values: (observations, terms + 1): the design, then the response.
        names: The name of each of those columns.
        row_tips: Each observation's tip, unless there is one per tip, in order.
        errors: Each observation's error variance, if known.
        n_within: How many of the design's last columns vary only within species.
        predictor_errors: (species, sources, terms + 1): the sd that each source of error adds to each column.
        products: The names of the columns in which a number multiplies another variable.
    """

    tree: Tree
    values: Floats
    names: Sequence[str]
    row_tips: Ints | None = None
    errors: Floats | None = None
    n_within: int = 0
    predictor_errors: Floats | None = None
    products: frozenset[str] = frozenset()

    @property
    def n_terms(self) -> int:
        return len(self.names) - 1

    @cached_property
    def n_species(self) -> int:
        return (
            len(self.values) if self.row_tips is None else int(np.count_nonzero(np.bincount(self.row_tips)))
        )

    def with_response(self, response: Floats) -> Data:
        return replace(self, values=np.column_stack((self.values[:, :-1], response)))


@dataclass(frozen=True, eq=False)
class Frame:
    """All that a fit needs from the tree and the settings, shared by fits to the same species."""

    settings: Settings
    layout: Layout
    axis: Axis

    def by(self, method: str) -> Frame:
        return replace(self, settings=replace(self.settings, method=method))


@dataclass(frozen=True, eq=False)
class Gls:
    """A fitted regression. The weighted observations have covariance `scale` · V, V from `variance`.

    Attributes:
        position: Where the parameter lies on the frame's axis.
        flat: Whether the parameter makes no difference to the likelihood.
        triangle: R with RᵀR = [X y]ᵀV⁻¹[X y].
        variance: Each branch's variance in the frame's layout, measurement error included.
    """

    data: Data
    frame: Frame
    position: float
    flat: bool
    llf: float
    triangle: Floats
    scale: float
    sigma2: float
    sigma2_error: float
    variance: Floats
    weights: Floats

    @property
    def parameter(self) -> float:
        return value_at(self.frame.axis, self.position)

    @property
    def df_resid(self) -> int:
        """Individuals add nothing: it is species that test a difference between species."""
        return self.data.n_species - self.data.n_terms + self.data.n_within

    @property
    def n_parameters(self) -> int:
        return self.data.n_terms + 1 + (self.frame.axis.points > 1) + self.frame.settings.estimate_error

    @property
    def unbiased_scale(self) -> float:
        """`scale` corrected, under ML, for the coefficients that were estimated."""
        ml = self.frame.settings.method == "ML"
        return self.scale * self.data.n_species / self.df_resid if ml else self.scale

    @cached_property
    def root_inverse(self) -> Floats:
        """A with AAᵀ = (XᵀV⁻¹X)⁻¹."""
        return inverse(self.triangle[:-1, :-1])

    @cached_property
    def coefficients(self) -> Floats:
        return self.root_inverse @ self.triangle[:-1, -1]

    @cached_property
    def standard_errors(self) -> Floats:
        return np.sqrt(self.unbiased_scale * (self.root_inverse**2).sum(axis=1))

    @property
    def covariance(self) -> Floats:
        return self.unbiased_scale * self.root_inverse @ self.root_inverse.T

    @property
    def residuals(self) -> Floats:
        return self.data.values[:, -1] - self.data.values[:, :-1] @ self.coefficients

    def weights_at(self, depths: Floats) -> Floats:
        """The weights of observations made at these depths."""
        strength = self.parameter if self.frame.settings.model.has_pull else 0.0
        return np.exp(log_weight(strength, depths, self.frame.layout.height))

    def cautious_variance(self) -> tuple[Floats, Floats]:
        """Each node's variance and weight, one standard error from REML's towards Brownian motion.

        Too little resemblance makes a test too bold, and too much only costs it a little power.
        """
        frame = self.frame.by("REML")
        problem = _pose(self.data, frame)[0]
        position, error_position, _ = likelihood.optimise(problem)
        lowest = likelihood.evaluate(position, error_position, problem)
        if frame.axis.points > 1:
            brownian = position_of(frame.axis, frame.settings.model.brownian_value)
            position = profile_limit(
                lambda at: likelihood.profile(at, problem) - lowest, position, brownian, 1, 0.5
            )
            likelihood.evaluate(position, None, problem)
        elif problem.error == ESTIMATED:
            at_error = partial(likelihood.evaluate, position, problem=problem)
            at_error(profile_limit(lambda at: at_error(at) - lowest, error_position, 0.0, 1, 0.5))
        pull = problem.process[PULL]
        return problem.variance, np.exp(log_weight(pull, frame.layout.depths, frame.layout.height))

    def _statistic(self, reml_from: float = np.inf) -> Callable[[float], float]:
        """The likelihood-ratio statistic against each position on the parameter's axis.

        ML underrates the resemblance of few species, so from a position on, REML's counts if it is smaller.
        """
        problem = _pose(self.data, self.frame)[0]
        lowest = likelihood.profile(self.position, problem)
        if reml_from == np.inf or problem.reml:
            return lambda position: likelihood.profile(position, problem) - lowest
        own, other = self._statistic(), fit_in_frame(self.data, self.frame.by("REML"))._statistic()
        return lambda position: (
            min(own(position), other(position)) if position >= reml_from else own(position)
        )

    def profile(self, positions: Iterable[float], reml_from: float = np.inf) -> Floats:
        """The log-likelihood at these positions on the parameter's axis, less its maximum."""
        return -np.array(list(map(self._statistic(reml_from), positions))) / 2

    def profile_curve(self, reml_from: float = np.inf) -> pd.Series:
        """The likelihood-ratio statistic over the parameter's whole range."""
        positions = np.sort([*np.linspace(0, self.frame.axis.span, CURVE_POINTS), self.position])
        values = [value_at(self.frame.axis, position) for position in positions]
        return pd.Series(-2 * self.profile(positions, reml_from), values, name="statistic")

    def interval(self, level: float, reml_from: float = np.inf) -> tuple[float, float]:
        """The outermost parameter values that a likelihood-ratio test does not reject."""
        axis, statistic, cutoff = self.frame.axis, self._statistic(reml_from), normal_quantile(level) ** 2
        step = axis.span / (axis.points - 1)
        low, high = (
            profile_limit(statistic, self.position, end, cutoff, step, longest_step=step, look_past=LOOK_PAST)
            for end in (0.0, axis.span)
        )
        return value_at(axis, low), value_at(axis, high)


def simple_data(tree: Tree, response: tuple[str, Floats], *predictors: tuple[str, Floats]) -> Data:
    """An intercept and named predictors, without a formula."""
    names, columns = zip((INTERCEPT, np.ones(tree.n_tips)), *predictors, response, strict=True)
    return Data(tree, np.column_stack(columns), names)


def fit_lambda(tree: Tree, response: tuple[str, Floats], *predictors: tuple[str, Floats]) -> Gls:
    """The λ model by maximum likelihood, for named values in the order of the tips."""
    return fit_gls(simple_data(tree, response, *predictors), Settings())


def make_frame(data: Data, settings: Settings, tip_rank: Ints | None = None) -> Frame:
    tree = data.tree
    depths = tree.depths[tree.tips]
    noisy = settings.estimate_error or data.errors is not None
    if not noisy and data.n_species == tree.n_tips:
        require_distinct_tips(tree)
    if not depths.all() and (not depths.any() or settings.model.absorbs_noise):
        raise _at_the_root(tree)
    if settings.model.has_pull:
        tip_rank = light_tips_first(tree, tip_rank)
    return Frame(settings, lay_out(tree, data.row_tips, tip_rank), settings.parameter_axis(tree))


def fit_gls(data: Data, settings: Settings) -> Gls:
    return fit_in_frame(data, make_frame(data, settings))


def fit_in_frame(data: Data, frame: Frame) -> Gls:
    """Find the best covariance, then solve by QR, which keeps more digits than the search needs."""
    require_enough_species(data.names[: data.n_terms - data.n_within], data.n_species)
    problem, basis = _pose(data, frame)
    position, error_position, flat = likelihood.optimise(problem)
    rate, noise, log_det = problem.state[:3].tolist()
    if not np.isfinite(log_det) or (problem.error == ESTIMATED and 0 < error_position < 1):
        _require_invertible(data, problem)
    n_rows, triangle = len(data.values), triangle_of(problem.whitened) @ basis
    if problem.error == GIVEN:
        # The search measured variances in units of the response's residual sum of squares.
        scale = basis[-1, -1] ** 2
        deviance = likelihood.deviance_of(
            triangle / scale**0.5, log_det + n_rows * np.log(scale), n_rows, problem.reml, False
        )
    else:
        scale = triangle[-1, -1] ** 2 / (n_rows - data.n_terms * problem.reml)
        deviance = likelihood.deviance_of(triangle, log_det, n_rows, problem.reml, True)
    variances = float(scale), float(scale * rate), float(scale * noise)
    return Gls(
        data, frame, position, flat, -deviance / 2, triangle, *variances, problem.variance, problem.weights
    )


def in_name_order(gls: Gls) -> Gls:
    """The same fit with sisters merged alphabetically, whatever their order in the tree's file."""
    tip_rank = ranks(alphabetical(gls.data.tree))
    return fit_in_frame(gls.data, make_frame(gls.data, gls.frame.settings, tip_rank))


def require_enough_species(terms: Sequence[str], n_species: int) -> None:
    if len(terms) >= n_species:
        raise InputError(
            f"There are more terms than the species can support: {len(terms):,} coefficients "
            f"({listed(terms)}) need at least {len(terms) + 1:,} species, and there are {n_species:,}."
        )


def _pose(data: Data, frame: Frame) -> tuple[Problem, Floats]:
    """The problem in orthonormal columns, which frees the search from units and offsets, and their basis."""
    basis, settings = triangle_of(data.values), frame.settings
    require_full_rank(basis, data.names)
    error = GIVEN if data.errors is not None else ESTIMATED if settings.estimate_error else NO_ERROR
    given = np.empty(0) if data.errors is None else data.errors / basis[-1, -1] ** 2
    axes = frame.axis, settings.error_axis(len(data.values)) if error else FIXED_AT_ZERO
    values, reml = data.values @ inverse(basis), settings.method == "REML"
    return likelihood.make_problem(frame.layout, settings.model, error, reml, axes, values, given), basis


def _require_invertible(data: Data, problem: Problem) -> None:
    """Name the cause of a covariance that is singular, or that the search drove towards it."""
    if data.n_species < len(data.values):
        raise InputError(
            f"{data.names[-1]} does not vary within species, beyond what the predictors explain. "
            "Give one row for each species."
        )
    require_distinct_tips(data.tree)
    if not data.tree.depths[data.tree.tips].all():
        raise _at_the_root(data.tree)
    if not np.isfinite(problem.state[likelihood.LOG_DET]):
        raise InputError("The covariance is singular at this value of the model's parameter.")


def _at_the_root(tree: Tree) -> InputError:
    names = tree.tip_index[tree.depths[tree.tips] == 0]
    return InputError(
        f"The covariance is singular: {listed(names)} at distance zero from the root cannot vary. "
        "Drop such a tip, or give its branch a length."
    )
