"""Time the finding and reading of tissue against bare JPEG decoding, in CPU seconds on one thread.

python benchmarks/reading.py reference.svs
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from lobule.geometry import Box
from lobule.slides import Slide, open_slide
from lobule.slides.scanners import open_with_openslide
from lobule.tissue import blurred, find_tissue

WINDOW_UM, WINDOW_MPP, LEVEL_MPP = 410, 1.8, 0.8


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{name}: {time.process_time() - start:.2f} s")


def main(path: Path) -> None:
    cv2.setNumThreads(1)
    with open_slide(path) as slide, tifffile.TiffFile(path) as tiff:
        with timed("find the tissue"):
            tissue = find_tissue(slide)
        places = np.argwhere(tissue.coverage(WINDOW_UM) > 0) * WINDOW_UM
        boxes = [Box(x, y, WINDOW_UM, WINDOW_UM) for y, x in places.tolist()]

        pages = [level.keyframe for level in tiff.series[0].levels]
        page = min(pages, key=lambda p: abs(slide.bounds.width / p.imagewidth - LEVEL_MPP))
        tiles = np.flatnonzero(
            tissue.coverage(slide.bounds.width / page.imagewidth * page.tilewidth)
        )
        with timed(f"decode the {len(tiles)} tissue tiles and nothing else"):
            for index in tiles:
                tiff.filehandle.seek(page.dataoffsets[index])
                data = tiff.filehandle.read(page.databytecounts[index])
                imagecodecs.jpeg8_decode(data, tables=page.jpegtables)

        with timed(f"read {len(boxes)} windows"):
            windows = [slide.read(box, WINDOW_MPP) for box in boxes]
        with timed("judge their focus"):
            soft = sum(blurred(window, WINDOW_MPP) for window in windows)
        scale = (slide.mpp_x, slide.mpp_y)
    with Slide(path, open_with_openslide(path), scale, []) as other, timed("the same by OpenSlide"):
        others = [other.read(box, WINDOW_MPP) for box in boxes]
    gap = max(
        cv2.absdiff(ours, theirs).mean() for ours, theirs in zip(windows, others, strict=True)
    )
    print(f"worst mean difference: {gap:.2f} grey levels; {soft} windows blurred")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
