"""Keeping imputed cells from passing for measurements.

They are marked twice. A table's `attrs` survive arithmetic, but pandas drops them when tables are joined.
A signature in a value's last binary digits survives joining, renaming and saving, but not arithmetic.
"""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats
from cladence.base.errors import note

Data = TypeVar("Data", pd.Series, pd.DataFrame)
KEY = "imputed cells"
# It moves a value by at most 3 parts in 100 million, and one measurement in 270 million has it by chance.
SIGNATURE, PERIOD = 0x9C1ADE5, 2**28
# So a column is not taken to hold imputed values unless this share of it does.
LEAST_SHARE = 1e-4
# Excel and R save 15 digits, which moves the signature by up to this. Two such values must then be found.
ROUNDING = 64
# In standard deviations. A value so far from zero that signing would move it more is left alone.
MOST_MOVED = 1e-5


@dataclass(frozen=True, eq=False)
class Marks:
    """True for each imputed cell. pandas copies `attrs` at every step, and this need not be."""

    cells: pd.DataFrame

    def __deepcopy__(self, _: Any) -> "Marks":
        return self


def _signed(values: Floats, spread: Floats) -> Floats:
    """The nearest numbers that bear the signature."""
    digits = np.ascontiguousarray(values).view(np.int64)
    nearest = (digits + (SIGNATURE - digits + PERIOD // 2) % PERIOD - PERIOD // 2).view(np.float64)
    return np.where(np.abs(nearest - values) <= MOST_MOVED * spread, nearest, values)


def marked(table: pd.DataFrame, is_imputed: pd.DataFrame) -> pd.DataFrame:
    values = table.to_numpy(float)
    table = table.mask(is_imputed.to_numpy(), _signed(values, values.std(axis=0)))
    table.attrs[KEY] = Marks(is_imputed)
    return table


def _is_signed(data: pd.Series | pd.DataFrame) -> Bools:
    values = data.to_numpy()
    if values.dtype == float:
        distance = np.abs((values.view(np.int64) & (PERIOD - 1)) - SIGNATURE)
        found = distance <= ROUNDING
        if not found.any():
            return np.asarray(found)
        evidence = found.sum(axis=0) + (distance == 0).sum(axis=0)
        return np.asarray(found & (evidence > 1 + 2 * LEAST_SHARE * len(data)))
    found = np.zeros(values.shape, bool)
    if values.ndim == 2 and (is_float := data.dtypes.to_numpy() == np.dtype(float)).any():
        found[:, is_float] = _is_signed(data.iloc[:, is_float])
    return found


def measured_only(data: Data) -> Data:
    """The data with any marked cells blank again."""
    is_imputed, marks = _is_signed(data), data.attrs.get(KEY)
    if isinstance(marks, Marks):
        columns = [data.name] if isinstance(data, pd.Series) else data.columns
        cells = marks.cells.reindex(index=data.index, columns=list(map(str, columns)), fill_value=False)
        is_imputed |= cells.to_numpy(bool).reshape(data.shape) & ~pd.isna(data.to_numpy())
    elif not is_imputed.any():
        return data
    if count := np.count_nonzero(is_imputed):
        note(f"{count:,} imputed values were treated as missing, since they are not measurements.")
    measured = data.mask(is_imputed)
    measured.attrs = {key: value for key, value in data.attrs.items() if key != KEY}
    return measured
