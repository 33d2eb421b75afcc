"""``cladence models``: which process shaped a trait."""

from pathlib import Path
from typing import Literal

from cladence.base.errors import InputError
from cladence.cli.options import PRINT_ONLY, UNNAMED, Inputs, Output, Repeated, TestedTraits

WRITES = "models.csv parameters.csv estimates.csv models contrasts profile groups"


def models(
    inputs: Inputs,
    *,
    chosen: TestedTraits = UNNAMED,
    model: str | None = None,
    group: str | None = None,
    clade: Repeated = (),
    simmap: Path | None = None,
    noise: float | None = None,
    method: Literal["ML", "REML"] = "ML",
    output: Output = PRINT_ONLY,
) -> None:
    """Compare Brownian motion with a pull to an optimum, a burst, trends and persistence, or fit one of them.

    Parameters
    ----------
    model
        Fit only this: white, BM, lambda, OU, OUrandomRoot, EB, rate_trend, mean_trend or persistence; with
        groups, BMS (a rate for each) or OUM (an optimum for each).
    group
        A column of groups, which may differ in rate or in optimum. The ancestors' groups are inferred.
    clade
        A group that is a clade: a node's label, or A,B for the common ancestor of two species. Repeat for
        several.
    simmap
        A file of one or more maps of the groups on this tree, in SIMMAP format.
    noise
        The variance of the error in a species' value, after any --log. By default it is estimated.
    method
        How to fit one --model. Models are always compared by ML.
    chosen.level
        The coverage of the intervals. A test is passed below 1 - level.
    """
    if sum(map(bool, (group, clade, simmap))) > 1:
        raise InputError("Give the groups in one way: --group, --clade or --simmap.")
    if method == "REML" and model is None:
        raise InputError("REML likelihoods of different models cannot be compared. Name one --model.")

    import pandas as pd

    import cladence
    from cladence.cli.analysis import run_each_trait
    from cladence.data.regimes import Groups
    from cladence.inference.result import Result
    from cladence.tree import Tree

    maps = None if simmap is None else cladence.read_simmap(simmap)

    def analyse(tree: Tree, y: pd.Series, column: pd.Series | None) -> Result:
        groups: Groups | None = list(map(tree.names_in, clade)) or maps or column
        if model is None:
            return cladence.compare_trait_models(tree, y, groups=groups, noise=noise, level=chosen.level)
        return cladence.trait_model(
            tree, y, model, groups=groups, noise=noise, method=method, level=chosen.level
        )

    run_each_trait(analyse, chosen, inputs, output, writes=WRITES, group=group, files=[simmap])
