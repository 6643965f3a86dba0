"""From PyTorch to the ONNX encoder and the plain head that diagnose."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from lobule.geometry import Floats, Pixels
from lobule.patches import Head
from lobule.patches.network import OnnxEncoder
from lobule.patches.windows import pool_patches
from lobule.training.network.encoders import Encoder, PatchNetwork

LEAST_SIMILARITY = 0.97  # of int8's embeddings to float32's
LARGEST_ONNX = 2**31 - 2**24
# Weights take 7 bits: on x86 CPUs without VNNI, the sum of two full 8-bit products saturates.
INT8 = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}


class _FromBytes(nn.Module):
    """The encoder as `OnnxEncoder` calls it, with channels last on both sides."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.encoder(pixels.permute(0, 3, 1, 2).float() / 255)
        return features.permute(0, 2, 3, 1)


def export_encoder(encoder: Encoder, patches: int, windows: Sequence[Pixels]) -> bytes:
    """In int8, unless that changes what it sees in these real windows."""
    with tempfile.TemporaryDirectory() as folder, _quietly():
        exact, small = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        write_float32(encoder, exact)
        if 2 * _weights_in(encoder, nn.Conv2d) > _weights_in(encoder, nn.Module):
            reader = _Windows(windows)
            activations = quantization.QuantType.QUInt8
            quantization.quantize_static(exact, small, reader, activation_type=activations, **INT8)
        else:
            quantization.quantize_dynamic(exact, small, ["MatMul"], **INT8)
        int8 = small.read_bytes()
        too_large = 4 * _weights_in(encoder, nn.Module) > LARGEST_ONNX
        if too_large or _similarity(encoder, int8, patches, windows) >= LEAST_SIMILARITY:
            return int8
        return exact.read_bytes()


def write_float32(encoder: Encoder, path: Path) -> None:
    example = torch.zeros(1, encoder.side, encoder.side, 3, dtype=torch.uint8)
    with _quietly():
        torch.onnx.export(
            _FromBytes(encoder).cpu().eval(),
            (example,),
            str(path),
            input_names=["pixels"],
            output_names=["features"],
            opset_version=20,
            dynamo=False,  # the newer exporter would write this machine's paths into the file
        )


def export_head(network: PatchNetwork) -> Head:
    layers = [layer for layer in network.head if isinstance(layer, nn.Linear)]
    return Head(
        tuple((layer.weight.numpy(force=True).T, layer.bias.numpy(force=True)) for layer in layers)
    )


class _Windows(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, windows: Sequence[Pixels]) -> None:
        self._inputs = ({"pixels": window[None]} for window in windows)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._inputs, None)


def _weights_in(encoder: Encoder, kind: type[nn.Module]) -> int:
    layers = [layer for layer in encoder.modules() if isinstance(layer, kind)]
    return sum(weight.numel() for layer in layers for weight in layer.parameters(recurse=False))


def _similarity(encoder: Encoder, int8: bytes, patches: int, windows: Sequence[Pixels]) -> float:
    """The mean cosine between the two encoders' embeddings of a patch."""
    quick, cosines = OnnxEncoder(int8), []
    for window in windows:
        with torch.no_grad():
            exact = _FromBytes(encoder)(torch.from_numpy(window[None]))[0].numpy()
        first, second = (_unit(pool_patches(found, patches)) for found in (exact, quick(window)))
        cosines.append((first * second).sum(axis=-1))
    return float(np.mean(cosines))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser give advice that is not for Lobule's users."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(earlier)
