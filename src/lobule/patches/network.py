"""The patch network: an ONNX encoder and a head."""

import math
import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Protocol

import numpy as np
import onnxruntime

from lobule.geometry import Floats, Pixels
from lobule.labels import DIAGNOSES, Diagnosis
from lobule.patches.head import Head
from lobule.patches.windows import (
    Optics,
    Window,
    corners_of,
    pool_patches,
    pooling_weights,
    read_window,
)
from lobule.slides import Slide

PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


def usable_cores() -> int:
    """The cores given to this process, which under SLURM are fewer than the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Encodes(Protocol):
    onnx: bytes

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats: ...


class OnnxEncoder:
    """Maps one window's RGB bytes to (rows, columns, width) features. Threads may share it."""

    def __init__(self, onnx: bytes) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # A window for each core is faster than all cores on one, and overlaps with reading.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
        self.onnx = onnx
        if "CUDAExecutionProvider" in providers and find_spec("onnx"):
            from lobule.patches.float_graph import in_float32

            onnx = in_float32(onnx)
        self._session = onnxruntime.InferenceSession(onnx, options, providers)
        self._shapes = {given.name: given.shape for given in self._session.get_inputs()}

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats:
        """A skim sees only a chessboard's white squares, if the encoder was exported for it."""
        inputs = {"pixels": pixels[None]}
        if "seen" in self._shapes:
            white = np.indices(self._shapes["seen"]).sum(axis=0) % 2 == 0
            inputs["seen"] = white | (not skim)
        return np.asarray(self._session.run(None, inputs)[0][0])


@dataclass(frozen=True)
class Network:
    optics: Optics
    encoder: Encodes
    head: Head
    threads: int = field(default_factory=usable_cores)

    @property
    def patch_um(self) -> float:
        return self.optics.patch_um

    def embeddings(self, pixels: Pixels, turns: int = 0, skim: bool = False) -> Floats:
        """(patches, patches, width) for a window, seen after some quarter turns."""
        features = self.encoder(np.ascontiguousarray(np.rot90(pixels, turns)), skim)
        return np.rot90(pool_patches(features, self.optics.patches), -turns)

    def embed(self, slide: Slide, row: int, column: int) -> Floats:
        """What the last layer is given for one patch."""
        return self.head.last_hidden(self._features(slide, row, column).mean(axis=(0, 1)))

    def grad_cam(self, slide: Slide, row: int, column: int, diagnosis: Diagnosis) -> Floats:
        """Which parts of a patch speak for a diagnosis, from 0 to 1."""
        features = self._features(slide, row, column)
        gradient = self.head.gradient(features.mean(axis=(0, 1)), DIAGNOSES.index(diagnosis))
        attention = np.maximum(features @ gradient, 0)
        return np.asarray(attention / max(float(attention.max()), 1e-12), np.float32)

    def _features(self, slide: Slide, row: int, column: int) -> Floats:
        """A patch's part of the feature map of the window in which it was first read."""
        sides = slide.bounds.height, slide.bounds.width
        grid = tuple(math.ceil(side / self.patch_um) for side in sides)
        window = Window(*corners_of((row, column), grid, self.optics).tolist())
        down, across = row - window.row, column - window.column
        features = self.encoder(read_window(slide, window, self.optics))
        inside = pooling_weights(len(features), self.optics.patches) > 0.01
        return np.asarray(features[np.ix_(inside[down], inside[across])])
