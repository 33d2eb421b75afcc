"""How statistics vary over trees or traits."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cladence.figures.style import PALETTE, new_figure, shortened

MOST_PANELS, PER_ROW, BINS = 9, 3, 20


def plot_spread(table: pd.DataFrame, counted: str) -> Figure:
    """Draw a histogram of each of the first columns; `counted` says what the rows are."""
    shown = table.iloc[:, :MOST_PANELS]
    n_rows, n_columns = -(-shown.shape[1] // PER_ROW), min(shown.shape[1], PER_ROW)
    figure = new_figure(1 + 2.4 * n_columns, 0.3 + 2.1 * n_rows)
    for place, (name, column) in enumerate(shown.items()):
        ax, values = figure.add_subplot(n_rows, n_columns, place + 1), column[np.isfinite(column)]
        ax.hist(values, bins=BINS, range=_range(values), color=PALETTE[0])
        ax.set_xlabel(textwrap.fill(shortened(name, 90), 32), fontsize=8)
        ax.set_ylabel(counted if place % PER_ROW == 0 else "")
        ax.xaxis.set_major_locator(MaxNLocator(3))
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


def _range(values: pd.Series) -> tuple[float, float]:
    """Values that differ only by rounding get one bar."""
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    if high - low > 1e-9 * max(abs(low), abs(high), 1e-200):
        return low, high
    margin = 0.1 * abs(low) if abs(low) > 1e-200 else 1.0
    return low - margin, high + margin
