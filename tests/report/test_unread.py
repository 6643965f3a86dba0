import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from lobule.report.unread import UNREAD, write_unread

SLIDE = SimpleNamespace(mpp_x=0.5, mpp_y=1.0, origin_px=(0, 0))


def test_unread_tissue_is_outlined_in_full_resolution_pixels(tmp_path):
    ink, blur = np.zeros((2, 40, 60), bool)
    write_unread(tmp_path, SimpleNamespace(mpp=10, artefacts={"ink": ink}), SLIDE)
    assert not (tmp_path / UNREAD).exists()

    ink[0:30, 20:50], ink[10:20, 30:40], ink[39, 59] = True, False, True
    write_unread(tmp_path, SimpleNamespace(mpp=10, artefacts={"ink": ink, "blur": blur}), SLIDE)
    (feature,) = json.loads((tmp_path / UNREAD).read_bytes())["features"]
    shape = shapely.geometry.shape(feature["geometry"])
    assert feature["properties"]["classification"]["name"] == "unread: ink"
    assert shape.bounds == (400, 0, 1200, 400)
    assert shape.area == pytest.approx(ink.sum() * 20 * 10, rel=0.01)
