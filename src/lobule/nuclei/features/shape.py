"""The twelve measures of shape, as ImageJ defines them, in microns."""

import numpy as np
import shapely

from lobule.geometry import Floats
from lobule.nuclei.features.borders import Rings
from lobule.nuclei.features.pixels import NuclearPixels


def shape_measures(pixels: NuclearPixels, border: Rings, mpp: float) -> dict[str, Floats]:
    points = border.points
    straight = border.shifted(points, 1) - points == points - border.shifted(points, -1)
    corners = border.only(~straight.all(axis=1))
    area, perimeter = pixels.sizes.astype(np.float64), _perimeters(corners)
    elongation = _elongations(pixels)
    major = np.sqrt(4 * area * elongation / np.pi)  # of the ellipse of equal area
    hulls = shapely.convex_hull(corners.polygons())
    width, height = (pixels.boxes[:, 2:] - pixels.boxes[:, :2]).T
    return {
        "Area": area * mpp**2,
        "Perim.": perimeter * mpp,
        "Width": width * mpp,
        "Height": height * mpp,
        "Major": major * mpp,
        "Minor": major / elongation * mpp,
        "Circ.": np.minimum(4 * np.pi * area / perimeter**2, 1),
        "Feret": _diameters(Rings(*shapely.get_coordinates(hulls, return_index=True))) * mpp,
        "AR": elongation,
        "Round": 1 / elongation,
        "Solidity": area / shapely.area(hulls),
        "eqSphPeri": 2 * np.sqrt(np.pi * area) * mpp,
    }


def _perimeters(corners: Rings) -> Floats:
    """The traced length with corners cut: after a long side, and then after every other step.

    This is ImageJ's rule, whose count of corners depends on where the trace starts, and so can
    differ from ImageJ's by one. Stored models were fitted to this start.
    """
    sides = np.abs(corners.points - corners.shifted(corners.points, -1)).sum(axis=1)
    places = np.arange(len(sides))
    restarts = (sides > 1) | (np.diff(corners.nucleus, prepend=-1) > 0)
    cut = (places - np.maximum.accumulate(places * restarts)) % 2 == 0
    return np.asarray(np.bincount(corners.nucleus, sides - cut * (2 - np.sqrt(2))))


def _elongations(pixels: NuclearPixels) -> Floats:
    """From the second moments; a pixel is a square, whose own moment is 1/12."""
    x, y = (one - pixels.spread(pixels.mean(one)) for one in (pixels.columns, pixels.rows))
    xx, yy, xy = pixels.mean(x * x) + 1 / 12, pixels.mean(y * y) + 1 / 12, pixels.mean(x * y)
    difference = np.hypot(xx - yy, 2 * xy)
    return np.asarray(np.sqrt((xx + yy + difference) / (xx + yy - difference)))


def _diameters(hulls: Rings) -> Floats:
    sizes, places = np.bincount(hulls.nucleus), hulls.points @ (1, 1j)
    longest = np.zeros(len(places))
    for step in range(1, sizes.max() // 2 + 1):
        longest = np.maximum(longest, np.abs(places - hulls.shifted(places, step)))
    return np.asarray(np.maximum.reduceat(longest, np.cumsum(sizes) - sizes))
