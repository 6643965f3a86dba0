import contextlib
import struct
import zlib

import numpy as np
import pytest
import tifffile
from builders import scanners
from builders.slides import corrupt_tile, write_image, write_svs, write_tiff
from hypothesis import given, settings
from hypothesis import strategies as st

from lobule.errors import DamagedRegionError, SlideError
from lobule.geometry import Box
from lobule.slides import open_slide


def write_ome(path, pixels):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(pixels, subifds=1, tile=(128, 128), compression="zlib")
        tiff.write(pixels[::2, ::2], subfiletype=1, tile=(128, 128), compression="zlib")
    return path


WRITERS = {
    "a.svs": write_svs,
    "a.tif": write_tiff,
    "a.ome.tif": write_ome,
    "strips.tif": lambda path, pixels: write_tiff(path, pixels, steps=(1,), tile=None),
    "philips.tiff": scanners.write_philips,
    "a.dcm": lambda path, pixels: scanners.write_dicom(path.parent, pixels, [path.name])[0],
    "a.png": write_image,
    "a.jpg": write_image,
}


def test_what_is_not_an_image(tmp_path):
    (tmp_path / "empty.svs").touch()
    (tmp_path / "text.svs").write_text("<html>Please log in</html>", encoding="utf-8")
    (tmp_path / "folder.svs").mkdir()
    causes = {"empty": "is empty", "text": "not a slide", "folder": "not a", "gone": "not exist"}
    for name, cause in causes.items():
        with pytest.raises(SlideError, match=cause):
            open_slide(tmp_path / f"{name}.svs", 0.5)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0.001, 0.3, 0.8, 0.97])
def test_a_truncated_file_fails_at_once(tmp_path, picture, name, share):
    path = WRITERS[name](tmp_path / name, picture)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(SlideError, match="truncated"):
        open_slide(path, 0.5)


@pytest.mark.parametrize("name", ["a.svs", "a.tif", "philips.tiff"])
def test_a_corrupt_tile_spoils_only_itself(tmp_path, picture, name):
    path = WRITERS[name](tmp_path / name, picture)
    sound = Box(384, 256, 100, 100)
    with open_slide(path) as slide:
        expected = slide.read(sound, 1)
    with open_slide(corrupt_tile(path, 10, 10)) as slide:
        for _ in range(2):
            with pytest.raises(DamagedRegionError):
                slide.read(Box(0, 0, 100, 100), 1)
            assert (slide.read(sound, 1) == expected).all()


def test_damage_inside_a_jpeg_tile_is_not_painted_over(tmp_path, picture):
    path = write_svs(tmp_path / "a.svs", picture)
    with tifffile.TiffFile(path) as tiff:
        offset, count = tiff.pages[0].dataoffsets[0], tiff.pages[0].databytecounts[0]
    with path.open("r+b") as file:
        file.seek(offset + count // 2)
        file.write(bytes(count // 4))
    with open_slide(path) as slide, pytest.raises(DamagedRegionError):
        slide.read(Box(0, 0, 100, 100), 1)


def test_a_plain_image_past_the_limit_is_refused_from_its_header(tmp_path, picture):
    data = bytearray(write_image(tmp_path / "a.png", picture).read_bytes())
    for side in (13_000, 2_000_000):
        data[16:24] = struct.pack(">2I", side, side)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        (tmp_path / "a.png").write_bytes(data)
        with pytest.raises(SlideError, match="limit of 150 megapixels"):
            open_slide(tmp_path / "a.png", 0.5)


@pytest.mark.parametrize(
    ("side", "tile", "cause"),
    [
        (2**31, (128, 128), "past the limit"),
        (60_000, None, "too large to decode"),
        (60_000, (128, 128), "fewer tiles"),
    ],
)
def test_a_tiff_that_claims_too_much_is_refused_from_its_header(
    tmp_path, picture, side, tile, cause
):
    path = write_tiff(tmp_path / "a.tif", picture, steps=(1,), tile=tile, rowsperstrip=424)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength", *([] if tile else ["RowsPerStrip"])):
            tiff.pages[0].tags[name].overwrite(side)
    with pytest.raises(SlideError, match=cause):
        open_slide(path)


def test_too_many_pages(tmp_path):
    frames = np.zeros((10_001, 2, 2), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", frames, photometric="minisblack")
    with pytest.raises(SlideError, match="limit of 10,000 pages"):
        open_slide(tmp_path / "a.tif", 0.5)


@pytest.fixture(scope="module", params=["a.svs", "a.tif", "a.ome.tif", "strips.tif", "a.png"])
def victim(request, tmp_path_factory, picture):
    path = WRITERS[request.param](
        tmp_path_factory.mktemp("fuzz") / request.param, picture[:140, :140]
    )
    return path, path.read_bytes()


@settings(max_examples=80)
@given(st.lists(st.tuples(st.integers(-700, 500), st.integers(0, 255)), min_size=1, max_size=4))
def test_mangled_headers_raise_only_slide_errors(victim, changes):
    path, data = victim[0], bytearray(victim[1])
    for place, value in changes:
        data[place] = value
    path.write_bytes(data)
    with contextlib.suppress(SlideError), open_slide(path, 1) as slide:
        for mpp in (1, 5):
            assert slide.read(Box(0, 0, 140, 140), mpp).shape == (140 // mpp, 140 // mpp, 3)
