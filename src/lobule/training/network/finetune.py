"""The `finetune` recipe: a pretrained encoder, tuned whole or left frozen."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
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
from lobule.training.network.lesson import Lesson
from lobule.training.network.pretrained import load_encoder
from lobule.training.network.trainer import Course, Trainer, real_windows
from lobule.training.options import Options
from lobule.training.recipe import Split, cross_validation
from lobule.training.workspace import Workspace

ENCODER, SIDE = "vit_small_patch14_reg4_dinov2.lvd142m", 224
WINDOW_UM, PATCH_UM = 410, 102
EPOCHS, MOST_STEPS = 60, 20_000
LESSON = Lesson()
ZOOM, DROP_PATH = 1.25, 0.1
TRANSFORMER_RATE, CONVOLUTION_RATE = 1e-4, 3e-4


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
        return OnnxEncoder(export_encoder(encoder, optics.patches, windows))

    return FrozenRecipe(name, exported, optics, TrainedOn(), workspace, progress, cleanup)


class FinetuneRecipe:
    inherited = TrainedOn()

    def __init__(self, options: Options, workspace: Workspace, progress: Progress) -> None:
        self.encoder, encoder, self.optics = chosen_encoder(options)
        self._options = options
        self._trainer = Trainer(self.optics, ZOOM, options.device, workspace, progress)
        self._rates = {self.encoder: _rate(encoder)}
        self._rates |= {name: _rate(self._build(name).encoder) for name in options.teachers}
        self.settings: dict[str, Any] = {
            "epochs": options.epochs or EPOCHS,
            "teachers": options.teachers,
        }

    def splits(self, examples: Sequence[Example]) -> list[Split]:
        self._trainer.cut(examples)
        return cross_validation(examples)

    def fit(self, split: Split) -> Network:
        return self._trainer.network(self.course(split), split.training, split.name)

    def course(self, split: Split) -> Course:
        options, lesson = self._options, LESSON
        steps = options.steps or self._trainer.epoch_steps(split.training, lesson)
        steps = options.epochs * steps if options.epochs else min(EPOCHS * steps, MOST_STEPS)

        def alone(name: str) -> Course:
            return Course(
                name, partial(self._build, name), Schedule(steps, self._rates[name], lesson)
            )

        return replace(alone(self.encoder), teachers=[alone(name) for name in options.teachers])

    def _build(self, name: str) -> PatchNetwork:
        return PatchNetwork(
            load_encoder(name, self.optics.window_px, DROP_PATH), self.optics.patches
        )


def _rate(encoder: Encoder) -> float:
    convolutions = sum(isinstance(layer, torch.nn.Conv2d) for layer in encoder.modules())
    return CONVOLUTION_RATE if convolutions > 5 else TRANSFORMER_RATE
