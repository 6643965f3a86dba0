"""What a reader can see of a slide and do to it. Blind mode is enforced here, not in the page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lobule.audits.cases import AuditedCase
from lobule.errors import LobuleError
from lobule.geometry import Box
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.report import read_result
from lobule.reviews import History, Review, Reviews, current, reader_key
from lobule.reviews.database import Outcome
from lobule.viewer.attention import Attention
from lobule.viewer.findings import Json, findings, marked_lesions, nuclei
from lobule.viewer.reports import ReportFiles
from lobule.viewer.results import Entry, Results
from lobule.viewer.slide_files import SlideFiles
from lobule.viewer.worklist import Worklist


class ReadingSession:
    """Raises LobuleError at once if `out` holds no results, or reviews that cannot be used."""

    def __init__(
        self,
        out: Path,
        *,
        reader: str = "",
        blind: bool = False,
        cohort: Path | None = None,
        model: Path | None = None,
    ) -> None:
        self.results = Results(out.absolute())
        self.reports = ReportFiles(out.absolute(), cohort)
        self.reviews = Reviews(out.absolute())
        self._key = reader_key(reader)
        self.reader = self.reviews.history().readers.get(self._key, " ".join(reader.split()))
        self.worklist = Worklist(self.results, self.reports, self.reviews, self.reader, blind)
        self.files = SlideFiles(self.results, self.reports, self.reviews)
        self._attention = Attention(model)

    def slide(self, slide_id: str) -> Json:
        """All that the page shows of a slide and its case."""
        history = self.reviews.history()
        entry = self.results.find(slide_id)
        audited = self.worklist.case_of(slide_id)
        row = self.worklist.show(audited)
        hidden = row["hidden"]
        of_slide = history.of_slide(entry.key)
        of_case = history.of_case(audited.name, audited.slide_keys)
        found = {} if hidden else findings(entry, of_slide, self._key)
        numbers = {lesion["key"]: lesion["number"] for lesion in found.get("lesions", [])}
        past = sorted(of_slide + of_case, key=lambda review: -review.number)
        if hidden:
            past = [r for r in past if r.reader_key == self._key and not r.lesion]
        opened = self.files.open(entry, look_again=True)
        return {
            "id": entry.id,
            "stamp": entry.stamp,
            "fingerprint": entry.summary.fingerprint,
            "reader": self.reader,
            "reader_key": self._key,
            "hidden": hidden,
            "seen_before": hidden and not self.worklist.is_unseen(audited),
            "case": row | self._about_case(audited, history, hidden),
            "lesions": [],
            **found,
            "image": opened.zoom and opened.zoom.describe(),
            "moved": opened.moved,
            "unopened": opened.failure,
            "review": self._own_review(of_slide),
            "history": [_told(review, numbers) for review in past],
        }

    def nuclei(self, slide_id: str, view: Box) -> list[Any]:
        return nuclei(self._revealed(slide_id), view)

    def grad_cam(self, slide_id: str, row: int, column: int, diagnosis: Diagnosis) -> Json:
        entry = self._revealed(slide_id)
        zoom = self.files.open(entry).zoom
        if not (zoom and zoom.slide):
            raise LobuleError("Grad-CAM needs the slide itself.")
        return self._attention.pictures(entry, zoom.slide, row, column, diagnosis)

    def review(self, review: Review, after: int) -> Outcome:
        """Store a review beside what the model said, and whether the reader had ever seen that.

        A case's review names one of its slides here, and the fingerprints that the page was given.
        """
        if review.reader_key != self._key:
            raise LobuleError("Not saved: the viewer now runs for another reader. Reload the page.")
        entry = (self._revealed if review.lesion else self.results.find)(review.slide)
        audited = self.worklist.case_of(review.slide)
        review = replace(review, reader=self.reader, blind=self.worklist.is_unseen(audited))
        if review.of_case:
            return self.reviews.add(self._of_case(review, audited), after)
        if not review.fingerprint or entry.summary.fingerprint != review.fingerprint:
            raise LobuleError("Not saved: this id now names another file. Reload the page.")
        result = read_result(entry.folder)
        review = replace(review, model_diagnosis=result.diagnosis, model_hash=result.model_hash)
        if review.lesion:
            if review.diagnosis not in (None, *DIAGNOSES):
                raise LobuleError("A lesion is normal, benign, DCIS or invasive.")
            earlier = self.reviews.history().of_slide(entry.key)
            lesions = marked_lesions(entry, result, earlier, self._key)
            lesion = next((each for each in lesions if each.key == review.lesion), None)
            if lesion is None:
                raise LobuleError("Not saved: a new run has redrawn the lesions. Look again.")
            review = replace(review, outline=lesion.outline, model_diagnosis=lesion.diagnosis)
        return self.reviews.add(review, after)

    def set_blind(self, blind: bool) -> None:
        if self.worklist.locked:
            raise LobuleError("The viewer was started with --blind, so blind mode stays on.")
        self.reviews.set_blind(self.reader, blind)

    def _of_case(self, review: Review, audited: AuditedCase) -> Review:
        if review.lesion or review.fingerprint != " ".join(audited.fingerprints):
            raise LobuleError("Not saved: the case's slides have changed. Look again.")
        model_hash = ""
        if audited.diagnosis:
            model_hash = read_result(self.results.find(audited.slides[0].id).folder).model_hash
        return replace(
            review, slide=audited.name, model_diagnosis=audited.diagnosis, model_hash=model_hash
        )

    def _about_case(self, audited: AuditedCase, history: History, hidden: bool) -> Json:
        summaries = {summary.id: summary for summary in audited.slides}
        members = []
        for name in audited.case.slides:
            summary = summaries.get(name)
            status = summary.status if summary else "waiting"
            member: Json = {"id": name}
            if not hidden or status in ("failed", "damaged", "waiting"):
                member |= {"status": status}
            if summary and not hidden:
                member |= {"diagnosis": summary.diagnosis, "p_cancer": summary.p_cancer}
            members.append(member)
        # A case's only slide answers for it, and so gives a label to train on.
        answerable = audited.case.named and (len(members) > 1 or not audited.fingerprints)
        of_case = history.of_case(audited.name, audited.slide_keys)
        return {
            "members": members,
            "answerable": answerable,
            "fingerprint": " ".join(audited.fingerprints),
            "review": self._own_review(of_case),
        }

    def _own_review(self, reviews: list[Review]) -> Json | None:
        review = current(reviews).get((self._key, ""))
        return _told(review, {}) if review else None

    def _revealed(self, slide_id: str) -> Entry:
        entry = self.results.find(slide_id)
        if self.worklist.show(self.worklist.case_of(slide_id))["hidden"]:
            raise LobuleError("This is hidden until you have given your diagnosis.")
        return entry


def _told(review: Review, numbers: dict[str, int | None]) -> Json:
    number = numbers.get(review.lesion)
    lesion = f"Lesion {number}" if number else "An earlier lesion"
    return {
        "number": review.number,
        "time": review.time,
        "reader": review.reader,
        "diagnosis": review.diagnosis,
        "note": review.note,
        "blind": review.blind,
        "lesion": review.lesion and lesion,
        "of_case": review.of_case,
    }
