"""What the model found on one slide, with every place in microns, as the page draws it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import shapely

from lobule.diagnosis.result import Diagnosed, Lesion, Result, Source
from lobule.errors import LobuleError
from lobule.geometry import UM2_PER_MM2, Box
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.report import read_heatmap, read_result
from lobule.report.unread import UNREAD
from lobule.reviews import Review, current
from lobule.viewer.results import Entry

Json = dict[str, Any]
_NUCLEI = "nuclei.geojson"
_MOST_SHAPE_BYTES = 128 * 2**20
_ANSWER = {"status", "diagnosis", "p_cancer", "reason", "differential", "quality"}
_ANSWER |= {"tissue_mm2", "unread_mm2"}


@dataclass(frozen=True)
class Marked:
    """A lesion that the model outlines, or that it once did and a reader has labelled."""

    key: str
    outline: str  # WKT in full-resolution pixels
    diagnosis: Diagnosis | None
    found: Lesion | None = None  # None: it is from an earlier run


def findings(entry: Entry, history: list[Review], reader_key: str) -> Json:
    """A damaged file costs only its own part, and is named under `problems`."""
    problems: list[str] = []
    try:
        result = read_result(entry.folder)
    except LobuleError as error:
        return {"problems": problems, "answer": {"status": "damaged", "reason": str(error)}}
    found: Json = {"problems": problems, "answer": result.model_dump(include=_ANSWER)}
    if not isinstance(result, Diagnosed):
        return found
    found["answer"]["probabilities"] = [getattr(result, f"p_{name}") for name in DIAGNOSES]
    found["has_nuclei"] = (entry.folder / _NUCLEI).exists()
    with _noting(problems, "heatmap"):
        found["heatmap"] = _heatmap(entry)
    if (entry.folder / UNREAD).exists():
        with _noting(problems, "unread tissue"):
            found["unread"] = _rings(_read_shapes(entry, UNREAD, result), result.source)
    with _noting(problems, "lesions"):
        reviews = current(history)
        found["lesions"] = [
            _lesion(lesion, result.source, reviews.get((reader_key, lesion.key)))
            for lesion in marked_lesions(entry, result, history, reader_key)
        ]
    if opinion := result.second_opinion:
        with _noting(problems, "second opinion"):
            boxes = [_box(region, result.source) for region in opinion["regions"]]
            found["second_opinion"] = opinion | {"boxes": boxes}
    return found


def marked_lesions(
    entry: Entry, result: Result, history: list[Review], reader_key: str
) -> list[Marked]:
    """The result's lesions in order, then those that only the reader's reviews still hold."""
    shapes = _read_shapes(entry, "regions.geojson", result) if result.lesions else []
    if len(shapes) != len(result.lesions):
        raise LobuleError("regions.geojson has been edited. Diagnose the slide again.")
    lesions = {}
    for lesion, shape in zip(result.lesions, shapes, strict=True):
        outline = shapely.to_wkt(shapely.normalize(shape), rounding_precision=2)
        key = hashlib.sha256(outline.encode()).hexdigest()[:16]
        lesions[key] = Marked(key, outline, lesion.diagnosis, lesion)
    for (who, key), review in current(history).items():
        if who == reader_key and key and review.diagnosis:
            lesions.setdefault(key, Marked(key, review.outline, review.model_diagnosis))
    return list(lesions.values())


def nuclei(entry: Entry, view: Box) -> list[Any]:
    """The rings of the nuclei in view, whether the second opinion or `lobule nuclei` drew them."""
    tree, source = _indexed_nuclei(entry, entry.file(_NUCLEI).stat().st_mtime_ns)
    across, down = source.mpp_x, source.mpp_y
    box = shapely.box(view.x / across, view.y / down, view.right / across, view.bottom / down)
    return _rings(tree.geometries[tree.query(box)], source)


@lru_cache(1)
def _indexed_nuclei(entry: Entry, modified: int) -> tuple[Any, Source]:
    result = read_result(entry.folder)
    if result.source is None:
        raise LobuleError("The slide was not diagnosed, so its nuclei cannot be placed.")
    return shapely.STRtree(_read_shapes(entry, _NUCLEI, result)), result.source


def origin_of(result: Result) -> tuple[float, float]:
    """Where QuPath, and so every GeoJSON file, counts this slide's pixels from."""
    x, y = result.source.details.get("origin_px", (0, 0)) if result.source else (0, 0)
    return x, y


@contextmanager
def _noting(problems: list[str], part: str) -> Iterator[None]:
    try:
        yield
    except LobuleError as error:
        problems.append(f"The {part} cannot be shown: {error}")
    except (KeyError, IndexError, TypeError, ValueError):
        problems.append(f"The {part} cannot be shown: the result is damaged. Diagnose it again.")


def _read_shapes(entry: Entry, name: str, result: Result) -> Any:
    path = entry.file(name)
    if path.stat().st_size > _MOST_SHAPE_BYTES:
        raise LobuleError(f"{path} is over {_MOST_SHAPE_BYTES >> 20} MiB. Open it in QuPath.")
    try:
        shapes = shapely.get_parts(shapely.from_geojson(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, shapely.errors.GEOSException) as error:
        raise LobuleError(f"{path} is damaged. Diagnose the slide again.") from error
    return shapely.transform(shapes, lambda points: points + origin_of(result))


def _heatmap(entry: Entry) -> Json:
    heatmap = read_heatmap(entry.folder)
    rows, columns = heatmap.tissue.shape
    probabilities = heatmap.probabilities[heatmap.read].astype(float).round(4)
    if not np.isfinite(probabilities).all():
        raise ValueError("a probability is not a number")
    patches = np.column_stack([np.argwhere(heatmap.read), probabilities]).tolist()
    return {"patch_um": heatmap.patch_um, "rows": rows, "columns": columns, "patches": patches}


def _lesion(lesion: Marked, source: Source, review: Review | None) -> Json:
    shape = shapely.from_wkt(lesion.outline)
    x, y, right, bottom = shape.bounds
    found, outlined_mm2 = lesion.found, shape.area * source.mpp_x * source.mpp_y / UM2_PER_MM2
    return {
        "key": lesion.key,
        "number": found and found.number,
        "diagnosis": lesion.diagnosis,
        "probability": found and found.probability,
        "earlier": found is None,
        "size_mm": found and found.size_mm,
        "area_mm2": found.area_mm2 if found else outlined_mm2,
        "box": _box({"x": x, "y": y, "width": right - x, "height": bottom - y}, source),
        "rings": _rings(shape, source),
        "review": review and {"diagnosis": review.diagnosis, "number": review.number},
    }


def _box(pixels: Json, source: Source) -> list[float]:
    across, down = source.mpp_x, source.mpp_y
    x, y, width, height = (pixels[name] for name in ("x", "y", "width", "height"))
    return [x * across, y * down, width * across, height * down]


def _rings(shapes: Any, source: Source) -> list[Any]:
    scale = (source.mpp_x, source.mpp_y)
    rings = shapely.get_rings(shapely.get_parts(shapes))
    return [(shapely.get_coordinates(ring) * scale).round(2).tolist() for ring in rings]
