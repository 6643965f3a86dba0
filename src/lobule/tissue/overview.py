"""The whole slide at low power, read around any damage."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lobule.errors import DamagedRegionError, SlideError
from lobule.geometry import Box, Mask, Pixels
from lobule.slides import GLASS, Slide

_FINEST_MPP = 4.0
_MAX_PIXELS = 4_000_000  # a larger slide gets a coarser overview, so memory stays flat
_BLOCK, _RETRIED_BLOCK, _SMALLEST_BLOCK = 512, 64, 8
_MAX_FAILURES = 600  # past this the file is a wreck, and failing blocks are no longer split


class Overview(NamedTuple):
    mpp: float
    pixels: Pixels
    damaged: Mask


def read_overview(slide: Slide) -> Overview:
    """Raises SlideError if nothing can be decoded."""
    bounds = slide.bounds
    mpp = max(_FINEST_MPP, math.sqrt(bounds.width * bounds.height / _MAX_PIXELS))
    height, width = math.ceil(bounds.height / mpp), math.ceil(bounds.width / mpp)
    pixels = np.full((height, width, 3), GLASS, np.uint8)
    damaged = np.zeros((height, width), bool)
    blocks = _split(0, 0, width, height, _BLOCK)
    failures = 0
    while blocks:
        x, y, side = blocks.pop(0)
        place = np.s_[y : y + side, x : x + side]
        rows, columns = damaged[place].shape
        box = Box(x * mpp, y * mpp, columns * mpp, rows * mpp)
        try:
            pixels[place] = _read_any_level(slide, box, mpp, retry=side <= _RETRIED_BLOCK)
        except DamagedRegionError as error:
            failures += 1
            if side > _SMALLEST_BLOCK and failures < _MAX_FAILURES:
                blocks += _split(x, y, columns, rows, side // 2)
                continue
            damaged[place] = True
            if damaged.all():
                raise SlideError(f"{error} No other part can be; copy the file again.") from error
    # A last row or column that is under half inside the image was read as glass.
    if height > 1 and height - bounds.height / mpp >= 0.5:
        pixels[-1], damaged[-1] = pixels[-2], damaged[-2]
    if width > 1 and width - bounds.width / mpp >= 0.5:
        pixels[:, -1], damaged[:, -1] = pixels[:, -2], damaged[:, -2]
    return Overview(mpp, pixels, damaged)


def _split(x: int, y: int, width: int, height: int, side: int) -> list[tuple[int, int, int]]:
    return [(x + i, y + j, side) for j in range(0, height, side) for i in range(0, width, side)]


def _read_any_level(slide: Slide, box: Box, mpp: float, retry: bool) -> Pixels:
    """One bad tile of a coarse level hides millimetres that a finer level may still hold."""
    try:
        return slide.read(box, mpp)
    except DamagedRegionError:
        if not retry:
            raise
    size = (round(box.width / mpp), round(box.height / mpp))
    finer = slide.read(box, max(mpp / 8, slide.mpp_x))
    return np.asarray(cv2.resize(finer, size, interpolation=cv2.INTER_AREA))
