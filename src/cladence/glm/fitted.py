"""The numbers of a logistic or Poisson regression."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import InputError
from cladence.formulas import INTERCEPT
from cladence.gaussian.gls import Data
from cladence.gaussian.inference import Wald
from cladence.glm import prediction, scores
from cladence.glm.equations import Equations
from cladence.glm.families import BINOMIAL, POISSON, Family
from cladence.inference.estimates import Estimates
from cladence.regression.linear import LinearModel

if TYPE_CHECKING:
    from cladence.glm.ives_garland import IvesGarland


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Glm(LinearModel):
    """Coefficients, contrasts and slopes are log odds or log means; predictions are chances or counts.

    Attributes:
        linear: The linear predictor at the root of the `equations`.
        states: For a binary response, the values that 0 and 1 stand for.
    """

    equations: Equations
    linear: Floats
    states: tuple[str, ...]
    method: str = "robust"

    @property
    def data(self) -> Data:
        return self.equations.data

    @property
    def kind(self) -> Family:
        return self.equations.family

    @property
    def family(self) -> str:
        return self.kind.name

    @cached_property
    def ives_garland(self) -> IvesGarland | None:
        """That model's `alpha`, `llf` and `penalised_llf`, if it was asked for."""
        if self.method == "robust":
            return None
        from cladence.glm.ives_garland import fit_ives_garland

        start = self.equations.regression(self.linear).coefficients
        return fit_ives_garland(self.data, self.equations.offset, self.method == "logistic_MPLE", start)

    @cached_property
    def tests(self) -> Wald:
        return self.ives_garland.tests() if self.ives_garland else scores.infer(self.equations, self.linear)

    def mean(self, linear: Floats) -> Floats:
        return self.kind.mean(linear)

    @property
    def resid(self) -> pd.Series:
        """The response less its fitted value. Relatives share these."""
        return (self.data.values[:, -1] - self.fittedvalues).rename("residual")

    @cached_property
    def response_changes(self) -> int | None:
        """The fewest changes of a binary response that the tree allows."""
        return scores.response_changes(self.equations) if self.kind is BINOMIAL else None

    @property
    def dispersion(self) -> float | None:
        """The variance of counts about the line, as a multiple of Poisson's, by Pearson's statistic."""
        if self.kind is BINOMIAL:
            return None
        counts, mean = self.data.values[:, -1], self.fittedvalues.to_numpy()
        mean = np.maximum(mean * counts.sum() / mean.sum(), 1e-300)
        return float(((counts - mean) ** 2 / mean).sum() / (self.nobs - self.data.n_terms))

    @cached_property
    def separated(self) -> bool:
        """Whether the predictors tell some species' responses with certainty, so that ML would not end."""
        from cladence.glm.separation import is_separated

        return is_separated(self.data.values[:, :-1], self.data.values[:, -1], self.kind is BINOMIAL)

    @property
    def ratio_name(self) -> str:
        return self.kind.ratio.replace(" ", "_")

    def ratios(self, level: float | None = None) -> pd.DataFrame:
        """The factor by which one unit of each predictor multiplies the odds, or the mean count."""
        found = pd.DataFrame(self._columns(self.tests.coefficients, self._level(level)), self._terms)
        columns = {self.ratio_name: self.ratio_name, "ratio_lower": "lower", "ratio_upper": "upper"}
        return found[[*columns, "pvalue"]].rename(columns=columns).drop(INTERCEPT, errors="ignore")

    def _columns(self, effects: Estimates, level: float, null: float = 0.0) -> dict[str, Floats]:
        columns = effects.columns(level, null)
        if self.ives_garland:
            columns["df"] = np.full_like(columns["df"], np.inf)
        names = {self.ratio_name: "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
        return columns | {name: POISSON.mean(columns[of]) for name, of in names.items()}

    def term_table(self) -> pd.DataFrame:
        """Wald tests are read from the normal distribution, so their degrees of freedom are infinite."""
        table = super().term_table()
        return table.assign(df_resid=np.inf) if self.ives_garland else table

    def _line_table(self, line: Estimates, index: pd.Index, level: float) -> pd.DataFrame:
        means = map(self.mean, (line.value, *line.interval(level)))
        return pd.DataFrame(dict(zip(("fitted", "lower", "upper"), means, strict=True)), index)

    def predict(self, table: pd.DataFrame | None = None, *, level: float | None = None) -> pd.DataFrame:
        """The chance, or the count with its interval, for tips that have no response, given their relatives.

        By default these are the tips whose response was missing; `table` gives other predictors. The
        column ``fitted`` is the regression line alone.
        """
        if self.method != "robust":
            raise InputError("Only the default method predicts from relatives. For the line, use predict_at.")
        tree, tips, design, offset = self.origin.unfitted(self.data.tree, table)
        columns = prediction.predict_tips(
            self.equations, self.linear, tree, tips, design, offset, self._level(level)
        )
        return pd.DataFrame(columns, tree.tip_index[tips])
