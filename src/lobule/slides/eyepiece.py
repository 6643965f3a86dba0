"""A photograph through the eyepiece: a lit disc, whose dark surround is no part of the slide."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lobule.errors import DamagedRegionError
from lobule.geometry import Pixels
from lobule.slides.pyramid import GLASS, Filtered, Pyramid

_LARGEST_PHOTOGRAPH = 110_000_000  # pixels
_DARK = 110
_THUMBNAIL = 256
_RIM = 0.02  # of the radius: the field stop is out of focus, so its edge is dim


class _Disc(NamedTuple):
    """In full-resolution pixels."""

    x: float
    y: float
    radius: float


class _LitDisc(Filtered):
    def __init__(self, source: Pyramid, disc: _Disc) -> None:
        super().__init__(source)
        self._disc = disc
        self.details["lit_disc_px"] = [round(value) for value in disc]

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        steps, disc = self.levels[level], self._disc
        across = (np.arange(x, x + width, dtype=np.float32) + 0.5) * steps.step_x - disc.x
        down = (np.arange(y, y + height, dtype=np.float32) + 0.5) * steps.step_y - disc.y
        lit = across**2 + down[:, None] ** 2 <= disc.radius**2
        pixels = self.source.read(level, x, y, width, height)
        return np.where(lit[..., None], pixels, np.uint8(GLASS))


def without_surround(pyramid: Pyramid) -> Pyramid:
    """The picture with glass around its lit disc or, if it has none, as it is."""
    full = pyramid.levels[0]
    if min(full[:2]) < 64 or full.width * full.height > _LARGEST_PHOTOGRAPH:
        return pyramid
    index = len(pyramid.levels) - 1
    width, height = pyramid.levels[index][:2]
    corners = [(x, y) for x in (0, width - 1) for y in (0, height - 1)]
    try:
        if sum(pyramid.read(index, x, y, 1, 1).mean() < _DARK for x, y in corners) < 2:
            return pyramid
        picture = pyramid.read(index, 0, 0, width, height)
    except DamagedRegionError:
        return pyramid
    shrink = _THUMBNAIL / max(width, height)
    size = (max(1, round(width * shrink)), max(1, round(height * shrink)))
    thumbnail = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
    if (disc := _find_disc(thumbnail)) is None:
        return pyramid
    return _LitDisc(pyramid, _Disc(*(value * full.width / size[0] for value in disc)))


def _find_disc(thumbnail: Pixels) -> _Disc | None:
    light = thumbnail.mean(axis=2, dtype=np.float32)
    dark, bright = np.sort(light[[0, 0, -1, -1], [0, -1, 0, -1]])[1], np.percentile(light, 97)
    if dark > 0.55 * bright:
        return None
    lit = (light > dark + 0.2 * (bright - dark)).view(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    edge = max(contours, key=cv2.contourArea)[:, 0] + 0.5
    # The frame may cut the disc, and its sides are no part of the circle.
    edge = edge[((edge > 1) & (edge < np.array(light.shape[::-1]) - 1)).all(axis=1)]
    if len(edge) < 40:
        return None
    terms = np.column_stack([2 * edge, np.ones(len(edge))])
    (x, y, rest), *_ = np.linalg.lstsq(terms, (edge**2).sum(axis=1), rcond=None)
    radius = math.sqrt(max(0, rest + x**2 + y**2))
    misfit = np.percentile(np.abs(np.hypot(edge[:, 0] - x, edge[:, 1] - y) - radius), 80)
    rows, columns = np.indices(light.shape) + 0.5
    outside = light[np.hypot(columns - x, rows - y) > 1.03 * radius + 1]
    # Dark tissue has detail, and must never be taken for the surround.
    featureless = outside.size > 20 and outside.std() < 0.06 * bright
    if misfit > 0.04 * radius or radius < 0.15 * min(light.shape) or not featureless:
        return None
    return _Disc(float(x), float(y), (1 - _RIM) * radius - 0.5)
