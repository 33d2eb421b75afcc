"""Whether two discrete traits evolve together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.data.states import States
from cladence.discrete.sisters import SisterTest, sister_test
from cladence.figures import Figure
from cladence.inference.answers import Answer
from cladence.inference.findings import Estimate, Finding, Test
from cladence.inference.result import Result
from cladence.inference.wording import format_p, format_table, paragraphs, sentences
from cladence.tree import Tree

QUESTION = "Are the traits associated?"
FELSENSTEIN = "Felsenstein, J. (1985). Phylogenies and the comparative method. American Naturalist 125: 1-15."
BY_SISTERS = (
    "by independent contrasts (Felsenstein 1985) of their states' indicators, on branches of equal length. "
    "The summed products of the contrasts were tested against a variance measured from those products, with "
    "degrees of freedom from their effective number, which allows for few changes and for uneven rates."
)
# A trait with fewer changes than this cannot give a significant result.
FEWEST_TESTABLE = 3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscretePair(Result):
    """What both tests of two discrete traits share. The traits are in order of name."""

    title = "Correlation of two discrete traits"
    figure_name = "traits"
    tree: Tree
    pair: tuple[States, States]

    @property
    def traits(self) -> list[str]:
        return [each.trait for each in self.pair]

    @property
    def pvalue(self) -> float:
        raise NotImplementedError

    @property
    def significant(self) -> bool:
        """Whether there is an association, at 1 - level."""
        return self.pvalue < 1 - self.level

    @cached_property
    def independent_changes(self) -> dict[str, int]:
        """For each trait, the fewest changes that the tree allows."""
        return {each.trait: each.fewest_changes(self.tree) for each in self.pair}

    def subject(self) -> str:
        return " and ".join(self.traits)

    def _change_findings(self) -> list[Finding]:
        return [
            Estimate(f"changes of {name}", f"The fewest changes of {name}", count)
            for name, count in self.independent_changes.items()
        ]

    def _verdict(self, numbers: str) -> str:
        verdict = "are associated" if self.significant else "show no clear association"
        return f"{self.subject()} {verdict} in {self.tree.n_tips:,} species ({numbers})."

    def _describe_changes(self) -> str:
        first, second = (f"{count:,} in {name}" for name, count in self.independent_changes.items())
        return f"The fewest independent changes that the tree allows are {first} and {second}."

    def plot(self) -> Figure:
        """Both traits beside the tree."""
        from cladence.figures.states import plot_pies

        return plot_pies(self.tree, [(self._at_nodes(each), each.names, each.trait) for each in self.pair])

    def _at_nodes(self, states: States) -> Floats:
        chances = np.zeros((self.tree.n_nodes, len(states.names)))
        chances[self.tree.tips] = states.allowed / states.allowed.sum(axis=1, keepdims=True)
        return chances


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscreteCorrelation(DiscretePair):
    """The comparison of two discrete traits among sister clades."""

    table_name, works_cited, inference = "states", (FELSENSTEIN,), "robust"

    @cached_property
    def _test(self) -> SisterTest:
        return sister_test(self.tree, *(each.allowed for each in self.pair))

    @property
    def pvalue(self) -> float:
        return self._test.pvalue

    @property
    def correlation(self) -> float:
        """Of the differences between sisters. With two states each, that of the last ones; else its size."""
        return self._test.correlation

    @property
    def comparisons(self) -> float:
        """The number of equal and independent comparisons that the test is worth."""
        return self._test.comparisons

    def to_frame(self) -> pd.DataFrame:
        """For each pair of states, the species that certainly have both, and the states' correlation."""
        first, second = (each.allowed * each.is_certain[:, None] for each in self.pair)
        columns = {
            "n_species": (first.T @ second).astype(int).ravel(),
            "correlation": self._test.by_state.ravel(),
        }
        names = [f"{trait} state" if trait in columns else trait for trait in self.traits]
        return pd.DataFrame(
            columns, pd.MultiIndex.from_product([each.names for each in self.pair], names=names)
        )

    def findings(self) -> list[Finding]:
        method = f"We tested the association of {self.subject()} {BY_SISTERS}"
        return [
            Test("pvalue", QUESTION, self.pvalue, method=method, headline=True),
            Estimate("correlation", "The correlation", self.correlation, headline=True, question=QUESTION),
            Estimate("comparisons", "The effective number of comparisons", self.comparisons),
            *self._change_findings(),
        ]

    def caveats(self) -> list[str]:
        return [
            f"{name} may have changed only {'once' if count == 1 else 'twice'}, which is too seldom to tell "
            "an association from anything else that sets its clades apart."
            for name, count in self.independent_changes.items()
            if 0 < count < FEWEST_TESTABLE and not self.significant
        ]

    def answers(self) -> list[Answer]:
        first, second = self.to_frame()["correlation"].round(9).iloc[::-1].idxmax()
        above_all = f"Above all, {self.traits[0]} {first} goes with {self.traits[1]} {second}."
        size = sentences(f"r = {self.correlation:z.3g}.", above_all if self.significant else "")
        limits = sentences(
            self._describe_changes(),
            f"The test is worth about {self.comparisons:,.0f} equal and independent comparisons."
            if self.comparisons >= 1.5
            else "The test has fewer than two independent comparisons to go on.",
            *self.caveats(),
        )
        terms = "r is the correlation of the differences between sister clades: 0 is none, and ±1 perfect."
        return [Answer(QUESTION, self._verdict(format_p(self.pvalue)), size, limits, terms)]

    def summary(self) -> str:
        return paragraphs(self.lead(), f"Each pair of states\n{format_table(self.to_frame())}")

    def facts(self) -> dict[str, Any]:
        names = "traits pvalue significant correlation comparisons independent_changes inference"
        return self._attributes(names) | self.tables()
