"""Searching every clade for a shift of the optimum.

Shifts are added one at a time, past a step or two that does not pay, since one shift can hide another. The
set with the best penalised likelihood is then thinned until each shift passes its own test.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Ints
from cladence.data.groups import clade_labels
from cladence.inference.distributions import chi2_tail, normal_quantile
from cladence.processes.likelihood import Structure, Trait, within
from cladence.processes.mean_test import LocalFit, mean_statistic
from cladence.processes.screen import shift_gains

FITTED_EXACTLY, LOOK_AHEAD = 3, 2
# Looking ahead stops at a step that gains less than this share of the penalty.
PROMISING = 0.5
SPARE_SPECIES = 6


class Shifts(NamedTuple):
    """The shifts' nodes with their p-values, and the p-value for any shift. All allow for the search."""

    pvalues: dict[int, float]
    pvalue: float
    cut_short: bool


@dataclass(frozen=True)
class ShiftSearch:
    """`candidates` are the nodes that may be tried, and every regime keeps `min_tips` species of its own."""

    trait: Trait
    structure: Structure
    candidates: Ints
    min_tips: int
    level: float
    _tested: dict[tuple[int, frozenset[int]], float] = field(default_factory=dict)

    @property
    def level_of_each(self) -> float:
        """By Bonferroni's rule."""
        return 1 - (1 - self.level) / len(self.candidates)

    def run(self, most: int) -> Shifts:
        path, n_chosen = self._forward(min(most + 1, self.trait.tree.n_tips - SPARE_SPECIES))
        if not path:
            return Shifts({}, 1.0, False)
        kept = self._thinned(path[: min(n_chosen, most)]) or self._thinned(path[:1])
        return Shifts(kept, min(kept.values()) if kept else self._pvalue(path[0], path[:1]), n_chosen > most)

    def _fit(self, nodes: list[int], *near: LocalFit) -> LocalFit:
        structure = self.structure.with_shifts(self.trait.tree, nodes)
        return LocalFit.of(self.trait, structure, *(each.best.x for each in near))

    def _forward(self, most: int) -> tuple[list[int], int]:
        """The shifts in the order of their addition, and how many of them pay for their penalty."""
        penalty, path, fit = normal_quantile(self.level_of_each) ** 2, list[int](), self._fit([])
        totals = [0.0]
        while len(path) < min(most, int(np.argmax(totals)) + LOOK_AHEAD + 1):
            tried = {node: self._fit([*path, node], fit) for node in self._promising(fit, path)}
            if not tried:
                break
            path.append(min(tried, key=lambda node: round(tried[node].best.loss, 3)))
            earlier, fit = fit, min(tried[path[-1]], self._fit(path), key=lambda each: each.best.loss)
            gain = fit.gain_over(earlier)
            totals.append(totals[-1] + gain / fit.likelihood.overdispersion(fit.best.x) - penalty)
            if gain < PROMISING * penalty:
                break
        return path, int(np.argmax(totals))

    def _promising(self, fit: LocalFit, path: list[int]) -> list[int]:
        """The best few by the gain in squares, over the speed around them."""
        tree, likelihood = self.trait.tree, fit.likelihood
        gains = shift_gains(likelihood, fit.best.x)
        weights = np.full(tree.n_nodes, np.inf)
        weights[self.trait.splits] = likelihood.problem.scale.weight
        nodes = self.candidates
        scores = gains[nodes] * np.minimum(weights[nodes], weights[tree.parent[nodes]]) * self._has_room(path)
        return [int(nodes[each]) for each in np.argsort(-scores)[:FITTED_EXACTLY] if scores[each] > 0]

    def _has_room(self, path: list[int]) -> np.ndarray:
        """Whether each candidate would have enough species of its own, and leave enough around it."""
        tree, nodes = self.trait.tree, self.candidates
        labels = clade_labels(tree, path)
        own = tree.clade_sizes[nodes].copy()
        sizes = np.bincount(labels[tree.tips], minlength=len(path) + 1)
        for label, inner in enumerate(path, 1):
            own -= sizes[label] * ((nodes <= inner) & (inner < tree.clade_ends[nodes]))
        return np.asarray((own >= self.min_tips) & (sizes[labels[nodes]] - own >= self.min_tips))

    def _thinned(self, nodes: list[int]) -> dict[int, float]:
        while nodes:
            pvalues = {node: self._pvalue(node, nodes) for node in nodes}
            weakest = max(pvalues, key=pvalues.__getitem__)
            if pvalues[weakest] < 1 - self.level:
                return pvalues
            nodes = [node for node in nodes if node != weakest]
        return {}

    def _pvalue(self, node: int, nodes: list[int]) -> float:
        """Given the other shifts, and also given a speed of the clade's own."""
        key, tree = (node, frozenset(nodes)), self.trait.tree
        if key not in self._tested:
            inside = within(tree, [node])
            null = self.structure.with_shifts(tree, [each for each in nodes if each != node])
            fuller, exposure = self.structure.with_shifts(tree, nodes), np.column_stack((1 - inside, inside))
            self._tested[key] = chi2_tail(mean_statistic(self.trait, null, fuller, exposure), 1)
        return min(self._tested[key] * len(self.candidates), 1.0)
