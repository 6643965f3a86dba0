"""`lobule diagnose`."""

import io
import signal
import sys
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.arguments import Inputs, ModelIn, Mpp, Results, Scheduler, SecondOpinion, Workers
from lobule.cli.terminal import progress_bars
from lobule.labels import TITLES

if TYPE_CHECKING:
    from lobule.diagnosis.result import Result

app = typer.Typer(add_completion=False)

INTERRUPTED = 130


@app.command()
def diagnose(
    inputs: Inputs,
    out: Results,
    mpp: Mpp = None,
    model: ModelIn = None,
    second_opinion: SecondOpinion = True,
    workers: Workers = None,
    scheduler: Scheduler = None,
    timeout: Annotated[
        float | None, typer.Option(help="Seconds without progress after which a slide fails.")
    ] = None,
) -> None:
    """Say normal, benign, DCIS or invasive for each slide, and show where. Run again to resume."""
    from lobule.cohorts import gather_cases
    from lobule.report import result_folder
    from lobule.runs import stream_diagnoses

    # A scheduler's time limit or a shutdown ends the run as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stdout = sys.stdout
    if isinstance(stdout, io.TextIOWrapper):  # a name that it cannot show must not stop the run
        stdout.reconfigure(errors="backslashreplace")
    cases = gather_cases(inputs, mpp)
    statuses: Counter[str] = Counter()
    try:
        with progress_bars() as progress:
            results = stream_diagnoses(
                cases,
                out,
                model=model,
                second_opinion=second_opinion,
                workers=workers,
                scheduler=scheduler,
                timeout=timeout,
                progress=progress,
                may_fork=True,
            )
            with closing(results):
                for result in results:
                    statuses[result.status] += 1
                    # On a terminal, sys.stdout now prints above the progress bar.
                    lines = sys.stdout if stdout.isatty() else stdout
                    print(describe(result), file=lines, flush=True)
    except KeyboardInterrupt:
        done = f"{statuses.total()} of {len(cases)} slides"
        typer.echo(f"Stopped after {done}. Run the same command to resume.", err=True)
        raise typer.Exit(INTERRUPTED) from None

    if len(cases) == 1:
        print(f"Report: {result_folder(out, result.slide) / 'report.html'}")
    else:
        counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        print(f"{len(cases)} slides: {counts}. Summary: {out / 'summary.csv'}")
    raise typer.Exit(1 if statuses["failed"] else 0)


def describe(result: "Result") -> str:
    """One line, which no file's name can break or colour."""
    from lobule.report.templating import percent

    line = f"{result.slide}: "
    if result.diagnosis:
        probability = getattr(result, f"p_{result.diagnosis}")
        line += f"{TITLES[result.diagnosis]} ({percent(probability)}), "
    line += f"{result.status}. {result.reason}"
    return "".join(letter if letter.isprintable() else " " for letter in line).rstrip()
