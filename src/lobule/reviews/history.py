"""Reviews, and what a run of them amounts to."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lobule.labels import CANCERS, Diagnosis

Answer = Literal["normal", "benign", "b3", "more_work", "dcis", "invasive"]
ANSWERS: tuple[Answer, ...] = ("normal", "benign", "b3", "more_work", "dcis", "invasive")

# An id alone is not enough: a later run may give it to another patient's slide.
SlideKey = tuple[str, str]  # the id and the fingerprint


def reader_key(name: str) -> str:
    """Names that differ only in letter case or spacing are one reader's."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Review:
    """One reader's word on a slide, a lesion or a case. No diagnosis withdraws the last."""

    slide: str  # the slide's id, or the case's name
    fingerprint: str  # the slide's, or those of the case's slides with spaces between
    reader: str
    diagnosis: Answer | None
    note: str = ""
    lesion: str = ""  # the lesion's key; empty for a whole slide or case
    outline: str = ""  # WKT in full-resolution pixels, kept because a new run draws new lesions
    blind: bool = False
    model_diagnosis: Diagnosis | None = None
    model_hash: str = ""
    of_case: bool = False
    number: int = 0  # this and the time are given by the database
    time: str = ""

    @property
    def reader_key(self) -> str:
        return reader_key(self.reader)


class Reading(NamedTuple):
    """Where one reader stands on a whole slide or case."""

    latest: Review
    blind: Answer | None  # the last answer given before they were shown the result

    @property
    def scored(self) -> Answer | None:
        """The answer that is the reader's own: one given in sight of the model's leans to it."""
        return self.blind or self.latest.diagnosis


def current(reviews: Iterable[Review]) -> dict[tuple[str, str], Review]:
    """From one subject's reviews, the last for each reader's key and lesion."""
    return {(review.reader_key, review.lesion): review for review in reviews}


def readings(reviews: Iterable[Review]) -> dict[str, Reading]:
    """From one subject's reviews, the standing of each reader who has left anything, by key."""
    found: dict[str, Reading] = {}
    for review in reviews:
        if not review.lesion:
            key = review.reader_key
            blind = found[key].blind if key in found else None
            found[key] = Reading(review, review.diagnosis if review.blind else blind)
    return {key: each for key, each in found.items() if each.scored or each.latest.note}


class History:
    """All reviews at one moment, oldest first."""

    def __init__(self, reviews: Sequence[Review] = ()) -> None:
        self.last_number = reviews[-1].number if reviews else 0
        self.slides: dict[SlideKey, list[Review]] = {}
        self.cases: dict[str, list[Review]] = {}
        self.readers: dict[str, str] = {}  # each key's name, as it was first spelt
        for review in reviews:
            self.readers.setdefault(review.reader_key, review.reader)
            if review.of_case:
                self.cases.setdefault(review.slide, []).append(review)
            else:
                self.slides.setdefault((review.slide, review.fingerprint), []).append(review)

    def of_slide(self, key: SlideKey) -> list[Review]:
        return self.slides.get(key, [])

    def of_case(self, name: str, slides: Sequence[SlideKey]) -> list[Review]:
        """A name may come to mean another case, so a review must share a slide with this one."""
        fingerprints = {fingerprint for _, fingerprint in slides}
        return [
            review
            for review in self.cases.get(name, [])
            if not review.fingerprint or fingerprints.intersection(review.fingerprint.split())
        ]

    def has_answered(self, reader: str, name: str, slides: Sequence[SlideKey]) -> bool:
        """Whether the reader with this key has ever answered the case, or each of its slides."""

        def answers(reviews: list[Review]) -> bool:
            whole = (review for review in reviews if review.diagnosis and not review.lesion)
            return any(review.reader_key == reader for review in whole)

        if name in self.cases and answers(self.of_case(name, slides)):
            return True
        return bool(slides) and all(answers(self.of_slide(key)) for key in slides)

    def case_answers(self, name: str, slides: Sequence[SlideKey]) -> dict[str, Answer]:
        """Each reader's answer now, by key: for the case itself, or else that of its slides.

        Slides answer for their case once all are answered, or one as a cancer.
        """
        if name not in self.cases and self.slides.keys().isdisjoint(slides):
            return {}
        by_slide: dict[str, list[Answer]] = defaultdict(list)
        for key in slides:
            for reader, answer in _standing(self.of_slide(key)).items():
                by_slide[reader].append(answer)
        answers = {}
        for reader, given in by_slide.items():
            gravest = max(given, key=ANSWERS.index)
            if len(given) == len(slides) or gravest in CANCERS:
                answers[reader] = gravest
        return answers | _standing(self.of_case(name, slides))


def _standing(reviews: list[Review]) -> dict[str, Answer]:
    latest = {key: reading.latest.diagnosis for key, reading in readings(reviews).items()}
    return {key: answer for key, answer in latest.items() if answer}
