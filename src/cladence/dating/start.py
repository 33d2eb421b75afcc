"""First guesses: of the ages, from mean path lengths, and of the number of sites."""

import numpy as np

from cladence.base.arrays import Bools, Floats
from cladence.dating.bounds import Bounds
from cladence.dating.passes import in_order
from cladence.tree import Tree, walks

# The substitutions on a branch of mean length: to start from, and the most.
FIRST_COUNT, MOST_COUNT = 10.0, 1e7


def without_change(tree: Tree) -> Bools:
    """Which branches have no substitution. Programs write that as 0, or as their least length."""
    lengths = tree.lengths[1:]
    return np.asarray((lengths <= 3 * lengths.min()) & (lengths < lengths.mean() / 10))


def guess_sites(tree: Tree) -> tuple[float, float]:
    """A number of sites to start from, and the most that the lengths allow.

    Where many branches have no substitution, the shortest of the others have one.
    """
    lengths, is_empty = tree.lengths[1:], without_change(tree)
    if tree.is_ultrametric:
        return MOST_COUNT / lengths.mean(), MOST_COUNT / lengths.mean()
    if is_empty.sum() < max(4, 0.1 * len(lengths)):
        return FIRST_COUNT / lengths.mean(), MOST_COUNT / lengths.mean()
    sites = 1 / float(np.quantile(lengths[~is_empty], is_empty.mean() / 3))
    return sites, sites


def starting_ages(tree: Tree, bounds: Bounds, sites: float) -> Floats:
    padded = tree.lengths + min(1 / sites, tree.lengths.mean()) / 2
    heights = walks.clade_sums(tree.parent, padded * tree.clade_sizes) / tree.clade_sizes - padded
    heights[tree.is_tip] = 0.0
    # Halfway between a strict clock and a rate of its own for every clade.
    shares = np.where(tree.is_tip, 1.0, heights / (heights + padded))
    shares[0] = 1.0
    relative = np.sqrt(np.exp(walks.path_sums(tree.parent, np.log(shares))) * heights / heights[0])
    scale = _scale(tree, bounds, relative, heights[0])
    mean_tips = tree.clade_totals(bounds.tips[tree.tips]) / tree.clade_sizes
    ages = np.maximum(mean_tips + scale * relative, bounds.tips + 0.2 * scale * relative)
    ages[tree.tips] = bounds.tips[tree.tips]
    return in_order(tree.parent, bounds.tips, ages, 1 - 0.3 / tree.clade_sizes)


def _scale(tree: Tree, bounds: Bounds, relative: Floats, height: float) -> float:
    """The time from the root to the mean tip: by the calibrations if they say, or else by dated tips."""
    above_tips = np.r_[bounds.minima, bounds.maxima] - np.tile(bounds.tips[bounds.nodes], 2)
    scales = above_tips / np.tile(relative[bounds.nodes], 2)
    if (usable := (scales > 0) & np.isfinite(scales)).any():
        return float(np.exp(np.log(scales[usable]).mean()))
    ages = bounds.tips[tree.tips]
    rate = -np.cov(ages, tree.depths[tree.tips])[0, 1] / ages.var(ddof=1)
    return float(height / max(rate, 0.02 * height / ages.max()))
