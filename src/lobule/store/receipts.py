"""Which command made each file in a slide's folder, and from what."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from lobule.errors import LobuleError
from lobule.store.formats import Format, Json, NewerFormatError, Record

DIAGNOSE = "diagnose"
UNCHECKED = "unchecked"  # in place of the checksum of a file that never had one

Cells = dict[str, str | int | float | None]  # a table's row, by column

# Results of format 1 were stored with no receipt, or with one that listed only the files.
RECORDS = {DIAGNOSE: "result.json", "nuclei": "nuclei.json"}
NUCLEI_FILES = ("nuclei.json", "nuclei.geojson", "nuclei.csv", "nuclei.tiff", "overlay.png")
SUMMARY_COLUMNS = (
    *("status", "diagnosis", "p_normal", "p_benign", "p_dcis", "p_invasive"),
    *("unread_mm2", "reason", "model", "p_cancer"),
)

_NAME = re.compile(r"receipt(?:-(\w+))?\.json")


def _inside(place: str) -> str:
    """A run removes the files that a receipt names, and a folder may come from anywhere."""
    if Path(place).anchor or ".." in Path(place).parts:
        raise ValueError(f"{place} is outside the output folder")
    return place


Inside = Annotated[str, AfterValidator(_inside)]


class Receipt(Record):
    format_version: Literal[2] = 2
    slide: str = ""  # its id
    path: str = ""
    fingerprint: str = ""  # blank if the file could not be read
    mpp: float | None = None  # the scale at which it was read
    made_from: str = ""  # equal for equal results; blank for a failure, which is tried again
    summary: Cells = {}  # its cells in summary.csv
    listing: Inside = ""  # another table in which it has a row
    files: dict[str, str] = {}  # name: SHA-256
    links: dict[str, Inside] = {}  # name: where else it appears in the output folder

    @property
    def succeeded(self) -> bool:
        return self.summary.get("status") in ("ok", "review")


_FORMAT = Format(Receipt.model_validate, "Run the command again.", [lambda stored: stored])


def receipt_name(command: str) -> str:
    return "receipt.json" if command == DIAGNOSE else f"receipt-{command}.json"


def write_receipt(folder: Path, command: str, receipt: Receipt) -> None:
    """Write it, and see its files onto the disk in case the power fails."""
    _FORMAT.write(folder / receipt_name(command), receipt)
    for name in (*receipt.files, receipt_name(command)):
        with (folder / name).open("rb+") as file:
            os.fsync(file.fileno())


def read_receipts(folder: Path) -> dict[str, Receipt]:
    """By command; none for a folder that is not a slide's. Raises NewerFormatError."""
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 - no Path for each of many names
    except OSError:
        return {}
    receipts = {}
    for match in filter(None, map(_NAME.fullmatch, names)):
        try:
            receipts[match[1] or DIAGNOSE] = _FORMAT.read(folder / match[0])
        except NewerFormatError:
            raise
        except LobuleError:  # a damaged receipt vouches for nothing
            continue
    for command, record in RECORDS.items():
        receipt = receipts.get(command, Receipt())
        if record in names and not receipt.summary:
            with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
                stored = json.loads((folder / record).read_bytes())
                receipts[command] = _from_record(command, stored, receipt.files)
    return receipts


def _from_record(command: str, stored: Json, files: dict[str, str]) -> Receipt:
    """A receipt for a result of format 1, or for one whose own is lost. It is never reused."""
    if command != DIAGNOSE:
        return Receipt(
            slide=stored["slide"],
            fingerprint=dict(stored["made_from"]).get("fingerprint", ""),
            summary={column: stored[column] for column in ("status", "nuclei", "reason")},
            listing="features.csv",
            files=dict.fromkeys(NUCLEI_FILES, UNCHECKED),
        )
    p_cancer = min(stored["p_dcis"] + stored["p_invasive"], 1) if stored["diagnosis"] else None
    cells = stored | {"model": stored["model_hash"][:12], "p_cancer": p_cancer}
    return Receipt(
        slide=stored["slide"],
        path=stored["source"]["path"] if stored["source"] else "",
        fingerprint=dict(stored["settings"]).get("fingerprint", ""),
        summary={column: cells[column] for column in SUMMARY_COLUMNS},
        files=files,
    )


def owned_files(folder: Path, command: str, receipts: dict[str, Receipt]) -> set[str]:
    """The files of one command that are in the folder, edited or not.

    Where two commands write one file, the diagnosis gives way: its second opinion outlines only
    a sample of the nuclei.
    """
    names = {entry.name for entry in folder.iterdir() if entry.is_file()}
    names &= {*receipts[command].files, receipt_name(command)}
    if command == DIAGNOSE:
        for other in receipts.keys() - {DIAGNOSE}:
            names -= receipts[other].files.keys()
    return names


def is_intact(path: Path, recorded: str) -> bool:
    """Whether the file is as it was written."""
    return path.is_file() and recorded in (UNCHECKED, checksum(path))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
