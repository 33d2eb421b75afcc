"""A regression's fit and its diagnostics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cladence.base.arrays import Floats
from cladence.figures.shapes import Panel
from cladence.figures.style import INK, MUTED, PALETTE, add_caption, new_figure, shortened

MOST_POINTS, MOST_NAMES = 20_000, 5


def plot_panels(panels: Sequence[Panel], level: float) -> Figure:
    """Scatter plots side by side, each group with its line and band."""
    figure = new_figure(1.5 + 4.0 * len(panels), 4.2)
    for ax, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw_panel(ax, panel, level)
    return figure


def plot_curves(panel: Panel, level: float) -> Figure:
    """One panel, whose height is that of the data: a curved band can be far taller."""
    figure, heights = plot_panels([panel], level), np.concatenate([group.y for group in panel.groups])
    figure.axes[0].set_ylim(heights.max() * np.array([-0.05, 1.05]))
    return figure


def _draw_panel(ax: Axes, panel: Panel, level: float) -> None:
    total, lines, unbounded = sum(len(group.x) for group in panel.groups), [], ""
    for group, colour in zip(panel.groups, PALETTE, strict=False):
        _scatter(ax, group.x, group.y, colour, total)
        if group.band is None:
            ax.axline((group.y.mean(),) * 2, slope=1, color=MUTED, linewidth=0.8)
            continue
        x, line, lower, upper = group.band
        is_bounded = np.isfinite(upper - lower)
        ax.fill_between(x, lower, upper, where=is_bounded, color=colour, alpha=0.13, linewidth=0)
        if not is_bounded.all():
            unbounded = "Where there is no band, it is unbounded."
        lines += ax.plot(x, line, color=colour)
    if len(lines) > 1:
        ax.legend(lines, [f" {shortened(group.name)}" for group in panel.groups], frameon=False, fontsize=8)
    ax.set(xlabel=shortened(panel.x_label), ylabel=shortened(panel.y_label))
    shown = (
        f"The PGLS line and its {100 * level:g}% band." if lines else "Points on the line are fitted exactly."
    )
    add_caption(ax, panel.title or shown, unbounded, _thinning(total))


def plot_diagnostics(
    whitened: pd.DataFrame, expected: Floats, errors: pd.DataFrame, outliers: pd.DataFrame
) -> Figure:
    """Whitened residuals against the normal and against whitened fitted values; then each species' error."""
    figure = new_figure(10.5, 3.6)
    normal, spread, species = figure.subplots(1, 3)
    ordered = np.sort(whitened["residual"].to_numpy())
    # Thinning by expected value keeps the tails, which matter most.
    shown = np.unique(np.round(expected * MOST_POINTS / 10), return_index=True)[1]
    _scatter(normal, expected[shown], ordered[shown])
    normal.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)
    normal.set(xlabel="Normal quantile", ylabel="Whitened residual")
    add_caption(normal, "If residuals are normal, they follow the line.")
    # The first row is the overall level, whose fitted value would dwarf the contrasts.
    _scatter(spread, *whitened.iloc[1:].to_numpy().T)
    spread.axhline(0, color=MUTED, linewidth=0.8)
    spread.set(xlabel="Whitened fitted value", ylabel="Whitened residual")
    add_caption(spread, "The spread should be even.", _thinning(len(whitened) - 1))
    _draw_errors(species, errors, outliers)
    return figure


def _draw_errors(ax: Axes, table: pd.DataFrame, outliers: pd.DataFrame) -> None:
    _scatter(ax, table["predicted"].to_numpy(), table["studentised"].to_numpy())
    ax.axhline(0, color=MUTED, linewidth=0.8)
    middle = (table["predicted"].min() + table["predicted"].max()) / 2
    for name, row in outliers.head(MOST_NAMES).iterrows():
        point, side = (row["predicted"], row["studentised"]), -1 if row["predicted"] > middle else 1
        ax.plot(*point, "o", color=PALETTE[1], markersize=4)
        place: dict[str, Any] = {
            "xytext": (4 * side, 0),
            "textcoords": "offset points",
            "ha": "left" if side > 0 else "right",
        }
        ax.annotate(shortened(name, 28), point, va="center", fontsize=7, color=INK, **place)
    ax.set(xlabel="Prediction from all other rows", ylabel="Studentised error")
    named = (
        f"The worst {MOST_NAMES} of {len(outliers):,} outliers" if len(outliers) > MOST_NAMES else "Outliers"
    )
    add_caption(
        ax, f"{named} are named." if len(outliers) else "There are no outliers.", _thinning(len(table))
    )


def _scatter(ax: Axes, x: Floats, y: Floats, colour: Any = PALETTE[0], total: int = 0) -> None:
    total = total or len(x)
    step, size = -(-total // MOST_POINTS), 4 if total <= 500 else 1.5
    ax.plot(
        x[::step],
        y[::step],
        "o",
        color=colour,
        markersize=size,
        markeredgewidth=0,
        alpha=0.7,
        rasterized=total > 2000,
    )


def _thinning(count: int) -> str:
    return f"One point in {-(-count // MOST_POINTS):,} is drawn." if count > MOST_POINTS else ""
