"""What `date_tree` returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from cladence import limits
from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed
from cladence.base.seeds import seed_sequence
from cladence.dating.bounds import Calibration
from cladence.dating.model import Model
from cladence.dating.start import without_change
from cladence.dating.tips import TipAges
from cladence.dating.uncertainty import Posterior, bounded_ages
from cladence.figures import Figure
from cladence.inference.clades import by_clade
from cladence.inference.findings import BranchScale, Estimate, Finding, state
from cladence.inference.result import Result
from cladence.inference.wording import format_table, paragraphs, sentences
from cladence.tree import Tree

MOST_DRAWN_TIPS, OLDEST_SHOWN = 100_000_000, 8
MANY_UNCHANGED = 0.3
TREE_FILE, DRAWS_FILE = "dated.nwk", "dated_draws.nwk"
METHOD = (
    "We dated the tree under a relaxed clock in which the log rate of substitution is Brownian on the tree "
    "(Thorne et al. 1998) plus an independent normal term on each branch, and lengths have Poisson sampling "
    "error. All three variances were estimated. The prior on ages was a branching process whose rate changes "
    "smoothly with age and among clades. Ages and their intervals come from a Gaussian approximation to the "
    "posterior that includes the uncertainty of the variances, and are conditional on the rooted topology."
)


class Rooting(NamedTuple):
    """How the root was placed. `detail` is the outgroup, or why the root was sought."""

    how: Literal["kept", "outgroup", "found"]
    detail: str = ""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DatedTree(Result):
    """A tree in time. Intervals are worked out when first asked for.

    Attributes:
        calibrations: Those given, the root's age among them; `calibrated_nodes` has their nodes' numbers.
    """

    title = "Dated tree"
    table_name, figure_name = "ages", "dated_tree"
    works_cited = (
        "Thorne, J. L., Kishino, H. & Painter, I. S. (1998). Estimating the rate of evolution of the rate of "
        "molecular evolution. Molecular Biology and Evolution 15: 1647-1657.",
    )

    model: Model
    calibrations: tuple[Calibration, ...]
    calibrated_nodes: Ints
    tips: TipAges
    rooting: Rooting
    n_sites: int | None

    @cached_property
    def _ages(self) -> Floats:
        return bounded_ages(self.model)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.model, self._ages)

    @cached_property
    def _limits(self) -> Floats:
        tail = (1 - self.level) / 2
        both = [self.posterior.quantiles(chance) for chance in (tail, 1 - tail)]
        return np.array(both) + float(self.tips.ages.min())

    def _tree_of(self, ages: Floats) -> Tree:
        given = self.model.tree
        return given.with_lengths(ages[np.maximum(given.parent, 0)] - ages)

    @cached_property
    def tree(self) -> Tree:
        """The rooted tree, with lengths in time."""
        return self._tree_of(self._ages)

    @property
    def ages(self) -> pd.Series:
        """Every node's age, by its key."""
        return pd.Series(self._ages + self.tips.ages.min(), self.tree.node_index, name="age")

    @property
    def intervals(self) -> pd.DataFrame:
        """The `lower` and `upper` limits of every node's age."""
        return pd.DataFrame(self._limits.T, self.tree.node_index, ["lower", "upper"])

    @property
    def root_age(self) -> float:
        return float(self._ages[0] + self.tips.ages.min())

    @property
    def rate(self) -> float:
        """Substitutions per site in a unit of time, over the whole tree."""
        return float(self.model.tree.lengths.sum() / self.tree.lengths.sum())

    @property
    def is_relative(self) -> bool:
        """Whether no ages were given, so that the root's is 1."""
        return not self.calibrations and not self.tips.ages.any()

    @property
    def unchanged_share(self) -> float:
        """The share of branches without substitutions, those hidden in polytomies among them."""
        given = self.model.tree
        return 1 - np.count_nonzero(~without_change(given)) / (2 * given.n_tips - 2)

    @property
    def unit(self) -> str:
        if self.tips.latest is not None:
            return f"years before {self.tips.latest:.3f}"
        return "shares of the root's age" if self.is_relative else "the units of the ages given"

    def draws(self, n: int, seed: int | None = 0) -> Iterator[Tree]:
        """Dated trees drawn from the uncertainty in the ages, for `across_trees` to pool over."""
        require_draws(n, self.tree.n_tips)
        rng = np.random.default_rng(seed_sequence(seed))
        return (self._tree_of(self.posterior.draw(rng)) for _ in range(n))

    def findings(self) -> list[Finding]:
        estimate, clock = partial(Estimate, method=METHOD), self.model.clock
        lower, upper = self._limits[:, 0].tolist()
        interval = (lower, upper) if lower < upper else None
        root = [estimate("root_age", "The root's age", self.root_age, interval, headline=True)]
        if (latest := self.tips.latest) is not None:
            dates = interval and (latest - upper, latest - lower)
            root.append(
                estimate("root_date", "The root's date", latest - self.root_age, dates, headline=True)
            )
        independent, inherited = np.sqrt(clock[:2]).round(2).tolist()
        return [
            *root,
            estimate("rate", "Substitutions per site in a unit of time", self.rate),
            estimate("independent_sd", "Independent rate variation (sd of a branch's log rate)", independent),
            estimate("inherited_sd", "Inherited rate variation (sd of the log rate, root to tip)", inherited),
            estimate("effective_sites", "Sites that the lengths' sampling error implies", clock.sites),
        ]

    def preface(self) -> str:
        return "No ages were given, so time is relative: the root's age is set to 1." * self.is_relative

    def caveats(self) -> list[str]:
        found = []
        if self.rooting.how == "found":
            found.append(
                f"{self._found_root()} The intervals take that as known, and a wrong root can make a trait's "
                "rates look uneven. If you can, name an outgroup (--outgroup), or keep the tree's own root "
                "(--root keep)."
            )
        if self.model.bounds.tips.any() and self.unchanged_share > MANY_UNCHANGED:
            found.append(
                f"{self.unchanged_share:.0%} of the branches have no substitutions, so their order is "
                "unknown; with dated tips, that makes the rate too low and the ages too old."
            )
        return found

    def _found_root(self) -> str:
        sides = (sorted(self.tree.clade(node)) for node in self.model.pair)
        side = min(sides, key=lambda names: (len(names), names))
        return sentences(
            self.rooting.detail,
            f"The root was placed where the clock fits best, between {listed(side, 3)} and the rest.",
        )

    def summary(self) -> str:
        found = self.findings()
        opening = sentences(
            self.preface(),
            f"Dated tree of {self.tree.n_tips:,} species, in {self.unit}.",
            *(state(each, self.level) for each in found if each.headline and not self.is_relative),
            f"It is rooted on {self.rooting.detail}." * (self.rooting.how == "outgroup"),
            *self.caveats(),
        )
        nodes = self.to_frame()[~self.tree.is_tip].drop(columns="parent").nlargest(OLDEST_SHOWN, "age")
        return paragraphs(
            opening,
            "\n".join(state(each, self.level) for each in found if not each.headline),
            f"Calibrations\n{format_table(self._calibration_table())}" if self.calibrations else "",
            f"The oldest clades\n{format_table(by_clade(self.tree, nodes.drop(columns='species')))}",
        )

    def methods(self) -> str:
        rooting = {
            "kept": "",
            "outgroup": f"The tree was rooted on {self.rooting.detail}.",
            "found": "The root was placed on the branch with the highest approximate marginal likelihood.",
        }
        dated = np.count_nonzero(self.tips.ages) if self.tips.latest is None else len(self.tips.ages)
        return sentences(
            METHOD,
            rooting[self.rooting.how],
            f"Calibrations were hard limits: {listed(self.calibrations, 30)}." if self.calibrations else "",
            f"The ages of {dated:,} tips were fixed." if dated else "",
            "Time is relative, with the root at 1." * self.is_relative,
        )

    def to_frame(self) -> pd.DataFrame:
        """By node: its age and interval, any calendar date, its number of species, and its parent."""
        tree, table = self.tree, self.intervals
        table.insert(0, "age", self.ages)
        if self.tips.latest is not None:
            table["date"] = self.tips.latest - table["age"]
        return table.assign(species=tree.clade_sizes, parent=np.r_[[""], tree.keys[tree.parent[1:]]])

    def _calibration_table(self) -> pd.DataFrame:
        nodes = self.calibrated_nodes
        given = pd.DataFrame(
            [
                (each.minimum or np.nan, each.maximum if each.maximum < np.inf else np.nan)
                for each in self.calibrations
            ],
            pd.Index([each.clade for each in self.calibrations], name="calibration"),
            ["minimum", "maximum"],
        )
        lower, upper = self._limits[:, nodes]
        return given.assign(
            age=self.ages.to_numpy()[nodes], lower=lower, upper=upper, species=self.tree.clade_sizes[nodes]
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | (
            {"calibrations_used": self._calibration_table()} if self.calibrations else {}
        )

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, self.to_frame().drop(columns=["species", "parent"])

    def branch_scales(self) -> dict[str, BranchScale]:
        return {"age": BranchScale(f"Age of the node that a branch leads to, in {self.unit}", "sequential")}

    def facts(self) -> dict[str, Any]:
        return {
            "newick": self.tree.to_newick(),
            "n_species": self.tree.n_tips,
            "root": self.rooting.how,
            "calibrations": self._calibration_table() if self.calibrations else [],
        } | self._attributes("unit is_relative n_sites")

    def files(self, draws: int = 0, seed: int | None = 0) -> dict[str, str]:
        """The tree and any drawn trees as Newick, by file name."""
        drawn = {DRAWS_FILE: "".join(map(_line, self.draws(draws, seed)))} if draws else {}
        return {TREE_FILE: _line(self.tree)} | drawn

    def plot(self) -> Figure:
        from cladence.figures.ages import plot_ages

        ages = self._ages + self.tips.ages.min()
        return plot_ages(
            self.tree, ages, self._limits, self.calibrated_nodes, f"Age, in {self.unit}", self.level
        )


def require_draws(n: int, n_tips: int) -> None:
    if not isinstance(n, Integral) or n < 0:
        raise InputError(f"The number of draws must be a whole number from 0, not {n!r}.")
    limits.require_within(n * n_tips, MOST_DRAWN_TIPS, "tips in all the drawn trees")


def _line(tree: Tree) -> str:
    return tree.to_newick().rstrip() + "\n"
