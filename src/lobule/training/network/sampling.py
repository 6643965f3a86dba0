"""Random windows from cached regions, in bags that each come from one slide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from lobule.geometry import Floats, Pixels
from lobule.training.targets import UNLABELLED, Targets, balanced

FEW_REGIONS = 4  # a slide with no more is sampled evenly
DECODED_BYTES = 2**30  # whatever the size of the cohort


@dataclass(frozen=True)
class Region:
    """A picture of up to about a square millimetre of one slide."""

    picture: Path
    mpp: float
    slide: int
    target: int  # the slide's label or, with outlines, the region's commonest
    weight: float
    patch_targets: Targets | None = None  # from outlines, on the network's patch grid


@dataclass(frozen=True)
class Batch:
    pixels: Pixels  # (bags, windows, side, side, 3)
    targets: Targets  # (bags,); UNLABELLED where outlines label the patches instead
    patch_targets: Targets  # (bags, windows, patches, patches)
    regions: Targets  # (bags, windows): where each window came from


class Sampler:
    """Draws windows at any rotation, either handedness and a scale within `zoom`."""

    def __init__(
        self, regions: Sequence[Region], mpp: float, window_px: int, patch_px: int, zoom: float
    ) -> None:
        self.regions, self.mpp, self.zoom = regions, mpp, zoom
        self.window_px, self.patch_px = window_px, patch_px
        self.chances = balanced(
            np.array([region.target for region in regions]),
            np.array([region.weight for region in regions]),
        )
        self.of_slide: dict[int, list[int]] = defaultdict(list)
        for index, region in enumerate(regions):
            if region.patch_targets is None:
                self.of_slide[region.slide].append(index)
        self.chooses_regions = any(len(own) > FEW_REGIONS for own in self.of_slide.values())
        # How well each region showed its slide's label when last seen; unseen ones go first.
        self.evidence = np.ones(len(regions))
        self._decode = lru_cache(DECODED_BYTES // (27 * window_px**2))(self._read)

    def draw(self, bags: int, windows: int, random: np.random.Generator) -> Batch:
        patches = self.window_px // self.patch_px
        batch = Batch(
            np.empty((bags, windows, self.window_px, self.window_px, 3), np.uint8),
            np.full(bags, UNLABELLED),
            np.full((bags, windows, patches, patches), UNLABELLED),
            np.empty((bags, windows), int),
        )
        for bag, index in enumerate(random.choice(len(self.regions), bags, p=self.chances)):
            first = self.regions[index]
            batch.regions[bag] = index
            if first.patch_targets is None:
                batch.targets[bag] = first.target
                batch.regions[bag] = self._telling_regions(first.slide, windows, random)
            zoom = self.zoom ** random.uniform(-1, 1)
            for window, source in enumerate(batch.regions[bag]):
                batch.pixels[bag, window], batch.patch_targets[bag, window] = self._window(
                    source, zoom, random
                )
        return batch

    def _telling_regions(self, slide: int, count: int, random: np.random.Generator) -> Targets:
        """A diagnosis may rest on one region in hundreds, so return to those that showed it."""
        candidates = self.of_slide[slide]
        chances = self.evidence[candidates] ** 4 + 0.01 / len(candidates)
        return random.choice(candidates, count, p=chances / chances.sum())

    def _read(self, index: int) -> Pixels:
        encoded = np.fromfile(self.regions[index].picture, np.uint8)
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)

    def _window(
        self, index: int, zoom: float, random: np.random.Generator
    ) -> tuple[Pixels, Targets | int]:
        region, picture = self.regions[index], self._decode(index)
        step = self.mpp * zoom / region.mpp
        if region.patch_targets is None and region.target <= 1 and random.random() < 0.1:
            picture = _fragment(picture, self.window_px * step, random)
        to_picture = _placement(picture.shape[:2], self.window_px, step, random)
        pixels = cv2.warpAffine(
            picture,
            to_picture,
            (self.window_px, self.window_px),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        return np.asarray(pixels, np.uint8), self._patch_targets(region, to_picture)

    def _patch_targets(self, region: Region, to_picture: Floats) -> Targets | int:
        if region.patch_targets is None:
            return UNLABELLED
        centres = np.arange(self.patch_px / 2, self.window_px, self.patch_px)
        x, y = np.meshgrid(centres, centres)
        points = np.tensordot(to_picture, np.stack([x, y, np.ones_like(x)]), axes=1)
        column, row = np.floor(points * region.mpp / (self.patch_px * self.mpp)).astype(int)
        rows, columns = region.patch_targets.shape
        padded = np.pad(region.patch_targets, 1, constant_values=UNLABELLED)
        return np.asarray(padded[row.clip(-1, rows) + 1, column.clip(-1, columns) + 1])


def _fragment(picture: Pixels, window: float, random: np.random.Generator) -> Pixels:
    """A piece smaller than the window.

    Small images are mirrored to fill it; if only cancers came small, mirrors would mean cancer.
    """
    sizes = np.array(picture.shape[:2])
    side = np.minimum(sizes, int(window * random.uniform(0.45, 0.8)))
    top, left = ((sizes - side) * random.beta(3, 3, 2)).astype(int)
    return picture[top : top + side[0], left : left + side[1]]


def _placement(
    shape: tuple[int, ...], window_px: int, step: float, random: np.random.Generator
) -> Floats:
    """The affine map from a window's pixels to the picture's."""
    angle = random.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = 1.1 ** random.uniform(-1, 1)
    linear = step * turn * [random.choice([-1, 1]) * stretch, 1 / stretch]
    sizes = np.array(shape[::-1])
    margin = np.minimum(sizes / 2, 0.4 * window_px * step)
    centre = random.uniform(margin, sizes - margin)
    return np.column_stack([linear, centre - linear @ np.full(2, window_px / 2)])
