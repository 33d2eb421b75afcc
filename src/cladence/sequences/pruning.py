"""Felsenstein's pruning for sites of several kinds and rates, one branch at a time.

Each node holds one vector: for every class of rate, site and state, the chance of the letters on its side
of the branch in hand. Tips come first, and have the same vector in every class.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cladence.base.arrays import Floats, Ints
from cladence.base.jit import kernel, unrolled
from cladence.sequences.lanes import filled, larger, load, log, store, total

Singles = NDArray[np.float32]

# The share of sites in each class of rate. The fastest is small, since it decides how long deep branches are.
SHARES = (0.25, 0.25, 0.22, 0.17, 0.09, 0.02)
N_CLASSES = len(SHARES)
# No chance falls below this, so that a product of two is still a normal number in single precision.
FLOOR = 1e-15


class Sites(NamedTuple):
    """The distinct sites in blocks of `LANES`, in parts that each have a model.

    Attributes:
        layout: For each part, its number of states, its first row, and its first and last block.
            A block has a row for each state.
        vectors: By `slot`, row and lane.
        counts: `counts[0]` has, by block and lane, how many sites are like each. `score` fills `counts[1]`.
        frequencies: By part and state.
        modes: By part, eigenvalue and state: the left eigenvectors of the rates, that of zero first.
        decay: By part, class and eigenvalue: the eigenvalue times the class's rate.
        scratch: Room for a matrix of the largest part.
    """

    n_tips: int
    layout: Ints
    vectors: Singles
    counts: Singles
    frequencies: Singles
    modes: Singles
    decay: Floats
    scratch: Singles


@unrolled
def slot(n_tips: int, node: int, rate: int) -> int:
    return node if node < n_tips else n_tips + (node - n_tips) * N_CLASSES + rate


@kernel
def propagate(sites: Sites, target: int, source: int, length: float) -> None:
    """Carry a vector along a branch."""
    n_tips, layout, vectors, _, frequencies, modes, decay, chances = sites
    for part in range(len(layout)):
        k, top, n_blocks = layout[part, 0], layout[part, 1], layout[part, 3] - layout[part, 2]
        for rate in range(N_CLASSES):
            for i in range(k):
                for j in range(k):
                    chances[i, j] = i == j
            for mode in range(1, k):
                change = np.float32(np.expm1(decay[part, rate, mode] * length))
                for i in range(k):
                    factor = change * modes[part, mode, i] / frequencies[part, i]
                    for j in range(k):
                        chances[i, j] += factor * modes[part, mode, j]
            old, new = slot(n_tips, source, rate), slot(n_tips, target, rate)
            for row in range(top, top + k * n_blocks, k):
                for i in range(k):
                    chance = filled(0)
                    for j in range(k):
                        chance += chances[i, j] * load(vectors, old, row + j)
                    store(vectors, new, row + i, chance)


@kernel
def multiply(sites: Sites, target: int, first: int, second: int, rescale: np.bool_) -> None:
    """Join two carried vectors. If the result is to be kept, `rescale` makes each site's largest chance 1."""
    n_tips, layout, vectors = sites.n_tips, sites.layout, sites.vectors
    new, one, other = slot(n_tips, target, 0), slot(n_tips, first, 0), slot(n_tips, second, 0)
    for part in range(len(layout)):
        k, top, n_blocks = layout[part, 0], layout[part, 1], layout[part, 3] - layout[part, 2]
        for row in range(top, top + k * n_blocks, k):
            factor = filled(1)
            if rescale:
                largest = filled(FLOOR)
                for rate in range(N_CLASSES):
                    for i in range(row, row + k):
                        largest = larger(
                            largest, load(vectors, one + rate, i) * load(vectors, other + rate, i)
                        )
                factor = 1 / largest
            for rate in range(N_CLASSES):
                for i in range(row, row + k):
                    product = load(vectors, one + rate, i) * load(vectors, other + rate, i)
                    store(vectors, new + rate, i, larger(product * factor, FLOOR))


@kernel
def face(sites: Sites, target: int, first: int, second: int) -> None:
    """From the vectors at a branch's ends, the terms of each site's likelihood as a function of its length.

    That is the first term, plus each other times expm1(decay * length), which loses no digits near zero.
    """
    n_tips, layout, vectors, _, frequencies, modes, _, _ = sites
    for part in range(len(layout)):
        k, top, n_blocks = layout[part, 0], layout[part, 1], layout[part, 3] - layout[part, 2]
        for rate in range(N_CLASSES):
            new, one, other = (
                slot(n_tips, target, rate),
                slot(n_tips, first, rate),
                slot(n_tips, second, rate),
            )
            share = np.float32(SHARES[rate])
            for row in range(top, top + k * n_blocks, k):
                alike = filled(0)
                for i in range(k):
                    alike += (
                        frequencies[part, i] * load(vectors, one, row + i) * load(vectors, other, row + i)
                    )
                store(vectors, new, row, share * alike)
                for mode in range(1, k):
                    near, far = filled(0), filled(0)
                    for i in range(k):
                        near += modes[part, mode, i] * load(vectors, one, row + i)
                        far += modes[part, mode, i] * load(vectors, other, row + i)
                    store(vectors, new, row + mode, share * near * far)


@kernel
def score(sites: Sites, terms: int, length: float) -> tuple[float, float, float]:
    """From the terms of `face`, the log-likelihood but for a constant, and its first two derivatives.

    Each site's count over its likelihood is left in `counts[1]`.
    """
    n_tips, layout, vectors, counts, _, _, decay, factors = sites
    first = slot(n_tips, terms, 0)
    value = slope = bend = 0.0
    for part in range(len(layout)):
        k, row = layout[part, 0], layout[part, 1]
        for rate in range(N_CLASSES):
            for mode in range(k):
                speed = decay[part, rate, mode]
                change = np.expm1(speed * length) if mode else 1.0
                factors[mode, 3 * rate] = change
                factors[mode, 3 * rate + 1] = speed * (change + 1)
                factors[mode, 3 * rate + 2] = speed * speed * (change + 1)
        for block in range(layout[part, 2], layout[part, 3]):
            chance, once, twice = filled(0), filled(0), filled(0)
            for rate in range(N_CLASSES):
                for mode in range(k):
                    term = load(vectors, first + rate, row + mode)
                    chance += factors[mode, 3 * rate] * term
                    once += factors[mode, 3 * rate + 1] * term
                    twice += factors[mode, 3 * rate + 2] * term
            count, chance = load(counts, 0, block), larger(chance, FLOOR**2)
            inverse = 1 / chance
            once = once * inverse
            store(counts, 1, block, count * inverse)
            value += total(count * log(chance))
            slope += total(count * once)
            bend += total(count * (twice * inverse - once * once))
            row += k
    return value, slope, bend


@kernel
def tally(sites: Sites, first: int, second: int, length: float, sums: Singles, ends: Singles) -> None:
    """After `score`, add a branch's share of the gradient in the rate matrix, in the basis of its modes.

    `sums` is by part, pair of modes and lane, and comes times the size of the last eigenvalue. `ends` is room
    for the modes at the two ends.
    """
    n_tips, layout, vectors, counts, _, modes, decay, overlap = sites
    for part in range(len(layout)):
        k = layout[part, 0]
        for rate in range(N_CLASSES):
            speed = -decay[part, rate, k - 1] * length
            for a in range(k):
                for b in range(a + 1):
                    slow, fast = decay[part, rate, b] * length, decay[part, rate, a] * length
                    mean = np.expm1(fast - slow) / (fast - slow) if fast < slow else 1.0
                    overlap[a, b] = overlap[b, a] = SHARES[rate] * speed * np.exp(slow) * mean
            one, other, row = slot(n_tips, first, rate), slot(n_tips, second, rate), layout[part, 1]
            for block in range(layout[part, 2], layout[part, 3]):
                for mode in range(k):
                    near, far = filled(0), filled(0)
                    for i in range(k):
                        near += modes[part, mode, i] * load(vectors, one, row + i)
                        far += modes[part, mode, i] * load(vectors, other, row + i)
                    store(ends, 0, mode, near * load(counts, 1, block))
                    store(ends, 1, mode, far)
                for a in range(k):
                    for b in range(k):
                        added = overlap[a, b] * load(ends, 0, a) * load(ends, 1, b)
                        store(sums, part, a * k + b, load(sums, part, a * k + b) + added)
                row += k


@kernel
def multiply_apart(sites: Sites, target: int, first: int, second: int, logs: Singles) -> None:
    """Join two vectors, and move each class's mean chance into `logs`, which is by class, block and lane."""
    n_tips, layout, vectors, _, frequencies, _, _, _ = sites
    for part in range(len(layout)):
        k = layout[part, 0]
        for rate in range(N_CLASSES):
            new, one, other = (
                slot(n_tips, target, rate),
                slot(n_tips, first, rate),
                slot(n_tips, second, rate),
            )
            row = layout[part, 1]
            for block in range(layout[part, 2], layout[part, 3]):
                mean = filled(FLOOR**2)
                for i in range(k):
                    mean += frequencies[part, i] * load(vectors, one, row + i) * load(vectors, other, row + i)
                store(logs, rate, block, load(logs, rate, block) + log(mean))
                factor = 1 / mean
                for i in range(row, row + k):
                    product = load(vectors, one, i) * load(vectors, other, i)
                    store(vectors, new, i, larger(product * factor, FLOOR))
                row += k
