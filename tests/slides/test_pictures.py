"""Pictures from cameras, and files that must not be read as they lie."""

import io
import struct

import cv2
import numpy as np
import pydicom
import pytest
import tifffile
from builders import scanners
from builders.slides import draw_tissue, write_image, write_tiff
from PIL import Image

from lobule.errors import SlideError
from lobule.geometry import Box
from lobule.slides import find_slides, open_slide, plain
from lobule.tissue import find_tissue


@pytest.mark.parametrize("surround", [(0, 0, 0), (30, 22, 19), (45, 20, 60), (15, 40, 25)])
@pytest.mark.parametrize("radius", [170, 260], ids=["whole", "cut by the frame"])
def test_only_the_lit_disc_of_an_eyepiece_is_read(tmp_path, picture, surround, radius):
    disc = cv2.circle(np.zeros(picture.shape[:2], np.float32), (290, 210), radius, 1, -1)
    lit = cv2.GaussianBlur(disc, (0, 0), 2)[..., None]
    photograph = (picture * lit + np.array(surround) * (1 - lit)).astype(np.uint8)
    with open_slide(write_image(tmp_path / "a.jpg", photograph), 1) as slide:
        tissue = find_tissue(slide)
    assert tissue.mask.mean() == pytest.approx(disc.mean(), rel=0.06)
    assert not any(mask.any() for mask in tissue.artefacts.values())


def test_dark_tissue_around_a_round_lumen_is_not_a_surround(tmp_path, picture, difference):
    dark = (243 * (picture / 243) ** 3).astype(np.uint8)
    dark[:8, :8] = dark[-8:, -8:] = 40
    cv2.circle(dark, (300, 210), 150, (243, 243, 243), -1)
    assert difference(write_image(tmp_path / "a.png", dark), dark, 1) == 0


def write_field(path, picture, **changes):
    (path,) = scanners.write_dicom(path.parent, picture[:128, :128], [path.name])
    file = pydicom.dcmread(path)
    file.SOPClassUID = pydicom.uid.VLMicroscopicImageStorage
    file.update({"SeriesInstanceUID": "1.2.3", "PixelSpacing": [0.001, 0.001], **changes})
    file.save_as(path, enforce_file_format=True)
    return path


def test_each_dicom_camera_field_is_a_slide(tmp_path, picture, difference):
    fields = [write_field(tmp_path / name, picture) for name in ("a.dcm", "b.dcm")]
    write_field(tmp_path / "segmentation.dcm", picture, Modality="SEG")
    assert find_slides(tmp_path) == fields
    assert difference(fields[0], picture[:128, :128]) == 0


@pytest.mark.parametrize("whole_slide", [False, True])
def test_a_transfer_syntax_that_cannot_be_decoded(tmp_path, picture, whole_slide):
    path = tmp_path / "a.dcm"
    scanners.write_dicom(tmp_path, picture, ["a.dcm"]) if whole_slide else write_field(
        path, picture
    )
    file = pydicom.dcmread(path)
    file.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLSLossless
    file.PixelData = pydicom.encaps.encapsulate([b"??"] * file.NumberOfFrames)
    file.save_as(path)
    with pytest.raises(SlideError, match=r"cannot be decoded.*gdcmconv"):
        open_slide(path)


def test_old_style_jpeg(tmp_path, picture, difference):
    stream = io.BytesIO()
    Image.fromarray(picture).save(stream, "JPEG", quality=95)
    jpeg = stream.getvalue()
    scan = jpeg.index(b"\xff\xda") + 14
    tags = {256: 600, 257: 424, 258: 8, 259: 6, 262: 6, 273: 8 + scan, 277: 3, 278: 424}
    tags |= {279: len(jpeg) - scan, 512: 1, 513: 8, 514: len(jpeg)}
    entries = b"".join(struct.pack("<2H2I", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    (tmp_path / "a.tif").write_bytes(b"II*\0" + struct.pack("<I", 8 + len(jpeg)) + jpeg + directory)
    assert difference(tmp_path / "a.tif", picture, 1) < 5


@pytest.mark.parametrize("name", ["a.heic", "a.zip", "a", "a.jpg.part"])
def test_a_jpeg_under_any_name_is_found_and_read(tmp_path, picture, difference, name):
    (tmp_path / name).write_bytes(scanners.jpeg(picture))
    assert find_slides(tmp_path) == [tmp_path / name]
    assert difference(tmp_path / name, picture, 1) < 3


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("a.zip", b"PK\3\4", "unpack it"),
        ("a.tar.gz", b"\x1f\x8b", "unpack it"),
        ("a.svs", b"PK\3\4", "unpack it"),
        ("a.heif", b"\0\0\0\x1cftypheic", "save it as PNG"),
        ("a.jpg", b"\0\0\0\x1cftypheic", "save it as PNG"),
        ("a/Slidedat.ini", b"[GENERAL]", r"without its \.mrxs"),
        ("a/Data0000.dat", b"\xff\xd8\xff", r"without its \.mrxs"),
    ],
)
def test_what_may_be_a_slide_is_listed_with_its_remedy(tmp_path, name, content, remedy):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    (found,) = find_slides(tmp_path)
    with pytest.raises(SlideError, match=remedy):
        open_slide(found, 0.5)


def test_overlapping_tiles_are_never_read_unstitched(tmp_path, picture):
    joint = '<TileJointInfo Direction="LEFT" Tile1="1" Tile2="2" OverlapX="32" OverlapY="0"/>'
    xmp = f"<EncodeInfo><SlideStitchInfo>{joint}</SlideStitchInfo></EncodeInfo>".encode()
    tags = [(700, "B", len(xmp), xmp, True)]
    path = scanners.write_ventana(tmp_path / "a.bif", picture, picture[:128], extratags=tags)
    with pytest.raises(SlideError, match="cannot be stitched"):
        open_slide(path)


def test_a_leica_label_stored_as_a_scene_is_not_one(tmp_path, picture, difference):
    def image(page, width, height, nm):
        size = f'sizeX="{width}" sizeY="{height}"'
        return (
            f'<image name="image_{page}"><pixels {size}><dimension {size} r="0" ifd="{page}"/>'
            f'</pixels><view sizeX="{width * nm}" sizeY="{height * nm}"/></image>'
        )

    images = image(0, 700, 500, 30_000) + image(1, 600, 424, 1000)
    namespace = "http://www.leica-microsystems.com/scn/2010/10/01"
    xml = f'<?xml version="1.0"?><scn xmlns="{namespace}"><collection>{images}</collection></scn>'
    with tifffile.TiffWriter(tmp_path / "a.scn") as tiff:
        tiff.write(np.zeros((500, 700, 3), np.uint8), description=xml, **scanners.TILED)
        tiff.write(picture, **scanners.TILED)
    assert difference(tmp_path / "a.scn", picture, 1) == 0
    with open_slide(tmp_path / "a.scn", 1) as slide:
        assert not slide.unread_scenes


def test_an_orientation_tag_is_noted(tmp_path, picture):
    path = write_tiff(tmp_path / "a.tif", picture, extratags=[(274, "H", 1, 6, True)])
    with open_slide(path) as slide:
        assert "(6) is not applied" in slide.details["orientation"]


def test_a_large_picture_is_read_in_parts_as_a_small_one_is_whole(tmp_path, monkeypatch):
    path, box = write_image(tmp_path / "a.png", draw_tissue(300, 200)), Box(-20, 31, 200, 190)
    with open_slide(path, 1.0) as slide:
        whole = slide.read(box, 1.3)
    monkeypatch.setattr(plain, "_CONVERTED_AT_ONCE", 0)
    with open_slide(path, 1.0) as slide:
        assert np.array_equal(slide.read(box, 1.3), whole)
