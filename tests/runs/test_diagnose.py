"""The command and the Python functions, on good and bad input."""

import os
import subprocess
import sys

import numpy as np
import pytest
from builders.colour_model import pale_tissue
from builders.runs import assert_sound, contents_of, rows_of
from builders.slides import write_image

import lobule
from lobule import LobuleError
from lobule.report import read_result, result_folder

COLUMNS = "slide status diagnosis p_normal p_benign p_dcis p_invasive unread_mm2 reason"
FILES = "result.json patches.csv heatmap.png report.html regions.geojson regions.xml"


def test_every_input_gets_a_row_and_bad_files_stop_nothing(run_lobule, slide, model, out):
    folder = slide("cancer", dark=True).parent
    slide("healthy")
    (folder / "empty.svs").touch()
    (folder / "text.tiff").write_text("not an image", encoding="utf-8")
    (folder / "cut.svs").write_bytes(slide("cut").read_bytes()[:200])
    write_image(folder / "unscaled.png", pale_tissue())

    done = run_lobule("diagnose", folder, folder / "absent.svs", "-o", out, "--model", model)

    rows = rows_of(out)
    assert done.returncode == 1
    assert list(rows) == ["cancer", "cut", "empty", "healthy", "text", "unscaled", "absent"]
    assert list(rows["cancer"])[:9] == COLUMNS.split()
    assert [rows[name]["diagnosis"] for name in ("cancer", "healthy")] == ["invasive", "normal"]
    assert set(FILES.split()) <= set(contents_of(out / "cancer"))
    for name in ("cut", "empty", "text", "unscaled", "absent"):
        assert (rows[name]["status"], rows[name]["p_normal"]) == ("failed", "")
        assert rows[name]["reason"].endswith(".")
        assert "unexpected" not in rows[name]["reason"]
    assert "--mpp" in rows["unscaled"]["reason"]
    assert "7 slides" in done.stdout
    assert "cancer: cancer >99%. Invasive carcinoma" in done.stdout
    cancer, dcis, invasive = (
        float(rows["healthy"][f"p_{p}"]) for p in ("cancer", "dcis", "invasive")
    )
    assert cancer == pytest.approx(dcis + invasive)
    assert_sound(out)


def test_a_refusal_is_not_a_failure(run_lobule, tmp_path, model, out):
    glass = write_image(tmp_path / "glass.png", np.full((300, 400, 3), 243, np.uint8))
    done = run_lobule("diagnose", glass, "-o", out, "--mpp", 1, "--model", model)
    assert done.returncode == 0
    assert (rows_of(out)["glass"]["status"], rows_of(out)["glass"]["diagnosis"]) == ("refused", "")
    assert f"Report: {out / 'glass' / 'report.html'}" in done.stdout


def test_a_name_that_the_terminal_cannot_show_stops_nothing(run_lobule, slide, model, out):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = run_lobule("diagnose", slide("切片"), "-o", out, "--model", model, env=environment)
    assert (done.returncode, list(rows_of(out))) == (0, ["切片"])


def test_a_bad_model_is_one_error_and_harms_no_result(run_lobule, run, slide, tmp_path, out):
    slides = [slide("a"), slide("b")]
    run(*slides)
    before = contents_of(out)
    done = run_lobule("diagnose", *slides, "-o", out, "--model", tmp_path)
    assert done.returncode == 1
    assert done.stderr.count("is not a model") == 1
    assert contents_of(out) == before


def test_python_gives_the_same_result_with_or_without_files(
    slide, model, out, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    path = slide("a", dark=True).relative_to(tmp_path)
    result = lobule.diagnose(str(path), model=model)
    assert (result.slide, result.status, result.diagnosis) == ("a", "ok", "invasive")
    assert [entry.name for entry in tmp_path.iterdir()] == ["slides"]
    assert lobule.diagnose(path, "out", model=model) == result == read_result(out / "a")
    assert result.source.path == str(tmp_path / path)


def test_python_returns_a_failure_and_raises_for_a_bad_argument(slide, model, out, tmp_path):
    assert lobule.diagnose(tmp_path / "absent.svs", model=model).status == "failed"
    slide("a")
    with pytest.raises(LobuleError, match="2 slides"):
        lobule.diagnose(slide("b").parent, model=model)
    with pytest.raises(LobuleError, match="is a file"):
        lobule.diagnose(slide("a"), slide("b"), model=model)
    with pytest.raises(LobuleError, match="timeout"):
        lobule.diagnose_all(slide("a"), out, timeout=float("nan"))


def test_a_script_needs_no_main_guard(slide, model, out, tmp_path):
    slide("a")
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, lobule\n"
        "print([r.slide for r in lobule.diagnose_all(*sys.argv[1:3], model=sys.argv[3])])",
        encoding="utf-8",
    )
    command = [sys.executable, script, slide("b").parent, out, model]
    assert subprocess.check_output(command, text=True).strip() == "['a', 'b']"


def test_an_error_of_our_own_fails_one_slide(run, slide, monkeypatch):
    from lobule import diagnosis

    def examine(slide, name, *rest, real=diagnosis.examine):
        return 1 / 0 if name == "a" else real(slide, name, *rest)

    monkeypatch.setattr(diagnosis, "examine", examine)
    first, second = run(slide("a"), slide("b"))
    assert (first.status, second.diagnosis) == ("failed", "normal")
    assert "ZeroDivisionError" in first.reason


def test_ids_stay_whole_and_never_take_the_folders_own_names(run, slide, out):
    ids = ["007", "1.2.3", "Müller 01", "NA", " a", "summary.csv", "reviews.sqlite", "..", "=1+1"]
    ids += ["+1", "-5"]
    results = run(*map(slide, ids))
    run(slide("later"))
    assert [result.slide for result in results] == ids
    assert list(rows_of(out)) == [*ids[:-3], "'=1+1", "'+1", "'-5", "later"]
    assert list(rows_of(out, "cohort.csv", "id")) == list(rows_of(out))
    for name in ids:
        assert read_result(result_folder(out, name)).slide == name
        assert result_folder(out, name).resolve().parent == out
    assert not (out / "reviews.sqlite").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_file_name_in_another_encoding_gets_its_row(run, slide, out):
    odd = slide("odd")
    odd = odd.rename(odd.with_name(os.fsdecode(b"M\xfcller.svs")))
    first, second = run(odd, slide("b"))
    assert (first.status, second.diagnosis) == ("failed", "normal")
    assert "Rename" in first.reason
    assert len(rows_of(out)) == 2


def test_results_inside_the_input_folder_are_not_taken_for_slides(run, slide):
    folder = slide("a").parent
    assert run(folder, out=folder / "out") == run(folder, out=folder / "out")


def test_the_demo_takes_the_ordinary_path_and_is_honest(run_lobule, tmp_path):
    done = run_lobule("demo", cwd=tmp_path)
    folder = tmp_path / "lobule-demo" / "synthetic-demo"
    assert done.returncode == 0
    assert "synthetic" in done.stdout.splitlines()[0]
    assert str(folder / "report.html") in done.stdout
    assert read_result(folder).status == "review"
    assert lobule.demo(folder.parent) == read_result(folder)


def test_the_demo_leaves_a_file_that_is_not_its_own(tmp_path):
    (tmp_path / "synthetic-demo.tiff").write_bytes(b"mine")
    with pytest.raises(LobuleError, match="not Lobule's own"):
        lobule.demo(tmp_path)
    assert contents_of(tmp_path) == {"synthetic-demo.tiff": b"mine"}
