"""Running an analysis on every tree and trait."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from cladence.base.errors import InputError, listed, note
from cladence.base.notes import collecting_notes
from cladence.data.matching import Matching
from cladence.inference.findings import Estimate
from cladence.inference.result import Result
from cladence.parallel import Checkpoint, stream_tasks
from cladence.parallel.tasks import require_workers, workers_are_chosen
from cladence.pooling.pool import Pool
from cladence.pooling.record import NotPoolable, Record, Wording
from cladence.pooling.result import Pooled
from cladence.pooling.source import Drawn, TreeSample
from cladence.pooling.wording import failures as describe_failures
from cladence.tree import Tree

# Worker processes take a second or two to start, so less work than this is done sooner without them.
WORTH_PROCESSES_SECONDS = 4.0
TOO_LONG_TO_REPEAT_SECONDS = 5.0
BATCH_SECONDS, BATCHES_AT_LEAST, LARGEST_BATCH = 0.2, 50, 100
MOST_NOTES = 10

Analyse = Callable[[Tree, Any], Result]


class Task(NamedTuple):
    """A task carries its own trait, so that a table of thousands is not sent with each."""

    drawn: Drawn
    trait: pd.Series | None


@dataclass(frozen=True)
class Job:
    """What a worker does with a task. What is `usual` is as in the first analysis, and is not sent back."""

    analyse: Analyse
    summary_tree: Tree | None
    usual_drops: dict[str, list[str]] | None = None
    usual_wordings: dict[str, Wording] = field(default_factory=dict)
    usual_kind: str = ""

    def __call__(self, task: Task) -> dict[str, Any]:
        return vars(self.attempt(task)[0])

    def attempt(self, task: Task) -> tuple[Record, Result | None, Tree | None]:
        """The record and, unless the analysis failed, its result and the summary tree."""
        record = Record(task.drawn.number, "" if task.trait is None else str(task.trait.name))
        try:
            with collecting_notes() as notes:
                tree = task.drawn.tree()
                result, summary_tree = self.analyse(tree, task.trait), self.summary_tree or tree
                record.fill(result, summary_tree)
        except (NotPoolable, MemoryError, ImportError):
            raise
        except Exception as error:
            problem = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            return Record(record.tree, record.trait, problem), None, None
        if task.trait is not None and result.matching is not None:
            record.keep(record.trait, Estimate("n_species", "Species", result.matching.tree.n_tips))
        drops, said = _drops(result.matching), _drop_notes(result.matching)
        record.dropped = None if drops == self.usual_drops else drops
        record.notes += [sentence for sentence in notes if sentence not in said]
        usual, kind = self.usual_wordings, type(result).__name__
        record.wordings = {name: words for name, words in record.wordings.items() if words != usual.get(name)}
        if self.usual_kind not in ("", kind):
            record.methods = kind, result.methods(), result.references()
        return record, result, summary_tree


def _drops(matching: Matching | None) -> dict[str, list[str]]:
    return {reason: sorted(names) for reason, names in matching.dropped.items()} if matching else {}


def _drop_notes(matching: Matching | None) -> list[str]:
    return matching.notes()[: len(matching.dropped)] if matching else []


def run_study(
    analyse: Analyse,
    sample: TreeSample,
    traits: pd.DataFrame | None = None,
    *,
    summary_tree: Tree | None = None,
    workers: int | None = None,
    progress: bool = False,
    checkpoint: Checkpoint | None = None,
) -> Pooled:
    """Pool `analyse(tree, trait)` over the trees and the columns of `traits`, or with None."""
    require_workers(workers)
    columns = [None] if traits is None else [column for _, column in traits.items()]
    tasks = (Task(drawn, column) for drawn in sample for column in columns)
    opening: list[Record] = []
    task, first, job, seconds = _first_success(Job(analyse, summary_tree), tasks, opening)
    assert job.summary_tree is not None
    pool = Pool(job.summary_tree, first.level)
    for record in opening:
        pool.add(record)
    total = None if sample.n_kept is None else sample.n_kept * len(columns) - len(opening)
    if total != 0 and seconds < TOO_LONG_TO_REPEAT_SECONDS:
        # The first time included loading the compiled code.
        seconds = _timed(job, task)[1]
    if total is not None and total * seconds < WORTH_PROCESSES_SECONDS and not workers_are_chosen(workers):
        workers = 1
    label = "Trees" if traits is None else "Traits" if sample.n_kept == 1 else "Trees × traits"
    outcomes = stream_tasks(
        job, tasks, total=total, done_before=len(opening), workers=workers, prefer="processes",
        batch=_batch_size(total, seconds, workers), progress=label if progress else None,
        checkpoint=checkpoint and checkpoint.made_by("reading", "record", _package(first)),
    )  # fmt: skip
    with closing(outcomes):
        for outcome in outcomes:
            pool.add(Record(**outcome))
    return _pooled(pool, first, sample, None if summary_tree else task.drawn.number)


def _first_success(job: Job, tasks: Iterator[Task], records: list[Record]) -> tuple[Task, Result, Job, float]:
    """Work here until an analysis succeeds. It describes the method, and compiles it before workers start."""
    for task in tasks:
        (record, result, summary_tree), seconds = _timed(job, task)
        records.append(record)
        if result is not None:
            usual_drops, record.dropped = record.dropped, None
            job = Job(job.analyse, summary_tree, usual_drops, record.wordings, type(result).__name__)
            return task, result, job, seconds
    if not records:
        raise InputError("There is no tree or no trait to analyse.")
    where = ", ".join(filter(None, [f"tree {records[0].tree:,}", records[0].trait]))
    raise InputError(f"All {len(records):,} analyses failed. The first ({where}): {records[0].problem}")


def _batch_size(total: int | None, seconds: float, workers: int | None) -> int:
    """Enough tasks to be worth sending, and few enough to share out evenly and to hold at once."""
    if workers == 1:
        return 1
    even = LARGEST_BATCH if total is None else total // BATCHES_AT_LEAST
    return max(min(int(BATCH_SECONDS / max(seconds, 1e-4)), even, LARGEST_BATCH), 1)


def _timed(job: Job, task: Task) -> tuple[tuple[Record, Result | None, Tree | None], float]:
    start = time.process_time()
    return job.attempt(task), time.process_time() - start


def _package(result: Result) -> str:
    return type(result).__module__.removeprefix("cladence.").partition(".")[0]


def _pooled(pool: Pool, first: Result, sample: TreeSample, summary_number: int | None) -> Pooled:
    failures = pd.DataFrame(pool.failures, columns=["tree", "trait", "problem"])
    same_species = pool.dropped_as_first == pool.successes
    result = Pooled(
        matching=first.matching if same_species else None,
        first=first,
        headlines=pool.headlines,
        wordings=pool.wordings,
        other_methods=list(pool.other_methods.values()),
        leading_columns=pool.leading_columns(),
        prefaces=pool.prefaces,
        constant_caveats=[each for each in first.caveats() if pool.notes[each] == pool.successes.total()],
        level=pool.level,
        n_trees=len(pool.trees),
        n_given=sample.size,
        burnin=sample.skipped,
        thin=sample.thin,
        summary_tree=pool.summary_tree,
        summary_number=summary_number,
        coefficients=_without_blank_trait(pool.coefficients()),
        statistics=_without_blank_trait(pool.statistics()),
        choices=_without_blank_trait(pool.choices()),
        clades=pool.clades(),
        per_tree=pool.per_tree() if len(pool.trees) > 1 else None,
        failures=failures,
        notes=pd.DataFrame(pool.notes.most_common(), columns=["note", "n_analyses"]),
        dropped=_dropped_table(pool, first.matching),
    )
    _report(result, pool.successes.total())
    return result


def _without_blank_trait(table: pd.DataFrame) -> pd.DataFrame:
    return table if any(table.index.unique("trait")) else table.droplevel("trait")


def _dropped_table(pool: Pool, first: Matching | None) -> pd.DataFrame:
    counts = pool.dropped.copy()
    for reason, names in _drops(first).items():
        for trait, count in pool.dropped_as_first.items():
            counts.update({(trait, name, reason): count for name in names if count})
    rows = [(*key, count) for key, count in counts.items()]
    return pd.DataFrame(rows, columns=["trait", "species", "reason", "n_trees"])


def _report(result: Pooled, n_analyses: int) -> None:
    for sentence in _drop_notes(result.matching):
        note(sentence)
    if result.matching is None:
        names = result.dropped["species"].unique()
        left_out = f" Left out of some: {listed(names)}; the table of dropped species has them all."
        note("The analyses did not all use the same species." + (left_out if len(names) else ""))
    notes = result.notes[~result.notes["note"].isin(result.caveats())]
    for sentence, count in notes.head(MOST_NOTES).itertuples(index=False):
        note(sentence if count == n_analyses else f"In {count:,} of {n_analyses:,} analyses: {sentence}")
    if len(notes) > MOST_NOTES:
        note(f"There are {len(notes) - MOST_NOTES:,} more notes in the table of notes.")
    if len(result.failures):
        note(describe_failures(result))
