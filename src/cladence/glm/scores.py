"""Tests and intervals from the estimating equations.

An effect is tested in the fit that lacks it, by the sandwich over branches that `pgls` uses. That needs no
estimate of the effect, so it works as well when the predictors separate the species perfectly.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg

from cladence.base.arrays import Floats
from cladence.engine.parsimony import fewest_changes
from cladence.gaussian.branch_scores import BranchScores
from cladence.gaussian.gls import Gls
from cladence.gaussian.inference import Wald
from cladence.gaussian.reweighting import Weights, counts
from cladence.gaussian.robust import Robust, is_constant
from cladence.gaussian.triangles import inverse, triangle_of
from cladence.glm.equations import SHARES, Equations
from cladence.glm.families import BINOMIAL, POISSON
from cladence.inference.distributions import t_quantile
from cladence.inference.estimates import Estimates

# The squared relative error that the few deep lineages add to an effect, in units of the mean squared
# correlation between species.
DEEP_FOR_ODDS, DEEP_FOR_RATES = 1.5, 1.0
# When states are nearly separated, the variance at the estimate says little of that at the nearer limit. It
# counts there for no more than this many times the variance at zero.
MOST_GROWTH = 4.0
# The level at which an interval's limits are matched exactly.
MATCHED = 0.95
# Below this share of the usual scatter, a fit is as good as exact.
EXACT = 1e-4


def infer(equations: Equations, linear: Floats) -> Wald:
    if not is_constant(equations.data):
        return ScoreTests(equations, linear)
    gls = equations.regression(linear)
    scale = _level_scale(equations, linear, gls)
    return Wald(gls.triangle[:-1, :-1], gls.triangle[:-1, -1], scale, min(gls.df_resid, _most_df(equations)))


def response_changes(equations: Equations) -> int:
    """The fewest changes of a binary response that the tree allows."""
    tree = equations.data.tree
    return int(fewest_changes(tree.parent, tree.tips, equations.data.values[:, -1].astype(np.int64)))


def _most_df(equations: Equations) -> float:
    """A response that changed once has no replicate, however well the predictors vary."""
    return (response_changes(equations) - 1) ** 2 if equations.family is BINOMIAL else np.inf


def _level_scale(equations: Equations, linear: Floats, gls: Gls) -> float:
    """A binary trait's whole variance follows from its mean, however seldom or often it changes."""
    return float(1 / equations.working(linear).variance.mean()) if equations.family is BINOMIAL else gls.scale


class Expansion(Robust):
    """The robust regression of the working response at one linear predictor.

    Local rates are not estimated: they would take weight from the few branches on which a trait changed.
    """

    def __init__(self, equations: Equations, linear: Floats) -> None:
        self.equations, self.linear = equations, linear
        super().__init__(equations.regression(linear))

    def _starting_variance(self) -> tuple[Floats, Floats]:
        return self.gls.variance, np.ones(len(self.gls.variance))

    def _reweigh(self, variance: Floats, score: Callable[[Floats], BranchScores], n_terms: int) -> Weights:
        scores = score(variance)
        return Weights(scores, counts(self.equations.layout, scores, self.equations.added), 1.0)

    @cached_property
    def _least_scale(self) -> float:
        """States that are separated leave residuals smaller than any binary trait can have."""
        if self.equations.family is not BINOMIAL:
            return self.gls.scale
        response, variance = self.equations.working(self.linear)
        pearson = np.mean((response - self.linear) ** 2 * variance)
        return float((self.gls.scale + EXACT / variance.mean()) / min(pearson + EXACT, 1))

    def effect(self, direction: Floats) -> Estimates:
        """One step from this linear predictor, with the variance that it would have were it zero."""
        (found,) = Robust._along(self, direction[None]).each()
        variance = found.se**2 + max(2 * found.skew * found.value, 0)
        # A group that shows no variation by chance would otherwise seem to be known exactly.
        least = self._least_scale * direction @ direction
        if self.equations.family is BINOMIAL:
            # Were the effect zero, what it explains would be scatter too.
            least += (found.value**2 - least) / (self.gls.df_resid + 1)
        return Estimates(found.value, np.fmax(variance, least) ** 0.5, np.nan_to_num(found.df))


class ScoreTests(Expansion):
    """The expansion at the estimate, whose errors are set by the expansions at zero."""

    def _along(self, directions: Floats) -> Estimates:
        value, se, df, _ = Robust._along(self, directions)
        of_level, size = (directions[:, : self.n_constants] ** 2).sum(axis=1), (directions**2).sum(axis=1)
        variance = np.maximum(se**2 - self._scale * of_level, self._least_scale * (size - of_level))
        variance += _level_scale(self.equations, self.linear, self.gls) * of_level
        if self.equations.family is POISSON:
            variance = np.maximum(variance, self._of_small_counts(directions))
        # Log odds are scaled as a whole, level and all.
        se = np.sqrt(variance + self._deep * value**2 * (self.equations.family is BINOMIAL))
        found = np.array([se, np.minimum(df, self._most_df), np.zeros(len(se))])
        for row in np.flatnonzero((of_level <= 1e-18 * size) & (size > 0)):
            found[:, row] = self._matched(value[row], variance[row], self._test(directions[row]))
        return Estimates(value, *found)

    def _of_small_counts(self, directions: Floats) -> Floats:
        """The least variance: a count whose mean is below 1 varies as much as a binary trait, or more."""
        mean = self.equations.working(self.linear).variance
        weights = np.sqrt(mean / np.maximum(1 - mean, EXACT))[:, None]
        root = triangle_of(self.equations.design @ self.root_inverse * weights)
        return np.asarray(((directions @ inverse(root)) ** 2).sum(axis=1))

    def _test(self, direction: Floats) -> Estimates | None:
        null = self._without(direction)
        return None if null is None else null.effect(direction @ self.root @ null.root_inverse)

    def _without(self, direction: Floats) -> Expansion | None:
        """The fit in which this sum of the coordinates is zero."""
        return self._fitted(self.equations.design @ (self.root_inverse @ linalg.null_space(direction[None])))

    def _fitted(self, design: Floats) -> Expansion | None:
        equations = self.equations
        if equations.family is POISSON:
            # What was left out is now residual. Without room for it, the largest counts would take over.
            line = equations.design @ self.gls.coefficients
            room = np.var(line - design @ np.linalg.lstsq(design, line)[0]) / self.gls.scale
            shares = equations.share, equations.lineage_share
            share, of_lineages = (min((each + room) / (1 + room), SHARES[-1]) for each in shares)
            equations = replace(equations, share=share, lineage_share=of_lineages)
        linear = equations.solve(design)
        return None if linear is None else Expansion(equations, linear)

    def _matched(self, value: float, own: float, test: Estimates | None) -> tuple[float, ...]:
        """The se, df and skew of an estimate whose own variance is given, with the score test's verdict."""
        # Both are zero together, where their ratio is lost in rounding.
        ratio = 0.0 if test is None else value / test.value if abs(test.value) > 1e-4 * test.se else 1.0
        if test is None or not ratio > 0:
            return own**0.5, 0.0, 0.0
        df, at_zero, deep = min(test.df, self._most_df), (test.se * ratio) ** 2, self._deep * value**2
        square = float(t_quantile(MATCHED, max(df, 1))) ** 2
        most = MOST_GROWTH * at_zero if self.equations.family is BINOMIAL else own
        near = _at_near_limit(abs(value), at_zero, min(own, most) + deep, square)
        far = _to_far_limit(abs(value), min(at_zero, near), own + deep, square)
        return near**0.5, df, -np.sign(value) * (far**2 / square - near) / (2 * far)

    def _joint_effect(self, before: list[int], own: list[int]) -> Estimates:
        if (null := self._fitted(self.equations.design[:, before])) is None:
            return Estimates(0.0, 1.0, 0.0)
        found = null.effect(null.direction(before, own))
        return found._replace(df=float(min(found.df, self._most_df)))

    def contributions(self, direction: Floats) -> Floats:
        if (null := self._without(direction)) is None:
            return super().contributions(direction)
        return null.contributions(direction @ self.root @ null.root_inverse)

    @cached_property
    def _most_df(self) -> float:
        return _most_df(self.equations)

    @cached_property
    def _deep(self) -> float:
        """The squared relative error that comes of a tree's few deep lineages.

        An odds ratio depends on the variance among them. So does a rate ratio, as far as a count's own
        scatter is inherited, and not Poisson noise or a factor on the mean.
        """
        equations, tree = self.equations, self.equations.data.tree
        shared = (tree.depths / tree.height) ** 2
        pairs = tree.clade_sizes[1:] * (tree.clade_sizes[1:] - 1.0)
        squared = equations.share * pairs @ (shared[1:] - shared[tree.parent[1:]]) / tree.n_tips**2
        if equations.family is BINOMIAL:
            return float(DEEP_FOR_ODDS * squared)
        mean = equations.working(self.linear).variance.mean()
        inherited = max(1 - self.gls.scale * (1 - equations.share) * mean, 0)
        return float(DEEP_FOR_RATES * squared * inherited / max(self.gls.scale * mean, 1) ** 2)


def _at_near_limit(size: float, at_zero: float, at_estimate: float, square: float) -> float:
    """The variance at the limit nearer to zero, if it changes with the square of the true value.

    `square` is that of the quantile. An interval that holds zero keeps the variance there, and so its test.
    """
    growth, spare = at_estimate - at_zero, size**2 - square * at_zero
    if spare <= 0:
        return at_zero
    share = spare / (size**2 + max(size**4 - (size**2 - square * growth) * spare, 0) ** 0.5)
    return float(at_zero + growth * share**2)


def _to_far_limit(size: float, at_zero: float, at_estimate: float, square: float) -> float:
    """The distance to the other limit. Beyond the estimate, the variance grows in a straight line."""
    at_estimate = max(at_estimate, at_zero)
    shift = square * (at_estimate - at_zero) / max(size, at_estimate**0.5)
    return float(shift + (shift**2 + square * at_estimate) ** 0.5)
