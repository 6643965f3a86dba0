"""Nuclei as a picture for people, and as a label mask for programs."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.geometry import Box, Pixels
from lobule.nuclei.finding import Nuclei
from lobule.slides import Slide

COUNTED, LEFT_OUT = (0, 230, 60), (255, 200, 0)
_SUBPIXEL_BITS = 4
_POINTS_AT_ONCE = 2_000_000


def draw_nuclei(slide: Slide, box: Box, mpp: float, nuclei: Nuclei) -> Pixels:
    """Green outlines count in the features; amber ones are left out."""
    picture = slide.read(box, mpp)
    for counted, colour in ((False, LEFT_OUT), (True, COUNTED)):
        outlines = nuclei.outlines[(nuclei.left_out == "") == counted]
        points, owners = shapely.get_coordinates(outlines, return_index=True)
        points = (points * (slide.mpp_x, slide.mpp_y) - (box.x, box.y)) / mpp - 0.5
        fixed = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
        if len(fixed):
            rings = np.split(fixed, np.flatnonzero(np.diff(owners)) + 1)
            cv2.polylines(picture, rings, True, colour, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    return picture


def label_mask(nuclei: Nuclei, width: int, height: int) -> NDArray[np.unsignedinteger]:
    """Each pixel whose centre lies in a nucleus gets its row number, from 1; the rest are 0."""
    mask = np.zeros((height, width), np.uint16 if len(nuclei) < 2**16 else np.uint32)
    bounds = np.rint(shapely.bounds(nuclei.outlines)).astype(int).clip(0, (width, height) * 2)
    widths, heights = (bounds[:, 2:] - bounds[:, :2]).T
    sizes = widths * heights
    for batch in np.array_split(np.arange(len(nuclei)), sizes.sum() // _POINTS_AT_ONCE + 1):
        owners = np.repeat(batch, sizes[batch])
        starts = np.repeat(np.cumsum(sizes[batch]) - sizes[batch], sizes[batch])
        down, across = np.divmod(np.arange(len(owners)) - starts, widths[owners])
        x, y = bounds[owners, 0] + across, bounds[owners, 1] + down
        shapely.prepare(nuclei.outlines[batch])
        inside = shapely.contains_xy(nuclei.outlines[owners], x + 0.5, y + 0.5)
        shapely.destroy_prepared(nuclei.outlines[batch])
        mask[y[inside], x[inside]] = owners[inside] + 1
    return mask
