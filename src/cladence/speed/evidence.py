"""What a trait says about each branch's log rate, as Gaussian observations that can be smoothed.

The information matrix of the log rates is dense. Its row sums are exact for changes that neighbours
share, and its sum across each point of the tree says how much they overstate for changes that stop
there. Both follow from the scalar kernel's variances, and from how those grow with the rates.
"""

import math
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.speed.scatter import Changes
from cladence.speed.trait import ScaledTrait

NUDGE = 1e-4
# The part of a branch's uncertainty taken to be shared with its neighbours. Chosen by simulation: amid
# noise, 0 overestimates the rates and 1 underestimates them.
SHARED_UNCERTAINTY = 0.5
# The variance on either side of a branch is taken to come from three equal branches.
SIDE_BRANCHES = 3


class Evidence(NamedTuple):
    """The arrays have one entry per branch, the root's left out."""

    steps: Floats
    """The scoring step in the branch's log rate, from its own data."""
    precision: Floats
    """The precision of that step."""
    brownian_share: Floats
    """The part of the variance across the branch that is not tip noise."""
    shared_above: Floats
    """The information shared between the two sides of the branch's upper half."""
    shared_below: Floats
    changes: Changes
    noise_step: float
    noise_error: float
    """Roughly the standard error of the noise, were the rates known."""


def weigh(
    trait: ScaledTrait, variance: Floats, extra_noise: float, log_spread: Floats, scatter: float
) -> Evidence:
    """The evidence, at this variance along each branch, whose logarithm has the variance `log_spread`."""
    now, nudged = trait.passes(variance, extra_noise), trait.passes(variance * (1 + NUDGE), extra_noise)
    total, own = now.gap_variance[1:], variance[1:]
    brownian = (nudged.gap_variance[1:] - total) / NUDGE
    inside = (nudged.clade_spread[1:] - now.clade_spread[1:]) / NUDGE
    outside, per_square = np.maximum(brownian - inside - own, 0), 1 / (total * total)
    concentration = (own * own + (inside * inside + outside * outside) / SIDE_BRANCHES) * per_square
    changes = Changes.of(now.squares[1:], own / total, concentration, scatter, trait.dimensions)
    squares, scale = changes.squares, changes.dimensions / 2 * changes.efficiency * per_square
    share = np.clip(brownian / total, 1e-6, 1)
    # Observed and expected curvature are averaged; either alone makes the sweeps oscillate.
    curvature = share * (changes.efficiency + squares * changes.damping) / 2
    # Second-order terms of the scores' expectations; without them noise is mistaken for speed.
    excess = share * (1 - share) * np.minimum(log_spread, 1.0) * SHARED_UNCERTAINTY
    return Evidence(
        (squares - 1 - excess) / curvature,
        changes.leverage * curvature * (changes.dimensions / 2),
        share,
        (inside + own) * outside * scale,
        inside * (outside + own) * scale,
        changes,
        *_noise_step(trait, total, squares, excess),
    )


def _noise_step(trait: ScaledTrait, total: Floats, squares: Floats, excess: Floats) -> tuple[float, float]:
    tips = trait.tree.tips - 1
    precision, squares = 1 / total[tips], squares[tips]
    step = precision @ (squares - 1 + excess[tips]) / (precision**2 @ (1 + squares))
    return 0.0 if trait.noise_known else float(step), 1 / math.sqrt(trait.dimensions * precision @ precision)


def noise_effect(
    trait: ScaledTrait, variance: Floats, extra_noise: float, evidence: Evidence
) -> tuple[Floats, float]:
    """The rise in each log rate that a unit of noise mimics, and the information on noise beyond that."""
    total = trait.passes(variance, extra_noise).gap_variance
    growth = (trait.passes(variance, extra_noise + evidence.noise_error).gap_variance - total) / total
    growth /= evidence.noise_error
    mimicked = growth[1:] / evidence.brownian_share
    per_branch, tips = growth / total * (evidence.changes.dimensions / 2), trait.tree.tips
    return mimicked, max(per_branch[tips].sum() - (per_branch * variance)[1:] @ mimicked, 0.0)
