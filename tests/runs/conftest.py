from types import SimpleNamespace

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

    def write(name, dark=False, seed=0, mpp=1.0):
        pixels = (dark_tissue if dark else pale_tissue)(seed=seed)
        return write_svs(tmp_path / "slides" / f"{name}.svs", pixels, mpp)

    return write


@pytest.fixture
def run(model, out):
    """Diagnose in this process, which is quick."""

    def run(*inputs, out=out, **options):
        return lobule.diagnose_all(inputs, out, **{"model": model, "workers": 0} | options)

    return run


@pytest.fixture
def measure(out):
    """Measure nuclei in this process. The slides must be finer than 0.8 µm/px."""
    return lambda *inputs, out=out: lobule.measure_nuclei(inputs, out, workers=0)


@pytest.fixture(params=["diagnose", "nuclei", "embed"])
def command(request, model, out, run, measure):
    """Each command that keeps results: its arguments, its Python function and its record."""
    if request.param == "nuclei":
        return SimpleNamespace(line=["nuclei", "-o", out], run=measure, record="nuclei.json")
    if request.param == "embed":

        def embed(*inputs, out=out):
            return lobule.embed(inputs, out, model=model, workers=0)

        line = ["embed", "-o", out, "--model", model]
        return SimpleNamespace(line=line, run=embed, record="embed.json")
    line = ["diagnose", "-o", out, "--model", model]
    return SimpleNamespace(line=line, run=run, record="result.json")
