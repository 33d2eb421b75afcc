"""A regression's findings, and their words."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cladence.base.errors import listed
from cladence.formulas import INTERCEPT
from cladence.gaussian.inference import is_coefficient
from cladence.gaussian.robust import Robust
from cladence.inference.answers import Answer, unseen
from cladence.inference.findings import Coefficient, Estimate, Finding, Test
from cladence.inference.wording import (
    format_interval,
    format_number,
    format_p,
    format_percent,
    format_table,
    paragraphs,
    sentences,
)
from cladence.models import Model
from cladence.regression.fitted import Regression
from cladence.regression.linear import LinearModel
from cladence.regression.support import UNREPLICATED, replication, rests_on

MOST_FINDINGS = 4
GRAFEN = (
    "Grafen, A. (1989). The phylogenetic regression. "
    "Philosophical Transactions of the Royal Society B 326: 119-157."
)
TESTS = {
    "robust": "Branches were reweighted for the local rate of change and for leverage. Estimates were tested "
    "by a sandwich variance over branches, taken under the null hypothesis, with degrees of freedom from the "
    "effective number of branches, which allows for uneven rates; intervals hold the values not rejected.",
    "classical": "Coefficients were tested by t tests and terms by F tests, which assume the model.",
}
WITHIN = (
    "A numeric predictor that varied within species entered as species' means and as departures from them, "
    "to tell its slope among species from that within them."
)
CORRECTED = "Slopes among species were corrected for error in the predictors by the method of moments."
CONDITIONAL = (
    "Because of the interaction, the coefficients of {} hold only where the other variable is zero or at its "
    "reference level. The terms are tested over all the species."
)
ASSOCIATED = "Is there an association with {}?"
PARAMETERS = {
    "lambda": "λ is 0 if relatives' residuals are no more alike than others', and 1 under Brownian motion."
}


def findings(fit: Regression) -> list[Finding]:
    found: list[Finding] = [*coefficients(fit), *term_tests(fit), *_parameter(fit)]
    found.append(Estimate("sigma2", "The residuals' variance per unit of branch length", fit.sigma2))
    if fit.gls.frame.settings.estimate_error:
        found.append(Estimate("sigma2_error", "The variance of error", fit.sigma2_error))
    return [*found, Estimate("llf", "The log-likelihood", fit.llf), Estimate("aic", "AIC", fit.aic)]


def coefficients(fit: Regression) -> list[Coefficient]:
    return labelled_coefficients(fit, describe_tests(fit))


def labelled_coefficients(fit: LinearModel, method: str) -> list[Coefficient]:
    """Each is a headline if its test is that of its term, or if it is a slope within species."""
    data = fit.data
    asked = {
        own[0]: ASSOCIATED.format(term)
        for term, (before, own) in fit.nested.items()
        if is_coefficient(before, own, data.n_terms)
    }
    within = range(data.n_terms - data.n_within, data.n_terms)
    asked |= {column: ASSOCIATED.format(data.names[column]) for column in within}
    return [
        Coefficient(
            name,
            _label(fit, column),
            *each,
            method=method,
            headline=column in asked,
            question=asked.get(column, ""),
        )
        for column, (name, each) in enumerate(zip(data.names, fit.tests.coefficients.each(), strict=False))
    ]


def _label(fit: LinearModel, column: int) -> str:
    name, terms = fit.data.names[column], fit.source.design.terms if fit.source else ()
    is_within = column >= fit.data.n_terms - fit.data.n_within
    among = fit.data.names.index(name.removesuffix(" within species")) if is_within else column
    term = next((term for term in terms if among in term.columns), None)
    is_slope = term is None or (len(term.variables) == 1 and not term.variables[0].levels)
    if name == INTERCEPT or not is_slope or (term and term.name in _interacting(fit)):
        return f"The coefficient {name}"
    return f"The slope on {name}{' among species' if f'{name} within species' in fit.data.names else ''}"


def _interacting(fit: LinearModel) -> list[str]:
    """The terms that another contains."""
    size = fit.data.n_terms
    return [name for name, (before, own) in fit.nested.items() if len(before) + len(own) < size]


def term_tests(fit: LinearModel) -> list[Test]:
    """The tests that are not those of a coefficient, which would be the same question again."""
    return [
        Test(
            f"{name} pvalue",
            ASSOCIATED.format(name),
            fit.term_tests[name].pvalue,
            headline=True,
        )
        for name, columns in fit.nested.items()
        if not is_coefficient(*columns, fit.data.n_terms)
    ]


def describe_tests(fit: Regression) -> str:
    tests = TESTS["robust" if isinstance(fit.tests, Robust) else "classical"]
    return sentences(WITHIN if fit.data.n_within else "", tests, _describe_correction(fit))


def _describe_correction(fit: Regression) -> str:
    is_corrected = isinstance(fit.tests, Robust) and not fit.tests.swamped
    return CORRECTED if is_corrected and fit.data.predictor_errors is not None else ""


def _parameter(fit: Regression) -> list[Estimate]:
    model = fit.gls.frame.settings.model
    if model.parameter is None or fit.parameter is None:
        return []
    method = f"{model.symbol} was fixed at {fit.parameter:g}."
    if fit.bounds:
        low, high = map(format_number, fit.bounds)
        method = f"{model.symbol} was estimated between {low} and {high}, with a profile-likelihood interval."
        if fit.inference == "robust" and fit.method == "ML":
            method = f"{method[:-1]}, widened to take in that of restricted likelihood."
    return [Estimate(model.parameter, model.symbol, fit.parameter, method=method)]


def summary(fit: Regression) -> str:
    model, kind = fit.gls.frame.settings.model, "robust" if isinstance(fit.tests, Robust) else "classical"
    opening = f"PGLS of {fit.formula} on {_sample(fit)}, by {fit.method} under {model.description}."
    details = _describe_correction(fit), _describe_parameter(fit), _describe_error(fit)
    return paragraphs(
        fit.lead(opening, *details),
        tables(fit, kind),
        f"σ² = {fit.sigma2:.4g}, R² = {fit.rsquared:z.3f} (adjusted {fit.rsquared_adj:z.3f}), log L = "
        f"{fit.llf:.3f}, AIC = {fit.aic:.2f}, AICc = {fit.aicc:.2f}",
    )


def tables(fit: LinearModel, kind: str) -> str:
    """The coefficients, the terms, and what their tests rest on."""
    levels = listed([f"{name} with {level}" for name, level in fit.reference_levels.items()])
    compared = f"\nThe coefficients compare each level of {levels}." if levels else ""
    if _interacting(fit):
        compared += f"\n{CONDITIONAL.format(listed(_interacting(fit)))}"
    table = format_table(_without_endless_df(fit.to_frame(), "df"))
    return paragraphs(
        f"Coefficients ({kind} tests and {format_percent(fit.level)} intervals)\n{table}{compared}",
        f"Terms (type II)\n{format_table(_without_endless_df(fit.term_table(), 'df_resid'))}"
        if term_tests(fit)
        else "",
        rests_on(fit),
    )


def _without_endless_df(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """A test that is read from the normal distribution has no degrees of freedom to show."""
    return table.drop(columns=column) if np.isinf(table[column]).all() else table


def answers(fit: LinearModel, effects: Sequence[Coefficient]) -> list[Answer]:
    """The first few terms and slopes within species or, without predictors, the mean."""
    if not fit.nested:
        line = fit.tests.combine(np.ones((1, 1)))
        value, low, high = (float(fit.mean(each)[0]) for each in (line.value, *line.interval(fit.level)))
        mean = Estimate("", "", value, (low, high)).text(fit.level)
        return [
            Answer(f"What is the mean of {fit.response}?", f"Allowing for shared ancestry, it is {mean}.")
        ]
    asked = {each.question: each for each in effects}
    terms = list(fit.nested)[:MOST_FINDINGS]
    within = [each.name for each in effects[len(effects) - fit.data.n_within :][:MOST_FINDINGS]]
    return [_answer(fit, name, asked.get(ASSOCIATED.format(name))) for name in dict.fromkeys(terms + within)]


def _answer(fit: LinearModel, term: str, effect: Coefficient | None) -> Answer:
    question, test = ASSOCIATED.format(term), fit.term_tests.get(term)
    rests = replication(fit, term) if test else ""
    if test and test.df_resid < 1:
        return Answer(question, UNREPLICATED.format(term), limits=rests)
    pvalue = effect.pvalue if effect else fit.term_tests[term].pvalue
    is_found = pvalue < 1 - fit.level
    verdict = (
        f"There is {'an' if is_found else 'no evidence of an'} association with {term} ({format_p(pvalue)})."
    )
    if effect is None:
        return Answer(question, verdict, "It has several coefficients: see their table.", rests)
    what = f"The {effect.ratio}" if effect.ratio else effect.label
    open_to = (
        "" if is_found else unseen(effect.quoted(fit.level)[1:], "A ratio" if effect.ratio else "An effect")
    )
    size = f"{what} is {effect.quoted_text(fit.level)}."
    return Answer(question, verdict, size, sentences(open_to, rests), effect.meaning)


def _describe_parameter(fit: Regression) -> str:
    model = fit.gls.frame.settings.model
    if fit.parameter is None:
        return ""
    if fit.bounds is None:
        return f"{model.symbol} was fixed at {fit.parameter:g}."
    if fit.gls.flat:
        return f"{model.symbol} makes no difference to the likelihood here, so it cannot be estimated."
    interval, natural = fit.parameter_interval(), (0, 1) if model.absorbs_noise else (0,)
    # Where the search stopped, the data might allow more.
    ends = [end for end in fit.bounds if end not in natural and any(math.isclose(end, x) for x in interval)]
    stopped = f"; the search's bound is {' and '.join(map(format_number, ends))}" if ends else ""
    bound = f", on its {fit.at_bound} bound" if fit.at_bound else ""
    limits = format_interval(interval, fit.level)
    said = f"{model.symbol} = {format_number(fit.parameter)}{bound} ({limits}{stopped})."
    return sentences(said, PARAMETERS.get(model.parameter or ""))


def describe_fit(fit: Regression) -> str:
    model = fit.gls.frame.settings.model
    cited = " (Pagel 1999)" if model.reference else ""
    likelihood = "restricted maximum likelihood" if fit.method == "REML" else "maximum likelihood"
    return sentences(
        f"We fitted {fit.formula} to {_sample(fit)} by phylogenetic generalised least squares (Grafen "
        f"1989), using {likelihood}, with residuals following {model.description}{cited}.",
        _describe_error(fit),
    )


def references(model: Model) -> tuple[str, ...]:
    return (GRAFEN, model.reference) if model.reference else (GRAFEN,)


def _sample(fit: Regression) -> str:
    species = f"{fit.data.n_species:,} species"
    return species if fit.data.n_species == fit.nobs else f"{fit.nobs:,} individuals of {species}"


def _describe_error(fit: Regression) -> str:
    gls = fit.gls
    none_left = " No variance is left for evolution: σ² sits on its bound of 0." if not gls.sigma2 else ""
    if gls.data.errors is not None:
        return f"Each species' standard error was taken as known.{none_left}"
    if not gls.frame.settings.estimate_error:
        return ""
    what = "of measurement error" if gls.data.row_tips is None else "within species"
    bound = "" if gls.sigma2_error else ", on its lower bound"
    return f"The variance {what} was estimated at {gls.sigma2_error:.3g}{bound}.{none_left}"
