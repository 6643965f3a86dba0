"""The results in OUT, followed while `diagnose` adds to them."""

import hashlib
import math
import os
import threading
import time
import unicodedata
from pathlib import Path
from typing import NamedTuple

from lobule.audits.summaries import Summary, read_summary
from lobule.cohorts import folder_name
from lobule.errors import LobuleError
from lobule.reviews.history import SlideKey


class Entry(NamedTuple):
    """The little of a result that is kept in memory."""

    summary: Summary
    out: Path
    folder_name: str
    stamp: str  # changes whenever the result does

    @property
    def id(self) -> str:
        return self.summary.id

    @property
    def folder(self) -> Path:
        return self.out / self.folder_name

    @property
    def key(self) -> SlideKey:
        return self.summary.id, self.summary.fingerprint

    def file(self, name: str) -> Path:
        """One of the result's files. A link could lead anywhere, so none is followed."""
        path = self.folder / name
        if path.is_symlink() or not path.is_file():
            raise LobuleError(f"{path} is missing or damaged. Diagnose the slide again.")
        return path


class Results:
    """Readers may use `entries` at any time: a scan replaces it whole."""

    def __init__(self, out: Path) -> None:
        _check_is_output(out)
        self.out = out
        self.entries: dict[str, Entry] = {}
        self.loading = True
        self.revision = 0
        self._by_folder: dict[str, Entry] = {}
        self._scanning = threading.Lock()

    def find(self, slide_id: str) -> Entry:
        """One slide's result as it is now. Raises LobuleError if it has none."""
        if entry := self.look_for(slide_id):
            return entry
        raise LobuleError(f"There is no result for {slide_id} in {self.out}.")

    def look_for(self, slide_id: str) -> Entry | None:
        """This needs no scan of the other slides."""
        known = self.entries.get(slide_id)
        name = known.folder_name if known else folder_name(slide_id)
        entry = self._entry(name, known) if Path(name).name == name and "\0" not in name else None
        return entry if entry and entry.id == slide_id else None

    def scan(self, seconds: float = math.inf) -> None:
        """Read what is new. If that takes longer than `seconds`, stop, with `loading` set."""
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
        folder = f"{self.out}/{name}"
        stamp = stamp_of(f"{folder}/result.json")
        if known and known.stamp == stamp:
            return known
        # Without a result, a heatmap shows that one was lost. Other commands' folders have neither.
        if not (stamp or stamp_of(f"{folder}/heatmap.npz")):
            return None
        readable_name = os.fsencode(name).decode("utf-8", "replace")
        try:
            summary = read_summary(folder)
        except LobuleError as error:
            summary = Summary(readable_name, "damaged", str(error))
        # A folder that the user copied or renamed goes by its own name, so that ids stay unique.
        if summary.id != readable_name and not _is_folder_of(summary.id, readable_name):
            summary = summary._replace(id=readable_name)
        return Entry(summary, self.out, name, stamp)


def _is_folder_of(slide_id: str, name: str) -> bool:
    return unicodedata.normalize("NFC", folder_name(slide_id)) == unicodedata.normalize("NFC", name)


def _check_is_output(out: Path) -> None:
    remedy = "Give the folder that `lobule diagnose` or `lobule audit` wrote to with -o."
    if not out.is_dir():
        raise LobuleError(f"{out} is not a folder. {remedy}")
    if (out / "result.json").exists():
        raise LobuleError(f"{out} holds one slide's result. Give the folder above it.")
    started = (out / ".lobule").exists() or (out / "summary.csv").exists()
    if not started and any(out.iterdir()) and not any(out.glob("*/result.json")):
        raise LobuleError(f"{out} holds no results. {remedy}")


def stamp_of(path: str | Path) -> str:
    """Empty if there is no such file. Hashed, as a slide's timing could hint at its answer."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
    return hashlib.sha256(state.encode()).hexdigest()[:12]
