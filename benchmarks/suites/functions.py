"""Every public function, small and large, on three shapes of tree that nothing was tuned to."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import cladence
from benchmarks.support import best_time, once, peak_megabytes, r_time, row

SMALL, LARGE = 200, 20_000
TRAIT_IN_R = "y <- setNames(data$y, rownames(data))"
# These are timed on the small trees only; the other suites take each peer as far as it goes.
PEERS = {
    "read_tree": ("ape", "read.tree('tree.nwk')"),
    "write_tree": ("ape", "write.tree(tree, 'copy.nwk')"),
    "ridge": ("RRphylo", "RRphylo(tree, y, clus = 0)"),
    "pgls": ("phylolm", "phylolm(y ~ x, data, tree, model = 'lambda')"),
    "signal": ("phytools", "phylosig(tree, y, method = 'lambda', test = TRUE)"),
    "ancestral_states": ("phytools", "fastAnc(tree, y, vars = TRUE)"),
    "simulate_traits": ("phytools", "fastBM(tree)"),
}


def shaped_tree(shape, n_tips):
    """For "polytomous", a pure-birth tree that has lost two in three of its internal branches."""
    if shape != "polytomous":
        return cladence.simulate_tree(shape, n_tips)
    tree = cladence.simulate_tree("pure-birth", n_tips, seed=77)
    return tree.restricted(tree.is_tip | (np.arange(tree.n_nodes) % 3 == 0))


def study_data(shape, n_tips):
    tree = shaped_tree(shape, n_tips)
    table = cladence.simulate_traits(tree, replicates=3, noise=0.01, seed=77).tips.set_axis(
        ["x", "y", "z"], axis=1
    )
    table["half"] = np.where(np.arange(n_tips) < n_tips / 2, "first", "second")
    return tree, table.sample(frac=1, random_state=77)


def tree_jobs(tree, table, folder):
    y, numbers, values = table["y"], table[["x", "y", "z"]], pd.Series(tree.depths, tree.node_index)
    cladence.write_tree(tree, folder / "tree.nwk")
    table.to_csv(folder / "traits.csv")
    one_trait = "signal ancestral_states ridge rate_arma autocorrelation_test persistence"
    one_trait += " compare_rate_models evolving_rates rate_shifts study_rates"
    one_trait += " compare_trait_models optimum_shifts"
    changes = tree.with_lengths(tree.lengths * np.random.default_rng(77).lognormal(-2, 0.3, tree.n_nodes))
    return {
        "read_tree": (folder / "tree.nwk",),
        "write_tree": (tree, folder / "copy.nwk"),
        "read_traits": (folder / "traits.csv", tree),
        "check": (tree, table),
        "simulate_traits": (tree,),
        **dict.fromkeys(one_trait.split(), (tree, y)),
        "heterogeneity_test": (tree, y, table["half"]),
        "pgls": ("y ~ x", tree, table),
        "compare_pgls_models": ("y ~ x", tree, table),
        "pgls_many": ("~ x", tree, table, ["y", "z"]),
        "correlate": (tree, table["x"], y),
        "correlate_all": (tree, numbers),
        "trait_model": (tree, y, "OU"),
        "discrete_model": (tree, y > y.median()),
        "pglm": ("y > 0 ~ x", tree, table),
        "multivariate": (tree, numbers.mask(numbers.rank(pct=True).to_numpy()[::-1] < 0.2)),
        "manova": ("~ x", tree, table, ["y", "z"]),
        "species_means": (tree, pd.concat([numbers, numbers + 1])),
        "apply_synonyms": (tree, table.rename({y.index[0]: "other"}), {"other": y.index[0]}),
        "simulate_discrete": (tree,),
        "across_trees": (cladence.signal, [tree, tree], y),
        "across_traits": (cladence.ridge, tree, numbers),
        "plot_tree": (tree, values),
        "plot_traitgram": (tree, values),
        # A ladder's path matrices have a number of entries that is quadratic in its tips.
        **({"path_matrices": (tree,)} if tree.levels.max() <= SMALL else {}),
        # Nor can a ladder be dated.
        **({"date_tree": (changes, 1.0)} if tree.levels.max() < tree.n_tips / 2 else {}),
    }


def other_jobs(size, folder):
    alignment = cladence.simulate_alignment(size // 20, 2000, seed=77).alignment
    (folder / "gene.fasta").write_text(alignment.to_fasta())
    return {
        "simulate_tree": ("birth-death", size),
        "simulate_trees": ("coalescent", 100, size // 100),
        "simulate_alignment": (size // 20, 2000),
        "read_alignment": (folder / "gene.fasta",),
        "read_alignments": (folder / "gene.fasta",),
        "distances": (alignment,),
        "infer_tree": (alignment,),
        "site_chain": (alignment, 1),
    }


def measured(name, arguments, size, shape="", *peer):
    def call():
        result = getattr(cladence, name)(*arguments)
        # A regression computes its tests when they are first read.
        return result.conf_int() if name == "pgls" else result

    seconds = best_time(call, 0.1) if size == SMALL else once(call)
    return row(name, size, seconds, *peer, shape=shape, peak_mb=peak_megabytes(call))


def rows():
    with (
        tempfile.TemporaryDirectory() as name,
        warnings.catch_warnings(action="ignore", category=cladence.DataNote),
    ):
        for size in SMALL, LARGE:
            for shape in "balanced", "ladder", "polytomous":
                tree, table = study_data(shape, size)
                for job, arguments in tree_jobs(tree, table, Path(name)).items():
                    peer = ()
                    if size == SMALL and job in PEERS:
                        peer = (
                            PEERS[job][0],
                            r_time(*PEERS[job], tree, table, TRAIT_IN_R, 1 if job == "ridge" else 3),
                        )
                    yield measured(job, arguments, size, shape, *peer)
            for job, arguments in other_jobs(size, Path(name)).items():
                yield measured(job, arguments, size)
