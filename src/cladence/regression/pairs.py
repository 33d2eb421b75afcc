"""Every pair of a table's traits, with false-discovery control."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cladence.base.arrays import Bools, Floats
from cladence.base.counts import counted
from cladence.base.errors import InputError, listed, note, require_choice, require_level
from cladence.data.matching import (
    Matching,
    as_numbers,
    holds_numbers,
    match_species,
    note_scale,
    require_continuous,
)
from cladence.data.states import MOST_STATES, States, count_states, is_discrete, read_states
from cladence.discrete import pagel
from cladence.discrete.association import BY_SISTERS, FELSENSTEIN, QUESTION
from cladence.figures import Figure
from cladence.formulas import as_table, select
from cladence.inference.answers import Answer
from cladence.inference.findings import Estimate, Finding, Test
from cladence.inference.multiplicity import false_discovery
from cladence.inference.result import Result
from cladence.inference.wording import FALSE_DISCOVERY, format_percent, format_table, paragraphs, sentences
from cladence.regression.by_state import AS_FACTOR
from cladence.regression.correlation import REFERENCES, describe_rule
from cladence.regression.direction import CRITERIA, alone, both_directions, choose
from cladence.regression.kinds import NOT_BINARY, PAIR_INFERENCES, Trait, with_states
from cladence.regression.wording import TESTS
from cladence.tree import Tree

MOST_TRAITS, PER_TASK = 2000, 50
COLUMNS = (
    "response predictor n_species correlation slope pvalue qvalue t_pvalue reverse_t_pvalue conflict "
    "response_lambda predictor_lambda problem n_discrete independent_changes"
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Correlations(Result):
    """A row for each pair of traits, smallest p-value first; a pair that failed has only its ``problem``."""

    title = "Correlations among traits"
    part_name = table_name = figure_name = "pairs"
    unreported = "t_pvalue", "reverse_t_pvalue"
    table: pd.DataFrame
    criterion: str
    inference: str

    @property
    def significant(self) -> pd.DataFrame:
        """The pairs that pass at a false discovery rate of 1 - level."""
        return self.table[self.table["qvalue"] < 1 - self.level]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def parts(self) -> Mapping[str, list[Finding] | str]:
        return {
            " & ".join(sorted(pair)): problem
            or [
                Estimate("correlation", "The correlation", r, question=QUESTION),
                Test("pvalue", QUESTION, pvalue),
            ]
            for pair, r, pvalue, problem in self.table.sort_index()[
                ["correlation", "pvalue", "problem"]
            ].itertuples()
        }

    def caveats(self) -> list[str]:
        faults = {0: CRITERIA[self.criterion].faults, 1: [], 2: [pagel.FAULT] * (self.inference != "robust")}
        return [fault for kind in self._kinds for fault in faults[kind]]

    @property
    def _kinds(self) -> list[int]:
        """The numbers of discrete traits that the tested pairs have."""
        return sorted(self.table["n_discrete"].dropna().unique())

    def answers(self) -> list[Answer]:
        tested, found = self.table[self.table["problem"] == ""], self.significant
        verdict = (
            f"{len(found):,} of {len(tested):,} pairs of traits are associated at a false discovery rate of "
            f"{format_percent(1 - self.level)}."
        )
        sizes, missed = (
            found["correlation"].abs().dropna(),
            tested["correlation"].drop(found.index).abs().dropna(),
        )
        size = f"Their correlations, without the sign, run from {sizes.min():.2f} to {sizes.max():.2f}."
        limits = f"A correlation as large as {missed.max():.2f} did not pass." if len(missed) else ""
        return [
            Answer(
                "Which traits are associated?", verdict, size if len(sizes) else "", limits, FALSE_DISCOVERY
            )
        ]

    def summary(self) -> str:
        tested = self.table[self.table["problem"] == ""]
        failed, has_discrete = len(self.table) - len(tested), self._kinds != [0]
        details = sentences(
            f"In each pair{' of continuous traits' * has_discrete} the response is the trait with "
            f"{CRITERIA[self.criterion].reason}. The two directions conflict in {tested['conflict'].sum():,}."
            * (0 in self._kinds),
            "A test of a discrete trait rests on its independent changes; the fewer of a pair's are shown."
            * has_discrete,
            f"{failed:,} more could not be tested." if failed else "",
            *self.caveats(),
        )
        columns = ["n_species", "correlation", "pvalue", "qvalue", "conflict"]
        if has_discrete:
            columns, tested = (
                [*columns, "changes"],
                tested.assign(changes=tested["independent_changes"].astype(float)),
            )
        return paragraphs(*map(str, self.answers()), details, format_table(tested[columns]))

    def plot(self) -> Figure:
        """The correlation of every pair, with the significant ones marked."""
        from cladence.figures.correlations import plot_correlations

        table = self.table.assign(significant=self.table["qvalue"] < 1 - self.level)
        return plot_correlations(table, f"a false discovery rate of {format_percent(1 - self.level)}")

    def facts(self) -> dict[str, Any]:
        caveat = sentences(*self.caveats()) or None
        return self._attributes("criterion inference level") | {"caveat": caveat, "pairs": self.table}

    def methods(self) -> str:
        by_pagel = f"{pagel.BY_PAGEL} {pagel.FAULT}"
        ways = (
            f"Two continuous traits were tested {describe_rule(self.criterion)}",
            f"A continuous and a discrete trait were tested {AS_FACTOR}",
            f"Two discrete traits were tested {BY_SISTERS if self.inference == 'robust' else by_pagel}",
        )
        return sentences(
            f"We tested each of {len(self.table):,} pairs of traits, in the species that have both.",
            *(ways[kind] for kind in self._kinds if kind < 2),
            TESTS[self.inference] if self._kinds[0] < 2 else "",
            ways[2] * (2 in self._kinds),
            "The p-values were adjusted by the Benjamini-Hochberg procedure.",
        )

    def references(self) -> tuple[str, ...]:
        cited = REFERENCES, REFERENCES[1:], (FELSENSTEIN,) if self.inference == "robust" else pagel.REFERENCES
        return tuple(sorted({work for kind in self._kinds for work in cited[kind]}))


def correlate_all(
    tree: Tree,
    table: pd.DataFrame,
    traits: Sequence[str] | None = None,
    *,
    criterion: str = "lambda",
    level: float = 0.95,
    workers: int | None = None,
    inference: str = "robust",
) -> Correlations:
    """`correlate` for every pair of traits, each on the species that have both values.

    Args:
        tree: The phylogeny.
        table: Traits, indexed by species.
        traits: The columns to pair; by default all that hold numbers, or up to 12 categories.
        criterion: As in `correlate`.
        level: Pairs are called at a false discovery rate of 1 - level.
        workers: The number of threads; by default one per core.
        inference: "robust", "classical" or "pagel", as in `correlate`.

    Returns:
        A `table` with a ``qvalue`` for each pair. A pair that cannot be tested stops no other.

    Unsuitable:
        For telling direct associations from those through a third trait, such as size: use `pgls`.

    Example:
        >>> len(cladence.correlate_all(tree, traits, ["log_orbit_area", "log_skull_length"]).significant)
        1
    """
    from cladence.parallel import offered_checkpoint, run_tasks

    require_choice("criterion", criterion, CRITERIA)
    require_choice("inference", inference, PAIR_INFERENCES)
    require_level(level)
    table = as_table(table)
    table = select(table, trait_columns(table) if traits is None else list(map(str, traits)))
    if not 2 <= table.shape[1] <= MOST_TRAITS:
        raise InputError(f"Pairs can be made of 2 to {MOST_TRAITS:,} traits, not {table.shape[1]:,}.")
    matching = match_species(
        tree, pd.Series(np.where(table.notna().any(axis=1), 0, np.nan), table.index), minimum=4
    )
    values: dict[str, Floats | States | str] = {}
    for name in table.columns:
        try:
            values[name] = _read_trait(table[name], matching)
        except InputError as error:
            values[name] = str(error)
    test, pairs = (
        _PairTest(matching.tree, values, criterion, level, inference),
        list(combinations(sorted(values), 2)),
    )
    tasks = [pairs[start : start + PER_TASK] for start in range(0, len(pairs), PER_TASK)]
    kept = offered_checkpoint() if len(tasks) > 1 else None
    batches = run_tasks(lambda task: [test(*pair) for pair in task], tasks, workers=workers, checkpoint=kept)
    found = _tabulate([row for batch in batches for row in batch], matching.tree.n_tips)
    return Correlations(matching=matching, table=found, criterion=criterion, level=level, inference=inference)


def trait_columns(table: pd.DataFrame) -> list[str]:
    """The columns of numbers, and those with a few categories that species share. The others are noted."""
    words = [name for name, kind in table.dtypes.items() if kind.kind not in "fiu"]
    columns = {name: select(table, [name])[name] for name in words}
    others = [
        name
        for name, column in columns.items()
        if not holds_numbers(column) and not 2 <= count_states(column) <= min(MOST_STATES, column.count() / 2)
    ]
    if others:
        count = counted(len(others), "column")
        note(f"Left out {count} of neither numbers nor a few categories: {listed(others)}.")
    return list(table.columns.drop(others))


def _read_trait(column: pd.Series, matching: Matching) -> Floats | States:
    if is_discrete(of_tips := column.iloc[matching.rows]):
        return read_states(of_tips)
    numbers = as_numbers(column, matching.rows)
    require_continuous(str(column.name), numbers)
    note_scale(matching.tree, str(column.name), numbers)
    return numbers


class _PairTest:
    """Tests pairs of traits. A trait's λ is found once for each set of species."""

    def __init__(
        self,
        tree: Tree,
        values: dict[str, Floats | States | str],
        criterion: str,
        level: float,
        inference: str,
    ) -> None:
        self.inference = inference
        self.tree, self.values, self.criterion, self.level = tree, values, criterion, level
        whole = tree.without_single_children()

        @lru_cache(maxsize=8)
        def pruned(kept: bytes) -> Tree:
            return whole.keep_tips(np.frombuffer(kept, dtype=bool))

        @lru_cache(maxsize=2 * MOST_TRAITS)
        def signal(name: str, kept: bytes) -> tuple[float, float]:
            return alone(pruned(kept), (name, np.asarray(values[name])[np.frombuffer(kept, dtype=bool)]))

        self.pruned, self.signal = pruned, signal

    def __reduce__(self) -> tuple[Any, ...]:
        """The caches cannot be sent to a cluster."""
        return _PairTest, (self.tree, self.values, self.criterion, self.level, self.inference)

    def __call__(self, first: str, second: str) -> dict[str, Any]:
        try:
            values = {name: self._values(name) for name in (first, second)}
            n_discrete = sum(isinstance(each, States) for each in values.values())
            kept = np.logical_and(*(_has_value(each, n_discrete == 1) for each in values.values()))
            if kept.sum() < 4:
                raise InputError(f"Too few species: {kept.sum()} have both values, and this needs 4.")
            pair: list[Any] = [
                each.among(kept) if isinstance(each, States) else (name, each[kept])
                for name, each in values.items()
            ]
            row = (self._with_states if n_discrete else self._continuous)(pair, kept.tobytes())
        except InputError as error:
            return {"response": first, "predictor": second, "conflict": False, "problem": str(error)}
        return row | {"n_discrete": n_discrete, "problem": ""}

    def _values(self, name: str) -> Floats | States:
        found = self.values[name]
        if isinstance(found, str):
            raise InputError(found)
        return found

    def _with_states(self, pair: list[Trait], key: bytes) -> dict[str, Any]:
        found = with_states(self.pruned(key), pair, self.inference)
        # A continuous trait is the response. Two discrete ones stay in order of name.
        response, predictor = (each[0] for each in sorted(pair, key=lambda each: isinstance(each, States)))
        return {
            "response": response,
            "predictor": predictor,
            "n_species": self.pruned(key).n_tips,
            "correlation": getattr(found, "correlation", np.nan),
            "pvalue": found.pvalue,
            "conflict": False,
            "independent_changes": min(found.independent_changes.values()),
        }

    def _continuous(self, pair: list[tuple[str, Floats]], key: bytes) -> dict[str, Any]:
        if self.inference == "pagel":
            raise InputError(NOT_BINARY.format(pair[0][0]))
        signals = [self.signal(name, key) for name, _ in pair]
        directions = both_directions(self.pruned(key), (pair[0], pair[1]), signals, inference=self.inference)
        choice = choose(directions, self.criterion)
        chosen, other = choice.chosen, choice.other
        return {
            "response": chosen.response,
            "predictor": other.response,
            "n_species": chosen.gls.data.n_species,
            "correlation": chosen.correlation,
            "slope": chosen.slope.value,
            "pvalue": chosen.pvalue,
            "t_pvalue": chosen.t_pvalue,
            "reverse_t_pvalue": other.t_pvalue,
            "conflict": bool(choice.conflict(1 - self.level)),
            "response_lambda": chosen.signal,
            "predictor_lambda": other.signal,
        }


def _has_value(values: Floats | States, must_be_certain: bool) -> Bools:
    if isinstance(values, States):
        return values.is_certain if must_be_certain else ~values.is_missing
    return ~np.isnan(values)


def _tabulate(rows: list[dict[str, Any]], n_species: int) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS.split())
    table = table.astype(dict.fromkeys(["n_species", "n_discrete", "independent_changes"], "Int64"))
    problems = table.loc[table["problem"] != "", "problem"]
    if len(problems) == len(table):
        raise InputError(f"No pair could be tested. {problems.iloc[0]}")
    if len(problems):
        note(f"Could not test {len(problems):,} of {len(table):,} pairs. {listed(problems.unique(), 3)}")
    if fewer := int((table["n_species"] < n_species).sum()):
        note(f"{fewer:,} pairs lack values for some species, and use the rest: see n_species.")
    table["qvalue"] = false_discovery(table["pvalue"])
    return table.set_index(["response", "predictor"]).sort_values("pvalue", kind="stable")
