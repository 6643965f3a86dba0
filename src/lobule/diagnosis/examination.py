"""The whole diagnosis of one slide."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely

from lobule.diagnosis.conclusion import conclude
from lobule.diagnosis.findings import gather_findings
from lobule.diagnosis.result import Lesion, Result, Source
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
    result: Result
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
) -> Examination:
    """Raises SlideError if the slide cannot be read, and RefusalError if it is not H&E tissue."""
    progress("Finding the tissue", 0, 1)
    tissue = find_tissue(slide)
    progress("Finding the tissue", 1, 1)
    reading = read_patches(slide, tissue, model.network, progress)
    result = conclude(slide_id, gather_findings(slide, tissue, reading), model)

    areas = find_lesions(reading.heatmap)
    outlines = [_outline(area, slide) for area in areas]
    located = {
        "lesions": list(map(_lesion, areas, outlines)),
        "source": _source(slide),
        "settings": {"optics": asdict(model.network.optics)},
    }
    examination = Examination(
        result.model_copy(update=located), _marked(tissue, reading), reading.heatmap, outlines
    )
    if second_opinion and result.diagnosis in ("benign", "dcis"):
        progress("Measuring nuclei", 0, 1)
        examination = _with_second_opinion(examination, slide, model.network.threads)
        progress("Measuring nuclei", 1, 1)
    return examination


def _with_second_opinion(examination: Examination, slide: Slide, threads: int) -> Examination:
    from lobule.diagnosis.second_opinion import ask_cafe

    result = examination.result
    opinion = ask_cafe(slide, examination.tissue, examination.heatmap, threads)
    changes: dict[str, object] = {"second_opinion": opinion.summary.model_dump(mode="json")}
    if result.diagnosis and (objection := opinion.summary.disagreement(result.diagnosis)):
        changes |= {"status": "review", "reason": f"{objection} {result.reason}".strip()}
    return replace(examination, result=result.model_copy(update=changes), second_opinion=opinion)


def _outline(area: Area, slide: Slide) -> Outline:
    scale, size = np.array([slide.mpp_x, slide.mpp_y]), (slide.width, slide.height)
    shape = shapely.transform(area.shape, lambda points: points / scale)
    return Outline(area.diagnosis, shapely.clip_by_rect(shape, 0, 0, *size))


def _lesion(area: Area, outline: Outline) -> Lesion:
    left, top, right, bottom = map(round, outline.shape.bounds)
    return Lesion(
        diagnosis=area.diagnosis,
        probability=area.probability,
        area_mm2=area.area_mm2,
        x=left,
        y=top,
        width=right - left,
        height=bottom - top,
    )


def _source(slide: Slide) -> Source:
    return Source(
        path=str(slide.path.absolute()),
        width=slide.width,
        height=slide.height,
        mpp_x=slide.mpp_x,
        mpp_y=slide.mpp_y,
        details=slide.details,
    )


def _marked(tissue: Tissue, reading: Reading) -> Tissue:
    """The tissue, with the blur and damage that only reading it revealed."""
    mask, artefacts = tissue.mask, dict(tissue.artefacts)
    for cause, lost in reading.left_out.items():
        if lost.any():
            patches = [
                np.minimum((np.arange(size) + 0.5) * tissue.mpp // reading.heatmap.patch_um, last)
                for size, last in zip(mask.shape, np.array(lost.shape) - 1, strict=True)
            ]
            spoilt = mask & (lost > 0)[np.ix_(*(index.astype(int) for index in patches))]
            mask, artefacts[cause] = mask & ~spoilt, artefacts[cause] | spoilt
    return replace(tissue, mask=mask, artefacts=artefacts)
