"""The training loop, which a checkpoint lets go on after a kill."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lobule.store.files import replacing_file
from lobule.training.network.encoders import PatchNetwork
from lobule.training.network.loss import BatchSettings, batch_loss
from lobule.training.network.sampling import Sampler

CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float  # at the last layer of the encoder
    batch: BatchSettings
    plain_sgd: bool = False  # at a constant rate, as in the paper; otherwise AdamW in one cycle
    epoch_steps: int = 0  # how often to ask the judge
    skimmed: float = 0.0  # the share of the steps that see only half of each window's tokens
    frozen: float = 0.0  # the share of the encoder's layers, from the first, that stay as they are
    seed: int = 0


def fit(
    network: PatchNetwork,
    sampler: Sampler,
    schedule: Schedule,
    *,
    judge: Callable[[PatchNetwork], float] | None = None,
    checkpoint: Path | None = None,
    on_step: Callable[[int], None] = lambda done: None,
) -> None:
    """Train in place. With a `judge`, the epoch that it scores highest is kept."""
    optimiser = _optimiser(network, schedule)
    peaks = [group["lr"] for group in optimiser.param_groups]
    state: dict[str, Any] = {"done": 0, "best": None, "best_score": -1.0}
    if checkpoint and checkpoint.exists():
        state = torch.load(checkpoint, "cpu", weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        sampler.evidence = state["evidence"].numpy()
    saved = time.monotonic()
    for done in range(state["done"] + 1, schedule.steps + 1):
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"] = peak * (1 if schedule.plain_sgd else _one_cycle(done / schedule.steps))
        # Seeded by the step, so that a resumed run is the same as an unbroken one.
        random = np.random.default_rng([schedule.seed, done])
        torch.manual_seed(int(random.integers(2**31)))
        network.encoder.skims = done <= schedule.skimmed * schedule.steps
        optimiser.zero_grad()
        batch_loss(network.train(), sampler, schedule.batch, random).backward()
        if not schedule.plain_sgd:
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        ends_epoch = done == schedule.steps or done % (schedule.epoch_steps or schedule.steps) == 0
        if judge and ends_epoch and (score := judge(network.eval())) > state["best_score"]:
            best = {name: value.cpu().clone() for name, value in network.state_dict().items()}
            state |= {"best": best, "best_score": score}
        if checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
            state |= {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            with replacing_file(checkpoint) as partial:
                evidence = torch.from_numpy(sampler.evidence)
                torch.save(state | {"done": done, "evidence": evidence}, partial)
            saved = time.monotonic()
        on_step(done)
    if state["best"]:
        network.load_state_dict(state["best"])
    network.eval()


def _one_cycle(share_done: float) -> float:
    return min(share_done * 10, 0.51 + 0.5 * float(np.cos(np.pi * share_done)))


def _optimiser(network: PatchNetwork, schedule: Schedule) -> torch.optim.Optimizer:
    if schedule.plain_sgd:
        return torch.optim.SGD(network.parameters(), schedule.rate)
    # Early layers, whose features are the most general, move the least.
    weights = list(network.encoder.parameters())
    for weight in weights[: round(schedule.frozen * len(weights))]:
        weight.requires_grad_(False)
    depths = np.array_split(np.arange(len(weights)), min(12, len(weights)))
    rates = schedule.rate * np.geomspace(0.3, 1, len(depths))
    groups = [
        {"params": [weights[index] for index in depth], "lr": float(rate)}
        for depth, rate in zip(depths, rates, strict=True)
    ]
    groups.append({"params": list(network.head.parameters()), "lr": 1e-3})
    return torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
