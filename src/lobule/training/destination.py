"""Replacing a model only with a whole new one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lobule.errors import LobuleError
from lobule.model.folder import read_manifest
from lobule.store.files import replacing_folder

VALIDATION = "validation"


def checked_destination(out: str | Path) -> Path:
    """Raises LobuleError unless `out` is new, empty or a model."""
    out = Path(out).resolve()
    if Path.cwd().resolve().is_relative_to(out):
        raise LobuleError("A model needs a folder of its own, not the current one. Try -o model.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        try:
            read_manifest(out)
        except LobuleError:
            raise LobuleError(
                f"{out} exists and is not a model that Lobule can replace. Choose a new folder."
            ) from None
    return out


@contextmanager
def replacing_model(out: Path) -> Iterator[Path]:
    """Whatever else the user keeps in the model's folder stays there."""
    with replacing_folder(out) as partial:
        if out.exists():
            shutil.copytree(out, partial, symlinks=True, dirs_exist_ok=True)
        yield partial
