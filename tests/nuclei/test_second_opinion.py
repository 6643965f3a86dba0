"""CAFE's opinion within a diagnosis."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import shapely
from builders.slides import corrupt_tile, draw_tissue, write_image, write_svs
from hypothesis import given
from hypothesis import strategies as st

from lobule.cafe import fit_cafe, load_cafe_model, read_cases
from lobule.diagnosis.second_opinion import OpinionSummary, ask_cafe, choose_regions
from lobule.geometry import Box
from lobule.heatmap import Heatmap
from lobule.nuclei import FEATURES, measure_nuclei
from lobule.nuclei.network import extractor
from lobule.report.templating import render
from lobule.slides import open_slide
from lobule.tissue import find_tissue

NORMAL, BENIGN, DCIS = (0.9, 0.05, 0.03, 0.02), (0.05, 0.8, 0.1, 0.05), (0.02, 0.05, 0.9, 0.03)


def heatmap_of(rows, columns, everywhere=NORMAL):
    return Heatmap(100, np.tile(everywhere, (rows, columns, 1)), np.ones((rows, columns)))


def shape_of(box):
    return shapely.box(box.x, box.y, box.right, box.bottom)


def opinion_of(path, mpp=None, everywhere=DCIS):
    with open_slide(path, mpp) as slide:
        tissue = find_tissue(slide)
        return ask_cafe(slide, tissue, heatmap_of(*tissue.coverage(100).shape, everywhere))


def test_a_field_is_one_region():
    assert choose_regions(Box(0, 0, 860, 645), heatmap_of(7, 9)) == [Box(0, 0, 860, 645)]


def test_one_focus_is_not_outvoted_by_benign_ducts():
    heatmap = heatmap_of(50, 80, BENIGN)
    heatmap.probabilities[30:32, 60:62] = DCIS
    [region] = choose_regions(Box(0, 0, 8000, 5000), heatmap)
    assert shape_of(region).covers(shapely.box(6000, 3000, 6200, 3200))


def test_four_regions_lie_in_a_large_lesion():
    heatmap = heatmap_of(50, 80)
    heatmap.probabilities[10:25, 10:25] = BENIGN
    regions = choose_regions(Box(0, 0, 8000, 5000), heatmap)
    assert len(regions) == 4
    assert all(shapely.box(1000, 1000, 2500, 2500).covers(shape_of(box)) for box in regions)


@given(st.floats(50, 4000), st.floats(50, 4000), st.integers(0, 99))
def test_regions_stay_on_the_slide_and_apart(width, height, seed):
    shape = (int(np.ceil(height / 100)), int(np.ceil(width / 100)))
    chances = np.random.default_rng(seed).dirichlet([1] * 4, shape)
    bounds = Box(0, 0, width, height)
    regions = list(map(shape_of, choose_regions(bounds, Heatmap(100, chances, np.ones(shape)))))
    assert 1 <= len(regions) <= 4
    assert all(region.difference(shape_of(bounds)).area < 1e-6 for region in regions)
    assert all(one.intersection(other).area < 1e-6 for one, other in combinations(regions, 2))


@pytest.mark.parametrize(
    ("status", "cafe", "network", "objects"),
    [
        ("ok", "dcis", "benign", "speak for DCIS"),
        ("ok", "benign", "dcis", "speak for a benign lesion"),
        ("ok", "dcis", "dcis", ""),
        ("ok", "benign", "invasive", ""),
        ("review", "dcis", "benign", ""),
        ("refused", None, "benign", ""),
    ],
)
def test_only_a_confident_disagreement_objects(status, cafe, network, objects):
    objection = OpinionSummary(status=status, diagnosis=cafe).disagreement(network)
    assert objects in objection
    assert bool(objection) == bool(objects)


def test_drawn_nuclei_are_unfamiliar_and_the_report_says_so(tmp_path):
    opinion = opinion_of(write_image(tmp_path / "a.png", draw_tissue(500, 400, 0.5)), 0.5)
    summary = opinion.summary
    assert (summary.status, len(opinion.pictures)) == ("review", 1)
    assert "lobule cafe calibrate" not in summary.reason
    assert summary.network_p_dcis == pytest.approx(0.9 / 0.95)
    assert summary.nucleus_count == summary.regions[0].nucleus_count == len(opinion.nuclei.whole)
    assert OpinionSummary.model_validate(summary.model_dump(mode="json")) == summary
    page = render("second_opinion.html", opinion=opinion)
    assert "does not count" in page
    assert "data:image/jpeg" in page
    assert all(driver.feature in page for driver in summary.drivers)


@pytest.mark.parametrize(("mpp", "density", "words"), [(1.5, 3000, "coarse"), (0.5, 80, "too few")])
def test_a_poor_image_gives_a_reason_and_no_opinion(tmp_path, mpp, density, words):
    pixels = draw_tissue(400, 400, mpp, nuclei_per_mm2=density)
    opinion = opinion_of(write_image(tmp_path / "a.png", pixels), mpp)
    assert (opinion.summary.status, opinion.summary.p_dcis) == ("refused", None)
    assert words in render("second_opinion.html", opinion=opinion)


def test_a_damaged_region_is_passed_over(tmp_path):
    path = write_svs(tmp_path / "a.svs", draw_tissue(5200, 512, 0.55), mpp=0.55)
    with open_slide(path) as slide:
        tissue = find_tissue(slide)
    heatmap = heatmap_of(*tissue.coverage(100).shape)
    heatmap.probabilities[:, 1:4] = heatmap.probabilities[:, 20:23] = DCIS
    corrupt_tile(path, 450, 100)
    with open_slide(path) as slide:
        summary = ask_cafe(slide, tissue, heatmap).summary
        unread = ask_cafe(slide, tissue, replace(heatmap, tissue=heatmap.tissue * 0)).summary
    assert [region.x > 3000 for region in summary.regions] == [True]
    assert summary.p_dcis is not None
    assert unread.status == "refused"


def test_the_ready_model_learned_from_the_shipped_network():
    model = load_cafe_model()
    assert "BACH" in model.notes[0]
    assert (model.extractor, model.labels) == (extractor(), ("benign", "dcis"))
    assert set(model.features) == set(FEATURES)


def test_a_field_is_scored_as_its_row_of_features_is(data, tmp_path):
    path, model = data / "bach/dcis/is005.jpg", load_cafe_model()
    [measured] = measure_nuclei(path, tmp_path, mpp=0.56)
    row = [[measured.features[name] for name in model.features]]
    assert opinion_of(path, 0.56).summary.p_dcis == model.predict(row, extractor())[0].probability

    published = fit_cafe(read_cases(data / "cafe/Features_Label_HospitalOrder.csv"), seeds=2)
    row = [[measured.features[name] for name in published.features]]
    assert published.predict(row, extractor())[0].status == "review"
    assert published.predict(row)[0].status == "review"
