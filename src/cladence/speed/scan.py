"""Searching every clade for a shift in rate.

Shifts are added one at a time. The scores of the current fit rank all clades in one pass, the best few
are fitted exactly, and the winner must be significant against the whole scan. A shift that later ones
make redundant is then removed, so nested clades that tell the same story are reported once.
A clade that owes its speed to one branch is no shift: that branch is set aside and the scan goes on.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.data.groups import clade_labels
from cladence.inference.distributions import chi2_tail
from cladence.speed.regimes import IN_SCAN, Allowance, Regimes, clade_exposure
from cladence.speed.trait import ScaledTrait
from cladence.tree import Tree, walks

FITTED_EXACTLY = 3
# Mild, so that a clade that really is fast is seldom put down to one branch.
WITHOUT_SUSPECT = Allowance(2.0, 10.0)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The clades that the scan tries.

    Attributes:
        slopes: The second argument of Owen's T. For a clade inside another it is sqrt((1 - r) / (1 + r)),
            where r is the correlation of its statistic with the next larger one's; otherwise infinite.
    """

    nodes: Ints
    min_tips: int
    slopes: Floats

    @classmethod
    def of(cls, tree: Tree, min_tips: int) -> Candidates:
        sizes, real = tree.clade_sizes, tree.is_tip | (tree.lengths > 0)
        tried = real & (sizes >= min_tips) & (sizes <= tree.n_tips - min_tips)
        # The root's two children make one comparison, which is reported for the smaller.
        basal = np.flatnonzero(real & (walks.bypass(tree.parent, tree.lengths, real)[0] < 0))
        if len(basal) == 2:
            tried[basal[sizes[basal] > tree.n_tips / 2]] = False
        nodes = np.flatnonzero(tried)
        if not len(nodes):
            raise InputError(
                f"No clade has at least {min_tips} species inside it and {min_tips} outside, in this tree of "
                f"{tree.n_tips:,}. Lower min_tips (--min-tips)."
            )
        above = walks.bypass(tree.parent, tree.lengths, tried)[0][nodes]
        odds = (sizes - 0.5) / (tree.n_tips - sizes + 0.5)
        correlation = np.sqrt(odds[nodes] / odds[np.maximum(above, 0)])
        return cls(
            nodes, min_tips, np.where(above < 0, np.inf, np.sqrt((1 - correlation) / (1 + correlation)))
        )

    def pvalue(self, statistic: float) -> float:
        """A bound on the chance that any clade reaches this chi-square statistic at a constant rate.

        If any does, then one does whose next larger clade does not; these chances are added up.
        """
        return min(4 * float(special.owens_t(math.sqrt(statistic), self.slopes).sum()), 1.0)

    def critical_root(self, alpha: float) -> float:
        """The square root of the statistic that has this p-value."""
        return optimize.brentq(lambda root: self.pvalue(root * root) - alpha, 0, 40)


class Scan(NamedTuple):
    """The shifts found, with the model that has them; the shift at nodes[i] starts regime i + 1."""

    nodes: list[int]
    model: Regimes
    pvalue: float
    """The p-value of the first step: whether there is any shift."""
    cut_short: bool


def scan(trait: ScaledTrait, candidates: Candidates, alpha: float, most: int) -> Scan:
    nodes: list[int] = []
    model = Regimes.constant(trait, clade_exposure(trait, nodes))
    while True:
        node, grown, statistic = _best_addition(model, nodes, candidates)
        latest = candidates.pvalue(statistic)
        if not nodes:
            first = latest
        if latest >= alpha or most in (len(nodes), len(model.aside)):
            break
        if (outlier := _lone_cause(model, grown, [*nodes, node], alpha)) is None:
            nodes, model = [*nodes, node], grown
        else:
            model = replace(model, aside=(*model.aside, outlier)).fitted()
    return Scan(*_without_redundant(nodes, model, candidates, alpha), first, latest < alpha)


def _lone_cause(model: Regimes, grown: Regimes, nodes: list[int], alpha: float) -> int | None:
    """The one branch, if any, without which the newest clade is not faster even by a test of its own."""
    tree = model.trait.tree
    inside, around = clade_pairs(tree, nodes)[-1]
    if grown.log_rates[inside] < grown.log_rates[around]:
        return None
    branches = np.flatnonzero(clade_labels(tree, nodes) == inside)
    # Across a branch of length zero, only a tip's own value can be at fault.
    branches = branches[(tree.is_tip | (tree.lengths > 0))[branches]]
    suspect = int(branches[np.argmax(model.passes.squares[branches])])
    without = replace(grown, aside=(*grown.aside, suspect)).fitted()
    faster = without.log_rates[inside] > without.log_rates[around]
    statistic = _statistic(without, inside, around, without.drop_in_fit(inside, around), WITHOUT_SUSPECT)
    return None if faster and chi2_tail(statistic, 1) < alpha else suspect


def _without_redundant(
    nodes: list[int], model: Regimes, candidates: Candidates, alpha: float
) -> tuple[list[int], Regimes]:
    while nodes:
        pairs = clade_pairs(model.trait.tree, nodes)
        statistics = [_statistic(model, *pair, model.drop_in_fit(*pair), IN_SCAN) for pair in pairs]
        weakest = int(np.argmin(statistics))
        if candidates.pvalue(statistics[weakest]) < alpha:
            break
        nodes = nodes[:weakest] + nodes[weakest + 1 :]
        model = _refitted(model, nodes, np.delete(model.log_rates, weakest + 1))
    return nodes, model


def clade_pairs(tree: Tree, nodes: list[int]) -> list[tuple[int, int]]:
    """Each clade's regime, with the regime that surrounds it."""
    return list(enumerate(clade_labels(tree, nodes)[tree.parent[nodes]].tolist(), start=1))


def _refitted(model: Regimes, nodes: list[int], log_rates: Floats) -> Regimes:
    return replace(model, exposure=clade_exposure(model.trait, nodes), log_rates=log_rates).fitted()


def _statistic(model: Regimes, first: int, second: int, drop: float, allowance: Allowance) -> float:
    return max(drop, 0.0) / model.inflation(first, second, drop, allowance)


def _best_addition(model: Regimes, nodes: list[int], candidates: Candidates) -> tuple[int, Regimes, float]:
    """The clade whose own rate improves the fit most, the model with it, and its statistic."""
    labels = clade_labels(model.trait.tree, nodes)
    best, most = (0, model, 0.0), 0.0
    for node, inside, outside in _screen(model, nodes, labels, candidates):
        around = int(labels[node])
        log_rates = np.append(model.log_rates, model.log_rates[around] + inside)
        log_rates[around] += outside
        grown = _refitted(model, [*nodes, node], log_rates)
        drop = model.deviance - grown.deviance
        if (gain := drop / grown.bartlett([-1, around])) > most:
            best, most = (node, grown, _statistic(grown, -1, around, drop, IN_SCAN)), gain
    return best


def _screen(
    model: Regimes, nodes: list[int], labels: Ints, candidates: Candidates
) -> list[tuple[int, float, float]]:
    """The most promising clades, with rough changes of the log rate inside and outside each."""
    tree, tried = model.trait.tree, candidates.nodes[~np.isin(candidates.nodes, nodes)]
    detached = tree.parent.copy()
    detached[nodes] = 0
    detached.flags.writeable = False

    def split(per_node: Floats) -> Floats:
        inside = walks.clade_sums(detached, per_node)[tried]
        return np.array([inside, np.bincount(labels, per_node)[labels[tried]] - inside])

    def halves(per_branch: Floats) -> Floats:
        return (per_branch + np.bincount(tree.parent[1:], per_branch[1:], tree.n_nodes)) / 2

    freedom = np.maximum(split(halves(model.leverage)), 1e-12)
    squares = np.maximum(split(halves(model.leverage * model.passes.squares)), 1e-6 * freedom)
    changes = np.log(squares / freedom) - np.log(squares.sum(axis=0) / freedom.sum(axis=0))
    fewest = np.maximum(freedom.min(axis=0), 1) * model.trait.dimensions
    gains = -(freedom * changes).sum(axis=0) / (1 + 1 / (3 * fewest))
    usable = np.flatnonzero(split(tree.is_tip.astype(float)).min(axis=0) >= candidates.min_tips)
    best = usable[np.argsort(-gains[usable])[:FITTED_EXACTLY]]
    return [(int(tried[index]), changes[0, index], changes[1, index]) for index in best]
