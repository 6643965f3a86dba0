"""What `result.json` holds. Stored results must open in every later release."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from lobule.labels import Diagnosis
from lobule.store.formats import Format, Json, Record, SlideRecord

Probability = Annotated[float, Field(ge=0, le=1)]


class Settings(TypedDict, total=False):
    """How the slide was diagnosed."""

    optics: dict[str, Any]  # the model's
    mpp: float | None  # as the user gave it
    second_opinion: bool
    model: str | None  # its folder; None for the ready one
    version: str  # Lobule's
    fingerprint: str  # the slide's, if it could be read


class Source(Record):
    """The file that was read, and how."""

    path: str  # absolute
    width: int  # in full-resolution pixels
    height: int
    mpp_x: float
    mpp_y: float
    details: dict[str, Any]  # reader, origin of the scale, plane, colour policy, unread scenes


class Lesion(Record):
    """A connected area of one diagnosis; its box is in full-resolution pixels."""

    number: int  # 1 is the most suspicious
    diagnosis: Diagnosis
    probability: float
    area_mm2: float
    size_mm: float  # its greatest extent
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class _Display:
    """How a notebook shows a result. It is not stored, and makes no two results unequal."""

    html: Callable[[Any], str] | None = field(default=None, compare=False)


class _Result(SlideRecord):
    format_version: Literal[2] = 2
    _display: _Display = _Display()

    def show_with(self, html: Callable[[Any], str]) -> None:
        self._display = _Display(html)

    def _repr_html_(self) -> str | None:
        return self._display.html(self) if self._display.html else None


class Conclusion(_Result):
    """What a model makes of a slide's findings."""

    status: Literal["ok", "review"]
    diagnosis: Diagnosis
    p_cancer: Probability  # DCIS or invasive
    p_normal: Probability
    p_benign: Probability
    p_dcis: Probability
    p_invasive: Probability
    unread_mm2: float
    differential: list[Diagnosis]  # what the model cannot rule out, most probable first
    tissue_mm2: float
    areas_mm2: dict[Diagnosis, float]
    patch_um: float
    features: dict[str, float]  # the 72 of Mi et al.
    quality: dict[str, float]  # ink_mm2, blur_mm2, folds_mm2, damaged_mm2, unfamiliarity
    model_hash: str


class Diagnosed(Conclusion):
    """The result of a slide that was read."""

    lesions: list[Lesion]  # by number
    second_opinion: dict[str, Any] | None
    source: Source
    settings: Settings


class Undiagnosed(_Result):
    """The result of a `refused` or `failed` slide.

    It has a diagnosis's keys too, all empty, so that a script can read any result alike.
    """

    status: Literal["refused", "failed"]
    diagnosis: None = None
    p_cancer: None = None
    p_normal: None = None
    p_benign: None = None
    p_dcis: None = None
    p_invasive: None = None
    unread_mm2: None = None
    differential: list[Diagnosis] = []
    tissue_mm2: None = None
    areas_mm2: dict[Diagnosis, float] = {}
    patch_um: None = None
    features: dict[str, float] = {}
    quality: dict[str, float] = {}
    model_hash: str = ""
    lesions: list[Lesion] = []
    second_opinion: None = None
    source: None = None
    settings: Settings = {}


Result = Diagnosed | Undiagnosed
Answer = Conclusion | Undiagnosed  # enough to be scored


def p_cancer_of(p_dcis: float, p_invasive: float) -> float:
    """Their sum, which rounding must not take past 1."""
    return min(p_dcis + p_invasive, 1.0)


def _add_cancer_and_sizes(stored: Json) -> Json:
    """Version 1 has only a lesion's box, so its size is that box's longer side."""
    if stored["diagnosis"] is None:
        return stored
    source, lesions = stored["source"], []
    for number, lesion in enumerate(stored["lesions"], start=1):
        size_um = max(lesion["width"] * source["mpp_x"], lesion["height"] * source["mpp_y"])
        lesions.append(lesion | {"number": number, "size_mm": size_um / 1000})
    p_cancer = p_cancer_of(stored["p_dcis"], stored["p_invasive"])
    return stored | {"p_cancer": p_cancer, "lesions": lesions}


_RESULT: TypeAdapter[Result] = TypeAdapter(Annotated[Result, Field(discriminator="status")])
RESULT_FORMAT = Format(
    _RESULT.validate_python, "Diagnose the slide again.", migrations=[_add_cancer_and_sizes]
)
