"""Tables of rate ratios: for the clades of a scan, for named clades, and for states."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats
from cladence.data.groups import Levels, two_tips
from cladence.inference.distributions import chi2_tail, normal_quantile
from cladence.inference.multiplicity import holm
from cladence.speed.field import fit_field
from cladence.speed.regimes import IN_ADVANCE, IN_SCAN, Allowance, Regimes, clade_exposure, state_exposure
from cladence.speed.scan import Candidates, clade_pairs, scan
from cladence.speed.trait import ScaledTrait
from cladence.speed.variation import rate_tests
from cladence.tree import Tree, walks

REST = "the rest"
# Generous, because overlooking drift costs more than allowing for drift that is not there.
DRIFT_SUSPECTED = 0.5
# The estimated drift is uncertain and runs low, so it is scaled by this: validation/constants/shifts.py.
DRIFT_WEIGHT = 1.5
# Just under half, which is the share of a clade's stem that lies in the clade.
LEAST_KNOWN = 0.499

Pairs = list[tuple[int, int]]


class Comparisons(NamedTuple):
    """A row per comparison, the model behind them, its regimes' names, and the p-value for any difference."""

    table: pd.DataFrame
    model: Regimes
    names: list[str]
    pvalue: float
    n_tried: int
    cut_short: bool = False
    drift: float = 0.0

    @property
    def rates(self) -> pd.Series:
        """Each regime's rate in the user's units; NaN if it cannot be told from zero."""
        table, trait = self.table, self.model.trait
        if len(self.names) == 1:
            return pd.Series(trait.constant_rate, self.names, name="rate")
        rates = pd.Series(np.exp(self.model.log_rates) * trait.rate_unit, self.names, name="rate")
        maybe_zero = [*table.index[table["lower"] == 0], *table["versus"][table["upper"] == np.inf]]
        return rates.mask(rates.index.isin(maybe_zero))

    @property
    def variance(self) -> Floats:
        """Each branch's variance in the user's units, at the mean of its rates that are determined.

        It is NaN if the branch lies mostly in regimes whose rates are not.
        """
        trait, rates = self.model.trait, self.rates
        known = self.model.exposure @ rates.notna().to_numpy(dtype=float)
        known = np.where(known > LEAST_KNOWN * trait.lengths, known, np.nan)
        return np.asarray(self.model.exposure @ rates.fillna(0).to_numpy() / known * trait.tree.lengths)


def scan_clades(trait: ScaledTrait, level: float, min_tips: int, max_shifts: int) -> Comparisons:
    candidates, tree = Candidates.of(trait.tree, min_tips), trait.tree
    found = scan(trait, candidates, 1 - level, max_shifts)
    model, pairs = found.model, clade_pairs(tree, found.nodes)
    names = [REST, *(str(tree.keys[node]) for node in found.nodes)]
    statistics, inflations = _statistics(model, pairs, IN_SCAN)
    # These clades were picked for being extreme, so their intervals allow for the scan too.
    table = _ratios(model, names, pairs, candidates.critical_root(1 - level) * np.sqrt(inflations))
    table["pvalue"] = np.array([candidates.pvalue(statistic) for statistic in statistics])
    table = _with_clades(table, tree, found.nodes).sort_values(["pvalue", "n_tips"])
    return Comparisons(table, model, names, found.pvalue, len(candidates.nodes), found.cut_short)


def compare_clades(trait: ScaledTrait, clades: dict[str, int], level: float) -> Comparisons:
    tree, nodes = trait.tree, list(clades.values())
    null = Regimes.constant(trait, clade_exposure(trait, nodes))
    found = _tested(null, null.fitted(), [REST, *clades], clade_pairs(tree, nodes), 0.0, level)
    return found._replace(table=_with_clades(found.table, tree, nodes))


def compare_states(
    trait: ScaledTrait, states: Levels, level: float, shares: Floats | None = None
) -> Comparisons:
    """`shares` of each branch in each state are inferred from the tips, unless they are given."""
    codes, names = states
    exposure = state_exposure(trait, codes) if shares is None else shares * trait.lengths[:, None]
    null = Regimes.constant(trait, exposure)
    model, pairs = null.fitted(), [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
    found = _tested(null, model, names, pairs, leftover_drift(model), level)
    found.table.insert(0, "n_tips", np.bincount(codes)[[first for first, _ in pairs]])
    return found._replace(table=found.table.rename_axis("state"))


def _tested(
    null: Regimes, model: Regimes, names: list[str], pairs: Pairs, drift: float, level: float
) -> Comparisons:
    """Comparisons that were chosen in advance."""
    statistics, inflations = _statistics(model, pairs, IN_ADVANCE, drift)
    table = _ratios(model, names, pairs, normal_quantile(level) * np.sqrt(inflations))
    table["pvalue"] = holm(np.array([chi2_tail(statistic, 1) for statistic in statistics]))
    beyond_bartlett = np.mean(inflations / [model.bartlett(pair) for pair in pairs])
    overall = max(null.deviance - model.deviance, 0) / (model.bartlett(range(len(names))) * beyond_bartlett)
    return Comparisons(
        table, model, names, chi2_tail(float(overall), len(names) - 1), len(pairs), drift=drift
    )


def _statistics(
    model: Regimes, pairs: Pairs, allowance: Allowance, drift: float = 0.0
) -> tuple[Floats, Floats]:
    """Each pair's chi-square statistic, and what its likelihood ratio was divided by to make it."""
    drops = np.array([model.drop_in_fit(*pair) for pair in pairs])
    inflations = np.array(
        [model.inflation(*pair, drop, allowance) for pair, drop in zip(pairs, drops, strict=True)]
    )
    if drift:
        inflations += [DRIFT_WEIGHT * drift * drift_inflation(model, *pair) for pair in pairs]
    return drops / inflations, inflations


def leftover_drift(model: Regimes) -> float:
    """The drift of the log rate that the regimes leave unexplained, or 0 without a sign of any."""
    leftover = replace(model.trait, lengths=model.variance)
    stretched = model.trait.tree.with_lengths(model.variance)
    _, inheritance = rate_tests(replace(leftover, tree=stretched, lengths=model.variance / stretched.height))
    return fit_field(leftover, trend=False).drift if inheritance.pvalue < DRIFT_SUSPECTED else 0.0


def drift_inflation(model: Regimes, first: int, second: int) -> float:
    """The variance that unit drift adds to the log ratio of two states' rates, over its sampling variance.

    It is large when the states occupy different clades, and small when they alternate among relatives.
    """
    pair, trait = [first, second], model.trait
    weights = np.exp(model.log_rates[pair]) / model.freedom[pair] * [1, -1]
    influence = model.exposure[:, pair] @ weights / model.passes.gap_variance
    below = walks.clade_sums(trait.tree.parent, influence) - influence / 2
    return float(trait.lengths @ below**2 / model.ratio_variance(first, second))


def _ratios(model: Regimes, names: list[str], pairs: Pairs, roots: Floats) -> pd.DataFrame:
    rates = np.exp(model.log_rates) * model.trait.rate_unit
    rows = [
        (rates[a], rates[a] / rates[b], model.ratio_limit(a, b, -root), model.ratio_limit(a, b, root))
        for (a, b), root in zip(pairs, roots, strict=True)
    ]
    index = pd.Index([names[first] for first, _ in pairs], dtype=object)
    table = pd.DataFrame(rows, index, ["rate", "ratio", "lower", "upper"], dtype=float)
    # The estimate of a rate that may be zero is wherever the search happened to stop.
    table["ratio"] = table["ratio"].where((table["lower"] > 0) & (table["upper"] < np.inf))
    table["rate"] = table["rate"].where(table["lower"] > 0)
    table.insert(0, "versus", [names[second] for _, second in pairs])
    return table


def _with_clades(table: pd.DataFrame, tree: Tree, nodes: list[int]) -> pd.DataFrame:
    clades = pd.DataFrame([two_tips(tree, node) for node in nodes], table.index, ["tip_a", "tip_b"])
    return pd.concat([clades.assign(n_tips=tree.clade_sizes[nodes]), table], axis=1).rename_axis("clade")
