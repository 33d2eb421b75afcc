"""Fitting ages and rates together.

Each round makes a Gaussian approximation around the present guess, and takes its Newton step. The joint mode
would give no time to a branch without substitutions. So each branch is also pushed to be longer, by its
leverage on the ages, which moves the solution to near the posterior mean (Wallace & Freeman 1987).
"""

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.dating import speciation
from cladence.dating.bounds import Bounds, Constraints
from cladence.dating.clock import TREND, Clock, Evidence, weigh
from cladence.dating.gaussian import Covariances, Gaussian, Workspace
from cladence.dating.passes import AGE, CHANGES, DURATION, RATE_STEP, SPLIT_STEP, SPLITS, Shape, in_order
from cladence.dating.start import guess_sites, starting_ages
from cladence.tree import Tree, walks

FEWEST_ROUNDS, MOST_ROUNDS = 5, 100
# The typical step of an age, in its own standard deviations, at which the fit has settled.
TOLERANCE = 0.02
LEAST_LEVERAGE = 0.02
# A fit has run away when a branch is this short, as a share of the root's age.
COLLAPSED = 1e-12
# How many times the sampling variance of lengths may exceed that of their first guess or given sites.
MOST_OVERDISPERSION = 10
# Keeps steps finite when nothing sets the scale. It is the precision of the root's log age, with no pull.
SCALE_PRECISION = 0.01
# The effective parameters that a variance must explain to be kept, and how much its steps are lengthened.
PARSIMONY, OVERRELAXATION = 0.5, 1.6


class Terms(NamedTuple):
    """The model around one guess, by branch.

    Attributes:
        drift: The variance of the inherited log rate's step.
        splits: The expected number of splits along the branch.
        sampling: The rate at which lineages end in dated tips.
    """

    durations: Floats
    drift: Floats
    evidence: Evidence
    splits: Floats
    sampling: Floats | float


class Model:
    """The state of a fit, which `settle` improves in place. Ages count from the youngest tip."""

    def __init__(self, tree: Tree, bounds: Bounds, n_sites: float | None, clock: Clock | None = None) -> None:
        self.tree, self.bounds = tree, bounds
        self._above, self._inner = np.maximum(tree.parent, 0), ~tree.is_tip
        # Where a root lies along its branch is never known from substitutions.
        self.pair = np.flatnonzero(tree.parent == 0)[: 2 if tree.n_children[0] == 2 else 1]
        first_sites, most_sites = (n_sites, n_sites) if n_sites else guess_sites(tree)
        self._site_limits = first_sites / MOST_OVERDISPERSION, most_sites
        self.clock = clock or Clock(0.1, 0.2, first_sites)
        self.ages = starting_ages(tree, bounds, self.clock.sites)
        self.constraints = Constraints(bounds, self.ages)
        self.rate_steps, self.split_steps = np.zeros((2, tree.n_nodes))
        time = self.durations()[1:].sum()
        self.rate_steps[0], self.split_steps[0] = np.log(
            [tree.lengths.sum() / time, self._inner.sum() / time]
        )
        # Dated tips make ladders too, but they also hold the ages in place.
        self.imbalance = 1.0 if bounds.tips.any() else speciation.imbalance(tree)
        self.split_drift = speciation.drift_at(self.imbalance)
        self.leverages = np.r_[0, np.full(tree.n_nodes - 1, 0.5)]

    def durations(self) -> Floats:
        """The root's is a placeholder."""
        durations = self.ages[self._above] - self.ages
        durations[0] = self.ages[0]
        return durations

    def terms(self, clock: Clock) -> Terms:
        tree, durations = self.tree, self.durations()
        drift = clock.inherited / self.ages[0] * durations
        log_rates = walks.path_sums(tree.parent, self.rate_steps) - self.rate_steps / 2
        log_rates[0] = self.rate_steps[0]
        # A Brownian path's mean also strays from the mean of its ends.
        own = clock.independent + drift / 12
        evidence = weigh(
            clock.sites * tree.lengths, clock.sites * durations * np.exp(log_rates), own, self.pair
        )
        clade_rates = np.exp(walks.path_sums(tree.parent, self.split_steps))[self._above]
        clade_rates[0] = 0.0
        grid = speciation.AgeGrid(tree, self.ages)
        times = grid.splitting_time(clade_rates)
        splits = clade_rates * np.maximum(times[self._above] - times, 0)
        return Terms(durations, drift, evidence, splits, grid.sampling_rate())

    def gaussian(self, terms: Terms, space: Workspace, for_intervals: bool = False) -> Gaussian:
        evidence, weights = terms.evidence, space.weights
        weights[AGE, 0] = 0.0
        # A branch that its neighbours squeeze is stiffer than its expected substitutions imply.
        squeeze = np.maximum(evidence.score + self.leverages - terms.splits, 0)
        weights[CHANGES], weights[RATE_STEP, 1:] = evidence.weight + squeeze / 2, 1 / terms.drift[1:]
        if for_intervals:
            weights[SPLITS], weights[SPLIT_STEP, 1:] = self.leverages, 1 / speciation.INTERVAL_DRIFT
        else:
            # The larger of the prior's curvatures, in the duration and in the rate, never overshoots.
            weights[SPLITS] = np.maximum(self.leverages, terms.splits)
            weights[SPLIT_STEP, 1:] = 1 / self.split_drift
        weights[AGE, self.bounds.nodes] = self.constraints.precisions
        weights[AGE, 0] += SCALE_PRECISION / self.ages[0] ** 2
        shape = Shape(self.tree.levels, self.tree.is_tip, terms.durations)
        return Gaussian(shape, space, self.pair, evidence.shares)

    def _forces(self, terms: Terms, space: Workspace) -> Floats:
        forces, nodes = space.forces, self.bounds.nodes
        forces[DURATION] = forces[:, 0] = 0.0
        forces[CHANGES], forces[SPLITS] = terms.evidence.score, self.leverages - terms.splits
        forces[RATE_STEP, 1:] = TREND - self.rate_steps[1:] / terms.drift[1:]
        forces[SPLIT_STEP, 1:] = -self.split_steps[1:] / self.split_drift
        forces[AGE] = terms.sampling * (1 - self.tree.n_children)
        forces[AGE, nodes] += self.constraints.weighted_means - self.constraints.precisions * self.ages[nodes]
        return forces

    def settle(self) -> bool:
        """Fit the ages and the clock, and say whether they stopped changing."""
        space = Workspace(self.tree.n_nodes)
        self.improve(space, learn=False)
        for done in range(2, MOST_ROUNDS + 1):
            # A few ages can flicker for ever, by amounts that do not matter.
            if self.improve(space) < TOLERANCE * max(1, done / 10) and done >= FEWEST_ROUNDS:
                return True
            if not self.durations().min() > COLLAPSED * self.ages[0]:
                break
        return False

    def improve(self, space: Workspace, learn: bool = True) -> float:
        """Take one step, also in the clock if asked to `learn`, and return its size."""
        terms, nodes = self.terms(self.clock), self.bounds.nodes
        gaussian = self.gaussian(terms, space)
        step, spread = gaussian.solve(self._forces(terms, space)), gaussian.covariances()
        variances = np.maximum(spread.age, 1e-8 * self.ages**2)
        size = float(np.sqrt(np.mean(step[AGE, self._inner] ** 2 / variances[self._inner])))
        if len(nodes):
            size = max(
                size, self.constraints.update(self.ages[nodes] + step[AGE, nodes], spread.age[nodes]) / 2
            )
        if learn:
            before = self.clock
            self.clock = before.rescaled(
                _variance_factors(self, terms, gaussian, step, spread), self._site_limits
            )
            size = max(size, abs(np.log(self.clock.sites / before.sites)) / 2)
        weights = gaussian.weights
        leverages = np.clip(
            weights[CHANGES] * spread.with_changes + weights[SPLITS] * spread.with_splits, LEAST_LEVERAGE, 1
        )
        self.leverages[1:] = (self.leverages[1:] + leverages[1:]) / 2
        self._move(step)
        return size

    def _move(self, step: Floats) -> None:
        """Heights above the tips change by factors, and no branch loses most of its length at once."""
        floors = self.bounds.tips
        heights = self.ages - floors
        growth = step[AGE] / np.where(self._inner, heights, 1.0)
        in_rates = np.abs(step[[CHANGES, SPLITS]] - step[DURATION]).max()
        share = 1 / max(1, 2 * np.sqrt(np.mean(growth[self._inner] ** 2)), in_rates / 1.5)
        wanted = floors + heights * np.exp(np.clip(share * growth, -1, 1))
        self.ages = self.ordered(floors, wanted, 0.6 * np.exp(np.clip(share * step[DURATION], -1, 0)))
        self.rate_steps += share * step[RATE_STEP]
        self.split_steps += share * step[SPLIT_STEP]

    def ordered(self, floors: Floats, wanted: Floats, kept: Floats | float) -> Floats:
        """The wanted ages, lowered where a branch would have less than about `kept` of its present share of
        the time between its parent and the tips."""
        rooms = self.ages[self._above] - self.bounds.tips
        return in_order(self.tree.parent, floors, wanted, rooms / (rooms + kept * self.durations()))

    def log_evidence(self, space: Workspace) -> float:
        """Laplace's approximation to the marginal likelihood, for comparing roots under one clock."""
        terms = self.terms(self.clock)
        drift, inner = terms.drift[1:], self._inner & (self.tree.parent >= 0)
        lengths = np.delete(terms.evidence.log_likelihoods(), [0, *self.pair[1:]]).sum()
        rates = ((self.rate_steps[1:] - TREND * drift) ** 2 / drift + np.log(drift)).sum()
        ages = np.log(terms.splits[inner] / terms.durations[inner]).sum() - terms.splits.sum()
        clades = self.split_steps[1:] @ self.split_steps[1:] / self.split_drift
        volume = self.gaussian(terms, space).log_volume()
        return float(lengths + ages - (rates + clades) / 2 + volume)


def _variance_factors(
    model: Model, terms: Terms, gaussian: Gaussian, step: Floats, spread: Covariances
) -> Floats:
    """For each variance, its effects' sum of squares over what is expected (Wood & Fasiolo 2017)."""
    evidence, pair, drift = terms.evidence, model.pair, terms.drift[1:]
    # Where a branch sets its own duration, part of its residual only balances the push to be longer.
    pushed = spread.changes * (model.leverages - terms.splits) / 2
    squares = (evidence.score - evidence.weight * (step[CHANGES] - pushed)) ** 2
    squares[pair] /= evidence.shares
    explained = gaussian.weights[CHANGES] * spread.changes
    explained[pair] = explained[pair].sum()
    expected = evidence.weight * np.maximum(1 - explained, 0)
    rate_steps = model.rate_steps[1:] + step[RATE_STEP, 1:] - TREND * drift
    found = squares.sum(), (rate_steps**2 / drift).sum(), (squares / evidence.counts).sum()
    usual = expected.sum(), (1 - spread.rate_step[1:] / drift).sum(), (expected / evidence.counts).sum()
    handicaps = np.array([PARSIMONY / model.clock.independent, PARSIMONY, 1e-9])
    factors = (np.array(found) + 1e-9) / (np.maximum(usual, 0) + handicaps)
    return np.asarray(np.clip(factors**OVERRELAXATION, 0.2, 5))
