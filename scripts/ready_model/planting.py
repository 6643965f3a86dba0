"""Slides assembled from one fold's fields: a small cancer, or two fields, amid normal tissue.

They have real tissue, but are no patient's slides.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from lobule.geometry import Box, Pixels
from lobule.labels import CANCERS, DIAGNOSES
from lobule.training.network.cellularity import cellularity
from ready_model.samples import Sample

MPP = 2.0
FIELD = Box(0, 0, 816, 612)  # half a square millimetre
FOCI_MM2 = (0.1, 0.2, 0.5, 1.0)
FOCI_OF_A_SIZE, SLIDES_OF_A_DIAGNOSIS = 8, 4  # in each fold
BLAND_SHAPE, ASSEMBLED_SHAPE, WIDE_SHAPE = (4, 3), (6, 4), (10, 8)  # in fields
BLAND = "6 mm² of normal fields"
WIDE = "0.2 mm² of cancer amid 40 mm²"
ASSEMBLED = "22 normal fields and 2 of any class"


def focus_source(area_mm2: float) -> str:
    return f"{area_mm2:g} mm² of cancer amid 6 mm²"


def planted(samples: list[Sample], fold: int, folder: Path) -> list[Sample]:
    """The slides are written only once."""
    folder.mkdir(exist_ok=True)
    own = [sample for sample in samples if sample.source == "BACH" and sample.fold == fold]
    slides = []
    for number, (source, label, patient, pixels) in enumerate(_assemble(own)):
        path = folder / f"planted-{fold}-{number}.tiff"
        if not path.exists():
            Image.fromarray(pixels).save(path)
        slides.append(Sample(path, MPP, label, source, patient or path.stem, fold))
    return slides


def _assemble(samples: list[Sample]) -> Iterator[tuple[str, str, str, Pixels]]:
    """Each slide's source, label, the patient of its lesion, and its pixels."""
    random = np.random.default_rng(0)
    of = {name: [s for s in samples if s.label == name] for name in DIAGNOSES}
    normal = random.permutation([_read(sample) for sample in of["normal"]])
    bland = [_tiled(fields, BLAND_SHAPE) for fields in (normal, normal[::-1])]
    for background in bland:
        yield BLAND, "normal", "", background

    def plant(label: str, area_mm2: float, background: Pixels) -> tuple[str, str, Pixels]:
        chosen = random.choice(of[label], 1 if area_mm2 < 1 else 2, replace=False)
        focus = np.hstack([_read(sample) for sample in chosen])
        if area_mm2 < 0.5:
            focus = _most_cellular(focus, area_mm2)
        return label, chosen[0].patient, _pasted(focus, background, random)

    cancers = sorted(CANCERS)
    for area_mm2 in FOCI_MM2:
        for number in range(FOCI_OF_A_SIZE):
            label, background = cancers[number % 2], bland[number // 2 % 2]
            yield focus_source(area_mm2), *plant(label, area_mm2, background)
    for label in DIAGNOSES * SLIDES_OF_A_DIAGNOSIS:
        yield ASSEMBLED, *plant(label, 1.0, _tiled(normal, ASSEMBLED_SHAPE))
    for label in cancers * (FOCI_OF_A_SIZE // 2):
        yield WIDE, *plant(label, 0.2, _tiled(normal, WIDE_SHAPE))


def _read(sample: Sample) -> Pixels:
    with sample.open() as slide:
        return slide.read(FIELD, MPP)


def _tiled(fields: Pixels, shape: tuple[int, int]) -> Pixels:
    tiles = fields[np.resize(np.arange(len(fields)), shape)]
    return np.vstack([np.hstack(row) for row in tiles])


def _most_cellular(field: Pixels, area_mm2: float) -> Pixels:
    """A field's label lies where its nuclei are."""
    side = round(area_mm2**0.5 * 1000 / MPP)
    sums = cv2.integral(cellularity(field, MPP))
    squares = sums[side:, side:] - sums[:-side, side:] - sums[side:, :-side] + sums[:-side, :-side]
    top, left = np.unravel_index(squares.argmax(), squares.shape)
    return field[top : top + side, left : left + side]


def _pasted(focus: Pixels, background: Pixels, random: np.random.Generator) -> Pixels:
    top, left = random.integers(np.subtract(background.shape, focus.shape)[:2])
    pixels = background.copy()
    pixels[top : top + focus.shape[0], left : left + focus.shape[1]] = focus
    return pixels
