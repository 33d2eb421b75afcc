"""`evolving_rates`: each branch's Brownian variance, when the log variance drifts along the tree."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from cladence.base.arrays import Floats
from cladence.base.errors import note, require_level
from cladence.data.matching import Matching
from cladence.speed.evolving_result import EvolvingRates
from cladence.speed.field import fit_field
from cladence.speed.log_scale import on_both_scales
from cladence.speed.together import Traits, match_subject
from cladence.speed.trait import Noise, scale_trait
from cladence.speed.variation import rate_tests
from cladence.tree import Tree

# The fit takes the drift and scatter as known. Chosen by simulation: amid noise or scatter, the interval of a
# trend covers 87% without this, and 95% with it.
TREND_WIDENING = 1.3


def evolving_rates(
    tree: Tree, y: Traits, *, trend: bool = False, noise: Noise = None, level: float = 0.95
) -> EvolvingRates:
    """How fast a trait evolved on each branch, whether that varies, and whether speed is inherited.

    The trait is Brownian, and the logarithm of its rate is itself Brownian (Martin et al. 2023), plus a
    part that is each branch's own. The fit is deterministic and takes linear time. Each rate borrows from
    its neighbours; for abrupt changes in whole clades, see `rate_shifts`.

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species. If it fits decisively better on the log scale, as sizes do, the
            result says so first, and has the same analysis of the logarithm as `on_log_scale`.
            A table of traits in one unit, such as a shape's coordinates, is taken as one.
        trend: Let the log rate also rise or fall steadily with time, as in an early burst.
        noise: The variance of the error in a species' value: a number, or a Series of squared standard
            errors. By default one variance is estimated.
        level: The coverage of the intervals. The tests are read at 1 - level.

    Returns: An `EvolvingRates`, with `rates`, `intervals`, `variation_test` and `inheritance_test`.

    Unsuitable: For counts or categories, and for a few dozen species unless the effect is strong.

    Example:
        >>> cladence.evolving_rates(tree, traits["log_orbit_area"]).to_frame().columns.tolist()
        ['rate', 'lower', 'upper']
    """
    require_level(level)
    matching, name, values, _ = match_subject(tree, y)
    analyse = partial(fit_evolving, matching, matching.tree, trend=trend, level=level)
    return on_both_scales(analyse, matching.tree, name, values, noise)


def fit_evolving(
    matching: Matching, tree: Tree, name: str, values: Floats, noise: Noise, *, trend: bool, level: float
) -> EvolvingRates:
    """`evolving_rates` on one scale, for values that are matched to the tips of `tree`."""
    trait = scale_trait(tree, values, noise)
    field, height = fit_field(trait, trend), tree.height
    if not field.settled:
        note(
            f"The evolving rates of {name} did not settle, so read them as rough. This happens when "
            "many species share one value, or noise could explain nearly everything."
        )
    variation, inheritance = rate_tests(trait)
    return EvolvingRates(
        matching=matching,
        tree=tree,
        trait=name,
        n_traits=trait.n_traits,
        dimensions=trait.dimensions,
        level=level,
        drift=field.drift / height,
        scatter=field.scatter,
        trend=float(field.trend) / height if trend else None,
        trend_se=TREND_WIDENING * math.sqrt(field.trend_variance) / height if trend else None,
        noise=trait.noise_variance(field.extra_noise),
        noise_known=trait.noise_known,
        constant_rate=trait.constant_rate,
        variation_test=variation,
        inheritance_test=inheritance,
        converged=field.settled,
        _log_rates=field.mean + math.log(trait.rate_unit),
        _log_errors=np.sqrt(field.variance),
    )
