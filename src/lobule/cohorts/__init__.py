"""Slides with what is known of them: where they come from, and how they are split and checked."""

from lobule.cohorts.checking import check_cohort, load_cohort
from lobule.cohorts.fingerprints import fingerprint
from lobule.cohorts.folds import assign_folds, split_method
from lobule.cohorts.gathering import gather_rows, read_cohort
from lobule.cohorts.ids import folder_name, id_clashes
from lobule.cohorts.patients import find_seen, patients_of, record_training
from lobule.cohorts.row import CohortError, CohortRow

__all__ = [
    "CohortError",
    "CohortRow",
    "assign_folds",
    "check_cohort",
    "find_seen",
    "fingerprint",
    "folder_name",
    "gather_rows",
    "id_clashes",
    "load_cohort",
    "patients_of",
    "read_cohort",
    "record_training",
    "split_method",
]
