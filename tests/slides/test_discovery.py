import shutil

import pytest
from builders.scanners import write_dicom, write_mirax
from builders.slides import write_svs

from lobule.errors import SlideError
from lobule.slides import find_slides, one_path_per_slide, open_slide, slide_files


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"?")


def found(folder):
    return [path.relative_to(folder).as_posix() for path in find_slides(folder)]


@pytest.fixture
def mirax(tmp_path, picture):
    return write_mirax(tmp_path / "scans/x.mrxs", picture[:128, :256], (0, 0), (2, 1))


def test_slides_are_found_at_any_depth_and_other_files_are_not(tmp_path):
    slides = ["007.SVS", "1.2.3.ndpi", "Müller 01.png", "deep/er/a.ome.tiff"]
    touch(tmp_path, *slides, "notes.txt", "README", "a.xml", "._007.SVS", ".trash/b.svs")
    touch(tmp_path, "out/a/result.json", "out/a/receipt.json", "out/a/heatmap.png")
    touch(tmp_path, "out/b/nuclei.json", "out/b/nuclei.tiff")
    assert found(tmp_path) == slides


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("a.isyntax", "isyntax2raw"), ("a.vsi", "bfconvert"), ("a.sdpc", "export it as SVS")],
)
def test_a_format_that_cannot_be_read_is_listed_and_names_a_way_out(tmp_path, name, remedy):
    touch(tmp_path, name)
    assert found(tmp_path) == [name]
    with pytest.raises(SlideError, match=remedy):
        open_slide(tmp_path / name, 0.5)


def test_the_parts_of_a_slide_are_not_slides(tmp_path):
    touch(tmp_path, "a.vsi", "_a_/stack1/frame_t.tif", "b.zarr/0/0.jpg", "c.jpg", "c_macro.jpg")
    index = "[Virtual Microscope Specimen]\r\nImageFile=c.jpg\r\nMacroImage=c_macro.jpg\r\n"
    (tmp_path / "c.vms").write_text(index, encoding="utf-8")
    assert found(tmp_path) == ["a.vsi", "b.zarr", "c.vms"]


def test_mirax_is_one_slide_of_several_files(mirax):
    touch(mirax.parent, "x/preview.jpg")
    assert find_slides(mirax.parent) == [mirax]
    names = [file.name for file in slide_files(mirax)]
    assert names == ["x.mrxs", "Slidedat.ini", "Index.dat", "Data0000.dat"]


def test_missing_companions_are_named_and_the_thumbnail_is_not_read(mirax):
    (mirax.parent / "x/Data0000.dat").unlink()
    with pytest.raises(SlideError, match=r"missing \(x/Data0000\.dat\)"):
        open_slide(mirax, 0.5)
    shutil.rmtree(mirax.parent / "x")
    with pytest.raises(SlideError, match=r"missing \(x/Slidedat\.ini\)"):
        open_slide(mirax, 0.5)


def test_each_dicom_series_is_one_slide_named_by_its_largest_file(tmp_path, picture):
    first = write_dicom(tmp_path, picture, ["z.dcm", "a.dcm", "b.dcm"])
    second = write_dicom(tmp_path, picture, ["IM2", "1.2.840.7"])
    assert found(tmp_path) == ["IM2", "z.dcm"]
    assert one_path_per_slide([*first, *second]) == [first[0], second[0]]
    assert set(slide_files(first[1])) == set(first)


def test_links_keep_their_own_names(tmp_path, mirax, picture):
    links = tmp_path / "links"
    links.mkdir()
    (links / "007.svs").symlink_to(write_svs(tmp_path / "store/f3a9", picture))
    (links / "008.mrxs").symlink_to(mirax)
    (links / "009.svs").symlink_to(tmp_path / "gone")
    (links / "loop").symlink_to(links)
    assert found(links) == ["007.svs", "008.mrxs", "009.svs"]
    for name, width in (("007.svs", 600), ("008.mrxs", 256)):
        with open_slide(links / name) as slide:
            assert (slide.path.name, slide.width) == (name, width)
    with pytest.raises(SlideError, match="does not exist"):
        open_slide(links / "009.svs")


def test_the_real_folder(data):
    assert len(find_slides(data / "slides")) == 7
