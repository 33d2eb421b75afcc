"""`multivariate`: many traits together, with gaps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cladence.base.errors import listed, require_choice, require_level
from cladence.figures import Figure
from cladence.inference.findings import Estimate, Finding
from cladence.inference.wording import format_number, format_percent, format_table, paragraphs, sentences
from cladence.joint.cells import Noise, match_cells
from cladence.joint.estimates import JointEstimates
from cladence.joint.fits import ClosedFit, fit_cells
from cladence.joint.pca import Components
from cladence.joint.search import Search
from cladence.models import PAGEL
from cladence.parallel.tasks import percent_shown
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
    search = Search(
        cells, method == "REML", cells.row_tips is not None or (noise is None and not has_lambda), has_lambda
    )
    with percent_shown("Fitting") as advance:
        fit = fit_cells(search, advance)
    return Multivariate(matching=matching, level=level, model=model, method=method, seed=seed, _fit=fit)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Multivariate(JointEstimates):
    """Several traits fitted together.

    Attributes:
        components: Principal components to report along with the fit.
    """

    title: ClassVar[str] = "Traits evolving together"
    model: str
    components: Components | None = None

    def _noise_words(self) -> str:
        fit, cells = self._fit, self._cells
        if cells.row_tips is not None:
            return "a covariance of individuals within species"
        if not fit.search.has_noise:
            return "no noise at the tips" if cells.known is None else "known noise at the tips"
        return (
            "one share of noise for all traits"
            if isinstance(fit, ClosedFit)
            else "estimated noise, partly each trait's own and partly correlated"
        )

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
        )

    def methods(self) -> str:
        """Over a sample of trees no cell is imputed, so this is no part of a finding's method."""
        imputed = "Missing cells were imputed, with intervals widened by the error in cross-validation."
        return sentences(super().methods(), imputed if self._n_missing else "")

    @property
    def _n_missing(self) -> int:
        return int(np.count_nonzero(~self._cells.is_seen_in_species))

    def findings(self) -> list[Finding]:
        how, found = self._how(), list[Finding]()
        if len(self._traits) <= MOST_FINDINGS_TRAITS:
            for a, b, _, value, low, high, *_ in self.to_frame().itertuples():
                label = f"The correlation of {a} and {b}"
                found.append(
                    Estimate(f"{a} and {b} correlation", label, value, (low, high), method=how, headline=True)
                )
            for name, _, _, value, low, high, *_ in self.rates.itertuples():
                found.append(Estimate(f"{name} rate", f"The rate of {name}", value, (low, high), method=how))
        if self.model == "lambda":
            found.append(Estimate("pagel_lambda", "Pagel's λ", self.pagel_lambda, method=how))
        found.append(
            Estimate("shrinkage", "The share taken off each correlation", self.shrinkage, method=how)
        )
        return found + (self.components.findings() if self.components else [])

    def caveats(self) -> list[str]:
        names, pairs = self._cells.names, np.argwhere(np.triu(self._together == 0))
        apart = [f"{names[first]} and {names[second]}" for first, second in pairs]
        caveats = [f"No species has both {listed(apart, 5)}, so only relatives link them."] if apart else []
        if self._fit.search.prior:
            caveats.append(
                "These data would allow a perfect correlation, so a weak prior keeps them from it."
            )
        if self.shrinkage:
            caveats.append(
                "The traits are too many, or too closely related, for each correlation to stand alone, so "
                f"all are shrunk by {format_percent(float(f'{self.shrinkage:.2g}'))}."
            )
        return caveats

    def _on_gaps(self) -> str:
        if not self._n_missing:
            return ""
        sizes = (self.accuracy[["error", "alone"]].div(self.accuracy["sd"], axis=0) ** 2).mean() ** 0.5
        share = 100 * self._n_missing / self._cells.is_seen_in_species.size
        return (
            f"{self._n_missing:,} cells ({share:.2g}%) were missing, and are imputed. Cells hidden as a "
            f"check were predicted with an error of {sizes['error']:.2g} standard deviations, against "
            f"{sizes['alone']:.2g} from each trait alone."
        )

    def summary(self) -> str:
        pairs = self.to_frame().iloc[:, :5]
        pairs = pairs.iloc[np.argsort(-pairs["correlation"].abs().to_numpy(), kind="stable")[:SHOWN_PAIRS]]
        a, b, _, value, low, high = next(pairs.itertuples())
        strongest = Estimate("", "", value, (low, high)).text(self.level)
        heading = "Correlations" if len(self._traits) <= 5 else "The strongest correlations"
        which = "The" if len(self._traits) == 2 else "The strongest"
        opening = sentences(
            f"{len(self._traits):,} traits in {self.tree.n_tips:,} species.",
            f"{which} evolutionary correlation, that of {a} and {b}, is {strongest}.",
            self._on_gaps(),
            *self.caveats(),
        )
        fitted = f"λ = {format_number(self.pagel_lambda)}" if self.model == "lambda" else self._noise_words()
        return paragraphs(
            opening,
            f"{heading}\n{format_table(pairs)}",
            f"Rates, per unit of branch length\n{format_table(self.rates, SHOWN_PAIRS)}",
            f"By {self.method}, with {fitted}; log-likelihood {self.llf:.2f}.",
            self.components.summary() if self.components else "",
        )

    def references(self) -> tuple[str, ...]:
        return ((PAGEL,) if self.model == "lambda" else ()) + (
            self.components.references() if self.components else ()
        )

    def facts(self) -> dict[str, Any]:
        found = self._attributes("model method llf pagel_lambda shrinkage rates components")
        found |= {"correlations": self.to_frame()} if len(self._traits) <= MOST_FINDINGS_TRAITS else {}
        return (
            found | {"n_imputed": self._n_missing} | ({"accuracy": self.accuracy} if self._n_missing else {})
        )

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
