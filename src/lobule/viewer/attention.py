"""Grad-CAM for a patch, from the very model that diagnosed its slide."""

from __future__ import annotations

import base64
import threading
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from lobule.diagnosis.result import Result
from lobule.errors import LobuleError
from lobule.geometry import Pixels
from lobule.heatmap.picture import colour_attention, lay_over
from lobule.labels import Diagnosis
from lobule.report import read_heatmap, read_result
from lobule.slides import Slide
from lobule.viewer.results import Entry
from lobule.viewer.tiles import jpeg

if TYPE_CHECKING:
    from lobule.model import Model

_PICTURE_PX = 384


class Attention:
    """Loads a model at the first click that needs it; `folder` is tried before the result's."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._load = lru_cache(2)(_load_model)
        self._lock = threading.Lock()

    def pictures(
        self, entry: Entry, slide: Slide, row: int, column: int, diagnosis: Diagnosis
    ) -> dict[str, str]:
        """The patch, plain and coloured by the evidence for a diagnosis, as data URIs."""
        heatmap = read_heatmap(entry.folder)
        rows, columns = heatmap.tissue.shape
        if not (0 <= row < rows and 0 <= column < columns and heatmap.read[row, column]):
            raise LobuleError("The model did not read this patch.")
        with self._lock:
            model = self._model_of(read_result(entry.folder))
            evidence = model.network.grad_cam(slide, row, column, diagnosis)
        plain = slide.read(heatmap.box(row, column), heatmap.patch_um / _PICTURE_PX)
        smooth = cv2.resize(evidence.astype("float32"), plain.shape[1::-1])
        coloured = lay_over(plain, colour_attention(smooth.astype(float)))
        return {"plain": _data_uri(plain), "coloured": _data_uri(coloured)}

    def _model_of(self, result: Result) -> Model:
        for folder in dict.fromkeys([self._folder, result.settings.get("model")]):
            try:
                model = self._load(folder)
            except LobuleError:
                if folder and folder == self._folder:
                    raise
                continue
            if model.hash == result.model_hash:
                return model
        raise LobuleError(
            "Grad-CAM needs the model that made this result, which has moved or changed. "
            "Give its folder with `lobule view --model`, or diagnose the slide again."
        )


def _load_model(folder: str | Path | None) -> Model:
    from lobule.model import load_model

    return load_model(folder)


def _data_uri(pixels: Pixels) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(pixels)).decode("ascii")
