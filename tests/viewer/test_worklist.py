import json
import shutil

import pytest
from builders.viewer import answer, give, give_case, marked_slide, report, rows, store, store_slide

from lobule.cohorts import read_cohort
from lobule.errors import LobuleError
from lobule.geometry import Box
from lobule.tables import write_table
from lobule.viewer import export_reviews
from lobule.viewer.session import ReadingSession


def test_the_order_is_by_what_is_at_stake(tmp_path):
    expected = [
        ("possible_missed_cancer", "benign", "invasive", "ok", 0.97),
        ("possible_missed_cancer", "normal", "dcis", "review", 0.5),
        ("possible_missed_invasion", "dcis", "invasive", "ok", 0.9),
        ("cancer_not_seen", "malignant", "benign", "ok", 0.9),
        ("incomplete", "invasive", None, "refused", 0),
        ("unknown_report", "see comment", "normal", "ok", 0.9),
        ("review", None, "normal", "review", 0.6),
        ("review", "normal", "benign", "review", 0.4),
        ("review", "malignant", "dcis", "review", 0.6),
        ("rest", None, "invasive", "ok", 0.9),
        ("rest", "normal", "normal", "ok", 0.9),
    ]
    ids = [f"s{number}" for number in range(len(expected), 0, -1)]
    for name, (_, _, diagnosis, status, probability) in zip(ids, expected, strict=True):
        store(tmp_path, answer(name, diagnosis, status, probability))
    report(tmp_path, {f"{name}.svs": case[1] for name, case in zip(ids, expected, strict=True)})
    listed = rows(ReadingSession(tmp_path))
    assert list(listed) == ids
    assert [row["group"] for row in listed.values()] == [case[0] for case in expected]


def test_the_worklist_is_by_case_with_the_tables_own_words(cases):
    first, second = rows(ReadingSession(cases)).values()
    assert (first["name"], first["slides"]) == ("S26-2", ["a-agreed", "c-missed"])
    assert (first["slide"], first["group"]) == ("c-missed", "possible_missed_cancer")
    assert (first["report"], first["columns"]) == ("B2 - fibroadenoma", {"pathologist": "Okafor"})
    assert (second["name"], second["status"]) == ("S26-1", "failed")


def test_a_case_is_answered_whole_or_by_its_slides(cases):
    session = ReadingSession(cases)
    give(session, "a-agreed", "benign")
    assert rows(session)["S26-2"]["reviewed"] is None
    give(session, "c-missed", "b3")
    assert rows(session)["S26-2"]["reviewed"] == "b3"
    give_case(session, "a-agreed", "more_work")
    assert rows(session)["S26-2"]["reviewed"] == "more_work"
    assert session.slide("c-missed")["case"]["review"]["diagnosis"] == "more_work"


def test_a_cases_review_outlives_an_added_slide_but_not_a_change_of_all(cases, slides):
    session = ReadingSession(cases)
    give_case(session, "b-unsure", "dcis")
    store_slide(cases, marked_slide(slides / "d-failed.svs", (1, 1), seed=8), "dcis")
    assert rows(session)["S26-1"]["reviewed"] == "dcis"
    store_slide(cases, marked_slide(slides / "b-unsure.tiff", (1, 1), seed=9), "dcis")
    assert rows(session)["S26-1"]["reviewed"] is None


def test_a_blind_case_stays_hidden_until_all_of_it_is_answered(cases):
    session = ReadingSession(cases, blind=True)
    give(session, "a-agreed", "benign")
    shown = json.dumps([rows(session)["S26-2"], session.slide("a-agreed")])
    assert not any(word in shown for word in ("fibroadenoma", "invasive", "Okafor", "p_cancer"))
    assert rows(session)["S26-2"]["slide"] == "a-agreed"  # the gravest would give it away
    give_case(session, "a-agreed", "dcis")
    assert [entry["blind"] for entry in session.slide("a-agreed")["history"]] == [True, True]
    assert [row["hidden"] for row in rows(session).values()] == [True, False]


def test_results_are_followed_as_they_come_change_and_go(session, out):
    version = session.worklist.state()["version"]
    assert "rows" not in session.worklist.state(since=version)
    store(out, answer("007", "normal"))
    store(out, answer("a-agreed", "invasive"))
    shutil.rmtree(out / "b-unsure")
    listed = rows(session)
    assert set(listed) == {"007", "a-agreed", "c-missed", "d-failed"}
    assert listed["a-agreed"]["group"] == "possible_missed_cancer"
    assert session.worklist.state(since=version)["waiting"] == 1


def test_a_scan_that_runs_out_of_time_carries_on(session):
    session.results.scan(seconds=-1)
    assert session.results.loading
    assert (
        session.slide("c-missed")["case"]["reported"] == "benign"
    )  # a link need not wait for the list
    assert len(rows(session)) == 4
    assert not session.results.loading


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:50],
        lambda text: "[]",
        lambda text: text.replace('"format_version": 2', '"format_version": 99'),
        lambda text: json.dumps(json.loads(text) | {"p_dcis": float("nan")}),
        lambda text: json.dumps(json.loads(text) | {"settings": {"mpp": []}}),
        None,
    ],
)
def test_a_damaged_result_spoils_one_row(session, out, spoil):
    path = out / "c-missed" / "result.json"
    if spoil:
        path.write_text(spoil(path.read_text(encoding="utf-8")), encoding="utf-8")
    else:
        path.unlink()
    listed = rows(session)
    assert [row["status"] for row in listed.values()] == ["damaged", "failed", "review", "ok"]
    assert "result.json" in session.slide("c-missed")["answer"]["reason"]


@pytest.mark.parametrize(
    ("name", "kept"), [("heatmap.npz", "lesions"), ("regions.geojson", "heatmap")]
)
def test_a_damaged_file_costs_only_its_part(session, out, name, kept):
    (out / "c-missed" / name).write_bytes(b"junk")
    slide = session.slide("c-missed")
    assert slide[kept]
    assert [name in problem for problem in slide["problems"]] == [True]


def test_a_copied_result_goes_by_its_folder(session, out):
    shutil.copytree(out / "c-missed", out / "c-missed copy")
    assert {"c-missed", "c-missed copy"} < set(rows(session))


def test_a_later_table_changes_only_the_columns_that_it_gives(out, tmp_path):
    write_table(tmp_path / "reports.csv", ["Slide", "Label"], [["x/b-unsure.tiff", "Normal"]])
    session = ReadingSession(out, cohort=tmp_path / "reports.csv")
    row = rows(session)["b-unsure"]
    assert (row["group"], row["report"]) == ("possible_missed_cancer", "Normal")
    assert row["columns"] == {"patient": "p1", "site": "North"}
    give(session, "b-unsure", "dcis")
    (exported,) = read_cohort(export_reviews(out, cohort=tmp_path / "reports.csv").table)
    assert (exported.patient, exported.site) == ("p1", "North")


def test_a_later_table_finds_slides_whose_names_repeat(tmp_path):
    for case in ("one", "two"):
        store(tmp_path, answer(f"{case}_A1", "dcis"))
    listed = [(tmp_path / case / "A1.svs", f"{case}_A1", "B5a") for case in ("one", "two")]
    write_table(tmp_path / "cohort.csv", ["slide", "id", "label"], listed)
    write_table(tmp_path / "later.csv", ["slide", "report"], [["two/A1.svs", "B2"]])
    session = ReadingSession(tmp_path, cohort=tmp_path / "later.csv")
    assert [(name, row["report"]) for name, row in rows(session).items()] == [
        ("two_A1", "B2"),
        ("one_A1", "B5a"),
    ]


def test_a_table_that_cannot_be_read_is_told(session, out):
    (out / "cohort.csv").write_bytes(b"something,else\n1,2\n")
    assert len(rows(session)) == 4
    assert "cannot be shown" in session.worklist.state()["problems"][0]


def test_a_folder_of_nuclei_alone_is_no_damaged_result(session, out):
    shutil.rmtree(out / "c-missed")
    (out / "c-missed").mkdir()
    (out / "c-missed" / "nuclei.json").write_text("{}")
    assert "c-missed" not in rows(session)


@pytest.mark.parametrize(
    ("folder", "message"),
    [("nowhere", "not a folder"), ("slides", "no results"), ("out/c-missed", "folder above")],
)
@pytest.mark.usefixtures("out")
def test_the_wrong_folder_is_explained(tmp_path, folder, message):
    with pytest.raises(LobuleError, match=message):
        ReadingSession(tmp_path / folder)


def all_that_is_shown(session):
    listed = rows(session)
    slides = [session.slide(name) for name in listed]
    for told in (*listed.values(), *slides, *(slide["case"] for slide in slides)):
        told.update(stamp=None)
    pictures = [session.files.thumbnail(session.results.find(name)) for name in list(listed)[:3]]
    return list(listed.items()), slides, pictures


def test_blind_mode_shows_the_same_whatever_the_answers_are(out, slides):
    before = all_that_is_shown(ReadingSession(out, blind=True))
    store_slide(out, slides / "a-agreed.svs", "invasive", status="review", reason="Unfamiliar.")
    store_slide(out, slides / "b-unsure.tiff", "normal", {})
    store_slide(out, slides / "c-missed.svs", "benign", second_opinion={"regions": []})
    report(out, dict.fromkeys(sorted(slides.iterdir()), "dcis"))
    give(ReadingSession(out, reader="first"), "a-agreed", "dcis", "seen")
    assert all_that_is_shown(ReadingSession(out, blind=True)) == before


def test_a_refused_slide_looks_like_any_other_when_blind(out):
    settings = json.loads((out / "a-agreed/result.json").read_bytes())["settings"]
    shutil.rmtree(out / "a-agreed")
    store(out, answer("a-agreed", None, "refused", reason="No tissue.", settings=settings))
    session = ReadingSession(out, blind=True)
    refused, other = session.slide("a-agreed"), session.slide("c-missed")
    differing = {name for name in refused | other if refused[name] != other[name]}
    assert differing == {"id", "stamp", "case", "fingerprint", "image"}
    of_cases = {name for name, told in other["case"].items() if refused["case"][name] != told}
    assert of_cases <= {"name", "slide", "slides", "members", "stamp", "fingerprint", "columns"}
    assert refused["case"]["members"] == [{"id": "a-agreed"}]
    assert refused["image"]
    assert session.files.thumbnail(session.results.find("a-agreed"))


def test_only_a_diagnosis_reveals_and_only_that_slide(out):
    session = ReadingSession(out, blind=True)
    give(session, "c-missed", None, "Come back to this.")
    for ask in (
        lambda: session.grad_cam("c-missed", 3, 7, "dcis"),
        lambda: session.nuclei("c-missed", Box(0, 0, 100, 100)),
    ):
        with pytest.raises(LobuleError, match="hidden"):
            ask()
    give(session, "c-missed", "dcis")
    give(session, "c-missed", "invasive")
    assert [row.get("diagnosis") for row in rows(session).values()] == [
        None,
        None,
        "invasive",
        None,
    ]
    assert [entry["blind"] for entry in session.slide("c-missed")["history"]] == [False, True, True]


def test_blind_mode_outlives_a_restart_and_the_option_locks_it(session, out):
    session.set_blind(True)
    assert ReadingSession(out).slide("c-missed")["hidden"]
    assert not ReadingSession(out, reader="another").slide("c-missed")["hidden"]
    with pytest.raises(LobuleError, match="stays on"):
        ReadingSession(out, blind=True).set_blind(False)
