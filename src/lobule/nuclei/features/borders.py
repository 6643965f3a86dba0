"""The borders of nuclei, traced along the edges of their pixels as ImageJ's wand does."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.nuclei.features.pixels import Indices, Labels, NuclearPixels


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


def smooth_outlines(border: Rings) -> NDArray[np.object_]:
    """Polygons without the pixels' staircase, to draw and to export."""
    middles = (border.points + border.shifted(border.points, 1)) / 2
    smooth = 0.6 * middles + 0.2 * (border.shifted(middles, 1) + border.shifted(middles, -1))
    polygons = Rings(smooth, border.nucleus).polygons()
    return np.asarray(shapely.simplify(polygons, 0.12, preserve_topology=False))
