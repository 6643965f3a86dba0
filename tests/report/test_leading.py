"""How the report leads its reader to the lesions that matter."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from builders.colour_model import dark_tissue, pale_tissue
from builders.slides import write_tiff
from hypothesis import given
from hypothesis import strategies as st

from lobule.diagnosis import examine
from lobule.geometry import Box
from lobule.model import load_model
from lobule.report import write_outputs
from lobule.report.markers import GAP, place_markers
from lobule.report.page import lesions_that_matter
from lobule.report.spot import close_up, find_spot
from lobule.slides import open_slide

FOCUS = shapely.box(1024, 512, 1280, 768)


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    pixels = pale_tissue(1536, 1024)
    pixels[512:768, 1024:1280] = dark_tissue(256, 256)
    with open_slide(write_tiff(tmp_path_factory.mktemp("focus") / "focus.tiff", pixels)) as slide:
        yield slide


@pytest.fixture(scope="module")
def examination(slide, model):
    return examine(slide, "focus", load_model(model))


def answering(examination, diagnosis, status="review", **changes):
    changes |= {"diagnosis": diagnosis, "status": status, "differential": [diagnosis, "invasive"]}
    return replace(examination, result=examination.result.model_copy(update=changes))


@pytest.mark.parametrize("diagnosis", ["normal", "benign", "dcis", "invasive"])
def test_a_review_leads_to_a_small_focus_whatever_the_best_guess(slide, examination, diagnosis):
    spot = find_spot(answering(examination, diagnosis))
    assert (spot.diagnosis, spot.lesion.number) == ("invasive", 1)
    assert spot.shape.equals(FOCUS)
    assert close_up(slide, spot).box == pytest.approx((736, 224, 800, 800))


def test_no_spot_is_shown_for_an_ok_or_a_plain_cancer(examination):
    assert find_spot(answering(examination, "invasive", "ok")) is None
    large = examination.result.lesions[0].model_copy(update={"size_mm": 9})
    assert find_spot(answering(examination, "invasive", lesions=[large])) is None


@pytest.mark.parametrize("outlined", [True, False])
def test_the_spot_is_shown_before_the_slide_and_marked_on_it(
    slide, examination, model, tmp_path, outlined
):
    if not outlined:
        examination = replace(answering(examination, "normal", lesions=[]), outlines=[])
    examination = answering(examination, "normal")
    assert FOCUS.covers(find_spot(examination).shape)
    write_outputs(tmp_path, slide, load_model(model), examination)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    label = "1" if outlined else "?"
    assert page.index("Look here first") < page.index(f'href="#lesion-{label}"')
    assert f'id="lesion-{label}"' in page


def test_many_lesions_of_one_cancer_do_not_crowd_out_the_other(examination):
    kinds = ["dcis"] * 9 + ["invasive"] * 2 + ["benign"]
    lesions = [
        examination.result.lesions[0].model_copy(update={"number": number, "diagnosis": kind})
        for number, kind in enumerate(kinds, start=1)
    ]
    assert [lesion.number for lesion in lesions_that_matter(lesions, None)] == [1, 2, 3, 4, 5, 10]


@given(st.lists(st.tuples(st.floats(0, 0.99), st.floats(0, 0.99)), max_size=8), st.floats(0.2, 5))
def test_markers_stand_apart_on_the_edge_and_point_at_their_lesions(corners, shape):
    frame = Box(500, 700, 10_000 * shape, 10_000)
    centres = {str(n): np.multiply(xy, frame[2:]) + frame[:2] for n, xy in enumerate(corners)}
    markers = place_markers({n: shapely.box(*xy, *xy + 20) for n, xy in centres.items()}, frame)
    assert sorted(marker.label for marker in markers) == list(centres)
    for marker in markers:
        assert {0, 100} & set(marker.at)
        assert all(0 <= percent <= 100 for percent in marker.at)
        assert marker.to == pytest.approx(np.multiply(corners[int(marker.label)], 100), abs=3.1)
        others = [other.at for other in markers if other is not marker]
        assert all(np.hypot(*np.subtract(marker.at, at)) > GAP - 0.02 for at in others)
