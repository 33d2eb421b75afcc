"""The numbers of a PGLS regression. All that the coefficients do not need is computed when asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cladence.base.errors import InputError, require_level
from cladence.gaussian.gls import Data, Gls
from cladence.gaussian.inference import Classical
from cladence.gaussian.robust import infer
from cladence.inference.information import aicc
from cladence.regression import diagnostics, ratios
from cladence.regression.bootstrap import bootstrap_intervals
from cladence.regression.linear import LinearModel


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression(LinearModel):
    """A regression on a phylogeny, with the accessors of statsmodels."""

    title = "Phylogenetic regression"
    gls: Gls
    inference: str = "robust"

    @cached_property
    def tests(self) -> Classical:
        """The one source of every coefficient, interval and p-value."""
        return infer(self.gls, self.inference)

    @property
    def data(self) -> Data:
        return self.gls.data

    @property
    def model(self) -> str:
        return self.gls.frame.settings.model.name

    @property
    def method(self) -> str:
        return self.gls.frame.settings.method

    @property
    def df_resid(self) -> int:
        """Species minus coefficients, also when the rows are individuals."""
        return self.gls.df_resid

    @property
    def n_parameters(self) -> int:
        return self.gls.n_parameters

    @property
    def llf(self) -> float:
        """The log-likelihood; under REML, the restricted one."""
        return self.gls.llf

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.llf

    @property
    def aicc(self) -> float:
        return aicc(self.llf, self.n_parameters, self.nobs)

    @cached_property
    def rsquared(self) -> float:
        """Against an intercept alone under the same covariance; never adjusted, even under REML."""
        return diagnostics.r_squared(self.gls)

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.nobs - 1) / (self.nobs - self.gls.data.n_terms)

    @property
    def sigma2(self) -> float:
        """The residuals' variance per unit of transformed branch length."""
        return self.gls.sigma2

    @property
    def sigma2_error(self) -> float:
        """The estimated variance of measurement error, or within species; 0 if none was estimated."""
        return self.gls.sigma2_error

    @property
    def parameter_name(self) -> str | None:
        return self.gls.frame.settings.model.parameter

    @property
    def parameter(self) -> float | None:
        """λ, κ, δ, the early-burst rate or α; None for Brownian motion."""
        return None if self.parameter_name is None else self.gls.parameter

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The range in which the parameter was searched, if it was."""
        axis = self.gls.frame.axis
        return (axis.low, axis.high) if axis.points > 1 else None

    @property
    def at_bound(self) -> str | None:
        """Which bound the estimated parameter sits on: "lower", "upper" or None."""
        if self.bounds is None:
            return None
        return {self.bounds[0]: "lower", self.bounds[1]: "upper"}.get(self.gls.parameter)

    @property
    def resid(self) -> pd.Series:
        """Raw residuals, which relatives share; check assumptions with `whitened` instead."""
        return (self.gls.data.values[:, -1] + self._offset - self.fittedvalues).rename("residual")

    def lr_interval(self, term: str, level: float | None = None) -> tuple[float, float]:
        """A coefficient's likelihood-ratio interval, which assumes the model."""
        return ratios.ratio_interval(self.gls, self._column(term), self._level(level))

    def parameter_interval(self, level: float | None = None) -> tuple[float, float]:
        """The profile-likelihood interval of the model's parameter, within its bounds."""
        if self.bounds is None:
            raise InputError("This fit has no estimated model parameter, and so no interval for one.")
        return self.gls.interval(self._level(level), reml_from=0 if self.inference == "robust" else np.inf)

    def bootstrap(
        self,
        replicates: int = 999,
        *,
        level: float | None = None,
        seed: int | None = 0,
        workers: int | None = None,
    ) -> pd.DataFrame:
        """Parametric bootstrap intervals, from REML fits that assume the model, with classical estimates."""
        return bootstrap_intervals(self.gls, replicates, self._level(level), seed, workers)

    def anova(self) -> pd.DataFrame:
        """Each term given all those that do not contain it (type II).

        ``pvalue`` is this fit's test. ``lr_pvalue`` is the likelihood-ratio test, which assumes the model.
        """
        return self.term_table().assign(lr_pvalue=self._ratio_pvalues)

    @cached_property
    def _ratio_pvalues(self) -> list[float]:
        return ratios.ratio_tests(self.gls, self.nested.values())

    def whitened(self) -> pd.DataFrame:
        """Fitted values and residuals with the tree's effect removed; the residuals should be N(0, 1).

        Each row compares the clade that it names with its sisters; the root's row is the overall level.
        """
        return diagnostics.whitened(self.gls)

    def cross_validate(self) -> pd.DataFrame:
        """Each row predicted from its predictors and all the other rows, with a test of its error."""
        return diagnostics.leave_one_out(self.gls, self._species, self._offset)

    def cross_validation_score(self) -> pd.DataFrame:
        """The root mean square error of `cross_validate`, and the share of the variance that it predicts."""
        table = self.cross_validate().dropna(subset="error")
        squared = float((table["error"] ** 2).mean())
        scores = {"n": len(table), "rmse": squared**0.5, "r2": 1 - squared / table["observed"].var(ddof=0)}
        observed = self.response if self.source is None else str(self.source.design.formula.response)
        return pd.DataFrame(scores, pd.Index([observed], name="response"))

    def outliers(self, alpha: float = 0.05) -> pd.DataFrame:
        """The species that the others predict badly; `alpha` is the chance of naming any in error."""
        require_level(alpha)
        table = self.cross_validate()
        return table[table["pvalue_holm"] < alpha].sort_values("pvalue")

    def predict(self, table: pd.DataFrame | None = None, *, level: float | None = None) -> pd.DataFrame:
        """Predict tips that have no response, from their predictors and their relatives' residuals.

        By default these are the tips whose response was missing; `table` gives other predictors. The
        column ``fitted`` is the regression line alone.
        """
        return self.origin.predict(self.gls, self.tests.coefficients.value, table, self._level(level))
