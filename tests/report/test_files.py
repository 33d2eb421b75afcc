import base64
import gzip
import hashlib
import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import cladence
from cladence.cli import current
from cladence.figures.distances import plot_distances
from cladence.figures.export import figure_files
from cladence.inference.clades import by_clade
from cladence.report import explorer, page, tables
from cladence.report.provenance import Run
from cladence.report.tables import cell_text, excerpt
from cladence.sequences.exchange import format_graphml
from tests.report.example import MARKUP, Example, example, save


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def unpacked(view):
    return json.loads(gzip.decompress(base64.b64decode(view.payload)))


def test_every_file_is_written_and_linked_and_a_second_run_repeats_them(tmp_path, capsys):
    result, first, second = example(), tmp_path / "a" / "b", tmp_path / "c"
    report = save(result, first, files={"more.txt": "text"}, json=True)
    beside = {"result.json", "rates.csv", "dropped.csv", "annotated_tree.nex", "more.txt"}
    beside |= {"rate_tree.png", "rate_tree.svg", "rate_tree.pdf"}
    assert names_in(first) == {"report.html", "cladence-files.json", *beside}
    assert set(re.findall(r'href="\./(.*?)"', report)) == beside
    assert (first / "result.json").read_text() == capsys.readouterr().out
    saved = pd.read_csv(first / "rates.csv", index_col=0, converters={"rate": float})
    assert saved.rate.to_dict() == result.branches.rate.to_dict()
    assert (first / "annotated_tree.nex").read_text().count("[&rate=") == len(saved)
    save(result, second, files={"more.txt": "text"})
    assert all((first / name).read_bytes() == (second / name).read_bytes() for name in names_in(first))


def test_the_answer_comes_first_and_the_run_can_be_repeated(tmp_path, monkeypatch):
    source = tmp_path / "my traits.csv"
    source.write_bytes(b"species,y\n")
    monkeypatch.setattr(current, "arguments", ["rates", "my traits.csv", "caf\udce9"])
    monkeypatch.setattr(current, "notes", ["Assumed something."] * 2)
    report = html.unescape(save(example(), tmp_path / "out", [source], figures=False))
    in_order = [
        "<p>The rate is 1.5 (95% interval 1 to 2).</p>",
        '<p>Two branches:</p>\n<div class="table"',
        "<p>That is all.</p>",
        "Assumed something.",
        "None was dropped.",
        f"We followed Author (2000). We used cladence {cladence.__version__}.",
        "Author A (2000) Rates & trees.",
        "cladence rates 'my traits.csv'",
        f"cladence {cladence.__version__} (Python",
        "<dt>Seed</dt><dd>0</dd>",
        hashlib.sha256(b"species,y\n").hexdigest(),
    ]
    places = [report.index(text) for text in in_order]
    assert places == sorted(places)
    assert report.count("Assumed something.") == 1


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_read_again(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "no checksum" in save(example(), tmp_path / "out", [tmp_path / "pipe"], figures=False)


def test_markup_stays_text_everywhere(tmp_path, monkeypatch):
    monkeypatch.setattr(current, "arguments", [MARKUP])
    monkeypatch.setattr(current, "notes", [MARKUP])
    table = pd.DataFrame({MARKUP: [MARKUP]})
    result = example(dropped={MARKUP: (MARKUP,)}, more_tables={MARKUP: table})
    report = save(result, tmp_path, figures=False)
    assert "<img" not in report
    assert report.count("</script>") == 2


def test_long_lists_are_cut_in_the_page_and_whole_in_the_files(tmp_path):
    lost = tuple(f"lost{number}" for number in range(1000))
    report = save(example(300, dropped={"missing a value": lost}), tmp_path, figures=False)
    assert "Shows 200 of 599 rows" in report
    assert "lost299 and 700 more" in report
    assert len(pd.read_csv(tmp_path / "rates.csv")) == 599
    assert tuple(pd.read_csv(tmp_path / "dropped.csv").species) == lost
    save(example(), tmp_path, figures=False)
    assert pd.read_csv(tmp_path / "dropped.csv").empty


def test_a_late_clash_with_the_users_file_is_refused(tmp_path):
    (tmp_path / "unforeseen.csv").write_text("mine")
    with pytest.raises(cladence.InputError, match="did not write"):
        save(example(more_tables={"unforeseen": pd.DataFrame({"n": [1]})}), tmp_path, figures=False)
    assert names_in(tmp_path) == {"unforeseen.csv"}


@pytest.mark.parametrize("mark", ["\x01", "\x1b", "\uffff"])
def test_a_control_character_leaves_svg_and_graphml_valid(mark):
    tree = cladence.Tree([-1, 0, 0], [0, 1, 1], ["", f"a{mark}b", "c"])
    groups = pd.Series([f"x{mark}", "y"], tree.tip_index)
    matrix = pd.DataFrame([[0, 1.0], [1, 0]], tree.tip_names, tree.tip_names)
    figures = cladence.plot_tree(tree, groups, label=f"kind{mark}"), plot_distances(matrix, mark)
    edges = pd.DataFrame({"source": ["c"], "target": [f"a{mark}b"], "distance": [1.0]})
    for text in *(figure_files(each)["svg"] for each in figures), format_graphml(tree.tip_names, edges):
        assert "a\ufffdb" in "".join(ElementTree.fromstring(text).itertext())


def test_tables_named_after_columns_get_safe_and_distinct_files(tmp_path):
    stems = ["../mass g/cm", "RATES", "dropped", "é" * 300]
    named = {stem: pd.DataFrame({"n": [number]}) for number, stem in enumerate(stems)}
    save(example(more_tables=named), tmp_path, figures=False)
    for number, stem in enumerate(["mass_g_cm", "RATES_2", "dropped_2", "é" * 60]):
        assert pd.read_csv(tmp_path / f"{stem}.csv").n.tolist() == [number]


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "rates.csv").write_text("mine")
    with pytest.raises(cladence.InputError, match="overwrite an input"):
        save(example(), tmp_path, [tmp_path / "rates.csv"], figures=False)
    assert names_in(tmp_path) == {"rates.csv"}
    assert (tmp_path / "rates.csv").read_text() == "mine"


def test_without_figures_matplotlib_is_not_imported(tmp_path):
    code = (
        "import sys, pathlib; from tests.report.example import example, save\n"
        "save(example(), pathlib.Path(sys.argv[1]), figures=False); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parents[2], check=True)
    assert {name.split(".")[1] for name in names_in(tmp_path)} == {"html", "json", "csv", "nex"}


def test_pictures_past_the_budget_are_linked_instead(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PICTURE_BUDGET_BYTES", 100)
    report = save(example(), tmp_path)
    assert "<img" not in report
    assert "Left out to keep this page small" in report


def test_a_thinned_explorer_keeps_each_branchs_own_value_and_says_what_it_omits(monkeypatch):
    for name, limit in {"MOST_TIPS": 100, "THINNED_TIPS": 20, "MOST_CELLS": 50}.items():
        monkeypatch.setattr(explorer, name, limit)
    tree, table = example(300).branch_table()
    view = explorer.explorer(tree, table.iloc[::-1], {})
    data = unpacked(view)
    rates = by_clade(tree, table).rate
    assert data["columns"][0]["text"] == [f"{rates[name]:.4g}" for name in data["name"]]
    assert len(data["tips"]) == 20
    assert "20 of the 300 tips" in view.omissions[0]
    assert "first 1 of 2 values" in view.omissions[1]
    missing = next(name for name in tree.tip_names if name not in data["name"])
    assert missing in unpacked(explorer.explorer(tree, table, {}, [missing]))["name"]


def test_an_excerpt_shows_every_index_level_and_says_when_columns_are_cut():
    index = pd.MultiIndex.from_tuples([("a", 1)], names=["trait", "lag"])
    shown = excerpt(pd.DataFrame(np.ones((1, 30)), index))
    assert shown.header[:3] == ["trait", "lag", "0"]
    assert shown.rows[0][:3] == ("a", "1", "1")
    assert shown.cut == "Shows the first 24 of 30 columns."


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.123456, "0.1235"),
        (-12345.6, "-12346"),
        (3e-200, "3e-200"),
        (np.nan, ""),
        (pd.NA, ""),
        (np.inf, "inf"),
    ],
)
def test_cells(value, text):
    assert cell_text(value) == text


def test_each_caveat_stands_once_beside_the_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(Example, "caveats", lambda _: ["That is all.", f"Beware {MARKUP}"])
    report = save(example(), tmp_path, figures=False)
    answer = report.partition('<section id="answer">')[2].partition("</section>")[0]
    assert answer.count("That is all.") == 1
    assert MARKUP not in answer and f"<p>Beware {MARKUP}</p>" in html.unescape(answer)


def test_a_table_past_the_budget_keeps_both_ends_of_every_column(monkeypatch):
    monkeypatch.setattr(tables, "MOST_CELLS", 900)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 3)), columns=["rate", "se", "value"])
    table.iloc[::7, 0] = np.nan
    shown = excerpt(table)
    assert "take in 300 of them" in shown.cut
    assert [row[0] for row in shown.rows[:50]] == [
        cell_text(table.rate[row]) for row in table.rate.abs().nlargest(50).index
    ]
    for column, (_, values) in zip(zip(*shown.rows, strict=True), table.items(), strict=True):
        assert {cell_text(values.min()), cell_text(values.max())} <= set(column)
    tested = excerpt(table.assign(pvalue=table.se.rank() / 5000))
    assert [row[-1] for row in tested.rows] == [cell_text(rank / 5000) for rank in range(1, 201)]


@pytest.mark.parametrize(
    ("typed", "seed", "shown"),
    [
        ("tree a", 7, "tree a --seed 7"),
        ("tree a", None, "tree a"),
        ("tree --seed=7 a", 7, "tree --seed=7 a"),
        ("tree --seed 7 a", 7, "tree --seed 7 a"),
        ("tree -- --seed", 7, "tree --seed 7 -- --seed"),
    ],
)
def test_the_command_has_its_seed_once(typed, seed, shown):
    assert Run(typed.split()).repeating(seed) == f"cladence {shown}"
