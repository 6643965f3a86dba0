"""The same jobs on Dask's workers, each of which supervises a process as a local run does."""

import logging
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from lobule.errors import LobuleError
from lobule.runs.local import Crew
from lobule.runs.messages import Job, Outcome, Plan
from lobule.runs.worker import Worker

# Jobs known to the scheduler at a time: enough to keep a large cluster busy, or to make one grow.
WINDOW = 2048

# On a Dask worker: the process of each of its threads, kept between jobs with its model loaded.
_workers: dict[int, Worker] = {}


@contextmanager
def cluster_crew(plan: Plan, scheduler: Any) -> Iterator[Crew]:
    """`scheduler` is an address, or a cluster object such as dask-jobqueue's."""
    try:
        import distributed
    except ImportError:
        raise LobuleError(
            "Running on a scheduler needs Dask. In Lobule's folder: pip install '.[cluster]'"
        ) from None
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise LobuleError(
            f"No Dask scheduler answers at {scheduler} ({error}). "
            "Check the address, which looks like tcp://host:8786."
        ) from error

    def crew(jobs: Iterable[Job]) -> Generator[Outcome, None, None]:
        jobs = iter(jobs)
        running: dict[distributed.Future[Outcome], Job] = {}
        finishing = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for job in islice(jobs, count):
                future = client.submit(_diagnose, job, plan, pure=False)
                running[future] = job
                finishing.add(future)

        try:
            submit(WINDOW)
            for future in finishing:
                yield _outcome_of(future, running.pop(future), plan)
                future.release()
                submit(1)
        finally:
            with suppress(Exception):  # only frees the workers, and the cluster may be gone
                client.cancel(list(running))
                client.run(_dismiss, plan, callback_timeout=10, on_error="ignore")

    with _without_dask_tracebacks(), client:
        yield crew


@contextmanager
def _without_dask_tracebacks() -> Iterator[None]:
    """A client that is closed while it tries to reconnect logs one, beside our own error."""

    def plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(plain)
    try:
        yield
    finally:
        logger.removeFilter(plain)


def _outcome_of(future: Any, job: Job, plan: Plan) -> Outcome:
    from distributed import KilledWorker

    try:
        outcome: Outcome = future.result()
    except KilledWorker:
        reason = (
            "Several cluster workers died while they held this slide. "
            "Give them more memory or time, and run the same command again."
        )
        return Outcome(job.undiagnosed("failed", reason, job.settings(plan)))
    except LobuleError:
        raise
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise LobuleError(
            f"The cluster stopped working ({type(error).__name__}: {error}). Finished results are "
            "safe. Check the scheduler and that each worker has Lobule, then run again to resume."
        ) from error
    return outcome


def _diagnose(job: Job, plan: Plan) -> Outcome:
    from importlib.metadata import version

    if version("lobule") != plan.version:
        raise LobuleError(
            f"A cluster worker has Lobule {version('lobule')} and this machine {plan.version}. "
            "Install the same version on both."
        )
    thread = threading.get_ident()
    if thread in _workers and _workers[thread].plan != plan:
        _workers.pop(thread).close()
    if thread not in _workers:
        _workers[thread] = Worker(plan, threads=1)
    return _workers[thread].run(job)


def _dismiss(plan: Plan) -> None:
    for thread, worker in list(_workers.items()):
        if worker.plan == plan:
            _workers.pop(thread, worker).close()
