"""Phylogenetic generalised least squares from a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, note, require_choice, require_level
from cladence.data.matching import Matching, match_species, note_scale, require_continuous
from cladence.data.names import find_column
from cladence.data.states import note_mixed_levels
from cladence.formulas import (
    Formula,
    as_table,
    build_design,
    build_response,
    read_formula,
    response_levels,
    select,
)
from cladence.gaussian.gls import Data, fit_gls
from cladence.gaussian.robust import INFERENCES
from cladence.gaussian.settings import Settings, make_settings
from cladence.regression.errors import predictor_effects, response_variances
from cladence.regression.individuals import split_within
from cladence.regression.result import PglsResult
from cladence.regression.source import Source
from cladence.tree import Tree


def pgls(
    formula: str,
    tree: Tree,
    table: pd.DataFrame,
    model: str = "lambda",
    *,
    method: str = "ML",
    measurement_error: bool | str = False,
    individuals: bool = False,
    parameter: float | None = None,
    bounds: tuple[float, float] | None = None,
    level: float = 0.95,
    inference: str = "robust",
    predictor_errors: Mapping[str, str] | None = None,
) -> PglsResult:
    """Regress one trait on others, allowing for the resemblance of related species.

    `model` weighs the evidence, and the errors are measured from the data, so the tests hold when lineages
    differ in speed or species are misplaced. To ask only whether two traits are associated, use `correlate`.

    Args:
        formula: Such as ``"log(brain) ~ log(body mass) * diet"``, with the meaning that it has in R.
        tree: The phylogeny; fossil tips and polytomies are allowed.
        table: Traits, indexed by species. Columns of text are factors.
        model: "BM", "lambda", "kappa", "delta", "EB", "OUfixedRoot" or "OUrandomRoot".
        method: "ML" or "REML".
        measurement_error: True to estimate one error variance for the response, or the name of a
            column that holds each species' standard error.
        individuals: Whether the rows are individuals, several to a species. A term's coefficient is then
            its slope among species, and the slope within them has a row of its own.
        parameter: A value at which to fix the model's parameter.
        bounds: The range in which to search for it.
        level: The confidence level of the intervals.
        inference: "classical" gives the estimates and t tests of R's phylolm, which assume the model.
        predictor_errors: For a column that is a predictor, the column of its standard errors, in its own
            units. Its slope is then not flattened by them.

    Returns:
        The fit, with the accessors of statsmodels.

    Unsuitable:
        For a response that has two states or is a small count: use `pglm`.

    Example:
        >>> cladence.pgls("log_orbit_area ~ log_skull_length", tree, traits).params.index.tolist()
        ['Intercept', 'log_skull_length']
    """
    require_level(level)
    settings = make_settings(model, method, parameter, bounds)
    (posed,) = pose([formula], tree, table, measurement_error, individuals, inference, predictor_errors)
    return posed.fit(settings, level)


@dataclass(frozen=True)
class Posed:
    """A regression that is ready to be fitted under any model."""

    matching: Matching
    source: Source
    data: Data
    estimate_error: bool
    inference: str

    @property
    def has_individuals(self) -> bool:
        return self.data.row_tips is not None

    def fit(self, settings: Settings, level: float) -> PglsResult:
        if self.estimate_error and settings.model.absorbs_noise and not self.has_individuals:
            raise InputError(
                "λ and an estimated measurement error describe the same variance and cannot be told apart. "
                "Choose another model, such as BM, or give each species' standard error."
            )
        gls = fit_gls(self.data, replace(settings, estimate_error=self.estimate_error))
        return PglsResult(
            matching=self.matching, gls=gls, source=self.source, level=level, inference=self.inference
        )


def pose(
    texts: Sequence[str],
    tree: Tree,
    table: pd.DataFrame,
    measurement_error: bool | str = False,
    individuals: bool = False,
    inference: str = "robust",
    predictor_errors: Mapping[str, str] | None = None,
) -> list[Posed]:
    """Code formulas of one response, on the species that have every value that any of them needs."""
    table = as_table(table)
    require_choice("inference", inference, INFERENCES)
    if not isinstance(measurement_error, bool | np.bool_ | str):
        raise InputError("measurement_error must be True, False or the name of a column of standard errors.")
    of_response = [measurement_error] if isinstance(measurement_error, str) else []
    of_predictors = _error_columns(predictor_errors, table, inference)
    error_columns = [*of_response, *of_predictors.values()]
    if error_columns and individuals:
        raise InputError("Give either individuals or each species' standard error, not both.")
    available = dict.fromkeys(table.columns.tolist())
    formulas = [read_formula(text, available, error_columns, needs_response=True) for text in texts]
    for name in set(of_predictors).difference(*(formula.predictor_columns for formula in formulas)):
        raise InputError(f"{name} is given a standard error, but is not a predictor in the formula.")
    used = select(table, [name for formula in formulas for name in formula.columns] + error_columns)
    note_mixed_levels(used)
    matching = match_species(tree, used, individuals=individuals)
    rows, row_tips = _observations(matching, individuals)
    errors = response_variances(used[of_response[0]], rows, formulas[0]) if of_response else None
    estimate_error = row_tips is not None or (not of_response and bool(measurement_error))

    name, response = _shared_response(formulas, used, rows)
    note_scale(
        matching.tree,
        name,
        response if row_tips is None else np.bincount(row_tips, response) / np.bincount(row_tips),
    )

    def posed(formula: Formula) -> Posed:
        design, matrix = build_design(formula, used, rows, matching.tree.n_tips)
        values = np.column_stack((matrix, response - design.offset(used, rows)))
        names = (*design.names, " - ".join([name, *map(str, formula.offsets)]))
        effects = predictor_effects(of_predictors, design, used, rows)
        pruned = matching.tree.without_single_children()
        data = Data(pruned, values, names, row_tips, errors, 0, effects, design.products)
        if row_tips is not None:
            data = split_within(data, design, row_tips)
        return Posed(
            matching, Source(design, tree, used, rows, data.n_within), data, estimate_error, inference
        )

    return [posed(formula) for formula in formulas]


def _observations(matching: Matching, individuals: bool) -> tuple[Ints, Ints | None]:
    """The table rows used, in the order of the tips, and their tips if some species has several."""
    if not individuals:
        return matching.rows, None
    rows = np.flatnonzero(matching.row_tips >= 0)
    if len(rows) == len(matching.rows):
        note("No species has more than one row, so no variance within species was estimated.")
        return matching.rows, None
    rows = rows[np.argsort(matching.row_tips[rows], kind="stable")]
    return rows, matching.row_tips[rows]


def _shared_response(formulas: Sequence[Formula], table: pd.DataFrame, rows: Ints) -> tuple[str, Floats]:
    try:
        name, values = build_response(formulas[0], table, rows)
        require_continuous(name, values)
    except InputError:
        _refuse_two_states(formulas[0], table, rows)
        raise
    for other_name, other_values in (build_response(formula, table, rows) for formula in formulas[1:]):
        if not np.array_equal(values, other_values):
            raise InputError(f"AICc cannot compare models of different responses, {name} and {other_name}.")
    return name, values


def _refuse_two_states(formula: Formula, table: pd.DataFrame, rows: Ints) -> None:
    if len(levels := response_levels(formula, table, rows)[0]) == 2:
        raise InputError(
            f"{formula.response} has only two values, {' and '.join(levels)}, so it cannot be fitted as a "
            "continuous trait. Use pglm (cladence pglm), which is phylogenetic logistic regression."
        ) from None


def _error_columns(given: Mapping[str, str] | None, table: pd.DataFrame, inference: str) -> dict[str, str]:
    if not given:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(each, str) for each in (*given, *given.values())):
        raise InputError('predictor_errors must name a column for each predictor, as in {"mass": "mass_se"}.')
    if inference == "classical":
        raise InputError("Classical inference takes the predictors as exact, so it cannot use their errors.")
    names = table.columns.tolist()
    return {names[find_column(names, key)]: names[find_column(names, name)] for key, name in given.items()}
