"""The tiles or strips of one TIFF image, decoded to 8-bit RGB."""

import math
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFrame, TiffPage

from lobule.errors import DamagedRegionError, SlideError
from lobule.geometry import Pixels
from lobule.slides.colours import white_level
from lobule.slides.pyramid import GLASS, MAX_DECODED_PIXELS, TO_PYRAMID
from lobule.slides.tiff_colours import to_rgb

_CACHE_BYTES = 64 * 2**20
_MAX_CACHE_BYTES = 512 * 2**20
_BAND_ROWS = 2304  # strips are as wide as the slide, so a row of reads must stay decoded
_RAW_STRIP_ROWS = 64
# Aperio stores RGB in JPEG without saying so. This marker stops the decoder assuming YCbCr.
_ADOBE_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"


class TileCache:
    """The tiles used last, up to a size in bytes."""

    def __init__(self) -> None:
        self.capacity = _CACHE_BYTES
        self._tiles: OrderedDict[Hashable, Pixels] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Pixels | None:
        with self._lock:
            if key in self._tiles:
                self._tiles.move_to_end(key)
            return self._tiles.get(key)

    def put(self, key: Hashable, tile: Pixels) -> None:
        with self._lock:
            if self._tiles.setdefault(key, tile) is tile:
                self._size += tile.nbytes
            while self._size > self.capacity and len(self._tiles) > 1:
                self._size -= self._tiles.popitem(last=False)[1].nbytes

    def clear(self) -> None:
        with self._lock:
            self._tiles.clear()
            self._size = 0


class TileGrid:
    """One plane at one resolution: a page in colour, or a page for each of red, green and blue."""

    def __init__(self, pages: list[TiffPage | TiffFrame], cache: TileCache) -> None:
        self._pages, self._cache = pages, cache
        self._key = key = cast(TiffPage, pages[0].keyframe)
        self.width, self.height = key.imagewidth, key.imagelength
        self._raw = bool(not key.is_tiled and key.is_final and key.imagedepth == 1)
        if key.is_tiled:
            self.tile = (key.tilewidth, key.tilelength)
        elif self._raw:
            self.tile = (self.width, _RAW_STRIP_ROWS)
        else:
            self.tile = (self.width, min(key.rowsperstrip, self.height))
        if math.prod(self.tile) * key.tiledepth * key.shaped[-1] > 4 * MAX_DECODED_PIXELS:
            raise SlideError(f"The image is stored in pieces too large to decode; {TO_PYRAMID}.")
        self._columns = math.ceil(self.width / self.tile[0])
        self._rows = math.ceil(self.height / self.tile[1])
        if not self._raw and len(pages[0].dataoffsets) < self._columns * self._rows:
            raise SlideError("The file has fewer tiles than its size needs; export it again.")
        if not key.is_tiled:
            band = min(3 * self.width * (_BAND_ROWS + 2 * self.tile[1]), _MAX_CACHE_BYTES)
            cache.capacity = max(cache.capacity, band)
        self.is_jpeg = (
            key.compression == COMPRESSION.JPEG
            and key.shaped == (1, 1, self.height, self.width, 3)
            and key.bitspersample == 8
            and key.jpegheader is None
        )

    @property
    def reductions(self) -> list[int]:
        """JPEG decodes at these fractions of its size for less than the full cost."""
        whole = self.is_jpeg and self._key.is_tiled
        return [by for by in (2, 4, 8) if whole and self.tile[0] % by == self.tile[1] % by == 0]

    def busiest(self) -> tuple[int, int]:
        """The centre of the tile that compresses worst, which is unlikely to be glass."""
        index = int(np.argmax(self._pages[0].databytecounts)) % (self._columns * self._rows)
        row, column = divmod(index, self._columns) if not self._raw else (self._rows // 2, 0)
        left, top = column * self.tile[0], row * self.tile[1]
        right, bottom = min(left + self.tile[0], self.width), min(top + self.tile[1], self.height)
        return (left + right) // 2, (top + bottom) // 2

    def read(self, x: int, y: int, width: int, height: int, reduction: int = 1) -> Pixels:
        across, down = self.tile[0] // reduction, self.tile[1] // reduction
        pixels = np.empty((height, width, 3), np.uint8)
        try:
            for top in range(y - y % down, y + height, down):
                for left in range(x - x % across, x + width, across):
                    tile = self._tile(top // down, left // across, reduction)
                    x0, x1 = max(x, left), min(x + width, left + across)
                    y0, y1 = max(y, top), min(y + height, top + down)
                    part = tile[y0 - top : y1 - top, x0 - left : x1 - left]
                    pixels[y0 - y : y1 - y, x0 - x : x1 - x] = part
        except MemoryError:
            raise
        except Exception as error:  # each codec has errors of its own
            raise DamagedRegionError(f"Part of the image cannot be decoded ({error}).") from error
        return pixels

    def _tile(self, row: int, column: int, reduction: int) -> Pixels:
        key = (id(self), row, column, reduction)
        tile = self._cache.get(key)
        if tile is None:
            if self.is_jpeg:
                tile = self._decode_jpeg(row * self._columns + column, reduction)
            else:
                samples = self._samples(row, column)
                tile = None if samples is None else self._to_rgb(samples)
            if tile is None:
                return np.broadcast_to(np.uint8(GLASS), (self.tile[1], self.tile[0], 3))
            self._cache.put(key, tile)
        return tile

    def _bytes(self, offset: int, count: int) -> bytes:
        file = self._key.parent.filehandle
        with file.lock:
            file.seek(offset)
            return file.read(count)

    def _segment(self, page: TiffPage | TiffFrame, index: int) -> bytes | None:
        offset, count = page.dataoffsets[index], page.databytecounts[index]
        return self._bytes(offset, count) if offset and count else None

    def _decode_jpeg(self, index: int, reduction: int) -> Pixels | None:
        """Strictly: a lenient decoder paints over corrupt data and says nothing."""
        page = self._pages[0]
        if (data := self._segment(page, index)) is None:
            return None
        marker = _ADOBE_RGB if self._key.photometric == PHOTOMETRIC.RGB else b""
        jpeg = data[:2] + marker + (page.jpegtables or b"")[2:-2] + data[2:]
        height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
        if width * height > 2 * math.prod(self.tile):
            raise ValueError("a tile is larger than the file declares")
        size = {"min_width": width // reduction, "min_height": height // reduction}
        return np.asarray(simplejpeg.decode_jpeg(jpeg, **size, strict=True))

    def _samples(self, row: int, column: int) -> NDArray[Any] | None:
        """A tile as it is stored, as (height, width, channels); None if it is absent."""
        planes = []
        for page in self._pages:
            for plane in range(min(self._key.shaped[0], 4)):
                read = self._raw_rows if self._raw else self._decode
                if (samples := read(page, plane, row, column)) is None:
                    return None
                planes.append(samples)
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    def _decode(
        self, page: TiffPage | TiffFrame, plane: int, row: int, column: int
    ) -> NDArray[Any] | None:
        key = self._key
        slab, depth = divmod(key.imagedepth // 2, key.tiledepth)
        slabs = math.ceil(key.imagedepth / key.tiledepth)
        index = ((plane * slabs + slab) * self._rows + row) * self._columns + column
        data = self._segment(page, index)
        samples = key.decode(data, index, jpegtables=page.jpegtables, jpegheader=key.jpegheader)[0]
        return None if samples is None else np.asarray(samples[depth])

    def _raw_rows(self, page: TiffPage | TiffFrame, plane: int, row: int, _: int) -> NDArray[Any]:
        """Uncompressed pixels may be one strip of gigabytes, so they are read by rows."""
        dtype = np.dtype(self._key.dtype).newbyteorder(page.parent.byteorder)
        row_bytes = self.width * self._key.shaped[-1] * dtype.itemsize
        top = row * _RAW_STRIP_ROWS
        count = min(_RAW_STRIP_ROWS, self.height - top)
        offset = page.dataoffsets[0] + (plane * self.height + top) * row_bytes
        samples = np.frombuffer(self._bytes(offset, count * row_bytes), dtype)
        return samples.reshape(count, self.width, -1)

    def _to_rgb(self, samples: NDArray[Any]) -> Pixels:
        if samples.shape[2] == 4 and self._key.extrasamples and self._has_unused_alpha:
            samples = samples[..., :3]
        return to_rgb(samples, self._key, self._white)

    def _some_tiles(self) -> Iterator[NDArray[Any]]:
        """From all over the image, and the busiest, which a sparse slide's others may miss."""
        x, y = self.busiest()
        spread = np.linspace(0, self._rows * self._columns - 1, 16).astype(int).tolist()
        places = {divmod(index, self._columns) for index in spread}
        for row, column in places | {(y // self.tile[1], x // self.tile[0])}:
            with suppress(Exception):  # a corrupt tile is reported when it is read
                if (tile := self._samples(row, column)) is not None:
                    yield tile

    @cached_property
    def _has_unused_alpha(self) -> bool:
        """Some writers add an alpha channel and leave it empty."""
        coloured = False
        for tile in self._some_tiles():
            if tile[..., 3].any():
                return False
            coloured |= bool(tile.any())
        return coloured

    @cached_property
    def _white(self) -> float:
        if self._key.dtype == np.uint8:
            return 256
        peak = max((float(tile[..., :3].max()) for tile in self._some_tiles()), default=0)
        return 1 if np.dtype(self._key.dtype).kind == "f" and peak < 2 else white_level(peak)
