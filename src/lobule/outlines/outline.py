"""A labelled area of a slide, and the repair of shapes drawn by hand."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, Polygon

from lobule.errors import LobuleError

Area: TypeAlias = Polygon | MultiPolygon
Points = NDArray[np.float64]

MAX_NESTING = 32
MAX_COORDINATE = 1e8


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
    rings: list[Points]  # its edge, then its holes; none for a dot, a ruler or an open line
    layer: int = 0
    negative: bool = False  # a hole in the other drawings of its layer


def polygons_of(shape: Any) -> list[Polygon]:
    """The parts of any geometry that have an area."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return list(parts[shapely.area(parts) > 0])


def only_area(shape: Any) -> Area:
    """A geometry less the points and lines that clipping leaves behind."""
    parts = polygons_of(shape)
    return parts[0] if len(parts) == 1 else shapely.multipolygons(parts) if parts else Polygon()


def as_points(pairs: Any) -> Points:
    """An (n, 2) array from pairs of numbers, or of their text."""
    try:
        points = np.array([(x, y) for x, y in pairs], np.float64).reshape(len(pairs), 2)
    except (TypeError, ValueError, OverflowError):
        raise OutlineError("a point's coordinates are missing or are not two numbers") from None
    if not (np.abs(points) <= MAX_COORDINATE).all():
        raise OutlineError("a point's coordinates are missing or are too large to be pixels")
    return points


def enclosed_by(shell: Points, *holes: Points) -> Area:
    """All that a line goes around, even if it crosses itself, less its holes."""
    if len(shell) < 3:
        return Polygon()
    shape = Polygon(shell, [hole for hole in holes if len(hole) >= 3])
    if shape.is_valid:
        return shape
    if holes:
        return only_area(enclosed_by(shell) - shapely.union_all([enclosed_by(h) for h in holes]))
    return only_area(shapely.make_valid(shape, method="structure", keep_collapsed=False))
