"""The pathologist's report: one HTML file with no script and nothing to fetch."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lobule.diagnosis import Examination
from lobule.geometry import UM2_PER_MM2, Box
from lobule.heatmap.picture import colour_attention, colour_patches, cut
from lobule.model import Model
from lobule.outlines import Outline
from lobule.report import views
from lobule.report.evidence import evidence_patches
from lobule.report.templating import render
from lobule.slides import Slide

MOST_LESIONS = 8


class Place(NamedTuple):
    """A rectangle on a picture, in percent of the picture's sides."""

    left: float
    top: float
    width: float
    height: float


def render_report(slide: Slide, model: Model, examination: Examination, whole: views.View) -> str:
    result, tissue, heatmap = examination.result, examination.tissue, examination.heatmap
    view = views.view_of_tissue(slide, tissue, whole)
    patches = evidence_patches(slide, model, heatmap, result)
    left_out_mm2 = {
        views.LEFT_OUT[kind]: mask.sum() * tissue.mpp**2 / UM2_PER_MM2
        for kind, mask in tissue.artefacts.items()
        if mask.any()
    }
    colours = cut(colour_patches(heatmap), heatmap.patch_um, view.box, view.pixels.shape)
    return render(
        "report.html",
        result=result,
        opinion=examination.second_opinion,
        file_name=Path(slide.path).name,
        model_name=model.manifest.name,
        view=view,
        colours=colours,
        hatching=views.hatch_left_out(view, tissue) if left_out_mm2 else None,
        left_out_mm2=left_out_mm2,
        lesion_marks=[
            _place(_point_inside(outline, slide), view.box)
            for outline in examination.outlines[:MOST_LESIONS]
        ],
        patches=patches,
        attention_key=colour_attention(np.linspace(0, 1, 32)[None]),
        jpeg=views.jpeg,
        png=views.png,
        place=_place,
        scale_bar=views.scale_bar,
    )


def _point_inside(outline: Outline, slide: Slide) -> Box:
    point = outline.shape.representative_point()
    return Box(point.x * slide.mpp_x, point.y * slide.mpp_y, 0, 0)


def _place(box: Box, frame: Box) -> Place:
    left, top = max(box.x, frame.x), max(box.y, frame.y)
    right, bottom = min(box.right, frame.right), min(box.bottom, frame.bottom)
    return Place(
        round(100 * (left - frame.x) / frame.width, 2),
        round(100 * (top - frame.y) / frame.height, 2),
        round(100 * (right - left) / frame.width, 2),
        round(100 * (bottom - top) / frame.height, 2),
    )
