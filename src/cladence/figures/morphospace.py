"""Many traits: the tree in the plane of two components, their variances, and their correlations."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cladence.base.arrays import Bools, Floats
from cladence.figures.branches import MOST_TIPS, MOST_VECTOR_TIPS, NAME, THINNED_TIPS
from cladence.figures.colours import DIVERGING
from cladence.figures.layout import lay_out
from cladence.figures.style import INK, MISSING, MUTED, PALETTE, add_caption, new_figure, shortened
from cladence.inference.wording import format_p
from cladence.tree import Tree

MOST_COMPONENTS, MOST_NAMED_TRAITS, MOST_PRINTED_TRAITS = 30, 40, 12


def plot_morphospace(tree: Tree, points: Floats, labels: list[str], is_imputed: Bools) -> Figure:
    """`points` has two columns, and a row for each node. The outermost species are named."""
    extremes = np.unique([*points[tree.tips].argmin(axis=0), *points[tree.tips].argmax(axis=0)])
    plan = lay_out(tree, most_tips=MOST_TIPS, thinned_tips=THINNED_TIPS, keep=tree.tips[extremes].tolist())
    drawn, is_dense = points[plan.nodes], len(plan.tips) > MOST_VECTOR_TIPS
    figure = new_figure(7.0, 6.0)
    ax = figure.add_subplot(xlabel=labels[0], ylabel=labels[1])
    lines = np.stack([drawn[plan.parent[1:]], drawn[1:]], axis=1)
    ax.add_collection(
        LineCollection(list(lines), colors=MUTED, linewidths=0.5, alpha=0.6, rasterized=is_dense)
    )
    is_open = is_imputed[np.searchsorted(tree.tips, plan.nodes[plan.tips])]
    style: dict[str, Any] = {
        "s": 4 if is_dense else 16,
        "edgecolors": PALETTE[0],
        "zorder": 3,
        "rasterized": is_dense,
    }
    ax.scatter(
        drawn[plan.tips, 0],
        drawn[plan.tips, 1],
        c=np.where(is_open, "white", PALETTE[0]),
        linewidths=0.7,
        **style,
    )
    ax.plot(*drawn[0], "D", color=PALETTE[1], markersize=6, zorder=4)
    middle = np.ptp(points[:, 0]) / 2 + points[:, 0].min()
    for tip in tree.tips[extremes]:
        side = -1 if points[tip, 0] > middle else 1
        ax.annotate(
            shortened(tree.labels[tip]), points[tip], (5 * side, 7), textcoords="offset points",
            ha="left" if side > 0 else "right", fontsize=8, **NAME,
        )  # fmt: skip
    ax.margins(0.06)
    open_points = "Open points rest in part on imputed cells." if is_open.any() else ""
    add_caption(
        ax, "Points are species, lines the tree, and the diamond its root.", open_points, plan.caption
    )
    return figure


def plot_scree(shares: pd.Series) -> Figure:
    shown = shares.head(MOST_COMPONENTS)
    figure, numbers = new_figure(6.0, 3.6), np.arange(1, len(shown) + 1)
    ax = figure.add_subplot(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1.03))
    ax.bar(numbers, shown, color=PALETTE[0])
    ax.plot(numbers, shown.cumsum(), "o-", color=INK, markersize=3, linewidth=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    first = f"The first {len(shown)} of {len(shares):,} components." if len(shown) < len(shares) else ""
    add_caption(ax, "The line is the running total.", first)
    return figure


def plot_correlations(correlation: pd.DataFrame) -> Figure:
    size, names = len(correlation), [shortened(name, 24) for name in correlation.index]
    side = float(np.clip(3.4 + 0.35 * size, 4.5, 8.5))
    figure = new_figure(side + 1, side)
    ax = figure.add_subplot()
    colours = LinearSegmentedColormap.from_list("correlation", [*DIVERGING[:2], "white", *DIVERGING[3:]])
    image = ax.imshow(correlation, cmap=colours, vmin=-1, vmax=1, interpolation="nearest")
    figure.colorbar(image, ax=ax, shrink=0.7, label="Evolutionary correlation")
    if size <= MOST_NAMED_TRAITS:
        ax.set_xticks(range(size), names, rotation=45, ha="right", fontsize=8)
        ax.set_yticks(range(size), names, fontsize=8)
    else:
        ax.set(xlabel="Traits, in the order of the table")
    for row, column in np.ndindex(correlation.shape if size <= MOST_PRINTED_TRAITS else (0, 0)):
        value = correlation.to_numpy()[row, column]
        ink = "white" if abs(value) > 0.6 else INK
        ax.text(column, row, f"{value:z.2f}", ha="center", va="center", fontsize=8, color=ink)
    return figure


def plot_terms(table: pd.DataFrame, level: float) -> Figure:
    """The share that each term of a MANOVA explains."""
    figure, rows = new_figure(6.5, 1.5 + 0.35 * len(table)), np.arange(len(table))
    ax = figure.add_subplot(xlabel="Share of the responses' variation explained")
    bars = ax.barh(
        rows, table["r_squared"], 0.6, color=np.where(table["pvalue"] < 1 - level, PALETTE[0], MISSING)
    )
    ax.bar_label(bars, list(map(format_p, table["pvalue"])), padding=4, fontsize=8)
    ax.vlines(table["by_chance"], rows - 0.4, rows + 0.4, color=INK, linewidth=1.2)
    ax.set_yticks(rows, list(map(shortened, table.index)))
    ax.set(ylim=(len(table) - 0.4, -0.6), xlim=(0, 1.25 * table[["r_squared", "by_chance"]].max(axis=None)))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    add_caption(
        ax, "Coloured terms are significant. The black line is what chance would explain at even rates."
    )
    return figure
