import re

import numpy as np
import pytest
import tifffile
from builders.scanners import write_philips
from builders.slides import write_image, write_svs, write_tiff

from lobule.errors import SlideError
from lobule.geometry import Box
from lobule.slides import open_slide, opening
from lobule.tissue import find_tissue


def scale(path, mpp=None):
    with open_slide(path, mpp) as slide:
        return pytest.approx((slide.mpp_x, slide.mpp_y), rel=1e-3)


@pytest.mark.parametrize("name", ["a.svs", "a.tif", "a.png", "a.jpg"])
def test_a_missing_scale_is_asked_for_and_never_assumed(tmp_path, picture, name):
    path = tmp_path / name
    if name == "a.svs":
        write_svs(path, picture, mpp=None)  # it does state "AppMag = 20"
    elif name == "a.tif":
        write_tiff(path, picture, mpp=None)
    else:
        write_image(path, picture, dpi=(25_400, 25_400))
    with pytest.raises(SlideError, match=r"does not state its scale.*--mpp"):
        open_slide(path)
    assert scale(path, 0.5) == (0.5, 0.5)


@pytest.mark.parametrize("stated", [0.00499, 84.67, 264.58, 352.8, (0.25, 2.0)])
def test_an_absurd_scale_is_not_believed(tmp_path, picture, stated):
    path = write_tiff(tmp_path / "a.tif", picture, stated)
    with pytest.raises(SlideError, match=r"cannot be right.*--mpp"):
        open_slide(path)
    assert scale(path, 0.5) == (0.5, 0.5)


def test_a_given_scale_wins_over_a_plausible_one(tmp_path, picture):
    with open_slide(write_svs(tmp_path / "a.svs", picture, 0.25), 0.5) as slide:
        assert slide.bounds.width == 300
        assert slide.details["stated_mpp"] == [0.25, 0.25]


@pytest.mark.parametrize(("tissue", "read_at"), [(None, 0.25), (0.3, 0.25), (0.9, 1)])
def test_a_fallback_that_contradicts_the_scanner_is_doubted(
    tmp_path, picture, monkeypatch, tissue, read_at
):
    monkeypatch.setattr(opening, "_estimated_mpp", lambda *_: tissue)
    path = write_svs(tmp_path / "a.svs", picture, 0.25)
    with open_slide(path, 1, is_fallback=True) as slide:
        assert slide.mpp_x == read_at
        assert "--mpp gives 1 µm per pixel, but the file's own scale is 0.25" in slide.doubts[0]
    with open_slide(path, 0.252, is_fallback=True) as slide:
        assert (slide.mpp_x, slide.doubts) == (0.25, ())


@pytest.mark.parametrize(("tissue", "read_at"), [(None, 0.5), (0.45, 0.5), (1.1, 1)])
def test_the_tissue_chooses_between_two_scales(tmp_path, picture, monkeypatch, tissue, read_at):
    monkeypatch.setattr(opening, "_estimated_mpp", lambda *_: tissue)
    tags = {"resolution": (1e4, 1e4), "resolutionunit": "centimeter"}
    with open_slide(write_svs(tmp_path / "a.svs", picture, 0.5, **tags)) as slide:
        assert (slide.mpp_x, bool(slide.doubts)) == (read_at, tissue is None)


@pytest.mark.parametrize("factor", [1, 2, 1 / 2, 2.54, 1 / 4])
def test_real_tissue_doubts_a_wrong_scale(data, tmp_path, factor):
    with open_slide(data / "scans/A03-8.tiff") as scan:
        pixels = scan.read(Box(800, 800, 600, 600), 0.8)
    with open_slide(write_tiff(tmp_path / "a.tif", pixels, 0.8 * factor)) as slide:
        doubts = find_tissue(slide).doubts
    assert any("scale is doubtful" in doubt for doubt in doubts) == (factor != 1)


def test_a_missing_scale_is_estimated_from_real_tissue(data, tmp_path):
    with open_slide(data / "scans/A03-8.tiff") as scan:
        path = write_image(tmp_path / "a.png", scan.read(Box(800, 800, 600, 600), 1.5))
    with pytest.raises(SlideError, match="suggests about") as raised:
        open_slide(path)
    assert float(re.search(r"about ([\d.]+)", str(raised.value))[1]) == pytest.approx(1.5, rel=0.3)


@pytest.mark.parametrize("given", [0, -1, float("nan"), float("inf"), 0.00025])
def test_a_given_scale_must_be_a_scale(tmp_path, picture, given):
    with pytest.raises(SlideError, match="not a microscope's scale"):
        open_slide(write_svs(tmp_path / "a.svs", picture), given)


def test_too_coarse_names_the_scale_that_is_needed(tmp_path, picture):
    assert scale(write_tiff(tmp_path / "a.tif", picture, 2.5)) == (2.5, 2.5)
    with pytest.raises(SlideError, match=r"too coarse.*2\.5 µm"):
        open_slide(write_tiff(tmp_path / "b.tif", picture, 29))
    with pytest.raises(SlideError, match=r"too coarse.*2\.5 µm"):
        open_slide(tmp_path / "a.tif", 2.6)


def test_a_stale_aperio_header_inside_the_xml_of_vips(tmp_path, picture):
    xml = '<?xml version="1.0"?><image><value>Aperio Image Library|MPP = 0.499</value></image>'
    assert scale(write_tiff(tmp_path / "a.tif", picture, 1, description=xml)) == (1, 1)


def test_resolution_tags_in_inches_and_unequal(tmp_path, picture):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, picture, resolution=(50_800, 25_400), resolutionunit="inch")
    assert scale(path) == (0.5, 1.0)
    with open_slide(path) as slide:
        assert slide.read(slide.bounds, 1).shape == (424, 300, 3)


@pytest.mark.parametrize(
    "unit", ["um", r"\u00B5m", "micron", "microns", "Micrometer", "micrometres"]
)
def test_imagej_keeps_its_unit_in_the_description(tmp_path, picture, unit):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, picture, imagej=True, resolution=(2, 2), metadata={"unit": unit})
    assert scale(path) == (0.5, 0.5)


@pytest.mark.parametrize(("size", "unit"), [(0.5, "µm"), (500, "nm"), (0.0005, "mm")])
def test_ome_xml_wins_over_a_default_dpi(tmp_path, picture, size, unit):
    path = tmp_path / "a.ome.tif"
    sizes = {f"PhysicalSize{axis}": size for axis in "XY"}
    units = {f"PhysicalSize{axis}Unit": unit for axis in "XY"}
    tifffile.imwrite(path, picture, resolution=(72, 72), metadata=sizes | units)
    assert scale(path) == (0.5, 0.5)


@pytest.mark.parametrize("compression", ["zlib", "webp"], ids=["OpenSlide", "tifffile"])
def test_philips_xml(tmp_path, picture, compression):
    path = write_philips(tmp_path / "a.tiff", picture, 0.25, compression=compression)
    assert scale(path) == (0.25, 0.25)


@pytest.mark.parametrize("lossless", [False, True], ids=["tifffile", "OpenSlide"])
@pytest.mark.parametrize("tail", [b"MPP = 0,499", b"User = M\xfcller \x81|MPP = 0.499"])
def test_decimal_commas_and_metadata_that_is_not_utf8(tmp_path, picture, tail, lossless):
    options = {"compression": "zlib", "compressionargs": None} if lossless else {}
    description = b"Aperio Image Library v12\n600x424|" + tail
    path = write_svs(tmp_path / "a.svs", picture, description=description, **options)
    assert scale(path) == (0.499, 0.499)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("cmu-1-small-region.svs", 0.499),
        ("HE_example.tif", 0.5),
        ("test3-TRITC 2 (560).ndpi", 0.2282),
        ("../scans/A03-0.tiff", 0.467),
        ("tcga-cr-7395-01a-01-ts1.svs", "does not state its scale"),
        ("CMU-1-Small-Region.jpeg.tiff", "0.00499 µm per pixel, cannot be right"),
        ("CMU-1-Small-Region.webp.tiff", "0.00499 µm per pixel, cannot be right"),
        ("dicom_camelyon_jpeg/multi_frame_jpeg_camelyon_challenge_image.dcm", "At 29 µm"),
    ],
)
def test_real_files(data, name, outcome):
    path = data / "slides" / name
    if isinstance(outcome, str):
        with pytest.raises(SlideError, match=outcome):
            open_slide(path)
    else:
        assert scale(path) == (outcome, outcome)
    with open_slide(path, 0.5) as slide:
        assert np.ptp(slide.read(slide.bounds, 4)) > 50
