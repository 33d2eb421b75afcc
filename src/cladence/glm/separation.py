"""Whether the predictors tell some species' responses with certainty, so that ML would have no estimate."""

import numpy as np
from scipy.optimize import linprog

from cladence.base.arrays import Floats

ROWS_AT_A_TIME, TOLERANCE = 100, 1e-6


def is_separated(design: Floats, response: Floats, is_binary: bool) -> bool:
    """Seek a change in the line that suits some species better, and none worse.

    The linear program takes in only the species that its answers go against, which keeps it small.
    """
    rows = np.linalg.qr(design)[0] * np.where(response > 0, 1, -1)[:, None] * len(design) ** 0.5
    # A count above zero is suited worse by a move either way.
    rows = rows if is_binary else np.concatenate((rows, -rows[response > 0]))
    gain, is_used = rows.sum(axis=0), np.zeros(len(rows), dtype=bool)
    while True:
        change = linprog(-gain, -rows[is_used], np.zeros(is_used.sum()), bounds=(-1, 1)).x
        margins = rows @ change
        against = np.flatnonzero((margins < -TOLERANCE) & ~is_used)
        if not len(against):
            return bool(margins.max() > 100 * TOLERANCE)
        is_used[against[np.argsort(margins[against])[:ROWS_AT_A_TIME]]] = True
