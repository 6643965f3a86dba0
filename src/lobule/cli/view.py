"""lobule view"""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False)


@app.command()
def view(
    out: Annotated[Path, typer.Argument(help="The folder that `audit` or `diagnose` wrote.")],
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8765, or any free one.")
    ] = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Hide each answer until the reader has given theirs.")
    ] = False,
    reader: Annotated[str, typer.Option(help="Your name, if several people review.")] = "",
    cohort: Annotated[
        Path | None, typer.Option(help="A table of reports, or of other columns to change.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="The model's folder, for Grad-CAM, if it has moved.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if run from a terminal.")] = True,
    export: Annotated[
        Path | None, typer.Option(help="Write the reviews to this folder as a cohort, and stop.")
    ] = None,
) -> None:
    """Look through the results in a browser, disagreements first, and review them."""
    from lobule import viewer

    if export is None:
        browser = browser and sys.stdout.isatty()
        viewer.view(
            out, port, blind=blind, reader=reader, cohort=cohort, model=model, browser=browser
        )
        return
    written = viewer.export_reviews(out, export, cohort=cohort)
    for reason in written.left_out:
        typer.echo(f"Left out {reason}", err=True)
    for reason in written.unlabelled:
        typer.echo(f"No label for {reason}", err=True)
    typer.echo(f"Wrote {written.table}; slides: {written.exported}.")
    typer.echo(f"Every reader's answers, to cases too: {written.answers}")
