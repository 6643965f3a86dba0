"""`lobule embed`: what it does with a slide, and the function that runs it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack, get_args

import numpy as np

from lobule.cohorts import CohortRow, folder_name, gather_rows
from lobule.embedding.encoders import ModelEncoder, PretrainedEncoder, choose_encoder
from lobule.embedding.layouts import EmbeddingFile, Layout
from lobule.errors import LobuleError, SlideError
from lobule.geometry import UM2_PER_MM2, Floats
from lobule.patches import Network
from lobule.patches.reading import look, tissue_cover
from lobule.patches.windows import overlap, windows_over
from lobule.progress import Progress
from lobule.runner.command import Job, SlideCommand
from lobule.runner.commands import run_command
from lobule.runner.pool import RunOptions
from lobule.slides import Slide
from lobule.store.formats import Format, Json, SlideRecord
from lobule.tissue import find_tissue

EMBEDDINGS = "embeddings.h5"


class Embedded(SlideRecord):
    """What `embed` did with one slide.

    `patches` is the number of rows in its file, or None if it is `refused` or `failed` and has
    none. The status is `review` if part of the slide is missing from the file or its scale is in
    doubt, and `reason` then says so.
    """

    patches: int | None = None


@dataclass(frozen=True)
class Embed(SlideCommand[Embedded]):
    encoder: ModelEncoder | PretrainedEncoder
    layout: Layout
    skim: bool

    name = "embed"
    activity = "Embedding slides"
    record_file = "embed.json"
    format = Format(Embedded.model_validate, "Embed the slide again.")
    columns = ("patches",)

    def settings(self, row: CohortRow) -> Json:
        return {"encoder": self.encoder.weights_hash, "layout": self.layout, "skim": self.skim}

    def prepare(self) -> Network:
        return self.encoder.network()

    def links(self, row: CohortRow) -> dict[str, str]:
        return {EMBEDDINGS: f"embeddings/{folder_name(row.id)}.h5"}

    def process(self, job: Job) -> Embedded:
        network = self.prepare()
        skim = self.skim and network.optics.skims
        with (
            job.row.open() as slide,
            EmbeddingFile(job.folder / EMBEDDINGS, self.layout, slide, network.optics) as file,
        ):
            job.progress("Finding the tissue", 0, 1)
            tissue = find_tissue(slide)
            job.progress("Finding the tissue", 1, 1)
            cover = tissue_cover(tissue, network.optics)
            damaged_mm2 = _embed_tissue(slide, cover, network, skim, file, job.progress)
            file.finish(job.row.id, self.encoder.name, weights=self.encoder.weights_hash, skim=skim)

        doubts = [*slide.doubts, *tissue.doubts]
        if damaged_mm2:
            doubts.append(f"{damaged_mm2:.2g} mm² is left out because of damage to the file.")
        if slide.unread_scenes:
            scenes = ", ".join(slide.unread_scenes)
            doubts.append(f"Other images in the file were not read: {scenes}.")
        return Embedded(
            slide=job.row.id,
            status="review" if doubts else "ok",
            reason=" ".join(doubts),
            patches=file.rows,
        )


def _embed_tissue(
    slide: Slide,
    cover: Floats,
    network: Network,
    skim: bool,
    file: EmbeddingFile,
    progress: Progress,
) -> float:
    """Add each patch of tissue once, and return the mm² that could not be decoded."""
    waiting = cover > 0  # windows overlap at the image's edges
    windows = [window._replace(skim=skim) for window in windows_over(waiting, network.optics)]
    for done, seen in enumerate(look(slide, network, windows), start=1):
        if seen.embeddings is not None:
            place, part = overlap(seen.window, network.optics, waiting.shape)
            places = np.argwhere(waiting[place]) + seen.window[:2]
            file.add(places, seen.embeddings[part][waiting[place]])
            waiting[place] = False
        progress("Embedding the tissue", done, len(windows))
    if not file.rows:
        raise SlideError("None of the tissue could be decoded. Copy or scan the slide again.")
    return float(cover[waiting].sum()) * network.patch_um**2 / UM2_PER_MM2


def embed(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    mpp: float | None = None,
    model: str | Path | None = None,
    encoder: str | None = None,
    scale: float | None = None,
    layout: Layout = "clam",
    skim: bool = True,
    **options: Unpack[RunOptions],
) -> list[Embedded]:
    """Write `out/embeddings/<id>.h5` for slides, folders and tables, as `lobule embed` does.

    It takes the command's options, and returns an `Embedded` for each slide, in order. Raises
    LobuleError for a bad option, encoder or output folder, but never for a bad slide.
    """
    if layout not in get_args(Layout):
        raise LobuleError(f"There is no layout {layout!r}. Use clam or stamp.")
    rows = gather_rows(inputs, mpp, out)
    command = Embed(choose_encoder(model, encoder, scale), layout, skim)
    return run_command(command, rows, out, **options)
