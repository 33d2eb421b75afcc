"""Networks of species: by proximity, by splits, and at one site."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.figures.distances import MOST_NAMED
from cladence.figures.layout import evenly_spaced
from cladence.figures.style import INK, MUTED, PALETTE, add_caption, new_figure, shortened

MOST_DRAWN, MOST_AT_A_SITE = 300, 200
LAYOUT_STEPS = 200


def plot_proximity(shown: pd.DataFrame, edges: Ints, neighbours: int, caption: str = "") -> Figure:
    """Draw the species of a distance matrix, joined by pairs of its rows; closer ones by thicker lines."""
    lengths = shown.to_numpy()[*edges.T]
    lengths = lengths / (lengths.max() or 1)
    points = _spread(edges, 0.5 + lengths, len(shown))
    figure, ax = _canvas(len(shown))
    ax.add_collection(LineCollection(list(points[edges]), colors="#999999", linewidths=2.4 - 2 * lengths))
    add_caption(
        ax,
        f"Each species is joined to its {neighbours} nearest, and groups by their closest pair. "
        "Thicker lines join closer species.",
        caption,
        _draw_species(ax, points, list(shown.index)),
    )
    return figure


def plot_splits(segments: Floats, places: pd.DataFrame) -> Figure:
    """Draw a split network from its edges' ends and its species' places."""
    figure, ax = _canvas(len(places))
    ax.add_collection(LineCollection(list(segments), colors=MUTED, linewidths=0.6))
    unnamed = _draw_species(ax, places.to_numpy(), list(places.index), radial=True)
    add_caption(ax, "NeighborNet. Boxes show where the distances fit no single tree.", unnamed)
    return figure


def plot_site(letters: pd.Series, rates: Floats) -> Figure:
    """Draw one site's chain on a circle; thicker lines have higher rates."""
    if len(letters) > MOST_AT_A_SITE:
        raise InputError(f"A site's graph joins all pairs, so at most {MOST_AT_A_SITE} species are drawn.")
    group = pd.factorize(letters)[0]
    angle = 2 * np.pi * np.argsort(np.argsort(group, kind="stable")) / len(group)
    points = np.column_stack([np.sin(angle), np.cos(angle)])
    edges = np.transpose(np.triu_indices(len(group), 1))
    widths = min(3, 25 / len(group)) * rates[*edges.T] / rates.max()
    colours = np.where(group[edges[:, 0]] == group[edges[:, 1]], PALETTE[1], "#999999").tolist()
    figure, ax = _canvas(len(group))
    ax.add_collection(LineCollection(list(points[edges]), colors=colours, linewidths=widths))
    unnamed = _draw_species(ax, points, [f"{letter}: {name}" for name, letter in letters.items()])
    add_caption(
        ax, "Thicker lines have higher rates. Orange lines join species with the same letter.", unnamed
    )
    return figure


def _canvas(n_species: int) -> tuple[Figure, Axes]:
    side = float(np.clip(5.5 + 0.07 * n_species, 6, 10))
    figure = new_figure(side + 1.5, side)
    ax = figure.add_subplot()
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.1)
    ax.set_axis_off()
    return figure, ax


def _draw_species(ax: Axes, points: Floats, names: list[str], radial: bool = False) -> str:
    """Mark and name the species, outwards if `radial`; gives a sentence if only some are named."""
    ax.scatter(points[:, 0], points[:, 1], s=22, color=PALETTE[0], zorder=3)
    named = evenly_spaced(len(names), MOST_NAMED)
    centre = points.mean(axis=0)
    if radial:
        ax.margins(0.1 + 0.012 * max(len(shortened(names[row], 28)) for row in named))
    for row in named:
        across, up = points[row] - centre
        side = 1 if across >= 0 else -1
        slope = np.arctan2(side * up, abs(across)) if radial else 0.0
        ax.annotate(
            shortened(names[row], 28),
            tuple(points[row]),
            xytext=(5 * side * np.cos(slope), 5 * side * np.sin(slope)),
            rotation=np.degrees(slope),
            rotation_mode="anchor",
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8 if len(names) <= 30 else 7,
            color=INK,
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5},
        )
    return f"{len(named)} species are named." if len(named) < len(names) else ""


def _spread(edges: Ints, lengths: Floats, n_species: int) -> Floats:
    """Places whose distances match those along the network: classical scaling, then stress majorisation."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    # Before 1.15, SciPy's graph routines take only 32-bit indices.
    graph = csr_array((lengths, tuple(edges.T.astype(np.int32))), shape=(n_species, n_species))
    target = shortest_path(graph, directed=False)
    centring = np.eye(n_species) - 1 / n_species
    values, vectors = np.linalg.eigh(-centring @ target**2 @ centring / 2)
    points = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    # Species that start in one place would never part.
    points += np.random.default_rng(0).normal(scale=0.05, size=points.shape)
    weight = np.divide(1, target**2, out=np.zeros_like(target), where=target > 0)
    solver = np.linalg.pinv(np.diag(weight.sum(axis=1)) - weight, hermitian=True)
    for _ in range(LAYOUT_STEPS):
        apart = np.hypot(*(axis[:, None] - axis for axis in points.T))
        ratio = weight * target / np.maximum(apart, 1e-9)
        points = solver @ (ratio.sum(axis=1)[:, None] * points - ratio @ points)
    return points
