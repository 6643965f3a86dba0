import numpy as np
import pytest
import shapely
from builders.heatmaps import heatmap_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from lobule.heatmap import calls_of
from lobule.heatmap.features import paper_features
from lobule.heatmap.foci import doubtful_foci, focus_features
from lobule.heatmap.lesions import areas_by_diagnosis, find_lesions

grids = arrays(
    int, array_shapes(min_dims=2, max_dims=2, max_side=15), elements=st.integers(-1, 3)
).filter(lambda calls: (calls >= 0).any())


def test_the_72_features_describe_the_patches_that_were_read():
    features = paper_features(heatmap_of([[3, 3, 0, -1]], confidence=0.85))
    assert len(features) == 72
    assert {name[9:]: value for name, value in features.items() if "invasive" in name} == (
        pytest.approx(
            {"mean": 1.75 / 3, "variance": 0.32 * 4 / 9, "sd": (0.32 * 4 / 9) ** 0.5}
            | {"median": 0.85, "min": 0.05, "max": 0.85, "range": 0.8, "sum": 1.75}
            | {f"count_over_0.{tenths}": 2 for tenths in range(1, 9)}
            | {"count_over_0.9": 0, "count_over_0.95": 0}
        )
    )


def test_a_focus_counts_and_as_many_scattered_patches_do_not():
    focus, scatter = np.zeros((100, 100), int), np.zeros((100, 100), int)
    focus[40:50, 40:50] = scatter[::10, ::10] = 2
    first, second = heatmap_of(focus), heatmap_of(scatter)
    assert paper_features(first) == pytest.approx(paper_features(second))
    assert focus_features(first)["cancer_field_focus"] > 2
    assert focus_features(second)["cancer_field_focus"] < -2
    assert focus_features(first)["cancer_largest_mm2"] == pytest.approx(1)


@given(grids)
def test_every_feature_is_a_number_and_every_area_is_counted(calls):
    heatmap = heatmap_of(calls, confidence=1.0)
    assert np.isfinite([*paper_features(heatmap).values(), *focus_features(heatmap).values()]).all()
    counts = np.bincount(calls[calls >= 0], minlength=4)
    assert list(areas_by_diagnosis(heatmap).values()) == pytest.approx(counts / 100)
    for lesion in find_lesions(heatmap):
        assert lesion.shape.is_valid
        assert lesion.shape.area / 1e6 == pytest.approx(lesion.area_mm2)


def test_lesions_keep_their_holes_and_cancers_come_first():
    calls = np.ones((12, 12), int)
    calls[1:8, 3:10] = 2
    calls[3:6, 5:8] = 0
    dcis, benign = find_lesions(heatmap_of(calls))
    assert (dcis.diagnosis, benign.diagnosis) == ("dcis", "benign")
    assert dcis.shape.bounds == (300, 100, 1000, 800)
    assert len(dcis.shape.interiors) == 1


def test_cancer_or_not_is_decided_before_its_kind():
    probabilities = np.array([[0.36, 0.1, 0.26, 0.28], [0.26, 0.28, 0.36, 0.1], [0, 0, 0, 0]])
    assert calls_of(probabilities).tolist() == [3, 1, 0]


def test_a_patchy_tumour_is_one_lesion_and_far_specks_are_none():
    random, calls = np.random.default_rng(0), np.zeros((60, 100), int)
    calls[10:40, 10:40] = random.choice([0, 2, 3], (30, 30), p=[0.25, 0.1, 0.65])
    calls[20:25, 45:50] = 3  # half a millimetre from the rest
    calls[5::10, 70::10] = 2
    calls[50:55, 5:10] = 2
    tumour, dcis = find_lesions(heatmap_of(calls))
    assert (tumour.diagnosis, tumour.shape.bounds) == ("invasive", (1000, 1000, 5000, 4000))
    assert (dcis.diagnosis, dcis.area_mm2) == ("dcis", pytest.approx(0.25))


def test_foci_in_two_cores_that_lie_side_by_side_are_two_lesions():
    calls = np.full((12, 20), 3)
    calls[5:7] = -1
    assert len(find_lesions(heatmap_of(calls))) == 2


def test_a_small_invasion_beside_much_dcis_is_its_own_lesion():
    calls = np.full((30, 30), 2)
    calls[10:15, 10:15] = 3
    found = {lesion.diagnosis: lesion.area_mm2 for lesion in find_lesions(heatmap_of(calls))}
    assert found == pytest.approx({"dcis": 8.8, "invasive": 0.2}, abs=0.05)


@given(grids)
def test_no_two_lesions_overlap(calls):
    shapes = [lesion.shape for lesion in find_lesions(heatmap_of(calls))]
    assert shapely.union_all(shapes).area == pytest.approx(sum(shape.area for shape in shapes))


@pytest.mark.parametrize(
    ("focus", "diagnosis", "expected"),
    [(2, "normal", ["dcis"]), (3, "dcis", ["invasive"]), (2, "dcis", []), (1, "normal", [])],
)
def test_a_small_focus_graver_than_the_diagnosis_is_doubtful(focus, diagnosis, expected):
    calls = np.zeros((50, 50), int)
    calls[20:23, 30:33] = focus
    assert doubtful_foci(focus_features(heatmap_of(calls)), diagnosis, 0.5) == expected
