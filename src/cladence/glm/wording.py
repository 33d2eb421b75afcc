"""A logistic or Poisson regression's findings, and their words."""

from dataclasses import replace

from cladence.glm.families import BINOMIAL
from cladence.glm.fitted import Glm
from cladence.inference.findings import Coefficient, Estimate, Finding
from cladence.inference.wording import format_number, paragraphs
from cladence.regression import support, wording
from cladence.regression.extras import Extra

LIANG = (
    "Liang, K.-Y. & Zeger, S. L. (1986). Longitudinal data analysis using generalized linear models. "
    "Biometrika 73: 13-22."
)
BRESLOW = (
    "Breslow, N. E. & Clayton, D. G. (1993). Approximate inference in generalized linear mixed models. "
    "Journal of the American Statistical Association 88: 9-25."
)
IVES = (
    "Ives, A. R. & Garland, T. (2010). Phylogenetic logistic regression for binary dependent variables. "
    "Systematic Biology 59: 9-26."
)
FITS = {
    "binomial": "generalised estimating equations (Liang & Zeger 1986), whose coefficients are "
    "population-averaged",
    "poisson": "penalised quasi-likelihood (Breslow & Clayton 1993) with a free dispersion",
}
ROBUST = (
    "The working covariance was Brownian motion on the link scale, plus each species' own noise. Half a "
    "species with the mean response was added for each coefficient, which keeps estimates finite. Effects "
    "were tested in the fit that lacks them, by a sandwich variance over branches, with degrees of freedom "
    "from the effective number of branches; intervals let that variance grow with the effect."
)
WALD = "Coefficients and terms were tested by Wald tests, which assume the model."
ASSUMED = (
    "These tests assume Ives and Garland's model, and can take one change that two traits share for an "
    "association. Those of the default method do not."
)
SEPARATED = "The predictors separate {}, so the data set no limit to how strong that effect is. "
AFTER_SEPARATION = {
    "robust": "The test holds. Report the limit nearer to no effect: the estimate and the farther limit are "
    "finite only because the fit is softened.",
    "logistic_MPLE": "The estimate is finite only because of the penalty.",
    "logistic_MLE": "The estimate is where the search stopped, and its test means nothing.",
}


def findings(fit: Glm) -> list[Finding]:
    found: list[Finding] = [*coefficients(fit), *wording.term_tests(fit)]
    if model := fit.ives_garland:
        found += [Estimate("alpha", "α", model.alpha), Estimate("llf", "The log-likelihood", model.llf)]
    if fit.dispersion is not None:
        found.append(Estimate("dispersion", "The variance as a multiple of Poisson's", fit.dispersion))
    if fit.response_changes is not None:
        found.append(Estimate("response_changes", "The response's fewest changes", fit.response_changes))
    return found


def coefficients(fit: Glm) -> list[Coefficient]:
    """The ratios are no findings of their own: over trees they must follow from the pooled coefficients."""
    multiplied = "the odds are" if fit.kind is BINOMIAL else "the mean count is"
    return [
        replace(
            each,
            label=f"{each.label}, in {fit.kind.scale}",
            ratio=f"{fit.kind.ratio} for {'each unit' if each.label.startswith('The slope') else each.name}",
            meaning=f"The {fit.kind.ratio} is the factor by which {multiplied} multiplied; 1 is no effect.",
        )
        for each in wording.labelled_coefficients(fit, ROBUST if fit.method == "robust" else WALD)
    ]


def caveats(fit: Glm) -> list[str]:
    if fit.method != "robust":
        found = [ASSUMED]
    elif fit.response_changes == 1:
        return [f"{fit.response} changes only once on this tree, so nothing can be shown to predict it."]
    else:
        found = support.unreplicated(fit)
    if fit.separated:
        what = "the two states" if fit.kind is BINOMIAL else "a group whose counts are all zero"
        is_untested = fit.method == "robust" and bool(found)
        found.append((SEPARATED.format(what) + ("" if is_untested else AFTER_SEPARATION[fit.method])).strip())
    return found


def summary(fit: Glm) -> str:
    method = "" if fit.method == "robust" else f", as phyloglm's {fit.method}"
    opening = f"Phylogenetic {fit.kind.regression} of {fit.formula} on {fit.nobs:,} species{method}."
    return paragraphs(
        fit.lead(opening, _describe_states(fit), _describe_scatter(fit)),
        wording.tables(fit, "robust" if fit.method == "robust" else "Wald"),
    )


def _describe_states(fit: Glm) -> str:
    if not fit.states:
        return ""
    (other, chosen), count = fit.states, int(fit.data.values[:, -1].sum())
    return f"The odds are those of {chosen} ({count:,} species) against {other} ({fit.nobs - count:,})."


def _describe_scatter(fit: Glm) -> str:
    if model := fit.ives_garland:
        bound = f", on its {model.at_bound} bound" if model.at_bound else ""
        return f"α = {format_number(model.alpha)}{bound}; log L = {model.llf:.3f}."
    if fit.dispersion is not None:
        times = format_number(fit.dispersion)
        return f"The counts' variance about the line is {times} times Poisson's, which the tests allow for."
    changes = fit.response_changes
    return "" if changes == 1 else f"The response changes at least {changes:,} times on this tree."


def describe_fit(fit: Glm) -> str:
    likelihood = "maximum likelihood" + (" with Firth's penalty" if fit.method == "logistic_MPLE" else "")
    how = FITS[fit.family] if fit.method == "robust" else f"{likelihood} (Ives & Garland 2010)"
    states = ", for the chance of {1} against {0}".format(*fit.states) if fit.states else ""
    return (
        f"We fitted a phylogenetic {fit.kind.regression}, {fit.formula}{states}, to {fit.nobs:,} species, by "
        f"{how}."
    )


def reference(fit: Glm) -> str:
    return IVES if fit.method != "robust" else LIANG if fit.kind is BINOMIAL else BRESLOW


def predictions(fit: Glm) -> Extra:
    table = fit.predict()
    found: list[Finding] = [
        Estimate(f"prediction {name}", f"The prediction for {name}", value, tuple(limits) or None)
        for name, value, *limits, _ in table.itertuples()
    ]
    return Extra("Predictions for species without a response", table, found)
