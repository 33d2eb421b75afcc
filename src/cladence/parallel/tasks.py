"""Many independent tasks, in parallel, with progress, and resumably."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any, Literal, TypeVar

from cladence.base.errors import InputError
from cladence.parallel.checkpoint import Checkpoint, open_journal
from cladence.parallel.cluster import active_client, on_cluster, use_cluster
from cladence.parallel.local import on_cores
from cladence.parallel.progress import showing_progress

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Prefer = Literal["threads", "processes"]

_in_task = ContextVar("in_task", default=False)
_default_label: ContextVar[str | None] = ContextVar("default_label", default=None)
_offer: ContextVar[Callable[[], Checkpoint | None] | None] = ContextVar("offer", default=None)


def run_tasks(function: Callable[[Task], Outcome], tasks: Iterable[Task], **options: Any) -> list[Outcome]:
    """`function(task)` for each task, in order; the options are those of `stream_tasks`."""
    return list(stream_tasks(function, tasks, **options))


def stream_tasks(
    function: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    *,
    total: int | None = None,
    done_before: int = 0,
    workers: int | None = None,
    prefer: Prefer = "threads",
    batch: int = 1,
    progress: str | None = None,
    checkpoint: Checkpoint | None = None,
) -> Generator[Outcome, None, None]:
    """Yield `function(task)` for each task, in order, holding only the tasks and outcomes under way.

    A task must carry its own seed, so that outcomes do not depend on the number of workers (by
    default one per core, or the active cluster's). Threads suit work that stays inside kernels. A
    worker takes `batch` tasks at a time. `progress` labels the progress of a long run on standard
    error, and counts any tasks `done_before` these. With a `checkpoint`, outcomes must be plain JSON data.
    """
    require_workers(workers)
    total = len(tasks) if total is None and isinstance(tasks, Sized) else total
    label = None if _in_task.get() else progress or _default_label.get()
    with (
        open_journal(checkpoint) as journal,
        showing_progress(label, total, done_before, len(journal.earlier)) as advance,
    ):
        undone = ((number, task) for number, task in enumerate(tasks) if number not in journal.earlier)
        batches = iter(lambda: list(islice(undone, batch)), [])
        waiting: dict[int, Outcome] = {}
        number = 0
        with closing(_as_finished(partial(_run_batch, function), batches, workers, prefer)) as finished:
            while True:
                while number in waiting or number in journal.earlier:
                    yield waiting.pop(number) if number in waiting else journal.recall(number)
                    number += 1
                if (outcomes := next(finished, None)) is None:
                    return
                journal.keep(outcomes)
                waiting |= outcomes
                advance(len(outcomes))


@contextmanager
def running(
    workers: int | None,
    scheduler: str | None,
    label: str,
    offer: Callable[[], Checkpoint | None] | None = None,
) -> Iterator[None]:
    """Say where the replicated work within the block runs, and show the progress of any that is long.

    `offer` makes the checkpoint for a step that asks for one with `offered_checkpoint`.
    """
    require_workers(workers)
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both: a cluster has its own workers.")
    with ExitStack() as stack:
        stack.callback(_default_label.reset, _default_label.set(label))
        stack.callback(_offer.reset, _offer.set(offer))
        if scheduler is not None:
            stack.enter_context(use_cluster(scheduler))
        if workers is not None:
            import joblib

            stack.enter_context(joblib.parallel_config(n_jobs=workers))
        yield


def percent_shown(label: str) -> AbstractContextManager[Callable[[int], None]]:
    """Progress through one long job, in hundredths, unless it is itself one of many tasks."""
    return showing_progress(None if _in_task.get() else label, 100, 0, 0)


def offered_checkpoint(method: str = "regression") -> Checkpoint | None:
    """The running command's checkpoint, for its one long step, of `method`; None outside a command."""
    offer = _offer.get()
    checkpoint = offer and offer()
    return checkpoint and checkpoint.made_by("reading", method)


def require_workers(workers: int | None) -> None:
    if workers is not None and (not isinstance(workers, Integral) or workers < 1):
        raise InputError(f"workers must be a whole number, 1 or more, not {workers!r}.")


def workers_are_chosen(workers: int | None) -> bool:
    """Whether the user has said where to run, by a number of workers or by a cluster."""
    return workers is not None or active_client() is not None


def _as_finished(
    function: Callable[[Any], Any], batches: Iterator[Any], workers: int | None, prefer: Prefer
) -> Generator[Any, None, None]:
    # A task's own replicates stay on its worker, since the other workers are busy.
    if workers == 1 or _in_task.get():
        yield from map(function, batches)
    elif (client := active_client()) is not None:
        yield from on_cluster(client, function, batches)
    else:
        yield from on_cores(function, batches, workers, prefer)


def _run_batch(function: Callable[[Task], Outcome], batch: list[tuple[int, Task]]) -> dict[int, Outcome]:
    token = _in_task.set(True)
    try:
        return {number: function(task) for number, task in batch}
    finally:
        _in_task.reset(token)
