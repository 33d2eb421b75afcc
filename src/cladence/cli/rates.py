"""``cladence rates``."""

from functools import partial
from typing import Literal

from cladence.base.errors import InputError
from cladence.cli.options import PRINT_ONLY, UNNAMED, Flag, Inputs, Output, TestedTraits

WRITES = (
    "annotated_tree.nex rates.csv node_values.csv models.csv averaged.csv autocorrelation.csv "
    "group_models.csv group_autocorrelation.csv group_fits.csv group_differences.csv heterogeneity.csv "
    "evolving_rates.csv persistence.csv group_persistence.csv "
    "rates traitgram model_weights half_life_profile phi_profile groups evolving_rates"
)


def rates(
    inputs: Inputs,
    *,
    chosen: TestedTraits = UNNAMED,
    together: Flag = False,
    group: str | None = None,
    all_orders: Flag = False,
    method: Literal["exact", "two-step"] = "exact",
    constant: Flag = False,
    weighted: Flag = False,
    output: Output = PRINT_ONLY,
) -> None:
    """The rate on every branch, its ARMA model, and whether direction and speed are inherited.

    Parameters
    ----------
    chosen.log
        Take the natural logarithm of the trait, as sizes usually need.
    together
        Give the speed of the traits taken as one, such as a shape. They must share a unit, or --log.
    group
        A column of groups: analyse each, and test whether they differ.
    all_orders
        Compare the groups under every published ARMA order, not AR(1) alone. It takes far longer.
    method
        "two-step" is the published procedure, which finds autocorrelation in noise.
    constant
        Add a steady trend to the models. The exact method needs fossil tips for it.
    weighted
        For the two-step method, weight branches by their lengths.
    chosen.level
        The coverage of the intervals.
    """
    if together:
        if group is not None or all_orders or constant or weighted or method != "exact":
            raise InputError(
                "--together gives speed alone, without the options for direction. To compare groups, use "
                "cladence shifts."
            )
        from cladence.cli.together import run_together
        from cladence.speed import evolving_rates

        speed = partial(evolving_rates, level=chosen.level)
        writes = "annotated_tree.nex evolving_rates.csv evolving_rates"
        run_together(lambda tree, table, _: speed(tree, table), chosen, inputs, output, writes=writes)
        return

    from cladence.cli.analysis import run_each_trait
    from cladence.studies.rates import study_rates

    analyse = partial(
        study_rates,
        method=method,
        constant=constant,
        weighted=weighted,
        all_orders=all_orders,
        level=chosen.level,
    )
    run_each_trait(analyse, chosen, inputs, output, writes=WRITES, group=group)
