"""The output folder of `lobule nuclei`: a record for each slide, and the tables made of them."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from lobule.cohorts import folder_name
from lobule.errors import LobuleError
from lobule.nuclei.features import FEATURES
from lobule.nuclei.network import extractor
from lobule.store.files import replacing_file
from lobule.tables import write_table

FORMAT_VERSION = 1
RECORD, FEATURE_TABLE, SUMMARY = "nuclei.json", "features.csv", "summary.csv"
CARRIED = ("label", "patient", "site", "fold")
_LEDGER = ".lobule-nuclei.json"


class Measurement(BaseModel):
    """One slide's `nuclei.json`. Only a slide whose status is `ok` has features."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: Literal[1] = 1
    slide: str
    status: Literal["ok", "refused", "failed"]
    reason: str = ""
    extractor: str
    cohort: dict[str, str | int | None] = {}  # the CARRIED columns
    made_from: dict[str, Any] = {}  # what must be unchanged for the record to be used again
    nuclei: int | None = None  # those that count in the features
    left_out: dict[str, int] = {}  # further nuclei, by cause: cut by the edge, or in an artefact
    undefined: dict[str, int] = {}  # for each measure, the nuclei too small or too flat for it
    features: dict[str, float] = {}


def read_record(folder: Path) -> Measurement | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    try:
        return Measurement.model_validate_json(path.read_bytes())
    except ValidationError as error:
        newer = any(fault["loc"] == ("format_version",) for fault in error.errors())
        raise LobuleError(
            f"{path} was written by a newer Lobule. Upgrade, or choose another output folder."
            if newer
            else f"{path} is damaged or is not Lobule's. Move its folder away and run again."
        ) from None


def write_record(folder: Path, measurement: Measurement) -> None:
    with replacing_file(folder / RECORD) as partial:
        partial.write_text(measurement.model_dump_json(indent=1), encoding="utf-8")


def check_output(out: Path, slide_ids: Iterable[str]) -> None:
    """Raise, before any work, if the run would write over something that it did not make."""
    if out.exists() and not out.is_dir():
        raise LobuleError(f"{out} is a file. Give a folder for the results.")
    _check_tables(out)
    for folder in (out / folder_name(slide_id) for slide_id in slide_ids):
        occupied = folder.is_file() or (folder.is_dir() and any(folder.glob("[!.]*")))
        if occupied and read_record(folder) is None:
            raise LobuleError(
                f"{folder} is there already, and `lobule nuclei` did not make it. "
                "Choose another output folder."
            )


def earlier_records(out: Path) -> dict[str, Measurement]:
    records = (read_record(path.parent) for path in sorted(out.glob(f"*/{RECORD}")))
    return {record.slide: record for record in records if record}


def write_tables(out: Path, measurements: list[Measurement]) -> None:
    _check_tables(out)
    measurements = [one if one.extractor == extractor() else _outdated(one) for one in measurements]
    write_table(
        out / FEATURE_TABLE,
        ["slide", *FEATURES, *CARRIED, "extractor"],
        (
            [
                one.slide,
                *map(one.features.get, FEATURES),
                *map(one.cohort.get, CARRIED),
                extractor(),
            ]
            for one in measurements
            if one.status == "ok"
        ),
    )
    write_table(
        out / SUMMARY,
        ["slide", "status", "nuclei", "reason"],
        ([one.slide, one.status, one.nuclei, one.reason] for one in measurements),
    )
    with replacing_file(out / _LEDGER) as partial:
        partial.write_text(_ledger(out), encoding="utf-8")


def _outdated(measurement: Measurement) -> Measurement:
    reason = "It was measured by another version of Lobule. Give it as an input again."
    return measurement.model_copy(update={"status": "failed", "reason": reason, "nuclei": None})


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _ledger(out: Path) -> str:
    digests = {name: _digest(out / name) for name in (FEATURE_TABLE, SUMMARY)}
    return json.dumps({"format_version": FORMAT_VERSION} | digests)


def _check_tables(out: Path) -> None:
    """People type their labels into features.csv, so a table that has changed is theirs."""
    ledger = (out / _LEDGER).read_bytes() if (out / _LEDGER).is_file() else b""
    for path in (out / FEATURE_TABLE, out / SUMMARY):
        if path.exists() and _digest(path).encode("ascii") not in ledger:
            raise LobuleError(
                f"{path} has been edited, or `lobule nuclei` did not write it, and it would be "
                "replaced. Rename it, or choose another output folder."
            )
