"""What the templates may ask of the saved simulations in validation/results."""

from functools import cache

import numpy as np

from docs.tools.markdown import markdown_table, rounded
from validation import catalogue
from validation.support import KNOWN_MISSES, known_misses, misses, row_labels, saved

SHOWN = {
    "range": lambda values, text: " to ".join(dict.fromkeys([text(values.min()), text(values.max())])),
    "mean": lambda values, text: text(values.mean()),
    "most": lambda values, text: text(values.max()),
    "least": lambda values, text: text(values.min()),
    "mean (worst)": lambda values, text: f"{text(values.mean())} ({text(values.max())})",
}


@cache
def _saved(name):
    table = saved(name)
    return table.set_axis(row_labels(table).rename(None))


def rows_of(name, where=None):
    found = _saved(name).query(where) if where else _saved(name)
    if found.empty:
        raise ValueError(f"No row of {name} has {where}.")
    return found


def _cell(name, rows, columns, show="range", times=1, decimals=1):
    """The values of some columns in a few words, in bold if a known miss is among them."""
    columns = [columns] if isinstance(columns, str) else columns
    values = times * rows[columns].to_numpy(float)
    if np.isnan(values).all():
        return ""
    text = SHOWN[show](values[~np.isnan(values)], lambda value: rounded(value, decimals))
    cells = {f"{name} [{label}] {column}" for label in rows.index for column in columns}
    return f"**{text}**" if cells & set(known_misses()) else text


def figure(name, columns, where=None, **style):
    """For a sentence. `times=100` turns shares into percentages, and `show` is a key of `SHOWN`."""
    text = _cell(name, rows_of(name, where), columns, **style).strip("*")
    if not text:
        raise ValueError(f"{name} has no value of {columns} where {where}.")
    return text


def table(name, rows, columns, where=None, heading="Truth", words=None, **style):
    """A summary of a saved table, with a link to the whole.

    Args:
        rows: For each row's label, a query. Or a list of columns, for a row for each of their values.
        columns: For each heading, a column or a list of them; or a dict of `of`, and of `where` and style.
        words: Plainer words for the values in `rows`.
    """
    data = rows_of(name, where)
    if isinstance(rows, dict):
        labels, groups = [heading], [([label], data.query(query)) for label, query in rows.items()]
    else:
        labels = [heading, *(column.capitalize().replace("_", " ") for column in rows[1:])]
        groups = [(_labels(key, words or {}), group) for key, group in data.groupby(rows, sort=False)]
    lines = [
        [*label, *(_column(name, group, each, style) for each in columns.values())] for label, group in groups
    ]
    if empty := [line[0] for line in lines if not any(line[len(labels) :])]:
        raise ValueError(f"{name} has no values for {empty}.")
    return f"{markdown_table([*labels, *columns], lines)}\n\n{source(name)}"


def _labels(key, words):
    return [words.get(part, part if isinstance(part, str) else rounded(part, 6)) for part in key]


def _column(name, rows, wanted, style):
    options = dict(wanted) if isinstance(wanted, dict) else {"of": wanted}
    rows = rows.query(options.pop("where")) if "where" in options else rows
    return _cell(name, rows, options.pop("of"), **style | options)


def source(*names):
    return "Every cell: " + ", ".join(map(_link, names)) + "."


def _link(name):
    return f"[{name}](../../validation/results/{name}.csv)"


def among(values, column="kind"):
    """A query for the rows that have one of these values."""
    return f"`{column}` in {list(values)!r}"


def known_misses_table():
    """Each comment of known_misses.txt, beside what the cells below it measured."""
    tables = {cell.split()[0] for cell in known_misses()}
    found = misses(
        [mark for name in catalogue.NAMES for mark in catalogue.marks(name) if mark.table in tables]
    )
    faults, comment = {}, ""
    for line in KNOWN_MISSES.read_text(encoding="utf-8").splitlines():
        if line.startswith("#"):
            comment = line.lstrip("# ")
        elif line in found:
            faults.setdefault(comment, {}).setdefault(line.split()[0], []).append(found[line].split()[0])
    lines = [
        [fault, "; ".join(f"{_link(name)} {', '.join(values)}" for name, values in cells.items())]
        for fault, cells in faults.items()
    ]
    return markdown_table(["Fault", "Measured"], lines)
