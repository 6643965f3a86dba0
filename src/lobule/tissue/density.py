"""Optical density: how much of each colour the slide absorbs, which adds up across stains."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lobule.geometry import Floats, Pixels
from lobule.slides import GLASS

_FLARE = 8  # stray light; without it the darkest pixels would be all noise


class Density(NamedTuple):
    red: Floats
    green: Floats
    blue: Floats

    @property
    def stain(self) -> Floats:
        """Haematoxylin and eosin both absorb green most; shadow, dust and green ink do not."""
        return self.green - (self.red + self.blue) / 2


def density(pixels: Pixels, glass: ArrayLike = GLASS) -> Density:
    levels = np.arange(256) + _FLARE
    tables = np.log((np.broadcast_to(glass, 3)[:, None] + _FLARE) / levels).astype(np.float32)
    channels = zip(cv2.split(pixels), tables, strict=True)
    return Density(
        *(np.asarray(cv2.LUT(channel, table), np.float32) for channel, table in channels)
    )


def odd(length: float) -> int:
    """The side of a centred window."""
    return 2 * int(length / 2) + 1


def glass_colour(overview: Pixels) -> Floats:
    """The colour of bare glass, which may be grey or tinted; failing any, that of the lamp.

    Otsu's method splits any image in two, even one that is all tissue, so its lighter class counts
    as glass only where it is featureless, nearly colourless and as light as the image gets.
    """
    step = max(1, round(np.sqrt(overview.size / 3 / 250_000)))
    sample = np.ascontiguousarray(overview[::step, ::step])
    green = cv2.extractChannel(sample, 1)
    split, _ = cv2.threshold(green, 0, 255, cv2.THRESH_OTSU)
    spread = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    brightest = float(np.percentile(green, 99))
    light = green >= max(min(split, brightest), 0.8 * brightest, 100)
    bare = light & (spread <= 8) & (np.abs(density(sample).stain) < 0.2)
    if bare.mean() > 0.02:
        return np.asarray(np.median(sample[bare], axis=0))
    return without_pink(np.maximum(np.percentile(sample, 99.5, axis=(0, 1)), 160))


def without_pink(light: Floats) -> Floats:
    """A green or yellow cast is the lamp's; a pink one may as well be eosin."""
    return np.array([light[0], light.max(), light[2]])
