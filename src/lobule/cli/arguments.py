"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Cohort = Annotated[
    Path, typer.Argument(help="A cohort table, or the folder of BACH, BreakHis or BRACS.")
]
ModelIn = Annotated[Path | None, typer.Option(help="A model's folder, instead of the ready model.")]
ModelOut = Annotated[Path, typer.Option("--out", "-o", help="The folder for the new model.")]
Mpp = Annotated[float | None, typer.Option(help="Microns per pixel, where the table gives none.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=LABEL", help="What a label of your own means: Tumor=invasive."),
]
