"""The further tables that a command can add to a regression, each with its findings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cladence.base.errors import InputError, listed, note
from cladence.data.matching import as_numbers, holds_numbers
from cladence.data.names import locate
from cladence.inference.findings import Choice, Coefficient, Estimate, Finding, Test
from cladence.inference.wording import format_table
from cladence.regression import comparisons
from cladence.regression.fitted import Regression
from cladence.regression.linear import LinearModel

PAIRS = "Levels were compared in pairs, with Holm's p-values and Bonferroni's intervals."


class Extra(NamedTuple):
    heading: str
    table: pd.DataFrame
    findings: list[Finding]

    def text(self) -> str:
        return f"{self.heading}\n{format_table(self.table)}"


def contrasts(fit: LinearModel, factors: Sequence[str]) -> Extra:
    table, found = pd.concat({name: fit.contrasts(name) for name in factors}, names=["factor"]), []
    for name in factors:
        found += _pairs(fit, comparisons.level_means(fit.origin, name), table.loc[name], f"contrast {name}")
    return Extra("Differences between levels (simultaneous intervals)", table, found)


def slopes(fit: LinearModel, by: str | None, predictor: str | None, null: float) -> Extra:
    table, sums = (
        fit.slopes(by, predictor=predictor, null=null),
        comparisons.slopes(fit.origin, predictor, by),
    )
    method = f"Slopes were tested against {null:g}."
    found = _coefficients(fit, sums, "slope {}", method)
    if null:
        found += _coefficients(fit, sums, f"slope {{}} minus the tested {null:g}", method, -null)
    overall = "The slope, averaged over the species" if fit.origin.design.products else "The slope"
    return Extra(f"{overall if by is None else f'Slopes by {by}'}, tested against {null:g}", table, found)


def slope_contrasts(fit: LinearModel, by: str, predictor: str | None) -> Extra:
    table, sums = fit.slope_contrasts(by, predictor=predictor), comparisons.slopes(fit.origin, predictor, by)
    return Extra(
        "Differences between slopes (simultaneous intervals)", table, _pairs(fit, sums, table, "slopes")
    )


def _pairs(fit: LinearModel, sums: comparisons.Sums, table: pd.DataFrame, prefix: str) -> list[Finding]:
    tests: list[Finding] = [
        Test(f"{prefix} {pair} Holm pvalue", f"Is {pair} a difference?", pvalue, method=PAIRS)
        for pair, pvalue in table["pvalue_holm"].items()
    ]
    return [*_coefficients(fit, comparisons.differences(sums), f"{prefix} {{}}", PAIRS), *tests]


def _coefficients(
    fit: LinearModel, sums: comparisons.Sums, pattern: str, method: str, added: float | np.ndarray = 0.0
) -> list[Finding]:
    found = fit.tests.combine(comparisons.as_matrix(sums))
    names = [pattern.replace("{}", name) for name in sums]
    moved = found._replace(value=found.value + added).each()
    return [Coefficient(name, name, *each, method=method) for name, each in zip(names, moved, strict=True)]


def line_at(fit: LinearModel, texts: Sequence[str], pattern: str = "at {}") -> Extra:
    """Each text is such as "mass=10,diet=leaves"."""
    source = fit.origin
    table = pd.DataFrame(
        [_cells(text, source.used[list(source.design.formula.predictor_columns)]) for text in texts],
        pd.Index(texts, name="at"),
    )
    line, sums = fit.predict_at(table), dict(zip(texts, source.encode(table), strict=True))
    offset = source.design.offset(table, np.arange(len(table)))
    return Extra("The regression line at new values", line, _coefficients(fit, sums, pattern, "", offset))


def _cells(text: str, known: pd.DataFrame) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, equals, value in (part.partition("=") for part in text.split(",")):
        if not equals:
            raise InputError(
                f'Give new values as COLUMN=VALUE, with commas between columns, unlike "{text}".'
            )
        if (position := locate([name.strip()], known.columns.tolist())[0][0]) < 0:
            raise InputError(f"{name.strip()} is none of the predictors' columns, {listed(known.columns)}.")
        column, cell = known.iloc[:, position], value.strip()
        if column.name in cells:
            raise InputError(f'"{text}" gives {column.name} twice. Repeat --at for another set of values.')
        if holds_numbers(column):
            cells[column.name] = _number(cell, column)
        else:
            cells[column.name] = {str(level): level for level in column.unique()}.get(cell, cell)
    return cells


def _number(text: str, column: pd.Series) -> float:
    number, seen = float(pd.to_numeric(text, errors="coerce")), as_numbers(column, np.arange(len(column)))
    if not np.isfinite(number):
        raise InputError(f'The new value of {column.name} must be a number, not "{text}".')
    if not seen.min() <= number <= seen.max():
        note(
            f"{column.name} = {text} lies outside the data, which run from {seen.min():g} to {seen.max():g}."
        )
    return number


def bootstrap(fit: Regression, replicates: int, seed: int) -> Extra:
    table = fit.bootstrap(replicates, seed=seed)
    if fit.inference == "robust":
        table = table.iloc[len(fit.params) :]
        note(
            f"The bootstrap assumes the model, so it is given for {listed(table.index)} only. For the "
            "coefficients too, add --inference classical."
        )
    method = f"Bootstrap intervals came from {replicates:,} data sets simulated under the REML fit."
    found: list[Finding] = [
        Estimate(f"bootstrap {term}", f"{term}, by bootstrap", value, (low, high), method=method)
        for term, value, low, high in table.itertuples()
    ]
    return Extra("Parametric bootstrap intervals", table, found)


def cross_validation(fit: Regression) -> Extra:
    table, method = fit.cross_validation_score(), "Each species was predicted from all the others."
    found: list[Finding] = [
        Estimate(f"cross_validation {name}", label, table[name].item(), method=method)
        for name, label in {"rmse": "The typical error of prediction", "r2": "The share predicted"}.items()
    ]
    return Extra("Leave-one-out cross-validation", table, found)


def outliers(fit: Regression) -> Extra:
    table = fit.outliers()
    found: list[Finding] = [Choice("outlier", "An outlier", str(name)) for name in table.index.unique()]
    return Extra("Species that the others predict badly", table, found)


def predictions(fit: Regression) -> Extra:
    table = fit.predict()
    found: list[Finding] = [
        Coefficient(f"prediction {name}", f"The prediction for {name}", value, se, fit.df_resid)
        for name, value, se in table[["predicted", "se"]].itertuples()
    ]
    return Extra("Predictions for species without a response", table, found)
