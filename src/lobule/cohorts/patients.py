"""Which slides are one patient's, and which patients a model has already seen."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from lobule.cohorts.fingerprints import Likenesses, fingerprint_if_readable, likeness
from lobule.cohorts.row import CohortRow
from lobule.progress import Progress, silent

_TASK = "Looking for training patients"
# A running number, such as "1" or "p11", which any hospital may have used.
_SERIAL = re.compile(r"[^\W\d]*[ _#-]?\d{1,4}")


def _plain(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


def patients_of(rows: Sequence[CohortRow]) -> list[str]:
    """A key for each row, equal for the slides that a split must keep together.

    Those are the slides of one patient's name, and copies of one file.
    """
    keys = [f"patient {_plain(c.patient)}" if c.patient else f"slide {c.id}" for c in rows]
    parents = {key: key for key in keys}

    def root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    owners: dict[str, str] = {}
    for row, key in zip(rows, keys, strict=True):
        if content := fingerprint_if_readable(row.slide):
            first, second = sorted((root(key), root(owners.setdefault(content, key))))
            parents[second] = first
    return [root(key) for key in keys]


def _hashed(name: str) -> str:
    return hashlib.sha256(_plain(name).encode("utf-8")).hexdigest()[:16]


def record_training(
    rows: Sequence[CohortRow], *, names: bool = True
) -> tuple[list[str], list[str]]:
    """The patients and the slides for a model to remember, as hashes.

    A model that goes to other hospitals is better without `names`: its "p11" is not theirs.
    """
    patients = {
        f"{_hashed(row.patient)}@{_hashed(row.site) if row.site else ''}"
        for row in rows
        if names and row.patient
    }
    slides = {mark(row.slide) for row in rows for mark in (fingerprint_if_readable, likeness)}
    return sorted(patients), sorted(filter(None, slides))


def find_seen(
    rows: Sequence[CohortRow],
    patients: Iterable[str],
    slides: Iterable[str],
    progress: Progress = silent,
) -> dict[str, str]:
    """The ids of the rows that are not new to a model, each with the reason.

    `patients` and `slides` come from `record_training`.
    """
    sites = defaultdict(set)
    for patient in patients:
        name, _, site = patient.partition("@")
        sites[name].add(site)
    contents = set(slides)
    likenesses = Likenesses(list(contents))
    seen = {}
    for done, row in enumerate(rows):
        progress(_TASK, done, len(rows))
        if fingerprint_if_readable(row.slide) in contents:
            seen[row.id] = "The model was trained on this slide."
        elif likenesses.match(row.slide):
            seen[row.id] = "The model was trained on a resized or resaved copy of this image."
        elif row.patient and _is_same_patient(row, sites[_hashed(row.patient)]):
            seen[row.id] = (
                f"The model was trained on a patient named {row.patient!r}. "
                "If this is someone else, give them another name in the table."
            )
    progress(_TASK, len(rows), len(rows))
    keys = patients_of(rows)
    witnesses = {key: row.id for row, key in zip(rows, keys, strict=True) if row.id in seen}
    for row, key in zip(rows, keys, strict=True):
        if key in witnesses:
            reason = f"The model was trained on this patient, whose slide {witnesses[key]} is here."
            seen.setdefault(row.id, reason)
    return seen


def _is_same_patient(row: CohortRow, trained_sites: set[str]) -> bool:
    """One name is one patient, unless it is a running number and the sites are known to differ."""
    if row.site and _SERIAL.fullmatch(row.patient or ""):
        return bool(trained_sites & {"", _hashed(row.site)})
    return bool(trained_sites)
