"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Cohort = Annotated[
    Path, typer.Argument(help="A cohort table, or the folder of BACH, BreakHis or BRACS.")
]
Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="INPUT...", readable=False, help="Slides, images, folders or cohort tables."
    ),
]
Results = Annotated[Path, typer.Option("--out", "-o", help="The folder for the results.")]
ModelIn = Annotated[Path | None, typer.Option(help="A model's folder, instead of the ready model.")]
ModelOut = Annotated[Path, typer.Option("--out", "-o", help="The folder for the new model.")]
Mpp = Annotated[
    float | None, typer.Option(help="Microns per pixel, for the files that state none.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=LABEL", help="What a label of your own means: Tumor=invasive."),
]
SecondOpinion = Annotated[
    bool, typer.Option(help="Measure the nuclei where the answer is benign or DCIS.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Slides at once; by default as cores and memory allow.")
]
Scheduler = Annotated[
    str | None, typer.Option(help="A Dask scheduler's address, to use its workers instead.")
]
Timeout = Annotated[
    float | None, typer.Option(help="Seconds without progress after which a slide fails.")
]
