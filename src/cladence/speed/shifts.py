"""`rate_shifts`: clades and states in which a trait evolved faster or slower."""

from typing import Literal, get_args

import pandas as pd

from cladence.base.arrays import Floats
from cladence.base.errors import InputError, require_choice, require_count, require_level
from cladence.data.groups import Clades, find_clades
from cladence.speed.log_scale import on_both_scales
from cladence.speed.rrphylo import RateDifferences, differences_of, require_one_mode
from cladence.speed.shifts_result import RateShifts
from cladence.speed.together import Traits, match_subject
from cladence.speed.trait import Noise, scale_trait
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

Convention = Literal["default", "rrphylo"]

MIN_TIPS = 5


def rate_shifts(
    tree: Tree,
    y: Traits,
    *,
    clades: Clades | None = None,
    states: pd.Series | None = None,
    noise: Noise = None,
    level: float = 0.95,
    min_tips: int | None = None,
    max_shifts: int = 20,
    convention: Convention = "default",
) -> RateShifts | RateDifferences:
    """Find or test differences in the Brownian rate of a trait, each as a ratio with an interval.

    By default every clade is tried, and the chance of reporting any shift at a constant rate is held to
    1 - level. Rates that drift gradually also give shifts; `evolving_rates` describes those better.

    Args:
        tree: Any rooted tree.
        y: The trait, indexed by species. If it fits decisively better on the log scale, as sizes do, the
            result says so first, and has the same analysis of the logarithm as `on_log_scale`.
            A table of traits in one unit, such as a shape's coordinates, is taken as one.
        clades: Test these instead of scanning: node labels or pairs of species, in a list, or in a dict
            that names them. They must have been chosen without looking at the trait.
        states: Compare the rates in these states, indexed by species, instead of scanning.
        noise: The variance of the error in a species' value: a number, or a Series of squared standard
            errors. By default one variance is estimated.
        level: The coverage of the intervals. A difference is significant below 1 - level.
        min_tips: The fewest species on either side of a scanned shift: 5, or for RRphylo a tenth of them.
        max_shifts: The scan stops at this many shifts, and says so.
        convention: "rrphylo" gives RRphylo's differences in mean absolute ridge rate, without p-values.

    Returns: A `RateShifts`, whose `shifts` are the significant `comparisons`; for RRphylo, `RateDifferences`.

    Unsuitable: For clades picked by looking at the trait (scan instead), and for counts or categories.

    Example:
        >>> cladence.rate_shifts(tree, traits["log_orbit_area"], states=traits["activity"]).n_tried
        3
    """
    require_choice("convention", convention, get_args(Convention))
    require_level(level)
    require_one_mode(clades, states, min_tips)
    require_count("min_tips", MIN_TIPS if min_tips is None else min_tips, 2)
    require_count("max_shifts", max_shifts, 1)
    if noise is not None and convention == "rrphylo":
        raise InputError("RRphylo's convention has no tip noise; leave noise out.")
    given = as_tree(tree)
    matching, name, values, levels = match_subject(given, y, states)
    if convention == "rrphylo":
        if values.ndim > 1:
            raise InputError("RRphylo's convention takes one trait at a time.")
        from cladence.ridge_rates.fit import ridge

        fit = ridge(
            matching.tree, pd.Series(values, matching.tree.tip_index, name=name), convention="rrphylo"
        )
        return differences_of(fit, given, matching, clades, levels, min_tips)

    # SciPy's optimisers are slow to import, and `evolving_rates` shares this package.
    from cladence.speed.comparisons import compare_clades, compare_states, scan_clades

    def on_scale(name: str, values: Floats, noise: Noise) -> RateShifts:
        trait = scale_trait(matching.tree.without_single_children(), values, noise)
        if levels is not None:
            mode, found = "states", compare_states(trait, levels, level)
        elif clades is not None:
            mode, found = "clades", compare_clades(trait, find_clades(given, trait.tree, clades), level)
        else:
            mode, found = "scan", scan_clades(trait, level, min_tips or MIN_TIPS, max_shifts)
        return RateShifts(
            matching=matching,
            tree=trait.tree,
            trait=name,
            n_traits=trait.n_traits,
            dimensions=trait.dimensions,
            mode=mode,
            level=level,
            comparisons=found.table,
            pvalue=found.pvalue,
            n_tried=found.n_tried,
            min_tips=min_tips or MIN_TIPS,
            cut_short=found.cut_short,
            outliers=tuple(str(trait.tree.keys[node]) for node in found.model.aside),
            regime_rates=found.rates,
            noise=trait.noise_variance(found.model.extra_noise),
            noise_known=trait.noise_known,
            dispersion=max(found.model.dispersion, 1.0),
            drift=found.drift / trait.tree.height,
            _variance=found.variance,
            _states=levels,
        )

    return on_both_scales(on_scale, matching.tree, name, values, noise)
