"""Places on a slide, in microns from the top left corner of its full-resolution image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # RGB, as (height, width, 3)
Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]

UM2_PER_MM2 = 1e6


class Box(NamedTuple):
    """A rectangle in microns."""

    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height
