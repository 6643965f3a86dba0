"""Whether skimming a large slide changes its answer, or loses a small focus.

    python benchmarks/skim.py ../shared/data

Each slide is assembled from 80 BACH fields (44 mm²), and is no patient's. It is read skimmed, and
whole. The ready model trained on those fields, so the comparison counts, and not the accuracy. It
never saw the real scans, pieces of which are planted too.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from artefacts import FIELD, Field

from lobule.cohorts import read_cohort
from lobule.diagnosis.examination import examine
from lobule.diagnosis.result import Result
from lobule.geometry import Box, Floats, Pixels
from lobule.model import Model, load_model
from lobule.outlines import read_outlines
from lobule.patches.network import Encodes
from lobule.slides import Slide, open_slide

ROWS, COLUMNS, SLIDES_OF_A_KIND = 10, 8, 8
# The background, the focus, and its fields of 0.5 mm².
KINDS = [
    ("normal", "scan", 2),
    ("normal", "normal", 2),
    ("normal", "benign", 2),
    ("normal", "dcis", 1),
    ("normal", "invasive", 1),
    ("benign", "invasive", 2),
    ("dcis", "invasive", 2),
]


class Remembering:
    """The slides of one background share most of their windows."""

    def __init__(self, encoder: Encodes) -> None:
        self.encoder, self.onnx = encoder, encoder.onnx
        self.seen: dict[tuple[int, bool], Floats] = {}

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats:
        key = hash(pixels.tobytes()), skim
        if key not in self.seen:
            self.seen[key] = self.encoder(pixels, skim)
        return self.seen[key]


def outlined_boxes(slide: Slide) -> Iterator[Box]:
    """Boxes of a field's size that lie mostly in a scan's outline of cancer."""
    (outline,) = read_outlines(slide.path.with_suffix(".xml"), slide)
    cancer = shapely.transform(outline.shape, lambda points: points * slide.mpp_x)
    for y in np.arange(0, slide.bounds.height - FIELD.height, FIELD.height / 2):
        for x in np.arange(0, slide.bounds.width - FIELD.width, FIELD.width / 2):
            box = shapely.box(x, y, x + FIELD.width, y + FIELD.height)
            if box.intersection(cancer).area > box.area / 2:
                yield Box(x, y, FIELD.width, FIELD.height)


def pieces(data: Path, mpp: float) -> dict[str, list[Pixels]]:
    found: dict[str, list[Pixels]] = {"scan": []}
    for case in read_cohort(data / "bach" / "cohort.csv"):
        with open_slide(case.slide, case.mpp) as slide:
            found.setdefault(case.label, []).append(slide.read(FIELD, mpp))
    for path in sorted(data.glob("scans/*.tiff")):
        with open_slide(path) as slide:
            found["scan"] += [slide.read(box, mpp) for box in outlined_boxes(slide)]
    return found


def slides(background: list[Pixels], foci: list[Pixels], count: int) -> Iterator[Pixels]:
    random = np.random.default_rng(0)
    tiles = np.array(background)[np.resize(random.permutation(len(background)), (ROWS, COLUMNS))]
    plain = np.vstack([np.hstack(row) for row in tiles])
    for _ in range(SLIDES_OF_A_KIND):
        focus = np.hstack([foci[n] for n in random.choice(len(foci), count, replace=False)])
        top, left = random.integers(np.subtract(plain.shape, focus.shape)[:2])
        pixels = plain.copy()
        pixels[top : top + focus.shape[0], left : left + focus.shape[1]] = focus
        yield pixels


def diagnose(pixels: Pixels, model: Model, skims: bool) -> Result:
    optics = replace(model.network.optics, skims=skims)
    model = replace(model, network=replace(model.network, optics=optics))
    slide = Field("assembled", pixels, optics.mpp).slide()
    return examine(slide, "assembled", model, second_opinion=False).result


def probabilities(results: list[Result]) -> Floats:
    return np.array([[one.p_normal, one.p_benign, one.p_dcis, one.p_invasive] for one in results])


def main(data: Path) -> None:
    model = load_model()
    network = replace(model.network, encoder=Remembering(model.network.encoder))
    model, fields = replace(model, network=network), pieces(data, network.optics.mpp)
    for background, focus, count in KINDS:
        assembled = list(slides(fields[background], fields[focus], count))
        whole = [diagnose(pixels, model, skims=False) for pixels in assembled]
        skimmed = [diagnose(pixels, model, skims=True) for pixels in assembled]
        print(f"{count} of {focus} in {background}:")
        for name, results in (("whole", whole), ("skimmed", skimmed)):
            print(f"  {name}:", ", ".join(f"{one.diagnosis} {one.status}" for one in results))
        moved = np.abs(probabilities(skimmed) - probabilities(whole)).max()
        print(f"  a probability moves by at most {moved:.2f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
