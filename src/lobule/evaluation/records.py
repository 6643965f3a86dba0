"""What `evaluation.json` holds; docs/train.md defines each figure.

A figure has one name and one meaning, whatever the cohort's labels. Those that start with
`malignant_` judge only cancer against not; the others judge all four diagnoses.
"""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from lobule.statistics import Figure


class Counts(TypedDict):
    """Of slides or patches. Version 1 did not always record what is None here."""

    count: int
    patients: int | None  # that the cohort names
    without_patient: int | None  # of `count`
    independent_units: int  # of the intervals: those patients, and each slide without one


class AgainstRest(TypedDict):
    sensitivity: Figure
    specificity: Figure
    precision: Figure
    auc: Figure
    roc: list[list[float]]  # corners, as [1 − specificity, sensitivity]


class CalibrationBin(TypedDict):
    claimed: float
    observed: Figure


class CalibrationScores(TypedDict):
    error: Figure
    brier: Figure
    bins: list[CalibrationBin]


class Accuracies(TypedDict):
    accuracy: Figure
    balanced_accuracy: Figure
    kappa: Figure
    malignant_accuracy: Figure
    malignant_balanced_accuracy: Figure
    malignant_kappa: Figure


class Scores(Counts, Accuracies):
    """The figures that slides and patches share."""

    malignant_auc: Figure
    classes: dict[str, AgainstRest]  # each diagnosis that has a case, and `malignant`
    confusion: dict[str, dict[str, int]]  # by label, then by diagnosis
    calibration: dict[str, CalibrationScores]  # of `malignant` and of the `diagnosis` given


class SlideScores(Scores):
    statuses: dict[str, int]
    share_ok: Figure
    accuracy_among_ok: Figure
    malignant_accuracy_among_ok: Figure
    missed_cancers_ok: Figure


class PatchScores(Scores):
    outlined_but_unread: int


class GroupScores(TypedDict, total=False):
    slides: SlideScores
    patches: Scores


class PooledOverlap(TypedDict):
    outlined_mm2: float
    called_mm2: float
    found: Figure
    dice: Figure
    iou: Figure


class SlideOverlap(TypedDict):
    outlined_mm2: float
    called_mm2: float
    found: float | None
    dice: float


class ReaderScores(TypedDict):
    accuracy: Figure
    kappa: Figure
    malignant_accuracy: Figure
    malignant_kappa: Figure
    malignant_sensitivity: Figure
    malignant_specificity: Figure


class ReaderComparison(Counts):
    """On the labelled slides to which the reader gave a diagnosis.

    Version 1 did not have the last three.
    """

    reader: ReaderScores
    model: ReaderScores
    model_less_reader: Figure
    malignant_model_less_reader: Figure
    unlabelled: NotRequired[int]  # slides that the reader diagnosed, and that are left out
    undecided: NotRequired[dict[str, int]]  # answers that are no diagnosis, such as B3
    changed_after_model: NotRequired[Figure]  # of the blind answers that have a final one


class Agreement(TypedDict):
    """Of two readers on the slides that both diagnosed, labelled or not."""

    first: str
    second: str | None  # None is the model
    count: int
    agreement: Figure
    kappa: Figure
    malignant_agreement: Figure
    malignant_kappa: Figure


class ClassifierScores(TypedDict):
    """One that is not installed has only a note."""

    classifier: str
    note: str
    accuracy: NotRequired[Figure]
    balanced_accuracy: NotRequired[Figure]
    kappa: NotRequired[Figure]
    malignant_accuracy: NotRequired[Figure]
    gain_over_xgboost: NotRequired[Figure]


class Recalibration(TypedDict):
    """What `lobule calibrate` weighed up. The evaluation's `slides` are of the model it saved."""

    before: SlideScores
    refitted: SlideScores
    kept_refitted: bool


class CohortCounts(TypedDict):
    slides: int
    statuses: dict[str, int]
    scored: int
    unlabelled: int
    patient_not_named: int
    seen_in_training: dict[str, str]  # the reason, by slide
    outlines_not_compared: dict[str, str]


class ModelName(TypedDict):
    name: str
    hash: str


class Evaluation(TypedDict):
    """A whole report. It is a plain dict, equal to what its JSON holds."""

    format: Literal["lobule-evaluation"]
    format_version: Literal[2]
    lobule: str
    model: ModelName
    about: str
    cohort: CohortCounts
    slides: SlideScores | None
    patches: PatchScores | None
    overlap: dict[str, PooledOverlap]  # by lesion
    overlap_by_slide: dict[str, dict[str, SlideOverlap]]
    by: dict[str, dict[str, GroupScores]]  # by column, then by its value
    readers: dict[str, ReaderComparison]
    agreement: list[Agreement]
    classifiers: list[ClassifierScores]
    recalibration: Recalibration | None
