import numpy as np
import pytest
from builders.slides import draw_tissue, write_tiff

from lobule.model import load_model
from lobule.patches import Head, Network, Optics, read_patches
from lobule.slides import open_slide
from lobule.tissue import find_tissue

SIDE = 128
# A plane of features for each diagnosis, and the tissue's shade picks one.
SHADES = {"normal": 1.0, "dcis": 0.8, "invasive": 0.6}


class ShadeEncoder:
    """Its whole view is sure, and its skim only suspects a lesion."""

    onnx = b""

    def __init__(self, red):
        self.red, self.skims = red, []

    def __call__(self, pixels, skim=False):
        self.skims.append(skim)
        shade = pixels[..., 0].reshape(2, SIDE // 2, 2, SIDE // 2).mean(axis=(1, 3)) / self.red
        nearest = np.abs(shade[..., None] - [1.0, 9.0, 0.8, 0.6]).argmin(axis=-1)
        features = 8.0 * np.eye(4)[nearest]
        if skim:
            features[nearest == 3] = 0, 0, 2, 1
            features += 100  # which changes no probability, and marks the embedding
        return features


def read(folder, windows, background, skims=True):
    pixels = draw_tissue(windows * SIDE, windows * SIDE, nuclei_per_mm2=800)
    encoder = ShadeEncoder(pixels[..., 0].mean())
    shade = np.full(pixels.shape[:2], SHADES[background])
    shade[-3 * SIDE : -2 * SIDE, -3 * SIDE : -2 * SIDE] = SHADES["invasive"]
    pixels = (pixels * shade[..., None] ** [1, 1, 0.3]).astype(np.uint8)
    head = Head(((np.eye(4), np.zeros(4)),))
    network = Network(Optics(1.0, SIDE, 2, views=4, skims=skims), encoder, head)
    with open_slide(write_tiff(folder / "slide.tif", pixels)) as slide:
        return read_patches(slide, find_tissue(slide), network), encoder.skims


@pytest.mark.parametrize(("windows", "skims"), [(11, True), (14, False)])
def test_a_small_slide_or_a_model_that_cannot_skim_is_read_whole(tmp_path, windows, skims):
    assert not any(read(tmp_path, windows, "normal", skims)[1])


@pytest.mark.parametrize("background", ["normal", "dcis"])
def test_a_focus_that_the_skim_misnames_is_put_right(tmp_path, background):
    reading, skims = read(tmp_path, 14, background)
    assert sum(skims) == pytest.approx(14 * 14 - 32, abs=2)
    expected = np.zeros((28, 28), bool)
    expected[22:24, 22:24] = True
    assert ((reading.heatmap.probabilities.argmax(axis=-1) == 3) == expected).all()


def test_familiarity_is_judged_on_whole_views_only(tmp_path):
    sample = read(tmp_path, 14, "normal")[0].sample
    assert len(sample) > 100
    assert sample.max() == 8


def test_the_ready_encoder_skims_the_white_squares_and_counts_them_double():
    encoder, pixels = load_model().network.encoder, draw_tissue(224, 224, mpp=2.0)
    own_tokens = (encoder(pixels, skim)[..., :384] for skim in (False, True))  # not the class's
    whole, skimmed = (np.linalg.norm(tokens, axis=-1) for tokens in own_tokens)
    assert whole.all()
    assert ((skimmed > 0) == (np.indices((16, 16)).sum(axis=0) % 2 == 0)).all()
    assert skimmed.mean() == pytest.approx(whole.mean(), rel=0.1)
