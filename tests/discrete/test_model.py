import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import t

import cladence
from cladence import DataNote, InputError, Tree, discrete_model
from tests.discrete import dense
from tests.support import random_tree, reference_data, shuffled

RATES = np.array([[0, 0.5, 0.1], [0.2, 0, 1.5], [0.05, 0.3, 0]])
TREE = random_tree(24, 1)
Y = dense.random_states(TREE, 0)


@pytest.fixture(scope="module")
def primates():
    tree, table = reference_data("models/primates")
    return tree, table["activity"]


def test_the_history_matches_its_dense_twin(awkward_tree):
    y = dense.random_states(awkward_tree, 1).astype(object)
    y.iloc[:3] = "a/b", None, "c & a"
    at_tips = np.array([[pd.isna(cell) or state in cell for state in "abc"] for cell in y])
    fit = discrete_model(awkward_tree, y, root=[0.2, 0.3, 0.5], Q=RATES)
    llf, marginals, expected = dense.history(awkward_tree, RATES, at_tips, np.array([0.2, 0.3, 0.5]))
    times = expected.diagonal(axis1=1, axis2=2)
    assert fit.llf == pytest.approx(llf)
    np.testing.assert_allclose(fit.ancestors, marginals[~awkward_tree.is_tip], atol=1e-8)
    np.testing.assert_allclose(fit.tips, marginals[awkward_tree.tips], atol=1e-8)
    np.testing.assert_allclose(fit.expected_changes, expected.sum(axis=0) * (RATES > 0), atol=1e-7)
    changes = expected.sum(axis=(1, 2)) - times.sum(axis=1)
    np.testing.assert_allclose(fit.branches, np.column_stack((changes, times))[1:], atol=1e-8)


@pytest.mark.parametrize("speed", [0.3, 5])
def test_maps_average_to_the_expectations(speed):
    tree = random_tree(12, 2, most_children=4)
    y = dense.random_states(tree, 1).where(np.arange(12) > 0)
    fit = discrete_model(tree, y, root="fitzjohn", Q=speed * RATES)
    maps = list(fit.stochastic_maps(3000))
    at_nodes = [np.eye(3)[each.states[each.tree.n_children != 1]] for each in maps]
    for drawn, exact in [
        ([each.changes for each in maps], fit.expected_changes),
        ([each.times for each in maps], fit.expected_time),
        (at_nodes, fit.fit.marginals),
    ]:
        error = np.maximum(np.std(drawn, axis=0), 0.05) / np.sqrt(len(maps))
        assert (abs(np.mean(drawn, axis=0) - np.asarray(exact)) < 4 * error).all()
    np.testing.assert_allclose(maps[0].tree.without_single_children().lengths, tree.lengths)
    assert [maps[0].names[state] for state in maps[0].states[maps[0].tree.tips[1:]]] == y.iloc[1:].tolist()


def test_a_seed_gives_the_same_maps_however_many_are_drawn(primates):
    fit = discrete_model(*primates)
    few, many, other = fit.stochastic_maps(3, 1), fit.stochastic_maps(50, 1), fit.stochastic_maps(3, 2)
    assert few[-1].tree.to_newick() == many[1:3][1].tree.to_newick() != other[2].tree.to_newick()


def test_an_interval_ends_where_the_profile_has_fallen():
    tree, table = reference_data("models/eels")
    fit = discrete_model(tree, table["feeding"], "ARD", level=0.9)
    changes = max(cladence.signal(tree, table["feeding"], permutations=0).changes, 10)
    for limit in fit.to_frame().iloc[0][["lower", "upper"]]:

        def loss(log_other, limit=limit):
            return -discrete_model(tree, table["feeding"], Q=[[0, limit], [np.exp(log_other), 0]]).llf

        lowest = minimize_scalar(loss, bounds=(-8, 1)).fun
        assert 2 * (fit.llf + lowest) == pytest.approx(t.ppf(0.95, changes) ** 2, abs=0.02)


def test_a_rate_that_the_data_cannot_bound_says_so():
    fit = discrete_model(TREE, Y)
    assert (fit.to_frame()["upper"] == np.inf).all()
    assert "no upper limit on the rate of each change" in fit.summary()
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["findings"][0]["upper"] is None


@pytest.mark.parametrize("root", ["equal", "fitzjohn", "stationary"])
def test_nothing_depends_on_units_or_on_order(primates, root):
    tree, y = primates
    fit, names = discrete_model(tree, y, "ARD", root), {"Cathemeral": "z", "Diurnal": "x", "Nocturnal": "y"}
    moved = shuffled(tree, 1)
    other = discrete_model(moved.with_lengths(moved.lengths * 1e6), y.map(names).iloc[::-1], "ARD", root)
    assert other.llf == pytest.approx(fit.llf, abs=1e-6)
    expected = fit.ancestors.rename(columns=names)
    np.testing.assert_allclose(other.ancestors.reindex_like(expected), expected, atol=1e-3)
    expected = fit.to_frame().rename(index=names)[["rate", "lower", "upper"]]
    np.testing.assert_allclose(1e6 * other.to_frame().reindex_like(expected), expected, rtol=0.02, atol=1e-5)


def test_the_table_of_models_has_each_models_own_fit(primates):
    order = ["Diurnal", "Cathemeral", "Nocturnal"]
    table = discrete_model(*primates, states=order).models
    assert table["n_parameters"].to_dict() == {"ER": 1, "SYM": 3, "ordered": 4, "ARD": 6}
    assert table.loc["ordered", "llf"] == pytest.approx(
        discrete_model(*primates, "ordered", states=order).llf
    )


def test_a_labelled_matrix_is_read_by_its_labels(primates):
    fit = discrete_model(*primates, "ARD")
    assert discrete_model(*primates, Q=fit.Q.iloc[::-1, [1, 0, 2]]).llf == pytest.approx(fit.llf)


def test_an_irreversible_model_from_a_known_root():
    tree = Tree.from_newick("(a:1,b:1,c:1,d:1);")
    fit = discrete_model(tree, pd.Series([0, 0, 0, 1], list("abcd")), [[0, 1], [0, 0]], root=0)
    assert fit.Q.loc["0", "1"] == pytest.approx(-np.log(0.75), rel=1e-4)


def test_a_missing_species_changes_nothing_and_is_estimated(primates):
    tree, y = primates
    with pytest.warns(DataNote, match="Kept 1 species that have no value"):
        kept = discrete_model(tree, y.where(y.index != "Homo_sapiens"))
    assert kept.llf == pytest.approx(discrete_model(tree, y.drop("Homo_sapiens")).llf)
    assert kept.tables()["uncertain_species"].idxmax(axis=1).to_dict() == {"Homo_sapiens": "Diurnal"}


def test_twins_at_distance_zero_may_differ():
    tree = Tree.from_newick("((a:0,b:0):1,(c:1,d:1):1,e:2);")
    assert (
        discrete_model(tree, pd.Series(list("xyxxx"), list("abcde")))
        .branches["changes"]
        .loc[["a", "b"]]
        .sum()
        >= 1 - 1e-6
    )


@pytest.mark.parametrize(
    ("cells", "states"),
    [
        ("0 1 0/1 1&0 1 0", ["0", "1"]),
        ("10 2 2.0 10 1 ?", ["1", "2", "10"]),
        ("red black/white red red black/white red", ["black/white", "red"]),
        ("C3+ C3 C4 C3+C4 C3 C4", ["C3", "C3+", "C4"]),
    ],
)
def test_cells_as_people_write_them(cells, states, tmp_path):
    tree, rows = random_tree(6, 0), [f"t{row},{cell}" for row, cell in enumerate(cells.split())]
    (tmp_path / "t.csv").write_text("\n".join(["species,y", *rows]))
    assert discrete_model(tree, cladence.read_traits(tmp_path / "t.csv", tree)["y"]).states == states


@pytest.mark.parametrize("stray", ["maybe", "-999"])
def test_a_stray_cell_among_codes_is_refused(stray, tmp_path):
    rows = [f"{name},{row % 2 if row else stray}" for row, name in enumerate(TREE.tip_names)]
    (tmp_path / "t.csv").write_text("\n".join(["species,y", *rows]))
    with pytest.raises(InputError, match=f"y has {stray} for {TREE.tip_names[0]}, on line 2"):
        discrete_model(TREE, cladence.read_traits(tmp_path / "t.csv", TREE)["y"])


@pytest.mark.parametrize(
    ("y", "options", "cause"),
    [
        (Y, {"model": "ordered"}, "needs the order"),
        (Y, {"model": "K80"}, "model must be one of"),
        (Y, {"model": RATES}, "known rates as Q"),
        (Y, {"model": "ARD", "Q": RATES}, "not both"),
        (Y, {"Q": -RATES}, "not negative"),
        (Y, {"Q": RATES * 1e12}, "tree's units"),
        (Y, {"Q": np.eye(2)}, "a row and a column"),
        (Y, {"Q": np.eye(3, k=1), "root": "c"}, "cannot lead from the root"),
        (Y, {"model": [[0, 1, 0], [1, 0, 0], [0, 0, 0]]}, "cannot lead from the root"),
        (Y, {"model": np.eye(3, k=1), "root": "stationary"}, "every state can lead"),
        (Y, {"root": [0.5, 0.6, 0]}, "add up to 1"),
        (Y, {"states": ["a", "b"]}, "not among the states named"),
        (Y.replace({"b": "a", "c": "a/b"}), {}, "is constant"),
        (Y.where(np.arange(24) < 2), {}, "Too few species"),
        (pd.Series(np.arange(24.0), Y.index), {}, "24 states"),
        (pd.Series(np.arange(24) % 9, Y.index), {"model": "ARD"}, "72 free rates"),
        (Y.iloc[:7], {"model": "ARD"}, "this model needs 8"),
        (Y.to_numpy(), {}, "must be a pandas Series"),
    ],
)
def test_unusable_input_is_refused(y, options, cause):
    with pytest.raises(InputError, match=cause):
        discrete_model(TREE, y, **options)


def test_simulated_traits_follow_the_matrix_exponential():
    tree = Tree.from_newick("((a:1,b:0):0.5,c:2);")
    found = cladence.simulate_discrete(tree, RATES, root="b", replicates=20_000, seed=0)
    for tip, depth in zip("abc", (1.5, 0.5, 2), strict=True):
        shares = found.tips.loc[tip].value_counts(normalize=True).sort_index()
        np.testing.assert_allclose(shares, dense.expm(dense.generator(RATES) * depth)[1], atol=0.012)
    even = cladence.simulate_discrete(tree, 0.5, states=["x", "y", "z"], replicates=5000, seed=0)
    np.testing.assert_allclose(even.changes.mean(axis=1), tree.lengths[1:], atol=0.06)
