"""A function of a slide, run over many: in this process, on this machine's cores or on Dask."""

import math
import queue
import signal
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any, TypedDict, TypeVar, Unpack

from lobule.errors import LobuleError
from lobule.progress import Progress, silent
from lobule.runner import cluster, worker
from lobule.runner.resources import share_out
from lobule.runner.worker import Fault, OnSlide, Task, attempt, worker_threads

__all__ = ["Fault", "Item", "Pool", "RunOptions", "map_slides", "worker_threads"]

Item = TypeVar("Item", bound=OnSlide)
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
        function: Callable[[Item, Progress], Value],
        items: Sequence[Item],
        prepare: Callable[[], object] | None = None,
    ) -> Generator[tuple[Item, Value | Fault], None, None]:
        """Yield each slide as it finishes. Closing the generator stops the workers at once."""
        if self._workers == 0 and not self._cluster:
            for item in items:
                if prepare:
                    prepare()
                yield item, attempt(function, item, self._steps)
            return
        count, threads = (1, 1) if self._cluster else share_out(len(items), self._workers)
        task = Task(function, prepare, self._timeout, threads, uuid.uuid4().hex)
        if self._cluster:
            with self._cluster.running(task) as submit:
                for item, future in _as_completed(submit, items, CLUSTER_WINDOW):
                    yield item, cluster.value_of(future)
        else:
            with self._running_locally(task, count) as submit:
                for item, future in _as_completed(submit, items, 2 * count):
                    yield item, future.result()

    @contextmanager
    def _running_locally(
        self, task: Task, count: int
    ) -> Iterator[Callable[[OnSlide], Future[Any]]]:
        with ThreadPoolExecutor(count, initializer=_block_terminal_signals) as supervisors:
            try:
                yield lambda item: supervisors.submit(worker.run_in_worker, task, item, self._steps)
            finally:
                worker.stop_workers(task.run)


def map_slides(
    function: Callable[[Item, Progress], Value],
    items: Sequence[Item],
    activity: str,
    **options: Unpack[RunOptions],
) -> Generator[tuple[Item, Value | Fault], None, None]:
    """Yield each item with the function's value for it, or with a Fault, as the slides finish.

    The function is pickled for each slide, so it must hold nothing large. A worker may have
    another working folder, so paths must be absolute. The function calls its `progress` to show
    that it has not hung. Raises LobuleError for what would fail every slide.
    """
    with closing(Pool(len(items), **options)) as pool, closing(pool.map(function, items)) as values:
        pool.progress(activity, 0, len(items))
        for done, value in enumerate(values, start=1):
            pool.progress(activity, done, len(items))
            yield value


def _block_terminal_signals() -> None:
    """The processes that this thread starts inherit that. The run hears them, and ends those."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})


def _as_completed(
    submit: Callable[[Item], Future[Any]], items: Iterable[Item], window: int
) -> Iterator[tuple[Item, Future[Any]]]:
    """Only `window` slides are in hand at a time, so that memory does not grow with the cohort."""
    waiting = iter(items)
    running: dict[Future[Any], Item] = {}
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
    while True:
        for item in islice(waiting, window - len(running)):
            future = submit(item)
            running[future] = item
            future.add_done_callback(finished.put)
        if not running:
            return
        with suppress(queue.Empty):
            future = finished.get(timeout=1)  # without one, Windows would not hear Ctrl-C
            yield running.pop(future), future
