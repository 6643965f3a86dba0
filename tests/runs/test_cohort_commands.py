"""`audit`, `train`, `evaluate` and `calibrate` read their slides through the runner too."""

import os
import signal
import sys

import pytest
from builders.runs import held_at, identity_of, rows_of, started, wait_for, with_faults

import lobule
from lobule import LobuleError
from lobule.cohorts import gather_rows
from lobule.tables import write_table
from lobule.training.workspace import Workspace

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


@pytest.fixture
def cohort(slide, tmp_path):
    """A patient for each name, with and without cancer in turn."""

    def write(*names):
        rows = [
            (slide(name, dark=n % 2, seed=n), "invasive" if n % 2 else "normal", name)
            for n, name in enumerate(names)
        ]
        write_table(tmp_path / "cohort.csv", ["slide", "label", "patient"], rows)
        return tmp_path / "cohort.csv"

    return write


@pytest.mark.parametrize("name", ["train", "calibrate"])
def test_a_slide_that_crashes_its_reader_is_named_before_any_training(
    run_lobule, cohort, out, name
):
    done = run_lobule(name, cohort("crash", "a"), "-o", out, "--workers", 1, env=with_faults())
    assert done.returncode == 1
    assert "Slide crash.svs: The reader crashed" in done.stderr
    assert not out.exists()


def test_an_evaluation_counts_a_slide_that_crashes_its_reader(run_lobule, cohort, model, out):
    options = ["-o", out, "--model", model, "--workers", 1, "--tsne-patches", 0]
    done = run_lobule("evaluate", cohort("a", "crash"), *options, env=with_faults())
    assert done.returncode == 1
    rows = rows_of(out, "evaluation-slides.csv")
    assert [(row["status"], row["correct"]) for row in rows.values()] == [
        ("ok", "1"),
        ("failed", "0"),
    ]


def test_an_audit_outlives_a_crash_and_resumes_after_a_kill(cohort, model, out):
    table = cohort("crash", "a", "gate")
    with started("audit", table, "-o", out, "--model", model, "--workers", 1) as process:
        held_at(table.parent / "slides" / "gate.svs")
        wait_for(lambda: len(rows_of(out)) == 2)
        process.kill()
    assert "crashed" in rows_of(out)["crash"]["reason"]
    assert not (out / "cases.csv").exists()
    identity = identity_of(out / "a")
    (table.parent / "slides" / "crash.svs").write_bytes(b"")
    lobule.audit(table, out, model=model, workers=0)
    findings = {name: row["finding"] for name, row in rows_of(out, "cases.csv", "case").items()}
    assert findings == {"crash": "incomplete", "a": "agrees", "gate": "agrees"}
    assert identity_of(out / "a") == identity


def test_a_calibration_outlives_a_crash_and_resumes_after_a_stop(cohort, model, out):
    table = cohort("once", *"abcdefghij", "gate")
    with started("calibrate", table, "-o", out, "--model", model, "--workers", 1) as process:
        held_at(table.parent / "slides" / "gate.svs")
        os.killpg(process.pid, signal.SIGTERM)
        assert "Run the same command to resume" in process.communicate()[1]
    assert (table.parent / "slides" / "once.crashed").exists()
    assert (process.returncode, out.exists()) == (130, False)
    assert lobule.calibrate(table, out, model=model, workers=0)["cohort"]["scored"] == 12


def test_a_slide_that_fails_late_costs_no_other_slides_work(slide, tmp_path):
    rows, read = gather_rows([slide("a"), tmp_path / "b.svs", slide("c")]), []

    def width_of(row, progress):
        read.append(row.id)
        with row.open() as opened:
            return {"width": opened.width}

    workspace, keys = Workspace(tmp_path, {"workers": 0}), {row: row.id for row in rows}
    with pytest.raises(LobuleError, match=r"b\.svs: "):
        workspace.arrays_of_slides("Reading", width_of, "widths", keys)
    slide("b").rename(tmp_path / "b.svs")
    assert all(path.exists() for path in workspace.arrays_of_slides("", width_of, "widths", keys))
    assert read == ["a", "b", "c", "b"]
