import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule.geometry import Box
from lobule.heatmap import Heatmap
from lobule.heatmap.picture import colour_attention, colour_patches, draw_heatmap
from lobule.labels import DIAGNOSES
from lobule.report.evidence import choose_patches
from lobule.report.templating import area, percent
from lobule.report.views import scale_bar


def heatmap_of(calls, probability=0.7, patch_um=100):
    """Each patch is called the diagnosis of its index, or unread for -1."""
    calls = np.array(calls)
    probabilities = np.where(calls[..., None] == np.arange(4), probability, (1 - probability) / 3)
    return Heatmap(patch_um, probabilities * (calls >= 0)[..., None], (calls >= 0).astype(float))


def test_the_papers_colours_and_normal_untouched():
    layer = colour_patches(heatmap_of([[-1, 0, 1, 2, 3]]))[0]
    assert layer[:2, 3].tolist() == [0, 0]
    assert layer[2:, :3].tolist() == [[0, 255, 255], [255, 255, 0], [255, 0, 0]]


def test_colour_is_stronger_with_probability():
    strengths = [colour_patches(heatmap_of([[3]], p))[0, 0, 3] for p in (0.3, 0.6, 1.0)]
    assert 0 < strengths[0] < strengths[1] < strengths[2] < 255


def test_only_the_pixels_of_the_lesion_change_in_a_picture_of_any_part():
    pixels = np.random.default_rng(0).integers(20, 230, (15, 22, 3), np.uint8)
    drawn = draw_heatmap(pixels, Box(50, 30, 220, 150), heatmap_of([[0, 0, 0], [-1, 3, 0]]))
    lesion = np.zeros((15, 22), bool)
    lesion[7:, 5:15] = True
    assert ((drawn != pixels).any(axis=-1) == lesion).all()


def test_grad_cam_that_prefers_no_part_marks_none():
    assert not colour_attention(np.ones((4, 4)))[..., 3].any()
    assert colour_attention(np.array([[0.8, 1.0]]))[0, :, 3].tolist() == [0, 153]


@given(st.floats(1, 1e6))
def test_a_scale_bar_is_as_long_as_it_says(width_um):
    label, share = scale_bar(width_um)
    number, unit = label.split()
    assert float(number) * {"µm": 1, "mm": 1000}[unit] == pytest.approx(share * width_um)
    assert 0.099 < share < 0.251


def test_rounding_never_claims_certainty_or_hides_a_lesion():
    assert [percent(p) for p in (0.0, 0.004, 0.5, 0.996)] == ["<1%", "<1%", "50%", ">99%"]
    assert [area(mm2) for mm2 in (0, 0.004, 0.256, 101.26)] == ["0", "<0.01", "0.26", "101.3"]


def test_a_lone_suspicious_focus_is_shown_beside_a_benign_diagnosis():
    calls = np.ones((30, 30), int)
    calls[20, 5] = 3
    choices = choose_patches(heatmap_of(calls), "benign", {"invasive"})
    assert [choice.diagnosis for choice in choices] == ["benign"] * 5 + ["invasive"]
    assert choices[-1][:2] == (20, 5)


@given(st.integers(0, 10**6), st.integers(1, 25), st.sampled_from(DIAGNOSES))
def test_evidence_patches_were_read_and_start_with_the_diagnosis(seed, side, diagnosis):
    calls = np.random.default_rng(seed).integers(-1, 4, (side, side))
    calls[0, 0] = 0
    choices = choose_patches(heatmap_of(calls), diagnosis, DIAGNOSES)
    assert choices[0].diagnosis == diagnosis
    assert len(set(choices)) == len(choices) <= 6
    assert all(calls[row, column] >= 0 for row, column, _ in choices)
