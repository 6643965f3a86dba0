"""Each reader beside the model, and beside each other.

The answer `malignant` names no diagnosis, so a reader who gives it has no four-class figures.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from lobule.evaluation.columns import Reader
from lobule.evaluation.metrics import count_patients, kappa
from lobule.evaluation.observations import (
    INVASIVE,
    LABELS,
    MALIGNANT,
    UNLABELLED,
    Indices,
    Observations,
)
from lobule.evaluation.records import Agreement, ReaderComparison, ReaderScores
from lobule.statistics import Bootstrap, figure


def compare_reader(reader: Reader, slides: Observations, ids: Sequence[str]) -> ReaderComparison:
    """The reader and the model against the labels. `ids` names each of `slides`."""
    said = _answers(reader, ids)
    answered, labelled = said != UNLABELLED, slides.labels != UNLABELLED
    model, said = slides[answered & labelled], said[answered & labelled]
    human = replace(model, calls=np.minimum(said, INVASIVE))
    bootstrap = Bootstrap(model.patients)
    changed = [reader.changed.get(name, False) for name in ids]
    reviewed_again = [name in reader.changed for name in ids]
    found = ReaderComparison(
        **count_patients(model),
        reader=_scores(bootstrap, human),
        model=_scores(bootstrap, model),
        model_less_reader=bootstrap.difference(model.correct, human.correct),
        malignant_model_less_reader=bootstrap.difference(
            model.in_two_classes().correct, human.in_two_classes().correct
        ),
        unlabelled=int(np.sum(answered & ~labelled)),
        undecided=dict(Counter(reader.undecided[name] for name in ids if name in reader.undecided)),
        changed_after_model=Bootstrap(slides.patients).proportion(changed, reviewed_again),
    )
    if MALIGNANT in said:
        found["reader"]["accuracy"] = found["reader"]["kappa"] = figure(None)
        found["model_less_reader"] = figure(None)
    return found


def agreements(
    readers: Mapping[str, Reader], slides: Observations, ids: Sequence[str]
) -> list[Agreement]:
    """Each reader with the model, then each pair of readers who share a slide.

    Slides without a label count too: they are often those on which the readers disagree.
    """
    said = {name: _answers(reader, ids) for name, reader in readers.items()}
    found = []
    for name, answers in said.items():
        shared = replace(slides, labels=answers)[answers != UNLABELLED]
        found.append(_agreement(name, None, shared, MALIGNANT not in answers))
    for first, second in combinations(said, 2):
        both = (said[first] != UNLABELLED) & (said[second] != UNLABELLED)
        shared = replace(slides, labels=said[first], calls=np.minimum(said[second], INVASIVE))
        in_four = MALIGNANT not in np.r_[said[first][both], said[second][both]]
        found.append(_agreement(first, second, shared[both], in_four))
    return [pair for pair in found if pair["count"]]


def _answers(reader: Reader, ids: Sequence[str]) -> Indices:
    numbers = {name: LABELS.index(answer) for name, answer in reader.answers.items()}
    return np.array([numbers.get(name, UNLABELLED) for name in ids], int)


def _scores(bootstrap: Bootstrap, seen: Observations) -> ReaderScores:
    in_two = seen.in_two_classes()
    return ReaderScores(
        accuracy=bootstrap.proportion(seen.correct),
        kappa=kappa(bootstrap, seen),
        malignant_accuracy=bootstrap.proportion(in_two.correct),
        malignant_kappa=kappa(bootstrap, in_two),
        malignant_sensitivity=bootstrap.proportion(in_two.correct, seen.cancer),
        malignant_specificity=bootstrap.proportion(in_two.correct, ~seen.cancer),
    )


def _agreement(first: str, second: str | None, shared: Observations, in_four: bool) -> Agreement:
    """In `shared`, the labels are the first's answers, and the calls are the second's."""
    bootstrap, in_two = Bootstrap(shared.patients), shared.in_two_classes()
    return Agreement(
        first=first,
        second=second,
        count=len(shared),
        agreement=bootstrap.proportion(shared.correct) if in_four else figure(None),
        kappa=kappa(bootstrap, shared) if in_four else figure(None),
        malignant_agreement=bootstrap.proportion(in_two.correct),
        malignant_kappa=kappa(bootstrap, in_two),
    )
