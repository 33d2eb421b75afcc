import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cladence
from cladence import optimum_shifts
from tests.support import brownian_trait, reference_data, shuffled
from validation import uneven
from validation.process_simulators import pulled, separate_clades, stationary_sd
from validation.simulators import birth_death_tree, fossil_tree

TREE = birth_death_tree(200, np.random.default_rng(1))
STEMS = separate_clades(TREE, np.random.default_rng(1), 3, 12, 30)
KEYS, SD = TREE.keys[STEMS].tolist(), stationary_sd(5)


def shifted(sizes, tree=TREE, stems=STEMS, rates=1.0, seed=0):
    optima = uneven._within(tree, np.array(stems)) @ np.array(sizes, float) * SD
    values = pulled(tree, np.random.default_rng(seed), 1, 5.0, optima[:, None], rates)[0]
    return pd.Series(values, tree.tip_index, name="y")


def test_shifts_are_found_with_their_optima_and_two_converge():
    found = optimum_shifts(TREE, shifted([6, 6, -6]))
    assert set(found.shifts.index) == set(KEYS)
    assert [set(each) for each in found.convergent] == [set(KEYS[:2])]
    optima = found.optima.loc[["root", *KEYS]]
    assert_allclose(optima["optimum"], np.array([0, 6, 6, -6]) * SD, atol=1.5 * SD)
    assert optima["optimum"].between(optima["lower"], optima["upper"]).all()
    assert optima["n_tips"].sum() == 200
    assert found.pvalue == found.shifts["pvalue"].min()
    assert (found.shifts["lower"] * found.shifts["upper"] > 0).all()


def test_a_return_to_the_ancestral_optimum_converges_with_the_root():
    outer = int(np.abs(TREE.clade_sizes - 70).argmin())
    inner = outer + int(np.abs(TREE.clade_sizes[outer : TREE.clade_ends[outer]] - 15).argmin())
    found = optimum_shifts(TREE, shifted([8, -8], stems=[outer, inner]))
    assert found.convergent == [("root", TREE.keys[inner])]


def test_a_fast_clade_is_no_shift():
    rates = 1 + 29.0 * uneven._within(TREE, np.array(STEMS[:1]))
    found = [optimum_shifts(TREE, shifted([0, 0, 0], rates=rates, seed=seed)) for seed in range(20)]
    assert sum(len(each.shifts) for each in found) <= 1
    assert all(each.shifts.empty == (each.pvalue >= 0.05) for each in found)


def test_an_early_burst_is_no_shift():
    traits = uneven.simulate(TREE, "early burst", np.random.default_rng(0), 30, 1)[..., 0]
    assert sum(optimum_shifts(TREE, pd.Series(y, TREE.tip_index)).pvalue < 0.05 for y in traits) <= 2


def test_many_shifts_do_not_hide_each_other():
    stems = separate_clades(TREE, np.random.default_rng(0), 8, 8, 20)
    found = optimum_shifts(TREE, shifted([7, -7] * 4, stems=stems))
    assert set(found.shifts.index) == set(TREE.keys[stems])


def test_a_jump_without_a_pull_has_a_change_and_no_optima():
    y = brownian_trait(TREE, 0) + 8 * uneven._within(TREE, np.array(STEMS[:1]))[TREE.tips, 0]
    found = optimum_shifts(TREE, y)
    assert found.shifts.loc[KEYS[0], "change"] == pytest.approx(8, abs=1.5)
    assert found.optima["optimum"].isna().all()
    assert "single jump" in found.summary()


def test_fossils_and_polytomies_with_any_units_and_order():
    whole = fossil_tree(150, np.random.default_rng(2))
    tree = whole.restricted(whole.is_tip | (whole.lengths > 0.02) | (whole.parent < 0))
    assert tree.n_children.max() > 2
    stem = int(np.abs(tree.clade_sizes - 35).argmin())
    y = shifted([6], tree, [stem])
    first = optimum_shifts(tree, y).shifts
    second = optimum_shifts(shuffled(tree.with_lengths(tree.lengths * 50), 0), 3 - 10 * y[::-1]).shifts
    assert first.index.tolist() == second.index.tolist() == [tree.keys[stem]]
    assert_allclose(second["change"], -10 * first["change"], rtol=0.01)
    assert_allclose(np.log(second["pvalue"]), np.log(first["pvalue"]), rtol=0.01)


def test_the_search_says_when_it_stops_short():
    found = optimum_shifts(TREE, shifted([8, 8, -8]), max_shifts=2)
    assert len(found.shifts) == 2
    every = optimum_shifts(TREE, shifted([8, 8, -8])).shifts
    pd.testing.assert_frame_equal(found.shifts, every.head(2))
    assert "stopped at its limit" in found.summary()


def test_the_eels_have_no_shift():
    tree, table = reference_data("models/eels")
    assert optimum_shifts(tree, table["log_length"]).shifts.empty


def test_the_command_saves_the_shifts(cli, tmp_path):
    cladence.write_tree(TREE, tmp_path / "tree.nwk")
    shifted([6, 6, -6]).to_csv(tmp_path / "traits.csv")
    command = "shifts", tmp_path / "tree.nwk", tmp_path / "traits.csv", "--trait", "y", "--optimum"
    found = json.loads(cli(*command, "--json", "--out", tmp_path / "out").out)
    saved = pd.read_csv(tmp_path / "out" / "optimum_shifts.csv")
    assert saved["change"].tolist() == pytest.approx([each["change"] for each in found["shifts"]])
    assert len(pd.read_csv(tmp_path / "out" / "optima.csv")) == 4
    assert cli(*command, "--clade", KEYS[0]).status == 2
    (tmp_path / "trees.nwk").write_text(f"{TREE.to_newick()}\n" * 2)
    assert "optimum shift" in cli("shifts", tmp_path / "trees.nwk", *command[2:], "--workers", 1).out
