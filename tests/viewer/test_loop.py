"""From a real diagnosis, through the viewer, to a cohort that passes the checks of training."""

import base64

import cv2
import numpy as np
import pytest
from builders.slides import draw_tissue, write_svs
from builders.viewer import give

from lobule.cohorts import load_cohort
from lobule.errors import LobuleError
from lobule.runs import diagnose_all
from lobule.tables import write_table
from lobule.viewer import export_reviews
from lobule.viewer.session import ReadingSession


def decoded(uri):
    return cv2.imdecode(np.frombuffer(base64.b64decode(uri.split(",")[1]), np.uint8), 1)


def test_what_diagnose_writes_can_be_explained_reviewed_and_exported(tmp_path):
    slide, out = write_svs(tmp_path / "007.svs", draw_tissue(512, 384)), tmp_path / "out"
    (result,) = diagnose_all([slide], out, second_opinion=False)
    session = ReadingSession(out)
    shown = session.slide("007")
    assert (shown["answer"]["diagnosis"], shown["problems"], shown["moved"]) == (
        result.diagnosis,
        [],
        "",
    )
    assert [lesion["box"] for lesion in shown["lesions"]] == [
        pytest.approx([lesion.x, lesion.y, lesion.width, lesion.height], abs=1)
        for lesion in result.lesions
    ]

    pictures = [session.grad_cam("007", 1, 1, name) for name in ("normal", "invasive")]
    assert decoded(pictures[0]["plain"]).shape == decoded(pictures[0]["coloured"]).shape
    assert pictures[0]["plain"] == pictures[1]["plain"]
    assert pictures[0]["coloured"] != pictures[1]["coloured"]
    with pytest.raises(LobuleError, match="did not read"):
        session.grad_cam("007", -1, 0, "dcis")

    give(session, "007", "invasive")
    for index in range(len(result.lesions)):
        give(session, "007", "dcis", lesion=index)
    write_table(tmp_path / "rescaled.csv", ["slide", "mpp"], [("007.svs", 1.1)])
    diagnose_all(tmp_path / "rescaled.csv", out, second_opinion=False)
    assert session.slide("007")["stamp"] != shown["stamp"]
    (case,) = load_cohort(export_reviews(out).table, training=False)
    assert (case.id, case.label, case.mpp) == ("007", "invasive", 1.1)
    assert case.outlined == ({"dcis"} if result.lesions else set())
