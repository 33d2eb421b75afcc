import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import cladence
from cladence import DataNote, InputError, compare_trait_models, trait_model
from cladence.data.painted import painted
from cladence.data.regimes import match_regimes
from tests.support import brownian_trait, random_tree, shuffled
from validation import uneven
from validation.process_simulators import pulled, switching
from validation.simulators import birth_death_tree, fossil_tree

OU = "OUfixedRoot"
TREE = birth_death_tree(128, np.random.default_rng(0))


def on_tips(values, tree=TREE):
    return pd.Series(values, tree.tip_index, name="y")


def drawn(seed=0, pull=5.0):
    return on_tips(pulled(TREE, np.random.default_rng(seed), 1, pull)[0])


def grouped(seed=0, process=(5.0, (0, 1))):
    groups, values = switching(TREE, np.random.default_rng(seed), 15, *process)
    return on_tips(values), on_tips(np.array(["a", "b"])[groups]).rename("diet")


def test_a_pull_is_supported_and_measured():
    found = compare_trait_models(TREE, drawn())
    assert (found.supported, found.table.index[0]) == (OU, OU)
    estimates, params = found.best.estimates, found.best.params
    assert estimates.loc["half_life", "estimate"] == pytest.approx(np.log(2) / params["alpha"])
    assert estimates.loc["stationary_variance", "estimate"] == pytest.approx(
        params["sigma2"] / params["alpha"] / 2
    )
    truth = [np.log(2) / 5, 0.1, 0.0]
    assert ((estimates["lower"] < truth) & (estimates["upper"] > truth)).all()
    assert "is drawn towards an optimum" in found.summary()


@pytest.mark.parametrize("kind", ["tip noise", "drift", "independent", "uneven noise", "jump"])
def test_noise_and_uneven_rates_do_not_pass_for_another_process(kind):
    traits = uneven.simulate(TREE, kind, np.random.default_rng(1), 8, 1)[..., 0]
    found = [compare_trait_models(TREE, on_tips(values)) for values in traits]
    assert sum(each.supported != "BM" for each in found) <= 1
    assert any(each.table["delta"].iloc[0] > 0 for each in found)


def test_a_test_allows_for_noise_even_if_the_fit_has_none():
    y = brownian_trait(TREE, 2, noise=0.3)
    exact = trait_model(TREE, y, "OU", noise=0)
    assert exact.llf > trait_model(TREE, y, "BM", noise=0).llf + 10
    assert exact.pvalue > 0.05
    assert exact.estimates.loc["half_life", "upper"] == np.inf


def test_white_noise_a_trend_and_persistence_are_each_supported():
    rng = np.random.default_rng(3)
    assert compare_trait_models(TREE, on_tips(rng.normal(size=128))).supported == "white"
    fossils = fossil_tree(100, rng)
    trending = brownian_trait(fossils, 3) + 3 * fossils.depths[fossils.tips]
    assert compare_trait_models(fossils, trending).supported == "mean_trend"
    y = cladence.simulate_traits(TREE, "persistence", half_life=0.2, seed=3).tips["y1"]
    found, alone = compare_trait_models(TREE, y), cladence.persistence(TREE, y)
    assert (found.supported, found.best.pvalue) == ("persistence", alone.pvalue)
    assert found.best.estimates.iloc[0].tolist() == [alone.half_life, *alone.interval]


def test_uneven_rates_make_the_model_inadequate_just_as_they_make_speed_vary():
    y = on_tips(uneven.simulate(TREE, "fast clade", np.random.default_rng(0), 1, 1).ravel())
    found = compare_trait_models(TREE, y)
    assert "does not describe the data" in found.summary()
    assert found.fits["BM"].adequacy == pytest.approx(cladence.evolving_rates(TREE, y).variation_test.pvalue)
    assert found.fits[OU].adequacy < 0.01 < trait_model(TREE, drawn(), OU).adequacy


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("model", [OU, "EB", "rate_trend"])
def test_the_interval_excludes_brownian_motion_just_when_the_test_rejects(model, seed):
    kind = "early burst" if seed % 2 else "OU"
    y = on_tips(uneven.simulate(TREE, kind, np.random.default_rng(seed), 1, 1).ravel())
    pvalue = trait_model(TREE, y, model).pvalue
    for level in [0.95, *([1 - pvalue * 1.1, 1 - pvalue / 1.1] if 1e-6 < pvalue < 0.5 else [])]:
        value, low, high = trait_model(TREE, y, model, level=level).estimates.iloc[0]
        assert low <= value <= high
        assert (low <= (np.inf if model == OU else 0) <= high) == (pvalue >= 1 - level)


def test_no_answer_depends_on_units_or_order():
    tree = random_tree(50, 5, most_children=4)
    y = on_tips(pulled(tree, np.random.default_rng(5), 1, 1.0)[0], tree)
    groups = on_tips(np.where(brownian_trait(tree, 6) > 0, "a", "b"), tree)
    first = compare_trait_models(tree, y, groups=groups)
    other = shuffled(tree.with_lengths(tree.lengths * 1e3), 1)
    second = compare_trait_models(other, (7 - 1e-4 * y)[::-1], groups=groups.replace({"a": "z"}))
    columns = ["delta", "pvalue"]
    assert_allclose(second.table.loc[first.table.index, columns], first.table[columns], rtol=0.02, atol=1e-3)
    lives = [each.fits[OU].estimates.loc["half_life"] for each in (first, second)]
    assert_allclose(lives[1], lives[0] * 1e3, rtol=0.01)


def test_groups_differ_in_optimum_or_in_rate():
    y, groups = grouped()
    found = compare_trait_models(TREE, y, groups=groups)
    assert found.supported == "OUM"
    assert found.best.estimates.loc[["optimum: a", "optimum: b"], "estimate"].tolist() == pytest.approx(
        [0, 1], abs=0.2
    )
    assert "inferred by a Markov model" in found.methods()
    y, groups = grouped(1, (1e-9, (0, 0), (1, 10)))
    found = compare_trait_models(TREE, y, groups=groups)
    assert found.supported == "BMS"
    assert found.best.pvalue == pytest.approx(cladence.rate_shifts(TREE, y, states=groups).pvalue)


def test_a_fast_clade_has_its_own_rate_and_not_its_own_optimum():
    stem = int(np.abs(TREE.clade_sizes - 35).argmin())
    rates, clades = 1 + 19.0 * uneven._within(TREE, np.array([stem])), {"fast": TREE.keys[stem]}
    y = on_tips(uneven.brownian(TREE, np.random.default_rng(2), (1, 1), rates).ravel())
    found = compare_trait_models(TREE, y, groups=clades)
    assert found.supported == "BMS"
    assert found.best.pvalue == pytest.approx(cladence.rate_shifts(TREE, y, clades=clades).pvalue)
    assert found.fits["OUM"].pvalue > 0.05


def history(stem, share):
    """State b begins this far along a stem."""
    counts = np.where(np.arange(TREE.n_nodes) == stem, 2, 1)
    states = np.insert(uneven._within(TREE, np.array([stem]))[:, 0].astype(int), stem, 0)
    lengths = np.insert(TREE.lengths, stem, share * TREE.lengths[stem])
    lengths[stem + 1] *= 1 - share
    return painted(TREE, counts, states, lengths, ["a", "b"])


def test_a_map_a_clade_and_groups_by_node_agree():
    stem, y = int(np.abs(TREE.clade_sizes - 35).argmin()), drawn()
    by_node = pd.Series(uneven._within(TREE, np.array([stem]))[:, 0], TREE.node_index)
    ways = [{"b": TREE.keys[stem]}, history(stem, 0.0), [history(stem, 0.0)] * 2, by_node]
    llfs = [trait_model(TREE, y, "OUM", groups=groups).llf for groups in ways]
    assert llfs == pytest.approx([llfs[0]] * 4)
    with pytest.warns(DataNote, match="Dropped 60"):
        pruned = [
            trait_model(TREE, y.sample(68, random_state=0), "OUM", groups=groups).llf for groups in ways[1:]
        ]
    assert pruned == pytest.approx([pruned[0]] * 3)


def test_many_maps_are_averaged():
    stem = int(np.abs(TREE.clade_sizes - 35).argmin())
    maps = [history(stem, share) for share in (np.arange(200) + 0.5) / 200]
    regimes = match_regimes(TREE, drawn(), maps, 3)[2]
    assert_allclose([regimes.entering[stem], regimes.leaving[stem]], [[1, 0], [0, 1]], atol=1e-4)


def test_what_cannot_be_fitted_is_refused():
    y, groups = grouped()
    other = TREE.with_lengths(TREE.lengths * 2)
    refusals = {
        "needs groups": lambda: trait_model(TREE, y, "OUM"),
        "must be one of BMS, OUM": lambda: trait_model(TREE, y, "EB", groups=groups),
        "model must be one of": lambda: trait_model(TREE, y, "Levy"),
        "another tree": lambda: trait_model(other, y, "OUM", groups=history(5, 0.5)),
        "noise must be a variance": lambda: trait_model(TREE, y, "BM", noise=-1),
    }
    for message, call in refusals.items():
        with pytest.raises(InputError, match=message):
            call()


def test_known_noise_that_explains_everything_leaves_no_pull():
    assert (
        trait_model(TREE, drawn(), OU, noise=1.0).pvalue
        > 0.05
        > trait_model(TREE, drawn(), OU, noise=1e-3).pvalue
    )


def test_rounded_lengths_are_no_fossils():
    rounded = TREE.with_lengths(TREE.lengths.round(3) + 1e-4)
    assert not rounded.is_ultrametric
    assert "mean_trend" not in compare_trait_models(rounded, drawn()).table.index


def test_sisters_at_distance_zero_are_noise_unless_they_are_copies():
    split = int(np.flatnonzero(TREE.clade_sizes == 2)[0])
    tree, y = TREE.with_lengths(np.where(TREE.parent == split, 0, TREE.lengths)), drawn()
    assert np.isfinite(compare_trait_models(tree, y).table["llf"]).all()
    y[list(tree.clade(split))] = 0.1
    with pytest.raises(InputError, match="distance zero"):
        compare_trait_models(tree, y)


def test_a_star_supports_nothing():
    star = cladence.simulate_tree("star", 30)
    found = compare_trait_models(star, brownian_trait(star, 0))
    assert found.supported == "BM"
    assert "White noise fits about as well" in found.summary()
    assert "Persistence was not tested" in found.summary()


def test_pgls_does_not_call_a_model_best_that_fails_its_test():
    def compared(residuals):
        table = pd.DataFrame({"x": brownian_trait(TREE, 9), "y": brownian_trait(TREE, 9) + residuals})
        return cladence.compare_pgls_models("y ~ x", TREE, table, ["BM", OU])

    noisy = compared(brownian_trait(TREE, 2, noise=0.3))
    assert (noisy.table.index[0], noisy.table["aicc"].idxmin()) == ("BM", OU)
    assert "does not bear that out" in noisy.summary()
    assert compared(drawn()).table.index[0] == OU


@pytest.fixture
def files(tmp_path):
    y, groups = grouped()
    cladence.write_tree(TREE, tmp_path / "tree.nwk")
    pd.concat([y, groups], axis=1).to_csv(tmp_path / "traits.csv")
    return tmp_path / "tree.nwk", tmp_path / "traits.csv", "--trait", "y"


def test_the_command_gives_one_answer_everywhere(cli, files, tmp_path):
    found = json.loads(cli("models", *files, "--group", "diet", "--json", "--out", tmp_path / "out").out)
    table = pd.read_csv(tmp_path / "out" / "models.csv", index_col=0)
    by_name = {each["name"]: each for each in found["findings"]}
    assert found["supported"] == by_name["supported"]["answer"] == table.index[0] == "OUM"
    assert by_name["OUM adjusted pvalue"]["pvalue"] == pytest.approx(table["adjusted"].iloc[0])
    assert found["verdict"] in cli("models", *files, "--group", "diet").out.replace("\n  Size:", "")
    assert {"models", "groups", "profile", "contrasts"} <= {
        each.stem for each in (tmp_path / "out").iterdir()
    }


def test_the_command_takes_one_model_maps_and_tree_samples(cli, files, tmp_path):
    cladence.write_simmap([history(5, 0.3), history(5, 0.6)], tmp_path / "maps.tre")
    assert (
        "Does the optimum differ"
        in cli("models", *files, "--simmap", tmp_path / "maps.tre", "--model", "OU").out
    )
    assert cli("models", *files, "--method", "REML").status == 2
    (tmp_path / "trees.nwk").write_text(f"{TREE.to_newick()}\n" * 2)
    assert "supported model" in cli("models", tmp_path / "trees.nwk", *files[1:], "--workers", 1).out
