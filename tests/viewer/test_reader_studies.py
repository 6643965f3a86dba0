"""Two readers, blind, then export and evaluate. The faults of the page are in test_browser.py."""

import pytest
from builders.viewer import give, give_case, report, rows

from lobule.cohorts import read_cohort
from lobule.errors import LobuleError
from lobule.reviews import Review
from lobule.tables import read_table
from lobule.viewer import export_reviews
from lobule.viewer.session import ReadingSession


def exported(out, *columns):
    return [tuple(map(row.column, columns)) for row in read_cohort(export_reviews(out).table)]


def blind_flags(session, slide_id):
    return [entry["blind"] for entry in session.slide(slide_id)["history"]][::-1]


def test_readers_who_disagree_are_both_exported_with_no_label(out):
    for reader, said in (("Ana", "dcis"), ("Ben", "invasive")):
        session = ReadingSession(out, reader=reader, blind=True)
        give(session, "a-agreed", "benign")
        give(session, "c-missed", said)
    assert exported(out, "id", "label", "reader_Ana", "reader_Ben") == [
        ("a-agreed", "benign", "benign", "benign"),
        ("c-missed", "", "dcis", "invasive"),
    ]


def test_the_blind_answer_is_the_readers_and_the_change_stands_beside_it(out):
    for session in (ReadingSession(out, reader="Ana", blind=True), ReadingSession(out, blind=True)):
        give(session, "c-missed", "benign")
        give(session, "c-missed", "invasive")
    give(ReadingSession(out, reader="Ben"), "c-missed", "invasive")
    assert exported(out, "reader_Ana", "final_Ana", "was_blind_Ana", "reader", "was_blind_Ben") == [
        ("benign", "invasive", "yes", "benign", "no")
    ]
    assert exported(out, "label", "blind_diagnosis") == [("invasive", "benign")]


def test_a_blind_answer_cannot_be_withdrawn_once_the_result_is_seen(out):
    session = ReadingSession(out, reader="Ana", blind=True)
    give(session, "c-missed", "benign")
    give(session, "c-missed", None)
    assert exported(out, "label", "reader_Ana", "final_Ana") == [("", "benign", "")]


@pytest.mark.parametrize("look", [lambda session: session.slide("c-missed"), rows])
def test_an_answer_is_blind_only_if_that_reader_was_never_shown_the_result(out, look):
    look(ReadingSession(out, reader="Ana"))
    for reader in ("Ana", "Ben"):
        session = ReadingSession(out, reader=reader)
        session.set_blind(True)
        assert session.slide("c-missed")["seen_before"] == (reader == "Ana")
        give(session, "c-missed", "dcis")
    assert blind_flags(session, "c-missed") == [False, True]


def test_a_look_at_one_slide_leaves_the_others_blind(out):
    session = ReadingSession(out)
    session.slide("c-missed")
    session.set_blind(True)
    give(session, "a-agreed", "benign")
    assert blind_flags(session, "a-agreed") == [True]


def test_a_page_that_was_loaded_for_another_reader_saves_nothing(out):
    session = ReadingSession(out, reader="Ben")
    draft = Review("c-missed", session.slide("c-missed")["fingerprint"], "Ana", "dcis")
    with pytest.raises(LobuleError, match="another reader"):
        session.review(draft, after=0)


def test_a_name_in_another_letter_case_is_the_same_reader(out):
    first = ReadingSession(out, reader="Ána")
    first.set_blind(True)
    give(first, "c-missed", "dcis")
    later = ReadingSession(out, reader=" a\u0301NA")
    assert (later.reader, later.worklist.blind) == ("Ána", True)
    assert rows(later)["c-missed"]["reviewed"] == "dcis"
    give(later, "c-missed", "invasive")
    headers = read_table(export_reviews(out).table).columns
    assert [header for header in headers if header.startswith("reader")] == ["reader_Ána"]


def test_readers_whose_headers_would_clash_are_kept_apart(out):
    for reader, said in (("Ann A", "dcis"), ("Anna", "benign")):
        give(ReadingSession(out, reader=reader), "c-missed", said)
    assert exported(out, "reader_Ann A", "reader_Anna+") == [("dcis", "benign")]


def test_a_report_of_adh_is_shown_as_written(session, out, slides):
    report(out, {slides / "a-agreed.svs": "ADH", slides / "c-missed.svs": "B3 - ADH"})
    listed = rows(session)
    shown = [(listed[name]["report"], listed[name]["group"]) for name in ("a-agreed", "c-missed")]
    assert shown == [("ADH", "rest"), ("B3 - ADH", "possible_missed_cancer")]


def test_a_note_with_no_diagnosis_is_exported(session, out):
    give(session, "c-missed", None, "Ask for levels.")
    assert exported(out, "id", "label", "note") == [("c-missed", "", "Ask for levels.")]


def test_answers_for_cases_are_exported(cases):
    session = ReadingSession(cases, reader="Ana", blind=True)
    give_case(session, "a-agreed", "b3")
    give_case(session, "a-agreed", "dcis", "On the second slide.")
    (answer,) = read_table(export_reviews(cases).answers).rows
    assert answer[:6] == ("S26-2", "", "Ana", "b3", "dcis", "invasive")
    assert answer[-1] == "On the second slide."
