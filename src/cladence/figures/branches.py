"""What the drawings of a tree share: coloured branches, their key and lines to the names."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from cladence.base.arrays import Floats
from cladence.figures.colours import INK, MISSING, MUTED, Colouring
from cladence.figures.layout import Layout
from cladence.figures.style import keep_literal, shortened
from cladence.tree import Tree

MOST_TIPS, THINNED_TIPS = 20_000, 4_000
# With more tips than this, lines go into SVG and PDF files as a picture, to keep them small and quick.
MOST_VECTOR_TIPS = 2_000
BAR_ENDS = {(False, False): "neither", (True, False): "min", (False, True): "max", (True, True): "both"}
NAME: dict[str, Any] = {"va": "center", "style": "italic", "color": INK, "parse_math": False}


def add_branches(
    ax: Axes, tree: Tree, plan: Layout, lines: Floats | list[Floats], colours: Colouring, thickest: float
) -> None:
    """Draw a line for each node of `plan` but the root; in a crowd, large clades are bold and on top."""
    nodes = plan.nodes[1:]
    sizes = tree.clade_sizes[nodes]
    order = np.argsort(sizes, kind="stable")
    widths = np.clip(_boldness(sizes / tree.n_tips, len(plan.tips)), 0.35, thickest)
    collection = LineCollection(
        [lines[branch] for branch in order],
        colors=to_rgba_array([*colours.colours, MISSING])[colours.codes[nodes[order] - 1]],
        linewidths=widths[order],
        capstyle="round",
        joinstyle="round",
        rasterized=len(plan.tips) > MOST_VECTOR_TIPS,
    )
    ax.add_collection(collection, autolim=False)


def _boldness(shares: Floats, n_tips: int) -> Floats:
    """Line widths in points: about half a row for a tip, growing slowly with a clade's share of the tips."""
    return np.maximum(300 / n_tips, 2.5 * shares**0.25)


def add_leaders(ax: Axes, *stops: Floats) -> None:
    """Dotted lines that join tips to their names, each through one point of every array."""
    x, y = np.stack([*stops, np.full_like(stops[0], np.nan)], axis=1).reshape(-1, 2).T
    ax.plot(x, y, ":", color=MUTED, linewidth=0.5, zorder=0, scalex=False, scaley=False, clip_on=False)


def add_key(ax: Axes, colours: Colouring, label: str) -> None:
    """A colour bar or a legend to the left of the tree, clear of the tips' names."""
    if colours.limits:
        _add_colour_bar(ax, colours, colours.limits, label)
    elif colours.groups:
        _add_legend(ax, colours, label)


def _add_legend(ax: Axes, colours: Colouring, label: str) -> None:
    legend = ax.legend(
        [Line2D([], [], color=colour, linewidth=3) for colour in colours.colours],
        [textwrap.fill(shortened(name, 84), 28) for name in colours.groups],
        title=textwrap.fill(label, 24),
        loc="upper right",
        bbox_to_anchor=(0, 1),
        frameon=False,
        fontsize=8,
        title_fontsize=9,
        alignment="left",
    )
    keep_literal(legend)


def _add_colour_bar(ax: Axes, colours: Colouring, limits: tuple[float, float], label: str) -> None:
    norm = LogNorm(*limits) if colours.log else Normalize(*limits)
    bar = ax.figure.colorbar(
        ScalarMappable(norm, ListedColormap(colours.colours)),
        ax=ax,
        location="left",
        extend=BAR_ENDS[colours.clipped],
        shrink=min(0.7, 3 * ax.figure.dpi / ax.figure.bbox.height),
        fraction=0.04,
        pad=0.02,
    )
    if colours.log:
        ticks = _log_ticks(*limits)
        bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
        bar.ax.yaxis.set_minor_locator(NullLocator())
    bar.set_label(textwrap.fill(label, 44), fontsize=9, parse_math=False)
    bar.ax.tick_params(labelsize=8)
    bar.ax.spines["outline"].set_visible(False)


def _log_ticks(low: float, high: float) -> list[float]:
    """Powers of ten if there are enough, and finer round numbers if not."""
    for locator in LogLocator(numticks=8), LogLocator(subs=(1, 2, 5), numticks=99), MaxNLocator(5):
        ticks = [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
        if len(ticks) >= 3:
            break
    return ticks
