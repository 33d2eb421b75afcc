"""What every regression offers, whatever its response: coefficients, terms, contrasts and the line."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed, require_level
from cladence.formulas import INTERCEPT, as_table, select
from cladence.gaussian.gls import Data
from cladence.gaussian.inference import Nested, TermTest, Wald
from cladence.gaussian.robust import Robust
from cladence.inference.estimates import Estimates
from cladence.inference.multiplicity import holm
from cladence.inference.result import Result
from cladence.regression import comparisons, evidence
from cladence.regression.source import Source

_LIMITS = pd.Index(["lower", "upper"])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearModel(Result):
    """A linear predictor on a phylogeny, with the accessors of statsmodels."""

    source: Source | None = None

    @property
    def data(self) -> Data:
        raise NotImplementedError

    @property
    def tests(self) -> Wald:
        """The one source of every coefficient, interval and p-value."""
        raise NotImplementedError

    def mean(self, linear: Floats) -> Floats:
        """The response that is expected at these values of the linear predictor."""
        return linear

    @property
    def fittedvalues(self) -> pd.Series:
        line = self.data.values[:, :-1] @ self.tests.coefficients.value
        return pd.Series(self.mean(line + self._offset), self._species, name="fitted")

    @property
    def formula(self) -> str:
        names = self.data.names
        if self.source is None:
            return f"{names[-1]} ~ {' + '.join(names[1:-1]) or 1}"
        return self.source.design.formula.text

    @property
    def response(self) -> str:
        """What the coefficients explain: the formula's response, less any offset."""
        return self.data.names[-1]

    @cached_property
    def _terms(self) -> pd.Index:
        return pd.Index(self.data.names[:-1], name="term")

    @cached_property
    def _species(self) -> pd.Index:
        data = self.data
        return data.tree.tip_index if data.row_tips is None else data.tree.tip_index[data.row_tips]

    @property
    def _offset(self) -> Floats | float:
        return 0.0 if self.source is None else self.source.offset

    @property
    def params(self) -> pd.Series:
        return pd.Series(self.tests.coefficients.value, self._terms, name="estimate", copy=True)

    @property
    def bse(self) -> pd.Series:
        """Standard errors; infinite where a coefficient has no replication."""
        found = self.tests.coefficients
        return pd.Series(np.where(found.df < 1, np.inf, found.se), self._terms, name="se")

    @property
    def tvalues(self) -> pd.Series:
        return pd.Series(self.tests.coefficients.t(), self._terms, name="t")

    @property
    def pvalues(self) -> pd.Series:
        return pd.Series(self.tests.coefficients.pvalue(), self._terms, name="pvalue")

    @property
    def nobs(self) -> int:
        return len(self.data.values)

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self.tests.covariance, self._terms, self._terms)

    def conf_int(self, level: float | None = None) -> pd.DataFrame:
        """For each coefficient, the values that its test does not reject."""
        limits = np.column_stack(self.tests.coefficients.interval(self._level(level)))
        return pd.DataFrame(limits, self._terms, _LIMITS)

    @cached_property
    def nested(self) -> Nested:
        if self.source is not None:
            return self.source.nested()
        columns = range(len(self._terms))
        return {self._terms[own]: ([each for each in columns if each != own], [own]) for own in columns[1:]}

    @cached_property
    def term_tests(self) -> dict[str, TermTest]:
        return self.tests.test_terms(self.nested)

    def term_table(self) -> pd.DataFrame:
        index = pd.Index(list(self.nested), name="term")
        return pd.DataFrame(list(self.term_tests.values()), index, list(TermTest._fields))

    @property
    def reference_levels(self) -> dict[str, str]:
        """The level with which each factor's coefficients compare the others, where there is one."""
        terms = () if self.source is None else self.source.design.terms
        coded = [
            each
            for term in terms
            for each, full in zip(term.variables, term.by_level, strict=True)
            if not full
        ]
        return {each.name: str(each.reference) for each in coded if each.reference is not None}

    @cached_property
    def independent_changes(self) -> dict[str, int]:
        """The fewest changes of each factor that the tree allows."""
        return {} if self.source is None else evidence.independent_changes(self.source, self.data)

    def evidence(self, term: str) -> pd.DataFrame:
        """The branches that say most for a term or coefficient, with their shares of what points its way."""
        if not isinstance(tests := self.tests, Robust) or term == INTERCEPT:
            raise InputError("Evidence by branch is for the predictors of a fit with robust inference.")
        nested = self.nested.get(term)
        direction = tests.direction(*nested) if nested else tests.root_inverse[self._column(term)]
        return evidence.strongest(self.data.tree, evidence.shares(tests, direction))

    def contrasts(self, factor: str, *, level: float | None = None) -> pd.DataFrame:
        """Every difference between a factor's levels, with Holm's p-values and simultaneous intervals.

        If the factor interacts with other predictors, differences are averaged over their observed values.
        """
        return self._in_pairs(comparisons.level_means(self.origin, factor), level)

    def slopes(
        self,
        by: str | None = None,
        *,
        predictor: str | None = None,
        null: float = 0.0,
        level: float | None = None,
    ) -> pd.DataFrame:
        """The slope in each group of the factor `by`, or overall, tested against `null`, such as isometry.

        Name the `predictor` if the formula has several numeric ones.
        """
        if not (isinstance(null, Real) and np.isfinite(null)):
            raise InputError(f"The slope to test against must be one finite number, not {null!r}.")
        sums = comparisons.slopes(self.origin, predictor, by)
        columns = self._columns(self.tests.combine(comparisons.as_matrix(sums)), self._level(level), null)
        return pd.DataFrame({**columns, "null": float(null)}, pd.Index(list(sums), name=by or "term"))

    def slope_contrasts(
        self, by: str, *, predictor: str | None = None, level: float | None = None
    ) -> pd.DataFrame:
        """Every difference between groups' slopes, with Holm's p-values and simultaneous intervals."""
        return self._in_pairs(comparisons.slopes(self.origin, predictor, by), level)

    def _in_pairs(self, sums: comparisons.Sums, level: float | None) -> pd.DataFrame:
        pairs = comparisons.differences(sums)
        found = self.tests.combine(comparisons.as_matrix(pairs))
        columns = self._columns(found, 1 - (1 - self._level(level)) / len(pairs))
        index = pd.Index(list(pairs), name="contrast")
        return pd.DataFrame({**columns, "pvalue_holm": holm(columns["pvalue"])}, index)

    def predict_at(self, table: pd.DataFrame, *, level: float | None = None) -> pd.DataFrame:
        """The regression line at any values of the predictors, a row for each, with its interval."""
        if not isinstance(table, pd.DataFrame):
            raise InputError("Give the new values as a pandas DataFrame, with a column for each predictor.")
        source, table = self.origin, as_table(table)
        needed = source.design.formula.predictor_columns
        if lacking := [name for name in needed if name not in table or table[name].isna().any(axis=None)]:
            raise InputError(f"Every new row needs a value of {listed(lacking)}.")
        table = select(table, needed)
        line = self.tests.combine(source.encode(table))
        line = line._replace(value=line.value + source.design.offset(table, np.arange(len(table))))
        return self._line_table(line, table.index, self._level(level))

    def _line_table(self, line: Estimates, index: pd.Index, level: float) -> pd.DataFrame:
        found = pd.DataFrame(line.columns(level), index)
        return found[["estimate", "se", "lower", "upper"]].rename(columns={"estimate": "fitted"})

    def term_evidence(self) -> dict[str, pd.DataFrame]:
        """The table of every term's `evidence` by its file stem, if the fit has one."""
        if not (isinstance(self.tests, Robust) and self.nested):
            return {}
        return {"evidence": pd.concat({name: self.evidence(name) for name in self.nested}, names=["term"])}

    @property
    def origin(self) -> Source:
        """The formula and table, for all that needs them."""
        if self.source is None:
            raise InputError("This fit was not made from a formula. Call pgls for contrasts and predictions.")
        return self.source

    def _column(self, term: str) -> int:
        if term not in self._terms:
            raise InputError(f"This fit has no coefficient called {term}. It has {listed(self._terms)}.")
        return list(self._terms).index(term)

    def _level(self, level: float | None) -> float:
        require_level(level := self.level if level is None else level)
        return level

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._columns(self.tests.coefficients, self.level), self._terms)

    def _columns(self, effects: Estimates, level: float, null: float = 0.0) -> dict[str, Floats]:
        return effects.columns(level, null)
