"""Testing differences of the optimum, so that a difference of speed does not pass for one."""

from dataclasses import replace
from typing import NamedTuple

from cladence.base.arrays import Floats
from cladence.processes.likelihood import Likelihood, Structure, Trait
from cladence.processes.search import Optimum

# Freeing the mean also frees the pull, so the ratio runs above χ², most in small samples. Set by simulation.
BARTLETT, SPARE = 1.15, 3


class LocalFit(NamedTuple):
    """A maximum of the local likelihood, which is not restricted, so that means can be compared."""

    likelihood: Likelihood
    best: Optimum

    @classmethod
    def of(cls, trait: Trait, structure: Structure, *near: Floats) -> "LocalFit":
        """Given points that are `near` the optimum, the search starts only from those."""
        likelihood = Likelihood(trait.with_free_noise, structure, reml=False, local=True)
        return cls(likelihood, likelihood.descend(near, likelihood.box) if near else likelihood.maximise())

    def gain_over(self, null: "LocalFit") -> float:
        """The likelihood-ratio statistic, corrected to follow χ²."""
        n_tips = self.likelihood.trait.tree.n_tips
        factor = max(n_tips - self.likelihood.n_terms - SPARE, 0) / n_tips / BARTLETT
        return max(2 * (null.best.loss - self.best.loss), 0.0) * factor


def mean_statistic(trait: Trait, null: Structure, fuller: Structure, exposure: Floats) -> float:
    """The lesser of two statistics: with one speed, and with a speed for each column of `exposure`."""
    statistics = []
    for speeds in None, exposure:
        fit, null_fit = (LocalFit.of(trait, replace(each, exposure=speeds)) for each in (fuller, null))
        statistics.append(fit.gain_over(null_fit) / fit.likelihood.overdispersion(fit.best.x))
    return min(statistics)
