import json

import pandas as pd
import pytest

import cladence
from tests.support import reference_data, reference_folder

FOLDER = reference_folder("primates")
PRIMATES = FOLDER / "tree.nwk", FOLDER / "traits.csv"


def test_rates_gives_the_numbers_of_the_api(cli, tmp_path):
    done = cli("rates", *PRIMATES, "--trait", "skull_length", "--log", "--json", "--out", tmp_path)
    tree, traits = reference_data("primates")
    document, models = json.loads(done.out), cladence.compare_rate_models(tree, traits["log_skull_length"])
    test = cladence.autocorrelation_test(tree, traits["log_skull_length"])
    assert document["autocorrelation"]["pvalue"] == pytest.approx(test.pvalue, abs=1e-3)
    assert document["models"]["best"] == models.best.model
    saved = pd.read_csv(tmp_path / "rates.csv", index_col=0)
    assert saved["rate"].to_dict() == pytest.approx(models.best.rates.to_dict(), abs=1e-6)
    assert {"report.html", "models.csv", "rates.png"} <= {path.name for path in tmp_path.rglob("*")}


@pytest.mark.parametrize("method", ["exact", "two-step"])
def test_a_group_column_runs_the_whole_analysis(cli, tmp_path, method):
    options = "--group", "activity", "--method", method, "--out", tmp_path, "--no-figures"
    done = cli("rates", *PRIMATES, "--trait", "log_orbit_area", *options)
    for words in (
        "from branch to branch?",
        "Is speed inherited?",
        "Do the groups differ in φ?",
        "Ancestral groups were inferred",
        "Nocturnal: 28 species",
    ):
        assert words in done.out
    assert len(pd.read_csv(tmp_path / "heterogeneity.csv")) == (1 if method == "exact" else 5)
    assert {"Diurnal", "Nocturnal"} <= set(pd.read_csv(tmp_path / "group_models.csv")["group"])


def test_simulated_files_feed_rates_and_a_star_gets_no_phi(cli, tmp_path):
    assert cli("simulate", "--shape", "star", "--tips", 30, "--out", tmp_path).status == 0
    done = cli("rates", tmp_path / "tree.nwk", tmp_path / "traits.csv", "--trait", "y1")
    assert done.status == 0
    assert "cannot identify φ: it is a star" in done.out


def test_power_runs_on_a_tree_file(cli):
    done = cli("power", PRIMATES[0], "--phi", 0, "--replicates", 10, "--workers", 1, "--json")
    assert [row["method"] for row in json.loads(done.out)["table"]] == ["exact", "two-step"]


TREE = "(((a:1,b:1):1,(c:1,d:1):1):1,((e:1,f:1):1,(g:1,h:1):1):1);"
VALUES = dict(zip("abcdefgh", [3, 1, 4, 1, 5, 9, 2, 6], strict=True))


@pytest.mark.parametrize(
    ("tree", "values", "options", "words"),
    [
        (None, VALUES, [], "tree.nwk"),
        (TREE, VALUES, ["--group", "diet"], "diet"),
        (TREE, {name * 5: value for name, value in VALUES.items()}, [], "no names in common"),
        (TREE, dict.fromkeys(VALUES, 2), [], "constant"),
        (TREE, {"a": 1, "b": 2}, [], "Too few species"),
        (TREE, VALUES | {"g": 0}, ["--log"], "0 for g"),
        (TREE.replace("a:1,b:1", "a:0,b:0"), VALUES, [], "singular: a, b"),
        (TREE, VALUES, ["--level", 95], "level"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, tmp_path, tree, values, options, words):
    if tree:
        (tmp_path / "tree.nwk").write_text(tree)
    pd.Series(values, name="mass").to_csv(tmp_path / "traits.csv", index_label="species")
    files = tmp_path / "tree.nwk", tmp_path / "traits.csv"
    done = cli("rates", *files, "--trait", "mass", "--out", tmp_path / "out", *options)
    assert (done.status, done.out) == (2, "")
    assert words in done.err.replace("0.0 for", "0 for")
    assert not (tmp_path / "out").exists()
