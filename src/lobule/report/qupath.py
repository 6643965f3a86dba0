"""A result's lesions and heatmap as QuPath's objects, with their measurements."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lobule.diagnosis.result import Lesion
from lobule.heatmap import calls_of
from lobule.labels import DIAGNOSES
from lobule.outlines.writing import qupath_object, write_geojson, write_qupath_objects
from lobule.report.stored import PROBABILITY_COLUMNS, patches_of

if TYPE_CHECKING:
    from lobule.diagnosis import Examination


def write_for_qupath(folder: Path, examination: Examination, origin_px: tuple[int, int]) -> None:
    properties = [_properties(lesion) for lesion in examination.result.lesions]
    write_geojson(folder / "regions.geojson", examination.outlines, origin_px, properties)
    write_qupath_objects(folder / "heatmap.geojson", _tiles(examination, origin_px))


def _properties(lesion: Lesion) -> dict[str, Any]:
    measurements = lesion.model_dump(include={"probability", "area_mm2", "size_mm"})
    return {
        "name": f"Lesion {lesion.number}",
        "measurements": {name: round(value, 4) for name, value in measurements.items()},
    }


def _tiles(examination: Examination, origin_px: tuple[int, int]) -> Iterator[dict[str, Any]]:
    patches = list(patches_of(examination.heatmap, examination.result.source))
    calls = calls_of(np.array([probabilities for _, probabilities in patches]).reshape(-1, 4))
    for ((x, y, width, height), probabilities), call in zip(patches, calls.tolist(), strict=True):
        left, top = x - origin_px[0], y - origin_px[1]
        right, bottom = left + width, top + height
        ring = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        measurements = {"p_cancer": round(sum(probabilities[2:]), 3)}
        for name, probability in zip(PROBABILITY_COLUMNS, probabilities, strict=True):
            measurements[name] = round(probability, 3)
        square = {"type": "Polygon", "coordinates": [ring]}
        yield qupath_object("tile", DIAGNOSES[call], square, measurements=measurements)
