"""The models of a continuous trait. Each owns its parameter, that parameter's range, and its branches."""

import math
from dataclasses import dataclass

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, require_choice
from cladence.engine.axis import Axis, make_axis
from cladence.models import process
from cladence.tree import Tree

# exp(this) and its square are far from overflow.
MAX_EXPONENT = 300.0
PAGEL = "Pagel, M. (1999). Inferring the historical patterns of biological evolution. Nature 401: 877-884."

Range = tuple[float, float]


@dataclass(frozen=True)
class Model:
    """Brownian motion, or that with one parameter of the process freed.

    Attributes:
        slot: The parameter's place in the process; Brownian motion's is a share that stays at 1.
        usual: Where the parameter is searched unless the user says otherwise.
        widest: The range in which the covariance exists and can be computed.
        reference: The work that a methods paragraph cites.
    """

    name: str
    description: str
    parameter: str | None = None
    symbol: str = ""
    slot: int = process.SHARED
    usual: Range = 1.0, 1.0
    widest: Range = 1.0, 1.0
    stationary: bool = False
    reference: str = ""

    @property
    def brownian_value(self) -> float:
        """The parameter at which the model is Brownian motion."""
        return float(process.brownian_process()[self.slot])

    @property
    def absorbs_noise(self) -> bool:
        """Whether the parameter gives tips a variance of their own, as noise does."""
        return self.parameter is not None and self.slot == process.SHARED

    @property
    def has_pull(self) -> bool:
        return self.slot == process.PULL

    def process_at(self, value: float) -> Floats:
        numbers = process.brownian_process()
        numbers[self.slot], numbers[process.STATIONARY] = value, self.stationary
        return numbers

    def branches(self, tree: Tree, value: float) -> tuple[Floats, Floats]:
        """For each node, the share of its parent's value that it keeps, and the variance that it adds."""
        numbers, variance = self.process_at(value), np.empty(tree.n_nodes)
        lengths, depths = tree.lengths.copy(), tree.depths.copy()
        process.fill_variances(numbers, lengths, depths, depths * tree.is_tip, tree.height, variance)
        variance[0] = process.root_variance(numbers)
        return np.exp(-numbers[process.PULL] * lengths), variance

    def default_bounds(self, tree: Tree) -> Range:
        return self.usual

    def limits(self, tree: Tree) -> Range:
        return self.widest

    def require_within(self, bounds: Range, tree: Tree) -> None:
        (low, high), (least, most) = bounds, self.limits(tree)
        if low < least or high > most * (1 + 1e-12):
            raise InputError(
                f"On this tree {self.parameter} must lie between {least:.6g} and {most:.8g}, "
                f"not at {low if low < least else high:g}."
            )

    def axis(self, low: float, high: float, tree: Tree, step: float) -> Axis:
        """The scale on which the likelihood's features are about `step` wide."""
        width = (high - low) or 1.0
        return make_axis(low, high, width, width, step / 10)


class Lambda(Model):
    def limits(self, tree: Tree) -> Range:
        nearest = float((tree.depths[tree.parent[tree.tips]] / tree.depths[tree.tips]).max())
        return 0.0, 1 / nearest if nearest else math.inf

    def axis(self, low: float, high: float, tree: Tree, step: float) -> Axis:
        spare = self.limits(tree)[1] - high
        return make_axis(low, high, min(2 / tree.n_tips, 0.2), min(max(spare, 1e-9), 1), step)


class Delta(Model):
    def axis(self, low: float, high: float, tree: Tree, step: float) -> Axis:
        return make_axis(low, high, low + 0.002, 10 * high, step / 2)


class EarlyBurst(Model):
    def default_bounds(self, tree: Tree) -> Range:
        return max(-3 / _mean_depth(tree), self.limits(tree)[0]), 0.0

    def limits(self, tree: Tree) -> Range:
        return -MAX_EXPONENT / tree.height, MAX_EXPONENT / tree.height


class RateTrend(Model):
    def default_bounds(self, tree: Tree) -> Range:
        return -1 / tree.height, 1e4 / tree.height

    def limits(self, tree: Tree) -> Range:
        return -1 / tree.height, math.inf

    def axis(self, low: float, high: float, tree: Tree, step: float) -> Axis:
        return make_axis(low, high, 0.01 / tree.height, 10 * abs(high) + 1 / tree.height, step / 2)


class OrnsteinUhlenbeck(Model):
    def default_bounds(self, tree: Tree) -> Range:
        depth = _mean_depth(tree)
        return 1e-7 / depth if self.stationary else 0.0, min(50 / depth, self.limits(tree)[1])

    def limits(self, tree: Tree) -> Range:
        return 1e-12 / tree.height if self.stationary else 0.0, MAX_EXPONENT / tree.height

    def axis(self, low: float, high: float, tree: Tree, step: float) -> Axis:
        return make_axis(low, high, low + 0.02 / tree.height, 10 * high + 1 / tree.height, step / 2)


def _mean_depth(tree: Tree) -> float:
    return float(tree.depths[tree.tips].mean())


MODELS = {
    model.name: model
    for model in (
        Model("BM", "Brownian motion"),
        Lambda("lambda", "Pagel's λ", "lambda", "λ", process.SHARED, (0.0, 1.0), reference=PAGEL),
        Model("kappa", "Pagel's κ", "kappa", "κ", process.LENGTH_POWER, (0.0, 1.0), (0, 10), reference=PAGEL),
        Delta(
            "delta", "Pagel's δ", "delta", "δ", process.DEPTH_POWER, (1e-5, 3), (1e-8, 100), reference=PAGEL
        ),
        EarlyBurst("EB", "early burst", "rate", "a", process.GROWTH),
        OrnsteinUhlenbeck("OUfixedRoot", "Ornstein-Uhlenbeck with a fixed root", "alpha", "α", process.PULL),
        OrnsteinUhlenbeck(
            "OUrandomRoot",
            "Ornstein-Uhlenbeck with a random root",
            "alpha",
            "α",
            process.PULL,
            stationary=True,
        ),
    )
}
# Only `trait_model` fits this one.
RATE_TREND = RateTrend("rate_trend", "a linear trend in the rate", "slope", "b", process.SLOPE)
SYNONYMS = {"brownian": "BM", "ou": "OUfixedRoot"}


def find_model(name: str) -> Model:
    """The model that a user named."""
    require_choice("model", name := SYNONYMS.get(name, name), MODELS)
    return MODELS[name]
