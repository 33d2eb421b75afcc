"""Whether two discrete traits differ between the same sister clades, and in the same direction.

A state's share of a clade is estimated as for independent contrasts, but with branches of equal length: a
change of state is one change, however short its branch. The variance is measured from the comparisons
themselves, so it needs no model of the rates. docs/methods/categories.md gives the formulas.
"""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.engine.scalar import observe, upward
from cladence.tree import Tree

# A species' own branch is longer, which leaves room for misrecorded states and fast traits.
TIP_LENGTH = 1.5
# The residual degrees of freedom for each effective comparison.
FREEDOM = 4.0
ROWS_AT_ONCE = 50_000


class SisterTest(NamedTuple):
    """The outcome for traits of k and l states.

    Attributes:
        correlation: Of the traits' differences. It has a sign only if both have two states, and is then
            that of their last states.
        by_state: (k, l): the correlation for each pair of states.
        comparisons: The number of equal and independent comparisons that the evidence is worth.
    """

    pvalue: float
    correlation: float
    by_state: Floats
    comparisons: float


def sister_test(tree: Tree, first: Floats, second: Floats) -> SisterTest:
    """Each trait has a row for each tip, with 1 in the states that it may be in."""
    from scipy.special import fdtrc

    columns = np.hstack([trait / trait.sum(axis=1, keepdims=True) for trait in (first, second)])
    differences, share = _differences(tree.simplified(), columns)
    x, y = np.hsplit(differences, [first.shape[1]])
    within_x, products, within_y = (a.T @ (b * share[:, None]) for a, b in ((x, x), (x, y), (y, y)))
    sizes = (x**2).sum(axis=1) * (y**2).sum(axis=1)
    total, observed = float(share @ sizes), float((products**2).sum())
    scales = np.sqrt(np.outer(within_x.diagonal(), within_y.diagonal()))
    if total < 1e-18:
        return SisterTest(1.0, 0.0, np.zeros_like(products), 0.0)
    comparisons = total**2 / float(share @ sizes**2)
    pvalue = fdtrc(total**2 / _squared_variance(x, y, share), FREEDOM * comparisons, observed / total)
    by_state = np.divide(products, scales, out=np.zeros_like(products), where=scales > 0)
    size = np.sqrt(observed / (np.linalg.norm(within_x) * np.linalg.norm(within_y)))
    return SisterTest(
        float(pvalue), float(by_state[1, 1] if by_state.size == 4 else size), by_state, comparisons
    )


def _differences(tree: Tree, columns: Floats) -> tuple[Floats, Floats]:
    """How each clade differs from its sisters, in standard units, and its share of a comparison.

    Two sisters have opposite differences, and shares that add up to 1. A polytomy's order plays no part.
    """
    lengths, parent = np.where(tree.is_tip, TIP_LENGTH, 1.0), tree.parent[1:]
    depths = tree.depths[tree.tips, None] / tree.height
    mean, spread = observe(tree.n_nodes, tree.tips, np.hstack((depths, columns)), np.zeros(tree.n_tips))
    upward(tree.parent, lengths, mean, spread, np.empty((tree.n_tips, mean.shape[1])))
    weight = 1 / (spread + lengths)[1:]
    share = 1 - weight / np.bincount(parent, weight)[parent]
    differences = (mean[1:] - mean[parent]) * np.sqrt(weight / share)[:, None]
    ages, differences = differences[:, 0], differences[:, 1:]
    if not tree.is_ultrametric:
        # Beside a fossil, a later sister has had longer to gain both traits.
        differences = differences - np.outer(ages, (ages * share) @ differences / (share @ ages**2))
    return differences, share


def _squared_variance(x: Floats, y: Floats, share: Floats) -> float:
    """The summed squares of the covariance matrix of the products, for Satterthwaite's degrees of freedom."""
    variance = np.zeros((x.shape[1] * y.shape[1],) * 2)
    for start in range(0, len(x), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        products = (x[rows, :, None] * y[rows, None, :]).reshape(-1, len(variance))
        variance += products.T @ (products * share[rows, None])
    return float((variance**2).sum())
