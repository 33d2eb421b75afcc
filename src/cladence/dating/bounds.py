"""Calibrations: the least and greatest age of each node, and their part in the fit."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed, note
from cladence.data.names import TipFinder, near_misses
from cladence.tree import Tree, walks

Age = float | tuple[float | None, float | None]
"""A fixed age, or a minimum and a maximum of which either may be None."""

FIXED_PRECISION = 1e9
# The share of each update that is taken. Whole ones oscillate when calibrations bear on each other.
DAMPING = 0.7


class Calibration(NamedTuple):
    """Limits on the age of some species' common ancestor, or of a labelled node; without names, the root."""

    names: tuple[str, ...]
    minimum: float
    maximum: float

    @property
    def clade(self) -> str:
        return " + ".join(self.names) or "the root"

    def __str__(self) -> str:
        if self.minimum == self.maximum:
            return f"{self.clade} ({self.minimum:g})"
        limits = [f"at least {self.minimum:g}"] * (self.minimum > 0)
        return (
            f"{self.clade} ({', '.join(limits + [f'at most {self.maximum:g}'] * (self.maximum < math.inf))})"
        )


Calibrations = Mapping[Any, Age] | Iterable[Calibration]


def calibration(names: Sequence[str], age: Any) -> Calibration:
    """A calibration from an `Age`, checked."""
    clade = Calibration(tuple(map(str, names)), 0, 0).clade
    limits = list(age) if isinstance(age, tuple | list | np.ndarray) else [age, age]
    if len(limits) != 2 or not all(each is None or isinstance(each, Real) for each in limits):
        raise InputError(f"The age of {clade} must be a number or (minimum, maximum), not {age!r}.")
    given = np.array(limits, dtype=float)
    minimum, maximum = np.where(np.isnan(given), [0, math.inf], given).tolist()
    if not (0 <= minimum < math.inf and maximum > 0):
        raise InputError(f"The age of {clade} must be a positive time before the present.")
    if minimum > maximum:
        raise InputError(f"The minimum age of {clade}, {minimum:g}, is above its maximum, {maximum:g}.")
    if (minimum, maximum) == (0, math.inf):
        raise InputError(f"The calibration of {clade} has neither a minimum nor a maximum.")
    return Calibration(tuple(map(str, names)), minimum, maximum)


def listed_calibrations(root_age: Age | None, calibrations: Calibrations | None) -> list[Calibration]:
    found = [] if root_age is None else [calibration((), root_age)]
    if isinstance(calibrations, Mapping):
        return found + [
            calibration([key] if isinstance(key, str) else key, age) for key, age in calibrations.items()
        ]
    found += [] if calibrations is None else calibrations
    if not all(isinstance(each, Calibration) for each in found):
        raise InputError("Give calibrations as a dict, such as {('Homo', 'Pan'): (6.5, 10)}.")
    return found


def find_nodes(tree: Tree, calibrations: Sequence[Calibration]) -> Ints:
    """The node that each calibration is about."""
    finder = TipFinder(tree)
    return np.array([_node(tree, finder, each) if each.names else 0 for each in calibrations], dtype=np.int64)


def _node(tree: Tree, finder: TipFinder, given: Calibration) -> int:
    names = list(given.names) if len(given.names) > 1 else tree.names_in(given.names[0])
    found = finder.locate(names)
    note(*finder.remarks(names, found))
    if len(names) == 1 and found[0] < 0 and names[0] in tree.node_index:
        return tree.node(names)
    if unknown := [name for name, tip in zip(names, found, strict=True) if tip < 0]:
        close = listed(near_misses(unknown, tree.tip_names).values())
        hint = f" Did you mean {close}?" if close else ""
        raise InputError(f"The calibration of {given} names {listed(unknown)}, which the tree lacks.{hint}")
    first, last = tree.tips[[found.min(), found.max()]]
    if first == last:
        raise InputError(
            f"The calibration of {given} names one species. Name two whose common ancestor is meant; a "
            "tip's own age goes in tip_ages (--tip-ages)."
        )
    return int(np.flatnonzero(tree.clade_ends[: first + 1] > last)[-1])


class Bounds(NamedTuple):
    """Limits on ages, counted from the youngest tip.

    Attributes:
        tips: For each node, the age of the oldest tip in its clade.
        nodes, minima, maxima: The calibrated nodes, each once, with their own limits.
        floors, ceilings: For each node, the limits that follow from all the others too.
    """

    tips: Floats
    nodes: Ints
    minima: Floats
    maxima: Floats
    floors: Floats
    ceilings: Floats


def make_bounds(tree: Tree, tip_ages: Floats, calibrations: Sequence[Calibration], nodes: Ints) -> Bounds:
    """The bounds, or a refusal that names two ages which conflict. `tip_ages` follows the tips' order."""
    at_tips, maxima = np.zeros(tree.n_nodes), np.full(tree.n_nodes, np.inf)
    at_tips[tree.tips] = tip_ages
    minima = at_tips.copy()
    np.maximum.at(minima, nodes, [each.minimum for each in calibrations])
    np.minimum.at(maxima, nodes, [each.maximum for each in calibrations])
    floors, ceilings = walks.clade_maxima(tree.parent, minima), -walks.path_maxima(tree.parent, -maxima)
    # Branches must have a length, so a minimum may equal only the node's own maximum.
    clashes = (minima > maxima) | np.r_[False, minima[1:] >= ceilings[tree.parent[1:]]]
    if clashes.any():
        raise _conflict(tree, int(clashes.argmax()), minima, calibrations, nodes)
    youngest, each = tip_ages.min(), np.unique(nodes)
    oldest_tips = walks.clade_maxima(tree.parent, at_tips)
    own = np.maximum(minima, oldest_tips)[each] - youngest, maxima[each] - youngest
    return Bounds(oldest_tips - youngest, each, *own, floors - youngest, ceilings - youngest)


def _conflict(
    tree: Tree, node: int, minima: Floats, calibrations: Sequence[Calibration], nodes: Ints
) -> InputError:
    placed, age = list(zip(calibrations, nodes.tolist(), strict=True)), minima[node]
    above = [
        (each.maximum, at, each)
        for each, at in placed
        if at <= node < tree.clade_ends[at] and (at < node or each.maximum < age)
    ]
    _, at, capped = min(above)
    if tree.is_tip[node]:
        return InputError(f"The tip {tree.labels[node]} ({age:g}) is too old to descend from {capped}.")
    older = next(each for each, where in placed if where == node and each.minimum == age)
    relation = "they are the same node" if at == node else "the first descends from the second, so is younger"
    return InputError(f"The calibrations of {older} and {capped} conflict: in this tree, {relation}.")


class Constraints:
    """A normal stand-in for each calibration, found by expectation propagation (Minka 2001).

    It gives the age the mean and variance that it has when the other evidence is cut off at its limits.
    """

    def __init__(self, bounds: Bounds, ages: Floats) -> None:
        self._low, self._high = bounds.minima, bounds.maxima
        self._open = self._low < self._high
        centres = np.where(np.isfinite(self._high), (self._low + self._high) / 2, ages[bounds.nodes])
        spread = np.maximum(
            np.minimum(self._high - self._low, 3 * centres) ** 2 / 12, centres**2 / FIXED_PRECISION
        )
        self.precisions = 1 / spread
        self.weighted_means = np.maximum(centres, self._low) / spread

    def update(self, means: Floats, variances: Floats) -> float:
        """Learn from the nodes' present fit, and return the largest change of a mean, in deviations."""
        chosen = self._open
        means, variances, own = means[chosen], variances[chosen], self.precisions[chosen]
        # With one calibration nothing else sets the scale, and the rest has no precision at all.
        rest = np.maximum(1 / variances - own, 1e-2 / means**2)
        centres = means + (own * means - self.weighted_means[chosen]) / rest
        mean, variance = truncated_normal(centres, rest**-0.5, self._low[chosen], self._high[chosen])
        variance = np.maximum(variance, mean**2 / FIXED_PRECISION)
        self.precisions[chosen] += DAMPING * (1 / variance - rest - own)
        self.weighted_means[chosen] += DAMPING * (
            mean / variance - centres * rest - self.weighted_means[chosen]
        )
        self.precisions = np.maximum(self.precisions, 0)
        return float(np.max(np.abs(mean - means) / np.sqrt(variances), initial=0))


def truncated_normal(mean: Floats, sd: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of normal variables between limits, which may be far out in a tail."""
    a, b = (low - mean) / sd, (high - mean) / sd
    side = np.where(a > -b, -1.0, 1.0)
    a, b = np.minimum(side * a, side * b), np.minimum(np.maximum(side * a, side * b), 40)
    # So far out the shape is exponential, and digits would be lost: only the distance is kept.
    shift = np.minimum(b + 100, 0)
    a, b = np.maximum(a, np.minimum(b, 0) - 40) - shift, b - shift
    log_mass = log_ndtr(b) + np.log(-np.expm1(log_ndtr(a) - log_ndtr(b)))
    at_a, at_b = (np.exp(-x * x / 2 - log_mass) / math.sqrt(2 * math.pi) for x in (a, b))
    offset = at_a - at_b
    variance = np.clip(1 + a * at_a - b * at_b - offset**2, 0, np.minimum(1, (b - a) ** 2 / 12))
    return mean + side * sd * (offset + shift), sd**2 * variance
