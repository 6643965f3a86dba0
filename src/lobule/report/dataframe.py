"""Many results as one table."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.diagnosis.result import Result
from lobule.errors import LobuleError
from lobule.labels import DIAGNOSES
from lobule.report.stored import PROBABILITY_COLUMNS, read_result, result_folders

if TYPE_CHECKING:
    import pandas

NUMBERS = ("p_cancer", *PROBABILITY_COLUMNS, "tissue_mm2", "unread_mm2")
AREAS = {f"{diagnosis}_mm2": diagnosis for diagnosis in DIAGNOSES}
COLUMNS = ("slide", "status", "diagnosis", *NUMBERS, *AREAS, "reason")


def to_dataframe(results: Iterable[Result] | str | Path) -> "pandas.DataFrame":
    """Return a pandas table of results, or of those in an output folder: a row a slide.

    It has the status, diagnosis, probabilities, areas and reason; a slide with no diagnosis has
    NaN for its numbers. Raises LobuleError if pandas is not installed, or if the folder holds no
    result or a damaged one.
    """
    try:
        import pandas
    except ImportError:
        raise LobuleError("A table of results needs pandas. Run: pip install pandas") from None
    if isinstance(results, str | Path):
        folders = result_folders(results)
        if not folders:
            raise LobuleError(f"{results} holds no results of `lobule diagnose`.")
        results = map(read_result, folders)
    rows = []
    for result in results:
        areas = {column: result.areas_mm2.get(diagnosis) for column, diagnosis in AREAS.items()}
        rows.append(dict(result) | areas)
    table = pandas.DataFrame(rows, columns=list(COLUMNS))
    return table.astype(dict.fromkeys([*NUMBERS, *AREAS], float))
