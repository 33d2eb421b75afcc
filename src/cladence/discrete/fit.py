"""A Markov model of a trait on a tree, fitted or with known rates."""

from dataclasses import dataclass

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.data.states import States
from cladence.engine.markov import Chain, Peak, find_peaks, rates_at
from cladence.tree import Tree

MOST_KNOWN = 1_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    """The rates, in changes over the whole length of the tree, and what follows from them.

    Attributes:
        index: The free rates, numbered from 1. It is all zeros if the rates were given.
        peaks: The local maxima of the likelihood, highest first.
        marginals: Each node's probability of each state, given the tips.
        changes: The expected number from the state of each row to that of each column.
        times: The expected length in each state, in the tree's own units.
    """

    tree: Tree
    states: States
    root: str | Floats
    index: Ints
    rates: Floats
    unit: float
    peaks: list[Peak]
    llf: float
    marginals: Floats
    changes: Floats
    times: Floats

    def chain(self) -> Chain:
        return Chain(self.tree, self.states.allowed, self.root)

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
    return _fit(chain, states, index, rates_at(index, peaks[0].position), peaks)


def with_rates(tree: Tree, states: States, rates: Floats, root: str | Floats) -> Fit:
    """The model at known rates, in the tree's own units."""
    chain = Chain(tree, states.allowed, root)
    if not rates.max() * chain.unit < MOST_KNOWN * tree.n_nodes:
        raise InputError(f"Q gives over {MOST_KNOWN:,} changes to a branch. Is it in the tree's units?")
    chain.passes(rates * chain.unit)
    return _fit(chain, states, np.zeros(rates.shape, np.int64), rates * chain.unit, [])


def _fit(chain: Chain, states: States, index: Ints, rates: Floats, peaks: list[Peak]) -> Fit:
    llf, expected, _ = chain.latest
    history = chain.marginals, expected * rates, expected.diagonal() * chain.unit
    return Fit(chain.tree, states, chain.root, index, rates, chain.unit, peaks, llf, *history)
