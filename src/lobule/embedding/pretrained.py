"""Any encoder that `lobule train` accepts, run as it is in PyTorch."""

import hashlib
from functools import lru_cache

import torch

from lobule.errors import SetupError
from lobule.geometry import Floats, Pixels
from lobule.patches import Head, Network
from lobule.patches.network import usable_cores
from lobule.runner.pool import worker_threads
from lobule.training.network.encoders import Encoder
from lobule.training.network.finetune import chosen_encoder
from lobule.training.options import Options


class TorchEncoder:
    """Unlike a model's encoder it is not quantised, so its features are those that others get."""

    onnx = b""

    def __init__(self, encoder: Encoder) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._encoder = encoder.eval().to(self._device)

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats:
        torch.set_num_threads(1)  # each of the calling threads has a window of its own
        with torch.inference_mode():
            window = torch.from_numpy(pixels).to(self._device).permute(2, 0, 1) / 255
            features: torch.Tensor = self._encoder(window[None])[0]
            return features.permute(1, 2, 0).numpy(force=True)


def load_network(options: Options) -> tuple[Network, str]:
    """The network, and a hash of its weights and optics. Raises LobuleError."""
    _, encoder, optics = chosen_encoder(options)
    digest = hashlib.sha256(repr(optics).encode())
    for weights in encoder.state_dict().values():
        digest.update(weights.numpy().tobytes())
    threads = worker_threads() or usable_cores()
    return Network(optics, TorchEncoder(encoder), Head(()), threads), digest.hexdigest()


@lru_cache(1)
def loaded_network(options: Options, expected_hash: str) -> Network:
    network, weights_hash = load_network(options)
    if weights_hash != expected_hash:
        raise SetupError(f"The encoder {options.encoder} changed during the run. Run it again.")
    return network
