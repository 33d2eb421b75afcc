"""Tests and intervals that hold when lineages differ in speed, or species are misplaced.

An estimate is a weighted sum of the changes along branches. Its variance is measured from those changes
as they would be were the tested value true, and its degrees of freedom count the branches that it rests on.
docs/methods/regression.md gives the formulas.
"""

from collections.abc import Callable

import numpy as np

from cladence.base.arrays import Floats
from cladence.gaussian.branch_scores import BranchScores
from cladence.gaussian.gls import Data, Gls
from cladence.gaussian.inference import Classical
from cladence.gaussian.reweighting import Weights, reweigh
from cladence.gaussian.triangles import inverse
from cladence.inference.estimates import Estimates

INFERENCES = "robust", "classical"
# The branches times the estimates that are worked on at once.
MOST_CELLS = 4_000_000
# These keep an estimate that rests on one branch finite. It has no test in any case.
MOST_CONCENTRATION, LEAST_DF, LEAST_FREE = 0.9, 0.01, 0.01
# As its slopes' degrees of freedom fall from the second of these to the first, a point on the line moves to
# the model's variance.
FEW = 3, 6


def infer(gls: Gls, inference: str) -> Classical:
    """The named kind of inference. A constant alone is not replicated, and has only the classical kind."""
    return Classical(gls) if inference == "classical" or is_constant(gls.data) else Robust(gls)


def is_constant(data: Data) -> bool:
    """Whether the design is a constant alone."""
    return data.n_terms == 1 and not np.ptp(data.values[:, 0])


class Robust(Classical):
    """Slopes are tested by their replicates. The line's level has none, and keeps the model's variance.

    Attributes:
        swamped: Whether errors could explain all the variation of some predictor.
    """

    def __init__(self, gls: Gls) -> None:
        self.gls, data, layout, errors = gls, gls.data, gls.frame.layout, gls.data.predictor_errors
        change, self.n_constants = constant_first(data.values[:, :-1])
        columns = np.zeros((len(data.values) + 1, data.n_terms + 1))
        np.matmul(data.values, change, out=columns[1:])
        variance, weights = self._starting_variance()
        columns[1:] *= weights[layout.observed, None]

        def score(variance: Floats) -> BranchScores:
            return BranchScores(layout, variance, columns, bool(self.n_constants))

        self.swamped = False
        self._species = layout.position[data.tree.tips]
        self._errors = None if errors is None else errors @ change * weights[self._species, None, None]
        if self._errors is not None:
            variance = self._with_room_for_errors(variance, score(variance))
        n_among = max(data.n_terms - data.n_within - self.n_constants, 1)
        self.scores, self._counted, self._inflation = self._reweigh(variance, score, n_among)
        self.triangle = triangle = self.scores.triangle
        self._sensitivity, shift = self._corrected(self.scores)
        self.root_inverse = change[:-1, :-1] @ inverse(triangle[:-1, :-1])
        self.root = np.asarray(np.linalg.solve(change[:-1, :-1].T, triangle[:-1, :-1].T).T, float)
        self.coordinates = triangle[:-1, -1] + triangle[-1, -1] * shift
        moved = self.scores.predictors @ shift[self.n_constants :]
        self._residuals = triangle[-1, -1] * (self.scores.residuals - moved)
        self._scale = triangle[-1, -1] ** 2 / (len(data.values) - data.n_terms)

    def _starting_variance(self) -> tuple[Floats, Floats]:
        return self.gls.cautious_variance()

    def _reweigh(self, variance: Floats, score: Callable[[Floats], BranchScores], n_terms: int) -> Weights:
        return reweigh(self.gls.data, self.gls.frame.layout, variance, score, n_terms)

    def _corrected(self, scores: BranchScores) -> tuple[Floats, Floats]:
        """Take what errors add to the cross-products out of them (the method of moments).

        Returns the inverse of the predictors' cross-products, and the change in the coordinates.
        """
        n_terms, skip = len(scores.triangle) - 1, self.n_constants
        if self._errors is None:
            return np.eye(n_terms - skip), np.zeros(n_terms)
        scaled = self._errors * np.sqrt(scores.precision[self._species])[:, None, None]
        rows = scaled.reshape(-1, n_terms + 1) @ inverse(scores.triangle)
        added = rows.T @ rows
        shares, axes = np.linalg.eigh(added[:-1, :-1])
        # Where the rest is within chance of nothing, the slope is left as it is, with no bounds.
        n_species = len(self._species)
        is_known = 1 - shares > np.sqrt(2 / n_species)
        self.swamped, factors = not is_known.all(), 1 / np.where(is_known, 1 - shares, 1 / n_species)
        return (axes * factors @ axes.T)[skip:, skip:], -axes * (factors * is_known) @ axes.T @ added[:-1, -1]

    def _with_room_for_errors(self, variance: Floats, scores: BranchScores) -> Floats:
        """Give each species at least the variance that its errors add to its residual."""
        triangle = scores.triangle
        coordinates = triangle[:-1, -1] + triangle[-1, -1] * self._corrected(scores)[1]
        residuals = self._errors @ np.append(-inverse(triangle[:-1, :-1]) @ coordinates, 1)
        added = (residuals**2).sum(axis=1) * (len(self.gls.data.values) / triangle[-1, -1] ** 2)
        variance[self._species] = np.maximum(variance[self._species], added)
        return variance

    def _along(self, directions: Floats) -> Estimates:
        count = -(-len(directions) * len(self._counted) // MOST_CELLS)
        parts = [self._errors_along(part) for part in np.array_split(directions, max(count, 1))]
        return Estimates(directions @ self.coordinates, *np.concatenate(parts, axis=1))

    def _errors_along(self, directions: Floats) -> Floats:
        """Rows of standard errors, degrees of freedom and skews."""
        slopes = directions[:, self.n_constants :]
        of_level = self._scale * (directions[:, : self.n_constants] ** 2).sum(axis=1)
        weights = slopes @ self._sensitivity
        size, norm = (np.maximum((weights * each).sum(axis=1), 1e-300) for each in (slopes, weights))
        influence = weights @ self.scores.predictors.T
        # The other coefficients take up part of each branch's change.
        free = np.maximum(1 - self.scores.leverage + influence**2 / norm[:, None], LEAST_FREE)
        counted, moves = self._counted * influence**2 / free, influence / size[:, None]
        concentration = (counted * moves**2).sum(axis=1)
        scale = self._inflation / (1 - np.minimum(concentration, MOST_CONCENTRATION))
        of_slopes = scale * (counted @ self._residuals**2)
        total = np.where(of_slopes + of_level > 0, of_slopes + of_level, np.nan)
        skew = scale * ((counted * moves) @ self._residuals) * size / (size + of_level / self._scale)
        own_df = np.maximum(1 / np.maximum(concentration, 1 / self.gls.data.values.size) - 1, LEAST_DF)
        # Satterthwaite's rule joins the two parts.
        df = 1 / ((of_slopes / total) ** 2 / own_df + (of_level / total) ** 2 / self.gls.df_resid)
        found = np.array([np.sqrt(total), df, skew])
        # The level of a single clade has no more replicates than that of the whole tree.
        is_level = (own_df < FEW[1]) & (of_level > 1e-12 * self._scale * norm)
        # But the model's variance knows nothing of a slope that errors have left in doubt.
        is_level &= norm <= 2 * size
        if is_level.any():
            usual = Classical(self.gls).combine(directions[is_level] @ self.root)
            own = np.interp(own_df[is_level], FEW, (0, 1))
            se, df, skew = found[:, is_level]
            found[:, is_level] = (
                own * se + (1 - own) * usual.se,
                1 / (own / df + (1 - own) / usual.df),
                own * skew,
            )
        return found

    @property
    def covariance(self) -> Floats:
        skip = self.n_constants
        changes = self.scores.predictors @ self._sensitivity * self._residuals[:, None]
        middle = np.eye(len(self.root)) * self._scale
        middle[skip:, skip:] = changes.T @ (changes * self._counted[:, None])
        sandwich = self.root_inverse @ middle @ self.root_inverse.T
        scales = self.coefficients.se / np.sqrt(sandwich.diagonal())
        return np.asarray(sandwich * np.outer(scales, scales))

    def contributions(self, direction: Floats) -> Floats:
        """What each branch of the layout adds to a sum of the coordinates, apart from the overall level."""
        slopes = direction[self.n_constants :]
        weights = slopes @ self._sensitivity
        influence = self.scores.predictors @ weights
        explained = influence * (slopes @ self.coordinates[self.n_constants :]) / (weights @ slopes)
        return np.asarray(self.scores.share * influence * (self._residuals + explained))


def constant_first(design: Floats) -> tuple[Floats, int]:
    """A change of columns that puts the constant first, and 1; or none and 0, if the design lacks one."""
    change = np.eye(design.shape[1] + 1)
    if not np.ptp(design[:, 0]):
        return change, 1
    mixture = np.linalg.lstsq(design, np.ones(len(design)))[0]
    if not np.allclose(design @ mixture, 1, rtol=1e-9):
        return change, 0
    replaced = int((np.abs(mixture) * np.abs(design).max(axis=0)).argmax())
    return np.column_stack((np.append(mixture, 0), np.delete(change, replaced, axis=1))), 1
