"""What `manifest.json` holds. Stored models must open in every later release."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from lobule.model.calibration import Calibration
from lobule.patches import Optics


class TrainedOn(BaseModel):
    """Hashes of the patients and slides that may never be scored as new."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    patients: list[str] = []
    slides: list[str] = []

    def joined(self, patients: list[str], slides: list[str]) -> "TrainedOn":
        return TrainedOn(
            patients=sorted({*self.patients, *patients}), slides=sorted({*self.slides, *slides})
        )


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal["lobule-model"] = "lobule-model"
    format_version: Literal[2] = 2
    name: str
    recipe: str
    encoder: str
    optics: Optics
    slide_features: tuple[str, ...]
    calibration: Calibration
    focus_log_odds: float = 0.0  # of a small focus, from which a slide needs review
    settings: dict[str, Any] = {}  # how it was trained; nothing reads them back
    trained_on: TrainedOn = TrainedOn()
    checksums: dict[str, str] = {}  # SHA-256 of each other file that the answers depend on
