"""The data behind the report's zoomable tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Ints
from cladence.figures.colours import MISSING, colouring
from cladence.figures.layout import in_node_order, lay_out, time_axis
from cladence.inference.clades import describe_nodes
from cladence.inference.findings import BranchScale
from cladence.report.packing import packed
from cladence.report.tables import cell_text
from cladence.tree import Tree

MOST_TIPS, THINNED_TIPS = 50_000, 10_000
MOST_COLUMNS, MOST_CELLS = 24, 400_000
PARTS = {"lower": "Lower limit", "upper": "Upper limit", "se": "Standard error", "sd": "Standard deviation"}


@dataclass(frozen=True)
class Explorer:
    """The tree packed for explorer.js, and sentences on what it leaves out."""

    payload: str
    omissions: list[str]


def explorer(
    tree: Tree, table: pd.DataFrame, scales: Mapping[str, BranchScale], keep: Sequence[str] = ()
) -> Explorer:
    """However the tree is thinned, it has the nodes whose keys are in `keep`."""
    kept = tree.node_index.get_indexer(keep)
    plan = lay_out(tree, most_tips=MOST_TIPS, thinned_tips=THINNED_TIPS, keep=kept[kept >= 0].tolist())
    shown = table.iloc[:, : int(np.clip(MOST_CELLS // len(plan.nodes), 1, MOST_COLUMNS))]
    times, axis_name = time_axis(tree, plan.depths)
    data = {
        "parent": plan.parent.tolist(),
        "time": [float(f"{time:.7g}") for time in times.tolist()],
        "row": plan.rows.round(2).tolist(),
        "name": list(map(cell_text, describe_nodes(tree, plan.nodes))),
        "length": list(map(cell_text, tree.lengths[plan.nodes].tolist())),
        "size": tree.clade_sizes[plan.nodes].tolist(),
        "tips": plan.tips.tolist(),
        "axis": axis_name,
        "missing": MISSING,
        "columns": [
            _column(in_node_order(tree, column), plan.nodes, *_scale(table, str(name), scales))
            for name, column in shown.items()
        ],
    }
    omissions = [f"{plan.caption} Only those tips can be searched for."] if plan.caption else []
    if shown.shape[1] < table.shape[1]:
        omissions.append(f"Shows the first {shown.shape[1]} of {table.shape[1]:,} values of each branch.")
    return Explorer(packed(data), omissions)


def _scale(table: pd.DataFrame, name: str, scales: Mapping[str, BranchScale]) -> tuple[BranchScale, float]:
    """A column's title and scale, and the least that the scale must span. Its limits share both."""
    stem, colon, trait = name.partition(":")
    of, _, part = stem.rpartition("_")
    estimate = of + colon + trait if of else str(table.columns[0])
    if name in scales or part not in PARTS or estimate not in table or estimate == name:
        own = scales.get(name, BranchScale(name))
        return own, _uncertainty(table, name, own)
    whole = scales.get(estimate, BranchScale(estimate))
    title = f"{PARTS[part]} of: {whole.title}"
    if part in ("se", "sd"):
        return BranchScale(title), 0.0
    return whole._replace(title=title), _uncertainty(table, estimate, whole)


def _uncertainty(table: pd.DataFrame, name: str, scale: BranchScale) -> float:
    """Half the width of a typical interval: differences smaller than that must not look like opposites."""
    prefix = "" if name == table.columns[0] and "lower" in table else f"{name}_"
    if not {f"{prefix}lower", f"{prefix}upper"} <= set(table.columns):
        return 0.0
    lower, upper = table[f"{prefix}lower"], table[f"{prefix}upper"]
    with np.errstate(divide="ignore", invalid="ignore"):
        widths = np.log(upper / lower) if scale.scale == "log" else upper - lower
    widths = widths[np.isfinite(widths)]
    return float(widths.median()) / 2 if len(widths) else 0.0


def _column(values: pd.Series, nodes: Ints, scale: BranchScale, least_span: float) -> dict[str, Any]:
    colours = colouring(values.iloc[1:], scale.scale, least_span)
    return {
        "name": cell_text(values.name),
        "title": cell_text(scale.title),
        "text": list(map(cell_text, values.iloc[nodes].tolist())),
        "code": [-1, *colours.codes[nodes[1:] - 1].tolist()],
        "colours": colours.colours,
        "groups": colours.groups,
        "limits": colours.limits and [cell_text(limit) for limit in colours.limits],
        "clipped": colours.clipped,
        "log": colours.log,
    }
