"""TIFF files, read tile by tile: which image is the slide, and which are its levels."""

import logging
import math
import struct
from pathlib import Path

import cv2
import numpy as np
from tifffile import COMPRESSION, TIFF, TiffFile, TiffFrame, TiffPage, TiffPageSeries

from lobule.errors import DamagedRegionError, SlideError
from lobule.geometry import Pixels
from lobule.slides.formats import DRAWING
from lobule.slides.plain import note_orientation
from lobule.slides.pyramid import TO_PYRAMID, Level, Pyramid, check_size, place_level
from lobule.slides.tiff_metadata import (
    described_scale,
    has_overlapping_tiles,
    is_preview,
    leica_photographs,
    tag_scale,
)
from lobule.slides.tiff_tiles import TileCache, TileGrid

_MAX_PAGES = 10_000
_TRUNCATED = "The file is truncated: it ends before its image does; copy it again."

# What tifffile would print about a damaged file reaches the user as a SlideError.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffPyramid(Pyramid):
    """The largest image in the file, in its middle focal plane."""

    def __init__(self, path: Path) -> None:
        self._cache = TileCache()
        self._tiff = TiffFile(path)
        try:
            self._tiff.filehandle.set_lock(True)
            self._survey()
        except BaseException:
            self.close()
            raise

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        grid, reduction = self._sources[level]
        return grid.read(x, y, width, height, reduction)

    def close(self) -> None:
        self._cache.clear()
        self._tiff.close()

    def _survey(self) -> None:
        _check_whole(self._tiff)
        if has_overlapping_tiles(self._tiff):
            raise SlideError(
                "The scan's tiles overlap in a way that cannot be stitched; export it "
                "as a TIFF from the scanner's software, or convert it with `bfconvert`."
            )
        photographs = leica_photographs(self._tiff)
        scenes = [
            series
            for series in self._tiff.series
            if not is_preview(series) and series.keyframe.index not in photographs
        ]
        main = max((s for s in scenes if self._is_here(s)), key=_area, default=None)
        if main is None or (main.keyframe.is_reduced and not main.keyframe.is_tiled):
            raise SlideError(
                "The file holds only a preview, which is never diagnosed; "
                "give the full-resolution scan."
            )
        check_size(main.keyframe.imagewidth, main.keyframe.imagelength)
        if main.keyframe.compression not in TIFF.DECOMPRESSORS:
            raise SlideError(f"The TIFF's compression cannot be decoded; {TO_PYRAMID}.")
        stored, others = self._find_levels(main, scenes)
        self._sources: list[tuple[TileGrid, int]] = []
        kind = "aperio" if self._tiff.is_svs else "ome-tiff" if self._tiff.is_ome else "tiff"
        super().__init__(self._add_reductions(stored), {"reader": "tifffile", "format": kind})
        self.rival_mpp = tag_scale(self._tiff, main.keyframe)
        self.mpp = described_scale(self._tiff, main) or self.rival_mpp
        note_orientation(self.details, main.keyframe.tags.valueof("Orientation"))
        if main.keyframe.description == DRAWING:
            self.doubts = ("This is a drawing, not tissue, so its diagnosis means nothing.",)
        self.is_old_jpeg = main.keyframe.compression == COMPRESSION.OJPEG
        self.unread_scenes = _stacked_scenes(main) + [
            image.name or f"page {image.keyframe.treeindex[0] + 1}" for image in others
        ]
        if (planes := main.sizes.get("depth", 1)) > 1:
            self.details["focal_plane"] = f"{planes // 2 + 1} of {planes}"
        self.is_full_jpeg = all(grid.is_jpeg for _, grid in stored) and all(
            all(level.keyframe.databytecounts) for level in main.levels
        )

    def _is_here(self, series: TiffPageSeries) -> bool:
        return series.keyframe.parent is self._tiff

    def _find_levels(
        self, main: TiffPageSeries, scenes: list[TiffPageSeries]
    ) -> tuple[list[tuple[Level, TileGrid]], list[TiffPageSeries]]:
        """The slide's levels, and the images that show something else.

        Writers flag their levels unreliably, and a second scene may happen to be half the size
        of the first, so wherever there is doubt the pixels decide.
        """
        base = TileGrid(_plane(main), self._cache)
        stored = [(Level(base.width, base.height, 1, 1), base)]
        smaller = [level for scene in scenes for level in scene.levels if level is not main]
        sure = self._tiff.is_svs or all(image.keyframe.is_reduced for image in smaller)
        # vips converts its JPEG 2000 levels to YCbCr once more with each step.
        sure = sure and main.keyframe.compression != COMPRESSION.JPEG_2000_LOSSY
        others = []
        for image in sorted(smaller, key=_area, reverse=True):
            if _area(image) < _area(main) and self._is_here(image):
                grid = TileGrid(_plane(image), self._cache)
                level = place_level(stored[0][0][:2], (grid.width, grid.height), grid.tile)
                in_proportion = math.isclose(level.step_x, level.step_y, rel_tol=0.02)
                thumbnail = main.keyframe.is_tiled and not image.keyframe.is_tiled
                if in_proportion and (
                    (sure and not thumbnail) or _same_picture(*stored[-1], level, grid)
                ):
                    stored += [] if thumbnail else [(level, grid)]
                    continue
            if not image.keyframe.is_reduced:
                others.append(image)
        return stored, others

    def _add_reductions(self, stored: list[tuple[Level, TileGrid]]) -> list[Level]:
        levels = []
        next_steps = [level.step_x for level, _ in stored[1:]] + [math.inf]
        for (level, grid), next_step in zip(stored, next_steps, strict=True):
            width, height, step_x, step_y, _ = level
            for by in (1, *grid.reductions):
                if by == 1 or (1.4 * by * step_x < next_step and by <= min(width, height)):
                    size = (width // by, height // by)
                    levels.append(Level(*size, step_x * by, step_y * by, reduced=by > 1))
                    self._sources.append((grid, by))
        return levels


def _area(series: TiffPageSeries) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _check_whole(tiff: TiffFile) -> None:
    """tifffile reads what it can of a file that was cut short, and that may be just a preview."""
    if len(tiff.pages) > _MAX_PAGES:
        raise SlideError(
            f"The file has more than the limit of {_MAX_PAGES:,} pages; export the slide alone."
        )
    file = tiff.filehandle
    if not tiff.pages or tiff.pages.next_page_offset is None:
        raise SlideError(_TRUNCATED)
    file.seek(tiff.pages.next_page_offset)
    link = file.read(tiff.tiff.offsetsize)
    if len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise SlideError(_TRUNCATED)
    if any(offset >= file.size for page in tiff.pages for offset in page.subifds or ()):
        raise SlideError(_TRUNCATED)


def _stack(series: TiffPageSeries) -> dict[str, int]:
    """The axes along which the image is spread over pages."""
    count = len(series.shape) - len(series.keyframe.shape)
    axes = dict(zip(series.axes[:count], series.shape, strict=False))
    if len(series) == 3 and series.keyframe.samplesperpixel == 1 and "Z" not in axes:
        return {"C": 3}  # red, green and blue, whether or not the file says so
    return axes if math.prod(axes.values()) == len(series) else {"I": len(series)}


def _stacked_scenes(series: TiffPageSeries) -> list[str]:
    """Pages of one size that are neither focal planes nor colours may each show other tissue."""
    count = math.prod(size for axis, size in _stack(series).items() if axis not in "ZCS")
    return [f"page {number + 1}" for number in range(1, count)]


def _plane(series: TiffPageSeries) -> list[TiffPage | TiffFrame]:
    """The page that shows the middle focal plane, or the three pages of its colours."""
    stack = _stack(series)
    place = {axis: size // 2 if axis == "Z" else 0 for axis, size in stack.items()}
    places = [place]
    if stack.get("C") == 3 and series.keyframe.samplesperpixel == 1:
        places = [place | {"C": colour} for colour in range(3)]
    numbers = np.arange(len(series)).reshape(tuple(stack.values()))
    pages = []
    for place in places:
        page = series[int(numbers[tuple(place.values())])]
        if page is None or page.parent is not series.keyframe.parent:
            raise SlideError(
                "The image's planes are missing or lie in other files; "
                "join them in one OME-TIFF with Bio-Formats' `bfconvert`."
            )
        ends = np.add(page.dataoffsets, page.databytecounts, dtype=np.float64)
        if not len(ends) or ends.max() > page.parent.filehandle.size:
            raise SlideError(_TRUNCATED)
        pages.append(page)
    return pages


def _same_picture(fine: Level, fine_grid: TileGrid, coarse: Level, grid: TileGrid) -> bool:
    """Compare two images on a small square where the coarser one has most to show."""
    ratio = coarse.step_x / fine.step_x
    side = max(1, min(64, int(2048 / ratio), coarse.width - 1, coarse.height - 1))
    x, y = grid.busiest()
    x = max(0, min(x - side // 2, coarse.width - side - 1))
    y = max(0, min(y - side // 2, coarse.height - side - 1))
    left, top = round(x * ratio), round(y * coarse.step_y / fine.step_y)
    try:
        squares = [
            grid.read(x, y, side, side),
            fine_grid.read(left, top, int(side * ratio), int(side * ratio)),
        ]
    except DamagedRegionError:
        return False
    first, second = (
        cv2.resize(square, (12, 12), interpolation=cv2.INTER_AREA).astype(float)
        for square in squares
    )
    return bool(np.all(np.abs(first - second).mean(axis=(0, 1)) < 2 + 0.4 * first.std(axis=(0, 1))))
