"""Finding the root of a tree that has none, as the one under which the dating model fits best."""

import heapq
from collections.abc import Sequence

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.dating.bounds import calibration, make_bounds
from cladence.dating.clock import Clock
from cladence.dating.gaussian import Workspace
from cladence.dating.model import Model
from cladence.tree import Tree, walks
from cladence.tree.rooting import root_on_outgroup

MOST_TRIED, ROUNDS = 40, 8
# The search goes on past any branch whose log evidence is within this of the best.
REACH = 4.0


def rooted_on(tree: Tree, outgroup: Sequence[str]) -> Tree:
    return root_on_outgroup(tree, outgroup).without_single_children()


def is_rooted_at_midpoint(tree: Tree) -> bool:
    """Whether the deepest tips on the root's two sides are equally deep, and not by a clock or by chance."""
    if tree.n_children[0] != 2 or tree.is_ultrametric:
        return False
    second, precision = tree.clade_ends[1], 1e-7 * tree.height
    if abs(tree.depths[:second].max() - tree.depths[second:].max()) > precision:
        return False
    # Lengths that are counts, or coarsely rounded, often tie.
    steps = np.diff(np.unique(np.r_[0, tree.lengths[tree.parent > 0]]))
    steps = steps[steps > precision / 100]
    return not (
        len(steps)
        and steps.min() > 10 * precision
        and np.allclose((steps / steps.min() + 0.5) % 1, 0.5, atol=1e-4)
    )


def find_root(tree: Tree, tip_ages: Floats, n_sites: float | None) -> Tree:
    """The best of a search that spreads out from the most clocklike branch."""
    branches = _Branches(tree)
    first = branches.named(_most_clocklike(tree, tip_ages))
    start = _model(tree, first, tip_ages, n_sites, None)
    start.settle()
    evidence: dict[int, float] = {}
    waiting = [(-np.inf, 0.0, first)]
    while waiting and len(evidence) < MOST_TRIED:
        beside, _, node = heapq.heappop(waiting)
        if node in evidence:
            continue
        if evidence and -beside < max(evidence.values()) - REACH:
            break
        model = _model(tree, node, tip_ages, n_sites, start.clock)
        # Roots are compared under one prior.
        model.split_drift = start.split_drift
        space = Workspace(model.tree.n_nodes)
        for _ in range(ROUNDS):
            model.improve(space, learn=False)
        evidence[node] = model.log_evidence(space)
        for other in branches.beside(node):
            heapq.heappush(waiting, (-evidence[node], -tree.lengths[other], other))
    return rooted_on(tree, tree.clade(max(evidence, key=evidence.__getitem__)))


def _model(tree: Tree, node: int, tip_ages: Floats, n_sites: float | None, clock: Clock | None) -> Model:
    """For the root above `node`. Calibrations are left out, as their nodes move with the root."""
    rooted = rooted_on(tree, tree.clade(node))
    ages = tip_ages[tree.tip_index.get_indexer(rooted.tip_index)]
    unit = [] if np.ptp(ages) else [calibration((), ages[0] + 1)]
    return Model(rooted, make_bounds(rooted, ages, unit, np.zeros(len(unit), dtype=np.int64)), n_sites, clock)


class _Branches:
    """The branches of the unrooted tree, each named by the node below it."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.twin = int(tree.clade_ends[1]) if tree.n_children[0] == 2 else -1

    def named(self, node: int) -> int:
        return 1 if node == self.twin else node

    def beside(self, node: int) -> set[int]:
        parent = self.tree.parent
        ends: Ints = np.array([node, self.twin if node == 1 and self.twin > 0 else parent[node]])
        return {self.named(int(each)) for each in (*np.flatnonzero(np.isin(parent, ends)), *ends) if each} - {
            node
        }


def _most_clocklike(tree: Tree, tip_ages: Floats) -> int:
    """The branch from which the distances to the tips vary least, about a line that falls with their ages."""
    parent, lengths, sizes, n = tree.parent, tree.lengths, tree.clade_sizes, tree.n_tips
    above, ages, depths = np.maximum(parent, 0), tip_ages - tip_ages.mean(), tree.depths[tree.tips]
    # Moving a unit down a branch brings its clade nearer, and takes the other tips further away.
    total_slope, product_slope = n - 2 * sizes, -2 * tree.clade_totals(ages)
    totals = (depths.sum() + walks.path_sums(parent, lengths * total_slope))[above]
    products = (depths @ ages + walks.path_sums(parent, lengths * product_slope))[above]
    square_slope = 2 * (totals - 2 * walks.clade_sums(parent, lengths * sizes))
    squares = (depths @ depths + walks.path_sums(parent, lengths * (square_slope + n * lengths)))[above]
    least = np.full(tree.n_nodes, np.inf)
    for share in 0.1, 0.3, 0.5, 0.7, 0.9:
        x = share * lengths
        explained = np.minimum(products + x * product_slope, 0) ** 2 / (ages @ ages or 1)
        least = np.minimum(
            least, squares + x * (square_slope + n * x) - (totals + x * total_slope) ** 2 / n - explained
        )
    return int(least[1:].argmin()) + 1
