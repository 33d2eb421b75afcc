"""Data like real data, on trees of height 1, written without cladence's simulators or kernels.

Several traits share the unevenness (the same fast branches, noisy species or misplaced ones) and are
otherwise independent, so no trait has an effect on another. Each replicate draws its own unevenness.
`HELD_OUT` is for judging a finished method: tune nothing on it.

Each kind takes a tree, a generator and (replicates, traits), and gives an array of tips by those two.
"""

import numpy as np

STEPS = 10


def simulate(tree, kind, rng, replicates, n_traits):
    """An array of (replicates, tips, traits), with the tips in the tree's order."""
    return np.ascontiguousarray(KINDS[kind](tree, rng, (replicates, n_traits)).swapaxes(0, 1))


def _accumulate(tree, changes, kept=None):
    """Node values from the changes along branches. A node inherits the share `kept` of its parent's."""
    values = changes.copy()
    values[0] = 0
    for node, parent in enumerate(tree.parent.tolist()[1:], 1):
        values[node] += values[parent] if kept is None else kept[node] * values[parent]
    return values


def _changes(tree, rng, shape, rates=1.0):
    """Normal changes along branches. `rates` is by node and replicate, and is shared by the traits."""
    return np.sqrt(rates * tree.lengths[:, None])[..., None] * rng.normal(size=(tree.n_nodes, *shape))


def _clades(tree, rng, replicates, least, most):
    """A random clade a replicate, with between these shares of the tips or else the nearest to that."""
    sizes = tree.clade_sizes[1:]
    gap = abs(sizes - np.clip(sizes, least * tree.n_tips, most * tree.n_tips))
    return 1 + rng.choice(np.flatnonzero(gap == gap.min()), replicates)


def _within(tree, stems):
    """Nodes by replicates: whether the node is in that replicate's clade."""
    nodes = np.arange(tree.n_nodes)[:, None]
    return (stems <= nodes) & (nodes < tree.clade_ends[stems])


def _distinct(rng, size, count, replicates):
    """(count, replicates): numbers below `size`, drawn without replacement."""
    return rng.random((size, replicates)).argsort(axis=0)[:count]


def at_nodes(tree, rng, n_traits):
    """Brownian traits at every node."""
    return _accumulate(tree, _changes(tree, rng, (1, n_traits)))[:, 0]


def brownian(tree, rng, shape, rates=1.0):
    return _accumulate(tree, _changes(tree, rng, shape, rates))[tree.tips]


def tip_noise(tree, rng, shape, sd=0.3):
    return brownian(tree, rng, shape) + sd * rng.normal(size=(tree.n_tips, *shape))


def pagel_lambda(tree, rng, shape):
    """λ = 0.6: covariances shrink, and each tip keeps its variance."""
    own = np.sqrt(tree.depths[tree.tips])[:, None, None] * rng.normal(size=(tree.n_tips, *shape))
    return np.sqrt(0.6) * brownian(tree, rng, shape) + np.sqrt(0.4) * own


def drift(tree, rng, shape):
    """The log variance is Brownian at rate 3. A branch takes the mean variance of ten steps along it."""
    moves = np.sqrt(3 / STEPS) * _changes(tree, rng, (shape[0], STEPS))
    start = _accumulate(tree, moves.sum(axis=2))[np.maximum(tree.parent, 0)]
    rates = np.exp(start[..., None] + moves.cumsum(axis=2) - moves / 2).mean(axis=2)
    # A step's midpoint also varies about the mean of its ends, which raises its expected variance.
    return brownian(tree, rng, shape, rates * np.exp(3 * tree.lengths[:, None] / (8 * STEPS)))


def lognormal_rates(tree, rng, shape, sd=1.5):
    """Each branch's log variance is normal."""
    return brownian(tree, rng, shape, rng.lognormal(0, sd, (tree.n_nodes, shape[0])))


def fast_clade(tree, rng, shape):
    """Ten times the variance in a clade of 15 to 30% of the tips, its stem included."""
    fast = _within(tree, _clades(tree, rng, shape[0], 0.15, 0.3))
    return brownian(tree, rng, shape, np.where(fast, 10.0, 1.0))


def jump(tree, rng, shape):
    """Each trait jumps by its own N(0, 3²) on the stem of one clade of 20 to 50% of the tips."""
    moved = _within(tree, _clades(tree, rng, shape[0], 0.2, 0.5))[tree.tips]
    return brownian(tree, rng, shape) + moved[..., None] * rng.normal(0, 3, shape)


def misplaced(tree, rng, shape):
    """Two pairs of species change places."""
    values, replicates = brownian(tree, rng, shape), np.arange(shape[0])
    four = _distinct(rng, tree.n_tips, 4, shape[0])
    values[four, replicates] = values[four[::-1], replicates]
    return values


def uneven_noise(tree, rng, shape):
    """Each species has its own noise, of sd 0.15 times a standard log-normal."""
    return tip_noise(tree, rng, shape, 0.15 * rng.lognormal(size=(tree.n_tips, shape[0], 1)))


def ornstein_uhlenbeck(tree, rng, shape):
    """α = 3, from a root at the optimum."""
    sd = np.sqrt(-np.expm1(-6 * tree.lengths) / 6)[:, None, None]
    changes = sd * rng.normal(size=(tree.n_nodes, *shape))
    return _accumulate(tree, changes, np.exp(-3 * tree.lengths))[tree.tips]


def early_burst(tree, rng, shape):
    """The variance falls as exp(-3 t)."""
    sd = np.sqrt(np.exp(-3 * tree.depths) * np.expm1(3 * tree.lengths) / 3)[:, None, None]
    return _accumulate(tree, sd * rng.normal(size=(tree.n_nodes, *shape)))[tree.tips]


def heavy_tails(tree, rng, shape):
    """Changes are Student's t with 3 degrees of freedom, and the traits share its random scale."""
    return brownian(tree, rng, shape, 3 / rng.chisquare(3, (tree.n_nodes, shape[0])))


def wrong_dates(tree, rng, shape):
    """The true branch lengths are those given, with log-normal errors of sd 0.7."""
    return lognormal_rates(tree, rng, shape, 0.7)


def small_jumps(tree, rng, shape):
    """Each trait jumps by its own N(0, 1) on each of the same five random branches."""
    changes, branches = _changes(tree, rng, shape), 1 + _distinct(rng, tree.n_nodes - 1, 5, shape[0])
    changes[branches, np.arange(shape[0])] += rng.normal(size=(5, *shape))
    return _accumulate(tree, changes)[tree.tips]


def skewed(tree, rng, shape):
    """Changes are exponential, with the mean and variance of Brownian ones."""
    changes = np.sqrt(tree.lengths)[:, None, None] * (rng.exponential(size=(tree.n_nodes, *shape)) - 1)
    return _accumulate(tree, changes)[tree.tips]


def misplaced_clade(tree, rng, shape):
    """A clade of 5 to 10% of the tips really descends from another ancestor, any that is older than it."""
    values, replicates = _accumulate(tree, _changes(tree, rng, shape)), np.arange(shape[0])
    stems = _clades(tree, rng, shape[0], 0.05, 0.1)
    older = ~tree.is_tip[:, None] & (tree.depths[:, None] < tree.depths[stems])
    older[tree.parent[stems], replicates] = False
    ancestors = (older * rng.random(older.shape)).argmax(axis=0)
    along_stem = np.sqrt(tree.depths[stems] - tree.depths[ancestors])[:, None] * rng.normal(size=shape)
    offset = values[ancestors, replicates] + along_stem - values[stems, replicates]
    return (values + _within(tree, stems)[..., None] * offset)[tree.tips]


EVEN = {"Brownian": brownian, "tip noise": tip_noise, "lambda 0.6": pagel_lambda}
UNEVEN = {
    "drift": drift,
    "independent": lognormal_rates,
    "fast clade": fast_clade,
    "jump": jump,
    "misplaced": misplaced,
    "uneven noise": uneven_noise,
}
HELD_OUT = {
    "OU": ornstein_uhlenbeck,
    "early burst": early_burst,
    "heavy tails": heavy_tails,
    "wrong dates": wrong_dates,
    "small jumps": small_jumps,
    "skewed": skewed,
    "misplaced clade": misplaced_clade,
}
KINDS = EVEN | UNEVEN | HELD_OUT
