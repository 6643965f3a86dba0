"""The network that finds nuclei, run by ONNX Runtime at one fixed scale."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from lobule.geometry import Floats, Pixels
from lobule.patches.network import PROVIDERS, usable_cores

MPP = 0.5
STRIDE = 8  # the network's answer for a pixel is the same in any tile that starts on this grid
WEIGHTS = Path(__file__).parent / "ready" / "nuclei.onnx"
_STEP_UNIT = 4


class Maps(NamedTuple):
    """What the network says of each pixel."""

    nucleus: Floats  # log-odds
    centre: Floats  # log-odds
    to_centre: Floats  # (2, height, width): the step in x and y to its nucleus's centre
    cell_types: Floats  # (3, height / 4, width / 4): log-odds of epithelial, lymphocyte, stromal


class NucleusNetwork:
    def __init__(self, weights: Path = WEIGHTS, threads: int | None = None) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or usable_cores()
        options.log_severity_level = 3
        # Tiles differ in size, and idle threads must not take a core from the measuring.
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
        self._session = onnxruntime.InferenceSession(weights.read_bytes(), options, providers)

    def __call__(self, pixels: Pixels) -> Maps:
        height, width = pixels.shape[:2]
        image = np.ones((1, 3, height + -height % STRIDE, width + -width % STRIDE), np.float32)
        np.divide(pixels.transpose(2, 0, 1), np.float32(255), out=image[0, :, :height, :width])
        maps, cell_types = self._session.run(None, {"image": image})
        maps = maps[0, :, :height, :width]
        return Maps(maps[0], maps[1], maps[2:] * _STEP_UNIT, cell_types[0])


@cache
def extractor() -> str:
    """Names what makes our features. Raise the number when any feature's value changes."""
    return f"lobule-1-{hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:8]}"
