"""`heterogeneity_test`: does φ differ between groups of branches?"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cladence.arma.autocorrelation import MEANING, ROBUST
from cladence.arma.data import Method, checked_order, order_name
from cladence.arma.group_tests import PhiDifference, Tau2Difference
from cladence.arma.groups import Grouped, Groups, group_branches
from cladence.arma.likelihood import Order
from cladence.arma.result import FITTING, ArmaResult
from cladence.arma.two_step import TwoStepFits
from cladence.base.errors import InputError, listed
from cladence.figures import Figure
from cladence.inference.answers import Answer, unseen
from cladence.inference.clades import describe_keys
from cladence.inference.distributions import chi2_tail
from cladence.inference.findings import BranchEstimate, Estimate, Finding, Test
from cladence.inference.wording import format_number, format_table, paragraphs, sentences
from cladence.tree import Tree

PUBLISHED_FAULT = (
    "The published test compares likelihoods of different ridge estimates and frees τ² along with φ, "
    "so it finds differences where there are none."
)
BOOTSTRAP_RANGE = (100, 1_000_000)


def heterogeneity_test(
    tree: Tree,
    y: pd.Series,
    groups: Groups = None,
    order: tuple[int, int] = (1, 0),
    method: Method = "exact",
    *,
    weighted: bool = False,
    bootstrap: int = 0,
    seed: int = 0,
    level: float = 0.95,
) -> HeterogeneityTest:
    """Test whether groups differ in φ and, separately, in τ².

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species.
        groups: None for the root's two subtrees. Or a dict from a name to a clade (a node's key, or two
            tips), which has its stem and all below; other branches form the group "rest". Or a Series of
            each species' group: an internal branch then takes its node's likeliest group by a Markov model.
        order: The ARMA order, with p at least 1. θ is shared by the groups.
        method: "two-step" is the published likelihood ratio, which fits each group's own tree.
        weighted: As in `rate_arma`.
        bootstrap: For "two-step" AR(1): the number of resamples for the published interval of the difference.
        seed: For the bootstrap.
        level: The coverage of the intervals.

    Returns:
        Both tests, each group's estimates, and their differences in φ. A branch passes on its group's φ.

    Unsuitable:
        For a group of under 10 species or 3 internal branches: it stays in the fit but is not compared.

    Example:
        >>> cladence.heterogeneity_test(tree, traits["log_skull_length"]).df
        1
    """
    order, grouped = checked_order(order), group_branches(tree, y, groups, method, False, weighted, level)
    return heterogeneity(grouped, order, bootstrap, seed)


def heterogeneity(grouped: Grouped, order: Order, bootstrap: int = 0, seed: int = 0) -> HeterogeneityTest:
    data, names = grouped.data, grouped.names
    if not order[0]:
        raise InputError(f"The model ({order_name(order)}) has no φ to compare; choose p of 1 or more.")
    if bootstrap and (data.method, order) != ("two-step", (1, 0)):
        raise InputError("The bootstrap belongs to the two-step AR(1) test; the exact one needs none.")
    if bootstrap and not BOOTSTRAP_RANGE[0] <= bootstrap <= BOOTSTRAP_RANGE[1]:
        raise InputError("The bootstrap takes from {:,} to {:,} resamples.".format(*BOOTSTRAP_RANGE))
    if data.method == "exact":
        fits, differences, found = _one_likelihood(grouped, order)
    else:
        fits, differences, found = _published(grouped, order, bootstrap, seed)
    fits.insert(0, "species", np.bincount(grouped.regime[data.tree.tips]))
    pairs = pd.Index([f"{names[first]} - {names[other]}" for first, other in differences], name="groups")
    return HeterogeneityTest(
        **data.shared_fields(),
        tree=data.tree,
        model=order_name(order),
        fits=fits.set_axis(pd.Index(grouped.names, name="group")),
        differences=pd.DataFrame(list(differences.values()), pairs, ["estimate", "lower", "upper"]),
        seed=seed if bootstrap else None,
        _grouped=grouped,
        **found,
    )


Comparison = tuple[pd.DataFrame, dict[tuple[int, int], Any], dict[str, Any]]


def _one_likelihood(grouped: Grouped, order: Order) -> Comparison:
    phi, level = PhiDifference(grouped, order), grouped.data.level
    tau2 = Tau2Difference(phi)
    found = {"statistic": phi.statistic, "df": phi.df, "pvalue": phi.pvalue, "tau2_pvalue": tau2.pvalue}
    differences = {(phi.compared[0], group): phi.difference(group, level) for group in phi.compared[1:]}
    return phi.coefficients().assign(tau2=tau2.tau2()), differences, found


def _published(grouped: Grouped, order: Order, bootstrap: int, seed: int) -> Comparison:
    parts = [grouped.data, *map(grouped.of_group, range(len(grouped.names)))]
    whole, *fitters = [TwoStepFits(part.tree, part.values, weighted=part.weighted) for part in parts]
    fits = [fitter.fit(order) for fitter in fitters]
    statistic, df = 2 * (sum(fit.llf for fit in fits) - whole.fit(order).llf), len(fits) - 1
    limits = np.full((df, 2), np.nan)
    if bootstrap:
        rng, level = np.random.default_rng(seed), grouped.data.level
        draws = np.array([fitter.bootstrap_phi(bootstrap, rng) for fitter in fitters])
        limits = np.quantile(draws[0] - draws[1:], [(1 - level) / 2, (1 + level) / 2], axis=1).T
    differences = {(0, i + 1): (fits[0].phi[0] - fit.phi[0], *limits[i]) for i, fit in enumerate(fits[1:])}
    table = pd.DataFrame([{**fit.coefficients(), "tau2": fit.tau2, "llf": fit.llf} for fit in fits])
    return table, differences, {"statistic": statistic, "df": df, "pvalue": chi2_tail(statistic, df)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HeterogeneityTest(ArmaResult):
    """Tests between groups.

    Attributes:
        fits: A row per group, in alphabetical order: its coefficients and τ².
        differences: The first group's φ minus each other's, with an interval that is not adjusted for
            their number. When p > 1 the exact method compares the AR part's lag-1 autocorrelation.
        pvalue: For the null hypothesis that all groups share their AR coefficients.
        tau2_pvalue: For the null hypothesis that they share τ²; exact method only.
    """

    title: ClassVar[str] = "Differences between groups"
    figure_name = "groups"
    tree: Tree
    model: str
    fits: pd.DataFrame
    differences: pd.DataFrame
    statistic: float
    df: int
    pvalue: float
    tau2_pvalue: float = np.nan
    seed: int | None
    _grouped: Grouped

    @property
    def _largest(self) -> pd.Series:
        return self.differences.iloc[int(self.differences["estimate"].abs().argmax())]

    @property
    def estimate(self) -> float:
        """The difference in φ; with more than two groups, the largest of `differences`."""
        return float(self._largest["estimate"])

    @property
    def interval(self) -> tuple[float, float]:
        return float(self._largest["lower"]), float(self._largest["upper"])

    @property
    def branch_groups(self) -> pd.Series:
        """The group of the branch that ends at each node."""
        return pd.Series(self.fits.index[self._grouped.regime[1:]], self.tree.node_index[1:], name="group")

    @property
    def painting(self) -> str:
        """How the ancestors' groups were inferred, if they were."""
        return self._grouped.method

    def _answers(self) -> tuple[Test, Estimate, Test]:
        exact = sentences("Each group had its own τ² under both hypotheses.", ROBUST)
        how = sentences(
            f"We tested whether φ differs among groups ({listed(self.fits.index, len(self.fits))}) "
            f"by a likelihood ratio, with rate models of {self.trait} fitted {FITTING[self.method]}.",
            exact if self.method == "exact" else "Each group was fitted on its own pruned tree.",
            self.painting,
        )
        name, test = f"groups under {self.model}", partial(Test, method=how, headline=True)
        interval, question = (
            None if np.isnan(self.interval[0]) else self.interval,
            "Do the groups differ in φ?",
        )
        size = partial(Estimate, method=how, headline=True, question=question)
        return (
            test(f"{name}: pvalue", question, self.pvalue, self.statistic),
            size(f"{name}: difference", "The difference in φ", self.estimate, interval),
            test(f"{name}: tau2_pvalue", "Do the groups differ in τ²?", self.tau2_pvalue),
        )

    def findings(self) -> list[Finding]:
        return list(self._answers() if self.method == "exact" else self._answers()[:2])

    def caveats(self) -> list[str]:
        return [] if self.method == "exact" else [PUBLISHED_FAULT]

    def answers(self) -> list[Answer]:
        phi, difference, tau2 = self._answers()
        differs, names = phi.rejects(self.level), self.fits["phi1"].dropna().index
        verdict = (
            f"{'φ differs' if differs else 'There is no evidence that φ differs'} among the groups "
            f"{self._named(names)} ({phi.text(self.level)})."
        )
        size = f"{self._largest.name} = {difference.text(self.level)}."
        open_to = unseen(difference.interval, "A difference") if difference.interval and not differs else ""
        found = [Answer(phi.label, verdict, size, sentences(open_to, *self.caveats()), MEANING)]
        if self.method == "exact":
            opening = "They differ" if tau2.rejects(self.level) else "There is no evidence that they differ"
            verdict = f"{opening} in τ², the size of new changes in rate ({tau2.text(self.level)})."
            ratio = self.fits["tau2"].max() / self.fits["tau2"].min()
            size = f"The largest τ² is {format_number(ratio)} times the smallest." if ratio < np.inf else ""
            found.append(Answer(tau2.label, verdict, size))
        return found

    def _named(self, groups: pd.Index) -> str:
        """The root's two subtrees, which are compared by default, go by their nodes' keys."""
        is_subtrees = set(groups) == set(self.tree.keys[self.tree.parent == 0])
        return " and ".join(describe_keys(self.tree, groups)) if is_subtrees else listed(groups)

    def verdict(self) -> str:
        """The answer in a few sentences."""
        phi, *tau2 = self.answers()
        return sentences(phi.verdict, phi.size, *(each.verdict for each in tau2), *self.caveats())

    def summary(self) -> str:
        test = f"{self.trait}, {self.model}, {self.method} method: χ² = {self.statistic:.2f} on {self.df} df."
        tables = f"{test}\n{format_table(self.fits)}", format_table(self.differences)
        return paragraphs(self.lead(), self.painting, *tables)

    def to_frame(self) -> pd.DataFrame:
        return self.fits.copy()

    def facts(self) -> dict[str, Any]:
        test = self._attributes("estimate interval statistic df pvalue tau2_pvalue")
        return self._attributes("trait model method level fits differences seed") | test

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"group_fits": self.fits, "group_differences": self.differences}

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, self.branch_groups.to_frame()

    def branch_estimates(self) -> list[BranchEstimate]:
        return []

    def plot(self, **options: Any) -> Figure:
        """The tree coloured by group; the options are those of `figures.tree.plot_tree`."""
        from cladence.figures.tree import plot_tree

        return plot_tree(self.tree, self.branch_groups, **options)
