import datetime
import json

import numpy as np
import pandas as pd
import pytest

from cladence import DataNote, InputError, Tree, date_tree, simulate_tree
from cladence.dating.root import rooted_on
from tests.support import ladder, shuffled
from validation.dating_simulators import CLOCKS, SHAPES, ages_of, phylogram

SMALL = Tree.from_newick("(((A:0.09,B:0.11)pair:0.1,C:0.21):0.1,(D:0.16,E:0.14):0.13);")


def simulated(clock="both", shape="pure birth", n_tips=60, n_sites=2000, seed=1):
    rng = np.random.default_rng(seed)
    truth = SHAPES[shape](n_tips, rng)
    changes = phylogram(truth, CLOCKS[clock](truth, rng), n_sites, 0.3, rng)
    return pd.Series(ages_of(truth), truth.keys), changes


def table(dated):
    return dated.to_frame()[["age", "lower", "upper"]].sort_index()


def same(one, other, tolerance=1e-6):
    pd.testing.assert_frame_equal(one, other, rtol=tolerance, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The tips are all equally far")
@pytest.mark.parametrize("n_sites", [None, 500])
def test_awkward_trees_get_positive_branches(awkward_tree, n_sites):
    dated = date_tree(awkward_tree, 40, n_sites=n_sites, root="keep")
    for tree in dated.tree, *dated.draws(10):
        assert tree.lengths[1:].min() > 0
        assert tree.depths[tree.tips] == pytest.approx(40)
    assert (dated.intervals["lower"] <= dated.ages).all()
    assert (dated.ages <= dated.intervals["upper"]).all()


@pytest.mark.parametrize("tree", [SHAPES["coalescent"](50, np.random.default_rng(1)), ladder(3000)])
def test_a_clocklike_tree_is_only_rescaled(tree):
    with pytest.warns(DataNote, match="dated already"):
        dated = date_tree(tree, 7)
    assert dated.tree.depths == pytest.approx(7 * tree.depths / tree.height, abs=2e-3)


@pytest.mark.parametrize(
    ("clock", "independent", "inherited"), [("strict", 0, 0), ("independent", 0.5, 0), ("inherited", 0, 1)]
)
def test_ages_and_rate_variation_are_recovered(clock, independent, inherited):
    ages, changes = simulated(clock, n_tips=600)
    dated = date_tree(changes, n_sites=2000)
    found = {each.name: each.value for each in dated.findings()}
    assert found["independent_sd"] == pytest.approx(independent, abs=0.12)
    assert found["inherited_sd"] == pytest.approx(inherited, abs=0.2)
    assert np.abs(dated.ages - ages)[~changes.is_tip].mean() < 0.035
    assert ages.between(dated.intervals["lower"], dated.intervals["upper"])[~changes.is_tip].mean() > 0.88


@pytest.mark.parametrize("shape", ["pure birth", "coalescent"])
def test_the_number_of_sites_is_roughly_estimated(shape):
    changes = simulated("strict", shape, 400)[1]
    padded = changes.with_lengths(np.maximum(changes.lengths, 1e-6))
    assert date_tree(padded).model.clock.sites == pytest.approx(2000, rel=0.5)


@pytest.mark.parametrize("root", ["keep", "find"])
def test_order_and_units_change_nothing(root):
    changes = simulated()[1]
    names = changes.tip_names[:2]
    plain = table(date_tree(changes, (20, 30), {names: (1, None)}, root=root))
    same(table(date_tree(shuffled(changes, 1), (20, 30), {names: (1, None)}, root=root)), plain)
    rescaled = changes.with_lengths(1e3 * changes.lengths)
    same(table(date_tree(rescaled, (2e7, 3e7), {names: (1e6, None)}, root=root)) / 1e6, plain)


def test_the_place_of_the_root_along_its_branch_is_ignored():
    moved = Tree.from_newick("(((A:0.09,B:0.11)pair:0.1,C:0.21):0,(D:0.16,E:0.14):0.23);")
    same(table(date_tree(moved, n_sites=2000)), table(date_tree(SMALL, n_sites=2000)), 0.01)


def test_without_ages_time_is_relative_and_says_so():
    dated = date_tree(SMALL)
    assert dated.root_age == 1
    assert "time is relative" in dated.summary()
    assert "relative" in dated.methods()
    assert json.loads(json.dumps(dated.to_dict(), allow_nan=False))["is_relative"]


def test_calibrations_hold_in_the_tree_its_intervals_and_its_draws():
    dated = date_tree(SMALL, (None, 50), {"pair": 5, ("a", "C"): (30, None), "D+E": (1, 2)}, n_sites=2000)
    drawn = [pd.Series(ages_of(each), each.keys) for each in dated.draws(200)]
    for ages in dated.ages, dated.intervals["lower"], dated.intervals["upper"], *drawn:
        assert ages["pair"] == pytest.approx(5)
        assert 30 <= ages["A+C"] < ages["A+D"] + 1e-9 <= 50.000001
        assert 1 <= ages["D+E"] <= 2


def test_a_lone_range_is_uniform():
    dated = date_tree(SMALL, (60, 100))
    assert [dated.root_age, *dated.intervals.iloc[0]] == pytest.approx([80, 61, 99], abs=0.3)


def test_draws_follow_the_intervals_and_the_seed():
    dated = date_tree(simulated()[1], (20, 30), level=0.8)
    drawn = pd.DataFrame([ages_of(each) for each in dated.draws(400)], columns=dated.tree.keys)
    inner = drawn.columns[~dated.tree.is_tip]
    assert (drawn < dated.intervals["lower"])[inner].mean(axis=None) == pytest.approx(0.1, abs=0.025)
    assert (drawn > dated.intervals["upper"])[inner].mean(axis=None) == pytest.approx(0.1, abs=0.025)
    assert dated.files(2, seed=4) == dated.files(2, seed=4) != dated.files(2, seed=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"root_age": 9, "calibrations": {("A", "B"): (10, 12)}}, r"A \+ B \(at least 10.*the root \(9\)"),
        ({"calibrations": {("A", "B"): 10, ("A", "C"): 10}}, r"A \+ B \(10\) and A \+ C \(10\) conflict"),
        ({"calibrations": {("A", "C"): (5, 6), ("B", "C"): (7, 8)}}, "B . C .* and A . C .* the same node"),
        ({"calibrations": {("A", "B"): (2, 3)}, "tip_ages": dict.fromkeys("BCDE", 0) | {"A": 4}}, "tip A"),
        ({"calibrations": {("A", "B"): (10, None)}}, "Minimum ages alone"),
        ({"root_age": (None, 10)}, "Maximum ages alone"),
        ({"calibrations": {("A", "Z"): 3}}, "names Z, which the tree lacks"),
        ({"calibrations": {"A": 3}}, "names one species"),
        ({"calibrations": [("A", "B", 3)]}, "as a dict"),
        ({"root_age": (9, 8)}, "above its maximum"),
        ({"root_age": -5}, "positive time"),
        ({"root_age": "old"}, "must be a number"),
        ({"root_age": np.nan}, "neither"),
        ({"tip_ages": {"A": -1}}, "cannot be negative: A"),
        ({"tip_ages": {"A": 2001, "B": 2015}}, "calendar years"),
        ({"tip_ages": {"A": "2001-05-01"}}, "tip_dates"),
        ({"tip_dates": {"A": 2001}}, "these have none: B"),
        ({"tip_dates": dict.fromkeys("ABCDE", 2001)}, "all of one age"),
        ({"tip_dates": dict.fromkeys("ABCDE", "01/02/2020")}, "year first"),
        ({"tip_dates": dict.fromkeys("ABCDE", "2021-02-30")}, "year first"),
        ({"outgroup": "D", "root": "find"}, "outgroup places the root"),
        ({"n_sites": 0}, "length of the alignment"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        date_tree(SMALL, **options)


@pytest.mark.parametrize(("text", "message"), [("(A:1,B:2);", "at least 3"), ("((A:0,B:0):0,C:0);", "zero")])
def test_trees_without_information_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        date_tree(Tree.from_newick(text))


def test_dated_tips_set_the_scale_as_ages_or_as_dates():
    ages, changes = simulated("strict", "serial")
    at_tips = 10 * ages[changes.is_tip]
    dated = date_tree(changes, tip_ages=at_tips + 5, n_sites=2000)
    assert dated.intervals.iloc[0, 0] < 15 < dated.intervals.iloc[0, 1]
    assert dated.rate == pytest.approx(0.03, rel=0.1)
    assert dated.ages[changes.is_tip].to_numpy() == pytest.approx(at_tips + 5)
    by_date = date_tree(changes, tip_dates=2020 - at_tips, n_sites=2000)
    same(table(by_date) + 5, table(dated))
    assert by_date.to_frame()["date"].iloc[0] == pytest.approx(2025 - dated.root_age)
    with pytest.raises(InputError, match="set no scale"):
        date_tree(changes, tip_ages=at_tips.max() - at_tips, n_sites=2000)


def test_dated_tips_with_few_substitutions_are_refused():
    ages, changes = simulated("strict", "serial", 200, n_sites=30)
    with pytest.raises(InputError, match="have no substitutions"):
        date_tree(changes, tip_ages=ages[changes.is_tip])


def test_dates_are_read_in_each_form():
    dates = {"A": datetime.date(2020, 7, 1), "B": "2020-07-01", "C": "2019-XX-XX", "D": "2018.25", "E": 2021}
    with pytest.warns(DataNote, match="middle is used: C, E"):
        found = date_tree(SMALL, 50, tip_dates=dates).to_frame()["date"]
    assert found[list("ABCDE")].tolist() == pytest.approx(
        [*[2020 + 182.5 / 366] * 2, 2019.5, 2018.25, 2021.5]
    )


def test_tips_without_an_age_are_living_and_named():
    with pytest.warns(DataNote, match="4 tips have no age"):
        dated = date_tree(SMALL, 30, tip_ages={"E": 3})
    assert dated.tree.depths[dated.tree.tips] == pytest.approx([30, 30, 30, 30, 27])


def unrooted(tree, tip):
    """As IQ-TREE writes it: three branches at the base, one of them to this tip."""
    rooted = rooted_on(tree, [tip])
    dropped = next(node for node in np.flatnonzero(rooted.parent == 0) if not rooted.is_tip[node])
    lengths = rooted.lengths.copy()
    lengths[rooted.node(tip)] += lengths[dropped]
    lengths[dropped] = 0
    return rooted.with_lengths(lengths).restricted(np.arange(rooted.n_nodes) != dropped)


def test_an_unrooted_tree_is_rooted_by_its_outgroup_or_by_the_clock():
    changes = simulated("strict", n_sites=20_000)[1]
    expected = table(date_tree(changes))
    for tip in changes.tip_names[5::30]:
        found = date_tree(unrooted(changes, tip))
        assert "The tree was unrooted" in found.summary()
        same(table(found), expected, 0.03)
        same(table(date_tree(unrooted(changes, tip), outgroup=changes.clade(1))), expected, 0.03)


def test_a_midpoint_root_is_not_trusted_unless_kept():
    tree = Tree.from_newick("(((A:0.0913,B:0.31171):0.10437,C:0.2119):0.01234,(D:0.16271,E:0.14):0.26571);")
    assert date_tree(tree).to_dict()["root"] == "found"
    assert date_tree(tree, root="keep").to_dict()["root"] == "kept"
    tied_counts = Tree.from_newick("(((A:9,B:11):10,C:20):10,(D:16,E:14):15);")
    assert date_tree(tied_counts).to_dict()["root"] == "kept"


def test_a_ladder_has_intervals_that_hold_its_ages_or_is_refused():
    def dated(n_tips):
        truth = simulate_tree("ladder", n_tips)
        rates = np.random.default_rng(0).lognormal(-2, 0.4, truth.n_nodes)
        return truth, date_tree(truth.with_lengths(truth.lengths * rates), 1.0, n_sites=5000, root="keep")

    truth, found = dated(100)
    ages, (lower, upper) = 1 - truth.depths, found.intervals.to_numpy().T
    assert np.mean(((lower <= ages) & (ages <= upper))[~truth.is_tip]) > 0.9
    with pytest.raises(InputError, match="too like a ladder"):
        dated(500)
