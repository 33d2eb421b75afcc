"""`multivariate`: many traits together, with gaps."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import listed, require_choice, require_level
from cladence.data.imputed import marked
from cladence.data.names import find_column
from cladence.figures import Figure
from cladence.inference.distributions import t_quantile
from cladence.inference.findings import Estimate, Finding
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_percent, format_table, paragraphs, sentences
from cladence.joint.accuracy import CrossValidation, species_values
from cladence.joint.cells import FEWEST_SPECIES, Cells, Noise, match_cells
from cladence.joint.fits import ClosedFit, Fit, fit_cells
from cladence.joint.pca import Components, Space, components
from cladence.joint.search import Search, correlation_of
from cladence.models import PAGEL
from cladence.parallel.tasks import steps_shown
from cladence.tree import Tree

# With more traits, pairs are in the tables but are not findings.
MOST_FINDINGS_TRAITS, SHOWN_PAIRS = 20, 10


def multivariate(
    tree: Tree,
    table: pd.DataFrame,
    model: str = "BM",
    *,
    noise: Noise = None,
    method: str = "REML",
    individuals: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> Multivariate:
    """Fit several traits together, whichever of their cells are missing.

    Args:
        tree: Any rooted tree.
        table: A column for each trait, indexed by species. A species with no value at all is imputed too.
        model: "BM", or "lambda", whose one λ serves all the traits and takes the place of noise.
        noise: The variance of the error in a cell: a number, or a table of squared standard errors.
            By default it is estimated.
        method: "REML" or "ML".
        individuals: Whether the rows are individuals. Their covariance within species is then the noise.
        level: The coverage of the intervals.
        seed: For the choice of the cells that are hidden in cross-validation.

    Returns:
        The evolutionary `covariance` and `correlation`, the `imputed` table, the `ancestors`, the `accuracy`
        of imputation, and `pca()`.

    Unsuitable:
        For cells that are missing because of their value, such as sizes too small to measure. To test whether
        two traits are related, use `correlate`.

    Example:
        >>> cladence.multivariate(tree, traits[["log_skull_length", "log_orbit_area"]]).correlation.shape
        (2, 2)
    """
    require_choice("model", model, ["BM", "lambda"])
    require_choice("method", method, ["ML", "REML"])
    require_level(level)
    matching, cells = match_cells(tree, table, noise, individuals)
    has_lambda = model == "lambda"
    search = Search(cells, method == "REML", cells.row_tips is not None or (noise is None and not has_lambda), has_lambda)
    with steps_shown("Fitting") as advance:
        fit = fit_cells(search, advance)
    return Multivariate(matching=matching, level=level, model=model, method=method, seed=seed, _fit=fit)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Multivariate(Result):
    """Several traits fitted together. Intervals are worked out when first asked for.

    Attributes:
        components: Principal components to report along with the fit.
    """

    title: ClassVar[str] = "Traits evolving together"
    model: str
    method: str
    seed: int
    components: Components | None = None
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
        return self._matrix(self._fit.process.rate * np.outer(self._cells.unit, self._cells.unit) / self.tree.height)

    @property
    def correlation(self) -> pd.DataFrame:
        return self._matrix(correlation_of(self._fit.process.rate))

    @property
    def noise(self) -> pd.DataFrame:
        """The estimated covariance of the errors, or of individuals within a species."""
        process = self._fit.process
        return self._matrix((process.noise + process.own * process.rate) * np.outer(self._cells.unit, self._cells.unit))

    @property
    def pagel_lambda(self) -> float:
        return self._fit.process.shared

    @property
    def shrinkage(self) -> float:
        """The share taken off every correlation; 0 unless the traits are too many, or determine each other."""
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
        pairs = np.minimum(np.tanh(unshrunk - widest), correlation), np.maximum(np.tanh(unshrunk + widest), correlation)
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
        """A row per pair: the species that have both, the correlation with its interval, and the covariance."""
        pairs, names = np.triu_indices(len(self._traits), 1), np.array(self._cells.names, dtype=object)
        lower, upper = (each[pairs] for each in self._limits[1])
        correlation, covariance = (each.to_numpy()[pairs] for each in (self.correlation, self.covariance))
        # A covariance's limits are the correlation's, at the limits of the rates that take them furthest.
        least, most = (np.sqrt(each[pairs[0]] * each[pairs[1]]) for each in self._limits[0])
        columns = {"other": names[pairs[1]], "species": self._together[pairs].astype(int), "correlation": correlation}
        columns |= {"lower": lower, "upper": upper, "covariance": covariance}
        columns |= {"covariance_lower": np.minimum(lower * least, lower * most), "covariance_upper": np.maximum(upper * least, upper * most)}
        return pd.DataFrame(columns, pd.Index(names[pairs[0]], name="trait"))

    @cached_property
    def _at_nodes(self) -> Floats:
        return np.asarray(self._fit.posterior.mean * self._cells.unit + self._cells.centre)

    @property
    def is_imputed(self) -> pd.DataFrame:
        return pd.DataFrame(~self._cells.is_seen_in_species, self.tree.tip_index, self._cells.names)

    @property
    def imputed(self) -> pd.DataFrame:
        """The table with its gaps filled. cladence's other analyses treat the filled cells as still missing."""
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
        return self._with_limits(self.tree.tips[tips], traits, self.tree.tip_index[tips], noise)

    @cached_property
    def ancestors(self) -> pd.DataFrame:
        """A row per ancestor and trait."""
        inner, size = np.flatnonzero(~self.tree.is_tip), len(self._traits)
        nodes, traits = np.repeat(inner, size), np.tile(np.arange(size), len(inner))
        return self._with_limits(nodes, traits, self.tree.node_index[nodes], np.zeros(size))

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """For cells hidden in turn: the root-mean-square `error`, that of the trait `alone`, and the trait's `sd`."""
        unit, found = self._cells.unit, self._validation
        columns = {"hidden": found.n_hidden, "error": found.error * unit, "alone": found.error_alone * unit, "sd": unit}
        return pd.DataFrame(columns, self._traits)

    def pca(self, *, scale: bool = False, size: str | None = None, phylogenetic: bool = True) -> Components:
        """Principal components.

        Args:
            scale: Use correlations, as traits in different units need.
            size: A trait to remove first, by regression.
            phylogenetic: Use the evolutionary covariance, without any shrinkage, about the root. Otherwise use
                the ordinary one, about the mean.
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

    def _noise_words(self) -> str:
        fit, cells = self._fit, self._cells
        if cells.row_tips is not None:
            return "a covariance of individuals within species"
        if not fit.search.has_noise:
            return "no noise at the tips" if cells.known is None else "known noise at the tips"
        return "one share of noise for all traits" if isinstance(fit, ClosedFit) else "estimated noise, partly each trait's own and partly correlated"

    def _how(self) -> str:
        model = "Brownian motion" if self.model == "BM" else "Brownian motion with one λ (Pagel 1999)"
        noise = "" if self.model == "lambda" and self._cells.is_plain else f", with {self._noise_words()}"
        return sentences(
            f"We fitted {model} to {len(self._traits):,} traits together by {self.method}{noise}.",
            "Correlations were shrunk towards zero by the share that maximised a leave-one-out likelihood."
            if self.shrinkage
            else "",
            "A weak prior kept the correlations from being perfect." if self._fit.search.prior else "",
            "Their intervals were widened for the kurtosis of the changes along branches.",
            "Missing cells were predicted from the fit, with intervals widened by their error in cross-validation."
            if self._n_missing
            else "",
        )

    @property
    def _n_missing(self) -> int:
        return int(np.count_nonzero(~self._cells.is_seen_in_species))

    def findings(self) -> list[Finding]:
        how, found = self._how(), list[Finding]()
        if len(self._traits) <= MOST_FINDINGS_TRAITS:
            for a, b, _, value, low, high, *_ in self.to_frame().itertuples():
                label = f"The correlation of {a} and {b}"
                found.append(Estimate(f"{a} and {b} correlation", label, value, (low, high), method=how, headline=True))
            for name, _, _, value, low, high, *_ in self.rates.itertuples():
                found.append(Estimate(f"{name} rate", f"The rate of {name}", value, (low, high), method=how))
        if self.model == "lambda":
            found.append(Estimate("pagel_lambda", "Pagel's λ", self.pagel_lambda, method=how))
        found.append(Estimate("shrinkage", "The share taken off each correlation", self.shrinkage, method=how))
        return found + (self.components.findings() if self.components else [])

    def caveats(self) -> list[str]:
        names, pairs = self._cells.names, np.argwhere(np.triu(self._together == 0))
        apart = [f"{names[first]} and {names[second]}" for first, second in pairs]
        caveats = [f"No species has both {listed(apart, 5)}, so only relatives link them."] if apart else []
        if self._fit.search.prior:
            caveats.append("These data would allow a perfect correlation, so a weak prior keeps them from it.")
        if self.shrinkage:
            caveats.append(
                "The traits are too many, or too closely related, for each correlation to stand alone, so all are "
                f"shrunk by {format_percent(float(f'{self.shrinkage:.2g}'))}."
            )
        return caveats

    def _on_gaps(self) -> str:
        if not self._n_missing:
            return ""
        sizes = (self.accuracy[["error", "alone"]].div(self.accuracy["sd"], axis=0) ** 2).mean() ** 0.5
        share = 100 * self._n_missing / self._cells.is_seen_in_species.size
        return (
            f"{self._n_missing:,} cells ({share:.2g}%) were missing, and are imputed. Cells hidden as a check were "
            f"predicted with an error of {sizes['error']:.2g} standard deviations, against {sizes['alone']:.2g} from "
            "each trait alone."
        )

    def summary(self) -> str:
        pairs = self.to_frame().iloc[:, :5]
        pairs = pairs.iloc[np.argsort(-pairs["correlation"].abs().to_numpy(), kind="stable")[:SHOWN_PAIRS]]
        a, b, _, value, low, high = next(pairs.itertuples())
        strongest = Estimate("", "", value, (low, high)).text(self.level)
        which = "The" if len(self._traits) == 2 else "The strongest"
        opening = sentences(
            f"{len(self._traits):,} traits in {self.tree.n_tips:,} species.",
            f"{which} evolutionary correlation is that of {a} and {b}: {strongest}.",
            self._on_gaps(),
            *self.caveats(),
        )
        fitted = f"λ = {format_number(self.pagel_lambda)}" if self.model == "lambda" else self._noise_words()
        return paragraphs(
            opening,
            f"{'Correlations' if len(self._traits) <= 5 else 'The strongest correlations'}\n{format_table(pairs)}",
            f"Rates, per unit of branch length\n{format_table(self.rates, SHOWN_PAIRS)}",
            f"By {self.method}, with {fitted}; log-likelihood {self.llf:.2f}.",
            self.components.summary() if self.components else "",
        )

    def references(self) -> tuple[str, ...]:
        return ((PAGEL,) if self.model == "lambda" else ()) + (self.components.references() if self.components else ())

    def facts(self) -> dict[str, Any]:
        found = self._attributes("model method llf pagel_lambda shrinkage rates components")
        found |= {"correlations": self.to_frame()} if len(self._traits) <= MOST_FINDINGS_TRAITS else {}
        return found | {"n_imputed": self._n_missing} | ({"accuracy": self.accuracy} if self._n_missing else {})

    def tables(self) -> dict[str, pd.DataFrame]:
        """Imputed cells are saved only in a table of their own, where they cannot pass for measurements."""
        tables = {"correlations": self.to_frame(), "trait_rates": self.rates, "ancestors": self.ancestors}
        gaps = {"imputed_cells": self.imputed_cells, "accuracy": self.accuracy} if self._n_missing else {}
        return tables | gaps | (self.components.tables() if self.components else {})

    def plot(self) -> Figure:
        """The correlations."""
        from cladence.figures.morphospace import plot_correlations

        return plot_correlations(self.correlation)

    def figures(self) -> dict[str, Figure]:
        return {"correlations": self.plot(), **(self.components.figures() if self.components else {})}
