"""What people type into the tables of an output folder is never lost."""

import errno

import pytest
from builders.colour_model import pale_tissue
from builders.runs import annotate, contents_of, rows_of
from builders.slides import write_image
from hypothesis import given
from hypothesis import strategies as st

from lobule import LobuleError
from lobule.cohorts import read_cohort
from lobule.store.listings import Listing
from lobule.tables import write_table


def notes_in(out, column="note"):
    return {name: row[column] for name, row in rows_of(out).items()}


@pytest.fixture
def table(slide):
    def write(*lines):
        path = slide("a").with_name("list.csv")
        slide("b", seed=1)
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8", ","), ("utf-8-sig", ";")])
def test_notes_saved_by_a_spreadsheet_are_kept(run, slide, out, caplog, encoding, delimiter):
    run(slide("007"), slide("+1"))
    rounded = f"{float(rows_of(out)['007']['p_dcis']):.2E}".replace(".", ",")
    notes = {"007": "Müller; again", "'+1": "=no"}
    changes = {"note": notes, "slide": {"007": "7", "'+1": "1"}, "p_dcis": {"007": rounded}}
    annotate(out / "summary.csv", encoding=encoding, delimiter=delimiter, **changes)
    run(slide("007", dark=True), slide("c"))
    assert notes_in(out) == {"007": "Müller; again", "'+1": "'=no", "c": ""}
    assert not list(out.glob("*changed*"))
    assert not caplog.text


SPOILT = {
    "Windows-1252": lambda lines: [lines[0] + b",note", lines[1] + b",M\xfcller", lines[2]],
    "no header": lambda lines: [lines[0] + b",", lines[1] + b",ask", lines[2]],
    "past the header": lambda lines: [lines[0], lines[1] + b",ask", lines[2]],
    "one header twice": lambda lines: [lines[0] + b",n,N", lines[1] + b",1,2", lines[2]],
    "a row of their own": lambda lines: [*lines, b"total,2"],
    "a title": lambda lines: [b"Our cases", *lines],
    "an id that fits two": lambda lines: [lines[0], lines[1][2:], lines[2][1:]],
    "our own cell": lambda lines: [*lines[:2], lines[2].replace(b",normal,", b",dcis,")],
}


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
def test_a_summary_that_cannot_be_merged_is_set_aside_whole(run, slide, out, caplog, spoil):
    slides = slide("007"), slide("07")
    run(*slides)
    ours = (out / "summary.csv").read_bytes()
    theirs = b"\r\n".join(spoil(ours.splitlines()))
    (out / "summary.csv").write_bytes(theirs)
    for _ in range(2):
        run(*slides)
    assert [file.read_bytes() for file in out.glob("*changed*")] == [theirs]
    assert str(out / "summary.changed-1.csv") in caplog.text
    assert (out / "summary.csv").read_bytes() == ours


def test_notes_typed_during_a_run_are_kept(run, slide, out):
    def progress(task, done, total):
        if (done, total) == (1, 2):
            annotate(out / "summary.csv", note={"a": "ask"})

    run(slide("a"), slide("b"), progress=progress)
    assert notes_in(out) == {"a": "ask", "b": ""}


def test_a_note_or_its_column_can_be_deleted(run, slide, out):
    run(slide("a"), slide("b"))
    plain = (out / "summary.csv").read_bytes()
    for typed in ("ask", ""):
        annotate(out / "summary.csv", note={"a": typed})
        run(slide("b"))
        assert notes_in(out) == {"a": typed, "b": ""}
    (out / "summary.csv").write_bytes(plain)
    run(slide("b"))
    assert "note" not in rows_of(out)["a"]


def test_a_corrected_label_is_kept_and_its_conflict_named(run, table, out, caplog):
    run(table("slide,label,patient", "a.svs,benign,007", "b.svs,benign,008"))
    annotate(out / "cohort.csv", "id", label={"a": "dcis"}, patient={"a": "7"})
    run(table("slide,label,patient", "a.svs,benign,007", "b.svs,normal,008"))
    listed = [(row.label, row.patient) for row in read_cohort(out)]
    assert listed == [("dcis", "007"), ("normal", "008")]
    assert notes_in(out, "label") == {"a": "dcis", "b": "normal"}
    [conflict] = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert "label of a is 'dcis'" in conflict
    assert "'benign' in the input" in conflict

    caplog.clear()
    for label in ("dcis", "invasive"):  # once the table agrees, it is followed again
        run(table("slide,label", f"a.svs,{label}"))
        assert notes_in(out, "label")["a"] == label
    assert "in the input" not in caplog.text


def test_a_scale_for_all_slides_is_listed_only_where_it_was_used(run, tmp_path, out):
    field = write_image(tmp_path / "field.png", pale_tissue())
    run(field, tmp_path / "absent.svs", mpp=0.9)
    assert [row.mpp for row in read_cohort(out)] == [0.9, None]


def test_only_the_given_columns_change(run, table, out):
    run(table("slide,label,patient,site", "a.svs,benign,P1,Oslo"))
    run(table("slide,label", "a.svs,dcis"))
    [row] = read_cohort(out)
    assert (row.label, row.patient, row.site) == ("dcis", "P1", "Oslo")


def test_a_tables_other_columns_travel_into_every_listing(run, measure, table, slide, out):
    header = "slide,label,Patient Number,case,Pathologist,status,mean age,mpp"
    cohort = table(header, "a.svs,B3 - ADH,P1,C1,Ng,signed,51,0.75")
    run(cohort)
    measure(cohort)
    listed = rows_of(out, "cohort.csv", "id")["a"]
    summary, features = rows_of(out)["a"], rows_of(out, "features.csv")["a"]
    for row in (listed, summary, features):
        assert (row["label"], row["patient"], row["Pathologist"]) == ("B3 - ADH", "P1", "Ng")
    assert (listed["case"], summary["case"], features["cohort_case"]) == ("C1",) * 3
    assert (listed["status"], summary["cohort_status"]) == ("signed",) * 2
    assert summary["status"] in ("ok", "review")
    assert (summary["mean age"], features["cohort_mean age"]) == ("51",) * 2


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=6)


@given(notes=st.dictionaries(TEXT, TEXT, min_size=1, max_size=4))
def test_any_note_on_any_id_outlasts_the_removal_of_its_row(tmp_path_factory, notes):
    path = tmp_path_factory.mktemp("listing") / "table.csv"
    Listing(path).write({name: {"n": -1.5} for name in notes}, ["n"])
    write_table(path, ["slide", "n", "note"], [(name, -1.5, note) for name, note in notes.items()])
    Listing(path).remove(list(notes)[:1])
    written = Listing(path).write({name: {"n": 2} for name in notes}, ["n"])
    assert {name: cells["note"] for name, cells in written.items()} == notes
    assert [file.name for file in path.parent.glob("*.csv")] == ["table.csv"]


def test_a_file_system_without_locks_is_refused_and_left_unlocked(run, slide, out, monkeypatch):
    fcntl = pytest.importorskip("fcntl")

    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "flock", flock)
        with pytest.raises(LobuleError, match="has no locks"):
            run(slide("a"))
    assert contents_of(out) == {}
    assert run(slide("a"))[0].diagnosis == "normal"
