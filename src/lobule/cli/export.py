"""`lobule export`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lobule.cli.terminal import plain_line

if TYPE_CHECKING:
    from lobule.exchange.exporting import Exported

app = typer.Typer(add_completion=False)


@app.command()
def export(
    out: Annotated[Path, typer.Argument(help="The output folder of `lobule diagnose`.")],
    dicom: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the DICOM files.")],
    send: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="A DICOMweb service that is to store them. Set LOBULE_DICOMWEB_TOKEN, or "
            "LOBULE_DICOMWEB_USER and LOBULE_DICOMWEB_PASSWORD, if it asks who you are.",
        ),
    ] = None,
) -> None:
    """Write each DICOM slide's report, lesions and heatmap as DICOM objects in its study."""
    from lobule.exchange.exporting import stream_exports

    statuses: Counter[str] = Counter()
    for exported in stream_exports(out, dicom, send=send):
        statuses[exported.status] += 1
        for line in _describe(exported, sending=send is not None):
            typer.echo(plain_line(line))
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    typer.echo(f"Slides: {counts}.")
    raise typer.Exit(1 if statuses["failed"] else 0)


def _describe(exported: "Exported", sending: bool) -> list[str]:
    lines = [f"{exported.slide}: {exported.status}. {exported.reason}".rstrip()]
    for path in exported.files:
        if path in exported.unsent:
            lines.append(f"  {path}: NOT stored. {exported.unsent[path]}")
        else:
            lines.append(f"  {path}: stored" if sending else f"  {path}")
    return lines
