"""What the headings of tables mean."""

from collections.abc import Sequence

COMMON = {
    "se": "standard error",
    "lower": "lower limit of the interval",
    "upper": "upper limit",
    "df": "degrees of freedom",
    "qvalue": "the p-value adjusted for false discoveries",
    "pvalue_holm": "the p-value adjusted for the number of comparisons",
    "llf": "log-likelihood",
    "phi1": "the share of its parent's rate that a branch inherits",
    "theta1": "the same for the parent's shock, or new change in rate",
    "tau2": "the variance of a shock",
    "omega2": "the variance of the tips' noise",
}
# Elsewhere these could be the names of traits.
OF_MODELS = {
    "k": "number of parameters",
    "aicc": "fit, penalised for parameters; the lowest is best",
    "delta": "AICc above the lowest",
    "weight": "share of the support",
    "gamma": "the power of branch length by which a shock's variance grows",
}


def explained(header: Sequence[str]) -> str:
    known = COMMON | OF_MODELS if "aicc" in header else COMMON
    return " ".join(f"{name}: {known[name]}." for name in header if name in known)
