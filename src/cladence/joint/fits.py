"""Fitting many traits: in closed form where that is possible, and otherwise by a search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cladence.arma.robust import allowance_for
from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed
from cladence.engine.singular import require_distinct_tips
from cladence.joint.cells import Cells
from cladence.joint.passes import Posterior, Process
from cladence.joint.search import Coordinates, Search, correlation_of, is_singular
from cladence.joint.wide import Separable, best_shrinkage, principal_scores
from cladence.limits import MAX_TRAITS_WITH_GAPS

# Each trait has its own noise up to this many traits, if there are this many species for each.
MOST_OWN_NOISES, SPECIES_PER_NOISE = 30, 4
# A few traits that determine each other are a mistake in the table. In more, such as landmarks, it is usual.
MOST_TO_NAME = 10
# The curvature is measured on a part of the tree if the whole has more nodes times traits to the fifth.
MOST_WORK_FOR_CURVATURE = 6e9
STEP = 1e-4
# The two kinds of noise cannot be told apart in uncorrelated traits, and rounding must not blow that up.
LEAST_CURVATURE = 0.01


@dataclass(frozen=True, eq=False)
class ClosedFit:
    """`shrinkage` is the share taken off each correlation."""

    search: Search
    separable: Separable
    process: Process
    shrinkage: float
    unshrunk: Floats

    @property
    def loss(self) -> float:
        return self.separable.loss(self.process)

    @cached_property
    def posterior(self) -> Posterior:
        return self.separable.posterior(self.process)

    def errors(self) -> tuple[Floats, Floats]:
        """The standard errors of the log variances, and of Fisher's z of each unshrunk correlation."""
        cells, unevenness = self.search.cells, allowance_for(self.separable.unevenness(self.process))
        count, size = int(cells.is_seen[:, 0].sum()), cells.n_traits
        of_pairs = np.full((size, size), (unevenness / (count - 3)) ** 0.5)
        return np.full(size, ((3 * unevenness - 1) / (count - 2)) ** 0.5), of_pairs

    def refitted(self, cells: Cells) -> Fit:
        return fit_cells(self.search.on(cells))


@dataclass(frozen=True, eq=False)
class SearchedFit:
    search: Search
    process: Process
    shrinkage: float = 0.0

    @property
    def unshrunk(self) -> Floats:
        return self.process.rate

    @property
    def loss(self) -> float:
        return self.search.passes.evaluate(self.process, self.search.reml).loss

    @cached_property
    def posterior(self) -> Posterior:
        return self.search.passes.posterior(self.process)

    def errors(self) -> tuple[Floats, Floats]:
        """As for `ClosedFit`, from the curvature of the likelihood."""
        search, rate = self.search, self.process.rate
        part, share = _affordable_part(search.cells)
        local = Coordinates(search.on(part), self.process)
        x, steps = local.start, STEP * np.eye(len(local.start))
        # A λ of 1 can only be stepped away from downwards.
        steps *= np.array([-1 if at == high else 1 for at, (_, high) in zip(x, local.bounds, strict=True)])[
            :, None
        ]
        slope = local.loss(x)[1]
        curvature = np.array([steps @ (local.loss(x + step)[1] - slope) for step in steps]) / STEP**2
        strengths, axes = np.linalg.eigh((curvature + curvature.T) / 2 * local.size / share)
        moves = (
            np.array([_transformed(local.process(x + step).rate) - _transformed(rate) for step in steps])
            / STEP
        )
        spread = (
            np.tensordot(axes.T, moves, 1) / np.sqrt(np.abs(strengths).clip(LEAST_CURVATURE))[:, None, None]
        )
        unevenness = allowance_for(search.evaluate(self.process).unevenness)
        errors = np.sqrt((spread**2).sum(axis=0))
        return errors.diagonal() * ((3 * unevenness - 1) / 2) ** 0.5, errors * unevenness**0.5

    def refitted(self, cells: Cells) -> Fit:
        return _searched(replace(self.search.on(cells), prior=0.0), self.process, 1e-3)


Fit = ClosedFit | SearchedFit


def _transformed(covariance: Floats) -> Floats:
    """Log variances on the diagonal, and Fisher's z off it."""
    return np.asarray(
        np.arctanh(correlation_of(covariance) * (1 - np.eye(len(covariance))))
        + np.diag(np.log(covariance.diagonal()))
    )


def _affordable_part(cells: Cells) -> tuple[Cells, float]:
    """Runs of neighbouring species, and their share of the cells."""
    tree = cells.tree
    count = max(int(MOST_WORK_FOR_CURVATURE / cells.n_traits**5 / 2), 100 * cells.n_traits)
    if count >= tree.n_tips:
        return cells, 1.0
    # Runs from all over the tree, since clades differ in what was measured.
    kept = np.arange(tree.n_tips) // (count // 20) % -(-tree.n_tips // count) == 0
    rows = kept if cells.row_tips is None else kept[cells.row_tips]
    row_tips = None if cells.row_tips is None else (np.cumsum(kept) - 1)[cells.row_tips[rows]]
    known = None if cells.known is None else cells.known[rows]
    part = replace(
        cells,
        tree=tree.keep_tips(kept, keep_root=True),
        values=cells.values[rows],
        row_tips=row_tips,
        known=known,
    )
    return part, float(part.is_seen.sum() / cells.is_seen.sum())


def fit_cells(search: Search, advance: Callable[[int], Any] = abs) -> Fit:
    cells = search.cells
    n_species = int(cells.is_seen_in_species.any(axis=1).sum())
    if not search.has_noise and not search.has_lambda and cells.known is None:
        require_distinct_tips(cells.tree.keep_tips(np.asarray(cells.is_seen.any(axis=1))))
    is_dependent = _has_dependent_traits(cells)
    if cells.is_complete:
        has_own_noises = cells.n_traits <= min(MOST_OWN_NOISES, max(n_species / SPECIES_PER_NOISE, 2))
        is_shrunk = is_dependent or cells.n_traits >= n_species - 2
        if is_shrunk or cells.n_traits == 1 or not (search.has_noise and has_own_noises):
            return _closed(search, is_shrunk)
    if cells.n_traits > min(MAX_TRAITS_WITH_GAPS, n_species - 3):
        raise InputError(
            f"{cells.n_traits:,} traits are too many for a table with gaps, individuals or known errors: the "
            f"limit is {MAX_TRAITS_WITH_GAPS}, and three fewer than the species. Choose fewer traits, or the "
            "complete species."
        )
    return _searched(search, None, 1e-8, advance)


def _closed(search: Search, is_shrunk: bool) -> ClosedFit:
    separable = Separable(search.cells, search.reml)
    shared, noise = separable.best_weights(search.has_noise, search.has_lambda, is_shrunk)
    rows, _, count = separable.contrasts(shared, noise)
    unshrunk, shrinkage = rows.T @ rows / count, best_shrinkage(principal_scores(rows)) if is_shrunk else 0.0
    rate = (1 - shrinkage) * unshrunk + shrinkage * np.diag(unshrunk.diagonal())
    return ClosedFit(search, separable, Process(rate, 0 * rate, shared, noise), shrinkage, unshrunk)


def _searched(
    search: Search, near: Process | None, tolerance: float, advance: Callable[[int], Any] = abs
) -> SearchedFit:
    """Where the data allow a perfect correlation, the maximum is no estimate, and a weak prior is added."""
    process = search.maximise(near, tolerance, advance)
    if is_singular(process.rate):
        search = replace(search, prior=(search.cells.n_traits + 1) / 2)
        process = search.maximise(None, tolerance, advance)
    if is_singular(process.rate):
        raise _dependent(search.cells.names, correlation_of(process.rate))
    return SearchedFit(search, process)


def _has_dependent_traits(cells: Cells) -> bool:
    """Whether the complete rows, if there are enough to say, show a trait to be a function of others."""
    complete = cells.values[cells.is_seen.all(axis=1)]
    if len(complete) < cells.n_traits + 3 or not complete.std(axis=0).all():
        return False
    correlation = np.atleast_2d(np.corrcoef(complete.T))
    if not is_singular(correlation):
        return False
    if cells.n_traits <= MOST_TO_NAME or not cells.is_complete:
        raise _dependent(cells.names, correlation)
    return True


def _dependent(names: list[str], correlation: Floats) -> InputError:
    weights = np.abs(np.linalg.eigh(correlation)[1][:, 0])
    involved = [name for name, weight in zip(names, weights, strict=True) if weight > 0.02 * weights.max()]
    return InputError(
        f"These traits are collinear, each being almost exactly a linear function of the others: "
        f"{listed(involved)}. Leave one out."
    )
