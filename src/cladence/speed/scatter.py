"""The part of each branch's log rate that is its own, and is not passed on.

The change that the data show across a branch mixes several branches' rates. If each has its own normal log
rate of variance `scatter`, the mixture's logarithm has a variance of about `scatter` times the sum of the
squared shares. The change is then nearly Student's t, whose scores and moments have closed forms.
For several traits it is the multivariate t, in as many dimensions as they amount to.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats

# The prior on the scatter is exponential with this mean, and ends at MOST_SCATTER.
PRIOR_MEAN, MOST_SCATTER = 8.0, 9.0
# Keeps the degrees of freedom finite, and their score clear of rounding error.
LEAST_LOG_VARIANCE = 1e-4
# Few species cannot rule scatter out, so intervals take the top of its 99% interval, in standard errors.
UPPER_LIMIT = 2.58
# A change counts as no more traits than this. Sharper ones make the fit follow each branch by a huge drift.
MOST_DIMENSIONS = 12.0


class Changes(NamedTuple):
    """The standardised changes across branches, as Student's t; the arrays have one entry per branch."""

    scatter: float
    dimensions: float
    blur: float
    """The sampling variance of a log size that `MOST_DIMENSIONS` assumes, and the data do not have."""
    leverage: Floats
    """The branch's own share in the variance of the change, which is also its worth in contrasts."""
    concentration: Floats
    """The sum of the squared shares of all branches."""
    tail: Floats
    """One over the degrees of freedom."""
    efficiency: Floats
    """The information on the rate, as a share of a normal change's."""
    damping: Floats
    """One over 1 + |t|² / degrees of freedom."""
    squares: Floats
    """What takes the place of the squared change in the score of the rate. Its mean is 1."""

    @classmethod
    def of(
        cls, squares: Floats, leverage: Floats, concentration: Floats, scatter: float, n_traits: float
    ) -> Changes:
        dimensions = min(n_traits, MOST_DIMENSIONS)
        log_variance = concentration * scatter + LEAST_LOG_VARIANCE
        tail = log_variance / (2 + log_variance)
        # With Student's scale this far below the rate, tails and rate are estimated apart.
        widening = 1 + dimensions * tail
        student = squares * widening ** (2 / dimensions)
        damping = 1 / (1 + dimensions * tail * student)
        efficiency, squares = 1 / (widening + 2 * tail), widening * student * damping
        blur = 2 / dimensions - 2 / n_traits
        return cls(scatter, dimensions, blur, leverage, concentration, tail, efficiency, damping, squares)

    def tail_scores(self) -> Floats:
        """The slope of each log density in `tail`. For one trait, a series stands for the gamma functions."""
        tail, squares, size = self.tail, self.squares, self.dimensions
        shape = (np.log(self.damping) / tail + size * squares) / (-2 * tail)
        gammas = (tail * tail - 2) / 8 if size == 1 else (size * tail - self._usual_surprise()) / tail**2 / 2
        return shape - size * (squares - 1) / (1 + size * tail) + gammas

    def _usual_surprise(self) -> Floats:
        """The expectation of minus the logarithm of `damping`."""
        if self.dimensions == 1:
            return self.tail * (1 + self.tail / 2)
        from scipy.special import digamma

        return np.asarray(digamma((1 / self.tail + self.dimensions) / 2) - digamma(0.5 / self.tail))

    def scoring_step(self, hidden: Floats) -> tuple[float, float]:
        """The step towards the most probable scatter, and the scatter's standard error.

        `hidden` is the uncertainty in each change's log scale. Fitting that scale thins the tails.
        """
        tail, size = self.tail, self.dimensions
        at_normal, further = size * (size + 2) / 2, (size - 1) * tail
        scores = self.tail_scores() + at_normal / 2 * (hidden + self.blur) * self.efficiency / (1 + further)
        slopes = self.concentration * (1 - tail) ** 2 / 2
        weights = self.leverage * slopes
        # Close to Fisher's information on `tail`, down to 2 degrees of freedom.
        on_tail = at_normal / (1 + 2.5 * tail + further * (2 + size * tail / (1 + tail / 2)))
        information = float(weights @ (slopes * on_tail)) + PRIOR_MEAN**-2
        return (float(weights @ scores) - 1 / PRIOR_MEAN) / information, information**-0.5

    def own_log_rates(self, brownian_share: Floats) -> Floats:
        """How far each branch's expected log rate lies from the log scale of the changes around it."""
        tail, size = self.tail, self.dimensions
        surprise = -np.log(self.damping) - self._usual_surprise()
        own = self.leverage * self.scatter * (1 - tail) / (2 * tail) * surprise
        # A mixture of rates exceeds their median, and the fitted scale exceeds the typical mixture.
        mixing = (1 - self.concentration / brownian_share**2) * self.scatter / 2
        excess = mixing + (2 / size * np.log1p(size * tail) - tail) / brownian_share
        return own - np.average(excess, weights=self.leverage * brownian_share)

    def own_variances(self, hidden: Floats) -> Floats:
        """What the data leave open of each branch's own log rate, if the scatter is at its upper limit."""
        step, error = self.scoring_step(hidden)
        most = min(max(self.scatter + step + UPPER_LIMIT * error, self.scatter), MOST_SCATTER)
        return most * (1 - self.leverage**2 * most / (2 / self.dimensions + self.concentration * most))
