"""Rebuild the model that ships with Lobule. Needs the train extra; run it again to resume.

    python scripts/build_ready_model.py ../shared/data WORK

The cohort is cross-validated twice. Look-alike groups are as hard as new patients, so they fit
the slide stage and the calibration. BACH's own folds give the figure that others can compare.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import jinja2
import typer
from ready_cohort import write_cohorts

from lobule.cli.terminal import progress_bars
from lobule.cohorts import read_cohort, record_training
from lobule.evaluation.summary import in_words
from lobule.model import READY, load_model, save_model
from lobule.model.folder import CARD
from lobule.model.manifest import TrainedOn
from lobule.progress import Progress
from lobule.store.files import replacing_folder
from lobule.training.examples import Example
from lobule.training.network.finetune import FinetuneRecipe
from lobule.training.options import Options
from lobule.training.recipe import Split
from lobule.training.run import train_with
from lobule.training.workspace import Workspace

LOOK_ALIKES, FOLDS = "look-alikes", "folds"


class BothWays(FinetuneRecipe):
    """Also tunes the other table's folds, so that both runs end in one and the same network."""

    def __init__(self, other: Path, space: Workspace, progress: Progress, _: ExitStack) -> None:
        super().__init__(Options(), space, progress)
        self._fold_of = {case.id: case.fold for case in read_cohort(other)}

    def splits(self, examples: Sequence[Example]) -> list[Split]:
        *own, last = super().splits(examples)
        others = [
            Split(f"other fold {fold}", [e for e in examples if self._fold_of[e.case.id] != fold])
            for fold in sorted(set(self._fold_of.values()))
        ]
        return [*own, *others, last]


def main(data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    tables = {name: work / f"{name}.csv" for name in (LOOK_ALIKES, FOLDS)}
    if not all(table.exists() for table in tables.values()):
        write_cohorts(data.absolute(), tables[LOOK_ALIKES], tables[FOLDS])
    reports = {}
    with progress_bars() as progress:
        for name, other in ((LOOK_ALIKES, FOLDS), (FOLDS, LOOK_ALIKES)):
            recipe = partial(BothWays, tables[other])
            reports[name] = train_with(
                recipe, "ready", tables[name], work / name, cache=work / "cache", progress=progress
            )

    model = load_model(work / LOOK_ALIKES)
    # It goes to other hospitals, where a patient of the same name is someone else.
    seen = TrainedOn().joined(*record_training(read_cohort(tables[FOLDS]), names=False))
    manifest = model.manifest.model_copy(update={"name": "ready", "trained_on": seen})
    source = Path(__file__).with_name("ready_card.md.jinja").read_text(encoding="utf-8")
    card = jinja2.Template(source, trim_blocks=True, undefined=jinja2.StrictUndefined).render(
        model=manifest, hard=reports[LOOK_ALIKES], folds=reports[FOLDS], in_words=in_words
    )
    with replacing_folder(READY) as folder:
        save_model(replace(model, manifest=manifest), folder)
        (folder / CARD).write_text(card, encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
