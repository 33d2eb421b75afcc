"""What each branch, taken alone, says about a regression's columns."""

from functools import cached_property

import numpy as np

from cladence.base.arrays import Floats
from cladence.engine.scalar import smooth
from cladence.gaussian.layout import Layout
from cladence.gaussian.triangles import inverse, triangle_of

# A branch that the constant leaves less than this share of its information cannot be told from it.
CONFOUNDED = 1e-9


class BranchScores:
    """For each branch, the difference between its clade and the rest of the tree, in standard units.

    The columns are made orthonormal under the covariance, so the last is the residual. Unlike contrasts,
    these differences do not depend on the order in which a polytomy's children are joined.

    Attributes:
        triangle: R with RᵀR = columnsᵀV⁻¹columns.
        predictors: (nodes, terms): the differences in the predictors. A constant is left out, and free.
        residuals: Those in the residual.
        precision: The inverse of each difference's variance, before standardising.
        share: The part of that variance which is the branch's own. Weighted by it, sums of products of
            differences are the usual ones: 1 for a column with itself, and 0 with another.
    """

    def __init__(self, layout: Layout, variance: Floats, columns: Floats, has_constant: bool) -> None:
        """`columns` has a row of zeros for the origin, then the observations. Any constant is first."""
        nodes = np.concatenate(([0], layout.observed))
        up, down = smooth(layout.parent, variance, nodes, columns, np.zeros(len(nodes)))
        self.triangle = triangle_of(up.contrasts)
        # Discrete data can be fitted exactly, and the other columns still need the inverse.
        self.triangle[-1, -1] = self.triangle[-1, -1] or 1e-100
        gaps, spread = down.gap @ inverse(self.triangle), down.gap_variance
        precision = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)
        free = 1 - gaps[:, 0] ** 2 * precision if has_constant else np.ones(len(spread))
        is_free = free > CONFOUNDED
        scale = np.sqrt(np.divide(precision, free, out=np.zeros(len(spread)), where=is_free))
        self.predictors = gaps[:, int(has_constant) : -1] * scale[:, None]
        self.residuals = gaps[:, -1] * scale
        self.precision = precision * free * is_free
        self.share = variance * self.precision

    @cached_property
    def leverage(self) -> Floats:
        """How much of a jump on each branch the coefficients would absorb."""
        return self.leverage_of(self.predictors.shape[1])

    def leverage_of(self, n_terms: int) -> Floats:
        first = self.predictors[:, :n_terms]
        return np.asarray(np.einsum("ij,ij->i", first, first))
