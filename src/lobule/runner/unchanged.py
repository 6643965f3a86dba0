"""Knowing from sizes and times alone that a result still holds, so that resuming reads no slide."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lobule.cohorts import CohortRow
from lobule.runner.staging import Run
from lobule.slides import slide_stamp
from lobule.store.files import WORKSPACE, replacing_file
from lobule.store.output import OutputFolder

State = list[str | int]  # a hash of the inputs, and one of the files


class Unchanged:
    """The ids whose slides, settings and files are as they were when last checked in full.

    Its file is only a cache: without it, every result is checked by its content.
    """

    def __init__(self, run: Run[Any], output: OutputFolder, rows: Sequence[CohortRow]) -> None:
        self._output, self._command = output, run.command.name
        self._path = output.path / WORKSPACE / f"unchanged-{self._command}.json"
        self._checked: dict[str, State | None] = {}
        with suppress(OSError, ValueError, TypeError):
            self._checked = dict(json.loads(self._path.read_bytes()))
        self._inputs = {}  # taken now: a slide may change once it has been read
        command = repr(run.command)
        for row in rows:
            stamp = [
                (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
                for status in slide_stamp(row.slide)
            ]
            noted = (command, str(row.slide), row.label, row.patient, row.site, row.fold)
            self._inputs[row.id] = run.key(row, stamp, noted)
        self._ids = {row.id for row in rows if self._holds(row.id)}

    def __contains__(self, slide_id: str) -> bool:
        return slide_id in self._ids

    def add(self, slide_id: str) -> None:
        """Note a result that has just been made, or checked in full."""
        self._checked[slide_id] = self._state(slide_id)

    def close(self) -> None:
        if len(self._ids) < len(self._inputs):
            with suppress(OSError), replacing_file(self._path) as partial:
                partial.write_text(json.dumps(self._checked), encoding="utf-8")

    def _holds(self, slide_id: str) -> bool:
        checked = self._checked.get(slide_id)
        return checked is not None and checked == self._state(slide_id)

    def _state(self, slide_id: str) -> State | None:
        receipt = self._output.receipts.get(slide_id, {}).get(self._command)
        if receipt is None or not receipt.made_from:
            return None
        folder = str(self._output.folder_of(slide_id))
        try:
            found = [os.stat(f"{folder}/{name}") for name in receipt.files]  # noqa: PTH116 - quick
        except OSError:
            return None
        files = tuple((status.st_size, status.st_mtime_ns, status.st_ino) for status in found)
        return [self._inputs[slide_id], hash(files)]  # of integers, so the same in every process
