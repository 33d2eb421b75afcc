"""The tree, with its branches coloured by a rate, an ancestral value or a group."""

import re
from collections.abc import Mapping
from typing import Literal, cast, get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import require_choice
from cladence.figures.branches import MOST_TIPS, NAME, THINNED_TIPS, add_branches, add_key, add_leaders
from cladence.figures.colours import Colouring, Scale, colouring
from cladence.figures.layout import Layout, evenly_spaced, in_node_order, lay_out, time_axis
from cladence.figures.style import INK, MISSING, MUTED, PALETTE, add_caption, new_figure, shortened
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

Shape = Literal["rectangular", "fan"]

MOST_NAMES, LANDMARK_NAMES = 150, 40
MOST_MARK_TEXTS = 40
# As programs write support: 95, 0.95, or several measures as in 80.5/95.
SUPPORT = re.compile(r"[\d.]+(/[\d.]+)*")
# The fan leaves a gap for its time axis.
FAN_START, FAN_SWEEP = np.radians(-8), np.radians(-344)


def plot_tree(
    tree: Tree,
    values: pd.Series | None = None,
    *,
    label: str = "",
    layout: Shape = "rectangular",
    scale: Scale = "auto",
    marks: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a tree, each branch in the colour of the node at which it ends.

    Up to 150 tips are all named. Past 20,000 tips, the lineages of evenly spaced tips are drawn, and
    the figure says so. Without `values`, a tree whose tips are all named shows its support: the node
    labels that are numbers.

    Args:
        tree: The tree.
        values: Numbers or groups, keyed by node. A branch without one is pale grey.
        label: What the values or the support are; by default the name of the Series.
        layout: "rectangular" or "fan".
        scale: For numbers: "diverging" about zero, "sequential" or "log". "auto" takes the first for values
            of both signs and the last for positive ones that span a factor of 30. Outliers take the
            colour of the scale's end, which is then drawn as an arrow.
        marks: A short text for each branch to point out, by node key.
        ax: Axes to draw in; by default those of a new figure.

    Returns:
        A Matplotlib figure.

    Unsuitable: For looking up a species in a large tree; the report's zoomable tree does that.

    Example:
        >>> cladence.plot_tree(tree, traits["activity"]).savefig("tree.png")
    """
    tree = as_tree(tree)
    require_choice("layout", layout, get_args(Shape))
    marked = {} if marks is None else {tree.node(key): text for key, text in marks.items()}
    plan = lay_out(tree, most_tips=MOST_TIPS, thinned_tips=THINNED_TIPS, keep=list(marked))
    if values is None:
        colours = Colouring(codes=np.zeros(tree.n_nodes - 1, dtype=np.int64), colours=(INK,))
    else:
        colours = colouring(in_node_order(tree, values).iloc[1:], scale)
    if ax is None:
        ax = new_figure(*tree_size(len(plan.tips), layout)).add_subplot()
    n_drawn = len(plan.tips)
    named = plan.tips if n_drawn <= MOST_NAMES else plan.tips[evenly_spaced(n_drawn, LANDMARK_NAMES)]
    draw = _draw_fan if layout == "fan" else _draw_rectangular
    middles = draw(ax, tree, plan, colours, named)
    _add_marks(ax, middles[np.searchsorted(plan.nodes, list(marked))], list(marked.values()))
    supported = values is None and n_drawn <= MOST_NAMES and _add_support(ax, tree, plan, middles, layout)
    if values is not None:
        add_key(ax, colours, label or ("" if values.name is None else str(values.name)))
    add_caption(
        ax,
        plan.caption,
        f"{label or 'Each numeric node label'} is printed in blue." if supported else "",
        "Pale grey branches have no value." if (colours.codes < 0).any() else "",
        f"{len(named)} of the {tree.n_tips:,} tips are named." if len(named) < tree.n_tips else "",
        f"The first {MOST_MARK_TEXTS} of {len(marked):,} marks are labelled."
        if len(marked) > MOST_MARK_TEXTS
        else "",
    )
    return cast(Figure, ax.figure.figure)


def tree_size(n_tips: int, layout: Shape) -> tuple[float, float]:
    if layout == "fan":
        return (7.0, 6.0) if n_tips <= 40 else (9.5, 8.5)
    return 7.5, max(3.2, 1.5 + 0.105 * n_tips) if n_tips <= MOST_NAMES else 9.0


def _names(tree: Tree, plan: Layout, named: Ints) -> list[str]:
    return [shortened(name) for name in tree.labels[plan.nodes[named]]]


def _points(ax: Axes) -> Floats:
    """The width and height of the axes in points."""
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi


def _draw_rectangular(ax: Axes, tree: Tree, plan: Layout, colours: Colouring, named: Ints) -> Floats:
    """Draw the branches, names and axis, and return the middle of each branch."""
    x, axis_name = time_axis(tree, plan.depths)
    y, above = plan.rows, np.maximum(plan.parent, 0)
    corners = np.stack([np.c_[x[above], y[above]], np.c_[x[above], y], np.c_[x, y]], axis=1)
    add_branches(ax, tree, plan, corners[1:], colours, thickest=2.2 if len(plan.tips) <= MOST_NAMES else 1.4)
    (left, edge, right), _ = time_axis(tree, np.array([-0.02, 1, 1.01]) * (tree.height or 1))
    margin = max(0.7, 0.01 * len(plan.tips))
    ax.set(xlim=(left, right), ylim=(len(plan.tips) - 1 + margin, -margin), yticks=[], xlabel=axis_name)
    ax.spines[["left", "top", "right"]].set_visible(False)
    size = min(9, _points(ax)[1] / len(named))
    for name, row in zip(_names(tree, plan, named), y[named], strict=True):
        ax.text(1.005, row, name, transform=ax.get_yaxis_transform(), fontsize=size, **NAME)
    add_leaders(ax, corners[named, 2], np.c_[np.full(len(named), edge), y[named]])
    return corners[:, 1:].mean(axis=1)


def _draw_fan(ax: Axes, tree: Tree, plan: Layout, colours: Colouring, named: Ints) -> Floats:
    """Draw the branches, names and axis within a unit circle, and return the middle of each branch."""
    radius, above = plan.depths / (tree.height or 1), np.maximum(plan.parent, 0)
    angle = FAN_START + FAN_SWEEP * (plan.rows + 0.5) / len(plan.tips)
    lines = _fan_lines(radius[above], angle[above], radius, angle)
    add_branches(ax, tree, plan, lines[1:], colours, thickest=2.0 if len(plan.tips) <= MOST_NAMES else 1.2)
    names, half = _names(tree, plan, named), _points(ax).min() * 0.57
    size = min(9, 3.3 * half / len(names), 0.85 * half / max(map(len, names)))
    reach = 1.04 / (1 - 0.56 * size * max(map(len, names)) / half)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    for name, (x, y) in zip(names, _polar(1.02, angle[named]), strict=True):
        turn, side = (180, "right") if x < 0 else (0, "left")
        rotation = np.degrees(np.arctan2(y, x)) + turn
        text = ax.text(x, y, name, rotation=rotation, rotation_mode="anchor", ha=side, fontsize=size, **NAME)
        text.set_in_layout(False)
    add_leaders(ax, _polar(radius[named], angle[named]), _polar(1.0, angle[named]))
    _add_rings(ax, tree)
    return _polar((radius + radius[above]) / 2, angle)


def _polar(radius: Floats | float, angle: Floats) -> Floats:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def _fan_lines(inner: Floats, start: Floats, outer: Floats, end: Floats) -> list[Floats]:
    """An arc and then a spoke for each branch. Most arcs are so short that a straight line will do."""
    tips = _polar(outer, end)
    lines = list(np.stack([_polar(inner, start), _polar(inner, end), tips], axis=1))
    steps = np.ceil(np.abs(end - start) / np.radians(2)).astype(int)
    for node in np.flatnonzero(steps > 1):
        arc = _polar(inner[node], np.linspace(start[node], end[node], steps[node] + 1))
        lines[node] = np.vstack([arc, tips[node]])
    return lines


def _add_rings(ax: Axes, tree: Tree) -> None:
    height = tree.height or 1
    times = np.array([time for time in MaxNLocator(4).tick_values(0, height) if time <= height * 1.0001])
    depths, axis_name = time_axis(tree, times)
    for time, radius in zip(times, depths / height, strict=True):
        ring = _polar(radius, FAN_START + np.linspace(0, FAN_SWEEP, 173))
        ax.plot(*ring.T, color=MISSING, linewidth=0.5, zorder=0, scalex=False, scaley=False)
        ax.text(radius, 0, f"{time:g}", ha="center", va="center", fontsize=7, color=MUTED)
    ax.text(0.5, 0, f"Rings: {axis_name.lower()}", transform=ax.transAxes, ha="center", va="top", fontsize=9)


def _add_support(ax: Axes, tree: Tree, plan: Layout, middles: Floats, layout: Shape) -> bool:
    """Print numeric labels of internal branches, and say whether there were any."""
    labels = np.where(tree.is_tip, "", tree.labels)[plan.nodes]
    shown = [place for place in range(1, len(labels)) if SUPPORT.fullmatch(labels[place])]
    # A short branch has no room above it, but the fork to the right of its node is free.
    places = middles if layout == "fan" else np.c_[time_axis(tree, plan.depths)[0], plan.rows]
    for place in shown:
        ax.annotate(
            shortened(labels[place], 12),
            places[place],
            xytext=(0 if layout == "fan" else 2, 0),
            textcoords="offset points",
            ha="center" if layout == "fan" else "left",
            va="center_baseline",
            fontsize=7.5 if len(plan.tips) <= 20 else 6,
            color=PALETTE[0],
            path_effects=[withStroke(linewidth=1.8, foreground="white")],
            zorder=5,
        )
    return bool(shown)


def _add_marks(ax: Axes, places: Floats, texts: list[str]) -> None:
    if not texts:
        return
    ax.plot(*places.T, "D", markersize=6, color=INK, markeredgecolor="white", zorder=4, clip_on=False)
    for place, text in zip(places[:MOST_MARK_TEXTS], texts, strict=False):
        ax.annotate(
            shortened(text),
            place,
            xytext=(0, 6),
            textcoords="offset points",
            ha="center",
            va="bottom",
            fontsize=8,
            fontweight="bold",
            parse_math=False,
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
            zorder=5,
        )
