"""Folds that keep each patient whole, and each label in proportion.

scikit-learn's StratifiedGroupKFold can neither keep given folds nor give a slide two labels.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray


def share_out(
    labels_of: Mapping[str, Counter[str]], given: Mapping[str, int], folds: Sequence[int], seed: int
) -> dict[str, int]:
    """A fold for each group. Those not `given` go, largest first, where their labels are rarest."""
    totals: Counter[str] = Counter()
    filled: dict[int, Counter[str]] = {fold: Counter() for fold in folds}
    for group, labels in labels_of.items():
        totals.update(labels)
        if group in given:
            filled[given[group]].update(labels)
    waiting = sorted(labels_of.keys() - given.keys())
    random.Random(seed).shuffle(waiting)
    waiting.sort(key=lambda group: -labels_of[group].total())

    def crowding(fold: int, labels: Counter[str]) -> tuple[float, int]:
        held = filled[fold]
        alike = sum(held[label] * count / totals[label] ** 2 for label, count in labels.items())
        return alike, held.total()

    fold_of = dict(given)
    for group in waiting:
        _, fold_of[group] = min((crowding(fold, labels_of[group]), fold) for fold in folds)
        filled[fold_of[group]].update(labels_of[group])
    return fold_of


def deal_folds(
    labels: ArrayLike,
    patients: ArrayLike | None,
    count: int,
    generator: np.random.Generator,
    given: Mapping[str, int] | None = None,
) -> NDArray[np.intp]:
    """Each case's fold, from 0, keeping those `given` by patient.

    There are fewer than `count` only if patients run out. With no `patients`, each case is one.
    """
    labels = np.asarray(labels, str)
    names = np.asarray(range(len(labels)) if patients is None else patients).astype(str).tolist()
    labels_of: dict[str, Counter[str]] = defaultdict(Counter)
    for patient, label in zip(names, labels.tolist(), strict=True):
        labels_of[patient][label] = 1
    fold_of = share_out(labels_of, given or {}, range(count), int(generator.integers(2**32)))
    return np.array([fold_of[patient] for patient in names], np.intp)
