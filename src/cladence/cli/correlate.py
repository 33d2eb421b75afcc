"""``cladence correlate``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from cladence.base.errors import InputError
from cladence.cli.options import PRINT_ONLY, UNNAMED, Inputs, Output, Repeated, TestedTraits

if TYPE_CHECKING:
    from cladence.inference.result import Result
    from cladence.tree import Tree


def correlate(
    inputs: Inputs,
    *,
    chosen: TestedTraits = UNNAMED,
    criterion: Literal["lambda", "residual-lambda", "llf", "aic", "r2", "pvalue"] = "lambda",
    categorical: Repeated = (),
    inference: Literal["robust", "classical", "pagel"] = "robust",
    output: Output = PRINT_ONLY,
) -> None:
    """Whether traits evolve together, whichever is named first.

    A column of words, or of only two values, is a discrete trait.

    Parameters
    ----------
    chosen.trait
        A column to analyse. Name two for one test, or more for all their pairs. Without it, all pairs
        of the columns of numbers or categories are tested.
    chosen.all_traits
        Test all pairs of those columns, which is also the default.
    chosen.log
        Take natural logarithms of the continuous traits first.
    categorical
        A column whose numbers are codes for categories. May be repeated.
    inference
        Robust tests hold when lineages differ in speed. The classical t test is that of R's phylolm, and
        pagel is Pagel's test of two binary traits.
    criterion
        How the response is chosen. The default takes the trait with the higher Pagel's λ.
    chosen.level
        The confidence level; significance and false discoveries are judged at 1 minus this.
    """
    trait, log, level = chosen.trait, chosen.log, chosen.level
    if len(trait) == 1 or (trait and chosen.all_traits) or len(set(trait)) < len(trait):
        raise InputError(
            "Name two or more different columns, each with its own --trait, or none for all pairs."
        )

    import pandas as pd

    import cladence
    from cladence.cli.analysis import run_analysis
    from cladence.cli.columns import by_species, column, groups_by_species, usable_traits
    from cladence.data.states import is_discrete
    from cladence.regression.pairs import trait_columns

    options: dict[str, Any] = {"criterion": criterion, "level": level, "inference": inference}
    individuals = inputs.table.individuals

    def analyse(tree: Tree, table: pd.DataFrame) -> Result:
        codes = [column(table, name).name for name in categorical]

        def prepare(name: str) -> pd.Series:
            values = column(table, name)
            # Individuals' zeros and ones average to a share, which is continuous.
            is_averaged = individuals and values.dtype.kind in "fiu"
            if name in codes or (not is_averaged and is_discrete(values[values.index.isin(tree.tip_index)])):
                return groups_by_species(tree, values, individuals=individuals).astype("category")
            return by_species(tree, values, log=log, individuals=individuals)

        names = [column(table, name).name for name in trait] or trait_columns(table)
        if (log or individuals) and len(trait) != 2:
            names = usable_traits(names, prepare, tree)
        columns = list(map(prepare, names))
        if len(trait) == 2:
            return cladence.correlate(tree, columns[0], columns[1], **options)
        used = pd.concat(columns, axis=1) if columns else table[[]]
        return cladence.correlate_all(tree, used, list(used), **options)

    writes = (
        "directions.csv pairs.csv evidence.csv states.csv differences.csv rates.csv "
        "directions pairs states traits"
    )
    run_analysis(analyse, inputs, output, writes=writes, many_traits=len(trait) != 2)
