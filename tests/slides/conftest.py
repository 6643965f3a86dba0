import numpy as np
import pytest
from builders.slides import draw_tissue

from lobule.slides import open_slide


@pytest.fixture(scope="session")
def picture():
    """Drawn tissue at 1 µm/px; its sides are not whole tiles."""
    return draw_tissue(600, 424)


@pytest.fixture(scope="session")
def difference():
    """How far a file, read whole, is from the pixels that it should show, in grey levels."""

    def measure(path, expected, mpp=None):
        with open_slide(path, mpp) as slide:
            pixels = slide.read(slide.bounds, slide.mpp_x)
        assert pixels.shape == expected.shape
        return np.abs(pixels.astype(int) - expected).mean()

    return measure
