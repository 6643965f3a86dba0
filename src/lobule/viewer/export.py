"""Reviews as a cohort table with outlines, for `train`, `calibrate` and `evaluate`."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import shapely

from lobule.audits.grouping import report_cells
from lobule.cohorts import CohortRow
from lobule.errors import LobuleError
from lobule.labels import DIAGNOSES
from lobule.outlines import Outline, write_geojson
from lobule.outlines.outline import only_area
from lobule.report import read_result
from lobule.reviews import History, Review, current
from lobule.reviews.history import Reading, SlideKey, readings
from lobule.store.files import replacing_folder
from lobule.tables import name_key, write_table
from lobule.viewer.findings import origin_of
from lobule.viewer.session import ReadingSession

_COLUMNS = (
    *("slide", "label", "patient", "site", "fold", "mpp", "annotations", "id", "case"),
    *("reported", "model_diagnosis", "blind_diagnosis", "reviewed_at", "note"),
)
_ANSWER_COLUMNS = (
    *("case", "slide", "reader", "blind_answer", "final_answer", "model_diagnosis"),
    *("reviewed_at", "note"),
)


@dataclass(frozen=True)
class Export:
    """What was written. Every answer is in `answers`, whatever became of its slide's row."""

    table: Path
    answers: Path
    exported: int  # rows of the table
    left_out: list[str]  # a sentence for each reviewed slide that has no row
    unlabelled: list[str]  # a sentence for each row that has no label


def export_reviews(
    out: str | Path, folder: str | Path | None = None, *, cohort: str | Path | None = None
) -> Export:
    """Write cohort.csv, answers.csv and outlines/ to a new folder, by default a dated one in `out`.

    Returns what was written. Raises LobuleError if there is no review, or the folder is not empty.
    """
    session = ReadingSession(Path(out), cohort=Path(cohort) if cohort else None)
    return export_session(session, Path(folder) if folder else None)


def export_session(session: ReadingSession, folder: Path | None = None) -> Export:
    folder = (folder or _unused_folder(session.results.out)).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LobuleError(f"{folder} is not empty. Export to a new folder.")
    history = session.reviews.history()
    answers = list(_answers(session, history))
    suffixes = _suffixes(history)
    rows, left_out, unlabelled = [], [], []
    with replacing_folder(folder) as partial:
        for key, reviews in sorted(history.slides.items()):
            if readings(reviews) or _labelled_lesions(reviews):
                try:
                    row, why_unlabelled = _row(session, key, reviews, partial)
                except LobuleError as error:
                    left_out.append(f"{key[0]}: {error}")
                    continue
                rows.append(row | _readers_cells(readings(reviews), suffixes))
                if why_unlabelled:
                    unlabelled.append(f"{key[0]}: {why_unlabelled}")
        if not (rows or answers):
            reasons = left_out[:5] or ["Give a slide your diagnosis first."]
            raise LobuleError(" ".join(["There is nothing to export.", *reasons]))
        _write_cohort(partial / "cohort.csv", rows)
        write_table(partial / "answers.csv", _ANSWER_COLUMNS, answers)
    return Export(folder / "cohort.csv", folder / "answers.csv", len(rows), left_out, unlabelled)


def _unused_folder(out: Path) -> Path:
    name = time.strftime("reviews-%Y-%m-%d")
    folders = (out / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _answers(session: ReadingSession, history: History) -> Iterator[tuple[object, ...]]:
    """A row for each reader of each case and slide."""
    reports = session.reports.now()
    subjects = [(name, "", reviews) for name, reviews in history.cases.items()]
    for (slide, _), reviews in history.slides.items():
        subjects.append((reports.case_of(slide).name, slide, reviews))
    for case, slide, reviews in sorted(subjects, key=lambda subject: subject[:2]):
        for key, (latest, blind) in readings(reviews).items():
            said = (blind, latest.diagnosis, latest.model_diagnosis, latest.time, latest.note)
            yield case, slide, history.readers[key], *said


def _suffixes(history: History) -> dict[str, str]:
    """What ends each reader's headers. A table's reader takes `A.B` and `AB` for one header."""
    suffixes: dict[str, str] = {}
    for key, name in history.readers.items():
        suffix = f"_{name}" if name else ""
        while name_key(suffix) in map(name_key, suffixes.values()):
            suffix += "+"
        suffixes[key] = suffix
    return suffixes


def _readers_cells(by_reader: dict[str, Reading], suffixes: dict[str, str]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, reading in by_reader.items():
        if reading.scored:
            cells[f"reader{suffixes[key]}"] = reading.scored
            cells[f"final{suffixes[key]}"] = reading.latest.diagnosis
            cells[f"was_blind{suffixes[key]}"] = "yes" if reading.blind else "no"
    return cells


def _labelled_lesions(reviews: list[Review]) -> list[Review]:
    return [review for review in current(reviews).values() if review.lesion and review.diagnosis]


def _row(
    session: ReadingSession, key: SlideKey, reviews: list[Review], folder: Path
) -> tuple[dict[str, Any], str]:
    """The slide's row, and why it has no label. Raises LobuleError if its file is not known."""
    entry = session.results.find(key[0])
    if entry.key != key:
        raise LobuleError("The result under this id is not of the file that was reviewed.")
    path = session.files.place(entry)
    if path is None:
        raise LobuleError("The slide has moved. Open it in the viewer and give its new place.")
    by_reader = list(readings(reviews).values())
    outlines = settle_outlines(_labelled_lesions(reviews))
    label, why_not = _label(by_reader, outlines)
    annotations = f"outlines/{entry.folder.name}.geojson" if label and outlines else None
    if annotations:
        write_geojson(folder / annotations, outlines, origin_of(read_result(entry.folder)))
    reports = session.reports.now()
    listed = reports.rows.get(entry.id) or CohortRow(entry.id, path)
    report = report_cells(listed, reports.report_columns)
    blind = {reading.blind for reading in by_reader if reading.blind}
    row = {
        "slide": str(path),
        "label": label,
        "patient": listed.patient,
        "site": listed.site,
        "fold": listed.fold,
        "mpp": entry.summary.mpp,
        "annotations": annotations,
        "id": entry.id,
        "case": listed.case,
        "reported": "; ".join(report.values()),
        "model_diagnosis": entry.summary.diagnosis,
        "blind_diagnosis": blind.pop() if len(blind) == 1 else None,
        "reviewed_at": reviews[-1].time,
        "note": "\n".join(reading.latest.note for reading in by_reader if reading.latest.note),
    }
    used = {*report, *listed.headers.values()}
    others = {header: cell for header, cell in listed.columns.items() if header not in used}
    return row | {_passed_on(header): cell for header, cell in others.items()}, why_not


def _passed_on(header: str) -> str:
    """The name for one of the table's own columns, which must not be taken for the export's."""
    key = name_key(header)
    is_ours = key in map(name_key, _COLUMNS) or key.startswith(("reader", "final", "wasblind"))
    return f"cohort_{header}" if is_ours else header


def _write_cohort(path: Path, rows: list[dict[str, Any]]) -> None:
    columns = list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]))
    write_table(path, columns, ([row.get(column) for column in columns] for row in rows))


def _label(by_reader: list[Reading], outlines: list[Outline]) -> tuple[str | None, str]:
    """The label to train on, or why there is none."""
    said = {reading.latest.diagnosis for reading in by_reader} - {None}
    if not said:
        return None, "The slide itself has no diagnosis."
    if len(said) > 1:
        return None, "Its readers disagree."
    label = said.pop()
    if label not in DIAGNOSES:
        return None, "It is B3, or needs more work."
    if any(outline.label in DIAGNOSES[DIAGNOSES.index(label) + 1 :] for outline in outlines):
        return None, "A lesion is labelled as graver than the slide. Correct one of them."
    return label, ""


def settle_outlines(reviews: list[Review]) -> list[Outline]:
    """One label at most for each place: a reader's latest, and none where readers differ.

    Lesions overlap when they come from different runs.
    """
    by_label: dict[str, list[Any]] = defaultdict(list)
    covered: dict[str, Any] = defaultdict(shapely.Polygon)
    for review in sorted(reviews, key=lambda review: -review.number):
        shape, reader = shapely.make_valid(shapely.from_wkt(review.outline)), review.reader_key
        by_label[str(review.diagnosis)].append(only_area(shape - covered[reader]))
        covered[reader] = only_area(covered[reader] | shape)
    areas = {label: shapely.union_all(shapes) for label, shapes in by_label.items()}
    outlines = []
    for label, area in areas.items():
        others = shapely.union_all([other for name, other in areas.items() if name != label])
        outlines.append(Outline(label, only_area(area - others)))
    return [outline for outline in outlines if not outline.shape.is_empty]
