"""Rebuild the model that ships with Lobule. Needs the train extra; run it again to resume.

    python scripts/build_ready_model.py ../shared/data WORK

Three networks each leave out a fold. What they find there fits the slide stage and the
calibration, and fills the card. The network that ships then learns from every fold.
"""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import jinja2
import typer
from ready_model.networks import READY, tuned_on_all
from ready_model.reading import read_trials
from ready_model.regions import SHARES
from ready_model.samples import NEVER_TRAINED_ON, Sample, all_samples
from ready_model.table import scans_table, table
from ready_model.validation import reader_of, validate

from lobule import model as models
from lobule.cohorts import CohortRow, record_training
from lobule.diagnosis.conclusion import conclude
from lobule.model.folder import CARD
from lobule.model.manifest import TrainedOn
from lobule.store.files import replacing_folder
from lobule.store.formats import revised


def main(data: Path, work: Path, out: Path = models.READY) -> None:
    work.mkdir(parents=True, exist_ok=True)
    samples = all_samples(data, work)
    validation = validate(READY, samples, work)
    reader = reader_of(tuned_on_all(READY, samples, work), READY, samples, work)
    model = validation.second_stage.model(reader)

    scans = [sample for sample in samples if sample.fold == NEVER_TRAINED_ON]
    trials = read_trials(scans, NEVER_TRAINED_ON, model.network, work)
    answers = [(trial, conclude(trial.sample.name, trial.findings, model)) for trial in trials]
    taught = [sample for sample in samples if (sample.source, sample.label) in SHARES]
    manifest = revised(model.manifest, trained_on=_remembered(taught))
    source = Path(__file__).with_name("ready_card.md.jinja").read_text(encoding="utf-8")
    card = jinja2.Template(source, undefined=jinja2.StrictUndefined).render(
        model=manifest,
        counts=Counter(sample.source for sample in samples),
        patients=Counter(source for source, _ in _known_patients(taught)),
        known=Counter(sample.source for sample in taught if sample.patient_known),
        folds_table=table(validation.answers),
        scans_table=scans_table(answers),
    )
    with replacing_folder(out) as folder:
        models.save_model(replace(model, manifest=manifest), folder)
        (folder / CARD).write_text(card + "\n", encoding="utf-8")
    print(card)


def _remembered(samples: list[Sample]) -> TrainedOn:
    """Without names: it goes to other hospitals, where a patient of the same name is another."""
    rows = [CohortRow(sample.name, sample.path, mpp=sample.mpp) for sample in samples]
    return TrainedOn().joined(*record_training(rows, names=False))


def _known_patients(samples: list[Sample]) -> set[tuple[str, str]]:
    return {(sample.source, sample.patient) for sample in samples if sample.patient_known}


if __name__ == "__main__":
    typer.run(main)
