"""Finding an encoder by its name in timm or on Hugging Face, or in a local folder."""

import json
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from timm.layers.mlp import SwiGLUPacked

from lobule.errors import LobuleError
from lobule.training.network.encoders import Encoder

# What some pathology models' cards ask for and their files leave out, by the end of their name.
_SWIGLU = {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU}
TIMM_ARGUMENTS: dict[str, dict[str, Any]] = {
    "uni": {"init_values": 1e-5},
    "virchow": _SWIGLU,
    "virchow2": _SWIGLU,
}
PROCESSORS = {"midnight": {"size": 224, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}}


def load_encoder(name: str, side: int | None = None, drop_path: float = 0.0) -> Encoder:
    """At its own normalisation and, unless `side` is given, its own input size.

    None of a repository's own code is ever run.
    """
    name = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    local = Path(name).is_dir()
    try:
        if not local and "/" not in name:
            return _from_timm(name, side, drop_path)
        if "model_type" in _settings(name, "config.json"):
            return _from_transformers(name, side)
        return _from_timm(f"{'local-dir' if local else 'hf-hub'}:{name}", side, drop_path)
    except Exception as error:  # noqa: BLE001 - each library and each hub fails in its own way
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise LobuleError(
            f"The encoder {name!r} could not be loaded: {cause}. Give a timm name, a Hugging Face "
            "repository that you have access to, or a folder downloaded from one."
        ) from None


def _settings(name: str, file: str) -> dict[str, Any]:
    path = Path(name, file) if Path(name).is_dir() else Path(hf_hub_download(name, file))
    return dict(json.loads(path.read_bytes()))


def _from_timm(name: str, side: int | None, drop_path: float) -> Encoder:
    arguments = TIMM_ARGUMENTS.get(Path(name).name.casefold(), {})
    body: Any = timm.create_model(
        name, pretrained=True, num_classes=0, drop_path_rate=drop_path or None, **arguments
    )
    config = body.pretrained_cfg
    if side and hasattr(body, "set_input_size"):
        body.set_input_size(img_size=(side, side))
    return Encoder(body, config["mean"], config["std"], side or config["input_size"][-1])


def _from_transformers(name: str, side: int | None) -> Encoder:
    from transformers import AutoModel

    known = PROCESSORS.get(Path(name).name.casefold())
    processor: Any = known or _settings(name, "preprocessor_config.json")
    body = AutoModel.from_pretrained(name, trust_remote_code=False).float()
    size = processor.get("crop_size") or processor["size"]
    own = size if isinstance(size, int) else min(filter(None, size.values()))
    return Encoder(body, processor["image_mean"], processor["image_std"], side or own)
