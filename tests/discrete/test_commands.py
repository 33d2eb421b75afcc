import json

import pandas as pd
import pytest

import cladence
from tests.support import reference_folder

FOSSILS = [reference_folder("models/fossils") / name for name in ("tree.nwk", "traits.csv")]


def test_a_simulated_trait_is_fitted_mapped_and_saved(cli, tmp_path):
    states = "--state", "$a$ <b>", "--state", "=sea, deep"
    assert (
        cli(
            "simulate", "--model", "Mk", "--rates", "0,1;2,0", *states, "--tips", 20, "--out", tmp_path
        ).status
        == 0
    )
    files, out = (tmp_path / "tree.nwk", tmp_path / "traits.csv"), tmp_path / "out"
    saving = "--simmap", tmp_path / "maps.nex", "--maps", 3, "--out", out
    done = cli("discrete", *files, "--trait", "y1", "--pattern", "0,1;2,0", *saving, "--json")
    tree = cladence.read_tree(files[0])
    fit = cladence.discrete_model(tree, cladence.read_traits(files[1], tree)["y1"], "ARD")
    assert json.loads(done.out)["llf"] == pytest.approx(fit.llf)
    assert pd.read_csv(out / "ancestors.csv", index_col=0).drop(columns="clade").to_numpy() == pytest.approx(
        fit.ancestors.to_numpy()
    )
    maps = cladence.read_simmap(tmp_path / "maps.nex")
    assert [each.times.tolist() for each in maps] == [each.times.tolist() for each in fit.stochastic_maps(3)]
    assert maps[0].names == fit.states
    assert "<b>" not in (out / "report.html").read_text(encoding="utf-8")
    assert "$a$ &lt;b&gt;" in (out / "ancestors.svg").read_text(encoding="utf-8")


def test_a_sample_of_trees_is_pooled_with_a_map_of_each(cli, tmp_path):
    sample, maps = tmp_path / "sample.nwk", tmp_path / "maps.tre"
    sample.write_text(FOSSILS[0].read_text() * 3)
    done = cli("discrete", sample, FOSSILS[1], "--trait", "u", "--simmap", maps, "--workers", 1)
    assert "over 3 trees" in done.out
    assert len({each.tree.to_newick() for each in cladence.read_simmap(maps)}) == 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("correlate --trait u --trait stage", "The fewest independent changes"),
        ("correlate --trait u --trait v --inference pagel", "Pagel's test: likelihood ratio"),
        ("correlate --trait x --trait stage", "Differences in x"),
        ("correlate --trait x --trait u --trait stage", "of 3 pairs"),
        ("signal --trait stage_uncertain --permutations 9", "When the species are shuffled"),
    ],
)
def test_other_commands_answer_and_report(cli, tmp_path, arguments, said):
    command, *options = arguments.split()
    done = cli(command, *FOSSILS, *options, "--out", tmp_path, "--no-figures")
    assert said in done.out
    assert json.loads((tmp_path / "result.json").read_text())["n_species"] > 50


def test_each_result_has_a_figure():
    tree = cladence.read_tree(FOSSILS[0])
    table = cladence.read_traits(FOSSILS[1], tree)
    results = [cladence.correlate(tree, table["stage"], table[other]) for other in "ux"]
    for result in *results, cladence.signal(tree, table["stage"], permutations=9):
        (figure,) = result.figures().values()
        assert figure.axes[0].has_data()


def test_a_log_spares_discrete_traits_and_codes_can_be_declared(cli):
    files = [reference_folder("models/liolaemids") / name for name in ("tree.nwk", "traits.csv")]
    done = cli("correlate", *files, "--trait", "viviparous", "--trait", "temperature", "--log")
    assert "Answer: log(temperature) and viviparous are associated" in done.out
    done = cli(
        "correlate",
        *files,
        "--trait",
        "altitude_bands",
        "--trait",
        "parity",
        "--categorical",
        "altitude_bands",
    )
    assert "Each pair of states" in done.out


def test_maps_replace_only_maps(cli, tmp_path):
    (tmp_path / "mine.tre").write_text("(a:1,b:1);")
    done = cli("discrete", *FOSSILS, "--trait", "u", "--simmap", tmp_path / "mine.tre")
    assert (done.status, done.out, (tmp_path / "mine.tre").read_text()) == (2, "", "(a:1,b:1);")
    for _ in range(2):
        assert (
            cli("discrete", *FOSSILS, "--trait", "u", "--simmap", tmp_path / "new", "--maps", 1).status == 0
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["discrete", *FOSSILS, "--trait", "u", "--rates", "0 1"], "Write a matrix by rows"),
        (["discrete", *FOSSILS, "--trait", "u", "--maps", 5], "needs --simmap"),
        (["discrete", *FOSSILS, "--trait", "u", "--model", "ER", "--rates", "0,1;1,0"], "only one of"),
        (["signal", *FOSSILS, "--trait", "u", "--ancestral-states"], "use cladence discrete"),
        (["simulate", "--model", "Mk", "--noise", 1], "--noise does not apply"),
        (["simulate", "--model", "Mk", "--rates", "1e30"], "tree's units"),
        (["simulate", "--rates", 1], "only with --model Mk"),
    ],
)
def test_unusable_options_are_refused(cli, arguments, cause):
    done = cli(*arguments)
    assert done.status == 2
    assert cause in done.err
