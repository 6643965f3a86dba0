"""Scoring a table of cases."""

import re
from pathlib import Path

from lobule.cafe.cases import case_ids, read_feature_table, tell_feature_columns
from lobule.cafe.model import CafeModel, Prediction
from lobule.cafe.storage import load_cafe_model
from lobule.errors import LobuleError
from lobule.store.files import check_replaceable
from lobule.tables import write_table

_OUR_HEADER = re.compile(rb"case,status,diagnosis,p_[^,]*,reason,log_odds,drivers\s*$")
_DRIVERS_SHOWN = 5


def predict_cafe(
    table: str | Path, model: str | Path | CafeModel | None = None, out: str | Path | None = None
) -> list[Prediction]:
    """A prediction for each row of a table, scored on its own; given `out`, also as a CSV file.

    With no `model`, the ready one scores the features of `lobule nuclei`. Raises LobuleError for
    a faulty table or model, or an `out` that is not an earlier file of predictions.
    """
    if out is not None:
        _check_output(Path(out))
    if not isinstance(model, CafeModel):
        model = load_cafe_model(model)
    cases = read_feature_table(table, model.features)
    values = cases.numbers(model.features)
    tell_feature_columns(cases, model.features, {})
    predictions = [
        model.predict([case], cases.optional(row, "extractor"))[0]
        for row, case in enumerate(values)
    ]
    if out is not None:
        probability = "p_" + re.sub(r"\W+", "_", model.labels[1])
        columns = ["case", "status", "diagnosis", probability, "reason", "log_odds", "drivers"]
        write_table(out, columns, map(_row, case_ids(cases), predictions))
    return predictions


def _row(case: str, found: Prediction) -> list[object]:
    drivers = "; ".join(
        f"{driver.feature} {driver.z:+.1f} SD ({driver.contribution:+.2f})"
        for driver in found.drivers[:_DRIVERS_SHOWN]
    )
    # Rounding would tie the surest cases.
    probability, log_odds = found.probability, round(found.log_odds, 4)
    return [case, found.status, found.diagnosis, probability, found.reason, log_odds, drivers]


def _check_output(out: Path) -> None:
    if out.is_dir() or out.suffix.lower() == ".xlsx":
        raise LobuleError(f"{out} cannot hold the predictions. Name a .csv file.")
    check_replaceable(out, _holds_predictions)


def _holds_predictions(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.readline(1000)
    return not header or bool(_OUR_HEADER.search(header))
