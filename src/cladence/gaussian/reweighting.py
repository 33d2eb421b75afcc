"""The branch variances under which a robust regression is solved.

They only weigh the evidence; the errors are measured from the data. Good weights give power, and keep the
branches nearly independent. docs/methods/regression.md gives the formulas and what each constant does.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Bools, Floats
from cladence.engine.scalar import smooth
from cladence.gaussian.branch_scores import BranchScores
from cladence.gaussian.gls import Data
from cladence.gaussian.layout import Layout

# The drifts of the log rate over the tree's height that are averaged, and their prior weights.
DRIFTS, PRIOR = np.array([0.0, 0.5, 1.5, 4.0]), np.array([2.0, 1.0, 1.0, 1.0])
# The log of a branch's size has about this precision, once small sizes are raised by this share of the usual.
SIZE_PRECISION, SIZE_FLOOR = 0.9, 0.1
# Each parameter of the local rates shrinks the residuals by about this share of an observation.
SHRINKAGE = 0.4
# A branch is lengthened if its leverage in one predictor is over this many times the mean, in this many
# half steps. For several predictors the limit lies as many standard deviations above the mean.
MOST_LEVERAGE, STEPS = 6.0, 3
# A species counts twice once that has added one part in this many to the variance of its difference.
TWICE_FROM = 6.0
# A column with no more values than this is taken to code a factor.
MOST_LEVELS = 12
# A factor's leverage is spread as if over this many more contrasts, so that no one of few changes dominates.
SPARE_CONTRASTS = 40


class Weights(NamedTuple):
    """The scores under the final variances.

    Attributes:
        counted: The weight of each branch in an estimate's variance.
        inflation: The factor that makes up for fitting the local rates to the same residuals.
    """

    scores: BranchScores
    counted: Floats
    inflation: float


def reweigh(
    data: Data, layout: Layout, variance: Floats, score: Callable[[Floats], BranchScores], n_terms: int
) -> Weights:
    """Lengthen the branches of fast clades, and then those on which the first `n_terms` predictors jump."""
    is_species = layout.tip_depths > 0
    n_contrasts, is_branch = int(is_species.sum()) - 1, is_species | (layout.lengths > 0)
    log_rates, n_fitted = _local_rates(layout, score(variance), n_terms, n_contrasts, is_branch)
    variance = variance * np.exp(log_rates * is_branch)
    added = lengthening(data, layout, variance, score, n_terms)
    scores, inflation = score(variance + added), (1 - SHRINKAGE * n_fitted / n_contrasts) ** -2
    return Weights(scores, counts(layout, scores, added), inflation)


def lengthening(
    data: Data, layout: Layout, variance: Floats, score: Callable[[Floats], BranchScores], n_terms: int
) -> Floats:
    """The variance to add to each branch, so that no jump in a predictor has much leverage."""
    is_branch = (layout.tip_depths > 0) | (layout.lengths > 0)
    added, most = np.zeros(len(variance)), np.ones(len(variance))
    most[layout.position] = _usual_leverage(data, n_terms) * (1 + (MOST_LEVERAGE - 1) / n_terms**0.5)
    for _ in range(STEPS):
        scores = score(variance + added)
        excess = scores.leverage_of(n_terms) / most - 1
        change = np.divide(excess, scores.precision, out=-added, where=scores.precision > 0)
        added += np.maximum(change, -added) * is_branch / 2
    return added


def counts(layout: Layout, scores: BranchScores, added: Floats) -> Floats:
    """Two species that have changed places look like two pieces of evidence, and are one."""
    again = np.minimum(TWICE_FROM * added * scores.precision, scores.share) * (layout.tip_depths > 0)
    return np.asarray(scores.share + again)


def _usual_leverage(data: Data, n_terms: int) -> Floats:
    """For each node of the tree. A factor's leverage falls on the few clades in which it varies."""
    tree, values = data.tree, data.values[:, : data.n_terms - data.n_within]
    if data.row_tips is not None:
        values = np.column_stack(
            [np.bincount(data.row_tips, each) / np.bincount(data.row_tips) for each in values.T]
        )
    n_contrasts = tree.n_tips - 1
    # A glance at the first rows rules most columns out without sorting them.
    counts = [
        len(np.unique(each if len(set(each[:50].tolist())) <= MOST_LEVELS else each[:50]))
        for each in values.T
    ]
    # A small group's slope has few values too, unless the group is the reference level.
    kinds = zip(counts, data.names, strict=False)
    discrete = values[:, [1 < count <= MOST_LEVELS and name not in data.products for count, name in kinds]]
    if not discrete.size:
        return np.full(tree.n_nodes, n_terms / n_contrasts)
    varies = tree.clade_varies(discrete)
    n_carrying = min((tree.n_children[varies] - 1).sum() + SPARE_CONTRASTS, n_contrasts)
    # Without an intercept, a factor's columns may add up to the constant.
    n_discrete = discrete.shape[1] - (n_terms < values.shape[1] and counts[0] > 1)
    extra = min(n_discrete, n_terms) * (1 / n_carrying - 1 / n_contrasts)
    return np.asarray(n_terms / n_contrasts + extra * varies[tree.parent])


def _local_rates(
    layout: Layout, scores: BranchScores, n_terms: int, n_contrasts: int, is_branch: Bools
) -> tuple[Floats, float]:
    """Each branch's log rate, from the changes around it; and how many parameters that amounts to."""
    share, parent = scores.share * is_branch, np.maximum(layout.parent, 0)
    weights = np.bincount(parent, share)
    nodes = np.flatnonzero(weights > 1e-9)
    if len(nodes) < 2:
        return np.zeros(len(parent)), 0.0
    # Traits tend to be fast in the same clades, and the predictors say so without touching the residuals.
    n_residuals = len(layout.observed) - len(scores.triangle) + 1
    sizes = scores.leverage_of(n_terms) * (n_contrasts / n_terms)
    sizes += scores.residuals**2 * n_residuals / np.maximum(1 - scores.leverage, 0.1)
    usual = np.exp(share @ np.log(sizes + 1e-9) / share.sum())
    logs = np.bincount(parent, share * np.log(sizes / usual + SIZE_FLOOR))[nodes] / weights[nodes]
    noise, lengths = 1 / (SIZE_PRECISION * weights[nodes]), layout.lengths / layout.height
    fits = [smooth(layout.parent, drift * lengths, nodes, logs[:, None].copy(), noise) for drift in DRIFTS]
    deviances = np.array([up.log_det + (up.contrasts**2).sum() for up, _ in fits])
    chances = PRIOR * np.exp((deviances.min() - deviances) / 2)
    chances /= chances.sum()
    at_nodes = chances @ [down.mean[:, 0] for _, down in fits] - fits[0][1].mean[0, 0]
    n_fitted = chances @ [(down.spread[nodes] / noise).sum() for _, down in fits] - 1
    return (at_nodes + at_nodes[parent]) / 2, float(n_fitted)
