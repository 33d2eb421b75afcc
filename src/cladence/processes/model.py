"""`trait_model`: one model of how a trait evolved."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from cladence.base.errors import require_choice
from cladence.data.regimes import Groups
from cladence.figures import Figure
from cladence.inference.answers import Answer, yes_or_no
from cladence.inference.findings import Estimate, Finding, Test, state
from cladence.inference.result import Result
from cladence.inference.wording import (
    format_interval,
    format_number,
    format_p,
    format_table,
    paragraphs,
    sentences,
)
from cladence.models import MODELS, Model
from cladence.models.catalogue import RATE_TREND, SYNONYMS
from cladence.processes import fits, group_fits
from cladence.processes.study import Study, make_study
from cladence.speed.trait import Noise
from cladence.tree import Tree

HANSEN = (
    "Hansen, T. F. (1997). Stabilizing selection and the comparative analysis of adaptation. "
    "Evolution 51: 1341-1351."
)
ADEQUACY = (
    "We judged adequacy by testing the standardised contrasts for heavy tails, a trend in time and "
    "clustering in clades."
)


MOST_SENTENCES, OF_PULL = 5, ("half_life", "stationary_variance")


class Kind(NamedTuple):
    fit: type[fits.Fit]
    description: str
    model: Model = MODELS["BM"]


KINDS = {
    "white": Kind(fits.White, "white noise"),
    "BM": Kind(fits.Fit, "Brownian motion"),
    "lambda": Kind(fits.Lambda, "Pagel's λ", MODELS["lambda"]),
    "OUfixedRoot": Kind(fits.Pull, "an Ornstein-Uhlenbeck process (Hansen 1997)", MODELS["OUfixedRoot"]),
    "OUrandomRoot": Kind(
        fits.Pull, "an Ornstein-Uhlenbeck process (Hansen 1997) with a random root", MODELS["OUrandomRoot"]
    ),
    "EB": Kind(fits.Tempo, "an early burst", MODELS["EB"]),
    "rate_trend": Kind(fits.Tempo, RATE_TREND.description, RATE_TREND),
    "mean_trend": Kind(fits.MeanTrend, "a trend in the mean"),
    "persistence": Kind(fits.Persistent, "a persistent rate"),
    "BMS": Kind(group_fits.Rates, "a Brownian rate for each group"),
    "OUM": Kind(group_fits.Optima, "an optimum for each group (Hansen 1997)", MODELS["OUfixedRoot"]),
}


def trait_model(
    tree: Tree,
    y: pd.Series,
    model: str,
    *,
    groups: Groups | None = None,
    noise: Noise = None,
    method: str = "ML",
    level: float = 0.95,
) -> TraitModel:
    """Fit one model of a trait's evolution, with a test and intervals that allow for uneven rates.

    Args:
        tree: Any rooted tree. Half-lives and rates are in the units of its branch lengths.
        y: The trait, indexed by species.
        model: "white", "BM", "lambda", "OUfixedRoot" (or "OU"), "OUrandomRoot", "EB", "rate_trend",
            "mean_trend" or "persistence"; with groups, "BMS" for a rate each or "OUM" for an optimum each.
            Given groups, "BM" and "OU" mean those two.
        groups: A Series of groups by species; clades, as in `rate_shifts`; or maps from `read_simmap`.
        noise: The variance of the error in a species' value: a number, or a Series of squared standard
            errors. By default one variance is estimated. The tests always allow for noise.
        method: "ML" or "REML".
        level: The coverage of the intervals.

    Returns:
        The log-likelihood `llf` and the `params` that reach it, the `pvalue` of the model's test, and its
        `estimates` with intervals.

    Unsuitable: For choosing a model by trying several; `compare_trait_models` allows for that.

    Example:
        >>> cladence.trait_model(tree, traits["log_skull_length"], "BM").params.index.tolist()
        ['root', 'sigma2', 'noise']
    """
    name = (SYNONYMS | {"OU": "OUfixedRoot"}).get(model, model)
    if groups is not None:
        name = {"BM": "BMS", "OUfixedRoot": "OUM"}.get(name, name)
        require_choice("With groups, model", name, ["BMS", "OUM"])
    require_choice("model", name, KINDS)
    return fit_model(make_study(tree, y, groups, noise, method, level), name)


def fit_model(study: Study, name: str) -> TraitModel:
    kind = KINDS[name]
    fit = kind.fit(study, name, kind.description, kind.model)
    return TraitModel(matching=study.matching, level=study.level, trait=study.name, model=name, _fit=fit)


def quote(estimate: Estimate, level: float) -> str:
    """An estimate as a sentence. One that is not finite is given by its interval alone."""
    if estimate.interval == (0, math.inf):
        return f"{estimate.label}: not determined."
    if math.isfinite(estimate.value) or estimate.interval is None:
        return state(estimate, level)
    limits = format_interval(estimate.interval, level)
    return f"{estimate.label}: known only by its {limits}."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TraitModel(Result):
    """A fitted model of one trait. Tests and intervals are worked out when first asked for."""

    title: ClassVar[str] = "Model of a trait"
    table_name: ClassVar[str] = "estimates"
    trait: str
    model: str
    _fit: fits.Fit

    @property
    def llf(self) -> float:
        """The log-likelihood, restricted under REML."""
        return self._fit.llf

    @property
    def n_parameters(self) -> int:
        return self._fit.n_parameters

    @property
    def aicc(self) -> float:
        return self._fit.aicc

    @cached_property
    def params(self) -> pd.Series:
        """Where `llf` is reached. Optima are NaN unless the data determine them."""
        return pd.Series(self._fit.params(), name="estimate", dtype=float).rename_axis("parameter")

    @property
    def pvalue(self) -> float:
        """Against Brownian motion or, for OUM, against one optimum. BM and λ have none."""
        return self._fit.pvalue

    @property
    def adequacy(self) -> float:
        """The p-value for the null hypothesis that the model describes the data."""
        return self._fit.adequacy.pvalue

    @cached_property
    def _estimates(self) -> list[Estimate]:
        return [replace(each, method=self._how(), headline=True) for each in self._fit.estimates()]

    @property
    def estimates(self) -> pd.DataFrame:
        """What a paper would quote, with intervals: for OU the half-life, stationary variance and optima."""
        rows = {each.name: each.numbers(self.level) for each in self._estimates}
        return pd.DataFrame(rows.values(), pd.Index(rows, name="name"), ["estimate", "lower", "upper"], float)

    def subject(self) -> str:
        return self.trait

    def _how(self) -> str:
        fit, study = self._fit, self._fit.study
        likelihood = "restricted maximum likelihood" if study.method == "REML" else "maximum likelihood"
        noise = "" if isinstance(fit, fits.Lambda) and study.noise is None else f", with {study.noise_words}"
        return sentences(
            f"We fitted {fit.description} to {self.trait} by {likelihood}{noise}.",
            study.regimes.method if study.regimes and isinstance(fit, group_fits.Grouped) else "",
            fit.test_method if fit.question else "",
        )

    def adequacy_test(self) -> Test:
        found, question = self._fit.adequacy, f"Does {self.model} fail to describe the data?"
        return Test("adequacy_pvalue", question, found.pvalue, found.statistic, method=ADEQUACY)

    def adequacy_verdict(self) -> str:
        found = self._fit.adequacy
        if found.pvalue >= 1 - self.level:
            return f"There is no sign that this model fails to describe the data ({format_p(found.pvalue)})."
        return f"This model does not describe the data fully: {found.sign} ({format_p(found.pvalue)})."

    def adequacy_answer(self) -> Answer:
        return Answer("Does the model describe the data?", self.adequacy_verdict())

    def findings(self) -> list[Finding]:
        fit, how = self._fit, self._how()
        tests = (
            [Test("pvalue", fit.question, fit.pvalue, method=how, headline=True)]
            if math.isfinite(fit.pvalue)
            else []
        )
        quoted = {each.name for each in self._estimates}
        rest = [
            Estimate(name, f"The parameter {name}", value, method=how, headline=not fit.question)
            for name, value in self._fit.params().items()
            if name not in quoted and math.isfinite(value)
        ]
        return [*tests, *self._estimates, *rest, self.adequacy_test()]

    def caveats(self) -> list[str]:
        return self._fit.caveats()

    def sizes(self) -> str:
        """The estimates as sentences, or the first of many."""
        found, tree = self._estimates, self._fit.study.trait.tree
        shown = found if len(found) <= MOST_SENTENCES else [each for each in found if each.name in OF_PULL]
        quoted = [quote(each, self.level) for each in shown]
        if any("half_life" in each.name for each in shown):
            quoted.append(f"The tree's height is {format_number(tree.height)}.")
        return sentences(*quoted)

    def many_sizes(self) -> str:
        """The estimates as a table, if they are too many for sentences."""
        return format_table(self.estimates) if len(self._estimates) > MOST_SENTENCES else ""

    def answers(self) -> list[Answer]:
        if not math.isfinite(self.pvalue):
            return [self.adequacy_answer()]
        verdict = yes_or_no(self.pvalue, self.level, format_p(self.pvalue))
        return [
            Answer(self._fit.question, verdict, self.sizes(), sentences(*self.caveats())),
            self.adequacy_answer(),
        ]

    def summary(self) -> str:
        fit = self._fit
        described = fit.description.replace(" (Hansen 1997)", "")
        opening = f"{self.model} ({described}) for {self.trait} in {fit.trait.tree.n_tips:,} species."
        values = ", ".join(f"{name} = {format_number(value)}" for name, value in self.params.dropna().items())
        return paragraphs(
            self.lead(opening, "" if math.isfinite(self.pvalue) else self.sizes()),
            self.many_sizes(),
            f"By {fit.study.method}: {values}; log-likelihood {self.llf:.2f}.",
            fit.study.regimes.method if fit.study.regimes else "",
        )

    def references(self) -> tuple[str, ...]:
        return (HANSEN,) if self._fit.model.has_pull else ()

    def facts(self) -> dict[str, Any]:
        names = "trait model llf n_parameters aicc params pvalue estimates adequacy"
        return self._attributes(names) | {"method": self._fit.study.method}

    def plot(self) -> Figure:
        """The groups on the tree, or else the profile of the model's parameter, or else its contrasts."""
        return next(iter(self.figures().values()))

    def figures(self) -> dict[str, Figure]:
        return self._fit.figures()
