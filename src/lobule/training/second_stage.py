"""Stage two and its calibration, for the model that is kept and for each fold that is scored."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from lobule.model.calibration import Calibration
from lobule.model.slide_stage import SlideStage, slide_features
from lobule.progress import Progress
from lobule.training.assembly import Piece, assemble, pieces_of
from lobule.training.held_out import HeldOut
from lobule.training.slide_fit import Row, fit_slide_stage
from lobule.training.trust import Trials, fit_calibration

ASSEMBLED_SLIDES = 600
PIECES_OF_A_LABEL = 2_000  # in the whole cohort


class SecondStage:
    """Slides come in parts that share no patient; whatever scores a part never saw it."""

    def __init__(self, held_out: Sequence[HeldOut], as_in_paper: bool, progress: Progress) -> None:
        self.held_out, self._as_in_paper = held_out, as_in_paper
        self._patients = np.unique([h.example.patient for h in held_out], return_inverse=True)[1]
        self.parts = np.array([held.example.fold for held in held_out])
        if len(set(self.parts)) < 3:  # one to score, one to calibrate on, one to fit
            self.parts = self.parts * 3 + self._patients % 3
        self.rows: list[Row] = []
        self._unfamiliarity = np.zeros(len(held_out))
        pieces: dict[int, list[Piece]] = defaultdict(list)
        for index, held in enumerate(held_out):
            findings = held.findings()
            features = slide_features(findings.heatmap)
            self.rows.append(Row(features, held.example.target, held.example.weight))
            self._unfamiliarity[index] = held.familiarity.distance(findings.sample)
            pieces[self.parts[index]] += [] if as_in_paper else self._pieces(held)
            progress("Describing heatmaps", index + 1, len(held_out))
        self._assembled = {}
        for part, own in pieces.items():
            self._assembled[part] = self._assemble(own, ASSEMBLED_SLIDES // len(pieces), part)
            progress("Assembling slides", len(self._assembled), len(pieces))
        self._stage_without = cache(self._fit_stage)

    def without(self, *parts: int) -> tuple[SlideStage, Calibration]:
        left_out = frozenset(parts)
        kept = np.array([held.scored for held in self.held_out]) & ~np.isin(self.parts, parts)
        raw = [
            self._stage_without(left_out | {self.parts[index]}).probabilities(self.rows[index][0])
            for index in np.flatnonzero(kept)
        ]
        targets = np.array([row.target for row in self.rows])
        named = np.array([bool(held.example.case.patient) for held in self.held_out])
        trials = Trials(
            np.reshape(raw, (-1, 4)),
            targets[kept],
            self._patients[kept],
            self._unfamiliarity[kept],
            named[kept],
        )
        return self._stage_without(left_out), fit_calibration(trials)

    def _fit_stage(self, left_out: frozenset[int]) -> SlideStage:
        rows = [
            row for row, part in zip(self.rows, self.parts, strict=True) if part not in left_out
        ]
        rows += [
            row for part, own in self._assembled.items() if part not in left_out for row in own
        ]
        # With no slide left to learn from, weightless rows give the stage that knows nothing.
        return fit_slide_stage(rows or [self.rows[0]._replace(weight=1e-9)], self._as_in_paper)

    def _pieces(self, held: HeldOut) -> list[Piece]:
        example, quota = held.example, max(1, PIECES_OF_A_LABEL // len(self.held_out))
        found = list(pieces_of(held.findings().heatmap, example.target, example.patch_targets()))
        by_label = defaultdict(list)
        for index in np.random.default_rng(0).permutation(len(found)):
            by_label[found[index].target].append(found[index])
        return [piece for own in by_label.values() for piece in own[:quota]]

    @staticmethod
    def _assemble(pieces: Sequence[Piece], count: int, part: int) -> list[Row]:
        """Together they weigh as much as the pieces that they repeat."""
        slides = assemble(pieces, count, np.random.default_rng(abs(part)))
        weight = min(1.0, len(pieces) / max(count, 1))
        return [Row(slide_features(slide.heatmap), slide.target, weight) for slide in slides]
