import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladence import DataNote, InputError, Tree, distances, infer_tree, simulate_alignment, simulate_tree
from cladence.sequences.joining import neighbour_joining
from cladence.tree.rooting import root_at_midpoint, root_on_outgroup
from tests.sequences import plain
from tests.sequences.plain import APE, INPUTS, aligned, clade_lengths, path_lengths, split_lengths
from tests.support import ladder, random_tree


def supports(tree):
    return {
        frozenset(tree.clade(node)): int(label) for node, label in enumerate(tree.labels) if label.isdigit()
    }


@pytest.mark.parametrize(
    ("name", "method", "lengths"),
    [("nj", "nj", split_lengths), ("midpoint", "nj", clade_lengths), ("upgma", "upgma", clade_lengths)],
)
def test_trees_match_ape_and_phangorn(name, method, lengths):
    ours = infer_tree(INPUTS / "ape.fasta", distance="jukes-cantor", method=method)
    assert lengths(ours) == pytest.approx(lengths(Tree.from_newick(APE[name])), abs=1e-12)


@given(st.integers(3, 25), st.integers(0, 1000))
def test_neighbour_joining_matches_its_plain_twin(n_tips, seed):
    matrix = path_lengths(random_tree(n_tips, seed))
    noise = np.triu(np.random.default_rng(seed).uniform(0, 1.5, matrix.shape), 1)
    matrix += noise + noise.T
    tree = neighbour_joining(matrix.to_numpy(), matrix.index)
    assert split_lengths(tree) == pytest.approx(plain.neighbour_joining(matrix), abs=1e-10)


def test_naming_a_distance_means_joining_it():
    ours = infer_tree(INPUTS / "ape.fasta", distance="jukes-cantor")
    assert split_lengths(ours) == pytest.approx(split_lengths(Tree.from_newick(APE["nj"])), abs=1e-12)


@given(st.integers(3, 20), st.integers(0, 1000))
def test_rooting_keeps_all_paths(n_tips, seed):
    truth = random_tree(n_tips, seed)
    paths = path_lengths(truth)
    unrooted = neighbour_joining(paths.to_numpy(), paths.index)
    midpoint = root_at_midpoint(unrooted)
    assert midpoint.height == pytest.approx(paths.to_numpy().max() / 2)
    np.testing.assert_allclose(path_lengths(midpoint), paths, atol=1e-10)
    outgroup = truth.clade(1 + seed % (truth.n_nodes - 1))
    rooted = root_on_outgroup(unrooted, outgroup)
    np.testing.assert_allclose(path_lengths(rooted), paths, atol=1e-10)
    assert rooted.parent[rooted.node(outgroup)] == 0 and rooted.n_children[0] == 2


def test_an_outgroup_root_restores_a_clock_tree():
    truth = Tree.from_newick("(((a:1,b:1):1,c:2):1,(d:0.5,e:0.5):2.5);")
    unrooted = neighbour_joining(path_lengths(truth).to_numpy(), "abcde")
    assert clade_lengths(root_on_outgroup(unrooted, ["d", "e"])) == pytest.approx(clade_lengths(truth))


def test_a_deep_ladder_needs_no_recursion():
    depth = np.arange(1100, 0, -1.0)
    matrix = 2 * np.maximum.outer(depth, depth) * (1 - np.eye(1100))
    tree = root_at_midpoint(neighbour_joining(matrix, ladder(1100).tip_names))
    assert tree.levels.max() >= 1098


@pytest.mark.parametrize("kind", ["dna", "rna", "protein", "codon", "morphology"])
def test_a_long_alignment_gives_the_true_tree(kind):
    alignment, truth = simulate_alignment(
        simulate_tree("balanced", 16), 3000, kind=kind, deletion=0.02, seed=1
    )
    assert clade_lengths(infer_tree(alignment)).keys() == clade_lengths(truth).keys()


@pytest.mark.parametrize("method", ["likelihood", "nj", "upgma"])
def test_support_is_full_for_clear_branches_and_low_for_absent_ones(method):
    truth = Tree.from_newick("((a:1,b:1):1,(c:1,d:1):1,(e:1,f:1):1,g:2,h:2);")
    alignment, _ = simulate_alignment(truth, 2000, substitution=0.05, seed=2)
    tree = infer_tree(alignment, method=method, bootstrap=40, seed=1, workers=1)
    support = supports(tree)
    assert [support.pop(frozenset(pair)) for pair in ("ab", "cd", "ef")] == [100] * 3
    assert support and min(support.values()) < 70
    assert (
        infer_tree(alignment, method=method, bootstrap=40, seed=1, workers=2).to_newick() == tree.to_newick()
    )


def test_support_matches_the_chance_of_drawing_the_one_informative_site():
    alignment = aligned(a="C" + "A" * 59, b="C" + "A" * 59, c="A" * 60, d="A" * 60, e="A" * 60)
    support = supports(infer_tree(alignment, bootstrap=300, seed=3, workers=1))
    assert support.pop(frozenset("ab")) == pytest.approx(100 * (1 - (59 / 60) ** 60), abs=8)
    # Among identical sequences any order is as good as another.
    assert [value for clade, value in support.items() if len(clade) == 2] == [0]


def test_a_replicate_may_miss_the_only_shared_site():
    alignment = aligned(a="ACGT???", b="???TACG", c="ACGTACC", d="AGGTTCC")
    assert np.isfinite(infer_tree(alignment, bootstrap=20, seed=1, workers=1).lengths).all()


def test_identical_species_are_noted_and_three_species_suffice():
    with pytest.warns(DataNote, match="2 species differ at no site from another: a, b"):
        assert infer_tree(aligned(a="ACGT", b="ACGT", c="ACGA"), bootstrap=3).n_tips == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outgroup": "Homo"}, "outgroup names Homo"),
        ({"outgroup": ["Dama dama", "Bos_taurus"]}, "No branch of the tree separates"),
        ({"outgroup": "Bos_taurus", "method": "upgma"}, "takes no outgroup"),
        ({"method": "likelihood", "distance": "p"}, "only with nj or upgma"),
        ({"bootstrap": -1}, "whole number"),
        ({"bootstrap": 10**9}, "the limit"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        infer_tree(INPUTS / "base.fasta", **options)


def test_identical_sequences_have_no_tree():
    alignment = aligned(a="ACGT", b="ACGT", c="ACGT", d="ACGT")
    assert not distances(alignment).values.any()
    with pytest.raises(InputError, match="all identical"):
        infer_tree(alignment)
