import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree

from cladence import (
    Tree,
    distances,
    infer_tree,
    plot_tree,
    read_tree,
    simulate_alignment,
    simulate_tree,
    site_chain,
)
from cladence.io.alignments.alignment import Alignment
from cladence.sequences.network import neighbor_net, proximity_edges
from tests.sequences.plain import INPUTS, aligned
from tests.support import brownian_trait

BASE, MORPHOLOGY = INPUTS / "base.fasta", INPUTS / "morphology.nex"
GRAPHML = {"": "http://graphml.graphdrawing.org/xmlns"}


def test_the_command_saves_what_the_library_returns(cli, tmp_path):
    options = "--weight", 1, "--weight", 3, "--outgroup", "Lama glama", "--bootstrap", 10, "--seed", 1
    done = cli("tree", BASE, MORPHOLOGY, *options, "--out", tmp_path, "--json")
    expected = infer_tree([BASE, MORPHOLOGY], weights=[1, 3], outgroup="Lama_glama", bootstrap=10, seed=1)
    assert done.status == 0
    assert (
        json.loads(done.out)["newick"] == (tmp_path / "tree.nwk").read_text().strip() == expected.to_newick()
    )
    matrix = pd.read_csv(tmp_path / "distances.csv", index_col=0)
    np.testing.assert_allclose(matrix, distances([BASE, MORPHOLOGY], weights=[1, 3]).values)
    saved = {path.name for path in tmp_path.iterdir()}
    assert saved >= {
        "report.html",
        "distances.nex",
        "network.graphml",
        "tree.png",
        "distances.png",
        "network.png",
    }


def test_the_summary_says_what_lengths_mean(cli):
    done = cli("tree", BASE)
    assert "changes per site, not time" in done.out and done.out.strip().endswith(";")
    assert Tree.from_newick(done.out.splitlines()[-1]).lengths == pytest.approx(
        infer_tree(BASE).lengths, rel=1e-3
    )
    assert not re.search(r"\d{7}", done.out)


def test_the_reports_command_repeats_a_bootstrap_that_had_no_seed(cli, tmp_path):
    first, second = (
        cli("tree", BASE, "--bootstrap", 20, "--out", tmp_path / run, "--no-figures") for run in "ab"
    )
    assert (tmp_path / "a/tree.nwk").read_text() == (tmp_path / "b/tree.nwk").read_text()
    assert "(seed 0)" in first.out and first.out == second.out and ":0." not in first.out


@pytest.mark.parametrize("layout", ["rectangular", "fan"])
def test_support_is_printed_on_the_tree(layout):
    tree = Tree.from_newick("(((a:1,b:1)87:1,(c:1,d:1)80.5/95:1)Clade:1,7:3)1;")
    texts = [text.get_text() for text in plot_tree(tree, layout=layout).axes[0].texts]
    assert {"87", "80.5/95"} <= set(texts) and "Clade" not in texts and texts.count("7") == 1


def test_a_bad_file_exits_with_a_message(cli):
    done = cli("tree", INPUTS / "ragged.fasta")
    assert done.status == 2 and "Axis_axis has 67 sites" in done.err and not done.out


def test_names_stay_text_in_every_file(cli, tmp_path):
    names = ["=SUM(1)", "<b>&amp;", "it's;a:(b)", "$x^$", "007"]
    rows = simulate_alignment(5, 100, seed=1).alignment.sequences().values()
    (tmp_path / "odd.fasta").write_text(Alignment.from_sequences(zip(names, rows, strict=True)).to_fasta())
    assert cli("tree", tmp_path / "odd.fasta", "--out", tmp_path, "--no-figures").status == 0
    assert set(read_tree(tmp_path / "tree.nwk").tip_names) == set(names)
    nodes = ElementTree.parse(tmp_path / "network.graphml").findall("graph/node/data", GRAPHML)
    assert [node.text for node in nodes] == sorted(names)
    assert "\n'=SUM(1)," in (tmp_path / "distances.csv").read_text()
    assert "'it''s;a:(b)' " in (tmp_path / "distances.nex").read_text()
    for figure in distances(tmp_path / "odd.fasta").figures().values():
        figure.canvas.draw()


def test_the_nexus_matrix_holds_every_digit():
    result = distances(aligned(a="AAAAAAA", b="AAAAAAC", c="AAAACCC"), "p")
    rows = [row.split() for row in result.to_nexus().split("MATRIX")[1].split(";")[0].strip().splitlines()]
    assert [row[0] for row in rows] == ["a", "b", "c"]
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], dtype=float), result.values)


def test_the_network_joins_nearest_neighbours_and_spans_all_species():
    points = np.random.default_rng(1).normal(size=(30, 2)) + 20 * (np.arange(30) % 3)[:, None]
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    nearest = {(i, j) for i in range(30) for j in np.argsort(distance[i])[1:3]}
    expected = nearest | set(zip(*minimum_spanning_tree(distance).nonzero(), strict=True))
    assert set(map(tuple, proximity_edges(distance, 2))) == {tuple(sorted(pair)) for pair in expected}


def test_a_sites_graph_is_drawn_and_saved():
    chain = site_chain("xxyz")
    assert len(chain.plot().axes[0].collections[0].get_segments()) == 6
    assert len(ElementTree.fromstring(chain.to_graphml()).findall("graph/edge", GRAPHML)) == 6


@pytest.mark.parametrize("unit", [1, 1e-7])
def test_neighbor_net_finds_two_conflicting_splits(unit):
    pytest.importorskip("fastnntpy")
    distance = unit * np.array([[0, 3, 4, 5], [3, 0, 5, 4], [4, 5, 0, 3], [5, 4, 3, 0.0]])
    net = neighbor_net(distance, list("abcd"))
    weights = net.splits.set_index("species")["weight"] / unit
    assert weights.to_dict() == pytest.approx({"a b": 2, "a c": 1, "a": 1, "b": 1, "c": 1, "d": 1})
    assert len(net.plot().axes[0].texts) == 4


def test_neighbor_net_places_identical_species():
    pytest.importorskip("fastnntpy")
    net = distances(aligned(a="AAAAAA", b="AAAAAA", c="AACCAA", d="AACAGA", e="TAAAGA")).neighbor_net()
    assert sorted(net.places.index) == list("abcde")


def test_neighbor_net_without_its_extra_says_how_to_get_it(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastnntpy", None)
    done = cli("tree", BASE, "--neighbor-net", "--out", tmp_path)
    assert done.status == 2 and "cladence[neighbornet]" in done.err


def test_rates_runs_on_the_saved_tree(cli, tmp_path):
    alignment, truth = simulate_alignment(simulate_tree("balanced", 16), 1000, seed=1)
    (tmp_path / "gene.fasta").write_text(alignment.to_fasta())
    brownian_trait(truth, 1).rename_axis("species").to_csv(tmp_path / "traits.csv")
    cli("tree", tmp_path / "gene.fasta", "--bootstrap", 5, "--seed", 1, "--out", tmp_path, "--no-figures")
    done = cli("rates", tmp_path / "tree.nwk", tmp_path / "traits.csv", "--trait", "y", "--json")
    assert done.status == 0 and json.loads(done.out)["n_species"] == 16
