"""The little of a slide's result that a list of cases needs, read quickly."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from lobule.diagnosis.result import RESULT_FORMAT, Probability, Result, p_cancer_of
from lobule.diagnosis.unread import could_hide_cancer
from lobule.labels import Diagnosis, Status
from lobule.report.stored import RESULT, read_result


class Summary(NamedTuple):
    """One slide's answer. `damaged` is the status of a result that cannot be read."""

    id: str
    status: Status | Literal["damaged"]
    reason: str
    diagnosis: Diagnosis | None = None
    p_cancer: float = 0
    p_invasive: float = 0
    partly_unread: bool = False
    fingerprint: str = ""
    path: str | None = None
    mpp: float | None = None  # to open it at; None if the user gave no scale


class _Part(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class _Settings(_Part):
    fingerprint: str = ""
    mpp: float | None = None


class _Source(_Part):
    path: str
    mpp_x: float
    details: dict[str, Any]


class _Wanted(_Part):
    """Keys that every format has had. Building the whole result takes several times as long."""

    format_version: int
    slide: str
    status: Status
    reason: str
    diagnosis: Diagnosis | None
    p_dcis: Probability | None
    p_invasive: Probability | None
    unread_mm2: float | None
    tissue_mm2: float | None
    quality: dict[str, float]
    source: _Source | None
    settings: _Settings


def summarise(result: Result) -> Summary:
    return _summary(_Wanted.model_validate(result))


def read_summary(folder: str) -> Summary:
    """The summary of the result in a slide's folder. Fails as `read_result` does."""
    try:
        with open(f"{folder}/{RESULT}", "rb") as file:  # noqa: PTH123  (a Path costs as much again)
            wanted = _Wanted.model_validate_json(file.read())
        if wanted.format_version <= RESULT_FORMAT.version:
            return _summary(wanted)
    except (OSError, ValidationError):
        pass
    return summarise(read_result(Path(folder)))  # which says what is wrong


def _summary(result: _Wanted) -> Summary:
    source, p_invasive = result.source, result.p_invasive or 0
    unread = could_hide_cancer(
        result.unread_mm2 or 0, result.tissue_mm2 or 0, result.quality.get("damaged_mm2", 0)
    )
    return Summary(
        id=result.slide,
        status=result.status,
        reason=result.reason,
        diagnosis=result.diagnosis,
        p_cancer=p_cancer_of(result.p_dcis or 0, p_invasive),
        p_invasive=p_invasive,
        partly_unread=unread or bool(source and source.details.get("unread_scenes")),
        fingerprint=result.settings.fingerprint,
        path=source.path if source else None,
        mpp=source.mpp_x if source and result.settings.mpp else result.settings.mpp,
    )
