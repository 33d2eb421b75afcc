"""``cladence pgls``."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from cladence.base.errors import InputError, note
from cladence.cli.options import PRINT_ONLY, Flag, Inference, Inputs, Output, Repeated

if TYPE_CHECKING:
    import pandas as pd

    from cladence.inference.result import Result
    from cladence.regression.extras import Extra
    from cladence.regression.linear import LinearModel
    from cladence.regression.result import PglsResult
    from cladence.tree import Tree


@Parameter(name="*", group="Further tables")
@dataclass(frozen=True, kw_only=True)
class Effects:
    """What to add to any regression.

    Parameters
    ----------
    contrasts
        A factor whose levels are compared in pairs; can be repeated.
    predict
        Predict the tips whose response is missing.
    slopes_by
        A factor: give each group's slope, and compare them in pairs.
    null_slope
        Test the slope, or each group's, against this value, such as that of isometry.
    slope_of
        The predictor whose slopes are meant, if there are several.
    at
        Give the regression line at new values, as in "mass=10,diet=leaves"; can be repeated.
    """

    contrasts: Repeated = ()
    predict: Flag = False
    slopes_by: str | None = None
    null_slope: float | None = None
    slope_of: str | None = None
    at: Repeated = ()

    def has_slopes(self) -> bool:
        return (self.slopes_by, self.null_slope, self.slope_of) != (None, None, None)

    def writes(self) -> str:
        return " ".join(names for names, wanted in self._asked().items() if wanted)

    def _asked(self) -> dict[str, object]:
        return {
            "contrasts.csv": self.contrasts,
            "predictions.csv": self.predict,
            "slopes.csv slope_contrasts.csv": self.has_slopes(),
            "line.csv": self.at,
        }

    def tables(self, fit: LinearModel, on_line: str = "at {}") -> dict[str, Extra]:
        """All but the predictions. `on_line` names the finding for a point on the line."""
        from cladence.regression import extras

        tables = {}
        if self.contrasts:
            tables["contrasts"] = extras.contrasts(fit, self.contrasts)
        if self.has_slopes():
            tables["slopes"] = extras.slopes(fit, self.slopes_by, self.slope_of, self.null_slope or 0.0)
        if self.slopes_by is not None:
            tables["slope_contrasts"] = extras.slope_contrasts(fit, self.slopes_by, self.slope_of)
        if self.at:
            tables["line"] = extras.line_at(fit, self.at, on_line)
        return tables


@Parameter(name="*", group="Further tables")
@dataclass(frozen=True, kw_only=True)
class Extras(Effects):
    """What to add to a fit.

    Parameters
    ----------
    bootstrap
        The number of replicates for bootstrap intervals, such as 999.
    seed
        The same seed gives the same bootstrap.
    cross_validate
        Predict each species from the others, and name the outliers.
    """

    bootstrap: int | None = None
    seed: int = 0
    cross_validate: Flag = False

    def _asked(self) -> dict[str, object]:
        return super()._asked() | {
            "bootstrap.csv": self.bootstrap is not None,
            "cross_validation.csv outliers.csv": self.cross_validate,
        }

    def added_to(self, fit: PglsResult) -> PglsResult:
        from cladence.regression import extras

        tables = self.tables(fit)
        if self.bootstrap is not None:
            tables["bootstrap"] = extras.bootstrap(fit, self.bootstrap, self.seed)
        if self.cross_validate:
            tables |= {"cross_validation": extras.cross_validation(fit), "outliers": extras.outliers(fit)}
        if self.predict:
            tables["predictions"] = extras.predictions(fit)
        return replace(fit, extras=tables)


NO_EXTRAS = Extras()
WRITES = "coefficients.csv terms.csv evidence.csv species.csv models.csv fit diagnostics weights coefficients"


def pgls(
    inputs: Inputs,
    formula: str,
    *,
    model: str = "lambda",
    inference: Inference = "robust",
    method: Literal["ML", "REML"] = "ML",
    parameter: float | None = None,
    bounds: tuple[float, float] | None = None,
    measurement_error: Flag = False,
    standard_errors: str | None = None,
    predictor_errors: Repeated = (),
    means: Flag = False,
    level: float = 0.95,
    compare: Flag = False,
    against: Repeated = (),
    responses: Path | None = None,
    extras: Extras = NO_EXTRAS,
    output: Output = PRINT_ONLY,
) -> None:
    """Regression that allows for shared ancestry.

    Parameters
    ----------
    formula
        Such as "log(brain) ~ log(mass) * diet". With nothing before the tilde, every other column of
        numbers is a response in turn.
    model
        How the residuals evolve: lambda, BM, kappa, delta, EB, OUfixedRoot or OUrandomRoot.
    method
        Maximum likelihood, or its restricted form.
    parameter
        Fix the model's parameter at this value.
    bounds
        The lowest and highest value of the model's parameter.
    measurement_error
        Estimate one variance of measurement error in the response.
    standard_errors
        The column that holds each species' standard error of the response.
    predictor_errors
        A predictor's column and that of its standard errors, as in mass=mass_se; can be repeated.
    means
        With --individuals, fit species' means and not the rows. They are taken before the formula's logs.
    level
        The confidence level of the intervals.
    compare
        Fit all seven models and rank them by AICc.
    against
        Another formula to rank by AICc; can be repeated.
    responses
        A table with a row for each species and a column for each response, for a formula that has none.
    """
    many, ranking = formula.lstrip().startswith("~"), compare or bool(against)
    individuals = inputs.table.individuals and not means
    _refuse_if(
        means and not inputs.table.individuals, "--means averages individuals, so it needs --individuals."
    )
    _refuse_if(
        means and standard_errors is not None, "Individuals' standard errors are not those of their mean."
    )
    error = measurement_error if standard_errors is None else standard_errors
    _refuse_if(
        measurement_error and standard_errors is not None,
        "Give --measurement-error or --standard-errors, not both.",
    )
    _refuse_if(
        responses is not None and not many, 'With --responses the formula has no response, as in "~ mass".'
    )
    _refuse_if(
        many and bool(ranking or error or predictor_errors or individuals or extras != NO_EXTRAS),
        "Many responses cannot be combined with measurement error, comparisons or further tables, "
        "and of individuals they take only the means (--means).",
    )
    _refuse_if(
        ranking and (parameter, bounds, predictor_errors) != (None, None, ()),
        "A comparison takes no --parameter, --bounds or --predictor-errors.",
    )
    _refuse_if(
        any("=" not in pair for pair in predictor_errors) or (means and bool(predictor_errors)),
        "Give --predictor-errors as PREDICTOR=ERRORS, two columns of a table with a row for each species.",
    )
    of_predictors = dict(pair.split("=", 1) for pair in predictor_errors)
    _refuse_if(len(of_predictors) < len(predictor_errors), "--predictor-errors names a predictor twice.")

    import cladence
    from cladence.cli.analysis import run_analysis
    from cladence.io.tables import read_traits
    from cladence.models import MODELS
    from cladence.regression.correlation import reversal

    options: dict[str, Any] = {"method": method, "parameter": parameter, "bounds": bounds, "level": level}
    options["inference"] = inference
    own_options = {**options, "measurement_error": error, "individuals": individuals}
    own_options["predictor_errors"] = of_predictors
    # Made on the first tree of a sample, and kept for the others.
    kept: dict[str, Any] = {}

    def one(tree: Tree, table: pd.DataFrame) -> Result:
        fit = cladence.pgls(formula, tree, table, model, **own_options)
        if remark := reversal(fit):
            note(remark)
        return extras.added_to(fit)

    def again(tree: Tree, table: pd.DataFrame) -> Result:
        from cladence.pooling.regression import RepeatedPgls

        if not kept:
            kept["fit"] = RepeatedPgls(formula, table, model, **own_options)
        return extras.added_to(kept["fit"](tree))

    def ranked(tree: Tree, table: pd.DataFrame) -> Result:
        found = cladence.compare_pgls_models(
            [formula, *against], tree, table, list(MODELS) if compare else [model], method=method,
            measurement_error=error, individuals=individuals, level=level, inference=inference,
        )  # fmt: skip
        return replace(found, fits={**found.fits, found.table.index[0]: extras.added_to(found.best)})

    def each(tree: Tree, table: pd.DataFrame) -> Result:
        # The options that locate the main table within its file do not describe this one.
        shared = "decimal", "missing", "ignore_suffixes", "synonyms", "individuals"
        reading = {name: value for name, value in asdict(inputs.table).items() if name in shared}
        if responses is not None and not kept:
            kept["responses"] = read_traits(responses, tree, **reading)
            if means:
                kept["responses"] = _means(tree, kept["responses"])
        return cladence.pgls_many(formula, tree, table, kept.get("responses"), model, **options)

    def refused(*_: object) -> Result:
        from cladence.pooling.record import NotPoolable

        raise NotPoolable("On a sample of trees, ask for further tables for one model, not for a comparison.")

    analyse = each if many else ranked if ranking else one
    repeated = again if analyse is one else refused if extras != NO_EXTRAS else None
    run_analysis(
        analyse, inputs, output, writes=f"{WRITES} {extras.writes()}", many_traits=many, files=[responses],
        repeated=repeated, prepare=_means if means else _with_advice_on_means if individuals else None,
    )  # fmt: skip


def _with_advice_on_means(_: Tree, table: pd.DataFrame) -> pd.DataFrame:
    present = table.select_dtypes("number").notna()
    if present.any().sum() > 1 and present.sum(axis=1).max() == 1:
        note("No individual has values of two traits. To regress one on another, add --means.")
    return table


def _means(tree: Tree, table: pd.DataFrame) -> pd.DataFrame:
    """Species' means of the columns that have them. The formula may well use none of the others."""
    import pandas as pd

    from cladence.data.individuals import species_means

    columns = [species_means(tree, table[[]])]
    for name, values in table.items():
        try:
            columns.append(species_means(tree, values))
        except InputError as error:
            note(f"Left out the column {name}. {error}")
    return pd.concat(columns, axis=1)


def _refuse_if(condition: bool, message: str) -> None:
    if condition:
        raise InputError(message)
