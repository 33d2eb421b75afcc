"""``cladence multivariate``: many traits at once, with gaps."""

from dataclasses import replace
from typing import Literal

from cladence.base.errors import InputError, note
from cladence.cli.options import PRINT_ONLY, UNNAMED, Flag, Inputs, Output, TestedTraits

WRITES = "correlations.csv trait_rates.csv ancestors.csv imputed_cells.csv accuracy.csv correlations"
WRITES_OF_PCA = "components.csv loadings.csv vectors.csv scores.csv morphospace scree"


def multivariate(
    inputs: Inputs,
    *,
    chosen: TestedTraits = UNNAMED,
    model: Literal["BM", "lambda"] = "BM",
    noise: float | None = None,
    method: Literal["REML", "ML"] = "REML",
    pca: Literal["phylogenetic", "ordinary"] | None = None,
    scale: Flag = False,
    size: str | None = None,
    seed: int = 0,
    output: Output = PRINT_ONLY,
) -> None:
    """Fit several traits together: their correlations, missing cells, ancestors and principal components.

    Parameters
    ----------
    chosen.trait
        A column to include; repeat it for each. Without it, every column of numbers is included.
    chosen.all_traits
        Include every column of numbers, which is also the default.
    model
        With lambda, one λ serves all the traits, in place of noise.
    noise
        The variance of the error in every cell, after any --log. By default each trait's is estimated.
    method
        Restricted or plain maximum likelihood.
    pca
        Add principal components of this kind.
    scale
        Take the components of correlations, as traits in different units need.
    size
        A trait to remove by regression before the components are taken.
    seed
        The same seed hides the same cells in cross-validation.
    """
    if pca is None and (scale or size is not None):
        raise InputError("--scale and --size are for principal components, so they need --pca.")

    import pandas as pd

    import cladence
    from cladence.cli.analysis import run_analysis
    from cladence.cli.columns import chosen_columns, column
    from cladence.inference.result import Result
    from cladence.tree import Tree

    def analyse(tree: Tree, table: pd.DataFrame) -> Result:
        names = (*chosen.trait, size) if size is not None and chosen.trait else chosen.trait
        found = cladence.multivariate(
            tree, chosen_columns(tree, table, names, log=chosen.log), model, noise=noise, method=method,
            individuals=inputs.table.individuals, level=chosen.level, seed=seed,
        )  # fmt: skip
        if pca is None:
            return found
        removed = (
            None if size is None else ("log({})" if chosen.log else "{}").format(column(table, size).name)
        )
        return replace(
            found, components=found.pca(scale=scale, size=removed, phylogenetic=pca == "phylogenetic")
        )

    def of_sample(tree: Tree, table: pd.DataFrame) -> Result:
        note("Imputed cells, ancestors and components' scores are not pooled. For them, give one tree.")
        return analyse(tree, table)

    writes = f"{WRITES} {WRITES_OF_PCA if pca else ''}"
    run_analysis(analyse, inputs, output, writes=writes, repeated=of_sample)
