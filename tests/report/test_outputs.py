"""The files of one slide, from a drawn slide whose lesion lies in a known place."""

import csv
import json
import re
import shutil
import sys
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
import shapely
from builders.colour_model import dark_tissue, pale_tissue, write_colour_model
from builders.slides import corrupt_tile, on_glass, write_image, write_svs, write_tiff
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import lobule
from lobule import LobuleError
from lobule.diagnosis import examine
from lobule.model import load_model
from lobule.outlines import read_outlines
from lobule.patches.network import OnnxEncoder
from lobule.report import first_windows, read_heatmap, read_result, write_outputs
from lobule.report.qupath import write_for_qupath
from lobule.slides import open_slide

LESION = shapely.box(1024, 512, 1536, 896)
LABEL_COLOUR = (0, 0, 255)


def biopsy():
    tissue = pale_tissue(1280, 768)
    tissue[256:640, 512:1024] = dark_tissue(512, 384)
    return on_glass(tissue, 2500, 1500, 512, 256)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    root = tmp_path_factory.mktemp("report")
    label = np.full((200, 200, 3), LABEL_COLOUR, np.uint8)
    lobule.diagnose(write_svs(root / "biopsy.svs", biopsy(), label=label), root, model=model)
    return root / "biopsy"


def page_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def pictures_in(page):
    found = re.findall(r"data:image/\w+;base64,([^\"]+)", page)
    return [Image.open(BytesIO(b64decode(picture))) for picture in found]


def patches_in(folder):
    with (folder / "patches.csv").open(encoding="utf-8", newline="") as file:
        return [{key: float(cell) for key, cell in row.items()} for row in csv.DictReader(file)]


def box_of(patch):
    x, y = patch["x"], patch["y"]
    return shapely.box(x, y, x + patch["width"], y + patch["height"])


def test_the_result_has_what_scripts_rely_on(folder):
    result = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    assert (result["format_version"], result["slide"]) == (2, "biopsy")
    assert len(result["features"]) == 72
    assert result["areas_mm2"]["invasive"] == pytest.approx(LESION.area / 1e6, rel=0.1)
    assert result["model_hash"]
    assert {"mpp", "second_opinion", "version", "fingerprint"} <= set(result["settings"])


def test_a_lesion_has_a_number_and_its_greatest_extent(folder):
    result = read_result(folder)
    [lesion] = result.lesions
    assert (lesion.number, lesion.size_mm) == (1, pytest.approx(0.64))  # across 512 × 384 µm
    assert result.p_cancer == pytest.approx(result.p_dcis + result.p_invasive)


def test_patches_cover_the_tissue_and_find_the_lesion(folder):
    patches = patches_in(folder)
    assert shapely.union_all([*map(box_of, patches)]).covers(shapely.box(512, 256, 1792, 1024))
    invasive = [box_of(patch) for patch in patches if patch["p_invasive"] > 0.5]
    assert shapely.union_all(invasive).equals(LESION)
    heatmap = read_heatmap(folder)
    stored = heatmap.probabilities[heatmap.read]
    assert np.allclose([list(patch.values())[4:] for patch in patches], stored, atol=1e-6)


def test_patches_tile_a_ragged_field_with_unequal_pixels_exactly(tmp_path, model):
    slide = write_tiff(tmp_path / "field.tiff", pale_tissue(701, 333), mpp=(0.7, 0.9))
    lobule.diagnose(slide, tmp_path, model=model)
    boxes = [*map(box_of, patches_in(tmp_path / "field"))]
    assert shapely.union_all(boxes).equals(shapely.box(0, 0, 701, 333))
    assert sum(box.area for box in boxes) == 701 * 333


@pytest.mark.parametrize("name", ["regions.geojson", "regions.xml"])
def test_outlines_lie_on_the_lesion(folder, name):
    [outline] = read_outlines(folder / name)
    assert outline.label == "invasive"
    assert outline.shape.symmetric_difference(LESION).area < 0.1 * LESION.area


def test_qupath_gets_the_lesions_measurements_and_the_heatmap_as_tiles(folder):
    [lesion] = json.loads((folder / "regions.geojson").read_bytes())["features"]
    assert lesion["properties"]["name"] == "Lesion 1"
    expected = {"probability": 1, "area_mm2": LESION.area / 1e6, "size_mm": 0.64}
    assert lesion["properties"]["measurements"] == pytest.approx(expected, rel=0.1)
    tiles = json.loads((folder / "heatmap.geojson").read_bytes())["features"]
    for tile, patch in zip(tiles, patches_in(folder), strict=True):
        properties, p_cancer = tile["properties"], patch["p_dcis"] + patch["p_invasive"]
        assert shapely.geometry.shape(tile["geometry"]).equals(box_of(patch))
        assert properties["objectType"] == "tile"
        assert properties["classification"]["name"] == ("invasive" if p_cancer > 0.5 else "normal")
        assert properties["measurements"]["p_cancer"] == pytest.approx(p_cancer, abs=1e-3)


def test_a_tile_is_cancer_when_the_two_cancers_together_are_likelier(tmp_path):
    model = load_model(write_colour_model(tmp_path))
    with open_slide(write_tiff(tmp_path / "field.tif", pale_tissue())) as slide:
        found = examine(slide, "field", model, second_opinion=False)
    split = np.broadcast_to([0.4, 0.05, 0.25, 0.3], found.heatmap.probabilities.shape)
    found = replace(found, heatmap=replace(found.heatmap, probabilities=split))
    write_for_qupath(tmp_path, found, (0, 0))
    tiles = json.loads((tmp_path / "heatmap.geojson").read_bytes())["features"]
    assert {tile["properties"]["classification"]["name"] for tile in tiles} == {"invasive"}


def test_the_heatmap_is_the_thumbnail_with_only_the_lesion_tinted(folder):
    tinted, plain = (
        np.asarray(Image.open(folder / name), int) for name in ("heatmap.png", "thumbnail.jpg")
    )
    scale = 2500 / tinted.shape[1]
    assert tinted.shape[0] * scale == pytest.approx(1500, abs=scale)
    redness = (tinted[..., 0] - tinted[..., 2]) - (plain[..., 0] - plain[..., 2])
    rows, columns = np.nonzero(redness > 90)
    found = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) * scale
    assert found == pytest.approx(LESION.bounds, abs=2 * scale)


def test_the_report_leads_with_the_answer_and_needs_no_other_file(folder):
    page = page_of(folder)
    leading = ["Probability of cancer", "<h1>Invasive carcinoma", ">ok<", "<figure", ">0.6</td>"]
    assert sorted(leading, key=page.index) == leading
    assert "Look here first" not in page
    assert "not a medical device" in page
    assert "<script" not in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(link.startswith(("data:", "#")) for link in links)
    assert (256, 256) in [picture.size for picture in pictures_in(page)]  # 256 µm at 1 µm/px


def test_the_label_is_in_no_picture(folder):
    files = [Image.open(folder / name) for name in ("heatmap.png", "thumbnail.jpg")]
    for picture in files + pictures_in(page_of(folder)):
        distance = np.abs(np.asarray(picture.convert("RGB"), int) - LABEL_COLOUR).sum(axis=-1)
        assert distance.min() > 40


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such names")
@pytest.mark.parametrize("mpp", [1, None])
def test_an_id_stays_text_in_the_report(tmp_path, model, mpp):
    name = '<img src=x onerror="1">{{ 7 }}'
    lobule.diagnose(
        write_image(tmp_path / f"{name}.png", pale_tissue()), tmp_path, mpp=mpp, model=model
    )
    assert "<img src=x" not in page_of(tmp_path / name)
    assert "&lt;img src=x onerror=&#34;1&#34;&gt;{{ 7 }}" in page_of(tmp_path / name)


def test_what_was_left_out_is_drawn_where_it_lies(tmp_path, model):
    model = load_model(model)
    with open_slide(write_tiff(tmp_path / "field.tiff", pale_tissue(800, 400))) as slide:
        examination = examine(slide, "field", model)
        height, width = examination.tissue.mask.shape
        masks = {kind: np.zeros((height, width), bool) for kind in examination.tissue.artefacts}
        for quarter, kind in enumerate(["ink", "blur", "folds"]):
            masks[kind][:, quarter * width // 4 : (quarter + 1) * width // 4] = True
        tissue = replace(examination.tissue, artefacts=masks)
        write_outputs(tmp_path, slide, model, replace(examination, tissue=tissue))
    page = page_of(tmp_path)
    for title in ("Pen or ink", "Out of focus", "Folds"):
        assert f"{title} (not read)" in page
    assert "Damaged" not in page
    quarters = np.array_split(np.asarray(pictures_in(page)[1]), 4, axis=1)
    drawn = [quarter[:, 5:-5][quarter[:, 5:-5, 3] == 255] for quarter in quarters]
    assert [len(np.unique(pixels, axis=0)) for pixels in drawn] == [1, 1, 1, 0]
    assert len(np.unique(np.vstack(drawn), axis=0)) == 3


def test_a_damaged_tile_is_drawn_and_does_not_cost_the_report(tmp_path, model):
    slide = write_svs(tmp_path / "torn.svs", biopsy(), steps=(1,))
    result = lobule.diagnose(corrupt_tile(slide, 700, 400), tmp_path, model=model)
    assert result.diagnosis == "invasive"
    assert "Damaged in the file (not read)" in page_of(tmp_path / "torn")


def test_the_second_opinion_and_its_nuclei_are_written(tmp_path, data):
    model = write_colour_model(tmp_path / "model", lesion=2)
    field = data / "bach" / "dcis" / "is001.jpg"
    result = lobule.diagnose(field, tmp_path, mpp=0.56, model=model)
    nuclei = json.loads((tmp_path / "is001" / "nuclei.geojson").read_text(encoding="utf-8"))
    assert len(nuclei["features"]) >= result.second_opinion["nucleus_count"] > 0
    assert 'class="second-opinion"' in page_of(tmp_path / "is001")


@pytest.mark.parametrize(
    ("name", "read"), [("result.json", read_result), ("heatmap.npz", read_heatmap)]
)
@given(place=st.floats(0, 1), junk=st.binary(max_size=8), cut=st.booleans())
def test_a_damaged_file_is_read_or_clearly_refused(folder, name, read, place, junk, cut):
    content = (folder / name).read_bytes()
    at = int(place * len(content))
    (copy := folder.with_name("damaged")).mkdir(exist_ok=True)
    (copy / name).write_bytes(content[:at] + junk + (b"" if cut else content[at + len(junk) :]))
    try:
        outcome = read(copy)
    except LobuleError as error:
        outcome = str(error)
    assert type(outcome) is type(read(folder)) or name in outcome


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "result.json").write_text('{"format_version": 99}', encoding="utf-8")
    np.savez(tmp_path / "heatmap.npz", format_version=2)
    for read in (read_result, read_heatmap):
        with pytest.raises(LobuleError, match="Upgrade Lobule"):
            read(tmp_path)


def test_in_a_browser_a_marker_is_in_the_margin_by_its_lesion_and_a_patch_opens(
    folder,
):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with playwright.sync_playwright() as tools:
        page = tools.chromium.launch(executable_path=chromium, args=quiet).new_page()
        page.goto((folder / "report.html").as_uri())
        heatmap = page.locator(".pair .picture").last
        seen = np.asarray(Image.open(BytesIO(heatmap.screenshot())).convert("RGB"), int)
        corner, pin = heatmap.bounding_box(), heatmap.locator(".pin").bounding_box()
        assert pin["y"] + pin["height"] <= corner["y"] or pin["y"] >= corner["y"] + corner["height"]
        in_line = seen[:, int(pin["x"] - corner["x"])]
        assert np.mean(in_line[:, 0] > in_line[:, 2] + 60) > 0.2
        assert not page.locator("#full-A").is_visible()
        page.locator("#patch-A > button").click()
        assert page.locator("#full-A").is_visible()


def test_a_fields_grad_cam_encodes_no_window_again_and_is_the_same(tmp_path, model, monkeypatch):
    field, windows = write_svs(tmp_path / "field.svs", dark_tissue()), []
    encode = OnnxEncoder.__call__

    def counting(encoder, pixels, skim=False):
        windows.append(pixels.tobytes())
        return encode(encoder, pixels, skim)

    monkeypatch.setattr(OnnxEncoder, "__call__", counting)
    lobule.diagnose(field, tmp_path / "kept", model=model)
    assert len(windows) == len(set(windows))
    monkeypatch.setattr(first_windows, "KEPT", 0)
    windows.clear()
    lobule.diagnose(field, tmp_path / "again", model=model)
    assert len(windows) > len(set(windows))
    assert page_of(tmp_path / "kept" / "field") == page_of(tmp_path / "again" / "field")
