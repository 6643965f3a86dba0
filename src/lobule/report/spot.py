"""The spot that a `review` rests on, where that is a small or doubtful focus of cancer."""

from typing import NamedTuple

import numpy as np
import shapely

from lobule.diagnosis import Examination
from lobule.diagnosis.result import Lesion
from lobule.errors import SlideError
from lobule.geometry import Box
from lobule.labels import CANCERS, DIAGNOSES, Diagnosis
from lobule.outlines.outline import Area
from lobule.report.evidence import support_for
from lobule.report.views import View
from lobule.slides import Slide

SMALL_MM = 2  # a larger cancer is plain to see on the heatmap
CLOSE_UP_UM, CLOSE_UP_PX = 800, 900  # the least side of the close-up, and its most pixels


class Spot(NamedTuple):
    diagnosis: Diagnosis
    shape: Area  # in microns
    lesion: Lesion | None  # None for a patch that is in no lesion


def find_spot(examination: Examination) -> Spot | None:
    """A cancer graver than the diagnosis, or else the diagnosis's own if that is small."""
    result, heatmap = examination.result, examination.heatmap
    if result.status != "review":
        return None
    graver = [kind for kind in CANCERS if DIAGNOSES.index(kind) > DIAGNOSES.index(result.diagnosis)]
    own = [lesion for lesion in result.lesions if lesion.diagnosis == result.diagnosis]
    suspects = [lesion for lesion in result.lesions if lesion.diagnosis in graver]
    if result.diagnosis in CANCERS and all(lesion.size_mm <= SMALL_MM for lesion in own):
        suspects += own
    if suspects:
        return Spot(suspects[0].diagnosis, shape_of(suspects[0], examination), suspects[0])

    for diagnosis in result.differential:
        if diagnosis in graver or (diagnosis in CANCERS and not own):
            support = support_for(heatmap, diagnosis)
            row, column = np.unravel_index(support.argmax(), support.shape)
            return Spot(diagnosis, rectangle(heatmap.box(int(row), int(column))), None)
    return None


def close_up(slide: Slide, spot: Spot) -> View | None:
    """The spot in its surroundings; None if the file is damaged there."""
    left, top, right, bottom = spot.shape.bounds
    side = max(CLOSE_UP_UM, 1.5 * (right - left), 1.5 * (bottom - top))
    width, height = min(side, slide.bounds.width), min(side, slide.bounds.height)
    x = float(np.clip((left + right - width) / 2, 0, slide.bounds.width - width))
    y = float(np.clip((top + bottom - height) / 2, 0, slide.bounds.height - height))
    box = Box(x, y, width, height)
    mpp = max(max(width, height) / CLOSE_UP_PX, min(slide.mpp_x, slide.mpp_y))
    try:
        return View(slide.read(box, mpp), box)
    except SlideError:
        return None


def shape_of(lesion: Lesion, examination: Examination) -> Area:
    """In microns."""
    result = examination.result
    scale = np.array([result.source.mpp_x, result.source.mpp_y])
    outline = examination.outlines[result.lesions.index(lesion)]
    return shapely.transform(outline.shape, lambda points: points * scale)


def rectangle(box: Box) -> shapely.Polygon:
    return shapely.box(box.x, box.y, box.right, box.bottom)
