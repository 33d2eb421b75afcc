"""Testing the model of a regression's residuals against Brownian motion."""

import numpy as np

from cladence.engine.axis import position_of
from cladence.gaussian.gls import Gls
from cladence.processes.likelihood import Likelihood, Structure, Trait
from cladence.processes.shape_test import ShapeTest

FEWEST_RESIDUALS = 6


def residual_pvalue(gls: Gls) -> float:
    """Individuals are averaged by species. The test has a constant term, whether the formula does or not."""
    data, model, axis = gls.data, gls.frame.settings.model, gls.frame.axis
    tree, values, errors = data.tree, data.values, data.errors
    if data.row_tips is not None:
        counts = np.bincount(data.row_tips, minlength=tree.n_tips)
        values = np.column_stack([np.bincount(data.row_tips, each, tree.n_tips) for each in values.T])
        tree, counts, values = tree.keep_tips(counts > 0), counts[counts > 0], values[counts > 0]
        values, errors = values / counts[:, None], 1 / counts
    centred = values[:, :-1] - values[:, :-1].mean(axis=0)
    lengths = np.linalg.norm(values[:, :-1], axis=0)
    design, sizes, _ = np.linalg.svd(centred / np.where(lengths > 0, lengths, 1), full_matrices=False)
    design = design[:, sizes > 1e-9]
    if tree.n_tips - design.shape[1] - 1 < FEWEST_RESIDUALS:
        return 1.0
    residuals = values[:, -1] - design @ (design.T @ values[:, -1])
    trait, structure = (
        Trait(tree.simplified(), residuals, errors),
        Structure(model, (axis.low, axis.high), design),
    )
    estimate = position_of(Likelihood(trait.with_free_noise, structure, reml=True).axis, gls.parameter)
    return ShapeTest(trait, structure, estimate).pvalue
