"""Synonyms: the rules, the files, the suggestions and the commands."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

import cladence
from cladence import InputError, Tree
from cladence.data.suggestions import suggest
from cladence.data.synonyms import Synonyms
from cladence.io.name_tables import name_pairs
from cladence.io.text import file_digest
from cladence.pooling.pool import Pool
from tests.io.support import BASE_TRAITS, BASE_TREE, INPUTS, notes
from tests.io.test_tables import workbook

TREE = Tree.from_newick("((a:1,b:1):1,c:2);")
PAIRS = [("Bos old", "Bos taurus"), ("Ovis aries", "Ovis musimon")]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="synonyms.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def old_traits():
    text = (
        BASE_TRAITS.read_text().replace("Bos_taurus", "Bison_taurus").replace("Capra_hircus", "Capra_hirca")
    )
    return saved(text.replace("Dama_dama", "Fallow deer"), "traits.csv")


@pytest.mark.parametrize(
    ("names", "pairs", "matched", "said"),
    [
        ("x y", "xa by", "a b", "Matched 2 names through synonyms: x as a, y as b."),
        ("X c", "xA ax xx cc", "a c", "Matched 1 name through"),
        ("a b", "ab", "a b", "not used, as each name has a match of its own: a and b"),
        ("a c", "ab", "a c", "not used"),
        ("x c", "xy ya", "x c", "Chains of synonyms are not followed: x to y to a."),
        ("x c", "xy yz zx", "x c", "Matched 0 names"),
        ("x c", "xa ab", "a c", "x as a"),
        ("c", "xa xb", "c", "Matched 0 names"),
    ],
)
def test_the_rules_hold_in_any_order(names, pairs, matched, said):
    values = pd.Series(1.0, names.split())
    pairs = [tuple(pair) for pair in pairs.split()]
    for given in pairs, [pair[::-1] for pair in pairs[::-1]]:
        with notes() as texts:
            assert cladence.apply_synonyms(TREE, values, given).index.tolist() == matched.split()
        assert said in " ".join(texts)


def test_a_name_with_two_tips_is_refused():
    with pytest.raises(InputError, match="x with a and b"):
        cladence.apply_synonyms(TREE, pd.Series(1.0, ["x"]), [("x", "a"), ("b", "x")])


def test_two_rows_that_become_one_species():
    table = saved("species,mass\na,1\nx,3\nb,5\nc,6\n", "traits.csv")
    with pytest.raises(InputError, match=r"a or x \(lines 2 and 3\). If a synonym .* individuals"):
        cladence.read_traits(table, TREE, synonyms={"x": "a"})
    with pytest.raises(InputError, match="a or x"):
        cladence.apply_synonyms(TREE, pd.read_csv(table, index_col=0), {"x": "a"})
    rows = cladence.read_traits(table, TREE, synonyms={"x": "a"}, individuals=True)
    assert cladence.species_means(TREE, rows)["mass"].tolist() == [2, 5, 6]


def test_a_table_that_matches_only_through_synonyms():
    table = saved("id;mass\n101;1,5\n102;3\n103;5\n", "traits.csv")
    pairs = saved("101,a\n102,b\n103,c\n")
    assert cladence.read_traits(table, TREE, synonyms=pairs)["mass"].to_dict() == {"a": 1.5, "b": 3, "c": 5}


def test_with_suffixes():
    tree, table = Tree.from_newick("(A_a_1:1,A_a_2:1,B_b_1:1,C_c_1:1);"), saved("id,y\nx,1\nC c,2\n")
    read = cladence.read_traits(table, tree, ignore_suffixes=True, synonyms={"x": "B b", "C c": "B b"})
    assert read.index.tolist() == ["B_b_1", "C_c_1"]
    with pytest.raises(InputError, match="several tips"):
        cladence.read_traits(table, tree, ignore_suffixes=True, synonyms={"x": "A a"})


def test_names_among_any_others():
    found, remarks = Synonyms(PAIRS).locate(["Ovis_musimon", "Bos old", "z"], ["Bos_old", "Ovis_aries"])
    assert found.tolist() == [1, 0, -1] and "Ovis_musimon as Ovis_aries" in remarks[0]


PLAIN = "Bos old,Bos taurus\nOvis aries,Ovis musimon\n"
SAVINGS = [
    PLAIN,
    "\ufeffold name;new name\r\n" + PLAIN.replace(",", " ; ").replace("\n", "\r\n\r\n"),
    ("synonym\taccepted\n" + PLAIN.replace(",", "\t")).encode("utf-16"),
    gzip.compress(PLAIN.encode()),
    "My synonyms\n\n# checked, twice\nname,synonym\n" + PLAIN + "Mus musculus,\nMus spretus,NA\n,,\n",
    '"","from","to"\n"1","Bos old","Bos taurus"\n"2","Ovis aries","Ovis musimon"\n',
    '"from" "to"\n"1" "Bos old" "Bos taurus"\n"2" "Ovis aries" "Ovis musimon"\n',
    "Bos old      Bos taurus\nOvis aries   Ovis musimon\n",
    'notes,old,new\n"a; b",Bos old,Bos taurus\n"c; d",Ovis aries,Ovis musimon\n',
    "Draft, 2020\nUse,a,b\nYES,Bos old,Bos taurus\n?,p,q\nno,r,s\n,t,u\nTRUE,Ovis aries,Ovis musimon\n",
]


@pytest.mark.parametrize("content", SAVINGS, ids=range(len(SAVINGS)))
def test_files_as_people_save_them(content):
    assert name_pairs(saved(content)) == PAIRS


def test_a_workbook():
    assert name_pairs(saved(workbook({"Notes": [["x", "y"]], "Synonyms": PAIRS}))) == PAIRS
    with pytest.raises(InputError, match="It has a, b"):
        name_pairs(saved(workbook({"a": PAIRS, "b": PAIRS})))


def test_pairs_in_memory():
    frame = pd.DataFrame(PAIRS, columns=["old", "new"])
    for given in dict(PAIRS), frame, frame.set_index("old"), frame.set_index("old")["new"], PAIRS:
        assert name_pairs(given) == PAIRS


def test_a_first_row_of_data_is_not_taken_for_a_header():
    assert name_pairs(saved("tip1 species_1\ntip2 species_2\n")) == [
        ("tip1", "species_1"),
        ("tip2", "species_2"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Bos taurus\nOvis aries\n", "must have two columns"),
        (PLAIN + "Mus L., 1758,Mus musculus\n", "line 3 has Mus L., 1758, Mus musculus"),
        ("x,a,?,similar spelling\ny,b,?,another genus\n", "must have two columns"),
        ("old,new,checked\nx,a,\n", "must have two columns"),
        ("old,new,use\nx,a,x\n", "line 2 of synonyms.csv has x"),
        ("((a:1,b:1):1,c:2);", "holds a tree"),
        ((INPUTS / "traits/plain.xlsx").read_bytes(), "but row 2 has"),
    ],
    ids=range(7),
)
def test_an_unclear_file_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        name_pairs(saved(content))


def test_suggestions():
    expected = {
        "Aratinga_aurea": ("Eupsittula_aurea", "another genus, as for 1 more"),
        "Aratinga_nana": ("Eupsittula_nana", "another genus, as for 1 more"),
        "Aratinga_acuticaudata": ("Thectocercus_acuticaudatus", "another genus"),
        "Coracopsis niger": ("Coracopsis_nigra", "another ending"),
        "Eos_smithi": ("Eos_smithii", "another ending"),
        "Amazona_aestvia": ("Amazona_aestiva", "similar spelling"),
        "Kacatua_alba": ("Cacatua_alba", "similar spelling"),
        "Nestor.notabilis": ("Nestor_notabilis", "similar spelling"),
        "Psittacus_erithacus_timneh": ("Psittacus_timneh", "a subspecies"),
        "Ara_macao_MCZ12": ("Ara_macao", "a suffix"),
    }
    names = [*expected, "Cyanoramphus_auriceps", "sample_12"]
    tips = [*(tip for tip, _ in expected.values()), "Cyanoramphus_unicolor", "Vini_alba", "sample_13"]
    for more in [], ["Mus_musculus", "Mus_spretus"]:
        assert {name: tuple(rest) for name, *rest in suggest(names + more, tips)} == expected


def test_from_suggestions_to_an_analysis(cli):
    inputs = BASE_TREE, old_traits()
    done = cli("check", *inputs, "--suggest", "draft.csv")
    assert "may be synonyms" in done.out
    draft = pd.read_csv("draft.csv", keep_default_na=False)
    assert draft["tree_name"].tolist() == ["Capra_hircus", "Bos_taurus", ""]
    command = "pgls", *inputs, "brain ~ mass", "--synonyms", "draft.csv", "--json"
    unread = cli(*command)
    assert json.loads(unread.out)["n_species"] == 9 and "Left out 3 rows" in unread.err
    draft.assign(use="yes").replace("", "Dama dama").to_csv("draft.csv", index=False)
    assert cli("check", *inputs, "--suggest", "draft.csv").status == 2
    used = cli(*command, "--out", "out", "--no-figures")
    assert used.out == cli("pgls", BASE_TREE, BASE_TRAITS, "brain ~ mass", "--json").out
    assert len(pd.read_csv("out/synonyms_used.csv")) == 3
    page = Path("out/report.html").read_text()
    assert file_digest(Path("draft.csv")) in page and "Fallow deer as Dama_dama" in page
    checked = cladence.check(BASE_TREE, pd.read_csv(inputs[1], index_col=0), synonyms="draft.csv")
    assert checked.synonyms["use"].tolist() == ["yes"] * 3 and not checked.matching.dropped


def test_a_draft_in_memory_is_not_applied_either():
    draft = cladence.check(BASE_TREE, old_traits()).synonyms
    assert cladence.check(BASE_TREE, "traits.csv", synonyms=draft).matching.tree.n_tips == 9


def test_a_run_does_not_resume_with_other_synonyms(cli, monkeypatch):
    trees = saved(BASE_TREE.read_text() * 4, "trees.nwk")
    command = "pgls", trees, old_traits(), "brain ~ mass", "--synonyms", saved("Fallow deer,Dama dama\n")
    command += "--out", "out", "--no-figures", "--workers", 1

    def stop(pool, record, add=Pool.add):
        if record.tree == 3:
            raise KeyboardInterrupt
        add(pool, record)

    with monkeypatch.context() as patch:
        patch.setattr(Pool, "add", stop)
        assert cli(*command).status == 130
    saved("Bison taurus,Bos taurus\n")
    assert "what differs: synonyms.csv" in cli(*command).err


def test_a_table_of_responses_takes_the_synonyms_too(cli):
    pd.read_csv(old_traits(), index_col=0)[["brain"]].to_csv("responses.csv")
    pairs = saved("Fallow deer,Dama dama\n")
    done = cli("pgls", BASE_TREE, BASE_TRAITS, "~ mass", "--responses", "responses.csv", "--synonyms", pairs)
    assert done.status == 0 and "Fallow deer as Dama_dama" in done.err
