"""How well hidden cells are predicted, from all traits and from their own alone."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cladence.base.arrays import Bools, Floats
from cladence.gaussian.layout import alphabetical, ranks
from cladence.joint.cells import Cells
from cladence.joint.fits import ClosedFit, Fit, SearchedFit, fit_cells
from cladence.limits import MAX_NODES_BY_SQUARED_TRAITS

FOLDS, ENOUGH_CELLS, MOST_TRAITS_BY_CELL = 10, 500, 10
# With this many cells for each parameter, the hidden ones hardly move the fit, so it is not repeated.
CELLS_PER_PARAMETER = 100


def species_values(cells: Cells) -> tuple[Floats, Floats]:
    """Each species' mean of each trait, and the number of values behind it."""
    if cells.row_tips is None:
        return cells.values, cells.is_seen.astype(float)
    sums, counts = np.zeros((2, cells.tree.n_tips, cells.n_traits))
    np.add.at(sums, cells.row_tips, np.nan_to_num(cells.values))
    np.add.at(counts, cells.row_tips, cells.is_seen)
    return sums / np.where(counts > 0, counts, np.nan), counts


def _folds(cells: Cells, seed: int, by_species: bool) -> list[Bools]:
    """Each trait's cells are dealt in turn. The deal follows names, not the order of the tree or table."""
    seen, order = cells.is_seen_in_species, ranks(alphabetical(cells.tree))
    columns = np.zeros(cells.n_traits, int) if by_species else np.argsort(np.argsort(cells.names))
    draws = np.random.default_rng(seed).random((len(seen), columns.max() + 1))[order][:, columns]
    places = np.where(seen, draws, 2).argsort(axis=0).argsort(axis=0)
    count = int(np.clip(-(-ENOUGH_CELLS * FOLDS // seen.sum(axis=0).min()), 1, FOLDS))
    return [seen & (places % FOLDS == fold) for fold in range(count)]


def _predictions(fit: Fit, folds: list[Bools]) -> tuple[Floats, Floats]:
    """The error in each hidden cell and its expected variance; NaN elsewhere."""
    cells = fit.search.cells
    (values, counts), tips = species_values(cells), cells.tree.tips
    is_large = cells.is_seen.sum() > CELLS_PER_PARAMETER * cells.n_traits * (cells.n_traits + 3) / 2
    errors, variances = np.full((2, *values.shape), np.nan)
    for hidden in folds:
        rest = cells.without(hidden)
        other = SearchedFit(fit.search.on(rest), fit.process) if is_large else fit.refitted(rest)
        noise = other.process.noise.diagonal() / counts.clip(1) if cells.known is None else cells.known
        errors[hidden] = (other.posterior.mean[tips] - values)[hidden]
        variances[hidden] = (other.posterior.variance[tips] + noise)[hidden]
    return errors, variances


class CrossValidation:
    """Errors are in each trait's standard deviations.

    A complete table of many traits lacks only whole species, so whole species are hidden.
    """

    def __init__(self, fit: Fit, seed: int) -> None:
        self._fit, cells = fit, fit.search.cells
        is_big = cells.tree.n_nodes * cells.n_traits**2 > MAX_NODES_BY_SQUARED_TRAITS / 10
        is_wide = cells.n_traits > min(MOST_TRAITS_BY_CELL, cells.tree.n_tips / 4)
        self._by_species = cells.is_complete and (is_wide or is_big)
        self._folds = _folds(cells, seed, self._by_species)
        self._errors, variances = _predictions(fit, self._folds)
        self.n_hidden, self.error = np.sum(self._folds, axis=(0, 1)), _typical(self._errors)
        # How far the squared errors exceed the variances that the model gave them.
        self.inflation = max(float(np.nanmean(self._errors**2 / np.maximum(variances, 1e-300))), 1.0)

    @cached_property
    def error_alone(self) -> Floats:
        search = self._fit.search
        if self._by_species and isinstance(self._fit, ClosedFit):
            return self.error
        fits = (
            fit_cells(replace(search, cells=search.cells.of_trait(trait), prior=0.0))
            for trait in range(len(self.error))
        )
        return np.hstack(
            [
                _typical(_predictions(fit, [each[:, [trait]] for each in self._folds])[0])
                for trait, fit in enumerate(fits)
            ]
        )


def _typical(errors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.nanmean(errors**2, axis=0)))
