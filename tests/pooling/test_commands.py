import json
import os
import sys

import pandas as pd
import pytest

import cladence
from tests.pooling.support import BASE, TABLE, TREES, write_inputs

POSITIVE = TABLE.assign(**{name: TABLE[name] + 20 for name in "xyz"})
COMMANDS = [
    ["rates", "--trait", "y", "--log"],
    ["ridge", "--trait", "y", "--trait", "z", "--predictor", "x"],
    ["shifts", "--trait", "y", "--states", "diet"],
    ["shifts", "--trait", "y", "--clade", ",".join(BASE.tip_names[:2])],
    ["pgls", "y ~ x + diet", "--contrasts", "diet", "--cross-validate", "--predict", "--bootstrap", "99"],
    ["shifts", "--trait", "y", "--convention", "rrphylo"],
    ["shifts", "--trait", "y", "--trait", "z"],
    ["pgls", "y ~ x", "--against", "y ~ z"],
    ["pgls", "~ x"],
    ["signal", "--trait", "y", "--ancestral-states"],
    ["correlate", "--trait", "x", "--trait", "y"],
    ["correlate"],
]


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_every_command_takes_a_sample(command, cli, tmp_path, checkpoints):
    files, out = write_inputs(tmp_path, table=POSITIVE), tmp_path / "out"
    options = ["--burnin", 0.5, "--thin", 2, "--workers", 1, "--out", out, "--no-figures"]
    done = cli(command[0], *files, *command[1:], *options)
    assert "over 2 of 6 trees, after a burn-in of 3 and thinning to one in 2" in done.out, done.err
    assert pd.read_csv(out / "per_tree.csv")["tree"].tolist() == [4, 6]
    assert pd.read_csv(out / "failures.csv").empty
    assert not (out / "checkpoint.sqlite").exists()


def test_rates_are_put_on_the_chosen_tree(cli, tmp_path):
    cladence.write_tree(BASE, tmp_path / "best.nwk")
    options = ["--trait", "y", "--summary-tree", tmp_path / "best.nwk", "--out", tmp_path / "out"]
    assert cli("ridge", *write_inputs(tmp_path), *options).status == 0
    expected = cladence.across_trees(cladence.ridge, TREES, TABLE["y"], summary_tree=BASE).clades
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "out" / "clades.csv", index_col=0).drop(columns="clade"), expected
    )
    assert cladence.read_tree(tmp_path / "out" / "annotated_tree.nex").tip_names == BASE.tip_names
    assert (tmp_path / "out" / "spread.png").exists()


@pytest.mark.parametrize("command", ["rates", "ridge", "shifts", "signal"])
def test_a_bad_trait_does_not_stop_the_others(command, cli, tmp_path):
    files = write_inputs(tmp_path, [BASE], POSITIVE.assign(x=-(TABLE["x"] ** 2)))
    done = cli(command, *files, "--all-traits", "--log", "--workers", 1, "--json")
    document = json.loads(done.out)
    assert len(document.get("traits") or {row["trait"] for row in document["statistics"]}) == 2
    assert "Cannot take the log of x" in done.err


@pytest.mark.parametrize("command", ["rates", "ridge", "shifts", "signal"])
@pytest.mark.parametrize("value", [0, "unknown"])
def test_log_ignores_species_that_are_not_in_the_tree(command, value, cli, tmp_path):
    def run(table):
        return cli(command, *write_inputs(tmp_path, [BASE], table), "--trait", "y", "--log")

    clean, extra = run(POSITIVE), run(pd.concat([POSITIVE, pd.DataFrame({"y": [value]}, ["stranger"])]))
    assert (extra.status, extra.out) == (0, clean.out)
    assert "not in the tree: stranger" in extra.err
    assert "0.0 for t4" in run(POSITIVE.assign(y=POSITIVE["y"].mask(TABLE.index == "t4", 0))).err


@pytest.mark.parametrize(
    "command", [["rates", "no.nwk", "no.csv", "--trait", "y"], ["check", "no.nwk"], ["power"]]
)
def test_an_unwritable_folder_is_refused_first(command, cli, tmp_path):
    (tmp_path / "file").touch()
    done = cli(*command, "--out", tmp_path / "file" / "out")
    assert done.status == 2
    assert "Cannot write to" in done.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
def test_one_tree_may_come_from_a_pipe(cli, tmp_path):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write(BASE.to_newick())
    done = cli("ridge", f"/dev/fd/{reading}", write_inputs(tmp_path)[1], "--trait", "y")
    os.close(reading)
    assert done.status == 0, done.err


def test_correlate_logs_only_what_it_can_use(cli, tmp_path):
    table = pd.concat([POSITIVE.assign(z=-1.0), pd.DataFrame({"y": [0]}, ["stranger"])])
    done = cli("correlate", *write_inputs(tmp_path, [BASE], table), "--log", "--json")
    assert len(json.loads(done.out)["pairs"]) == 3
    assert "Cannot take the log of z" in done.err


def test_a_missing_dask_is_explained(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = cli("pgls", *write_inputs(tmp_path), "y ~ x", "--scheduler", "unused")
    assert done.status == 2
    assert "cladence[dask]" in done.err
