import pytest
from builders.slides import draw_tissue, write_image

from lobule.slides import open_slide
from lobule.tissue import find_tissue


@pytest.fixture(scope="session")
def field():
    """1.6 × 1.2 mm of drawn tissue at 2 µm/px, so two pixels to one of the overview's."""
    pixels = draw_tissue(800, 600, mpp=2)
    pixels.flags.writeable = False
    return pixels


@pytest.fixture
def tissue_of(tmp_path):
    def find(pixels, mpp=2):
        with open_slide(write_image(tmp_path / "picture.bmp", pixels), mpp) as slide:
            return find_tissue(slide)

    return find
