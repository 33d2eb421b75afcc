"""The inputs that a regression keeps, in order to predict other species."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats, Ints
from cladence.base.errors import listed, note
from cladence.data.names import locate
from cladence.formulas import Design, Variable, as_table, select
from cladence.gaussian.gls import Gls
from cladence.gaussian.inference import Nested
from cladence.regression.diagnostics import PREDICTION_COLUMNS, predict_tips
from cladence.tree import Tree


@dataclass(frozen=True, eq=False)
class Source:
    """A design, the tree before pruning, the columns in use, and the rows that were fitted.

    `n_within` further columns follow the design's, for the slopes within species.
    """

    design: Design
    tree: Tree
    table: pd.DataFrame
    rows: Ints
    n_within: int = 0

    @cached_property
    def used(self) -> pd.DataFrame:
        return self.table.iloc[self.rows]

    def encode(self, table: pd.DataFrame, raised: Variable | None = None) -> Floats:
        """The columns for species that have these predictors."""
        return np.pad(self.design.encode(table, np.arange(len(table)), raised), ((0, 0), (0, self.n_within)))

    def nested(self) -> Nested:
        within = list(range(len(self.design.names), len(self.design.names) + self.n_within))
        return {name: (before + within, own) for name, (before, own) in self.design.nested().items()}

    @cached_property
    def offset(self) -> Floats:
        """What was taken from the response of each fitted row before fitting."""
        return self.design.offset(self.table, self.rows)

    def predict(
        self, gls: Gls, coefficients: Floats, table: pd.DataFrame | None, level: float
    ) -> pd.DataFrame:
        tree, tips, design, offset = self.unfitted(gls.data.tree, table)
        if not len(tips):
            return pd.DataFrame(index=tree.tip_index[:0], columns=PREDICTION_COLUMNS, dtype=float)
        columns = predict_tips(gls, tree, tips, design, offset, level)
        columns["fitted"] = design @ coefficients + offset
        return pd.DataFrame(columns, tree.tip_index[tips])

    def unfitted(self, used: Tree, table: pd.DataFrame | None) -> tuple[Tree, Ints, Floats, Floats]:
        """The whole tree, and the tips that can be predicted, with their design and offset."""
        tree, predictors = self.tree.without_single_children(), self.design.formula.predictor_columns
        candidates = select(as_table(self._own_table(tree) if table is None else table), predictors)
        tips = locate([str(name) for name in candidates.index], tree.tip_names)[0]
        fitted = tree.tip_index.isin(used.tip_index)[tips] & (tips >= 0)
        incomplete = candidates.isna().to_numpy().any(axis=1)
        usable = (tips >= 0) & ~fitted & ~incomplete
        reasons = {
            "that are not in the tree": tips < 0,
            "that were fitted (cross-validation predicts those)": fitted,
            "that lack a predictor": incomplete,
            "at a level of a factor that no fitted species has": self._at_new_level(candidates, usable),
        }
        # The fit has already said which rows of its own table have no tip.
        wanted = np.ones(len(tips), dtype=bool) if table is not None else ~fitted & (tips >= 0)
        for reason, marked in reasons.items():
            if len(names := candidates.index[wanted & marked].unique()):
                note(f"No prediction for {len(names):,} species {reason}: {listed(names)}.")
            wanted &= ~marked
        if not wanted.any():
            note("There is nothing to predict: no tip has its predictors and lacks the response.")
            return tree, tips[:0], np.empty((0, len(self.design.names))), np.empty(0)
        rows = np.flatnonzero(wanted)
        return tree, tips[rows], self.encode(candidates.iloc[rows]), self.design.offset(candidates, rows)

    def _own_table(self, tree: Tree) -> pd.DataFrame:
        """A model without predictors needs no row to predict a tip."""
        return self.table if self.design.formula.predictor_columns else pd.DataFrame(index=tree.tip_index)

    def _at_new_level(self, table: pd.DataFrame, usable: Bools) -> Bools:
        unknown, rows = np.zeros(len(table), dtype=bool), np.flatnonzero(usable)
        for factor in self.design.factors.values():
            unknown[rows] |= self.design.level_codes(factor, table, rows) < 0
        return unknown
