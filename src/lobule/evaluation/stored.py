"""Reading `evaluation.json`, of this release or an earlier one."""

from pathlib import Path

from pydantic import RootModel

from lobule.evaluation.records import Evaluation
from lobule.statistics import figure
from lobule.store.formats import Format, Json

JSON = "evaluation.json"


def read_evaluation(folder: str | Path) -> Evaluation:
    """The evaluation that is stored in a folder, in today's form.

    A figure that an earlier release did not give has a value of None. Raises LobuleError if the
    file is missing, damaged, or from a later release.
    """
    return _FORMAT.read(Path(folder) / JSON).root


def _name_each_figure_once(stored: Json) -> Json:
    """In version 1, `two_classes` turned `accuracy` and its like into malignant against not."""
    all_named = not stored["cohort"]["patient_not_named"]
    groups = [group for column in stored["by"].values() for group in column.values()]
    for part in (stored, *groups):
        for level in ("slides", "patches"):
            if scores := part.get(level):
                names = ["accuracy", "balanced_accuracy", "kappa"]
                if level == "slides":
                    names.append("accuracy_among_ok")
                _rename(scores, names, scores.pop("two_classes"))
                # Outlined slides without a label were not among those counted as unnamed.
                _count_patients(scores, all_named and level == "slides")
    agreement = []
    for name, found in stored["readers"].items():
        two_classes = found.pop("two_classes")
        pair = {"first": name, "second": None, "count": found["count"], "agreement": figure(None)}
        pair["kappa"] = found.pop("kappa_with_model")
        _rename(pair, ["agreement", "kappa"], two_classes)
        agreement.append(pair)
        _rename(found, ["model_less_reader"], two_classes)
        _count_patients(found, all_named)
        for who in ("reader", "model"):
            _rename(found[who], ["accuracy", "kappa"], two_classes)
    return stored | {"agreement": agreement, "recalibration": None}


def _rename(scores: Json, names: list[str], two_classes: bool) -> None:
    for name in names:
        if two_classes:
            scores[f"malignant_{name}"], scores[name] = scores[name], figure(None)
        scores.setdefault(f"malignant_{name}", figure(None))


def _count_patients(scores: Json, all_named: bool) -> None:
    """Version 1 counted each slide without a patient as a patient."""
    scores["independent_units"] = scores["patients"]
    scores["without_patient"] = 0 if all_named else None
    if not all_named:
        scores["patients"] = None


_FORMAT = Format(
    RootModel[Evaluation].model_validate,
    "Run `lobule evaluate` again.",
    migrations=[_name_each_figure_once],
)
