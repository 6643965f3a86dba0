"""Looking into output folders, and running the command with faults injected."""

import csv
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from lobule.report import read_result
from lobule.runs.receipt import intact_files, read_receipt

FAULTS = Path(__file__).parents[1] / "runs" / "faults"


def rows_of(out, table="summary.csv", key="slide"):
    with (out / table).open(encoding="utf-8", newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}


def contents_of(folder):
    """Every file but the run's own workspace, by its relative path."""
    files = (file for file in folder.rglob("*") if file.is_file() and ".lobule" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def identity_of(folder):
    """Changes when a result is written again, even with the same content."""
    status = (folder / "result.json").stat()
    return status.st_ino, status.st_mtime_ns


def assert_sound(out):
    """Every slide's folder is whole, and every row of the summary is its folder's."""
    for folder in out.iterdir():
        if folder.is_dir() and folder.name != ".lobule":
            receipt = read_receipt(folder)
            assert intact_files(folder, receipt) == set(receipt.files) >= {"result.json"}
    for name, row in rows_of(out).items():
        result = read_result(out / name)
        assert (row["status"], row["diagnosis"]) == (result.status, result.diagnosis or "")


def with_faults(**variables):
    """An environment in which every Python process loads tests/runs/faults/sitecustomize.py."""
    return os.environ | {"PYTHONPATH": str(FAULTS)} | variables


@contextmanager
def started(*arguments, **variables):
    """`lobule diagnose` in the background, as a terminal's foreground job would be."""
    command = [sys.executable, "-m", "lobule", "diagnose", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = with_faults(**variables)
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def held_at(slide):
    """Wait until a worker stops at a slide named `gate...`, and return that worker."""
    sign = slide.with_suffix(".held")
    wait_for(lambda: sign.exists() and sign.read_text(encoding="utf-8"))
    return psutil.Process(int(sign.read_text(encoding="utf-8")))


def release(slide):
    slide.with_suffix(".released").touch()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
