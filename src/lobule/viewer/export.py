"""Reviews as a cohort table with outlines, for `train`, `calibrate` and `evaluate`."""

import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import shapely

from lobule.cohorts import Case
from lobule.errors import LobuleError
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.outlines import Outline, write_geojson
from lobule.outlines.outline import only_area
from lobule.report import read_result
from lobule.store.files import replacing_folder
from lobule.tables import write_table
from lobule.viewer.desk import Desk
from lobule.viewer.findings import origin_of
from lobule.viewer.reviews import Review, SlideKey, current

_COLUMNS = (
    *("slide", "label", "patient", "site", "fold", "mpp", "annotations"),
    *("reported", "model_diagnosis", "blind_diagnosis", "reviewed_at", "note"),
)


@dataclass(frozen=True)
class Export:
    table: Path
    exported: int
    left_out: list[str]  # a sentence for each slide that has reviews but no row


def export_reviews(
    out: str | Path, folder: str | Path | None = None, *, cohort: str | Path | None = None
) -> Export:
    """Write cohort.csv and outlines/ to a new or empty folder; by default, a dated one in `out`.

    Raises LobuleError if no slide can be exported.
    """
    desk = Desk(Path(out), cohort=Path(cohort) if cohort else None)
    return export_desk(desk, Path(folder) if folder else None)


def export_desk(desk: Desk, folder: Path | None = None) -> Export:
    folder = (folder or _unused_folder(desk.results.out)).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LobuleError(f"{folder} is not empty. Export to a new folder.")
    rows, left_out = [], []
    with replacing_folder(folder) as partial:
        for key in desk.reviews.slides():
            try:
                rows += _rows_of(desk, key, partial)
            except LobuleError as error:
                left_out.append(f"{key[0]}: {error}")
        if not rows:
            reasons = left_out[:5] or ["Give a slide your diagnosis first."]
            raise LobuleError(" ".join(["There is nothing to export.", *reasons]))
        columns = [*_COLUMNS, *sorted({name for row in rows for name in row} - set(_COLUMNS))]
        cells = ([row.get(column) for column in columns] for row in rows)
        write_table(partial / "cohort.csv", columns, cells)
    return Export(folder / "cohort.csv", len(rows), left_out)


def _unused_folder(out: Path) -> Path:
    name = time.strftime("reviews-%Y-%m-%d")
    folders = (out / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _rows_of(desk: Desk, key: SlideKey, folder: Path) -> list[dict[str, Any]]:
    """The slide's row, or none if all was withdrawn. Raises LobuleError if it would mislead."""
    history = desk.reviews.history(key)
    standing = [review for review in current(history).values() if review.diagnosis]
    if not standing:
        return []
    verdicts = [review for review in standing if not review.lesion]
    outlines = settle_outlines([review for review in standing if review.lesion])
    label = _label(verdicts, outlines)
    entry = desk.results.find(key[0])
    if entry.key != key:
        raise LobuleError("The result under this id is not of the file that was reviewed.")
    path = desk.shelf.place(entry)
    if path is None:
        raise LobuleError("The slide has moved. Open it in the viewer and give its new place.")
    annotations = f"outlines/{entry.folder.name}.geojson" if outlines else None
    if annotations:
        write_geojson(folder / annotations, outlines, origin_of(read_result(entry.folder)))
    case = desk.results.cases.get(entry.id) or Case(entry.id, path)
    blind = {review.diagnosis for review in history if review.blind and review.diagnosis}
    row = {
        "slide": str(path),
        "label": label,
        "patient": case.patient,
        "site": case.site,
        "fold": case.fold,
        "mpp": entry.mpp,
        "annotations": annotations,
        "reported": case.label,
        "model_diagnosis": entry.diagnosis,
        "blind_diagnosis": blind.pop() if len(blind) == 1 else None,
        "reviewed_at": max(review.time for review in standing),
        "note": "\n".join(review.note for review in verdicts if review.note),
    }
    return [row | {f"reader_{v.reader}": v.diagnosis for v in verdicts if v.reader}]


def _label(verdicts: list[Review], outlines: list[Outline]) -> Diagnosis:
    said = {review.diagnosis for review in verdicts if review.diagnosis}
    if not said:
        raise LobuleError("Its lesions are reviewed, but the slide itself has no diagnosis.")
    if len(said) > 1:
        raise LobuleError("Its readers disagree.")
    label = said.pop()
    if any(outline.label in DIAGNOSES[DIAGNOSES.index(label) + 1 :] for outline in outlines):
        raise LobuleError("A lesion is labelled as graver than the slide. Correct one of them.")
    return label


def settle_outlines(reviews: list[Review]) -> list[Outline]:
    """One label at most for each place: a reader's latest, and none where readers differ.

    Lesions overlap when they come from different runs.
    """
    by_label: dict[str, list[Any]] = defaultdict(list)
    covered: dict[str, Any] = defaultdict(shapely.Polygon)
    for review in sorted(reviews, key=lambda review: -review.number):
        shape = shapely.make_valid(shapely.from_wkt(review.outline))
        by_label[str(review.diagnosis)].append(only_area(shape - covered[review.reader]))
        covered[review.reader] = only_area(covered[review.reader] | shape)
    areas = {label: shapely.union_all(shapes) for label, shapes in by_label.items()}
    outlines = []
    for label, area in areas.items():
        others = shapely.union_all([other for name, other in areas.items() if name != label])
        outlines.append(Outline(label, only_area(area - others)))
    return [outline for outline in outlines if not outline.shape.is_empty]
