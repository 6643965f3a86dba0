"""Connected areas of one diagnosis."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from lobule.geometry import Mask
from lobule.heatmap.grid import Heatmap
from lobule.labels import CANCERS, DIAGNOSES, Diagnosis

SMALLEST_MM2 = 0.015
SUBSTANTIAL_MM2 = 0.2  # beyond this, size adds little to suspicion


@dataclass(frozen=True)
class Area:
    diagnosis: Diagnosis
    probability: float
    area_mm2: float
    shape: shapely.Geometry  # in microns


def areas_by_diagnosis(heatmap: Heatmap) -> dict[Diagnosis, float]:
    """The square millimetres of tissue whose most probable diagnosis is each of the four."""
    calls = heatmap.probabilities.argmax(axis=-1).ravel()
    totals = np.bincount(calls, heatmap.areas_mm2.ravel(), len(DIAGNOSES))
    return dict(zip(DIAGNOSES, totals.tolist(), strict=True))


def find_lesions(heatmap: Heatmap) -> list[Area]:
    """The lesions, most suspicious first."""
    lesions = [lesion for diagnosis in DIAGNOSES[1:] for lesion in _lesions_of(heatmap, diagnosis)]
    return sorted(lesions, key=_suspicion, reverse=True)


def _lesions_of(heatmap: Heatmap, diagnosis: Diagnosis) -> Iterator[Area]:
    index = DIAGNOSES.index(diagnosis)
    called = heatmap.read & (heatmap.probabilities.argmax(axis=-1) == index)
    count, numbers, boxes, _ = cv2.connectedComponentsWithStats(
        called.astype(np.uint8), connectivity=4
    )
    tissue = heatmap.areas_mm2
    sizes = np.bincount(numbers.ravel(), tissue.ravel())
    masses = np.bincount(numbers.ravel(), (tissue * heatmap.probabilities[..., index]).ravel())
    for number in range(1, count):
        if sizes[number] >= min(SMALLEST_MM2, sizes.sum() / 4):
            left, top, width, height = boxes[number, :4]
            inside = numbers[top : top + height, left : left + width] == number
            shape = _outline(inside, top, left, heatmap.patch_um)
            yield Area(diagnosis, masses[number] / sizes[number], sizes[number], shape)


def _outline(inside: Mask, top: int, left: int, patch_um: float) -> shapely.Geometry:
    rows, columns = np.nonzero(inside)
    x, y = columns + left, rows + top
    joined = shapely.union_all(shapely.box(x, y, x + 1, y + 1))
    return shapely.transform(shapely.simplify(joined, 0), lambda points: points * patch_um)


def _suspicion(lesion: Area) -> tuple[bool, float]:
    size = lesion.area_mm2 / (lesion.area_mm2 + SUBSTANTIAL_MM2)
    severity = 1.2 if lesion.diagnosis == "invasive" else 1.0
    return lesion.diagnosis in CANCERS, severity * lesion.probability * size
