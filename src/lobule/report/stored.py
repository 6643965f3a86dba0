"""The files of a slide's folder that programs read: the result and the heatmap."""

from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from lobule.cohorts import folder_name
from lobule.diagnosis.result import RESULT_FORMAT, Result, Source
from lobule.errors import LobuleError
from lobule.heatmap.grid import Heatmap
from lobule.labels import DIAGNOSES
from lobule.report.notebook import with_picture
from lobule.store.formats import check_version
from lobule.tables import write_table

HEATMAP_VERSION = 1
RESULT = "result.json"
HEATMAP = "heatmap.npz"
PROBABILITY_COLUMNS = tuple(f"p_{diagnosis}" for diagnosis in DIAGNOSES)


def result_folder(out: str | Path, slide_id: str) -> Path:
    """Where a slide's files are: under its id, unless the output folder needs that name."""
    return Path(out) / folder_name(slide_id)


def result_folders(out: str | Path) -> list[Path]:
    """The folder of every slide that has a result, sorted by name."""
    return sorted(file.parent for file in Path(out).glob(f"*/{RESULT}"))


def write_result(folder: Path, result: Result) -> None:
    RESULT_FORMAT.write(folder / RESULT, result)


def read_result(folder: str | Path) -> Result:
    """The result in a slide's folder. Raises LobuleError if it is missing or damaged."""
    return with_picture(RESULT_FORMAT.read(Path(folder) / RESULT), Path(folder))


def write_heatmap(folder: Path, heatmap: Heatmap) -> None:
    np.savez_compressed(
        folder / HEATMAP,
        format_version=HEATMAP_VERSION,
        patch_um=heatmap.patch_um,
        probabilities=heatmap.probabilities,
        tissue=heatmap.tissue,
    )


def read_heatmap(folder: str | Path) -> Heatmap:
    """The heatmap in a slide's folder. Raises LobuleError if it is missing or damaged."""
    path = Path(folder) / HEATMAP
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            check_version(path, int(stored["format_version"]), HEATMAP_VERSION)
            return Heatmap(float(stored["patch_um"]), stored["probabilities"], stored["tissue"])
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        RuntimeError,
        BadZipFile,
        ZlibError,
    ) as error:
        raise LobuleError(f"{path} is missing or damaged. {RESULT_FORMAT.remedy}") from error


def write_patches(path: Path, heatmap: Heatmap, source: Source) -> None:
    rows = (
        [*box, *(round(p, 6) for p in probabilities)]
        for box, probabilities in patches_of(heatmap, source)
    )
    write_table(path, ["x", "y", "width", "height", *PROBABILITY_COLUMNS], rows)


def patches_of(
    heatmap: Heatmap, source: Source
) -> Iterator[tuple[tuple[int, int, int, int], list[float]]]:
    """The box in pixels and the probabilities of each patch that was read.

    Neighbours share an edge, and none leaves the image.
    """
    rows, columns = heatmap.tissue.shape
    xs = _edges(columns, heatmap.patch_um / source.mpp_x, source.width)
    ys = _edges(rows, heatmap.patch_um / source.mpp_y, source.height)
    for row, column in np.argwhere(heatmap.read).tolist():
        width, height = xs[column + 1] - xs[column], ys[row + 1] - ys[row]
        if width and height:
            yield (xs[column], ys[row], width, height), heatmap.probabilities[row, column].tolist()


def _edges(count: int, step: float, limit: int) -> list[int]:
    return [min(round(index * step), limit) for index in range(count + 1)]
