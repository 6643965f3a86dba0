"""A drawing of two core biopsies in the colours of H&E. It is no patient's tissue."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from lobule.geometry import Floats, Mask, Pixels
from lobule.slides.formats import DRAWING

WIDTH, HEIGHT = 4800, 2800  # at 1 µm/px, so every length here is in microns too

GLASS = (244, 243, 245)
COLLAGEN = (226, 140, 184)
GROUND = (243, 200, 222)
CYTOPLASM = (190, 128, 186)
NECROSIS = (214, 108, 158)
CHROMATIN = (84, 46, 128)

Point = tuple[float, float]
Colour = tuple[int, int, int]


def write_drawing(path: Path) -> None:
    """As a tiled, pyramidal TIFF that states its scale, like a scanner's."""
    pixels = _Drawing().draw()
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 4):
            level = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
            tiff.write(
                level,
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 90},
                resolution=(1e4 / step, 1e4 / step),
                resolutionunit="CENTIMETER",
                subfiletype=int(step > 1),
                description=DRAWING,
                metadata=None,
            )


def is_drawing(path: Path) -> bool:
    try:
        with tifffile.TiffFile(path) as tiff:
            return tiff.pages.first.description == DRAWING
    except (OSError, ValueError, IndexError):
        return False


class _Drawing:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._pixels = np.full((HEIGHT, WIDTH, 3), GROUND, np.uint8)

    def draw(self) -> Pixels:
        self._stroma()
        for centre in ((500, 900), (1150, 760), (700, 2050), (1350, 1950)):
            self._lobule(centre)
        self._fat((1900, 800), 330)
        self._fat((4150, 2050), 330)
        for centre, radius in (((2800, 700), 190), ((3250, 880), 240), ((3750, 700), 170)):
            self._filled_duct(centre, radius)
        for nest in self._scatter((2750, 2000), 620, 420):
            self._cells(nest, self._random.uniform(10, 26), nucleus=5)
        self._pixels[~self._cores()] = GLASS
        grain = self._random.integers(0, 9, (HEIGHT, WIDTH, 1), np.uint8)
        return np.asarray(cv2.GaussianBlur(self._pixels - grain, (3, 3), 0.6), np.uint8)

    def _cores(self) -> Mask:
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        for row in (800, 2000):
            for x in range(650, WIDTH - 600, 60):
                y = row + 70 * np.sin(x / 600 + row)
                cv2.circle(mask, (x, int(y)), int(self._random.uniform(395, 425)), 1, -1)
        return mask > 0

    def _stroma(self) -> None:
        for x, y in self._random.uniform((0, 0), (WIDTH, HEIGHT), (40_000, 2)):
            angle = 35 * np.sin(x / 310) + 35 * np.cos(y / 240) + self._random.normal(0, 8)
            self._blob((x, y), (self._random.uniform(15, 55), 2), COLLAGEN, angle)
            if self._random.random() < 0.15:
                self._blob((x, y + 3), (6, 2), CHROMATIN, angle)

    def _fat(self, centre: Point, radius: float) -> None:
        for x in np.arange(-radius, radius, 72):
            for y in np.arange(-radius, radius, 72):
                place = np.add(centre, (x + y % 144 / 2, y)) + self._random.normal(0, 4, 2)
                if np.hypot(x, y) < radius:
                    self._blob(tuple(place), tuple(self._random.uniform(29, 37, 2)), GLASS)

    def _lobule(self, centre: Point) -> None:
        for x, y in self._scatter(centre, 190, 34):
            radius = self._random.uniform(17, 25)
            self._blob((x, y), (radius + 5, radius + 5), CYTOPLASM)
            self._blob((x, y), (radius / 3, radius / 3), GLASS)
            for turn in np.linspace(0, 2 * np.pi, 14, endpoint=False):
                place = (x + radius * np.cos(turn), y + radius * np.sin(turn))
                self._blob(place, (3.5, 3), CHROMATIN, np.degrees(turn))

    def _filled_duct(self, centre: Point, radius: float) -> None:
        self._blob(centre, (radius + 14, radius + 14), COLLAGEN)
        self._cells(centre, radius, nucleus=4.5)
        self._blob(centre, (radius / 4, radius / 5), NECROSIS, 30)
        for place in self._scatter(centre, 0.8 * radius, 9):
            self._blob(place, tuple(self._random.uniform(12, 22, 2)), GLASS)

    def _cells(self, centre: Point, radius: float, nucleus: float) -> None:
        self._blob(centre, (radius + 4, radius + 4), CYTOPLASM)
        for place in self._scatter(centre, radius, int((radius / nucleus) ** 2 / 2.4) + 1):
            size = nucleus * self._random.uniform(0.75, 1.2)
            self._blob(place, (size, 0.8 * size), CHROMATIN, self._random.uniform(0, 180))

    def _scatter(self, centre: Point, radius: float, count: int) -> list[Point]:
        """Points spread evenly over a disc, as the seeds of a sunflower are."""
        index = np.arange(count) + 0.5
        distance, turn = radius * np.sqrt(index / count), index * np.pi * (3 - np.sqrt(5))
        jitter: Floats = self._random.normal(0, 0.2 * radius / np.sqrt(count), (2, count))
        xs = centre[0] + distance * np.cos(turn) + jitter[0]
        return list(zip(xs, centre[1] + distance * np.sin(turn) + jitter[1], strict=True))

    def _blob(
        self, centre: tuple[float, ...], axes: tuple[float, ...], colour: Colour, angle: float = 0
    ) -> None:
        shade = self._random.normal(0, 0 if colour == GLASS else 8)
        shaded = [min(max(channel + shade, 16), 255) for channel in colour]
        box = (centre, (2 * axes[0], 2 * axes[1]), angle)
        cv2.ellipse(self._pixels, box, shaded, -1)
