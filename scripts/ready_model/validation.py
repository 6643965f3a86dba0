"""Cross-validating a candidate: nothing that scores a sample was fitted to it."""

from dataclasses import dataclass
from pathlib import Path

from lobule.diagnosis.conclusion import conclude
from lobule.diagnosis.result import Conclusion
from ready_model.appearance import learn_appearance
from ready_model.coarse import coarse_copies
from ready_model.networks import Member, exported, tuned_without
from ready_model.planting import planted
from ready_model.reading import Trial, read_trials
from ready_model.samples import FOLDS, NEVER_TRAINED_ON, Sample
from ready_model.stage import Reader, SecondStage


@dataclass(frozen=True)
class Validation:
    answers: list[tuple[Trial, Conclusion]]
    second_stage: SecondStage


def validate(member: Member, samples: list[Sample], work: Path) -> Validation:
    readers, trials = [], []
    for fold in range(FOLDS):
        training = [sample for sample in samples if sample.fold != fold]
        reader = reader_of(tuned_without(fold, member, samples, work), member, training, work)
        left_out = [sample for sample in samples if sample.fold in (fold, NEVER_TRAINED_ON)]
        left_out += planted(samples, fold, work / "planted")
        left_out += coarse_copies(samples, fold, work / "coarse")
        trials += read_trials(left_out, fold, reader.network, work)
        readers.append(reader)
    second_stage = SecondStage(trials, readers)
    models = [second_stage.model(reader, fold) for fold, reader in enumerate(readers)]
    answers = [(t, conclude(t.sample.name, t.findings, models[t.fold])) for t in trials]
    return Validation(answers, second_stage)


def reader_of(weights: Path, member: Member, training: list[Sample], work: Path) -> Reader:
    network = exported(weights, member, training, work)
    return Reader(member.encoder, network, *learn_appearance(network, training, work))
