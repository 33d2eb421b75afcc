from dataclasses import replace

import numpy as np
import pytest

from cladence import DataNote, Tree, distances, infer_tree, simulate_alignment, simulate_tree
from cladence.io.alignments.alignment import Alignment
from cladence.sequences import lanes, likelihood
from cladence.sequences.inference import join
from cladence.sequences.interchange import site_logs
from cladence.sequences.joining import neighbour_joining
from cladence.sequences.pruning import N_CLASSES
from cladence.sequences.substitution import as_parts
from tests.sequences import plain
from tests.sequences.plain import INPUTS, aligned, path_lengths, split_lengths, with_unknowns
from tests.support import ladder, random_tree
from validation import sequence_simulators as simulate


def hky(n_tips, n_sites, height, seed):
    rng = np.random.default_rng(seed)
    tree = simulate.species_tree(n_tips, height, False, rng)
    return simulate.as_alignment(
        tree, simulate.dna(tree, simulate.site_rates(n_sites, True, rng), "HKY", rng)
    ), tree


def fitted(measured, start=None):
    start = start or neighbour_joining(measured.values, measured.names)
    return likelihood.refine(start, measured.names, measured.genes, measured.gene_rates)


def unrooted(tree):
    paths = path_lengths(tree)
    return neighbour_joining(paths.to_numpy(), paths.index)


@pytest.mark.parametrize(
    "truth", [random_tree(3, 1), random_tree(12, 2), ladder(40)], ids=["3", "12", "ladder"]
)
def test_every_kind_of_site_has_the_likelihood_of_its_plain_twin(truth):
    truth = truth.with_lengths(truth.lengths / truth.height)
    kinds = "dna", "protein", "codon", "morphology"
    genes = [simulate_alignment(truth, 70, kind=kind, deletion=0.05, n_states=3, seed=1)[0] for kind in kinds]
    genes[1] = Alignment(genes[1].names[1:], "protein", genes[1].cells[1:])
    measured, tree = distances([with_unknowns(gene, 0.1, 1) for gene in genes]), unrooted(truth)
    parts, rates = as_parts(measured.genes, np.ones(4), np.ones(4)), np.geomspace(0.01, 20, N_CLASSES)
    assert {part.n_states for part in parts} == {2, 4, 20}
    sites = likelihood.as_sites(parts, measured.genes, tree.n_tips)
    likelihood.set_models(sites, parts, [rates] * len(parts))
    logs = lanes.zeros(N_CLASSES, sites.counts.shape[1])
    site_logs(sites, likelihood.as_shape(tree, measured.names, 10**9), logs)
    for part, (_, _, first, last) in zip(parts, sites.layout, strict=True):
        names = [measured.names[species] for species in measured.genes[part.gene].species]
        expected = np.log([plain.site_likelihoods(tree, names, part, part.rate * rate) for rate in rates])
        ours = logs[:, first:last].reshape(N_CLASSES, -1)[:, : len(part.counts)]
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


def test_no_small_change_is_much_likelier():
    measured = distances(hky(7, 1500, 0.4, 1)[0])
    tree, (part,), _ = fitted(measured)
    best = plain.log_likelihood(tree, measured, [part])
    for factor in 0.9, 1.1:
        changed = [replace(part, shape=part.shape * factor), replace(part, rate=part.rate * factor)]
        for pair in zip(*np.triu_indices(4, 1), strict=True):
            changed.append(replace(part, exchange=part.exchange.copy()))
            changed[-1].exchange[pair] = changed[-1].exchange[pair[::-1]] = part.exchange[pair] * factor
        trees = [tree.with_lengths(tree.lengths * factor**own) for own in np.eye(tree.n_nodes)[1:]]
        others = [plain.log_likelihood(tree, measured, [each]) for each in changed]
        others += [plain.log_likelihood(each, measured, [part]) for each in trees]
        assert max(others) < best + 0.1


def test_interchanges_mend_a_wrong_first_tree():
    truth = Tree.from_newick("((a:1,b:1):1,((c:1,d:1):1,e:2):1,((f:1,g:1):1,h:1):1);")
    start = Tree.from_newick("((a:1,h:1):1,((c:1,e:1):1,d:2):1,((f:1,g:1):1,b:1):1);")
    measured = distances(simulate_alignment(truth, 1000, substitution=0.05, seed=1).alignment)
    tree = fitted(measured, start.with_lengths(0.05 * start.lengths)).tree
    assert split_lengths(tree).keys() == split_lengths(truth).keys()


def test_the_tree_is_that_of_phangorn():
    theirs = split_lengths(Tree.from_newick(plain.APE["likelihood"]))
    ours = split_lengths(infer_tree(INPUTS / "ape.fasta", gaps="missing"))
    # The classes of rate differ. The allowance is under a third of one change in the 400 sites.
    assert ours == pytest.approx(theirs, rel=0.03, abs=8e-4)


def test_deep_paths_have_their_true_length_when_sites_differ_in_speed():
    alignment, truth = hky(20, 10_000, 0.7, 2)
    depth = path_lengths(truth).max().sum()
    assert path_lengths(infer_tree(alignment)).max().sum() == pytest.approx(depth, rel=0.06)
    assert path_lengths(infer_tree(alignment, method="nj")).max().sum() < 0.6 * depth


def test_the_order_of_rows_sites_files_and_states_changes_nothing():
    bases, truth = hky(12, 400, 0.3, 3)
    shape = simulate_alignment(truth, 60, kind="morphology", substitution=1, n_states=3, seed=1).alignment
    turned = Alignment(bases.names[::-1], "dna", bases.cells[::-1, ::-1])
    renamed = Alignment(shape.names, "morphology", (ord("0") + shape.cells * 2 % 3).astype(np.uint8))
    expected = split_lengths(infer_tree([bases, shape]))
    assert split_lengths(infer_tree([renamed, turned])) == pytest.approx(expected, rel=0.01, abs=1e-5)


def test_a_weight_counts_like_repeated_sites():
    first, truth = hky(8, 600, 0.2, 4)
    second = simulate_alignment(truth, 600, substitution=2, seed=1).alignment
    thrice = Alignment(second.names, "dna", np.tile(second.cells, 3))
    expected = path_lengths(infer_tree([first, thrice]))
    np.testing.assert_allclose(path_lengths(infer_tree([first, second], weights=[1, 3])), expected, rtol=0.02)


def test_genes_get_their_rates_and_the_result_counts_its_sites():
    truth = simulate_tree("balanced", 8)
    genes = [simulate_alignment(truth, 2000, substitution=rate, seed=1).alignment for rate in (0.05, 0.15)]
    result = join(distances(genes))
    assert result.n_sites == result.to_dict()["n_sites"] == 4000
    assert result.tables()["alignments"]["relative_rate"].tolist() == pytest.approx([0.5, 1.5], abs=0.05)
    assert result.tree.lengths.sum() == pytest.approx(0.1 * truth.lengths.sum(), rel=0.06)


def test_codons_have_the_length_of_their_three_bases():
    bases = hky(8, 1800, 0.2, 5)[0]
    result = join(distances(Alignment(bases.names, "codon", bases.cells)))
    assert result.n_sites == 600 and "base changes per codon" in result.summary()
    assert result.tree.lengths.sum() == pytest.approx(3 * infer_tree(bases).lengths.sum(), rel=0.05)


def test_identical_sequences_are_no_distance_apart_and_a_gap_is_a_change():
    row = "ACGT" * 20
    paths = path_lengths(infer_tree(aligned(a=row, b=row, c=row[:30] + "---" + row[33:], d="T" + row[1:])))
    assert paths.loc["a", "b"] == 0
    assert paths.loc["a", ["c", "d"]].tolist() == pytest.approx([1 / 80] * 2, rel=0.3)


def test_unrelated_sequences_give_finite_lengths():
    alignment = simulate_alignment(6, 200, substitution=100, seed=1).alignment
    with pytest.warns(DataNote, match="Saturated"):
        assert 1 < infer_tree(alignment).height < 30


def test_sites_that_do_not_fit_in_memory_are_sampled_and_that_is_said(monkeypatch):
    measured = distances(hky(10, 4000, 0.4, 6)[0])
    whole = join(measured)
    monkeypatch.setattr(likelihood, "MOST_BYTES", 600_000)
    with pytest.warns(DataNote, match="random sample of"):
        result = join(measured)
    assert 500 < result.n_sites < 4000 and f"sample of {result.n_sites:,} of" in result.summary()
    assert result.tree.lengths.sum() == pytest.approx(whole.tree.lengths.sum(), rel=0.15)


def test_support_is_for_the_method_that_made_the_tree():
    """Uneven sites draw the two long branches together in a distance tree, but not in the likeliest one."""
    truth, rng = Tree.from_newick("((a:1,b:0.05):0.05,(c:1,d:0.05):0.05);"), np.random.default_rng(1)
    cells = simulate.dna(truth, simulate.site_rates(10_000, True, rng), "HKY", rng)
    for method, sister in ("likelihood", "b"), ("nj", "c"):
        result = join(distances(simulate.as_alignment(truth, cells)), method, bootstrap=10, workers=1)
        assert frozenset("bcd") - {sister} in split_lengths(result.tree)
        assert np.nanmin(result.support) >= 90
