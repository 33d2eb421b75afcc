"""``cladence discrete``."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cladence.base.errors import InputError, listed, note
from cladence.cli.options import PRINT_ONLY, Inputs, Output, Repeated

if TYPE_CHECKING:
    import pandas as pd

    from cladence.data.painted import PaintedTree
    from cladence.discrete.result import DiscreteModel
    from cladence.tree import Tree

WRITES = "annotated_tree.nex rates.csv models.csv ancestors.csv branches.csv uncertain_species.csv ancestors"


def discrete(
    inputs: Inputs,
    *,
    trait: str,
    model: Literal["ER", "SYM", "ARD", "ordered"] | None = None,
    pattern: str | None = None,
    rates: str | None = None,
    state: Repeated = (),
    root: str = "equal",
    simmap: Path | None = None,
    maps: int | None = None,
    seed: int = 0,
    level: float = 0.95,
    output: Output = PRINT_ONLY,
) -> None:
    """The history of a discrete trait: its rates, its ancestors and maps of its changes.

    Parameters
    ----------
    trait
        The column to analyse. A cell such as a/b allows either state, and an empty one allows all.
    model
        One rate (ER, the default), one per pair of states (SYM), one per change (ARD), or changes between
        neighbouring states only (ordered).
    pattern
        Your own model, as rows such as "0,1,0;2,0,1;0,2,0". Changes, from rows to columns, with the same
        number share a rate, and 0 forbids one.
    rates
        Known rates per unit of branch length, written as for --pattern, to use instead of fitting any.
    state
        A state; repeat it to give their order. By default they are sorted.
    root
        The root's prior: equal, stationary, fitzjohn, or the name of a state.
    simmap
        A file in which to save stochastic maps, as SIMMAP.
    maps
        How many maps to save: by default 100, or 1 for each tree of a sample.
    seed
        The same seed gives the same maps.
    level
        The confidence level of the rates' intervals.
    """
    if sum(given is not None for given in (model, pattern, rates)) > 1:
        raise InputError("Give only one of --model, --pattern and --rates.")
    if maps is not None and simmap is None:
        raise InputError("--maps needs --simmap, the file in which to save them.")

    import cladence
    from cladence.cli.analysis import run_analysis
    from cladence.cli.columns import column, groups_by_species

    options: dict[str, Any] = {"root": root, "states": state or None, "level": level}
    options |= {"Q": matrix(rates)} if rates else {"model": matrix(pattern) if pattern else model or "ER"}

    def analyse(tree: Tree, table: pd.DataFrame) -> DiscreteModel:
        values = groups_by_species(tree, column(table, trait), individuals=inputs.table.individuals)
        return cladence.discrete_model(tree, values, **options)

    def keep(_: Tree, table: pd.DataFrame) -> pd.DataFrame:
        tables.append(table)
        return table

    tables: list[pd.DataFrame] = []
    if simmap is not None:
        _require_mappable(simmap, maps, seed, inputs)
    run_analysis(analyse, inputs, output, writes=WRITES, prepare=keep)
    if simmap is not None:
        _save_maps(lambda tree: analyse(tree, tables[0]), inputs, simmap, maps, seed)


def matrix(text: str) -> list[list[float]]:
    """Rows with semicolons between them, and commas between their numbers."""
    try:
        return [[float(cell) for cell in row.split(",")] for row in text.strip("; ").split(";")]
    except ValueError:
        raise InputError(f'Write a matrix by rows, as in "0,1;2,0", not {text!r}.') from None


def _require_mappable(path: Path, count: int | None, seed: int, inputs: Inputs) -> None:
    """Before the work, refuse what would stop the maps. Only an earlier file of maps is replaced."""
    from cladence.base.seeds import seed_sequence
    from cladence.discrete.maps import require_count
    from cladence.io.output import require_replaceable
    from cladence.io.simmap import is_simmap

    seed_sequence(seed)
    require_count(1 if count is None else count)
    require_replaceable(path.parent, path.name, [inputs.tree, inputs.traits])
    if path.exists() and not is_simmap(path):
        raise InputError(f"{path} exists and is not a SIMMAP file, so it will not be replaced.")


def _save_maps(
    fit: Callable[[Tree], DiscreteModel], inputs: Inputs, path: Path, count: int | None, seed: int
) -> None:
    """Each tree's maps use the rates of that tree."""
    from cladence.base.notes import collecting_notes
    from cladence.io.simmap import write_simmap
    from cladence.pooling.source import TreeSample

    sample = TreeSample.from_file(inputs.tree, inputs.sample.burnin, inputs.sample.thin)
    count, failed = count or (100 if sample.size == 1 else 1), []

    def histories() -> Iterator[PaintedTree]:
        for position, drawn in enumerate(sample):
            try:
                yield from fit(drawn.tree()).stochastic_maps(count, seed + (position << 32))
            except InputError:
                if sample.size == 1:
                    raise
                failed.append(drawn.number)

    # The analysis has given these notes already.
    with collecting_notes():
        write_simmap(histories(), path)
    note(f"No maps could be drawn for tree {listed(failed)}." if failed else "")
