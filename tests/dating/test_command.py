import json

import numpy as np
import pandas as pd
import pytest

import cladence
from cladence import InputError, Tree
from cladence.dating.reading import parse_age, read_calibrations

# As IQ-TREE writes a tree: unrooted, with support values and a least length.
IQ_TREE = "(A_a:0.09,B_b:0.11,(C_c:0.21,((D_d:0.000001,'$E$ <e>':0.002)99:0.16,F_f:0.14)88/95:0.23)99:0.1);"
TREE = Tree.from_newick(IQ_TREE)
EXPECTED = [(("A_a", "B_b"), 8.5, 12), (("A_a", "C_c"), 15, np.inf)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "iq.treefile").write_text(IQ_TREE)
    (tmp_path / "ages.csv").write_text("tip1,tip2,min,max\nA_a,B_b,8.5,12\nA_a,C_c,15,\n")
    return tmp_path


def test_a_tree_is_dated_saved_and_drawn(cli, folder):
    ages = "--calibrations", "ages.csv", "--calibrate", "D d,F_f=..20", "--root-age", "25..40"
    rooting = "--outgroup", "A_a", "--outgroup", "B_b", "--outgroup", "C_c"
    done = cli("date", "iq.treefile", *ages, *rooting, "--sites", 900, "--draws", 3, "--out", "out", "--json")
    calibrations = {("A_a", "B_b"): (8.5, 12), ("A_a", "C_c"): (15, None), ("D_d", "F_f"): (None, 20)}
    dated = cladence.date_tree(TREE, (25, 40), calibrations, n_sites=900, outgroup=["A_a", "B_b", "C_c"])
    assert "unrooted" not in done.err
    assert json.loads(done.out)["findings"] == dated.to_dict()["findings"]
    assert cladence.read_tree("out/dated.nwk").to_newick() == dated.tree.to_newick()
    drawn = cladence.read_trees("out/dated_draws.nwk")
    assert [each.to_newick() for each in drawn] == [each.to_newick() for each in dated.draws(3)]
    assert pd.read_csv("out/ages.csv")["upper"].to_numpy() == pytest.approx(dated.intervals["upper"])
    assert "$E$ &lt;e&gt;" in (folder / "out" / "dated_tree.svg").read_text()


def test_each_tree_of_a_file_is_dated(cli, folder):
    (folder / "boot.nwk").write_text(f"{IQ_TREE}\n{IQ_TREE.replace('0.21', '0.3')}\n")
    done = cli("date", "boot.nwk", "--calibrations", "ages.csv", "--draws", 2, "--out", "out", "--no-figures")
    assert "Dated 2 trees" in done.out
    heights = [each.height for each in cladence.read_trees("out/dated.nwk")]
    assert heights == pytest.approx(pd.read_csv("out/per_tree.csv")["root_age"].tolist())
    assert len({each.to_newick() for each in cladence.read_trees("out/dated_draws.nwk")}) == 4


def test_a_tree_marked_unrooted_has_its_root_found(cli, folder):
    (folder / "marked.nwk").write_text("[&U] (A:0.05,(B:0.1,(C:0.21,(D:0.16,E:0.14):0.23):0.1):0.05);")
    assert json.loads(cli("date", "marked.nwk", "--json").out)["root"] == "found"


def test_tip_dates_come_from_a_table(cli, folder):
    dates = ["2020-07-01", "2019.5", "2018-03", "2021-01-01", "2021-01-02", "2015"]
    pd.DataFrame({"name": TREE.tip_names, "place": "x", "Collection date": dates}).to_csv(
        "dates.csv", index=False
    )
    cli("date", "iq.treefile", "--tip-dates", "dates.csv", "--root-age", 100, "--out", "out", "--no-figures")
    found = pd.read_csv("out/ages.csv", index_col=0)["date"][list(TREE.tip_names)]
    assert found.tolist() == pytest.approx([2020.499, 2019.5, 2018.204, 2021.001, 2021.004, 2015.5], abs=1e-3)


def test_draws_need_a_folder(cli, folder):
    assert "--draws needs --out" in cli("date", "iq.treefile", "--draws", 5).err


@pytest.mark.parametrize(
    ("text", "age"),
    [
        ("66", 66),
        ("6.5..10", (6.5, 10)),
        ("6.5-10", (6.5, 10)),
        ("60..", (60, None)),
        ("..1e3", (None, 1000)),
    ],
)
def test_typed_ages(text, age):
    assert parse_age(text) == age


@pytest.mark.parametrize("text", ["-5", "6,5", "1...5", "old", ""])
def test_unclear_typed_ages_are_refused(text):
    with pytest.raises(InputError, match="Write an age"):
        parse_age(text)


@pytest.mark.filterwarnings("ignore::cladence.DataNote")
@pytest.mark.parametrize(
    "text",
    [
        "Fossils\n\nTaxon A;Taxon B;Min age (Ma);Max age (Ma);Source\nA_a;B_b;8,5;12;x\nA_a;C_c;15;NA;y\n",
        "\ufeffmaximum\tminimum\tone\tother\r\n12\t8.5\tA_a\tB_b\r\n# stem\r\nInf\t15\tA_a\tC_c\r\n",
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "ages").write_bytes(text.encode())
    assert read_calibrations(tmp_path / "ages", TREE) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A_a,B_b,8,12\n", "no header"),
        ("a,b,min,max\nA_a,B_b,8\n", "line 2 has 3 fields"),
        ("a,b,min,max\nA_a,Bb,8,9\n", "only one column that names tips"),
        ("a,b,min,max\nA_a,B_b,8,9\nA_a,C_c,old,20\n", "line 3: old is not"),
        ("a,b,min,max\nA_a,B_b,Inf,9\n", "line 2: Inf is not"),
        ("a,b,min,max\nA_a,B_b,8,9\nA_a,C_c,30,20\n", "line 3: The minimum"),
        ("a,b,min,age\nA_a,B_b,8,9\n", "either a fixed age"),
        ("a,b,min,lower\nA_a,B_b,8,9\n", "Several columns"),
    ],
)
def test_faulty_tables_are_refused(text, message, tmp_path):
    (tmp_path / "ages").write_text(text)
    with pytest.raises(InputError, match=message):
        read_calibrations(tmp_path / "ages", TREE)
