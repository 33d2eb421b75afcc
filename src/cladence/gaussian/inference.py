"""Tests and intervals for a regression's coefficients, if the model's covariance is right."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from cladence.base.arrays import Floats
from cladence.gaussian.gls import Gls
from cladence.gaussian.triangles import inverse
from cladence.inference.estimates import Estimates

Nested = Mapping[str, tuple[list[int], list[int]]]
"""For each term, the columns of the terms that do not contain it, and then its own."""


def is_coefficient(before: list[int], own: list[int], n_columns: int) -> bool:
    """Whether a term's test is just that of its one coefficient."""
    return len(own) == 1 and len(before) == n_columns - 1


class TermTest(NamedTuple):
    df: int
    df_resid: float
    F: float
    pvalue: float


class Wald:
    """The t and F tests of coefficients whose `coordinates` are independent, and of variance `scale`.

    Attributes:
        root: The triangular matrix that takes coefficients to coordinates.
    """

    def __init__(self, root: Floats, coordinates: Floats, scale: float, df: float) -> None:
        self.root, self.root_inverse, self.coordinates = root, inverse(root), coordinates
        self.scale, self.df = scale, df

    @cached_property
    def coefficients(self) -> Estimates:
        return self._along(self.root_inverse)

    @property
    def covariance(self) -> Floats:
        return self.scale * self.root_inverse @ self.root_inverse.T

    def combine(self, weights: Floats) -> Estimates:
        """Weighted sums of the coefficients, one for each row of weights."""
        return self._along(weights @ self.root_inverse)

    def test_terms(self, nested: Nested) -> dict[str, TermTest]:
        return {name: self._test_term(before, own) for name, (before, own) in nested.items()}

    def direction(self, before: list[int], own: list[int]) -> Floats:
        """The direction, in the coordinates, of the effect of some columns when they are added to others."""
        if is_coefficient(before, own, len(self.root)):
            return np.asarray(self.root_inverse[own[0]])
        basis = np.linalg.qr(self.root[:, [*before, *own]])[0][:, len(before) :]
        sizes = self.coordinates @ basis
        return np.asarray(basis @ sizes if sizes.any() else basis[:, 0])

    def _test_term(self, before: list[int], own: list[int]) -> TermTest:
        if is_coefficient(before, own, len(self.root)):
            effect = self.coefficients.each()[own[0]]
        else:
            effect = self._joint_effect(before, own)
        statistic = float(effect.t()) ** 2 / len(own)
        return TermTest(
            len(own), effect.df, statistic, float(special.fdtrc(len(own), max(effect.df, 1), statistic))
        )

    def _joint_effect(self, before: list[int], own: list[int]) -> Estimates:
        return self._along(self.direction(before, own)[None]).each()[0]

    def _along(self, directions: Floats) -> Estimates:
        """Weighted sums of the coordinates. One whose weights are all zero has no error, and so no test."""
        variances = self.scale * (directions**2).sum(axis=1)
        se = np.sqrt(np.where(variances > 0, variances, np.nan))
        return Estimates(directions @ self.coordinates, se, self.df)


class Classical(Wald):
    """The tests of generalised least squares, which take the model's parameter as known.

    Attributes:
        triangle: R with RᵀR = [X y]ᵀV⁻¹[X y], for the covariance V by which the species are weighted.
    """

    def __init__(self, gls: Gls) -> None:
        super().__init__(gls.triangle[:-1, :-1], gls.triangle[:-1, -1], gls.unbiased_scale, gls.df_resid)
        self.gls, self.triangle = gls, gls.triangle
