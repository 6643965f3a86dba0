import numpy as np
import pytest
from builders.colour_model import dark_tissue, pale_tissue, write_colour_model
from builders.slides import on_glass, write_svs, write_tiff
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from lobule.model import load_model
from lobule.patches import Head, Network, Optics, read_patches
from lobule.patches.windows import Window, overlap, pool_patches, read_window, windows_over
from lobule.slides import open_slide
from lobule.tissue import find_tissue


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return load_model(write_colour_model(tmp_path_factory.mktemp("model"))).network


def read(path, network):
    with open_slide(path) as slide:
        return read_patches(slide, find_tissue(slide), network)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.integers(1, 5))
def test_each_view_sees_each_wanted_patch_and_stays_inside_the_grid(wanted, patches):
    optics = Optics(1.0, 60, patches)
    for view in range(4):
        seen = np.zeros(wanted.shape, int)
        for window in windows_over(wanted, optics, view):
            place, part = overlap(window, optics, wanted.shape)
            assert wanted[place].any()
            seen[place] += np.ones((patches, patches), int)[part]
            assert seen[place].shape == tuple(np.minimum(wanted.shape, patches))
        assert (seen[wanted] >= 1).all()
        assert (seen[patches:-patches, patches:-patches] <= 1).all()


@given(st.integers(1, 20), st.integers(1, 6))
def test_pooling_keeps_the_mean(cells, patches):
    features = np.random.default_rng(0).random((cells, cells, 3))
    pooled = pool_patches(features, patches)
    assert pooled.shape == (patches, patches, 3)
    assert pooled.mean(axis=(0, 1)) == pytest.approx(features.mean(axis=(0, 1)), abs=1e-5)


def test_pooling_keeps_rows_and_columns_apart():
    features = np.zeros((4, 4, 1))
    features[:2, 2:] = 1
    assert pool_patches(features, 2)[..., 0].tolist() == [[0, 1], [0, 0]]


def test_a_window_past_the_edge_mirrors_the_tissue(tmp_path):
    pixels = pale_tissue(100, 80)
    with open_slide(write_tiff(tmp_path / "small.tif", pixels)) as slide:
        window = read_window(slide, Window(0, 0), Optics(1.0, 128, 2))
    assert window.shape == (128, 128, 3)
    assert (window[80:] == window[79:31:-1]).all()
    assert (window[:, 100:] == window[:, 99:71:-1]).all()
    assert np.abs(window[:80, :100].astype(int) - pixels).mean() < 8


@pytest.mark.parametrize("views", [1, 4])
def test_the_lesion_lands_on_its_own_patches(tmp_path, network, views):
    pixels = pale_tissue(1024, 768)
    pixels[128:384, 640:896] = dark_tissue(256, 256)
    turning = Network(Optics(2.0, 128, 2, views), network.encoder, network.head)
    heatmap = read(write_svs(tmp_path / "slide.svs", pixels), turning).heatmap
    expected = np.zeros((6, 8), bool)
    expected[1:3, 5:7] = True
    assert ((heatmap.probabilities.argmax(axis=-1) == 3) == expected).all()


@pytest.mark.parametrize("size", [(40, 30), (257, 129), (2000, 60), (513, 385)])
def test_all_of_a_small_ragged_or_thin_image_is_read(tmp_path, network, size):
    heatmap = read(write_tiff(tmp_path / "odd.tif", dark_tissue(*size)), network).heatmap
    assert heatmap.areas_mm2.sum() == pytest.approx(size[0] * size[1] / 1e6, rel=0.03)
    assert (heatmap.probabilities[heatmap.read].argmax(axis=-1) == 3).all()


def test_a_thin_core_on_glass_is_kept_unless_the_papers_rule_applies(tmp_path, network):
    pixels = on_glass(dark_tissue(1200, 50), 1536, 1024, 100, 520)
    pixels[:256, :256] = dark_tissue(256, 256)
    path = write_svs(tmp_path / "core.svs", pixels)
    assert read(path, network).heatmap.read[4, 1:10].all()
    strict = Network(Optics(2.0, 128, 2, least_tissue=0.5), network.encoder, network.head)
    assert not read(path, strict).heatmap.read[4].any()


def test_the_number_of_threads_changes_nothing(tmp_path, network):
    path = write_svs(tmp_path / "slide.svs", pale_tissue(1024, 768))
    one, many = (
        read(path, Network(network.optics, network.encoder, network.head, threads)).heatmap
        for threads in (1, 5)
    )
    assert (one.probabilities == many.probabilities).all()


def test_grad_cam_points_at_the_dark_half_of_a_patch(tmp_path, network):
    pixels = pale_tissue(256, 256)
    pixels[128:, 192:] = dark_tissue(64, 128)
    weights = np.zeros((3, 4), np.float32)
    weights[[0, 2], 3] = -1, 1  # bluer than it is red
    blue = Network(network.optics, network.encoder, Head(((weights, np.zeros(4)),)))
    with open_slide(write_tiff(tmp_path / "half.tif", pixels)) as slide:
        attention = blue.grad_cam(slide, 1, 1, "invasive")
    assert attention.shape == (4, 4)
    assert attention[:, 2:].min() > attention[:, :2].max()


def test_the_heads_gradient_is_the_slope_of_its_logit():
    random = np.random.default_rng(0)
    head = Head(tuple((random.normal(size=s), random.normal(size=s[1])) for s in [(6, 9), (9, 4)]))
    point = random.normal(size=6)
    change = (head.logits(point + 1e-6 * np.eye(6)) - head.logits(point)) / 1e-6
    assert head.gradient(point, 2) == pytest.approx(change[:, 2] - change.mean(axis=1), abs=1e-4)
