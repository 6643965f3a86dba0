"""The folders of BACH, BreakHis and BRACS as they download, and folders named for classes."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from lobule.cohorts.ids import slide_id
from lobule.cohorts.row import CohortError, CohortRow, some
from lobule.labels import Label
from lobule.outlines.vocabulary import Vocabulary
from lobule.slides import find_slides
from lobule.tables import read_table

_BREAKHIS = re.compile(r"SOB_([BM])_([A-Z]+)-(\d+-\d+)[A-Z]*-(40|100|200|400)-\d+")
# Estimated from the size of fat cells and nuclei: the files have no scale, and the nominal
# pixel sizes do not fit the tissue.
_BREAKHIS_MPP = {"40": 2.0, "100": 0.8, "200": 0.4, "400": 0.2}

_BRACS = re.compile(r"(BRACS_\d+)(?:_([A-Z]+)_\d+)?")
_BRACS_LABELS: dict[str, Label] = {
    "N": "normal",
    "PB": "benign",
    "UDH": "benign",
    "FEA": "benign",
    "ADH": "benign",
    "DCIS": "dcis",
    "IC": "invasive",
}
_BRACS_MPP = 0.25
_BRACS_COLUMNS = ("WSI Filename", "Patient Id", "WSI label", "Set")

_BACH_FIELD, _BACH_SLIDE = re.compile(r"(n|b|is|iv)(\d{3})"), re.compile(r"A\d\d")
_BACH_FIELD_SIZE, _BACH_FIELD_MPP, _BACH_SLIDE_MPP = (2048, 1536), 0.42, 0.467
_BACH_FIELDS_IN_A_FOLD = 20

_Layout = Callable[[list[CohortRow], Path, Vocabulary], list[CohortRow]]


def read_layout(folder: Path, vocabulary: Vocabulary) -> list[CohortRow]:
    found = [CohortRow(slide_id(path), path) for path in find_slides(folder.absolute())]
    layouts: tuple[_Layout, ...] = (_breakhis, _bracs, _bach, _class_folders)
    for layout in layouts:
        if rows := layout(found, folder.absolute(), vocabulary):
            return rows
    raise CohortError(
        [
            f"{folder} has no cohort.csv, no folders named for classes, and is not BACH, BreakHis "
            "or BRACS. Give a table with the columns slide, label and patient."
        ]
    )


def _breakhis(found: list[CohortRow], folder: Path, vocabulary: Vocabulary) -> list[CohortRow]:
    """The letters after a case's number name its slides, which all come from one patient."""
    return [
        replace(
            row,
            label=vocabulary.label(name[2]) or ("benign" if name[1] == "B" else "malignant"),
            patient=name[3],
            site="BreakHis",
            mpp=_BREAKHIS_MPP[name[4]],
            columns={"magnification": name[4], "subtype": name[2]},
        )
        for row in found
        if (name := _BREAKHIS.fullmatch(row.id))
    ]


def _bracs(found: list[CohortRow], folder: Path, vocabulary: Vocabulary) -> list[CohortRow]:
    named = [
        (row, name)
        for row in found
        if (name := _BRACS.fullmatch(row.id))
        and "previous_versions" not in row.slide.relative_to(folder).parts
    ]
    patients = _bracs_patients(folder) if named else {}
    rows = []
    for row, name in named:
        subtype = name[2] or row.slide.parent.name.removeprefix("Type_")
        if subtype in _BRACS_LABELS:
            part = next((p for p in row.slide.parts[::-1] if p in ("train", "val", "test")), "")
            bracs = replace(
                row,
                label=vocabulary.label(subtype) or _BRACS_LABELS[subtype],
                patient=patients.get(name[1], name[1]),
                site="BRACS",
                mpp=_BRACS_MPP if name[2] else None,
                columns={
                    "subtype": subtype,
                    "part": part,
                    "kind": "region" if name[2] else "slide",
                },
            )
            skipped = vocabulary.meaning(subtype) == "skip"
            rows.append(replace(bracs, label=None) if skipped else bracs)
    return rows


def _bracs_patients(folder: Path) -> dict[str, str]:
    """Only the workbook says which slides are one patient's."""
    places = [folder, *folder.parents[:4], *sorted(folder.glob("*/"))]
    workbook = next((p / "BRACS.xlsx" for p in places if (p / "BRACS.xlsx").is_file()), None)
    if workbook is None:
        raise CohortError(
            [f"BRACS.xlsx, which names the patients, is missing. Download it into {folder}."]
        )
    table = read_table(workbook, expect=_BRACS_COLUMNS)
    slide, patient = _BRACS_COLUMNS[:2]
    table.require([slide, patient])
    return {
        table.text(line, slide).removesuffix(".svs"): f"BRACS patient {number}"
        for line in range(len(table))
        if (number := table.optional(line, patient))
    }


def _bach(found: list[CohortRow], folder: Path, vocabulary: Vocabulary) -> list[CohortRow]:
    """The labelled fields of part A and the outlined slides of part B."""
    fields = [
        replace(
            row,
            label=label,
            site="BACH",
            mpp=_BACH_FIELD_MPP,
            # Patients are not named, but neighbouring numbers look alike: keep them together.
            fold=(int(name[2]) - 1) // _BACH_FIELDS_IN_A_FOLD,
            columns={"kind": "field"},
        )
        for row in found
        if (name := _BACH_FIELD.fullmatch(row.id))
        and (label := vocabulary.label(row.slide.parent.name))
    ]
    slides = [
        replace(row, site="BACH", mpp=_BACH_SLIDE_MPP, annotations=xml, columns={"kind": "slide"})
        for row in found
        if _BACH_SLIDE.fullmatch(row.id) and row.slide.parent.name == "WSI"
        if row.slide.suffix == ".svs" and (xml := row.slide.with_suffix(".xml")).is_file()
    ]
    if fields and not any(_has_bach_size(row.slide) for row in fields[:5]):
        return []  # resized copies, or someone else's files: BACH's scale would be wrong
    return fields + slides


def _has_bach_size(path: Path) -> bool:
    from PIL import Image

    try:
        with Image.open(path) as image:
            return image.size == _BACH_FIELD_SIZE
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def _class_folders(found: list[CohortRow], folder: Path, vocabulary: Vocabulary) -> list[CohortRow]:
    """CLASS/slide, or CLASS/PATIENT/slide."""
    rows, unknown = [], set()
    for row in found:
        name, *below = row.slide.relative_to(folder).parts
        if below and (label := vocabulary.label(name)):
            patient = below[0] if len(below) > 1 else None
            rows.append(replace(row, label=label, patient=patient))
        elif vocabulary.meaning(name) != "skip":
            unknown.add(name)
    if rows and unknown:
        raise CohortError(
            [
                f"{folder} has slides that are in no class's folder: {some(sorted(unknown))}. "
                f'Move them, or map a folder with --label "{min(unknown)}=LABEL" (or =skip).'
            ]
        )
    return rows
