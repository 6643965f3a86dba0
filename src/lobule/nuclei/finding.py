"""Find and measure the nuclei in any area of a slide, a tile at a time."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.errors import SlideError
from lobule.geometry import Floats
from lobule.nuclei.features.borders import smooth_outlines, trace
from lobule.nuclei.features.measuring import measure_traced
from lobule.nuclei.features.names import MEASURES
from lobule.nuclei.features.pixels import NuclearPixels
from lobule.nuclei.network import MPP, NucleusNetwork
from lobule.nuclei.separating import separate
from lobule.nuclei.tiles import LARGEST_CORE, Tile, cores_of
from lobule.outlines.outline import Area
from lobule.progress import Progress, silent
from lobule.slides import Slide
from lobule.tissue import Tissue

COARSEST_MPP = 0.8


@dataclass(frozen=True)
class Nuclei:
    """Arrays with a row for each nucleus. Places are in full-resolution pixels."""

    outlines: NDArray[np.object_]  # polygons
    centres: Floats  # x and y
    measures: Floats  # MEASURES; NaN where a nucleus is too small or too flat for one
    left_out: NDArray[np.object_]  # why it counts in no feature: "edge", an artefact, or ""
    epithelial: Floats  # the network's probability that it is neither lymphocyte nor stromal

    def __len__(self) -> int:
        return len(self.outlines)

    def __getitem__(self, chosen: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def whole(self) -> Self:
        """Those that count in the features."""
        return self[self.left_out == ""]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        none, rows = np.empty(0, object), np.empty((0, len(MEASURES)), np.float32)
        parts = [cls(none, np.empty((0, 2)), rows, none, np.empty(0)), *parts]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def find_nuclei(
    slide: Slide,
    area: Area | None = None,
    tissue: Tissue | None = None,
    *,
    network: NucleusNetwork | None = None,
    largest_tile: int = LARGEST_CORE,
    progress: Progress = silent,
) -> Nuclei:
    """The nuclei whose centres lie in an area of full-resolution pixels, or else in the image.

    With `tissue`, bare glass is skipped and the nuclei in artefacts are marked as left out.
    Raises SlideError if the slide is too coarse, or damaged there.
    """
    check_scale(slide)
    network = network or NucleusNetwork()
    zoom = _zoom(slide)
    image = Tile(0, 0, *(int(side + 1e-6) for side in zoom * (slide.width, slide.height)))
    wanted = shapely.box(*image)
    if area is not None:
        wanted = wanted.intersection(shapely.transform(area, lambda points: points * zoom))
    shapely.prepare(wanted)
    cores = list(cores_of(wanted, largest_tile)) if wanted.area else []
    cores = [core for core in cores if tissue is None or _holds_tissue(core, tissue)]
    parts = []
    for done, core in enumerate(cores):
        progress("Finding nuclei", done, len(cores))
        parts.append(_nuclei_of_tile(slide, network, core, image, wanted))
    progress("Finding nuclei", len(cores), len(cores))
    nuclei = Nuclei.joined(parts)
    if tissue is not None:
        _mark_artefacts(nuclei, slide, tissue)
    return nuclei


def check_scale(slide: Slide) -> None:
    if (mpp := max(slide.mpp_x, slide.mpp_y)) > COARSEST_MPP:
        raise SlideError(
            f"At {mpp:.3g} µm/px the image is too coarse to measure nuclei, which needs "
            f"{COARSEST_MPP} µm/px or finer. Use an image taken at 20× or 40×."
        )


def _zoom(slide: Slide) -> Floats:
    return np.array([slide.mpp_x / MPP, slide.mpp_y / MPP])


def _nuclei_of_tile(
    slide: Slide, network: NucleusNetwork, core: Tile, image: Tile, wanted: Area
) -> Nuclei:
    tile = core.with_margin(within=image)
    picture, corner = slide.read(tile.box, MPP), np.array(tile[:2])
    maps = network(picture)
    labels, centres = separate(maps)
    centres = centres + corner + 0.5
    ours = ((centres > core[:2]) & (centres < core[2:])).all(axis=1)
    ours &= shapely.intersects_xy(wanted, centres)
    pixels = NuclearPixels.of(labels * ours[labels])
    if not len(pixels):
        return Nuclei.joined([])
    border, zoom, boxes = trace(labels, pixels), _zoom(slide), pixels.boxes
    cut = ((boxes[:, :2] == 0) | (boxes[:, 2:] == labels.shape[::-1])).any(axis=1)
    cell_types = maps.cell_types[:, pixels.rows // 4, pixels.columns // 4]
    odds = np.exp([pixels.mean(log_odds) for log_odds in cell_types])
    outlines = smooth_outlines(border, maps.nucleus)
    return Nuclei(
        shapely.transform(outlines, lambda points: (points + corner) / zoom),
        centres[pixels.numbers] / zoom,
        measure_traced(picture, pixels, border, MPP).astype(np.float32),
        np.where(cut, "edge", "").astype(object),
        odds[0] / odds.sum(axis=0),
    )


def _holds_tissue(core: Tile, tissue: Tissue) -> bool:
    left, top, right, bottom = (int(side * MPP / tissue.mpp) for side in core)
    masks = (tissue.mask, *tissue.artefacts.values())
    return any(mask[top : bottom + 1, left : right + 1].any() for mask in masks)


def _mark_artefacts(nuclei: Nuclei, slide: Slide, tissue: Tissue) -> None:
    places = nuclei.centres * (slide.mpp_x, slide.mpp_y) / tissue.mpp
    columns, rows = np.minimum(places.astype(int), np.array(tissue.mask.shape[::-1]) - 1).T
    for artefact, mask in tissue.artefacts.items():
        nuclei.left_out[mask[rows, columns]] = artefact
