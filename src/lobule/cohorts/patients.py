"""Which slides are one patient's, and which patients a model has already seen."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from lobule.cohorts.case import Case
from lobule.cohorts.fingerprints import Likenesses, fingerprint_if_readable, likeness
from lobule.progress import Progress, silent

_TASK = "Looking for training patients"
# A running number, such as "1" or "p11", which any hospital may have used.
_SERIAL = re.compile(r"[^\W\d]*[ _#-]?\d{1,4}")


def _plain(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


def patients_of(cases: Sequence[Case]) -> list[str]:
    """A key for each case, equal for the slides that a split must keep together.

    Those are the slides of one patient's name, and copies of one file.
    """
    keys = [f"patient {_plain(c.patient)}" if c.patient else f"slide {c.id}" for c in cases]
    parents = {key: key for key in keys}

    def root(key: str) -> str:
        while parents[key] != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    owners: dict[str, str] = {}
    for case, key in zip(cases, keys, strict=True):
        if content := fingerprint_if_readable(case.slide):
            first, second = sorted((root(key), root(owners.setdefault(content, key))))
            parents[second] = first
    return [root(key) for key in keys]


def _hashed(name: str) -> str:
    return hashlib.sha256(_plain(name).encode("utf-8")).hexdigest()[:16]


def record_training(cases: Sequence[Case], *, names: bool = True) -> tuple[list[str], list[str]]:
    """The patients and the slides for a model to remember, as hashes.

    A model that goes to other hospitals is better without `names`: its "p11" is not theirs.
    """
    patients = {
        f"{_hashed(case.patient)}@{_hashed(case.site) if case.site else ''}"
        for case in cases
        if names and case.patient
    }
    slides = {mark(case.slide) for case in cases for mark in (fingerprint_if_readable, likeness)}
    return sorted(patients), sorted(filter(None, slides))


def find_seen(
    cases: Sequence[Case],
    patients: Iterable[str],
    slides: Iterable[str],
    progress: Progress = silent,
) -> dict[str, str]:
    """The ids of the cases that are not new to a model, each with the reason.

    `patients` and `slides` come from `record_training`.
    """
    sites = defaultdict(set)
    for patient in patients:
        name, _, site = patient.partition("@")
        sites[name].add(site)
    contents = set(slides)
    likenesses = Likenesses(list(contents))
    seen = {}
    for done, case in enumerate(cases):
        progress(_TASK, done, len(cases))
        if fingerprint_if_readable(case.slide) in contents:
            seen[case.id] = "The model was trained on this slide."
        elif likenesses.match(case.slide):
            seen[case.id] = "The model was trained on a resized or resaved copy of this image."
        elif case.patient and _is_same_patient(case, sites[_hashed(case.patient)]):
            seen[case.id] = (
                f"The model was trained on a patient named {case.patient!r}. "
                "If this is someone else, give them another name in the table."
            )
    progress(_TASK, len(cases), len(cases))
    keys = patients_of(cases)
    witnesses = {key: case.id for case, key in zip(cases, keys, strict=True) if case.id in seen}
    for case, key in zip(cases, keys, strict=True):
        if key in witnesses:
            reason = f"The model was trained on this patient, whose slide {witnesses[key]} is here."
            seen.setdefault(case.id, reason)
    return seen


def _is_same_patient(case: Case, trained_sites: set[str]) -> bool:
    """One name is one patient, unless it is a running number and the sites are known to differ."""
    if case.site and _SERIAL.fullmatch(case.patient or ""):
        return bool(trained_sites & {"", _hashed(case.site)})
    return bool(trained_sites)
