"""From a formula and a table to the numbers that are fitted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Floats, Ints
from cladence.base.errors import InputError, listed, note, repeats
from cladence.formulas.evaluate import Evaluator
from cladence.formulas.factors import contrast_matrix
from cladence.formulas.functions import GROUPING
from cladence.formulas.syntax import Node
from cladence.formulas.terms import Formula
from cladence.formulas.values import Factor, as_factor

INTERCEPT = "Intercept"
# Rows times columns: 0.8 GB for each copy of the design.
MAX_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class Variable:
    """One of the expressions that terms multiply, such as ``log(mass)``, ``poly(x, 2)`` or ``diet``.

    Attributes:
        labels: What follows its name in each of its columns' names; for a factor, of its contrasts.
        levels: A factor's levels among the species used; empty for numbers.
        reference: The level that the others are compared with, under treatment contrasts.
        grouping: The table's column whose values are the levels, if there is one.
        contrasts: A row for each level and a column for each label.
        keys: The levels as expressions spell them.
    """

    name: str
    expression: Node
    labels: tuple[str, ...]
    levels: tuple[Any, ...] = ()
    reference: Any = None
    grouping: str | None = None
    contrasts: Floats | None = None
    keys: tuple[str, ...] = ()

    def column_names(self, by_level: bool) -> list[str]:
        labels = [f"[{level}]" for level in self.levels] if by_level else self.labels
        return [self.name + label for label in labels]


@dataclass(frozen=True, eq=False)
class Term:
    """A main effect or an interaction.

    Attributes:
        by_level: For each variable, whether it is a factor with a column for every level, not contrasts.
        columns: Its positions in the design. The first variable's columns vary fastest.
    """

    name: str
    variables: tuple[Variable, ...]
    by_level: tuple[bool, ...]
    columns: list[int]


@dataclass(frozen=True, eq=False)
class Design:
    """How predictors become columns, so that other rows can be coded in the same way.

    The methods take a table with the formula's `predictor_columns`, and positions of rows that have them all.

    Attributes:
        names: The name of each column.
        terms: All but the intercept, which is the first column if the formula has one.
        learned: What scale(), poly(), factor() and the like took from the table that was fitted.
    """

    formula: Formula
    names: tuple[str, ...]
    terms: tuple[Term, ...]
    variables: tuple[Variable, ...]
    learned: dict[Any, Any]

    @cached_property
    def factors(self) -> dict[str, Variable]:
        return {each.name: each for each in self.variables if each.levels}

    @cached_property
    def products(self) -> frozenset[str]:
        """The names of the columns in which a number multiplies another variable."""
        return frozenset(
            self.names[column]
            for term in self.terms
            if len(term.variables) > 1 and not all(each.levels for each in term.variables)
            for column in term.columns
        )

    def encode(self, table: pd.DataFrame, rows: Ints, raised: Variable | None = None) -> Floats:
        """The design of some rows, whose levels must all be known; perhaps with a variable `raised` by 1."""
        evaluator = Evaluator(table, rows, self.learned)
        values = {each.expression: evaluator.variable(each.expression) for each in self.variables}
        if raised is not None:
            values[raised.expression] = np.asarray(values[raised.expression]) + 1
        return self._matrix(values, evaluator)

    def offset(self, table: pd.DataFrame, rows: Ints) -> Floats:
        """The part of the linear predictor that has no coefficient; zeros if the formula has none."""
        evaluator, total = Evaluator(table, rows, self.learned), np.zeros(len(rows))
        for call in self.formula.offsets:
            if len(call.arguments) != 1:
                raise InputError(f"Cannot evaluate {call}: it is used as offset(x).")
            total += evaluator.column_of_numbers(call.arguments[0])
        return total

    def level_codes(self, factor: Variable, table: pd.DataFrame, rows: Ints) -> Ints:
        """Each row's position among a factor's levels, or -1 if no fitted species was at its level."""
        value = Evaluator(table, rows, self.learned).variable(factor.expression)
        return as_factor(value).codes_among(factor.keys)

    def nested(self) -> dict[str, tuple[list[int], list[int]]]:
        """For each term, the columns of all the terms that do not contain it, and then its own."""
        nested = {}
        for term in self.terms:
            own = set(term.variables)
            inside = {
                column for each in self.terms if own.issubset(each.variables) for column in each.columns
            }
            nested[term.name] = [each for each in range(len(self.names)) if each not in inside], term.columns
        return nested

    def _matrix(self, values: Mapping[Node, Floats | Factor], evaluator: Evaluator) -> Floats:
        matrix = np.ones((len(evaluator.rows), len(self.names)))
        for term in self.terms:
            pairs = zip(term.variables, term.by_level, strict=True)
            block, *others = (_coded(each, values[each.expression], full, evaluator) for each, full in pairs)
            for other in others:
                with np.errstate(over="ignore"):
                    block = (other[:, :, None] * block[:, None, :]).reshape(len(block), -1)
            matrix[:, term.columns[0] : term.columns[-1] + 1] = block[:, -len(term.columns) :]
            if others and not np.isfinite(block).all():
                raise InputError(
                    f"The values of {term.name} are too large to compute with. Change the units."
                )
        return matrix


def build_response(formula: Formula, table: pd.DataFrame, rows: Ints) -> tuple[str, Floats]:
    """The response's name and its values in some rows, for a formula that was read with `needs_response`."""
    assert formula.response is not None
    return str(formula.response), Evaluator(table, rows, {}).column_of_numbers(formula.response)


def response_levels(formula: Formula, table: pd.DataFrame, rows: Ints) -> tuple[tuple[str, ...], Ints]:
    """The response as categories: those in some rows, with any reference first, and each row's position."""
    assert formula.response is not None
    evaluator = Evaluator(table, rows, {})
    value = as_factor(evaluator.variable(formula.response))
    _require_levels(str(formula.response), value.levels, value.codes, evaluator)
    present = [value.levels[code] for code in np.unique(value.codes).tolist()]
    levels = tuple(sorted(present, key=lambda level: level != value.reference))
    return levels, value.codes_among(levels)


def build_design(formula: Formula, table: pd.DataFrame, rows: Ints, n_species: int) -> tuple[Design, Floats]:
    """Code the predictors of some rows, none of which lacks a value."""
    evaluator = Evaluator(table, rows, {})
    used = {node for term in formula.terms for node in term}
    values = {node: evaluator.variable(node) for node in formula.variables if node in used}
    variables = {node: _variable(node, value, evaluator, n_species) for node, value in values.items()}
    if len(formula.terms) > n_species:
        raise _too_wide(n_species)
    products = [tuple(variables[node] for node in term) for term in formula.terms]
    codings = _codings(products, variables.values(), formula.intercept)
    terms, names = _lay_out(products, codings, formula.intercept, min(n_species, MAX_CELLS // len(rows)))
    design = Design(formula, names, terms, tuple(variables.values()), evaluator.learned)
    return design, design._matrix(values, evaluator)


def _coded(variable: Variable, value: Any, by_level: bool, evaluator: Evaluator) -> Floats:
    if variable.contrasts is None:
        return value if value.ndim == 2 else value[:, None]
    codes = value.codes_among(variable.keys)
    _require_levels(variable.name, variable.keys, codes, evaluator)
    return (np.eye(len(variable.levels)) if by_level else variable.contrasts)[codes]


def _require_levels(name: str, levels: Sequence[str], codes: Ints, evaluator: Evaluator) -> None:
    if (codes < 0).any():
        raise InputError(
            f"{name} is none of its levels ({listed(levels)}) for {evaluator.species(codes < 0)}."
        )


def _variable(node: Node, value: Floats | Factor, evaluator: Evaluator, n_species: int) -> Variable:
    name = str(node)
    if not isinstance(value, Factor):
        labels = ("",) if value.ndim == 1 else tuple(f"[{each + 1}]" for each in range(value.shape[1]))
        return Variable(name, node, labels)
    _require_levels(name, value.levels, value.codes, evaluator)
    present, first_rows = np.unique(value.codes, return_index=True)
    keys, grouping = tuple(value.levels[code] for code in present.tolist()), _grouping(node)
    levels = keys
    if grouping is not None:
        levels = tuple(np.asarray(evaluator.table[grouping].array[evaluator.rows[first_rows]]).tolist())
    _check_levels(name, keys, len(value.codes), n_species)
    if value.reference is not None and value.reference not in keys:
        raise InputError(f"None of the species used is at {value.reference}, the reference level of {name}.")
    reference = levels[keys.index(value.reference or keys[0])] if value.coding == "treatment" else None
    contrasts, names = contrast_matrix(value.coding, levels, reference)
    # The one contrast of TRUE with FALSE needs no label.
    labels = ("",) if value.is_logical else tuple(names)
    return Variable(name, node, labels, levels, reference, grouping, contrasts, keys)


def _grouping(node: Node) -> str | None:
    while node.kind == "call" and node.name in GROUPING:
        node = node.arguments[node.keywords.index("x" if "x" in node.keywords else "")]
    return node.name if node.kind == "column" else None


def _check_levels(name: str, levels: Sequence[str], n_rows: int, n_species: int) -> None:
    count = len(levels)
    if count == 1:
        raise InputError(f"The factor {name} has only one level, {levels[0]}, among the species used.")
    if count >= n_species:
        raise InputError(
            f"There are more terms than the species can support: the factor {name} has {count:,} levels "
            f"({listed(levels, 3)}) and there are {n_species:,} species."
        )
    if count * n_rows > MAX_CELLS:
        raise InputError(
            f"The factor {name} has {count:,} levels; with {n_rows:,} rows the most is "
            f"{MAX_CELLS // n_rows:,}."
        )
    if shared := set(repeats(level.casefold().strip() for level in levels)):
        alike = [repr(level) for level in levels if level.casefold().strip() in shared]
        note(f"Levels of {name} that differ only in case or spacing are kept apart: {listed(alike)}.")


def _codings(
    products: Sequence[tuple[Variable, ...]], variables: Iterable[Variable], intercept: bool
) -> list[tuple[bool, ...]]:
    """R's rule: a factor has contrasts if an earlier term holds the rest of its term, else every level."""
    sets = [frozenset(each) for each in products]
    first = None
    if not intercept:
        # The first factor stands in for the intercept.
        factors = [each for each in variables if each.levels]
        first = next(((term, each) for term in sets for each in factors if each in term), None)

    def by_level(position: int, variable: Variable) -> bool:
        rest = sets[position] - {variable}
        if (sets[position], variable) == first:
            return rest not in sets
        return bool(rest) and not any(rest <= sets[earlier] for earlier in range(position))

    return [
        tuple(bool(each.levels) and by_level(position, each) for each in term)
        for position, term in enumerate(products)
    ]


def _too_wide(most: int) -> InputError:
    return InputError(
        f"There are more terms than the species can support: the formula has over {most:,} coefficients."
    )


def _lay_out(
    products: Sequence[tuple[Variable, ...]], codings: Sequence[tuple[bool, ...]], intercept: bool, most: int
) -> tuple[tuple[Term, ...], tuple[str, ...]]:
    terms, names = [], [INTERCEPT] if intercept else []
    for variables, by_level in zip(products, codings, strict=True):
        parts = [each.column_names(full) for each, full in zip(variables, by_level, strict=True)]
        # A column for every cell of g:h would add up to the intercept, so the first is left out.
        skipped = int(intercept and all(by_level))
        if len(names) + prod(map(len, parts)) - skipped > most:
            raise _too_wide(most)
        own = [":".join(reversed(each)) for each in product(*reversed(parts))][skipped:]
        columns = list(range(len(names), len(names) + len(own)))
        terms.append(Term(":".join(each.name for each in variables), variables, by_level, columns))
        names += own
    for spellings in names, [term.name for term in terms]:
        if repeated := repeats(spellings):
            raise InputError(f"Two terms have the same name. Rename the column called {repeated[0]}.")
    return tuple(terms), tuple(names)
