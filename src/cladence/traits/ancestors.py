"""Ancestral states under Brownian motion with noise at the tips."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import require_level
from cladence.data.matching import match_trait, trait_name
from cladence.engine.scalar import smooth
from cladence.figures import Figure
from cladence.inference.distributions import t_quantile
from cladence.inference.findings import BranchEstimate, BranchScale, Estimate, Finding
from cladence.inference.profiles import profile_limit
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_rate, sentences
from cladence.speed.trait import Noise, ScaledTrait, scale_trait
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

# The data allow any amount of noise that raises the deviance by less than this.
ALLOWED_DEVIANCE = 3.84
LEAST_LOG_SHARE = -30.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AncestralStates(Result):
    """The estimated trait value at each internal node.

    Attributes:
        tree: The tree of the species used, from the root of the tree that was given.
        sigma2: The Brownian variance per unit of branch length, by REML; NaN if noise explains everything.
        noise: The variance of the noise in a tip's value (the mean, if it was given per species).
        node_means: The estimate at every node of `tree`, tips included.
        node_variances: Its variance.
    """

    title = "Ancestral states"
    table_name = "ancestors"
    figure_name = "ancestors"
    tree: Tree
    trait: str
    sigma2: float
    noise: float
    noise_known: bool
    node_means: Floats
    node_variances: Floats

    @property
    def states(self) -> pd.Series:
        return pd.Series(self.node_means, self.tree.node_index, name="state")[~self.tree.is_tip]

    @property
    def variances(self) -> pd.Series:
        return pd.Series(self.node_variances, self.tree.node_index, name="variance")[~self.tree.is_tip]

    def _columns(self, nodes: Any) -> dict[str, Any]:
        state, se = self.node_means[nodes], np.sqrt(self.node_variances[nodes])
        half = t_quantile(self.level, self.tree.n_tips - 1) * se
        return {"state": state, "se": se, "lower": state - half, "upper": state + half}

    def to_frame(self) -> pd.DataFrame:
        return self.branch_table()[1][~self.tree.is_tip]

    def branch_table(self) -> tuple[Tree, pd.DataFrame]:
        return self.tree, pd.DataFrame(self._columns(slice(None)), self.tree.node_index)

    def branch_scales(self) -> dict[str, BranchScale]:
        return {"state": BranchScale(f"Estimated {self.trait}")}

    def branch_estimates(self) -> list[BranchEstimate]:
        table = self.branch_table()[1]
        return [BranchEstimate("state", table["state"], table["se"])]

    def subject(self) -> str:
        return self.trait

    def findings(self) -> list[Finding]:
        noise = "Tip noise was estimated by REML, and the intervals also allow for the least that would fit."
        if self.noise_known:
            noise = f"The variance of tip noise was taken as known (mean {format_number(self.noise)})."
        states = [self._state("root", "the root", 0)]
        if self.tree.n_children[0] == 1:
            first_split = int(np.argmax(self.tree.n_children > 1))
            states.append(self._state("common_ancestor", "the species' common ancestor", first_split))
        return [
            *states,
            Estimate("sigma2", "The Brownian rate σ²", self.sigma2, method=states[0].method),
            Estimate("noise", "The variance of tip noise", self.noise, method=noise),
        ]

    def _state(self, name: str, place: str, node: int) -> Estimate:
        state, _, lower, upper = map(float, self._columns(node).values())
        method = (
            f"Ancestral states of {self.trait} are generalised least-squares estimates under Brownian "
            f"motion, with t intervals on {self.tree.n_tips - 1:,} degrees of freedom that allow for the "
            "unknown root and rate."
        )
        return Estimate(name, f"The value at {place}", state, (lower, upper), method=method, headline=True)

    def summary(self) -> str:
        root, *split = (each.text(self.level) for each in self.findings() if each.headline)
        one_side = "The species used all lie on one side of the root; at their common ancestor it was"
        return sentences(
            f"Under Brownian motion, {self.trait} at the root was {root}.",
            *(f"{one_side} {state}." for state in split),
            f"The states of all {self.tree.n_nodes - self.tree.n_tips:,} ancestors assume one rate and no "
            f"trend. σ² is {format_rate(self.sigma2)}, and the variance of tip noise is "
            f"{format_number(self.noise)} ({'given' if self.noise_known else 'estimated'}).",
        )

    def facts(self) -> dict[str, Any]:
        return self._attributes("trait sigma2 noise level") | {"root": self._columns(0)}

    def plot(self) -> Figure:
        """The tree, coloured by the trait."""
        from cladence.figures.tree import plot_tree

        return plot_tree(self.tree, pd.Series(self.node_means, self.tree.node_index), label=self.trait)


def ancestral_states(
    tree: Tree, y: pd.Series, *, noise: Noise = None, level: float = 0.95
) -> AncestralStates:
    """Estimate a trait at every ancestor under Brownian motion, with intervals.

    Args:
        tree: The phylogeny. Its root stays the root, whichever species lack a value.
        y: The trait, indexed by species.
        noise: The variance of the error in a species' value: a number, or a Series of squared standard
            errors. By default one variance is estimated; 0 gives phytools' ``fastAnc``.
        level: The coverage of the intervals.

    Returns: `states` and `variances` by node, and their intervals in `to_frame()`.
    Unsuitable: For a trait with a trend: the estimates never leave the range of the tips.
    Example:
        >>> round(float(cladence.ancestral_states(tree, traits["log_skull_length"]).states.iloc[0]), 1)
        4.2
    """
    require_level(level)
    given = as_tree(tree)
    matching, values = match_trait(given, y)
    trait = scale_trait(matching.rooted_as(given), values, noise)
    best = _reconstruct(trait)
    variances = best.variances
    if trait.constant_fit[1]:
        # Noise and rate trade against each other, and too low a rate would make every interval too narrow.
        other = _reconstruct(trait, _least_noise(trait, best.deviance))
        variances = np.maximum(variances, other.variances + (other.means - best.means) ** 2)
    return AncestralStates(
        matching=matching,
        tree=trait.tree,
        trait=trait_name(y),
        sigma2=math.nan if math.isnan(trait.constant_rate) else best.rate * trait.rate_unit,
        noise=trait.noise_variance(trait.constant_fit[1]),
        noise_known=trait.noise_known,
        level=level,
        node_means=values.mean() + math.sqrt(trait.variance) * best.means,
        node_variances=trait.variance * variances,
    )


class _Reconstruction(NamedTuple):
    """In the standard units of `ScaledTrait`."""

    means: Floats
    variances: Floats
    rate: float
    deviance: float


def _reconstruct(trait: ScaledTrait, log_share: float = 0.0) -> _Reconstruction:
    """The states, with a share of the estimated ratio of noise to rate."""
    tree, (rate, extra_noise) = trait.tree, trait.constant_fit
    is_exact = not trait.noise_variance(extra_noise)
    noise = np.zeros(tree.n_tips) if is_exact else trait.least_noise + math.exp(log_share) * extra_noise
    up, down = smooth(tree.parent, trait.lengths, tree.tips, trait.values, noise / rate)
    if is_exact or extra_noise:
        rate = float((up.contrasts**2).mean())
    deviance = up.log_det + (tree.n_tips - 1) * math.log(rate)
    return _Reconstruction(down.mean[:, 0], rate * down.spread, rate, deviance)


def _least_noise(trait: ScaledTrait, deviance: float) -> float:
    """The lower profile-likelihood limit of the noise, as a log share of its estimate."""

    def statistic(log_share: float) -> float:
        return _reconstruct(trait, log_share).deviance - deviance

    return profile_limit(statistic, 0.0, LEAST_LOG_SHARE, ALLOWED_DEVIANCE, step=-LEAST_LOG_SHARE)
