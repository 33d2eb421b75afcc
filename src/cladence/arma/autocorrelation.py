"""`autocorrelation_test`: does change keep its direction from a branch to its daughters?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from cladence.arma.data import Method, RateData, prepare, require_lags
from cladence.arma.phi_test import PhiTest
from cladence.arma.result import FITTING, ArmaResult
from cladence.arma.two_step import TTest, TwoStepFits
from cladence.base.errors import InputError
from cladence.figures import Figure
from cladence.inference.answers import Answer, unseen
from cladence.inference.distributions import t_quantile
from cladence.inference.findings import Estimate, Finding, Test
from cladence.inference.wording import paragraphs, sentences
from cladence.tree import Tree

ROBUST = (
    "Under both hypotheses the variance could trend with depth and drift among clades, and the likelihood "
    "ratio was divided by the overdispersion of the contrasts."
)
WIDE = 1.0
MEANING = (
    "φ is the share of its parent's rate that a branch inherits: 0 is none, 1 all, and -1 a full reversal."
)


def autocorrelation_test(
    tree: Tree,
    y: pd.Series,
    null: float = 0.0,
    method: Method = "exact",
    *,
    robust: bool = True,
    weighted: bool = False,
    level: float = 0.95,
) -> AutocorrelationTest:
    """Test the AR(1) coefficient φ of the signed rates, and give the interval of values not rejected.

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species.
        null: The value of φ to test, from -1 to 1.
        method: "two-step" is the published t test, which rejects a true null most of the time.
        robust: Allow for uneven rates. Without it the exact test is the plain likelihood ratio of
            `rate_arma`, which rejects too often on real data.
        weighted: As in `rate_arma`.
        level: The coverage of the interval.

    Returns:
        φ, its interval and its p-value. If φ is positive, lineages keep to their ancestors' direction.

    Unsuitable:
        For whether speed is inherited (see `evolving_rates`). A star, or under 10 species, is refused.

    Example:
        >>> round(cladence.autocorrelation_test(tree, traits["log_skull_length"]).pvalue, 1)
        0.1
    """
    return autocorrelation(prepare(tree, y, method, False, weighted, level), null, robust)


def autocorrelation(data: RateData, null: float = 0.0, robust: bool = True) -> AutocorrelationTest:
    if not -1 <= null <= 1:
        raise InputError(f"The value of φ to test must be from -1 to 1, not {null}.")
    test: PhiTest | TTest
    if data.method == "exact":
        test = PhiTest(data.tree, data.values, float(null), robust=robust)
        interval, profile = test.profile.interval(data.level), test.profile.curve().rename_axis("phi")
        found: dict[str, Any] = {"robust": robust, "overdispersion": test.overdispersion, "profile": profile}
    else:
        require_lags(data.tree, (1, 0))
        test = TwoStepFits(data.tree, data.values, weighted=data.weighted).t_test(null)
        half = float(t_quantile(data.level, test.df)) * test.se
        interval, found = (test.estimate - half, test.estimate + half), {"robust": False}
    found |= {"estimate": test.estimate, "statistic": test.statistic, "pvalue": test.pvalue}
    return AutocorrelationTest(**data.shared_fields(), null=null, interval=interval, **found)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AutocorrelationTest(ArmaResult):
    """The test of φ.

    Attributes:
        estimate: φ under the test's own model; when that is robust, it differs from `rate_arma`'s.
        statistic: The scaled likelihood ratio (χ², one degree of freedom), or t if two-step.
        overdispersion: What the likelihood ratio was divided by.
        profile: The statistic for other values of φ; exact method only.
    """

    title: ClassVar[str] = "Autocorrelation of rates"
    table_name = "autocorrelation"
    robust: bool
    null: float
    estimate: float
    interval: tuple[float, float]
    statistic: float
    pvalue: float
    overdispersion: float = 1.0
    profile: pd.Series | None = None

    def _answers(self) -> tuple[Estimate, Test]:
        test = "a likelihood ratio, with a profile interval" if self.method == "exact" else "a t test"
        how = sentences(
            f"We tested φ = {self.null:g} in an AR(1) model of the signed rates of {self.trait}, fitted "
            f"{FITTING[self.method]}, by {test}.",
            ROBUST if self.robust else "",
        )
        question = (
            f"Does φ differ from {self.null:g}?"
            if self.null
            else "Is direction inherited, or reversed, from branch to branch?"
        )
        shared: dict[str, Any] = {"method": how, "headline": True, "question": question, "meaning": MEANING}
        return (
            Estimate("phi", "φ", self.estimate, self.interval, **shared),
            Test("phi_pvalue", question, self.pvalue, self.statistic, **shared),
        )

    def findings(self) -> list[Finding]:
        return list(self._answers())

    def caveats(self) -> list[str]:
        plain = [] if self.robust else ["This plain χ² test rejects too often when rates are uneven."]
        return super().caveats() or plain

    def verdict(self) -> str:
        """The answer in a sentence or two."""
        (answer,) = self.answers()
        return sentences(f"{answer.verdict.removesuffix('.')}: {answer.size}", *self._warnings())

    def _warnings(self) -> list[str]:
        is_wide = self.interval[1] - self.interval[0] > WIDE
        return self.caveats() or (["The interval is wide: these data say little about φ."] if is_wide else [])

    def answers(self) -> list[Answer]:
        phi, test = self._answers()
        rejected = test.rejects(self.level)
        if self.null:
            relation = "differs from" if rejected else "is compatible with"
            claim = f"For {self.trait}, φ {relation} {self.null:g}"
        elif rejected:
            claim = f"Change in {self.trait} tends to {'keep' if phi.value > 0 else 'reverse'} its direction"
        else:
            claim = f"There is no evidence that change in {self.trait} keeps its direction"
        verdict, size = f"{claim} ({test.text(self.level)}).", f"φ = {phi.text(self.level)}."
        limits = sentences("" if rejected else unseen(self.interval, "A φ"), *self._warnings())
        return [Answer(test.label, verdict, size, limits, MEANING)]

    def summary(self) -> str:
        if self.method != "exact":
            return paragraphs(self.lead(), f"Two-step t test: t = {self.statistic:.2f}.")
        ratio = f"{'Robust' if self.robust else 'Plain'} likelihood ratio: {self.statistic:.2f}"
        if self.overdispersion > 1:
            ratio += f", after dividing by an overdispersion of {self.overdispersion:.2f}"
        return paragraphs(self.lead(), f"{ratio}.")

    def to_frame(self) -> pd.DataFrame:
        row = self._answers()[0].numbers(self.level) | self._attributes("null statistic pvalue")
        return pd.DataFrame([row], pd.Index([self.trait], name="trait"))

    def facts(self) -> dict[str, Any]:
        names = "trait method robust null level estimate interval statistic pvalue overdispersion"
        return self._attributes(names) | {"verdict": self.verdict()}

    def plot(self) -> Figure:
        """The profile of φ."""
        from cladence.figures.profile import plot_profile

        if self.profile is None:
            raise InputError("The two-step test has no profile to draw.")
        return plot_profile(self.profile, self.interval, self.level, label=f"φ for {self.trait}")

    def figures(self) -> dict[str, Figure]:
        return {} if self.profile is None else {"phi_profile": self.plot()}
