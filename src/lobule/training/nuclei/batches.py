"""Random crops, turned, stretched and restained, made on the device that trains."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lobule.training.nuclei.fields import SIDE, Field, Plane, squares_of

CROP = 128  # pixels at 0.5 µm, half as fine as the squares
_SHARES = {"outlined": 0.38, "foreground": 0.24, "dotted": 0.38}
# Optical densities of haematoxylin, eosin and what is left (Ruifrok and Johnston 2001).
_STAINS = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (-0.33, -0.08, 0.94))


class Batches:
    """Holds all squares on the device, one below another, so that one call samples a batch."""

    def __init__(self, fields: list[Field], device: str) -> None:
        kinds = [field.kind for field in fields]
        chances, pixels, planes = [], [], []
        with ThreadPoolExecutor(4) as pool:
            for kind, squares in zip(kinds, pool.map(squares_of, fields), strict=True):
                for image, targets in squares:
                    chances.append(_SHARES[kind] / kinds.count(kind) / len(squares))
                    pixels.append(torch.from_numpy(image).to(device))
                    planes.append(torch.from_numpy(targets).to(device))
        self._device = device
        self._chances = np.array(chances) / sum(chances)
        self._pixels = torch.cat(pixels).permute(2, 0, 1)[None].float() / 255
        self._planes = torch.cat(planes, dim=1)[None]
        self._stains = torch.tensor(_STAINS, device=device)
        self._unmix = torch.linalg.inv(torch.tensor(_STAINS)).to(device)
        steps = torch.arange(2 * CROP, device=device) - CROP + 0.5
        self._grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
        self._random = np.random.default_rng(0)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Images from 0 to 1, and their planes, with distances in the images' pixels."""
        forward, backward, centres, tops = self._placements(count)
        places = _transformed(self._grid[None], forward) + centres[:, None, None]
        within = ((places > 0.5) & (places < SIDE - 0.5)).all(-1)[:, None].float()
        rows = (places[..., 1] + tops[:, None, None]) / self._pixels.shape[2]
        grid = torch.stack([places[..., 0] / SIDE, rows], -1) * 2 - 1
        middles = (grid[:, ::2, ::2] + grid[:, 1::2, 1::2]) / 2
        within = (functional.avg_pool2d(within, 2) == 1).float()

        images = self._restain(functional.avg_pool2d(_sample(self._pixels, grid, "bilinear"), 2))
        planes = _sample(self._planes, middles, "nearest") * within
        planes[:, :1] = _sample(self._planes[:, :1], middles, "bilinear")
        to_centre = planes[:, Plane.TO_CENTRE_X : Plane.TO_CENTRE_Y + 1]
        to_centre[:] = _transformed(to_centre.permute(0, 2, 3, 1), backward).permute(0, 3, 1, 2) / 2
        return images * within + (1 - within), planes

    def _placements(self, count: int) -> list[Tensor]:
        """For each crop, the matrix from it to its square, the inverse, and where it lies."""
        random = self._random
        angle = random.uniform(0, 2 * math.pi, count)
        upright = random.random(count) < 0.25
        angle[upright] = random.integers(4, size=upright.sum()) * math.pi / 2
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).T
        stretch = np.eye(2) + random.normal(0, 0.07, (count, 2, 2))
        forward = stretch @ turn * np.exp(random.uniform(-0.3, 0.38, (count, 1, 1)))
        forward[:, :, 0] *= random.choice([-1, 1], (count, 1))
        centres = random.uniform(0.1 * SIDE, 0.9 * SIDE, (count, 2))
        tops = random.choice(len(self._chances), count, p=self._chances) * SIDE
        return [
            torch.from_numpy(values.astype(np.float32)).to(self._device, non_blocking=True)
            for values in (forward, np.linalg.inv(forward), centres, tops)
        ]

    def _restain(self, images: Tensor) -> Tensor:
        """Another laboratory's stains and another scanner's optics; some crops barely change."""
        count = len(images)
        strength = torch.rand(count, 1, 1, 1, device=self._device).sqrt()

        def jitter(size: float, *shape: int) -> Tensor:
            noise = torch.rand(count, *(shape or (1, 1, 1)), device=self._device)
            return (noise * 2 - 1) * (size * strength)

        stains = self._stains * jitter(0.5, 1, 3, 1).exp() + jitter(0.17, 1, 3, 3)
        mixing = (self._unmix @ stains[:, 0]) * (jitter(0.65) - 0.27 * strength).exp()[:, 0]
        density = torch.einsum("nchw,ncd->ndhw", -images.clamp(min=0.02).log(), mixing)
        images = (-density).exp().clamp(1e-3, 1) ** jitter(0.25).exp()
        images = torch.lerp(images, images.mean(1, keepdim=True), jitter(0.45))
        images = torch.lerp(images, images.mean((2, 3), keepdim=True), jitter(0.25))
        images = images * (1 + jitter(0.1) + jitter(0.05, 3, 1, 1))
        blurred = functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
        images = torch.lerp(images, blurred, jitter(0.8) + 0.2 * strength)
        return (images + torch.randn_like(images) * jitter(0.025)).clamp(0, 1)


def _transformed(vectors: Tensor, matrices: Tensor) -> Tensor:
    matrices = matrices[:, None, None]
    return vectors[..., :1] * matrices[..., 0] + vectors[..., 1:] * matrices[..., 1]


def _sample(squares: Tensor, grid: Tensor, mode: str) -> Tensor:
    count, height, width, _ = grid.shape
    flat = grid.reshape(1, count * height, width, 2)
    sampled = functional.grid_sample(squares, flat, mode, align_corners=False)
    return sampled.reshape(-1, count, height, width).transpose(0, 1).contiguous()
