"""A small U-Net that does no work at full resolution, and its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lobule.training.nuclei.fields import CELL_TYPES, Plane

_CENTRE_SIGMA = 2.4  # pixels
_OFFSET_UNIT = 4.0


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.03))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _layer(width, width), _layer(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.second(torch.relu(self.first(features))))


def _down(inputs: int, outputs: int, size: int, blocks: int) -> nn.Sequential:
    residuals = (_Residual(outputs) for _ in range(blocks))
    return nn.Sequential(_layer(inputs, outputs, size, 2), nn.ReLU(), *residuals)


class _Up(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.narrow, self.refine = _layer(inputs, outputs, 1), _Residual(outputs)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        joined = fine + functional.interpolate(self.narrow(coarse), scale_factor=2.0)
        refined: Tensor = self.refine(torch.relu(joined))
        return refined


class UNet(nn.Module):
    """Takes RGB from 0 to 1, with sides that are multiples of 8.

    Gives four maps (the log-odds of nucleus and of centre, and the step in x and y to the centre)
    and, at a quarter of the resolution, the log-odds of each cell type.
    """

    def __init__(self) -> None:
        super().__init__()
        self.to_half, self.to_quarter = _down(3, 32, 6, 1), _down(32, 64, 4, 1)
        self.to_eighth = _down(64, 96, 4, 2)
        self.up_to_quarter, self.up_to_half = _Up(96, 64), _Up(64, 32)
        self.maps = nn.Conv2d(32, 4 * 4, 3, padding=1)
        self.cell_types = nn.Conv2d(64, len(CELL_TYPES), 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # White becomes zero, so the convolutions' padding is glass.
        half = self.to_half(1 - images)
        quarter = self.to_quarter(half)
        quarter = self.up_to_quarter(self.to_eighth(quarter), quarter)
        maps = self.maps(self.up_to_half(quarter, half))
        return functional.pixel_shuffle(maps, 2), self.cell_types(quarter)


def losses(maps: Tensor, cell_types: Tensor, planes: Tensor) -> Tensor:
    """The weighted losses of nucleus (two), centre, step to the centre and cell type."""
    nucleus, weight = planes[:, Plane.NUCLEUS], planes[:, Plane.NUCLEUS_WEIGHT]
    to_centre = planes[:, Plane.TO_CENTRE_X : Plane.TO_CENTRE_Y + 1]
    bump = (to_centre.square().sum(1) / (-2 * _CENTRE_SIGMA**2)).exp()
    centre = bump * planes[:, Plane.HAS_CENTRE]
    found = maps[:, 0].sigmoid()
    dice = 2 * _mean(found * nucleus, weight) / (_mean(found + nucleus, weight) + 1e-6)
    step_error = functional.smooth_l1_loss(
        maps[:, 2:], to_centre / _OFFSET_UNIT, reduction="none", beta=0.15
    )
    types = planes[:, Plane.CELL_TYPE, 2::4, 2::4].long()
    type_error = functional.cross_entropy(cell_types, (types - 1).clamp(min=0), reduction="none")
    return torch.stack(
        [
            _mean(_cross_entropy(maps[:, 0], nucleus), weight),
            0.5 * (1 - dice),
            6 * _mean(_cross_entropy(maps[:, 1], centre), planes[:, Plane.CENTRE_WEIGHT]),
            0.6 * _mean(step_error.sum(1), planes[:, Plane.TO_CENTRE_WEIGHT]),
            0.08 * _mean(type_error, (types > 0).float()),
        ]
    )


def _cross_entropy(log_odds: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(log_odds, truth, reduction="none")


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1)
