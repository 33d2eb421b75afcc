"""What a person reads: answers, names of clades, pooled words and the figures of results."""

import re
import sys

import numpy as np
import pandas as pd
import pytest

import cladence
from cladence.data.groups import two_tips
from cladence.inference.answers import Answer
from cladence.inference.clades import describe_keys, describe_nodes
from cladence.inference.summaries import read_answer, wrapped
from tests.pooling.support import BASE, TABLE, TREES
from tests.support import reference_data, shuffled

TREE, TRAITS = reference_data("primates")
SOFTWARE = f"We used cladence {cladence.__version__}."


def test_a_clade_is_named_by_two_species_that_span_it(awkward_tree):
    tree = awkward_tree
    names = describe_nodes(tree, np.arange(tree.n_nodes))
    for node in np.flatnonzero(tree.n_children > 1)[:50]:
        first, second = two_tips(tree, node)
        assert tree.node([first, second]) == node
        assert names[node].startswith(f"{first} to {second}, {tree.clade_sizes[node]:,} species")
        assert describe_nodes(tree, [node]) == [names[node]]
    assert [names[tip] for tip in tree.tips] == list(tree.tip_names)
    assert sorted(describe_nodes(shuffled(tree, 1), np.arange(tree.n_nodes))) == sorted(names)


def test_a_label_follows_the_species_and_a_support_value_does_not():
    tree = cladence.Tree.from_newick("(((b:1,a:1)apes:1):1,((c:1)old:1,d:2)95:1,(e:1,f:1)95:2);")
    assert describe_nodes(tree, [1, 2, 5, 6]) == [
        "an ancestor of a to b, 2 species",
        "a to b, 2 species (apes)",
        "c to d, 2 species",
        "an ancestor of c (old)",
    ]
    assert describe_keys(tree, ["apes", "no node"]) == ["a to b, 2 species (apes)", "no node"]
    assert describe_keys(tree, []) == []


def test_an_answer_reads_back_from_its_text():
    answer = Answer("Is it: so?", "Yes: p = 0.01.", "", "Few  species.")
    assert read_answer(str(answer)) == answer
    assert read_answer("Is it so?\n  a  1") is None


def test_a_terminal_wraps_prose_and_leaves_tables(cli, monkeypatch):
    arguments = "pgls", *cladence.example_files(), "log_orbit_area ~ log_skull_length"
    piped = cli(*arguments).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "50")
    shown = cli(*arguments).out
    assert shown == wrapped(piped, 50) + "\n" and shown.split() == piped.split()
    long = [line for line in shown.splitlines() if len(line) > 50]
    assert len(long) == 3 and set(long) <= set(piped.splitlines())


def test_rates_answers_with_the_numbers_of_its_findings_and_qualifies_its_best_model():
    study = cladence.study_rates(TREE, TRAITS["orbit_area"])
    found = {each.name: each.text(0.95) for each in study.findings()}
    direction, phi, varies, inherited, model = study.answers()
    for answer, name in zip(
        study.answers(), ("persistence", "phi", "variation", "inheritance"), strict=False
    ):
        assert f"({found[f'{name}_pvalue']})" in answer.verdict
    assert found["phi"] in phi.size and "Quote this φ" in phi.size
    assert all(each.size and each.limits for each in (direction, phi, varies, inherited, model))
    assert "varies across the tree" in varies.verdict and "since speed varies here" in model.verdict
    assert "Gorilla_gorilla to Pongo_pygmaeus, 4 species (n27)" in study.summary()
    assert study.methods().endswith(SOFTWARE) and study.methods().count("cladence") == 1


def test_many_traits_are_answered_in_words():
    pooled = cladence.across_traits(
        cladence.study_rates, TREE, TRAITS.filter(regex="log_[so][kr]"), workers=1
    )
    assert not re.search(r"\w_[pq]value|half_life", pooled.summary())
    assert pooled.answers()[0][:2] == (
        "Does change keep its direction?",
        "There is no evidence of that for any of the 2 traits, at a false discovery rate of 5%.",
    )
    assert "Tested alone, log_orbit_area would pass" in pooled.answers()[0].limits


@pytest.mark.parametrize("columns", [["x", "diet", "y"], ["diet", "x", "y"]])
def test_mixed_traits_have_the_answers_and_methods_of_each_kind(columns):
    pooled = cladence.across_traits(cladence.signal, BASE, TABLE[columns], permutations=99, workers=1)
    answers = {each.question: each for each in pooled.answers()}
    assert answers["Are relatives alike in a discrete trait?"].verdict.endswith("for diet.")
    assert "2 traits" in answers["Are relatives alike, by Pagel's λ?"].verdict
    assert all(words in pooled.methods() for words in ("Pagel 1999", "Maddison & Slatkin", "suits its kind"))
    assert len(pooled.references()) == 3 and pooled.methods().count(SOFTWARE) == 1


def test_a_pooled_logistic_regression_gives_and_draws_its_ratio():
    pooled = cladence.across_trees(cladence.pglm, TREES, "z > 0 ~ x", TABLE, workers=1)
    row = pooled.coefficients.loc["x"]
    ratios = np.exp(row[["estimate", "lower", "upper"]]).tolist()
    assert row[["odds_ratio", "ratio_lower", "ratio_upper"]].tolist() == pytest.approx(ratios)
    assert (
        "odds ratio for each unit is {:.3g} (95% interval {:.3g} to {:.3g}".format(*ratios)
        in pooled.summary()
    )
    (ax,) = pooled.plot().axes
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == row[["lower", "upper"]].tolist()
    assert ax.get_xlabel() == "The slope on x, in log odds"


def test_a_wald_test_shows_no_degrees_of_freedom():
    fit = cladence.pglm("z > 0 ~ x + diet", BASE, TABLE, method="logistic_MPLE")
    assert "e+09" not in fit.summary()
    assert np.isinf(fit.to_frame()["df"]).all() and np.isinf(fit.term_table()["df_resid"]).all()


@pytest.mark.parametrize(
    ("fitting", "formula"), [("pgls", "y ~ diet"), ("pgls", "y ~ 1"), ("pglm", "z > 0 ~ diet")]
)
def test_groups_are_drawn_with_their_fitted_means_and_no_point_hides_another(fitting, formula):
    fit = getattr(cladence, fitting)(formula, BASE, TABLE)
    ax, levels = fit.plot().axes[0], list("abc") if "diet" in formula else ["All species"]
    assert [each.get_text() for each in ax.get_xticklabels()] == levels
    points, means = (np.vstack([each.get_xydata() for each in ax.lines[start::2]]) for start in (0, 1))
    assert means[:, 1] == pytest.approx(fit.predict_at(pd.DataFrame({"diet": levels}))["fitted"])
    assert len(np.unique(points, axis=0)) == BASE.n_tips


def test_all_pairs_are_drawn_each_in_its_own_cell():
    found = cladence.correlate_all(BASE, TABLE[["z", "y", "x"]])
    ax = found.plot().axes[0]
    across, down = (
        [each.get_text() for each in labels] for labels in (ax.get_xticklabels(), ax.get_yticklabels())
    )
    cells = {
        frozenset([across[text.get_position()[0]], down[text.get_position()[1]]]): text.get_text()
        for text in ax.texts
    }
    assert cells == {
        frozenset(pair): f"{row.correlation:z.2f}{'*' if row.qvalue < 0.05 else ''}"
        for pair, row in found.table.iterrows()
    }


def test_a_log_leaves_a_discrete_trait_in_the_signal_of_several(cli):
    done = cli("signal", *cladence.example_files(), "--trait", "skull_length", "--trait", "activity", "--log")
    assert "Yes, for log(skull_length)." in done.out and "Yes, for activity." in done.out
    assert "failed" not in done.out + done.err


def test_a_command_to_paste_is_not_wrapped():
    command = "cladence prepare 'my long tree file.nwk' --ultrametric --out prepared"
    lines = wrapped(f"The tips differ in depth only by rounding. To mend that: {command}", 30).split("\n")
    assert lines[-1].strip() == command and max(map(len, lines[:-1])) <= 30
