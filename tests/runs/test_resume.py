"""A second run into a folder reuses what still holds, and loses nothing."""

import json
import os
import shutil

import pytest
from builders.colour_model import write_colour_model
from builders.runs import assert_sound, contents_of, identity_of, rows_of

from lobule import LobuleError, diagnosis
from lobule.report import read_result
from lobule.runner import staging
from lobule.store.listings import Listing


@pytest.fixture
def examined(monkeypatch):
    """The ids of the slides that were really examined."""
    names = []

    def examine(slide, name, *rest, real=diagnosis.examine):
        names.append(name)
        return real(slide, name, *rest)

    monkeypatch.setattr(diagnosis, "examine", examine)
    return names


def test_an_unchanged_slide_is_reused_untouched(run, slide, out, examined):
    a, b = slide("a"), slide("b", dark=True)
    first, identity = run(a), identity_of(out / "a")
    assert run(a, b)[:1] == first
    assert examined == ["a", "b"]
    assert identity_of(out / "a") == identity


def test_resuming_opens_no_slide_that_is_unchanged(run, slide, out, monkeypatch, examined):
    slides = slide("a"), slide("b", dark=True)
    first = run(*slides)
    with monkeypatch.context() as patch:
        patch.setattr(staging, "work", lambda *_: pytest.fail("a slide was read"))
        assert run(*slides) == first
    (out / ".lobule" / "unchanged-diagnose.json").write_bytes(b"[1")
    assert run(*slides) == first
    assert examined == ["a", "b"]


def test_a_changed_slide_is_examined_again(run, slide, out):
    run(slide("a"))
    assert run(slide("a", dark=True))[0].diagnosis == rows_of(out)["a"]["diagnosis"] == "invasive"
    assert not (out / "a" / "earlier").exists()


def test_a_change_that_keeps_the_size_and_time_is_seen(run, slide, examined):
    path = slide("a")
    path.write_bytes(path.read_bytes() + b"0")
    run(path)
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"1")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    run(path)
    assert examined == ["a", "a"]


@pytest.mark.parametrize("change", ["mpp", "second_opinion", "model", "version"])
def test_other_settings_are_never_served_an_old_result(
    run, slide, tmp_path, examined, monkeypatch, change
):
    path, model = slide("a"), write_colour_model(tmp_path / "model")
    run(path, model=model)
    if change == "model":
        write_colour_model(model, lesion=1)
    if change == "version":
        monkeypatch.setattr("lobule.runner.commands.version", lambda name: "99")
    options = {"mpp": {"mpp": 0.9}, "second_opinion": {"second_opinion": False}}.get(change, {})
    run(path, model=model, **options)
    assert examined == ["a", "a"]


def test_a_moved_slide_and_model_keep_their_result(run, slide, model, tmp_path, out, examined):
    path = slide("a")
    run(path)
    moved = path.parent.rename(tmp_path / "archive") / path.name
    run(moved, model=shutil.copytree(model, tmp_path / "copy"))
    assert examined == ["a"]
    assert read_result(out / "a").source.path == str(moved)
    assert list(rows_of(out, "cohort.csv")) == [str(moved)]
    assert_sound(out)


@pytest.mark.parametrize("name", ["result.json", "patches.csv", "heatmap.png", "receipt.json"])
def test_a_damaged_or_missing_file_is_made_again(run, slide, out, name):
    path = slide("a")
    run(path)
    whole = contents_of(out)
    (out / "a" / name).write_bytes(whole[f"a/{name}"][:50])
    run(path)
    assert contents_of(out).items() >= whole.items()
    (out / "a" / name).unlink()
    run(path)
    assert contents_of(out).items() >= whole.items()


def test_other_inputs_keep_the_earlier_results_and_rows(run, slide, out):
    table = slide("z").with_name("list.csv")
    table.write_text("slide,label,patient\nz.svs,benign,007\n", encoding="utf-8")
    run(table)
    earlier = contents_of(out / "z")
    run(slide("a"))
    run(table.with_name("z.svs"))
    assert list(rows_of(out)) == ["z", "a"]
    assert contents_of(out / "z") == earlier
    listed = rows_of(out, "cohort.csv", "id")["z"]
    assert (listed["label"], listed["patient"]) == ("benign", "007")
    (out / "summary.csv").unlink()
    assert run(out / "cohort.csv")[0].slide == "z"
    assert list(rows_of(out)) == ["z", "a"]


def test_a_slide_that_now_fails_keeps_its_result_aside(run, slide, out, tmp_path, examined):
    path = slide("a")
    run(path)
    good = contents_of(out / "a")
    away = path.rename(tmp_path / "away")
    for _ in range(2):
        assert run(path)[0].status == rows_of(out)["a"]["status"] == "failed"
        assert contents_of(out / "a" / "earlier") == good
        assert not (out / "a" / "heatmap.png").exists()
        assert "No diagnosis" in (out / "a" / "report.html").read_text(encoding="utf-8")
    away.rename(path)
    run(path)
    assert contents_of(out / "a") == good
    assert examined == ["a"]


@pytest.mark.parametrize("first_fails_now", [False, True])
def test_an_id_of_another_slide_is_refused_before_any_work(run, slide, out, first_fails_now):
    first = slide("2023/a")
    run(first)
    if first_fails_now:
        first.unlink()
        run(first)
    before = contents_of(out)
    table = slide("b").with_name("list.csv")
    table.write_text(f"slide,id\nb.svs,b\n{slide('2024/a', dark=True)},a\n", encoding="utf-8")
    with pytest.raises(LobuleError, match="already belongs to a different slide"):
        run(table)
    assert contents_of(out) == before


def test_a_mistyped_path_passes_on_neither_its_id_nor_its_patient(run, slide, tmp_path, out):
    (tmp_path / "list.csv").write_text("slide,patient\nwrong/a.svs,P1\n", encoding="utf-8")
    assert run(tmp_path / "list.csv")[0].status == "failed"
    assert run(slide("a"))[0].diagnosis == "normal"
    assert rows_of(out, "cohort.csv", "id")["a"]["patient"] == ""


def test_what_users_put_in_the_folder_survives_a_new_result(run, slide, out):
    run(slide("a"))
    theirs = {
        "reviews.sqlite": b"reviews",
        "a/notes.txt": b"notes",
        "a/qupath/project.qpproj": b"project",
    }
    for name, content in (theirs | {"a/regions.geojson": b"edited"}).items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)
    header, row = (out / "summary.csv").read_text(encoding="utf-8").splitlines()
    (out / "summary.csv").write_text(f"{header},note\n{row},ask\n", encoding="utf-8")
    run(slide("a", dark=True), slide("b"))
    assert contents_of(out).items() >= (theirs | {"a/changed-1-regions.geojson": b"edited"}).items()
    assert [row["note"] for row in rows_of(out).values()] == ["ask", ""]
    assert_sound(out)


@pytest.mark.parametrize("name", ["summary.csv", "a", "a/Slidedat.ini", "a/result.json"])
def test_what_is_not_ours_is_not_overwritten(run, slide, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_bytes(b"slide,mine\n1,2\n")
    with pytest.raises(LobuleError, match="another output folder"):
        run(slide("a"))
    assert contents_of(out) == {name: b"slide,mine\n1,2\n"}


def test_the_users_own_cohort_table_may_be_in_the_output_folder(run, slide):
    table = slide("a").with_name("cohort.csv")
    table.write_bytes(b"slide;label\na.svs;normal\n")
    assert run(table, out=table.parent)[0].diagnosis == "normal"
    assert table.read_bytes() == b"slide;label\na.svs;normal\n"


@pytest.mark.parametrize("name", ["result.json", "receipt.json"])
def test_a_newer_result_is_not_replaced(run, slide, out, name):
    run(slide("a"))
    (out / "a" / name).write_text(json.dumps({"format_version": 99}), encoding="utf-8")
    before = contents_of(out / "a")
    with pytest.raises(LobuleError, match="Upgrade"):
        run(slide("a"))
    run(slide("b"))
    assert contents_of(out / "a") == before
    assert list(rows_of(out)) == ["a", "b"]


def test_the_summary_costs_the_same_for_each_slide_however_many(run, tmp_path, out, monkeypatch):
    written = []

    def write(listing, rows, fixed, real=Listing.write):
        written.extend(rows)
        return real(listing, rows, fixed)

    monkeypatch.setattr(Listing, "write", write)
    ids = [str(number) for number in range(200)]
    run(*(tmp_path / f"{name}.svs" for name in ids))
    assert len(written) < 30 * len(ids)
    assert list(rows_of(out)) == ids
