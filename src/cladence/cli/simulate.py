"""``cladence simulate``."""

import inspect
from pathlib import Path
from typing import Any, Literal

from cladence.base.errors import InputError, note
from cladence.cli.options import PRINT_ONLY, Flag, Output, Repeated, Several

WRITES = (
    "annotated_tree.nex tree.nwk traits.csv true_nodes.csv true_rates.csv true_variances.csv true_changes.csv"
)


def simulate(
    tree: Path | None = None,
    *,
    shape: Literal["pure-birth", "birth-death", "coalescent", "balanced", "ladder", "star", "random"]
    | None = None,
    tips: int | None = None,
    extinction: float = 0.5,
    fossils: Flag = False,
    model: str = "BM",
    replicates: int = 1,
    variance: float = 1.0,
    parameter: float | None = None,
    phi: Several[float] = (),
    theta: Several[float] = (),
    gamma: float | None = None,
    alpha: float | None = None,
    half_life: float | None = None,
    noise: float = 0.0,
    uneven: Literal["independent", "inherited", "clade"] | None = None,
    unevenness: float = 1.0,
    clade: tuple[str, str] | None = None,
    rates: str | None = None,
    state: Repeated = (),
    root: str | None = None,
    seed: int = 0,
    output: Output = PRINT_ONLY,
) -> None:
    """Simulate traits on your tree or on a simulated one, and save tree.nwk, traits.csv and the true values.

    Parameters
    ----------
    tree
        A tree file; without one, a tree of height 1 is simulated.
    shape
        The kind of tree to simulate; pure-birth by default.
    tips
        Its number of living tips; 100 by default.
    extinction
        For birth-death, the death rate as a share of the birth rate.
    fossils
        For birth-death, keep the extinct tips.
    model
        arma for rate ARMA, persistence, or any model of pgls, such as BM or lambda. ou is a pull towards 0.
        Mk is a discrete trait.
    replicates
        The number of traits, named y1, y2, ...
    variance
        Brownian variance per unit time, or τ².
    parameter
        The value of a pgls model's parameter.
    phi
        An AR coefficient; repeat it for further lags.
    theta
        An MA coefficient; repeat it for further lags.
    gamma
        The power of length in an ARMA shock's variance; 1 by default.
    alpha
        The strength of the OU pull.
    half_life
        For persistence, that of a lineage's rate, in units of branch length.
    noise
        The variance of the noise added to each tip.
    uneven
        How branches differ in variance.
    unevenness
        The sd of the independent log factors, the Brownian rate of inherited ones, or the clade's factor.
    clade
        Two tips whose common ancestor starts the clade.
    rates
        For Mk, the rate of every change (1 by default), or rows of rates such as "0,2;0.5,0".
    state
        For Mk, the name of a state; repeat it for each. By default a, b and so on.
    root
        For Mk, the root's state, or equal (the default) or stationary for a random one.
    seed
        The same seed gives the same tree and traits.
    """
    from dataclasses import replace

    import numpy as np

    from cladence.cli.deliver import deliver, require_writable
    from cladence.cli.discrete import matrix
    from cladence.io.trees import read_tree
    from cladence.simulation.discrete import SimulatedStates, simulate_discrete
    from cladence.simulation.traits import SimulatedTraits, simulate_traits
    from cladence.simulation.trees import simulate_tree

    if tree is not None and (shape or tips is not None or fossils):
        raise InputError("Give either a tree file or the shape and size of a tree to simulate.")
    require_writable(output, WRITES)
    if seed < 0:
        raise InputError(f"The seed must be zero or more, not {seed}.")
    rng, size = np.random.default_rng(seed), 100 if tips is None else tips
    chosen = (
        read_tree(tree)
        if tree
        else simulate_tree(shape or "pure-birth", size, extinction=extinction, fossils=fossils, seed=rng)
    )
    options: dict[str, Any] = {
        "variance": variance, "parameter": parameter, "phi": phi, "theta": theta, "gamma": gamma,
        "alpha": alpha, "half_life": half_life, "noise": noise, "uneven": uneven, "unevenness": unevenness,
        "clade": clade,
    }  # fmt: skip
    traits: SimulatedStates | SimulatedTraits
    if model == "Mk":
        defaults = inspect.signature(simulate).parameters
        if others := [name for name, value in options.items() if value != defaults[name].default]:
            raise InputError(f"--{others[0].replace('_', '-')} does not apply to the model Mk.")
        rows = matrix(rates or "1")
        known = rows[0][0] if len(rows) == len(rows[0]) == 1 else rows
        traits = simulate_discrete(
            chosen, known, states=state or None, root=root or "equal", replicates=replicates, seed=rng
        )
    elif rates or state or root:
        raise InputError("--rates, --state and --root apply only with --model Mk.")
    else:
        traits = simulate_traits(chosen, model, replicates=replicates, seed=rng, **options)
    if output.out is None:
        note("Nothing was saved; add --out DIR to keep the tree and the traits.")
    deliver(
        replace(traits, seed=seed),
        output,
        [tree] if tree else [],
        {"tree.nwk": traits.tree.to_newick() + "\n"},
    )
