"""`infer_tree`, and the fuller result behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from cladence import limits
from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed, note, require_choice, require_count
from cladence.data.names import outgroup_names
from cladence.figures import Figure
from cladence.inference.result import Result
from cladence.inference.wording import paragraphs, sentences
from cladence.sequences.bootstrap import branch_support
from cladence.sequences.building import TreeMethod, build_tree
from cladence.sequences.genes import Alignments, Gaps
from cladence.sequences.matrix import Distances, distances
from cladence.sequences.methods import DistanceName
from cladence.sequences.network import SplitNetwork
from cladence.sequences.pruning import N_CLASSES
from cladence.sequences.substitution import Part
from cladence.tree import Tree
from cladence.tree.rooting import root_at_midpoint, root_on_outgroup

MAX_REPLICATES = 100_000
WELL_SUPPORTED = 70
TITLES: dict[TreeMethod, str] = {
    "likelihood": "Maximum-likelihood",
    "nj": "Neighbour-joining",
    "upgma": "UPGMA",
}
MODELS = {
    "letters": "Letters had a general time-reversible model, with their observed frequencies.",
    "position": "Each codon position had a general time-reversible model, with its observed frequencies.",
    "characters": "All changes between morphological states were equally likely.",
    "gaps": "Gaps were separate characters with two states.",
}


def infer_tree(
    alignments: Alignments,
    *,
    distance: DistanceName = "corrected",
    method: TreeMethod | None = None,
    gaps: Gaps | None = None,
    weights: Sequence[float] | None = None,
    drop: str | Sequence[str] = (),
    min_sites: int = 0,
    outgroup: str | Sequence[str] | None = None,
    bootstrap: int = 0,
    seed: int | None = 0,
    workers: int | None = None,
) -> Tree:
    """A rooted tree from one alignment or several. Its lengths measure change, not time.

    Args:
        alignments: Alignments or their paths. They may hold different species and kinds of data.
        distance, gaps, weights: The `method`, `gaps` and `weights` of `distances`.
        method: "likelihood" improves the neighbour-joining tree and its lengths under a fitted model of
            substitution. "nj" stops at that tree, and "upgma" assumes a molecular clock. The default is
            "likelihood", or "nj" if `distance` is not "corrected".
        drop: Species to leave out.
        min_sites: Leave out each species that has a letter at fewer sites than this.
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
    method = checked_method(method, distance, outgroup, bootstrap, seed, workers)
    measured = distances(alignments, distance, gaps=gaps, weights=weights, drop=drop, min_sites=min_sites)
    return join(measured, method, outgroup, bootstrap, seed, workers).tree


def checked_method(
    method: TreeMethod | None,
    distance: DistanceName,
    outgroup: object,
    bootstrap: int,
    seed: int | None,
    workers: int | None,
) -> TreeMethod:
    """The method to use. Bad options are refused here, before any long work."""
    if method is None:
        method = "likelihood" if distance == "corrected" else "nj"
    require_choice("method", method, get_args(TreeMethod))
    if method == "likelihood" and distance != "corrected":
        raise InputError("Likelihood reads the sites themselves, so a distance goes only with nj or upgma.")
    if method == "upgma" and outgroup is not None:
        raise InputError("UPGMA places its own root, so it takes no outgroup.")
    for name, value, least in ("bootstrap", bootstrap, 0), ("seed", seed, 0), ("workers", workers, 1):
        if value is not None:
            require_count(name, value, least)
    limits.require_within(bootstrap, MAX_REPLICATES, "bootstrap replicates")
    return method


def join(
    measured: Distances,
    method: TreeMethod = "likelihood",
    outgroup: str | Sequence[str] | None = None,
    bootstrap: int = 0,
    seed: int | None = 0,
    workers: int | None = None,
    progress: str | None = None,
) -> InferredTree:
    """The tree of some distances, with all that is known about it."""
    species = () if outgroup is None else tuple(outgroup_names(outgroup, measured.names))
    _check_variation(measured)
    fit = build_tree(method, measured.values, measured.names, measured.genes, measured.gene_rates)
    if fit.parts:
        measured = replace(measured, gene_rates=fit.gene_rates())
    if any(used.n_sites < gene.n_sites for used, gene in zip(fit.genes, measured.genes, strict=True)):
        caution = f"To fit in memory, the likelihood used a random sample of {fit.n_sites:,} of the sites."
        note(caution)
        measured = replace(measured, cautions=(*measured.cautions, caution))
    tree = fit.tree
    if method != "upgma":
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
        n_sites=fit.n_sites,
        models=tuple(fit.parts),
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
        n_sites: The number of sites behind the branch lengths, which dating needs.
        models: The fitted models of substitution; none for a distance method.
        support: The bootstrap percentage of each node's branch, or NaN.
    """

    title = "Tree from alignments"

    tree: Tree
    distances: Distances
    method: TreeMethod
    n_sites: int
    models: tuple[Part, ...]
    outgroup: tuple[str, ...]
    support: Floats
    replicates: int
    seed: int | None
    split_network: SplitNetwork | None = None

    @property
    def unit(self) -> str:
        in_codons = any(part.name.startswith("position") for part in self.models)
        return (
            "base changes per codon" if in_codons and len(self.distances.genes) == 1 else self.distances.unit
        )

    @property
    def rooting(self) -> str:
        if self.method == "upgma":
            return "by assuming a molecular clock"
        return f"on {listed(self.outgroup)}" if self.outgroup else "at its midpoint"

    def summary(self) -> str:
        source = self.distances.describe_data() if self.method == "likelihood" else self.distances.describe()
        first = sentences(
            f"{TITLES[self.method]} tree of {self.tree.n_tips:,} species, from {source}, "
            f"rooted {self.rooting}.",
            f"Branch lengths are in {self.unit}, not time.",
            *self.distances.cautions,
        )
        return paragraphs(first, self._support_sentence(), *self.distances.details())

    def _support_sentence(self) -> str:
        if not self.replicates:
            return "Support for branches was not measured (option bootstrap)."
        # Without a clock, the two branches at the root are one.
        support = pd.Series(self.support[2:] if self.method != "upgma" else self.support).dropna()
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
        return self.distances.facts() | {
            "unit": self.unit,
            "newick": self.tree.to_newick(),
            "method": self.method,
            "n_sites": self.n_sites,
            "models": self.model_table(),
            "root": "clock" if self.method == "upgma" else "outgroup" if self.outgroup else "midpoint",
            "outgroup": self.outgroup,
            "bootstrap": self.replicates,
            "seed": self.seed,
        }

    def model_table(self) -> pd.DataFrame:
        """Each part of an alignment that varies: its share of all changes, and how even its rates are."""
        genes, everything = self.distances.genes, sum(part.changes for part in self.models)
        rows = [
            (genes[part.gene].name, part.name, part.changes / everything, part.shape) for part in self.models
        ]
        table = pd.DataFrame(rows, columns=["alignment", "part", "share_of_changes", "gamma_shape"])
        return table.set_index("alignment")

    def methods(self) -> str:
        joining = {"upgma": "UPGMA", "nj": "neighbour joining, with negative lengths set to zero,"}
        if self.method in joining:
            built = f"The tree was built by {joining[self.method]} and rooted {self.rooting}."
        else:
            built = sentences(
                "The neighbour-joining tree of the distances was improved by nearest-neighbour interchanges, "
                f"and its lengths were fitted, by maximum likelihood on {self.n_sites:,} sites.",
                *dict.fromkeys(MODELS[part.name.split()[0]] for part in self.models),
                f"Rates varied among sites as a gamma distribution in {N_CLASSES} classes, and weak priors "
                "kept all estimates finite.",
                "Each model was fitted to its own alignment." if len(self.distances.genes) > 1 else "",
                f"The tree was rooted {self.rooting}.",
            )
        support = (
            f"Support comes from repeating this on {self.replicates:,} resamplings of sites within each "
            f"alignment (seed {self.seed})."
        )
        return sentences(self.distances.methods(), built, support if self.replicates else "")

    def tables(self) -> dict[str, pd.DataFrame]:
        models = {"models": self.model_table()} if self.models else {}
        splits = {} if self.split_network is None else {"splits": self.split_network.splits}
        return {"branches": self.to_frame(), **self.distances.tables(), **models, **splits}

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
        from cladence.figures.tree import MOST_NAMES, plot_tree

        support = pd.Series(self.support, index=self.tree.node_index).dropna()
        # Where numbers would not fit, colours stand for them.
        colours = support if self.tree.n_tips > MOST_NAMES and len(support) else None
        figure = plot_tree(self.tree, colours, label="Bootstrap support (%)", scale="sequential")
        figure.axes[0].set_xlabel(f"{figure.axes[0].get_xlabel()} ({self.unit})")
        return figure

    def figures(self) -> dict[str, Figure]:
        order = self.tree.tip_names
        splits = {} if self.split_network is None else {"neighbor-net": self.split_network.plot()}
        return {
            "tree": self.plot(),
            "distances": self.distances.plot(order),
            "network": self.distances.plot_network(order),
            **splits,
        }
