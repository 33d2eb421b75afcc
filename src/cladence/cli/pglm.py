"""``cladence pglm``."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from cladence.base.errors import InputError
from cladence.cli.options import PRINT_ONLY, Inputs, Output
from cladence.cli.pgls import Effects

if TYPE_CHECKING:
    import pandas as pd

    from cladence.inference.result import Result
    from cladence.tree import Tree

NO_EFFECTS = Effects()


def pglm(
    inputs: Inputs,
    formula: str,
    *,
    family: Literal["binomial", "poisson"] = "binomial",
    method: Literal["robust", "logistic_MPLE", "logistic_MLE"] = "robust",
    level: float = 0.95,
    effects: Effects = NO_EFFECTS,
    output: Output = PRINT_ONLY,
) -> None:
    """Logistic and Poisson regression that allow for shared ancestry.

    Parameters
    ----------
    formula
        Such as "live_birth ~ temperature", or "parasites ~ log(mass) + offset(log(effort))".
    family
        Binomial for a response with two states, or poisson for counts, overdispersed or not.
    method
        The two logistic methods are those of R's phyloglm, and assume Ives and Garland's model.
    level
        The confidence level of the intervals.
    """
    if inputs.table.individuals:
        raise InputError(
            "pglm takes one row for each species. Add up individuals' counts, and give their number as "
            "offset(log(n))."
        )

    import cladence
    from cladence.cli.analysis import run_analysis
    from cladence.glm.wording import predictions

    def analyse(tree: Tree, table: pd.DataFrame) -> Result:
        fit = cladence.pglm(formula, tree, table, family, method=method, level=level)
        tables = effects.tables(fit, f"{fit.kind.scale} at {{}}")
        return replace(fit, extras=tables | ({"predictions": predictions(fit)} if effects.predict else {}))

    writes = f"coefficients.csv terms.csv evidence.csv species.csv fit {effects.writes()}"
    run_analysis(analyse, inputs, output, writes=writes)
