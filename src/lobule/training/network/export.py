"""From PyTorch to the ONNX encoder and the plain head that diagnose."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from lobule.geometry import Floats, Pixels
from lobule.patches import Head, Optics
from lobule.patches.network import OnnxEncoder
from lobule.patches.windows import pool_patches
from lobule.training.network.encoders import Encoder, PatchNetwork

LEAST_SIMILARITY = 0.97  # of int8's embeddings to float32's
MOST_ROUNDING_ERROR = 0.12  # of one layer's output, from rounding its input to 8 bits
LARGEST_ONNX = 2**31 - 2**24
# Weights take 7 bits: on x86 CPUs without VNNI, the sum of two full 8-bit products saturates.
INT8 = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}


class _FromBytes(nn.Module):
    """The encoder as `OnnxEncoder` calls it, with channels last on both sides."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, pixels: Tensor, seen: Tensor | None = None) -> Tensor:
        features: Tensor = self.encoder(pixels.permute(0, 3, 1, 2).float() / 255, seen)
        return features.permute(0, 2, 3, 1)


def export_encoder(encoder: Encoder, optics: Optics, windows: Sequence[Pixels]) -> bytes:
    """In int8, unless that changes what it sees in these real windows."""
    with tempfile.TemporaryDirectory() as folder, _quietly():
        exact, small = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        write_float32(encoder, exact, optics.skims)
        if 2 * _weights_in(encoder, nn.Conv2d) > _weights_in(encoder, nn.Module):
            reader = _Windows(windows)
            activations = quantization.QuantType.QUInt8
            quantization.quantize_static(exact, small, reader, activation_type=activations, **INT8)
        else:
            fragile = _nodes_of(_fragile_layers(encoder, windows), exact)
            quantization.quantize_dynamic(
                exact, small, ["MatMul"], nodes_to_exclude=fragile, **INT8
            )
        int8 = small.read_bytes()
        too_large = 4 * _weights_in(encoder, nn.Module) > LARGEST_ONNX
        if too_large or _similarity(encoder, int8, optics.patches, windows) >= LEAST_SIMILARITY:
            return int8
        return exact.read_bytes()


def write_float32(encoder: Encoder, path: Path, skims: bool = False) -> None:
    example = {"pixels": torch.zeros(1, encoder.side, encoder.side, 3, dtype=torch.uint8)}
    if skims:
        example["seen"] = torch.ones(encoder.body.patch_embed.grid_size, dtype=torch.bool)
    with _quietly():
        torch.onnx.export(
            _FromBytes(encoder).cpu().eval(),
            tuple(example.values()),
            str(path),
            input_names=list(example),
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


def _fragile_layers(encoder: Encoder, windows: Sequence[Pixels]) -> set[str]:
    """A transformer has a few tokens so large that 8 bits leave nothing of all the others."""
    fragile = set()

    def measure(name: str, layer: nn.Linear, inputs: tuple[Tensor], output: Tensor) -> None:
        step = (inputs[0].max() - inputs[0].min()) / 255
        error = layer.forward((inputs[0] / step).round() * step) - output
        if (error.norm(dim=-1) / output.norm(dim=-1)).median() > MOST_ROUNDING_ERROR:
            fragile.add(name)

    with ExitStack() as hooks, torch.no_grad():
        for name, layer in encoder.named_modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(partial(measure, name)))
        for window in windows[:4]:
            _FromBytes(encoder)(torch.from_numpy(window[None]))
    return fragile


def _nodes_of(layers: set[str], path: Path) -> list[str]:
    """The exporter names a node for its layer: /encoder/blocks/blocks.4/mlp/fc2/MatMul."""
    endings = tuple(".".join(["", *name.split(".")[-4:], "MatMul"]) for name in layers)
    nodes = onnx.load(path, load_external_data=False).graph.node
    return [node.name for node in nodes if node.name.replace("/", ".").endswith(endings)]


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
