"""Phylogenetic logistic and Poisson regression from a formula."""

import numpy as np
import pandas as pd

from cladence.base.errors import InputError, require_choice, require_level
from cladence.data.diagnosis import require_computable_lengths
from cladence.data.matching import match_species
from cladence.data.states import blank_uncertain, note_mixed_levels
from cladence.formulas import as_table, build_design, read_formula, select
from cladence.gaussian.gls import Data, require_enough_species
from cladence.gaussian.triangles import require_full_rank, triangle_of
from cladence.glm.equations import fit_equations
from cladence.glm.families import BINOMIAL, find_family
from cladence.glm.result import PglmResult
from cladence.regression.source import Source
from cladence.tree import Tree
from cladence.tree.foreign import as_tree

METHODS = "robust", "logistic_MPLE", "logistic_MLE"


def pglm(
    formula: str,
    tree: Tree,
    table: pd.DataFrame,
    family: str = "binomial",
    *,
    method: str = "robust",
    level: float = 0.95,
) -> PglmResult:
    """Regress a binary trait or a count on other traits, allowing for the resemblance of related species.

    The tests hold however the response evolved, allow for overdispersed counts, and still work when a
    predictor separates the two states perfectly. Logistic coefficients are population-averaged.

    Args:
        formula: As for `pgls`, such as ``"parasites ~ log(mass) + offset(log(effort))"``. A binary response
            is any column or comparison with two values; the chance of the second, in order, is modelled.
        tree: The phylogeny; fossil tips and polytomies are allowed.
        table: Traits, indexed by species. Columns of text are factors.
        family: "binomial" for two states, or "poisson" for counts.
        method: "logistic_MPLE" and "logistic_MLE" give Ives and Garland's model as R's phyloglm fits it,
            with tests that assume it.
        level: The confidence level of the intervals.

    Returns:
        The fit, with `params`, `pvalues` and `conf_int()` on the scale of log odds or log means, and
        `ratios()`.

    Unsuitable:
        For more than two categories, proportions, or a binary trait that changed only once or twice.

    Example:
        >>> fit = cladence.pglm("activity == 'Nocturnal' ~ log_skull_length", tree, traits)
        >>> fit.ratios().columns.tolist()
        ['odds_ratio', 'lower', 'upper', 'pvalue']
    """
    require_level(level)
    require_choice("method", method, METHODS)
    kind, table = find_family(family), as_table(table)
    if method != "robust" and kind is not BINOMIAL:
        raise InputError(f"The method {method} is for a binary response, not for counts.")
    parsed = read_formula(formula, dict.fromkeys(table.columns.tolist()), needs_response=True)
    tree, used = as_tree(tree), select(table, parsed.columns)
    of_response = [name for name in used if name not in parsed.predictor_columns]
    used = used.assign(**{name: blank_uncertain(used[name]) for name in of_response})
    note_mixed_levels(used)
    matching = match_species(tree, used)
    rows, pruned = matching.rows, matching.tree.without_single_children()
    response, states = kind.read(parsed, used, rows)
    design, matrix = build_design(parsed, used, rows, pruned.n_tips)
    require_enough_species(design.names, pruned.n_tips)
    require_full_rank(triangle_of(matrix), design.names, has_response=False)
    _require_lengths(pruned)
    names, source = (*design.names, str(parsed.response)), Source(design, tree, used, rows)
    data = Data(pruned, np.column_stack((matrix, response)), names, products=design.products)
    equations, linear = fit_equations(data, kind, source.offset)
    return PglmResult(
        matching=matching, level=level, source=source, equations=equations, linear=linear, states=states,
        method=method,
    )  # fmt: skip


def _require_lengths(tree: Tree) -> None:
    require_computable_lengths(tree)
    if not tree.height:
        raise InputError("Every branch has a length of zero, so the tree says nothing of resemblance.")
