"""Answers that must not look surer than the data make them."""

import numpy as np
import pandas as pd
import pytest

import cladence
from cladence import DataNote

TREE = cladence.read_tree(cladence.example_files()[0])
TABLE = cladence.read_traits(cladence.example_files()[1], TREE)


def test_a_rate_that_can_grow_along_with_another_has_no_upper_limit():
    rare = pd.Series(np.where(TABLE.index == "Aotus_trivirgatus", "b", "a"), TABLE.index)
    assert (cladence.discrete_model(TREE, rare, "ARD").to_frame()["upper"] == np.inf).all()


def test_a_second_peak_with_other_ancestors_is_reported():
    assert (
        "Other rates fit nearly as well" in cladence.discrete_model(TREE, TABLE["activity"], "ARD").summary()
    )
    assert "Other rates" not in cladence.discrete_model(TREE, TABLE["activity"]).summary()


def test_an_uncertain_response_is_no_value_and_a_mixed_predictor_is_noted():
    is_unsure, formula = TABLE.index.str.startswith("Galago_"), "activity == 'Nocturnal' ~ log_skull_length"
    mixed, blank = (
        TABLE.assign(activity=TABLE["activity"].mask(is_unsure, cell))
        for cell in ("Nocturnal/Cathemeral", None)
    )
    with pytest.warns(DataNote):
        assert cladence.pglm(formula, TREE, mixed).params.equals(cladence.pglm(formula, TREE, blank).params)
    with pytest.warns(DataNote, match="a level of its own"):
        cladence.pgls("log_skull_length ~ activity", TREE, mixed)
