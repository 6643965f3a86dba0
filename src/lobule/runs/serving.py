"""The inside of a worker process: load the model once, then do the jobs that arrive."""

import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NamedTuple, NoReturn

from lobule.errors import LobuleError
from lobule.runs.messages import Job, Plan

# Without progress, a slide may take this long: a huge one with no pyramid needs minutes.
PATIENCE_S = 120.0
BYTES_PER_EXTRA_SECOND = 2e6


class Patience(NamedTuple):
    """How long the worker may now stay silent."""

    seconds: float


class Step(NamedTuple):
    task: str
    done: int
    total: int


def main() -> NoReturn:
    """Serve on the standard streams, which are first put out of libraries' reach."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))


def serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    sending = threading.Lock()

    def send(message: object) -> None:
        with sending, suppress(OSError):  # the run is gone, and the listener ends this process
            replies.write(pickle.dumps(message))
            replies.flush()

    try:
        plan, threads = pickle.load(requests)
        jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(requests, jobs), daemon=True).start()
        _do_jobs(plan, threads, jobs, send)
    except LobuleError as error:
        send(error)
    except Exception as error:  # noqa: BLE001 - told to the run, which has the user's attention
        cause = f"A worker could not start ({type(error).__name__}: {error})."
        send(LobuleError(f"{cause} Check the installation and the model's folder."))
    finally:
        sys.stderr.flush()
        os._exit(1)


def _do_jobs(
    plan: Plan,
    threads: int | None,
    jobs: queue.SimpleQueue[Job],
    send: Callable[[object], None],
) -> None:
    import cv2

    from lobule.model import load_model
    from lobule.runs.work import stamp_of, work

    if threads:
        cv2.setNumThreads(threads)
    model = load_model(plan.model, threads)
    while True:
        job = jobs.get()
        send(Patience(plan.timeout or PATIENCE_S))
        if plan.timeout is None:
            size = sum(size for size, _ in stamp_of(job.slide))
            send(Patience(PATIENCE_S + size / BYTES_PER_EXTRA_SECOND))
        send(work(job, plan, model, lambda *step: send(Step(*step))))


def _listen(requests: IO[bytes], jobs: queue.SimpleQueue[Job]) -> NoReturn:
    """The pipe closes when the run ends or is killed, and no worker may outlive it."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)
