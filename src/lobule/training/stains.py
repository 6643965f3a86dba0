"""The dyes of an H&E section, and how they vary between laboratories."""

import numpy as np

from lobule.geometry import Pixels

# Optical density in red, green and blue of haematoxylin, eosin and what neither explains
# (Ruifrok and Johnston 2001).
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]], np.float32)
AMOUNT_SPREAD, HUE_SPREAD = 0.45, 0.07


def restain(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Change the amount and the hue of each dye."""
    amounts = np.exp(random.uniform(-AMOUNT_SPREAD, AMOUNT_SPREAD, (3, 1)))
    mixing = np.linalg.inv(STAINS) @ (amounts * random.normal(STAINS, HUE_SPREAD))
    density = -np.log(np.maximum(pixels, 2, dtype=np.float32) / 255) @ mixing.astype(np.float32)
    return np.asarray(255 * np.exp(-np.maximum(density, 0)), np.uint8)
