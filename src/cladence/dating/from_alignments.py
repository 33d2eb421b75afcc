"""A tree from alignments, and the same tree dated, as one result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cladence.dating.result import DatedTree
from cladence.figures import Figure
from cladence.inference.findings import BranchScale, Finding
from cladence.inference.result import Result
from cladence.inference.wording import paragraphs, sentences
from cladence.sequences.inference import InferredTree
from cladence.tree import Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DatedAlignments(Result):
    """The dated tree leads. Its facts are under "dated", beside those of the tree of changes."""

    title = "Dated tree from alignments"

    inferred: InferredTree
    dated: DatedTree

    def findings(self) -> list[Finding]:
        return self.dated.findings()

    def caveats(self) -> list[str]:
        return self.dated.caveats()

    def summary(self) -> str:
        return paragraphs(self.dated.summary(), f"Before dating: {self.inferred.summary()}")

    def methods(self) -> str:
        return sentences(self.inferred.methods(), self.dated.methods())

    def references(self) -> tuple[str, ...]:
        return *self.inferred.references(), *self.dated.references()

    def facts(self) -> dict[str, Any]:
        return self.inferred.facts() | {"dated": self.dated}

    def to_frame(self) -> pd.DataFrame:
        return self.dated.to_frame()

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.dated.tables() | self.inferred.tables()

    def figures(self) -> dict[str, Figure]:
        return self.dated.figures() | self.inferred.figures()

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.dated.branch_table()

    def branch_scales(self) -> Mapping[str, BranchScale]:
        return self.dated.branch_scales()
