"""The patches that best show why the slide got its diagnosis, and what speaks against it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np

from lobule.errors import SlideError
from lobule.geometry import Box, Pixels
from lobule.heatmap.grid import Heatmap
from lobule.heatmap.picture import Layer, colour_attention
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.model import Model
from lobule.slides import Slide

MOST_PATCHES = 6
MOST_PATCHES_OF_A_FIELD = 3
FIELD_MM2 = 3
MOST_PIXELS = 2048  # a side; reached only below 0.1 µm/px


class Choice(NamedTuple):
    row: int
    column: int
    diagnosis: Diagnosis  # what the patch is shown as evidence of


class TellingPatch(NamedTuple):
    choice: Choice
    box: Box
    probabilities: dict[Diagnosis, float]
    pixels: Pixels
    attention: Layer


def choose_patches(heatmap: Heatmap, diagnosis: Diagnosis) -> list[Choice]:
    """The best patches of the diagnosis, then the best one of each other lesion that was seen."""
    count = MOST_PATCHES if heatmap.areas_mm2.sum() > FIELD_MM2 else MOST_PATCHES_OF_A_FIELD
    others = [other for other in DIAGNOSES[:0:-1] if other != diagnosis]
    rivals = [choice for other in others for choice in islice(_best(heatmap, other), 1)]
    rivals = rivals[: count - 1]
    own = list(islice(_best(heatmap, diagnosis), count - len(rivals)))
    if not own:  # the slide's diagnosis may be no single patch's first choice
        support = np.where(heatmap.read, heatmap.probabilities[..., DIAGNOSES.index(diagnosis)], -1)
        row, column = np.unravel_index(support.argmax(), support.shape)
        own = [Choice(int(row), int(column), diagnosis)]
    return own + rivals


def _best(heatmap: Heatmap, diagnosis: Diagnosis) -> Iterator[Choice]:
    """Patches called `diagnosis`: the surest and fullest first, and no two of them adjacent."""
    index = DIAGNOSES.index(diagnosis)
    called = heatmap.read & (heatmap.probabilities.argmax(axis=-1) == index)
    scores = called * heatmap.probabilities[..., index] * np.minimum(heatmap.tissue / 0.6, 1)
    while scores.max() > 0:
        row, column = map(int, np.unravel_index(scores.argmax(), scores.shape))
        yield Choice(row, column, diagnosis)
        scores[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = 0


def telling_patches(
    slide: Slide, model: Model, heatmap: Heatmap, diagnosis: Diagnosis
) -> list[TellingPatch]:
    """The chosen patches at full resolution, each with its Grad-CAM."""
    mpp = max(min(slide.mpp_x, slide.mpp_y), heatmap.patch_um / MOST_PIXELS)

    def read(choice: Choice) -> TellingPatch | None:
        box = heatmap.box(choice.row, choice.column)
        try:
            pixels = slide.read(box, mpp)
            attention = model.network.grad_cam(slide, *choice)
        except SlideError:  # damage in a level that the network did not need
            return None
        probabilities = heatmap.probabilities[choice.row, choice.column].tolist()
        by_diagnosis = dict(zip(DIAGNOSES, probabilities, strict=True))
        return TellingPatch(choice, box, by_diagnosis, pixels, colour_attention(attention))

    with ThreadPoolExecutor(2) as threads:
        return [patch for patch in threads.map(read, choose_patches(heatmap, diagnosis)) if patch]
