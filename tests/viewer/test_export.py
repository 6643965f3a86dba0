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
from lobule.reviews import Review
from lobule.tables import read_table
from lobule.viewer import export_reviews
from lobule.viewer.export import settle_outlines
from lobule.viewer.session import ReadingSession


def test_the_export_is_a_cohort_of_what_the_reader_said(session, out, slides):
    give(session, "a-agreed", "normal")
    give(session, "c-missed", "dcis")
    give(session, "c-missed", "dcis", lesion=0)
    give(session, "b-unsure", "dcis")
    give(session, "b-unsure", None)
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


def test_a_note_stays_text(session, out):
    note = '=SUM(A1), "Müller"\n<b>second line</b>'
    give(session, "a-agreed", "benign", note)
    table = export_reviews(out).table
    assert read_cohort(table)[0].column("note") == note
    with table.open(encoding="utf-8-sig", newline="") as file:
        assert not next(csv.DictReader(file))["note"].startswith("=")


def test_the_tables_own_columns_travel_with_the_slides(cases):
    give(ReadingSession(cases), "a-agreed", "benign")
    (row,) = read_cohort(export_reviews(cases).table)
    assert (row.case, row.column("pathologist")) == ("S26-2", "Okafor")
    assert row.column("reported") == "B2 - fibroadenoma"


@pytest.mark.parametrize(
    ("verdict", "message"), [(None, "no diagnosis"), ("benign", "graver"), ("b3", "B3")]
)
def test_a_label_that_would_mislead_is_left_blank_and_named(session, out, verdict, message):
    give(session, "c-missed", "invasive", lesion=0)
    if verdict:
        give(session, "c-missed", verdict)
    written = export_reviews(out)
    (row,) = read_cohort(written.table)
    assert (row.label, row.annotations, row.column("reader")) == (None, None, verdict or "")
    (reason,) = written.unlabelled
    assert reason.startswith("c-missed: ")
    assert message in reason


@pytest.mark.parametrize("message", ["has moved", "not of the file"])
def test_a_slide_whose_file_is_gone_keeps_its_answer_but_has_no_row(session, out, slides, message):
    give(session, "a-agreed", "benign")
    give(session, "c-missed", "invasive")
    (slides / "c-missed.svs").unlink()
    if message != "has moved":
        store_slide(out, marked_slide(slides / "c-missed.svs", (1, 1), seed=9))
    written = export_reviews(out)
    assert [row.id for row in read_cohort(written.table)] == ["a-agreed"]
    (reason,) = written.left_out
    assert reason.startswith("c-missed: ")
    assert message in reason
    assert read_table(written.answers).record(1)["final_answer"] == "invasive"


def test_nothing_is_overwritten(session, out, slides):
    with pytest.raises(LobuleError, match="nothing to export"):
        export_reviews(out)
    give(session, "a-agreed", "benign")
    assert export_reviews(out).table != export_reviews(out).table
    with pytest.raises(LobuleError, match="not empty"):
        export_reviews(out, slides)
    assert len(list(slides.iterdir())) == 3
    assert len(ReadingSession(out).worklist.state()["rows"]) == 4


def test_the_command_exports(session, out, tmp_path, run_lobule):
    give(session, "a-agreed", "benign")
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
