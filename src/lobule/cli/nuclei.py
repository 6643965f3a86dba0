"""`lobule nuclei`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.arguments import Inputs, Labels, Mpp, Results, Scheduler, Timeout, Workers
from lobule.cli.terminal import print_results, resumable_run

if TYPE_CHECKING:
    from lobule.nuclei.records import Measurement

app = typer.Typer(add_completion=False)


@app.command()
def nuclei(
    inputs: Inputs,
    out: Results,
    mpp: Mpp = None,
    outlines: Annotated[
        Path | None, typer.Option(help="The regions to measure on one slide, as XML or GeoJSON.")
    ] = None,
    label: Labels = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
) -> None:
    """Outline the nuclei and measure CAFE's 392 features. Run again to resume."""
    from lobule.cohorts import gather_rows
    from lobule.nuclei.measuring import MeasureNuclei, with_outlines
    from lobule.outlines import parse_label_options
    from lobule.runner.commands import stream_command

    command = MeasureNuclei(parse_label_options(label))
    rows = with_outlines(gather_rows(inputs, mpp, out), outlines)
    with resumable_run() as progress:
        measured = stream_command(
            command,
            rows,
            out,
            workers=workers,
            scheduler=scheduler,
            timeout=timeout,
            progress=progress,
            may_fork=True,
        )
        statuses = print_results(measured, _describe)
    listed = statuses["ok"] + statuses["review"]
    typer.echo(f"Features of {listed} of {len(rows)}: {out / 'features.csv'}")
    raise typer.Exit(1 if statuses["failed"] else 0)


def _describe(measured: "Measurement") -> str:
    if measured.reason:
        return f"{measured.slide}: {measured.status}. {measured.reason}"
    return f"{measured.slide}: {measured.nuclei} nuclei"
