"""CAFE's opinion of the ducts, where the image network says benign or DCIS."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import shapely

from lobule.cafe import Prediction, load_cafe_model
from lobule.errors import DamagedRegionError, RefusalError, SlideError
from lobule.geometry import Box, Floats
from lobule.heatmap import Heatmap
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.nuclei.exports import write_detections
from lobule.nuclei.features import describe, summarise
from lobule.nuclei.finding import Nuclei, check_scale, find_nuclei
from lobule.nuclei.network import MPP, NucleusNetwork, extractor
from lobule.nuclei.pictures import draw_nuclei
from lobule.outlines import Outline
from lobule.slides import Slide
from lobule.store.formats import Record
from lobule.tissue import Tissue

MOST_REGIONS = 4
REGION_UM = 360  # four of them hold about as much as one of the fields that CAFE learned from
_FIELD_UM2 = 0.7e6
_DRIVERS_SHOWN = 6
_UNFAMILIAR = (
    "These nuclei are unlike those that it learned from, as is usual with another laboratory's "
    "stain or scanner."
)
_TOO_FEW = "The regions hold too few nuclei that are whole and clear enough to measure."
_BENIGN, _DCIS = DIAGNOSES.index("benign"), DIAGNOSES.index("dcis")


class Region(Record):
    """A box in full-resolution pixels."""

    x: int
    y: int
    width: int
    height: int
    nucleus_count: int


class DrivingFeature(Record):
    feature: str
    description: str
    value: float
    z: float  # standard deviations from the mean of the training fields
    towards: Literal["benign", "dcis"]


class _Verdict(Record):
    """CAFE's answer. `refused` has a reason and no diagnosis."""

    status: Literal["ok", "review", "refused"]
    reason: str = ""
    diagnosis: Literal["benign", "dcis"] | None = None
    p_dcis: float | None = None  # against benign
    drivers: list[DrivingFeature] = []


class OpinionSummary(_Verdict):
    """What `result.json` keeps: the answer, and what was measured for it."""

    network_p_dcis: float | None = None  # against benign, over the same regions
    nucleus_count: int = 0
    regions: list[Region] = []
    extractor: str = ""

    def disagreement(self, diagnosis: Diagnosis) -> str:
        """Why the slide needs review, if CAFE is sure of the other answer; else empty."""
        if self.status != "ok" or {self.diagnosis, diagnosis} != {"benign", "dcis"}:
            return ""
        if diagnosis == "benign":
            return "The nuclei speak for DCIS, but the image network says a benign lesion."
        return "The nuclei speak for a benign lesion, but the image network says DCIS."


@dataclass(frozen=True)
class SecondOpinion:
    summary: OpinionSummary
    nuclei: Nuclei = field(default_factory=lambda: Nuclei.joined([]))
    pictures: list[bytes] = field(default_factory=list)  # a JPEG for each region

    @property
    def outlines(self) -> list[Outline]:
        return [Outline("nucleus", shape) for shape in self.nuclei.outlines]

    def write_nuclei(self, path: Path, origin_px: tuple[float, float]) -> None:
        write_detections(path, self.nuclei, origin_px)


def ask_cafe(
    slide: Slide, tissue: Tissue, heatmap: Heatmap, threads: int | None = None
) -> SecondOpinion:
    """Measure the nuclei of up to four regions. Where that cannot be done, the summary says why."""
    try:
        check_scale(slide)
    except SlideError as error:
        return SecondOpinion(OpinionSummary(status="refused", reason=str(error)))
    found = _nuclei_by_region(slide, tissue, choose_regions(slide.bounds, heatmap), threads)
    nuclei = Nuclei.joined(list(found.values()))
    try:
        verdict = _verdict(_predict(summarise(nuclei.whole.measures)[0]))
    except RefusalError:
        verdict = _Verdict(status="refused", reason=_TOO_FEW)
    summary = OpinionSummary(
        **dict(verdict),
        network_p_dcis=_network_p_dcis(heatmap, list(found)),
        nucleus_count=len(nuclei.whole),
        regions=[_region(slide, box, len(part.whole)) for box, part in found.items()],
        extractor=extractor(),
    )
    pictures = [_picture(slide, box, part) for box, part in found.items()]
    return SecondOpinion(summary, nuclei, pictures)


def choose_regions(bounds: Box, heatmap: Heatmap) -> list[Box]:
    """A field is one region. On a slide, the ducts that look most like DCIS come first.

    A further region must be at least half as suspicious as the first, so that benign ducts
    elsewhere do not outvote one focus.
    """
    if bounds.width * bounds.height <= _FIELD_UM2:
        return [bounds]
    chances = heatmap.probabilities
    suspicion = heatmap.tissue * (chances[..., _DCIS] ** 2 + 0.05 * chances[..., _BENIGN])
    # Corners lie on a grid of half patches, so that a region may be centred on a patch or between.
    step = heatmap.patch_um / 2
    width, height = min(bounds.width, REGION_UM), min(bounds.height, REGION_UM)
    lefts, across = _starts(suspicion.shape[1], step, width, bounds.width)
    tops, down = _starts(suspicion.shape[0], step, height, bounds.height)
    scores = down @ suspicion @ across.T
    least, regions = scores.max() / 2, list[Box]()
    while len(regions) < MOST_REGIONS and scores.max() > least:
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        regions.append(Box(float(lefts[column]), float(tops[row]), width, height))
        overlapping_rows = abs(tops - tops[row]) < height
        overlapping_columns = abs(lefts - lefts[column]) < width
        scores[np.outer(overlapping_rows, overlapping_columns)] = 0
    return regions


def _starts(patches: int, step: float, size: float, extent: float) -> tuple[Floats, Floats]:
    """Where a region may start along one axis, and how much of each patch it then covers."""
    starts = (np.arange(1, 2 * patches) * step - size / 2).clip(0, extent - size)
    return starts, _overlaps(starts[:, None], size, patches, 2 * step)


def _overlaps(start: Floats | float, size: float, patches: int, patch_um: float) -> Floats:
    edges = np.arange(patches + 1) * patch_um
    return np.asarray(np.diff(np.clip(edges, start, start + size)))


def _nuclei_by_region(
    slide: Slide, tissue: Tissue, boxes: list[Box], threads: int | None
) -> dict[Box, Nuclei]:
    network, found = NucleusNetwork(threads=threads), {}
    for box in boxes:
        area = shapely.box(*_in_pixels(slide, box))
        try:
            found[box] = find_nuclei(slide, area, tissue, network=network)
        except DamagedRegionError:
            continue  # the result already reports the damage
    return found


def _in_pixels(slide: Slide, box: Box) -> Floats:
    return np.divide((box.x, box.y, box.right, box.bottom), (slide.mpp_x, slide.mpp_y) * 2)


def _predict(features: dict[str, float]) -> Prediction:
    model = load_cafe_model()
    case = np.array([features[name] for name in model.features])
    prediction = model.predict([case], extractor())[0]
    # CAFE's own reason advises calibrating, which a reader of the report cannot do.
    return prediction if model.site.holds(case) else replace(prediction, reason=_UNFAMILIAR)


def _verdict(prediction: Prediction) -> _Verdict:
    drivers = [
        DrivingFeature(
            feature=driver.feature,
            description=describe(driver.feature),
            value=driver.value,
            z=driver.z,
            towards="dcis" if driver.contribution > 0 else "benign",
        )
        for driver in prediction.drivers[:_DRIVERS_SHOWN]
    ]
    return _Verdict(
        status="ok" if prediction.status == "ok" else "review",
        reason=prediction.reason,
        diagnosis="dcis" if prediction.diagnosis == "dcis" else "benign",
        p_dcis=prediction.probability,
        drivers=drivers,
    )


def _network_p_dcis(heatmap: Heatmap, boxes: list[Box]) -> float | None:
    rows, columns = heatmap.tissue.shape
    sums = np.zeros(len(DIAGNOSES))
    for box in boxes:
        down = _overlaps(box.y, box.height, rows, heatmap.patch_um)
        across = _overlaps(box.x, box.width, columns, heatmap.patch_um)
        sums += np.tensordot(np.outer(down, across) * heatmap.tissue, heatmap.probabilities)
    ducts = sums[_BENIGN] + sums[_DCIS]
    return float(sums[_DCIS] / ducts) if ducts else None


def _region(slide: Slide, box: Box, count: int) -> Region:
    left, top, right, bottom = map(round, _in_pixels(slide, box).tolist())
    return Region(x=left, y=top, width=right - left, height=bottom - top, nucleus_count=count)


def _picture(slide: Slide, box: Box, nuclei: Nuclei) -> bytes:
    picture = cv2.cvtColor(draw_nuclei(slide, box, MPP, nuclei), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()
