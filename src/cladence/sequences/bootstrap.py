"""Support for branches, from trees made again on resampled sites."""

from typing import Any

import numpy as np

from cladence.base.arrays import Floats
from cladence.parallel import run_tasks
from cladence.sequences.building import TreeMethod, build_tree
from cladence.sequences.matrix import Distances
from cladence.sequences.methods import measure_genes
from cladence.tree import Tree


def branch_support(
    tree: Tree, distances: Distances, method: TreeMethod, seeds: list[np.random.SeedSequence], **running: Any
) -> Floats:
    """The percentage of replicates that have each node's branch; NaN for the root and the tips.

    A branch of length zero is a tie that was broken arbitrarily, so it counts for nothing.
    There is a replicate for each seed, and `running` holds options of `run_tasks`.
    """
    keys = dict(zip(distances.names, np.random.default_rng(0).integers(2**63, size=tree.n_tips), strict=True))
    rooted = method == "upgma"
    wanted = _fingerprints(tree, keys, rooted)

    def found(replicate_seed: np.random.SeedSequence) -> np.ndarray:
        replicate = _replicate(distances, method, np.random.default_rng(replicate_seed))
        return np.isin(wanted, _fingerprints(replicate, keys, rooted)[replicate.lengths > 0])

    support = 100 * np.mean(run_tasks(found, seeds, total=len(seeds), **running), 0)
    # Beside the root, a branch may only set one species apart, which every tree does.
    trivial = tree.is_tip | (tree.clade_sizes >= (tree.n_tips if rooted else tree.n_tips - 1))
    return np.where(trivial, np.nan, support)


def _replicate(distances: Distances, method: TreeMethod, rng: np.random.Generator) -> Tree:
    """Species are shuffled too, or ties would fall the same way every time and pass for support."""
    order = rng.permutation(len(distances.names))
    genes = [gene.resampled(rng, np.argsort(order)) for gene in distances.genes]
    pairs, rates, _ = measure_genes(genes, len(order), distances.method)
    # The draw can miss all of the few sites that a pair shares.
    matrix = np.where(pairs.evidence > 0, pairs.distance, distances.values[np.ix_(order, order)])
    return build_tree(method, matrix, [distances.names[species] for species in order], genes, rates).tree


def _fingerprints(tree: Tree, keys: dict[str, int], rooted: bool) -> np.ndarray:
    """A number for each node's set of tips; without a root, a set and its complement have the same."""
    own = np.zeros(tree.n_nodes + 1, dtype=np.int64)
    own[tree.tips + 1] = [keys[name] for name in tree.tip_names]
    running = np.bitwise_xor.accumulate(own)
    clades = running[tree.clade_ends] ^ running[:-1]
    return clades if rooted else np.minimum(clades, clades ^ clades[0])
