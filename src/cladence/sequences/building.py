"""The ways to build a tree. The bootstrap goes through here too, so that it measures the same method."""

from collections.abc import Sequence
from typing import Literal

from cladence.base.arrays import Floats
from cladence.sequences.genes import Gene
from cladence.sequences.joining import neighbour_joining, upgma
from cladence.sequences.likelihood import Fit, refine

TreeMethod = Literal["likelihood", "nj", "upgma"]


def build_tree(
    method: TreeMethod, distance: Floats, names: Sequence[str], genes: Sequence[Gene], gene_rates: Floats
) -> Fit:
    """Only UPGMA's tree is rooted, and only likelihood fits models."""
    tree = (upgma if method == "upgma" else neighbour_joining)(distance, names)
    return refine(tree, names, genes, gene_rates) if method == "likelihood" else Fit(tree, [], genes)
