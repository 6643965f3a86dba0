"""The `fast` recipe: a new linear head on an encoder that stays as it is."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from lobule.geometry import Floats
from lobule.model.manifest import TrainedOn
from lobule.patches import Head, Network, Optics
from lobule.patches.head import softmax
from lobule.patches.network import Encodes
from lobule.progress import Progress
from lobule.training.embeddings import embed_examples
from lobule.training.examples import Example
from lobule.training.recipe import Split, cross_validation
from lobule.training.saved_network import RememberingEncoder
from lobule.training.targets import AGREES, LESION_SHARE, Targets, balanced
from lobule.training.workspace import Workspace, load_arrays

PATCHES = 20_000  # in one fit, whatever the size of the cohort
MOST_LESION_PATCHES = 48  # on which a whole slide's label may rest
ROUNDS = 3
PENALTY = 0.03


class FrozenRecipe:
    def __init__(
        self,
        name: str,
        encoder_for: Callable[[Sequence[Example]], Encodes],
        optics: Optics,
        inherited: TrainedOn,
        workspace: Workspace,
        progress: Progress,
        cleanup: ExitStack,
    ) -> None:
        self.encoder, self.inherited = name, inherited
        self.optics = replace(optics, views=min(optics.views, 2), skims=False)
        self.settings: dict[str, Any] = {"frozen": True}
        self._workspace, self._progress = workspace, progress
        self._encoder_for, self._cleanup = encoder_for, cleanup

    def splits(self, examples: Sequence[Example]) -> list[Split]:
        encoder = RememberingEncoder(
            self._encoder_for(examples), self.optics.patches, self._workspace
        )
        self._cleanup.callback(encoder.close)
        self._headless = Network(self.optics, encoder, Head(()))
        files = embed_examples(examples, self._headless, self._workspace)
        self._files = {example.key: file for example, file in zip(examples, files, strict=True)}
        return cross_validation(examples)

    def fit(self, split: Split) -> Network:
        """Multiple-instance learning: each round picks the patches that show a slide's label."""
        head = None
        quota = max(2, PATCHES // len(split.training))
        for done in range(1, ROUNDS + 1):
            samples: list[tuple[Floats, Targets, Floats]] = []
            for example in split.training:
                samples += self._samples(example, head, quota)
            points, targets, weights = map(np.concatenate, zip(*samples, strict=True))
            head = _fit_head(points, targets, weights, head)
            self._progress(f"Fitting the head, {split.name}", done, ROUNDS)
        assert head is not None
        return replace(self._headless, head=head)

    def _samples(
        self, example: Example, head: Head | None, quota: int
    ) -> Iterator[tuple[Floats, Targets, Floats]]:
        """For each label that the slide teaches: embeddings, their targets and their weights."""
        stored = load_arrays(self._files[example.key])
        embeddings, targets = stored["embeddings"], stored["targets"]
        chosen: dict[int, Targets] = {
            int(target): np.flatnonzero(targets == target) for target in set(targets) - {-1}
        }
        if example.teaches_as_a_whole():
            chosen[example.target] = _patches_showing(embeddings[:, 0], example.target, head)
        random = np.random.default_rng(0)
        for target, rows in chosen.items():
            views = embeddings[random.permutation(rows)[: -(-quota // 2)]]
            points = views.reshape(-1, views.shape[-1]).astype(np.float32)
            weights = np.full(len(points), example.weight / len(points))
            yield points, np.full(len(points), target), weights


def _patches_showing(embeddings: Floats, target: int, head: Head | None) -> Targets:
    """Every patch of a normal slide is normal; a lesion may be a few patches in thousands."""
    if head is None or target == 0:
        return np.arange(len(embeddings))
    logits = head.logits(embeddings.astype(np.float32))
    odds = np.logaddexp.reduce(logits[:, AGREES[target]], axis=1) - logits[:, 0]
    count = min(MOST_LESION_PATCHES, max(1, round(LESION_SHARE * len(odds))))
    return np.argsort(-odds)[:count]


def _fit_head(points: Floats, targets: Targets, weights: Floats, earlier: Head | None) -> Head:
    """A `malignant` patch is shared between DCIS and invasive as the earlier head would."""
    shares = AGREES[targets] * (softmax(earlier.logits(points)) + 1e-6 if earlier else 1.0)
    shares *= (balanced(targets, weights) / shares.sum(axis=1))[:, None]
    rows, diagnoses = np.nonzero(shares)
    scaler = StandardScaler().fit(points)
    regression = LogisticRegression(C=1 / PENALTY, tol=1e-3, max_iter=300)
    regression.fit(scaler.transform(points[rows]), diagnoses, shares[rows, diagnoses])
    slopes = (regression.coef_ / scaler.scale_).T.astype(np.float32)
    return Head(((slopes, (regression.intercept_ - scaler.mean_ @ slopes).astype(np.float32)),))
