"""The borders of nuclei, traced along the edges of their pixels as ImageJ's wand does."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.geometry import Floats
from lobule.nuclei.features.pixels import Indices, Labels, NuclearPixels

_SMOOTHINGS = 3
_MARGIN = 0.22  # pixels: smoothing shrinks a ring, and people draw just outside the membrane


class Rings(NamedTuple):
    """One closed line for each nucleus, in one list of points."""

    points: NDArray[Any]  # x and y
    nucleus: Indices

    def shifted(self, values: NDArray[Any], step: int) -> NDArray[Any]:
        """For each point, the value at the point `step` further round its ring."""
        sizes = np.bincount(self.nucleus)
        starts, size = (np.cumsum(sizes) - sizes)[self.nucleus], sizes[self.nucleus]
        return np.asarray(values[starts + (np.arange(len(starts)) - starts + step) % size])

    def only(self, kept: NDArray[np.bool_]) -> "Rings":
        return Rings(self.points[kept], self.nucleus[kept])

    def polygons(self) -> NDArray[np.object_]:
        return np.asarray(shapely.polygons(shapely.linearrings(self.points, indices=self.nucleus)))


def trace(labels: Labels, pixels: NuclearPixels) -> Rings:
    """Every pixel corner on each nucleus's outer border, clockwise from its top left."""
    rings = []
    for number, (left, top, right, bottom) in zip(pixels.numbers, pixels.boxes, strict=True):
        mask = (labels[top:bottom, left:right] == number).view(np.uint8)
        # OpenCV follows pixel centres; at twice the size, each of those is nearest to one corner.
        doubled = cv2.resize(mask, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        contours = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        rings.append(max(contours, key=len)[::-1, 0])
    nucleus = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    traced = Rings((np.concatenate(rings) + 1) // 2 + pixels.boxes[nucleus, :2], nucleus)
    return traced.only((traced.points != traced.shifted(traced.points, 1)).any(axis=1))


def smooth_outlines(border: Rings, log_odds: Floats) -> NDArray[np.object_]:
    """Polygons to draw and to export, which follow the zero of the log-odds between the pixels.

    The features are measured on the pixels, so nothing here changes them.
    """
    following = border.shifted(border.points, 1)
    middles = (border.points + following) / 2
    outwards = (following - border.points)[:, ::-1] * (1, -1)
    offsets = _to_crossing(log_odds, middles, outwards) + _MARGIN
    points = middles + outwards * offsets[:, None]
    for _ in range(_SMOOTHINGS):
        points = 0.6 * points + 0.2 * (border.shifted(points, 1) + border.shifted(points, -1))
    polygons = Rings(points.clip(0, log_odds.shape[::-1]), border.nucleus).polygons()
    outlines = np.asarray(shapely.simplify(polygons, 0.04, preserve_topology=False))
    # The two sides of a narrow notch or waist can cross.
    tangled = ~shapely.is_valid(outlines) | shapely.is_empty(outlines)
    outlines[tangled] = shapely.convex_hull(polygons[tangled])
    return outlines


def _to_crossing(log_odds: Floats, middles: Floats, outwards: Floats) -> Floats:
    """How far outside each pixel's edge the log-odds are zero; 0 where another nucleus begins."""
    last = np.array(log_odds.shape[::-1]) - 1
    sides = []
    for step in (-0.5, 0.5):
        x, y = (middles + step * outwards).astype(int).clip(0, last).T
        sides.append(log_odds[y, x])
    inside, outside = sides
    crosses = (inside > 0) & (outside <= 0)
    share = np.divide(inside, inside - outside, out=np.full(len(inside), 0.5), where=crosses)
    return np.asarray(share - 0.5)
