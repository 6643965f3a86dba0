"""The few lesions that matter: a heatmap's calls, merged and ranked."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from lobule.geometry import Mask
from lobule.heatmap.grid import Heatmap
from lobule.labels import CANCERS, DIAGNOSES, Diagnosis

SPECK_MM2 = 0.015
SUBSTANTIAL_MM2 = 0.2  # a cancer of this size is always listed, and more adds little to suspicion
LEAST_SHARE = 0.05  # of the largest of its diagnosis, that any other lesion needs
MOST_LESIONS = 5  # of a diagnosis, unless more are substantial cancers
JOINED_WITHIN_UM = 900  # foci of one diagnosis with no more tissue between are one lesion
FILLED_WITHIN_UM = 250  # the outline takes in gaps and holes that are no wider
KIND_SPREAD_UM = 150  # over which DCIS and invasion are weighed against each other


@dataclass(frozen=True)
class Area:
    diagnosis: Diagnosis
    probability: float
    area_mm2: float
    shape: shapely.Geometry  # in microns; it may have several parts


def areas_by_diagnosis(heatmap: Heatmap) -> dict[Diagnosis, float]:
    """The square millimetres of tissue that are called each of the four."""
    totals = np.bincount(heatmap.calls.ravel(), heatmap.areas_mm2.ravel(), len(DIAGNOSES))
    return dict(zip(DIAGNOSES, totals.tolist(), strict=True))


def find_lesions(heatmap: Heatmap) -> list[Area]:
    """The lesions, most suspicious first. No two overlap."""
    called = _called_patches(heatmap)
    free = heatmap.read & ~called["dcis"] & ~called["invasive"]
    lesions = []
    for diagnosis in reversed(DIAGNOSES[1:]):
        allowed = free if diagnosis == "benign" else free | called[diagnosis]
        foci = _without_specks(called[diagnosis] & allowed, heatmap)
        filled = _closed(foci, heatmap.patch_um) & allowed
        free = free & ~filled
        lesions += _that_matter(list(_joined(heatmap, diagnosis, foci, filled)))
    return sorted(lesions, key=_suspicion, reverse=True)


def _called_patches(heatmap: Heatmap) -> dict[Diagnosis, Mask]:
    """A cancer's kind is judged with its neighbours, so that a tumour is not a patchwork."""
    calls = heatmap.calls
    cancer = heatmap.read & (calls >= DIAGNOSES.index("dcis"))
    _, _, dcis, invasive = np.moveaxis(heatmap.probabilities, -1, 0)
    lead = ((invasive - dcis) * heatmap.tissue * cancer).astype(np.float32)
    invades = cv2.GaussianBlur(lead, (0, 0), KIND_SPREAD_UM / heatmap.patch_um) >= 0
    return {
        "benign": heatmap.read & (calls == DIAGNOSES.index("benign")),
        "dcis": cancer & ~invades,
        "invasive": cancer & invades,
    }


def _without_specks(called: Mask, heatmap: Heatmap) -> Mask:
    _, numbers = cv2.connectedComponents(called.astype(np.uint8))
    sizes = np.bincount(numbers.ravel(), heatmap.areas_mm2.ravel())
    smallest = min(SPECK_MM2, sizes.sum() / 4)
    return np.asarray(called & (sizes.take(numbers.astype(np.intp)) >= smallest))


def _closed(foci: Mask, patch_um: float) -> Mask:
    reach = round(FILLED_WITHIN_UM / patch_um / 2)
    padded = np.pad(foci, reach + 1).astype(np.uint8)  # or it would grow out to the image's edge
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8))
    return np.asarray(closed[reach + 1 : -reach - 1, reach + 1 : -reach - 1] > 0)


def _joined(heatmap: Heatmap, diagnosis: Diagnosis, foci: Mask, filled: Mask) -> Iterator[Area]:
    reached = _with_surroundings(foci, heatmap)
    count, numbers, boxes, _ = cv2.connectedComponentsWithStats(reached.astype(np.uint8))
    tissue = heatmap.areas_mm2
    probabilities = heatmap.probabilities[..., DIAGNOSES.index(diagnosis)]
    for number in range(1, count):
        left, top, width, height = boxes[number, :4]
        box = np.s_[top : top + height, left : left + width]
        near = numbers[box] == number
        inside = near & filled[box]
        probability = np.average(probabilities[box], weights=tissue[box] * (near & foci[box]))
        shape = _outline(inside, top, left, heatmap.patch_um)
        yield Area(diagnosis, float(probability), float(tissue[box][inside].sum()), shape)


def _with_surroundings(foci: Mask, heatmap: Heatmap) -> Mask:
    """They grow through tissue only: foci in two cores that lie side by side are two lesions."""
    reached = foci
    for _ in range(round(JOINED_WITHIN_UM / heatmap.patch_um / 2)):
        grown = cv2.dilate(reached.astype(np.uint8), np.ones((3, 3), np.uint8))
        reached = heatmap.read & (grown > 0)
    return reached


def _outline(inside: Mask, top: int, left: int, patch_um: float) -> shapely.Geometry:
    rows, columns = np.nonzero(inside)
    x, y = columns + left, rows + top
    joined = shapely.union_all(shapely.box(x, y, x + 1, y + 1))
    return shapely.transform(shapely.simplify(joined, 0), lambda points: points * patch_um)


def _that_matter(lesions: list[Area]) -> list[Area]:
    """Of one diagnosis's lesions, the substantial cancers and the first few of the rest."""
    largest = max((lesion.area_mm2 for lesion in lesions), default=0)
    kept: list[Area] = []
    for lesion in sorted(lesions, key=_suspicion, reverse=True):
        substantial = lesion.diagnosis in CANCERS and lesion.area_mm2 >= SUBSTANTIAL_MM2
        notable = len(kept) < MOST_LESIONS and lesion.area_mm2 >= LEAST_SHARE * largest
        if substantial or notable:
            kept.append(lesion)
    return kept


def _suspicion(lesion: Area) -> tuple[bool, float]:
    size = lesion.area_mm2 / (lesion.area_mm2 + SUBSTANTIAL_MM2)
    severity = 1.2 if lesion.diagnosis == "invasive" else 1.0
    return lesion.diagnosis in CANCERS, severity * lesion.probability * size
