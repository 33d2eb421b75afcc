"""Models of a trait: how they rank, and what one leaves unexplained."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cladence.base.arrays import Floats, Ints
from cladence.figures.layout import evenly_spaced, time_axis
from cladence.figures.style import INK, MISSING, MUTED, PALETTE, add_caption, new_figure
from cladence.inference.wording import format_p
from cladence.tree import Tree

MOST_POINTS, MOST_BINS, PER_BIN = 3000, 12, 12
# The mean and the 95% point of the size of a standard normal.
USUAL_SIZE, LARGE_SIZE = (2 / np.pi) ** 0.5, 1.96


def plot_models(table: pd.DataFrame, level: float) -> Figure:
    """Each model's gain in AICc over Brownian motion, from a table that has the supported model first."""
    gains = (table.loc["BM", "aicc"] - table["aicc"]).to_numpy()
    floor = -max(gains.max(), 10.0)
    passed, rows = (table["adjusted"] < 1 - level).to_numpy(), np.arange(len(table))
    figure = new_figure(7.0, 1.5 + 0.32 * len(table))
    ax = figure.add_subplot(xlabel="Gain in AICc over Brownian motion")
    ax.barh(rows, np.maximum(gains, floor), height=0.65, color=np.where(passed, PALETTE[0], MISSING))
    ax.axvline(0, color=MUTED, linewidth=0.8)
    for row, gain, pvalue in zip(rows.tolist(), gains, table["adjusted"], strict=True):
        words = [] if np.isnan(pvalue) else [f"adjusted {format_p(pvalue)}"]
        words += ["supported"] if row == 0 else [f"gain {gain:,.0f}"] if gain < floor else []
        weight = "bold" if row == 0 else "normal"
        ax.text(
            1.02,
            row,
            ", ".join(words),
            transform=ax.get_yaxis_transform(),
            va="center",
            size=8,
            weight=weight,
        )
    ax.set_yticks(rows, table.index)
    ax.set(xlim=(floor, -1.05 * floor), ylim=(len(table) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    add_caption(ax, "Coloured models pass their test. Grey ones do not, whatever their AICc.")
    return figure


def plot_contrasts(tree: Tree, nodes: Ints, squares: Floats, model: str) -> Figure:
    """The size of the change at each split, in the model's standard deviations, against the split's age."""
    ages, label = time_axis(tree, tree.depths[nodes])
    order = np.argsort(ages, kind="stable")
    ages, sizes = ages[order], np.sqrt(squares[order])
    figure = new_figure(6.5, 3.9)
    ax = figure.add_subplot(xlabel=label, ylabel="Size of the contrast, in standard deviations")
    shown = np.union1d(evenly_spaced(len(ages), MOST_POINTS), np.argsort(sizes)[-10:])
    ax.scatter(ages[shown], sizes[shown], s=10, color=PALETTE[0], alpha=0.6, linewidths=0)
    bins = np.array_split(np.arange(len(ages)), int(np.clip(len(ages) // PER_BIN, 1, MOST_BINS)))
    ax.plot(
        [ages[each].mean() for each in bins], [sizes[each].mean() for each in bins], "o-", color=INK, ms=3
    )
    for size, style in (USUAL_SIZE, "-"), (LARGE_SIZE, "--"):
        ax.axhline(size, color=MUTED, linewidth=0.8, linestyle=style)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_inverted(tree.is_ultrametric)
    add_caption(
        ax,
        f"If {model} is right, the running mean (black) stays near the solid line,",
        "and 1 contrast in 20 lies above the dashed one.",
        f"Shows {len(shown):,} of the {len(ages):,} contrasts, the largest included."
        if len(shown) < len(ages)
        else "",
    )
    return figure
