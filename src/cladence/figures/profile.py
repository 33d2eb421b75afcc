"""The profile of a parameter."""

import math

import pandas as pd
from matplotlib.figure import Figure

from cladence.figures.style import MUTED, PALETTE, add_caption, new_figure
from cladence.inference.distributions import normal_quantile
from cladence.inference.wording import format_percent


def plot_profile(
    profile: pd.Series,
    interval: tuple[float, float],
    level: float,
    *,
    label: str,
    logarithmic: bool = False,
    estimate: float | None = None,
) -> Figure:
    """Draw a likelihood-ratio statistic against the parameter's value, with the interval shaded."""
    cutoff = normal_quantile(level) ** 2
    figure = new_figure(6.0, 3.6)
    ax = figure.add_subplot()
    ax.axvspan(*interval, color=PALETTE[0], alpha=0.12, linewidth=0)
    ax.axhline(cutoff, color=MUTED, linestyle="--", linewidth=1)
    ax.plot(profile.index, profile.to_numpy(), color=PALETTE[0], marker=".")
    if estimate is not None:
        ax.axvline(estimate, color=PALETTE[1], linewidth=1)
    if logarithmic:
        ax.set_xscale("symlog", linthresh=10 ** math.ceil(math.log10(profile.index[profile.index > 0].min())))
        ax.set_xlim(left=0)
    ax.set(xlabel=label, ylabel="Likelihood-ratio statistic", ylim=(0, cutoff + 8))
    add_caption(
        ax,
        f"Values under the dashed line are not rejected. Shaded: the {format_percent(level)} interval.",
        ""
        if estimate is None
        else "The curve allows for uneven rates. The upright line is the estimate at an even rate.",
    )
    return figure
