"""Formulas with the meaning that they have in R, for any kind of regression.

`syntax` reads the text and `terms` expands it into a `Formula`. `evaluate` computes its expressions from
a table, with the `functions` of a fixed list, and `design` codes them as the columns of a `Design`.
"""

from cladence.formulas.design import (
    INTERCEPT,
    Design,
    Term,
    Variable,
    build_design,
    build_response,
    response_levels,
)
from cladence.formulas.tables import as_table, numeric_columns, select
from cladence.formulas.terms import Formula, read_formula

__all__ = [
    "INTERCEPT",
    "Design",
    "Formula",
    "Term",
    "Variable",
    "as_table",
    "build_design",
    "build_response",
    "numeric_columns",
    "read_formula",
    "response_levels",
    "select",
]
