"""Ives and Garland's logistic regression, as R's phyloglm fits it.

A hidden binary trait evolves at rate α, with the species' mean chance as its equilibrium. At each tip it
is then changed in one direction, just often enough to give that species its own chance.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.base.jit import kernel
from cladence.engine.singular import require_distinct_tips
from cladence.gaussian.gls import Data
from cladence.gaussian.inference import Wald
from cladence.gaussian.triangles import inverse, triangle_of

# The log of α times the tree's height lies within this of zero. The searches start at these values of it.
LOG_BOUND, STARTS = 4.0, (-2.0, 0.0, 2.0, 3.5)
MOST_LOGIT, MOST_COEFFICIENTS, MOST_RESTARTS = 34.0, 30, 5
# The tests are normal. Pooling over trees needs a finite number.
NORMAL_DF = 1e9


@dataclass(frozen=True, eq=False)
class IvesGarland:
    """The model at one set of parameters. `alpha` is per unit of branch length."""

    data: Data
    offset: Floats
    coefficients: Floats
    alpha: float

    @cached_property
    def _chances(self) -> tuple[Floats, Floats]:
        """Of 0 and of 1, each computed without cancellation."""
        linear = (self.data.values[:, :-1] @ self.coefficients + self.offset).clip(-MOST_LOGIT, MOST_LOGIT)
        return special.expit(-linear), special.expit(linear)

    @cached_property
    def _kept(self) -> tuple[Floats, Floats]:
        """The chance that a hidden 0, and a hidden 1, is left as it is."""
        zero, one = (np.minimum(each / each.mean(), 1) for each in self._chances)
        return zero, one

    @cached_property
    def _inherited(self) -> Floats:
        return np.exp(-self.alpha * self.data.tree.lengths)

    @cached_property
    def llf(self) -> float:
        tree, is_one, (zero, one) = self.data.tree, self.data.values[:, -1] == 1, self._kept
        below = np.zeros((tree.n_nodes, 2))
        with np.errstate(divide="ignore"):
            below[tree.tips, 0] = np.log(np.where(is_one, 1 - zero, zero))
            below[tree.tips, 1] = np.log(np.where(is_one, one, 1 - one))
        return _prune(tree.parent, self._inherited, below, *(each.mean() for each in self._chances))

    @cached_property
    def information(self) -> Floats:
        """That of the estimating equations under the model's covariance, which gives phyloglm's errors."""
        (zero, one), tree = self._chances, self.data.tree
        loading, hidden = self._kept[0] * self._kept[1], zero.mean() * one.mean()
        slopes = self.data.values[:, :-1] * (zero * one / loading / hidden**0.5)[:, None]
        noise = np.maximum(zero * one / loading**2 / hidden - 1, 0)
        return _information(tree.parent, self._inherited, tree.tips, slopes, noise)

    @property
    def penalised_llf(self) -> float:
        """With Firth's penalty."""
        sign, log_det = np.linalg.slogdet(self.information)
        return self.llf + float(log_det) / 2 if sign > 0 else -np.inf

    @property
    def at_bound(self) -> str | None:
        position = math.log(self.alpha * self.data.tree.height)
        return None if abs(position) < LOG_BOUND - 0.02 else "lower" if position < 0 else "upper"

    def tests(self) -> Wald:
        try:
            root = np.asarray(np.linalg.cholesky(self.information).T, float)
        except np.linalg.LinAlgError:
            raise InputError("The states are separated, so maximum likelihood has no estimate.") from None
        return Wald(root, root @ self.coefficients, 1.0, NORMAL_DF)


def fit_ives_garland(data: Data, offset: Floats, penalised: bool, start: Floats) -> IvesGarland:
    """The best of several searches, half of them from the coefficients `start`."""
    if data.n_terms > MOST_COEFFICIENTS:
        raise InputError(f"Ives and Garland's model is searched in at most {MOST_COEFFICIENTS} coefficients.")
    require_distinct_tips(data.tree)
    # The search is in coefficients of an orthogonal design, whatever the predictors' units.
    basis = triangle_of(data.values[:, :-1]) / len(offset) ** 0.5
    back = inverse(basis)

    def model(point: Floats) -> IvesGarland:
        return IvesGarland(data, offset, back @ point[1:], math.exp(point[0]) / data.tree.height)

    def loss(point: Floats) -> float:
        return min(-(model(point).penalised_llf if penalised else model(point).llf), 1e100)

    def search(point: Floats, tolerance: float) -> optimize.OptimizeResult:
        # The likelihood has a kink wherever a species' chance equals the mean, so no gradient is used.
        steps = np.diag(np.where(point > 0, -0.5, 0.5))
        options = {"initial_simplex": [point, *(point + steps)], "xatol": np.inf, "fatol": tolerance}
        bounds = [(-LOG_BOUND, LOG_BOUND), *[(None, None)] * data.n_terms]
        return optimize.minimize(loss, point, method="Nelder-Mead", bounds=bounds, options=options)

    starts = [np.append(alpha, share * basis @ start) for alpha in STARTS for share in (0, 1)]
    best = min((search(point, 1e-3) for point in starts), key=lambda found: found.fun)
    for _ in range(MOST_RESTARTS):
        earlier, best = best, search(best.x, 1e-10)
        if earlier.fun - best.fun < 1e-8:
            break
    return model(best.x)


@kernel
def _prune(parent: Ints, inherited: Floats, below: Floats, zero: float, one: float) -> float:
    """The log-likelihood, from the tips' rows of `below`: the log chance of the data given each state."""
    for node in range(len(parent) - 1, -1, -1):
        top = max(below[node, 0], below[node, 1])
        if top == -np.inf:
            break
        given_zero, given_one = math.exp(below[node, 0] - top), math.exp(below[node, 1] - top)
        afresh, kept = zero * given_zero + one * given_one, inherited[node]
        if node == 0:
            return top + math.log(afresh)
        below[parent[node], 0] += top + math.log(kept * given_zero + (1 - kept) * afresh)
        below[parent[node], 1] += top + math.log(kept * given_one + (1 - kept) * afresh)
    return -np.inf


@kernel
def _information(parent: Ints, inherited: Floats, tips: Ints, columns: Floats, noise: Floats) -> Floats:
    """columnsᵀV⁻¹columns, where V is `noise` plus the correlation that is `inherited` along each path."""
    size = columns.shape[1]
    precision, pull, total = np.zeros(len(parent)), np.zeros((len(parent), size)), np.zeros((size, size))
    row = len(tips) - 1
    for node in range(len(parent) - 1, -1, -1):
        kept = inherited[node] if node else 0.0
        added = 1 - kept**2
        if row >= 0 and tips[row] == node:
            weight = 1 / max(noise[row] + added, 1e-10)
            precision[node], factor = 1.0, weight
            for first in range(size):
                pull[node, first] = columns[row, first]
            row -= 1
        else:
            weight = 1 / (1 + added * precision[node])
            factor = -added * weight
        for first in range(size):
            for second in range(size):
                total[first, second] += factor * pull[node, first] * pull[node, second]
            if node:
                pull[parent[node], first] += kept * weight * pull[node, first]
        if node:
            precision[parent[node]] += kept**2 * weight * precision[node]
    return total
