"""``cladence manova``: whether many traits, taken as one, depend on some predictors."""

from typing import Literal

from cladence.cli.options import PRINT_ONLY, UNNAMED, Inputs, Output, TestedTraits


def manova(
    inputs: Inputs,
    formula: str,
    *,
    chosen: TestedTraits = UNNAMED,
    model: Literal["lambda", "BM"] = "lambda",
    test: Literal["robust", "Pillai", "Wilks", "Hotelling-Lawley", "Roy"] = "robust",
    output: Output = PRINT_ONLY,
) -> None:
    """Test each term of a formula against many responses together.

    Parameters
    ----------
    formula
        The predictors alone, such as "~ log(mass) + diet".
    chosen.trait
        A response; repeat it for each. Without it, the responses are all the other columns of numbers.
    chosen.all_traits
        Take all the other columns of numbers, which is also the default.
    chosen.log
        Take the natural logarithms of the responses.
    chosen.level
        A term is significant below 1 - level.
    model
        How the residuals evolve.
    test
        The classical tests assume even rates, and need more species than responses.
    """
    import pandas as pd

    import cladence
    from cladence.cli.analysis import run_analysis
    from cladence.cli.columns import chosen_columns
    from cladence.data.individuals import species_means
    from cladence.inference.result import Result
    from cladence.regression.many import read_predictors
    from cladence.tree import Tree

    def analyse(tree: Tree, table: pd.DataFrame) -> Result:
        predictors = list(read_predictors(formula, table).predictor_columns)
        others = table if chosen.trait else table.drop(columns=predictors)
        table, responses = table[predictors], chosen_columns(tree, others, chosen.trait, log=chosen.log)
        if inputs.table.individuals:
            table, responses = species_means(tree, table), species_means(tree, responses)
        return cladence.manova(formula, tree, table, responses, model, test=test, level=chosen.level)

    run_analysis(analyse, inputs, output, writes="manova.csv manova")
