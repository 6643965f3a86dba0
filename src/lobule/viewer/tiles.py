"""A slide as the square JPEG tiles of a deep zoom, in which each level doubles the last."""

import math
import threading

import cv2
import numpy as np

from lobule.errors import LobuleError
from lobule.geometry import Box, Pixels
from lobule.slides import Slide

TILE = 512  # a browser spends more on each request than the server does on each pixel
_QUALITY = 90
_CHEAP_STEP = 4  # up to this reduction a tile is quick to read, even with no pyramid
_SLACK = 1.1  # the overview may be enlarged by this much


def jpeg(pixels: Pixels) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


class DeepZoom:
    """Pixels are square here even where the scanner's are not.

    The `overview` saved with the result serves the coarse levels, each of whose tiles would
    otherwise decode much of the slide. With no `slide`, it serves them all.
    """

    def __init__(self, bounds: Box, slide: Slide | None, overview: Pixels | None) -> None:
        self.bounds, self.slide, self._overview = bounds, slide, overview
        self._overview_mpp = math.inf if overview is None else bounds.width / overview.shape[1]
        self.mpp = min(slide.mpp_x, slide.mpp_y) if slide else self._overview_mpp
        self.width = max(1, round(bounds.width / self.mpp))
        self.height = max(1, round(bounds.height / self.mpp))
        self.finest_level = math.ceil(math.log2(max(self.width, self.height)))
        self._coarse: dict[int, Pixels] = {}
        self._lock = threading.Lock()

    def describe(self) -> dict[str, float]:
        return {"width": self.width, "height": self.height, "mpp": self.mpp, "tile": TILE}

    def tile(self, level: int, column: int, row: int) -> Pixels:
        """Raises LobuleError if there is no such tile, or if the slide is damaged there."""
        if not 0 <= level <= self.finest_level:
            raise LobuleError("The slide has no such level.")
        step = 2 ** (self.finest_level - level)
        level_width, level_height = math.ceil(self.width / step), math.ceil(self.height / step)
        x, y = column * TILE, row * TILE
        if not (0 <= x < level_width and 0 <= y < level_height):
            raise LobuleError("The slide has no such tile.")
        width, height = min(TILE, level_width - x), min(TILE, level_height - y)
        mpp = self.mpp * step
        if self.slide and (step <= _CHEAP_STEP or mpp * _SLACK < self._overview_mpp):
            return self.slide.read(Box(x * mpp, y * mpp, width * mpp, height * mpp), mpp)
        assert self._overview is not None
        with self._lock:
            if level not in self._coarse:
                self._coarse[level] = shrink(self._overview, level_width, level_height)
        return self._coarse[level][y : y + height, x : x + width]


def shrink(pixels: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
