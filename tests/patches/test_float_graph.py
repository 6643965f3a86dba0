import numpy as np
import pytest
from builders.slides import draw_tissue

from lobule.model import load_model
from lobule.patches.float_graph import in_float32
from lobule.patches.network import OnnxEncoder


@pytest.fixture(scope="module")
def encoders():
    int8 = load_model().network.encoder
    return int8, OnnxEncoder(in_float32(int8.onnx))


def test_no_int8_layer_is_left(encoders):
    for layer in (b"MatMulInteger", b"DynamicQuantizeLinear"):
        assert [layer in encoder.onnx for encoder in encoders] == [True, False]


@pytest.mark.parametrize("skim", [False, True])
def test_it_sees_what_the_int8_encoder_sees(encoders, skim):
    int8, exact = (encoder(draw_tissue(224, 224, mpp=2.5), skim).ravel() for encoder in encoders)
    assert int8 @ exact / np.linalg.norm(int8) / np.linalg.norm(exact) > 0.98
