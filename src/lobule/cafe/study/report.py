"""A study's findings, as CSV files, as one page, and as text for the terminal."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure

from lobule.cafe.storage import check_ours, write_text
from lobule.store.files import replacing_file
from lobule.tables import write_table

_MANIFEST, _PAGE = "study.json", "report.html"
_FORMAT_VERSION = 1

Record = dict[str, Any]


class Summary(NamedTuple):
    """A table for people to read."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Study:
    kind: str
    title: str
    notes: list[str]
    summaries: list[Summary]
    tables: dict[str, list[Record]]  # by file name
    figures: dict[str, Figure]
    settings: dict[str, Any]

    def text(self) -> str:
        parts = ["\n".join(self.notes)]
        for summary in self.summaries:
            rows = [summary.columns, *summary.rows]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
            parts.append("\n".join([summary.title, *lines, summary.note]).rstrip())
        return "\n\n".join(parts) + "\n"

    def save(self, out: Path) -> None:
        manifest = {"kind": self.kind, "version": _FORMAT_VERSION, "lobule": version("lobule")}
        write_text(out / _MANIFEST, json.dumps(manifest | self.settings, indent=2) + "\n")
        for name, records in self.tables.items():
            rows = ([_rounded(cell) for cell in record.values()] for record in records)
            write_table(out / name, list(records[0]) if records else [], rows)
        pictures = {}
        for name, figure in self.figures.items():
            figure.savefig(png := io.BytesIO(), format="png", dpi=130)
            with replacing_file(out / name) as partial:
                partial.write_bytes(png.getvalue())
            pictures[name] = base64.b64encode(png.getvalue()).decode("ascii")
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        write_text(out / _PAGE, pages.get_template(_PAGE).render(study=self, pictures=pictures))


def check_study_folder(out: Path, kind: str, files: Iterable[str]) -> None:
    """Before the long work: nothing of the user's will be replaced, and the folder can be made."""
    check_ours(out, _MANIFEST, kind, [_PAGE, *files])
    out.mkdir(parents=True, exist_ok=True)


def _rounded(cell: object) -> object:
    return float(f"{cell:.6g}") if isinstance(cell, float) else cell
