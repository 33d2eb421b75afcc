"""The likelihood behind the default tests, which allows for uneven rates.

Uneven rates mimic autocorrelation, so under every hypothesis the variance may trend in time and drift
from clade to clade, and likelihood ratios are divided by the overdispersion that remains.
docs/methods/direction.md has the formulas, and ``validation.constants.arma`` tests the constants.
"""

from collections.abc import Sequence

import numpy as np

from cladence.arma.likelihood import LARGEST_LOG_RATIO, Likelihood, Optimum, Order, Scaled, Space
from cladence.arma.objective import NOISE, STRETCH, TREND
from cladence.base.arrays import Floats, Ints
from cladence.gaussian.local_scale import LocalScale, even_scale, pearson_dispersion

# Prior variances of the change in log variance: by drift, and by the trend from root to present.
DRIFT_PER_HEIGHT, DRIFT_PER_BRANCH, TREND_VARIANCE = 1.5, 0.01, 12.0
# Fitting local scales biases each contrast a little. On larger trees the drift is cut in proportion,
# so that the bias cannot add up, and the trend's prior is relaxed likewise.
TAPER_FROM_TIPS = 128
# Noise that one hypothesis uses and the other does not is a parameter more, and costs what AIC charges.
NOISE_COST = 1.0
# If the best fit without noise loses this much, no constrained one can come near a cut-off.
NOISE_IS_CERTAIN = 50.0
# Heavy tails make the Pearson estimate of overdispersion fall short, hence a slope above 1.
SLOPE, SPREAD_WEIGHT, THRESHOLD = 1.5, 0.3, 1.1
TOLERANCE = 1e-4


class RobustLikelihood(Likelihood):
    def __init__(self, data: Scaled, order: Order, *, regime: Ints | None = None, drift: bool = True) -> None:
        super().__init__(data, order, regime=regime)
        tree = data.tree
        splits, taper = np.flatnonzero(~tree.is_tip), min(1.0, TAPER_FROM_TIPS / tree.n_tips)
        variances = taper * (DRIFT_PER_HEIGHT * tree.lengths[splits] / tree.height + DRIFT_PER_BRANCH)
        scale = even_scale(
            parent=(np.cumsum(~tree.is_tip) - 1)[tree.parent[splits]],
            drift=variances if drift else np.zeros(len(splits)),
            contrasts=tree.n_children[splits].astype(np.float64) - 1,
        )
        record = self.problem.record._replace(squares=np.empty(len(splits)))
        self.problem = self.problem._replace(
            record=record, scale=scale, trend_precision=taper / TREND_VARIANCE
        )
        self.space = self.space.within(TREND, -LARGEST_LOG_RATIO / STRETCH, LARGEST_LOG_RATIO / STRETCH)
        self.tolerance = max(self.tolerance, TOLERANCE)
        self._needs_noise = False

    def maximise(self, starts: Sequence[Floats], space: Space) -> Optimum:
        free = super().maximise(starts, space)
        if free.parameters[NOISE] == 0:
            return free
        with_noise = free._replace(loss=free.loss + NOISE_COST)
        if self._needs_noise:
            return with_noise
        noiseless = [start for start in starts if start[NOISE] == 0][:1]
        exact = super().maximise([free.parameters, *noiseless], space.fixing(NOISE))
        self._needs_noise = space is self.space and exact.loss > free.loss + NOISE_IS_CERTAIN
        return exact if exact.loss <= with_noise.loss else with_noise

    def overdispersion(self, parameters: Floats) -> float:
        """What a likelihood ratio is divided by: 1 unless contrasts are more uneven than fitted."""
        self.evaluate(parameters)
        scale = self.problem.scale
        pearson = pearson_dispersion(scale, self.problem.record.squares, self.problem.outcome[0])
        return overdispersion_of(pearson, scale)


def allowance_for(dispersion: float) -> float:
    """The factor by which a variance is widened, for a dispersion that is 1 at even rates."""
    return max(1.0, 1 + SLOPE * (dispersion - 1))


def overdispersion_of(pearson: float, scale: LocalScale) -> float:
    return max(1.0, 1 + SLOPE * float(pearson + SPREAD_WEIGHT * scale.log_scale.var() - THRESHOLD))
