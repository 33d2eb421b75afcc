"""`date_tree`."""

from collections.abc import Sequence
from numbers import Real
from typing import Literal, get_args

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, listed, note, require_choice, require_level
from cladence.data.names import outgroup_names
from cladence.dating.bounds import (
    Age,
    Calibration,
    Calibrations,
    calibration,
    find_nodes,
    listed_calibrations,
    make_bounds,
)
from cladence.dating.clock import MOST_INDEPENDENT, MOST_INHERITED
from cladence.dating.model import Model
from cladence.dating.result import DatedTree, Rooting
from cladence.dating.root import find_root, is_rooted_at_midpoint, rooted_on
from cladence.dating.speciation import MOST_IMBALANCE
from cladence.dating.tips import BySpecies, match_tips
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

Root = Literal["auto", "keep", "find"]

FEWEST_TIPS = 3
# With dated tips alone: the largest deviation of the root's height above them, as a share of that height.
MOST_SCALE_DOUBT = 0.5
# And the largest share of branches without substitutions. Their order is unknown, which biases the rate.
MOST_UNCHANGED = 0.7


def date_tree(
    tree: Tree,
    root_age: Age | None = None,
    calibrations: Calibrations | None = None,
    tip_ages: BySpecies | None = None,
    n_sites: int | None = None,
    *,
    tip_dates: BySpecies | None = None,
    outgroup: str | Sequence[str] | None = None,
    root: Root = "auto",
    level: float = 0.95,
) -> DatedTree:
    """A tree in time, from one in substitutions per site. With no ages given, the root's age is 1.

    Rates may vary among branches, both independently and by inheritance; the amount of each is estimated.

    Args:
        tree: A tree whose lengths measure change, rooted or not.
        root_age: A number, or (minimum, maximum) with None for either.
        calibrations: A dict from two species, or a node's label, to such an age for their common ancestor.
        tip_ages: The ages of fossil or ancient tips, by species, in the same units. Other tips are living.
        n_sites: The length of the alignment. By default, the lengths' sampling error is estimated.
        tip_dates: Instead of ages, every tip's calendar date: a date, "2019-05-31" or 2019.41. All ages are
            then in years before the latest.
        outgroup: One or more species to root on.
        root: Without an outgroup: "keep" the tree's root, or "find" the one that fits best. "auto" finds
            one if the tree has three or more branches at its base, or was rooted at its midpoint.
        level: The coverage of the intervals.

    Returns: A `DatedTree`, with `tree`, `ages` and `intervals` by node, and `draws(n)`.

    Unsuitable: For soft or shaped calibration densities, or to infer the topology along with the dates.

    Example:
        >>> changes = cladence.Tree.from_newick("(((A:0.09,B:0.11):0.1,C:0.21):0.1,D:0.28);")
        >>> round(cladence.date_tree(changes, calibrations={("A", "B"): 10}, n_sites=2000).root_age)
        29
    """
    require_level(level)
    require_choice("root", root, get_args(Root))
    given = listed_calibrations(root_age, calibrations)
    tree = _datable(as_tree(tree), n_sites)
    tips = match_tips(tree, tip_ages, tip_dates)
    _require_scale(given, tips.ages)
    # Names are checked before a search for the root, which can be long.
    nodes = find_nodes(tree, given)
    rooted, rooting = _rooted(tree, outgroup, root, tips.ages, n_sites)
    if rooted is not tree:
        tips = tips._replace(ages=tips.ages[tree.tip_index.get_indexer(rooted.tip_index)])
        nodes = find_nodes(rooted, given)
    if is_relative := not given and not np.ptp(tips.ages):
        if tips.ages.any() or tips.latest is not None:
            raise InputError(
                "The tips are all of one age, which sets no scale. Add a root age or a calibration."
            )
        given, nodes = [calibration((), 1.0)], np.zeros(1, dtype=np.int64)
    model = Model(rooted, make_bounds(rooted, tips.ages, given, nodes), n_sites)
    if model.imbalance > MOST_IMBALANCE and not rooted.is_ultrametric:
        raise InputError(
            f"The tree is too like a ladder to be dated: a tip has {model.imbalance:.0f} times as many "
            "splits above it as is usual. Check its root, or date a smaller sample of its tips."
        )
    settled, by_tips = model.settle(), np.isinf(model.bounds.maxima).all()
    result = DatedTree(
        model=model,
        calibrations=() if is_relative else tuple(given),
        calibrated_nodes=nodes[: 0 if is_relative else None],
        tips=tips,
        rooting=rooting,
        n_sites=n_sites,
        level=level,
    )
    if by_tips:
        _require_signal(result)
    if len(given) > 1 and (
        model.clock.inherited >= MOST_INHERITED or model.clock.independent >= MOST_INDEPENDENT
    ):
        raise InputError(
            "These ages fit the branch lengths only if rates differ beyond all belief: "
            f"{listed(given, 5)}. Check that they share one unit, and that each names the right clade."
        )
    if not settled:
        raise InputError(
            "The ages did not settle. That can happen when most branches have no substitutions: keep one of "
            "each set of identical sequences."
        )
    return result


def _datable(tree: Tree, n_sites: int | None) -> Tree:
    if n_sites is not None and (not isinstance(n_sites, Real) or not 1 <= n_sites < 1e12):
        raise InputError(f"n_sites must be the length of the alignment, not {n_sites!r}.")
    tree = tree.without_single_children()
    if tree.n_tips < FEWEST_TIPS:
        raise InputError(f"Dating needs at least {FEWEST_TIPS} tips, and the tree has {tree.n_tips}.")
    if not tree.lengths.any():
        raise InputError("Every branch of the tree has length zero, so there is nothing to date by.")
    if tree.is_ultrametric:
        note("The tips are all equally far from the root, so the tree may be dated already.")
    return tree


def _require_scale(given: Sequence[Calibration], tip_ages: Floats) -> None:
    if not given or np.ptp(tip_ages):
        return
    if all(each.maximum == np.inf for each in given):
        raise InputError(
            f"Minimum ages alone set no scale, as any older tree meets them too: {listed(given, 3)}. "
            "Add a maximum, usually for the root (root_age, --root-age)."
        )
    if all(each.minimum <= tip_ages[0] for each in given):
        raise InputError(
            f"Maximum ages alone set no scale, as any younger tree meets them too: {listed(given, 3)}. "
            "Add a minimum for some clade."
        )


def _rooted(
    tree: Tree, outgroup: str | Sequence[str] | None, root: Root, tip_ages: Floats, n_sites: int | None
) -> tuple[Tree, Rooting]:
    if outgroup is not None:
        if root != "auto":
            raise InputError(f"An outgroup places the root, so root cannot also be {root!r}.")
        species = outgroup_names(outgroup, tree.tip_names)
        return rooted_on(tree, species), Rooting("outgroup", listed(species))
    if root == "find":
        reason = ""
    elif root == "auto" and tree.n_children[0] > 2:
        reason = "The tree was unrooted."
    elif root == "auto" and is_rooted_at_midpoint(tree):
        reason = "The tree was rooted only at its midpoint."
    else:
        return tree, Rooting("kept")
    return find_root(tree, tip_ages, n_sites), Rooting("found", reason)


def _require_signal(result: DatedTree) -> None:
    """Without a maximum, the scale rests on older tips being nearer to the root."""
    model = result.model
    if (unchanged := result.unchanged_share) > MOST_UNCHANGED:
        raise InputError(
            f"{unchanged:.0%} of the branches have no substitutions, which is too many for the tips' ages "
            "alone to set the scale. Add a range for the root's age (root_age, --root-age)."
        )
    height = model.ages[0] - model.bounds.tips[model.tree.tips].mean()
    if not result.posterior.root_deviation < MOST_SCALE_DOUBT * height:
        raise InputError(
            "The tips' ages set no scale: older tips are not clearly nearer to the root. Check that ages "
            "count back from the present, or add a maximum for the root (root_age, --root-age)."
        )
