"""Choosing the columns of a table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cladence.base.counts import counted
from cladence.base.errors import InputError, listed, note
from cladence.data.imputed import measured_only
from cladence.data.matching import holds_numbers
from cladence.data.names import no_such_column


def as_table(table: Any) -> pd.DataFrame:
    """The `table` argument of a public function, with text for column names."""
    if not isinstance(table, pd.DataFrame):
        hint = " The formula comes first: pgls(formula, tree, table)." if isinstance(table, str) else ""
        raise InputError(
            f"The table must be a pandas DataFrame indexed by species, not {type(table).__name__}.{hint}"
        )
    return (
        table if all(isinstance(name, str) for name in table.columns.tolist()) else table.rename(columns=str)
    )


def select(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The named columns, each of which must occur once, without any imputed cells."""
    available, wanted = table.columns.tolist(), list(dict.fromkeys(columns))
    for name in set(wanted).difference(available):
        raise no_such_column(name, available)
    chosen = table.copy(deep=False) if wanted == available else table[wanted]
    if chosen.shape[1] > len(wanted):
        repeated = chosen.columns[chosen.columns.duplicated()].unique()
        raise InputError(f"The table has more than one column called {listed(repeated)}.")
    return measured_only(chosen)


def numeric_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that are meant as numbers; the others are noted."""
    others = [name for name, kind in table.dtypes.items() if kind.kind not in "fiu"]
    text = [name for name in others if not holds_numbers(select(table, [name])[name])]
    if text:
        note(f"Left out {counted(len(text), 'column')} of text: {listed(text)}.")
    return select(table, table.columns.drop(text).tolist())
