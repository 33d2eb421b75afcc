"""``cladence shifts``: clades and states in which a trait evolved faster or slower, or its optimum moved."""

from functools import partial
from typing import Annotated, Literal

from cyclopts import Parameter

from cladence.base.errors import InputError
from cladence.cli.options import PRINT_ONLY, UNNAMED, Flag, Inputs, Output, Repeated, TestedTraits

WRITES = "annotated_tree.nex shifts.csv shift_rates.csv rate_differences.csv shifts rate_ratios"
WRITES_OF_OPTIMA = "annotated_tree.nex optimum_shifts.csv optima.csv optimum_differences.csv optimum_shifts"


def shifts(
    inputs: Inputs,
    *,
    chosen: TestedTraits = UNNAMED,
    together: Flag = False,
    optimum: Flag = False,
    clade: Repeated = (),
    states: Annotated[str | None, Parameter(alias="--group")] = None,
    noise: float | None = None,
    min_tips: int | None = None,
    max_shifts: int = 20,
    convention: Literal["default", "rrphylo"] = "default",
    output: Output = PRINT_ONLY,
) -> None:
    """Scan every clade for a faster or slower rate, test named clades, or compare the states of a column.

    Parameters
    ----------
    chosen.trait
        The column whose rate is in question; repeat it for several.
    chosen.log
        Take its natural logarithm first.
    together
        Take the traits as one, such as a shape, instead of one at a time. They must share a unit, or --log.
    optimum
        Scan for shifts in the value that the trait is drawn towards, instead of in its rate.
    clade
        Test this clade instead of scanning: a node's label, or A,B for the common ancestor of two species.
        Repeat for several.
    states
        Compare the states of this column instead of scanning.
    noise
        The variance of the error in a species' value, after any --log. By default it is estimated, and with
        --optimum it always is.
    chosen.level
        The coverage of the intervals. A difference is significant below 1 - level.
    min_tips
        The fewest species on either side of a scanned shift: 5, or for RRphylo a tenth of them.
    max_shifts
        Stop the scan at this many shifts.
    convention
        rrphylo gives RRphylo's differences in mean absolute ridge rate, without p-values.
    """
    from cladence.cli.analysis import run_each_trait
    from cladence.cli.together import run_together
    from cladence.speed import rate_shifts

    if optimum:
        from cladence.processes.shifts import MIN_TIPS, optimum_shifts

        if together:
            raise InputError("--together is for shifts in rate. --optimum takes one trait at a time.")
        if clade or states is not None:
            raise InputError(
                "--optimum scans every clade. To compare named clades or states, use cladence models."
            )
        if convention != "default" or noise is not None:
            raise InputError(
                "--noise and --convention are for shifts in rate. With --optimum, noise is estimated."
            )
        fewest = MIN_TIPS if min_tips is None else min_tips
        scan = partial(optimum_shifts, level=chosen.level, min_tips=fewest, max_shifts=max_shifts)
        run_each_trait(lambda tree, y, _: scan(tree, y), chosen, inputs, output, writes=WRITES_OF_OPTIMA)
        return
    find = partial(
        rate_shifts,
        noise=noise,
        level=chosen.level,
        min_tips=min_tips,
        max_shifts=max_shifts,
        convention=convention,
    )
    (run_together if together else run_each_trait)(
        lambda tree, y, groups: find(tree, y, clades=list(map(tree.names_in, clade)) or None, states=groups),
        chosen, inputs, output, writes=WRITES, group=states,
    )  # fmt: skip
