"""`compare_rate_models`: which ARMA order describes the rates best."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, ClassVar

import pandas as pd

from cladence.arma.data import Method, NotIdentifiable, RateData, checked_order, order_name, prepare
from cladence.arma.estimates import Estimates
from cladence.arma.exact import ExactFits
from cladence.arma.fit import ALL_NOISE, RateArma, fitter
from cladence.arma.likelihood import Order
from cladence.arma.result import FITTING, TWO_STEP_FAULT, ArmaResult
from cladence.arma.two_step import TwoStepFits
from cladence.base.errors import listed
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.findings import Choice, Estimate, Finding
from cladence.inference.information import akaike_table
from cladence.inference.wording import AICC, format_number, format_table, paragraphs, sentences
from cladence.tree import Tree

PAPER_ORDERS = ((1, 0), (2, 0), (1, 1), (2, 1), (2, 2))
BROWNIAN = "Brownian motion"
QUESTION = "Which model describes the signed rates best?"
MEANING = (
    f"{AICC} Under Brownian motion a branch inherits no rate. Under AR(p) it inherits part of the rates of "
    "its last p ancestors, and under ARMA(p,q) also part of the shocks, or new changes in rate, of its "
    "last q."
)
LEGEND = (
    "k: parameters; llf: log-likelihood; delta: AICc above the best; phi, theta: the shares of ancestors' "
    "rates and shocks that a branch inherits; tau2·length^gamma: the variance of its own shock; omega2: that "
    "of the tips' noise."
)


def compare_rate_models(
    tree: Tree,
    y: pd.Series,
    orders: Sequence[tuple[int, int]] = PAPER_ORDERS,
    method: Method = "exact",
    *,
    constant: bool = False,
    weighted: bool = False,
    level: float = 0.95,
) -> RateModels:
    """Rank ARMA orders by AICc. The exact method adds Brownian motion and a model without autocorrelation.

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species.
        orders: Each model's (p, q); by default the published five.
        method, constant, weighted, level: As in `rate_arma`.

    Returns:
        The ranked `table`, its `weights`, the `averaged` parameters and the `best` fit.

    Unsuitable:
        As a test of φ: these models assume even rates, which `autocorrelation_test` does not.

    Example:
        >>> len(cladence.compare_rate_models(tree, traits["log_skull_length"]).table)
        7
    """
    return compare(prepare(tree, y, method, constant, weighted, level), orders)


def compare(data: RateData, orders: Sequence[tuple[int, int]] = PAPER_ORDERS) -> RateModels:
    wanted, fitting = [checked_order(order) for order in orders], fitter(data)
    fits, skipped = {}, {}
    if isinstance(fitting, ExactFits):
        fits[BROWNIAN], wanted = fitting.brownian(), [(0, 0), *wanted]

    def fit_each(orders: list[Order], fit: Callable[[Order], Estimates]) -> None:
        for order in orders:
            try:
                fits[order_name(order)] = fit(order)
            except NotIdentifiable as reason:
                fits.pop(order_name(order), None)
                skipped[order_name(order)] = str(reason)

    fit_each(wanted, fitting.fit)
    if isinstance(fitting, TwoStepFits):
        # AR(p) leaves out the branches nearest the root, and only likelihoods of the same rates compare.
        fitted = [order for order in wanted if order_name(order) in fits]
        fit_each(fitted, partial(fitting.fit, least_level=max((p for p, q in fitted if not q), default=0)))
    if not any(fit.aicc < float("inf") for fit in fits.values()):
        raise NotIdentifiable(next(iter(skipped.values()), "There is no model to compare."))
    results = MappingProxyType({name: RateArma.of(fit, data, name) for name, fit in fits.items()})
    return RateModels(**data.shared_fields(), fits=results, skipped=MappingProxyType(skipped))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RateModels(ArmaResult):
    """Rate models ranked by AICc.

    Attributes:
        fits: Each model's fit, by name.
        skipped: Why some models could not be fitted to this tree, by name.
    """

    title: ClassVar[str] = "Rate models"
    figure_name = "model_weights"
    fits: Mapping[str, RateArma]
    skipped: Mapping[str, str]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per model, best first: ``k`` parameters, ``n`` observations, ``llf``, ``aicc``, ``delta``,
        ``weight``, ``rank`` and the estimates."""
        scores = [(fit.n_parameters, fit.n_observations, fit.llf, fit.aicc) for fit in self.fits.values()]
        ranked = akaike_table(pd.DataFrame(scores, list(self.fits), ["k", "n", "llf", "aicc"]))
        estimates = pd.DataFrame([fit.parameters() for fit in self.fits.values()], list(self.fits))
        in_order = sorted(estimates, key=lambda name: (not name.startswith(("phi", "theta")), name))
        return ranked.join(estimates[in_order]).rename_axis("model")

    @property
    def weights(self) -> pd.Series:
        return self.table["weight"]

    @property
    def best(self) -> RateArma:
        return self.fits[self.table.index[0]]

    @property
    def averaged(self) -> pd.Series:
        """Estimates averaged by Akaike weight; a coefficient that a model lacks counts as zero.

        The units of τ² depend on γ, so the exact method averages ``typical_variance`` in its place.
        """
        estimates = self.table.loc[:, "rank":].drop(columns="rank").fillna(0.0)
        if self.method == "exact":
            typical = [self.fits[name].typical_variance for name in estimates.index]
            estimates = estimates.drop(columns="tau2").assign(typical_variance=typical)
        is_determined = estimates.columns.isin(["omega2", "constant"]) | (ALL_NOISE not in self.caveats())
        return (self.weights @ estimates).rename("averaged").where(is_determined)

    def findings(self) -> list[Finding]:
        how = (
            f"We fitted rate models (Jhwueng 2025: {listed(self.fits, len(self.fits))}) to {self.trait} "
            f"{FITTING[self.method]}, and compared them by AICc and Akaike weights."
        )
        label = "Of the models that assume even rates, the best by AICc"
        best = Choice(
            "best model",
            label,
            self.best.model,
            method=how,
            headline=True,
            question=QUESTION,
            meaning=MEANING,
        )
        return [best, *(Estimate(f"{n} weight", f"Weight of {n}", self.weights[n]) for n in self.fits)]

    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for fit in self.fits.values() for caveat in fit.caveats()))

    def answers(self) -> list[Answer]:
        best, rivals = self.findings()[0], self.table.index[1:][self.table["delta"].iloc[1:] < 2]
        size = f"Its weight is {self.weights.iloc[0]:.2f}, among {len(self.fits)} models."
        close = f"These data cannot tell it from {listed(rivals)}, within 2 units of AICc."
        limits = close if len(rivals) else "No other model is within 2 units of AICc."
        return [Answer(QUESTION, f"{best.label} is {best.text(self.level)}.", size, limits, MEANING)]

    def verdict(self) -> str:
        return sentences(*self.answers()[0][1:4])

    def details(self) -> str:
        averaged = ", ".join(f"{name} = {format_number(x)}" for name, x in self.averaged.dropna().items())
        table = self.table.drop(columns=["n", "rank"]).dropna(axis=1, how="all")
        lines = [format_table(table), f"Averaged: {averaged}."]
        lines += [caveat for caveat in self.caveats() if caveat == ALL_NOISE]
        return "\n".join(lines + [f"Not fitted, {name}: {why}" for name, why in self.skipped.items()])

    def summary(self) -> str:
        even = "These models assume even rates; quote the autocorrelation test for whether φ is zero."
        caveat = even if self.method == "exact" else TWO_STEP_FAULT
        opening = f"Rates of {self.trait}, {self.method} method."
        return paragraphs(opening, *map(str, self.answers()), caveat, self.details(), LEGEND)

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def facts(self) -> dict[str, Any]:
        return {"best": self.best.model, **self._attributes("trait method table averaged skipped")}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"models": self.table, "averaged": self.averaged.rename_axis("parameter").to_frame()}

    def plot(self) -> Figure:
        from cladence.figures.weights import plot_weights

        return plot_weights(self.table)
