"""The leave-one-out penalty, and the plain ridge fit on arrays.

Ridge regression is the scalar kernel with variance l² on a branch of length l and the penalty as
the tips' noise. A tip's gap is then its leave-one-out residual.
"""

import math

import numpy as np

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.base.jit import inner, kernel
from cladence.engine.axis import even_grid
from cladence.engine.scalar import merged, smooth
from cladence.engine.search import minimise_on_grid
from cladence.tree import Tree

GRID_STEP = math.log(10)
TOLERANCE = 1e-4
# Where the error does not depend on the penalty (a star tree), rounding must not choose one.
TIE_BREAK = 1e-9

Data = tuple[Ints, Floats, Ints, Floats, Floats, Floats]
"""Parents, branch variances, observed nodes, their columns, 1 for a tip or 0 if fixed, and work space."""
JointData = tuple[Ints, Floats, Ints, Floats, Floats, Ints, int]
"""In place of work space: the tips whose errors count, and how many of the first columns are predictors."""


def leave_one_out_rates(tree: Tree, values: Floats) -> tuple[Floats, float]:
    """The default fit's rate at each node (0 at the root) and its penalty, with no checks on `values`.

    The values follow the order of the tips and must vary. The tree is taken as it is, so merge
    single-child nodes first.
    """
    tips, column = tree.tips.copy(), np.array(values, dtype=np.float64).reshape(-1, 1)
    noisy, work = np.ones(len(tips)), np.empty((tree.n_nodes, 4))
    penalty = best_penalty((tree.parent, tree.lengths**2, tips, column, noisy, work), penalty_grid(tree))
    return ridge_rates(tree.parent, tree.lengths, tips, column, noisy, penalty), penalty


def penalty_grid(tree: Tree) -> Floats:
    """The logarithms of the penalties searched, which scale with squared length.

    At the least, tips are all but interpolated. At the greatest, ten times the trace of LLᵀ, the
    rates share under a tenth of a degree of freedom.
    """
    lengths = tree.lengths[tree.lengths > 0]
    if not len(lengths):
        raise InputError("Every branch of the tree has length zero, so there are no rates to estimate.")
    typical = 2 * float(np.log(lengths).sum()) / len(lengths)
    low, high = typical + math.log(1e-4), math.log(10 * float((tree.lengths**2 * tree.clade_sizes).sum()))
    return even_grid(low, high, math.ceil((high - low) / GRID_STEP) + 1)


@kernel
def ridge_rates(
    parent: Ints, lengths: Floats, nodes: Ints, column: Floats, noisy: Floats, penalty: float
) -> Floats:
    """The rates at a given penalty, from data as in `Data`."""
    work, rates = np.empty((len(parent), 4)), np.zeros(len(parent))
    _gaps(penalty, (parent, lengths * lengths, nodes, column, noisy, work))
    for node in range(1, len(parent)):
        rates[node] = lengths[node] * work[node, 2] / work[node, 3]
    return rates


@kernel
def best_penalty(data: Data, grid: Floats) -> float:
    """The penalty that best predicts each tip of one column from the other data."""
    return math.exp(minimise_on_grid(_log_error, data, grid, TOLERANCE)[0])


@kernel
def best_joint_penalty(data: JointData, grid: Floats) -> float:
    """The same for several responses together, or with predictors, which are refitted without each tip."""
    return math.exp(minimise_on_grid(_joint_log_error, data, grid, TOLERANCE)[0])


@inner
def _log_error(log_penalty: float, data: Data) -> float:
    return math.log(_gaps(math.exp(log_penalty), data)) + TIE_BREAK * log_penalty


@inner
def _gaps(penalty: float, data: Data) -> float:
    """The engine's two passes for a search: one column and only the gaps, which takes half the time.

    A row of `work` holds two messages: one about the node, and what its later sisters say of its parent.
    The second ends as the node's gap and its variance. The tips' squared gaps are summed and returned.
    """
    parent, variance, nodes, column, noisy, work = data
    last, total = len(parent) - 1, 0.0
    for node in range(last + 1):
        work[node, 0], work[node, 1] = 0.0, np.inf
    for row in range(len(nodes)):
        work[nodes[row], 0], work[nodes[row], 1] = column[row, 0], noisy[row] * penalty
    for node in range(last, 0, -1):
        above = parent[node]
        mean, spread = work[node, 2], work[node, 3] = work[above, 0], work[above, 1]
        weight, work[above, 1] = merged(spread, work[node, 1] + variance[node])
        work[above, 0] = mean + weight * (work[node, 0] - mean)
    # From here the first message is that from outside a node's clade, and from its children so far.
    work[0, 1] = np.inf
    for node in range(1, last + 1):
        above = parent[node]
        inside, passed = work[node, 0], work[node, 1] + variance[node]
        mean, spread = work[above, 0], work[above, 1]
        weight, work[above, 1] = merged(spread, passed)
        work[above, 0] = mean + weight * (inside - mean)
        weight, spread = merged(spread, work[node, 3])
        outside = mean + weight * (work[node, 2] - mean)
        work[node, 0], work[node, 1] = outside, spread + variance[node]
        work[node, 2], work[node, 3] = inside - outside, spread + passed
        if node == last or parent[node + 1] != node:
            total += (inside - outside) ** 2
    return total


@inner
def _joint_log_error(log_penalty: float, data: JointData) -> float:
    parent, variance, nodes, columns, noisy, scored, n_predictors = data
    up, down = smooth(parent, variance, nodes, columns, noisy * math.exp(log_penalty))
    if up.singular >= 0:
        return np.inf
    for predictor in range(n_predictors):
        _sweep(up.contrasts, down.gap, predictor)
    total = 0.0
    for tip in scored:
        leverage = 0.0
        for predictor in range(n_predictors):
            leverage += down.gap[tip, predictor] ** 2 / down.gap_variance[tip]
        for response in range(n_predictors, columns.shape[1]):
            total += (down.gap[tip, response] / (1 - leverage)) ** 2
    return math.log(total) + TIE_BREAK * log_penalty


@inner
def _sweep(contrasts: Floats, gap: Floats, predictor: int) -> None:
    """One Gram-Schmidt step on the contrasts' columns, repeated on the gaps, which are linear in them."""
    for column in range(predictor, contrasts.shape[1]):
        product = 0.0
        for row in range(len(contrasts)):
            product += contrasts[row, predictor] * contrasts[row, column]
        for table in (contrasts, gap):
            for row in range(len(table)):
                if column == predictor:
                    table[row, column] /= math.sqrt(product)
                else:
                    table[row, column] -= product * table[row, predictor]
