"""What a trait's values say about how it can be analysed. `check` and the analyses both ask here."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.errors import InputError, listed
from cladence.engine.scalar import observe, upward
from cladence.tree import Tree, walks

# The square of a ratio of two values within this factor of 1 is still a finite number.
EXTREME = 1e60
# Whole numbers look like codes when there are at most this many, and species share them.
MOST_CODES = 7
# Uneven rates favour one scale by chance, and the more so in large trees; see validation/studies/scale.py.
DECISIVE_GAIN, DECISIVE_GAIN_PER_SPECIES = 5.0, 0.1
# Over a narrower range than this, the logarithm is all but a straight line.
LEAST_LOG_RANGE = 1.5
NOISE_RATIOS, STUDENT_FREEDOM, SCALE_STEPS = np.exp(np.arange(-12.0, 5.0, 2.0)), 4.0, 8
# Close relatives lie within this share of the tree's height of their ancestor. They differ too much if
# their squared contrast is this many times that of the others.
CLOSE, TOO_DIFFERENT = 0.001, 30.0

Relatives = tuple[tuple[str, ...], ...]


def is_computable(low: ArrayLike, high: ArrayLike) -> Bools:
    """Whether traits with these least and greatest values can be squared and compared."""
    size = np.maximum(np.abs(low), np.abs(high))
    return np.asarray(~((size >= EXTREME) | ((size > 0) & (size <= 1 / EXTREME))))


def too_extreme(name: str) -> InputError:
    return InputError(f"The values of {name} are too large or too small to compute with. Change its units.")


def require_computable_lengths(tree: Tree) -> None:
    if not is_computable(0.0, tree.height):
        raise too_extreme("branch length")


class Discreteness(NamedTuple):
    """Why a column of numbers may not be a continuous trait."""

    is_binary: bool
    sentence: str


def discreteness(name: str, values: Floats) -> Discreteness | None:
    """Whether a trait has two values or looks like codes. NaN is a missing value."""
    seen = values[~np.isnan(values)]
    if len(set(seen[: MOST_CODES + 1].tolist())) > MOST_CODES:
        return None
    levels = np.unique(seen)
    if len(levels) == 2 < len(seen):
        sentence = (
            f"{name} has only two values, {levels[0]:g} and {levels[1]:g}, so it cannot be fitted as a "
            "continuous trait. It needs a model of a discrete trait (cladence discrete) or phylogenetic "
            "logistic regression (cladence pglm). It can still be a predictor, or define groups."
        )
        return Discreteness(True, sentence)
    if 2 < len(levels) <= min(MOST_CODES, len(seen) // 2) and (levels == np.round(levels)).all():
        sentence = (
            f"{name} has only the whole numbers {listed([f'{level:g}' for level in levels])}. As a trait it "
            "is taken as a continuous measurement, which means nothing if these are codes for categories."
        )
        return Discreteness(False, sentence)
    return None


def needs_log(tree: Tree, values: Floats) -> Bools:
    """Which columns of tip values fit decisively better on the log scale. NaN is a missing value."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    needs = (low > 0) & (high / LEAST_LOG_RANGE >= low) & is_computable(low, high) & (tree.height > 0)
    by_species = defaultdict(list)
    for column in np.flatnonzero(needs):
        by_species[np.isnan(values[:, column]).tobytes()].append(column)
    for columns in by_species.values():
        seen = ~np.isnan(values[:, columns[0]])
        gains = log_scale_gain(tree, tree.tips[seen], values[np.ix_(seen, columns)])
        needs[columns] = gains > max(DECISIVE_GAIN, DECISIVE_GAIN_PER_SPECIES * seen.sum())
    return np.asarray(needs)


def log_advice(name: str) -> str:
    return f"{name} looks as if it needs a log: it fits decisively better on that scale."


def log_scale_gain(tree: Tree, tips: Ints, values: Floats) -> Floats:
    """How much the log-likelihood of each column of positive values rises if its logarithm is what evolves.

    On both scales the model is Brownian motion with tip noise, and the contrasts have heavy tails, so that
    a few jumps do not decide. The Jacobian makes both likelihoods those of the values themselves.
    """
    logs = np.log(values) - np.log(values.max(axis=0))
    plain, logged = (_deviance(tree, tips, columns) for columns in (np.exp(logs), logs))
    return np.asarray((plain - logged) / 2 - (len(tips) - 1) * logs.mean(axis=0))


def _deviance(tree: Tree, tips: Ints, values: Floats) -> Floats:
    """Minus twice each column's restricted log-likelihood, less a constant, with Student's t contrasts."""
    squares, log_det = _contrasts_at_best_noise(tree, tips, np.ascontiguousarray(values))
    scale = squares.mean(axis=0)
    for _ in range(SCALE_STEPS):
        weights = 1 / (STUDENT_FREEDOM + squares / scale)
        scale = (weights * squares).sum(axis=0) / weights.sum(axis=0)
    tails = (STUDENT_FREEDOM + 1) * np.log1p(squares / (STUDENT_FREEDOM * scale)).sum(axis=0)
    return np.asarray(log_det + len(squares) * np.log(scale) + tails)


def _contrasts_at_best_noise(tree: Tree, tips: Ints, values: Floats) -> tuple[Floats, Floats]:
    """Each column's squared contrasts and their log determinant, at the ratio of noise that REML prefers."""
    lengths, least = tree.lengths / tree.height, np.full(values.shape[1], np.inf)
    best, log_det = np.empty_like(values[1:]), np.empty_like(least)
    for ratio in NOISE_RATIOS:
        mean, spread = observe(tree.n_nodes, tips, values, np.full(len(tips), ratio))
        up = upward(tree.parent, lengths, mean, spread, np.empty_like(values))
        squares = up.contrasts**2
        deviance = up.log_det + len(squares) * np.log(squares.sum(axis=0))
        better = deviance < least
        best[:, better], log_det[better], least[better] = squares[:, better], up.log_det, deviance[better]
    return best, log_det


def close_relatives(tree: Tree, values: Floats) -> Relatives:
    """Sets of nearly coincident tips whose differences outweigh all the others under Brownian motion.

    The names are in alphabetical order. NaN is a missing value.
    """
    seen = ~np.isnan(values)
    if not tree.height or not np.ptp(values[seen]):
        return ()
    is_informed, is_close = _close_to_parent(tree, seen)
    if not is_close.any():
        return ()
    means, weights = _messages(tree, seen, values)
    squares, freedom = _scatter(tree, is_close, means, weights)
    all_squares, all_freedom = _scatter(tree, is_informed, means, weights)
    distant = (freedom == 0) & (all_freedom > 0)
    # K needs three species once the sets are merged.
    if all_freedom[distant].sum() < 2:
        return ()
    typical = all_squares[distant].sum() / all_freedom[distant].sum()
    is_odd = (freedom > 0) & (squares > TOO_DIFFERENT * typical * freedom)
    if squares[is_odd].sum() <= all_squares.sum() / 2:
        return ()
    holds_odd = (freedom > 0) & (walks.clade_sums(tree.parent, is_odd.astype(float)) > 0)
    return _tips_by_parent(tree, np.flatnonzero(is_close & holds_odd[tree.parent]), seen)


def coincident_tips(tree: Tree) -> Relatives:
    """Every set of nearly coincident tips, whatever their values."""
    seen = np.ones(tree.n_tips, dtype=bool)
    close = np.flatnonzero(_close_to_parent(tree, seen)[1])
    parents = tree.parent[close]
    return _tips_by_parent(tree, close[np.bincount(parents)[parents] > 1], seen)


def describe_close(name: str, sets: Relatives) -> str:
    names = [" and ".join(species) if len(species) == 2 else listed(species, 4) for species in sets]
    shown = names[0] if len(names) == 1 else listed([f"({each})" for each in names], 5)
    return f"{shown} are almost at the same place in the tree, yet differ in {name}."


def _close_to_parent(tree: Tree, seen: Bools) -> tuple[Bools, Bools]:
    """Which nodes below the root have tips that are `seen`, and which have them close to their parent."""
    counts = tree.clade_totals(seen)
    depths = tree.clade_totals(tree.depths[tree.tips] * seen) / np.maximum(counts, 1)
    is_informed = (counts > 0) & (tree.parent >= 0)
    return is_informed, is_informed & (depths - tree.depths[tree.parent] < CLOSE * tree.height)


def _messages(tree: Tree, seen: Bools, values: Floats) -> tuple[Floats, Floats]:
    """Each clade's estimate of its parent, and the precision of that; finite even for coincident tips."""
    column = (values[seen, None] - values[seen].mean()) / np.ptp(values[seen])
    lengths = tree.lengths / tree.height
    mean, spread = observe(tree.n_nodes, tree.tips[seen], column, np.full(len(column), math.ulp(1)))
    upward(tree.parent, lengths, mean, spread, np.empty_like(column))
    return mean[:, 0], 1 / (spread + lengths)


def _scatter(tree: Tree, children: Bools, means: Floats, weights: Floats) -> tuple[Floats, Ints]:
    """At each node, the summed squared contrasts among some of its children, and their number."""
    parent, means, weights = tree.parent[children], means[children], weights[children]
    centres = np.bincount(parent, weights * means)[parent] / np.bincount(parent, weights)[parent]
    squares = np.bincount(parent, weights * (means - centres) ** 2, tree.n_nodes)
    return np.asarray(squares, dtype=float), np.maximum(np.bincount(parent, minlength=tree.n_nodes) - 1, 0)


def _tips_by_parent(tree: Tree, children: Ints, seen: Bools) -> Relatives:
    """The tips below some nodes, in a set for each outermost parent."""
    sets: defaultdict[int, list[str]] = defaultdict(list)
    covered = 0
    for child in children.tolist():
        if child >= covered:
            covered = tree.clade_ends[child]
            tips = np.arange(*np.searchsorted(tree.tips, [child, covered]))
            sets[tree.parent[child]].extend(tree.tip_index[tips[seen[tips]]])
    return tuple(sorted(tuple(sorted(species)) for species in sets.values()))
