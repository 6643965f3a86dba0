import pytest
from builders.colour_model import dark_tissue, pale_tissue, write_colour_model
from builders.slides import write_svs

import lobule


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_colour_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def slide(tmp_path):
    """Write a small slide, which the model calls normal, or invasive if it is dark."""

    def write(name, dark=False, seed=0):
        pixels = (dark_tissue if dark else pale_tissue)(seed=seed)
        return write_svs(tmp_path / "slides" / f"{name}.svs", pixels)

    return write


@pytest.fixture
def run(model, out):
    """Diagnose in this process, which is quick."""

    def run(*inputs, out=out, **options):
        return lobule.diagnose_all(inputs, out, **{"model": model, "workers": 0} | options)

    return run
