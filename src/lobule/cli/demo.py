"""`lobule demo`."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.diagnose import describe
from lobule.cli.terminal import progress_bars

app = typer.Typer(add_completion=False)


@app.command()
def demo(
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for the slide and its results.")
    ] = Path("lobule-demo"),
) -> None:
    """Draw a synthetic slide and diagnose it. Needs no data."""
    from lobule import runs
    from lobule.report import result_folder

    with progress_bars() as progress:
        result = runs.demo(out, progress)
    typer.echo("This slide is synthetic: a drawing, not tissue. Its diagnosis means nothing.")
    typer.echo(describe(result))
    typer.echo(f"Report: {result_folder(out, result.slide).absolute() / 'report.html'}")
    raise typer.Exit(1 if result.status == "failed" else 0)
