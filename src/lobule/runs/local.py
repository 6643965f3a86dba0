"""Jobs on this machine's cores."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from itertools import islice

from lobule.progress import Progress
from lobule.runs.messages import Job, Outcome, Plan
from lobule.runs.worker import Worker

# Takes jobs, and gives their outcomes as they finish.
Crew = Callable[[Iterable[Job]], Generator[Outcome, None, None]]

WORKER_BYTES = 1.5 * 2**30


def share_out(slides: int, workers: int | None) -> tuple[int, int | None]:
    """How many workers to start, and the threads of each; a lone worker has every core."""
    if slides <= 1 or workers == 1:
        return 1, None
    import joblib
    import psutil

    cores = joblib.cpu_count()  # heeds the limits of a container or a SLURM job
    fitting = max(1, int(psutil.virtual_memory().available / WORKER_BYTES))
    workers = min(slides, workers or min(cores, fitting))
    return workers, max(1, cores // workers)


@contextmanager
def local_crew(
    plan: Plan, slides: int, workers: int | None, progress: Progress, may_fork: bool
) -> Iterator[Crew]:
    """The processes start at once, and load the model while the output folder is prepared."""
    count, threads = share_out(slides, workers)
    with ThreadPoolExecutor(count) as supervisors, ExitStack() as stack:
        team = []
        for _ in range(count):
            team.append(Worker(plan, threads, fork=may_fork and count == 1))
            stack.callback(team[-1].close)
        running: dict[Future[Outcome], Worker] = {}

        def assign(idle: list[Worker], jobs: Iterator[Job]) -> None:
            for worker, job in zip(idle, islice(jobs, len(idle)), strict=False):
                running[supervisors.submit(worker.run, job, progress)] = worker

        def crew(jobs: Iterable[Job]) -> Generator[Outcome, None, None]:
            jobs = iter(jobs)
            try:
                assign(team, jobs)
                while running:
                    # Without a timeout, Windows would not hear Ctrl-C.
                    finished, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
                    for future in finished:
                        outcome = future.result()
                        assign([running.pop(future)], jobs)
                        yield outcome
            finally:
                stack.close()  # before the staging folder is cleared

        yield crew


@contextmanager
def own_process(plan: Plan, progress: Progress) -> Iterator[Crew]:
    """No worker to wait for, and so no protection from a reader that crashes or hangs."""
    from lobule.model import load_model
    from lobule.runs.work import work

    model = load_model(plan.model)
    yield lambda jobs: (work(job, plan, model, progress) for job in jobs)
