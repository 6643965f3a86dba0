"""The shipped model on real files that it was not trained on."""

import numpy as np
import pytest
import shapely
from builders.slides import on_glass

import lobule
from lobule.diagnosis import examine
from lobule.geometry import Box
from lobule.labels import CANCERS
from lobule.model import load_model
from lobule.outlines import read_outlines
from lobule.slides import open_slide


@pytest.mark.parametrize("number", range(3))
def test_a_real_scan_is_a_cancer_and_the_heatmap_lies_on_it(data, number):
    path = sorted((data / "scans").glob("*.tiff"))[number]
    with open_slide(path) as slide:
        found = examine(slide, path.stem, load_model(), second_opinion=False)
        outlines = read_outlines(path.with_suffix(".xml"), slide)
        rows, columns = (np.indices(found.heatmap.tissue.shape) + 0.5) * found.heatmap.patch_um
        tumour = shapely.union_all([outline.shape for outline in outlines])
        inside = shapely.contains_xy(tumour, columns / slide.mpp_x, rows / slide.mpp_y)
    cancer = found.heatmap.probabilities[..., 2:].sum(axis=-1)
    assert found.result.diagnosis in CANCERS
    within, without = (
        np.average(cancer, weights=found.heatmap.tissue * part) for part in (inside, ~inside)
    )
    assert within > max(0.5, without)


def test_the_breast_core_is_invasive_in_a_few_lesions(data):
    result = lobule.diagnose(data / "sections/breast-core.tiff", second_opinion=False)
    assert result.diagnosis == "invasive"
    assert [lesion.diagnosis for lesion in result.lesions[:2]] == ["invasive"] * 2  # two levels
    assert len(result.lesions) <= 6


def test_a_scans_fat_is_no_cancer(data):
    with open_slide(data / "scans/A03-0.tiff") as slide:
        fat = slide.read(Box(1750, 350, 500, 750), 1.0)
    assert lobule.diagnose(fat, mpp=1.0, second_opinion=False).diagnosis == "normal"


def test_glass_around_tissue_does_not_make_it_unfamiliar(data):
    with open_slide(data / "scans/A03-8.tiff") as slide:
        tumour = slide.read(Box(500, 500, 1400, 1400), 2.0)
    alone, amid_glass = (
        lobule.diagnose(pixels, mpp=2.0, second_opinion=False)
        for pixels in (tumour, on_glass(tumour, 3000, 3000, 1100, 1100))
    )
    assert alone.diagnosis == amid_glass.diagnosis == "invasive"
    assert "unlike" not in amid_glass.reason
    assert "coarse" not in amid_glass.reason


def test_skin_gets_review(data):
    result = lobule.diagnose(data / "slides/cmu-1-small-region.svs", second_opinion=False)
    assert result.status == "review"
