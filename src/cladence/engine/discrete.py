"""Felsenstein's pruning for a Markov chain on a few states, and its exact derivatives, in linear time.

With μ the fastest rate of leaving a state, R = I + Q/μ has no negative entry, and a branch's transition
matrix is exp(-μt) Σ (μt)ʲ Rʲ / j! (uniformisation). Nothing is subtracted, so the smallest probabilities
keep their digits, and Q need not have a full set of eigenvectors. A long branch is halved, and then squared.
Matrices are flat, row by row, and are made when needed instead of being stored.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.jit import inner, kernel, unrolled

# The greatest μt for which each number of terms leaves a relative error under 1e-12.
REACH = np.array([0.0, *((1e-12 * math.factorial(terms)) ** (1 / terms) for terms in range(1, 20))])
MOST_HALVINGS = 64
# Up to this many states, loops over them are unrolled, at the price of compiling for each number.
MOST_UNROLLED = 4


class Pruning(NamedTuple):
    """A tree with its data, and room to work in.

    Attributes:
        states: Anything whose length is the number of states. That of a tuple is known when compiling.
        lengths, bins: Each node's length and no bins; or the bins' lengths, and each node's bin.
        allowed: For each node and state, the likelihood of what was seen there; 1 if nothing was.
        below: After `upward`, proportional to the likelihood of each node's clade.
        messages: The same for the parent's end of each branch; after `downward`, marginal probabilities.
    """

    states: Any
    parent: Ints
    is_polytomy: Bools
    lengths: Floats
    bins: Ints
    allowed: Floats
    below: Floats
    messages: Floats


def pruning(parent: Ints, is_polytomy: Bools, lengths: Floats, allowed: Floats) -> Pruning:
    size = allowed.shape[1]
    states = (0,) * size if size <= MOST_UNROLLED else np.zeros(size)
    return Pruning(
        states, parent, is_polytomy, lengths, np.empty(0, np.int64), allowed, *np.empty((2, *allowed.shape))
    )


def binned(tree: Pruning) -> Pruning:
    """The same with similar lengths replaced by their mean, so that few matrices are needed."""
    # The leading bits of a positive float are its exponent, and then the quarter of its octave.
    keys = tree.lengths.view(np.int64) >> 50
    keys -= keys.min()
    counts = np.bincount(keys)
    used = counts > 0
    return tree._replace(
        lengths=np.bincount(keys, tree.lengths)[used] / counts[used], bins=(used.cumsum() - 1)[keys]
    )


@kernel
def series(rates: Floats) -> tuple[float, Floats]:
    """μ and the rows Rʲ/j!, from the rates of change. The diagonal of `rates` is ignored."""
    size, fastest = len(rates), 1e-100
    terms, leaving = np.zeros((len(REACH) + size, size * size)), np.zeros(size)
    for i in range(size):
        for j in range(size):
            leaving[i] += rates[i, j] if i != j else 0.0
        fastest = max(fastest, leaving[i])
    for i in range(size):
        terms[0, i * size + i] = 1.0
        for j in range(size):
            terms[1, i * size + j] = (rates[i, j] if i != j else fastest - leaving[i]) / fastest
    for power in range(2, len(terms)):
        for i in range(size):
            for j in range(size):
                total = 0.0
                for via in range(size):
                    total += terms[power - 1, i * size + via] * terms[1, via * size + j]
                terms[power, i * size + j] = total / power
    return fastest, terms


@unrolled
def _enough_terms(size: int, steps: float) -> int:
    """A multiple of four. A state may be size - 1 steps away, and only then does its series begin."""
    count = size - 1 + 4 - (size - 1) % 4
    while steps > REACH[np.uint64(count - size + 1)]:
        count += 4
    return count


@unrolled
def _transition(size: int, terms: Floats, steps: float, levels: Floats) -> tuple[float, int, int]:
    """Put the matrix for μt = `steps` in a row of `levels`, after those of its halves.

    Returns the shortest half's μt, its number of terms, and the row. A branch that was not halved lacks
    the factor exp(-μt), which saves an exponential.
    """
    halvings = 0
    while steps > 1 and halvings < MOST_HALVINGS - 1:
        steps, halvings = steps / 2, halvings + 1
    count = _enough_terms(size, steps)
    square, cube, fourth = steps * steps, steps * steps * steps, (steps * steps) * (steps * steps)
    for cell in range(size * size):
        levels[0, cell] = 0.0
    # Four terms at a time, so that few steps wait for the last.
    for power in range(count - 4, -1, -4):
        a, b, c, d = np.uint64(power), np.uint64(power + 1), np.uint64(power + 2), np.uint64(power + 3)
        for cell in range(size * size):
            part = (terms[a, cell] + steps * terms[b, cell]) + (
                square * terms[c, cell] + cube * terms[d, cell]
            )
            levels[0, cell] = levels[0, cell] * fourth + part
    if halvings:
        factor = math.exp(-steps)
        for cell in range(size * size):
            levels[0, cell] *= factor
    for level in range(halvings):
        for i in range(size):
            for j in range(size):
                total = 0.0
                for via in range(size):
                    total += levels[level, i * size + via] * levels[level, via * size + j]
                levels[level + 1, i * size + j] = total
    return steps, count, halvings


@inner
def _matrices(states: Any, lengths: Floats, fastest: float, terms: Floats) -> tuple[Floats, Floats]:
    """Rows for `_transition` to work in and then a matrix for each length; and the μt that each lacks."""
    size = len(states)
    matrices, lacking = np.empty((MOST_HALVINGS + len(lengths), size * size)), np.empty(len(lengths))
    for row in range(len(lengths)):
        steps, _, halvings = _transition(size, terms, fastest * lengths[row], matrices)
        lacking[row] = 0.0 if halvings else steps
        for cell in range(size * size):
            matrices[MOST_HALVINGS + row, cell] = matrices[halvings, cell]
    return matrices, lacking


@kernel
def upward(tree: Pruning, fastest: float, terms: Floats) -> float:
    """The logarithm of the factor that turns `below[0]` into the likelihood given each state of the root.

    It is minus infinity if the data are impossible.
    """
    states, parent, is_polytomy, lengths, bins, allowed, below, messages = tree
    size, total = len(states), 0.0
    matrices, lacking = _matrices(states, lengths[: len(lengths) if len(bins) else 0], fastest, terms)
    # Many children in one state could drive another state's product to zero, so polytomies add logarithms.
    for node in range(len(parent)):
        for i in range(size):
            below[node, i] = math.log(allowed[node, i]) if is_polytomy[node] else allowed[node, i]
    for node in range(len(parent) - 1, -1, -1):
        largest = below[node, 0]
        for i in range(size):
            largest = max(largest, below[node, i])
        if is_polytomy[node]:
            total += largest
            for i in range(size):
                below[node, i] = math.exp(below[node, i] - largest)
        elif largest < 1e-10 or largest > 1e10:
            total += math.log(largest)
            for i in range(size):
                below[node, i] /= largest
        if node == 0:
            break
        if len(bins):
            level, total = MOST_HALVINGS + bins[node], total - lacking[np.uint64(bins[node])]
        else:
            steps, _, level = _transition(size, terms, fastest * lengths[node], matrices)
            total -= 0.0 if level else steps
        row, above = np.uint64(level), np.uint64(parent[node])
        for i in range(size):
            message = 0.0
            for j in range(size):
                message += matrices[row, i * size + j] * below[node, j]
            messages[node, i] = message
            if is_polytomy[above]:
                below[above, i] += math.log(message)
            else:
                below[above, i] *= message
    return total if total > -np.inf else -np.inf


@kernel
def downward(tree: Pruning, fastest: float, terms: Floats, root: Floats, by_branch: Floats) -> Floats:
    """After `upward`: every node's marginal probabilities, given the root's, and the derivatives by Q.

    The derivative of the log-likelihood by a diagonal entry is the expected time in that state. By any
    other, it is the expected number of such changes over their rate. If `by_branch` has rows, each gets its
    node's expected times and then its expected number of changes.
    """
    states, parent, _, lengths, bins, _, below, messages = tree
    size, n_bins = len(states), len(lengths) if len(bins) else 0
    matrices = _matrices(states, lengths[:n_bins], fastest, terms)[0]
    # The derivatives by each bin's matrix. The first row is for a single branch, and the second is spare.
    slopes, by_term = np.zeros((2 + n_bins, size * size)), np.zeros(terms.shape)
    outside, gradient = np.empty(size), np.zeros((size, size))
    steps, count, halvings = 0.0, 0, 0
    for i in range(size):
        messages[0, i] = root[i]
    # The branches come first, and then the bins, whose derivatives the branches have added up.
    for node in range(1, len(parent) + n_bins):
        is_branch = node < len(parent)
        if not (is_branch and n_bins):
            length = lengths[node if is_branch else node - len(parent)]
            steps, count, halvings = _transition(size, terms, fastest * length, matrices)
            for cell in range(size * size):
                slopes[0, cell] = 0.0 if is_branch else slopes[2 + node - len(parent), cell]
        if is_branch:
            row = np.uint64(MOST_HALVINGS + bins[node] if n_bins else halvings)
            own, above = np.uint64(2 + bins[node] if n_bins else 0), np.uint64(parent[node])
            for i in range(size):
                # A state that this clade rules out has no probability at the parent.
                outside[i] = messages[above, i] / messages[node, i] if messages[node, i] else 0.0
            for j in range(size):
                total, clade = 0.0, below[node, j]
                for i in range(size):
                    slopes[own, i * size + j] += outside[i] * clade
                    total += outside[i] * matrices[row, i * size + j]
                messages[node, j] = total * clade
        if not (is_branch and n_bins):
            _spread_over_terms(size, steps, count, halvings, matrices, slopes, by_term)
        if len(by_branch):
            _add_derivatives(terms, fastest, by_term, count, gradient, by_branch[node])
    _add_derivatives(terms, fastest, by_term, len(terms), gradient, np.zeros(size + 1))
    return gradient


@unrolled
def _spread_over_terms(
    size: int, steps: float, count: int, halvings: int, levels: Floats, slopes: Floats, by_term: Floats
) -> None:
    """`_transition` in reverse: carry the derivatives by its matrix, in `slopes[0]`, to its terms."""
    for level in range(halvings - 1, -1, -1):
        for i in range(size):
            for j in range(size):
                total = 0.0
                for via in range(size):
                    total += slopes[0, i * size + via] * levels[level, j * size + via]
                    total += levels[level, via * size + i] * slopes[0, via * size + j]
                slopes[1, i * size + j] = total
        for cell in range(size * size):
            slopes[0, cell] = slopes[1, cell]
    weight = math.exp(-steps) if halvings else 1.0
    for power in range(0, count, 4):
        a, b, c, d = np.uint64(power), np.uint64(power + 1), np.uint64(power + 2), np.uint64(power + 3)
        for cell in range(size * size):
            part = weight * slopes[0, cell]
            by_term[a, cell] += part
            by_term[b, cell] += part * steps
            by_term[c, cell] += part * steps**2
            by_term[d, cell] += part * steps**3
        weight *= steps**4


@inner
def _add_derivatives(
    terms: Floats, fastest: float, by_term: Floats, count: int, gradient: Floats, expected: Floats
) -> None:
    """Carry the derivatives by the series' first `count` terms back to Q, and clear them."""
    size = len(gradient)
    for power in range(count - 1, 0, -1):
        for i in range(size):
            for j in range(size):
                own, earlier = 0.0, 0.0
                for via in range(size):
                    own += terms[power - 1, via * size + i] * by_term[power, via * size + j]
                    earlier += by_term[power, i * size + via] * terms[1, j * size + via]
                by_term[power - 1, i * size + j] += earlier / power
                gradient[i, j] += own / (power * fastest)
                expected[i if i == j else size] += (
                    own / power * (terms[1, i * size + j] if i != j else 1 / fastest)
                )
        for cell in range(size * size):
            by_term[power, cell] = 0.0
