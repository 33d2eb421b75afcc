"""Ranking regressions by AICc, and choosing the best that a test also supports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.errors import InputError, listed, note, require_level
from cladence.figures import Figure
from cladence.gaussian.settings import make_settings
from cladence.inference.answers import Answer
from cladence.inference.findings import Choice, Estimate, Finding
from cladence.inference.information import akaike_table
from cladence.inference.result import Result
from cladence.inference.wording import AICC, format_table, paragraphs, sentences
from cladence.models import MODELS
from cladence.processes.residuals import residual_pvalue
from cladence.regression import wording
from cladence.regression.fit import pose
from cladence.regression.result import PglsResult
from cladence.tree import Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelComparison(Result):
    """Regressions of the same data, best first.

    Attributes:
        table: AICc, its differences and the Akaike weights. The best model is first, whatever its rank.
            `pvalue` is given for each model that had to pass a test against Brownian motion to be the best.
        fits: Each fit, under its name in the table.
    """

    title = "Comparison of phylogenetic regressions"
    unreported = PglsResult.unreported
    table: pd.DataFrame
    fits: Mapping[str, PglsResult]

    @property
    def best(self) -> PglsResult:
        return self.fits[self.table.index[0]]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def findings(self) -> list[Finding]:
        """Every model's coefficients, since pooling each tree's winner would mix models."""
        found: list[Finding] = [Choice("best model", "The best model", self.table.index[0], headline=True)]
        for name, fit in self.fits.items():
            found.append(Estimate(f"{name} weight", f"The weight of {name}", self.table.loc[name, "weight"]))
            if fit.parameter is not None:
                found.append(Estimate(f"{name} parameter", f"The parameter of {name}", fit.parameter))
            found += [
                replace(each, name=f"{name}: {each.name}", given=("best model", name))
                for each in wording.coefficients(fit)
            ]
        return found

    def summary(self) -> str:
        table, best = self.table, self.table.index[0]
        rivals = table.index[1:][(table["delta"].iloc[1:] - table["delta"].iloc[0]).between(0, 2, "left")]
        failed = table.index[table["rank"] < table["rank"].iloc[0]]
        verdict = (
            f"Of {len(table)} models, {best} has the lowest AICc (weight {table['weight'].iloc[0]:.2f})."
        )
        if len(failed):
            verdict = (
                f"Of {len(table)} models, {best} is the best supported. The AICc is lower for "
                f"{listed(failed)}, but a test that allows for noise and uneven rates does not bear that out."
            )
        limits = sentences(
            f"Within 2 units of it: {listed(rivals)}." if len(rivals) else "",
            "The tests below do not allow for the model having been chosen.",
        )
        shown = table.drop(columns="rank").fillna({"at_bound": ""}).dropna(axis=1, how="all")
        key = (
            "pvalue tests a model against BM, where its AICc would have made it the best."
            if "pvalue" in shown
            else ""
        )
        return paragraphs(
            str(Answer("Which model describes the residuals best?", verdict, "", limits, AICC)),
            self.best.summary(),
            f"Models, best first\n{format_table(shown)}",
            key,
        )

    def facts(self) -> dict[str, Any]:
        return {"best": self.table.index[0], "models": self.table, **self.best.facts()}

    def methods(self) -> str:
        tested = (
            "A model other than Brownian motion or λ also had to pass a likelihood-ratio test that allows "
            "for noise and uneven rates, with Bonferroni's correction."
        )
        return sentences(
            f"We compared {len(self.table)} phylogenetic regressions ({listed(self.table.index, 50)}) on the "
            "same species by AICc, and report the best.",
            tested if self.table["pvalue"].notna().any() else "",
            self.best.methods(),
        )

    def references(self) -> tuple[str, ...]:
        return self.best.references()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"models": self.table, **self.best.tables()}

    def plot(self) -> Figure:
        from cladence.figures.weights import plot_weights

        return plot_weights(self.table)

    def figures(self) -> dict[str, Figure]:
        return {"weights": self.plot(), **self.best.figures()}


def compare_pgls_models(
    formula: str | Sequence[str],
    tree: Tree,
    table: pd.DataFrame,
    models: Sequence[str] = tuple(MODELS),
    *,
    method: str = "ML",
    measurement_error: bool | str = False,
    individuals: bool = False,
    level: float = 0.95,
    inference: str = "robust",
) -> ModelComparison:
    """Fit one formula or several under each model, and rank the fits by AICc.

    Noise and uneven rates favour every model but Brownian motion and λ. So if either of those is compared,
    another is the best only if it also passes the test of `trait_model`, on the regression's residuals.

    Args:
        formula: One formula or several, with the same response. All use the species that every one can.
        tree: The phylogeny.
        table: Traits, indexed by species.
        models: The names of models of `pgls`; by default all.
        method: As in `pgls`, and so are the rest.
        measurement_error: True, or the column of standard errors.
        individuals: Whether the rows are individuals.
        level: The confidence level.
        inference: "robust" or "classical", for the coefficients. The ranking is the same.

    Returns:
        The ranked `table`, every one of the `fits`, and the `best`.

    Unsuitable:
        For asking which process shaped one trait, which `compare_trait_models` answers.

    Example:
        >>> cladence.compare_pgls_models("log_orbit_area ~ log_skull_length", tree, traits).table.shape[0]
        7
    """
    require_level(level)
    formulas, names = (list(dict.fromkeys([x] if isinstance(x, str) else x)) for x in (formula, models))
    settings = [make_settings(name, method) for name in names]
    if not formulas or not settings:
        raise InputError("A comparison needs at least one formula and one model.")
    if method == "REML" and len(formulas) > 1:
        raise InputError("REML likelihoods of different formulas cannot be compared. Use ML.")
    posed = pose(formulas, tree, table, measurement_error, individuals, inference)
    noise_is_free = len(settings) > 1 and posed[0].estimate_error and not posed[0].has_individuals
    if noise_is_free and any(each.model.absorbs_noise for each in settings):
        note("The λ model was left out, as λ cannot be told apart from an estimated measurement error.")
        settings = [each for each in settings if not each.model.absorbs_noise]
    fits = {
        f"{text}, {each.model.name}" if len(formulas) > 1 else each.model.name: one.fit(each, level)
        for text, one in zip(formulas, posed, strict=True)
        for each in settings
    }
    return ModelComparison(
        matching=posed[0].matching, level=level, table=_best_first(_ranked(fits), fits, level), fits=fits
    )


def _ranked(fits: Mapping[str, PglsResult]) -> pd.DataFrame:
    columns = ["parameter", "at_bound", "n_parameters", "llf", "aicc"]
    rows = [[getattr(fit, column) for column in columns] for fit in fits.values()]
    table = pd.DataFrame(rows, pd.Index(list(fits), name="model"), columns).astype({"parameter": float})
    if np.isinf(table["aicc"]).all():
        raise InputError(
            "There are too few species for AICc, which needs two more than a model has parameters."
        )
    return akaike_table(table)


def _best_first(table: pd.DataFrame, fits: Mapping[str, PglsResult], level: float) -> pd.DataFrame:
    """Go down the ranking to the first model that needs no test, or passes it."""
    models = {name: fits[name].gls.frame.settings.model for name in table.index}
    doubted = [name for name, model in models.items() if model.parameter and not model.absorbs_noise]
    # κ is about branches, and all the others about whether change looks larger or smaller lately.
    n_questions, pvalues = len({models[name].name == "kappa" for name in doubted}), {}
    for best in table.index:
        if best not in doubted or len(doubted) == len(table):
            break
        pvalues[best] = min(residual_pvalue(fits[best].gls) * n_questions, 1.0)
        if pvalues[best] < 1 - level:
            break
    return table.assign(pvalue=pd.Series(pvalues, dtype=float)).loc[[best, *table.index.drop(best)]]
