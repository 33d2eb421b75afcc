"""What a logistic or Poisson regression says, saves and draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cladence.figures import Figure
from cladence.glm import wording
from cladence.glm.families import BINOMIAL
from cladence.glm.fitted import Glm
from cladence.inference.answers import Answer
from cladence.inference.findings import Finding
from cladence.inference.wording import format_percent, paragraphs, sentences
from cladence.regression.extras import Extra
from cladence.regression.panels import fit_panel, level_panel
from cladence.regression.wording import answers


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PglmResult(Glm):
    """A logistic or Poisson regression on a phylogeny. `extras` are further tables to show and save."""

    title = "Phylogenetic generalised linear model"
    figure_name = "fit"
    extras: Mapping[str, Extra] = field(default_factory=dict)

    def findings(self) -> list[Finding]:
        return [*wording.findings(self), *(each for extra in self.extras.values() for each in extra.findings)]

    def subject(self) -> str:
        chance = ", for the odds of {1} against {0}".format(*self.states) if self.states else ""
        return f"{self.formula}; {self.kind.regression}{chance}"

    def caveats(self) -> list[str]:
        return wording.caveats(self)

    def answers(self) -> list[Answer]:
        return answers(self, wording.coefficients(self))

    def summary(self) -> str:
        return paragraphs(wording.summary(self), *(extra.text() for extra in self.extras.values()))

    def methods(self) -> str:
        return sentences(wording.describe_fit(self), super().methods())

    def references(self) -> tuple[str, ...]:
        return (wording.reference(self),)

    def facts(self) -> dict[str, Any]:
        facts = self._attributes(
            "formula family method states params bse tvalues pvalues level nobs dispersion separated "
            "response_changes reference_levels independent_changes"
        )
        if model := self.ives_garland:
            facts |= {name: getattr(model, name) for name in ("alpha", "at_bound", "llf", "penalised_llf")}
        return facts | {"conf_int": self.conf_int(), "ratios": self.ratios()} | self._further_tables()

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        extras = {name: extra.table for name, extra in self.extras.items()}
        return {"terms": self.term_table()} | extras | self.term_evidence()

    def tables(self) -> dict[str, pd.DataFrame]:
        species = pd.DataFrame({"observed": self.data.values[:, -1], "fitted": self.fittedvalues})
        return {"coefficients": self.to_frame(), **self._further_tables(), "species": species}

    def plot(self) -> Figure:
        """The data with the fitted curve and band, with each group's mean, or against fitted values."""
        from cladence.figures.regression import plot_curves, plot_levels

        response, offset, label = self.data.values[:, -1], self.equations.offset, self.response
        if self.kind is BINOMIAL:
            label = f"Chance of {self.states[1]}: {label}"
        elif offset.any():
            response, label = response / np.exp(offset), f"{label} at an offset of 0"
        if groups := level_panel(self, response):
            return plot_levels(groups._replace(y_label=label), self.level, is_whole=not offset.any())
        panel = fit_panel(self, response=response)
        shown = f"The fitted curve and its {format_percent(self.level)} band"
        if panel.groups[0].band is None:
            shown = "On the line, the response equals its fitted value"
        title = f"{shown}{', at an offset of 0' if offset.any() else ''}."
        return plot_curves(panel._replace(y_label=label, title=title), self.level)
