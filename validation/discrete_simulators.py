"""Discrete traits for the validation studies, written without cladence's simulators or kernels."""

import numpy as np
from scipy.linalg import expm


def markov_nodes(tree, rng, rates, replicates=1, root=None):
    """(nodes, replicates): states drawn from each branch's matrix exponential. The root's is uniform."""
    generator = rates - np.diag(rates.sum(axis=1))
    steps = expm(generator * tree.lengths[:, None, None]).cumsum(axis=2)[..., :-1]
    states = np.empty((tree.n_nodes, replicates), int)
    states[0] = rng.integers(len(rates), size=replicates) if root is None else root
    for node, parent in enumerate(tree.parent.tolist()[1:], 1):
        states[node] = (rng.random((replicates, 1)) > steps[node, states[parent]]).sum(axis=1)
    return states


def _two_states(tree, rng, rates, share=0.5, root=None):
    """Tips by two independent traits. On each branch a trait is redrawn at its rate, as 1 with chance `share`."""
    redrawn = rng.random((tree.n_nodes, 2)) < -np.expm1(-rates * tree.lengths[:, None])
    states = (rng.random((tree.n_nodes, 2)) < share).astype(int)
    if root is not None:
        states[0] = root
    for node, parent in enumerate(tree.parent.tolist()[1:], 1):
        states[node] = np.where(redrawn[node], states[node], states[parent])
    return states[tree.tips]
