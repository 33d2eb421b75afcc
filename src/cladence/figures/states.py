"""Discrete traits: ancestors on a tree, and two traits side by side."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from cladence.base.arrays import Floats, Ints
from cladence.figures.branches import MOST_TIPS, THINNED_TIPS
from cladence.figures.layout import lay_out, time_axis
from cladence.figures.style import INK, MUTED, PALETTE, add_caption, keep_literal, new_figure, shortened
from cladence.figures.tree import MOST_NAMES, plot_tree
from cladence.tree import Tree

# The palette, and four of Paul Tol's muted colours for traits with more states.
COLOURS = (*PALETTE, "#882255", "#999933", "#332288", "#BBBBBB")
MOST_PIES, ARC_POINTS = 300, 24


def plot_ancestors(tree: Tree, chances: Floats, names: Sequence[str], label: str) -> Figure:
    """A pie at each node, from its row of `chances`."""
    return plot_pies(tree, [(chances, names, label)], ancestors=True)


def plot_pies(
    tree: Tree, traits: Sequence[tuple[Floats, Sequence[str], str]], *, ancestors: bool = False
) -> Figure:
    """Traits beside the tips, each given as a row of chances for every node, its states and its name."""
    figure = plot_tree(tree)
    ax, plan = figure.axes[0], lay_out(tree, most_tips=MOST_TIPS, thinned_tips=THINNED_TIPS)
    ax.collections[0].set(color=MUTED, linewidth=0.8 if tree.n_tips <= MOST_NAMES else 0.4)
    places = np.column_stack((time_axis(tree, plan.depths)[0], plan.rows))
    add_states(ax, tree, traits)
    if ancestors:
        inner = np.flatnonzero(~tree.is_tip[plan.nodes])
        shown = inner[np.argsort(-tree.clade_sizes[plan.nodes[inner]], kind="stable")[:MOST_PIES]][::-1]
        _add_pies(
            ax, places[shown], traits[0][0][plan.nodes[shown]], 4.2 if tree.n_tips <= MOST_NAMES else 3.2
        )
        some = f" for the {MOST_PIES} largest clades" if len(inner) > MOST_PIES else ""
        add_caption(ax, ax.get_title("left"), f"Pies give the ancestors' probabilities{some}.")
    return figure


def add_states(ax: Axes, tree: Tree, traits: Sequence[tuple[Floats, Sequence[str], str]]) -> None:
    """A strip and a key for each trait, beside the tips of a tree that is already drawn."""
    plan = lay_out(tree, most_tips=MOST_TIPS, thinned_tips=THINNED_TIPS)
    (left, right), first = ax.get_xlim(), 0
    step = 0.025 * (right - left)
    ax.set_xlim(left - step / 2, right + step * len(traits))
    for number, (chances, names, label) in enumerate(traits):
        colours = [COLOURS[(first + state) % len(COLOURS)] for state in range(len(names))]
        _add_strip(ax, right + step * number, 0.8 * step, chances[plan.nodes[plan.tips]], colours)
        _add_legend(ax, names, colours, label, first + 2 * number)
        first += len(names)


def _add_strip(ax: Axes, start: float, width: float, chances: Floats, colours: Sequence[str]) -> None:
    """A bar beside each tip, divided among its states."""
    rows, states = np.nonzero(chances > 1e-3)
    ends = start + width * chances.cumsum(axis=1)[rows, states]
    starts = ends - width * chances[rows, states]
    corners = np.stack([np.c_[starts, ends, ends, starts], rows[:, None] + [-0.5, -0.5, 0.5, 0.5]], axis=2)
    bars = PolyCollection(list(corners), facecolors=np.array(colours)[states], linewidths=0)
    bars.set(rasterized=len(chances) > MOST_NAMES, antialiased=False)
    ax.add_collection(bars, autolim=False)


def _add_pies(ax: Axes, places: Floats, chances: Floats, radius: float) -> None:
    """Wedges are sized in points, so that they stay round whatever the axes' shape."""
    nodes, states = np.nonzero(chances > 1e-3)
    ends = chances.cumsum(axis=1)[nodes, states, None]
    angles = 2 * np.pi * (ends - chances[nodes, states, None] * np.linspace(0, 1, ARC_POINTS))
    arcs = radius * np.stack([np.sin(angles), np.cos(angles)], axis=2)
    wedges = PolyCollection(
        list(np.pad(arcs, ((0, 0), (0, 1), (0, 0)))),
        offsets=places[nodes],
        offset_transform=ax.transData,
        facecolors=[COLOURS[state] for state in states],
        linewidths=0,
        zorder=3,
    )
    wedges.set_transform(Affine2D().scale(1 / 72) + ax.figure.dpi_scale_trans)
    ax.add_collection(wedges, autolim=False)


def _add_legend(ax: Axes, names: Sequence[str], colours: Sequence[str], label: str, lines_above: int) -> None:
    earlier = ax.get_legend()
    legend = ax.legend(
        [Patch(color=colour) for colour in colours],
        [shortened(name, 28) for name in names],
        title=textwrap.fill(shortened(label), 24),
        loc="upper right",
        bbox_to_anchor=(0, 1 - 0.2 * lines_above / ax.figure.figure.get_figheight()),
        frameon=False,
        fontsize=8,
        title_fontsize=9,
        alignment="left",
    )
    keep_literal(legend)
    if earlier:
        ax.add_artist(earlier).set_clip_on(False)


def plot_by_state(values: Floats, codes: Ints, names: Sequence[str], labels: tuple[str, str]) -> Figure:
    """Each species' value above its state, spread sideways so that all can be seen."""
    figure = new_figure(max(4.5, 1.1 * len(names)), 4.0)
    ax = figure.add_subplot()
    sideways = np.random.default_rng(0).uniform(-0.22, 0.22, len(values))
    colours = np.array(COLOURS)[codes]
    ax.scatter(
        codes + sideways, values, s=14, c=colours, alpha=0.7, linewidths=0, rasterized=len(values) > 2000
    )
    ax.set_xticks(range(len(names)), [shortened(name, 14) for name in names])
    ax.set(xlim=(-0.6, len(names) - 0.4), xlabel=shortened(labels[0]), ylabel=shortened(labels[1]))
    add_caption(ax, "Each point is a species. Relatives are not independent evidence.")
    return figure


def plot_shuffled(counts: Ints, observed: int, label: str) -> Figure:
    """The fewest changes of shuffled traits, and of the real one."""
    figure = new_figure()
    ax = figure.add_subplot()
    values, heights = np.unique(counts, return_counts=True)
    ax.bar(values, heights, width=1, label="Species shuffled")
    ax.axvline(observed, color=INK, label="As observed")
    ax.set(xlabel=f"Fewest changes of {shortened(label)}", ylabel="Shuffles")
    ax.legend(frameon=False, loc="upper center")
    return figure
