"""A slide, read at any place and scale by one resampling for every format."""

import math
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from PIL import Image

from lobule.geometry import Box, Pixels
from lobule.slides.pyramid import GLASS, Pyramid

_BLOCK = 2048  # stored pixels a side that are in memory at once
_NEAR_ENOUGH = 1.02  # a level at 2.016 µm/px serves a read at 2.0


class _Axis(NamedTuple):
    """Where the pixels of a read lie along one axis of a level."""

    start: float
    ratio: float  # the level's pixels to one of the read's
    stored: int  # the level's length

    @property
    def binning(self) -> int:
        """Whole pixels that are averaged first, which is quick and leaves the filter enough."""
        return max(1, int(self.ratio / 2))

    def source(self, part: range) -> tuple[range, float, float]:
        """The level's pixels that the filter touches, and the part's edges in bins of them."""
        low, high = self.start + part.start * self.ratio, self.start + part.stop * self.ratio
        reach = self.ratio / 2 if self.ratio >= 1 else 2
        first = math.floor((low - reach) / self.binning)
        last = math.ceil((high + reach) / self.binning)
        pixels = range(first * self.binning, last * self.binning)
        return pixels, low / self.binning - first, high / self.binning - first

    def parts(self, count: int, extent: float) -> list[range]:
        """Runs of the read's pixels whose centres lie in the image, each at most a block long."""
        first = max(0, math.ceil(-self.start / self.ratio - 0.5))
        last = min(count, math.ceil((extent - self.start) / self.ratio - 0.5))
        run = max(1, int(_BLOCK / self.ratio))
        return [range(at, min(at + run, last)) for at in range(first, last, run)]


class Slide:
    """An open slide or plain image. It may be read from several threads at once."""

    def __init__(
        self, path: Path, pyramid: Pyramid, mpp: tuple[float, float], files: list[Path]
    ) -> None:
        self.path = path
        self.files = files
        self.width, self.height = pyramid.levels[0].width, pyramid.levels[0].height
        self.mpp_x, self.mpp_y = mpp
        self.origin_px = pyramid.origin_px
        self.unread_scenes = pyramid.unread_scenes
        self.details: dict[str, Any] = pyramid.details | {
            "stated_mpp": list(pyramid.mpp) if pyramid.mpp else None,
            "colour": "as stored; ICC profiles are not applied",
        }
        self._pyramid = pyramid

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width * self.mpp_x, self.height * self.mpp_y)

    def read(self, box: Box, mpp: float) -> Pixels:
        """The box at this scale, from the coarsest level that is fine enough.

        What lies outside the image is glass. Raises DamagedRegionError if a tile is corrupt.
        """
        width, height = max(1, round(box.width / mpp)), max(1, round(box.height / mpp))
        index = self._level_for(mpp)
        level = self._pyramid.levels[index]
        um_x, um_y = self.mpp_x * level.step_x, self.mpp_y * level.step_y
        across = _Axis(box.x / um_x, box.width / width / um_x, level.width)
        down = _Axis(box.y / um_y, box.height / height / um_y, level.height)
        pixels = np.full((height, width, 3), GLASS, np.uint8)
        for rows in down.parts(height, self.height / level.step_y):
            for columns in across.parts(width, self.width / level.step_x):
                block = self._resample(index, across, columns, down, rows)
                pixels[rows.start : rows.stop, columns.start : columns.stop] = block
        return pixels

    def close(self) -> None:
        self._pyramid.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _level_for(self, mpp: float) -> int:
        fine_enough = (
            index
            for index, level in enumerate(self._pyramid.levels)
            if max(level.step_x * self.mpp_x, level.step_y * self.mpp_y) <= mpp * _NEAR_ENOUGH
        )
        return max(fine_enough, default=0)

    def _resample(
        self, level: int, across: _Axis, columns: range, down: _Axis, rows: range
    ) -> Pixels:
        (xs, left, right), (ys, top, bottom) = across.source(columns), down.source(rows)
        source = self._read_extended(level, xs, across.stored, ys, down.stored)
        if across.binning > 1 or down.binning > 1:
            bins = (len(xs) // across.binning, len(ys) // down.binning)
            source = np.asarray(cv2.resize(source, bins, interpolation=cv2.INTER_AREA))
        # Hamming's window is as sharp as an average over the pixel's area, and takes any offset.
        shrinking = min(across.ratio, down.ratio) >= 1 / _NEAR_ENOUGH
        window = Image.Resampling.HAMMING if shrinking else Image.Resampling.BICUBIC
        size, edges = (len(columns), len(rows)), (left, top, right, bottom)
        return np.asarray(Image.fromarray(source).resize(size, window, edges))

    def _read_extended(self, level: int, xs: range, width: int, ys: range, height: int) -> Pixels:
        """Read past the level's edge by repeating it, so that no glass bleeds into the image."""
        (x, columns, left, right), (y, rows, top, bottom) = _clip(xs, width), _clip(ys, height)
        pixels = self._pyramid.read(level, x, y, columns, rows)
        if left or right or top or bottom:
            extended = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_REPLICATE)
            return np.asarray(extended)
        return pixels


def _clip(span: range, stored: int) -> tuple[int, int, int, int]:
    """The start and length of what is stored of the span, and what is lacking on either side."""
    first = min(max(span.start, 0), stored - 1)
    count = max(1, min(span.stop, stored) - first)
    before = max(0, first - span.start)
    return first, count, before, len(span) - count - before
