"""A function of a slide, run over many: in this process, on this machine's cores or on Dask."""

import math
import queue
import signal
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from lobule.errors import LobuleError
from lobule.progress import Progress, silent
from lobule.runner import cluster, worker
from lobule.runner.resources import share_out
from lobule.runner.worker import Fault, Task, attempt, worker_threads

if TYPE_CHECKING:
    from lobule.cohorts import CohortRow

__all__ = ["Fault", "Pool", "RunOptions", "map_slides", "worker_threads"]

Value = TypeVar("Value")
# Slides known to a scheduler at a time: enough to keep a large cluster busy, or to make one grow.
CLUSTER_WINDOW = 2048


class RunOptions(TypedDict, total=False):
    """The keywords of every function that works through slides."""

    workers: int | None  # slides at once: by default as cores and memory allow; 0 in this process
    scheduler: Any  # a Dask address or cluster, to use its workers instead
    timeout: float | None  # seconds without progress after which a slide fails
    progress: Progress
    may_fork: bool  # spares a lone slide a worker's start; only before any library's threads


class Pool:
    """Where a number of slides will be read. Raises LobuleError for a bad option or scheduler."""

    def __init__(self, slides: int, **options: Unpack[RunOptions]) -> None:
        if unknown := options.keys() - RunOptions.__annotations__.keys():
            raise TypeError(f"There is no option {min(unknown)!r}.")
        self._workers, self._timeout = options.get("workers"), options.get("timeout")
        if self._workers is not None and self._workers < 0:
            raise LobuleError(f"The number of workers cannot be {self._workers}. Give 1 or more.")
        if self._timeout is not None and not 0 < self._timeout < math.inf:
            raise LobuleError(f"The timeout cannot be {self._timeout:g}. Give seconds, above 0.")
        # A lone slide shows its own steps; many show only their count.
        progress = options.get("progress", silent)
        self.progress: Progress = silent if slides == 1 else progress
        self._steps: Progress = progress if slides == 1 else silent
        scheduler = options.get("scheduler")
        self._cluster = None if scheduler is None else cluster.Cluster(scheduler)
        if options.get("may_fork") and slides == 1 and self._workers != 0 and not self._cluster:
            worker.fork_worker()

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()

    def map(
        self,
        function: "Callable[[CohortRow, Progress], Value]",
        rows: "Sequence[CohortRow]",
        prepare: Callable[[], object] | None = None,
    ) -> "Generator[tuple[CohortRow, Value | Fault], None, None]":
        """Yield each slide as it finishes. Closing the generator stops the workers at once."""
        if self._workers == 0 and not self._cluster:
            for row in rows:
                if prepare:
                    prepare()
                yield row, attempt(function, row, self._steps)
            return
        count, threads = (1, 1) if self._cluster else share_out(len(rows), self._workers)
        task = Task(function, prepare, self._timeout, threads, uuid.uuid4().hex)
        if self._cluster:
            with self._cluster.running(task) as submit:
                for row, future in _as_completed(submit, rows, CLUSTER_WINDOW):
                    yield row, cluster.value_of(future)
        else:
            with self._running_locally(task, count) as submit:
                for row, future in _as_completed(submit, rows, 2 * count):
                    yield row, future.result()

    @contextmanager
    def _running_locally(
        self, task: Task, count: int
    ) -> "Iterator[Callable[[CohortRow], Future[Any]]]":
        with ThreadPoolExecutor(count, initializer=_block_terminal_signals) as supervisors:
            try:
                yield lambda row: supervisors.submit(worker.run_in_worker, task, row, self._steps)
            finally:
                worker.stop_workers(task.run)


def map_slides(
    function: "Callable[[CohortRow, Progress], Value]",
    rows: "Sequence[CohortRow]",
    activity: str,
    **options: Unpack[RunOptions],
) -> "Generator[tuple[CohortRow, Value | Fault], None, None]":
    """Yield each row with the function's value for it, or with a Fault, as the slides finish.

    The function is pickled for each slide, so it must hold nothing large, and no relative path.
    It calls its `progress` to show that it has not hung. Raises LobuleError for what would fail
    every slide.
    """
    with closing(Pool(len(rows), **options)) as pool, closing(pool.map(function, rows)) as values:
        pool.progress(activity, 0, len(rows))
        for done, value in enumerate(values, start=1):
            pool.progress(activity, done, len(rows))
            yield value


def with_absolute_paths(row: "CohortRow") -> "CohortRow":
    """A worker may have another working folder."""
    if row.slide.is_absolute() and (not row.annotations or row.annotations.is_absolute()):
        return row
    annotations = row.annotations and row.annotations.absolute()
    return replace(row, slide=row.slide.absolute(), annotations=annotations)


def _block_terminal_signals() -> None:
    """The processes that this thread starts inherit that. The run hears them, and ends those."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})


def _as_completed(
    submit: "Callable[[CohortRow], Future[Any]]", rows: "Iterable[CohortRow]", window: int
) -> "Iterator[tuple[CohortRow, Future[Any]]]":
    """Only `window` slides are in hand at a time, so that memory does not grow with the cohort."""
    waiting = iter(rows)
    running: dict[Future[Any], CohortRow] = {}
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    while True:
        for row in islice(waiting, window - len(running)):
            future = submit(with_absolute_paths(row))
            running[future] = row
            future.add_done_callback(finished.put)
        if not running:
            return
        with suppress(queue.Empty):
            future = finished.get(timeout=1)  # without one, Windows would not hear Ctrl-C
            yield running.pop(future), future
