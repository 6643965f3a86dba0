"""What whole slides show and microscope fields seldom do, painted into training windows."""

import cv2
import numpy as np

from lobule.geometry import Floats, Mask, Pixels

GLASS = 243
INKS = np.array([(25, 25, 25), (45, 35, 25), (30, 90, 70), (35, 70, 160), (225, 120, 40)])
INKED_EDGES, DARKENED_EDGES = 0.3, 0.4


def cut_edge(pixels: Pixels, random: np.random.Generator) -> tuple[Pixels, Mask]:
    """End the tissue in a ragged edge, which may be inked or darkened. Also returns the glass."""
    side = len(pixels)
    axis = np.linspace(-1, 1, side, dtype=np.float32)
    angle = random.uniform(0, 2 * np.pi)
    depth = axis * np.cos(angle) + axis[:, None] * np.sin(angle) + random.uniform(-0.2, 0.9)
    depth += 0.2 * _noise(side, 4, random) + 0.04 * _noise(side, 20, random)
    nearness = np.exp(-np.maximum(depth, 0) / random.uniform(0.02, 0.1))[..., None]

    painted = pixels.astype(np.float32)
    if random.random() < DARKENED_EDGES:
        painted = 255 * (painted / 255) ** (1 + nearness)
    if random.random() < INKED_EDGES:
        opacity = np.clip(nearness * (1.2 + _noise(side, 48, random)[..., None]), 0, 1)
        painted += opacity * (random.choice(INKS) - painted)
    painted += np.clip(-depth * side / 3, 0, 1)[..., None] * (GLASS - painted)
    return painted.astype(np.uint8), depth < 0


def degrade(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """As a coarser scan, saved as JPEG, would show it."""
    side = len(pixels)
    coarse_side = round(side / random.uniform(1, 1.5))
    coarse = cv2.resize(pixels, (coarse_side, coarse_side), interpolation=cv2.INTER_AREA)
    quality = int(random.integers(50, 95))
    encoded = cv2.imencode(".jpg", coarse[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    decoded = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    return np.asarray(cv2.resize(decoded, (side, side), interpolation=cv2.INTER_CUBIC), np.uint8)


def _noise(side: int, cells: int, random: np.random.Generator) -> Floats:
    coarse = random.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC))
