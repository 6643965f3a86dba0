"""What `result.json` holds. Stored results must open in every later release."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from lobule.labels import Diagnosis, Status


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(_Stored):
    """The file that was read, and how."""

    path: str  # absolute
    width: int  # in full-resolution pixels
    height: int
    mpp_x: float
    mpp_y: float
    details: dict[str, Any]  # reader, origin of the scale, plane, colour policy, unread scenes


class Lesion(_Stored):
    """A connected area of one diagnosis; its box is in full-resolution pixels."""

    diagnosis: Diagnosis
    probability: float
    area_mm2: float
    x: int
    y: int
    width: int
    height: int


class Result(_Stored):
    """One slide's answer. A `refused` or `failed` slide has a reason and no diagnosis."""

    format_version: Literal[1] = 1
    slide: str
    status: Status
    diagnosis: Diagnosis | None = None
    p_normal: float | None = None
    p_benign: float | None = None
    p_dcis: float | None = None
    p_invasive: float | None = None
    unread_mm2: float | None = None
    reason: str = ""
    differential: list[Diagnosis] = []  # what the model cannot rule out, most probable first
    tissue_mm2: float | None = None
    areas_mm2: dict[Diagnosis, float] = {}
    lesions: list[Lesion] = []  # most suspicious first
    patch_um: float | None = None
    features: dict[str, float] = {}  # the 72 of Mi et al.
    quality: dict[str, float] = {}  # ink_mm2, blur_mm2, folds_mm2, damaged_mm2, unfamiliarity
    second_opinion: dict[str, Any] | None = None
    source: Source | None = None
    model_hash: str = ""
    settings: dict[str, Any] = {}
