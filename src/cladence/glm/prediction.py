"""A species' response, predicted from its predictors and its relatives."""

from dataclasses import replace

import numpy as np
from scipy import special

from cladence.base.arrays import Floats, Ints
from cladence.engine.scalar import smooth
from cladence.gaussian.layout import lay_out
from cladence.glm.equations import Equations
from cladence.glm.families import BINOMIAL
from cladence.tree import Tree


def predict_tips(
    equations: Equations, linear: Floats, tree: Tree, tips: Ints, design: Floats, offset: Floats, level: float
) -> dict[str, Floats]:
    """Predict `tips` of a tree that also holds the fitted species, given their design and offset."""
    gls, working, family = equations.regression(linear), equations.working(linear), equations.family
    layout, own = lay_out(tree), equations.data.tree
    fitted = layout.observed[tree.tip_index.get_indexer(own.tip_index)]
    # Further tips can move the root, so the rate is kept and not the height.
    whole = replace(equations, layout=layout._replace(observed=fitted, height=own.height), added=np.zeros(1))
    columns = whole.columns(equations.design @ gls.root_inverse, working._replace(response=gls.residuals))
    noise = np.concatenate(([0], whole.noise(working, whole.share)))
    down = smooth(layout.parent, whole.evolved(whole.share), whole.nodes, columns, noise)[1]
    nodes, line = layout.observed[tips], design @ gls.coefficients + offset
    from_relatives, mean = down.mean[nodes, -1], family.mean(line)
    if family is BINOMIAL:
        least = 0.5 / len(linear)
        chance = mean + family.variance(mean) * from_relatives
        return {"predicted": chance.clip(least, 1 - least), "fitted": mean}
    unexplained = design @ gls.root_inverse - down.mean[nodes, :-1]
    spread = gls.scale * (down.spread[nodes] + (unexplained**2).sum(axis=1))
    predicted, of_noise = np.exp(line + from_relatives + spread / 2), gls.scale * (1 - whole.share)
    dispersion = of_noise * (1 - whole.excess) * working.variance.mean()
    dispersion += predicted * (np.expm1(spread) + np.exp(spread) * of_noise * whole.excess)
    return {"predicted": predicted, **_count_limits(predicted, dispersion, level), "fitted": mean}


def _count_limits(mean: Floats, dispersion: Floats, level: float) -> dict[str, Floats]:
    """Those of a negative binomial whose variance is `dispersion` times its mean, or else of a Poisson."""
    excess = np.maximum(dispersion - 1, 1e-6)
    lower, upper = (
        np.ceil(special.nbdtrik(tail, mean / excess, 1 / (1 + excess)) - 1e-9) + 0.0
        for tail in ((1 - level) / 2, (1 + level) / 2)
    )
    return {"lower": lower, "upper": upper}
