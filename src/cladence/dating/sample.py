"""Several trees, such as bootstrap replicates, each dated on its own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.errors import InputError
from cladence.base.seeds import seed_sequence
from cladence.dating.result import DRAWS_FILE, TREE_FILE, DatedTree, require_draws
from cladence.figures import Figure
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_table, paragraphs, sentences
from cladence.tree import Tree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DatedSample(Result):
    """A row of findings for each tree, and the dated and drawn trees as Newick, by file name."""

    title = "Dated trees"
    table_name, figure_name, works_cited = "per_tree", "first_tree", DatedTree.works_cited

    first: DatedTree
    table: pd.DataFrame
    files: dict[str, str]

    def preface(self) -> str:
        return self.first.preface()

    def caveats(self) -> list[str]:
        if not (found := (self.table["root"] == "found").sum()):
            return self.first.caveats()
        return [f"The root of {found:,} was placed where the clock fits best; to choose it, use --outgroup."]

    def summary(self) -> str:
        low, median, high = map(format_number, self.table["root_age"].quantile([0, 0.5, 1]))
        opening = sentences(
            self.preface(),
            f"Dated {len(self.table):,} trees, in {self.first.unit}.",
            f"The root's age has a median of {median} over the trees, from {low} to {high}." * (low != high),
            *self.caveats(),
            f"With --out they are saved as {TREE_FILE}, which every analysis pools over.",
        )
        return paragraphs(opening, format_table(self.table, 10))

    def methods(self) -> str:
        return sentences(self.first.methods(), f"Each of {len(self.table):,} trees was dated on its own.")

    def to_frame(self) -> pd.DataFrame:
        return self.table

    def facts(self) -> dict[str, Any]:
        return {
            "n_trees": len(self.table),
            "unit": self.first.unit,
            "trees": self.table,
            "newick": self.files[TREE_FILE].splitlines(),
        }

    def plot(self) -> Figure:
        return self.first.plot()


def date_each(date: Callable[[Tree], DatedTree], trees: Iterable[Tree], draws: int, seed: int) -> DatedSample:
    """Date every tree, and draw `draws` trees around each."""
    first, rows, seeds = None, [], np.random.default_rng(seed_sequence(seed))
    texts: dict[str, list[str]] = {TREE_FILE: [], DRAWS_FILE: []}
    for number, tree in enumerate(trees, 1):
        require_draws(number * draws, tree.n_tips)
        try:
            dated = date(tree)
        except InputError as error:
            raise InputError(f"Tree {number:,}: {error}") from None
        first = first or dated
        found = {each.name: each.numbers(dated.level)["estimate"] for each in dated.findings()}
        rows.append({"species": tree.n_tips, **found, "root": dated.rooting.how})
        for name, text in dated.files(draws, int(seeds.integers(2**62))).items():
            texts[name].append(text)
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="tree"))
    files = {name: "".join(parts) for name, parts in texts.items() if parts}
    assert first is not None
    return DatedSample(first=first, table=table, files=files, level=first.level)
