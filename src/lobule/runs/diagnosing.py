"""`lobule diagnose`: what it does with a slide, and the functions that run it."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from lobule.cohorts import CohortRow, gather_rows
from lobule.diagnosis.result import RESULT_FORMAT, Diagnosed, Result, Settings, Undiagnosed
from lobule.errors import LobuleError, SetupError
from lobule.model import Model, load_model
from lobule.model.folder import READY, read_hash
from lobule.progress import Progress, silent
from lobule.report.first_windows import keeping_first_windows
from lobule.report.notebook import picture_of, with_picture
from lobule.report.outputs import write_outputs, write_undiagnosed
from lobule.report.stored import RESULT, result_folder
from lobule.runner.command import Job, SlideCommand
from lobule.runner.commands import run_command, run_without_output, stream_command
from lobule.runner.pool import Fault, RunOptions, worker_threads
from lobule.runs.images import InMemory, save_image
from lobule.store.files import writing
from lobule.store.formats import Json, printable, revised
from lobule.store.receipts import DIAGNOSE, SUMMARY_COLUMNS, Cells

_VERSION = version("lobule")  # looking it up takes milliseconds


@dataclass(frozen=True)
class Diagnose(SlideCommand[Result]):
    model: Path | None  # absolute; None for the ready one
    model_hash: str
    second_opinion: bool
    writes_files: bool = True
    names_file: bool = True  # not if it is a temporary copy

    name = DIAGNOSE
    activity = "Diagnosing slides"
    record_file = RESULT
    format = RESULT_FORMAT

    @classmethod
    def of(
        cls, model: str | Path | None, second_opinion: bool, writes_files: bool = True
    ) -> "Diagnose":
        folder = None if model is None else Path(model).absolute()
        return cls(folder, read_hash(folder or READY), second_opinion, writes_files)

    def settings(self, row: CohortRow) -> Json:
        return {"model": self.model_hash, "second_opinion": self.second_opinion}

    def prepare(self) -> Model:
        return loaded_model(self.model, self.model_hash)

    def process(self, job: Job) -> Result:
        from lobule.diagnosis import examine

        model = keeping_first_windows(self.prepare())
        noted = self._noted(job.row, job.fingerprint)
        with job.row.open() as slide:
            found = examine(slide, job.row.id, model, job.progress, self.second_opinion, noted)
            if self.writes_files:
                job.progress("Writing the report", 0, 1)
                with writing(job.folder):
                    write_outputs(job.folder, slide, model, found)
                job.progress("Writing the report", 1, 1)
                return found.result
            result = found.result
            if not self.names_file:
                result = revised(result, source=revised(result.source, path=""))
            return with_picture(result, picture_of(slide, found))

    def unprocessed(self, job: Job, fault: Fault, has_earlier: bool) -> Result:
        result = Undiagnosed(
            slide=job.row.id,
            status=fault.status,
            reason=fault.reason,
            model_hash=self.model_hash if fault.status == "refused" else "",
            settings=self._noted(job.row, job.fingerprint),
        )
        if self.writes_files:
            write_undiagnosed(job.folder, result, has_earlier)
        return with_picture(result, None)

    def refreshed(self, record: Result, row: CohortRow) -> Result:
        """The slide or the model may have moved."""
        fields = record.model_dump()
        fields["settings"] |= self._noted(row, "")
        if isinstance(record, Diagnosed):
            fields["source"]["path"] = str(row.slide)
        return self.format.parse(fields)

    def scale(self, record: Result) -> float | None:
        return record.source.mpp_x if record.source else None

    def summary(self, record: Result) -> Cells:
        cells = dict(record) | {"model": record.model_hash[:12]}
        return {column: cells[column] for column in SUMMARY_COLUMNS}

    def _noted(self, row: CohortRow, fingerprint: str) -> Settings:
        noted = Settings(
            mpp=row.mpp,
            second_opinion=self.second_opinion,
            model=printable(str(self.model)) if self.model else None,
            version=_VERSION,
        )
        if fingerprint:
            noted["fingerprint"] = fingerprint
        return noted


@lru_cache(1)
def loaded_model(folder: Path | None, expected_hash: str) -> Model:
    """Loaded once in each worker. Raises SetupError if it is not the model that was expected."""
    model = load_model(folder, worker_threads())
    if model.hash != expected_hash:
        raise SetupError(f"The model in {folder or READY} changed during the run. Run it again.")
    return model


class DiagnosisOptions(RunOptions, total=False):
    """The keywords that `stream_diagnoses` explains."""

    model: str | Path | None
    second_opinion: bool


def diagnose(
    path: str | Path | InMemory,
    out: str | Path | None = None,
    *,
    mpp: float | None = None,
    model: str | Path | None = None,
    second_opinion: bool = True,
    progress: Progress = silent,
) -> Result:
    """Diagnose one slide in this process, and return its result; with `out`, write its files too.

    In place of a path it takes a Pillow image, or an RGB array of bytes or of floats from 0 to 1,
    with `mpp`. That is saved as a PNG in `out`, or else in a temporary folder while it is read.
    A bad slide gets the status `failed` or `refused`. Raises LobuleError only for a bad argument,
    model or output folder.
    """
    command = Diagnose.of(model, second_opinion, writes_files=out is not None)
    if isinstance(path, str | PathLike):
        return _diagnose_file(command, path, out, mpp, progress)
    if mpp is None:
        raise LobuleError("An image in memory has no scale. Give mpp, its microns per pixel.")
    if out is not None:
        return _diagnose_file(command, save_image(path, Path(out)), out, mpp, progress)
    with TemporaryDirectory() as folder:
        copy = save_image(path, Path(folder))
        return _diagnose_file(replace(command, names_file=False), copy, None, mpp, progress)


def _diagnose_file(
    command: Diagnose,
    path: str | Path,
    out: str | Path | None,
    mpp: float | None,
    progress: Progress,
) -> Result:
    rows = gather_rows([path], mpp, out)
    if len(rows) != 1:
        raise LobuleError(f"{path} holds {len(rows)} slides. Use lobule.diagnose_all for it.")
    if out is None:
        return run_without_output(command, rows[0], progress)
    [result] = run_command(command, rows, out, workers=0, progress=progress)
    return with_picture(result, result_folder(out, result.slide))


def diagnose_all(
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    mpp: float | None = None,
    **options: Unpack[DiagnosisOptions],
) -> list[Result]:
    """Diagnose slides, folders and cohort tables into `out`, as `lobule diagnose` does.

    Returns a result for each slide, in order. It takes the options of `stream_diagnoses`, and
    fails as that does.
    """
    return diagnose_rows(gather_rows(inputs, mpp, out), out, **options)


def diagnose_rows(
    rows: Sequence[CohortRow],
    out: str | Path,
    *,
    model: str | Path | None = None,
    second_opinion: bool = True,
    **options: Unpack[RunOptions],
) -> list[Result]:
    """The result of each of a cohort's rows, in their order. Fails as `stream_diagnoses` does."""
    results = run_command(Diagnose.of(model, second_opinion), rows, out, **options)
    return [with_picture(result, result_folder(out, result.slide)) for result in results]


def stream_diagnoses(
    rows: Sequence[CohortRow],
    out: str | Path,
    *,
    model: str | Path | None = None,
    second_opinion: bool = True,
    **options: Unpack[RunOptions],
) -> Generator[Result, None, None]:
    """Yield each result once its files are in `out`; results that still hold are reused.

    `workers` is the number of slides read at once: by default as many as cores and memory allow,
    and 0 reads them in this process. `scheduler` is a Dask address or cluster to use instead.
    `timeout` is the seconds that a slide may go without progress. A bad slide gets the status
    `failed` or `refused`; LobuleError is raised for a bad option, model or output folder.
    """
    return stream_command(Diagnose.of(model, second_opinion), rows, out, **options)
