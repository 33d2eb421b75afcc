"""Sentences on what a regression's answer rests on, and on why R's may differ."""

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.errors import listed
from cladence.formulas import Term
from cladence.gaussian.inference import Classical
from cladence.gaussian.robust import Robust
from cladence.inference.wording import sentences
from cladence.regression import evidence
from cladence.regression.fitted import Regression
from cladence.regression.linear import LinearModel

MOST_TERMS, MOST_NAMED = 4, 3
# With fewer degrees of freedom than this, too little replication is the likely cause of a disagreement.
FEW = 6
UNREPLICATED = "An association with {} rests on too few independent changes to be tested."
SWAMPED = (
    "{} could explain all of a predictor's variation among relatives, so its slope cannot be corrected or "
    "tested, and has no bounds."
)


def rests_on(fit: LinearModel) -> str:
    """A line for each of the first few terms."""
    if not isinstance(tests := fit.tests, Robust):
        return ""
    lines = []
    for name, columns in list(fit.nested.items())[:MOST_TERMS]:
        df = fit.term_tests[name].df_resid
        carried = _carried(tests, tests.direction(*columns)) if df >= 1 else ""
        lines += [f"{name}: {carried}"] if carried else []
    return "\n".join(["What the answer rests on", *lines]) if lines else ""


def replication(fit: LinearModel, name: str) -> str:
    """How many changes and comparisons the test of a term has to go on."""
    if not isinstance(fit.tests, Robust):
        return ""
    term = next((each for each in fit.source.design.terms if each.name == name), None) if fit.source else None
    return sentences(_changes(fit, term), worth(fit.term_tests[name].df_resid))


def _changes(fit: LinearModel, term: Term | None) -> str:
    count = fit.independent_changes.get(term.variables[0].name) if term and len(term.variables) == 1 else None
    if term is None or not count:
        return ""
    return f"{term.name} changes {'once' if count == 1 else f'at least {count:,} times'} on this tree."


def worth(df: float) -> str:
    if df < 1:
        return "The test has fewer than two independent comparisons to go on, so it can rule nothing out."
    return f"The test is worth about {df + 1:,.0f} equal and independent comparisons."


def _carried(tests: Robust, direction: Floats) -> str:
    share = evidence.shares(tests, direction)
    half = int(np.searchsorted(np.sort(share)[::-1].cumsum(), 0.5 - 1e-9)) + 1
    top = evidence.strongest(tests.gls.data.tree, share).head(MOST_NAMED)
    sizes = [f"{size:,} species, " if size > 1 else "" for size in top["n_tips"]]
    named = listed(
        [f"{name} ({size}{part:.0%})" for (name, part), size in zip(top["share"].items(), sizes, strict=True)]
    )
    branches = "one branch" if half == 1 else f"{half:,} branches"
    return f"Half of the evidence comes from {branches}. The strongest branches lead to {named}."


def caveats(fit: Regression) -> list[str]:
    """What cannot be tested, and where R's answer differs."""
    if not isinstance(fit.tests, Robust):
        return []
    if fit.tests.swamped:
        errors = "The errors given" if fit.data.row_tips is None else "Differences among individuals"
        reasons = [SWAMPED.format(errors)]
    else:
        reasons = unreplicated(fit)
    return reasons + _disagreements(fit)


def unreplicated(fit: LinearModel) -> list[str]:
    untested = [name for name, test in fit.term_tests.items() if test.df_resid < 1]
    return [UNREPLICATED.format(name) for name in untested[:MOST_TERMS]]


def _disagreements(fit: Regression) -> list[str]:
    """Why the classical test, which a referee may run, comes to another conclusion."""
    classical, alpha = Classical(fit.gls).test_terms(fit.nested), 1 - fit.level
    found = []
    for name, test in fit.term_tests.items():
        if (test.pvalue < alpha) == (classical[name].pvalue < alpha):
            continue
        verdict = "would not find" if test.pvalue < alpha else "would find"
        reason = (
            "assumes that all branches are as even as the model says, where this test measures their scatter"
        )
        if fit.data.predictor_errors is not None:
            reason = f"takes the predictors as exact, and {reason}"
        if fit.data.predictor_errors is None and test.df_resid < FEW and test.pvalue >= alpha:
            reason = "counts every species as evidence, where this test counts the few independent changes"
        found.append(
            f"The classical test, as in R's phylolm, {verdict} an association with {name}: it {reason}."
        )
    return found[:MOST_TERMS]
