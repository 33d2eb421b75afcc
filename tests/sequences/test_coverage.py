import json

import pandas as pd
import pytest

from cladence import DataNote, InputError, distances, infer_tree, simulate_alignment
from cladence.io.alignments.alignment import Alignment
from tests.sequences.plain import aligned

ROWS = dict(zip("abcdef", simulate_alignment(6, 200, seed=1).alignment.sequences().values(), strict=True))
# Two species lack the start of the gene, which is all that the short one has.
TRIMMED = ROWS | {name: "-" * 30 + ROWS[name][30:] for name in "ab"}
SHORT = {"Short_one": ROWS["c"][:20] + "N" * 180}


def test_the_species_that_blocks_a_tree_is_named_alone():
    with pytest.raises(InputError, match=r"enough to leave out Short_one \(20 sites\), with the option drop"):
        infer_tree(aligned(**TRIMMED, **SHORT))


@pytest.mark.parametrize("options", [{"drop": "short one"}, {"drop": ["Short_one"]}, {"min_sites": 21}])
def test_leaving_a_species_out_is_like_deleting_it(options):
    with pytest.warns(DataNote, match=r"Left out as asked: Short_one \(20 sites\)"):
        tree = infer_tree(aligned(**TRIMMED, **SHORT), **options)
    assert tree.to_newick() == infer_tree(aligned(**TRIMMED)).to_newick()


def test_a_sparse_species_is_named_and_kept():
    with pytest.warns(DataNote, match=r"Little data for Short_one \(20 sites\), where the median .* 200"):
        result = distances(aligned(**ROWS, **SHORT), min_sites=20)
    assert "Short_one" in result.names and "Little data" in result.summary()


def test_coverage_counts_letters_in_every_alignment():
    first = aligned(a="ACGT", b="A-GT", c="ACNN", d="AGGT", e="----")
    table = distances([first, aligned(a="AC", b="AG"), aligned(d="AC")], drop="d", min_sites=1).coverage
    assert table.to_dict("list") == {
        "sites": [6, 5, 2, 6, 0],
        "share": [0.75, 0.625, 0.25, 0.75, 0],
        "alignments": [2, 2, 1, 2, 0],
        "used": [True, True, True, False, False],
    }


def test_an_alignment_may_lose_all_of_its_species():
    tree = infer_tree([aligned(**ROWS), aligned(x="ACGT", y="ACGA")], min_sites=5, bootstrap=2, workers=1)
    assert tree.lengths == pytest.approx(infer_tree(aligned(**ROWS)).lengths, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "z"}, "There is no z to drop"),
        ({"min_sites": 201}, "there are 0 .*after leaving out 6"),
        ({"min_sites": 0.5}, "whole number"),
        ({"drop": "a", "outgroup": "a"}, "outgroup names a"),
    ],
)
def test_bad_choices_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        infer_tree(aligned(**ROWS), **options)


def test_the_command_leaves_species_out_and_saves_their_coverage(cli, tmp_path):
    (tmp_path / "gene.fasta").write_text(Alignment.from_sequences(TRIMMED | SHORT).to_fasta())
    options = "--min-sites", 50, "--drop", "f", "--out", tmp_path, "--no-figures", "--json"
    assert json.loads(cli("tree", tmp_path / "gene.fasta", *options).out)["left_out"] == ["Short_one", "f"]
    table = pd.read_csv(tmp_path / "coverage.csv", index_col="species")
    assert table.loc["Short_one", "sites"] == 20 and table["used"].sum() == 5
