"""What `finetune` and `paper` share: regions, checkpoints, devices and export."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, load_model, save_model

from lobule.errors import DamagedRegionError, LobuleError
from lobule.geometry import Pixels
from lobule.patches import Network, Optics
from lobule.patches.network import OnnxEncoder
from lobule.patches.windows import read_window, windows_over
from lobule.progress import Progress
from lobule.store.files import replacing_file
from lobule.training.examples import Example
from lobule.training.network.encoders import PatchNetwork
from lobule.training.network.export import export_encoder, export_head
from lobule.training.network.fit import Schedule, fit
from lobule.training.network.loss import BatchSettings
from lobule.training.network.regions import regions_of
from lobule.training.network.sampling import Region, Sampler, Variety, balance
from lobule.training.workspace import Workspace

EXPORT_WINDOWS = 16


@dataclass(frozen=True)
class TrainingPlan:
    """One network's training."""

    name: str
    build: Callable[[], PatchNetwork]
    schedule: Schedule
    start: Sequence[Path] = ()  # tuned networks, from the mean of whose weights it starts
    watched: Sequence[Example] = ()  # they choose the epoch that is kept
    judge: Callable[[PatchNetwork], float] | None = None

    @property
    def key(self) -> tuple[object, ...]:
        watched = [(example.key, example.case.label) for example in self.watched]
        return self.name, self.schedule, watched, sorted(path.stem for path in self.start)


class Trainer:
    def __init__(
        self,
        optics: Optics,
        variety: Variety,
        device: str | None,
        space: Workspace,
        progress: Progress,
    ) -> None:
        self.optics, self.variety, self.device = optics, variety, _device(device)
        self.workspace, self._progress = space, progress
        self._regions: dict[Example, list[Region]] = {}

    def cut(self, examples: Sequence[Example]) -> None:
        for number, example in enumerate(examples):
            self._regions[example] = regions_of(example, number, self.optics, self.workspace)
            self._progress("Cutting regions", number + 1, len(examples))

    def sampler(self, examples: Sequence[Example]) -> Sampler:
        regions = [region for example in examples for region in self._regions[example]]
        if not regions:
            raise LobuleError(
                "A fold has no labelled patch. Give its slides labels, or outlines that cover "
                f"whole patches of {self.optics.patch_um:.0f} µm."
            )
        return Sampler(balance(regions), self.optics, self.variety)

    def epoch_steps(self, examples: Sequence[Example], batch: BatchSettings) -> int:
        """Enough to draw as much tissue as the slides hold."""
        windows = sum(example.cover().sum() for example in examples) / self.optics.patches**2
        return math.ceil(windows / (batch.bags * batch.windows))

    def network(self, plan: TrainingPlan, examples: Sequence[Example], task: str) -> Network:
        """Trained and exported, unless the workspace already has it."""
        trained = self.trained(plan, examples, task).cpu()
        path = self.weights(plan, examples).with_suffix(".onnx")
        if not path.exists():
            windows = real_windows(examples, self.optics)
            onnx = export_encoder(trained.encoder, self.optics, windows)
            with replacing_file(path) as partial:
                partial.write_bytes(onnx)
        return Network(self.optics, OnnxEncoder(path.read_bytes()), export_head(trained))

    def weights(self, plan: TrainingPlan, examples: Sequence[Example]) -> Path:
        taught = [(example.key, example.case.label, example.weight) for example in examples]
        return self.workspace.path("networks", (plan.key, self.variety, taught), ".safetensors")

    def trained(self, plan: TrainingPlan, examples: Sequence[Example], task: str) -> PatchNetwork:
        weights = self.weights(plan, examples)
        torch.manual_seed(plan.schedule.seed)
        network = plan.build()
        if weights.exists():
            load_model(network, weights)
            return network.eval().to(self.device)
        if plan.start:
            network.load_state_dict(_mean_weights(plan.start))
        checkpoint, steps = weights.with_suffix(".checkpoint"), plan.schedule.steps
        fit(
            network.to(self.device),
            self.sampler(examples),
            plan.schedule,
            judge=plan.judge,
            checkpoint=checkpoint,
            on_step=lambda done: self._progress(f"Training {plan.name}, {task}", done, steps),
        )
        with replacing_file(weights) as partial:
            save_model(network, str(partial))
        checkpoint.unlink(missing_ok=True)
        return network


def _mean_weights(paths: Sequence[Path]) -> dict[str, torch.Tensor]:
    total = load_file(paths[0])
    for path in paths[1:]:
        total = {name: total[name] + value for name, value in load_file(path).items()}
    return {name: value / len(paths) for name, value in total.items()}


def real_windows(examples: Sequence[Example], optics: Optics) -> list[Pixels]:
    """Tissue from across the cohort, by which int8 is set and checked."""
    random, windows = np.random.default_rng(0), []
    for index in random.integers(len(examples), size=EXPORT_WINDOWS):
        cover = examples[index].cover()
        places = windows_over(cover >= cover.max() / 2, optics)
        with examples[index].open() as slide, suppress(DamagedRegionError):
            windows.append(read_window(slide, places[random.integers(len(places))], optics))
    return windows


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError):
        raise LobuleError(f"PyTorch cannot use the device {name!r}. Try --device cpu.") from None
    return device
