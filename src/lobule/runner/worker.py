"""Slides are read in processes of their own, so that a crash or a hang costs only one slide.

Each process has a loky executor to itself: when one of a pool's dies, the whole pool is lost.
"""

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, Protocol

import loky
import psutil

from lobule.errors import LobuleError, RefusalError, SetupError
from lobule.progress import Progress, silent

START_PATIENCE_S = 600.0  # to import and load the model, perhaps from a busy file server
# Without progress, a slide may take this long: a huge one with no pyramid needs minutes.
PATIENCE_S, BYTES_PER_EXTRA_SECOND = 120.0, 2e6
IDLE_S = 20  # then a kept process ends, and gives its memory back
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class OnSlide(Protocol):
    """A cohort's row, or anything else that names a slide by an absolute path."""

    @property
    def slide(self) -> Path: ...


@dataclass(frozen=True)
class Fault:
    """Why a function of a slide gave nothing."""

    status: Literal["refused", "failed"]
    reason: str


@dataclass(frozen=True)
class Task:
    """What is the same for every slide. All of it is pickled for each."""

    function: Callable[[Any, Progress], Any]
    prepare: Callable[[], object] | None  # called first; its time and its errors are no slide's
    timeout: float | None  # seconds without progress; None to go by the slide's size
    threads: int | None
    run: str  # names the workers to stop


def attempt(function: Callable[..., Any], *arguments: object) -> Any:
    """What the function returns, or a Fault for what it raises. Raises only SetupError."""
    try:
        return function(*arguments)
    except SetupError:
        raise
    except Exception as error:  # noqa: BLE001 - one slide must never stop the others
        return Fault("refused" if isinstance(error, RefusalError) else "failed", _explain(error))


def _explain(error: Exception) -> str:
    if isinstance(error, LobuleError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The memory ran out. Close other programs, or run again with fewer --workers."
    if isinstance(error, OSError):
        return f"The file cannot be read ({error.strerror or error}). Check it, and run again."
    detail = " ".join(str(error).split())[:300]
    return (
        f"Lobule met an unexpected error ({type(error).__name__}: {detail}). "
        "Export the slide again, or report this with the file."
    )


class Worker:
    """One process, and a pipe on which it tells of its progress."""

    def __init__(self, threads: int | None, fork: bool = False) -> None:
        self.threads, self.task_run = threads, ""
        self.patience: float | None = None  # for the slide in hand, once it has been started
        # loky replaces a process that was idle or has grown by 300 MB, and no slide is lost.
        warnings.filterwarnings("ignore", "A worker .* while some jobs", module=r"loky\.")
        self._steps, self._sender = multiprocessing.Pipe(duplex=False)
        self._executor = loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=None if fork else IDLE_S,
            context=multiprocessing.get_context("fork") if fork else None,
            initializer=_start,
            initargs=(self._sender, threads, os.getpid()),
            env=dict.fromkeys(_THREAD_LIMITS, str(threads)) if threads else None,
        )
        if fork:
            self._executor.submit(int)  # forks now, while this process has no other threads

    def run(self, task: Task, item: OnSlide, progress: Progress) -> Any:
        """Raises TimeoutError for a hang and loky's BrokenProcessPool for a crash."""
        self.patience, silent_s = None, 0.0
        future = self._executor.submit(_work, task, item)
        future.add_done_callback(lambda _: self._sender.send(None))
        # In short waits, so that the time for which a run is suspended does not count.
        while (left_s := (self.patience or START_PATIENCE_S) - silent_s) > 0:
            silent_s += 1
            if self._steps.poll(min(left_s, 1)):
                message, silent_s = self._steps.recv(), 0
                if message is None:
                    return future.result()
                if isinstance(message, tuple):
                    progress(*message)
                else:
                    self.patience = message
        raise TimeoutError

    def kill(self, wait: bool = True) -> None:
        self._executor.shutdown(wait, kill_workers=True)


# Workers are kept between slides and between runs, with their libraries and models loaded.
_idle: list[Worker] = []
_busy: set[Worker] = set()
_stopped_runs: set[str] = set()
_lock = threading.Lock()


def run_in_worker(task: Task, item: OnSlide, progress: Progress = silent) -> Any:
    """The function's value for the slide, or a Fault. Raises SetupError."""
    for _ in range(2):  # the first may have been killed from outside, through no fault of the slide
        worker, sound = _borrow(task), False
        try:
            value, sound = worker.run(task, item, progress), True
            return value
        except TimeoutError:
            return Fault(
                "failed",
                f"The reader hung on this file for {worker.patience or START_PATIENCE_S:.0f} s "
                "and was stopped. Check the file and the disk that it is on, or allow more time "
                "with --timeout.",
            )
        except loky.BrokenProcessPool as crash:
            exit_code = re.search(r"\{(.+)\}", str(crash))
            how = exit_code[1] if exit_code else "for no known cause"
        finally:
            _give_back(worker, sound)
    if worker.patience is None:
        raise SetupError(
            f"A worker ended twice while it started ({how}). "
            "Check the free memory, the installation and the model's folder."
        )
    return Fault(
        "failed",
        f"The reader crashed on this file twice ({how}). The file may be damaged or the memory "
        "short: export the slide again, or use fewer --workers.",
    )


def fork_worker() -> None:
    """Keep a worker that shares this process's imports. Safe only before any library's threads."""
    if sys.platform == "linux":
        _idle.append(Worker(None, fork=True))


def stop_workers(run: str, idle_too: bool = False) -> None:
    """Kill the workers that are at one run's slides, and let it have no more."""
    with _lock:
        _stopped_runs.add(run)
        doomed = {worker for worker in _busy if worker.task_run == run}
        _busy.difference_update(doomed)
        while idle_too and _idle:
            doomed.add(_idle.pop())
    for worker in doomed:
        worker.kill()


def _borrow(task: Task) -> Worker:
    with _lock:
        if task.run in _stopped_runs:
            raise SetupError("The run was stopped.")
        while _idle and _idle[-1].threads != task.threads:
            _idle.pop().kill()
        worker = _idle.pop() if _idle else Worker(task.threads)
        worker.task_run = task.run
        _busy.add(worker)
    return worker


def _give_back(worker: Worker, sound: bool) -> None:
    with _lock:
        if worker in _busy:
            _busy.remove(worker)
            if sound:
                _idle.append(worker)
            else:
                worker.kill(wait=False)  # it may be stuck in the kernel, on a dead network share


# The rest runs inside the worker's process.
_steps: Connection
_threads: int | None = None


def worker_threads() -> int | None:
    """The threads that a function of a slide may use; None for every core."""
    return _threads


def _start(steps: Connection, threads: int | None, parent: int) -> None:
    global _steps, _threads
    _steps, _threads = steps, threads
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ.setdefault("PYTHONFAULTHANDLER", "")  # loky would print a crash's traceback
    sys.stdout = sys.stderr = sys.__stderr__  # a forked progress bar's streams may be locked
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    if threads:
        import cv2

        cv2.setNumThreads(threads)


def _end_with(parent: int) -> None:
    """No worker may outlive a run that is killed."""
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(0.2)
    os._exit(1)


def _work(task: Task, item: OnSlide) -> Any:
    from lobule.slides import slide_stamp

    if task.prepare and isinstance(fault := attempt(task.prepare), Fault):
        raise SetupError(fault.reason)
    _steps.send(task.timeout or PATIENCE_S)
    if task.timeout is None:
        size = sum(status.st_size for status in slide_stamp(item.slide))
        _steps.send(PATIENCE_S + size / BYTES_PER_EXTRA_SECOND)
    return attempt(task.function, item, lambda *step: _steps.send(step))
