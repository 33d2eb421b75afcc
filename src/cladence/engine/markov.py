"""The likelihood of a Markov chain on a tree as a function of its free rates, and the search for its maximum.

Lengths are scaled to add up to 1, so a rate is the number of changes that the whole tree would see.
An `index` matrix numbers the free rates from 1, and has 0 where there is no change. The search moves in
positions log(1 + rate), which are logarithmic for large rates and yet reach a rate of zero.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import kernel
from cladence.engine.discrete import binned, downward, pruning, series, upward
from cladence.engine.parsimony import fewest_changes
from cladence.engine.quasi_newton import learn_curvature, newton_move
from cladence.tree import Tree

ROOTS = "equal", "fitzjohn", "stationary"
# As a share of the longest branch. It lets relatives at distance zero differ in state.
SHORTEST = 1e-10
# The least rate keeps every state within reach. The greatest is this many changes on an average branch.
LEAST_RATE, MOST_PER_BRANCH = 1e-9, 1000.0
MOST_STEPS, MOST_BACKTRACKS, LONGEST_STEP = 400, 12, 2.0
# Rival peaks need a state that is seldom entered or left, or many more changes than the fewest possible.
MANY_CHANGES, FEW_HIDDEN = 20, 1.8
# A tree of more nodes than this is climbed only until its highest peak has been reached so many times.
SMALL_TREE, CONFIRMATIONS = 1000, 5
# Differences in log-likelihood, and one in position.
ROUGH, SAME_PEAK, BINNING_ERROR, NEAR = 1e-3, 0.02, 0.5, 0.4
# The maximum is found to this share of the log-likelihood.
FINE = 1e-10


class Passes(NamedTuple):
    """The log-likelihood, what `downward` returns, and that with the root's prior moving with Q too."""

    llf: float
    expected: Floats
    gradient: Floats


class Chain:
    """One trait on one tree. It holds room to work in, so each thread needs its own.

    Attributes:
        at_tips: For each tip and state, 1 if the tip may be in that state.
        root: One of `ROOTS`, or the probabilities of the root's states.
        unit: The total length of the tree.
        most: The greatest position.
        latest: What `passes` last returned.
    """

    def __init__(
        self, tree: Tree, at_tips: Floats, root: str | Floats = "equal", most: float = MOST_PER_BRANCH
    ) -> None:
        lengths = np.maximum(tree.lengths, SHORTEST * (tree.lengths.max() or 1.0))
        self.tree, self.at_tips, self.root, self.size = tree, at_tips, root, at_tips.shape[1]
        self.unit, self.most = float(lengths[1:].sum()), math.log1p(most * tree.n_nodes)
        allowed = np.ones((tree.n_nodes, self.size))
        allowed[tree.tips] = at_tips
        self.work = pruning(tree.parent, tree.n_children > 2, lengths / self.unit, allowed)
        self._even, self._no_branches = np.full(self.size, 1 / self.size), np.empty((0, self.size + 1))
        self.latest = Passes(-np.inf, np.empty(0), np.empty(0))

    def binned(self) -> "Chain":
        """A quicker chain with rounded lengths, which works in the same room."""
        other = copy.copy(self)
        other.work = binned(self.work)
        return other

    @property
    def marginals(self) -> Floats:
        """Each node's probabilities, at the rates last given to `passes`."""
        return self.work.messages

    def passes(self, rates: Floats, by_branch: Floats | None = None) -> Passes:
        self.latest = self._passes(rates, self._no_branches if by_branch is None else by_branch)
        return self.latest

    def _passes(self, rates: Floats, branches: Floats) -> Passes:
        fastest, terms = series(rates)
        scale, below = upward(self.work, fastest, terms), self.work.below[0]
        if scale > -np.inf:
            prior, by_prior = self._prior(rates, fastest, below)
            if (likelihood := float(prior @ below)) > 0:
                expected = downward(self.work, fastest, terms, prior * below / likelihood, branches)
                gradient = expected + by_prior / likelihood
                if isinstance(self.root, str) and self.root == "fitzjohn":
                    gradient = 2 * expected - self._under_equal_prior(fastest, terms, prior)
                return Passes(scale + math.log(likelihood), expected, gradient)
        return Passes(-np.inf, np.zeros_like(rates), np.zeros_like(rates))

    def _prior(self, rates: Floats, fastest: float, below: Floats) -> tuple[Floats, Floats | float]:
        """The root's prior and, if Q alone sets it, what that adds to the likelihood's derivatives."""
        if not isinstance(self.root, str):
            return self.root, 0.0
        if self.root == "stationary":
            prior, inverse = stationary(rates, fastest)
            return prior, -np.outer(prior, inverse @ below)
        return (self._even if self.root == "equal" else below / below.sum()), 0.0

    def _under_equal_prior(self, fastest: float, terms: Floats, root: Floats) -> Floats:
        """FitzJohn's likelihood is ΣL² / ΣL, so its derivatives need those of ΣL too."""
        other = self.work._replace(messages=np.empty_like(self.marginals))
        upward(other, fastest, terms)
        return downward(other, fastest, terms, root, self._no_branches)


def stationary(rates: Floats, scale: float) -> tuple[Floats, Floats]:
    """The equilibrium π of a chain that has only one, and a matrix M with dπ = -π dQ M."""
    inverse = np.linalg.inv(rates - np.diag(rates.sum(axis=1)) + scale / len(rates))
    shares = np.maximum(inverse.sum(axis=0), 0)
    return shares / shares.sum(), inverse


class Peak(NamedTuple):
    """Where a climb ended, with the curvature that it had learnt."""

    llf: float
    position: Floats
    curvature: Floats
    passes: Passes


def find_peaks(chain: Chain, index: Ints, start: Floats | None = None) -> list[Peak]:
    """The maximum, and then the other peaks that were found, roughly. `start` is tried first, as rates.

    The chain is left at the maximum.
    """
    rough = _explore(chain.binned(), index, start)
    rivals = [rough[0]]
    for peak in rough:
        if rough[0].llf - BINNING_ERROR < peak.llf < rivals[-1].llf - SAME_PEAK:
            rivals.append(peak)
    exact: list[Peak] = []
    for peak in rivals:
        tolerance = FINE * (1 + abs(peak.llf))
        exact.append(climb(chain, index, peak.position, tolerance, curvature=peak.curvature, known=exact))
    best = max(exact, key=lambda peak: peak.llf)
    if chain.latest is not best.passes:
        chain.passes(rates_at(index, best.position))
    return [best, *(peak for peak in rough if not _is_near(peak.position, best))]


def _explore(chain: Chain, index: Ints, start: Floats | None) -> list[Peak]:
    """Distinct peaks, highest first."""
    known = np.flatnonzero(chain.at_tips @ np.ones(chain.size) < chain.size)
    fewest = max(
        fewest_changes(chain.tree.parent, chain.tree.tips[known], chain.at_tips.argmax(axis=1)[known]), 1
    )
    usual = fewest * chain.size / np.count_nonzero(index)
    first = climb(
        chain, index, _position(index, np.full(index.shape, usual) if start is None else start), ROUGH
    )
    changes = first.passes.expected * rates_at(index, first.position)
    if (
        min(*changes.sum(axis=0), *changes.sum(axis=1)) >= MANY_CHANGES
        and changes.sum() < FEW_HIDDEN * fewest
    ):
        return [first]
    peaks, heights = [first], [first.llf]
    for rates in _starts(chain, usual, int(index.max())):
        peak = climb(chain, index, _position(index, rates), ROUGH, known=peaks)
        heights.append(peak.llf)
        if not any(peak is other for other in peaks):
            peaks = sorted([*peaks, peak], key=lambda each: -each.llf)
        reached = sum(height > peaks[0].llf - SAME_PEAK for height in heights)
        if reached >= CONFIRMATIONS and chain.tree.n_nodes > SMALL_TREE:
            break
    return peaks


def _is_near(position: Floats, peak: Peak) -> bool:
    return _distance(position, peak.position) < NEAR


@kernel
def _distance(first: Floats, second: Floats) -> float:
    widest = 0.0
    for free in range(len(first)):
        widest = max(widest, abs(first[free] - second[free]))
    return widest


def _starts(chain: Chain, usual: float, n_free: int) -> Iterator[Floats]:
    """Rates so fast that the tree is forgotten, and then scattered ones. States' names play no part."""
    counts, levels = chain.at_tips.sum(axis=0), chain.tree.levels[chain.tree.tips] @ chain.at_tips
    yield np.tile(3 * chain.tree.n_nodes * counts / counts.sum(), (chain.size, 1))
    rng, ranks = np.random.default_rng(0), np.lexsort((levels, counts)).argsort()
    for _ in range(min(4 * n_free - 3, 23)):
        yield usual * rng.lognormal(0.5, 2, (chain.size, chain.size))[np.ix_(ranks, ranks)]


def _position(index: Ints, rates: Floats) -> Floats:
    return np.asarray(
        np.log1p(np.bincount(index.ravel(), rates.ravel())[1:] / np.bincount(index.ravel())[1:])
    )


def climb(
    chain: Chain,
    index: Ints,
    start: Floats,
    tolerance: float,
    *,
    held: int = -1,
    curvature: Floats | None = None,
    known: Sequence[Peak] = (),
) -> Peak:
    """Projected BFGS with exact gradients.

    The free rate at position `held` stays as it starts. A climb that nears a `known` peak returns that.
    """
    low, high = np.full(len(start), LEAST_RATE), np.full(len(start), chain.most)
    x, move = np.minimum(np.maximum(start, low), high), np.empty(len(start))
    if held >= 0:
        low[held] = high[held] = x[held]
    here = chain.passes(rates_at(index, x))
    gradient, diagonal = _slopes(index, x, here.gradient, here.expected)
    hessian, gain = np.diag(diagonal) if curvature is None else curvature.copy(), 0.0
    for _ in range(MOST_STEPS):
        for peak in known:
            if here.llf < peak.llf + SAME_PEAK and _is_near(x, peak):
                return peak
        promise = newton_move(hessian, gradient, x, low, high, move)
        if not promise > tolerance / 10 or (promise < tolerance and gain < 100 * tolerance):
            break
        reach = min(1.0, LONGEST_STEP / max(map(abs, move.tolist())))
        for _ in range(MOST_BACKTRACKS):
            trial = np.minimum(np.maximum(x + reach * move, low), high)
            there = chain.passes(rates_at(index, trial))
            if there.llf > here.llf:
                break
            reach *= 0.3
        else:
            break
        new_gradient = _slopes(index, trial, there.gradient, there.expected)[0]
        learn_curvature(hessian, trial - x, new_gradient - gradient)
        x, gradient, gain, here = trial, new_gradient, there.llf - here.llf, there
    return Peak(here.llf, x, hessian, here)


@kernel
def rates_at(index: Ints, position: Floats) -> Floats:
    rates = np.zeros(index.shape)
    for i in range(len(index)):
        for j in range(len(index)):
            if index[i, j]:
                rates[i, j] = math.expm1(position[index[i, j] - 1])
    return rates


@kernel
def _slopes(index: Ints, position: Floats, by_entry: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """The gradient of minus the log-likelihood, and about the curvature that a known history would give."""
    gradient, curvature = np.zeros(len(position)), np.full(len(position), 1e-3)
    for i in range(len(index)):
        for j in range(len(index)):
            if index[i, j]:
                free, stretch = index[i, j] - 1, math.exp(position[index[i, j] - 1])
                gradient[free] -= stretch * (by_entry[i, j] - by_entry[i, i])
                curvature[free] += stretch * (expected[i, j] + expected[i, i]) / 2
    return gradient, curvature


def equal_rates(size: int) -> Ints:
    """The index of a chain with one rate."""
    return 1 - np.eye(size, dtype=np.int64)
