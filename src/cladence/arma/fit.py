"""`rate_arma`: one ARMA model for the rates along a tree."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cladence.arma.data import Method, RateData, checked_order, order_name, prepare
from cladence.arma.estimates import Estimates, PerNode
from cladence.arma.exact import ExactFits
from cladence.arma.result import FITTING, ArmaResult, rate_scale
from cladence.arma.two_step import TwoStepFits
from cladence.figures import Figure
from cladence.inference.findings import BranchEstimate, BranchScale, Estimate, Finding
from cladence.tree import Tree

ALL_NOISE = "Tip noise alone fits about as well as evolution, so the data do not determine φ, θ, γ or τ²."


def rate_arma(
    tree: Tree,
    y: pd.Series,
    order: tuple[int, int] = (1, 0),
    method: Method = "exact",
    *,
    constant: bool = False,
    weighted: bool = False,
    level: float = 0.95,
) -> RateArma:
    """Fit a model in which each branch inherits part of its ancestors' signed rate of change.

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species.
        order: (p, q): how many ancestors' rates, and how many ancestors' shocks, a branch inherits.
        method: "exact" maximises the likelihood of the tip values. "two-step" is the published
            procedure, for reproducing published work; its φ is biased.
        constant: Add a constant to every rate: a steady trend. The exact method needs fossil tips for it.
        weighted: For "two-step", make a shock's variance proportional to its branch's length.
        level: The coverage of the intervals.

    Returns:
        The parameters, and the rate on every branch. Lags count branches, so φ depends on the sampling.

    Unsuitable:
        For whether φ is zero: it assumes even rates, which `autocorrelation_test` does not.

    Example:
        >>> cladence.rate_arma(tree, traits["log_skull_length"], order=(1, 1)).model
        'ARMA(1,1)'
    """
    order, data = checked_order(order), prepare(tree, y, method, constant, weighted, level)
    return RateArma.of(fitter(data).fit(order), data, order_name(order))


def fitter(data: RateData) -> ExactFits | TwoStepFits:
    if data.method == "exact":
        return ExactFits(data.tree, data.values, constant=data.constant)
    return TwoStepFits(data.tree, data.values, constant=data.constant, weighted=data.weighted)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RateArma(ArmaResult, Estimates):
    """A fitted rate ARMA model: its parameters (see `Estimates`) and the rate on every branch.

    Attributes:
        tree: The tree of the species used, without single-child nodes or zero-length internal branches.
        model: The model's name.
    """

    title: ClassVar[str] = "Rate ARMA"
    tree: Tree
    model: str

    @classmethod
    def of(cls, fit: Estimates, data: RateData, model: str) -> RateArma:
        return cls(**vars(fit), **data.shared_fields(), tree=data.tree, model=model)

    @cached_property
    def _nodes(self) -> PerNode:
        return self._per_node()

    @property
    def rates(self) -> pd.Series:
        """The signed change per unit of length on the branch that ends at each node; NaN if it has none."""
        return pd.Series(self._nodes.rate[1:], self.tree.node_index[1:], name="rate", copy=True)

    @property
    def node_values(self) -> pd.DataFrame:
        """The trait's ``value`` and its ``se`` at every ancestor and tip, without noise; exact only."""
        return pd.DataFrame({"value": self._nodes.value, "se": self._nodes.value_se}, self.tree.node_index)

    def to_frame(self) -> pd.DataFrame:
        """A row per branch: its rate and, if exact, the rate's standard error and interval."""
        if self.method != "exact":
            return self.rates.to_frame()
        return self._nodes.rate_table(self.tree, self.level)

    def parameters(self) -> dict[str, float]:
        """The estimates by name; NaN for those that the data do not determine."""
        estimates = self.coefficients() | ({"constant": self.constant} if self.constant else {})
        estimates |= self._attributes("tau2 gamma omega2" if self.method == "exact" else "tau2")
        if self.all_noise:
            estimates |= dict.fromkeys([*self.coefficients(), "tau2", "gamma"], np.nan)
        return estimates

    def _estimates(self) -> list[Estimate]:
        how = f"We fitted a rate model (Jhwueng 2025: {self.model}) to {self.trait} {FITTING[self.method]}."
        known = {name: value for name, value in self.parameters().items() if not np.isnan(value)}
        return [Estimate(n, n, x, method=how, headline=n in self.coefficients()) for n, x in known.items()]

    def findings(self) -> list[Finding]:
        fit = Estimate("llf", "Log-likelihood", self.llf), Estimate("aicc", "AICc", self.aicc)
        return [*self._estimates(), *fit]

    def caveats(self) -> list[str]:
        return [ALL_NOISE] if self.all_noise else super().caveats()

    def summary(self) -> str:
        estimates = (f"{each.label} = {each.text(self.level)}" for each in self._estimates())
        lines = [
            f"Rates of {self.trait} in {self.tree.n_tips:,} species ({self.model}, {self.method} method).",
            f"{', '.join(estimates)}.",
            f"Log-likelihood {self.llf:.2f}, AICc {self.aicc:.2f}.",
        ]
        on_edge = np.any(np.abs(np.r_[self.phi.sum(), self.theta.sum(), self.gamma / 2]).round(9) == 1)
        edge = ["An estimate is on the edge of its range."] if on_edge else []
        return "\n".join(lines + (self.caveats() or edge))

    def facts(self) -> dict[str, Any]:
        of_rates = self._attributes("phi theta tau2 gamma")
        if self.all_noise:
            of_rates = {name: np.full_like(value, np.nan) for name, value in of_rates.items()}
        return self._attributes("trait model method constant omega2 llf aicc") | of_rates

    def tables(self) -> dict[str, pd.DataFrame]:
        node_values = {"node_values": self.node_values} if self.method == "exact" else {}
        return {"rates": self.to_frame(), **node_values}

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, self.to_frame()

    def branch_scales(self) -> dict[str, BranchScale]:
        return {"rate": rate_scale(self.trait)}

    def branch_estimates(self) -> list[BranchEstimate]:
        return [BranchEstimate("rate", self.rates, self.to_frame().get("se"))]

    def plot(self, **options: Any) -> Figure:
        """The tree coloured by rate; the options are those of `figures.tree.plot_tree`."""
        from cladence.figures.tree import plot_tree

        label, scale = rate_scale(self.trait)
        return plot_tree(self.tree, self.rates, **{"label": label, "scale": scale, **options})

    def figures(self) -> dict[str, Figure]:
        from cladence.figures.traitgram import plot_traitgram

        figures = {"rates": self.plot()}
        if self.method == "exact":
            figures["traitgram"] = plot_traitgram(self.tree, self.node_values["value"], label=self.trait)
        return figures
