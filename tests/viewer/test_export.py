import csv

import pytest
import shapely
from builders.viewer import give, marked_slide, store_slide
from hypothesis import given
from hypothesis import strategies as st

from lobule.cohorts import read_cohort
from lobule.errors import LobuleError
from lobule.labels import DIAGNOSES
from lobule.outlines import read_outlines
from lobule.viewer import export_reviews
from lobule.viewer.desk import Desk
from lobule.viewer.export import settle_outlines
from lobule.viewer.reviews import Review


def test_the_export_is_a_cohort_of_what_the_reader_said(desk, out, slides):
    give(desk, "a-agreed", "normal")
    give(desk, "c-missed", "dcis")
    give(desk, "c-missed", "dcis", lesion=0)
    give(desk, "b-unsure", "dcis")
    give(desk, "b-unsure", None)
    written = export_reviews(out)
    assert (written.exported, written.left_out) == (2, [])
    plain, outlined = read_cohort(written.table)
    assert (plain.slide, plain.label, plain.annotations) == (
        slides / "a-agreed.svs",
        "normal",
        None,
    )
    assert (outlined.label, outlined.patient, outlined.site) == ("dcis", "p2", "North")
    assert outlined.column("reported") == "benign"
    assert outlined.column("model_diagnosis") == "invasive"
    (outline,) = read_outlines(outlined.annotations)  # the unreviewed lesion is no one's label
    assert (outline.label, outline.shape.bounds) == ("dcis", (1400, 600, 1600, 800))


def test_a_note_stays_text(desk, out):
    note = '=SUM(A1), "Müller"\n<b>second line</b>'
    give(desk, "a-agreed", "benign", note)
    table = export_reviews(out).table
    assert read_cohort(table)[0].column("note") == note
    with table.open(encoding="utf-8-sig", newline="") as file:
        assert not next(csv.DictReader(file))["note"].startswith("=")


def test_readers_get_columns_and_the_blind_answer_is_kept(out):
    first, second = Desk(out, reader="A", blind=True), Desk(out, reader="B")
    give(first, "c-missed", "benign")
    give(first, "c-missed", "invasive")
    give(second, "c-missed", "invasive")
    (case,) = read_cohort(export_reviews(out).table)
    columns = ("label", "reader_A", "reader_B", "blind_diagnosis")
    assert [case.column(name) for name in columns] == ["invasive"] * 3 + ["benign"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no diagnosis", "has no diagnosis"),
        ("graver lesion", "graver"),
        ("dispute", "disagree"),
        ("moved", "has moved"),
        ("replaced", "not of the file"),
    ],
)
def test_a_row_that_would_mislead_is_left_out_and_named(desk, out, slides, fault, message):
    give(desk, "a-agreed", "benign")
    give(desk, "c-missed", "invasive", lesion=0)
    if fault != "no diagnosis":
        give(desk, "c-missed", "benign" if fault == "graver lesion" else "invasive")
    if fault == "dispute":
        give(Desk(out, reader="B"), "c-missed", "dcis")
    if fault == "moved":
        (slides / "c-missed.svs").unlink()
    if fault == "replaced":
        store_slide(out, marked_slide(slides / "c-missed.svs", (1, 1), seed=9))
    written = export_reviews(out)
    assert [case.id for case in read_cohort(written.table)] == ["a-agreed"]
    (reason,) = written.left_out
    assert reason.startswith("c-missed: ")
    assert message in reason


def test_nothing_is_overwritten(desk, out, slides):
    with pytest.raises(LobuleError, match="nothing to export"):
        export_reviews(out)
    give(desk, "a-agreed", "benign")
    assert export_reviews(out).table != export_reviews(out).table
    with pytest.raises(LobuleError, match="not empty"):
        export_reviews(out, slides)
    assert len(list(slides.iterdir())) == 3
    assert len(Desk(out).worklist.state()["rows"]) == 4


def test_the_command_exports(desk, out, tmp_path, run_lobule):
    give(desk, "a-agreed", "benign")
    assert run_lobule("view", out, "--export", tmp_path / "reviewed").returncode == 0
    assert read_cohort(tmp_path / "reviewed" / "cohort.csv")[0].label == "benign"


corners = st.integers(0, 5)


@given(st.lists(st.tuples(st.sampled_from("AB"), st.sampled_from(DIAGNOSES), corners, corners)))
def test_each_place_has_the_label_on_which_the_readers_last_agreed(marks):
    reviews = [
        Review("s", "f", reader, label, outline=shapely.box(x, y, x + 3, y + 3).wkt, number=number)
        for number, (reader, label, x, y) in enumerate(marks)
    ]
    outlines = settle_outlines(reviews)
    for column in range(8):
        for row in range(8):
            last = {who: said for who, said, x, y in marks if 0 <= column - x < 3 > row - y >= 0}
            agreed = list(set(last.values())) if len(set(last.values())) == 1 else []
            point = shapely.Point(column + 0.5, row + 0.5)
            assert [each.label for each in outlines if each.shape.contains(point)] == agreed
