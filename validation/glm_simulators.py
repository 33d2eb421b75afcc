"""Binary and count responses with a predictor, written without cladence's simulators or kernels.

A kind takes a tree of height 1, a generator, a number of replicates and a slope, and gives a dict of arrays,
each of replicates by tips. The slope is that of the logit or the log of the mean over all histories. Kinds
that can have none ignore it.
"""

from functools import partial

import numpy as np
from scipy import special, stats

from validation import uneven


def _traits(tree, rng, replicates, kind="Brownian", count=2):
    """Unrelated traits that share their unevenness."""
    return uneven.simulate(tree, kind, rng, replicates, count).transpose(2, 0, 1)


def _chain(tree, rng, replicates, rate, share=0.5):
    """A 0/1 trait that is drawn afresh at this rate, one in all or one for each node and replicate."""
    fresh = rng.random((tree.n_nodes, replicates)) < share
    is_kept = rng.random(fresh.shape) < np.exp(-rate * tree.lengths[:, None])
    for node, parent in enumerate(tree.parent.tolist()[1:], 1):
        fresh[node] = np.where(is_kept[node], fresh[parent], fresh[node])
    return fresh[tree.tips].T


def _clade(tree, rng, replicates):
    return uneven._within(tree, uneven._clades(tree, rng, replicates, 0.2, 0.5))[tree.tips].T


def markov(tree, rng, replicates, slope, rate=3.0):
    """Ives and Garland's model: a Markov trait, which the predictor then changes at the tips."""
    x = _traits(tree, rng, replicates)[0]
    mean = special.expit(slope * x)
    share = mean.mean(axis=1, keepdims=True)
    hidden, draw = _chain(tree, rng, replicates, rate, share.T), rng.random(x.shape)
    y = np.where(mean < share, hidden & (draw < mean / share), hidden | (draw > (1 - mean) / (1 - share)))
    return {"x": x, "y": y}


def markov_uneven(tree, rng, replicates, slope):
    """Both traits are twenty times as fast in one clade."""
    rates = np.where(uneven._within(tree, uneven._clades(tree, rng, replicates, 0.15, 0.3)), 20.0, 1.0)
    x = uneven.brownian(tree, rng, (replicates, 1), rates)[..., 0].T
    return {"x": x, "y": _chain(tree, rng, replicates, rates)}


def _threshold(tree, linear, error):
    """A normal error below the quantile that gives each species its logistic chance."""
    return special.ndtr(error / np.sqrt(tree.depths[tree.tips])) < special.expit(linear)


def threshold(tree, rng, replicates, slope, kind="Brownian", intercept=0.0):
    """The slope is exact only if the error is Brownian or has a λ."""
    x, error = _traits(tree, rng, replicates, kind)
    return {"x": x, "y": _threshold(tree, intercept + slope * x, error)}


def liability(tree, rng, replicates, slope):
    """The liability is the slope times x, plus a Brownian error as large as x."""
    x, error = _traits(tree, rng, replicates)
    return {"x": x, "y": slope * x + error > 0}


def coin(tree, rng, replicates, slope):
    x = _traits(tree, rng, replicates)[0]
    return {"x": x, "y": rng.random(x.shape) < special.expit(slope * x)}


def mixed(tree, rng, replicates, slope):
    """A Brownian effect of variance 4 on the logit. Here the slope is that given this effect."""
    x, error = _traits(tree, rng, replicates)
    return {"x": x, "y": rng.random(x.shape) < special.expit(slope * x + 2 * error)}


def one_clade(tree, rng, replicates, slope, jump=0.0):
    """The predictor may jump on the same stem."""
    y = _clade(tree, rng, replicates)
    return {"x": _traits(tree, rng, replicates)[0] + jump * y, "y": y}


def counts(tree, rng, replicates, slope, kind="Brownian", mean=3.0, sd=0.7, shape=None):
    """Poisson about a mean whose log has an evolving error; negative binomial, given a shape."""
    x, error = _traits(tree, rng, replicates, kind)
    means = mean * np.exp(np.minimum(slope * x + sd * error, 12))
    return {"x": x, "y": rng.poisson(means * (rng.gamma(shape, 1 / shape, x.shape) if shape else 1))}


def conserved_counts(tree, rng, replicates, slope, mean=3.0):
    """Like clutch sizes: close relatives mostly have the same count, which has a Poisson margin."""
    x, error = _traits(tree, rng, replicates)
    quantiles = special.ndtr(error / np.sqrt(tree.depths[tree.tips]))
    return {"x": x, "y": stats.poisson.ppf(quantiles, mean * np.exp(slope * x))}


def rounded_counts(tree, rng, replicates, slope):
    """A continuous trait, rounded: there is no Poisson noise at all."""
    x, error = _traits(tree, rng, replicates)
    return {"x": x, "y": np.round(4 * np.exp(slope * x + 0.4 * error))}


def state_counts(tree, rng, replicates, slope, states=_clade, factors=(1, 4)):
    """The mean depends on a hidden state."""
    x, state = _traits(tree, rng, replicates)[0], states(tree, rng, replicates)
    return {"x": x, "y": rng.poisson(2 * np.exp(slope * x) * np.where(state, *factors[::-1]))}


def effort_counts(tree, rng, replicates, slope):
    """Each species was watched for its own time, which is greater where x is."""
    x, error = _traits(tree, rng, replicates)
    effort = np.exp(0.5 * x + rng.normal(size=x.shape))
    return {"x": x, "effort": effort, "y": rng.poisson(2 * effort * np.exp(slope * x + 0.7 * error))}


def _given(tree, rng, family, linear):
    error = _traits(tree, rng, len(linear))[0]
    if family == "binomial":
        return _threshold(tree, linear, error)
    return rng.poisson(3 * np.exp(linear + 0.7 * error))


def with_factor(tree, rng, replicates, slope, family, rate=6.0, share=0.5):
    x = _chain(tree, rng, replicates, rate, share).astype(float)
    return {"x": x, "y": _given(tree, rng, family, slope * x - 0.5)}


def with_labile(tree, rng, replicates, slope, family):
    """The predictor has no phylogenetic signal."""
    x = rng.normal(size=(replicates, tree.n_tips))
    return {"x": x, "y": _given(tree, rng, family, slope * x)}


def with_covariate(tree, rng, replicates, slope, family):
    """Another predictor, z, has an effect and is correlated with x."""
    own, z = _traits(tree, rng, replicates)
    x, effect = 0.8 * own + 0.6 * z, 1.5 if family == "binomial" else 0.5
    return {"x": x, "z": z, "y": _given(tree, rng, family, slope * x + effect * z)}


def _designs(family):
    return {
        "factor": partial(with_factor, family=family),
        "rare factor": partial(with_factor, family=family, rate=30.0, share=0.12),
        "labile predictor": partial(with_labile, family=family),
        "covariate": partial(with_covariate, family=family),
    }


BINARY = {
    "no signal": coin,
    "Markov, slow": partial(markov, rate=1.0),
    "Markov": markov,
    "Markov, fast": partial(markov, rate=10.0),
    "Markov, fast clade": markov_uneven,
    "threshold": threshold,
    "threshold, rare": partial(threshold, intercept=-2.0),
    "threshold, lambda 0.6": partial(threshold, kind="lambda 0.6"),
    "liability": liability,
    "mixed": mixed,
    "one clade": one_clade,
    "one clade, x jumps": partial(one_clade, jump=3.0),
    **{kind: partial(threshold, kind=kind) for kind in uneven.UNEVEN | uneven.HELD_OUT},
    **_designs("binomial"),
}
COUNTS = {
    "no signal": partial(counts, sd=0.0),
    "negative binomial": partial(counts, sd=0.0, shape=1.0),
    "mixed": counts,
    "mixed, large": partial(counts, mean=30.0, sd=1.0),
    "mixed, rare": partial(counts, mean=0.3),
    "mixed, overdispersed": partial(counts, shape=1.0),
    "conserved": conserved_counts,
    "conserved, rare": partial(conserved_counts, mean=0.4),
    "rounded": rounded_counts,
    "one clade": state_counts,
    "Markov": partial(state_counts, states=partial(_chain, rate=3.0)),
    "excess zeros": partial(state_counts, states=partial(_chain, rate=10.0, share=0.7), factors=(0, 3)),
    "offset": effort_counts,
    **{kind: partial(counts, kind=kind) for kind in uneven.UNEVEN | uneven.HELD_OUT},
    **_designs("poisson"),
}
KINDS = {"binomial": BINARY, "poisson": COUNTS}


def datasets(family, kind, slope, trees, rng, replicates):
    """Trees with columns. Those in which x or y varies in fewer than three species are drawn again."""
    made = 0
    while True:
        tree = trees(rng)
        columns = KINDS[family][kind](tree, rng, 25, slope)
        for row in range(25):
            one = {name: values[row].astype(float) for name, values in columns.items()}
            if all((one[name] != np.median(one[name])).sum() >= 3 for name in "xy"):
                yield tree, one
                if (made := made + 1) == replicates:
                    return
