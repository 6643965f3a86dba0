"""Starting a worker process, talking to it, and ending it."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

from lobule.runs.serving import serve

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Process:
    """Not `multiprocessing`: that runs a user's script again in each worker it starts."""

    def __init__(self, threads: int | None, fork: bool) -> None:
        self._child = _Fork() if fork and sys.platform == "linux" else _spawn(threads)
        self._replies: queue.SimpleQueue[object] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, message: object) -> None:
        assert self._child.stdin is not None
        with suppress(OSError, ValueError):  # it has ended, which `receive` tells
            self._child.stdin.write(pickle.dumps(message))
            self._child.stdin.flush()

    def receive(self, patience: float) -> object:
        """The next message, or None once the process has ended. Raises TimeoutError."""
        # In short waits, so that the time for which a run is suspended does not count.
        while patience > 0:
            with suppress(queue.Empty):
                return self._replies.get(timeout=min(patience, 1))
            patience -= 1
        raise TimeoutError

    def end(self) -> str:
        """Kill the process if it still runs, and say how it ended."""
        assert self._child.stdin is not None
        self._child.kill()
        with suppress(OSError):
            self._child.stdin.close()
        try:
            code = self._child.wait(5)
        except subprocess.TimeoutExpired:  # stuck in the kernel, on a dead network share
            return "stuck"
        return (signal.strsignal(-code) or f"signal {-code}") if code < 0 else f"exit code {code}"

    def _listen(self) -> None:
        assert self._child.stdout is not None
        try:
            with self._child.stdout as replies, suppress(EOFError, OSError, pickle.PickleError):
                while True:
                    self._replies.put(pickle.load(replies))
        finally:
            self._replies.put(None)


def _spawn(threads: int | None) -> "subprocess.Popen[bytes]":
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    if threads:
        environment |= dict.fromkeys(_THREAD_LIMITS, str(threads))
    return subprocess.Popen(
        [sys.executable, "-P", "-c", "from lobule.runs.serving import main; main()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        # A group of its own: Ctrl-C is for the run, which then ends its workers.
        process_group=None if sys.platform == "win32" else 0,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


class _Fork:
    """As much of Popen as is needed, for a child that keeps the libraries already imported."""

    def __init__(self) -> None:
        (requests, to_child), (from_child, replies) = os.pipe(), os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.close(to_child)
                os.close(from_child)
                # The progress bar's streams have locks, whose holder was not copied.
                sys.stdout = sys.stderr = os.fdopen(os.dup(2), "w", encoding="utf-8")
                serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))
            finally:
                os._exit(1)
        os.close(requests)
        os.close(replies)
        self.stdin: IO[bytes] = os.fdopen(to_child, "wb")
        self.stdout: IO[bytes] = os.fdopen(from_child, "rb")
        self._code = 0
        self._reaper = threading.Thread(target=self._reap, daemon=True)
        self._reaper.start()

    def kill(self) -> None:
        if self._reaper.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def wait(self, timeout: float) -> int:
        self._reaper.join(timeout)
        if self._reaper.is_alive():
            raise subprocess.TimeoutExpired("worker", timeout)
        return self._code

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            self._code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
