"""Keeping the features of a field's windows, so that Grad-CAM need not compute them again."""

from dataclasses import replace

from lobule.geometry import Floats, Pixels
from lobule.model import Model
from lobule.patches.network import Encodes

KEPT = 16  # all of a microscope field's first look; on a slide, the evidence is a small cost


class FirstWindows:
    """An encoder that remembers the first windows that it sees whole. Threads may share it."""

    def __init__(self, encoder: Encodes) -> None:
        self.onnx = encoder.onnx
        self._encoder = encoder
        self._features: dict[bytes, Floats] = {}

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats:
        if skim:
            return self._encoder(pixels, skim)
        key = pixels.tobytes()
        features = self._features.get(key)
        if features is None:
            features = self._encoder(pixels, skim)
            if len(self._features) < KEPT:
                self._features[key] = features
        return features


def keeping_first_windows(model: Model) -> Model:
    """The same model, for one slide."""
    encoder = FirstWindows(model.network.encoder)
    return replace(model, network=replace(model.network, encoder=encoder))
