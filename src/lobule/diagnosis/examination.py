"""The whole diagnosis of one slide."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely
from pydantic_core import to_jsonable_python

from lobule.diagnosis.conclusion import conclude
from lobule.diagnosis.findings import gather_findings
from lobule.diagnosis.result import Conclusion, Diagnosed, Lesion, Settings, Source
from lobule.geometry import Mask
from lobule.heatmap import Heatmap
from lobule.heatmap.lesions import Area, find_lesions
from lobule.model import Model
from lobule.outlines import Outline
from lobule.patches import Reading, read_patches
from lobule.progress import Progress, silent
from lobule.slides import Slide
from lobule.tissue import Tissue, find_tissue

if TYPE_CHECKING:
    from lobule.diagnosis.second_opinion import SecondOpinion


@dataclass(frozen=True)
class Examination:
    result: Diagnosed
    tissue: Tissue
    heatmap: Heatmap
    outlines: list[Outline]  # one for each of the result's lesions
    second_opinion: "SecondOpinion | None" = None


def examine(
    slide: Slide,
    slide_id: str,
    model: Model,
    progress: Progress = silent,
    second_opinion: bool = True,
    settings: Settings | None = None,
) -> Examination:
    """Diagnose an open slide; `settings` are only recorded in the result.

    Raises SlideError if the slide cannot be read, and RefusalError if it is not H&E tissue.
    """
    progress("Finding the tissue", 0, 1)
    tissue = find_tissue(slide)
    progress("Finding the tissue", 1, 1)
    reading = read_patches(slide, tissue, model.network, progress)
    conclusion = conclude(slide_id, gather_findings(slide, tissue, reading), model)
    tissue = _less_what_went_unread(tissue, reading)

    opinion = None
    if second_opinion and conclusion.diagnosis in ("benign", "dcis"):
        from lobule.diagnosis.second_opinion import ask_cafe

        progress("Measuring nuclei", 0, 1)
        opinion = ask_cafe(slide, tissue, reading.heatmap, model.network.threads)
        progress("Measuring nuclei", 1, 1)
        conclusion = _heeding(opinion, conclusion)

    outlines, lesions = [], []
    for number, area in enumerate(find_lesions(reading.heatmap), start=1):
        outlines.append(_outline(area, slide))
        lesions.append(_lesion(number, area, outlines[-1], slide))
    result = Diagnosed(
        **dict(conclusion),
        lesions=lesions,
        second_opinion=opinion.summary.model_dump(mode="json") if opinion else None,
        source=_source(slide),
        settings=Settings(optics=asdict(model.network.optics)) | (settings or Settings()),
    )
    return Examination(result, tissue, reading.heatmap, outlines, opinion)


def _heeding(opinion: "SecondOpinion", conclusion: Conclusion) -> Conclusion:
    objection = opinion.summary.disagreement(conclusion.diagnosis)
    if not objection:
        return conclusion
    unchanged = conclusion.model_dump(exclude={"status", "reason"})
    reason = f"{objection} {conclusion.reason}".strip()
    return Conclusion(**unchanged, status="review", reason=reason)


def _outline(area: Area, slide: Slide) -> Outline:
    scale, size = np.array([slide.mpp_x, slide.mpp_y]), (slide.width, slide.height)
    shape = shapely.transform(area.shape, lambda points: points / scale)
    return Outline(area.diagnosis, shapely.clip_by_rect(shape, 0, 0, *size))


def _lesion(number: int, area: Area, outline: Outline, slide: Slide) -> Lesion:
    left, top, right, bottom = map(round, outline.shape.bounds)
    return Lesion(
        number=number,
        diagnosis=area.diagnosis,
        probability=area.probability,
        area_mm2=area.area_mm2,
        size_mm=_greatest_extent_um(outline, slide) / 1000,
        x=left,
        y=top,
        width=right - left,
        height=bottom - top,
    )


def _greatest_extent_um(outline: Outline, slide: Slide) -> float:
    """The distance between the two points of the outline that lie furthest apart."""
    corners = shapely.get_coordinates(outline.shape.convex_hull) * (slide.mpp_x, slide.mpp_y)
    return float(np.linalg.norm(corners[:, None] - corners, axis=-1).max())


def _source(slide: Slide) -> Source:
    return Source(
        path=str(slide.path.absolute()),
        width=slide.width,
        height=slide.height,
        mpp_x=slide.mpp_x,
        mpp_y=slide.mpp_y,
        details=to_jsonable_python(slide.details),
    )


def _less_what_went_unread(tissue: Tissue, reading: Reading) -> Tissue:
    """The tissue, with the blur and damage that only reading it revealed."""
    mask, artefacts = tissue.mask, dict(tissue.artefacts)
    for cause, lost in reading.left_out.items():
        if lost.any():
            spoilt = mask & _on_pixels(lost > 0, reading.heatmap.patch_um, tissue)
            mask = mask & ~spoilt
            artefacts[cause] = artefacts[cause] | spoilt
    return replace(tissue, mask=mask, artefacts=artefacts)


def _on_pixels(patches: Mask, patch_um: float, tissue: Tissue) -> Mask:
    """For each pixel of the tissue's mask, the value of the patch that holds its centre."""
    for axis, size in enumerate(tissue.mask.shape):
        centres_um = (np.arange(size) + 0.5) * tissue.mpp
        patches = patches.take((centres_um // patch_um).astype(int), axis, mode="clip")
    return patches
