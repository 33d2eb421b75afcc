"""Estimates and their intervals, a row each."""

import textwrap
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cladence.figures.style import INK, MUTED, PALETTE, add_caption, new_figure, shortened
from cladence.formulas import INTERCEPT

MOST_PANELS, MOST_ROWS = 8, 20


def plot_coefficients(
    table: pd.DataFrame, level: float, caption: str = "", labels: Mapping[str, str] | None = None
) -> Figure:
    """A panel for each term, as each has its own units. The last level of the table's index is the term."""
    terms = list(table.index.unique(-1))
    terms = [term for term in terms if term != INTERCEPT] or terms
    panels, most = {}, MOST_ROWS if len(terms) <= 2 else MOST_ROWS // 2
    for term in terms:
        rows = table[table.index.get_level_values(-1) == term]
        names = rows.index.get_level_values(0) if rows.index.nlevels > 1 else [""]
        cut = f" (the {most} smallest p-values of {len(rows):,})" if len(rows) > most else ""
        rows = rows.set_axis(names).sort_values("pvalue", kind="stable").head(most)
        panels[(labels or {}).get(term, f"The coefficient {term}") + cut] = rows
    zero = None if terms == [INTERCEPT] else 0.0
    return plot_intervals(panels, f"Estimates and {100 * level:g}% intervals{caption}.", zero)


def plot_intervals(panels: Mapping[str, pd.DataFrame], caption: str, line: float | None = None) -> Figure:
    """Each table, by its axis's name, has an ``estimate``, and perhaps its ``lower`` and ``upper`` limit."""
    shown = dict(list(panels.items())[:MOST_PANELS])
    heights = [0.24 * len(rows) + 0.25 for rows in shown.values()]
    figure = new_figure(7.0, 0.7 + sum(heights) + 0.6 * len(shown))
    axes = figure.subplots(len(shown), squeeze=False, height_ratios=heights)[:, 0]
    is_open = [_draw(ax, label, rows, line) for ax, (label, rows) in zip(axes, shown.items(), strict=True)]
    add_caption(
        axes[0],
        caption,
        "A dotted interval is unbounded." if any(is_open) else "",
        f"Shows {len(shown)} of {len(panels):,} quantities." if len(shown) < len(panels) else "",
    )
    return figure


def _draw(ax: Axes, label: str, table: pd.DataFrame, line: float | None) -> bool:
    """Says whether any interval is unbounded."""
    values = table.reindex(columns=["estimate", "lower", "upper"]).to_numpy(dtype=float)
    finite = np.append(values[np.isfinite(values)], [] if line is None else line)
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = 0.1 * (high - low or abs(high) or 1)
    rows, is_open = np.arange(len(table)), np.isinf(values).any(axis=1)
    drawn = values.clip(low - margin, high + margin)
    for style, chosen in ("-", ~is_open), (":", is_open):
        ax.hlines(rows[chosen], drawn[chosen, 1], drawn[chosen, 2], color=INK, linewidth=1.2, linestyle=style)
    ax.plot(values[:, 0], rows, "o", color=PALETTE[0], markersize=5)
    if line is not None:
        ax.axvline(line, color=MUTED, linewidth=0.8, zorder=0)
    ax.set_yticks(rows, [shortened(name) for name in table.index])
    ax.set(xlim=(low - margin, high + margin), ylim=(len(table) - 0.4, -0.6))
    ax.set_xlabel(textwrap.fill(shortened(label, 120), 70), fontsize=9)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return bool(is_open.any())
