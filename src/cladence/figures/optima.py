"""Regimes on a tree, beside the species' values and their optima."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cladence.figures.branches import MOST_TIPS, THINNED_TIPS
from cladence.figures.colours import colouring
from cladence.figures.layout import lay_out
from cladence.figures.style import INK, add_caption, new_figure
from cladence.figures.tree import MOST_NAMES, plot_tree, tree_size
from cladence.tree import Tree


def plot_regimes(
    tree: Tree,
    regimes: pd.Series | None,
    values: pd.Series,
    optima: pd.Series | None,
    marks: Mapping[str, str],
) -> Figure:
    """`regimes` and `optima` follow the nodes, and `values` the tips."""
    figure = new_figure(9.5, tree_size(tree.n_tips, "rectangular")[1])
    of_tree, ax = figure.subplots(1, 2, width_ratios=(5, 3))
    plot_tree(tree, regimes, marks=marks, ax=of_tree)
    plan = lay_out(tree, most_tips=MOST_TIPS, thinned_tips=THINNED_TIPS, keep=list(map(tree.node, marks)))
    tips, rows = plan.nodes[plan.tips], plan.rows[plan.tips]
    colours = np.full(len(tips), INK)
    if regimes is not None:
        found = colouring(regimes.iloc[1:], "auto")
        colours = np.array(found.colours)[found.codes[tips - 1]]
    size = 14 if len(tips) <= MOST_NAMES else 3
    ax.scatter(values.to_numpy()[np.searchsorted(tree.tips, tips)], rows, s=size, c=colours, linewidths=0)
    if optima is not None:
        ax.vlines(optima.to_numpy()[tips], rows - 0.5, rows + 0.5, colors=colours, linewidth=1.2)
    ax.set(ylim=of_tree.get_ylim(), yticks=[], xlabel=str(values.name))
    ax.spines[["left", "top", "right"]].set_visible(False)
    add_caption(
        ax, "Points are species, and lines their optima." if optima is not None else "Points are species."
    )
    return figure
