"""Phylogenetic signal: how closely relatives resemble each other."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats
from cladence.base.errors import InputError, require_level
from cladence.base.seeds import seed_sequence
from cladence.data.diagnosis import Relatives, close_relatives, coincident_tips, describe_close
from cladence.data.matching import align, continuous_values, match_species, trait_name
from cladence.data.states import is_discrete, read_states, without_uncertain
from cladence.figures import Figure
from cladence.gaussian.gls import Gls, fit_lambda
from cladence.inference.answers import Answer, unseen, yes_or_no
from cladence.inference.distributions import chi2_tail
from cladence.inference.findings import BranchEstimate, BranchScale, Estimate, Finding, Test
from cladence.inference.result import Result
from cladence.inference.wording import format_number, paragraphs, sentences
from cladence.models import PAGEL
from cladence.traits.ancestors import AncestralStates
from cladence.traits.blomberg import blomberg
from cladence.traits.discrete_signal import DiscreteSignal, discrete_signal
from cladence.tree import Tree

MOST_PERMUTATIONS = 10_000_000
BLOMBERG = (
    "Blomberg, S. P., Garland, T. & Ives, A. R. (2003). Testing for phylogenetic signal in comparative data: "
    "behavioral traits are more labile. Evolution 57: 717-745."
)
BY_LAMBDA, BY_K = "Are relatives alike, by Pagel's λ?", "Are relatives alike, by Blomberg's K?"
LAMBDA = "λ is 0 if relatives are no more alike than others, and 1 under Brownian motion, a random walk."
K = "K is 1 under Brownian motion, and less if relatives differ more. Measurement error lowers both K and λ."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SignalResult(Result):
    """Two measures of phylogenetic signal.

    Attributes:
        pagel_lambda: 0 if relatives are no more alike than others, 1 under Brownian motion.
        lambda_pvalue: The likelihood-ratio test of λ = 0, on χ² with one degree of freedom.
        llf0: The log-likelihood at λ = 0.
        blomberg_k: 1 under Brownian motion, less if relatives differ more than it predicts.
        close_relatives: Sets of nearly coincident species whose differences would swamp K. Each counts as
            one species, at its mean, in `blomberg_k`.
        unmerged_k: K with those species kept apart, as phytools gives it.
        k_pvalue: The permutation test of no signal; NaN without permutations.
        ancestors: Ancestral states to show and save with the result, if any.
    """

    title = "Phylogenetic signal"
    works_cited = BLOMBERG, PAGEL
    gls: Gls
    pagel_lambda: float
    lambda_interval: tuple[float, float]
    lambda_pvalue: float
    llf: float
    llf0: float
    blomberg_k: float
    close_relatives: Relatives
    unmerged_k: float
    k_pvalue: float
    permutations: int
    seed: int | None
    ancestors: AncestralStates | None = None

    @property
    def trait(self) -> str:
        return self.gls.data.names[-1]

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (self.pagel_lambda, *self.lambda_interval, self.lambda_pvalue),
            (self.blomberg_k, math.nan, math.nan, self.k_pvalue),
        ]
        index = pd.Index(["pagel_lambda", "blomberg_k"], name="measure")
        return pd.DataFrame(rows, index, ["estimate", "lower", "upper", "pvalue"])

    def subject(self) -> str:
        return self.trait

    def findings(self) -> list[Finding]:
        of_lambda = (
            f"We measured the phylogenetic signal of {self.trait} by Pagel's λ (Pagel 1999), estimated by "
            "maximum likelihood between 0 and 1, with a likelihood-ratio test of λ = 0 and a profile-"
            "likelihood interval, whose upper limit is that of restricted likelihood where that is higher."
        )
        of_k = sentences("We also computed Blomberg's K (Blomberg et al. 2003).", self._merging())
        pagel: dict[str, Any] = {
            "method": of_lambda,
            "headline": True,
            "question": BY_LAMBDA,
            "meaning": LAMBDA,
        }
        k: dict[str, Any] = {"headline": True, "question": BY_K if self.permutations else "", "meaning": K}
        found = [
            Estimate("pagel_lambda", "Pagel's λ", self.pagel_lambda, self.lambda_interval, **pagel),
            Test("lambda_pvalue", BY_LAMBDA, self.lambda_pvalue, **pagel),
            Estimate("blomberg_k", "Blomberg's K", self.blomberg_k, method=of_k, **k),
        ]
        if self.permutations:
            shuffles = f"{self.permutations:,} permutations of the tips"
            method = f"K was tested against {shuffles}, keeping one of any that nearly coincide."
            found.append(Test("k_pvalue", BY_K, self.k_pvalue, method=method, **k))
        return found + (self.ancestors.findings() if self.ancestors else [])

    def caveats(self) -> list[str]:
        close = self.close_relatives
        return [f"{describe_close(self.trait, close)} For K they count as one."] if close else []

    def answers(self) -> list[Answer]:
        said = {each.name: each.text(self.level) for each in self.findings()}
        bound = {0.0: ", on its lower bound", 1.0: ", on its upper bound"}.get(self.pagel_lambda, "")
        size = f"Pagel's λ = {said['pagel_lambda']}{bound}."
        limits = unseen(self.lambda_interval, "A λ") if self.lambda_pvalue >= 1 - self.level else ""
        if self.gls.flat:
            size = "Pagel's λ makes no difference to the likelihood here, so it cannot be estimated."
        tested = "That was not tested."
        if self.permutations:
            numbers = f"{said['k_pvalue']} from {self.permutations:,} permutations"
            tested = yes_or_no(self.k_pvalue, self.level, numbers)
        return [
            Answer(
                BY_LAMBDA,
                yes_or_no(self.lambda_pvalue, self.level, said["lambda_pvalue"]),
                size,
                limits,
                LAMBDA,
            ),
            Answer(BY_K, tested, f"Blomberg's K = {said['blomberg_k']}.", self._merging(), K),
        ]

    def summary(self) -> str:
        opening = f"Phylogenetic signal of {self.trait} in {self.gls.data.n_species:,} species."
        return paragraphs(
            opening, *map(str, self.answers()), self.ancestors.summary() if self.ancestors else ""
        )

    def _merging(self) -> str:
        if not self.close_relatives:
            return ""
        return (
            f"{describe_close(self.trait, self.close_relatives)} For K, such relatives count as one species, "
            f"at their mean; kept apart, they would make it {format_number(self.unmerged_k)}."
        )

    def facts(self) -> dict[str, Any]:
        facts = self._attributes("trait pagel_lambda lambda_interval lambda_pvalue llf llf0 blomberg_k")
        facts |= self._attributes("close_relatives unmerged_k k_pvalue permutations seed level")
        return facts if self.ancestors is None else facts | {"ancestors": self.ancestors}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"signal": self.to_frame(), **(self.ancestors.tables() if self.ancestors else {})}

    def branch_table(self) -> tuple[Tree, pd.DataFrame] | None:
        return self.ancestors.branch_table() if self.ancestors else None

    def branch_scales(self) -> dict[str, BranchScale]:
        return self.ancestors.branch_scales() if self.ancestors else {}

    def branch_estimates(self) -> list[BranchEstimate]:
        return self.ancestors.branch_estimates() if self.ancestors else []

    def plot(self) -> Figure:
        """The likelihood of each value of λ."""
        from cladence.figures.profile import plot_profile

        curve = self.gls.profile_curve(reml_from=self.gls.position)
        return plot_profile(curve, self.lambda_interval, self.level, label="Pagel's λ")

    def figures(self) -> dict[str, Figure]:
        return {"lambda": self.plot(), **(self.ancestors.figures() if self.ancestors else {})}


def signal(
    tree: Tree, y: pd.Series, *, permutations: int = 999, seed: int | None = 0, level: float = 0.95
) -> SignalResult | DiscreteSignal:
    """Pagel's λ and Blomberg's K of one trait, each with a test of no signal.

    A discrete trait (words, two values, or the dtype "category") is measured by its number of changes.

    Args:
        tree: The phylogeny.
        y: The trait, indexed by species.
        permutations: The number of shuffles in the test of K, or of a discrete trait; 0 skips the test.
        seed: The same seed gives the same shuffles.
        level: The confidence level of λ's interval.

    Returns: `pagel_lambda` with `lambda_interval` and `lambda_pvalue`, and `blomberg_k` with `k_pvalue`.
        For a discrete trait, `changes`, `strength` and `pvalue`.
    Unsuitable: To decide whether a regression needs the tree: `pgls` estimates that.
    Example:
        >>> round(cladence.signal(tree, traits["log_skull_length"]).blomberg_k, 2)
        1.35
    """
    require_level(level)
    if not 0 <= permutations <= MOST_PERMUTATIONS:
        raise InputError(f"There can be from 0 to {MOST_PERMUTATIONS:,} permutations, not {permutations:,}.")
    matching = match_species(tree, align(y).iloc[:, 0])
    if is_discrete(of_tips := y.iloc[matching.rows]):
        states = read_states(of_tips)
        matching = without_uncertain(matching, states.is_certain, 3)
        return discrete_signal(matching, states.among(states.is_certain), int(permutations), seed, level)
    values = continuous_values(y, matching)
    gls = fit_lambda(matching.tree.without_single_children(), (trait_name(y), values))
    gain = max(-float(gls.profile([0.0])[0]), 0.0)
    tree, shuffles = gls.data.tree, seed_sequence(seed)
    close, tested = close_relatives(tree, values), _tested_tips(tree, values)
    k, k_pvalue = blomberg(tree.keep_tips(tested), values[tested], int(permutations), shuffles)
    if close or not tested.all():
        k = blomberg(*_merged(tree, values, close), 0, shuffles)[0]
    return SignalResult(
        matching=matching,
        gls=gls,
        pagel_lambda=gls.parameter,
        lambda_interval=gls.interval(level, reml_from=gls.position),
        lambda_pvalue=chi2_tail(2 * gain, 1),
        llf=gls.llf,
        llf0=gls.llf - gain,
        blomberg_k=k,
        close_relatives=close,
        unmerged_k=blomberg(tree, values, 0, shuffles)[0] if close else k,
        k_pvalue=k_pvalue,
        permutations=permutations,
        seed=seed,
        level=level,
    )


def _tested_tips(tree: Tree, values: Floats) -> Bools:
    """One tip of each nearly coincident set, unless that leaves too little.

    The values have no say in which are left out, or the test would reject a true null too often.
    """
    kept = ~tree.tip_index.isin([name for species in coincident_tips(tree) for name in species[1:]])
    is_enough = kept.sum() >= max(3, tree.n_tips / 3) and np.ptp(values[kept]) > 0
    return np.asarray(kept) if is_enough else np.ones_like(kept)


def _merged(tree: Tree, values: Floats, sets: Relatives) -> tuple[Tree, Floats]:
    """The tree and values with each set of species replaced by its first, at their mean."""
    kept, values = np.ones(tree.n_tips, dtype=bool), values.copy()
    for species in sets:
        tips = tree.tip_index.get_indexer(species)
        values[tips[0]], kept[tips[1:]] = values[tips].mean(), False
    return tree.keep_tips(kept), values[kept]
