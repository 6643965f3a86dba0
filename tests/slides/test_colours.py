"""Files whose samples are not what their tags say."""

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from builders import scanners
from builders.slides import on_glass, shrink, write_image, write_tiff

from lobule.slides import open_slide


def ycbcr(pixels):
    return np.ascontiguousarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]])


def write_encoded(path, levels, encode, compression):
    """Tiles as a converter copies them, under an RGB tag."""
    with tifffile.TiffWriter(path) as tiff:
        for number, pixels in enumerate(levels):
            tiles = (encode(tile.copy()) for *_, tile in scanners.tiles(scanners.padded(pixels)))
            layout = {"shape": pixels.shape, "dtype": "u1", "subfiletype": int(number > 0)}
            tiff.write(tiles, **layout | scanners.TILED)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page in tiff.pages:
            page.tags["Compression"].overwrite(compression)
    return path


def j2k(tile):
    return imagecodecs.jpeg2k_encode(tile, codecformat="j2k", mct=False)


def test_ycbcr_jpeg_under_an_rgb_tag(tmp_path, picture, difference):
    path = write_encoded(tmp_path / "a.tif", [picture], scanners.jpeg, 7)
    assert difference(path, picture, 1) < 3


@pytest.mark.parametrize("code", [33003, 33004, 33005])
@pytest.mark.parametrize("samples", [ycbcr, np.asarray])
def test_jpeg_2000(tmp_path, picture, difference, code, samples):
    small = picture[:128, :256]
    path = write_encoded(tmp_path / "a.tif", [samples(small)], j2k, code)
    assert difference(path, small, 1) < 1


def test_levels_that_vips_converted_twice_are_not_used(tmp_path, picture):
    small = picture[:256, :256]
    levels = [ycbcr(small), ycbcr(ycbcr(shrink(small, 2)))]
    with open_slide(write_encoded(tmp_path / "a.tif", levels, j2k, 33004), 1) as slide:
        assert np.abs(slide.read(slide.bounds, 2).astype(int) - shrink(small, 2)).mean() < 3
        assert not slide.unread_scenes


def test_ycbcr_in_dicom_that_is_mostly_glass(tmp_path, picture, difference):
    pixels = on_glass(picture[:100, :100], 640, 512, 0, 0)
    (path,) = scanners.write_dicom(tmp_path, ycbcr(pixels), ["a.dcm"])
    assert difference(path, pixels) < 1


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.8, 0.65), (0.7, 0.8, 0.7), (1.1, 0.5, 0.7)])
def test_rgb_of_any_tint_is_left_alone(tmp_path, picture, difference, tint):
    pixels = (picture * tint).clip(0, 255).astype(np.uint8)
    assert difference(write_tiff(tmp_path / "a.tif", pixels), pixels) == 0


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_deep_png(tmp_path, picture, difference, bits):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(picture.astype("u2") << bits - 8))
    assert difference(tmp_path / "a.png", picture, 1) == 0


@pytest.mark.parametrize(("bits", "error"), [(12, 4.5), (14, 1.5), (16, 0.1)])
def test_a_deep_czi(tmp_path, picture, difference, bits, error):
    path = scanners.write_czi(tmp_path / "a.czi", {(0, 0): picture.astype("<u2") << bits - 8})
    assert difference(path, picture) < error
    with open_slide(path) as slide:
        assert bool(slide.doubts) == (bits == 12)


def test_colours_as_pages_with_no_word_of_it(tmp_path, picture, difference):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for colour in range(3):
            tiff.write(picture[..., colour], metadata=None, tile=(128, 128))
    assert difference(tmp_path / "a.tif", picture, 1) == 0


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_an_alpha_channel_that_is_all_zero(tmp_path, picture, difference, name):
    path = write_image(tmp_path / name, np.dstack([picture, 0 * picture[..., 0]]))
    assert difference(path, picture, 1) == 0
