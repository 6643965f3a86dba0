from dataclasses import replace

import cv2
import numpy as np
import pytest
from builders.colour_model import dark_tissue, pale_tissue, write_colour_model
from builders.heatmaps import heatmap_of
from builders.slides import corrupt_tile, write_svs

from lobule.diagnosis import examine
from lobule.diagnosis.conclusion import conclude
from lobule.diagnosis.findings import Findings
from lobule.model import load_model
from lobule.model.calibration import Calibration
from lobule.model.organ import OrganCheck
from lobule.slides import open_slide

NOTHING_UNREAD = {"ink": 0.0, "blur": 0.0, "folds": 0.0, "damaged": 0.0}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_model(write_colour_model(tmp_path_factory.mktemp("model")))


def findings(call=0, side=10, **changes):
    heatmap = heatmap_of(np.full((side, side), call))
    return replace(Findings(heatmap, np.zeros((1, 3)), NOTHING_UNREAD, False, 0.5, ()), **changes)


def examined(path, model):
    with open_slide(path) as slide:
        return examine(slide, "slide", model, second_opinion=False)


def test_a_clean_and_certain_slide_is_ok(model):
    result = conclude("a", findings(unread_mm2=NOTHING_UNREAD | {"ink": 0.01}), model)
    assert (result.status, result.diagnosis, result.reason) == ("ok", "normal", "")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"unread_mm2": NOTHING_UNREAD | {"ink": 0.1}}, "unread because of ink"),
        ({"unread_mm2": NOTHING_UNREAD | {"folds": 0.3}, "side": 100}, "because of folds"),
        ({"unread_mm2": NOTHING_UNREAD | {"damaged": 0.001}}, "damage to the file"),
        ({"unread_scenes": ("scene 2",)}, "scene 2"),
        ({"input_doubts": ("The scale is doubtful.",)}, "The scale is doubtful."),
        ({"out_of_focus": True}, "out of focus"),
        ({"mpp": 2.4}, "coarse: 2.4"),
        ({"side": 2}, "too little tissue"),
    ],
)
def test_normal_is_never_ok_on_a_slide_that_was_not_properly_seen(model, changes, words):
    result = conclude("a", findings(**changes), model)
    assert (result.status, result.diagnosis) == ("review", "normal")
    assert words in result.reason


@pytest.mark.parametrize(
    ("calibration", "words"),
    [
        (Calibration(), "not been calibrated"),
        (Calibration(rules_out_below=0.1, rules_out_cancer_below=0.001), "rule out invasive"),
        (Calibration(rules_out_below=0.1, unfamiliar_beyond=0.5), "unlike"),
    ],
)
def test_the_calibration_decides_what_the_model_stands_behind(model, calibration, words):
    strict = replace(model, manifest=model.manifest.model_copy(update={"calibration": calibration}))
    result = conclude("a", findings(sample=np.full((1, 3), 200.0)), strict)
    assert result.status == "review"
    assert words in result.reason


@pytest.mark.parametrize(("call", "status"), [(2, "review"), (3, "ok")])
def test_unread_tissue_could_hide_invasion_beside_dcis(model, call, status):
    result = conclude("a", findings(call, unread_mm2=NOTHING_UNREAD | {"folds": 0.3}), model)
    assert (result.status, "could hide invasion" in result.reason) == (status, call == 2)


def test_a_focus_too_small_to_decide_the_slide_needs_review(model):
    calls = np.zeros((50, 50), int)
    calls[20:23, 30:33] = 3
    blind_to_it = replace(model.slide_stage, ladder=model.slide_stage.ladder * [[0], [0], [0], [1]])
    found = findings(heatmap=heatmap_of(calls))
    result = conclude("a", found, replace(model, slide_stage=blind_to_it))
    assert (result.status, result.differential) == ("review", ["normal", "invasive"])
    assert result.reason == "A small focus may be invasive carcinoma; look at it."


def test_another_organ_needs_review_even_if_it_is_mostly_stroma(model):
    checked = replace(model, organ_check=OrganCheck(np.array([1.0, 0, 0, -5])))
    sample = np.zeros((10, 3))
    assert conclude("a", findings(3, sample=sample), checked).status == "ok"
    sample[:4, 0] = 9
    assert "another organ" in conclude("a", findings(3, sample=sample), checked).reason


@pytest.mark.parametrize(("draw", "status"), [(pale_tissue, "review"), (dark_tissue, "ok")])
def test_a_corrupt_tile_needs_review_unless_a_cancer_was_found(tmp_path, model, draw, status):
    path = write_svs(tmp_path / "torn.svs", draw(1536, 1024))
    corrupt_tile(path, 600, 300)
    examination = examined(path, model)
    result = examination.result
    assert result.status == status
    assert result.unread_mm2 >= 0.06
    assert result.unread_mm2 + result.tissue_mm2 == pytest.approx(1.536 * 1.024, rel=0.02)
    tissue = examination.tissue
    assert tissue.artefacts["damaged"][round(300 / tissue.mpp), round(600 / tissue.mpp)]


def test_a_blurred_part_goes_unread_and_a_blurred_whole_is_still_diagnosed(tmp_path, model):
    pixels = pale_tissue(1536, 1024)
    soft = cv2.GaussianBlur(pixels, (0, 0), 8)
    pixels[:, 1024:] = soft[:, 1024:]
    part = examined(write_svs(tmp_path / "part.svs", pixels), model).result
    assert (part.status, part.quality["blur_mm2"]) == ("review", pytest.approx(0.52, abs=0.15))
    whole = examined(write_svs(tmp_path / "whole.svs", soft), model).result
    assert (whole.status, whole.diagnosis) == ("review", "normal")
    assert "out of focus" in whole.reason


def test_a_lesion_is_placed_in_full_resolution_pixels(tmp_path, model):
    pixels = pale_tissue(2048, 1024)
    pixels[256:768, 1024:1536] = dark_tissue(512, 512)
    (lesion,) = examined(write_svs(tmp_path / "fine.svs", pixels, mpp=0.5), model).result.lesions
    assert (lesion.x, lesion.y, lesion.width, lesion.height) == (1024, 256, 512, 512)
    assert lesion.area_mm2 == pytest.approx(0.256**2)
