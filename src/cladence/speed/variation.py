"""Two tests on the sizes of the contrasts of the constant-rate fit.

At a constant rate the contrasts are independent and standard normal. Uneven rates give them heavy
tails; inherited rates make large ones cluster on the tree.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.engine.scalar import observe, upward
from cladence.inference.distributions import chi2_tail
from cladence.speed.residuals import Residuals, residuals, typical_square
from cladence.speed.trait import ScaledTrait
from cladence.tree import Tree

VARIATION, INHERITANCE = "Do rates vary at all?", "Do fast lineages beget fast lineages?"
SIGNS = (
    "a few changes are far larger than the rest",
    "the size of changes trends through time",
    "some clades change faster than others",
)
FEWEST_CONTRASTS = 3.5
STUDENT_FREEDOMS = 1.5, 2.5, 4.0, 6.0, 10.0, 16.0, 30.0, 60.0, 150.0, 500.0
# A contrast c has size c² / (c² + SATURATION), so that no single jump can pass for a fast clade.
SATURATION = 2.0
# For the inheritance of several traits' speed. Chosen by simulation, on misplaced species and uneven noise.
MOST_DISCOUNT, HALF_DISCOUNT_AT = 3.0, 25.0
LOG_CLUSTERING = np.arange(-9.0, 4.5, 1.0)


@dataclass(frozen=True)
class RateTest:
    """A test's question, its likelihood-ratio statistic, its p-value, and the strongest of its `SIGNS`."""

    question: str
    statistic: float
    pvalue: float
    sign: str = field(default="", repr=False)


def rate_tests(trait: ScaledTrait) -> tuple[RateTest, RateTest]:
    """Whether rates vary at all, and whether they are inherited."""
    tree = trait.tree.simplified()
    plain = residuals(trait, tree)
    if plain.weights.sum() < FEWEST_CONTRASTS:
        return RateTest(VARIATION, 0.0, 1.0), RateTest(INHERITANCE, 0.0, 1.0)
    guarded = residuals(trait, tree, guard_at=plain.typical_square())
    inherited = _inheritance(trait, tree, guarded)
    columns = _size_columns(tree, plain)[:, :2]
    if trait.is_joint:
        # Noise points in more directions than evolution does, which would bias any size but the square.
        columns[:, 0] = _per_node(tree, plain, plain.squares)
    tails = trait.directions.unevenness() if trait.is_joint else _heavy_tails(plain.squares, plain.weights)
    variation = _variation(tails, *_patterns(tree, columns, *_counted(tree, plain)))
    # Rates that do not vary cannot be inherited, so the second test is never surer than the first.
    p_inherited = max(chi2_tail(inherited, 1) / 2 if inherited > 1e-9 else 1.0, variation.pvalue)
    return variation, RateTest(INHERITANCE, inherited, p_inherited)


def _inheritance(trait: ScaledTrait, tree: Tree, found: Residuals) -> float:
    """Many traits measure sizes so well that the few contrasts near one odd species would pass for a clade.

    So their sizes are ranked, and the statistic is discounted.
    """
    columns, discount = _size_columns(tree, found), 1.0
    if trait.is_joint:
        columns[:, 0] = pd.Series(columns[:, 0].round(9)).rank(pct=True)
        discount += MOST_DISCOUNT * trait.dimensions / (trait.dimensions + HALF_DISCOUNT_AT)
    return _patterns(tree, columns, *_counted(tree, found))[1] / discount


def leftover_variation(tree: Tree, nodes: Ints, squares: Floats) -> RateTest:
    """The first test, on one squared contrast at each of some nodes, as another model leaves them."""
    if len(nodes) < FEWEST_CONTRASTS:
        return RateTest(VARIATION, 0.0, 1.0)
    ones = np.ones(len(nodes))
    sizes = squares / (squares + SATURATION * typical_square(squares, ones))
    columns = np.column_stack([sizes, tree.depths[nodes] / tree.height])
    return _variation(_heavy_tails(squares, ones), *_patterns(tree, columns, nodes, ones))


def _variation(*signs: float) -> RateTest:
    """One free parameter (the trend) and two on a boundary make a mixture of chi-squares."""
    total = sum(signs)
    pvalue = (chi2_tail(total, 1) + 2 * chi2_tail(total, 2) + chi2_tail(total, 3)) / 4
    return RateTest(VARIATION, total, pvalue, SIGNS[int(np.argmax(signs))])


def _counted(tree: Tree, found: Residuals) -> tuple[Ints, Floats]:
    """A polytomy counts for less than its contrasts, since one outlier there moves them all."""
    return found.nodes, np.sqrt(tree.n_children[found.nodes] - 1)


def _heavy_tails(squares: Floats, weights: Floats) -> float:
    """The likelihood-ratio statistic of Student's t against the normal."""
    weights, count = weights / weights.sum(), weights.sum()
    squares, scale, best = squares / (weights @ squares), 1.0, 0.0
    for freedom in reversed(STUDENT_FREEDOMS):
        for _ in range(4):
            em_weights = weights / (freedom * scale + squares)
            scale = em_weights @ squares / em_weights.sum()
        constant = (
            math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * scale / 2) / 2
        )
        best = max(best, 2 * constant + 1 - (freedom + 1) * (weights @ np.log1p(squares / (freedom * scale))))
    return float(count * best)


def _patterns(tree: Tree, columns: Floats, nodes: Ints, counts: Floats) -> tuple[float, float]:
    """Likelihood-ratio statistics for a trend in the first column, and for its phylogenetic signal
    (Pagel's λ, in effect) once the other columns are allowed for."""
    basis, has_trend = _independent_columns(columns, counts)
    if len(nodes) < basis.shape[1] + 3 or not np.ptp(columns[:, 0]) > 1e-9:
        return 0.0, 0.0
    lengths = tree.lengths / tree.height
    fits = [_gram(tree, lengths * ratio, nodes, basis, counts) for ratio in [0.0, *np.exp(LOG_CLUSTERING)]]
    grams, log_dets = map(np.array, zip(*fits, strict=True))
    design = np.linalg.slogdet(grams[:, 1:, 1:])[1]
    log_squares = np.maximum(np.linalg.slogdet(grams)[1] - design, -25)
    # Only depth is integrated out, as in REML: the other covariates are themselves made from the trait.
    freedom = len(nodes) - 1 - has_trend
    deviances = log_dets + freedom * log_squares
    if has_trend:
        deviances += np.log(grams[:, 1, 1])
    explained = grams[0, 0, 1] ** 2 / (grams[0, 0, 0] * grams[0, 1, 1]) if has_trend else 0.0
    signal = float(deviances[0] - deviances.min()) * (len(nodes) - basis.shape[1]) / freedom
    return -(len(nodes) - 2.5) * math.log(max(1 - explained, 1e-12)), signal


def _per_node(tree: Tree, found: Residuals, values: Floats) -> Floats:
    """The mean over each node's contrasts."""
    sums = np.bincount(tree.parent[1:], found.weights * values)[found.nodes]
    return np.asarray(sums / (tree.n_children[found.nodes] - 1))


def _size_columns(tree: Tree, found: Residuals) -> Floats:
    """Each node's contrast size, its depth, and what else predicts it if branch rates are independent."""
    nodes, per_node = found.nodes, partial(_per_node, tree, found)
    sizes = per_node(found.squares / (found.squares + SATURATION * found.typical_square()))
    centred = np.zeros(tree.n_nodes)
    centred[nodes] = sizes - sizes.mean()
    # A fast branch also swells the contrast above it, and a contrast over many branches is less extreme.
    from_below = per_node((1 - found.own_shares) * centred[1:])
    concentration, span = per_node(found.weights * found.own_shares**2), per_node(np.log(found.variances))
    return np.column_stack([sizes, tree.depths[nodes] / tree.height, from_below, concentration, span])


def _independent_columns(columns: Floats, weights: Floats) -> tuple[Floats, bool]:
    """The sizes, then the covariates that add something, made orthonormal; and whether depth is one."""
    centred = columns - np.average(columns, axis=0, weights=weights)
    kept: list[Floats] = []
    has_trend = False
    for position, column in enumerate(centred.T[1:]):
        for earlier in kept:
            column = column - earlier * ((weights * earlier) @ column)
        norm = math.sqrt(weights @ column**2)
        if norm > 1e-3 * math.sqrt(weights.sum()):
            kept.append(column / norm)
            has_trend |= position == 0
    return np.column_stack([centred[:, 0], *kept]), has_trend


def _gram(tree: Tree, steps: Floats, nodes: Ints, columns: Floats, counts: Floats) -> tuple[Floats, float]:
    mean, spread = observe(tree.n_nodes, nodes, columns, 1 / counts)
    up = upward(tree.parent, steps, mean, spread, np.empty_like(columns))
    return up.contrasts.T @ up.contrasts, up.log_det
