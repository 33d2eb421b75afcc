"""Whether a continuous trait evolves together with a discrete one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.data.states import States
from cladence.discrete.association import QUESTION
from cladence.figures import Figure
from cladence.formulas import INTERCEPT
from cladence.gaussian.gls import Data, fit_gls
from cladence.gaussian.inference import Classical, TermTest
from cladence.gaussian.robust import infer
from cladence.gaussian.settings import make_settings
from cladence.inference.answers import Answer, unseen
from cladence.inference.estimates import Estimates
from cladence.inference.findings import Coefficient, Estimate, Finding, Test
from cladence.inference.multiplicity import holm
from cladence.inference.result import Result
from cladence.inference.wording import format_p, format_table, paragraphs, sentences
from cladence.models import PAGEL
from cladence.regression import support, wording
from cladence.tree import Tree

AS_FACTOR = (
    "by phylogenetic generalised least squares (Grafen 1989) under Pagel's λ (Pagel 1999), with the discrete "
    "trait as a factor."
)
MEANING = "r is the correlation of the traits' changes along the tree: 0 is none, and ±1 perfect."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StateCorrelation(Result):
    """The regression of a continuous trait on a discrete one, as `pgls` would fit it."""

    title = "Correlation of a continuous and a discrete trait"
    table_name, figure_name, works_cited = "differences", "states", (wording.GRAFEN, PAGEL)
    states: States
    tests: Classical
    test: TermTest
    inference: str

    @property
    def response(self) -> str:
        return self.tests.gls.data.names[-1]

    @property
    def predictor(self) -> str:
        return self.states.trait

    @property
    def pvalue(self) -> float:
        return self.test.pvalue

    @property
    def significant(self) -> bool:
        """Whether there is an association, at 1 - level."""
        return self.pvalue < 1 - self.level

    @property
    def correlation(self) -> float:
        """Of the traits' weighted changes. With two states, it has the sign of the last less the first."""
        last = self.tests.triangle[1:, -1]
        size = np.linalg.norm(last[:-1]) / np.linalg.norm(last)
        return float(np.copysign(size, self.tests.coefficients.value[1]) if len(last) == 2 else size)

    @property
    def independent_changes(self) -> dict[str, int]:
        """The fewest changes of the discrete trait that the tree allows."""
        return {self.predictor: self.states.fewest_changes(self.tests.gls.data.tree)}

    def _differences(self) -> tuple[list[str], Estimates]:
        names = self.states.names
        first, second = np.triu_indices(len(names), 1)
        means = np.column_stack((np.ones(len(names)), np.eye(len(names))[:, 1:]))
        labels = [f"{names[j]} - {names[i]}" for i, j in zip(first, second, strict=True)]
        return labels, self.tests.combine(means[second] - means[first])

    def to_frame(self) -> pd.DataFrame:
        """Every difference between two states, with Holm's p-values and simultaneous intervals."""
        labels, estimates = self._differences()
        columns = estimates.columns(1 - (1 - self.level) / len(labels))
        return pd.DataFrame(
            columns | {"pvalue_holm": holm(columns["pvalue"])}, pd.Index(labels, name="contrast")
        )

    def subject(self) -> str:
        return f"{self.response} and {self.predictor}"

    def findings(self) -> list[Finding]:
        method = f"We tested the association of {self.subject()} {AS_FACTOR} {wording.TESTS[self.inference]}"
        labels, estimates = self._differences()
        # One difference is the whole test. Over trees, it is then pooled by Rubin's rules.
        answer = (
            Coefficient(
                "difference",
                f"The difference {labels[0]}",
                *estimates.each()[0],
                method=method,
                headline=True,
                question=QUESTION,
            )
            if len(labels) == 1
            else Test("pvalue", QUESTION, self.pvalue, method=method, headline=True)
        )
        return [
            answer,
            Estimate("correlation", "The correlation", self.correlation),
            Estimate(
                "changes", f"The fewest changes of {self.predictor}", self.independent_changes[self.predictor]
            ),
        ]

    def caveats(self) -> list[str]:
        return [support.UNREPLICATED.format(self.predictor)] if self.test.df_resid < 1 else []

    def answers(self) -> list[Answer]:
        verdict = (
            f"{self.subject()} {'are associated' if self.significant else 'show no clear association'} in "
            f"{len(self.states.allowed):,} species (r = {self.correlation:z.3g}, {format_p(self.pvalue)})."
        )
        size, open_to = "See the table of differences between states.", ""
        if isinstance(difference := self.findings()[0], Coefficient):
            size = f"{difference.label} is {difference.text(self.level)}."
            open_to = "" if self.significant else unseen(difference.interval(self.level), "A difference")
        (changes,) = self.independent_changes.values()
        limits = sentences(
            open_to,
            f"The fewest independent changes of {self.predictor} that the tree allows is {changes:,}.",
            support.worth(self.test.df_resid) if self.inference == "robust" else "",
            *self.caveats(),
        )
        return [Answer(QUESTION, verdict, size, limits, MEANING)]

    def summary(self) -> str:
        table = self.to_frame()[["estimate", "lower", "upper", "pvalue_holm"]]
        heading = f"Differences in {self.response}, with simultaneous {100 * self.level:g}% intervals"
        return paragraphs(self.lead(), f"{heading}\n{format_table(table)}")

    def facts(self) -> dict[str, Any]:
        names = "response predictor pvalue significant correlation independent_changes inference"
        return self._attributes(names) | self.tables()

    def plot(self) -> Figure:
        """The species' values in each state."""
        from cladence.figures.states import plot_by_state

        values = self.tests.gls.data.values[:, -1]
        return plot_by_state(values, self.states.codes, self.states.names, (self.predictor, self.response))


def by_state(
    tree: Tree, response: tuple[str, Floats], states: States, inference: str, **fields: Any
) -> StateCorrelation:
    """The tree has no single-child nodes, and every tip's state is certain."""
    values = np.column_stack((np.ones(tree.n_tips), states.allowed[:, 1:], response[1]))
    names = (INTERCEPT, *(f"{states.trait}[T.{name}]" for name in states.names[1:]), response[0])
    tests = infer(fit_gls(Data(tree, values, names), make_settings("lambda", "ML")), inference)
    test = tests.test_terms({"": ([0], list(range(1, len(states.names))))})[""]
    return StateCorrelation(states=states, tests=tests, test=test, inference=inference, **fields)
