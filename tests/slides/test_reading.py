import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from builders import scanners
from builders.slides import draw_tissue, on_glass, shrink, write_image, write_svs, write_tiff
from hypothesis import given
from hypothesis import strategies as st

from lobule.geometry import Box
from lobule.slides import GLASS, Slide, open_slide
from lobule.slides.scanners import open_with_openslide


@pytest.fixture(scope="module")
def ramp(tmp_path_factory):
    """Red is x and green is y, so each pixel that is read tells where it came from."""
    x, y = np.meshgrid(np.arange(251), np.arange(203))
    pixels = np.dstack([x, y, np.zeros_like(x)]).astype(np.uint8)
    path = write_tiff(tmp_path_factory.mktemp("ramp") / "a.tif", pixels, (0.5, 0.6), (1, 2, 8))
    with open_slide(path) as slide:
        yield slide


@given(
    x=st.floats(-60, 140),
    y=st.floats(-60, 140),
    width=st.floats(1, 150),
    height=st.floats(1, 150),
    mpp=st.floats(0.3, 6),
)
def test_every_pixel_comes_from_its_own_place(ramp, x, y, width, height, mpp):
    pixels = ramp.read(Box(x, y, width, height), mpp)
    rows, columns = max(1, round(height / mpp)), max(1, round(width / mpp))
    assert pixels.shape == (rows, columns, 3)
    xs, ys = np.meshgrid(
        (x + (np.arange(columns) + 0.5) * width / columns) / 0.5,
        (y + (np.arange(rows) + 0.5) * height / rows) / 0.6,
    )
    depth = np.minimum.reduce([xs, 251 - xs, ys, 203 - ys])
    inside = depth > 6 * mpp + 8
    assert np.abs(pixels[..., 0] + 0.5 - xs)[inside].max(initial=0) < 2
    assert np.abs(pixels[..., 1] + 0.5 - ys)[inside].max(initial=0) < 2
    assert (pixels[depth < -0.01] == GLASS).all()
    assert (pixels[depth > 0.01][:, 2] == 0).all()


@pytest.mark.parametrize("mpp", [0.4, 1, 1.8, 3.3])
def test_alignment_is_finer_than_a_pixel(tmp_path, mpp):
    pixels = np.full((200, 200, 3), 255, np.uint8)
    pixels[90:110, 80:100] = 0
    with open_slide(write_image(tmp_path / "a.png", pixels), 1) as slide:
        box = Box(30.3, 40.7, 118.8, 118.8)
        dark = 255.0 - slide.read(box, mpp)[..., 0]
    moments, step = cv2.moments(dark), box.width / len(dark)
    assert box.x + (moments["m10"] / moments["m00"] + 0.5) * step == pytest.approx(90, abs=mpp / 10)
    assert box.y + (moments["m01"] / moments["m00"] + 0.5) * step == pytest.approx(
        100, abs=mpp / 10
    )


def test_plain_images_and_pyramids_are_both_averaged_over_each_pixel(tmp_path):
    picture = draw_tissue(1800, 1800, mpp=0.2)
    exact = shrink(picture, 9).astype(int)
    plain = write_image(tmp_path / "a.bmp", picture)
    pyramid = write_tiff(tmp_path / "a.tif", picture, 0.2, compression=None)
    for path in (plain, pyramid, write_svs(tmp_path / "a.svs", picture, 0.2, steps=(1,))):
        with open_slide(path, 0.2) as slide:
            pixels = slide.read(slide.bounds, 1.8).astype(int)
        assert np.abs(pixels - exact).mean() < 2
        assert np.diff(pixels, axis=0).std() == pytest.approx(np.diff(exact, axis=0).std(), rel=0.1)


@pytest.mark.parametrize("mpp", [2.25, 3.2, 7])
def test_detail_that_is_too_fine_does_not_alias(tmp_path, mpp):
    stripes = np.zeros((300, 300, 3), np.uint8)
    stripes[:, ::2] = 255
    with open_slide(write_image(tmp_path / "a.png", stripes), 1) as slide:
        assert slide.read(Box(20, 20, 252, 252), mpp).std() < 30  # 127 as it is stored


@pytest.mark.parametrize("kind", ["Philips", "Philips by tifffile", "padded", "thirds"])
def test_odd_levels_line_up_with_full_resolution(tmp_path, kind):
    pixels = on_glass(np.zeros((96, 96, 3), np.uint8), 1153, 901, 960, 768)
    path = tmp_path / "a.tiff"
    if kind.startswith("Philips"):
        scanners.write_philips(path, pixels, compression="zlib" if kind == "Philips" else "webp")
    elif kind == "thirds":
        write_tiff(path, pixels, steps=(1, 3, 6))
    else:
        with tifffile.TiffWriter(path) as tiff:
            for step in (1, 2, 4, 8):
                level = scanners.padded(shrink(pixels, step))
                tiff.write(level, subfiletype=int(step > 1), **scanners.TILED)
    with open_slide(path, 1) as slide:
        assert slide.unread_scenes == []
        for mpp in (2, 4, 8, 12):
            rows, columns = np.nonzero(slide.read(Box(0, 0, 1152, 888), mpp)[..., 0] < 120)
            assert (columns.min() * mpp, rows.min() * mpp) == (960, 768)


def test_the_coarsest_level_that_is_fine_enough_is_read(tmp_path):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 4, 16):
            level = np.full((1024 // step, 1024 // step, 3), step, np.uint8)
            tiff.write(level, subfiletype=int(step > 1), **scanners.TILED)
    with open_slide(path, 0.2) as slide:
        steps = [slide.read(slide.bounds, mpp)[0, 0, 0] for mpp in (0.1, 0.7, 0.8, 1.8, 3.2, 9)]
    assert steps == [1, 1, 4, 4, 16, 16]


@pytest.mark.parametrize("name", ["slides/cmu-1-small-region.svs", "scans/A03-0.tiff"])
def test_direct_decoding_equals_openslide(data, name):
    box = Box(500.3, 600.6, 410, 410)
    with (
        open_slide(data / name, 0.5) as direct,
        Slide(data / name, open_with_openslide(data / name), (0.5, 0.5), []) as reference,
    ):
        assert direct.details["reader"] == "tifffile"
        for mpp, tolerance in ((0.5, 0), (1, 0), (1.8, 1), (4, 1), (8, 1)):
            pixels = direct.read(box, mpp).astype(int)
            assert np.abs(pixels - reference.read(box, mpp)).mean() <= tolerance


@pytest.mark.parametrize("lossless", [False, True], ids=["tifffile", "OpenSlide"])
def test_threads_read_what_one_reader_does(tmp_path, picture, lossless):
    options = {"compression": "zlib", "compressionargs": None} if lossless else {}
    path = write_svs(tmp_path / "a.svs", picture, **options)
    boxes = [Box(7 * i, 5 * i, 150, 150) for i in range(60)]
    with open_slide(path) as shared, open_slide(path) as alone, ThreadPoolExecutor(6) as pool:
        together = pool.map(lambda box: shared.read(box, 1.8), boxes)
        assert all((p == alone.read(b, 1.8)).all() for p, b in zip(together, boxes, strict=True))


@pytest.mark.parametrize("layout", ["tiles", "one strip"])
def test_a_huge_single_level_is_never_loaded_whole(tmp_path, picture, layout):
    path = tmp_path / "a.tif"
    if layout == "tiles":
        shape, tile = (16_384, 16_384, 3), scanners.jpeg(picture[:256, :256])
        tiles = (tile for _ in range(64 * 64))
        jpeg = {"compression": "jpeg", "photometric": "ycbcr", "subsampling": (1, 1)}
        tifffile.imwrite(path, tiles, shape=shape, dtype="u1", tile=(256, 256), **jpeg)
    else:
        shape = (16_384, 8192, 3)
        tifffile.imwrite(path, shape=shape, dtype="u1", photometric="rgb")  # a sparse file
    tracemalloc.start()
    try:
        with open_slide(path, 0.25) as slide:
            assert slide.read(slide.bounds, 8).shape == (512, shape[1] // 32, 3)
        assert tracemalloc.get_traced_memory()[1] < 120 * 2**20
    finally:
        tracemalloc.stop()
