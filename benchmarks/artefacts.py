"""Measure the tissue finder on real images: what it wrongly takes, and what it finds.

    python benchmarks/artefacts.py ../shared/data [kept] [pen] [painted] [blur] [refused]

Real H&E must be kept whole, also when it is recoloured as other laboratories stain. Pen is scored
against HistoQC's masks. The painted pen, folds, blur and stains are synthetic, on real fields.
"""

import csv
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy.stats import binomtest

from lobule.errors import RefusalError
from lobule.geometry import Box, Floats, Mask, Pixels
from lobule.slides import Slide, open_slide
from lobule.slides.pyramid import Level, Pyramid
from lobule.tissue import Tissue, blurred, find_tissue
from lobule.tissue.density import glass_colour
from lobule.tissue.ink import find_ink
from lobule.tissue.shapes import grown

HAEMATOXYLIN, EOSIN, DAB = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78)
FUCHSIN, ANILINE_BLUE, AZURE = (0.1, 0.75, 0.5), (0.8, 0.55, 0.15), (0.85, 0.5, 0.1)
PICRIC_ACID, SILVER, LIGHT_GREEN = (0.15, 0.3, 0.9), (0.55, 0.58, 0.6), (0.7, 0.2, 0.4)
PENS = {"green": (40, 150, 125), "blue": (35, 60, 170), "black": (30, 30, 32), "red": (200, 35, 50)}
WINDOW_UM, WINDOW_MPP = 560, 2.5  # the ready model's
FIELD_MPP = 1.8
FIELD = Box(0, 0, 819.2, 614.4)  # of a BACH image, as make_slide.py crops it


class InMemory(Pyramid):
    def __init__(self, pixels: Pixels) -> None:
        super().__init__([Level(pixels.shape[1], pixels.shape[0], 1, 1)], {})
        self.pixels = pixels

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        return self.pixels[y : y + height, x : x + width]

    def close(self) -> None:
        pass


class Field(NamedTuple):
    source: str
    pixels: Pixels
    mpp: float

    def slide(self, pixels: Pixels | None = None) -> Slide:
        shown = InMemory(self.pixels if pixels is None else pixels)
        return Slide(Path(self.source), shown, (self.mpp, self.mpp), [])

    def tissue(self, pixels: Pixels | None = None) -> Tissue | None:
        try:
            return find_tissue(self.slide(pixels))
        except RefusalError:
            return None


def read_fields(data: Path) -> list[Field]:
    """Every real H&E field, at 1.8 µm/px, or finer where it is small."""
    files: list[tuple[Path, float | None]] = []
    for source in ("bach", "breakhis"):
        with (data / source / "cohort.csv").open(encoding="utf-8") as table:
            files += [(data / source / r["slide"], float(r["mpp"])) for r in csv.DictReader(table)]
    for pattern, mpp in (("tcga/*.jpg", 0.5), ("nuclei/*.jpg", 0.25), ("scans/*.tiff", None)):
        files += [(path, mpp) for path in sorted(data.glob(pattern))]
    fields = []
    for path, mpp in files:
        with open_slide(path, mpp) as slide:
            mpp = max(slide.mpp_x, min(FIELD_MPP, slide.bounds.width / 500))
            source = path.relative_to(data).parts[0]
            fields.append(Field(source, slide.read(slide.bounds, mpp), mpp))
    return fields


def restained(
    pixels: Pixels,
    strength: tuple[float, float] = (1, 1),
    stains: tuple[tuple[float, ...], ...] = (HAEMATOXYLIN, EOSIN),
    lamp: tuple[float, ...] = (1, 1, 1),
) -> Pixels:
    before = np.array([HAEMATOXYLIN, EOSIN, np.cross(HAEMATOXYLIN, EOSIN)])
    after = np.array([*stains, before[2]]) * np.array([*strength, np.mean(strength)])[:, None]
    white = np.float32(max(200, np.percentile(pixels[::4, ::4], 99.5)))
    density = cv2.transform(
        -np.log((pixels + np.float32(1)) / white), np.linalg.solve(before, after).T
    )
    return np.clip(white * np.exp(-density) * np.float32(lamp), 0, 255).astype(np.uint8)


LABORATORIES: dict[str, Callable[[Pixels], Pixels]] = {
    "as it is": lambda pixels: pixels,
    "paler": lambda pixels: restained(pixels, (0.5, 0.5)),
    "darker": lambda pixels: restained(pixels, (1.6, 1.6)),
    "pinker": lambda pixels: restained(pixels, (0.7, 1.6)),
    "bluer": lambda p: restained(p, (1.2, 0.5), ((0.74, 0.66, 0.2), EOSIN), (0.93, 0.98, 1.03)),
    "browner": lambda p: restained(
        p, (1, 1), ((0.6, 0.7, 0.42), (0.1, 0.92, 0.38)), (1, 0.97, 0.88)
    ),
    "on white glass": lambda p: np.pad(p, ((99, 99), (99, 99), (0, 0)), constant_values=243),
    "dim lamp": lambda pixels: restained(pixels, lamp=(0.68, 0.72, 0.68)),
}


def share(hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)}/{len(hits)} ({np.mean(hits):.1%}, {low:.1%}-{high:.1%})"


def verdicts(found: list[Tissue | None]) -> str:
    doubts = [tissue.doubts if tissue else () for tissue in found]
    doubted = [any("stain" in doubt for doubt in own) for own in doubts]
    return f"refused {share([tissue is None for tissue in found])}; doubted {share(doubted)}"


def windows(slide: Slide) -> Iterator[Pixels]:
    for y in np.arange(0, max(1, slide.bounds.height - WINDOW_UM / 2), WINDOW_UM):
        for x in np.arange(0, max(1, slide.bounds.width - WINDOW_UM / 2), WINDOW_UM):
            yield slide.read(Box(x, y, WINDOW_UM, WINDOW_UM), WINDOW_MPP)


def kept(data: Path, fields: list[Field]) -> None:
    for name, recolour in LABORATORIES.items():
        found = [field.tissue(recolour(field.pixels)) for field in fields]
        lost = [np.mean(t.artefacts["ink"] | t.artefacts["folds"]) for t in found if t]
        print(
            f"{name}: {verdicts(found)}; ink or folds in "
            f"{np.count_nonzero(lost)} fields, at most {max(lost):.1%} of one"
        )


def pen(data: Path, fields: list[Field]) -> None:
    """The overviews state no scale; a section's usual size puts them near 20 µm/px."""
    for colour in ("green", "red"):
        pixels = np.asarray(Image.open(data / f"overviews/histoqc_pen_{colour}.png"))
        truth = np.asarray(Image.open(data / f"overviews/histoqc_pen_{colour}_mask.png"))
        ink = find_ink(Field("", pixels, 20).slide(), pixels, glass_colour(pixels), 20).mask
        both = (ink & truth).sum()
        near = (ink & grown(truth, 100 / 20)).sum()
        print(
            f"{colour} pen: recall {both / truth.sum():.2f}, precision {both / ink.sum():.2f}, "
            f"or {near / ink.sum():.2f} within 0.1 mm"
        )


def stroke(field: Field, width_um: float) -> Mask:
    height, width = field.pixels.shape[:2]
    line = np.zeros((height, width), np.uint8)
    cv2.line(line, (0, height // 4), (width, 3 * height // 4), 1, round(width_um / field.mpp))
    return line > 0


def found_under(tissue: Tissue | None, kind: str, truth: Mask) -> bool:
    if tissue is None:
        return False
    small = cv2.resize(truth.view(np.uint8), tissue.mask.shape[::-1]) > 0
    return bool(tissue.artefacts[kind][small].mean() > 0.5)


def painted(data: Path, fields: list[Field]) -> None:
    fields = [field for field in fields if field.source == "bach"][::3]
    for name, colour in PENS.items():
        hits, refusals = [], 0
        for field in fields:
            line = stroke(field, 150)
            cover: Floats = cv2.GaussianBlur(line.astype(np.float32), (0, 0), 8 / field.mpp)
            tint = (np.array(colour, np.float32) / 255) ** cover[..., None]
            tissue = field.tissue((field.pixels * tint).astype(np.uint8))
            hits.append(found_under(tissue, "ink", line))
            refusals += tissue is None
        print(f"translucent {name} stroke: found {share(hits)}; refused {refusals}")
    hits = []
    for field in fields:
        line, light = stroke(field, 60), field.pixels / np.float32(field.pixels.max())
        layers = np.roll(light, 20, axis=0) * np.roll(light, -20, axis=0)
        folded = np.where(line[..., None], field.pixels * layers, field.pixels).astype(np.uint8)
        hits.append(found_under(field.tissue(folded), "folds", line))
    print(f"fold of three layers: found {share(hits)}")


def blur(data: Path, fields: list[Field]) -> None:
    for sigma_um in (0, 2, 3, 4, 6, 10):
        calls = []
        for field in fields[:: 3 if sigma_um else 1]:
            pixels = field.pixels
            if sigma_um:
                soft = cv2.GaussianBlur(pixels, (0, 0), sigma_um / field.mpp)
                pixels = np.asarray(cv2.imdecode(cv2.imencode(".jpg", soft)[1], cv2.IMREAD_COLOR))
            calls += [blurred(window, WINDOW_MPP) for window in windows(field.slide(pixels))]
        print(f"blur of {sigma_um} µm: windows called blurred {share(calls)}")


def refused(data: Path, fields: list[Field]) -> None:
    """The photographs and the one real IHC image are the samples that two libraries install."""
    names = ("astronaut", "chelsea", "coffee", "motorcycle_left", "retina", "rocket", "ihc")
    specs = [find_spec(name) for name in ("skimage", "sklearn")]
    skimage, sklearn = (Path(str(spec and spec.origin)).parent for spec in specs)
    paths = [next(skimage.glob(f"data/{name}.*")) for name in names]
    paths += sorted(sklearn.glob("datasets/images/*.jpg"))
    pictures = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    hits = [Field("", p, mpp).tissue() is None for p in pictures for mpp in (0.25, 0.5, 1, 2)]
    print(f"photographs and IHC, at four scales: refused {share(hits)}")
    changes: dict[str, Callable[[Pixels], Pixels]] = {
        "greyscale": lambda pixels: np.repeat(pixels[..., 1:2], 3, axis=2),
        "inverted": lambda pixels: 255 - pixels,
        "shuffled": lambda p: (
            np.random.default_rng(0).permutation(p.reshape(-1, 3)).reshape(p.shape)
        ),
        "DAB for haematoxylin": lambda pixels: restained(pixels, (1.3, 0.3), (DAB, HAEMATOXYLIN)),
        "DAB for eosin": lambda pixels: restained(pixels, (0.7, 1.5), (HAEMATOXYLIN, DAB)),
        "weak DAB": lambda pixels: restained(pixels, (0.7, 0.3), (HAEMATOXYLIN, DAB)),
        "trichrome": lambda pixels: restained(pixels, stains=(FUCHSIN, ANILINE_BLUE)),
        "van Gieson": lambda pixels: restained(pixels, stains=(PICRIC_ACID, FUCHSIN)),
        "Giemsa": lambda pixels: restained(pixels, (1.2, 0.4), (AZURE, HAEMATOXYLIN)),
        "silver": lambda pixels: restained(pixels, stains=(SILVER, LIGHT_GREEN)),
        "red and blue swapped": lambda pixels: np.ascontiguousarray(pixels[..., ::-1]),
    }
    for name, change in changes.items():
        print(f"{name}: {verdicts([field.tissue(change(field.pixels)) for field in fields[::5]])}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kept, pen, painted, blur, refused)}
    folder = Path(sys.argv[1])
    real = read_fields(folder)
    for chosen in sys.argv[2:] or parts:
        parts[chosen](folder, real)
