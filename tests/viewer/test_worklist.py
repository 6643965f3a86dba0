import json
import shutil

import pytest
from builders.viewer import answer, give, report, store, store_slide

from lobule.errors import LobuleError
from lobule.geometry import Box
from lobule.tables import write_table
from lobule.viewer.desk import Desk


def rows(desk):
    desk.results.scan()
    return {row["id"]: row for row in desk.worklist.state()["rows"]}


def test_the_order_is_by_what_is_at_stake(tmp_path):
    expected = [
        ("missed", "benign", "invasive", "ok", 0.97),
        ("missed", "normal", "dcis", "review", 0.5),
        ("disagreement", "malignant", "benign", "ok", 0.9),
        ("disagreement", "dcis", "invasive", "ok", 0.9),
        ("disagreement", "normal", "benign", "review", 0.4),
        ("review", "malignant", "dcis", "review", 0.6),
        ("review", None, "normal", "review", 0.6),
        ("undiagnosed", "invasive", None, "refused", 0),
        ("rest", None, "invasive", "ok", 0.9),
        ("rest", "normal", "normal", "ok", 0.9),
    ]
    ids = [f"s{number}" for number in range(len(expected), 0, -1)]
    for name, (_, _, diagnosis, status, probability) in zip(ids, expected, strict=True):
        store(tmp_path, answer(name, diagnosis, status, probability))
    report(tmp_path, {f"{name}.svs": case[1] for name, case in zip(ids, expected, strict=True)})
    listed = rows(Desk(tmp_path))
    assert list(listed) == ids
    assert [row["group"] for row in listed.values()] == [case[0] for case in expected]


def test_results_are_followed_as_they_come_change_and_go(desk, out):
    version = desk.worklist.state()["version"]
    assert "rows" not in desk.worklist.state(since=version)
    store(out, answer("007", "normal"))
    store(out, answer("a-agreed", "invasive"))
    shutil.rmtree(out / "b-unsure")
    listed = rows(desk)
    assert set(listed) == {"007", "a-agreed", "c-missed", "d-failed"}
    assert listed["a-agreed"]["group"] == "missed"
    assert desk.worklist.state(since=version)["waiting"] == 1


def test_a_scan_that_runs_out_of_time_carries_on(desk):
    desk.results.scan(seconds=-1)
    assert desk.results.loading
    assert desk.slide("c-missed")["reported"] == "benign"  # a link need not wait for the list
    assert len(rows(desk)) == 4
    assert not desk.results.loading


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
def test_a_damaged_result_spoils_one_row(desk, out, spoil):
    path = out / "c-missed" / "result.json"
    if spoil:
        path.write_text(spoil(path.read_text(encoding="utf-8")), encoding="utf-8")
    else:
        path.unlink()
    listed = rows(desk)
    assert [row["status"] for row in listed.values()] == ["review", "damaged", "failed", "ok"]
    assert "result.json" in desk.slide("c-missed")["answer"]["reason"]


@pytest.mark.parametrize(
    ("name", "kept"), [("heatmap.npz", "lesions"), ("regions.geojson", "heatmap")]
)
def test_a_damaged_file_costs_only_its_part(desk, out, name, kept):
    (out / "c-missed" / name).write_bytes(b"junk")
    slide = desk.slide("c-missed")
    assert slide[kept]
    assert [name in problem for problem in slide["problems"]] == [True]


def test_a_copied_result_goes_by_its_folder(desk, out):
    shutil.copytree(out / "c-missed", out / "c-missed copy")
    assert {"c-missed", "c-missed copy"} < set(rows(desk))


def test_reported_diagnoses_can_be_given_afterwards(out, tmp_path):
    write_table(tmp_path / "reports.csv", ["Slide", "Label"], [["x/b-unsure.tiff", "Normal"]])
    assert rows(Desk(out, cohort=tmp_path / "reports.csv"))["b-unsure"]["group"] == "missed"


def test_trouble_with_the_labels_is_told(desk, out):
    report(out, {"c-missed.svs": "phyllodes?"})
    assert "c-missed" in desk.worklist.state()["problems"][0]
    (out / "cohort.csv").write_bytes(b"something,else\n1,2\n")
    assert len(rows(desk)) == 4
    assert "cannot be shown" in desk.worklist.state()["problems"][0]


@pytest.mark.parametrize(
    ("folder", "message"),
    [("nowhere", "not a folder"), ("slides", "no results"), ("out/c-missed", "folder above")],
)
@pytest.mark.usefixtures("out")
def test_the_wrong_folder_is_explained(tmp_path, folder, message):
    with pytest.raises(LobuleError, match=message):
        Desk(tmp_path / folder)


def all_that_is_shown(desk):
    listed = rows(desk)
    slides = [desk.slide(name) for name in listed]
    for told in (*listed.values(), *slides):
        told.update(stamp=None, last_review=None)
    pictures = [desk.shelf.thumbnail(desk.results.find(name)) for name in list(listed)[:3]]
    return list(listed.items()), slides, pictures


def test_blind_mode_shows_the_same_whatever_the_answers_are(out, slides):
    before = all_that_is_shown(Desk(out, blind=True))
    store_slide(out, slides / "a-agreed.svs", "invasive", status="review", reason="Unfamiliar.")
    store_slide(out, slides / "b-unsure.tiff", "normal", {})
    store_slide(out, slides / "c-missed.svs", "benign", second_opinion={"regions": []})
    report(out, dict.fromkeys(sorted(slides.iterdir()), "dcis"))
    give(Desk(out, reader="first"), "a-agreed", "dcis", "seen")
    assert all_that_is_shown(Desk(out, blind=True)) == before


def test_a_refused_slide_looks_like_any_other_when_blind(out):
    settings = json.loads((out / "a-agreed/result.json").read_bytes())["settings"]
    shutil.rmtree(out / "a-agreed")
    store(out, answer("a-agreed", None, "refused", reason="No tissue.", settings=settings))
    desk = Desk(out, blind=True)
    refused, other = desk.slide("a-agreed"), desk.slide("c-missed")
    differing = {name for name in refused | other if refused[name] != other[name]}
    assert differing == {"id", "stamp", "patient", "fingerprint", "image"}
    assert refused["image"]
    assert desk.shelf.thumbnail(desk.results.find("a-agreed"))


def test_only_a_diagnosis_reveals_and_only_that_slide(out):
    desk = Desk(out, blind=True)
    give(desk, "c-missed", None, "Come back to this.")
    for ask in (
        lambda: desk.grad_cam("c-missed", 3, 7, "dcis"),
        lambda: desk.nuclei("c-missed", Box(0, 0, 100, 100)),
    ):
        with pytest.raises(LobuleError, match="hidden"):
            ask()
    give(desk, "c-missed", "dcis")
    give(desk, "c-missed", "invasive")
    assert [row.get("diagnosis") for row in rows(desk).values()] == [None, None, "invasive", None]
    assert [entry["blind"] for entry in desk.slide("c-missed")["history"]] == [False, True, True]


def test_blind_mode_outlives_a_restart_and_the_option_locks_it(desk, out):
    desk.set_blind(True)
    assert Desk(out).slide("c-missed")["hidden"]
    assert not Desk(out, reader="another").slide("c-missed")["hidden"]
    with pytest.raises(LobuleError, match="stays on"):
        Desk(out, blind=True).set_blind(False)
