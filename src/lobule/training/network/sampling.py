"""Random windows from cached regions, in bags that each come from one slide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from lobule.geometry import Floats, Mask, Pixels
from lobule.patches import Optics
from lobule.training.network.artefacts import cut_edge, degrade
from lobule.training.network.cellularity import cellularity
from lobule.training.targets import AGREES, NORMAL, UNLABELLED, Targets, balanced

FEW_REGIONS = 4  # a slide with no more is sampled evenly
DECODED_BYTES = 2**30  # whatever the size of the cohort
PLACES_TRIED = 3  # for a window; the more nuclei a place has, the likelier it is taken
CROWDED, CROWDED_SHARE = 0.04, 0.6  # the least cellularity, and its share of the window's most
FULL_CELLULARITY = 255 * 4  # a cellularity of a quarter fills the byte that keeps it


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
class Variety:
    """How windows vary, besides turning; each share is of all windows."""

    zoom: float = 1.3
    edges: float = 0.15  # cut off by glass
    degraded: float = 0.4
    fragments: float = 0.12  # of those without cancer
    bare_below: float = 0.018  # the cellularity under which a patch is never a lesion


UNVARIED = Variety(zoom=1, edges=0, degraded=0, fragments=0, bare_below=0)


@dataclass(frozen=True)
class Batch:
    pixels: Pixels  # (bags, windows, side, side, 3)
    targets: Targets  # (bags,); UNLABELLED where outlines label the patches instead
    patch_targets: Targets  # (bags, windows, patches, patches)
    bare: Mask  # the same shape: patches with next to no nuclei
    crowded: Mask  # and those with the most, which show a small field's label
    regions: Targets  # (bags, windows): where each window came from


def balance(regions: Sequence[Region]) -> list[Region]:
    """The same regions, weighted so that each diagnosis is drawn equally often."""
    targets = np.array([region.target for region in regions])
    weights = balanced(targets, np.array([region.weight for region in regions]))
    return [replace(r, weight=weight) for r, weight in zip(regions, weights, strict=True)]


class Sampler:
    """Draws regions by their weight, and windows from them at any rotation and handedness."""

    def __init__(self, regions: Sequence[Region], optics: Optics, variety: Variety) -> None:
        self.regions, self.optics, self.variety = regions, optics, variety
        self.weights = np.array([region.weight for region in regions])
        self.of_slide: dict[int, list[int]] = defaultdict(list)
        for index, region in enumerate(regions):
            if region.patch_targets is None:
                self.of_slide[region.slide].append(index)
        self.chooses_regions = any(len(own) > FEW_REGIONS for own in self.of_slide.values())
        # How well each region showed its slide's label when last seen; unseen ones go first.
        self.evidence = np.ones(len(regions))
        self._decode = lru_cache(DECODED_BYTES // (18 * optics.window_px**2))(self._read)

    def draw(self, bags: int, windows: int, random: np.random.Generator) -> Batch:
        side, patches = self.optics.window_px, self.optics.patches
        batch = Batch(
            np.empty((bags, windows, side, side, 3), np.uint8),
            np.full(bags, UNLABELLED),
            np.full((bags, windows, patches, patches), UNLABELLED),
            np.empty((bags, windows, patches, patches), bool),
            np.zeros((bags, windows, patches, patches), bool),
            np.empty((bags, windows), int),
        )
        chances = self.weights / self.weights.sum()
        for bag, index in enumerate(random.choice(len(self.regions), bags, p=chances)):
            first = self.regions[index]
            batch.regions[bag] = index
            if first.patch_targets is None:
                batch.targets[bag] = first.target
                batch.regions[bag] = self._likely_regions(first.slide, windows, random)
            zoom = self.variety.zoom ** random.uniform(-1, 1)
            for window, source in enumerate(batch.regions[bag]):
                place = bag, window
                drawn = self._window(source, zoom, random)
                batch.pixels[place], batch.patch_targets[place], nuclei = drawn
                batch.bare[place] = nuclei < self.variety.bare_below
                if len(self.of_slide[first.slide]) <= FEW_REGIONS:
                    batch.crowded[place] = nuclei >= max(CROWDED, CROWDED_SHARE * nuclei.max())
        return batch

    def _likely_regions(self, slide: int, count: int, random: np.random.Generator) -> Targets:
        """A diagnosis may rest on one region in hundreds, so return to those that showed it."""
        candidates = self.of_slide[slide]
        evidence = self.evidence[candidates]
        if self.regions[candidates[0]].target == NORMAL:
            chances = evidence * self.weights[candidates] + 1e-12
        else:
            chances = evidence**4 + 0.01 / len(candidates)
        return random.choice(candidates, count, p=chances / chances.sum())

    def _read(self, index: int) -> Pixels:
        """The picture, with its cellularity as a fourth channel."""
        region = self.regions[index]
        encoded = np.fromfile(region.picture, np.uint8)
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)
        nuclei = np.minimum(cellularity(pixels, region.mpp) * FULL_CELLULARITY, 255)
        return np.dstack([pixels, nuclei.astype(np.uint8)])

    def _window(
        self, index: int, zoom: float, random: np.random.Generator
    ) -> tuple[Pixels, Targets, Floats]:
        """A window's pixels, and its patches' targets and cellularity."""
        region, picture = self.regions[index], self._decode(index)
        side, variety = self.optics.window_px, self.variety
        step = self.optics.mpp * zoom / region.mpp
        whole_and_harmless = region.patch_targets is None and AGREES[region.target, :2].any()
        if whole_and_harmless and random.random() < variety.fragments:
            picture = _fragment(picture, side * step, random)
        to_picture = _cellular_placement(picture[..., 3], side, step, random)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        window = cv2.warpAffine(picture, to_picture, (side, side), None, flags, cv2.BORDER_REFLECT)

        pixels = np.ascontiguousarray(window[..., :3], np.uint8)
        nuclei = window[..., 3] / FULL_CELLULARITY
        targets = self._patch_targets(region, to_picture)
        if random.random() < variety.edges:
            pixels, glass = cut_edge(pixels, random)
            nuclei[glass] = 0
            targets[self._by_patch(glass.astype(float)) > 0.5] = UNLABELLED
        if random.random() < variety.degraded:
            pixels = degrade(pixels, random)
        return pixels, targets, self._by_patch(nuclei)

    def _by_patch(self, values: Floats) -> Floats:
        grid = (self.optics.patches, self.optics.patches)
        return np.asarray(cv2.resize(values, grid, interpolation=cv2.INTER_AREA))

    def _patch_targets(self, region: Region, to_picture: Floats) -> Targets:
        patches = self.optics.patches
        if region.patch_targets is None:
            return np.full((patches, patches), UNLABELLED)
        centres = (np.arange(patches) + 0.5) * self.optics.window_px / patches
        x, y = np.meshgrid(centres, centres)
        points = np.tensordot(to_picture, np.stack([x, y, np.ones_like(x)]), axes=1)
        column, row = np.floor(points * region.mpp / self.optics.patch_um).astype(int)
        rows, columns = region.patch_targets.shape
        padded = np.pad(region.patch_targets, 1, constant_values=UNLABELLED)
        return np.asarray(padded[row.clip(-1, rows) + 1, column.clip(-1, columns) + 1])


def _fragment(picture: Pixels, window: float, random: np.random.Generator) -> Pixels:
    """A piece smaller than the window.

    Small images are mirrored to fill it; if only cancers came small, mirrors would mean cancer.
    """
    sizes = np.array(picture.shape[:2])
    side = np.minimum(sizes, int(window * random.uniform(0.4, 0.8)))
    top, left = ((sizes - side) * random.beta(3, 3, 2)).astype(int)
    return picture[top : top + side[0], left : left + side[1]]


def _cellular_placement(
    nuclei: Pixels, window_px: int, step: float, random: np.random.Generator
) -> Floats:
    """The affine map from a window's pixels to the picture's. A label lies where nuclei do."""
    sizes = np.array(nuclei.shape[::-1])
    reach = 0.4 * window_px * step
    margin = np.minimum(sizes / 2, reach)
    centres = random.uniform(margin, sizes - margin, (PLACES_TRIED, 2))
    chances = np.ones(PLACES_TRIED)
    for number, centre in enumerate(centres):
        left, top = np.maximum(centre - reach, 0).astype(int)
        right, bottom = (centre + reach).astype(int) + 1
        chances[number] += nuclei[top:bottom:4, left:right:4].mean() ** 2
    centre = random.choice(centres, p=chances / chances.sum())

    angle = random.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = 1.1 ** random.uniform(-1, 1)
    linear = step * turn * [random.choice([-1, 1]) * stretch, 1 / stretch]
    return np.column_stack([linear, centre - linear @ np.full(2, window_px / 2)])
