"""The correlation of every pair of traits."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from cladence.figures.style import INK, MISSING, PALETTE, add_caption, new_figure, shortened

MOST_TRAITS, MOST_WITH_NUMBERS = 40, 12


def plot_correlations(table: pd.DataFrame, threshold: str) -> Figure:
    """A triangle of cells, from a row for each pair, strongest first, that says if it is `significant`."""
    every = list(dict.fromkeys(name for pair in table.index for name in pair))
    names = pd.Index(sorted(every[:MOST_TRAITS]))
    places = np.array([names.get_indexer(table.index.get_level_values(side)) for side in (0, 1)])
    kept = (places >= 0).all(axis=0)
    rows, columns, table = places.max(axis=0)[kept] - 1, places.min(axis=0)[kept], table[kept]
    cells = np.full((len(names) - 1,) * 2, np.nan)
    cells[rows, columns] = table["correlation"]
    side = 3.2 + min(0.5 * len(names), 6.0)
    figure = new_figure(side + 1.2, side)
    ax = figure.add_subplot(aspect="equal")
    ramp = LinearSegmentedColormap.from_list("", [PALETTE[0], "#F4F4F4", PALETTE[1]])
    edges = np.arange(len(names)) - 0.5
    mesh = ax.pcolormesh(edges, edges, cells, cmap=ramp, vmin=-1, vmax=1, edgecolors="white")
    figure.colorbar(mesh, ax=ax, shrink=0.5, label="Correlation").ax.spines["outline"].set_color(MISSING)
    for row, column, value, passed in zip(
        rows, columns, table["correlation"], table["significant"], strict=True
    ):
        number = f"{value:z.2f}" if len(names) <= MOST_WITH_NUMBERS and np.isfinite(value) else ""
        if text := number + ("*" if passed else ""):
            ax.text(
                column, row, text, ha="center", va="center", size=8, color=INK, weight=700 if passed else 400
            )
    labels = [shortened(name, 28) for name in names]
    ax.set_xticks(range(len(cells)), labels[:-1], rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(cells)), labels[1:])
    ax.invert_yaxis()
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=8)
    add_caption(
        ax,
        f"* Associated, at {threshold}.",
        "With a trait of three or more states, a correlation has no sign."
        if table["n_discrete"].any()
        else "",
        f"Shows the {len(names)} of {len(every):,} traits in the strongest pairs."
        if len(every) > len(names)
        else "",
    )
    return figure
