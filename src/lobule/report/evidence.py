"""The patches that best show why the slide got its diagnosis, and what speaks against it."""

import math
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from lobule.diagnosis.result import Result
from lobule.errors import SlideError
from lobule.geometry import Box, Floats
from lobule.heatmap.grid import Heatmap
from lobule.heatmap.picture import Layer, colour_attention
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.model import Model
from lobule.report.views import View
from lobule.slides import Slide

MOST_PATCHES = 6
MOST_PATCHES_OF_A_FIELD = 3
FIELD_MM2 = 3
SURROUNDINGS_UM = 256  # a patch alone shows cells, but too little architecture
MOST_PIXELS = 2048  # a side; reached only below 0.125 µm/px
ATTENTION_PX = 64
FULL_ENOUGH = 0.6  # a patch with less tissue makes a poor example


class Choice(NamedTuple):
    row: int
    column: int
    diagnosis: Diagnosis  # what the patch is shown as evidence of


class EvidencePatch(NamedTuple):
    diagnosis: Diagnosis
    box: Box
    probabilities: dict[Diagnosis, float]
    surroundings: View
    attention: Layer  # over `box`


def choose_patches(
    heatmap: Heatmap, diagnosis: Diagnosis, rivals: Collection[Diagnosis]
) -> list[Choice]:
    """The best patches of the diagnosis, then the best one of each rival, the gravest first."""
    count = MOST_PATCHES if heatmap.areas_mm2.sum() > FIELD_MM2 else MOST_PATCHES_OF_A_FIELD
    others = [other for other in DIAGNOSES[:0:-1] if other in rivals and other != diagnosis]
    against = [choice for other in others for choice in islice(_best(heatmap, other), 1)]
    against = against[: count - 1]
    own = list(islice(_best(heatmap, diagnosis), count - len(against)))
    if not own:  # the slide's diagnosis may be no single patch's first choice
        support = support_for(heatmap, diagnosis)
        row, column = np.unravel_index(support.argmax(), support.shape)
        own = [Choice(int(row), int(column), diagnosis)]
    return own + against


def support_for(heatmap: Heatmap, diagnosis: Diagnosis) -> Floats:
    """Each patch's probability of a diagnosis, less if it is mostly glass; -1 if unread."""
    fullness = np.minimum(heatmap.tissue / FULL_ENOUGH, 1)
    probability = heatmap.probabilities[..., DIAGNOSES.index(diagnosis)]
    return np.where(heatmap.read, probability * fullness, -1)


def _best(heatmap: Heatmap, diagnosis: Diagnosis) -> Iterator[Choice]:
    """Patches called `diagnosis`, the surest and fullest first, whose surroundings lie apart."""
    called = heatmap.calls == DIAGNOSES.index(diagnosis)
    scores = called * support_for(heatmap, diagnosis)
    apart = math.ceil(SURROUNDINGS_UM / heatmap.patch_um)
    while scores.max() > 0:
        row, column = map(int, np.unravel_index(scores.argmax(), scores.shape))
        yield Choice(row, column, diagnosis)
        rows = slice(max(row - apart, 0), row + apart + 1)
        scores[rows, max(column - apart, 0) : column + apart + 1] = 0


def evidence_patches(
    slide: Slide, model: Model, heatmap: Heatmap, result: Result
) -> list[EvidencePatch]:
    """The chosen patches in their surroundings at full resolution, each with its Grad-CAM."""
    assert result.diagnosis is not None

    def read(choice: Choice) -> EvidencePatch | None:
        box = heatmap.box(choice.row, choice.column)
        around = _around(box, slide.bounds)
        mpp = max(min(slide.mpp_x, slide.mpp_y), around.width / MOST_PIXELS)
        try:
            pixels = slide.read(around, mpp)
            attention = _on_image(model.network.grad_cam(slide, *choice), box, slide.bounds)
        except SlideError:  # damage beside the patch, or in a level that the network did not need
            return None
        chances = heatmap.probabilities[choice.row, choice.column].tolist()
        probabilities = dict(zip(DIAGNOSES, chances, strict=True))
        return EvidencePatch(choice.diagnosis, box, probabilities, View(pixels, around), attention)

    rivals = {*result.differential, *(lesion.diagnosis for lesion in result.lesions)}
    choices = choose_patches(heatmap, result.diagnosis, rivals)
    with ThreadPoolExecutor(model.network.threads) as threads:
        return [patch for patch in threads.map(read, choices) if patch]


def _on_image(grad_cam: Floats, patch: Box, bounds: Box) -> Layer:
    """Smooth, and clear past the image's edge, where the network saw only padding."""
    smooth = cv2.resize(grad_cam.astype(np.float32), (ATTENTION_PX, ATTENTION_PX))
    layer = colour_attention(np.asarray(smooth, np.float32))
    layer[round(ATTENTION_PX * (bounds.bottom - patch.y) / patch.height) :] = 0
    layer[:, round(ATTENTION_PX * (bounds.right - patch.x) / patch.width) :] = 0
    return layer


def _around(patch: Box, bounds: Box) -> Box:
    """Centred on the patch, but kept on the image as far as the patch itself is."""
    side = max(SURROUNDINGS_UM, patch.width)

    def start(first: float, limit: float) -> float:
        centred = first - (side - patch.width) / 2
        return max(min(centred, limit - side), first + patch.width - side, 0)

    return Box(start(patch.x, bounds.width), start(patch.y, bounds.height), side, side)
