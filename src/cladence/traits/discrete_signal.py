"""Phylogenetic signal in a discrete trait: whether it changes less often than if relatives were unrelated."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cladence.base.arrays import Ints
from cladence.base.seeds import seed_sequence
from cladence.data.matching import Matching
from cladence.data.states import States
from cladence.engine.parsimony import fewest_changes
from cladence.figures import Figure
from cladence.gaussian.layout import alphabetical
from cladence.inference.answers import Answer, yes_or_no
from cladence.inference.findings import Estimate, Finding, Test
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_p

MADDISON = (
    "Maddison, W. P. & Slatkin, M. (1991). Null models for the number of evolutionary steps in a character "
    "on a phylogenetic tree. Evolution 45: 1184-1197."
)
QUESTION = "Are relatives alike in a discrete trait?"
MEANING = "The strength is 0 if relatives are no more alike than others, and 1 if each state arose once."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscreteSignal(Result):
    """A trait's parsimony score, beside those of shuffles.

    Attributes:
        changes: The fewest changes that the tree allows.
        shuffled: The same for each shuffle of the species.
    """

    title = "Phylogenetic signal"
    table_name, works_cited = "signal", (MADDISON,)
    trait: str
    states: list[str]
    changes: int
    shuffled: Ints
    seed: int | None

    @property
    def permutations(self) -> int:
        return len(self.shuffled)

    @property
    def pvalue(self) -> float:
        """The share of arrangements, the real one included, that need as few changes."""
        as_few = np.count_nonzero(self.shuffled <= self.changes)
        return (1 + as_few) / (1 + self.permutations) if self.permutations else math.nan

    @property
    def shuffled_changes(self) -> float:
        return float(self.shuffled.mean()) if self.permutations else math.nan

    @property
    def strength(self) -> float:
        """0 for as many changes as a shuffle needs on average, and 1 if each state arose once."""
        room = self.shuffled_changes - (len(self.states) - 1)
        return (self.shuffled_changes - self.changes) / room if room > 0 else math.nan

    def subject(self) -> str:
        return self.trait

    def findings(self) -> list[Finding]:
        counted = f"We counted the fewest changes of {self.trait} that the tree allows."
        changes = Estimate("changes", "The fewest changes", self.changes, method=counted, headline=True)
        if not self.permutations:
            return [changes]
        tested = (
            f"Phylogenetic signal was tested against {self.permutations:,} permutations of the tips "
            "(Maddison & Slatkin 1991)."
        )
        return [
            changes,
            Estimate("shuffled_changes", "Their mean after shuffling", self.shuffled_changes),
            Estimate(
                "strength",
                "The strength of signal",
                self.strength,
                headline=True,
                question=QUESTION,
                meaning=MEANING,
            ),
            Test("pvalue", QUESTION, self.pvalue, method=tested, headline=True),
        ]

    def answers(self) -> list[Answer]:
        if not self.permutations:
            return []
        tested = f"{format_p(self.pvalue)} from {self.permutations:,} permutations"
        verdict = yes_or_no(self.pvalue, self.level, tested)
        size = f"When the species are shuffled, {format_number(self.shuffled_changes)} changes are needed"
        if math.isnan(self.strength):
            return [
                Answer(
                    QUESTION, verdict, f"{size}.", "No arrangement needs more, so signal cannot be measured."
                )
            ]
        size += f", so the signal has a strength of {format_number(self.strength)}."
        return [Answer(QUESTION, verdict, size, terms=MEANING)]

    def summary(self) -> str:
        species = f" in {self.matching.tree.n_tips:,} species" if self.matching else ""
        return self.lead(
            f"Phylogenetic signal of {self.trait}{species}. The fewest changes of state is {self.changes:,}."
        )

    def facts(self) -> dict[str, Any]:
        return self._attributes("trait states changes shuffled_changes strength pvalue permutations seed")

    def plot(self) -> Figure:
        """The changes that the shuffles need, and the trait's."""
        from cladence.figures.states import plot_shuffled

        return plot_shuffled(self.shuffled, self.changes, self.trait)

    def figures(self) -> dict[str, Figure]:
        return {"shuffles": self.plot()} if self.permutations else {}


def discrete_signal(
    matching: Matching, states: States, permutations: int, seed: int | None, level: float
) -> DiscreteSignal:
    """Every tip's state must be certain."""
    tree, rng = matching.tree.simplified(), np.random.default_rng(seed_sequence(seed))
    # Starting from names in order makes the outcome of a seed independent of how the tree is written.
    order = alphabetical(tree)
    tips, codes = tree.tips[order], states.codes[order]
    shuffled = [fewest_changes(tree.parent, tips, rng.permutation(codes)) for _ in range(permutations)]
    return DiscreteSignal(
        matching=matching,
        level=level,
        trait=states.trait,
        states=states.names,
        changes=states.fewest_changes(tree),
        shuffled=np.array(shuffled, dtype=np.int64),
        seed=seed,
    )
