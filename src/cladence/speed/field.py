"""Fitting a log rate that itself drifts along the tree, by a variational Gaussian approximation.

Two Gaussian models take turns on the scalar kernel. Given the rates, the trait's passes give a
scoring step for each branch's log rate (see `evidence`). These make working observations of the log
rate, which a second pair of passes smooths over the tree. What a branch adds on its own (see `scatter`)
gives the changes heavy tails during the fit, and joins the log rates at the end.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Bools, Floats, Ints
from cladence.engine.scalar import Downward, Upward, smooth
from cladence.speed.evidence import Evidence, noise_effect, weigh
from cladence.speed.scatter import MOST_SCATTER
from cladence.speed.trait import ScaledTrait

# Priors in standard units: half-Cauchy on the drift's square root, and normal on the trend and on the
# root's log rate. The last matters only where noise could explain all the data.
DRIFT_PRIOR_SCALE, TREND_PRIOR_SD, ROOT_PRIOR_SD = 2.0, 10.0, 3.0
MOST_OFFSET_VARIANCE = 4.0
LOG_DRIFT_RANGE = -14.0, 7.0
MOST_DRIFTS, MOST_SWEEPS, UNDAMPED_SWEEPS = 25, 150, 12
TOLERANCE = 1e-3
# While the drift is far from its optimum, the rest need only settle to this share of the drift's step.
ROUGHLY = 0.05
# The part of a midpoint's uncertainty that a change, which averages several branches, still has. Chosen by
# simulation: at 1, drift passes for scatter. Intervals take all of it, since scatter also passes for drift.
# Many traits need more, or scatter passes for drift.
AVERAGED_UNCERTAINTY, WITH_MANY_TRAITS = 0.5, 0.8


class Field(NamedTuple):
    """A field in standard units; the arrays have one entry per branch, the root's left out."""

    mean: Floats
    variance: Floats
    offset: Floats
    """What the field's uncertainty adds to the log rate that the trait sees."""
    drift: float
    extra_noise: float
    scatter: float = 0.0
    """The variance of the part of a log rate that is the branch's own."""
    trend: float = 0.0
    trend_variance: float = 0.0
    drift_step: float = 0.0
    """The logarithm of the factor by which one fixed-point step would change the drift."""
    settled: bool = True

    def evidence(self, trait: ScaledTrait) -> Evidence:
        return weigh(trait, self.branch_variances(trait), self.extra_noise, self.variance, self.scatter)

    def hidden(self, evidence: Evidence) -> Floats:
        """The field's uncertainty, as it bears on the log scale of the change across each branch."""
        return np.minimum(self.variance, 1.0) * evidence.brownian_share**2

    def branch_variances(self, trait: ScaledTrait) -> Floats:
        variance = trait.lengths.copy()
        variance[1:] *= np.exp(self.mean + self.offset)
        return variance


@dataclass(frozen=True, eq=False)
class Midpoints:
    """The tree on which the log rate lives: the root, every branch's midpoint and every inner node.

    Attributes:
        nodes: Each branch's midpoint. Where the branch is `inner`, its end is the next node.
        times: The midpoints' depths as one column, if the model has a trend; otherwise empty.
    """

    parent: Ints
    lengths: Floats
    nodes: Ints
    inner: Bools
    times: list[Floats]

    @classmethod
    def of(cls, trait: ScaledTrait, trend: bool) -> Midpoints:
        tree, halves = trait.tree, trait.tree.lengths[1:] / (2 * trait.tree.height)
        inner = ~tree.is_tip[1:]
        ends = np.r_[0, np.cumsum(1 + inner)]
        nodes, parent = ends[1:] - inner, np.arange(-1, ends[-1])
        parent[nodes] = ends[tree.parent[1:]]
        parent.flags.writeable = False
        times = [tree.depths[1:] / tree.height - halves] if trend else []
        return cls(parent, np.r_[0.0, np.repeat(halves, 1 + inner)], nodes, inner, times)

    def smooth(self, columns: list[Floats], precision: Floats, drift: float) -> tuple[Upward, Downward]:
        """Smooth values observed at the midpoints; the root's prior is one more observation, of 0."""
        values, noise = np.zeros((len(precision) + 1, len(columns))), np.empty(len(precision) + 1)
        noise[0] = ROOT_PRIOR_SD**2
        for position, column in enumerate(columns):
            values[1:, position] = column
        with np.errstate(divide="ignore", over="ignore"):
            np.reciprocal(precision, out=noise[1:])
        return smooth(self.parent, self.lengths * drift, self._observed, values, noise)

    @cached_property
    def _observed(self) -> Ints:
        observed = np.r_[0, self.nodes]
        observed.flags.writeable = False
        return observed


def fit_field(trait: ScaledTrait, trend: bool) -> Field:
    """The log rates, with each branch's own part, at the most probable log drift and scatter."""
    midpoints, (rate, extra_noise) = Midpoints.of(trait, trend), trait.constant_fit
    zeros = np.zeros(trait.tree.n_nodes - 1)
    field = _find_drift(trait, midpoints, Field(zeros + math.log(rate), zeros, zeros, 1.0, extra_noise))
    evidence = field.evidence(trait)
    widened = field if trait.noise_known else _widened_for_noise(trait, midpoints, field, evidence)
    return widened._replace(
        mean=field.mean + evidence.changes.own_log_rates(evidence.brownian_share),
        variance=widened.variance + evidence.changes.own_variances(field.hidden(evidence)),
    )


def _find_drift(trait: ScaledTrait, midpoints: Midpoints, start: Field) -> Field:
    """A safeguarded secant search for the log drift that is its own update."""
    field = _settle(trait, midpoints, start)
    (low, high), point, step = LOG_DRIFT_RANGE, math.log(start.drift), math.copysign(1.0, field.drift_step)
    for _ in range(MOST_DRIFTS):
        low, high = (point, high) if field.drift_step > 0 else (low, point)
        target = point + step if low < point + step < high else (low + high) / 2
        earlier, field = field, _settle(trait, midpoints, field._replace(drift=math.exp(target)))
        slope, point = (field.drift_step - earlier.drift_step) / (target - point), target
        step = (
            min(max(-field.drift_step / slope, -2.0), 2.0)
            if slope < 0
            else math.copysign(2.0, field.drift_step)
        )
        if min(abs(step), high - low) < 10 * TOLERANCE:
            return field
    return field._replace(settled=False)


def _settle(trait: ScaledTrait, midpoints: Midpoints, field: Field) -> Field:
    """Sweep at one drift until the log rates, the noise and the scatter stop moving."""
    averaged = AVERAGED_UNCERTAINTY + (WITH_MANY_TRAITS - AVERAGED_UNCERTAINTY) * (1 - 1 / trait.dimensions)
    for sweep in range(MOST_SWEEPS):
        evidence = field.evidence(trait)
        updated, pace = _smoothed(midpoints, field, evidence), 1.0 if sweep < UNDAMPED_SWEEPS else 0.5
        move, noise_move = updated.mean - field.mean, max(evidence.noise_step, -field.extra_noise)
        step, error = evidence.changes.scoring_step(averaged * field.hidden(evidence))
        scatter_move = min(max(step, -field.scatter), 1.0, MOST_SCATTER - field.scatter)
        in_errors = max(abs(noise_move) / evidence.noise_error, abs(scatter_move) / error)
        tolerance = max(TOLERANCE, ROUGHLY * abs(updated.drift_step))
        if max(math.sqrt(move @ move / len(move)), in_errors / 10) < tolerance:
            return updated
        field = updated._replace(
            mean=field.mean + pace * np.clip(move, -1, 1),
            offset=field.offset + pace * np.clip(updated.offset - field.offset, -1, 1),
            extra_noise=field.extra_noise + pace * noise_move,
            scatter=field.scatter + pace * scatter_move,
        )
    return field._replace(settled=False)


def _smoothed(midpoints: Midpoints, field: Field, evidence: Evidence) -> Field:
    columns = [field.mean + evidence.steps, *midpoints.times]
    up, down = midpoints.smooth(columns, evidence.precision, field.drift)
    mean, variance, gap = down.mean[midpoints.nodes, 0], down.spread[midpoints.nodes], down.gap[:, 0]
    trend = trend_variance = 0.0
    if midpoints.times:
        on_working, on_times = up.contrasts[:, 1] @ up.contrasts
        trend_variance = 1 / (on_times + TREND_PRIOR_SD**-2)
        trend, unexplained = on_working * trend_variance, midpoints.times[0] - down.mean[midpoints.nodes, 1]
        mean, variance = mean + trend * unexplained, variance + trend_variance * unexplained**2
        gap = gap - trend * down.gap[:, 1]
    squares = gap * gap
    if midpoints.times:
        squares += trend_variance * down.gap[:, 1] ** 2
    # The trait sees a branch's expected precision where there is no noise, its expected variance amid noise.
    offset = np.minimum(variance, MOST_OFFSET_VARIANCE) * (0.5 - evidence.brownian_share)
    drift_step = _drift_step(midpoints, field.drift, evidence, squares, down.gap_variance)
    return field._replace(
        mean=mean,
        variance=variance,
        offset=offset,
        trend=trend,
        trend_variance=trend_variance,
        drift_step=drift_step,
        settled=True,
    )


def _drift_step(
    midpoints: Midpoints, drift: float, evidence: Evidence, squares: Floats, total: Floats
) -> float:
    """Compare the field's squared changes with their degrees of freedom (MacKay's update), prior included."""
    steps = midpoints.lengths * drift
    shares = steps / total
    information = shares / (1 - shares)
    above, below = midpoints.nodes, midpoints.nodes[midpoints.inner] + 1
    information[above] -= steps[above] * evidence.shared_above
    information[below] -= steps[below] * evidence.shared_below[midpoints.inner]
    information = np.maximum(information, 0)
    freedom = (information / (1 + information)).sum()
    return math.log((shares @ (squares / total) + 1) / (freedom + 2 * drift / (drift + DRIFT_PRIOR_SCALE**2)))


def _widened_for_noise(trait: ScaledTrait, midpoints: Midpoints, field: Field, evidence: Evidence) -> Field:
    """Noise can pass for speed near the tips, so treat it as a covariate whose coefficient is uncertain."""
    variance = field.branch_variances(trait)
    mimicked, information = noise_effect(trait, variance, field.extra_noise, evidence)
    up, down = midpoints.smooth([mimicked, *midpoints.times], evidence.precision, field.drift)
    # Noise cannot be much larger than the trait's variance, which is 1.
    priors = [information + 1] + [TREND_PRIOR_SD**-2] * len(midpoints.times)
    covariance = np.linalg.inv(up.contrasts.T @ up.contrasts + np.diag(priors))
    effects = np.column_stack([np.zeros_like(mimicked), *midpoints.times]) - down.mean[midpoints.nodes]
    widened = down.spread[midpoints.nodes] + ((effects @ covariance) * effects).sum(axis=1)
    return field._replace(variance=widened, trend_variance=covariance[1, 1] if midpoints.times else 0.0)
