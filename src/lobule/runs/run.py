"""From inputs to results: hand each slide to a worker, and put what comes back in place."""

import math
from collections.abc import Generator, Iterable, Sequence
from contextlib import AbstractContextManager, closing
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict, Unpack

from lobule.cohorts import Case, CohortError, gather_cases
from lobule.cohorts.ids import id_clashes
from lobule.diagnosis.result import Result
from lobule.errors import LobuleError
from lobule.progress import Progress, silent
from lobule.runs.cluster import cluster_crew
from lobule.runs.folder import new_staging, open_output
from lobule.runs.local import Crew, local_crew, own_process
from lobule.runs.messages import Job, Plan


class Options(TypedDict, total=False):
    """The keywords that `stream_diagnoses` explains."""

    model: str | Path | None
    second_opinion: bool
    workers: int | None
    scheduler: Any
    timeout: float | None
    progress: Progress


def diagnose(
    path: str | Path,
    out: str | Path | None = None,
    *,
    mpp: float | None = None,
    model: str | Path | None = None,
    second_opinion: bool = True,
    progress: Progress = silent,
) -> Result:
    """Diagnose one slide in this process, and write its files if `out` is given.

    A bad slide gives a result with the status `failed` or `refused`. LobuleError is raised only
    for a bad argument, model or output folder.
    """
    cases = gather_cases([path], mpp)
    if len(cases) != 1:
        raise LobuleError(f"{path} holds {len(cases)} slides. Use lobule.diagnose_all for it.")
    if out is not None:
        return diagnose_cases(
            cases, out, model=model, second_opinion=second_opinion, workers=0, progress=progress
        )[0]
    from lobule.model import load_model
    from lobule.runs.work import work

    plan = _plan(Path(), model, second_opinion, None)
    return work(_job(cases[0]), plan, load_model(plan.model), progress, write=False).result


def diagnose_all(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    mpp: float | None = None,
    **options: Unpack[Options],
) -> list[Result]:
    """Diagnose slides, folders and cohort tables into `out`, as `lobule diagnose` does."""
    return diagnose_cases(gather_cases(inputs, mpp), out, **options)


def diagnose_cases(
    cases: Sequence[Case], out: str | Path, **options: Unpack[Options]
) -> list[Result]:
    """The result of each case, in the order of the cases."""
    with closing(stream_diagnoses(cases, out, **options)) as stream:
        results = {result.slide: result for result in stream}
    return [results[case.id] for case in cases]


def stream_diagnoses(
    cases: Sequence[Case],
    out: str | Path,
    *,
    model: str | Path | None = None,
    second_opinion: bool = True,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    progress: Progress = silent,
    may_fork: bool = False,
) -> Generator[Result, None, None]:
    """Yield each result once its files are in `out`; results that still hold are reused.

    `workers` is the number of slides read at once: by default as many as cores and memory allow,
    and 0 reads them in this process. `scheduler` is a Dask address or cluster to use instead.
    `timeout` is the seconds that a slide may go without progress. `may_fork` spares a lone worker
    its start, and is safe only if this process has started no library's threads.
    """
    if workers is not None and workers < 0:
        raise LobuleError(f"The number of workers cannot be {workers}. Give 1 or more.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise LobuleError(f"The timeout cannot be {timeout:g}. Give a positive number of seconds.")
    if clashes := id_clashes(cases):
        raise CohortError(clashes)
    plan = _plan(Path(out), model, second_opinion, timeout)
    jobs = [_job(case) for case in cases]
    overall, steps = (silent, progress) if len(jobs) == 1 else (progress, silent)
    hiring: AbstractContextManager[Crew]
    if scheduler is not None:
        hiring = cluster_crew(plan, scheduler)
    elif workers == 0:
        hiring = own_process(plan, steps)
    else:
        hiring = local_crew(plan, len(jobs), workers, steps, may_fork)

    with hiring as crew, open_output(plan, cases, jobs, progress) as folder:
        overall("Diagnosing slides", 0, len(jobs))
        with closing(crew(jobs)) as outcomes:
            for done, outcome in enumerate(outcomes, start=1):
                folder.take(outcome)
                overall("Diagnosing slides", done, len(jobs))
                yield outcome.result


def _plan(out: Path, model: str | Path | None, second_opinion: bool, timeout: float | None) -> Plan:
    out = out.absolute()
    folder = None if model is None else Path(model).absolute()
    return Plan(out, new_staging(out), folder, second_opinion, version("lobule"), timeout)


def _job(case: Case) -> Job:
    mpp = None if case.mpp is None else float(case.mpp)
    return Job(case.id, case.slide.absolute(), mpp)
