"""`manova`: do many traits, taken as one, depend on some predictors?"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.fft import dct

from cladence.base.arrays import Floats
from cladence.base.counts import counted
from cladence.base.errors import InputError, note, require_choice, require_level
from cladence.data.matching import as_matrix, match_species
from cladence.engine.axis import make_axis, value_at
from cladence.engine.singular import require_distinct_tips
from cladence.figures import Figure
from cladence.formulas import build_design
from cladence.gaussian.layout import Layout, alphabetical, lay_out, ranks
from cladence.gaussian.triangles import require_full_rank, triangle_of
from cladence.inference.answers import Answer, yes_or_no
from cladence.inference.findings import Estimate, Finding, Test
from cladence.inference.result import Result
from cladence.inference.wording import format_number, format_p, format_table, paragraphs, sentences
from cladence.joint.cells import require_usable
from cladence.joint.classical import CLASSICAL, classical_test
from cladence.joint.flips import contrasts_of, flip_test, without
from cladence.joint.wide import lowest_on
from cladence.models import PAGEL
from cladence.regression.many import read_many
from cladence.tree import Tree

SPARE_SPECIES, FEW_COMPARISONS = 5, 5
# Independent traits' squared correlations are this far below chance about once in a million tables of ten.
FEWEST_COMPONENTS, MOST_COMPARED, BELOW_CHANCE = 10, 20, 0.3
QUESTION = "Do the responses depend on {}?"


def manova(
    formula: str,
    tree: Tree,
    table: pd.DataFrame,
    responses: pd.DataFrame | Sequence[str] | None = None,
    model: str = "lambda",
    *,
    test: str = "robust",
    level: float = 0.95,
) -> Manova:
    """Test each term against all the responses together, however many they are.

    Args:
        formula: The predictors alone, such as ``"~ log(mass) + diet"``.
        tree: Any rooted tree.
        table: The predictors, indexed by species.
        responses: A table with a column per response, or names of columns of `table`; by default all its
            other numeric columns. A species that lacks any of them is dropped.
        model: "lambda" or "BM", for the residuals.
        test: "robust", or the classical "Pillai", "Wilks", "Hotelling-Lawley" or "Roy". Those assume even
            rates, and need more species than responses.
        level: A term is significant below 1 - level.

    Returns:
        The `pvalues` by term, and a `table` with the share of the variation that each explains.

    Unsuitable: For saying which responses matter, or in which direction; `pgls_many` does that.

    Example:
        >>> cladence.manova("~ activity", tree, traits, ["log_orbit_area", "log_skull_length"]).pvalues.size
        1
    """
    require_choice("model", model, ["lambda", "BM"])
    require_choice("test", test, ["robust", *CLASSICAL])
    require_level(level)
    parsed, predictors, chosen, rows = read_many(formula, table, responses)
    if parsed.offsets or not parsed.terms:
        raise InputError("The formula needs at least one predictor, and cannot have an offset.")
    is_whole = (rows >= 0) & chosen.notna().all(axis=1).to_numpy()[rows]
    matching = match_species(
        tree, pd.concat([predictors, pd.Series(np.where(is_whole, 0, np.nan), predictors.index)], axis=1)
    )
    used = matching.tree.simplified()
    design, matrix = build_design(parsed, predictors, matching.rows, used.n_tips)
    if used.n_tips < len(design.names) + SPARE_SPECIES:
        raise InputError(
            f"This formula needs {len(design.names) + SPARE_SPECIES} species, and there are {used.n_tips}."
        )
    require_full_rank(triangle_of(matrix), design.names, has_response=False)
    values = as_matrix(chosen, rows[matching.rows])
    require_usable(used, list(chosen), values)
    # Polytomies are joined alphabetically, so the contrasts do not depend on how the tree was written.
    layout = lay_out(used, None, ranks(alphabetical(used)))
    if _are_components(layout, values, list(chosen)):
        note("The responses look like principal components, so they count in one unit.")
        # Any rotation that mixes them evenly will do.
        values = dct(values, norm="ortho")
    values = (values - values.mean(axis=0) * (not np.ptp(matrix[:, 0]))) / values.std(axis=0)
    if model == "BM":
        require_distinct_tips(used)
    shared = _best_lambda(layout, matrix, values, list(chosen)) if model == "lambda" else 1.0
    variance = _variances(layout, shared)
    contrasts = contrasts_of(layout, variance, np.hstack((matrix, values)))[0]
    terms, residuals = contrasts[:, : len(design.names)], contrasts[:, len(design.names) :]
    _require_residuals(residuals, without(residuals, terms), list(chosen))
    found = {}
    for name, (others, own) in design.nested().items():
        before, after = (without(residuals, terms[:, columns]) for columns in (others, [*others, *own]))
        explained = float(np.mean(1 - (after**2).sum(axis=0) / (before**2).sum(axis=0)))
        found[name] = {
            "df": len(own),
            "r_squared": explained,
            "by_chance": len(own) / (used.n_tips - len(others)),
        }
        if test == "robust":
            found[name] |= flip_test(layout, variance, matrix[:, others], matrix[:, own], values)._asdict()
        else:
            found[name] |= classical_test(
                test, before - after, len(own), without(residuals, terms), len(design.names)
            )
    return Manova(
        matching=matching, level=level, formula=parsed.text, responses=tuple(chosen), model=model, test=test,
        pagel_lambda=shared, table=pd.DataFrame(found.values(), pd.Index(found, name="term")),
    )  # fmt: skip


def _are_components(layout: Layout, values: Floats, names: list[str]) -> bool:
    """Scaled one by one, minor components would swamp the major ones, and the test would find nothing."""
    varied = values[:, values.std(axis=0) > 1e-8 * values.std(axis=0).max()][:, :MOST_COMPARED]
    if varied.shape[1] < FEWEST_COMPONENTS:
        return False
    # Components that were taken under another model of the tree are not quite uncorrelated here.
    if all(re.fullmatch(r"(p?PC|Comp|Dim)\W?\d+", name, re.I) for name in names):
        return True
    contrasts = contrasts_of(layout, _variances(layout, 1 - 1e-9), np.ascontiguousarray(varied))[0][:-1]
    for rows in varied - varied.mean(axis=0), contrasts:
        unit = rows / np.linalg.norm(rows, axis=0)
        squares = ((unit.T @ unit) ** 2)[np.triu_indices(varied.shape[1], 1)]
        if squares.mean() * len(rows) < BELOW_CHANCE:
            return True
    return False


def _variances(layout: Layout, shared: float) -> Floats:
    return (shared * layout.lengths + (1 - shared) * layout.tip_depths) / layout.height


def _require_residuals(whole: Floats, left: Floats, names: list[str]) -> None:
    is_exact = (left**2).sum(axis=0) <= 1e-20 * (whole**2).sum(axis=0)
    if is_exact.any():
        raise InputError(f"{names[is_exact.argmax()]} is an exact function of the predictors. Leave it out.")


def _best_lambda(layout: Layout, design: Floats, values: Floats, names: list[str]) -> float:
    """By REML, with the responses weighed as if they were independent."""
    axis, n_terms = make_axis(0, 1, 1e-6, 1e-2, 2.5), design.shape[1]
    _require_residuals(values, without(values, design), names)
    columns = np.hstack((design, values))

    def loss(position: float) -> float:
        rows, log_det = contrasts_of(layout, _variances(layout, 1 - value_at(axis, position)), columns)
        if log_det == np.inf:
            return np.inf
        basis, triangle = np.linalg.qr(rows[:, :n_terms])
        rows -= np.dot(basis, basis.T @ rows)
        squares, of_terms = np.einsum("ij,ij->j", rows, rows), 2 * np.log(abs(triangle.diagonal())).sum()
        return float(log_det + of_terms + (len(rows) - n_terms) * np.log(squares[n_terms:]).mean())

    return 1 - value_at(axis, lowest_on(loss, np.linspace(0, axis.span, axis.points), 1e-3))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Manova(Result):
    """Tests of many responses together.

    Attributes:
        table: For each term, given those that do not contain it: `r_squared`, the mean share of a response's
            variation that it explains; what it would explain `by_chance`; and its test. The robust test
            rests on as many equal, independent contrasts as it has `comparisons`.
    """

    title: ClassVar[str] = "Phylogenetic MANOVA"
    table_name: ClassVar[str] = "manova"
    figure_name: ClassVar[str] = "manova"
    formula: str
    responses: tuple[str, ...]
    model: str
    test: str
    pagel_lambda: float
    table: pd.DataFrame

    @property
    def pvalues(self) -> pd.Series:
        return self.table["pvalue"]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def subject(self) -> str:
        return f"{len(self.responses):,} responses {self.formula}"

    def findings(self) -> list[Finding]:
        residuals = "Brownian residuals" if self.model == "BM" else "one λ (Pagel 1999) for the residuals"
        tested = (
            "Each branch was given the variance that the traits showed on it, and each term's score "
            "statistic was compared with its distribution over changes of sign of the independent contrasts."
        )
        how = sentences(
            f"We tested {len(self.responses):,} responses together against {self.formula}, with {residuals}.",
            tested
            if self.test == "robust"
            else f"Terms were tested by the F approximation for {CLASSICAL[self.test]}.",
        )
        found: list[Finding] = []
        for term, row in self.table.iterrows():
            question = QUESTION.format(term)
            found.append(
                Test(f"{term} pvalue", question, row["pvalue"], row["statistic"], method=how, headline=True)
            )
            found.append(
                Estimate(
                    f"{term} r_squared",
                    f"The share that {term} explains",
                    row["r_squared"],
                    method=how,
                    headline=True,
                    question=question,
                )
            )
        return found

    def caveats(self) -> list[str]:
        if self.test != "robust":
            return [
                "This classical test assumes even rates, and finds too much when lineages differ in speed."
            ]
        return [self._limits(term, row) for term, row in self.table.iterrows() if self._is_weak(row)]

    def _is_weak(self, row: pd.Series) -> bool:
        return bool(row["comparisons"] < FEW_COMPARISONS)

    def _limits(self, term: Any, row: pd.Series) -> str:
        if self.test != "robust":
            return ""
        worth = (
            "only {} equal comparisons, too few to show much"
            if self._is_weak(row)
            else "{} equal comparisons"
        )
        return f"The test of {term} is worth {worth.format(format_number(round(row['comparisons'], 1)))}."

    def answers(self) -> list[Answer]:
        return [
            Answer(
                QUESTION.format(term),
                yes_or_no(row["pvalue"], self.level, format_p(row["pvalue"])),
                f"It explains {100 * row['r_squared']:.2g}% of their variation, where chance would give "
                f"{100 * row['by_chance']:.2g}%.",
                self._limits(term, row),
            )
            for term, row in self.table.iterrows()
        ]

    def summary(self) -> str:
        n_species = self.matching.tree.n_tips if self.matching else 0
        lead = self.lead(
            f"{counted(len(self.responses), 'response')} in {n_species:,} species, taken together."
        )
        residuals = (
            "Brownian residuals"
            if self.model == "BM"
            else f"Residuals with λ = {format_number(self.pagel_lambda)}"
        )
        key = f"{residuals}; {self.test} tests. Each term is tested given the others that do not contain it."
        return paragraphs(lead, format_table(self.table), key)

    def references(self) -> tuple[str, ...]:
        return (PAGEL,) if self.model == "lambda" else ()

    def facts(self) -> dict[str, Any]:
        return self._attributes("formula responses model test pagel_lambda table")

    def plot(self) -> Figure:
        """The share that each term explains, beside what chance would give."""
        from cladence.figures.morphospace import plot_terms

        return plot_terms(self.table, self.level)
