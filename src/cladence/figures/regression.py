"""A regression's fit and its diagnostics."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cladence.base.arrays import Floats
from cladence.figures.shapes import Levels, Panel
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
    top = max(group.y.max() for group in panel.groups)
    # Each group's zeros and ones get a row of their own, or the last group would hide the others.
    step = 0.025 * all(np.isin(group.y, (0, 1)).all() for group in panel.groups)
    groups = [
        group._replace(y=group.y + step * number * np.sign(group.y - 0.5))
        for number, group in enumerate(panel.groups)
    ]
    figure, margin = plot_panels([panel._replace(groups=groups)], level), 0.05 + step * (len(groups) - 1)
    figure.axes[0].set_ylim(top * np.array([-margin, 1 + margin]))
    return figure


def plot_levels(panel: Levels, level: float, *, is_whole: bool = False) -> Figure:
    """Each group's values beside its fitted mean. Whole numbers are spread upwards too, to be told apart."""
    count, rng = len(panel.groups), np.random.default_rng(0)
    figure = new_figure(float(np.clip(1.5 + 1.1 * count, 5.5, 11)), 4.2)
    ax, total = figure.add_subplot(), sum(len(group.y) for group in panel.groups)
    spread = 0.04 if max(each.y.max() for each in panel.groups) == 1 else 0.2
    for place, group in enumerate(panel.groups):
        heights = group.y + is_whole * rng.uniform(-spread, spread, len(group.y))
        _scatter(ax, place + rng.uniform(-0.3, 0.1, len(heights)), heights, PALETTE[0], total)
        ax.plot(place + 0.25, group.mean, "D", color=INK, markersize=5)
    low, high = ax.get_ylim()
    # An interval far longer than the data would flatten them.
    limits = np.array([(each.lower, each.upper) for each in panel.groups])
    shown = limits.clip(low - (high - low) / 4, high + (high - low) / 4)
    is_cut = (shown != limits).any(axis=1)
    styles: Any = [":" if cut else "-" for cut in is_cut]
    ax.vlines(np.arange(count) + 0.25, shown[:, 0], shown[:, 1], color=INK, linewidth=1.2, linestyles=styles)
    turned: dict[str, Any] = {"rotation": 40, "ha": "right"} if count > 6 else {}
    names = [shortened(each.name, 28) for each in panel.groups]
    ax.set_xticks(range(count), names if turned else [textwrap.fill(name, 14) for name in names], **turned)
    ax.set(xlim=(-0.6, count - 0.4), xlabel=shortened(panel.x_label), ylabel=shortened(panel.y_label))
    add_caption(
        ax,
        f"Diamonds are fitted means, which allow for ancestry, with {100 * level:g}% intervals.",
        "A dotted interval runs beyond the plot." if is_cut.any() else "",
        "Points are moved a little, so that all can be seen." if is_whole else "",
        _thinning(total),
    )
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
