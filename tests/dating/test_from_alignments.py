"""`cladence tree` dating its result, and both commands through synonyms."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import cladence

AGES = "--root-age", "56..80", "--calibrations", "calibrations.csv"


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    shutil.copytree(cladence.example_files()[0].parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("names.csv").write_text("Human,Homo sapiens\nRing-tailed lemur,Lemur catta\n")


@pytest.mark.parametrize("rooting", [(), ("--outgroup", "Lemur_catta")])
def test_one_command_gives_what_two_do(cli, rooting):
    both = cli("tree", "mtdna.fasta", *rooting, *AGES, "--draws", 3, "--json", "--out", "one", "--no-figures")
    second = cli(
        "date", "one/tree.nwk", "--sites", 898, *AGES, "--draws", 3, "--json", "--out", "two", "--no-figures"
    )
    assert json.loads(both.out)["findings"] == json.loads(second.out)["findings"]
    assert json.loads(both.out)["dated"]["root"] == ("kept" if rooting else "found")
    for name in "dated.nwk", "dated_draws.nwk", "ages.csv":
        assert Path("one", name).read_text() == Path("two", name).read_text()
    assert "relaxed clock" in Path("one/report.html").read_text("utf-8")


def test_without_ages_time_is_relative(cli):
    done = cli("tree", "mtdna.fasta", "--date")
    assert "time is relative" in done.out
    assert cladence.Tree.from_newick(done.out.splitlines()[-1]).height == pytest.approx(1, abs=1e-3)


def test_ages_and_outgroups_take_synonyms(cli):
    cli("tree", "mtdna.fasta", "--out", "changes", "--no-figures")
    Path("ages.csv").write_text("a,b,min,max\nHuman,Pan troglodytes,6,8\n")
    plain = "--outgroup", "Lemur_catta", "--calibrate", "Homo_sapiens,Pan_troglodytes=6..8", "--json"
    common = "--outgroup", "Ring-tailed lemur", "--calibrations", "ages.csv", "--json"
    for command in ("date", "changes/tree.nwk"), ("tree", "mtdna.fasta"):
        assert cli(*command, *common).status == 2
        found = cli(*command, *common, "--synonyms", "names.csv", "--out", command[0], "--no-figures")
        assert json.loads(found.out)["findings"] == json.loads(cli(*command, *plain).out)["findings"]
        assert len(pd.read_csv(Path(command[0], "synonyms_used.csv"))) == 2


def test_alignments_are_joined_through_synonyms(cli):
    text = Path("mtdna.fasta").read_text()
    Path("renamed.fasta").write_text(text.replace("Homo_sapiens", "Human"))
    Path("twice.fasta").write_text(text.replace("Pan_troglodytes", "Human"))
    expected = json.loads(cli("tree", "mtdna.fasta", "mtdna.fasta", "--json").out)["newick"]
    found = cli("tree", "mtdna.fasta", "renamed.fasta", "--synonyms", "names.csv", "--json")
    assert json.loads(found.out)["newick"] == expected and "Human as Homo_sapiens" in found.err
    refused = cli("tree", "mtdna.fasta", "twice.fasta", "--synonyms", "names.csv")
    assert refused.status == 2 and "two sequences of Homo_sapiens" in refused.err


def test_branches_without_substitutions_are_called_guesses():
    changes = cladence.Tree.from_newick("((((A:0,B:0):0.1,C:0.09):0.1,D:0.21):0.1,E:0.28);")
    assert "25% of the branches have no" in cladence.date_tree(changes, n_sites=500, root="keep").summary()


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("min (Ma),max (Ga)", "6,8", "different units"),
        ("Age,Type", "6,minimum", "not exact"),
        ("Age,SD", "6,1", "not exact"),
        ("min,max", "0.006,0.008", "share one unit"),
    ],
)
def test_ages_that_cannot_be_meant_are_refused(cli, columns, cells, message):
    Path("ages.csv").write_text(f"a,b,{columns}\nHomo sapiens,Hylobates lar,{cells}\n")
    done = cli(
        "tree", "mtdna.fasta", "--outgroup", "Lemur_catta", "--root-age", 70, "--calibrations", "ages.csv"
    )
    assert done.status == 2 and message in done.err
