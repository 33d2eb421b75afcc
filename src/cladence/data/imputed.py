"""Keeping imputed cells from passing for measurements. A table carries their marks in its `attrs`."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cladence.base.errors import note

Data = TypeVar("Data", pd.Series, pd.DataFrame)
KEY = "imputed cells"


@dataclass(frozen=True, eq=False)
class Marks:
    """True for each imputed cell. pandas copies `attrs` at every step, and this need not be."""

    cells: pd.DataFrame

    def __deepcopy__(self, _: Any) -> "Marks":
        return self


def marked(table: pd.DataFrame, is_imputed: pd.DataFrame) -> pd.DataFrame:
    table.attrs[KEY] = Marks(is_imputed)
    return table


def measured_only(data: Data) -> Data:
    """The data with any marked cells blank again."""
    marks = getattr(data, "attrs", {}).get(KEY)
    if not isinstance(marks, Marks):
        return data
    columns = [data.name] if isinstance(data, pd.Series) else data.columns
    is_imputed = marks.cells.reindex(index=data.index, columns=columns, fill_value=False).to_numpy(bool)
    is_imputed = is_imputed.reshape(data.shape) & ~pd.isna(data.to_numpy())
    if count := np.count_nonzero(is_imputed):
        note(f"{count:,} imputed values were treated as missing, since they are not measurements.")
    measured = data.mask(is_imputed)
    measured.attrs = {key: value for key, value in data.attrs.items() if key != KEY}
    return measured
