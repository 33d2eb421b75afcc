import json
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import squareform

from cladence import DataNote, InputError, distances, limits, simulate_alignment, simulate_tree
from cladence.io.alignments.alignment import Alignment
from cladence.sequences import corrected, counting, shared_path
from cladence.sequences.corrected import guide_tree
from tests.sequences import plain
from tests.sequences.plain import INPUTS, aligned, with_unknowns

USABLE = ["corrected", "shared-path", "p", "jukes-cantor"]


def joined(*alignments):
    rows = {name: "".join(part.sequences()[name] for part in alignments) for name in alignments[0].names}
    return Alignment.from_sequences(rows, alignments[0].kind)


def only(alignment, names):
    return Alignment.from_sequences({name: alignment.sequences()[name] for name in names}, alignment.kind)


def uneven(kind, n_species=18, seed=0):
    tree = simulate_tree("random", n_species, seed=seed)
    parts = [simulate_alignment(tree, 70, kind=kind, substitution=rate, seed=seed) for rate in (0.03, 1)]
    return joined(*(part.alignment for part in parts))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(counting, "WORDS_PER_RUN", 1)
    monkeypatch.setattr(counting, "PAIRS_PER_BLOCK", 1)
    monkeypatch.setattr(shared_path, "CELLS_PER_BLOCK", 1)


@pytest.mark.parametrize("method", ["p", "jukes-cantor"])
def test_baselines_match_ape(method):
    expected = json.loads((INPUTS / "ape.json").read_text())[method]
    np.testing.assert_allclose(squareform(distances(INPUTS / "ape.fasta", method).values), expected, 1e-12)


@pytest.mark.parametrize("kind", ["dna", "protein", "codon", "morphology"])
def test_shared_path_matches_its_plain_twin(kind, small_blocks):
    alignment = with_unknowns(simulate_alignment(18, 300, kind=kind, deletion=0.1, seed=1).alignment, 0.05, 1)
    expected = plain.shared_path(plain.letters_of(alignment))
    np.testing.assert_allclose(distances(alignment, "shared-path").values, expected, atol=1e-12)


@pytest.mark.parametrize("unknown", [0, 0.1])
@pytest.mark.parametrize(("kind", "k"), [("dna", 4), ("protein", 20), ("codon", 61), ("morphology", 2)])
def test_the_default_matches_its_plain_twin(kind, k, unknown, small_blocks):
    alignment = with_unknowns(uneven(kind), unknown, 2)
    result = distances(alignment)
    expected = plain.corrected(plain.letters_of(alignment), guide_tree(result.genes[0]), 1 - 1 / k)
    np.testing.assert_allclose(result.values, expected, rtol=1e-8)


def test_the_quicker_first_tree_of_large_data_changes_little(monkeypatch):
    alignment = uneven("dna", 40)
    usual = distances(alignment).values
    monkeypatch.setattr(corrected, "GUIDE_SPECIES", 30)
    monkeypatch.setattr(corrected, "GUIDE_SITES", 120)
    quick = distances(alignment).values
    assert not np.array_equal(quick, usual)
    np.testing.assert_allclose(quick, usual, rtol=0.15, atol=0.01)


@pytest.mark.parametrize("n_sites", [3, 200])
def test_the_printed_product_matches_the_full_product(n_sites):
    alignment = simulate_alignment(6, n_sites, substitution=0.6, seed=3).alignment
    reciprocal = 1 / reduce(np.matmul, map(plain.jump_matrix, plain.letters_of(alignment).T))
    with pytest.warns(DataNote, match="rank one"):
        result = distances(alignment, "printed-product")
    np.testing.assert_allclose(result.values, (reciprocal + reciprocal.T) / 2 * (1 - np.eye(6)), rtol=1e-10)
    assert "rank one" in result.summary() and "rank one" in result.methods()


def test_the_default_converges_to_the_true_change():
    tree = simulate_tree("random", 10, seed=5)
    alignment, _ = simulate_alignment(tree, 200_000, substitution=0.5, seed=5)
    np.testing.assert_allclose(distances(alignment).values, 0.5 * plain.path_lengths(tree), 0.02, 1e-12)


@given(st.integers(0, 1000), st.sampled_from(USABLE))
def test_the_order_of_species_sites_and_genes_changes_nothing(seed, method):
    rng, first, second = np.random.default_rng(seed), uneven("dna", 9, seed), uneven("protein", 9, seed)
    second = only(second, second.names[2:])
    rows, sites = rng.permutation(9), rng.permutation(first.n_sites)
    mixed = Alignment(tuple(first.names[row] for row in rows), "dna", first.cells[rows][:, sites])
    expected = distances([first, second], method, weights=[1, 2]).values
    np.testing.assert_allclose(distances([second, mixed], method, weights=[6, 3]).values, expected)


@pytest.mark.parametrize("method", USABLE)
@pytest.mark.parametrize(
    ("known", "uncertain"), [("ACGT", "N"), ("ACGT", "R"), ("0101", "(01)"), ("LKEF", "X")]
)
def test_uncertain_symbols_are_never_shared_letters(method, known, uncertain):
    rows = {"a": known * 2, "b": known + known[::-1], "c": known[::-1] + known, "d": known * 2}

    def ending_in(symbol):
        ends = {"a": symbol, "b": symbol, "c": known[0], "d": known[1]}
        return distances(aligned(**{name: rows[name] + ends[name] for name in rows}), method).values

    np.testing.assert_array_equal(ending_in(uncertain), ending_in("?"))
    assert not np.allclose(ending_in(uncertain), ending_in(known[2]))


@pytest.mark.parametrize(("gaps", "expected"), [("letter", 6 / 10), ("once", 1 / 5), ("missing", 0)])
def test_gap_rules(gaps, expected):
    alignment = aligned(a="ACGTACGTAC", b="--GT---TA-", c="ACGTACGTAA")
    assert distances(alignment, "p", gaps=gaps).matrix.loc["a", "b"] == pytest.approx(expected)


def test_each_morphological_gap_is_a_letter_by_default():
    alignment = aligned(a="--0110", b="000110", c="010100")
    np.testing.assert_array_equal(distances(alignment).values, distances(alignment, gaps="letter").values)


@pytest.mark.parametrize("method", ["p", "shared-path"])
def test_complete_genes_add_up_as_if_joined_and_weights_repeat_them(method):
    tree = simulate_tree("random", 8, seed=6)
    slow, fast = (simulate_alignment(tree, 90, substitution=rate, seed=6).alignment for rate in (0.1, 0.5))
    result = distances([slow, fast], method, weights=[2, 1])
    np.testing.assert_allclose(result.values, distances(joined(slow, slow, fast), method).values)
    np.testing.assert_allclose(result.gene_matrix(1), distances(fast, method).values)


@pytest.mark.parametrize("method", ["corrected", "jukes-cantor"])
def test_species_known_only_for_a_fast_gene_are_not_further_away(method):
    tree = simulate_tree("random", 12, seed=7)
    slow, fast = (
        simulate_alignment(tree, 50_000, substitution=rate, seed=7).alignment for rate in (0.1, 0.5)
    )
    with pytest.warns(DataNote, match="6 species are absent"):
        result = distances([only(slow, slow.names[::2]), fast], method)
    np.testing.assert_allclose(result.values, 0.3 * plain.path_lengths(tree), rtol=0.06, atol=1e-12)
    np.testing.assert_allclose(result.gene_rates, [1 / 3, 5 / 3], rtol=0.03)


def test_genes_without_variation_or_with_one_species_do_no_harm():
    varied = aligned(a="AAAA", b="AAAC", c="AACC")
    genes = [aligned(a="ACGT", b="ACGT", c="ACGT"), varied, aligned(a="ACGT"), aligned(b="----", c="????")]
    assert distances(genes[:2], "p").matrix.loc["a", "c"] == pytest.approx(0.25)
    for method in USABLE:
        ratio = squareform(distances(genes, method).values) / squareform(distances(varied, method).values)
        np.testing.assert_allclose(ratio, ratio[0])


def test_a_gene_whose_rate_cannot_be_compared_is_noted():
    genes = [aligned(a="AAAA", b="AAAC"), aligned(b="AAAA", c="AACC"), aligned(a="AAAA", c="AAAC")]
    with pytest.warns(DataNote, match="could not be compared"):
        assert (squareform(distances(genes, "p").values) > 0).all()


@pytest.mark.parametrize("method", USABLE)
def test_identical_sequences_are_exactly_no_distance_apart(method):
    rows = uneven("dna").sequences()
    assert distances(aligned(**rows, twin=rows["t3"]), method).matrix.loc["t3", "twin"] == 0


@pytest.mark.parametrize("method", USABLE)
def test_saturated_pairs_are_named_and_stay_finite(method):
    with pytest.warns(DataNote, match=r"Saturated.*2 pairs \(a and c; b and c\)"):
        result = distances(aligned(a="AAAAAAAA", b="AAAAAAAG", c="CCCCCCCC"), method)
    assert np.isfinite(result.values).all() and result.values[0, 2] > result.values[0, 1]
    assert "Saturated" in result.summary()


@pytest.mark.parametrize("n_sites", [2, 8, 200])
def test_more_differences_never_mean_less_distance(n_sites):
    rows = [
        {"a": "0" * n_sites, "b": "1" * k + "0" * (n_sites - k), "c": "1" * n_sites}
        for k in range(n_sites + 1)
    ]
    steps = np.diff([distances(aligned(**row)).values[0, 1] for row in rows])
    assert steps[0] > 0 and (steps >= 0).all()


@pytest.mark.parametrize(
    ("alignments", "options", "message"),
    [
        (aligned(a="AC??", b="??GT", c="ACGT"), {}, "no site in common, as in 1 pair \\(a and b\\)"),
        ([aligned(a="AC", b="AG"), aligned(b="AC", c="AG")], {}, "no site in common.*a and c"),
        (aligned(a="AC", b="AG"), {}, "Too few species: there are 2"),
        (aligned(a="AC", b="AG", c="N-"), {}, "only gaps and unknown characters: c"),
        (aligned(a="AC", b="AG", c="AA"), {"weights": [1, 2]}, "one weight for each"),
        (aligned(a="AC", b="AG", c="AA"), {"weights": [0]}, "positive"),
        (aligned(a="AC", b="AG", c="AA"), {"method": "k80"}, "must be one of"),
        ({"a": "AC"}, {}, "Expected an alignment"),
        ([], {}, "no alignment"),
    ],
)
def test_unusable_input_is_refused(alignments, options, message):
    with pytest.raises(InputError, match=message):
        distances(alignments, **options)


def test_too_many_species_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DISTANCE_TAXA", 5)
    with pytest.raises(InputError, match="more than 5 species"):
        distances(INPUTS / "base.fasta")
