"""Repeating an analysis of rates on the log scale. Without a log, large species pass for fast ones."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.data.diagnosis import needs_log
from cladence.inference.findings import Finding, Test
from cladence.inference.result import Result
from cladence.speed.trait import Noise, known_noise
from cladence.tree import Tree

MOST_JUDGED = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScaleDependent(Result):
    """A result whose verdict can be an artefact of the trait's scale.

    Attributes:
        n_traits, dimensions: How many traits were taken as one, and how many independent ones they amount to.
        on_log_scale: The same analysis of the logarithm, if that fits decisively better.
    """

    trait: str
    n_traits: int = 1
    dimensions: float = 1.0
    on_log_scale: Self | None = None

    @abstractmethod
    def brief_verdict(self) -> str:
        """The answer, as a clause."""

    def subject(self) -> str:
        return self.trait

    @property
    def _opening_name(self) -> str:
        return self.trait if self.n_traits == 1 else self.trait.replace("the", "The", 1)

    def joint_facts(self) -> dict[str, Any]:
        return {} if self.n_traits == 1 else self._attributes("n_traits dimensions")

    def joint_line(self) -> list[str]:
        line = (
            f"A rate is the mean over the {self.n_traits:,} traits, which amount to "
            f"{self.dimensions:.3g} independent ones."
        )
        return [] if self.n_traits == 1 else [line]

    def joint_method(self) -> str:
        method = (
            "The traits were taken as one, by the squared length of each change, and the likelihood was "
            "weighted by the number of independent traits that they amounted to, (tr R)² / tr R² for their "
            "evolutionary covariance R."
        )
        return "" if self.n_traits == 1 else method

    def preface(self) -> str:
        advice = "fits decisively better on the log scale, so analyse its logarithm (--log)."
        return "" if self.on_log_scale is None else f"{self._opening_name} {advice}"

    def log_tests(self) -> list[Finding]:
        """The tests on the log scale, if any, which go before a result's own findings."""
        return [
            replace(
                test,
                name=f"on the log scale, {test.name}",
                label=f"On the log scale, {test.label[0].lower()}{test.label[1:]}",
                method=self.log_methods(),
            )
            for test in (self.on_log_scale.findings() if self.on_log_scale else [])
            if isinstance(test, Test)
        ]

    def with_log_verdict(self, summary: str) -> str:
        if self.on_log_scale is None:
            return summary
        return (
            f"{self._opening_name} fits decisively better on the log scale, where "
            f"{self.on_log_scale.brief_verdict()}. Analyse its logarithm (--log): what follows is for the "
            f"values as given, in which large values pass for fast change.\n{summary}"
        )

    def log_methods(self) -> str:
        if self.on_log_scale is None:
            return ""
        return (
            f"By a comparison of likelihoods, with the Jacobian, {self.trait} fitted decisively better "
            "on the log scale, so we ran the analysis on both scales."
        )


Found = TypeVar("Found", bound=ScaleDependent)


def on_both_scales(
    analyse: Callable[[str, Floats, Noise], Found], tree: Tree, name: str, values: Floats, noise: Noise = None
) -> Found:
    """`analyse(name, values, noise)`, with that of the logarithm attached if the trait needs one."""
    found = analyse(name, values, noise)
    if not _needs_log(tree, values.reshape(tree.n_tips, -1)):
        return found
    # An error's variance on the log scale is about its variance over the squared value.
    shrinking = (values**-2.0).reshape(tree.n_tips, -1).mean(axis=1)
    log_noise = None if noise is None else pd.Series(known_noise(tree, noise) * shrinking, tree.tip_index)
    log_name = f"log({name})" if values.ndim == 1 else f"{name}, logged"
    return replace(found, on_log_scale=analyse(log_name, np.log(values), log_noise))


def _needs_log(tree: Tree, values: Floats) -> bool:
    """Of several traits, those with most of the variance must need one, and all must allow it."""
    if not values.min() > 0:
        return False
    weights = values.var(axis=0)
    judged = np.argsort(-weights)[:MOST_JUDGED]
    return bool(2 * weights[judged] @ needs_log(tree, values[:, judged]) > weights[judged].sum())
