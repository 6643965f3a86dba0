"""One step's loss, from labels that may belong to whole slides or name only `malignant`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lobule.training.network.augment import augment
from lobule.training.network.encoders import PatchNetwork
from lobule.training.network.sampling import Batch, Sampler
from lobule.training.targets import AGREES, NORMAL, UNLABELLED

LESION_SHARE = 0.4  # of a bag's patches, on which its label rests
PATCH_WEIGHT = 0.7  # of what a bag's label implies for its single patches


@dataclass(frozen=True)
class BatchSettings:
    bags: int = 12
    windows: int = 1  # in a bag
    augmentation: float = 1.0
    exchanged: float = 0.45  # the share of bags that exchange a block of patches with another
    smoothing: float = 0.06


def batch_loss(
    network: PatchNetwork, sampler: Sampler, settings: BatchSettings, random: np.random.Generator
) -> Tensor:
    batch = sampler.draw(settings.bags, settings.windows, random)
    pixels = augment(pixels_of(batch, network), settings.augmentation)
    partners, blocks = _exchanges(settings, network.patches, random)
    moved = torch.from_numpy(blocks).to(pixels.device)
    moved_pixels = functional.interpolate(moved.float(), pixels.shape[-1]) > 0
    pixels = torch.where(moved_pixels[:, :, None], pixels[partners], pixels)
    logits = logits_of(network, pixels)
    logits = torch.where(moved[..., None], logits[partners], logits)
    _note_evidence(sampler, batch, logits.detach())
    return _label_loss(logits, batch, settings.smoothing)


def pixels_of(batch: Batch, network: PatchNetwork) -> Tensor:
    device = network.encoder.mean.device
    return torch.from_numpy(batch.pixels).to(device).permute(0, 1, 4, 2, 3) / 255


def logits_of(network: PatchNetwork, bags: Tensor) -> Tensor:
    """(bags, windows, patches, patches, 4)."""
    pixels = bags.flatten(0, 1).contiguous(memory_format=torch.channels_last)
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


def _pool_bag(logits: Tensor, eligible: Tensor) -> Tensor:
    """A bag's logits from its patches' (bags, patches, 4).

    Each lesion is judged by the eligible patches that show it most against normal tissue, so
    that stroma and fat neither dilute a lesion nor learn its label.
    """
    against_normal = logits - logits[..., :1]
    ranked = against_normal.masked_fill(~eligible[..., None], -torch.inf)
    best = ranked.topk(max(1, round(LESION_SHARE * logits.shape[1])), dim=1).values
    counted = best.isfinite()
    return best.where(counted, 0).sum(1) / counted.sum(1).clamp_min(1)


def _label_loss(logits: Tensor, batch: Batch, smoothing: float) -> Tensor:
    logits = logits.flatten(1, 3)
    targets = torch.from_numpy(batch.targets).to(logits.device)
    outlined = torch.from_numpy(batch.patch_targets).to(logits.device).flatten(1)
    bare = torch.from_numpy(batch.bare).to(logits.device).flatten(1)
    crowded = torch.from_numpy(batch.crowded).to(logits.device).flatten(1)

    shows_nuclei = (~bare).any(1)
    by_label = _cross_entropy(_pool_bag(logits, ~bare), targets, smoothing) * shows_nuclei
    outlined_count = (outlined != UNLABELLED).sum(1).clamp_min(1)
    by_outline = _cross_entropy(logits, outlined, smoothing).sum(1) / outlined_count

    shows_label = crowded | (targets == NORMAL)[:, None]
    implied = targets[:, None].where(shows_label, UNLABELLED)
    # Where a lesion's bag shows no nuclei at all, they may only be too pale to count.
    surely_bare = bare & shows_nuclei[:, None] & (outlined == UNLABELLED)
    implied = implied.masked_fill(surely_bare, NORMAL)
    by_patch = _cross_entropy(logits, implied, smoothing).mean(1)
    return (by_label + by_outline + PATCH_WEIGHT * by_patch).mean()


def _cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    agrees = torch.as_tensor(AGREES, device=logits.device)[targets]
    log_probabilities = logits.log_softmax(-1)
    hit = log_probabilities.masked_fill(~agrees, -torch.inf).logsumexp(-1)
    # Smoothing towards all four would teach that a `malignant` slide is as much DCIS as invasive.
    miss = (log_probabilities * ~agrees).sum(-1) / (~agrees).sum(-1).clamp_min(1)
    loss = -(1 - smoothing) * hit - smoothing * miss
    return loss * (targets != UNLABELLED)


def _note_evidence(sampler: Sampler, batch: Batch, logits: Tensor) -> None:
    if sampler.chooses_regions:  # otherwise there is no reason to wait for the GPU
        probabilities = logits.softmax(-1).flatten(2, 3).numpy(force=True)
        agreeing = (probabilities * AGREES[batch.targets][:, None, None]).sum(-1)
        # A normal slide teaches most where it looks least normal.
        normal = (batch.targets == NORMAL)[:, None]
        sampler.evidence[batch.regions] = np.where(normal, 1 - agreeing.min(-1), agreeing.max(-1))


def _exchanges(
    settings: BatchSettings, patches: int, random: np.random.Generator
) -> tuple[list[int], np.ndarray]:
    """Each bag's partner, and the patches that the two swap: (bags, windows, patches, patches).

    Set into another slide's tissue, a small focus has to be judged on what it shows itself.
    """
    partners = list(range(settings.bags))
    moved = np.zeros((settings.bags, settings.windows, patches, patches), bool)
    for first in range(0, settings.bags - 1, 2):
        if patches > 1 and random.random() < settings.exchanged:
            partners[first], partners[first + 1] = first + 1, first
            height, width = random.integers(patches // 2, (patches, patches + 1))
            block = np.zeros((patches, patches), bool)
            block[:height, :width] = True
            moved[first : first + 2] = np.rot90(block, int(random.integers(4)))
    return partners, moved
