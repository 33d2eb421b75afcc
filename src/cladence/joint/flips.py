"""One test of many responses that holds when lineages differ in speed, on arrays.

Under the null hypothesis each contrast of the responses could as well have had the other sign. The statistic
is judged against those changes of sign, after each branch has been given the variance that the data show.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from cladence.base.arrays import Floats
from cladence.engine.scalar import observe, smooth, upward
from cladence.gaussian.layout import Layout
from cladence.joint.wide import best_shrinkage, principal_scores

# A branch's variance is pulled towards the model's as if by this many traits, over this many steps.
PRIOR_TRAITS, STEPS = 2.0, 4
# Contrasts stay slightly dependent, which many responses would add up. Set by simulation.
DEPENDENCE = 3.0
# A species whose branch is over this many times too short is lengthened again, by at most this factor.
ODD, MOST_DISCOUNT = 3.0, 6.0
# More columns than this say little more about a branch's variance.
MOST_COLUMNS = 200
# A pass over this many stays in the processor's cache.
COLUMNS_AT_ONCE = 16


class FlipTest(NamedTuple):
    """`comparisons` is the number of equal, independent contrasts that the test rests on."""

    statistic: float
    pvalue: float
    comparisons: float


def contrasts_of(layout: Layout, variance: Floats, columns: Floats) -> tuple[Floats, float]:
    """A row for each species, the last being the root's level, and ln|V|."""
    mean, spread = observe(len(variance), layout.observed, columns, np.zeros(len(columns)))
    spread[0] = 0.0
    up = upward(layout.parent, variance, mean, spread, np.empty(columns.shape))
    return up.contrasts, up.log_det if up.singular < 0 else np.inf


def without(rows: Floats, design: Floats) -> Floats:
    """What least squares on a design leaves of each column."""
    basis = np.linalg.qr(design)[0]
    return np.asarray(rows - np.dot(basis, basis.T @ rows))


def _residuals(layout: Layout, variance: Floats, design: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """At the tips, and as contrasts."""
    rows = contrasts_of(layout, variance, np.hstack((design, columns)))[0]
    terms, rows = rows[:, : design.shape[1]], rows[:, design.shape[1] :]
    basis, triangle = np.linalg.qr(terms)
    explained = basis.T @ rows
    slopes = np.linalg.inv(triangle) @ explained
    return columns - np.dot(design, slopes), rows - np.dot(basis, explained)


def _worth(rows: Floats) -> float:
    """How many independent traits these columns, of unit length, amount to."""
    count, size = rows.shape
    products = rows.T @ rows if size < count else rows @ rows.T
    return float(size**2 / max((products**2).sum() - size * (size - 1) / count, size))


def fitted_variances(layout: Layout, variance: Floats, design: Floats, columns: Floats) -> Floats:
    """Each branch's variance, from the sizes of the changes that the design leaves in the columns."""
    residuals, rows = _residuals(
        layout, variance, design, columns[:, :: -(-columns.shape[1] // MOST_COLUMNS)]
    )
    sizes, nodes, fitted = np.linalg.norm(rows, axis=0), layout.observed, variance.copy()
    worth, parts = _worth(rows / sizes), -(-len(sizes) // COLUMNS_AT_ONCE)
    blocks = [each.copy() for each in np.array_split(residuals / sizes, parts, axis=1)]
    for _ in range(STEPS):
        total, gaps = 0.0, np.zeros(len(fitted))
        for block in blocks:
            up, down = smooth(layout.parent, fitted, nodes, block, np.zeros(len(nodes)))
            total += float(np.vdot(up.contrasts, up.contrasts))
            gaps += np.einsum("ij,ij->i", down.gap, down.gap)
        evidence = worth * np.divide(fitted, down.gap_variance, out=np.zeros(len(fitted)), where=fitted > 0)
        squares = gaps / np.maximum(down.gap_variance, 1e-300) * (len(up.contrasts) / total)
        fitted = (PRIOR_TRAITS * variance + evidence * squares * fitted) / (PRIOR_TRAITS + evidence)
    # An odd species may belong elsewhere, and then repeats the contrasts along the way there.
    oddness = np.divide(fitted[nodes], variance[nodes], out=np.ones(len(nodes)), where=variance[nodes] > 0)
    fitted[nodes] *= np.clip(oddness / ODD, 1, MOST_DISCOUNT)
    return fitted


def _whitened(rows: Floats) -> Floats:
    """The rows in coordinates where the shrunk covariance is the identity. No change of sign alters it."""
    scores = principal_scores(rows)
    share = best_shrinkage(scores)
    return np.asarray(scores / np.sqrt((1 - share) * np.mean(scores**2, axis=0) + share))


def _without_repeats(rows: Floats) -> Floats:
    """A misplaced species makes contrasts that repeat each other, so unusually alike rows count less."""
    sizes = np.linalg.norm(rows, axis=1)
    # A row that the design takes whole, as an intercept takes the root's, has no direction.
    is_left = sizes > 1e-9 * sizes.max()
    unit = rows[is_left] / sizes[is_left, None]
    likeness, discounts = np.einsum("ij,ij->i", unit @ (unit.T @ unit), unit) - 1, np.ones(len(rows))
    discounts[is_left] = np.maximum(likeness / max(np.median(likeness), 1e-9), 1)
    return np.asarray(rows / discounts[:, None])


def flip_test(layout: Layout, variance: Floats, others: Floats, own: Floats, responses: Floats) -> FlipTest:
    """Do the `own` columns of a design add to the `others`?"""
    columns = np.hstack((own, responses))
    variance = fitted_variances(layout, variance, others, columns)
    rows = _residuals(layout, variance, others, columns)[1]
    term = np.linalg.qr(rows[:, : own.shape[1]])[0]
    residuals = _without_repeats(_whitened(rows[:, own.shape[1] :]))
    products = (term[:, :, None] * residuals[:, None]).reshape(len(rows), -1)
    # The other terms take up part of each contrast.
    statistic, own_parts = float((products.sum(axis=0) ** 2).sum()), (products**2).sum(axis=1)
    spread, skew = _moments(products, own_parts)
    comparisons = float(own_parts.sum() ** 2 / (own_parts**2).sum())
    if not spread > 1e-9 * own_parts.sum():
        return FlipTest(0.0, 1.0, comparisons)
    allowance = DEPENDENCE / len(rows) * (responses.shape[1] / 2) ** 0.5
    n_free = len(rows) - others.shape[1]
    excess = (statistic * n_free / (len(rows) - 1) - own_parts.sum()) / spread - allowance
    # A gamma distribution with the same three moments. With few changes, all signs may agree by chance.
    shape = 4 / max(skew, 1e-3) ** 2
    pvalue = special.gammaincc(shape, max(shape + excess * math.sqrt(shape), 0.0))
    return FlipTest(
        statistic / own_parts.sum(), float(max(pvalue, 2 ** (1 - min(comparisons * 3, 1000)))), comparisons
    )


def _moments(products: Floats, own_parts: Floats) -> tuple[float, float]:
    """The deviation and skewness, over all changes of the rows' signs, of their sum's squared length."""
    if products.shape[1] > len(products):
        strengths, axes = np.linalg.eigh(products @ products.T)
        products = axes * np.sqrt(strengths.clip(0))
    gram = products.T @ products
    second = (gram**2).sum() - (own_parts**2).sum()
    third = (
        (gram @ gram * gram).sum()
        - 3 * own_parts @ ((products @ gram) * products).sum(axis=1)
        + 2 * (own_parts**3).sum()
    )
    spread = math.sqrt(max(2 * second, 0.0))
    return spread, float(8 * third / spread**3) if spread else 0.0
