"""Cut an area into tiles. A nucleus belongs to the one tile whose core holds its centre."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import shapely

from lobule.geometry import Box
from lobule.nuclei.network import MPP, STRIDE
from lobule.outlines.outline import Area, only_area

LARGEST_CORE = 1792
# The network sees 76 pixels around; the rest is room for a nucleus that crosses the seam.
MARGIN = 128


class Tile(NamedTuple):
    """A rectangle in pixels at the network's scale, counted from the slide's corner."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def box(self) -> Box:
        width, height = self.right - self.left, self.bottom - self.top
        return Box(self.left * MPP, self.top * MPP, width * MPP, height * MPP)

    def with_margin(self, within: "Tile") -> "Tile":
        return Tile(
            max(self.left - MARGIN, within.left),
            max(self.top - MARGIN, within.top),
            min(self.right + MARGIN, within.right),
            min(self.bottom + MARGIN, within.bottom),
        )


def cores_of(area: Area, largest: int = LARGEST_CORE) -> Iterator[Tile]:
    """Tiles that cover an area given in their pixels; none overlap, and none is mostly empty."""
    if area.is_empty:
        return
    left, top, right, bottom = (side / STRIDE for side in area.bounds)
    sides = (math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom))
    core = Tile(*(side * STRIDE for side in sides))
    width, height = core.right - core.left, core.bottom - core.top
    sparse = area.area < 0.4 * width * height and max(width, height) > 8 * MARGIN
    if max(width, height) <= largest and not sparse:
        yield core
        return
    if width >= height:
        middle = core.left + width // (2 * STRIDE) * STRIDE
        halves = core._replace(right=middle), core._replace(left=middle)
    else:
        middle = core.top + height // (2 * STRIDE) * STRIDE
        halves = core._replace(bottom=middle), core._replace(top=middle)
    for half in halves:
        yield from cores_of(only_area(area.intersection(shapely.box(*half))), largest)
