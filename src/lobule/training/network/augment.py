"""What other laboratories, scanners and microscopes do to the same tissue."""

import torch
from torch import Tensor
from torch.nn import functional

from lobule.training.stains import AMOUNT_SPREAD, HUE_SPREAD, STAINS


def augment(bags: Tensor, strength: float) -> Tensor:
    """Vary (bags, windows, 3, side, side) pixels in 0-1; a bag's windows change together."""
    bags = _restain(bags, strength)
    bags = _borrow_colours(bags, 0.3 * min(strength, 1))
    return _refocus(_relight(bags, strength), strength).clamp(0, 1)


def _spread(bags: Tensor, width: float, channels: int = 1) -> Tensor:
    return (torch.rand(len(bags), 1, channels, 1, 1, device=bags.device) * 2 - 1) * width


def _sometimes(bags: Tensor, chance: float) -> Tensor:
    return torch.rand(len(bags), 1, 1, 1, 1, device=bags.device) < chance


def _restain(bags: Tensor, strength: float) -> Tensor:
    """Change the amount and the hue of each dye."""
    stains = torch.as_tensor(STAINS, dtype=bags.dtype, device=bags.device)
    amounts = _spread(bags, AMOUNT_SPREAD * strength, 3).exp().view(-1, 3, 1)
    hues = stains + torch.randn(len(bags), 3, 3, device=bags.device) * HUE_SPREAD * strength
    mixing = stains.inverse() @ (amounts * hues)
    density = torch.einsum("bwchx,bcd->bwdhx", -bags.clamp_min(0.01).log(), mixing)
    return (-density).exp().clamp(0, 1)


def _borrow_colours(bags: Tensor, chance: float) -> Tensor:
    """Take another slide's mean colour, so that no colour belongs to one source or class."""
    mean = bags.mean((1, 3, 4), keepdim=True)
    borrowed = bags * (mean.roll(1, 0) / mean.clamp_min(0.05))
    return torch.where(_sometimes(bags, chance), borrowed, bags).clamp(0, 1)


def _relight(bags: Tensor, strength: float) -> Tensor:
    bags = bags.clamp_min(1e-3) ** _spread(bags, 0.3 * strength).exp()
    grey = bags.mean(2, keepdim=True)
    saturation = _spread(bags, 0.5 * strength).exp() * ~_sometimes(bags, 0.08 * strength)
    bags = grey + (bags - grey) * saturation
    mean = bags.mean((1, 3, 4), keepdim=True)
    bags = mean + (bags - mean) * _spread(bags, 0.3 * strength).exp()
    return bags * (1 + _spread(bags, 0.12 * strength) + _spread(bags, 0.05 * strength, 3))


def _refocus(bags: Tensor, strength: float) -> Tensor:
    """Blur or sharpen; smear the colour, as JPEG does; add a camera's noise."""
    detail = bags - _blur(bags)
    colour_detail = detail - detail.mean(2, keepdim=True)
    bags = bags - colour_detail * _sometimes(bags, 0.3 * strength) * 0.7
    bags = bags + detail * (_spread(bags, 0.8) * min(strength, 1)) * _sometimes(bags, 0.7)
    return bags + torch.randn(bags.shape[2:], device=bags.device) * _spread(bags, 0.02 * strength)


def _blur(bags: Tensor) -> Tensor:
    soft = functional.pad(bags.flatten(0, 1), (2, 2, 2, 2), "replicate")
    for _ in range(2):
        soft = soft[..., :-2] + soft[..., 1:-1] + soft[..., 2:]
        soft = soft[..., :-2, :] + soft[..., 1:-1, :] + soft[..., 2:, :]
    return soft.view_as(bags) / 81
