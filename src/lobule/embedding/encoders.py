"""What turns patches into embeddings: a Lobule model's encoder, or any pretrained one.

Each is named by a few small fields, since it is sent to every worker, which loads it for itself.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from lobule.errors import LobuleError
from lobule.model.folder import READY, read_hash, read_manifest
from lobule.patches import Network
from lobule.runs.diagnosing import loaded_model
from lobule.training.options import Options


@dataclass(frozen=True)
class ModelEncoder:
    name: str
    weights_hash: str
    folder: Path | None  # None for the ready model

    def network(self) -> Network:
        return loaded_model(self.folder, self.weights_hash).network


@dataclass(frozen=True)
class PretrainedEncoder:
    name: str
    weights_hash: str
    options: Options

    def network(self) -> Network:
        from lobule.embedding.pretrained import loaded_network

        return loaded_network(self.options, self.weights_hash)


def choose_encoder(
    model: str | Path | None, encoder: str | None, scale: float | None
) -> ModelEncoder | PretrainedEncoder:
    """Raises LobuleError if the options conflict, or the encoder cannot be loaded."""
    if encoder is None:
        if scale is not None:
            raise LobuleError("A model looks at its own scale. Give --scale only with --encoder.")
        folder = None if model is None else Path(model).absolute()
        manifest = read_manifest(folder or READY)
        return ModelEncoder(f"lobule-{manifest.name}", read_hash(folder or READY), folder)

    if model is not None:
        raise LobuleError("Give --model or --encoder, not both.")
    if not (find_spec("torch") and find_spec("timm")):
        raise LobuleError(
            "--encoder needs the train extra. In Lobule's folder, run: pip install '.[train]'"
        )
    name = encoder
    if Path(encoder).is_dir():  # workers may start elsewhere, and the files should name no path
        name, encoder = Path(encoder).absolute().name, str(Path(encoder).absolute())
    options = Options(encoder=encoder, scale=scale)
    options.check("finetune")
    from lobule.embedding.pretrained import load_network

    return PretrainedEncoder(name, load_network(options)[1], options)
