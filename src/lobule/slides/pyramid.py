"""What every reader gives: the stored levels of one image, addressed in their own pixels."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from lobule.errors import SlideError
from lobule.geometry import Pixels

GLASS = 243  # the grey of whatever was not scanned: what a scanner makes of clean glass

MAX_SIDE = 1_000_000  # 100 mm at 0.1 µm/px
MAX_PIXELS = 200_000_000_000  # a 75 × 50 mm slide at 0.14 µm/px
MAX_DECODED_PIXELS = 150_000_000  # in a plain image, tile or strip, which is decoded whole
TO_PYRAMID = "convert it with `vips tiffsave IN OUT.tif --tile --pyramid --compression jpeg`"


class Level(NamedTuple):
    """One resolution; a step is the size of its pixel in full-resolution pixels."""

    width: int
    height: int
    step_x: float
    step_y: float
    reduced: bool = False  # not stored, but decoded from a finer level at reduced scale


class Pyramid(ABC):
    """Levels run from the finest to the coarsest. `read` is safe from several threads."""

    def __init__(self, levels: list[Level], details: dict[str, Any]) -> None:
        check_size(levels[0].width, levels[0].height)
        self.levels = levels
        self.details = details
        self.mpp: tuple[float, float] | None = None  # as the file states it
        self.rival_mpp: tuple[float, float] | None = None  # as it states it in another place
        self.origin_px = (0, 0)
        self.unread_scenes: list[str] = []
        self.doubts: tuple[str, ...] = ()

    @abstractmethod
    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        """A rectangle that lies inside the level. Raises DamagedRegionError."""

    @abstractmethod
    def close(self) -> None: ...


class Filtered(Pyramid):
    """Another pyramid, whose pixels a subclass changes as they are read."""

    def __init__(self, source: Pyramid) -> None:
        super().__init__(source.levels, source.details)
        self.source = source
        self.mpp, self.rival_mpp = source.mpp, source.rival_mpp
        self.origin_px = source.origin_px
        self.unread_scenes = source.unread_scenes
        self.doubts = source.doubts

    def close(self) -> None:
        self.source.close()


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise SlideError("The image has no pixels; export the slide again.")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise SlideError(
            f"The image claims {width:,} × {height:,} pixels, past the limit of {MAX_SIDE:,} "
            f"a side and {MAX_PIXELS // 10**9} gigapixels; if that is true, export it in parts."
        )


def place_level(
    full: tuple[int, int], size: tuple[int, int], tile: tuple[int, int] = (1, 1)
) -> Level:
    """Work out a level's steps, which its size gives away only roughly.

    Writers round a level's size, and some pad it to whole tiles. The plain ratio of sizes would
    then shift the far corner of the slide, by millimetres in the second case.
    """
    ratios = [whole / part for whole, part in zip(full, size, strict=True)]
    step = max(1, round(ratios[full[0] < full[1]]))
    if all(abs(whole / step - part) < 1 for whole, part in zip(full, size, strict=True)):
        return Level(*size, step, step)
    step = 2 ** max(0, math.ceil(math.log2(max(ratios))))
    sides = zip(full, size, tile, strict=True)
    if all(math.ceil(whole / step / side) * side == part for whole, part, side in sides):
        return Level(math.ceil(full[0] / step), math.ceil(full[1] / step), step, step)
    return Level(*size, ratios[0], ratios[1])


def on_glass(rgba: Pixels) -> Pixels:
    """Lay pixels with straight alpha on glass."""
    if rgba[..., 3].min() == 255:
        return np.ascontiguousarray(rgba[..., :3])
    alpha = rgba[..., 3:].astype(np.uint16)
    return np.asarray((rgba[..., :3] * alpha + GLASS * (255 - alpha) + 127) // 255, np.uint8)
