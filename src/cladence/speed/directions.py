"""What the directions of several traits' contrasts say about how far their sizes should scatter."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.engine.scalar import observe, upward
from cladence.gaussian.layout import alphabetical, lay_out, ranks
from cladence.tree import Tree

# Noise points in more directions than evolution does, so the contrasts with least of it are also taken apart:
# each is weighed by this power of its Brownian share.
PURITY = 4
# As a share of the mean branch's variance: it puts contrasts in order even where there is no noise.
NUDGE = 1e-4
# In standard units. Species this close were copied, not measured.
COPIED = 1e-10
# No one pair is worth more than this, since rounded values can be at right angles exactly.
LEAST_CHANCE = 1e-8


class Directions(NamedTuple):
    """The contrasts of a constant rate, as rows, in order of the share that noise has in their variance."""

    rows: Floats
    noise_shares: Floats

    @classmethod
    def of(cls, tree: Tree, variance: Floats, values: Floats, noise: Floats) -> Directions:
        """Polytomies are joined alphabetically, so that nothing depends on how the tree was written.

        The shares of noise are only approximate there.
        """
        stretched = tree.with_lengths(variance).simplified()
        layout = lay_out(stretched, None, ranks(alphabetical(stretched)))
        parent, branches = layout.parent, np.arange(1, len(layout.parent))
        # The pass meets the last of some sisters first, and then makes a contrast of each of the others.
        last = np.zeros(len(parent), dtype=np.int64)
        np.maximum.at(last, parent[1:], branches)
        nodes = np.setdiff1d(branches, last)[::-1]

        def contrasts(values: Floats, noise: Floats) -> tuple[Floats, Floats]:
            mean, spread = observe(len(parent), layout.observed, values, noise)
            rows = upward(parent, layout.lengths, mean, spread, np.empty_like(values)).contrasts
            passed = spread + layout.lengths
            return rows, passed[nodes] + passed[last[parent[nodes]]]

        rows, spans = contrasts(values, noise)
        some = noise + NUDGE * stretched.lengths.mean()
        shares = (contrasts(values[:, :1].copy(), noise + NUDGE * some)[1] / spans - 1) / NUDGE
        # Equal shares stay in alphabetical order, whatever rounding does to them.
        order = np.argsort(np.round(np.log(shares.clip(1e-9)), 3), kind="stable")
        return cls(rows[order], shares[order].clip(0, 1))

    def dimensions(self) -> float:
        """(tr R)² / tr R² for the contrasts' covariance R."""
        pure = (1 - self.noise_shares) ** PURITY + 1e-12
        return min(self._dimensions(np.ones(len(pure))), self._dimensions(pure))

    def _dimensions(self, weights: Floats) -> float:
        """Both parts are sums over pairs of different contrasts, and so unbiased however rates differ."""
        products, sizes = self.rows.T * weights @ self.rows, weights * (self.rows**2).sum(axis=1)
        of_sizes, of_products = sizes.sum() ** 2 - sizes @ sizes, (products**2).sum() - sizes @ sizes
        return float(max(of_sizes / max(of_products, 1e-9 * sizes.sum() ** 2), 1.0))

    def unevenness(self) -> float:
        """Whether the sizes differ by more than chance, as a one-sided chi-square on one degree of freedom.

        For two independent normal contrasts c and d of one covariance, the point (|c|² - |d|², 2 c·d) is as
        likely in any direction. It lies near its first axis if their rates differ. Fisher's method joins
        the exact chances of neighbouring pairs.
        """
        from scipy import special

        rows = self.rows[(self.rows**2).mean(axis=1) > COPIED]
        first, second = rows[: len(rows) - 1 : 2], rows[1::2]
        along, across = (first**2 - second**2).sum(axis=1), 2 * (first * second).sum(axis=1)
        chances = np.maximum(np.arctan2(np.abs(across), np.abs(along)) / (np.pi / 2), LEAST_CHANCE)
        pvalue = special.gammaincc(max(len(chances), 1), -np.log(chances).sum())
        return float(special.ndtri(np.clip(pvalue, 1e-300, 0.5)) ** 2)
