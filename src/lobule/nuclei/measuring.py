"""`lobule nuclei`: from images, or slides with outlines, to the table that CAFE takes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Unpack

import cv2
import numpy as np
import shapely

from lobule.cohorts import CohortRow, gather_rows
from lobule.cohorts.fingerprints import fingerprint_if_readable
from lobule.errors import LobuleError, RefusalError
from lobule.geometry import UM2_PER_MM2, Box
from lobule.labels import diagnoses_meant_by
from lobule.nuclei import exports, records
from lobule.nuclei.features import summarise
from lobule.nuclei.finding import check_scale, find_nuclei
from lobule.nuclei.network import NucleusNetwork, extractor
from lobule.nuclei.records import Measurement
from lobule.outlines import OutlineError, areas_by_label, check_on_tissue, read_outlines
from lobule.outlines.outline import Area
from lobule.runner.command import Job, SlideCommand
from lobule.runner.commands import run_command
from lobule.runner.pool import Fault, RunOptions, worker_threads
from lobule.slides import Slide
from lobule.store.files import writing
from lobule.store.formats import Json
from lobule.store.output import OutputFolder
from lobule.store.summary import FACTS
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
    **options: Unpack[RunOptions],
) -> list[Measurement]:
    """Measure the nuclei of slides, images, folders or cohort tables; a Measurement for each.

    `outlines` is a file of regions for a single slide, and `labels` maps their names to ours.
    `workers`, `scheduler`, `timeout` and `progress` are as for `diagnose_all`. A slide that cannot
    be measured gets a reason, and the others go on. What `out` already holds is kept, and not
    measured again. Raises LobuleError if the inputs or `out` cannot be used.
    """
    rows = with_outlines(gather_rows(inputs, mpp, out), outlines)
    return run_command(MeasureNuclei(labels), rows, out, **options)


@dataclass(frozen=True)
class MeasureNuclei(SlideCommand[Measurement]):
    labels: _Labels

    name = records.COMMAND
    activity = "Measuring slides"
    record_file = records.RECORD
    format = records.MEASUREMENT_FORMAT
    columns = ("nuclei",)
    listing = records.FEATURE_TABLE

    def settings(self, row: CohortRow) -> Json:
        outlines = None
        if row.annotations:
            outlines = [
                fingerprint_if_readable(row.annotations),
                row.label,
                dict(self.labels or {}),
            ]
        return {"extractor": extractor(), "outlines": outlines}

    def prepare(self) -> NucleusNetwork:
        return _network()

    def process(self, job: Job) -> Measurement:
        with job.row.open() as slide:
            check_scale(slide)
            tissue = find_tissue(slide)
            area = _area_to_measure(job.row, slide, tissue, self.labels)
            nuclei = find_nuclei(slide, area, tissue, network=_network(), progress=job.progress)
            with writing(job.folder):
                exports.write_nuclei(job.folder, slide, _box_of(slide, tissue, area), nuclei)
        reason = " ".join(slide.doubts + tissue.doubts)
        try:
            features, undefined = summarise(nuclei.whole.measures)
        except RefusalError as error:
            features, undefined, reason = {}, {}, str(error)
        return Measurement(
            slide=job.row.id,
            status="refused" if not features else "review" if reason else "ok",
            reason=reason,
            extractor=extractor(),
            cohort=_facts(job.row),
            made_from={"fingerprint": job.fingerprint, "mpp": [slide.mpp_x, slide.mpp_y]},
            nuclei=len(nuclei.whole),
            left_out=Counter(filter(None, nuclei.left_out)),
            undefined=undefined,
            features=features,
        )

    def unprocessed(self, job: Job, fault: Fault, has_earlier: bool) -> Measurement:
        return Measurement(
            slide=job.row.id,
            status=fault.status,
            reason=fault.reason,
            extractor=extractor(),
            cohort=_facts(job.row),
        )

    def refreshed(self, record: Measurement, row: CohortRow) -> Measurement:
        return Measurement(**record.model_dump(exclude={"cohort"}), cohort=_facts(row))

    def scale(self, record: Measurement) -> float | None:
        return record.made_from["mpp"][0] if record.made_from else None

    def list_results(self, output: OutputFolder) -> None:
        records.list_features(output)


@cache
def _network() -> NucleusNetwork:
    return NucleusNetwork(threads=worker_threads())


def _facts(row: CohortRow) -> dict[str, str | int | None]:
    return {column: getattr(row, column) for column in FACTS}


def with_outlines(rows: list[CohortRow], outlines: str | Path | None) -> list[CohortRow]:
    """Give the one slide its file of outlines. Raises LobuleError if there are several."""
    if outlines is None:
        return rows
    if len(rows) != 1:
        raise LobuleError(
            "One file of outlines serves one slide. For several, give a cohort table with an "
            "`annotations` column."
        )
    return [replace(rows[0], annotations=Path(outlines))]


def _area_to_measure(row: CohortRow, slide: Slide, tissue: Tissue, labels: _Labels) -> Area | None:
    """The outlines that bear the slide's own label, or else all of them; None is the image."""
    if row.annotations is None:
        _check_size(tissue.mask.sum() * tissue.mpp**2, "The tissue")
        return None
    outlines = read_outlines(row.annotations, slide, labels)
    if not outlines:
        raise OutlineError(f"{row.annotations} holds no outline. Draw the regions to measure.")
    check_on_tissue(outlines, slide, tissue)
    areas = areas_by_label(outlines)
    meant = diagnoses_meant_by(row.label) if row.label else ()
    own = [area for label, area in areas.items() if label == row.label or label in meant]
    area = shapely.union_all(own or list(areas.values()))
    _check_size(area.area * slide.mpp_x * slide.mpp_y, "The outlined area")
    return area


def _check_size(um2: float, subject: str) -> None:
    if um2 > LARGEST_MM2 * UM2_PER_MM2:
        raise LobuleError(
            f"{subject} covers {um2 / UM2_PER_MM2:.0f} mm², past the limit of {LARGEST_MM2} mm². "
            "Outline a few ducts, and give the file with --outlines or in an `annotations` column."
        )


def _box_of(slide: Slide, tissue: Tissue, area: Area | None) -> Box:
    """What the overlay shows: the outlines, a whole field, or the tissue of a slide."""
    if area is not None:
        left, top, right, bottom = np.multiply(area.bounds, (slide.mpp_x, slide.mpp_y) * 2)
        return Box(left, top, right - left, bottom - top)
    if max(slide.bounds) <= _FIELD_UM or not tissue.mask.any():
        return slide.bounds
    return Box(*(side * tissue.mpp for side in cv2.boundingRect(tissue.mask.view(np.uint8))))
