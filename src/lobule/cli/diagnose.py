"""`lobule diagnose`."""

from typing import TYPE_CHECKING

import typer

from lobule.cli.arguments import (
    Inputs,
    ModelIn,
    Mpp,
    Results,
    Scheduler,
    SecondOpinion,
    Timeout,
    Workers,
)
from lobule.cli.terminal import print_results, resumable_run
from lobule.labels import TITLES

if TYPE_CHECKING:
    from lobule.diagnosis.result import Result

app = typer.Typer(add_completion=False)


@app.command()
def diagnose(
    inputs: Inputs,
    out: Results,
    mpp: Mpp = None,
    model: ModelIn = None,
    second_opinion: SecondOpinion = True,
    workers: Workers = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
) -> None:
    """Say normal, benign, DCIS or invasive for each slide, and show where. Run again to resume."""
    from lobule.cohorts import gather_rows
    from lobule.report import result_folder
    from lobule.runs import stream_diagnoses

    rows = gather_rows(inputs, mpp, out)
    with resumable_run() as progress:
        results = stream_diagnoses(
            rows,
            out,
            model=model,
            second_opinion=second_opinion,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            progress=progress,
            may_fork=True,
        )
        statuses = print_results(results, describe)

    if len(rows) == 1:
        print(f"Report: {result_folder(out, rows[0].id) / 'report.html'}")
    else:
        counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        print(f"{len(rows)} slides: {counts}. Summary: {out / 'summary.csv'}")
    raise typer.Exit(1 if statuses["failed"] else 0)


def describe(result: "Result") -> str:
    """One line, with the probability of cancer first."""
    from lobule.report.templating import percent

    line = f"{result.slide}: "
    if result.diagnosis is not None:
        probability = getattr(result, f"p_{result.diagnosis}")
        line += f"cancer {percent(result.p_cancer)}. "
        line += f"{TITLES[result.diagnosis]} ({percent(probability)}), "
    return f"{line}{result.status}. {result.reason}".rstrip()
