"""The four diagnoses, in order of severity, and the statuses that qualify them."""

from typing import Literal

Diagnosis = Literal["normal", "benign", "dcis", "invasive"]
Label = Literal["normal", "benign", "dcis", "invasive", "malignant"]
Status = Literal["ok", "review", "refused", "failed"]

DIAGNOSES: tuple[Diagnosis, ...] = ("normal", "benign", "dcis", "invasive")
CANCERS: tuple[Diagnosis, ...] = ("dcis", "invasive")
TITLES = {
    "normal": "Normal tissue",
    "benign": "Benign lesion",
    "dcis": "DCIS",
    "invasive": "Invasive carcinoma",
    "malignant": "Malignant",
}
# The colours of Mi et al.; normal tissue keeps its own.
COLOURS = {"benign": (0, 255, 255), "dcis": (255, 255, 0), "invasive": (255, 0, 0)}


def diagnoses_meant_by(label: Label) -> tuple[Diagnosis, ...]:
    """The diagnoses that agree with a label; `malignant` is a partial label."""
    return CANCERS if label == "malignant" else (label,)
