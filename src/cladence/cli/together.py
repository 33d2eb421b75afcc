"""``--together``: several traits analysed as one."""

from collections.abc import Callable

import pandas as pd

from cladence.cli.analysis import run_analysis
from cladence.cli.columns import chosen_columns, column, groups_by_species
from cladence.cli.options import Inputs, Output, Traits
from cladence.data.individuals import species_means
from cladence.inference.result import Result
from cladence.tree import Tree


def run_together(
    analyse: Callable[[Tree, pd.DataFrame, pd.Series | None], Result],
    traits: Traits,
    inputs: Inputs,
    output: Output,
    *,
    writes: str,
    group: str | None = None,
) -> None:
    """As `run_each_trait`, with one table of all the traits."""
    traits.require_named()

    def on_table(tree: Tree, table: pd.DataFrame) -> Result:
        individuals, groups = inputs.table.individuals, None
        if group is not None:
            groups = groups_by_species(tree, column(table, group), individuals=individuals)
            table = table if traits.trait else table.drop(columns=groups.name)
        chosen = chosen_columns(tree, table, traits.trait, log=traits.log)
        return analyse(tree, species_means(tree, chosen) if individuals else chosen, groups)

    run_analysis(on_table, inputs, output, writes=writes)
