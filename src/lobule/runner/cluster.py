"""Dask's workers, each thread of which supervises a process as a local run does."""

import logging
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from lobule.errors import LobuleError, SetupError
from lobule.runner.worker import Fault, OnSlide, Task, run_in_worker, stop_workers

_dask_log = logging.getLogger("distributed.client")


class Cluster:
    """`scheduler` is an address, or a cluster object such as dask-jobqueue's."""

    def __init__(self, scheduler: Any) -> None:
        try:
            import distributed
        except ImportError:
            raise LobuleError(
                "Running on a scheduler needs Dask. In Lobule's folder: pip install '.[cluster]'"
            ) from None
        try:
            self._client = distributed.Client(scheduler, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise LobuleError(
                f"No Dask scheduler answers at {scheduler} ({error}). "
                "Check the address, which looks like tcp://host:8786."
            ) from error
        _dask_log.addFilter(_has_no_traceback)

    def close(self) -> None:
        self._client.close()
        _dask_log.removeFilter(_has_no_traceback)

    @contextmanager
    def running(self, task: Task) -> Iterator[Callable[[OnSlide], Future[Any]]]:
        executor, ours = self._client.get_executor(pure=False), version("lobule")
        try:
            yield lambda item: executor.submit(_on_dask_worker, task, item, ours)
        finally:
            with suppress(Exception):  # only frees the workers, and the cluster may be gone
                executor.shutdown(wait=False)
                self._client.run(
                    stop_workers, task.run, idle_too=True, callback_timeout=10, on_error="ignore"
                )


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """A client that is closed while it tries to reconnect logs one, beside our own error."""
    return not record.exc_info


def value_of(future: Future[Any]) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return Fault(
            "failed",
            "Several cluster workers died while they held this slide. "
            "Give them more memory or time, and run the same command again.",
        )
    except LobuleError:
        raise
    except Exception as error:
        raise SetupError(
            f"The cluster stopped working ({type(error).__name__}: {error}). Finished results are "
            "safe. Check the scheduler and that each worker has Lobule, then run again to resume."
        ) from error


def _on_dask_worker(task: Task, item: OnSlide, expected: str) -> Any:
    if version("lobule") != expected:
        raise SetupError(
            f"A cluster worker has Lobule {version('lobule')} and this machine {expected}. "
            "Install the same version on both."
        )
    # A daemon may start no process, lest that outlive it. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    return run_in_worker(task, item)
