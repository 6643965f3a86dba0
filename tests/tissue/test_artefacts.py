import csv

import cv2
import numpy as np
import pytest
from builders.slides import draw_tissue, on_glass
from PIL import Image

from lobule.geometry import Box
from lobule.slides import open_slide
from lobule.tissue import blurred, find_tissue

PENS = {
    "green": (60, 160, 140),
    "blue": (30, 50, 170),
    "navy": (20, 25, 110),
    "black": (25, 25, 28),
    "red": (195, 30, 45),
    "yellow": (225, 185, 50),
}


def left_out(tissue):
    return np.logical_or.reduce(list(tissue.artefacts.values()))


@pytest.mark.parametrize("colour", PENS)
def test_ink_is_left_out_and_counts_only_over_tissue(field, tissue_of, colour):
    pixels = on_glass(field, 1400, 600, 0, 0)
    pixels[260:340, 100:1300] = PENS[colour]
    tissue = tissue_of(pixels)
    assert not tissue.mask[131:169, 52:650].any()
    assert tissue.artefacts["ink"][131:169, 52:370].all()
    assert not tissue.artefacts["ink"][:, 430:].any()
    assert tissue.mask[:110, :398].all()


@pytest.mark.parametrize("colour", PENS)
def test_pen_around_the_section_hides_nothing(field, tissue_of, colour):
    pixels = on_glass(field[:400, :400], 1000, 1000, 300, 300)
    cv2.circle(pixels, (500, 500), 430, PENS[colour], 60)
    tissue = tissue_of(cv2.GaussianBlur(pixels, (0, 0), 0.6))
    assert not left_out(tissue).any()
    assert tissue.mask.mean() == pytest.approx(0.16, abs=0.01)


def test_black_beyond_the_scan_is_neither_tissue_nor_unread(field, tissue_of):
    pixels = on_glass(field, 1200, 600, 0, 0)
    pixels[:, 800:] = 0
    tissue = tissue_of(pixels)
    assert not tissue.mask[:, 401:].any()
    assert left_out(tissue).mean() < 0.002


@pytest.mark.parametrize(
    ("cell", "between"),
    [((35, 30, 110), (190, 170, 220)), ((190, 30, 50), (240, 170, 180))],
    ids=["lymphocytes", "blood"],
)
def test_a_band_of_packed_cells_is_neither_ink_nor_a_fold(tissue_of, cell, between):
    pixels, random = draw_tissue(1200, 600), np.random.default_rng(0)
    pixels[250:350, 50:1150] = between
    for x, y in random.integers((50, 250), (1150, 350), (5500, 2)).tolist():
        cv2.circle(pixels, (x, y), 3, cell, -1, cv2.LINE_AA)
    assert tissue_of(pixels, mpp=1).mask.all()


def test_a_fold_is_left_out(field, tissue_of):
    band = cv2.line(np.zeros((600, 800), np.uint8), (100, 100), (700, 450), 1, 40) > 0
    layers = (np.roll(field, 50, axis=0) / 243) * (np.roll(field, -50, axis=0) / 243)
    tissue = tissue_of(np.where(band[..., None], field * layers, field).astype(np.uint8))
    folds, truth = tissue.artefacts["folds"], band[::2, ::2]
    assert (folds & truth).sum() / (folds | truth).sum() > 0.7
    assert not (tissue.mask & folds).any()


def soften(pixels, sigma_um, mpp=1.8):
    return cv2.GaussianBlur(pixels, (0, 0), sigma_um / mpp)


def test_blur_is_told_from_softness_and_from_glass():
    window = draw_tissue(228, 228, mpp=1.8)
    assert not blurred(window, 1.8)
    assert not blurred(soften(window, 1.5), 1.8)
    assert not blurred(np.full_like(window, 230), 1.8)
    assert blurred(soften(window, 5), 1.8)
    assert blurred(soften(window, 10), 1.8)


def test_the_sharp_edge_of_an_image_does_not_hide_its_blur():
    small = draw_tissue(110, 90, mpp=1.8)
    assert blurred(on_glass(soften(small, 5), 228, 228, 40, 40), 1.8)
    assert not blurred(on_glass(small, 228, 228, 40, 40), 1.8)


@pytest.mark.parametrize("mpp", [1.8, 2.5])
def test_the_same_blur_is_found_at_any_scale_of_reading(data, mpp):
    for path in sorted(data.glob("bach/invasive/*.jpg"))[::10]:
        soft = soften(np.asarray(Image.open(path))[:800, :800], 4.2, 0.56)
        window = cv2.resize(soft, None, None, 0.56 / mpp, 0.56 / mpp, cv2.INTER_AREA)
        assert blurred(window, mpp), path


@pytest.mark.parametrize("colour", ["green", "red"])
def test_real_pen_is_not_read_as_tissue(data, colour):
    with open_slide(data / f"overviews/histoqc_pen_{colour}.png", 2.5) as slide:
        tissue = find_tissue(slide)
    pen = Image.open(data / f"overviews/histoqc_pen_{colour}_mask.png")
    pen = np.asarray(pen.resize(tissue.mask.shape[::-1]))
    assert tissue.mask[pen].mean() < 0.2
    assert tissue.mask.mean() > 0.3


def real_fields(data):
    for source, step in (("bach", 6), ("breakhis", 2)):
        with (data / source / "cohort.csv").open(encoding="utf-8") as table:
            for row in list(csv.DictReader(table))[::step]:
                yield data / source / row["slide"], float(row["mpp"])
    for pattern, mpp in (("tcga/*.jpg", 0.5), ("nuclei/*.jpg", 0.25), ("scans/*.tiff", None)):
        yield from ((path, mpp) for path in data.glob(pattern))


def test_real_fields_are_accepted_and_lose_nothing(data):
    for path, mpp in real_fields(data):
        with open_slide(path, mpp) as slide:
            assert left_out(find_tissue(slide)).mean() < 0.02, path
            if "breakhis" not in path.parts:
                window = slide.read(Box(0, 0, 560, 560), 2.5)
                assert not blurred(window, 2.5), path
