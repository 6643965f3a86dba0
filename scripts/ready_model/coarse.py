"""BACH's fields as the coarsest scan that Lobule accepts would hold them."""

from dataclasses import replace
from pathlib import Path

from PIL import Image

from lobule.slides import COARSEST_MPP
from ready_model.samples import Sample

COARSE = f"BACH saved as JPEG at {COARSEST_MPP} µm/px"
QUALITY = 80


def coarse_copies(samples: list[Sample], fold: int, folder: Path) -> list[Sample]:
    folder.mkdir(exist_ok=True)
    copies = []
    for sample in samples:
        if sample.source == "BACH" and sample.fold == fold:
            path = folder / sample.path.name
            if not path.exists():
                with sample.open() as slide:
                    pixels = slide.read(slide.bounds, COARSEST_MPP)
                Image.fromarray(pixels).save(path, quality=QUALITY)
            copies.append(replace(sample, path=path, mpp=COARSEST_MPP, source=COARSE))
    return copies
