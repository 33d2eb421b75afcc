"""Searching every clade for a shift of the optimum.

Shifts hide each other: a few of them look like Brownian motion. So the search starts both from no shift, and
from all those that a strong pull would call for. From the better start, by penalised likelihood, shifts are
added one at a time, and those that no longer pay are removed. A shift is reported if the set as a whole is
significant, and the shift is too, given the others, both at one speed and with a speed of its clade's own.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri

from cladence.base.arrays import Bools, Floats, Ints
from cladence.data.groups import clade_labels
from cladence.engine.axis import position_of
from cladence.inference.distributions import chi2_tail
from cladence.models import MODELS
from cladence.processes.fits import plain_structure
from cladence.processes.likelihood import Likelihood, Structure, Trait, within
from cladence.processes.mean_test import LocalFit
from cladence.processes.screen import shift_gains

FITTED_EXACTLY = 3
# The search goes on past a set that falls short by less than this share of a penalty, for a step or two.
PROMISING = 0.5
# The second start has this pull, in tree heights, and this share of noise.
STRONG_PULL, SOME_NOISE = 6.0, 0.05
# Only some clades could owe a shift to their speed, so that test counts this power of their number.
SPEED_POWER = 0.75
SPARE_SPECIES, USUAL_LIMIT, LEAST_LOG = 6, 20, -690.0


class Shifts(NamedTuple):
    """The shifts' nodes with their p-values, and the p-value for any shift. All allow for the search."""

    pvalues: dict[int, float]
    pvalue: float
    cut_short: bool
    unreported: tuple[int, ...] = ()
    """Significant shifts beyond the most that were wanted. Estimates must allow for them."""


@dataclass(frozen=True)
class ShiftSearch:
    """`candidates` are the nodes that may be tried, and every regime keeps `min_tips` species of its own."""

    trait: Trait
    structure: Structure
    candidates: Ints
    min_tips: int
    level: float
    _fits: dict[tuple[int, ...], LocalFit] = field(default_factory=dict)

    @property
    def level_of_each(self) -> float:
        """By Bonferroni's rule."""
        return 1 - (1 - self.level) / len(self.candidates)

    def _penalty(self, rank: int, alpha: float | None = None) -> float:
        """What the shift of this rank must gain. It falls, since the order of a set's shifts is no choice."""
        chance = rank * (1 - self.level if alpha is None else alpha) / len(self.candidates)
        return float(chdtri(1, min(chance, 1.0)))

    def _penalties(self, count: int, alpha: float | None = None) -> float:
        return sum(self._penalty(rank, alpha) for rank in range(1, count + 1))

    def run(self, most: int) -> Shifts:
        """Shifts beyond the `most` that are wanted still have to be fitted, or they would hide the others."""
        limit = min(max(most, USUAL_LIMIT) + 1, self.trait.tree.n_tips - SPARE_SPECIES)
        first = self._best_addition([])
        if first is None:
            return Shifts({}, 1.0, False)
        start = max([first], self._under_a_strong_pull(limit) or [first], key=self._worth)
        nodes = self._backward(self._forward(start, limit))
        pvalues = self._pvalues(nodes if self._worth(nodes) > 0 else [first])
        self._fits.clear()
        passed = [node for node in sorted(pvalues, key=pvalues.__getitem__) if pvalues[node] < 1 - self.level]
        cut_short = len(passed) > most or (len(nodes) == limit and bool(passed))
        return Shifts(
            {node: pvalues[node] for node in passed[:most]},
            min(pvalues.values()),
            cut_short,
            tuple(passed[most:]),
        )

    def _with(self, nodes: list[int]) -> Structure:
        return self.structure.with_shifts(self.trait.tree, nodes)

    def _fit(self, nodes: list[int]) -> LocalFit:
        """Only the last few are kept, since each holds work space."""
        key = tuple(nodes)
        fit = self._fits.pop(key, None) or LocalFit.of(self.trait, self._with(nodes))
        self._fits[key] = fit
        if len(self._fits) > 3:
            del self._fits[next(each for each in self._fits if each)]
        return fit

    def _worth(self, nodes: list[int]) -> float:
        """The statistic against no shift, less the penalties."""
        return self._fit(nodes).statistic_over(self._fit([])) - self._penalties(len(nodes))

    def _under_a_strong_pull(self, limit: int) -> list[int]:
        """With the covariance held, a shift's gain is exact and cheap."""
        trait, nodes = replace(self.trait, noise=None), list[int]()

        def held(nodes: list[int]) -> tuple[Likelihood, Floats]:
            likelihood = Likelihood(trait, self._with(nodes), reml=True)
            pull = position_of(likelihood.axis, STRONG_PULL / trait.tree.height)
            return likelihood, np.array([pull, position_of(likelihood.noise_axis, SOME_NOISE)])

        while len(nodes) < limit:
            gains = shift_gains(*held(nodes))[self.candidates] * self._has_room(nodes)
            if gains.max() * trait.tree.n_tips < PROMISING * self._penalty(1):
                break
            nodes.append(int(self.candidates[gains.argmax()]))
        while nodes:
            likelihood, x = held(nodes)
            if (squares := likelihood.solve(x).squared_ratios[1:]).min() > self._penalty(1):
                break
            del nodes[int(squares.argmin())]
        return nodes

    def _forward(self, start: list[int], limit: int) -> list[int]:
        """The best set on a path that goes on from `start`."""
        best = nodes = start
        most = latest = self._worth(start)
        while len(nodes) < min(limit, len(best) + 2) and latest > max(most, 0) - PROMISING * self._penalty(1):
            if (node := self._best_addition(nodes)) is None:
                break
            nodes = [*nodes, node]
            if (latest := self._worth(nodes)) > most:
                best, most = nodes, latest
        return best

    def _backward(self, nodes: list[int]) -> list[int]:
        while len(nodes) > 1:
            likelihood, best = self._fit(nodes)
            weakest = nodes[likelihood.solve(best.x).squared_ratios[1:].argmin()]
            if self._worth(others := _without(nodes, weakest)) < self._worth(nodes):
                break
            nodes = others
        return nodes

    def _best_addition(self, nodes: list[int]) -> int | None:
        """Clades are ranked by their gain over the speed around them, and the best few are fitted."""
        tree, (likelihood, best), tried = self.trait.tree, self._fit(nodes), self.candidates
        gains, weights = shift_gains(likelihood, best.x)[tried], np.full(tree.n_nodes, np.inf)
        weights[self.trait.splits] = likelihood.problem.scale.weight
        scores = gains * np.minimum(weights[tried], weights[tree.parent[tried]]) * self._has_room(nodes)
        losses = {
            int(tried[each]): LocalFit.of(self.trait, self._with([*nodes, tried[each]]), best.x).best.loss
            for each in np.argsort(-scores)[:FITTED_EXACTLY]
            if scores[each] > 0
        }
        return min(losses, key=lambda node: round(losses[node], 3), default=None)

    def _has_room(self, nodes: list[int]) -> Bools:
        """Whether each candidate would have enough species of its own, and leave enough around it."""
        tree, tried = self.trait.tree, self.candidates
        labels, own = clade_labels(tree, nodes), tree.clade_sizes[tried].copy()
        sizes = np.bincount(labels[tree.tips], minlength=len(nodes) + 1)
        for label, inner in enumerate(nodes, 1):
            own -= sizes[label] * ((tried <= inner) & (inner < tree.clade_ends[tried]))
        return np.asarray((own >= self.min_tips) & (sizes[labels[tried]] - own >= self.min_tips))

    def _pvalues(self, nodes: list[int]) -> dict[int, float]:
        """Each allows for the search, and is no smaller than that of the whole set."""
        fit, count, pvalues = self._fit(nodes), len(self.candidates), {}
        # Changes that were all larger early on would look like shifts in the oldest clades.
        burst = LocalFit.of(self.trait, plain_structure(MODELS["EB"], self.trait.tree))
        of_set = self._pvalue_of_set(min(map(fit.statistic_over, (self._fit([]), burst))), len(nodes))
        for node in nodes:
            null, inside = self._fit(_without(nodes, node)), within(self.trait.tree, [node])
            at_one_speed = count * chi2_tail(fit.statistic_over(null), 1)
            at_own_speed = count**SPEED_POWER * chi2_tail(
                fit.statistic_with(np.c_[1 - inside, inside], null), 1
            )
            pvalues[node] = min(max(of_set, at_one_speed, at_own_speed), 1.0)
        return pvalues

    def _pvalue_of_set(self, statistic: float, count: int) -> float:
        """The level at which the set just pays its penalties."""

        def excess(log_alpha: float) -> float:
            return self._penalties(count, math.exp(log_alpha)) - statistic

        if excess(0.0) >= 0 or excess(LEAST_LOG) <= 0:
            return float(excess(0.0) >= 0)
        return math.exp(brentq(excess, LEAST_LOG, 0.0))


def _without(nodes: list[int], node: int) -> list[int]:
    return [each for each in nodes if each != node]
