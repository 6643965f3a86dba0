"""The `finetune` recipe: a pretrained encoder, tuned whole or left frozen."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from lobule.model.manifest import TrainedOn
from lobule.patches import Network, Optics
from lobule.patches.network import OnnxEncoder
from lobule.progress import Progress
from lobule.training.examples import Example
from lobule.training.frozen import FrozenRecipe
from lobule.training.network.encoders import Encoder, PatchNetwork
from lobule.training.network.export import export_encoder
from lobule.training.network.fit import Schedule
from lobule.training.network.loss import BatchSettings
from lobule.training.network.pretrained import load_encoder
from lobule.training.network.sampling import Variety
from lobule.training.network.trainer import Trainer, TrainingPlan, real_windows
from lobule.training.options import Options
from lobule.training.recipe import Split, cross_validation
from lobule.training.workspace import Workspace

ENCODER, SIDE = "vit_small_patch14_reg4_dinov2.lvd142m", 224
WINDOW_UM, PATCH_UM = 560, 112
EPOCHS, LEAST_STEPS, MOST_STEPS, LAST_LONGER = 5, 450, 20_000, 2
# One window of a field usually shows its diagnosis; one window of a whole slide seldom does.
BATCH, SLIDE_BATCH = BatchSettings(), BatchSettings(bags=6, windows=3)
TRANSFORMER = Schedule(LEAST_STEPS, 6e-5, BATCH, skimmed=0.9, frozen=0.34)
CONVOLUTIONS = Schedule(LEAST_STEPS, 3e-4, BATCH)
DROP_PATH = 0.1


def chosen_encoder(options: Options) -> tuple[str, Encoder, Optics]:
    """The encoder's name, the encoder, and how it will look at slides."""
    name = options.encoder or ENCODER
    encoder = load_encoder(name, SIDE if name == ENCODER else None, DROP_PATH)
    mpp = options.scale or round(WINDOW_UM / encoder.side, 2)
    return name, encoder, Optics(mpp, encoder.side, max(1, round(mpp * encoder.side / PATCH_UM)), 4)


def frozen_recipe(
    options: Options, workspace: Workspace, progress: Progress, cleanup: ExitStack
) -> FrozenRecipe:
    """The encoder is exported as it is, and from there the `fast` recipe takes over."""
    name, encoder, optics = chosen_encoder(options)

    def exported(examples: Sequence[Example]) -> OnnxEncoder:
        windows = real_windows(examples, optics)
        return OnnxEncoder(export_encoder(encoder, optics, windows))

    return FrozenRecipe(name, exported, optics, TrainedOn(), workspace, progress, cleanup)


class FinetuneRecipe:
    """The network that is kept starts from the mean of the folds' networks, so none is wasted."""

    inherited = TrainedOn()

    def __init__(self, options: Options, workspace: Workspace, progress: Progress) -> None:
        self.encoder, encoder, optics = chosen_encoder(options)
        # What a skim costs has been measured only for this encoder at its own scale.
        self.optics = replace(optics, skims=self.encoder == ENCODER and not options.scale)
        self._options = options
        self._trainer = Trainer(self.optics, Variety(), options.device, workspace, progress)
        convolutions = sum(isinstance(layer, torch.nn.Conv2d) for layer in encoder.modules())
        self._schedule = CONVOLUTIONS if convolutions > 5 else TRANSFORMER
        self._of_folds: set[Path] = set()
        self.settings: dict[str, Any] = {"epochs": options.epochs, "steps": options.steps}

    def splits(self, examples: Sequence[Example]) -> list[Split]:
        self._trainer.cut(examples)
        self._everyone = len(examples)
        return cross_validation(examples)

    def fit(self, split: Split) -> Network:
        plan = self.plan(split)
        if not plan.start:
            self._of_folds.add(self._trainer.weights(plan, split.training))
        return self._trainer.network(plan, split.training, split.name)

    def plan(self, split: Split) -> TrainingPlan:
        whole_slides = self._trainer.sampler(split.training).chooses_regions
        batch = SLIDE_BATCH if whole_slides else BATCH
        last = len(split.training) == self._everyone
        steps = self._options.steps or self._trainer.epoch_steps(split.training, batch)
        if self._options.epochs or self._options.steps:
            steps *= self._options.epochs or EPOCHS
        else:
            steps = min(max(EPOCHS * steps, LEAST_STEPS), MOST_STEPS) * (LAST_LONGER if last else 1)
        schedule = replace(self._schedule, steps=steps, batch=batch)
        if last:  # gently, so as not to undo the averaging
            schedule = replace(schedule, rate=schedule.rate / 2, seed=1)
        return TrainingPlan(
            self.encoder, self._build, schedule, sorted(self._of_folds) if last else ()
        )

    def _build(self) -> PatchNetwork:
        encoder = load_encoder(self.encoder, self.optics.window_px, DROP_PATH)
        encoder.with_class_token = self.encoder == ENCODER
        return PatchNetwork(encoder, self.optics.patches)
