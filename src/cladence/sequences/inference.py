"""`infer_tree`, and the fuller result behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from cladence import limits
from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed, note, require_choice
from cladence.data.names import outgroup_names
from cladence.figures import Figure
from cladence.inference.result import Result
from cladence.inference.wording import paragraphs, sentences
from cladence.sequences.bootstrap import branch_support
from cladence.sequences.genes import Alignments, Gaps
from cladence.sequences.joining import Joining, build_tree
from cladence.sequences.matrix import Distances, distances
from cladence.sequences.methods import DistanceName
from cladence.sequences.network import SplitNetwork
from cladence.tree import Tree
from cladence.tree.rooting import root_at_midpoint, root_on_outgroup

MAX_REPLICATES = 100_000
WELL_SUPPORTED = 70
MOST_TIPS_PRINTED = 200


def infer_tree(
    alignments: Alignments,
    *,
    distance: DistanceName = "corrected",
    method: Joining = "nj",
    gaps: Gaps | None = None,
    weights: Sequence[float] | None = None,
    outgroup: str | Sequence[str] | None = None,
    bootstrap: int = 0,
    seed: int | None = None,
    workers: int | None = None,
) -> Tree:
    """A rooted tree from one alignment or several. Its lengths measure change, not time.

    Args:
        alignments: Alignments or their paths. They may hold different species and kinds of data.
        distance, gaps, weights: The `method`, `gaps` and `weights` of `distances`.
        method: "nj" for neighbour joining, or "upgma", which assumes a molecular clock.
        outgroup: One or more species to root on; by default the root is at the midpoint.
        bootstrap: How many times to resample sites. Support, in percent, becomes the node labels.
        seed: The same seed gives the same support, with any number of workers.
        workers: How many replicates run at once; by default one for each core.

    Returns: The tree.
    Unsuitable: Where a dated tree is needed, or for sequences that are not aligned.
    Example:
        >>> cladence.infer_tree(cladence.simulate_alignment(8, 2000, seed=1).alignment).n_tips
        8
    """
    require_options(method, outgroup, bootstrap, seed, workers)
    measured = distances(alignments, distance, gaps=gaps, weights=weights)
    return join(measured, method, outgroup, bootstrap, seed, workers).tree


def require_options(
    method: Joining, outgroup: object, bootstrap: int, seed: int | None, workers: int | None
) -> None:
    """Refuse bad options before any long work."""
    require_choice("method", method, get_args(Joining))
    if method == "upgma" and outgroup is not None:
        raise InputError("UPGMA places its own root, so it takes no outgroup.")
    for name, value, least in ("bootstrap", bootstrap, 0), ("seed", seed, 0), ("workers", workers, 1):
        if value is not None and (not isinstance(value, int | np.integer) or value < least or value is True):
            raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
    limits.require_within(bootstrap, MAX_REPLICATES, "bootstrap replicates")


def join(
    measured: Distances,
    method: Joining = "nj",
    outgroup: str | Sequence[str] | None = None,
    bootstrap: int = 0,
    seed: int | None = None,
    workers: int | None = None,
    progress: str | None = None,
) -> InferredTree:
    """The tree of some distances, with all that is known about it."""
    species = () if outgroup is None else tuple(outgroup_names(outgroup, measured.names))
    _check_variation(measured)
    tree = build_tree(method, measured.values, measured.names)
    if method == "nj":
        tree = root_on_outgroup(tree, species) if species else root_at_midpoint(tree)
    support = np.full(tree.n_nodes, np.nan)
    if bootstrap:
        seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        seeds = np.random.SeedSequence(seed).spawn(bootstrap)
        support = branch_support(tree, measured, method, seeds, workers=workers, progress=progress)
        labels = np.where(np.isnan(support), tree.labels, [f"{value:.0f}" for value in support])
        tree = Tree(tree.parent, tree.lengths, labels)
    return InferredTree(
        tree=tree,
        distances=measured,
        method=method,
        outgroup=species,
        support=support,
        replicates=bootstrap,
        seed=seed if bootstrap else None,
    )


def _check_variation(measured: Distances) -> None:
    if not measured.values.any():
        raise InputError(
            "The sequences are all identical wherever they can be compared, so there is no tree."
        )
    alike = [measured.names[row] for row in np.flatnonzero((measured.values == 0).sum(axis=1) > 1)]
    if alike:
        note(
            f"{len(alike):,} species differ at no site from another: {listed(alike)}. The tree may put them "
            "no distance apart; keep one of each set before analysing traits."
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InferredTree(Result):
    """A tree with the distances behind it.

    Attributes:
        support: The bootstrap percentage of each node's branch, or NaN.
    """

    title = "Tree from alignments"

    tree: Tree
    distances: Distances
    method: Joining
    outgroup: tuple[str, ...]
    support: Floats
    replicates: int
    seed: int | None
    split_network: SplitNetwork | None = None

    @property
    def rooting(self) -> str:
        if self.method == "upgma":
            return "by assuming a molecular clock"
        return f"on {listed(self.outgroup)}" if self.outgroup else "at its midpoint"

    def summary(self) -> str:
        joining = "UPGMA" if self.method == "upgma" else "Neighbour-joining"
        first = sentences(
            f"{joining} tree of {self.tree.n_tips:,} species, from {self.distances.describe()}, "
            f"rooted {self.rooting}.",
            f"Branch lengths are in {self.distances.unit}, not time.",
            *self.distances.cautions,
        )
        small = self.tree.n_tips <= MOST_TIPS_PRINTED
        newick = self.tree.to_newick() if small else "The tree is too long to print: use --out or --json."
        return paragraphs(first, self._support_sentence(), *self.distances.details(), newick)

    def _support_sentence(self) -> str:
        if not self.replicates:
            return "Support for branches was not measured (option bootstrap)."
        # Without a clock, the two branches at the root are one.
        support = pd.Series(self.support[2:] if self.method == "nj" else self.support).dropna()
        return (
            f"{(support >= WELL_SUPPORTED).sum():,} of {len(support):,} internal branches have at least "
            f"{WELL_SUPPORTED}% support in {self.replicates:,} bootstrap replicates (seed {self.seed})."
        )

    def to_frame(self) -> pd.DataFrame:
        tree = self.tree
        columns = {"support": self.support[1:]} if self.replicates else {}
        columns |= {"length": tree.lengths[1:], "parent": tree.keys[tree.parent[1:]]}
        return pd.DataFrame(columns, index=tree.node_index[1:])

    def facts(self) -> dict[str, Any]:
        return {
            "newick": self.tree.to_newick(),
            "method": self.method,
            "root": "clock" if self.method == "upgma" else "outgroup" if self.outgroup else "midpoint",
            "outgroup": self.outgroup,
            "bootstrap": self.replicates,
            "seed": self.seed,
        } | self.distances.facts()

    def methods(self) -> str:
        joining = (
            "UPGMA" if self.method == "upgma" else "neighbour joining, with negative lengths set to zero,"
        )
        text = f"{self.distances.methods()} The tree was built by {joining} and rooted {self.rooting}."
        if self.replicates:
            text += f" Support comes from {self.replicates:,} resamplings of sites within each alignment."
        return text

    def tables(self) -> dict[str, pd.DataFrame]:
        splits = {} if self.split_network is None else {"splits": self.split_network.splits}
        return {"branches": self.to_frame(), **self.distances.tables(), **splits}

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, self.to_frame().drop(columns="parent")

    def files(self) -> dict[str, str]:
        """The tree, matrix and network as text, by file name."""
        return {
            "tree.nwk": self.tree.to_newick().rstrip() + "\n",
            "distances.nex": self.distances.to_nexus(),
            "network.graphml": self.distances.to_graphml(),
        }

    def plot(self) -> Figure:
        from cladence.figures.tree import plot_tree

        support = pd.Series(self.support, index=self.tree.node_index).dropna()
        if support.empty:
            return plot_tree(self.tree)
        return plot_tree(self.tree, support, label="Bootstrap support (%)", scale="sequential")

    def figures(self) -> dict[str, Figure]:
        order = self.tree.tip_names
        splits = {} if self.split_network is None else {"neighbor-net": self.split_network.plot()}
        return {
            "tree": self.plot(),
            "distances": self.distances.plot(order),
            "network": self.distances.plot_network(order),
            **splits,
        }
