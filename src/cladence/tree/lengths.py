"""Branch lengths for a tree that has none, has negative ones, or has rounded ones."""

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed
from cladence.tree import walks
from cladence.tree.nodes import AnyTree, Nodes

# The most that mending may move anything, as a share of the tree's height.
SMALL = 0.01
# In units of the last digit. Rounding once gives 0.5, and a pruned tree's branches are sums of several.
ROUNDING = 3
MOST_DIGITS = 12


def grafen(tree: Nodes) -> Floats:
    """Lengths that make each node's age its number of tips less one, over that of the root."""
    return _from_ages(tree, (tree.clade_sizes - 1) / max(tree.n_tips - 1, 1))


def without_negatives(tree: AnyTree) -> AnyTree:
    """An unchecked tree with its negative lengths zero. If it was ultrametric, it stays so."""
    if np.isnan(tree.lengths).any() or not (tree.lengths < 0).any():
        return tree.with_lengths(np.r_[tree.root_edge, tree.lengths[1:]])
    if fault := large_negatives(tree):
        raise InputError(fault)
    lengths = tree.lengths
    if tree.is_ultrametric:
        # A node that is older than its parent, as in a summary of dated trees, takes its parent's age.
        # One that is younger than its tips takes theirs.
        depths = np.minimum(walks.path_maxima(tree.parent, tree.depths), tree.depths[tree.tips].max())
        shift = depths - tree.depths
        lengths = np.where(lengths < 0, 0, lengths + shift - shift[tree.parent])
    return tree.with_lengths(np.r_[tree.root_edge, np.maximum(lengths[1:], 0)])


def large_negatives(tree: Nodes) -> str:
    """A refusal of the negative lengths that are too large to be made zero; "" if there are none."""
    large = np.flatnonzero(tree.lengths < -SMALL * tree.height)
    if not len(large):
        return ""
    where = [f"{tree.keys[node]} ({tree.lengths[node]:g})" for node in large]
    return (
        f"A negative length of more than {SMALL:.0%} of the tree's height ({tree.height:.4g}) is not made "
        f"zero, as on the branch to {listed(where, 3)}. Estimate the lengths again; in TreeAnnotator, "
        "choose common ancestor heights."
    )


def without_rounding(tree: AnyTree, written: Floats | None = None) -> AnyTree:
    """Each node's age becomes its mean distance to its tips, or a descendant's age if that is greater."""
    if not is_rounded(tree, written):
        depths, names = tree.depths[tree.tips], tree.labels[tree.tips]
        raise InputError(
            f"The tree is further from ultrametric than rounding can explain: {names[depths.argmin()]} lies "
            f"{depths.min():.6g} from the root and {names[depths.argmax()]} {depths.max():.6g}. Fossils need "
            "no mending. If the lengths are substitutions, date the tree with cladence date."
        )
    # Summing departures from the height keeps the digits of short branches in a large tree.
    shortfall = tree.clade_totals(tree.height - tree.depths[tree.tips]) / tree.clade_sizes
    ages = walks.clade_maxima(tree.parent, tree.height - tree.depths - shortfall)
    return tree.with_lengths(np.r_[tree.root_edge, _from_ages(tree, ages)[1:]])


def is_rounded(tree: Nodes, written: Floats | None = None) -> bool:
    """Whether the tree is ultrametric, or could have been before its lengths were cut to their digits.

    Pruning and rooting hide those digits, so then give the lengths as they were `written`.
    """
    if tree.is_ultrametric:
        return True
    if np.ptp(tree.depths[tree.tips]) > SMALL * tree.height:
        return False
    units = _last_digits(tree.lengths) if written is None else _last_digits(np.abs(written)).max()
    slack = walks.path_sums(tree.parent, np.full(tree.n_nodes, ROUNDING) * units)
    # Each tip allows a range of ages for each of its ancestors, and a node's ranges must overlap.
    oldest, youngest = (
        walks.clade_maxima(tree.parent, np.where(tree.is_tip, sign * tree.depths - slack, -np.inf))
        for sign in (1, -1)
    )
    return bool((oldest + youngest + 2 * slack <= 1e-12 * tree.height).all())


def _last_digits(lengths: Floats) -> Floats:
    """A unit in each length's last digit, whether a file has fixed decimals or fixed significant digits."""
    first = 10 ** np.floor(np.log10(np.where(lengths > 0, lengths, lengths[lengths > 0].min())))
    return np.maximum(_unit(lengths, first), _unit(lengths, np.full(len(lengths), first.max())))


def _unit(lengths: Floats, first: Floats) -> Floats:
    for digits in range(MOST_DIGITS):
        counts = lengths / first * 10**digits
        if (np.abs(counts - counts.round()) <= 1e-13 * counts).all():
            return np.asarray(first / 10**digits)
    return np.zeros(len(lengths))


def _from_ages(tree: Nodes, ages: Floats) -> Floats:
    return np.r_[0, ages[tree.parent[1:]] - ages[1:]]
