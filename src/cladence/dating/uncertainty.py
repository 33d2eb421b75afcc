"""The distribution of each age, and draws of all together."""

import numpy as np
from scipy.special import betaincinv, ndtr

from cladence.base.arrays import Floats
from cladence.dating.bounds import truncated_normal
from cladence.dating.clock import TREND, Clock
from cladence.dating.gaussian import Workspace
from cladence.dating.model import Model, Terms
from cladence.dating.passes import AGE, CHANGES, DURATION, RATE_STEP
from cladence.dating.speciation import widening_at
from cladence.tree import walks

# The prior deviations of the independent and the inherited variance, and of the sampling variance's factor.
PRIOR_DEVIATIONS = np.array([0.5, 1.0, 1.0])
# An age without a maximum is given one this many of its heights away, which makes its beta a gamma.
FAR = 1e3
LEAST_SHAPE = 0.8


def bounded_ages(model: Model) -> Floats:
    """The fitted ages, with fixed ones exact and none past a limit."""
    floors, ceilings = model.bounds.floors, model.bounds.ceilings
    margin = 1e-6 * np.minimum(ceilings - floors, model.ages - model.bounds.tips)
    wanted = np.clip(model.ages, floors + margin, ceilings - margin)
    return model.ordered(floors, wanted, 0.5)


class Posterior:
    """The Gaussian approximation, widened by the doubt in the clock, and bent to fit between the bounds.

    Each age has a beta distribution between its limits, with the approximation's mean and variance.
    """

    def __init__(self, model: Model, ages: Floats) -> None:
        self._model, self._ages = model, ages
        space = Workspace(len(ages))
        clock, self._responses = _doubt_in_clock(model, space)
        self._gaussian = model.gaussian(model.terms(clock), space, for_intervals=True)
        spread = self._gaussian.covariances()
        variances = np.array([spread.age, spread.duration]) + (self._responses**2).sum(axis=0)
        floors, ceilings = model.bounds.floors, model.bounds.ceilings
        self._free = free = ~model.tree.is_tip & (floors < ceilings)
        self._age_sd, self._duration_sd = np.sqrt(np.maximum(variances, 1e-24))
        heights = (ages - floors)[free]
        self._ranges = np.minimum((ceilings - floors)[free], FAR * heights)
        share = heights / self._ranges
        total = (
            share * (1 - share) * (self._ranges / (self._age_sd[free] * widening_at(model.imbalance))) ** 2
            - 1
        )
        total = np.maximum(total, LEAST_SHAPE / np.minimum(share, 1 - share))
        self._shapes = share * total, (1 - share) * total

    @property
    def root_deviation(self) -> float:
        return float(self._age_sd[0])

    def quantiles(self, chance: float | Floats) -> Floats:
        """The age that each node is below with this chance: one for all, or one for each free node."""
        ages = self._ages.copy()
        ages[self._free] = self._model.bounds.floors[self._free] + self._ranges * betaincinv(
            *self._shapes, chance
        )
        return ages

    def draw(self, rng: np.random.Generator) -> Floats:
        """Ages that are correlated as the Gaussian's are, each with its own distribution."""
        changes = self._gaussian.draw(rng)[[AGE, DURATION]]
        changes += np.tensordot(rng.standard_normal(len(self._responses)), self._responses, 1)
        wanted = self.quantiles(ndtr(np.clip((changes[0] / self._age_sd)[self._free], -4.5, 4.5)))
        # A Gaussian duration can be negative; the least allowed is a log-normal one of the same rank.
        spread = np.sqrt(np.log1p(self._duration_sd**2))
        kept = np.exp(spread * (np.minimum(changes[1] / self._duration_sd, 0) - spread / 2))
        return self._model.ordered(self._model.bounds.floors, wanted, kept / 2)


def _doubt_in_clock(model: Model, space: Workspace) -> tuple[Clock, Floats]:
    """The clock's posterior mean, and how ages and log durations follow four independent errors in it.

    The covariance of its three variances comes from their average information (Gilmour et al. 1995). Their
    mean is above an estimate that lies near zero. The fourth error is that of the trend.
    """
    terms = model.terms(model.clock)
    gaussian, weights = model.gaussian(terms, space, for_intervals=True), terms.evidence.weight
    variates = _working_variates(model, terms)
    fitted, responses = np.empty_like(variates), np.empty((4, 2, len(weights)))
    for which, variate in enumerate(variates):
        forces = np.zeros((6, len(weights)))
        forces[CHANGES] = gaussian.weights[CHANGES] * variate
        changes = gaussian.solve(forces)
        fitted[which], responses[which] = changes[CHANGES], changes[[AGE, DURATION]]
    information = (variates * gaussian.weights[CHANGES]) @ (variates - fitted).T / 2
    covariance = np.linalg.inv(information + np.diag(PRIOR_DEVIATIONS**-2))
    errors = np.sqrt(np.diag(covariance))
    means, variances = truncated_normal(
        np.array(model.clock[:2]), errors[:2], np.zeros(2), np.full(2, np.inf)
    )
    root = np.linalg.cholesky(covariance) * np.r_[np.sqrt(variances) / errors[:2], 1][:, None]
    responses[:3] = np.tensordot(root.T, responses[:3], 1)
    forces = np.zeros((6, len(weights)))
    forces[RATE_STEP, 1:] = TREND
    responses[3] = gaussian.solve(forces)[[AGE, DURATION]]
    return Clock(means[0], means[1], model.clock.sites), responses


def _working_variates(model: Model, terms: Terms) -> Floats:
    """What each variance's effects add to the log lengths, per unit of that variance."""
    evidence, pair = terms.evidence, model.pair
    scores = evidence.score.copy()
    scores[pair] /= evidence.shares
    steps = np.r_[0, (model.rate_steps - TREND * terms.drift)[1:]] / model.clock.inherited
    inherited = walks.path_sums(model.tree.parent, steps) - steps / 2
    inherited[pair] = evidence.shares @ inherited[pair]
    return np.array([scores, inherited, scores / evidence.counts])
