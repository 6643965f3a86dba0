"""One step's loss, from labels that may belong to whole slides or name only `malignant`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lobule.training.network.augment import augment
from lobule.training.network.encoders import PatchNetwork
from lobule.training.network.sampling import Batch, Sampler
from lobule.training.targets import AGREES, LESION_SHARE, UNLABELLED


@dataclass(frozen=True)
class Lesson:
    bags: int = 16
    windows: int = 1  # in a bag
    augmentation: float = 1.0
    lesion_share: float = LESION_SHARE
    mosaics: float = 0.5  # the share of windows that join two slides
    smoothing: float = 0.1


def batch_loss(
    network: PatchNetwork, sampler: Sampler, lesson: Lesson, random: np.random.Generator
) -> Tensor:
    batch = sampler.draw(lesson.bags, lesson.windows, random)
    pixels = augment(pixels_of(batch, network), lesson.augmentation)
    moved = _mosaic(lesson, network.patches).to(pixels.device)
    moved_pixels = functional.interpolate(moved.float()[:, None], pixels.shape[-1]) > 0
    pixels = torch.where(moved_pixels, pixels.roll(1, 0), pixels)
    logits = logits_of(network, pixels)
    logits = torch.where(moved[..., None], logits.roll(-1, 0), logits)
    _note_evidence(sampler, batch, logits.detach())
    return _label_loss(logits, batch, lesson)


def pixels_of(batch: Batch, network: PatchNetwork) -> Tensor:
    device = network.encoder.mean.device
    return torch.from_numpy(batch.pixels).to(device).permute(0, 1, 4, 2, 3) / 255


def logits_of(network: PatchNetwork, bags: Tensor) -> Tensor:
    """(bags, windows, patches, patches, 4)."""
    pixels = bags.flatten(0, 1)
    if pixels.shape[-1] != network.encoder.side:
        pixels = functional.interpolate(pixels, network.encoder.side, mode="bicubic")
    with torch.autocast(pixels.device.type, torch.bfloat16, _has_bfloat16(pixels.device)):
        logits: Tensor = network(pixels)
    return torch.unflatten(logits.float(), 0, bags.shape[:2])


def _has_bfloat16(device: torch.device) -> bool:
    """Where it is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def pool_bag(logits: Tensor, share: float) -> Tensor:
    """A bag's logits from its patches' (bags, patches, 4).

    Each lesion is judged by the share of patches that show it most against normal tissue, so
    that stroma and fat neither dilute a lesion nor learn its label.
    """
    against_normal = logits - logits[..., :1]
    return against_normal.topk(max(1, round(share * logits.shape[1])), dim=1).values.mean(1)


def _label_loss(logits: Tensor, batch: Batch, lesson: Lesson) -> Tensor:
    """Every bag weighs the same, whether its slide's label or outlines teach it."""
    targets, patch_targets = (
        torch.from_numpy(labels).to(logits.device)
        for labels in (batch.targets, batch.patch_targets)
    )
    pooled = pool_bag(logits.flatten(1, 3), lesson.lesion_share)
    by_label = _cross_entropy(pooled, targets, lesson.smoothing)
    by_patch = _cross_entropy(logits, patch_targets, lesson.smoothing).flatten(1).sum(1)
    outlined = (patch_targets != UNLABELLED).flatten(1).sum(1)
    return (by_label + by_patch / outlined.clamp_min(1)).mean()


def _cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    agrees = torch.as_tensor(AGREES, device=logits.device)[targets]
    log_probabilities = logits.log_softmax(-1)
    hit = log_probabilities.masked_fill(~agrees, -torch.inf).logsumexp(-1)
    loss = -(1 - smoothing) * hit - smoothing * log_probabilities.mean(-1)
    return loss * (targets != UNLABELLED)


def _note_evidence(sampler: Sampler, batch: Batch, logits: Tensor) -> None:
    if sampler.chooses_regions:  # otherwise there is no reason to wait for the GPU
        probabilities = logits.softmax(-1).flatten(2, 3).numpy(force=True)
        agreeing = (probabilities * AGREES[batch.targets][:, None, None]).sum(-1)
        # A normal slide teaches most where it looks least normal.
        normal = (batch.targets == 0)[:, None]
        sampler.evidence[batch.regions] = np.where(normal, 1 - agreeing.min(-1), agreeing.max(-1))


def _mosaic(lesson: Lesson, patches: int) -> Tensor:
    """The patches of each window that move to the next bag's: (windows, patches, patches).

    Beside another slide's tissue, a patch has to be judged on what it shows itself.
    """
    moved = torch.zeros(lesson.windows, patches, patches, dtype=torch.bool)
    for window in moved:
        if patches > 1 and torch.rand(()) < lesson.mosaics:
            cut = int(torch.randint(1, patches, ()))
            (window if torch.rand(()) < 0.5 else window.T)[:cut] = True
    return moved
