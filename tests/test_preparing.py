"""`prepare`: its steps together, samples, its report, and the remedies that name it."""

import json
import re
import shlex
from pathlib import Path

import dendropy
import pandas as pd
import pytest

import cladence
from cladence import InputError, Tree
from tests.io.support import BASE_TRAITS, BASE_TREE, INPUTS, notes
from tests.sequences.plain import clade_lengths

TREE = "(((Aa_aa_1:1,Aa_aa_2:1)90:1,Bb_bb_ott3:2)AB:1,(Cc_cc:1,Dd_dd:1)80:2,Out_out:9);"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="tree.nwk"):
    Path(name).write_text(text)
    return Path(name)


def test_the_steps_together(cli):
    saved("old,new\nCc cc,Ee ee\nZz zz,Yy yy\n", "names.csv")
    options = "--strip-suffixes --rename names.csv --outgroup out_out --drop Out_out --one-per-species"
    done = cli("prepare", saved(TREE), *options.split(), "--out", "out", "--json")
    assert (
        Path("out/tree.nwk").read_text() == "((Aa_aa:2.0,Bb_bb:2.0)AB:1.0,('Ee ee':1.0,Dd_dd:1.0)80:2.0);\n"
    )
    assert Path("tree.nwk").read_text() == TREE
    steps = pd.read_csv("out/steps.csv")
    assert steps["step"].unique().tolist() == ["suffixes", "rename", "root", "drop", "one per species"]
    assert steps.to_dict("records") == json.loads(done.out)["steps"]
    assert "lacks 1 of the old names: Zz zz." in done.out
    assert pd.read_csv("out/tips.csv", index_col=0)["fate"].to_dict() == {
        "Out_out": "dropped", "Aa_aa_2": "dropped for another of its species",
        "Aa_aa_1": "kept for its species", "Bb_bb_ott3": "kept", "Cc_cc": "kept",
    }  # fmt: skip
    assert Path("out/tree.png").exists() and "names.csv" in Path("out/report.html").read_text()
    again = cli("prepare", "out/tree.nwk", "--grafen", "--out", "out")
    assert again.status == 2 and "overwrite an input" in again.err


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"extract": "AB"}, "Aa_aa_1 Aa_aa_2 Bb_bb_ott3"),
        ({"extract": "Aa_aa_2,Bb_bb_ott3", "drop": "aa aa 1"}, "Aa_aa_2 Bb_bb_ott3"),
        ({"keep": ["Cc_cc+Dd_dd", "Out_out,Aa_aa_1"]}, "Aa_aa_1 Cc_cc Dd_dd Out_out"),
        ({"drop": ["AB", "Old name"], "synonyms": {"Old name": "Cc cc"}}, "Dd_dd Out_out"),
        ({"strip_suffixes": True, "drop": "Aa_aa"}, "Bb_bb Cc_cc Dd_dd Out_out"),
        ({"strip_suffixes": True, "extract": "AB", "drop": "Aa_aa_1"}, "Aa_aa Bb_bb"),
        ({"rename": {"Cc_cc": "dd dd"}, "one_per_species": True, "drop": "AB"}, "Dd_dd Out_out"),
    ],
)
def test_naming_tips(options, kept):
    assert cladence.prepare(Tree.from_newick(TREE), **options).tree.tip_names == tuple(kept.split())


@pytest.mark.parametrize(
    "text",
    [
        "Bos taurus\nOvis aries\nMus musculus\n",
        "Bos_taurus, Ovis_aries, Mus musculus",
        "x;species\n1;Bos taurus\n2;Mus musculus\n3;Ovis aries\n",
    ],
)
def test_a_file_of_species_to_keep(text):
    result = cladence.prepare(BASE_TREE, keep=saved(text, "list.txt"))
    assert set(result.tree.tip_names) == {"Bos_taurus", "Ovis_aries"}
    assert "lacks 1 of the names in list.txt: Mus musculus." in result.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "Out_outt"}, "no tip or clade called Out_outt. Did you mean Out_out"),
        ({"drop": "90"}, "no tip or clade called 90"),
        ({"keep": "Cc_cc"}, "Too few tips"),
        ({"keep": []}, "names no species"),
        ({"keep": BASE_TRAITS}, "names no tip"),
        ({"strip_suffixes": True}, r"one name: Aa_aa \(Aa_aa_1, Aa_aa_2\)"),
        ({"rename": {"x": "Cc_cc"}}, "swap the two"),
        ({"rename": [("Cc_cc", "x"), ("Cc cc", "y")]}, "two new names: x and y"),
        ({"outgroup": "Cc_cc", "midpoint": True}, "not both"),
        ({"outgroup": "Cc_cc,Out_out"}, "also has Dd_dd"),
        ({"ultrametric": True}, "Out_out 9"),
        ({"synonyms": {"a": "b"}}, "use rename"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        cladence.prepare(saved(TREE), **options)


def test_a_tree_without_lengths():
    for tree in saved("(a,b,(c,(d,e)));"), dendropy.Tree.get(data="(a,b,(c,(d,e)));", schema="newick"):
        result = cladence.prepare(tree, outgroup="e", drop="a", grafen=True)
        expected = Tree.from_newick("(((b,c),d),e);", grafen=True)
        assert clade_lengths(result.tree) == clade_lengths(expected)
        assert "Grafen (1989)" in result.methods() and len(result.references()) == 1
        with pytest.raises(InputError, match="Root this tree on an outgroup"):
            cladence.prepare(tree, midpoint=True, grafen=True)
        with pytest.raises(InputError, match="add --grafen"):
            cladence.prepare(tree, outgroup="e")


def test_every_tree_of_a_sample_is_prepared_or_none(cli):
    trees = ["((a:1,b:1):1,(c:1,d:1):1);", "((a:1,c:1):1,(b:1,d:1):1);", "(a:2,(b:1,(c:1,d:1):1):1);"]
    saved("\n".join(trees))
    assert cli("prepare", "tree.nwk", "--drop", "d", "--out", "out", "--no-figures").status == 0
    expected = [Tree.from_newick(text).drop("d").to_newick() for text in trees]
    assert [tree.to_newick() for tree in cladence.read_trees("out/tree.nwk")] == expected
    failed = cli("prepare", "tree.nwk", "--outgroup", "a,b", "--out", "failed")
    assert failed.status == 2 and "tree 2:" in failed.err and not Path("failed").exists()
    for sample in "tree.nwk", list(map(Tree.from_newick, trees)):
        thinned = cladence.prepare(sample, outgroup="a,b", thin=2)
        assert len(list(thinned.trees())) == 2
        assert (
            "one in 2" in thinned.summary() and "In 1 of the trees, from number 3: Put" in thinned.summary()
        )


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("[&R] ('a[1]':1,b:1);", None),
        ("(a[&rate=1,hpd={1,2}]:1,b:1)[&posterior=1];", "hpd, posterior, rate."),
        ("[&W 0.4] ((a:1,b:1):1[95],c:1);", "comments in square brackets."),
        ("(a:{x,1},b:{x,0.5:y,0.5});", "SIMMAP histories."),
    ],
)
def test_annotations_are_not_lost_silently(text, lost):
    said = cladence.prepare(saved(text)).steps["done"].tolist()
    assert said == ([f"The annotations are not carried over: {lost}"] if lost else [])


@pytest.mark.parametrize(
    ("text", "options", "unrooted"),
    [
        ("(a:1,b:1,(c:1,d:1):1);", {"drop": "a"}, True),
        ("[&U] ((a:1,b:1):1,c:1);", {}, True),
        ("[&U] ((a:1,b:1):1,c:1);", {"midpoint": True}, False),
        ("((a:1,b:1,c:1):1,d:1);", {"drop": "d"}, False),
    ],
)
def test_the_saved_tree_is_known_for_rooted_or_not(text, options, unrooted):
    (prepared,) = cladence.prepare(saved(text), **options).newick
    with notes() as said:
        cladence.read_tree(saved(prepared))
    assert bool(said) == unrooted


@pytest.mark.parametrize(
    "name",
    ["no_lengths", "one_length_missing", "negative_length", "duplicate_tip", "unrooted", "rounded", "all"],
)
def test_remedies_work_when_pasted(cli, name):
    made = {"rounded": "((a:1.001,b:1.002):1,c:2);", "all": "(a:1,(a:1,b:1):-0.001,c:1,d:1);"}
    file = saved(made.get(name) or (INPUTS / f"trees/{name}.nwk").read_text(), "my (own) tree's.nwk")
    pasted = 0
    while remedy := re.search("cladence (prepare .*)", (done := cli("check", file)).err):
        arguments = shlex.split(remedy[1])
        assert cli(*arguments, "--no-figures").status == 0
        file, pasted = Path(arguments[-1], "tree.nwk"), pasted + 1
    assert (done.status, pasted) == (0, 2 if name == "all" else 1)


def test_no_command_is_offered_for_a_large_negative_length():
    with pytest.raises(InputError, match="Estimate the lengths again") as refusal:
        cladence.read_tree(saved("((a:1,b:1):-0.5,c:2);"))
    assert "cladence prepare" not in str(refusal.value)


def test_out_is_a_folder(cli):
    assert "names a folder" in cli("prepare", saved(TREE), "--out", "rooted.nwk").err


def test_a_sample_is_refused_with_its_remedy(cli):
    done = cli("pgls", saved("((a,b),c);((a,c),b);"), BASE_TRAITS, "brain ~ mass")
    assert "cladence prepare tree.nwk --grafen --out prepared" in done.err
