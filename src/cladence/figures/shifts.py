"""Rate shifts: where they lie on the tree, and how large they are."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from cladence.data.groups import Levels
from cladence.figures.states import add_states
from cladence.figures.style import MUTED, PALETTE, add_caption, new_figure, shortened
from cladence.figures.tree import plot_tree
from cladence.tree import Tree

# Ratios beyond this, either way, are drawn at the edge.
WIDEST_RATIO = 1e4


def plot_shifts(
    tree: Tree,
    rates: pd.Series,
    regimes: pd.Series,
    table: pd.DataFrame,
    states: Levels | None,
    **options: Any,
) -> Figure:
    """The tree coloured by its branches' `rates`, with the ratio of each clade in `table` on its stem.

    Any `states` stand beside the tips, unless the tree is drawn as a fan.
    """
    clades = table.itertuples() if "tip_a" in table else ()
    marks = {tree.mrca(str(row.tip_a), str(row.tip_b)): _mark(row) for row in clades}
    # One rate everywhere needs no colour scale.
    shown = rates.clip(lower=rates.max() / WIDEST_RATIO) if len(regimes) > 1 and rates.notna().any() else None
    figure = plot_tree(tree, shown, **{"marks": marks, "scale": "log", **options})
    if states is not None and options.get("layout", "rectangular") == "rectangular":
        chances = np.zeros((tree.n_nodes, len(states.names)))
        chances[tree.tips, states.codes] = 1
        add_states(options.get("ax") or figure.axes[0], tree, [(chances, states.names, "State")])
    if len(regimes) == 1:
        figure.suptitle("No shift in rate was found.", fontsize=10, color=MUTED)
    elif regimes.isna().any():
        figure.suptitle("Rates that cannot be told from zero are not coloured.", fontsize=8, color=MUTED)
    elif shown is not None and shown.min() > rates.min():
        floor = f"Rates over {WIDEST_RATIO:,.0f} times below the fastest are drawn at that limit."
        figure.suptitle(floor, fontsize=8, color=MUTED)
    return figure


def _mark(row: Any) -> str:
    ratio = f"({row.lower:.3g} to {row.upper:.3g})" if np.isnan(row.ratio) else f"{row.ratio:.3g}"
    return f"×{ratio}" if row.significant else f"×{ratio} (n.s.)"


def plot_ratios(table: pd.DataFrame, level: float) -> Figure:
    """Each rate ratio with its interval; ``significant`` ones are filled."""
    ratio, lower, upper = table[["ratio", "lower", "upper"]].to_numpy().T.clip(1 / WIDEST_RATIO, WIDEST_RATIO)
    rows, significant = np.arange(len(table)), table["significant"]
    figure = new_figure(7.5, 1.4 + 0.4 * len(table))
    ax = figure.add_subplot(xscale="log", xlabel=f"Rate ratio, with {100 * level:g}% interval")
    ax.axvline(1, color=MUTED, linewidth=0.8)
    ax.hlines(rows, lower, upper, color=PALETTE[0])
    ax.scatter(ratio, rows, c=np.where(significant, PALETTE[0], "white"), edgecolors=PALETTE[0], zorder=3)
    ax.set_yticks(
        rows,
        [
            f"{shortened(name, 60)}\nversus {shortened(versus, 60)}"
            for name, versus in table["versus"].items()
        ],
    )
    low, high = min(lower.min(), 0.5) / 1.2, max(upper.max(), 2) * 1.2
    ax.set(xlim=(low, high), ylim=(len(table) - 0.5, -0.5))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    clipped = lower.min() <= 1 / WIDEST_RATIO or upper.max() >= WIDEST_RATIO
    add_caption(
        ax,
        "Filled points are significant, allowing for all the comparisons tried.",
        "A ratio that the data do not determine has no point." if np.isnan(ratio).any() else "",
        f"Values beyond {WIDEST_RATIO:,.0f}-fold are drawn at that limit." if clipped else "",
    )
    return figure
