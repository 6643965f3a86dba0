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
