"""A Markov model of a trait on a tree, fitted or with known rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.data.states import States
from cladence.engine.markov import Chain, Peak, find_peaks, rates_at
from cladence.tree import Tree

MOST_KNOWN = 1_000_000


class History(NamedTuple):
    """Exact expectations given the tips. Times are in the tree's own units.

    Attributes:
        marginals: Each node's probability of each state.
        changes: The number from the state of each row to that of each column.
    """

    llf: float
    marginals: Floats
    changes: Floats
    times: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """The rates, in changes over the whole length of the tree, and what follows from them.

    Attributes:
        index: The free rates, numbered from 1. It is all zeros if the rates were given.
        peaks: The local maxima of the likelihood, highest first.
    """

    tree: Tree
    states: States
    root: str | Floats
    index: Ints
    rates: Floats
    unit: float
    peaks: list[Peak]

    def chain(self) -> Chain:
        return Chain(self.tree, self.states.allowed, self.root)

    @property
    def llf(self) -> float:
        return self.peaks[0].llf if self.peaks else self.history.llf

    @cached_property
    def history(self) -> History:
        chain = self.chain()
        llf, expected, _ = chain.passes(self.rates)
        return History(llf, chain.marginals, expected * self.rates, expected.diagonal() * self.unit)

    def by_branch(self) -> tuple[Floats, Floats]:
        """Each branch's expected number of changes, and its time in each state."""
        found = np.zeros((self.tree.n_nodes, len(self.rates) + 1))
        self.chain().passes(self.rates, found)
        return found[:, -1], found[:, :-1] * self.unit


def fit_rates(
    tree: Tree, states: States, index: Ints, root: str | Floats, start: Floats | None = None
) -> Fit:
    chain = Chain(tree, states.allowed, root)
    peaks = find_peaks(chain, index, start)
    return Fit(tree, states, root, index, rates_at(index, peaks[0].position), chain.unit, peaks)


def with_rates(tree: Tree, states: States, rates: Floats, root: str | Floats) -> Fit:
    """The model at known rates, in the tree's own units."""
    unit = Chain(tree, states.allowed, root).unit
    if not rates.max() * unit < MOST_KNOWN * tree.n_nodes:
        raise InputError(f"Q gives over {MOST_KNOWN:,} changes to a branch. Is it in the tree's units?")
    return Fit(tree, states, root, np.zeros(rates.shape, np.int64), rates * unit, unit, [])
