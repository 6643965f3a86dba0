"""A labelled area of a slide, and the repair of shapes drawn by hand."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, Polygon

from lobule.errors import LobuleError

Area: TypeAlias = Polygon | MultiPolygon

MAX_NESTING = 32
MAX_COORDINATE = 1e8
# Intersecting shapes takes time in the square of their tangles, so those are counted first.
MAX_NEIGHBOURS = 30
_FEW_POINTS = 500


class OutlineError(LobuleError):
    """A file of outlines cannot be used."""


@dataclass(frozen=True)
class Outline:
    """An area in full-resolution pixels from the top left corner of the image."""

    label: str
    shape: Area


class Drawing(NamedTuple):
    """An area as a file has it, before its names are understood."""

    names: tuple[str, ...]  # whatever may hold its label, the most trusted first
    shape: Area
    layer: int = 0
    negative: bool = False  # a hole in the other drawings of its layer


def polygons_of(shape: Any) -> list[Polygon]:
    """The parts of any geometry that have an area."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return [part for part in parts if isinstance(part, Polygon) and part.area > 0]


def only_area(shape: Any) -> Area:
    """A geometry less the points and lines that clipping leaves behind."""
    parts = polygons_of(shape)
    return parts[0] if len(parts) == 1 else MultiPolygon(parts)


def as_points(pairs: Any) -> NDArray[np.float64]:
    """An (n, 2) array from pairs of numbers, or of their text."""
    try:
        points = np.array([(x, y) for x, y in pairs], np.float64).reshape(len(pairs), 2)
    except (TypeError, ValueError, OverflowError):
        raise OutlineError("a point's coordinates are missing or are not two numbers") from None
    if not (np.abs(points) <= MAX_COORDINATE).all():
        raise OutlineError("a point's coordinates are missing or are too large to be pixels")
    return points


def enclosed_by(points: NDArray[np.float64]) -> Area:
    """All that a line goes around, even if it crosses itself; empty under three points."""
    if len(points) < 3:
        return Polygon()
    polygon = Polygon(points)
    if len(points) > _FEW_POINTS or not polygon.is_valid:
        points = points[np.r_[True, np.diff(points, axis=0).any(axis=1)]]
        strokes = shapely.linestrings(np.stack([points, np.roll(points, -1, axis=0)], axis=1))
        refuse_tangles(strokes, "an outline runs over itself too often to enclose an area")
        return only_area(shapely.make_valid(polygon, method="structure", keep_collapsed=False))
    return polygon


def refuse_tangles(shapes: Any, complaint: str) -> None:
    """Raise if, on average, a shape's box meets those of more than MAX_NEIGHBOURS others."""
    allowed = MAX_NEIGHBOURS * len(shapes) + 10_000
    if len(shapes) ** 2 <= allowed:
        return
    tree, step = shapely.STRtree(shapes), max(1, 4_000_000 // len(shapes))
    for start in range(0, len(shapes), step):
        allowed -= tree.query(shapes[start : start + step]).shape[1]
        if allowed < 0:
            raise OutlineError(complaint)
