"""Rooting, pruning, renaming and mending, against plain twins, DendroPy and ape."""

import json
import pickle
from pathlib import Path

import dendropy
import numpy as np
import pytest

import cladence
from cladence import InputError, Tree
from cladence.tree.foreign import as_tree
from cladence.tree.lengths import is_rounded
from cladence.tree.species import without_suffixes
from tests.io.support import notes
from tests.sequences.plain import clade_lengths, path_lengths, split_lengths
from tests.support import ladder, path_matrix, random_tree, shuffled

APE = json.loads((Path(__file__).parent / "ape.json").read_text())
newick = Tree.from_newick


def split(tree, node):
    clade = frozenset(tree.clade(node))
    return frozenset([clade, frozenset(tree.tip_names) - clade])


def supports(tree):
    """The labels on each split that has two tips or more on both sides."""
    found = {}
    for node in range(1, tree.n_nodes):
        if 1 < tree.clade_sizes[node] < tree.n_tips - 1:
            found.setdefault(split(tree, node), set()).add(tree.labels[node])
    return found


def with_supports(tree):
    tree, numbers = tree.without_single_children(), {}
    labels = tree.labels.copy()
    for node in np.flatnonzero(~tree.is_tip)[1:]:
        labels[node] = f"{numbers.setdefault(split(tree, node), len(numbers))}/9"
    return Tree(tree.parent, tree.lengths, labels)


def test_any_branch_can_hold_the_root(awkward_tree):
    tree = with_supports(awkward_tree)
    for node in range(1, tree.n_nodes):
        for outgroup in split(tree, node):
            rooted = tree.root_on(outgroup)
            assert rooted.n_children[0] == 2 and split(rooted, 1) == split(tree, node)
            assert (rooted.n_children != 1).all()
            np.testing.assert_allclose(path_lengths(rooted), path_lengths(tree), atol=1e-12)
            assert supports(rooted) == supports(tree)


def test_the_midpoint_halves_the_longest_path(awkward_tree):
    tree = with_supports(awkward_tree)
    rooted, paths = tree.root_at_midpoint(), path_lengths(awkward_tree)
    assert rooted.height == pytest.approx(paths.to_numpy().max() / 2)
    np.testing.assert_allclose(path_lengths(rooted), paths, atol=1e-12)
    assert supports(rooted) == supports(tree)
    assert awkward_tree.root_at_midpoint().height == pytest.approx(rooted.height)


@pytest.mark.parametrize("seed", range(4))
def test_the_midpoint_is_dendropys_whatever_the_order(seed):
    tree = random_tree(20, seed)
    other = dendropy.Tree.get(data=tree.to_newick(), schema="newick")
    other.reroot_at_midpoint()
    expected = clade_lengths(as_tree(other).without_single_children())
    assert clade_lengths(shuffled(tree, seed).root_at_midpoint()) == pytest.approx(expected)


@pytest.mark.parametrize("case", APE, ids=lambda case: str(case["tree"].count(",") + 1))
def test_against_ape(case):
    tree = newick(case["tree"])
    ours, theirs = tree.root_on(case["outgroup"]), newick(case["root"])
    assert clade_lengths(ours).keys() == clade_lengths(theirs).keys()
    assert split_lengths(ours) == pytest.approx(split_lengths(theirs))
    assert supports(ours) == {key: labels - {""} for key, labels in supports(theirs).items()}
    for mine, name in [
        (tree.root_at_midpoint(), "midpoint_root"),
        (tree.drop(case["dropped"]), "drop.tip"),
        (newick(case["polytomies"]).with_grafen_lengths(), "compute.brlen"),
    ]:
        assert clade_lengths(mine) == pytest.approx(clade_lengths(newick(case[name]))), name


def test_a_root_on_the_outgroups_branch_stays():
    tree = newick("((a:1,b:1):0.01,(c:0.5,d:0.5):0.51);")
    assert tree.root_on(["a", "b"]) is tree
    assert newick("((a:1,b:1):0,(c:1,d:1):1);").root_on(["a", "b"]).lengths.tolist().count(0.5) == 2


def test_clade_names_stay_only_where_their_clades_do():
    tree = newick("(((1:1,2:1)AB:1,c:1)ABC:1,(d:1,e:1)DE:1)All;").root_on(["c"])
    assert {label: set(tree.clade(label)) for label in tree.labels[~tree.is_tip] if label} == {
        "All": {"1", "2", "c", "d", "e"}, "AB": {"1", "2"}, "DE": {"d", "e"},
    }  # fmt: skip
    assert set(tree.root_on(["1"]).labels[~tree.is_tip]) & {"1", "2"} == set()
    assert supports(newick("(((a:1,b:1)1:1,c:1)9e-01:1,(d:1,e:1):1);").root_on("a")) == supports(
        newick("((a:1,b:1)1:1,c:1,(d:1,e:1)9e-01:1);")
    )


@pytest.mark.parametrize(
    ("outgroup", "message"),
    [
        (["a", "c"], r"\(a, c\).*also has b\."),
        (["z"], "no tip called z"),
        ([], "at least one"),
        (list("abcdef"), "every"),
    ],
)
def test_an_outgroup_is_refused_by_name(outgroup, message):
    with pytest.raises(InputError, match=message):
        newick("(((a:1,b:1):1,c:1):1,((d:1,e:1):1,f:1):1);").root_on(outgroup)


def test_drop_and_extract_keep_distances(awkward_tree):
    paths, names = path_lengths(awkward_tree), awkward_tree.tip_names
    for tree, kept in [
        (awkward_tree.drop(names[::3]), set(names) - set(names[::3])),
        (awkward_tree.extract(names[:3]), set(awkward_tree.clade(names[:3]))),
    ]:
        np.testing.assert_allclose(path_lengths(tree), paths.loc[sorted(kept), sorted(kept)], atol=1e-12)


def test_renaming_is_simultaneous_and_never_merges():
    tree = newick("((a:1,b:2):1,c:2):3;")
    assert tree.rename({"a": "b", "b": "a"}).to_newick() == "((b:1.0,a:2.0):1.0,c:2.0):3.0;"
    for names, message in ({"a": "c"}, r"c \(a, c\)"), ({"z": "y"}, "called z"), ({"a": np.nan}, "name of a"):
        with pytest.raises(InputError, match=message):
            tree.rename(names)
    assert tree.tip_names == ("a", "b", "c")


def test_suffixes_never_cut_what_tells_species_apart():
    cut = [
        "Bos_taurus_ott1",
        "Bos_taurus_BOVIDAE_X",
        "Bos_taurus|AY1",
        "Bos_taurus_2",
        "Bos_taurus (L., 1758)",
    ]
    assert set(without_suffixes(cut)) == {"Bos_taurus"}
    whole = ["Bos_taurus_indicus", "Anolis_sp_1", "Anolis sp. B", "t_1", "Homo_Sapiens", "MCZ1_Bos_taurus"]
    assert without_suffixes(whole) == whole
    assert without_suffixes(["Bovidae_ott7", "Anolis_sp_1_ott9"]) == ["Bovidae", "Anolis_sp_1"]
    assert newick("(a_1:1,b_22:1,_3:1);").strip_suffixes(r"_\d+").tip_names == ("a", "b", "_3")
    for suffix, message in ("(", "not a regular expression"), ("_x", "No tip ends"):
        with pytest.raises(InputError, match=message):
            without_suffixes(cut, suffix)


@pytest.mark.parametrize("seed", range(3))
def test_a_stray_tip_does_not_stand_for_its_species(seed):
    tree = newick("(((A_a_3:1,A_a_2:2):1,B_b:3):1,((C_c_2:1,C_c_1:2):1,A_a_1:1):1);")
    with notes() as said:
        one = shuffled(tree, seed).one_per_species()
    assert clade_lengths(one) == clade_lengths(newick("((A_a:3,B_b:3):1,C_c:4);"))
    assert "A_a_2, C_c_1." in said[0] and "not monophyletic" in said[1] and said[1].endswith(": A_a.")


def test_grafens_lengths_need_none_to_start_from():
    tree = newick("((a,b,c),(d,e));", grafen=True)
    assert tree.to_newick() == "((a:0.5,b:0.5,c:0.5):0.5,(d:0.25,e:0.25):0.75);"


def test_negative_lengths():
    plain = newick("((a:1,b:2):-0.01,c:5):7;", zero_negative=True)
    assert plain.to_newick() == "((a:1.0,b:2.0):0.0,c:5.0):7.0;"
    dated = newick("((((a:9,b:9):1.05,c:10.05):-0.02,d:10.03):-0.03,e:10);", zero_negative=True)
    np.testing.assert_allclose(dated.depths, [0, 0, 0, 1, 10, 10, 10, 10, 10])
    below_the_tips = newick("((a:-0.01,b:-0.01):10.01,c:10);", zero_negative=True)
    np.testing.assert_allclose(below_the_tips.lengths, [0, 10, 0, 0, 10])
    with pytest.raises(InputError, match=r"more than 1% .* a\+b \(-0.5\)"):
        newick("((a:1,b:2):-0.5,c:5);", zero_negative=True)


def rounded(tree, form):
    return tree.with_lengths([float(format(length, form)) for length in tree.lengths])


def dated(n_tips, seed):
    tree = cladence.simulate_tree("pure-birth", n_tips, seed=seed)
    return tree.with_lengths(tree.lengths * 30)


@pytest.mark.parametrize("form", [".2f", ".3f", ".6f", ".3g", ".4g"])
def test_rounding_is_removed(form):
    for seed in range(20):
        truth = dated(200, seed)
        tree = rounded(truth, form)
        mended = tree.made_ultrametric()
        assert np.ptp(mended.depths[mended.tips]) < 1e-12
        ages, true_ages = (each.height - each.depths for each in (mended, truth))
        assert (
            np.abs(ages - true_ages).max()
            <= np.ptp(tree.depths[tree.tips]) + np.abs(tree.lengths - truth.lengths).max()
        )
        assert mended.height == pytest.approx(tree.depths[tree.tips].mean(), rel=1e-3)
        edited = cladence.prepare(tree, midpoint=True, keep=tree.tip_names[::5], ultrametric=True).tree
        assert np.ptp(edited.depths[edited.tips]) < 1e-12


def test_a_node_is_dated_at_its_mean_distance_from_its_tips():
    tree = rounded(dated(30, 1), ".3f")
    paths, mended = path_matrix(tree), tree.made_ultrametric()
    means = tree.depths[tree.tips] @ paths[tree.tips][:, 1:] / tree.clade_sizes[1:] - tree.depths[1:]
    np.testing.assert_allclose((mended.height - mended.depths)[1:], means, atol=1e-12)


def test_fossils_and_substitutions_are_not_rounding():
    for seed in range(20):
        truth, rng = dated(200, seed), np.random.default_rng(seed)
        fossil = truth.lengths.copy()
        fossil[truth.tips[fossil[truth.tips].argmax()]] -= 0.003 * truth.height
        nearly_a_clock = truth.lengths * rng.lognormal(0, 0.002, truth.n_nodes)
        for lengths, form in (fossil, ".3f"), (nearly_a_clock, ".6f"):
            with pytest.raises(InputError, match="further from ultrametric than rounding"):
                rounded(truth.with_lengths(lengths), form).made_ultrametric()
    assert not is_rounded(newick("((a:5,b:4):5,c:10);"))


def test_a_deep_ladder_needs_no_recursion():
    tree = ladder(20_000)
    rooted = tree.root_on(tree.tip_names[-1:])
    assert rooted.root_at_midpoint().height == pytest.approx(tree.height)
    assert rooted.with_grafen_lengths().made_ultrametric().height == pytest.approx(1)
    assert pickle.loads(pickle.dumps(rooted)).to_newick() == rooted.to_newick()
