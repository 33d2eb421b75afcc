"""The models without groups. Each knows its structure, its parameters, its test and how to word them."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from cladence.arma.data import rate_data
from cladence.arma.persistence import UNITS, Persistence, fit_persistence
from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError
from cladence.engine.axis import position_of
from cladence.figures import Figure
from cladence.inference.distributions import chi2_tail
from cladence.inference.estimates import Estimates
from cladence.inference.findings import Estimate
from cladence.inference.information import aicc
from cladence.models import MODELS, Model
from cladence.processes.likelihood import FREE, Likelihood, Structure, Trait
from cladence.processes.objective import NOISE, NOISE_SHARE, RATE, SCALE, SHAPE
from cladence.processes.persistent import PersistentLikelihood
from cladence.processes.shape_test import ShapeTest, around
from cladence.processes.study import Study
from cladence.speed.trait import scale_trait
from cladence.speed.variation import RateTest, leftover_variation, rate_tests
from cladence.tree import Tree

# In tree heights: a half-life of 1/300 of the height, and a rate that falls 160,000-fold.
STRONGEST_PULL, STRONGEST_BURST = 200.0, -12.0
LOCAL = (
    "The test allowed for noise at the tips and for a rate that drifts from clade to clade, and its "
    "likelihood ratio was divided by the overdispersion that remained."
)


def plain_structure(model: Model, tree: Tree) -> Structure:
    """The ranges are wider than those of `pgls`, as a trait's own pull or burst can be stronger."""
    low, high = model.default_bounds(tree)
    if model.has_pull:
        high = STRONGEST_PULL / tree.height
    return Structure(model, (STRONGEST_BURST / tree.height if model is MODELS["EB"] else low, high))


def _single_contrasts(likelihood: Likelihood, x: Floats) -> tuple[Tree, Ints, Floats]:
    """A polytomy's sum of squares becomes the single contrast that is as extreme."""
    from scipy.special import chdtrc, chdtri

    squares, counts = likelihood.split_squares(x)
    squares, whole, is_free = (
        squares * counts.sum() / squares.sum(),
        np.maximum(counts.round(), 1),
        counts > FREE,
    )
    single = np.where(whole > 1, chdtri(1, chdtrc(whole, squares).clip(1e-300)), squares / counts)
    return likelihood.trait.tree, likelihood.trait.splits[is_free], single[is_free]


class Fit:
    """Brownian motion, and what all models share.

    Attributes:
        question: What the model's test asks; empty if it has none.
        claim: What it means for the trait if the test says yes.
    """

    question, claim, test_method = "", "", LOCAL

    def __init__(self, study: Study, name: str, description: str, model: Model = MODELS["BM"]) -> None:
        self.study, self.name, self.description, self.model = study, name, description, model
        self.likelihood = self._pose(study.method == "REML")
        self.best = self.likelihood.maximise()

    @cached_property
    def trait(self) -> Trait:
        return self.study.trait

    @cached_property
    def structure(self) -> Structure:
        return plain_structure(self.model, self.trait.tree)

    def _pose(self, reml: bool) -> Likelihood:
        return Likelihood(self.trait, self.structure, reml=reml)

    @property
    def llf(self) -> float:
        count = self.trait.tree.n_tips - self.likelihood.n_terms * (self.study.method == "REML")
        return -self.best.loss - count * math.log(self.trait.unit)

    @property
    def n_parameters(self) -> int:
        """Known noise takes the place of the scale in the search, and adds nothing."""
        searched = int(np.count_nonzero(self.likelihood.box.low < self.likelihood.box.high))
        return self.likelihood.n_terms + searched + (not self.trait.knows_noise)

    @property
    def aicc(self) -> float:
        return aicc(self.llf, self.n_parameters, self.trait.tree.n_tips)

    @property
    def parameter(self) -> float:
        return self.likelihood.parameter(self.best.x[SHAPE])

    @cached_property
    def coefficients(self) -> Floats:
        """The root's value and any further terms, in the user's units."""
        found = self.likelihood.solve(self.best.x).coefficients * self.trait.unit
        found[0] += self.trait.centre
        return found

    @cached_property
    def variances(self) -> tuple[float, float]:
        """The rate, and a tip's mean noise."""
        self.likelihood.evaluate(self.best.x)
        state = self.likelihood.problem.state
        scale = state[SCALE] * self.trait.unit**2
        return scale * state[RATE], scale * state[NOISE_SHARE] * self.trait.scaled_noise.mean()

    def params(self) -> dict[str, float]:
        own = {self.model.parameter: self.parameter} if self.model.parameter else {}
        return {"root": self.coefficients[0], "sigma2": self.variances[0], **own, "noise": self.variances[1]}

    @property
    def pvalue(self) -> float:
        return math.nan

    def estimates(self) -> list[Estimate]:
        """What a paper would quote, with intervals that agree with the test."""
        return []

    def caveats(self) -> list[str]:
        return []

    @cached_property
    def contrasts(self) -> tuple[Tree, Ints, Floats]:
        """A tree, its splits, and the squared contrast that the model leaves at each, by REML."""
        likelihood = self._pose(reml=True)
        return _single_contrasts(likelihood, likelihood.maximise(known=[self.best.x]).x)

    @cached_property
    def adequacy(self) -> RateTest:
        """Do the contrasts have the sizes that the model expects? For BM, that is whether rates vary."""
        if self.name == "BM":
            return rate_tests(scale_trait(self.trait.tree, self.trait.values, self.study.noise))[0]
        return leftover_variation(*self.contrasts)

    def figures(self) -> dict[str, Figure]:
        from cladence.figures.models import plot_contrasts

        return {"contrasts": plot_contrasts(*self.contrasts, self.name)}


class Lambda(Fit):
    @cached_property
    def trait(self) -> Trait:
        """λ is itself a share of noise, so no further noise is estimated."""
        trait = self.study.trait
        return replace(trait, noise=np.zeros(len(trait.values))) if trait.noise is None else trait


class White(Lambda):
    question, claim = "Is less than half of the variance inherited?", "shows no sign of shared ancestry"

    @cached_property
    def trait(self) -> Trait:
        """Brownian motion on a star."""
        trait = super().trait
        parent = np.r_[-1, np.zeros(trait.tree.n_tips, int)]
        return replace(trait, tree=Tree(parent, parent + 1, ["", *trait.tree.tip_names]))

    def params(self) -> dict[str, float]:
        return {"mean": self.coefficients[0], "variance": self.variances[0], "noise": self.variances[1]}

    @cached_property
    def pvalue(self) -> float:
        local = Likelihood(replace(self.study.trait, noise=None), self.structure, reml=True, local=True)
        best, half = local.maximise(), np.array([0.0, position_of(local.noise_axis, 0.5)])
        statistic = 2 * (local.evaluate(half) - best.loss) / local.overdispersion(best.x)
        return chi2_tail(statistic, 1) if best.x[NOISE] > half[NOISE] else 1.0

    @cached_property
    def contrasts(self) -> tuple[Tree, Ints, Floats]:
        """Those of Brownian motion at a rate of nearly nothing."""
        noise = self.variances[0] + self.trait.scaled_noise * self.trait.unit**2
        likelihood = Likelihood(replace(self.study.trait, noise=noise), self.structure, reml=True)
        return _single_contrasts(likelihood, likelihood.box.high)


class Tempo(Fit):
    """A model whose one parameter changes the rate through time, or with a branch's length."""

    @property
    def question(self) -> str:  # type: ignore[override]
        return f"Does {self.description} fit better than Brownian motion?"

    @property
    def claim(self) -> str:  # type: ignore[override]
        if self.name == "kappa":
            return "changed less on long branches than their length would suggest"
        is_rising = self.parameter > self.model.brownian_value
        return f"changed ever {'faster' if is_rising else 'more slowly'} through time"

    @cached_property
    def test(self) -> ShapeTest:
        return ShapeTest(self.trait, self.structure, float(self.best.x[SHAPE]))

    @property
    def pvalue(self) -> float:
        return self.test.pvalue

    @cached_property
    def interval(self) -> tuple[float, float]:
        return self.test.interval(self.study.level)

    def estimates(self) -> list[Estimate]:
        labels = {
            "EB": "The change in the log rate per unit of branch length",
            "rate_trend": "The change in the rate per unit of branch length, as a share of the root's",
        }
        (low, high), (least, most) = self.interval, self.structure.bounds
        # The far end of the search stands for every value beyond it.
        low = -math.inf if self.name == "EB" and low == least else low
        high = math.inf if self.name == "rate_trend" and high == most else high
        label = labels.get(self.name, self.description)
        return [Estimate(str(self.model.parameter), label, self.parameter, (low, high))]

    def figures(self) -> dict[str, Figure]:
        from cladence.figures.profile import plot_profile

        level, label = self.study.level, f"{self.model.symbol}, the parameter of {self.name}"
        profile = plot_profile(
            self.test.curve(level), self.interval, level, label=label, estimate=self.parameter
        )
        return {"profile": profile, **super().figures()}

    def caveats(self) -> list[str]:
        is_rising = self.name != "kappa" and self.interval[0] > self.model.brownian_value
        same = "Without fossils, a rate that rises looks the same as a pull towards an optimum."
        return [same] if is_rising and not self.study.has_fossils else []


class Pull(Tempo):
    question, claim = "Is the trait drawn towards an optimum?", "is drawn towards an optimum"

    def estimates(self) -> list[Estimate]:
        return [
            *pull_estimates(self.test, self.parameter, self.variances[0], self.study.level),
            *self._optima(),
        ]

    @cached_property
    def is_pulled(self) -> bool:
        return self.test.pvalue < 1 - self.study.level

    def _optima(self) -> list[Estimate]:
        if not self.is_pulled:
            return []
        limits = self.test.linear_intervals(np.ones((1, 1)), np.zeros((1, 1)), self.study.level)
        return [linear_estimate("optimum", "The optimum", self.coefficients[0], *limits[:, 0])]

    def caveats(self) -> list[str]:
        same = "Without fossils, a pull looks the same as a rate that rose in all lineages alike."
        return [same] if self.is_pulled and not self.study.has_fossils else []


def linear_estimate(name: str, label: str, value: float, low: float, high: float) -> Estimate:
    return Estimate(name, label, value, around(value, (low + high) / 2, (low, high)))


def pull_estimates(test: ShapeTest, pull: float, rate: float, level: float) -> list[Estimate]:
    """The half-life and the stationary variance."""
    likelihood, (weakest, strongest) = test.whole.likelihood, test.interval(level)
    least, most = likelihood.structure.bounds

    def half_life(pull: float) -> float:
        return math.log(2) / pull if pull > least else math.inf

    lives = 0.0 if strongest == most else half_life(strongest), half_life(weakest)
    # At the end of the search, or where nothing is ruled out, the estimate is wherever the search stopped.
    life = half_life(pull) if pull < most and rate and lives != (0, math.inf) else math.nan
    spread = rate / (2 * pull) if pull > least else math.inf
    return [
        Estimate("half_life", f"The half-life of the pull, in {UNITS}", life, lives),
        Estimate(
            "stationary_variance", "The stationary variance", spread, test.spread_interval(spread, level)
        ),
    ]


class MeanTrend(Fit):
    question, claim = "Does the mean trend through time?", "has a mean that trends through time"

    @cached_property
    def structure(self) -> Structure:
        tree = self.trait.tree
        if not self.study.has_fossils:
            raise InputError(
                "A trend in the mean needs fossils: here all the tips are of about the same age."
            )
        return replace(super().structure, design=tree.depths[tree.tips][:, None])

    def params(self) -> dict[str, float]:
        return {"root": self.coefficients[0], "drift": self.coefficients[1]} | super().params()

    @cached_property
    def _drift(self) -> Estimates:
        """The fit's own estimate, with an error that allows for uneven rates."""
        local = Likelihood(self.trait.with_free_noise, self.structure, reml=True, local=True)
        x = local.maximise().x
        solution, unit = local.solve(x), self.trait.unit
        gap = solution.coefficients[1] - self.coefficients[1] / unit
        se = unit * math.sqrt(solution.covariance[1, 1] * local.overdispersion(x) + gap**2)
        return Estimates(self.coefficients[1], se, self.trait.tree.n_tips - 3)

    @property
    def pvalue(self) -> float:
        return float(self._drift.pvalue())

    def estimates(self) -> list[Estimate]:
        low, high = map(float, self._drift.interval(self.study.level))
        return [Estimate("drift", "The trend per unit of branch length", self.coefficients[1], (low, high))]


class Persistent(Fit):
    """Its test and half-life are those of `persistence`; this fit gives a likelihood like the others'."""

    question, claim = "Does change keep its direction?", "keeps its direction of change for a time"

    def _pose(self, reml: bool) -> PersistentLikelihood:  # type: ignore[override]
        return PersistentLikelihood(self.trait, reml=reml)

    def params(self) -> dict[str, float]:
        assert isinstance(self.likelihood, PersistentLikelihood)
        self.likelihood.evaluate(self.best.x)
        (root, rate, noise), trait = self.likelihood.posed.found, self.trait
        return {
            "root": root * trait.unit + trait.centre,
            "sigma2": rate * trait.unit**2 / trait.tree.height,
            "memory": self.parameter * trait.tree.height,
            "noise": noise * trait.unit**2 * trait.scaled_noise.mean(),
        }

    @cached_property
    def _robust(self) -> Persistence | str:
        study = self.study
        try:
            return fit_persistence(
                rate_data(study.matching, study.values, study.name, "exact", False, False, study.level)
            )
        except InputError as reason:
            return f"Persistence was not tested. {reason}"

    @property
    def pvalue(self) -> float:
        return math.nan if isinstance(self._robust, str) else self._robust.pvalue

    def estimates(self) -> list[Estimate]:
        found = [] if isinstance(self._robust, str) else self._robust.findings()
        return [replace(each, name="rate_half_life") for each in found if isinstance(each, Estimate)]

    def caveats(self) -> list[str]:
        return [self._robust] if isinstance(self._robust, str) else self._robust.caveats()
