"""What a shift of the optimum on each branch would add to a fit, for all branches in one pass."""

import numpy as np

from cladence.base.arrays import Floats
from cladence.engine.scalar import downward, observe, upward
from cladence.models.process import PULL
from cladence.processes.likelihood import Likelihood
from cladence.tree import walks

# A shift that the design leaves less than this share of its information is already in the model.
CONFOUNDED = 1e-7


def shift_gains(likelihood: Likelihood, x: Floats, *, sudden: bool = False) -> Floats:
    """For each node, the share of the residual squares that a shift at the start of its branch would remove.

    Times its weight, a tip's response to the shift is a function of its depth, less that function where the
    shift happened. The first part is one column for all shifts, and the second is a jump on the branch.
    A `sudden` shift, in a model without a pull, is that jump alone.
    """
    likelihood.evaluate(x)
    problem, layout = likelihood.problem, likelihood.trait.layout
    parent, tips, pull = layout.parent, layout.observed, problem.process[PULL]
    course = problem.weights[0] * np.expm1(pull * layout.depths) / pull if pull else layout.depths
    course = np.zeros(len(parent)) if sudden else course
    # A row for the origin, then the orthonormal design, the residual and the course.
    columns = np.zeros((len(tips) + 1, problem.mean.shape[1] + 1))
    columns[1:, :-1], columns[1:, -1] = problem.mean[tips] @ likelihood.root_inverse(), course[tips]
    own = observe(len(parent), np.append(0, tips), columns, np.zeros(len(columns)))
    mean, spread = own[0].copy(), own[1].copy()
    contrasts = upward(parent, problem.variance, mean, spread, columns).contrasts
    down = downward(parent, problem.variance, *own, mean, spread)
    at_nodes = (
        np.bincount(likelihood.trait.owners, each * contrasts[:, -1], len(parent)) for each in contrasts.T
    )
    inside = np.column_stack([walks.clade_sums(parent, each.astype(float)) for each in at_nodes])
    jump = mean[:, -1] - course[parent] + sudden
    per_gap = np.divide(jump, down.gap_variance, out=np.zeros(len(jump)), where=down.gap_variance > 0)
    products, size = inside[:, :-1] + down.gap[:, :-1] * per_gap[:, None], inside[:, -1] + jump * per_gap
    free = size - (products[:, :-1] ** 2).sum(axis=1)
    gains = np.divide(products[:, -1] ** 2, free, out=np.zeros(len(jump)), where=free > CONFOUNDED * size)
    return np.asarray(gains[layout.position])
