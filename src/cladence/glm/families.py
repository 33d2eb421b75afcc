"""The two kinds of response: their links, variances and names."""

import numpy as np
import pandas as pd
from scipy import special

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed, require_choice
from cladence.formulas import Formula, build_response, response_levels

MOST_COUNT = 1e15


class Binomial:
    """Two states, with a logit link."""

    name, regression, ratio, scale = "binomial", "logistic regression", "odds ratio", "log odds"

    def mean(self, linear: Floats) -> Floats:
        return np.asarray(special.expit(linear))

    def variance(self, mean: Floats) -> Floats:
        """Also the slope of the mean on the linear predictor, since the link is canonical."""
        return mean * (1 - mean)

    def start(self, response: Floats, offset: Floats) -> Floats:
        """A first linear predictor, without the offset."""
        return np.full(len(response), special.logit(response.mean()) - offset.mean())

    def softened(self, response: Floats, offset: Floats, share: float) -> Floats:
        """The response moved by this share towards its mean, so that no fitted value is drawn to a limit."""
        return (response + share * response.mean()) / (1 + share)

    def read(self, formula: Formula, table: pd.DataFrame, rows: Ints) -> tuple[Floats, tuple[str, ...]]:
        """The response as numbers, and the states that 0 and 1 stand for."""
        states, codes = response_levels(formula, table, rows)
        name = formula.response
        if len(states) == 1:
            raise InputError(f"{name} is constant: all {len(rows):,} species have the value {states[0]}.")
        if len(states) > 2:
            raise InputError(
                f"Logistic regression needs a response with two states, but {name} has {len(states):,}: "
                f"{listed(states, 3)}. A comparison makes two, as in \"diet == 'leaves' ~ mass\". "
                'For counts, give family="poisson" (--family poisson); for measurements, use pgls.'
            )
        return codes.astype(float), states


class Poisson:
    """Counts, with a log link."""

    name, regression, ratio, scale = "poisson", "Poisson regression", "rate ratio", "log mean"

    def mean(self, linear: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(linear)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def start(self, response: Floats, offset: Floats) -> Floats:
        return np.asarray(np.log(response + min(response.mean(), 1) / 2) - offset)

    def softened(self, response: Floats, offset: Floats, share: float) -> Floats:
        # A few very large counts must not lift the small ones.
        exposure = special.softmax(offset) * len(offset)
        return np.asarray((response + share * min(response.mean(), 1) * exposure) / (1 + share))

    def read(self, formula: Formula, table: pd.DataFrame, rows: Ints) -> tuple[Floats, tuple[str, ...]]:
        name, values = build_response(formula, table, rows)
        # A count that was computed, as from a rate and an effort, may be off by rounding.
        counts = np.round(values)
        if len(bad := np.flatnonzero((counts < 0) | (counts > MOST_COUNT) | (abs(values - counts) > 1e-6))):
            cells = listed([f"{values[each]:g} for {table.index[rows[each]]}" for each in bad.tolist()], 5)
            raise InputError(
                f"Poisson regression needs whole numbers from 0 to {MOST_COUNT:g}, but {name} has {cells}. "
                "For a rate, fit the count with offset(log(effort)); for species' means, use pgls."
            )
        if not np.ptp(counts):
            raise InputError(f"{name} is constant: all {len(rows):,} species have the value {counts[0]:g}.")
        return counts, ()


Family = Binomial | Poisson
BINOMIAL, POISSON = Binomial(), Poisson()


def find_family(name: str) -> Family:
    require_choice("family", name, [BINOMIAL.name, POISSON.name])
    return BINOMIAL if name == BINOMIAL.name else POISSON
