"""The worst errors, and outlines beside heatmaps, as pictures for the report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.cohorts import CohortRow
from lobule.errors import LobuleError
from lobule.evaluation.observations import LABELS
from lobule.evaluation.patches import Patch
from lobule.geometry import Box, Pixels
from lobule.heatmap import Heatmap, calls_of
from lobule.heatmap.picture import colour_attention, draw_heatmap, lay_over
from lobule.labels import COLOURS, DIAGNOSES
from lobule.outlines import Outline, areas_by_label, read_outlines
from lobule.outlines.outline import polygons_of
from lobule.patches import Network
from lobule.report.views import ScaleBar, jpeg, scale_bar
from lobule.slides import Slide

SLIDE_PX, PATCH_PX = 640, 320
OUTLINE_COLOURS = {"normal": (0, 150, 60), **COLOURS, "malignant": (150, 40, 220)}
_FILL = 0.35


class Pair(NamedTuple):
    """JPEG pictures of one place: as it is or as it was outlined, and as the model saw it."""

    left: bytes
    right: bytes | None
    scale: ScaleBar


def slide_pair(
    case: CohortRow, heatmap: Heatmap | None, labels: Mapping[str, str] | None
) -> Pair | None:
    """None if the slide cannot be read now."""
    try:
        with case.open() as slide:
            box = _around_tissue(slide, heatmap)
            pixels = slide.read(box, max(box.width, box.height) / SLIDE_PX)
            outlines = read_outlines(case.annotations, slide, labels) if case.annotations else []
            outlined = _draw_outlines(pixels, box, outlines, slide)
    except LobuleError:
        return None
    tinted = jpeg(draw_heatmap(pixels, box, heatmap)) if heatmap else None
    return Pair(jpeg(outlined), tinted, scale_bar(box.width))


def _around_tissue(slide: Slide, heatmap: Heatmap | None) -> Box:
    if heatmap is None or not heatmap.read.any():
        return slide.bounds
    places = np.argwhere(heatmap.read)[:, ::-1]
    corner = np.maximum((places.min(axis=0) - 1) * heatmap.patch_um, 0)
    far = np.minimum((places.max(axis=0) + 2) * heatmap.patch_um, slide.bounds[2:])
    return Box(*corner.tolist(), *(far - corner).tolist())


def _draw_outlines(pixels: Pixels, box: Box, outlines: Sequence[Outline], slide: Slide) -> Pixels:
    mpp, zoom = np.array([slide.mpp_x, slide.mpp_y]), pixels.shape[1] / box.width
    rings: dict[str, list[NDArray[np.int32]]] = defaultdict(list)
    for label, area in areas_by_label(outlines).items():
        for ring in shapely.get_rings(polygons_of(area)):
            points = (np.array(ring.coords) * mpp - box[:2]) * zoom
            rings[label].append(points.round().astype(np.int32))
    filled = pixels.copy()
    for label in rings.keys() - {"normal"}:
        cv2.fillPoly(filled, rings[label], OUTLINE_COLOURS[label])
    drawn = np.asarray(cv2.addWeighted(filled, _FILL, pixels, 1 - _FILL, 0), np.uint8)
    for label in sorted(rings, key=LABELS.index):
        cv2.polylines(drawn, rings[label], True, OUTLINE_COLOURS[label], 2, cv2.LINE_AA)
    return drawn


def patch_pair(patch: Patch, patch_um: float, network: Network | None) -> Pair | None:
    """The patch, and the Grad-CAM of the answer that it was given."""
    box = Box(patch.column * patch_um, patch.row * patch_um, patch_um, patch_um)
    try:
        with patch.case.open() as slide:
            pixels = slide.read(box, patch_um / PATCH_PX)
            if network is None:
                return Pair(jpeg(pixels), None, scale_bar(patch_um))
            call = DIAGNOSES[int(calls_of(patch.probabilities))]
            attention = network.grad_cam(slide, patch.row, patch.column, call)
    except LobuleError:
        return None
    smooth = cv2.resize(attention, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    explained = lay_over(pixels, colour_attention(np.asarray(smooth, np.float32)))
    return Pair(jpeg(pixels), jpeg(explained), scale_bar(patch_um))
