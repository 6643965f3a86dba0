import pytest
from builders.archive import write_study
from builders.colour_model import dark_tissue, pale_tissue, write_colour_model
from builders.slides import on_glass

import lobule


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_colour_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def biopsy():
    """At 1 µm/px, with a lesion from (512, 256) to (1024, 512)."""
    tissue = pale_tissue(1024, 640)
    tissue[128:384, 384:896] = dark_tissue(512, 256)
    return on_glass(tissue, 1400, 900, 128, 128)


@pytest.fixture(scope="session")
def out(tmp_path_factory, model, biopsy):
    """An output folder that holds the DICOM slide `core`. Tests must not change it."""
    root = tmp_path_factory.mktemp("exchange")
    lobule.diagnose(write_study(root / "slides" / "core", biopsy), root / "out", model=model)
    return root / "out"
