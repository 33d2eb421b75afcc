"""Maximising the likelihood of many traits, in coordinates where its curvature is nearly even."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize

from cladence.base.arrays import Floats
from cladence.joint.cells import Cells
from cladence.joint.passes import Evaluation, Process, ScalarPasses, VectorPasses, passes_for

# Each round starts its coordinates afresh from the estimate so far.
FIRST_STEPS, STEPS, MOST_ROUNDS = 8, 40, 25
# How far a round may move the log of a standard deviation.
REACH = 3.0
# The least eigenvalue of a correlation matrix that is not taken for zero.
SINGULAR = 1e-7


def correlation_of(covariance: Floats) -> Floats:
    deviations = np.sqrt(covariance.diagonal())
    return np.asarray(covariance / np.outer(deviations, deviations)).clip(-1, 1)


def is_singular(covariance: Floats) -> bool:
    return bool(np.linalg.eigvalsh(correlation_of(covariance))[0] < SINGULAR)


class Triangular:
    """A covariance F·B·Bᵀ·Fᵀ near F·Fᵀ. The coordinates are B's lower triangle, with logs on its diagonal."""

    def __init__(self, covariance: Floats) -> None:
        self._factor, self._lower = np.linalg.cholesky(covariance), np.tril_indices(len(covariance))
        self._is_log = self._lower[0] == self._lower[1]
        self.start = np.zeros(len(self._is_log))
        self.bounds = [(-REACH, REACH) if is_log else (None, None) for is_log in self._is_log]

    def _triangle(self, x: Floats) -> Floats:
        triangle = np.zeros_like(self._factor)
        triangle[self._lower] = np.where(self._is_log, np.exp(x * self._is_log), x)
        return triangle

    def value(self, x: Floats) -> Floats:
        factor = self._factor @ self._triangle(x)
        return factor @ factor.T

    def chained(self, x: Floats, gradient: Floats) -> Floats:
        triangle = self._triangle(x)
        of_triangle = (2 * self._factor.T @ gradient @ self._factor @ triangle)[self._lower]
        return np.asarray(of_triangle * np.where(self._is_log, triangle[self._lower], 1))


class Shares:
    """Numbers from 0 to `most`, each counted in its own `steps`; a matrix has them on its diagonal."""

    def __init__(self, values: Floats, steps: Floats, most: float | None) -> None:
        self._steps, self.start = steps, values / steps
        self.bounds = [(0.0, None if most is None else most / step) for step in steps]

    def value(self, x: Floats) -> Floats:
        return np.diag(x * self._steps)

    def chained(self, x: Floats, gradient: Floats) -> Floats:
        return np.asarray(np.atleast_2d(gradient).diagonal() * self._steps)


@dataclass(frozen=True, eq=False)
class Search:
    """What is estimated besides the rates, and how.

    Attributes:
        prior: The weight of a penalty on the correlations' log determinant, which keeps them from ±1.
    """

    cells: Cells
    reml: bool
    has_noise: bool
    has_lambda: bool
    prior: float = 0.0

    @cached_property
    def passes(self) -> ScalarPasses | VectorPasses:
        return passes_for(self.cells)

    @cached_property
    def _short(self) -> float:
        """The length of a short branch to a tip, against which noise is first noticed."""
        lengths = self.cells.lengths[self.cells.tree.tips]
        return max(float(np.quantile(lengths, 0.2)), 1e-6)

    def start(self) -> Process:
        size, noise = self.cells.n_traits, 0.3 if self.cells.row_tips is not None else self._short
        return Process(np.eye(size), np.eye(size) * noise * self.has_noise, 0.9 if self.has_lambda else 1.0)

    def blocks(self, near: Process) -> dict[str, Triangular | Shares]:
        """Coordinates for each part of the process that is estimated."""
        blocks: dict[str, Triangular | Shares] = {"rate": Triangular(near.rate)}
        if self.cells.row_tips is not None:
            blocks["noise"] = Triangular(near.noise)
        elif self.has_noise:
            own, noise = self._short / np.linalg.inv(near.rate).diagonal(), near.noise.diagonal()
            blocks["noise"] = Shares(noise, 2 * (own * (1 + near.own / self._short) + noise), None)
            if len(noise) > 1:
                step = (
                    2 * (self._short + near.own + np.mean(noise / near.rate.diagonal())) / len(noise) ** 0.5
                )
                blocks["own"] = Shares(np.array([near.own]), np.array([step]), None)
        if self.has_lambda:
            step = 2 * (self._short + 1 - near.shared) / len(near.rate) ** 0.5
            blocks["shared"] = Shares(np.array([near.shared]), np.array([step]), 1.0)
        return blocks

    def evaluate(self, process: Process) -> Evaluation:
        found = self.passes.evaluate(process, self.reml)
        if not self.prior:
            return found
        penalty = -self.prior * np.linalg.slogdet(correlation_of(process.rate))[1]
        slope = self.prior * (np.diag(1 / process.rate.diagonal()) - np.linalg.inv(process.rate))
        return found._replace(
            loss=found.loss + penalty, gradient=found.gradient._replace(rate=found.gradient.rate + slope)
        )

    def maximise(
        self, near: Process | None = None, tolerance: float = 1e-8, advance: Callable[[int], Any] = abs
    ) -> Process:
        """It stops early if the rates become singular. `advance` hears of each further percent of the way."""
        process, lowest = near or self.start(), np.inf
        progress = Convergence(tolerance, advance)
        for number in range(MOST_ROUNDS):
            local = Coordinates(self, process)
            steps = FIRST_STEPS if near is None and number < 2 else STEPS
            found = local.descend(steps, tolerance, progress)
            process, gain, lowest = (
                local.process(found.x),
                lowest - found.fun * local.size,
                found.fun * local.size,
            )
            is_inside = np.abs(found.x - local.start).max() < REACH / 2
            if (found.status == 0 and is_inside) or gain < tolerance or is_singular(process.rate):
                break
        return process

    def on(self, cells: Cells) -> Search:
        return replace(self, cells=cells)


class Convergence:
    """How far a search has come. Its gains fall by a steady factor, until they reach the tolerance."""

    def __init__(self, tolerance: float, advance: Callable[[int], Any]) -> None:
        self._tolerance, self._advance = tolerance, advance
        self._loss, self._greatest, self._percent = math.nan, 2 * tolerance, 0

    def reach(self, loss: float) -> None:
        gain, self._loss = self._loss - loss, loss
        if gain > 0:
            self._greatest = max(self._greatest, gain)
            share = math.log(self._greatest / gain) / math.log(self._greatest / self._tolerance)
            further = max(min(round(100 * share), 99) - self._percent, 0)
            self._percent += further
            self._advance(further)


class Coordinates:
    """One vector for a process near another. The loss is divided by `size`, so its curvature is about 1."""

    def __init__(self, search: Search, near: Process) -> None:
        self._search, self._near, self._blocks = search, near, search.blocks(near)
        self.start = np.concatenate([block.start for block in self._blocks.values()])
        self.bounds = [each for block in self._blocks.values() for each in block.bounds]
        self._ends = np.cumsum([len(block.start) for block in self._blocks.values()])[:-1]
        self.size = float(search.cells.is_seen_in_species.sum(axis=0).mean())

    def _parts(self, x: Floats) -> list[tuple[str, Triangular | Shares, Floats]]:
        return [
            (*each, part) for each, part in zip(self._blocks.items(), np.split(x, self._ends), strict=True)
        ]

    def process(self, x: Floats) -> Process:
        found = {name: block.value(part) for name, block, part in self._parts(x)}
        shared = min(found.pop("shared").item(), 1.0) if "shared" in found else self._near.shared
        return Process(
            found["rate"],
            found.get("noise", self._near.noise),
            shared,
            found["own"].item() if "own" in found else 0.0,
        )

    def chained(self, x: Floats, gradient: Process) -> Floats:
        return np.concatenate(
            [block.chained(part, getattr(gradient, name)) for name, block, part in self._parts(x)]
        )

    def loss(self, x: Floats) -> tuple[float, Floats]:
        try:
            # A line search may try an absurd point, and is then sent back.
            with np.errstate(over="ignore", invalid="ignore"):
                found = self._search.evaluate(self.process(x))
        except np.linalg.LinAlgError:
            return 1e10, np.zeros(len(x))
        if not np.isfinite(found.loss + found.gradient.shared):
            return 1e10, np.zeros(len(x))
        return found.loss / self.size, self.chained(x, found.gradient) / self.size

    def descend(self, steps: int, tolerance: float, progress: Convergence) -> Any:
        options = {"maxiter": steps, "maxcor": 30, "ftol": 1e-15, "gtol": (tolerance / self.size) ** 0.5 / 3}
        return minimize(
            self.loss, self.start, jac=True, method="L-BFGS-B", bounds=self.bounds, options=options,
            callback=lambda intermediate_result: progress.reach(intermediate_result.fun * self.size),
        )  # fmt: skip
