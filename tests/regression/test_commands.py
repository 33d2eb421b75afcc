import json

import numpy as np
import pandas as pd
import pytest

import cladence
from tests.support import reference_data, reference_folder

FILES = reference_folder("primates") / "tree.nwk", reference_folder("primates") / "traits.csv"
TREE, TABLE = reference_data("primates")


def test_pgls_prints_what_the_library_finds(cli):
    done = cli(
        "pgls",
        *FILES,
        "log(orbit_area) ~ log(skull_length)",
        "--model",
        "delta",
        "--method",
        "REML",
        "--json",
    )
    fit = cladence.pgls("log(orbit_area) ~ log(skull_length)", TREE, TABLE, "delta", method="REML")
    document = json.loads(done.out)
    assert (document["params"], document["llf"]) == (fit.params.to_dict(), fit.llf)


def test_pgls_says_when_the_rule_would_reverse_it(cli):
    assert "would reverse" in cli("pgls", *FILES, "log_optic_foramen_area ~ log_skull_length").err
    for formula in "log_skull_length ~ log_optic_foramen_area", "log_optic_foramen_area ~ group":
        assert cli("pgls", *FILES, formula).err == ""


def test_further_tables_are_saved(cli, tmp_path):
    TABLE.assign(orbit_area=TABLE["orbit_area"].mask(np.arange(90) < 2)).to_csv(tmp_path / "traits.csv")
    options = [
        "--compare",
        "--contrasts",
        "activity",
        "--bootstrap",
        40,
        "--cross-validate",
        "--predict",
        "--no-figures",
    ]
    done = cli(
        "pgls", FILES[0], tmp_path / "traits.csv", "log(orbit_area) ~ activity", *options, "--out", tmp_path
    )
    assert done.status == 0
    lengths = {"models": 7, "contrasts": 3, "predictions": 2, "species": 88, "terms": 1}
    assert {stem: len(pd.read_csv(tmp_path / f"{stem}.csv")) for stem in lengths} == lengths


def test_individuals_and_a_file_of_responses(cli, tmp_path):
    pd.concat([TABLE, TABLE.assign(orbit_area=TABLE["orbit_area"] * 1.1)]).to_csv(tmp_path / "rows.csv")
    done = cli("pgls", FILES[0], tmp_path / "rows.csv", "orbit_area ~ skull_length", "--individuals")
    assert "180 individuals of 90 species" in done.out
    TABLE[["orbit_area", "optic_foramen_area"]].to_csv(tmp_path / "genes.csv")
    done = cli("pgls", *FILES, "~ skull_length", "--responses", tmp_path / "genes.csv", "--json")
    assert len(json.loads(done.out)["coefficients"]) == 4


def test_signal_and_correlate(cli):
    both = ["--trait", "orbit_area", "--trait", "optic_foramen_area", "--log", "--json"]
    one = json.loads(cli("signal", *FILES, *both[2:], "--ancestral-states").out)
    assert one["blomberg_k"] == pytest.approx(
        cladence.signal(TREE, TABLE["log_optic_foramen_area"]).blomberg_k
    )
    assert one["ancestors"]["root"]["lower"] < one["ancestors"]["root"]["state"]
    rows = json.loads(cli("signal", *FILES, *both).out)["statistics"]
    assert {(row["trait"], row["statistic"]): row["median"] for row in rows}[one["trait"], "k_pvalue"] == one[
        "k_pvalue"
    ]
    assert json.loads(cli("correlate", *FILES, *both).out)["response"] == "log(orbit_area)"
    assert len(json.loads(cli("correlate", *FILES, "--json").out)["pairs"]) == 28


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pgls", "orbit_area ~ mass"], "no column called mass"),
        (["pgls", "~ skull_length", "--predict"], "Many responses"),
        (["pgls", "orbit_area ~ 1", "--bootstrap", "3"], "replicates"),
        (["correlate", "--trait", "orbit_area"], "two or more"),
        (["shifts", "--trait", "group", "--log"], "group must hold finite numbers"),
    ],
)
def test_bad_input_exits_with_a_message(cli, arguments, message):
    done = cli(arguments[0], *FILES, *arguments[1:])
    assert (done.status, message in done.err) == (2, True)


def test_figures_show_the_fit():
    fit = cladence.pgls("log_orbit_area ~ log_skull_length * activity", TREE, TABLE)
    ax = fit.plot().axes[0]
    x, y = ax.lines[1].get_data()
    assert y == pytest.approx(fit.params.iloc[0] + fit.params.iloc[1] * x)
    assert len(ax.get_legend().get_texts()) == 3
    curve = cladence.pgls("orbit_area ~ poly(skull_length, 2)", TREE, TABLE)
    assert curve.plot().axes[0].get_xlabel() == "Fitted value"
    assert len(fit.plot_diagnostics().axes) == 3
    found = cladence.correlate(TREE, TABLE["orbit_area"], TABLE["optic_foramen_area"])
    assert [ax.get_ylabel() for ax in found.plot().axes] == [found.response, found.predictor]
    found = cladence.signal(TREE, TABLE["optic_foramen_area"])
    values, statistic = found.plot().axes[0].lines[1].get_data()
    assert (values[statistic.argmin()], statistic[0]) == pytest.approx(
        (found.pagel_lambda, 2 * (found.llf - found.llf0))
    )
