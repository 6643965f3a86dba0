"""The output folder, which one run at a time changes, and only by renaming."""

import logging
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lobule.cohorts import CohortRow, folder_name
from lobule.cohorts.fingerprints import fingerprint_if_readable
from lobule.errors import LobuleError
from lobule.progress import Progress
from lobule.store.files import WORKSPACE, check_replaceable, duplicate, free_path, locked, writing
from lobule.store.formats import NewerFormatError, printable
from lobule.store.keeping import EARLIER, carry_over, is_same_scan
from lobule.store.listings import Listing, Rows
from lobule.store.receipts import Receipt, is_intact, read_receipts
from lobule.store.summary import cohort_listing, list_cohort, summary_of

_CLASHES_SHOWN = 10
# summary.csv is rewritten when this share of it is news, which keeps the writing linear.
_NEWS_SHARE = 0.02
_DAMAGED = Receipt(summary={"status": "failed", "reason": "Its result is damaged. Run it again."})
_log = logging.getLogger("lobule")


class OutputFolder:
    """A folder that is open for one command. Its listings may lack a row, but hold no wrong one."""

    def __init__(self, path: Path, command: str, rows: Sequence[CohortRow]) -> None:
        self.path, self._command = path, command
        self._folders: dict[str, Path] = {}
        # A name for this run alone, so that a killed run's last writes cannot reach it.
        self.staging = _new_staging(path)
        self.receipts = _read_all_receipts(path)  # by id, then by command
        self._summary = Listing(path / "summary.csv", header=("status", "reason"))
        self._summary.check()
        self._refuse_clashes(rows)
        self._rows, self._cohort_listing = rows, cohort_listing(path)
        self.cohort = self._list_cohort()
        self._pending = {row.id for row in rows}
        self._withheld = False  # whether the rows of pending slides are out of the listings
        self._changed, self._news = False, 0
        self._write_summary()
        self.staging.mkdir()

    def folder_of(self, slide_id: str) -> Path:
        if slide_id not in self._folders:
            self._folders[slide_id] = self.path / folder_name(slide_id)
        return self._folders[slide_id]

    def last_good_receipts(self, slide_id: str) -> dict[str, Receipt]:
        """By command, those that succeeded: the current one, or else that in `earlier`."""
        current = self.receipts.get(slide_id, {})
        good = {command: receipt for command, receipt in current.items() if receipt.succeeded}
        if self._command not in good:
            with suppress(NewerFormatError):
                good = read_receipts(self.folder_of(slide_id) / EARLIER) | good
        return good

    def keep(self, slide_id: str) -> None:
        """The slide's result still holds."""
        self._pending.discard(slide_id)
        with writing(self.path):
            self._link(slide_id)
            self._note_news(self._withheld)

    def replace(self, slide_id: str, new: Path) -> None:
        """Give the slide the result in `new`, a folder within `staging` that has its receipt."""
        folder = self.folder_of(slide_id)
        receipt, self._changed = read_receipts(new)[self._command], True
        with writing(self.path):
            if folder.exists():
                carry_over(folder, new, self._command, receipt)
                self._make_way(slide_id, receipt)
                folder.rename(_replaced(self.path) / folder.name)
            new.rename(folder)
            _recover(self.path)
            self.receipts[slide_id] = read_receipts(folder)
            self._pending.discard(slide_id)
            self._link(slide_id)
            self._note_news(True)

    def finish(self) -> None:
        """The slides that the run did not reach keep the rows of their folders."""
        _recover(self.path)
        if not (self._pending or self._changed):
            return
        for name in self._pending & self.receipts.keys():
            self.receipts[name] = _receipts_to_list(self.folder_of(name))
        self._withheld = False
        if any(row.mpp_is_fallback for row in self._rows):
            self.cohort = self._list_cohort()
        self._write_summary()

    def _list_cohort(self) -> Rows:
        good = {name: self.last_good_receipts(name) for name in self.receipts}
        return list_cohort(self._cohort_listing, self._rows, good)

    def _refuse_clashes(self, rows: Sequence[CohortRow]) -> None:
        clashes = []
        for row in rows:
            try:
                self._check_place(row)
            except LobuleError as error:
                clashes.append(str(error))
        if len(clashes) > _CLASHES_SHOWN:
            clashes[_CLASHES_SHOWN:] = [f"And {len(clashes) - _CLASHES_SHOWN} more."]
        if clashes:
            raise LobuleError("\n".join([*clashes, "Nothing was changed."]))

    def _check_place(self, row: CohortRow) -> None:
        """A slide is the same if it was rescanned in its place, or moved unchanged."""
        folder, receipts = self.folder_of(row.id), self.receipts.get(row.id, {})
        if not all(receipt.slide for receipt in receipts.values()):
            read_receipts(folder)  # raises if a newer release wrote them
        if not receipts or folder.is_symlink():
            check_replaceable(folder, lambda _: False)
        holders = [receipt for receipt in self.last_good_receipts(row.id).values() if receipt.path]
        if not holders or any(_is_same_file(holder.path, str(row.slide)) for holder in holders):
            return
        if fingerprint_if_readable(row.slide) not in {holder.fingerprint for holder in holders}:
            raise LobuleError(
                f"The id {row.id!r} of {row.slide} already belongs to a different slide in "
                f"{self.path}: {holders[0].path}. Rename it, or choose another output folder."
            )

    def _make_way(self, slide_id: str, new: Receipt) -> None:
        """A kill must not leave a row or a link standing that the new result makes wrong."""
        for command, old in list(self.receipts.get(slide_id, {}).items()):
            ours = command == self._command
            if not ours and is_same_scan(old, new):
                continue
            for name, place in old.links.items():
                if is_intact(self.path / place, old.files[name]):
                    (self.path / place).unlink()
            if not ours:
                del self.receipts[slide_id][command]
                self._withdraw(old.listing, {slide_id})
            elif not self._withheld and (old.summary != new.summary or old.listing):
                self._withheld = True  # all at once, to write only once
                self._withdraw(old.listing, self._pending)

    def _withdraw(self, listing: str, ids: set[str]) -> None:
        self._write_summary()
        if listing:
            Listing(self.path / listing).remove(ids)

    def _link(self, slide_id: str) -> None:
        receipt = self.receipts[slide_id][self._command]
        for name, place in receipt.links.items():
            source, target = self.folder_of(slide_id) / name, self.path / place
            if target.exists():
                if target.samefile(source) or is_intact(target, receipt.files[name]):
                    continue
                aside = target.rename(free_path(target.parent, "changed-", f"-{target.name}"))
                _log.warning("%s was not as Lobule wrote it, and is now %s.", target, aside)
            target.parent.mkdir(parents=True, exist_ok=True)
            duplicate(source, whole := self.staging / uuid.uuid4().hex)
            whole.replace(target)

    def _note_news(self, is_news: bool) -> None:
        self._news += is_news
        if self._news >= _NEWS_SHARE * len(self.cohort) and is_news:
            self._write_summary()

    def _write_summary(self) -> None:
        results = {}
        for name, receipts in self.receipts.items():
            results[name] = {c: (r if r.summary else _DAMAGED).summary for c, r in receipts.items()}
        rows, fixed = summary_of(results, self.cohort)
        if self._withheld:
            rows = {name: cells for name, cells in rows.items() if name not in self._pending}
        self._summary.write(rows, fixed)
        self._news = 0


@contextmanager
def open_output(
    out: Path, command: str, rows: Sequence[CohortRow], progress: Progress
) -> Iterator[OutputFolder]:
    """Take the folder for a run, and leave it tidy however the run ends.

    Raises LobuleError, before anything is changed, if a result would replace something else.
    """
    with locked(out, progress):
        with writing(out):
            _replaced(out).mkdir(exist_ok=True)
            _recover(out)
            _clear_staging(out)
            output = OutputFolder(out, command, rows)
        try:
            yield output
        except BaseException:
            with suppress(OSError, LobuleError):  # the first error is the one to tell
                _clear_staging(out)
                output.finish()
            raise
        with writing(out):
            _clear_staging(out)
            output.finish()


def _read_all_receipts(out: Path) -> dict[str, dict[str, Receipt]]:
    found = {}
    for name in sorted(os.listdir(out)):  # noqa: PTH208
        if name != WORKSPACE and (receipts := _receipts_to_list(out / name)):
            ids = [r.slide for r in receipts.values() if folder_name(r.slide) == name]
            found[ids[0] if ids else printable(name)] = receipts  # a copy goes by its own name
    return found


def _receipts_to_list(folder: Path) -> dict[str, Receipt]:
    try:
        return read_receipts(folder)
    except NewerFormatError as error:
        return {"diagnose": Receipt(summary={"status": "failed", "reason": printable(str(error))})}


def _is_same_file(one: str, other: str) -> bool:
    return one == other or os.path.realpath(one) == os.path.realpath(other)


def _recover(out: Path) -> None:
    """Put back a folder that was moved aside for one that never came, and delete the others."""
    for replaced in _replaced(out).iterdir():
        if os.path.lexists(out / replaced.name):
            # Renamed first: a half-deleted result must never be put back.
            shutil.rmtree(replaced.rename(_new_staging(out)), ignore_errors=True)
        else:
            replaced.rename(out / replaced.name)


def _clear_staging(out: Path) -> None:
    for staging in (out / WORKSPACE).glob("staging-*"):
        shutil.rmtree(staging, ignore_errors=True)


def _new_staging(out: Path) -> Path:
    return out / WORKSPACE / f"staging-{uuid.uuid4().hex[:12]}"


def _replaced(out: Path) -> Path:
    return out / WORKSPACE / "replaced"
