"""What outlines say about a slide's patches and tissue."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.geometry import Floats
from lobule.labels import DIAGNOSES, Label
from lobule.outlines.outline import Area, Outline, OutlineError, only_area

if TYPE_CHECKING:
    from lobule.slides import Slide
    from lobule.tissue import Tissue

PATCH_LABELS: tuple[Label, ...] = (*DIAGNOSES, "malignant")
# The share of a patch that a label must cover, from Mi et al.
NORMAL_SHARE, LESION_SHARE = 0.75, 0.9
_FEW_CELLS, _FEW_POINTS = 8, 100
_LEAST_SHARE_ON_TISSUE = 0.05
_SEVERITY = {"normal": 0, "benign": 1, "malignant": 2, "dcis": 3, "invasive": 4}


def areas_by_label(outlines: Sequence[Outline]) -> dict[str, Area]:
    """One area for each label, no two overlapping.

    Where outlines overlap the smaller wins, as a focus drawn inside a larger region should;
    between equals, the more severe.
    """
    ranked = sorted(outlines, key=lambda o: (o.shape.area, -_SEVERITY.get(o.label, 0)))
    tree = shapely.STRtree([outline.shape for outline in ranked])
    parts = defaultdict(list)
    for rank, outline in enumerate(ranked):
        smaller = [ranked[other] for other in tree.query(outline.shape) if other < rank]
        winners = [other.shape for other in smaller if other.label != outline.label]
        shape = outline.shape.difference(shapely.union_all(winners)) if winners else outline.shape
        parts[outline.label].append(shape)
    return {
        label: only_area(shapely.disjoint_subset_union_all(shapes))
        for label, shapes in parts.items()
    }


def patch_shares(outlines: Sequence[Outline], slide: "Slide", patch_um: float) -> Floats:
    """(rows, columns, PATCH_LABELS): the share of each patch of the grid that a label covers.

    A patch that overhangs the image is judged by the part inside.
    """
    rows = math.ceil(slide.bounds.height / patch_um)
    columns = math.ceil(slide.bounds.width / patch_um)
    xs = np.minimum(np.arange(columns + 1) * patch_um / slide.mpp_x, slide.width)
    ys = np.minimum(np.arange(rows + 1) * patch_um / slide.mpp_y, slide.height)
    shares = np.zeros((rows, columns, len(PATCH_LABELS)))
    areas = areas_by_label(outlines)
    for index, label in enumerate(PATCH_LABELS):
        if label in areas:
            shares[..., index] = _shares(areas[label], xs, ys)
    return shares


def labels_from_shares(shares: Floats) -> NDArray[np.int8]:
    needed = [NORMAL_SHARE if label == "normal" else LESION_SHARE for label in PATCH_LABELS]
    enough = shares >= np.array(needed) - 1e-9
    return np.where(enough.any(axis=-1), enough.argmax(axis=-1), -1).astype(np.int8)


def label_patches(outlines: Sequence[Outline], slide: "Slide", patch_um: float) -> NDArray[np.int8]:
    """For each patch of the heatmap's grid, an index into PATCH_LABELS, or -1 if it has none."""
    return labels_from_shares(patch_shares(outlines, slide, patch_um))


def _shares(area: Area, xs: Floats, ys: Floats) -> Floats:
    """The share of each cell between the grid lines `xs` and `ys` that the area covers."""
    rows, columns = len(ys) - 1, len(xs) - 1
    if rows * columns > _FEW_CELLS and shapely.get_num_coordinates(area) > _FEW_POINTS:
        # Halving keeps a cell from being intersected with the whole of a long outline.
        if rows > columns:
            halves = [(xs, ys[: rows // 2 + 1]), (xs, ys[rows // 2 :])]
        else:
            halves = [(xs[: columns // 2 + 1], ys), (xs[columns // 2 :], ys)]
        parts = [_shares(_within(area, x, y), x, y) for x, y in halves]
        return np.concatenate(parts, axis=0 if rows > columns else 1)
    cells = shapely.box(xs[:-1], ys[:-1, None], xs[1:], ys[1:, None])
    shapely.prepare(area)
    shares = np.asarray(shapely.covers(area, cells), float)
    edge = shapely.intersects(area, cells) & (shares == 0) & (shapely.area(cells) > 0)
    shares[edge] = shapely.area(shapely.intersection(area, cells[edge])) / shapely.area(cells[edge])
    return shares


def _within(area: Area, xs: Floats, ys: Floats) -> Area:
    return only_area(area & shapely.box(xs[0], ys[0], xs[-1], ys[-1]))


def check_on_tissue(outlines: Sequence[Outline], slide: "Slide", tissue: "Tissue") -> None:
    """Raise OutlineError if the outlines lie on glass, as those drawn at another scale do."""
    anything = np.logical_or.reduce([tissue.mask, *tissue.artefacts.values()])
    to_mask = np.array([slide.mpp_x, slide.mpp_y]) / tissue.mpp
    shares = np.array([_share_on(anything, outline.shape, to_mask) for outline in outlines])
    sizes = [outline.shape.area for outline in outlines]
    if outlines and (
        np.average(shares, weights=sizes) < _LEAST_SHARE_ON_TISSUE or np.mean(shares == 0) > 0.5
    ):
        raise OutlineError(
            f"The outlines of {slide.path.name} miss the tissue. They were drawn at another "
            "scale or on another slide; give them in full-resolution pixels."
        )


def _share_on(mask: NDArray[np.bool_], shape: Area, to_mask: Floats) -> float:
    """Estimated on a lattice of points inside the shape."""
    left, top, right, bottom = shape.bounds
    x, y = np.meshgrid(np.linspace(left, right, 48), np.linspace(top, bottom, 48))
    inside = shapely.contains_xy(shape, x, y)
    points = np.vstack([np.c_[x[inside], y[inside]], shape.representative_point().coords])
    columns, rows = np.clip(points * to_mask, 0, np.array(mask.shape[::-1]) - 1).astype(int).T
    return float(mask[rows, columns].mean())
