import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cladence
from cladence import InputError
from cladence.speed import rate_differences
from tests.support import (
    brownian_trait,
    random_tree,
    reference_cases,
    reference_data,
    reference_folder,
    shuffled,
)
from validation.simulators import balanced_tree, birth_death_tree
from validation.speed_simulators import drifting_rates, independent_rates, markov_states, trait

CATARRHINES = "Homo_sapiens", "Macaca_mulatta"
BALANCED = balanced_tree(256)
# Clades of 64 and of 16 species, the second inside the first, and another of 32.
OUTER, INNER, APART = (
    int(np.flatnonzero(BALANCED.clade_sizes == size)[i]) for size, i in [(64, 0), (16, 1), (32, 5)]
)


def shifted(tree, ratios, seed=0, **options):
    rates = np.ones(tree.n_nodes)
    for node, ratio in ratios.items():
        rates[node + 1 : tree.clade_ends[node]] *= ratio
    return trait(tree, np.random.default_rng(seed), rates, **options)


def test_a_constant_rate_gives_an_empty_table():
    found = cladence.rate_shifts(BALANCED, shifted(BALANCED, {}, noise=0.2))
    assert found.shifts.empty
    assert {"tip_a", "tip_b", "n_tips", "ratio", "lower", "upper", "pvalue"} <= set(found.shifts.columns)
    assert found.pvalue > 0.05
    assert found.answers()[0].verdict.startswith("There is no evidence")
    assert list(found.figures()) == ["shifts"]


@pytest.mark.parametrize("ratio", [10, 0.1, 1e4])
def test_one_shift_is_reported_once_and_named_by_two_tips(ratio):
    shifts = cladence.rate_shifts(BALANCED, shifted(BALANCED, {OUTER: ratio})).shifts
    (row,) = shifts.itertuples()
    assert BALANCED.node([row.tip_a, row.tip_b]) == BALANCED.node(row.Index) == OUTER
    assert row.lower < ratio < row.upper
    assert row.n_tips == 64


def test_nested_shifts_are_each_compared_with_their_surroundings():
    y = shifted(BALANCED, {OUTER: 20, INNER: 30, APART: 0.05})
    found, keys = cladence.rate_shifts(BALANCED, y), BALANCED.keys
    assert found.shifts["versus"].to_dict() == {
        keys[OUTER]: "the rest",
        keys[APART]: "the rest",
        keys[INNER]: keys[OUTER],
    }
    assert found.shifts.loc[keys[INNER], "lower"] < 30 < found.shifts.loc[keys[INNER], "upper"]
    assert found.rates[keys[INNER + 1]] == pytest.approx(found.regime_rates[keys[INNER]])
    marks = {text.get_text() for text in found.plot().axes[0].texts}
    assert {f"×{ratio:.3g}" for ratio in found.shifts["ratio"].dropna()} <= marks
    assert f"×(0 to {found.shifts.loc[keys[APART], 'upper']:.3g})" in marks
    capped = cladence.rate_shifts(BALANCED, y, max_shifts=1)
    assert (len(capped.shifts), capped.cut_short, found.cut_short) == (1, True, False)
    assert "stopped at its limit" in capped.summary()


def test_independent_rates_on_a_small_tree_seldom_pass_for_a_shift():
    rng = np.random.default_rng(9)
    trees = [birth_death_tree(25, rng) for _ in range(150)]
    scans = [cladence.rate_shifts(tree, trait(tree, rng, independent_rates(tree, rng, 2))) for tree in trees]
    assert np.mean([len(each.shifts) > 0 for each in scans]) < 0.1


def test_a_mistyped_value_is_no_shift_and_hides_none():
    y = shifted(BALANCED, {OUTER: 10})
    y.iloc[200] += 100
    found = cladence.rate_shifts(BALANCED, y)
    assert found.outliers == (y.index[200],)
    assert list(found.shifts.index) == [BALANCED.keys[OUTER]]
    assert y.index[200] in found.answers()[0].limits


@given(st.integers(0, 1000), st.floats(0.001, 1000), st.floats(0.001, 1000), st.booleans())
def test_units_and_order_change_nothing(seed, slope, stretch, by_state):
    tree = random_tree(60, seed, most_children=3)
    y = shifted(tree, {int(np.argmin(abs(tree.clade_sizes - 20))): 12}, seed).round(1)
    states = pd.Series(np.arange(60) // 7 % 2, y.index) if by_state else None
    other = shuffled(tree.with_lengths(tree.lengths * stretch), seed)
    first = cladence.rate_shifts(tree, y, states=states)
    second = cladence.rate_shifts(other, (7 - slope * y).iloc[::-1], states=states)
    rescaled = second.comparisons.assign(rate=second.comparisons["rate"] * stretch / slope**2)
    pd.testing.assert_frame_equal(rescaled, first.comparisons, rtol=0.01)
    assert second.pvalue == pytest.approx(first.pvalue, rel=0.01)


def test_the_scan_ignores_zero_lengths_and_single_children(awkward_tree):
    y = brownian_trait(awkward_tree, 1, noise=0.1)
    first, second = (
        cladence.rate_shifts(tree, y, min_tips=2) for tree in (awkward_tree, awkward_tree.simplified())
    )
    assert first.n_tried == second.n_tried
    assert first.pvalue == pytest.approx(second.pvalue, rel=1e-3)


def test_a_named_clade_matches_phytools():
    tree, table = reference_data("primates")
    found = cladence.rate_shifts(tree, table["skull_length"], clades={"Catarrhini": CATARRHINES}, noise=0)
    # phytools 2.5.2: brownieREML(paintSubTree(tree, node, "2", stem = 0.5), skull_length)$sig2.multiple
    assert found.regime_rates.to_dict() == pytest.approx(
        {"the rest": 10.4853827, "Catarrhini": 59.8504484}, rel=1e-3
    )
    assert found.pvalue == pytest.approx(found.shifts.loc["Catarrhini", "pvalue"], rel=1e-3)


def test_a_named_clade_survives_the_loss_of_the_species_that_name_it():
    tree, table = reference_data("primates")
    y = table["log_skull_length"].drop("Homo_sapiens")
    for clades in CATARRHINES, [CATARRHINES], tree.mrca(*CATARRHINES):
        found = cladence.rate_shifts(tree, y, clades=clades)
        assert list(found.comparisons["n_tips"]) == [len(tree.clade(CATARRHINES)) - 1]
        assert found.shifts.empty


def test_states_are_compared_by_name_and_missing_ones_dropped():
    rng = np.random.default_rng(2)
    tree = birth_death_tree(400, rng)
    codes, shares = markov_states(tree, rng, 3, 1.5)
    y = trait(tree, rng, shares @ [1, 1, 8])
    states = pd.Series(np.array(["land", "river", "sea"])[codes], y.index).mask(y.index == y.index[0])
    with pytest.warns(cladence.DataNote, match=f"missing a value: {y.index[0]}"):
        found = cladence.rate_shifts(tree, y, states=states.iloc[::-1])
    assert list(found.shifts["versus"].items()) == [("sea", "land"), ("sea", "river")]
    assert (found.shifts["lower"] < 8).all() and (found.shifts["upper"] > 8).all()
    assert found.pvalue < 1e-10
    assert set(found.figures()) == {"shifts", "rate_ratios"}


def test_drift_widens_the_interval_of_a_state_that_one_clade_holds():
    rng = np.random.default_rng(3)
    y = trait(BALANCED, rng, drifting_rates(BALANCED, rng, 4))
    clade = BALANCED.clade(OUTER)
    as_state = cladence.rate_shifts(BALANCED, y, states=pd.Series(y.index.isin(clade), y.index))
    as_clade = cladence.rate_shifts(BALANCED, y, clades=[clade])
    wide, narrow = (
        np.log(fit.comparisons["upper"] / fit.comparisons["lower"]).item() for fit in (as_state, as_clade)
    )
    assert as_state.drift > 1
    assert wide > 2 * narrow


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clades": ["Homo_sapiens"]}, "at least 2 species"),
        ({"clades": [("Homo_sapiens", "Yeti")]}, "no tip or node called Yeti"),
        ({"clades": [("Homo_sapiens", "Lemur_catta")]}, "whole tree"),
        ({"clades": [CATARRHINES, CATARRHINES[::-1]]}, "same clade"),
        ({"clades": []}, "No clades were named"),
        ({"clades": [12]}, "Name each clade"),
        ({"clades": 12}, "Name each clade"),
        ({"clades": {"apes": 12}}, "Name each clade"),
        ({"clades": "n4", "states": "group"}, "not both"),
        ({"clades": "n4", "min_tips": 3}, "scan only"),
        ({"states": "orbit_area"}, "the limit is 12"),
        ({"states": "same"}, "only one state"),
        ({"min_tips": 60}, "No clade has at least 60"),
        ({"min_tips": 1}, "at least 2"),
        ({"max_shifts": 0}, "at least 1"),
        ({"convention": "geiger"}, "must be one of"),
        ({"convention": "rrphylo", "noise": 1}, "no tip noise"),
    ],
)
def test_bad_input_is_refused(options, message):
    tree, table = reference_data("primates")
    if "states" in options:
        options = options | {"states": table.assign(same="x")[options["states"]]}
    with pytest.raises(InputError, match=message):
        cladence.rate_shifts(tree, table["log_skull_length"], **options)


def test_rrphylo_differences_match_r():
    tree, table = reference_data("cetaceans")
    (case,) = (case for case in reference_cases("cetaceans", "ridge") if "shifts" in case)
    expected = case["shifts"]

    def differences(**options):
        return cladence.rate_shifts(tree, table["log_body_mass"], convention="rrphylo", **options)

    scan, named = differences(), differences(clades=expected["clades"]["nodes"])
    assert scan.differences["difference"].to_dict() == pytest.approx(
        expected["clade_scan"]["rate_difference"], abs=1e-6
    )
    assert named.together == pytest.approx(expected["clades"]["together"], abs=1e-6)
    for column, key in ("difference", "each"), ("without_others", "each_without_others"):
        assert named.differences[column].to_dict() == pytest.approx(expected["clades"][key], abs=1e-6)
    for column, values in expected["sparse"].items():
        found = {}
        for state, versus, difference in differences(states=table[column]).differences.itertuples():
            found |= {
                f"{state}_{versus}".removesuffix("_all others"): difference,
                f"{versus}_{state}": -difference,
            }
        assert {key: found[key] for key in values} == pytest.approx(values, abs=1e-6)


def test_rrphylo_differences_are_plain_means_and_carry_their_caveat():
    tree, table = reference_data("primates")
    fit = cladence.ridge(tree, table[["log_skull_length", "log_orbit_area"]], convention="rrphylo")
    node, found = tree.node(CATARRHINES), rate_differences(fit, clades=CATARRHINES)
    inside = fit.rate_norm.index.isin(tree.keys[node + 1 : tree.clade_ends[node]])
    assert found.together == pytest.approx(fit.rate_norm[inside].mean() - fit.rate_norm[~inside].mean())
    by_state = fit.rate_norm[table.index].groupby(table["activity"]).mean()
    row = rate_differences(fit, states=table["activity"].iloc[::-1]).differences.iloc[0]
    assert row["difference"] == pytest.approx(by_state["Diurnal"] - by_state["Cathemeral"])
    assert "no p-value" in found.summary()


@pytest.fixture
def shifts(cli):
    folder = reference_folder("primates")
    return lambda *options: cli("shifts", folder / "tree.nwk", folder / "traits.csv", "--trait", *options)


def test_the_command_prints_and_saves_the_scan(shifts, tmp_path):
    assert "Gorilla_gorilla and Hylobates_klossii" in shifts("orbit_area").out
    (shift,) = json.loads(shifts("orbit_area", "--json", "--out", tmp_path, "--no-figures").out)["shifts"]
    assert pd.read_csv(tmp_path / "shifts.csv")["ratio"].item() == pytest.approx(shift["ratio"])
    logged = json.loads(shifts("skull_length", "--log", "--json").out)
    assert (logged["trait"], logged["shifts"]) == ("log(skull_length)", [])


def test_the_command_takes_clades_states_and_rrphylos_convention(shifts):
    named = shifts("skull_length", "--clade", ",".join(CATARRHINES), "--clade", "n55", "--json")
    assert [row["clade"] for row in json.loads(named.out)["comparisons"]] == ["n4", "n55"]
    assert (
        shifts("skull_length", "--clade", "+".join(CATARRHINES)).out
        == shifts("skull_length", "--clade", "n4").out
    )
    states = json.loads(shifts("orbit_area", "--log", "--states", "activity", "--json").out)
    assert set(states["regime_rates"]) == {"Cathemeral", "Diurnal", "Nocturnal"}
    assert "no p-value" in shifts("skull_length", "--convention", "rrphylo").out
    refused = shifts("skull_length", "--states", "diet")
    assert (refused.status, "diet" in refused.err) == (2, True)


def test_states_are_matched_however_names_are_spelt():
    tree, table = reference_data("primates")
    y, states = table["log_orbit_area"], table["activity"]
    expected = cladence.rate_shifts(tree, y, states=states).comparisons
    spaced = states.rename(index=lambda name: name.replace("_", " "))
    pd.testing.assert_frame_equal(cladence.rate_shifts(tree, y, states=spaced[::-1]).comparisons, expected)
    with pytest.raises(InputError, match="more than once in activity"):
        cladence.rate_shifts(tree, y, states=pd.concat([states, spaced[:1]]))


def test_a_scan_marks_its_shifts_for_pooling():
    found = cladence.rate_shifts(BALANCED, shifted(BALANCED, {OUTER: 20, APART: 0.05}))
    marks = {each.name: each.values for each in found.branch_estimates() if each.headline}
    assert {name: list(np.flatnonzero(values)) for name, values in marks.items()} == {
        "faster": [OUTER],
        "slower": [APART],
    }
    assert {"faster clade", "slower clade"} <= {each.name for each in found.findings()}


def test_findings_are_the_table_after_the_tests_on_the_log_scale():
    tree, table = reference_data("primates")
    found = cladence.rate_shifts(tree, table["orbit_area"], clades={"Catarrhini": CATARRHINES})
    findings, row = {each.name: each for each in found.findings()}, found.comparisons.iloc[0]
    assert next(iter(findings)) == "on the log scale, pvalue"
    assert findings["on the log scale, pvalue"].pvalue == found.on_log_scale.pvalue
    assert findings["Catarrhini ratio"].interval == (row["lower"], row["upper"])
    assert findings["Catarrhini pvalue"].pvalue == row["pvalue"]
    assert "orbit_area" in found.preface()
    assert found.methods().count("We fitted") == 1
