import cv2
import numpy as np
import pytest
import skimage.data
from builders.slides import draw_tissue, on_glass

from lobule.errors import RefusalError
from lobule.slides import open_slide
from lobule.tissue import find_tissue


@pytest.mark.parametrize(
    "glass", [(255, 255, 255), (243, 243, 243), (240, 222, 238), (150, 150, 150)]
)
@pytest.mark.parametrize("noise", [0, 3])
def test_blank_glass(tissue_of, glass, noise):
    pixels = np.random.default_rng(0).normal(glass, noise, (400, 500, 3))
    pixels[100:110, 100:112] *= 0.5  # dust
    with pytest.raises(RefusalError, match="No H&E-stained tissue"):
        tissue_of(pixels.clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("colour", [(60, 160, 140), (30, 50, 170), (25, 25, 28), (195, 30, 45)])
def test_glass_with_only_pen(tissue_of, colour):
    pixels = np.full((600, 600, 3), 243, np.uint8)
    with pytest.raises(RefusalError):
        tissue_of(cv2.circle(pixels, (300, 300), 220, colour, 50))


@pytest.mark.parametrize("colour", [(0, 140, 60), (20, 30, 200), (0, 0, 0)])
def test_a_small_field_crossed_by_pen_is_still_he(tissue_of, colour):
    pixels = cv2.line(draw_tissue(500, 500, mpp=0.5), (0, 0), (500, 500), colour, 120)
    assert tissue_of(pixels, 0.5).artefacts["ink"].mean() > 0.2


def test_greyscale(field, tissue_of):
    with pytest.raises(RefusalError, match="greyscale"):
        tissue_of(field[..., 1])


@pytest.mark.parametrize("colours", [(0, 0, 1), (1, 0, 0), (0.3, 1, 0.2), (1, 0.1, 1), (0, 0, 0)])
def test_fluorescence(field, tissue_of, colours):
    nuclei = np.clip(200 - field[..., :1].astype(int), 0, None) * 2
    with pytest.raises(RefusalError, match="fluorescence"):
        tissue_of((nuclei * colours).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("mpp", [0.25, 2])
def test_noise(field, tissue_of, mpp):
    random = np.random.default_rng(0)
    in_he_colours = random.permutation(field.reshape(-1, 3)).reshape(field.shape)
    for pixels in (random.integers(0, 256, field.shape, np.uint8), in_he_colours):
        with pytest.raises(RefusalError, match="noise"):
            tissue_of(pixels, mpp)


@pytest.mark.parametrize("mpp", [0.25, 0.5, 2])
@pytest.mark.parametrize(
    "name", ["astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry"]
)
def test_photographs_and_immunohistochemistry(tissue_of, name, mpp):
    with pytest.raises(RefusalError):
        tissue_of(getattr(skimage.data, name)(), mpp)


def test_immunohistochemistry_on_glass_is_named(tissue_of):
    with pytest.raises(RefusalError, match="immunohistochemistry"):
        tissue_of(on_glass(skimage.data.immunohistochemistry(), 1200, 900, 300, 200), 0.5)


def test_tissue_out_of_focus_is_still_he(field, tissue_of):
    assert tissue_of(cv2.GaussianBlur(field, (0, 0), 5)).mask.mean() > 0.99


def test_real_fluorescence(data):
    with (
        open_slide(data / "slides/test3-TRITC 2 (560).ndpi") as slide,
        pytest.raises(RefusalError, match="fluorescence"),
    ):
        find_tissue(slide)


@pytest.mark.parametrize("name", ["HE_example.tif", "cmu-1-small-region.svs"])
def test_he_of_other_organs_is_not_refused(data, name):
    with open_slide(data / "slides" / name) as slide:
        assert find_tissue(slide).mask.mean() > 0.3


HAEMATOXYLIN, EOSIN, DAB = (0.65, 0.8, 0.29), (0.07, 0.75, 0.25), (0.27, 0.57, 0.78)


def dyed(pixels, nuclei, stroma):
    amounts = -np.log(pixels / 243) @ np.linalg.pinv([HAEMATOXYLIN, EOSIN])
    return (243 * np.exp(-amounts @ np.array([nuclei, stroma]))).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("nuclei", "stroma"),
    [
        pytest.param((0.65, 0.6, 0.3), (0.14, 0.13, 0.08), id="negative immunostain"),
        pytest.param((0.65, 0.6, 0.3), (0.1, 0.18, 0.24), id="weak DAB"),
        pytest.param((0.65, 0.6, 0.3), (0.4, 0.85, 1.2), id="strong DAB"),
        pytest.param(DAB, (0.2, 0.18, 0.1), id="nuclear DAB"),
        pytest.param((0.1, 0.9, 0.6), (0.8, 0.55, 0.15), id="trichrome"),
        pytest.param((0.6, 0.7, 0.7), (0.05, 0.35, 0.9), id="van Gieson"),
        pytest.param((1.1, 0.8, 0.2), (0.4, 0.25, 0.08), id="Giemsa"),
        pytest.param((1.2, 1.25, 1.3), (0.5, 0.15, 0.3), id="silver"),
    ],
)
def test_other_stains(field, tissue_of, nuclei, stroma):
    with pytest.raises(RefusalError):
        tissue_of(dyed(field[:300, :300], nuclei, stroma))


def test_a_tinted_field_is_judged_alike_on_white_glass(field, tissue_of):
    pale = 243 * (field / 243) ** np.array([0.6, 0.45, 0.6])
    tinted = (pale * (0.76, 0.88, 0.86)).astype(np.uint8)
    assert tissue_of(on_glass(tinted, 1200, 900, 200, 150)).doubts == tissue_of(tinted).doubts


@pytest.mark.parametrize("name", ["normal/n028", "invasive/iv026"])
def test_a_real_tinted_field_on_white_glass_is_he(data, tissue_of, name):
    with open_slide(data / f"bach/{name}.jpg", 0.56) as slide:
        pixels = slide.read(slide.bounds, 1.12)
    assert not tissue_of(on_glass(pixels, 1100, 900, 150, 150), 1.12).doubts


def test_swapped_red_and_blue(field, tissue_of):
    with pytest.raises(RefusalError, match="swapped"):
        tissue_of(field[..., ::-1])


def test_a_borderline_stain_is_doubted_and_not_refused(field, tissue_of):
    assert not tissue_of(field).doubts
    red_nuclei = dyed(field, (0.35, 0.9, 0.55), (0.15, 0.75, 0.27))
    (doubt,) = tissue_of(on_glass(red_nuclei, 1000, 700, 0, 0)).doubts
    assert "check" in doubt


@pytest.mark.parametrize("name", ["sections/breast-core", "scans/A03-8"])
def test_a_real_scan_with_red_and_blue_swapped(data, tissue_of, name):
    with open_slide(data / f"{name}.tiff") as slide:
        pixels = slide.read(slide.bounds, 2)
    with pytest.raises(RefusalError, match="swapped"):
        tissue_of(np.ascontiguousarray(pixels[..., ::-1]))


@pytest.mark.parametrize("name", ["congo-red", "pas-alcian-blue"])
def test_real_special_stains(data, name):
    with (
        open_slide(data / f"sections/other-stains/{name}.tiff") as slide,
        pytest.raises(RefusalError, match="not those of H&E"),
    ):
        find_tissue(slide)
