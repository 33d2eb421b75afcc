"""`correlate` and `signal` with discrete traits."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import cladence
from cladence import DataNote, InputError, Tree, correlate
from tests.discrete import dense
from tests.support import brownian_trait, reference_data, shuffled


@pytest.fixture(scope="module")
def lizards():
    return reference_data("models/liolaemids")


@pytest.mark.parametrize("states", ["ab", "abc"])
def test_the_default_matches_its_dense_twin(awkward_tree, states):
    x, y = dense.random_states(awkward_tree, 1, states, "x"), dense.random_states(awkward_tree, 2, "uv")
    assert correlate(awkward_tree, x, y).pvalue == pytest.approx(dense.sister_pvalue(awkward_tree, x, y))


@pytest.mark.parametrize("inference", ["robust", "pagel"])
def test_nothing_depends_on_units_or_on_order(inference):
    tree, table = reference_data("models/fossils")
    found, moved = correlate(tree, table["u"], table["v"], inference=inference), shuffled(tree, 1)
    flipped = table["u"].map({0: "z", 1: "a"}).iloc[::-1].rename("w")
    other = correlate(moved.with_lengths(moved.lengths * 1e-4), table["v"], flipped, inference=inference)
    assert other.pvalue == pytest.approx(found.pvalue, rel=1e-5)


def test_one_shared_change_convinces_only_pagels_test(lizards):
    tree = lizards[0]
    clade = tree.clade(int(np.abs(tree.clade_sizes - 100).argmin()))
    x = pd.Series(tree.tip_index.isin(clade), tree.tip_index, name="x")
    found, published = (correlate(tree, x, x.rename("y"), inference=each) for each in ("robust", "pagel"))
    assert found.pvalue > 0.2 > 0.05 > published.pvalue
    assert found.independent_changes == {"x": 1, "y": 1}
    assert "changed only once" in found.summary()
    assert "one shared change" in published.summary()


def test_many_shared_changes_are_found_with_their_direction(lizards):
    tree, table = lizards
    found = correlate(tree, table["parity"], (1 - table["viviparous"]).rename("eggs"))
    assert found.pvalue < 1e-3
    assert found.correlation == pytest.approx(-1)
    assert "eggs 1 goes with parity O" in found.summary()


@pytest.mark.parametrize("inference", ["robust", "classical"])
@pytest.mark.parametrize("factor", ["activity", "nocturnal"])
def test_a_continuous_trait_gets_the_answer_of_pgls(factor, inference):
    tree, table = reference_data("models/primates")
    fit = cladence.pgls(f"log_orbit_area ~ factor({factor})", tree, table, inference=inference)
    found = correlate(tree, table[factor], table["log_orbit_area"], inference=inference)
    assert found.pvalue == pytest.approx(fit.anova()["pvalue"].iloc[0])
    pd.testing.assert_frame_equal(found.to_frame(), fit.contrasts(factor))
    assert list(found.independent_changes.values()) == list(fit.independent_changes.values())


def test_uncertain_species_are_dropped_only_beside_a_continuous_trait():
    tree, table = reference_data("models/fossils")
    certain = table["stage_uncertain"].str.len() == 1
    with pytest.warns(DataNote, match="whose state is uncertain"):
        found = correlate(tree, table["stage_uncertain"], table["x"])
    assert found.pvalue == pytest.approx(correlate(tree, table["stage"][certain], table["x"]).pvalue)
    assert (
        correlate(tree, table["stage_uncertain"], table["u"]).tree.n_tips == table["stage_uncertain"].count()
    )


def test_small_whole_numbers_stay_continuous_unless_declared(lizards):
    tree, table = lizards
    codes = table["altitude_bands"].clip(2, 5)
    assert hasattr(correlate(tree, codes, table["temperature"]), "slope")
    assert len(correlate(tree, codes.astype("category"), table["temperature"]).to_frame()) == 6


def test_all_pairs_agree_with_single_ones():
    tree, table = reference_data("models/fossils")
    table = table[["x", "y1_gappy", "u", "stage_uncertain"]].assign(note=table.index, family="one")
    with pytest.warns(DataNote, match="Left out 2 columns .*: note, family"):
        found = cladence.correlate_all(tree, table, workers=1)
    assert sorted(found.table["n_discrete"]) == [0, 1, 1, 1, 1, 2]
    for (first, second), pvalue in found.table["pvalue"].items():
        assert pvalue == pytest.approx(correlate(tree, table[first], table[second]).pvalue)
    assert "Felsenstein" in found.methods()
    assert any(work.startswith("Felsenstein") for work in found.references())


@pytest.mark.parametrize(("x", "y"), [("stage", "u"), ("x", "u"), ("x", "y1")])
def test_pagels_test_needs_two_binary_traits(x, y):
    tree, table = reference_data("models/fossils")
    with pytest.raises(InputError, match="Pagel's test"):
        correlate(tree, table[x], table[y], inference="pagel")


def test_signal_approaches_the_exact_permutation_test():
    tree = Tree.from_newick("(((a:1,b:1):1,c:2):1,(d:1,e:1,f:1):2);")
    y = pd.Series(list("xxyzzy"), list("abcdef"))
    found = cladence.signal(tree, y, permutations=5000)
    orders = set(permutations(y))
    exact = np.array(
        [cladence.signal(tree, pd.Series(each, y.index), permutations=0).changes for each in orders]
    )
    assert found.changes == 3
    assert found.pvalue == pytest.approx(np.mean(exact <= 3), abs=0.02)
    assert found.strength == pytest.approx((exact.mean() - 3) / (exact.mean() - 2), abs=0.03)


def test_signal_does_not_depend_on_order(awkward_tree):
    y = brownian_trait(awkward_tree, 1)
    y = y > y.median()
    first = cladence.signal(awkward_tree, y, permutations=99)
    second = cladence.signal(shuffled(awkward_tree, 1), (~y).iloc[::-1], permutations=99)
    assert first.shuffled.tolist() == second.shuffled.tolist()
