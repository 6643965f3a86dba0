"""What a result was made from, and which files it consists of."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

RECEIPT = "receipt.json"
EARLIER = "earlier"  # in a slide's folder: its last diagnosis, while it has no current one


class Receipt(BaseModel):
    format_version: Literal[1] = 1
    made_from: str = ""
    files: dict[str, str] = {}  # name: SHA-256


def key_of(stamp: list[tuple[int, int]], model_hash: str, settings: dict[str, Any]) -> str:
    """Equal keys mean an equal result. Where the slide and the model lie plays no part."""
    facts = [stamp, model_hash, {**settings, "model": None}]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode("utf-8")).hexdigest()


def write_receipt(folder: Path, made_from: str) -> None:
    """Vouch for the folder's files, and see them onto the disk in case the power fails."""
    files = {file.name: _digest(file) for file in sorted(folder.iterdir())}
    receipt = Receipt(made_from=made_from, files=files)
    (folder / RECEIPT).write_text(receipt.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for name in (*files, RECEIPT):
        with (folder / name).open("rb+") as file:
            os.fsync(file.fileno())


def read_receipt(folder: Path) -> Receipt:
    """A missing or damaged receipt vouches for nothing."""
    try:
        return Receipt.model_validate_json((folder / RECEIPT).read_bytes())
    except (OSError, ValueError):
        return Receipt()


def intact_files(folder: Path, receipt: Receipt) -> set[str]:
    """The names of the files that are still as they were written."""
    return {
        file.name
        for file in folder.iterdir()
        if file.name in receipt.files and file.is_file()
        if _digest(file) == receipt.files[file.name]
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
