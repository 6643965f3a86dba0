"""Cutting slides into the small pictures that training draws its windows from."""

import math
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
from PIL import Image

from lobule.errors import DamagedRegionError
from lobule.geometry import Box
from lobule.patches import Optics
from lobule.slides import Slide
from lobule.store.files import replacing_file
from lobule.training.examples import Example
from lobule.training.network.sampling import Region
from lobule.training.targets import UNLABELLED
from lobule.training.workspace import Workspace

WINDOWS_ACROSS = 2.25
FINER_BY = 1.46  # than the network looks, so that zooming and turning lose no detail


def regions_of(example: Example, number: int, optics: Optics, workspace: Workspace) -> list[Region]:
    """Each label that the slide teaches weighs the same, unless it has under a window of tissue."""
    cover, targets = example.cover(), example.patch_targets()
    whole = example.teaches_as_a_whole()
    tissue = {target: cover[targets == target].sum() for target in np.unique(targets)}

    def weight(part: float, total: float) -> float:
        return example.weight * part / max(total, optics.patches**2)

    regions = []
    with example.open() as slide:
        mpp = max(optics.mpp / FINER_BY, min(slide.mpp_x, slide.mpp_y))
        for block in _blocks(cover.shape, round(WINDOWS_ACROSS * optics.patches)):
            here, taught = cover[block], targets[block]
            if not (here.any() if whole else (taught != UNLABELLED).any()):
                continue
            picture = workspace.path("regions", (example.key, block), ".jpg")
            try:
                if not picture.exists():
                    pixels = slide.read(_box(block, optics, slide), mpp)
                    with replacing_file(picture) as partial:
                        Image.fromarray(pixels).save(partial, quality=90, optimize=True)
            except DamagedRegionError:
                continue
            if whole:
                share = weight(here.sum(), cover.sum())
                regions.append(Region(picture, mpp, number, example.target, share))
            for target in set(taught.ravel().tolist()) - {UNLABELLED}:
                share = weight(here[taught == target].sum(), tissue[target])
                regions.append(Region(picture, mpp, number, target, share, taught.copy()))
    return regions


def _blocks(grid: tuple[int, ...], side: int) -> Iterator[tuple[slice, ...]]:
    """Blocks of nearly equal size, none with a side over `side` patches."""
    edges = [np.linspace(0, size, math.ceil(size / side) + 1).round().astype(int) for size in grid]
    return product(*([slice(*pair) for pair in pairwise(axis.tolist())] for axis in edges))


def _box(block: tuple[slice, ...], optics: Optics, slide: Slide) -> Box:
    (top, bottom), (left, right) = (
        (span.start * optics.patch_um, min(span.stop * optics.patch_um, limit))
        for span, limit in zip(block, (slide.bounds.height, slide.bounds.width), strict=True)
    )
    return Box(left, top, right - left, bottom - top)
