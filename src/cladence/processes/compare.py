"""`compare_trait_models`: which process shaped a trait?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import listed
from cladence.data.regimes import Groups
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.findings import Choice, Estimate, Finding, Test
from cladence.inference.information import akaike_table
from cladence.inference.wording import AICC, format_number, format_p, format_table, paragraphs, sentences
from cladence.processes.fits import LOCAL
from cladence.processes.model import ADEQUACY, HANSEN, KINDS, TraitModel, fit_model
from cladence.processes.study import Study, make_study
from cladence.speed.log_scale import ScaleDependent, on_both_scales
from cladence.speed.trait import Noise
from cladence.tree import Tree

OU = "OUfixedRoot"
USUAL = "white", "BM", "lambda", OU, "EB", "rate_trend", "persistence"
# These ask one question, whether change looks larger or smaller lately, and each test has one side of it.
ONE_QUESTION = "white", OU, "EB", "rate_trend"

QUESTION = "Which process shaped the trait?"
HALF_LIFE = "A half-life is the time in which a rate, or a distance from an optimum, falls by half."


def compare_trait_models(
    tree: Tree, y: pd.Series, *, groups: Groups | None = None, noise: Noise = None, level: float = 0.95
) -> TraitModels:
    """Fit every model of one trait by maximum likelihood, and say which the data support.

    Args:
        tree: Any rooted tree. With fossils, a trend in the mean is fitted too.
        y: The trait, indexed by species.
        groups: As in `trait_model`. They add a rate for each group (BMS) and an optimum for each (OUM).
        noise: As in `trait_model`: by default it is estimated in every model.
        level: The coverage of the intervals. The chance of leaving Brownian motion wrongly is 1 - level.

    Returns:
        The `table` of models, their `fits`, and the name of the one `supported`. That is "BM" unless another
        passes its test; of those that do, it is the one with the lowest AICc.

    Unsuitable: For telling a pull from a rising rate without fossils, and for fewer than 10 species.

    Example:
        >>> cladence.compare_trait_models(tree, traits["log_skull_length"]).supported
        'BM'
    """
    study = make_study(tree, y, groups, noise, "ML", level)

    def on_scale(name: str, values: Floats, noise: Noise) -> TraitModels:
        return _compare(replace(study, name=name, values=values, noise=noise))

    return on_both_scales(on_scale, study.matching.tree, study.name, study.values, noise)


def _compare(study: Study) -> TraitModels:
    has_fossils = study.has_fossils
    names = [*USUAL, *(["mean_trend"] if has_fossils else []), *(["BMS", "OUM"] if study.regimes else [])]
    fits = {name: fit_model(study, name) for name in names}
    columns = ["n_parameters", "llf", "aicc", "pvalue"]
    rows = [[getattr(fit, column) for column in columns] for fit in fits.values()]
    table = pd.DataFrame(rows, pd.Index(names, name="model"), columns)
    n_questions = 1 + int(table["pvalue"].drop(list(ONE_QUESTION)).count())
    table = akaike_table(table.assign(adjusted=np.minimum(table["pvalue"] * n_questions, 1)))
    passed = (table["adjusted"] < 1 - study.level) | (table.index == "BM")
    if passed[OU] and not has_fossils:
        # A rising rate is then the same explanation under another name.
        passed["rate_trend"] = False
    supported = str(passed.idxmax())
    order = [supported, *table.index.drop(supported)]
    table = table.loc[order, ["n_parameters", "llf", "aicc", "delta", "weight", "pvalue", "adjusted"]]
    return TraitModels(
        matching=study.matching, level=study.level, trait=study.name, table=table, fits=fits, _study=study,
        _n_questions=n_questions,
    )  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TraitModels(ScaleDependent):
    """Models of one trait.

    Attributes:
        table: The supported model, and then the others by AICc. Each has the `pvalue` of its test, and that
            `adjusted` for the number of questions asked, which decides.
        fits: Each `TraitModel`, by name.
    """

    title: ClassVar[str] = "Models of a trait"
    table_name: ClassVar[str] = "models"
    works_cited: ClassVar[tuple[str, ...]] = (HANSEN,)
    table: pd.DataFrame
    fits: Mapping[str, TraitModel]
    _study: Study
    _n_questions: int

    @property
    def supported(self) -> str:
        return str(self.table.index[0])

    @property
    def best(self) -> TraitModel:
        """The fit of the supported model."""
        return self.fits[self.supported]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def _how(self) -> str:
        study, described = self._study, [KINDS[name].description for name in self.fits]
        return sentences(
            f"We fitted {len(described)} models to {self.trait} by maximum likelihood, with "
            f"{study.noise_words}: {listed(described, len(described))}.",
            study.regimes.method if study.regimes else "",
            "A model was preferred to Brownian motion only if it passed a likelihood-ratio test, with "
            f"Bonferroni's correction for {self._n_questions} questions, and of those we took the "
            "lowest AICc.",
            LOCAL.replace("The test", "Each test"),
        )

    @cached_property
    def _quoted(self) -> dict[str, list[Estimate]]:
        """The supported model's estimates. Brownian motion has none, so there they bound any pull."""
        name = OU if self.supported == "BM" else self.supported
        return {name: self.fits[name]._estimates}

    def findings(self) -> list[Finding]:
        how = self._how()
        found: list[Finding] = [
            *self.log_tests(),
            Choice(
                "supported",
                "The supported model",
                self.supported,
                method=how,
                headline=True,
                question=QUESTION,
            ),
        ]
        for name, pvalue in self.table["adjusted"].reindex(list(self.fits)).dropna().items():
            question = self.fits[str(name)]._fit.question
            found.append(
                Test(
                    f"{name} adjusted pvalue",
                    question,
                    pvalue,
                    method=how,
                    headline=True,
                    given=("supported", str(name)),
                )
            )
        for name, estimates in self._quoted.items():
            found += [
                replace(each, name=f"{name}: {each.name}", method=how, given=("supported", name))
                for each in estimates
            ]
        question = "Does the supported model fail to describe the data?"
        return [*found, replace(self.best.adequacy_test(), label=question, method=ADEQUACY, headline=True)]

    def brief_verdict(self) -> str:
        return f"the supported model is {self.supported}"

    def verdict(self) -> str:
        """The answer in a few sentences."""
        return sentences(*self._verdict())

    def _verdict(self) -> tuple[str, str]:
        if self.supported != "BM":
            passed = format_p(self.table["adjusted"].iloc[0])
            return (
                f"The data support {self.supported}: {self.trait} {self.best._fit.claim} ({passed}).",
                self.best.sizes(),
            )
        shortest = self.fits[OU].estimates.loc["half_life", "lower"]
        return (
            f"No model is supported over Brownian motion (BM) for {self.trait}.",
            f"Any pull towards an optimum has a half-life of at least {format_number(shortest)}, on a tree "
            f"of height {format_number(self._study.trait.tree.height)}."
            if shortest
            else "These data cannot rule out a pull of any strength.",
        )

    def _why_not(self, row: pd.Series) -> str:
        if not row["pvalue"] < 1 - self.level:
            return " but fails its test: noise or uneven rates can mimic it."
        return (
            f". Tested alone it passes ({format_p(row['pvalue'])}), but not as one of the "
            f"{self._n_questions} questions asked here ({format_p(row['adjusted'])})."
        )

    def caveats(self) -> list[str]:
        table, caveats = self.table, self.best.caveats()
        lowest, others = table["delta"].idxmin(), table.iloc[1:]
        if table.loc["white", "aicc"] < table["aicc"].iloc[0] + 2 and self.supported == "BM":
            caveats.append(
                "White noise fits about as well or better, so relatives may be no more alike than others."
            )
        elif table["delta"].iloc[0] > 2 and not table["adjusted"].fillna(0)[lowest] < 1 - self.level:
            caveats.append(f"{lowest} has the lowest AICc{self._why_not(table.loc[lowest])}")
        if len(also := others.index[others["adjusted"] < 1 - self.level].drop("white", errors="ignore")):
            caveats.append(
                f"A test is passed by {listed(also)}, but {self.supported} is preferred for its fit."
            )
        untested = self.fits["persistence"].caveats() if np.isnan(table.loc["persistence", "pvalue"]) else []
        return [*caveats, *untested]

    def answers(self) -> list[Answer]:
        verdict, numbers = self._verdict()
        size, limits = ("", numbers) if self.supported == "BM" else (numbers, "")
        terms = f"BM is a random walk. {HALF_LIFE if 'half-life' in numbers else ''}".strip()
        which = Answer(QUESTION, verdict, size, sentences(limits, *self.caveats()), terms)
        return [which, self.best.adequacy_answer()]

    def summary(self) -> str:
        painting = self._study.regimes.method if self._study.regimes else ""
        key = (
            f"{self._study.trait.tree.n_tips:,} species, with {self._study.noise_words}. llf is the "
            f"log-likelihood. {AICC} delta is the excess over the lowest AICc. pvalue tests a model against "
            "BM (OUM against one optimum), allowing for noise and uneven rates; adjusted allows for the "
            f"{self._n_questions} questions asked, and decides."
        )
        return self.with_log_verdict(
            paragraphs(
                self.lead(f"Models of {self.trait}."),
                self.best.many_sizes(),
                format_table(self.table),
                sentences(key, painting),
            )
        )

    def facts(self) -> dict[str, Any]:
        found = self._attributes("trait supported table on_log_scale")
        return found | {
            "verdict": self.verdict(),
            "params": self._parameters(),
            "adequacy": self.best.adequacy,
        }

    def _parameters(self) -> pd.DataFrame:
        return pd.concat(
            {name: self.fits[name].params for name in self.table.index}, names=["model"]
        ).to_frame()

    def tables(self) -> dict[str, pd.DataFrame]:
        estimates = pd.concat({name: self.fits[name].estimates for name in self._quoted}, names=["model"])
        return {"models": self.table, "parameters": self._parameters(), "estimates": estimates}

    def plot(self) -> Figure:
        """Each model's AICc, marked by the outcome of its test."""
        from cladence.figures.models import plot_models

        return plot_models(self.table, self.level)

    def figures(self) -> dict[str, Figure]:
        return {"models": self.plot(), **self.best.figures()}
