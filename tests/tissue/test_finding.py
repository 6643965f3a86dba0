import contextlib

import cv2
import numpy as np
import pytest
import tifffile
from builders.scanners import write_philips
from builders.slides import corrupt_tile, draw_tissue, on_glass, write_image, write_svs, write_tiff
from hypothesis import given
from hypothesis import strategies as st

from lobule.errors import RefusalError, SlideError
from lobule.geometry import Box
from lobule.slides import open_slide
from lobule.tissue import Tissue, find_tissue


def paler(pixels, strength):
    return (243 * (pixels / 243) ** strength).astype(np.uint8)


@pytest.mark.parametrize("strength", [0.2, 1, 1.8])
def test_a_field_with_no_glass_is_all_tissue(field, tissue_of, strength):
    tissue = tissue_of(paler(field, strength))
    assert tissue.mask.mean() > 0.995
    assert not any(mask.any() for mask in tissue.artefacts.values())


@pytest.mark.parametrize(
    "glass", [(255, 255, 255), (170, 172, 168), (240, 222, 238), (190, 210, 190)]
)
@pytest.mark.parametrize("strength", [0.3, 1])
def test_glass_of_any_tint_with_shading_is_not_tissue(field, tissue_of, glass, strength):
    pixels = on_glass(paler(field[:300, :400], strength), 800, 600, 200, 100) / 243 * glass
    pixels *= np.linspace(1, 0.85, 800)[:, None]
    pixels += np.random.default_rng(0).normal(0, 2, pixels.shape)
    tissue = tissue_of(pixels.clip(0, 255).astype(np.uint8))
    assert tissue.mask[52:198, 102:298].all()
    assert tissue.mask.mean() == pytest.approx(0.25, abs=0.02)


def test_fat_is_kept_with_the_tumour_in_it(field, tissue_of):
    fat = np.full((400, 600, 3), 243, np.uint8)
    for y in range(0, 440, 40):
        for x in range(20 * (y // 40 % 2), 640, 44):
            cv2.circle(fat, (x, y), 23, (232, 215, 230), 1, cv2.LINE_AA)
    fat[180:220, 280:320] = field[:40, :40]
    tissue = tissue_of(on_glass(fat, 800, 600, 100, 100))
    assert tissue.mask[60:240, 60:340].all()
    assert not tissue.mask[:40].any()


def test_the_gaps_between_close_cores_are_not_tissue(field, tissue_of):
    cores = np.zeros(field.shape[:2], np.uint8)
    for centre in ((230, 150), (490, 150), (230, 410), (490, 410)):  # 80 µm apart
        cv2.circle(cores, centre, 110, 1, -1)
    tissue = tissue_of(np.where(cores[..., None], field, np.uint8(243)))
    assert tissue.mask.mean() == pytest.approx(cores.mean(), rel=0.04)


def test_more_glass_leaves_as_much_real_fat(data, tmp_path):
    with open_slide(data / "sections/A01.tiff") as slide:
        pixels, alone = slide.read(slide.bounds, 2.5), find_tissue(slide)
    glass = np.broadcast_to(pixels[5, 5], (1024, 1024, 3))
    first = glass.copy()
    first[: len(pixels), : len(pixels)] = pixels
    tiles = (glass if number else first for number in range(16 * 8))
    layout = {"shape": (8192, 16384, 3), "dtype": "u1", "tile": (1024, 1024), "compression": "jpeg"}
    tifffile.imwrite(tmp_path / "a.tif", tiles, **layout)
    with open_slide(tmp_path / "a.tif", 2.5) as slide:
        amid = find_tissue(slide)
    assert amid.mask.sum() * amid.mpp**2 == pytest.approx(alone.mask.sum() * 4**2, rel=0.04)


def test_a_thin_core_and_small_fragments_on_a_large_slide(tmp_path, field):
    pixels = on_glass(field[:40], 6000, 4000, 1000, 500)  # 100 µm wide
    pixels[3000:3040, 5000:5040] = field[:40, :40]
    pixels[2000:2030, 2000:2030] = 110  # dust
    with open_slide(write_tiff(tmp_path / "a.tif", pixels, 2.5, (1, 2), compression=None)) as slide:
        tissue = find_tissue(slide)
    cover = tissue.coverage(100)
    assert cover[12:14, 25:45].sum() == pytest.approx(20, rel=0.15)
    assert cover[75, 125] > 0.85
    assert not cover[45:55, 45:55].any()
    assert tissue.mask.size < 4_100_000


@pytest.mark.parametrize("size", [(48, 40), (207, 61), (411, 206)])
def test_a_small_or_ragged_image_is_covered_to_its_edges(tissue_of, size):
    cover = tissue_of(draw_tissue(*size), mpp=1).coverage(205)
    assert cover.all()
    assert cover.sum() * 205**2 == pytest.approx(size[0] * size[1], rel=0.02)


def test_the_mask_lines_up_on_padded_levels(tmp_path, field):
    pixels = on_glass(field[:200, :200], 1300, 900, 1000, 600)
    with open_slide(write_philips(tmp_path / "a.tiff", pixels)) as slide:
        cover = find_tissue(slide).coverage(200)
    assert cover[3, 5] > 0.98
    assert cover.sum() == pytest.approx(1, abs=0.1)


@given(st.floats(5, 300), st.floats(5, 300), st.floats(7, 90), st.integers(0, 99))
def test_coverage_keeps_the_area_on_any_grid(width, height, patch_um, seed):
    shape = (int(np.ceil(height / 4)), int(np.ceil(width / 4)))
    mask = np.random.default_rng(seed).random(shape) < 0.5
    cover = Tissue(4, None, mask, {}, Box(0, 0, width, height)).coverage(patch_um)
    assert cover.shape == (np.ceil(height / patch_um), np.ceil(width / patch_um))
    rows, columns = (
        np.minimum(4, side - 4 * np.arange(n))
        for side, n in zip((height, width), shape, strict=True)
    )
    assert cover.sum() * patch_um**2 == pytest.approx(rows @ mask @ columns, abs=0.1)


@given(st.integers(1, 90), st.integers(1, 90), st.floats(0.05, 2.5), st.integers(0, 3))
def test_any_small_picture_gets_a_mask_or_a_refusal(
    tmp_path_factory, field, width, height, mpp, seed
):
    blocks = np.random.default_rng(seed).integers(0, 256, (9, 9, 3), np.uint8)
    pixels = blocks.repeat(10, 0).repeat(10, 1) if seed else field
    path = write_image(tmp_path_factory.getbasetemp() / "small.bmp", pixels[:height, :width])
    with contextlib.suppress(RefusalError), open_slide(path, mpp) as slide:
        tissue = find_tissue(slide)
        assert tissue.coverage(205).any()
        assert np.sum([tissue.mask, *tissue.artefacts.values()], axis=0).max() == 1


def test_a_corrupt_tile_is_reported_and_the_rest_is_kept(tmp_path, field):
    path = corrupt_tile(write_svs(tmp_path / "a.svs", field, 1.0), 300, 300)
    with open_slide(path) as slide:
        tissue = find_tissue(slide)
    damaged = tissue.artefacts["damaged"]
    assert damaged[64:96, 64:96].all()
    assert damaged.sum() < 2.5 * 32 * 32  # the coarse level's bad tile is 16 times as large
    assert (tissue.mask ^ damaged).mean() > 0.99


def test_a_file_whose_every_tile_is_corrupt_fails(tmp_path, field):
    path = write_svs(tmp_path / "a.svs", field, 1.0, steps=(1,))
    with tifffile.TiffFile(path) as tiff:
        start, length = tiff.pages[0].dataoffsets[0], sum(tiff.pages[0].databytecounts)
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(length))
    with open_slide(path) as slide, pytest.raises(SlideError, match="decoded"):
        find_tissue(slide)


def test_real_tissue_on_dark_glass_and_in_fat(data):
    with open_slide(data / "overviews/visium_breast_dark_glass.png", 2.5) as slide:
        cover = find_tissue(slide).coverage(150)
    assert cover[2:8, 2:8].min() > 0.95
    assert cover[0].max() < 0.1
    with open_slide(data / "bach/normal/n030.jpg", 0.56) as slide:
        assert find_tissue(slide).mask.mean() > 0.9
