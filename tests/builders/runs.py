"""Looking into output folders, and running the command with faults injected."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import psutil

from lobule.store.receipts import is_intact, owned_files, read_receipts

FAULTS = Path(__file__).parents[1] / "runs" / "faults"


def rows_of(out, table="summary.csv", key="slide"):
    with (out / table).open(encoding="utf-8", newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}


def contents_of(folder):
    """Every file but the run's own workspace, by its relative path."""
    files = (file for file in folder.rglob("*") if file.is_file() and ".lobule" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def identity_of(folder, record="result.json"):
    """Changes when a result is written again, even with the same content."""
    status = (folder / record).stat()
    return status.st_ino, status.st_mtime_ns


def assert_sound(out, record="result.json"):
    """Every slide's folder is whole, and every row of the summary is its folder's."""
    for folder in out.iterdir():
        if folder.is_dir() and folder.name not in (".lobule", "embeddings"):
            receipts = read_receipts(folder)
            assert receipts
            for command, receipt in receipts.items():
                assert all((folder / name).exists() for name in receipt.files)
                owned = owned_files(folder, command, receipts) & receipt.files.keys()
                assert all(is_intact(folder / name, receipt.files[name]) for name in owned)
    for name, row in rows_of(out).items():
        stored = json.loads((out / name / record).read_bytes())
        assert row["status"] == stored["status"]
        assert row.get("diagnosis", "") == (stored.get("diagnosis") or "")
        assert row.get("nuclei", "") == str(stored.get("nuclei") or "") or record == "result.json"


def annotate(table, key="slide", encoding="utf-8", delimiter=",", **cells):
    """Edit a table as a user would: for each column, the cells to type, by key."""
    with table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row |= {name: typed.get(row[key], row.get(name, "")) for name, typed in cells.items()}
    with table.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


@contextmanager
def states_before_each_rename(out, copies):
    """Copies of the folder as a kill would leave it just before each rename of this process."""
    states = []

    def copying_first(rename):
        def renaming(source, target):
            if ".partial" not in str(source) or "listings" in str(target):
                states.append(shutil.copytree(out, copies / str(len(states))))
            return rename(source, target)

        return renaming

    with mock.patch.multiple(
        Path, rename=copying_first(Path.rename), replace=copying_first(Path.replace)
    ):
        yield states


def with_faults(**variables):
    """An environment in which every Python process loads tests/runs/faults/sitecustomize.py."""
    paths = filter(None, [str(FAULTS), os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | variables


@contextmanager
def started(*arguments, **variables):
    """`lobule` in the background, as a terminal's foreground job would be."""
    command = [sys.executable, "-m", "lobule", *map(str, arguments)]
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
