"""The shipped model on real files that it was not trained on."""

import numpy as np
import pytest
import shapely

import lobule
from lobule.diagnosis import examine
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
    assert within > max(0.4, without)  # an outline also takes in the stroma between its ducts


def test_skin_gets_review(data):
    result = lobule.diagnose(data / "slides/cmu-1-small-region.svs", second_opinion=False)
    assert result.status == "review"
