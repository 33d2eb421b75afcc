"""What a PGLS regression says, saves and draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.findings import Finding
from cladence.inference.wording import paragraphs, sentences
from cladence.regression import panels, support, wording
from cladence.regression.extras import Extra
from cladence.regression.fitted import Regression


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PglsResult(Regression):
    """A regression on a phylogeny. `extras` are further tables to show and save, by name."""

    unreported = ("lr_pvalue",)
    extras: Mapping[str, Extra] = field(default_factory=dict)

    def findings(self) -> list[Finding]:
        return [*wording.findings(self), *(each for extra in self.extras.values() for each in extra.findings)]

    def subject(self) -> str:
        return f"{self.formula}; model: {self.model}"

    def caveats(self) -> list[str]:
        return support.caveats(self)

    def answers(self) -> list[Answer]:
        return wording.answers(self, wording.coefficients(self))

    def summary(self) -> str:
        return paragraphs(wording.summary(self), *(extra.text() for extra in self.extras.values()))

    def methods(self) -> str:
        return sentences(wording.describe_fit(self), super().methods())

    def references(self) -> tuple[str, ...]:
        return wording.references(self.gls.frame.settings.model)

    def facts(self) -> dict[str, Any]:
        facts = self._attributes(
            "formula model method inference params bse tvalues pvalues level llf aic aicc nobs df_resid "
            "n_parameters rsquared rsquared_adj sigma2 sigma2_error parameter_name parameter bounds at_bound "
            "reference_levels independent_changes"
        )
        facts |= {
            "conf_int": self.conf_int(),
            "parameter_interval": self.bounds and self.parameter_interval(),
        }
        return facts | self._further_tables()

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"terms": self.anova()} | {name: extra.table for name, extra in self.extras.items()}
        return tables | self.term_evidence()

    def tables(self) -> dict[str, pd.DataFrame]:
        species = self.cross_validate()
        species.insert(1, "fitted", self.fittedvalues.to_numpy())
        return {"coefficients": self.to_frame(), **self._further_tables(), "species": species}

    def plot(self) -> Figure:
        """The data with the fitted line and band, with each group's mean, or against fitted values."""
        from cladence.figures.regression import plot_levels, plot_panels

        if groups := panels.level_panel(self):
            return plot_levels(groups, self.level)
        return plot_panels([panels.fit_panel(self)], self.level)

    def plot_diagnostics(self) -> Figure:
        """Whitened residuals, and each species against its prediction from the others."""
        from cladence.figures.regression import plot_diagnostics

        whitened = self.whitened()
        expected = panels.normal_scores(len(whitened))
        return plot_diagnostics(whitened, expected, self.cross_validate(), self.outliers())

    def figures(self) -> dict[str, Figure]:
        return {"fit": self.plot(), "diagnostics": self.plot_diagnostics()}
