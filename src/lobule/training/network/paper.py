"""The `paper` recipe: Inception V3 from random weights, as Mi et al. trained it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import timm
import torch

from lobule.cohorts import assign_folds
from lobule.errors import LobuleError
from lobule.model.manifest import TrainedOn
from lobule.patches import Network, Optics
from lobule.progress import Progress
from lobule.training.examples import Example
from lobule.training.network.encoders import Encoder, PatchNetwork
from lobule.training.network.fit import Schedule
from lobule.training.network.loss import BatchSettings, logits_of, pixels_of
from lobule.training.network.sampling import UNVARIED, Sampler
from lobule.training.network.trainer import Trainer, TrainingPlan
from lobule.training.options import Options
from lobule.training.recipe import Split
from lobule.training.targets import AGREES, UNLABELLED
from lobule.training.workspace import Workspace

EPOCHS, RATE, HIDDEN_UNITS = 100, 0.001, 1024
# The paper gives no batch size; eight patches fit the memory of its GPU.
BATCH = BatchSettings(bags=4, windows=2, augmentation=0.3, exchanged=0, smoothing=0)
MOST_JUDGED_BATCHES = 250


class PaperRecipe:
    encoder = "inception_v3"
    optics = Optics(mpp=0.2, window_px=1024, patches=1, least_tissue=0.5)
    inherited = TrainedOn()

    def __init__(self, options: Options, workspace: Workspace, progress: Progress) -> None:
        self._epochs, self._steps = options.epochs or EPOCHS, options.steps
        self._trainer = Trainer(self.optics, UNVARIED, options.device, workspace, progress)
        self.settings: dict[str, Any] = {"epochs": self._epochs, "steps": self._steps}

    def splits(self, examples: Sequence[Example]) -> list[Split]:
        """A fifth is left out: half of it chooses the epoch, and the other half is scored."""
        folds = sorted({example.fold for example in examples})
        left_out = [e for e in examples if e.fold in folds[-max(1, round(len(folds) / 5)) :]]
        halves = assign_folds([replace(e.case, fold=None, site=None) for e in left_out], count=2)
        watched, scored = (
            [e for e, h in zip(left_out, halves, strict=True) if h == n] for n in (0, 1)
        )
        if not (watched and scored):
            raise LobuleError("The paper recipe needs two patients or more in the last fold.")
        self._trainer.cut([example for example in examples if example not in scored])
        training = [example for example in examples if example not in left_out]
        return [Split("8:2 split", training, scored, watched)]

    def fit(self, split: Split) -> Network:
        steps = self._steps or self._trainer.epoch_steps(split.training, BATCH)
        judged = min(MOST_JUDGED_BATCHES, steps, self._trainer.epoch_steps(split.watched, BATCH))
        plan = TrainingPlan(
            self.encoder,
            self._build,
            Schedule(self._epochs * steps, RATE, BATCH, plain_sgd=True, epoch_steps=steps),
            watched=split.watched,
            judge=partial(_accuracy, self._trainer.sampler(split.watched), judged),
        )
        return self._trainer.network(plan, split.training, split.name)

    def _build(self) -> PatchNetwork:
        body = timm.create_model(self.encoder, pretrained=False, num_classes=0)
        encoder = Encoder(body, [0.5] * 3, [0.5] * 3, self.optics.window_px)
        return PatchNetwork(encoder, self.optics.patches, HIDDEN_UNITS)


@torch.no_grad()
def _accuracy(sampler: Sampler, batches: int, network: PatchNetwork) -> float:
    """On the same balanced draw of patches after every epoch."""
    random, hits = np.random.default_rng(0), []
    for _ in range(batches):
        batch = sampler.draw(BATCH.bags * BATCH.windows, 1, random)
        calls = logits_of(network, pixels_of(batch, network)).argmax(-1).flatten().tolist()
        targets = np.maximum(batch.targets, batch.patch_targets.ravel())
        hits += AGREES[targets, calls][targets != UNLABELLED].tolist()
    return sum(hits) / max(len(hits), 1)
