"""Diagnose a cohort by the ordinary path, and score the patients who are new to the model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from lobule.cohorts import CohortError, check_cohort, find_seen
from lobule.cohorts.gathering import read_with_problems
from lobule.cohorts.row import gathered
from lobule.evaluation.columns import choose_columns
from lobule.evaluation.outputs import check_output
from lobule.evaluation.records import Evaluation
from lobule.evaluation.validation import TSNE_PATCHES, write_validation
from lobule.heatmap import Heatmap
from lobule.model import load_model
from lobule.outlines import Vocabulary
from lobule.progress import silent
from lobule.report import read_heatmap, result_folder
from lobule.runner.pool import RunOptions
from lobule.runs import diagnose_rows


def evaluate(
    cohort: str | Path,
    out: str | Path,
    *,
    model: str | Path | None = None,
    mpp: float | None = None,
    labels: Mapping[str, str] | None = None,
    by: str | Sequence[str] = (),
    readers: str | Sequence[str] = (),
    tsne_patches: int = TSNE_PATCHES,
    second_opinion: bool = True,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Write each slide's results and the validation report into `out`; return the report's JSON.

    `by` and `readers` name columns of the cohort. A slide that cannot be read is counted as an
    error; LobuleError is raised, before any is diagnosed, for a faulty table, outline or model.
    """
    by, readers = ([names] if isinstance(names, str) else names for names in (by, readers))
    check_output(Path(out))
    loaded = load_model(model)
    cases, problems = read_with_problems(cohort, labels, mpp, out)
    has_readers = False
    with gathered(problems):
        has_readers = bool(choose_columns(cases, by, readers, Vocabulary(labels)).readers)
    # Readers can be compared with the model, and with each other, with no label at all.
    if not has_readers or any(case.label or case.annotations for case in cases):
        with gathered(problems):
            cases = check_cohort(cases, labels=labels, training=False, **options)
    if problems:
        raise CohortError(problems)
    progress = options.get("progress", silent)
    trained_on = loaded.manifest.trained_on
    not_new = find_seen(cases, trained_on.patients, trained_on.slides, progress)
    results = diagnose_rows(cases, out, model=model, second_opinion=second_opinion, **options)
    pairs = zip(cases, results, strict=True)
    folders = {case.id: result_folder(out, r.slide) for case, r in pairs if r.diagnosis}
    return write_validation(
        cases,
        results,
        out,
        name=loaded.manifest.name,
        about=f"The slides of {Path(cohort).absolute().name}, each diagnosed in the ordinary way.",
        model_hash=loaded.hash,
        not_new=not_new,
        heatmaps=_StoredHeatmaps(folders),
        network=loaded.network,
        by=by,
        readers=readers,
        labels=labels,
        tsne_patches=tsne_patches,
        progress=progress,
    )


class _StoredHeatmaps(Mapping[str, Heatmap]):
    """Reads each when it is asked for, so that only one is in memory."""

    def __init__(self, folders: dict[str, Path]) -> None:
        self._folders = folders

    def __getitem__(self, slide_id: str) -> Heatmap:
        return read_heatmap(self._folders[slide_id])

    def __iter__(self) -> Iterator[str]:
        return iter(self._folders)

    def __len__(self) -> int:
        return len(self._folders)
