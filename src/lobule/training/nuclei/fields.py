"""The labelled fields, and what each kind of label can teach, as planes on one fine grid."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from lobule.errors import LobuleError
from lobule.geometry import Floats, Pixels

FINE_MPP = 0.25
SIDE = 1000
FOLDS = 3
CELL_TYPES = ("epithelial", "lymphocyte", "stromal")
# Their nuclei have a quarter of the usual area, so we take these fields to be scanned at 20×.
_COARSE_FIELDS = "TCGA-HE-"

Kind = Literal["outlined", "foreground", "dotted"]
KINDS: tuple[Kind, ...] = ("outlined", "foreground", "dotted")


class Plane(IntEnum):
    NUCLEUS = 0
    NUCLEUS_WEIGHT = 1
    TO_CENTRE_X = 2
    TO_CENTRE_Y = 3
    TO_CENTRE_WEIGHT = 4
    HAS_CENTRE = 5
    CENTRE_WEIGHT = 6
    CELL_TYPE = 7  # 1 + the index into CELL_TYPES; 0 where unknown


@dataclass(frozen=True)
class Field:
    image: Path
    kind: Kind
    dots: Floats  # (cells, 3): x, y and cell type

    @property
    def patient(self) -> str:
        return self.image.name[: len("TCGA-00-0000")]

    @property
    def mpp(self) -> float:
        coarse = self.kind == "dotted" or self.image.name.startswith(_COARSE_FIELDS)
        return 0.5 if coarse else 0.25

    def read_pixels(self) -> Pixels:
        return np.ascontiguousarray(_read(self.image)[..., ::-1])

    def read_mask(self) -> NDArray[np.int32]:
        suffix = ".labels.png" if self.kind == "outlined" else ".foreground.png"
        return _read(self.image.with_suffix(suffix)).astype(np.int32)


def _read(path: Path) -> NDArray[Any]:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))


def find_fields(data: Path) -> list[Field]:
    """MoNuSeg's fields in `data/nuclei` and BRCA-M2C's in `data/tcga`, outlined ones first."""
    outlined = sorted((data / "nuclei").glob("*.jpg"))
    if not outlined or not (data / "tcga/cells.csv").is_file():
        raise LobuleError(f"{data} must hold nuclei/*.jpg with their masks, and tcga/cells.csv.")
    dots = defaultdict(list)
    with (data / "tcga/cells.csv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            dots[row["image"]].append((row["x"], row["y"], CELL_TYPES.index(row["cell"])))
    fields = [Field(data / "tcga" / name, "dotted", np.array(dots[name], float)) for name in dots]
    for image in outlined:
        kind: Kind = "outlined" if image.with_suffix(".labels.png").exists() else "foreground"
        fields.append(Field(image, kind, np.empty((0, 3))))
    return sorted(fields, key=lambda field: (KINDS.index(field.kind), field.image.name))


def folds_of(fields: list[Field]) -> list[int]:
    """Patients are dealt in turn; some have fields in both data sets."""
    patients = list(dict.fromkeys(field.patient for field in fields))
    return [patients.index(field.patient) % FOLDS for field in fields]


def squares_of(field: Field) -> list[tuple[Pixels, Floats]]:
    """The field at FINE_MPP with its planes, cut or padded to squares of SIDE pixels."""
    zoom = field.mpp / FINE_MPP
    pixels = cv2.resize(field.read_pixels(), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    if field.kind == "dotted":
        planes = _planes_from_dots(field.dots, zoom, pixels.shape[:2])
    else:
        planes = _planes_from_mask(field, zoom)
    height, width = (max(1, round(side / SIDE)) * SIDE for side in pixels.shape[:2])
    padding = ((0, max(0, height - pixels.shape[0])), (0, max(0, width - pixels.shape[1])))
    padded = np.pad(pixels, (*padding, (0, 0)), constant_values=255).astype(np.uint8)
    planes = np.pad(planes, ((0, 0), *padding))
    return [
        (padded[y : y + SIDE, x : x + SIDE], planes[:, y : y + SIDE, x : x + SIDE])
        for y in range(0, height, SIDE)
        for x in range(0, width, SIDE)
    ]


def _planes_from_mask(field: Field, zoom: float) -> Floats:
    labels: NDArray[Any] = field.read_mask()
    if field.kind == "foreground":
        labels = cv2.connectedComponents((labels > 0).astype(np.uint8), connectivity=4)[1]
        single = _looks_single(labels)
    else:
        single = np.ones(labels.max() + 1, bool)
    labels = labels.repeat(int(zoom), 0).repeat(int(zoom), 1)
    rows, columns = np.indices(labels.shape)
    areas = np.bincount(labels.ravel()).clip(1)
    inside, known = labels > 0, single[labels] | (labels == 0)
    planes = np.zeros((len(Plane), *labels.shape), np.float32)
    for plane, place in ((Plane.TO_CENTRE_X, columns), (Plane.TO_CENTRE_Y, rows)):
        centres = np.bincount(labels.ravel(), place.ravel()) / areas
        planes[plane] = (centres[labels] - place) * inside
    planes[Plane.NUCLEUS] = inside
    planes[Plane.NUCLEUS_WEIGHT] = 1
    planes[Plane.TO_CENTRE_WEIGHT] = planes[Plane.HAS_CENTRE] = inside & known
    planes[Plane.CENTRE_WEIGHT] = known
    return planes


def _looks_single(blobs: NDArray[Any]) -> NDArray[np.bool_]:
    """A foreground mask merges touching nuclei, so only blobs with no waist have a known centre."""
    single = np.ones(blobs.max() + 1, bool)
    for number, box in enumerate(find_objects(blobs), 1):
        blob = (blobs[box] == number).astype(np.uint8)
        contour = cv2.findContours(blob, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0]
        hull_area = cv2.contourArea(cv2.convexHull(contour))
        # A digital outline falls short of its hull by about a fifth of a pixel all round.
        single[number] = cv2.contourArea(contour) >= 0.96 * hull_area - 0.22 * len(contour)
    return single


def _planes_from_dots(dots: Floats, zoom: float, shape: tuple[int, ...]) -> Floats:
    """A dot says that its surroundings are nucleus, and that what is far from any dot is not."""
    places = np.minimum((dots[:, :2] + 0.5) * zoom, (shape[1] - 1, shape[0] - 1)).astype(int)
    undotted = np.ones(shape, np.uint8)
    undotted[places[:, 1], places[:, 0]] = 0
    distance, cells = cv2.distanceTransformWithLabels(
        undotted, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    dot_of_cell = np.zeros(cells.max() + 1, int)
    dot_of_cell[cells[places[:, 1], places[:, 0]]] = np.arange(len(dots))
    nearest, microns = dot_of_cell[cells.astype(int)], distance * FINE_MPP
    rows, columns = np.indices(shape, np.float32, sparse=True)
    planes = np.zeros((len(Plane), *shape), np.float32)
    planes[Plane.NUCLEUS] = microns < 1
    planes[Plane.NUCLEUS_WEIGHT] = 1.0 * (microns < 1) + 0.2 * (microns > 11)
    planes[Plane.TO_CENTRE_X] = (places[:, 0] - 0.5).astype(np.float32)[nearest] - columns
    planes[Plane.TO_CENTRE_Y] = (places[:, 1] - 0.5).astype(np.float32)[nearest] - rows
    planes[Plane.TO_CENTRE_WEIGHT] = 0.4 * (microns < 2.5)
    planes[Plane.HAS_CENTRE] = planes[Plane.CENTRE_WEIGHT] = 1
    planes[Plane.CELL_TYPE] = (dots[nearest, 2] + 1) * (microns < 3)
    return planes
