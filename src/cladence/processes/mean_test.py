"""Testing differences of the optimum, so that a difference of speed does not pass for one."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cladence.base.arrays import Floats
from cladence.processes.likelihood import Likelihood, Structure, Trait
from cladence.processes.search import SMOOTH_FROM_TIPS, Optimum

# Freeing the mean also frees the pull, so the ratio runs above χ², most in small samples. Set by simulation.
BARTLETT, SPARE = 1.25, 3
# On a large tree, a fit at an even rate and to this tolerance shows where the optimum lies.
ROUGHLY = 0.05


class LocalFit(NamedTuple):
    """A maximum of the local likelihood, which is not restricted, so that means can be compared."""

    likelihood: Likelihood
    best: Optimum

    @classmethod
    def of(cls, trait: Trait, structure: Structure, *near: Floats) -> "LocalFit":
        """Given points that are `near` the optimum, the search starts only from those."""
        likelihood = Likelihood(trait.with_free_noise, structure, reml=False, local=True)
        if not near and trait.tree.n_tips > SMOOTH_FROM_TIPS:
            even = copy(likelihood)
            even.rule, even.tolerance = even.rule._replace(local=False), ROUGHLY
            near = (even.maximise().x,)
        return cls(likelihood, likelihood.descend(near, likelihood.box) if near else likelihood.maximise())

    def statistic_over(self, null: "LocalFit") -> float:
        """The likelihood-ratio statistic, corrected to follow χ²."""
        likelihood, n_tips = self.likelihood, self.likelihood.trait.tree.n_tips
        factor = max(n_tips - likelihood.n_terms - SPARE, 0) / n_tips / BARTLETT
        return (
            max(2 * (null.best.loss - self.best.loss), 0.0) * factor / likelihood.overdispersion(self.best.x)
        )

    def statistic_with(self, exposure: Floats, null: "LocalFit") -> float:
        """The same when, under both hypotheses, each column of `exposure` has a speed of its own."""
        trait, rates = self.likelihood.trait, np.zeros(exposure.shape[1])
        fuller, plainer = (replace(each.likelihood.structure, exposure=exposure) for each in (self, null))
        # A missed optimum of the null would be a false positive, so that one is searched for everywhere.
        with_speeds = LocalFit.of(trait, fuller, np.append(self.best.x, rates))
        return with_speeds.statistic_over(LocalFit.of(trait, plainer))
