"""Muon (Jordan et al. 2024) for convolutions, which PyTorch's own takes only as matrices."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.92, 0.05


class Muon:
    """Momentum, made orthogonal and scaled so that AdamW's learning rates serve."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self._moving = [(weight, torch.zeros_like(weight)) for weight in weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, velocity in self._moving:
            assert weight.grad is not None
            velocity.mul_(_MOMENTUM).add_(weight.grad)
            ahead = weight.grad.add(velocity, alpha=_MOMENTUM).reshape(len(weight), -1)
            update = _orthogonal(ahead).reshape(weight.shape)
            weight.mul_(1 - rate * _DECAY).sub_(update, alpha=0.2 * rate * ahead.shape[1] ** 0.5)


def _orthogonal(wide: Tensor) -> Tensor:
    """Five Newton-Schulz steps bring every singular value near 1."""
    matrix: Tensor = (wide / (wide.norm() + 1e-7)).bfloat16()
    for _ in range(5):
        square = matrix @ matrix.T
        polynomial = torch.addmm(square, square, square, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix.float()
