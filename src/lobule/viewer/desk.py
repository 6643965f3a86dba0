"""What a reader can see of a slide and do to it. Blind mode is enforced here, not in the page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lobule.errors import LobuleError
from lobule.geometry import Box
from lobule.labels import Diagnosis
from lobule.report import read_result
from lobule.viewer.attention import Attention
from lobule.viewer.findings import Json, findings, marked_lesions, nuclei
from lobule.viewer.results import Entry, Results
from lobule.viewer.reviews import Outcome, Review, Reviews, current
from lobule.viewer.shelf import Shelf
from lobule.viewer.worklist import Worklist


class Desk:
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
        self.reader = " ".join(reader.split())
        self.results = Results(out.absolute(), cohort)
        self.reviews = Reviews(out.absolute())
        self.reviews.last_number()
        self.worklist = Worklist(self.results, self.reviews, self.reader, locked=blind)
        self.shelf = Shelf(self.results, self.reviews)
        self._attention = Attention(model)

    def slide(self, slide_id: str) -> Json:
        last_review = self.reviews.last_number()
        entry = self.results.find(slide_id)
        row = self.worklist.row(entry)
        history = self.reviews.history(entry.key)
        if row["hidden"]:
            history = [r for r in history if r.reader == self.reader and not r.lesion]
        found = {} if row["hidden"] else findings(entry, history, self.reader)
        mounted = self.shelf.mount(entry, look_again=True)
        review = current(history).get((self.reader, ""))
        ranks = {lesion["key"]: n for n, lesion in enumerate(found.get("lesions", []), 1)}
        return {
            **row,
            "lesions": [],
            **found,
            "last_review": last_review,
            "fingerprint": entry.fingerprint,
            "image": mounted.zoom and mounted.zoom.describe(),
            "moved": mounted.moved,
            "unopened": mounted.unopened,
            "review": review and _told(review, ranks),
            "history": [_told(review, ranks) for review in reversed(history)],
        }

    def nuclei(self, slide_id: str, view: Box) -> list[Any]:
        return nuclei(self._revealed(slide_id), view)

    def grad_cam(self, slide_id: str, row: int, column: int, diagnosis: Diagnosis) -> Json:
        entry = self._revealed(slide_id)
        zoom = self.shelf.mount(entry).zoom
        if not (zoom and zoom.slide):
            raise LobuleError("Grad-CAM needs the slide itself.")
        return self._attention.pictures(entry, zoom.slide, row, column, diagnosis)

    def review(self, review: Review, after: int) -> Outcome:
        """Store a review beside what the model said, and whether the reader could see that."""
        entry = (self._revealed if review.lesion else self.results.find)(review.slide)
        if not entry.fingerprint or entry.fingerprint != review.fingerprint:
            raise LobuleError("Not saved: this id now names another file. Reload the page.")
        result = read_result(entry.folder)
        review = replace(
            review,
            blind=self.worklist.hides(entry),
            model_diagnosis=result.diagnosis,
            model_hash=result.model_hash,
        )
        if review.lesion:
            lesions = marked_lesions(entry, result, self.reviews.history(entry.key), self.reader)
            lesion = next((each for each in lesions if each.key == review.lesion), None)
            if lesion is None:
                raise LobuleError("Not saved: a new run has redrawn the lesions. Look again.")
            review = replace(review, outline=lesion.outline, model_diagnosis=lesion.diagnosis)
        return self.reviews.add(review, after)

    def set_blind(self, blind: bool) -> None:
        if self.worklist.locked:
            raise LobuleError("The viewer was started with --blind, so blind mode stays on.")
        self.reviews.set_blind(self.reader, blind)

    def _revealed(self, slide_id: str) -> Entry:
        entry = self.results.find(slide_id)
        if self.worklist.hides(entry):
            raise LobuleError("This is hidden until you have given your diagnosis.")
        return entry


def _told(review: Review, ranks: dict[str, int]) -> Json:
    lesion = f"Lesion {ranks[review.lesion]}" if review.lesion in ranks else "An earlier lesion"
    return {
        "number": review.number,
        "time": review.time,
        "reader": review.reader,
        "diagnosis": review.diagnosis,
        "note": review.note,
        "blind": review.blind,
        "lesion": review.lesion and lesion,
    }
