"""`lobule nuclei`."""

from pathlib import Path
from typing import Annotated

import typer

from lobule.cli.arguments import Inputs, Labels, Mpp, Results
from lobule.cli.terminal import progress_bars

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
) -> None:
    """Outline the nuclei and measure CAFE's 392 features. Run again to resume."""
    from lobule.nuclei import measure_nuclei
    from lobule.outlines import parse_label_options

    labels = parse_label_options(label or [])
    with progress_bars() as progress:
        measured = measure_nuclei(
            inputs, out, mpp=mpp, outlines=outlines, labels=labels, progress=progress
        )
    for one in measured:
        outcome = f"{one.status}. {one.reason}" if one.reason else f"{one.nuclei} nuclei"
        line = f"{one.slide}: {outcome}"
        typer.echo("".join(letter if letter.isprintable() else " " for letter in line))
    done = sum(one.status == "ok" for one in measured)
    typer.echo(f"Features of {done} of {len(measured)}: {out / 'features.csv'}")
    raise typer.Exit(1 if any(one.status == "failed" for one in measured) else 0)
