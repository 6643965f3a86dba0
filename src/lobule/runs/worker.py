"""Slides are read in a process of their own, so that a crash or a hang costs only one slide."""

import threading

from lobule.errors import LobuleError
from lobule.progress import Progress, silent
from lobule.runs.messages import Job, Outcome, Plan
from lobule.runs.process import Process
from lobule.runs.serving import Patience, Step

START_PATIENCE_S = 600.0  # to import and load the model, perhaps from a busy file server


class _CrashError(Exception):
    def __init__(self, how: str, started: bool) -> None:
        self.how, self.started = how, started


class Worker:
    """Does one job at a time, and replaces its process when that is lost."""

    def __init__(self, plan: Plan, threads: int | None, fork: bool = False) -> None:
        self.plan = plan
        self._threads = threads
        self._lock = threading.Lock()
        self._closed = False
        self._process: Process | None = self._start(fork)

    def run(self, job: Job, progress: Progress = silent) -> Outcome:
        """Raises LobuleError for what would fail every slide, such as a bad model."""
        try:
            try:
                return self._attempt(job, progress)
            except _CrashError:  # perhaps killed from outside, through no fault of the slide
                return self._attempt(job, progress)
        except _CrashError as crash:
            if not crash.started:
                raise LobuleError(
                    f"A worker ended twice while it loaded the model ({crash.how}). "
                    "Check the free memory and the model's folder."
                ) from None
            reason = (
                f"The reader crashed on this file twice ({crash.how}). The file may be damaged "
                "or the memory short: export the slide again, or use fewer --workers."
            )
        except TimeoutError as silence:
            reason = (
                f"The reader hung on this file for {silence} s and was stopped. Check the file "
                "and the disk that it is on, or allow more time with --timeout."
            )
        return Outcome(job.undiagnosed("failed", reason, job.settings(self.plan)))

    def close(self) -> None:
        """End the process at once. May be called while another thread is in `run`."""
        with self._lock:
            self._closed = True
        self._end()

    def _start(self, fork: bool = False) -> Process:
        process = Process(self._threads, fork)
        process.send((self.plan, self._threads))
        return process

    def _end(self) -> str:
        with self._lock:
            process, self._process = self._process, None
        return process.end() if process else "stopped"

    def _attempt(self, job: Job, progress: Progress) -> Outcome:
        with self._lock:
            if self._closed:
                raise LobuleError("The run was stopped.")
            process = self._process = self._process or self._start()
        process.send(job)
        patience = None
        while True:
            try:
                message = process.receive(patience or START_PATIENCE_S)
            except TimeoutError:
                self._end()
                raise TimeoutError(f"{patience or START_PATIENCE_S:.0f}") from None
            match message:
                case Outcome():
                    return message
                case Patience():
                    patience = message.seconds
                case Step():
                    progress(*message)
                case LobuleError():
                    self._end()
                    raise message
                case _:
                    raise _CrashError(self._end(), started=patience is not None)
