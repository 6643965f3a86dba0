import pytest
from builders.colour_model import write_colour_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_colour_model(tmp_path_factory.mktemp("model"))
