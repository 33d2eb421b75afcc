"""Many responses against one design."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed, note, require_choice, require_level
from cladence.data.diagnosis import discreteness, log_advice, needs_log
from cladence.data.matching import as_numbers, match_species
from cladence.data.names import locate
from cladence.data.states import note_mixed_levels
from cladence.figures import Figure
from cladence.formulas import Design, Formula, as_table, build_design, numeric_columns, read_formula, select
from cladence.gaussian.robust import INFERENCES
from cladence.gaussian.settings import Settings, make_settings
from cladence.inference.answers import Answer
from cladence.inference.estimates import Estimates
from cladence.inference.findings import Coefficient, Estimate, Finding, Test
from cladence.inference.multiplicity import false_discovery
from cladence.inference.result import Result
from cladence.inference.wording import FALSE_DISCOVERY, format_table, paragraphs
from cladence.regression import wording
from cladence.regression.shared import Outcome, SharedDesign
from cladence.tree import Tree

PER_TASK = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ManyResult(Result):
    """One regression for each of many responses.

    Attributes:
        table: A row for each response and coefficient. A response that failed has only its ``problem``.
        problems: Why each such response failed.
        responses: The values of the others, less any offset, in the order of the tips.
    """

    title = "Phylogenetic regressions of many responses"
    works_cited = (wording.GRAFEN,)
    figure_name, unreported = "coefficients", ("lr_pvalue",)
    design: Design
    shared: SharedDesign
    responses: Mapping[str, Floats]
    outcomes: Mapping[str, Outcome]
    workers: int | None
    table: pd.DataFrame
    problems: Mapping[str, str]

    @property
    def n_responses(self) -> int:
        return len(self.responses) + len(self.problems)

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def anova(self) -> pd.DataFrame:
        """Each term's ``pvalue`` in each response, and its ``qvalue`` among responses. Screen by those.

        ``lr_pvalue`` is the likelihood-ratio test, which assumes the model.
        """
        return self._term_tests.assign(lr_pvalue=self._ratio_pvalues)

    @cached_property
    def _term_tests(self) -> pd.DataFrame:
        shared, names = self.shared, list(self.responses)
        by_column = self.table["pvalue"].loc[names].to_numpy().reshape(len(names), -1)
        pvalues = [
            [each.pvalues.get(term, np.nan) for each in self.outcomes.values()]
            if term in shared.joint
            else by_column[:, own[0]]
            for term, (_, own) in shared.nested.items()
        ]
        index = pd.MultiIndex.from_product([names, list(shared.nested)], names=["response", "term"])
        tests = pd.DataFrame({"pvalue": np.transpose(pvalues).ravel()}, index)
        return tests.assign(qvalue=tests["pvalue"].groupby(level="term").transform(false_discovery))

    @cached_property
    def _ratio_pvalues(self) -> Floats:
        responses = self.responses
        return np.ravel(
            _for_each(
                lambda name: self.shared.ratio_tests(name, responses[name]), list(responses), self.workers
            )
        )

    def discoveries(self, rate: float = 0.05) -> pd.Series:
        """For each term, how many responses it is associated with at this false discovery rate."""
        return (self._term_tests["qvalue"] < rate).groupby(level="term", sort=False).sum()

    def parts(self) -> Mapping[str, list[Finding] | str]:
        return {**{name: self._findings(each) for name, each in self.outcomes.items()}, **self.problems}

    def _findings(self, outcome: Outcome) -> list[Finding]:
        rows, model = (
            zip(self.design.names, outcome.coefficients.tolist(), strict=True),
            self.shared.settings.model,
        )
        found: list[Finding] = [Coefficient(term, term, *row) for term, row in rows if not np.isnan(row[0])]
        for term, pvalue in outcome.pvalues.items():
            found.append(Test(f"{term} pvalue", wording.ASSOCIATED.format(term), pvalue))
        return (
            [*found, Estimate(model.parameter, model.symbol, outcome.parameter)] if model.parameter else found
        )

    def subject(self) -> str:
        return f"{self.design.formula.text}; model: {self.shared.settings.model.name}"

    def answers(self) -> list[Answer]:
        return [
            Answer(
                wording.ASSOCIATED.format(term),
                f"For {count:,} of {len(self.responses):,} responses, at a false discovery rate of 5%.",
                terms="" if place else FALSE_DISCOVERY,
            )
            for place, (term, count) in enumerate(self.discoveries().items())
        ]

    def summary(self) -> str:
        settings, text = self.shared.settings, self.design.formula.text
        opening = (
            f"PGLS of {self.n_responses:,} responses on {text}, by {settings.method} under "
            f"{settings.model.description}."
        )
        if self.problems:
            opening += f" {len(self.problems):,} could not be fitted: {listed(self.problems)}."
        if self._term_tests.empty:
            return f"{opening}\n\n{format_table(self.table, 10)}"
        strongest = self._term_tests.join(self.table[["estimate", "se"]]).sort_values("pvalue")
        heading = f"The strongest terms, by {self.shared.inference} tests"
        return paragraphs(self.lead(opening), f"{heading}\n{format_table(strongest, 10)}")

    def plot(self) -> Figure:
        """For each coefficient, the responses with the smallest p-values."""
        from cladence.figures.intervals import plot_coefficients

        return plot_coefficients(self.table.dropna(subset="estimate"), self.level)

    def facts(self) -> dict[str, Any]:
        return {
            "formula": self.design.formula.text,
            "model": self.shared.settings.model.name,
            "method": self.shared.settings.method,
            "inference": self.shared.inference,
            "discoveries": self.discoveries(),
            "problems": self.problems,
            **self.tables(),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"coefficients": self.to_frame(), "terms": self.anova()}

    def methods(self) -> str:
        settings = self.shared.settings
        return (
            f"We regressed each of {self.n_responses:,} responses on {self.design.formula.text} by "
            f"phylogenetic generalised least squares (Grafen 1989), using {settings.method} and the species "
            f"with a value, with residuals following {settings.model.description} fitted to each "
            f"response. {wording.TESTS[self.shared.inference]} Each term's p-values were "
            "adjusted across responses by the Benjamini-Hochberg procedure."
        )


def pgls_many(
    formula: str,
    tree: Tree,
    table: pd.DataFrame,
    responses: pd.DataFrame | Sequence[str] | None = None,
    model: str = "lambda",
    *,
    method: str = "ML",
    parameter: float | None = None,
    bounds: tuple[float, float] | None = None,
    level: float = 0.95,
    workers: int | None = None,
    inference: str = "robust",
) -> ManyResult:
    """Regress many responses on the same predictors, each with its own model parameter and missing values.

    Args:
        formula: The predictors alone, such as ``"~ log(mass) + diet"``.
        tree: The phylogeny.
        table: The predictors, indexed by species.
        responses: A table with a row per species and a column per response, or names of columns of
            `table`. By default, all its numeric columns that the formula does not use.
        model: As in `pgls`, and so are the next four.
        method: "ML" or "REML".
        parameter: A value at which to fix the model's parameter.
        bounds: The range in which to search for it.
        level: The confidence level.
        workers: The number of threads; by default one per core.
        inference: "robust" or "classical", as in `pgls`.

    Returns:
        One `table` of coefficients, and `anova()` with q-values. A response that fails stops no other.

    Unsuitable:
        For one test of all the responses together.

    Example:
        >>> cladence.pgls_many("~ log_skull_length", tree, traits, ["log_orbit_area"]).n_responses
        1
    """
    require_level(level)
    require_choice("inference", inference, INFERENCES)
    settings, table = make_settings(model, method, parameter, bounds), as_table(table)
    parsed, predictors, chosen, response_rows = read_many(formula, table, responses)
    has_row = pd.DataFrame({0: np.where(response_rows < 0, np.nan, 0)}, table.index)
    matching = match_species(tree, pd.concat([predictors, has_row], axis=1))
    design, matrix = build_design(parsed, predictors, matching.rows, matching.tree.n_tips)
    shared = SharedDesign.of(matching.tree.without_single_children(), matrix, design, settings, inference)
    values, faults = _as_rows(chosen, response_rows[matching.rows])
    faults = _discrete(values) | faults
    if parsed.offsets:
        offset = design.offset(predictors, matching.rows)
        values = {name: each - offset for name, each in values.items()}
    names = list(values)
    found = _for_each(lambda name: faults.get(name) or shared.estimates(name, values[name]), names, workers)
    outcomes = dict(zip(names, found, strict=True))
    problems = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, str)}
    if len(problems) == len(names):
        raise InputError(f"No response could be fitted. The first, {names[0]}: {problems[names[0]]}")
    if problems:
        note(
            f"Could not fit {len(problems):,} of {len(names):,} responses: {listed(problems)}. "
            "The table says why."
        )
    fitted = {name: values[name] for name in names if name not in problems}
    _note_scales(matching.tree, fitted)
    return ManyResult(
        matching=matching,
        level=level,
        design=design,
        shared=shared,
        responses=fitted,
        outcomes={name: outcomes[name] for name in fitted},
        workers=workers,
        table=_tidy(outcomes, design.names, settings, level),
        problems=problems,
    )


def read_predictors(formula: str, table: pd.DataFrame) -> Formula:
    parsed = read_formula(
        formula if "~" in str(formula) else f"~ {formula}", dict.fromkeys(table.columns.tolist())
    )
    if parsed.response is not None:
        raise InputError(
            f'With many responses the formula names only predictors, as in "~ mass", not "{formula}".'
        )
    return parsed


def read_many(
    formula: str, table: pd.DataFrame, responses: pd.DataFrame | Sequence[str] | None
) -> tuple[Formula, pd.DataFrame, pd.DataFrame, Ints]:
    """The formula, its predictors, the responses, and the row of those for each row of the table (or -1)."""
    table = as_table(table)
    parsed = read_predictors(formula, table)
    predictors = select(table, parsed.predictor_columns)
    note_mixed_levels(predictors)
    return parsed, predictors, *_responses(table, responses, parsed.predictor_columns)


def _for_each(function: Callable[[str], Any], names: Sequence[str], workers: int | None) -> list[Any]:
    from cladence.parallel import run_tasks

    tasks = [names[start : start + PER_TASK] for start in range(0, len(names), PER_TASK)]
    batches = run_tasks(
        lambda task: list(map(function, task)), tasks, workers=workers if len(tasks) > 1 else 1
    )
    return [outcome for batch in batches for outcome in batch]


def _responses(
    table: pd.DataFrame, responses: pd.DataFrame | Sequence[str] | None, predictors: Sequence[str]
) -> tuple[pd.DataFrame, Ints]:
    """The responses, and the row of them that belongs to each row of the table (or -1)."""
    rows = np.arange(len(table))
    if responses is None:
        chosen = numeric_columns(table.drop(columns=list(predictors)))
    elif isinstance(responses, pd.DataFrame):
        chosen = as_table(responses)
        chosen, rows = select(chosen, chosen.columns.tolist()), _rows_for(table.index, chosen.index)
    else:
        chosen = select(table, [responses] if isinstance(responses, str) else list(map(str, responses)))
    if not chosen.shape[1]:
        raise InputError("There are no responses: no numeric column is left beside the predictors.")
    return chosen, rows


def _rows_for(species: pd.Index, index: pd.Index) -> Ints:
    if not index.is_unique:
        raise InputError(
            f"These species occur more than once in the responses: {listed(index[index.duplicated()])}."
        )
    rows = locate([str(name) for name in species], [str(name) for name in index])[0]
    if (rows < 0).all():
        raise InputError(
            f"The responses need a row for each species, but their rows are {listed(index, 3)} and the "
            f"table has {listed(species, 3)}."
        )
    if len(unused := index.delete(rows[rows >= 0])):
        note(f"Dropped {len(unused):,} species in the responses but not in the table: {listed(unused)}.")
    return rows


def _as_rows(responses: pd.DataFrame, rows: Ints) -> tuple[dict[str, Floats], dict[str, str]]:
    """Each response as numbers, and the fault of each that holds anything else."""
    plain = np.array([kind.kind in "fiu" for kind in responses.dtypes])
    values, faults = np.zeros((len(plain), len(rows))), {}
    values[plain] = responses.loc[:, plain].to_numpy(dtype=float, na_value=np.nan).T[:, rows]
    for number in np.flatnonzero(~plain | np.isinf(values).any(axis=1)).tolist():
        try:
            values[number] = as_numbers(responses.iloc[:, number], rows)
        except InputError as error:
            faults[responses.columns[number]] = str(error)
    return dict(zip(responses.columns.tolist(), values, strict=True)), faults


def _discrete(responses: Mapping[str, Floats]) -> dict[str, str]:
    """The fault of each response that has two values. Those that look like codes share one note."""
    found = {name: each for name, values in responses.items() if (each := discreteness(name, values))}
    if coded := [name for name, each in found.items() if not each.is_binary]:
        others = f" The same goes for {listed(coded[1:])}." if coded[1:] else ""
        note(found[coded[0]].sentence + others)
    return {name: each.sentence for name, each in found.items() if each.is_binary}


def _note_scales(tree: Tree, responses: Mapping[str, Floats]) -> None:
    needs = needs_log(tree, np.column_stack(list(responses.values())))
    if names := list(compress(responses, needs)):
        note(log_advice(names[0]) + (f" The same goes for {listed(names[1:])}." if names[1:] else ""))


def _tidy(
    outcomes: Mapping[str, Outcome | str], terms: Sequence[str], settings: Settings, level: float
) -> pd.DataFrame:
    failed = Outcome(np.full((len(terms), len(Estimates._fields)), np.nan), {}, 0, np.nan, False, np.nan)
    fits = [failed if isinstance(each, str) else each for each in outcomes.values()]
    estimates = Estimates(*np.concatenate([fit.coefficients for fit in fits]).T)
    count, parameter, at_bound, llf = np.repeat([fit[2:] for fit in fits], len(terms), axis=0).T
    columns: dict[str, Any] = estimates.columns(level)
    if name := settings.model.parameter:
        columns |= {name: parameter, "at_bound": at_bound == 1}
    problem = np.repeat(
        np.array([each if isinstance(each, str) else "" for each in outcomes.values()], object), len(terms)
    )
    problem[np.isnan(estimates.value) & (problem == "")] = (
        "The term is zero for all the species that have this response."
    )
    columns |= {
        "n_species": pd.array(np.where(count > 0, count, np.nan), dtype="Int64"),
        "llf": llf,
        "problem": problem,
    }
    return pd.DataFrame(
        columns, pd.MultiIndex.from_product([list(outcomes), terms], names=["response", "term"])
    )
