"""The parts of the data that each have a model of substitution, and the fitting of those models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincinv

from cladence.base.arrays import Floats, Ints
from cladence.io.alignments.alignment import Bytes
from cladence.sequences.genes import UNKNOWN, Gene
from cladence.sequences.pruning import N_CLASSES, SHARES
from cladence.sequences.shared_path import site_patterns

# Sites' likelihoods are computed at these multiples of a part's rate, and interpolated between them.
RATE_GRID = 2.0 ** np.array([-8, -6, -4.5, -3, -2, -1, 0, 0.8, 1.6, 2.4, 3.2, 4])
LEAST_SHAPE, MOST_SHAPE = 0.1, 200.0
# Each pair of letters starts with this many changes at the mean rate, so that rare pairs stay possible.
PRIOR_CHANGES = 1.0
# The standard deviations of weak priors on the logarithms of the gamma's shape and of a part's rate.
PRIOR_SPREAD = np.array([2.0, 2.0])
# Where sites are saturated, plain steps for the rates of exchange are several times too short.
MOST_STRETCH = 5.0
# Transitions start this much faster than transversions, as they are in most genes.
FIRST_KAPPA = 3.0
_EDGES = np.cumsum(SHARES)[:-1]


@dataclass(eq=False)
class Part:
    """Sites that share a reversible model, with rates from a gamma distribution.

    Attributes:
        gene: The position of its alignment.
        patterns: The distinct sites, one to a row, with a column for each species of that alignment.
        counts: How many sites are like each, times the alignment's weight.
        exchange: The symmetric factor of the rates between states.
        free: Whether `exchange` is fitted. States that are mere labels all change alike.
        rate, shape: The gamma distribution's mean, in changes per site and unit of length, and its shape.
        changes: The sum of the sites' rates, each judged from its own letters.
        last_step: The logarithm of `exchange` before its latest step, and that step before it was lengthened.
    """

    gene: int
    name: str
    patterns: Bytes
    counts: Floats
    frequencies: Floats
    exchange: Floats
    free: bool
    rate: float
    shape: float = 1.0
    changes: float = 0.0
    last_step: tuple[Floats, Floats] | None = None

    @property
    def n_states(self) -> int:
        return len(self.frequencies)

    def spectrum(self) -> tuple[Floats, Floats]:
        """The eigenvalues at one change per unit of time, from zero down, and left eigenvectors in rows."""
        root, leaving = np.sqrt(self.frequencies), self.exchange @ self.frequencies
        values, vectors = np.linalg.eigh(np.diag(leaving) - root[:, None] * self.exchange * root)
        return np.r_[0, -values[1:]] / (leaving @ self.frequencies), vectors.T * root

    def fit_exchange(self, sums: Floats) -> None:
        """A step of expectation-maximisation from the sums of `pruning.tally`, lengthened by a secant."""
        if not self.free:
            return
        (values, modes), frequencies = self.spectrum(), self.frequencies
        gradient = modes.T @ sums @ (modes / frequencies) / -values[-1]
        exchange = self.exchange / (frequencies @ self.exchange @ frequencies)
        changes = np.maximum(exchange * frequencies * gradient, 0)
        exposure = np.diag(gradient)[:, None] * frequencies
        mean = max(changes.sum(), PRIOR_CHANGES) / (exposure.sum() - exposure.trace())
        pairs = np.triu_indices(self.n_states, 1)
        counts, here = (changes + changes.T)[pairs] + PRIOR_CHANGES, np.log(exchange[pairs])
        step = np.log(counts / ((exposure + exposure.T)[pairs] + PRIOR_CHANGES / mean)) - here
        step -= np.average(step, weights=counts)
        stretch = 1.0
        if self.last_step is not None:
            moved, slowed = here - self.last_step[0], self.last_step[1] - step
            if (along := counts @ (moved * slowed)) > 0:
                stretch = np.clip(along / (counts @ slowed**2), 1, MOST_STRETCH)
        self.last_step = here, step
        self.exchange[pairs] = self.exchange.T[pairs] = np.exp(
            here + step + np.clip((stretch - 1) * step, -1, 1)
        )

    def fit_rates(self, logs: Floats) -> float:
        """Fit the shape and rate to the sites' log-likelihoods on the grid, and return their score."""
        counts, start = self.counts, np.log([self.shape, self.rate])

        def at(point: Floats) -> tuple[float, Floats]:
            by_class = _interpolation(class_rates(np.exp(point[0])) * np.exp(point[1] - start[1])) @ logs
            most = by_class.max(axis=0)
            by_site = most + np.log(SHARES @ np.exp(by_class - most))
            return counts @ by_site - ((point / PRIOR_SPREAD) ** 2).sum() / 2, by_site

        low, high = [np.log(LEAST_SHAPE), start[1] - 2], [np.log(MOST_SHAPE), start[1] + 1]
        point, (value, by_site) = start, at(start)
        for _ in range(20):
            slopes = np.array([at(point + step)[1] - by_site for step in 1e-5 * np.eye(2)]) / 1e-5
            information = (slopes * counts) @ slopes.T + np.diag(PRIOR_SPREAD**-2)
            gradient = slopes @ counts - point / PRIOR_SPREAD**2
            step = np.linalg.solve(information, gradient)
            while step @ gradient > 1e-3 and (tried := at(np.clip(point + step, low, high)))[0] <= value:
                step /= 3
            if step @ gradient <= 1e-3:
                break
            point, (value, by_site) = np.clip(point + step, low, high), tried
        self.shape, self.rate = np.exp(point)
        rates = class_rates(self.shape)
        by_class = _interpolation(rates * np.exp(point[1] - start[1])) @ logs
        self.changes = self.rate * (rates * SHARES) @ np.exp(by_class - by_site) @ counts
        return value


def class_rates(shape: float) -> Floats:
    """The mean rate of each class, under a gamma distribution of mean 1."""
    below = np.ones(N_CLASSES + 1)
    below[0], below[1:-1] = 0, gammainc(shape + 1, gammaincinv(shape, _EDGES))
    return (below[1:] - below[:-1]) / SHARES


def _basis(rates: Floats) -> Floats:
    """A site with c changes has a log-likelihood near c log(rate) - rate, which these terms fit exactly."""
    return np.stack([np.ones_like(rates), np.log(rates), rates, np.sqrt(rates)], axis=-1)


_WINDOWS = np.arange(len(RATE_GRID) - 3)[:, None] + np.arange(4)
_INVERSES = np.linalg.inv(_basis(RATE_GRID[_WINDOWS]))


def _interpolation(rates: Floats) -> Floats:
    """For each rate, the weight of each point of the grid."""
    window = np.searchsorted(RATE_GRID[2:-2], rates)
    weights = np.zeros((len(rates), len(RATE_GRID)))
    terms = _basis(np.minimum(rates, RATE_GRID[-1]))[:, None]
    weights[np.arange(len(rates))[:, None], _WINDOWS[window]] = (terms @ _INVERSES[window])[:, 0]
    return weights


def as_parts(genes: Sequence[Gene], gene_rates: Floats, weights: Floats) -> list[Part]:
    """Every part in which some site varies."""
    parts = []
    for number, gene in enumerate(genes):
        for name, codes, n_states, share in _split(gene) if len(gene.species) > 1 else ():
            patterns, repeats = site_patterns(codes)
            if ((patterns != patterns.min(axis=1)[:, None]) & (patterns != UNKNOWN)).any():
                free = name not in ("characters", "gaps")
                model = _first_model(patterns, repeats, n_states, free)
                counts, rate = repeats * weights[number], share * (gene_rates[number] or 1.0)
                parts.append(Part(number, name, patterns, counts, *model, free, rate))
    return parts


def _first_model(patterns: Bytes, repeats: Ints, n_states: int, free: bool) -> tuple[Floats, Floats]:
    """The frequencies of the states, and first rates of exchange."""
    seen, exchange = np.ones(n_states), 1 - np.eye(n_states)
    if free:
        seen += [repeats @ np.count_nonzero(patterns == state, axis=1) for state in range(n_states)]
        if n_states == 4:
            exchange[[0, 1, 2, 3], [2, 3, 0, 1]] = FIRST_KAPPA
    return seen / seen.sum(), exchange


def _split(gene: Gene) -> Iterator[tuple[str, Bytes, int, float]]:
    """Each part's name, letters, number of states, and a guess at its share of the changes."""
    codes, gap = gene.codes, gene.n_letters - 1
    if gene.kind == "morphology":
        states = np.setdiff1d(codes, [UNKNOWN])
        renumbered = np.where(codes == UNKNOWN, UNKNOWN, np.searchsorted(states, codes))
        yield "characters", renumbered.astype(np.uint8), len(states), 1
        return
    is_gap, unknown = codes == gap, np.uint8(UNKNOWN)
    if gene.kind == "codon":
        for position in range(3):
            bases = np.where(codes < gap, codes >> 2 * (2 - position) & 3, unknown)
            yield f"position {position + 1}", bases, 4, 1 / 3
    else:
        yield "letters", np.where(is_gap, unknown, codes), gap, 1
    if is_gap.any():
        yield "gaps", np.where(codes == UNKNOWN, unknown, is_gap), 2, 0.1
