"""`lobule nuclei`: from images, or slides with outlines, to the table that CAFE takes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from lobule.cohorts import Case, fingerprint, folder_name, gather_cases
from lobule.errors import LobuleError, RefusalError
from lobule.geometry import UM2_PER_MM2, Box, Floats
from lobule.labels import diagnoses_meant_by
from lobule.nuclei import exports, records
from lobule.nuclei.features import summarise
from lobule.nuclei.finding import check_scale, find_nuclei
from lobule.nuclei.network import NucleusNetwork, extractor
from lobule.nuclei.records import Measurement
from lobule.outlines import OutlineError, areas_by_label, check_on_tissue, read_outlines
from lobule.outlines.outline import Area
from lobule.progress import Progress, silent
from lobule.slides import Slide, open_slide
from lobule.tissue import Tissue, find_tissue

LARGEST_MM2 = 50  # about 400,000 nuclei and 1 GB of memory
_FIELD_UM = 2500
_Labels = Mapping[str, str] | None


def measure_nuclei(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    mpp: float | None = None,
    outlines: str | Path | None = None,
    labels: _Labels = None,
    progress: Progress = silent,
) -> list[Measurement]:
    """Measure the nuclei of slides, images, folders or cohort tables; a Measurement for each.

    `outlines` is a file of regions for a single slide, and `labels` maps their names to ours.
    A slide that cannot be measured gets a reason, and the others go on. What `out` already holds
    is kept, and not measured again. Raises LobuleError if the inputs or `out` cannot be used.
    """
    out, cases = Path(out), _with_outlines(gather_cases(inputs, mpp), outlines)
    records.check_output(out, (case.id for case in cases))
    known = records.earlier_records(out)
    network, measured = NucleusNetwork(), list[Measurement]()
    out.mkdir(parents=True, exist_ok=True)
    try:
        for case in cases:
            progress("Measuring nuclei", len(measured), len(cases))
            tiles = progress if len(cases) == 1 else silent
            measured.append(_measure_case(case, out / folder_name(case.id), network, labels, tiles))
        progress("Measuring nuclei", len(cases), len(cases))
    finally:
        for measurement in measured:
            known.pop(measurement.slide, None)
        records.write_tables(out, [*known.values(), *measured])
    return measured


def _with_outlines(cases: list[Case], outlines: str | Path | None) -> list[Case]:
    if outlines is None:
        return cases
    if len(cases) != 1:
        raise LobuleError(
            "One file of outlines serves one slide. For several, give a cohort table with an "
            "`annotations` column."
        )
    return [replace(cases[0], annotations=Path(outlines))]


def _measure_case(
    case: Case, folder: Path, network: NucleusNetwork, labels: _Labels, progress: Progress
) -> Measurement:
    earlier = records.read_record(folder)
    cohort = {column: getattr(case, column) for column in records.CARRIED}
    known: dict[str, Any] = {"slide": case.id, "extractor": extractor(), "cohort": cohort}
    try:
        with open_slide(case.slide, case.mpp) as slide:
            check_scale(slide)
            tissue = find_tissue(slide)
            area = _area_to_measure(case, slide, tissue, labels)
            known["made_from"] = _made_from(slide, area)
            if earlier and _still_holds(earlier, known, folder):
                measurement = earlier.model_copy(update=known)
            else:
                nuclei = find_nuclei(slide, area, tissue, network=network, progress=progress)
                _clear(folder, known)
                exports.write_nuclei(folder, slide, _box_of(slide, tissue, area), nuclei)
                counts = Counter(filter(None, nuclei.left_out))
                measurement = _summarised(nuclei.whole.measures, known | {"left_out": counts})
    except LobuleError as error:
        status = "refused" if isinstance(error, RefusalError) else "failed"
        measurement = Measurement.model_validate(known | {"status": status, "reason": str(error)})
        if earlier and earlier.nuclei is not None:  # a drive that is away must not cost a result
            return measurement
    records.write_record(folder, measurement)
    return measurement


def _area_to_measure(case: Case, slide: Slide, tissue: Tissue, labels: _Labels) -> Area | None:
    """The outlines that bear the slide's own label, or else all of them; None is the image."""
    if case.annotations is None:
        _check_size(tissue.mask.sum() * tissue.mpp**2, "The tissue")
        return None
    outlines = read_outlines(case.annotations, slide, labels)
    if not outlines:
        raise OutlineError(f"{case.annotations} holds no outline. Draw the regions to measure.")
    check_on_tissue(outlines, slide, tissue)
    areas = areas_by_label(outlines)
    meant = diagnoses_meant_by(case.label) if case.label else ()
    own = [area for label, area in areas.items() if label == case.label or label in meant]
    area = shapely.union_all(own or list(areas.values()))
    _check_size(area.area * slide.mpp_x * slide.mpp_y, "The outlined area")
    return area


def _check_size(um2: float, subject: str) -> None:
    if um2 > LARGEST_MM2 * UM2_PER_MM2:
        raise LobuleError(
            f"{subject} covers {um2 / UM2_PER_MM2:.0f} mm², past the limit of {LARGEST_MM2} mm². "
            "Outline a few ducts, and give the file with --outlines or in an `annotations` column."
        )


def _made_from(slide: Slide, area: Area | None) -> dict[str, Any]:
    return {
        "fingerprint": fingerprint(slide.path),
        "mpp": [slide.mpp_x, slide.mpp_y],
        "outlines": None if area is None else hashlib.sha256(area.wkb).hexdigest()[:32],
    }


def _still_holds(earlier: Measurement, known: dict[str, Any], folder: Path) -> bool:
    same = (earlier.made_from, earlier.extractor) == (known["made_from"], known["extractor"])
    files = (exports.OUTLINES, exports.TABLE, exports.OVERLAY)
    return same and earlier.nuclei is not None and all((folder / name).exists() for name in files)


def _clear(folder: Path, known: dict[str, Any]) -> None:
    """From here until the record is written again, the folder says that it is unfinished."""
    reason = "The run was stopped. Run the same command to resume."
    records.write_record(folder, Measurement(**known, status="failed", reason=reason))
    for name in exports.FILES:
        (folder / name).unlink(missing_ok=True)


def _box_of(slide: Slide, tissue: Tissue, area: Area | None) -> Box:
    """What the overlay shows: the outlines, a whole field, or the tissue of a slide."""
    if area is not None:
        left, top, right, bottom = np.multiply(area.bounds, (slide.mpp_x, slide.mpp_y) * 2)
        return Box(left, top, right - left, bottom - top)
    if max(slide.bounds) <= _FIELD_UM or not tissue.mask.any():
        return slide.bounds
    return Box(*(side * tissue.mpp for side in cv2.boundingRect(tissue.mask.view(np.uint8))))


def _summarised(measures: Floats, known: dict[str, Any]) -> Measurement:
    try:
        features, undefined = summarise(measures)
    except RefusalError as error:
        return Measurement(**known, status="refused", reason=str(error), nuclei=len(measures))
    return Measurement(
        **known, status="ok", nuclei=len(measures), undefined=undefined, features=features
    )
