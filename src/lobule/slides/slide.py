"""A slide, read at any place and scale."""

from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from lobule.geometry import Box, Pixels
from lobule.slides.pyramid import GLASS, Level, Pyramid
from lobule.slides.resampling import OVERSAMPLING, Axis, resample

SAME_SCALE = 1.02  # a level at 2.016 µm/px serves a read at 2.0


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
        self.doubts = pyramid.doubts  # sentences that keep its diagnosis from being `ok`
        self.details: dict[str, Any] = pyramid.details | {
            "stated_mpp": list(pyramid.mpp) if pyramid.mpp else None,
            "origin_px": list(pyramid.origin_px),
            "unread_scenes": list(pyramid.unread_scenes),
            "colour": "as stored; ICC profiles are not applied",
        }
        self._pyramid = pyramid

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.width * self.mpp_x, self.height * self.mpp_y)

    @property
    def coarsest_pixels(self) -> int:
        """How many pixels a read of the whole slide decodes, at the least."""
        return min(level.width * level.height for level in self._pyramid.levels)

    def read(self, box: Box, mpp: float) -> Pixels:
        """The box at this scale, from the coarsest level that is fine enough.

        What lies outside the image is glass. Raises DamagedRegionError if a tile is corrupt.
        """
        width, height = max(1, round(box.width / mpp)), max(1, round(box.height / mpp))
        levels = self._pyramid.levels
        index = max((i for i, level in enumerate(levels) if self._serves(level, mpp)), default=0)
        level = levels[index]
        um_x, um_y = self.mpp_x * level.step_x, self.mpp_y * level.step_y
        across = Axis(box.x / um_x, box.width / width / um_x)
        down = Axis(box.y / um_y, box.height / height / um_y)
        pixels = np.full((height, width, 3), GLASS, np.uint8)
        for rows in down.parts(height, self.height / level.step_y):
            for columns in across.parts(width, self.width / level.step_x):
                source = self._read_extended(index, across.source(columns), down.source(rows))
                block = resample(source, across, columns, down, rows)
                pixels[rows.start : rows.stop, columns.start : columns.stop] = block
        return pixels

    def close(self) -> None:
        self._pyramid.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _serves(self, level: Level, mpp: float) -> bool:
        """Decoding at reduced scale only stands in for binning, so it changes no pixel much."""
        coarsest = mpp / OVERSAMPLING if level.reduced else mpp * SAME_SCALE
        return max(level.step_x * self.mpp_x, level.step_y * self.mpp_y) <= coarsest

    def _read_extended(self, index: int, xs: range, ys: range) -> Pixels:
        """Read past the level's edge by repeating it, so that no glass bleeds into the image."""
        level = self._pyramid.levels[index]
        x, columns, left, right = _clip(xs, level.width)
        y, rows, top, bottom = _clip(ys, level.height)
        pixels = self._pyramid.read(index, x, y, columns, rows)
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
