"""The folds of a table of cases."""

import numpy as np

from lobule.cafe.arrays import Indices
from lobule.cafe.cases import Cases
from lobule.statistics import deal_folds


def cross_validation_folds(cases: Cases, random: np.random.Generator) -> Indices:
    """The table's folds if it has any, else ten. A patient with no fold is dealt into one."""
    cases.check_apart(cases.folds, "folds")
    names = np.unique(cases.folds[cases.folds != ""]).tolist()
    if len(names) < 2:
        return deal_folds(cases.positive, cases.patients, 10, random)
    pairs = zip(cases.patients, cases.folds, strict=True)
    given = {str(patient): names.index(fold) for patient, fold in pairs if fold}
    folds = deal_folds(cases.positive, cases.patients, len(names), random, given)
    for index, name in enumerate(names):
        cases.subset(folds != index).require(2, f"outside fold '{name}'")
    return folds
