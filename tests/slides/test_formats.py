"""However the picture is stored, the same pixels come back."""

import json
import sys
from contextlib import closing

import numpy as np
import pytest
import tifffile
from builders import scanners
from builders.slides import draw_tissue, shrink, write_image, write_svs, write_tiff
from PIL import Image

from lobule.errors import SlideError
from lobule.geometry import Box
from lobule.slides import GLASS, open_slide

LOSSY = 4
SCALE = {"resolution": (1e4, 1e4), "resolutionunit": "centimeter"}
LABEL = np.full((900, 900, 3), (0, 255, 0), np.uint8)  # larger than the slide itself


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "webp"},
        {"compression": "jpeg2000"},
        {"compression": "jpeg"},
        {"compression": "jpeg", "compressionargs": {"outcolorspace": "rgb"}},
        {"compression": "jpeg", "tile": None, "rowsperstrip": 48},
        {"compression": "lzw", "tile": None, "rowsperstrip": 7, "predictor": True},
        {"compression": None, "tile": None},
        {"compression": None},
    ],
    ids=str,
)
def test_tiff_compressions_and_layouts(tmp_path, picture, difference, options):
    path = write_tiff(tmp_path / "a.tif", picture, **options)
    assert difference(path, picture) <= (LOSSY if options.get("compression") == "jpeg" else 0)


@pytest.mark.parametrize("layout", [{}, {"tile": (64, 64), "compression": "zlib"}], ids=str)
def test_colours_in_separate_planes_or_channels(tmp_path, picture, difference, layout):
    planes = np.moveaxis(picture, 2, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig=2, **layout)
    ome = {"photometric": "minisblack", "metadata": {"axes": "CYX"}}
    tifffile.imwrite(tmp_path / "b.ome.tif", planes, **ome, **layout)
    assert difference(tmp_path / "a.tif", picture, 1) == 0
    assert difference(tmp_path / "b.ome.tif", picture, 1) == 0


@pytest.mark.parametrize(("mode", "photometric"), [("YCbCr", "ycbcr"), ("CMYK", "separated")])
def test_other_colour_spaces(tmp_path, picture, difference, mode, photometric):
    stored = np.asarray(Image.fromarray(picture).convert(mode))
    path = write_tiff(tmp_path / "a.tif", stored, photometric=photometric)
    assert difference(path, picture) < 1.5


@pytest.mark.parametrize(
    ("factor", "dtype"), [(257, "<u2"), (256, ">u2"), (16, "<u2"), (1, "<u2"), (1 / 255, "<f4")]
)
def test_deep_tiffs_equal_the_eight_bit_image(tmp_path, picture, difference, factor, dtype):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, (picture * float(factor)).astype(dtype), photometric="rgb", **SCALE)
    assert difference(path, picture) == 0


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_alpha_and_palettes(tmp_path, picture, difference, suffix):
    alpha = np.full(picture.shape[:2], 255, np.uint8)
    assert (
        difference(write_image(tmp_path / f"a.{suffix}", np.dstack([picture, alpha])), picture, 1)
        == 0
    )

    rgba, expected = np.dstack([picture, alpha]), picture.copy()
    rgba[:100], expected[:100] = 0, GLASS
    assert difference(write_image(tmp_path / f"b.{suffix}", rgba), expected, 1) == 0

    palette = Image.fromarray(picture).quantize()
    palette.save(tmp_path / f"c.{suffix}")
    assert difference(tmp_path / f"c.{suffix}", np.asarray(palette.convert("RGB")), 1) == 0


@pytest.mark.parametrize("suffix", ["jpg", "bmp", "webp", "jp2"])
def test_plain_images(tmp_path, picture, difference, suffix):
    path = write_image(tmp_path / f"a.{suffix}", picture, quality=98)
    assert difference(path, picture, 1) < LOSSY


def test_the_reader_is_chosen_by_content(tmp_path, picture, difference):
    png = write_image(tmp_path / "a.png", picture).rename(tmp_path / "a.svs")
    svs = write_svs(tmp_path / "Müller 01.jpg", picture)
    assert difference(png, picture, 1) == 0
    assert difference(svs, picture) < LOSSY


@pytest.mark.parametrize("compression", ["zlib", "jpeg"])
def test_absent_tiles_are_glass(tmp_path, picture, difference, compression):
    path, whole = tmp_path / "a.tif", picture[:256, :256]
    tiles = (None if x == y == 128 else tile.copy() for x, y, tile in scanners.tiles(whole))
    layout = {"shape": whole.shape, "dtype": "u1", "tile": (128, 128), "compression": compression}
    tifffile.imwrite(path, tiles, **layout, **SCALE)
    expected = whole.copy()
    expected[128:, 128:] = GLASS
    assert difference(path, expected) < LOSSY
    with open_slide(path) as slide:
        assert (slide.read(Box(160, 160, 64, 64), 8) == GLASS).all()


def test_icc_profiles_of_megabytes_are_recorded_as_not_applied(tmp_path, picture, difference):
    profile = bytes(13 * 2**20)
    png = write_image(tmp_path / "a.png", picture, icc_profile=profile)
    tiff = write_tiff(tmp_path / "a.tif", picture, steps=(1,), iccprofile=profile)
    for path in (png, tiff):
        assert difference(path, picture, 1) == 0
        with open_slide(path, 1) as slide:
            assert "not applied" in slide.details["colour"]
            assert len(json.dumps(slide.details)) < 500


@pytest.mark.parametrize("volume", [False, True])
def test_a_z_stack_gives_its_middle_plane(tmp_path, picture, difference, volume):
    stack = np.stack([picture // 2, picture // 3, picture, picture // 4, picture // 5])
    path = tmp_path / ("a.tif" if volume else "a.ome.tif")
    layout = {"photometric": "rgb", "tile": (128, 128), "volumetric": volume}
    tifffile.imwrite(path, stack, **layout, metadata=None if volume else {"axes": "ZYXS"})
    assert difference(path, picture, 1) == 0
    with open_slide(path, 1) as slide:
        assert (slide.details["focal_plane"], slide.unread_scenes) == ("3 of 5", [])


def test_other_scenes_are_named_and_labels_are_not(tmp_path, picture, difference):
    path = tmp_path / "a.ome.tif"
    scenes = {"core 1": picture[:200], "core 2": picture, "label": LABEL, "macro image": LABEL}
    with tifffile.TiffWriter(path) as tiff:
        for number, (name, pixels) in enumerate(scenes.items()):
            metadata = {"Name": name, "PhysicalSizeX": number + 1, "PhysicalSizeY": number + 1}
            tiff.write(pixels, subifds=1, tile=(128, 128), metadata=metadata)
            tiff.write(shrink(pixels, 2), subfiletype=1, tile=(128, 128))
    assert difference(path, picture) == 0
    with open_slide(path) as slide:
        assert (slide.unread_scenes, slide.mpp_x) == (["core 1"], 2)


@pytest.mark.parametrize("step", [1, 2])
def test_a_second_picture_is_not_taken_for_a_level(tmp_path, picture, step):
    path, other = tmp_path / "a.tif", draw_tissue(600, 424, seed=1)
    with tifffile.TiffWriter(path) as tiff:
        for pixels in (picture, shrink(other, step)):
            tiff.write(pixels, tile=(128, 128), metadata=None)
    with open_slide(path, 1) as slide:
        assert len(slide.unread_scenes) == 1
        assert np.abs(slide.read(slide.bounds, 2) - shrink(picture, 2).astype(int)).mean() < 2


def test_unflagged_levels_and_a_leading_thumbnail_are_not_scenes(tmp_path, picture, difference):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(shrink(picture, 8), metadata=None)
        for step in (1, 2, 4):
            tiff.write(shrink(picture, step), tile=(128, 128), metadata=None, **SCALE)
    assert difference(path, picture) == 0
    with open_slide(path) as slide:
        assert slide.unread_scenes == []


@pytest.mark.parametrize(("compression", "reader"), [("zlib", "OpenSlide"), ("webp", "tifffile")])
def test_ventana_is_not_its_first_page(tmp_path, picture, difference, compression, reader):
    path = scanners.write_ventana(tmp_path / "a.tif", picture, LABEL, compression=compression)
    assert difference(path, picture) == 0
    with open_slide(path) as slide:
        assert (slide.details["reader"], slide.mpp_x, slide.unread_scenes) == (reader, 1, [])


def test_no_read_at_any_scale_shows_the_label(tmp_path, picture):
    with open_slide(write_svs(tmp_path / "a.svs", picture, label=LABEL)) as slide:
        assert (slide.width, slide.unread_scenes) == (600, [])
        for mpp in (1, 4, 8, 32, 100):
            assert slide.read(slide.bounds, mpp)[..., 0].min() > 40


def test_a_preview_is_never_diagnosed_even_with_a_scale(tmp_path, picture):
    tifffile.imwrite(tmp_path / "a.tif", picture, subfiletype=1)
    tifffile.imwrite(tmp_path / "b.tif", picture, description="Label Image", metadata=None)
    tifffile.imwrite(tmp_path / "c.vsi", picture)
    for name in ("a.tif", "b.tif", "c.vsi"):
        with pytest.raises(SlideError, match="only a preview"):
            open_slide(tmp_path / name, 0.5)


@pytest.mark.parametrize("vendor", ["leica", "mirax"])
def test_a_bounds_offset_with_unscanned_glass_around(tmp_path, picture, difference, vendor):
    scanned = picture[:256, :384]
    if vendor == "leica":
        path = scanners.write_leica(tmp_path / "a.scn", scanned, (256, 128), (768, 512))
    else:
        path = scanners.write_mirax(tmp_path / "a.mrxs", scanned, (2, 1), (6, 4))
    expected = np.full((512, 768, 3), GLASS, np.uint8)
    expected[128:384, 256:640] = scanned
    assert difference(path, expected) < 1
    with open_slide(path) as slide:
        assert (slide.details["format"], slide.origin_px) == (vendor, (256, 128))


def test_a_dicom_series_opens_from_any_of_its_files(tmp_path, picture, difference):
    for path in scanners.write_dicom(tmp_path, picture, ["a.dcm", "b.dcm"]):
        assert difference(path, picture) == 0
        with open_slide(path) as slide:
            assert len(slide.files) == 2
            assert "Patient" not in json.dumps(slide.details)


def test_every_scene_of_a_czi_is_read(tmp_path, picture, difference):
    scenes = {(0, 0): picture[:200, :200], (400, 224): picture[224:, 400:]}
    expected = np.full_like(picture, GLASS)
    expected[:200, :200], expected[224:, 400:] = scenes.values()
    assert difference(scanners.write_czi(tmp_path / "a.czi", scenes), expected) == 0


def test_a_czi_in_jpeg_xr_names_a_converter(tmp_path, picture):
    with pytest.raises(SlideError, match="bfconvert"):
        open_slide(scanners.write_czi(tmp_path / "a.czi", {(0, 0): picture}, compression=4))


def test_kfb(tmp_path, picture, difference):
    pytest.importorskip("kfbslide")
    path = scanners.write_kfb(tmp_path / "a.kfb", picture)
    assert difference(path, picture) < LOSSY
    with open_slide(path) as slide:
        assert np.abs(slide.read(slide.bounds, 2) - shrink(picture, 2).astype(int)).mean() < LOSSY


def test_kfb_handles_share_one_bounded_cache(tmp_path, picture, monkeypatch):
    pytest.importorskip("kfbslide")
    from lobule.slides import scanners as readers

    monkeypatch.setattr(readers, "_CACHE_BYTES", 300_000)
    pyramid = readers.open_kfb(scanners.write_kfb(tmp_path / "a.kfb", picture))
    with closing(pyramid), pyramid._open_handle() as other_threads:
        pyramid.read(0, 0, 0, *picture.shape[1::-1])
        assert 0 < other_threads.cache_info()["bytes"] <= 300_000 < picture.size


def test_kfb_names_its_extra(tmp_path, picture, monkeypatch):
    monkeypatch.setitem(sys.modules, "kfbslide", None)
    with pytest.raises(SlideError, match=r"\.\[kfb\]"):
        open_slide(scanners.write_kfb(tmp_path / "a.kfb", picture))


def test_one_real_slide_in_three_encodings(data):
    names = ("cmu-1-small-region.svs", *(f"CMU-1-Small-Region.{c}.tiff" for c in ("jpeg", "webp")))
    views = []
    for name in names:
        with open_slide(data / "slides" / name, 0.499) as slide:
            views.append(slide.read(slide.bounds, 4).astype(int))
    assert all(np.abs(view - views[0]).mean() < 2 for view in views)
