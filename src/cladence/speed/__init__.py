"""How fast a trait evolved, and where: models of each branch's Brownian variance."""

from cladence.speed.evolving import evolving_rates
from cladence.speed.evolving_result import EvolvingRates
from cladence.speed.rrphylo import RateDifferences, rate_differences
from cladence.speed.shifts import rate_shifts
from cladence.speed.shifts_result import RateShifts

__all__ = [
    "EvolvingRates",
    "RateDifferences",
    "RateShifts",
    "evolving_rates",
    "rate_differences",
    "rate_shifts",
]
