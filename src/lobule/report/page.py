"""The pathologist's report: one HTML file with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lobule.diagnosis import Examination
from lobule.diagnosis.result import Lesion
from lobule.geometry import UM2_PER_MM2, Box
from lobule.heatmap.picture import colour_attention, colour_patches, cut
from lobule.labels import CANCERS
from lobule.model import Model
from lobule.report import views
from lobule.report.evidence import evidence_patches
from lobule.report.markers import outline_path, place_markers
from lobule.report.spot import close_up, find_spot, rectangle, shape_of
from lobule.report.templating import render
from lobule.slides import Slide

MOST_LESIONS = 5
LETTERS = "ABCDEFGHIJKL"
UNOUTLINED = "?"  # marks a spot that is in no lesion


class Place(NamedTuple):
    """A rectangle on a picture, in percent of the picture's sides."""

    left: float
    top: float
    width: float
    height: float


def render_report(slide: Slide, model: Model, examination: Examination, whole: views.View) -> str:
    result, tissue, heatmap = examination.result, examination.tissue, examination.heatmap
    view = views.view_of_tissue(slide, tissue, whole)
    patches = dict(zip(LETTERS, evidence_patches(slide, model, heatmap, result), strict=False))
    fields = {letter: rectangle(patch.surroundings.box) for letter, patch in patches.items()}
    spot = find_spot(examination)
    lesions = lesions_that_matter(result.lesions, spot.lesion if spot else None)
    marked = {str(lesion.number): shape_of(lesion, examination) for lesion in lesions}
    if spot and not spot.lesion:
        marked[UNOUTLINED] = spot.shape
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
        lesions=lesions,
        lesion_markers=place_markers(marked, view.box),
        patches=patches,
        patch_markers=place_markers(fields, view.box),
        spot=spot,
        spot_label=str(spot.lesion.number) if spot and spot.lesion else UNOUTLINED,
        close_up=close_up(slide, spot) if spot else None,
        outline_path=outline_path,
        attention_key=colour_attention(np.linspace(0, 1, 32)[None]),
        jpeg=views.jpeg,
        png=views.png,
        place=_place,
        scale_bar=views.scale_bar,
    )


def lesions_that_matter(lesions: Sequence[Lesion], spot: Lesion | None) -> list[Lesion]:
    """The most suspicious, the first of each cancer, and the one that a `review` rests on."""
    first_of = {lesion.diagnosis: lesion for lesion in reversed(lesions)}
    shown = {*lesions[:MOST_LESIONS], *map(first_of.get, CANCERS), spot}
    return [lesion for lesion in lesions if lesion in shown]


def _place(box: Box, frame: Box) -> Place:
    left, top = max(box.x, frame.x), max(box.y, frame.y)
    right, bottom = min(box.right, frame.right), min(box.bottom, frame.bottom)
    return Place(
        round(100 * (left - frame.x) / frame.width, 2),
        round(100 * (top - frame.y) / frame.height, 2),
        round(100 * (right - left) / frame.width, 2),
        round(100 * (bottom - top) / frame.height, 2),
    )
