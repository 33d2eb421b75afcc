"""The numbers of a fit of many traits, in the user's units."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.data.imputed import marked
from cladence.data.names import find_column
from cladence.inference.distributions import t_quantile
from cladence.inference.result import Result
from cladence.joint.accuracy import CrossValidation, species_values
from cladence.joint.cells import FEWEST_SPECIES, Cells
from cladence.joint.fits import Fit
from cladence.joint.pca import Components, Space, components
from cladence.joint.search import correlation_of
from cladence.tree import Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointEstimates(Result):
    """Intervals are worked out when first asked for."""

    method: str
    seed: int
    _fit: Fit

    @property
    def _cells(self) -> Cells:
        return self._fit.search.cells

    @property
    def tree(self) -> Tree:
        return self._cells.tree

    @cached_property
    def _traits(self) -> pd.Index:
        return pd.Index(self._cells.names, name="trait")

    def _matrix(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._traits, self._cells.names)

    @cached_property
    def llf(self) -> float:
        """The log-likelihood, restricted under REML."""
        counts = self._cells.is_seen.sum(axis=0) - (self.method == "REML")
        return float(-self._fit.loss - counts @ np.log(self._cells.unit))

    @property
    def covariance(self) -> pd.DataFrame:
        """What a unit of branch length adds. The diagonal holds the traits' Brownian rates."""
        return self._matrix(
            self._fit.process.rate * np.outer(self._cells.unit, self._cells.unit) / self.tree.height
        )

    @property
    def correlation(self) -> pd.DataFrame:
        return self._matrix(correlation_of(self._fit.process.rate))

    @property
    def noise(self) -> pd.DataFrame:
        """The estimated covariance of the errors, or of individuals within a species."""
        process = self._fit.process
        return self._matrix(
            (process.noise + process.own * process.rate) * np.outer(self._cells.unit, self._cells.unit)
        )

    @property
    def pagel_lambda(self) -> float:
        return self._fit.process.shared

    @property
    def shrinkage(self) -> float:
        """The share taken off every correlation; 0 unless traits are too many, or determine each other."""
        return self._fit.shrinkage

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        """(2, traits) for the rates, and (2, traits, traits) for the correlations."""
        of_rates, of_pairs = self._fit.errors()
        counts = self._cells.is_seen_in_species.sum(axis=0)
        signs = np.array([-1, 1])[:, None] * t_quantile(self.level, counts - 1)
        rates = self.covariance.to_numpy().diagonal() * np.exp((signs * of_rates).clip(-700, 700))
        correlation = correlation_of(self._fit.process.rate)
        unshrunk = np.arctanh((correlation / max(1 - self.shrinkage, 1e-12)).clip(-1 + 1e-15, 1 - 1e-15))
        widest = t_quantile(self.level, np.maximum(self._together - 2, FEWEST_SPECIES)) * of_pairs
        pairs = (
            np.minimum(np.tanh(unshrunk - widest), correlation),
            np.maximum(np.tanh(unshrunk + widest), correlation),
        )
        return rates, np.array(pairs)

    @property
    def rates(self) -> pd.DataFrame:
        """A row per trait: its species, its value at the root, its rate with an interval, and its noise."""
        (lower, upper), cells = self._limits[0], self._cells
        columns = {
            "species": cells.is_seen_in_species.sum(axis=0),
            "root": self._at_nodes[0],
            "rate": self.covariance.to_numpy().diagonal(),
        }
        noise = {"noise": self.noise.to_numpy().diagonal()} if self._fit.search.has_noise else {}
        return pd.DataFrame(columns | {"lower": lower, "upper": upper} | noise, self._traits)

    @cached_property
    def _together(self) -> Floats:
        seen = self._cells.is_seen_in_species.astype(float)
        return seen.T @ seen

    def to_frame(self) -> pd.DataFrame:
        """A row per pair: the species that have both, and the correlation and covariance with intervals."""
        pairs, names = np.triu_indices(len(self._traits), 1), np.array(self._cells.names, dtype=object)
        lower, upper = (each[pairs] for each in self._limits[1])
        correlation, covariance = (each.to_numpy()[pairs] for each in (self.correlation, self.covariance))
        # A covariance's limits are the correlation's, at the limits of the rates that take them furthest.
        least, most = (np.sqrt(each[pairs[0]] * each[pairs[1]]) for each in self._limits[0])
        columns = {
            "other": names[pairs[1]],
            "species": self._together[pairs].astype(int),
            "correlation": correlation,
        }
        columns |= {"lower": lower, "upper": upper, "covariance": covariance}
        columns |= {
            "covariance_lower": np.minimum(lower * least, lower * most),
            "covariance_upper": np.maximum(upper * least, upper * most),
        }
        return pd.DataFrame(columns, pd.Index(names[pairs[0]], name="trait"))

    @cached_property
    def _at_nodes(self) -> Floats:
        return np.asarray(self._fit.posterior.mean * self._cells.unit + self._cells.centre)

    @property
    def is_imputed(self) -> pd.DataFrame:
        return pd.DataFrame(~self._cells.is_seen_in_species, self.tree.tip_index, self._cells.names)

    @property
    def imputed(self) -> pd.DataFrame:
        """The table with its gaps filled. Other analyses treat the filled cells as still missing."""
        cells = self._cells
        given = species_values(cells)[0] * cells.unit + cells.centre if cells.given is None else cells.given
        values = np.where(cells.is_seen_in_species, given, self._at_nodes[self.tree.tips])
        return marked(pd.DataFrame(values, self.tree.tip_index, cells.names), self.is_imputed)

    @cached_property
    def _validation(self) -> CrossValidation:
        return CrossValidation(self._fit, self.seed)

    def _with_limits(self, nodes: Any, traits: Any, index: pd.Index, noise: Floats) -> pd.DataFrame:
        cells = self._cells
        variance = self._fit.posterior.variance[nodes, traits] + noise[traits]
        se = np.sqrt(variance * (self._validation.inflation if len(index) else 1)) * cells.unit[traits]
        half = se * t_quantile(self.level, cells.is_seen_in_species.sum(axis=0) - 2)[traits]
        value = self._at_nodes[nodes, traits]
        columns = {"trait": self._traits[traits], "estimate": value, "se": se}
        return pd.DataFrame(columns | {"lower": value - half, "upper": value + half}, index)

    @cached_property
    def imputed_cells(self) -> pd.DataFrame:
        """A row per missing cell. The interval is for the value as it would be measured, noise and all."""
        cells = self._cells
        tips, traits = np.nonzero(~cells.is_seen_in_species)
        noise = self._fit.process.noise.diagonal() * (cells.row_tips is None)
        found = self._with_limits(self.tree.tips[tips], traits, self.tree.tip_index[tips], noise)
        return found.assign(estimate=self.imputed.to_numpy()[tips, traits])

    @cached_property
    def ancestors(self) -> pd.DataFrame:
        """A row per ancestor and trait."""
        inner, size = np.flatnonzero(~self.tree.is_tip), len(self._traits)
        nodes, traits = np.repeat(inner, size), np.tile(np.arange(size), len(inner))
        return self._with_limits(nodes, traits, self.tree.node_index[nodes], np.zeros(size))

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """For hidden cells: the root-mean-square `error`, that from the trait `alone`, and its `sd`."""
        unit, found = self._cells.unit, self._validation
        columns = {
            "hidden": found.n_hidden,
            "error": found.error * unit,
            "alone": found.error_alone * unit,
            "sd": unit,
        }
        return pd.DataFrame(columns, self._traits)

    def pca(self, *, scale: bool = False, size: str | None = None, phylogenetic: bool = True) -> Components:
        """Principal components.

        Args:
            scale: Use correlations, as traits in different units need.
            size: A trait to remove first, by regression.
            phylogenetic: Use the evolutionary covariance, without any shrinkage, about the root.
                Otherwise use the ordinary one, about the mean.
        """
        values, tips = self._at_nodes.copy(), self.tree.tips
        values[tips] = self.imputed.to_numpy()
        if phylogenetic:
            unit = np.outer(self._cells.unit, self._cells.unit) / self.tree.height
            space = Space(self._fit.unshrunk * unit, values - values[0], self._cells.names)
        else:
            space = Space(np.cov(values[tips].T), values - values[tips].mean(axis=0), self._cells.names)
        if size is not None:
            size = space.names[column := find_column(space.names, size)]
            space = space.without(column)
        return components(
            self.tree, space.scaled() if scale else space, self.is_imputed.sum(axis=1).to_numpy(),
            matching=self.matching, phylogenetic=phylogenetic, scale=scale, size=size,
        )  # fmt: skip
