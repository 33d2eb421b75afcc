"""Pagel's test of two binary traits: does the rate of each depend on the state of the other?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.errors import InputError
from cladence.data.states import States
from cladence.discrete.association import QUESTION, DiscretePair
from cladence.discrete.fit import fit_rates
from cladence.discrete.result import DiscreteModel
from cladence.engine.markov import LEAST_RATE
from cladence.inference.answers import Answer
from cladence.inference.distributions import chi2_tail
from cladence.inference.findings import Estimate, Finding, Test
from cladence.inference.wording import format_number, format_p, format_table, paragraphs, sentences
from cladence.models.markov import PATTERNS, numbered
from cladence.tree import Tree

REFERENCES = (
    "Maddison, W. P. & FitzJohn, R. G. (2015). The unsolved challenge to phylogenetic correlation tests for "
    "categorical characters. Systematic Biology 64: 127-136.",
    "Pagel, M. (1994). Detecting correlated evolution on phylogenies: a general method for the comparative "
    "analysis of discrete characters. Proceedings of the Royal Society B 255: 37-45.",
)
FAULT = (
    "Pagel's test can take one shared change, or one fast clade, for an association (Maddison & FitzJohn "
    "2015). The default test does not."
)
BY_PAGEL = (
    "by Pagel's (1994) likelihood-ratio test, on 4 degrees of freedom, of eight rates of change against "
    "four. All states were equally likely at the root."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PagelTest(DiscretePair):
    """Two Markov models of the four joint states, which are named as in "x|y".

    Attributes:
        dependent: The model with eight rates, which has ancestors and maps like any other.
        independent_Q: The rates when neither trait depends on the other.
    """

    table_name, works_cited, inference = "rates", REFERENCES, "pagel"
    dependent: DiscreteModel
    independent_Q: pd.DataFrame
    independent_llf: float

    @property
    def dependent_Q(self) -> pd.DataFrame:
        return self.dependent.Q

    @property
    def dependent_llf(self) -> float:
        return self.dependent.llf

    @property
    def statistic(self) -> float:
        return 2 * max(self.dependent_llf - self.independent_llf, 0.0)

    @property
    def pvalue(self) -> float:
        return chi2_tail(self.statistic, 4)

    def to_frame(self) -> pd.DataFrame:
        """The dependent model's rates with their intervals, and the independent model's."""
        table = self.dependent.to_frame()
        return table.assign(independent_rate=[self.independent_Q.loc[change] for change in table.index])

    def findings(self) -> list[Finding]:
        method = f"We tested the association of {self.subject()} {BY_PAGEL} {FAULT}"
        return [
            Test("pvalue", QUESTION, self.pvalue, self.statistic, method=method, headline=True),
            *self.dependent.rate_findings(),
            Estimate("dependent_llf", "The log-likelihood with eight rates", self.dependent_llf),
            Estimate("independent_llf", "The log-likelihood with four", self.independent_llf),
            *self._change_findings(),
        ]

    def caveats(self) -> list[str]:
        return [FAULT]

    def answers(self) -> list[Answer]:
        numbers = f"Pagel's test: likelihood ratio {format_number(self.statistic)}, {format_p(self.pvalue)}"
        limits = sentences(self._describe_changes(), *self.caveats())
        return [Answer(QUESTION, self._verdict(numbers), "See the table of rates.", limits)]

    def summary(self) -> str:
        return paragraphs(
            self.lead(),
            f"Rates between the states of {self.dependent.trait}, with {100 * self.level:g}% intervals\n"
            + format_table(self.to_frame()),
        )

    def facts(self) -> dict[str, Any]:
        names = (
            "traits pvalue significant statistic dependent_llf independent_llf independent_changes inference"
        )
        return self._attributes(names) | self.tables()


def pagel_test(tree: Tree, pair: tuple[States, States], **fields: Any) -> PagelTest:
    """`fields` are those that every result has."""
    for each in pair:
        if len(each.names) != 2:
            raise InputError(f"Pagel's test needs two states, and {each.trait} has {len(each.names)}.")
    first, second = pair
    # Independent traits' likelihoods multiply, so each is fitted alone.
    alone = [fit_rates(tree, each, PATTERNS["ARD"](2), "equal") for each in pair]
    start = np.kron(alone[0].rates, np.eye(2)) + np.kron(np.eye(2), alone[1].rates)
    joint = States(
        f"{first.trait}|{second.trait}",
        [f"{one}|{other}" for one in first.names for other in second.names],
        (first.allowed[:, :, None] * second.allowed[:, None, :]).reshape(-1, 4),
    )
    fit = fit_rates(tree, joint, numbered(start > 0), "equal", start)
    dependent = DiscreteModel(fit=fit, model="custom", **fields)
    rates = start * (start > 2 * LEAST_RATE) / fit.unit
    return PagelTest(
        tree=tree,
        pair=pair,
        dependent=dependent,
        independent_Q=dependent.labelled(rates - np.diag(rates.sum(axis=1))),
        independent_llf=alone[0].llf + alone[1].llf,
        **fields,
    )
