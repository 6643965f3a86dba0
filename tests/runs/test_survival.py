"""Real kills, signals, crashes, hangs and full disks, in real processes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from builders.runs import (
    annotate,
    assert_sound,
    contents_of,
    has_ended,
    held_at,
    identity_of,
    release,
    rows_of,
    started,
    states_before_each_rename,
    wait_for,
    with_faults,
)

from lobule.cohorts import gather_rows
from lobule.report import read_result
from lobule.runner.pool import map_slides

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


@pytest.fixture
def options(model, out):
    return "-o", out, "--model", model


@pytest.fixture
def slide(slide):
    """Fine enough for `lobule nuclei`."""
    return partial(slide, mpp=0.75)


def test_a_crash_or_a_hang_costs_one_slide(run_lobule, command, slide, out):
    slides = map(slide, ["a", "crash", "hang", "once", "z"])
    done = run_lobule(*command.line, *slides, "--workers", 2, "--timeout", 10, env=with_faults())
    rows = rows_of(out)
    assert done.returncode == 1
    assert [name for name, row in rows.items() if row["status"] == "failed"] == ["crash", "hang"]
    assert list(rows) == ["a", "crash", "hang", "once", "z"]
    assert "crashed on this file twice (SIGSEGV" in rows["crash"]["reason"]
    assert "hung on this file for 10 s" in rows["hang"]["reason"]
    assert "Fatal Python error" not in done.stderr
    assert_sound(out, command.record)


@pytest.mark.parametrize(("name", "cause"), [("crash", "SIGSEGV"), ("hang", "hung")])
def test_a_lone_slide_is_protected_too(run_lobule, slide, out, options, name, cause):
    done = run_lobule("diagnose", slide(name), *options, "--timeout", 3, env=with_faults())
    assert done.returncode == 1
    assert cause in rows_of(out)[name]["reason"]


def test_a_worker_that_hoards_memory_is_replaced_without_a_word(slide, recwarn):
    def hoard(row, progress):
        if row.id == "large":
            sys.hoarded = b"x" * 400_000_000
            time.sleep(1.1)  # loky looks once a second
        return os.getpid()

    rows = gather_rows([slide("small"), slide("large"), slide("next")])
    processes = {row.id: pid for row, pid in map_slides(hoard, rows, "Hoarding", workers=1)}
    assert processes["small"] == processes["large"] != processes["next"]
    assert isinstance(processes["next"], int)
    assert [str(warning.message) for warning in recwarn] == []


@pytest.mark.parametrize(
    ("command", "stop"),
    [("diagnose", stop) for stop in ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL")]
    + [("nuclei", "SIGTERM"), ("nuclei", "SIGKILL"), ("embed", "SIGKILL")],
    indirect=["command"],
)
def test_a_stopped_run_leaves_no_worker_and_resumes(command, slide, tmp_path, out, stop):
    slides = [slide("a"), gate := slide("gate", dark=True), slide("z")]
    with started(*command.line, *slides, "--workers", 2) as process:
        held_at(gate)
        wait_for(lambda: len(rows_of(out)) == 2)
        workers = psutil.Process(process.pid).children()
        # A kill reaches the run alone, so that its workers must notice.
        (os.kill if stop == "SIGKILL" else os.killpg)(process.pid, getattr(signal, stop))
        errors = process.communicate()[1]
    wait_for(lambda: all(map(has_ended, workers)))
    assert "Traceback" not in errors
    if stop != "SIGKILL":
        assert process.returncode == 130
        assert "Run the same command to resume" in errors
    assert_sound(out, command.record)
    assert list(rows_of(out)) == ["a", "z"]

    identity = identity_of(out / "a", command.record)
    command.run(*slides)
    command.run(*slides, out=tmp_path / "serial")
    assert identity_of(out / "a", command.record) == identity
    assert contents_of(out) == contents_of(tmp_path / "serial")
    assert not list(out.glob(".lobule/staging*"))


def test_a_kill_between_any_two_changes_loses_nothing(command, slide, tmp_path, out):
    """The folder changes only by renames, so these are all the states that a kill can leave."""
    changed, broken = slide("changed"), slide("broken")
    command.run(changed, broken)
    (out / "changed" / "notes.txt").write_bytes(b"notes")
    annotate(out / "summary.csv", note={"changed": "ask", "broken": "rescan"})
    slide("changed", dark=True, mpp=0.6)  # so that every command gives it another row
    broken.write_bytes(b"")
    with states_before_each_rename(out, tmp_path / "states") as states:
        command.run(changed, broken)
    expected = contents_of(out)
    assert {"changed/notes.txt", f"broken/earlier/{command.record}"} <= set(expected)
    assert [row["note"] for row in rows_of(out).values()] == ["ask", "rescan"]

    assert len(states) > 8
    for state in states:
        shutil.rmtree(out)
        state.rename(out)
        assert_sound(out, command.record)
        command.run(changed, broken)
        assert contents_of(out) == expected, f"after a kill at rename {state.name}"


def test_a_second_run_waits_for_the_first_and_reuses_its_work(slide, out, options):
    gate = slide("gate")
    with started("diagnose", gate, *options) as first:
        held_at(gate)
        with started("diagnose", gate, slide("other"), *options, "--workers", 1) as second:
            assert "Waiting for another run" in second.stderr.readline()
            release(gate)
            assert first.wait() == 0
            identity = identity_of(out / "gate")
            assert second.wait() == 0
    assert list(rows_of(out)) == ["gate", "other"]
    assert identity_of(out / "gate") == identity
    assert_sound(out)


def test_a_slide_that_is_still_being_copied_is_never_diagnosed(run, slide, out, options):
    gate = slide("gate", dark=True)
    whole = gate.read_bytes()
    gate.write_bytes(whole[: len(whole) // 2])
    with started("diagnose", gate, *options) as process:
        held_at(gate)
        with gate.open("ab") as file:
            file.write(whole[len(whole) // 2 : -100])
        release(gate)
        assert process.wait() == 1
    assert "still being copied" in read_result(out / "gate").reason
    gate.write_bytes(whole)
    assert run(gate)[0].diagnosis == "invasive"


def test_a_write_that_fails_stops_the_run_and_harms_nothing(run_lobule, command, slide, out):
    import resource

    command.run(slide("a"))
    before = contents_of(out / "a")
    slides = [slide("a", dark=True), slide("b")]
    limit = max(map(len, before.values())) // 2  # so that the write fails part of the way
    done = run_lobule(
        *(*command.line, *slides, "--workers", 1),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.returncode == 1
    assert "Cannot write to" in done.stderr
    assert contents_of(out / "a") == before
    assert list(rows_of(out)) == ["a"]
    assert [record.reason for record in command.run(*slides) if record.status == "failed"] == []
    assert contents_of(out / "a") != before
    assert_sound(out, command.record)


def test_a_full_disk_stops_the_run_and_it_resumes(run, slide, model, tmp_path, out):
    """On a real file system of 2 MB, which only this test's processes can see."""
    (disk := tmp_path / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=2m tmpfs "$0"'
    probe = ["unshare", "-rm", "sh", "-c", mount, disk]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs Linux's user namespaces")
    slides = [slide(f"s{number}", seed=number) for number in range(8)]
    script = f'{mount}; "$@"; code=$?; cp -a "$0" "$0/../out"; exit $code'
    command = [sys.executable, "-m", "lobule", "diagnose", *slides, "-o", disk, "--model", model]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, disk, *command], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "No space left on device" in done.stderr
    assert "Traceback" not in done.stderr
    assert_sound(out)
    finished = {name: identity_of(out / name) for name in rows_of(out)}
    assert 0 < len(finished) < len(slides)
    assert {result.diagnosis for result in run(*slides)} == {"normal"}
    assert finished == {name: identity_of(out / name) for name in finished}
