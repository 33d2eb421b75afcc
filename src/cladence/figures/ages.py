"""A dated tree, with a bar for the interval of each age."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from cladence.base.arrays import Floats, Ints
from cladence.figures.branches import MOST_TIPS, THINNED_TIPS
from cladence.figures.colours import PALETTE
from cladence.figures.layout import lay_out
from cladence.figures.style import add_caption
from cladence.figures.tree import plot_tree
from cladence.tree import Tree

MOST_BARS = 200


def plot_ages(tree: Tree, ages: Floats, limits: Floats, calibrated: Ints, label: str, level: float) -> Figure:
    """`limits` has a row of lower and a row of upper limits, by node; `calibrated` nodes are marked."""
    # Support values would cover the bars, and pass for ages.
    figure = plot_tree(Tree(tree.parent, tree.lengths, np.where(tree.is_tip, tree.labels, "")))
    ax, plan = figure.axes[0], lay_out(tree, most_tips=MOST_TIPS, thinned_tips=THINNED_TIPS)
    # The tree's own axis counts from the tips or from the root, and ages need not start at zero.
    origin, direction = (ages.min(), 1) if tree.is_ultrametric else (ages[0], -1)

    def place(age: ArrayLike) -> Floats:
        return np.asarray(direction * np.subtract(age, origin))

    def age_at(x: ArrayLike) -> Floats:
        return np.asarray(origin + np.multiply(direction, x))

    inner = np.flatnonzero(~tree.is_tip[plan.nodes])
    barred = inner[np.argsort(-ages[plan.nodes[inner]])[:MOST_BARS]]
    lower, upper = place(limits[:, plan.nodes[barred]])
    ax.hlines(plan.rows[barred], lower, upper, color=PALETTE[5], alpha=0.6, linewidth=4, zorder=0.5)
    marked = np.isin(plan.nodes, calibrated)
    ax.plot(place(ages[plan.nodes[marked]]), plan.rows[marked], "D", color=PALETTE[1], markersize=5, zorder=4)
    ax.set_xlim(left=float(place(limits.max() + 0.02 * tree.height)))
    ax.xaxis.set_visible(False)
    ax.spines["bottom"].set_visible(False)
    ax.secondary_xaxis("bottom", functions=(age_at, place)).set_xlabel(label)
    add_caption(
        ax,
        ax.get_title("left"),
        f"Bars are {100 * level:g}% intervals"
        + (f" of the {MOST_BARS} oldest nodes." if len(inner) > MOST_BARS else ".")
        + " Diamonds are calibrated nodes." * bool(marked.any()),
    )
    return figure
