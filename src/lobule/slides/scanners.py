"""Scanners' own formats, through OpenSlide or a library with its interface."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import openslide

from lobule.errors import DamagedRegionError, SlideError
from lobule.geometry import Pixels
from lobule.slides.colours import white_level
from lobule.slides.pyramid import Pyramid, on_glass, place_level
from lobule.slides.scale import mpp_pair, positive_number

_CACHE_BYTES = 32 * 2**20

OpenSlideError = openslide.OpenSlideError


class ScannerSlide(Pyramid):
    """Each read has a handle to itself: after one error, an OpenSlide handle fails for good."""

    def __init__(self, reader: str, open_handle: Callable[[], Any]) -> None:
        self._open_handle = open_handle
        handle = open_handle()
        self._idle = [handle]
        self._downsamples = handle.level_downsamples
        properties = handle.properties
        super().__init__(
            [place_level(handle.dimensions, size) for size in handle.level_dimensions],
            {"reader": reader, "format": properties["openslide.vendor"]},
        )
        self.rival_mpp = _tag_scale(properties)
        stated = mpp_pair(properties.get("openslide.mpp-x"), properties.get("openslide.mpp-y"))
        self.mpp = stated or self.rival_mpp
        self._gain = 1
        x, y = (int(properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
        self.origin_px = (x, y)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        rgba = self._read_rgba(level, x, y, width, height)
        if self._gain > 1:
            colours = rgba[..., :3].astype(np.uint16) * self._gain + self._gain // 2
            rgba = np.dstack([np.minimum(colours, 255).astype(np.uint8), rgba[..., 3]])
        return on_glass(rgba)

    def restore_deep_samples(self) -> None:
        """OpenSlide keeps the upper 8 of a CZI's 16 bits, though cameras fill only 12 or 14."""
        index = len(self.levels) - 1
        width, height = self.levels[index][:2]
        columns, rows = min(width, 1024), min(height, 1024)
        corner = ((width - columns) // 2, (height - rows) // 2)
        with suppress(DamagedRegionError):
            peak = int(self._read_rgba(index, *corner, columns, rows)[..., :3].max())
            self._gain = 2**16 // white_level(256 * peak) if peak >= 4 else 1
        if self._gain > 1:
            self.details["samples"] = f"dark, and multiplied by {self._gain}"
        if self._gain > 4:
            self.doubts = (
                "Only 4 of this CZI's 12 bits can be read, so its shades are coarse; "
                "export it from ZEN as an 8-bit or 16-bit TIFF.",
            )

    def _read_rgba(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        try:
            handle = self._idle.pop()
        except IndexError:
            handle = self._reopen()
        corner = (round(x * self._downsamples[level]), round(y * self._downsamples[level]))
        try:
            region = handle.read_region(corner, level, (width, height))
        except Exception as error:  # each library and codec has errors of its own
            handle.close()
            raise DamagedRegionError(f"Part of the image cannot be decoded ({error}).") from error
        self._idle.append(handle)
        return np.asarray(region)

    def check_last_tiles(self) -> None:
        """A format whose index comes first still opens when the file was cut short."""
        for index, level in enumerate(self.levels):
            try:
                self.read(index, level.width - 1, level.height - 1, 1, 1)
            except DamagedRegionError as error:
                raise SlideError("A file of the slide is truncated; copy it again.") from error

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _reopen(self) -> Any:
        try:
            return self._open_handle()
        except Exception as error:
            raise SlideError(
                f"The file changed or went away while it was being read ({error}); try again."
            ) from error


def detect_vendor(path: Path) -> str | None:
    return openslide.OpenSlide.detect_format(path)


def open_with_openslide(path: Path) -> ScannerSlide:
    cache = openslide.OpenSlideCache(_CACHE_BYTES)

    def open_handle() -> openslide.OpenSlide:
        handle = openslide.OpenSlide(path)
        handle.set_cache(cache)
        return handle

    return ScannerSlide("OpenSlide", open_handle)


def open_kfb(path: Path) -> ScannerSlide:
    try:
        import kfbslide
    except ImportError:
        raise SlideError(
            "KFB slides need the kfb extra. In Lobule's folder, run: pip install '.[kfb]'"
        ) from None
    caches: list[Any] = []

    def open_handle() -> Any:
        # Each handle would keep 256 MiB of tiles of its own, and `set_cache` does nothing.
        handle = kfbslide.OpenSlide(str(path))
        if not caches:
            caches.append(handle._tile_cache)
            caches[0].max_bytes = _CACHE_BYTES
        handle._tile_cache = caches[0]
        return handle

    return ScannerSlide("kfbslide", open_handle)


def _tag_scale(properties: Mapping[str, str]) -> tuple[float, float] | None:
    unit_um = {"centimeter": 1e4, "inch": 25_400}.get(properties.get("tiff.ResolutionUnit", ""))
    across, down = (positive_number(properties.get(f"tiff.{axis}Resolution")) for axis in "XY")
    return (unit_um / across, unit_um / down) if unit_um and across and down else None
