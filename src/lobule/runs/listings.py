"""The two tables at the top of an output folder, each with a row a slide."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lobule.cohorts import Case
from lobule.cohorts.ids import slide_id
from lobule.diagnosis.result import Result, Undiagnosed
from lobule.errors import LobuleError
from lobule.report import read_result, result_folder, result_folders
from lobule.report.stored import PROBABILITY_COLUMNS
from lobule.runs.messages import WORKSPACE, Job, printable
from lobule.runs.receipt import RECEIPT
from lobule.runs.replacing import last_diagnosis_in
from lobule.tables import read_table, write_table

SUMMARY_COLUMNS = (
    *("slide", "status", "diagnosis", *PROBABILITY_COLUMNS, "unread_mm2", "reason"),
    "model",
)
COHORT_COLUMNS = ("slide", "id", "label", "patient", "site", "fold", "mpp")

# summary.csv is rewritten when this share of it is news, which keeps the writing linear.
NEWS_SHARE = 0.02

Row = tuple[object, ...]
Cells = tuple[str, ...]


class Summary:
    """summary.csv. It may lack a slide's row for a while, but never holds a wrong one."""

    def __init__(self, out: Path, ids: Sequence[str]) -> None:
        self._out, self._path = out, out / "summary.csv"
        listed = _read_own(self._path, SUMMARY_COLUMNS)
        if listed is None:
            raise LobuleError(
                f"{self._path} is not Lobule's summary, and will not be overwritten. "
                "Move it, or choose another output folder."
            )
        self._user_columns, rows = listed
        found = {str(row[0]): row for row in map(_row_in, result_folders(out)) if row}
        unstripped = {name.strip(): name for name in found}  # reading a table strips its cells
        earlier = {
            row[0] if row[0] in found else unstripped.get(row[0], row[0]): row for row in rows
        }
        self._user_cells = {name: row[len(SUMMARY_COLUMNS) :] for name, row in earlier.items()}
        resumed = earlier.keys() <= set(ids)  # then in the order of a run that was never stopped
        order = dict.fromkeys([*(() if resumed else earlier), *ids, *found])
        self._rows: dict[str, Row | None] = {name: found.get(name) for name in order}
        self._pending = set(ids)
        self._news = 0

    def make_way(self, result: Result) -> None:
        """Before a result replaces another: a kill must not leave the old row standing."""
        if self._rows[result.slide] not in (None, _row_of(result)):
            self._rows.update(dict.fromkeys(self._pending))  # all at once, to write only once
            self.write()

    def record(self, result: Result) -> None:
        self._pending.discard(result.slide)
        if self._rows[result.slide] != (row := _row_of(result)):
            self._rows[result.slide] = row
            self._news += 1
            if self._news >= NEWS_SHARE * len(self._rows):
                self.write()

    def finish(self) -> None:
        """The slides that the run did not reach keep the rows of their folders."""
        for name in self._pending:
            self._rows[name] = self._rows[name] or _row_in(result_folder(self._out, name))
        self.write()

    def write(self) -> None:
        blanks = ("",) * len(self._user_columns)
        rows = (
            (*row, *self._user_cells.get(name, blanks)) for name, row in self._rows.items() if row
        )
        _write(self._path, SUMMARY_COLUMNS + self._user_columns, rows)
        self._news = 0


def list_cohort(out: Path, cases: Iterable[Case], jobs: Iterable[Job]) -> None:
    """Add the inputs to cohort.csv, unless a table of the user's own has that name."""
    path = out / "cohort.csv"
    if (listed := _read_own(path, COHORT_COLUMNS)) is None:
        return
    user_columns = listed[0]
    rows: dict[str, Row] = {}
    for slide, name, *cells in listed[1]:
        unstripped = slide_id(Path(slide))
        name = unstripped if unstripped.strip() == name else name
        rows[name] = (slide, name, *cells)
    for case, job in zip(cases, jobs, strict=True):
        earlier = rows.get(job.id)
        # Only a diagnosis proves that another path is the same slide, with the same patient.
        if not earlier or not (
            earlier[0] == str(job.slide) or last_diagnosis_in(result_folder(out, job.id))
        ):
            earlier = ("",) * len(COHORT_COLUMNS + user_columns)
        facts = (case.label, case.patient, case.site, case.fold)
        kept = (old if new is None else new for new, old in zip(facts, earlier[2:], strict=False))
        added = earlier[len(COHORT_COLUMNS) :]
        rows[job.id] = (job.slide, job.id, *kept, job.mpp, *added)
    _write(path, COHORT_COLUMNS + user_columns, rows.values())


def _write(path: Path, columns: Cells, rows: Iterable[Row]) -> None:
    """By way of the workspace, where the next run clears what a kill leaves."""
    finished = path.parent / WORKSPACE / path.name
    write_table(finished, columns, rows)
    finished.replace(path)


def _read_own(path: Path, columns: Cells) -> tuple[Cells, list[Cells]] | None:
    """The columns that the user added, and the rows; None if the table is not ours."""
    if not path.exists() or path.stat().st_size == 0:
        return (), []
    try:
        table = read_table(path, expect=columns)
    except LobuleError:
        header_only = path.is_file() and path.read_bytes().strip() == ",".join(columns).encode()
        return ((), []) if header_only else None
    if table.columns[: len(columns)] != columns:
        return None
    return table.columns[len(columns) :], table.rows


def _row_in(folder: Path) -> Row | None:
    try:
        result = read_result(folder)
    except LobuleError as error:
        damaged = Undiagnosed(slide="", status="failed", reason=printable(str(error)))
        return _row_of(damaged, folder.name) if (folder / RECEIPT).exists() else None
    renamed = result_folder(folder.parent, result.slide) != folder  # the user's copy of a result
    return _row_of(result, folder.name if renamed else None)


def _row_of(result: Result, name: str | None = None) -> Row:
    numbers = (getattr(result, column) for column in (*PROBABILITY_COLUMNS, "unread_mm2"))
    return (
        printable(name or result.slide),
        result.status,
        result.diagnosis,
        *numbers,
        result.reason,
        result.model_hash[:12],
    )
