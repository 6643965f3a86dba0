"""A model on disk: a manifest, ONNX weights, XGBoost's JSON, plain arrays and a card."""

import hashlib
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from lobule.errors import LobuleError
from lobule.model.manifest import Manifest
from lobule.model.organ import OrganCheck
from lobule.model.slide_stage import SlideStage
from lobule.model.trees import Trees
from lobule.patches import Head, Network
from lobule.patches.network import OnnxEncoder, usable_cores
from lobule.statistics import Familiarity
from lobule.store.formats import Format, revised

READY = Path(__file__).with_name("ready")
MANIFEST, ENCODER, TREES, ARRAYS = "manifest.json", "encoder.onnx", "trees.json", "arrays.npz"
CARD = "card.md"
MANIFEST_FORMAT = Format(
    Manifest.model_validate,
    "Copy the model again.",
    migrations=[lambda stored: stored],  # the defaults of what version 2 added suit version 1
)


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    network: Network
    slide_stage: SlideStage
    familiarity: Familiarity
    organ_check: OrganCheck | None = None
    hash: str = ""  # of the folder that it was loaded from


def read_hash(folder: Path) -> str:
    """Names a model, whichever release reads it. The manifest's checksums cover every file."""
    read_manifest(folder)  # for its errors
    return _hash_as_stored(folder)


def load_model(folder: str | Path | None = None, threads: int | None = None) -> Model:
    """The ready model, or the one in `folder`. Raises LobuleError; runs none of its code."""
    folder = READY if folder is None else Path(folder)
    manifest = read_manifest(folder)
    encoder, trees, stored = (
        _verified(folder, name, manifest) for name in (ENCODER, TREES, ARRAYS)
    )
    arrays = dict(np.load(io.BytesIO(stored), allow_pickle=False))
    depth = sum(name.startswith("weights_") for name in arrays)
    head = Head(tuple((arrays[f"weights_{n}"], arrays[f"biases_{n}"]) for n in range(depth)))
    return Model(
        manifest,
        Network(manifest.optics, OnnxEncoder(encoder), head, threads or usable_cores()),
        SlideStage(manifest.slide_features, arrays.get("ladder"), Trees(trees.decode())),
        Familiarity(arrays["whitening"], arrays["centres"]),
        OrganCheck(arrays["other_organ"]) if "other_organ" in arrays else None,
        _hash_as_stored(folder),
    )


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise LobuleError(
            f"{folder} is not a model: it has no {MANIFEST}. Give a folder that `lobule train` "
            "or `lobule calibrate` wrote."
        )
    return MANIFEST_FORMAT.read(path)


def save_model(model: Model, folder: Path) -> None:
    """Write everything but the card into an existing folder."""
    arrays = {"whitening": model.familiarity.whitening, "centres": model.familiarity.centres}
    for number, (weights, biases) in enumerate(model.network.head.layers):
        arrays |= {f"weights_{number}": weights, f"biases_{number}": biases}
    if model.slide_stage.ladder is not None:
        arrays["ladder"] = model.slide_stage.ladder
    if model.organ_check:
        arrays["other_organ"] = model.organ_check.weights
    stored = io.BytesIO()
    np.savez(stored, allow_pickle=False, **arrays)
    files = {
        ENCODER: model.network.encoder.onnx,
        TREES: model.slide_stage.trees.text.encode(),
        ARRAYS: stored.getvalue(),
    }
    checksums = {name: _checksum(content) for name, content in files.items()}
    manifest = revised(model.manifest, checksums=checksums)
    for name, content in (files | {MANIFEST: manifest.model_dump_json(indent=1).encode()}).items():
        (folder / name).write_bytes(content)


def _verified(folder: Path, name: str, manifest: Manifest) -> bytes:
    path = folder / name
    content = path.read_bytes() if path.is_file() else b""
    if _checksum(content) != manifest.checksums.get(name):
        raise LobuleError(f"The model's file {path} is missing or damaged. Copy the model again.")
    return content


def _hash_as_stored(folder: Path) -> str:
    return _checksum(to_json(json.loads((folder / MANIFEST).read_bytes())))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
