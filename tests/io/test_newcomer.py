"""Slips that are easy to make, and what cladence says to them."""

import pandas as pd
import pytest

import cladence
from cladence import DataNote, InputError, Tree

TREE = Tree.from_newick("((sagrei:1,ahli:1):1,(allogus:1,(imias:0.5,ophiolepis:0.5):0.5):1);")
TABLE = pd.DataFrame(
    {"SVL (mm)": [55, 57, 58, 62, 38], "pads": [30, 31, 33, 32, 25], "niche": list("aabba")}, TREE.tip_names
)


@pytest.mark.parametrize("formula", ["pads ~ SVL (mm)", "pads ~ 'SVL (mm)'"])
def test_a_column_with_units_needs_backticks(formula):
    with pytest.raises(InputError, match=r"backticks: `SVL \(mm\)`"):
        cladence.pgls(formula, TREE, TABLE)


def test_swapped_letters_in_a_short_name_get_a_suggestion():
    with pytest.warns(DataNote) as notes:
        cladence.ridge(TREE, TABLE["pads"].rename({"sagrei": "sagrie"}))
    assert any("sagrei for sagrie" in str(note.message) for note in notes)


def test_a_footnote_is_no_species(tmp_path):
    (tmp_path / "traits.csv").write_text(TABLE.to_csv(index_label="species") + ",,,\n* in spring,,,\n")
    assert tuple(cladence.read_traits(tmp_path / "traits.csv", TREE).index) == TREE.tip_names


def test_a_category_given_as_the_trait_is_recognised():
    with pytest.raises(InputError, match="holds categories"):
        cladence.rate_arma(TREE, TABLE["niche"])
