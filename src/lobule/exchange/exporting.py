"""From an output folder to DICOM files, and on to an archive."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lobule.diagnosis.result import Diagnosed
from lobule.errors import LobuleError, OutputError
from lobule.report import read_result, result_folders
from lobule.store.files import writing

if TYPE_CHECKING:
    from pydicom import Dataset

    from lobule.exchange.archive import Archive


@dataclass(frozen=True)
class Exported:
    """What `export` did with one slide.

    `status` is `exported`; `skipped`, for a slide with no diagnosis; or `failed`, if its objects
    could not be made or the archive did not store them all. `reason` says why. `files` are those
    written, and `unsent` gives the cause for each of them that the archive did not store.
    """

    slide: str
    status: Literal["exported", "skipped", "failed"]
    reason: str = ""
    files: tuple[Path, ...] = ()
    unsent: dict[Path, str] = field(default_factory=dict)


def export(out: str | Path, dicom: str | Path, *, send: str | None = None) -> list[Exported]:
    """Write the results in `out` as DICOM objects under `dicom`, as `lobule export` does.

    `send` is the address of a DICOMweb service that is to store them too. Returns an `Exported`
    for each slide; one that fails does not stop the others. Raises LobuleError if the `dicom`
    extra is missing, `out` holds no result, the address is unusable or `dicom` cannot be written.
    """
    return list(stream_exports(out, dicom, send=send))


def stream_exports(
    out: str | Path, dicom: str | Path, *, send: str | None = None
) -> Iterator[Exported]:
    """As `export`, but yield each slide as it is done."""
    if not (find_spec("highdicom") and find_spec("dicomweb_client")):
        raise LobuleError(
            "Exporting needs the dicom extra. In Lobule's folder, run: pip install '.[dicom]'"
        )
    from lobule.exchange.archive import Archive

    archive = None if send is None else Archive(send)
    folders = result_folders(out)
    if not folders:
        raise LobuleError(f"{out} holds no results. Give the output folder of `lobule diagnose`.")
    for folder in folders:
        try:
            yield _export_slide(folder, Path(dicom, folder.name), archive)
        except OutputError:
            raise
        except (LobuleError, OSError) as error:
            yield Exported(folder.name, "failed", str(error))


def _export_slide(folder: Path, destination: Path, archive: "Archive | None") -> Exported:
    from lobule.exchange.objects import write_objects

    result = read_result(folder)
    objects = _objects_of(folder, result) if isinstance(result, Diagnosed) else {}
    with writing(destination):
        files = write_objects(destination, objects)
    if not files:
        return Exported(result.slide, "skipped", f"It has no diagnosis. {result.reason}")

    unsent = {}
    for path, dataset in files.items():
        if archive and (cause := archive.store(dataset)):
            unsent[path] = cause
    if unsent:
        reason = f"The archive did not store {len(unsent)} of {len(files)} objects."
        return Exported(result.slide, "failed", reason, tuple(files), unsent)
    return Exported(result.slide, "exported", files=tuple(files))


def _objects_of(folder: Path, result: Diagnosed) -> dict[str, "Dataset"]:
    from lobule.exchange.findings import read_findings
    from lobule.exchange.objects import build_objects

    # The libraries warn of small faults in the slide's header, which is not ours to mend.
    with warnings.catch_warnings(action="ignore"):
        try:
            return build_objects(read_findings(folder, result))
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            cause = str(error).rstrip(".")
            raise LobuleError(
                f"The slide's DICOM header is not valid ({cause}). Export or convert it again."
            ) from error
