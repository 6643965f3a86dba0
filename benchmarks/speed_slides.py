"""The assembled slides of the benchmark, and the floor: decoding their tissue and no more."""

import mmap
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import shapely
import tifffile

from lobule.outlines import read_outlines
from lobule.store.files import replacing_file

# As make_slide.py writes a slide: 0.2 µm/px, and levels at these steps.
TILE, STEPS = 256, (1, 4, 16)
FLOOR_STEP = 4
BLOCK = TILE * STEPS[-1]  # full-resolution pixels that are whole tiles at every level
ACROSS, DOWN = 5, 2


def reference_slide(shared: Path, work: Path) -> Path:
    slide = work / "reference.svs"
    if not slide.with_suffix(".xml").exists():  # written last
        tool = shared / "tools" / "make_slide.py"
        subprocess.run([sys.executable, tool, slide, "--reference"], check=True)
    return slide


def decode_tissue(slide: Path) -> tuple[float, int]:
    """Seconds to decode the tissue's tiles at 0.8 µm/px on two threads, and their number."""
    side = TILE * FLOOR_STEP
    with tifffile.TiffFile(slide) as tiff:
        page = _levels(tiff)[STEPS.index(FLOOR_STEP)]
        indices = [
            row * page.chunked[1] + column
            for left, top, right, bottom in _fields(slide)
            for row in range(top // side, bottom // side)
            for column in range(left // side, right // side)
        ]
        spans = [(page.dataoffsets[index], page.databytecounts[index]) for index in indices]
    with slide.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:

        def decode(share: list[tuple[int, int]]) -> None:
            for offset, length in share:
                imagecodecs.jpeg8_decode(content[offset : offset + length])

        start = time.perf_counter()
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(decode, [spans[::2], spans[1::2]]))
        return time.perf_counter() - start, len(spans)


def repeat_tissue(slide: Path, work: Path) -> Path:
    """A slide with ten copies of the tissue side by side; its tiles are copied, not re-encoded."""
    path = work / f"{slide.stem}-tenfold.svs"
    if path.exists():
        return path
    fields = np.array(_fields(slide))
    first = fields[:, :2].min(axis=0) // BLOCK * BLOCK
    size = -(-fields[:, 2:].max(axis=0) // BLOCK) * BLOCK - first
    width, height = (size * (ACROSS, DOWN)).tolist()
    header = f"Aperio Image Library v12.0.0\n{width}x{height} JPEG/YCC Q=75|AppMag = 40|MPP = 0.2"
    layout = {"compression": "jpeg", "description": header, "metadata": None}

    with (
        tifffile.TiffFile(slide) as source,
        replacing_file(path) as partial,
        tifffile.TiffWriter(partial, bigtiff=True) as tiff,
    ):
        for step, page in zip(STEPS, _levels(source), strict=True):
            tiles = _repeated(page, first // (TILE * step), size // (TILE * step))
            shape = (height // step, width // step, 3)
            tiling = {"tile": (TILE, TILE), "photometric": "ycbcr", "subsampling": (2, 2)}
            tiff.write(tiles, shape=shape, dtype=np.uint8, **tiling, **layout)
            if step == 1:  # Aperio's second image is a thumbnail
                tiff.write(source.pages[1].asarray(), **layout)
    return path


def _repeated(page: tifffile.TiffPage, first: np.ndarray, count: np.ndarray) -> Iterator[bytes]:
    file = page.parent.filehandle
    for row in list(range(first[1], first[1] + count[1])) * DOWN:
        for column in list(range(first[0], first[0] + count[0])) * ACROSS:
            index = row * page.chunked[1] + column
            file.seek(page.dataoffsets[index])
            yield file.read(page.databytecounts[index])


def _levels(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    return [page for page in tiff.pages if page.is_tiled]


def _fields(slide: Path) -> list[list[int]]:
    """Left, top, right and bottom of each field, from the outlines beside the slide."""
    outlines = read_outlines(slide.with_suffix(".xml"))
    return shapely.bounds([outline.shape for outline in outlines]).astype(int).tolist()
