"""``cladence signal``."""

from dataclasses import replace

from cladence.base.errors import InputError
from cladence.cli.options import PRINT_ONLY, UNNAMED, Flag, Inputs, Output, TestedTraits


def signal(
    inputs: Inputs,
    *,
    chosen: TestedTraits = UNNAMED,
    permutations: int = 999,
    seed: int = 0,
    categorical: Flag = False,
    ancestral_states: Flag = False,
    noise: float | None = None,
    output: Output = PRINT_ONLY,
) -> None:
    """How closely relatives resemble each other: Pagel's λ and Blomberg's K.

    A column of words, or of two values, is a discrete trait, and is measured by its number of changes.
    --log leaves it as it is.

    Parameters
    ----------
    permutations
        The number of shuffles in the test of K, or of a discrete trait; 0 skips the test.
    seed
        The same seed gives the same shuffles.
    categorical
        The numbers are codes for categories.
    ancestral_states
        Also estimate one trait's ancestral states under Brownian motion; --out saves them.
    noise
        For the ancestral states, the variance of the error in a species' value, after any --log. By default
        it is estimated; 0 gives phytools' fastAnc.
    """
    if ancestral_states and (chosen.all_traits or len(set(chosen.trait)) > 1):
        raise InputError("--ancestral-states takes one --trait at a time.")
    if categorical and (chosen.log or inputs.table.individuals):
        raise InputError("Codes for categories cannot be logged or averaged. Write them as words.")
    if noise is not None and not ancestral_states:
        raise InputError("--noise is for the ancestors, so it needs --ancestral-states.")

    import pandas as pd

    import cladence
    from cladence.cli.analysis import run_each_trait
    from cladence.inference.result import Result
    from cladence.traits.signal import SignalResult
    from cladence.tree import Tree

    def analyse(tree: Tree, y: pd.Series, _: pd.Series | None) -> Result:
        y = y.astype("category") if categorical else y
        found = cladence.signal(tree, y, permutations=permutations, seed=seed, level=chosen.level)
        if ancestral_states:
            if not isinstance(found, SignalResult):
                raise InputError(f"{y.name} is a discrete trait, so use cladence discrete for its ancestors.")
            return replace(
                found, ancestors=cladence.ancestral_states(tree, y, noise=noise, level=chosen.level)
            )
        return found

    ancestors = "annotated_tree.nex ancestors.csv ancestors" if ancestral_states else ""
    writes = f"signal.csv lambda shuffles {ancestors}"
    run_each_trait(analyse, chosen, inputs, output, writes=writes, takes_discrete=True)
