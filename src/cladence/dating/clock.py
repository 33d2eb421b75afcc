"""The relaxed clock. A branch's substitutions are Poisson, at a log rate that is Brownian on the tree plus a
normal term of the branch's own."""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints

# Per unit of its variance, the Brownian log rate has a trend of 0 if the typical rate stays level, and of
# -1/2 if the mean does. Lengths cannot tell these apart, so the trend is uncertain by as much as this.
TREND = -0.25
LEAST_VARIANCE, MOST_INDEPENDENT, MOST_INHERITED = 1e-6, 4.0, 10.0


class Clock(NamedTuple):
    """How far a tree's lengths stray from a strict clock.

    Attributes:
        independent: The variance of a branch's own term in the log rate.
        inherited: The variance that the log rate gains from the root to the youngest tip.
        sites: The number of sites that would give the lengths' sampling error.
    """

    independent: float
    inherited: float
    sites: float

    def rescaled(self, factors: Floats, site_limits: tuple[float, float]) -> "Clock":
        """With the three variances multiplied by these factors."""
        return Clock(
            float(np.clip(self.independent * factors[0], LEAST_VARIANCE, MOST_INDEPENDENT)),
            float(np.clip(self.inherited * factors[1], LEAST_VARIANCE, MOST_INHERITED)),
            float(np.clip(self.sites / factors[2], *site_limits)),
        )


class Evidence(NamedTuple):
    """What each branch's length says of the log of its expected substitutions, its own term integrated out.

    Attributes:
        counts: The expected substitutions, with the branch's own term.
        medians: The same without that term.
        own: That term's variance.
        shares: How the root's branches share their total. They also share its score and its weight.
    """

    score: Floats
    weight: Floats
    observed: Floats
    counts: Floats
    own: Floats
    medians: Floats
    shares: Floats

    def log_likelihoods(self) -> Floats:
        """Of each branch, but for a term that depends on its length alone."""
        poisson = self.observed * np.log(self.counts) - self.counts
        own_term = np.log(self.counts / self.medians) ** 2 / self.own + np.log1p(self.own * self.counts)
        return poisson - own_term / 2


def weigh(observed: Floats, medians: Floats, own: Floats, pair: Ints) -> Evidence:
    """The evidence in the `observed` substitutions, of which the root's `pair` have only their sum known.

    All three arrays are changed.
    """
    shares = medians[pair] / medians[pair].sum()
    observed[pair], medians[pair], own[pair] = (
        observed[pair].sum(),
        medians[pair].sum(),
        own[pair] @ shares**2,
    )
    counts = _fitted_counts(observed, medians, own)
    score, weight = observed - counts, counts / (1 + own * counts)
    score[pair] *= shares
    weight[pair] *= shares
    score[0] = weight[0] = 0.0
    return Evidence(score, weight, observed, counts, own, medians, shares)


def _fitted_counts(observed: Floats, medians: Floats, own: Floats) -> Floats:
    """The mean of the Poisson rate under the best normal approximation to the branch's own term.

    With w = own · count, its equation is w + ln w = x, which two Newton steps solve from softplus(x).
    """
    x = np.log(own * medians) + own * observed
    x += own / (2 + 2 * _softplus(x))
    w = _softplus(x)
    for _ in range(2):
        w *= (1 + x - np.log(w)) / (1 + w)
    return w / own


def _softplus(x: Floats) -> Floats:
    return np.maximum(x, np.log1p(np.exp(np.minimum(x, 30))))
