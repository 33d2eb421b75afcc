"""Tests and intervals from the estimating equations.

An effect is tested in the fit that lacks it, by the sandwich over branches that `pgls` uses. That needs no
estimate of the effect, so it works as well when the predictors separate the species perfectly.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg

from cladence.base.arrays import Floats
from cladence.engine.parsimony import fewest_changes
from cladence.gaussian.branch_scores import BranchScores
from cladence.gaussian.inference import Wald
from cladence.gaussian.reweighting import Weights, counts
from cladence.gaussian.robust import Robust, is_constant
from cladence.glm.equations import Equations
from cladence.glm.families import BINOMIAL
from cladence.inference.distributions import t_quantile
from cladence.inference.estimates import Estimates

# The squared relative error that the few deep lineages add to a logistic effect, in units of the mean
# squared correlation between species.
DEEP_ERROR = 1.5
# The level at which an interval's limits are matched exactly.
MATCHED = 0.95


def infer(equations: Equations, linear: Floats) -> Wald:
    if not is_constant(equations.data):
        return ScoreTests(equations, linear)
    gls = equations.regression(linear)
    scale = max(gls.scale, _level_scale(equations, linear))
    return Wald(gls.triangle[:-1, :-1], gls.triangle[:-1, -1], scale, min(gls.df_resid, _most_df(equations)))


def response_changes(equations: Equations) -> int:
    """The fewest changes of a binary response that the tree allows."""
    tree = equations.data.tree
    return int(fewest_changes(tree.parent, tree.tips, equations.data.values[:, -1].astype(np.int64)))


def _most_df(equations: Equations) -> float:
    """A response that changed once has no replicate, however well the predictors vary."""
    return (response_changes(equations) - 1) ** 2 if equations.family is BINOMIAL else np.inf


def _level_scale(equations: Equations, linear: Floats) -> float:
    """A binary trait that seldom changes has small contrasts, and its whole variance all the same."""
    return float(1 / equations.working(linear).variance.mean()) if equations.family is BINOMIAL else 0.0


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
            return self._scale
        response, variance = self.equations.working(self.linear)
        return float(self._scale / min(np.mean((response - self.linear) ** 2 * variance), 1))

    def effect(self, direction: Floats) -> Estimates:
        """One step from this linear predictor, with the variance that it would have were it zero."""
        (found,) = Robust._along(self, direction[None]).each()
        variance = found.se**2 + max(2 * found.skew * found.value, 0)
        # A group that shows no variation by chance would otherwise seem to be known exactly.
        least = self._least_scale * direction @ direction
        return Estimates(found.value, np.fmax(variance, least) ** 0.5, np.nan_to_num(found.df))


class ScoreTests(Expansion):
    """The expansion at the estimate, whose errors are set by the expansions at zero."""

    def _along(self, directions: Floats) -> Estimates:
        value, se, df, skew = Robust._along(self, directions)
        of_level, size = (directions[:, : self.n_constants] ** 2).sum(axis=1), (directions**2).sum(axis=1)
        spare = max(_level_scale(self.equations, self.linear) - self._least_scale, 0)
        variance = np.maximum(se**2, self._least_scale * size + spare * of_level) + self._deep * value**2
        found = np.array([np.sqrt(variance), np.minimum(df, self._most_df), np.zeros(len(skew))])
        for row in np.flatnonzero((of_level <= 1e-18 * size) & (size > 0)):
            found[:, row] = self._matched(value[row], variance[row], self._test(directions[row]))
        return Estimates(value, *found)

    def _test(self, direction: Floats) -> Estimates | None:
        null = self._without(direction)
        return None if null is None else null.effect(direction @ self.root @ null.root_inverse)

    def _without(self, direction: Floats) -> Expansion | None:
        """The fit in which this sum of the coordinates is zero."""
        return self._fitted(self.equations.design @ (self.root_inverse @ linalg.null_space(direction[None])))

    def _fitted(self, design: Floats) -> Expansion | None:
        linear = self.equations.solve(design)
        return None if linear is None else Expansion(self.equations, linear)

    def _matched(self, value: float, at_estimate: float, test: Estimates | None) -> tuple[float, ...]:
        """The se, df and skew under which the test of zero has the score test's verdict.

        The variance is taken to grow with the square of the true value, from that which gives the score
        test's statistic to that at the estimate. Each limit of the interval has the variance that it implies.
        """
        if test is None:
            return at_estimate**0.5, 0.0, 0.0
        # Both are zero together, where their ratio is lost in rounding.
        ratio = value / test.value if abs(test.value) > 1e-4 * test.se else 1.0
        if not ratio > 0:
            return at_estimate**0.5, 0.0, 0.0
        df, size, at_zero = min(test.df, self._most_df), abs(value), (test.se * ratio) ** 2
        square, growth = float(t_quantile(MATCHED, max(df, 1))) ** 2, max(at_estimate - at_zero, 0)
        near = at_zero
        if (spare := size**2 - square * at_zero) > 0:
            limit = spare / (size**2 + np.sqrt(size**4 - (size**2 - square * growth) * spare))
            near += growth * limit**2
        # Beyond the estimate it grows in a straight line, which keeps the far limit finite.
        slope = growth / max(size, at_estimate**0.5)
        far = square * slope + np.sqrt((square * slope) ** 2 + square * (at_zero + growth))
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
        """An odds ratio shrinks with the variance among clades, of which a tree holds few replicates."""
        if self.equations.family is not BINOMIAL:
            return 0.0
        tree = self.equations.data.tree
        shared = (tree.depths / tree.height) ** 2
        pairs = tree.clade_sizes[1:] * (tree.clade_sizes[1:] - 1.0)
        squared = pairs @ (shared[1:] - shared[tree.parent[1:]]) / tree.n_tips**2
        return float(DEEP_ERROR * self.equations.share * squared)
