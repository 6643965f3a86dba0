"""Many small fits, spread over the cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from lobule.progress import Progress

Result = TypeVar("Result")


def in_parallel(
    fits: Sequence[Callable[[], Result]], task: str, jobs: int | None, progress: Progress
) -> list[Result]:
    """The results in order. `jobs` is the number of processes; None is one for each core."""
    results: list[Result] = []
    progress(task, 0, len(fits))
    # The matrices are so small that threads within a fit only wait for each other.
    with threadpool_limits(1):
        for result in Parallel(jobs or -1, return_as="generator")(delayed(fit)() for fit in fits):
            results.append(result)
            progress(task, len(results), len(fits))
    return results
