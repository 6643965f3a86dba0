"""The pictures that the ready model's training draws its windows from, and how often."""

import json
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from lobule.geometry import Box
from lobule.outlines import read_outlines
from lobule.slides import Slide
from lobule.training.network.cellularity import cellularity
from lobule.training.network.sampling import Region
from lobule.training.targets import LABELS, NORMAL
from ready_model.samples import Sample

FINEST_MPP = 2.0
BLOCK_UM = 1100
# The sections' scales are estimates, and seem too fine. Small nuclei must not mean no cancer.
SECTION_ENLARGEMENTS = (1, 1, 1.4)
LEAST_CONTRAST = 8  # in grey levels; a block of a section with less is glass
LEAST_WORTH = 0.015  # of a block without nuclei, in units of cellularity
FULL_FIELD_MM2 = 0.15  # a smaller field is mostly mirrored, and is drawn less often
SHARES = {
    ("BACH", "normal"): 0.12,
    ("BACH", "benign"): 0.16,
    ("BACH", "dcis"): 0.15,
    ("BACH", "invasive"): 0.15,
    ("BreakHis", "benign"): 0.08,
    ("BreakHis", "malignant"): 0.09,
    ("TCGA", "invasive"): 0.05,
    ("sections", "cancer-free"): 0.2,
}


def regions_of(
    samples: list[Sample], folder: Path, shares: dict[tuple[str, str], float] = SHARES
) -> list[Region]:
    """Each source and label has its share, and within it a patient's many fields count less."""
    samples = [sample for sample in samples if (sample.source, sample.label) in shares]
    fields_of = Counter(sample.look_alikes or sample.patient for sample in samples)
    groups = defaultdict(list)
    for number, sample in enumerate(samples):
        target = LABELS.index(sample.label) if sample.label in LABELS else NORMAL
        for name, mpp, worth in _pictures(sample, folder):
            weight = worth / fields_of[sample.look_alikes or sample.patient] ** 0.7
            groups[sample.source, sample.label].append((folder / name, mpp, number, target, weight))
    regions = []
    for group, members in groups.items():
        total = sum(member[-1] for member in members)
        regions += [Region(*rest, shares[group] * weight / total) for *rest, weight in members]
    return regions


def _pictures(sample: Sample, folder: Path) -> list[tuple[str, float, float]]:
    """Each picture's file name, scale and worth; they are cut only once."""
    listing = folder / f"{sample.name}.json"
    if not listing.exists():
        folder.mkdir(exist_ok=True)
        cut = _cut_section if sample.path.suffix == ".tiff" else _cut_field
        listing.write_text(json.dumps(cut(sample, folder)))
    return json.loads(listing.read_text())


def _cut_field(sample: Sample, folder: Path) -> list[tuple[str, float, float]]:
    with sample.open() as slide:
        mpp = max(FINEST_MPP, slide.mpp_x)
        _save(slide.read(slide.bounds, mpp), folder / f"{sample.name}.jpg")
        area_mm2 = slide.bounds.width * slide.bounds.height / 1e6
    return [(f"{sample.name}.jpg", mpp, min(1, area_mm2 / FULL_FIELD_MM2))]


def _cut_section(sample: Sample, folder: Path) -> list[tuple[str, float, float]]:
    """A section's worth goes to its cellular blocks, which are the ones mistaken for cancer."""
    blocks = {}
    with sample.open() as slide:
        mpp = max(FINEST_MPP, slide.mpp_x)
        lesions = _outlined(sample, slide)
        lefts, tops = (
            np.linspace(0, side - BLOCK_UM, round(1.3 * side / BLOCK_UM))
            for side in (slide.bounds.width, slide.bounds.height)
        )
        for number, (left, top) in enumerate(product(lefts, tops)):
            if lesions.intersects(shapely.box(left, top, left + BLOCK_UM, top + BLOCK_UM)):
                continue
            pixels = slide.read(Box(left, top, BLOCK_UM, BLOCK_UM), mpp)
            if pixels[..., 1].std() > LEAST_CONTRAST:
                nuclei = float(cellularity(pixels, mpp).mean())
                blocks[f"{sample.name}-{number}.jpg"] = LEAST_WORTH + nuclei
                _save(pixels, folder / f"{sample.name}-{number}.jpg")
    return [
        (name, mpp * enlargement, worth / sum(blocks.values()))
        for name, worth in blocks.items()
        for enlargement in SECTION_ENLARGEMENTS
    ]


def _outlined(sample: Sample, slide: Slide) -> shapely.Geometry:
    """In microns. One section has a benign lesion, which must not be taught as normal."""
    path = sample.path.with_suffix(".xml")
    outlines = read_outlines(path, slide) if path.exists() else []
    joined = shapely.union_all([outline.shape for outline in outlines])
    return shapely.transform(joined, lambda points: points * slide.mpp_x)


def _save(pixels: np.ndarray, path: Path) -> None:
    Image.fromarray(pixels).save(path, quality=95, subsampling=0)
