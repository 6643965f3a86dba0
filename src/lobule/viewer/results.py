"""The results in OUT, followed while `diagnose` adds to them."""

import hashlib
import math
import os
import threading
import time
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lobule.cohorts import Case, folder_name, gather_cases, read_cohort
from lobule.diagnosis.result import Result
from lobule.errors import LobuleError
from lobule.labels import DIAGNOSES, Diagnosis, Status
from lobule.report import read_result
from lobule.viewer.reviews import SlideKey


@dataclass(frozen=True)
class Entry:
    """The little of a result that is kept in memory."""

    id: str
    folder: Path
    stamp: str  # changes whenever the result does
    status: Status | Literal["damaged"]
    reason: str
    diagnosis: Diagnosis | None = None
    probabilities: tuple[float, ...] = ()
    fingerprint: str = ""
    path: Path | None = None
    mpp: float | None = None  # as the user gave it

    @property
    def key(self) -> SlideKey:
        return self.id, self.fingerprint

    def file(self, name: str) -> Path:
        """One of the result's files. A link could lead anywhere, so none is followed."""
        path = self.folder / name
        if path.is_symlink() or not path.is_file():
            raise LobuleError(f"{path} is missing or damaged. Diagnose the slide again.")
        return path


class Results:
    """Readers may use `entries` and `cases` at any time: a scan replaces them whole."""

    def __init__(self, out: Path, cohort: Path | None = None) -> None:
        _check_is_output(out)
        self.out = out
        self.entries: dict[str, Entry] = {}
        self.cases: dict[str, Case] = {}
        self.problems: list[str] = []
        self.loading = True
        self.revision = 0
        self._given = {case.id: case for case in read_cohort(cohort)} if cohort else {}
        self._cohort_stamp: str | None = None
        self._by_folder: dict[str, Entry] = {}
        self._scanning, self._reading_cohort = threading.Lock(), threading.Lock()

    def find(self, slide_id: str) -> Entry:
        """One slide's result as it is now, which needs no scan of the others."""
        known = self.entries.get(slide_id)
        name = known.folder.name if known else folder_name(slide_id)
        self._follow_cohort()
        if Path(name).name == name and "\0" not in name:
            entry = self._entry(name, known)
            if entry and entry.id == slide_id:
                return entry
        raise LobuleError(f"There is no result for {slide_id} in {self.out}.")

    def scan(self, seconds: float = math.inf) -> None:
        """Read what is new. If that takes longer than `seconds`, stop, with `loading` set."""
        self._follow_cohort()
        with self._scanning:
            deadline = time.monotonic() + seconds
            found, loading = dict(self._by_folder), False
            names = set(os.listdir(self.out))  # noqa: PTH208  (no Path for each of 10,000 names)
            for name in [*(names - found.keys()), *found]:
                if time.monotonic() > deadline and name not in found:
                    loading = True
                    break
                if entry := self._entry(name, found.pop(name, None)):
                    found[name] = entry
            if found != self._by_folder or loading != self.loading:
                self._by_folder, self.loading = found, loading
                self.entries = {entry.id: entry for entry in found.values()}
                self.revision += 1

    def _entry(self, name: str, known: Entry | None) -> Entry | None:
        stamp = _stamp(f"{self.out}/{name}/result.json")
        if known and known.stamp == stamp:
            return known
        folder = self.out / name
        readable_name = os.fsencode(name).decode("utf-8", "replace")
        if not stamp and not (readable_name in self.cases and folder.is_dir()):
            return None
        try:
            return _summarise(read_result(folder), folder, readable_name, stamp)
        except LobuleError as error:
            return Entry(readable_name, folder, stamp, "damaged", str(error))

    def _follow_cohort(self) -> None:
        table = self.out / "cohort.csv"
        with self._reading_cohort:
            if (stamp := _stamp(table)) != self._cohort_stamp:
                self._read_cohort(table)
                self._cohort_stamp = stamp
                self.revision += 1

    def _read_cohort(self, table: Path) -> None:
        try:
            cases, self.problems = gather_cases(table) if table.exists() else [], []
        except (LobuleError, OSError) as error:
            cases, self.problems = [], [f"The reported diagnoses cannot be shown: {error}"]
        self.cases = {case.id: case for case in cases} | self._given
        if odd := [c.id for c in self.cases.values() if c.column("label") and not c.label]:
            self.problems = [f"Labels that Lobule does not know: {len(odd)}, first on {odd[0]}"]


def _check_is_output(out: Path) -> None:
    remedy = "Give the folder that `lobule diagnose` wrote to with -o."
    if not out.is_dir():
        raise LobuleError(f"{out} is not a folder. {remedy}")
    if (out / "result.json").exists():
        raise LobuleError(f"{out} holds one slide's result. Give the folder above it.")
    started = (out / ".lobule").exists() or (out / "summary.csv").exists()
    if not started and any(out.iterdir()) and not any(out.glob("*/result.json")):
        raise LobuleError(f"{out} holds no results. {remedy}")


def _stamp(path: str | Path) -> str:
    """Empty if there is no such file. Hashed, as a slide's timing could hint at its answer."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
    return hashlib.sha256(state.encode()).hexdigest()[:12]


def _summarise(result: Result, folder: Path, name: str, stamp: str) -> Entry:
    given = [getattr(result, f"p_{diagnosis}") for diagnosis in DIAGNOSES]
    probabilities = tuple(p for p in given if p is not None and 0 <= p <= 1)
    mpp = result.settings.get("mpp")
    if (result.diagnosis and len(probabilities) < 4) or not isinstance(mpp, int | float | None):
        raise LobuleError(f"{folder / 'result.json'} is damaged. Diagnose the slide again.")
    # A folder that the user copied or renamed goes by its own name, so that ids stay unique.
    original = len({unicodedata.normalize("NFC", n) for n in (folder_name(result.slide), name)}) < 2
    return Entry(
        id=result.slide if original else name,
        folder=folder,
        stamp=stamp,
        status=result.status,
        reason=result.reason,
        diagnosis=result.diagnosis,
        probabilities=probabilities,
        fingerprint=str(result.settings.get("fingerprint") or ""),
        path=Path(result.source.path) if result.source else None,
        mpp=mpp,
    )
