"""A slide's `nuclei.json`, and the table of features that is derived from those of a folder."""

import re
from contextlib import suppress
from typing import Any, Literal

from lobule.errors import LobuleError
from lobule.nuclei.features import FEATURES
from lobule.nuclei.network import extractor
from lobule.outlines import Vocabulary
from lobule.store.formats import Format, SlideRecord
from lobule.store.listings import Listing, Rows
from lobule.store.output import OutputFolder
from lobule.store.receipts import Cells
from lobule.store.summary import FACTS, travelling

COMMAND, RECORD, FEATURE_TABLE = "nuclei", "nuclei.json", "features.csv"
# CAFE would take a column of such a name for the slide's id, or for a feature.
_MISLEADING = re.compile("case|mean|sd", re.IGNORECASE)


class Measurement(SlideRecord):
    """One slide's `nuclei.json`. `review` has features, but its scale or stain is in doubt."""

    format_version: Literal[1] = 1
    extractor: str
    cohort: dict[str, str | int | None] = {}  # the slide's label, patient, site and fold
    made_from: dict[str, Any] = {}  # the slide's fingerprint and scale
    nuclei: int | None = None  # those that count in the features
    left_out: dict[str, int] = {}  # further nuclei, by cause: cut by the edge, or in an artefact
    undefined: dict[str, int] = {}  # for each measure, the nuclei too small or too flat for it
    features: dict[str, float] = {}


MEASUREMENT_FORMAT = Format(Measurement.model_validate, "Measure the slide again.")


def list_features(output: OutputFolder) -> None:
    """Write features.csv: a row for each slide that today's extractor has measured."""
    fixed = (*FEATURES, "extractor")
    columns = {column for cells in output.cohort.values() for column in cells}
    carried = travelling(output.cohort, [*fixed, *filter(_MISLEADING.match, columns)])
    labels, rows = Vocabulary(), Rows()
    for name in dict.fromkeys([*output.cohort, *output.receipts]):
        measured = _measurement_in(output, name)
        if measured and measured.features and measured.extractor == extractor():
            cells: Cells = {**measured.features, **measured.cohort, **carried.get(name, {})}
            label = labels.label(str(cells.get("label"))) or cells.get("label")
            rows[name] = cells | {"label": label, "extractor": measured.extractor}
    header = ("slide", *FEATURES, *FACTS, "extractor")
    Listing(output.path / FEATURE_TABLE, header=header).write(rows, fixed)


def _measurement_in(output: OutputFolder, slide_id: str) -> Measurement | None:
    if COMMAND in output.receipts.get(slide_id, {}):
        with suppress(LobuleError):
            return MEASUREMENT_FORMAT.read(output.folder_of(slide_id) / RECORD)
    return None
