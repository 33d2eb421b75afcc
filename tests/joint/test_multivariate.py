import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import cladence
from cladence import DataNote, InputError, multivariate
from cladence.data import imputed
from cladence.joint.cells import match_cells
from cladence.joint.passes import Process, ScalarPasses, VectorPasses
from cladence.joint.search import Search
from cladence.joint.wide import best_shrinkage, principal_scores
from tests.support import path_matrix, random_tree, shuffled
from validation import uneven
from validation.simulators import birth_death_tree

RATE = np.array([[1.0, 0.6, -0.3], [0.6, 2.0, 0.2], [-0.3, 0.2, 0.5]])
TREE = birth_death_tree(80, np.random.default_rng(0))


def traits(tree=TREE, missing=0.0, noise=0.0, seed=0, size=3):
    rng = np.random.default_rng(seed)
    values = uneven.simulate(tree, "Brownian", rng, 1, size)[0]
    values = (values @ np.linalg.cholesky(RATE).T if size == 3 else values) + noise * rng.normal(
        size=values.shape
    )
    values[rng.random(values.shape) < missing] = np.nan
    return pd.DataFrame(values, tree.tip_index, [f"y{number}" for number in range(size)])


def dense(cells, process, reml):
    """Minus the log-likelihood, and every node's mean and variance, from one matrix over all cells."""
    tree, size = cells.tree, cells.n_traits
    paths = path_matrix(tree)
    of_nodes = np.kron((paths * cells.branch_lengths(process.shared, process.own)) @ paths.T, process.rate)
    rows = tree.tips if cells.row_tips is None else tree.tips[cells.row_tips]
    seen, places = cells.is_seen.ravel(), (rows[:, None] * size + np.arange(size)).ravel()
    noise = np.kron(np.eye(len(rows)), process.noise) if cells.known is None else np.diag(cells.known.ravel())
    covariance, y = (of_nodes[np.ix_(places, places)] + noise)[np.ix_(seen, seen)], cells.values.ravel()[seen]
    every = np.tile(np.eye(size), (tree.n_nodes, 1))
    design, precision = every[places[seen]], np.linalg.inv(covariance)
    of_root = np.linalg.inv(design.T @ precision @ design)
    root = of_root @ design.T @ precision @ y
    loss = (
        -multivariate_normal.logpdf(y, design @ root, covariance)
        - reml * np.linalg.slogdet(2 * np.pi * of_root)[1] / 2
    )
    weights = of_nodes[:, places[seen]] @ precision
    left = every - weights @ design
    variance = (of_nodes - weights @ of_nodes[places[seen]] + left @ of_root @ left.T).diagonal()
    return loss, (every @ root + weights @ (y - design @ root)).reshape(-1, size), variance.reshape(-1, size)


def posed(tree, kind):
    table, noise = traits(tree, 0 if kind == "complete" else 0.15, 0.2, 3), np.diag([0.05, 0.02, 0.1])
    if kind == "individuals":
        table, noise = pd.concat([table, traits(tree, 0.15, 0.2, 4).iloc[::2]]), noise + 0.01
    known = table.abs().fillna(0) / 10 if kind == "known" else None
    cells = match_cells(tree, table, known, kind == "individuals")[1]
    return cells, Process(RATE, noise * (kind != "known"), 0.8, 0.1 * (kind != "individuals"))


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("kind", ["complete", "gaps", "individuals", "known"])
def test_the_passes_match_their_dense_twin(awkward_tree, kind, reml):
    cells, process = posed(awkward_tree, kind)
    passes = (ScalarPasses if kind == "complete" else VectorPasses)(cells)
    found, (loss, mean, variance) = passes.evaluate(process, reml), dense(cells, process, reml)
    assert found.loss == pytest.approx(loss, abs=1e-8)
    assert_allclose(passes.posterior(process), (mean, variance), atol=1e-8)
    turn = np.random.default_rng(0).normal(size=(3, 3))
    turn += turn.T
    of_noise = turn if kind == "individuals" else np.diag(turn.diagonal()) * (kind != "known")
    for step in (
        Process(turn, 0, 0),
        Process(0, of_noise, 0),
        Process(0, 0, 1),
        Process(0, 0, 0, kind != "individuals"),
    ):
        ends = [
            Process(*(at + side * by for at, by in zip(process, step, strict=True))) for side in (1e-6, -1e-6)
        ]
        slope = (dense(cells, ends[0], reml)[0] - dense(cells, ends[1], reml)[0]) / 2e-6
        along = sum(np.sum(by * each) for by, each in zip(step, found.gradient, strict=True))
        assert along == pytest.approx(slope, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("errors", [0.1 * np.eye(3), 0.1 * RATE])
def test_noise_does_not_distort_the_correlations(errors, missing):
    tree, rng = birth_death_tree(1500, np.random.default_rng(1)), np.random.default_rng(2)
    found = multivariate(tree, traits(tree, missing) + rng.multivariate_normal(np.zeros(3), errors, 1500))
    assert_allclose(found.noise, errors, atol=0.04)
    assert_allclose(found.correlation, RATE / np.sqrt(np.outer(RATE.diagonal(), RATE.diagonal())), atol=0.08)


def test_the_short_cuts_for_large_tables_give_nearly_the_full_answers(monkeypatch):
    tree = birth_death_tree(2000, np.random.default_rng(1))
    table = traits(tree, missing=0.2, noise=0.2)

    def widths(work, cells_per_parameter):
        monkeypatch.setattr("cladence.joint.fits.MOST_WORK_FOR_CURVATURE", work)
        monkeypatch.setattr("cladence.joint.accuracy.CELLS_PER_PARAMETER", cells_per_parameter)
        found = multivariate(tree, table)
        return [each["upper"] - each["lower"] for each in (found.to_frame(), found.imputed_cells)]

    (pairs, cells), (full_pairs, full_cells) = widths(2.5e5, 100), widths(1e30, 1e30)
    assert not pairs.equals(full_pairs)
    assert_allclose(pairs, full_pairs, rtol=0.2)
    assert_allclose(cells, full_cells, rtol=0.02)


def test_gaps_are_filled_better_than_by_one_trait_and_no_species_is_lost():
    whole, table = traits(), traits(missing=0.3)
    table.iloc[2] = np.nan
    found = multivariate(TREE, table)
    assert found.matching.dropped == {}
    assert found.imputed.where(table.notna()).equals(table)
    assert found.is_imputed.equals(table.isna())
    cells = found.imputed_cells
    truth = [whole.loc[species, trait] for species, trait in cells["trait"].items()]
    assert np.mean((cells["lower"] < truth) & (cells["upper"] > truth)) > 0.88
    assert cells["estimate"].tolist() == found.imputed.to_numpy()[table.isna()].tolist()
    assert found.accuracy["error"].sum() < found.accuracy["alone"].sum()
    pairs = found.to_frame()
    assert pairs["correlation"].between(pairs["lower"], pairs["upper"]).all()
    assert pairs["covariance"].between(pairs["covariance_lower"], pairs["covariance_upper"]).all()


def test_imputed_cells_do_not_pass_for_measurements():
    table = traits(missing=0.2)
    found = multivariate(TREE, table)
    filled = found.imputed
    analyses = [
        lambda data: cladence.pgls("y0 ~ y1", TREE, data).params.tolist(),
        lambda data: cladence.signal(TREE, data["y0"], permutations=0).pagel_lambda,
        lambda data: cladence.correlate(TREE, data["y0"], 2 * data["y1"]).pvalue,
        lambda data: cladence.correlate_all(TREE, data).to_frame()["pvalue"].tolist(),
        lambda data: cladence.pgls_many("~ y0", TREE, data).table["estimate"].tolist(),
        lambda data: cladence.manova("~ y0", TREE, data).pvalues.tolist(),
        lambda data: multivariate(TREE, data).llf,
    ]
    for analyse in analyses:
        with pytest.warns(DataNote) as notes:
            assert analyse(filled) == analyse(table)
        assert any("imputed values were treated as missing" in str(each.message) for each in notes)
    with pytest.warns(DataNote):
        assert cladence.signal(TREE, found.pca().scores["PC1"]).matching.tree.n_tips == len(table.dropna())


def test_imputed_cells_stay_marked_when_joined_renamed_or_saved(tmp_path):
    table = traits(missing=0.2)
    filled, others = multivariate(TREE, table).imputed, pd.DataFrame({"diet": "fruit"}, table.index)
    filled.to_csv(tmp_path / "filled.csv")
    filled.to_csv(tmp_path / "excel.csv", float_format="%.15g")
    copies = [
        others.join(filled),
        pd.concat([filled, others], axis=1),
        pd.merge(others, filled, left_index=True, right_index=True),
        table.fillna(filled),
        filled.set_axis(filled.columns.str.upper(), axis=1).rename(columns=str.lower),
        cladence.read_traits(tmp_path / "filled.csv", TREE),
        cladence.read_traits(tmp_path / "excel.csv", TREE),
    ]
    expected = cladence.pgls("y0 ~ y1", TREE, table).params.tolist()
    for copy in copies:
        with pytest.warns(DataNote, match="imputed values were treated as missing"):
            assert cladence.pgls("y0 ~ y1", TREE, copy).params.tolist() == pytest.approx(expected, rel=1e-6)
    for y in copies[0]["y0"].rename("size"), cladence.species_means(TREE, copies[0])["y0"]:
        assert cladence.signal(TREE, y).matching.tree.n_tips == table["y0"].count()


def test_no_value_of_five_digits_passes_for_imputed():
    values = (np.arange(1, 100_000)[:, None] / 10.0 ** np.arange(13)).ravel()
    assert np.abs(values.view(np.int64) % imputed.PERIOD - imputed.SIGNATURE).min() > imputed.ROUNDING


def test_a_search_reports_its_way_to_the_end():
    cells, steps = match_cells(TREE, traits(missing=0.2), None, False)[1], []
    Search(cells, True, True, False).maximise(advance=steps.append)
    assert min(steps) >= 0 and 70 <= sum(steps) < 100 and np.count_nonzero(steps) > 5


def test_no_answer_depends_on_units_or_order():
    tree = random_tree(50, 2, most_children=4)
    table, scales = traits(tree, 0.2, 0.3), np.array([1e6, -3.0, 1e-5])
    first = multivariate(tree, table)
    second = multivariate(
        shuffled(tree.with_lengths(tree.lengths * 40), 0), (table * scales + 7).iloc[::-1, ::-1]
    )
    assert_allclose(
        second.covariance.iloc[::-1, ::-1] / np.outer(scales, scales) * 40, first.covariance, atol=1e-3
    )
    assert_allclose(second.accuracy["error"][::-1] / np.abs(scales), first.accuracy["error"], rtol=0.01)
    assert_allclose(second.rates["upper"][::-1] / scales**2 * 40, first.rates["upper"], rtol=0.01)


def test_collinear_traits_are_named_and_nearly_collinear_ones_are_fitted():
    for missing in 0, 0.2:
        table = traits(missing=missing)
        with pytest.raises(InputError, match=r"collinear.*: y0, y1, total"):
            multivariate(TREE, table.assign(total=table["y0"] + table["y1"]))
        close = table.assign(again=table["y0"] + 0.002 * traits(seed=5)["y2"])
        assert multivariate(TREE, close).correlation.loc["y0", "again"] > 0.9999


def test_traits_that_are_never_seen_together_are_named():
    table = traits()
    table.iloc[::2, 0] = table.iloc[1::2, 1] = np.nan
    found = multivariate(TREE, table)
    assert "No species has both y0 and y1" in found.summary()
    assert np.isfinite(found.imputed).all(axis=None)


def test_more_traits_than_species_are_shrunk():
    table = traits(size=120) + 2 * traits(size=1, seed=1).to_numpy()
    table.iloc[5] = np.nan
    found = multivariate(TREE, table)
    assert 0.05 < found.shrinkage < 0.9
    assert np.linalg.eigvalsh(found.covariance).min() > 0
    assert found.pca().shares.iloc[0] == pytest.approx(0.8, abs=0.1)
    assert len(found.imputed_cells) == 120
    assert "shrunk by" in found.summary()
    with pytest.raises(InputError, match="too many for a table with gaps"):
        multivariate(TREE, traits(size=120, missing=0.01))


def test_the_shrinkage_is_that_which_best_predicts_each_row_from_the_others():
    rows = np.random.default_rng(0).normal(size=(12, 20)) + 2 * np.random.default_rng(1).normal(size=(12, 1))
    rows /= np.sqrt((rows**2).mean(axis=0))

    def score(share):
        others = [np.delete(rows, row, axis=0) for row in range(12)]
        shrunk = [(1 - share) * each.T @ each / 11 + share * np.eye(20) for each in others]
        return sum(multivariate_normal.logpdf(row, cov=each) for row, each in zip(rows, shrunk, strict=True))

    best = best_shrinkage(principal_scores(rows))
    assert score(best) > max(score(best * 1.02), score(best / 1.02))


def test_components_without_size_and_without_the_tree():
    table = traits()
    found = multivariate(TREE, table, noise=0)
    slopes = [
        cladence.pgls(f"{name} ~ y0", TREE, table, "BM", inference="classical") for name in ("y1", "y2")
    ]
    residuals = np.transpose(
        [
            table[name] - fit.params.iloc[0] - fit.params.iloc[1] * table["y0"]
            for name, fit in zip(("y1", "y2"), slopes, strict=True)
        ]
    )
    shape = found.pca(size="y0")
    assert_allclose(shape.scores, residuals @ shape.vectors.to_numpy(), atol=1e-9)
    ordinary = found.pca(phylogenetic=False, scale=True)
    assert_allclose(np.cov(ordinary.scores.T), np.diag(np.linalg.eigvalsh(table.corr())[::-1]), atol=1e-9)


def test_what_cannot_be_fitted_is_refused():
    table = traits()
    refusals = {
        "at least two columns": table[["y0"]],
        "sparse has values for 3 species": table.assign(sparse=table["y0"].head(3)),
        "flat is constant": table.assign(flat=1.0),
        "must hold finite numbers": table.assign(y0=table["y0"].mask(table["y0"] > 0, np.inf)),
    }
    for message, refused in refusals.items():
        with pytest.raises(InputError, match=message):
            multivariate(TREE, refused)


def test_a_species_value_copied_to_its_individuals_is_refused():
    table = pd.concat([traits(), traits(noise=0.1).assign(y1=traits()["y1"])])
    with pytest.raises(InputError, match="y1 is the same in all the individuals"):
        multivariate(TREE, table, individuals=True)


def test_the_command_saves_imputed_cells_only_as_such(cli, tmp_path):
    table = traits(missing=0.2)
    cladence.write_tree(TREE, tmp_path / "tree.nwk")
    table.to_csv(tmp_path / "traits.csv")
    files = tmp_path / "tree.nwk", tmp_path / "traits.csv"
    found = json.loads(
        cli("multivariate", *files, "--pca", "phylogenetic", "--json", "--out", tmp_path / "out").out
    )
    saved = {path.stem: pd.read_csv(path) for path in (tmp_path / "out").glob("*.csv")}
    assert (
        len(saved["imputed_cells"])
        == found["n_imputed"]
        == saved["scores"]["n_imputed"].sum()
        == table.isna().sum().sum()
    )
    assert saved["correlations"]["lower"].tolist() == pytest.approx(
        [each["lower"] for each in found["findings"][:3]]
    )
    assert cli("multivariate", *files, "--size", "y0").status == 2
    (tmp_path / "trees.nwk").write_text(f"{TREE.to_newick()}\n" * 2)
    assert (
        "correlation of y0 and y1"
        in cli("multivariate", tmp_path / "trees.nwk", files[1], "--workers", 1).out
    )
