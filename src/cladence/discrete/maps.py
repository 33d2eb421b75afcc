"""Stochastic maps: histories drawn from their exact distribution given the tips."""

import math
from collections.abc import Sequence
from typing import overload

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.base.jit import inner, kernel
from cladence.base.seeds import seed_sequence
from cladence.data.painted import PaintedTree, painted
from cladence.engine.discrete import series, upward
from cladence.engine.markov import Chain

MOST_MAPS, MOST_STEPS = 1_000_000, 10_000_000


def require_count(count: int) -> None:
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_MAPS:
        raise InputError(f"There can be from 1 to {MOST_MAPS:,} maps, not {count!r}.")


class Maps(Sequence[PaintedTree]):
    """Each map is drawn when it is asked for, and is the same every time, so none need be kept."""

    def __init__(self, chain: Chain, rates: Floats, names: list[str], count: int, seed: int | None) -> None:
        require_count(count)
        self._fastest, terms = series(rates)
        if self._fastest > MOST_STEPS:
            raise InputError(
                f"These rates are too fast to map: a history may have over {MOST_STEPS:,} changes."
            )
        chain.passes(rates)
        self._root = chain.marginals[0].copy()
        # The downward pass wrote over the messages.
        upward(chain.work, self._fastest, terms)
        self._chain, self._names, self._count = chain, names, int(count)
        self._step, self._entropy = terms[1].reshape(rates.shape), seed_sequence(seed).entropy

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<{self._count:,} stochastic maps>"

    @overload
    def __getitem__(self, number: int) -> PaintedTree: ...
    @overload
    def __getitem__(self, number: slice) -> list[PaintedTree]: ...
    def __getitem__(self, number: int | slice) -> PaintedTree | list[PaintedTree]:
        chosen, work, tree = range(self._count)[number], self._chain.work, self._chain.tree
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        rng = np.random.default_rng(np.random.SeedSequence(self._entropy, spawn_key=(chosen,)))
        steps = self._fastest * work.lengths
        counts, states, shares = _draw(
            tree.parent, steps, self._step, work.below, work.messages, self._root, rng
        )
        return painted(tree, counts, states, shares * np.repeat(tree.lengths, counts), self._names)


@kernel
def _draw(
    parent: Ints,
    steps: Floats,
    step: Floats,
    below: Floats,
    messages: Floats,
    root: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Ints, Floats]:
    """The number of segments of each branch, and each segment's state and share of its branch.

    By uniformisation, a branch has a Poisson number of steps with mean `steps`, at uniform times, and each
    follows the matrix `step`, which may leave the state as it is. Both are drawn given the clade below.
    """
    counts, ends = np.ones(len(parent), np.int64), np.empty(len(parent), np.int64)
    ends[0] = _choose(root, np.ones(len(root)), rng.random())
    states, shares = [ends[0]], [0.0]
    longest = 0.0
    for node in range(len(parent)):
        longest = max(longest, steps[node])
    # Row j is the likelihood of the clade, given the state with j steps to go.
    ahead = np.empty((int(longest + 20 * math.sqrt(longest)) + 100, len(root)))
    for node in range(1, len(parent)):
        state = ends[parent[node]]
        # The messages of short branches lack the Poisson probability's exponential.
        log_chance = 0.0 if steps[node] <= 1 else -steps[node]
        wanted = rng.random() * messages[node, state]
        count = _number_of_steps(steps[node], log_chance, step, below[node], state, wanted, ahead)
        since, now = 0.0, 0.0
        for left in range(count, 0, -1):
            # The earliest of the remaining uniform times.
            now += (1 - now) * (1 - rng.random() ** (1 / left))
            new = _choose(step[state], ahead[left - 1], rng.random())
            if new != state:
                states.append(state)
                shares.append(now - since)
                counts[node] += 1
                state, since = new, now
        states.append(state)
        shares.append(1 - since)
        ends[node] = state
    return counts, np.array(states), np.array(shares)


@inner
def _number_of_steps(
    mean: float, log_chance: float, step: Floats, below: Floats, state: int, wanted: float, ahead: Floats
) -> int:
    """The least number at which the summed likelihood passes `wanted`. Fills `ahead` up to there."""
    possible = 0
    for count in range(len(ahead)):
        for i in range(len(below)):
            ahead[count, i] = 0.0 if count else below[i]
            for j in range(len(below) if count else 0):
                ahead[count, i] += step[i, j] * ahead[count - 1, j]
        part = math.exp(log_chance) * ahead[count, state]
        wanted -= part
        if wanted < 0:
            return count
        if part > 0 and count <= mean + len(below):
            possible = count
        log_chance += math.log(mean / (count + 1))
    # Only rounding leads here.
    return possible


@inner
def _choose(first: Floats, second: Floats, uniform: float) -> int:
    """A state, with chances in proportion to the products of two weights."""
    total, chosen = 0.0, 0
    for state in range(len(first)):
        total += first[state] * second[state]
    total *= uniform
    for state in range(len(first)):
        if first[state] * second[state] > 0 and total >= 0:
            chosen, total = state, total - first[state] * second[state]
    return chosen
