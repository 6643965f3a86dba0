"""Replacing a model only with a whole new one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lobule.errors import LobuleError
from lobule.evaluation.outputs import FILES, check_output
from lobule.model.folder import read_manifest
from lobule.store.files import check_replaceable, replacing_folder
from lobule.store.formats import NewerFormatError


def validation_folder(model: Path) -> Path:
    """Beside the model, which is then safe to share: a validation shows patients' tissue."""
    return model.with_name(f"{model.name}-validation")


def checked_destination(out: str | Path) -> Path:
    """Raises LobuleError unless `out` is new, empty or a model, with room for its validation."""
    out = Path(out).resolve()
    if Path.cwd().resolve().is_relative_to(out):
        raise LobuleError("A model needs a folder of its own, not the current one. Try -o model.")
    check_replaceable(out, _is_model)
    check_replaceable(validation_folder(out), Path.is_dir)
    check_output(validation_folder(out))
    return out


def _is_model(folder: Path) -> bool:
    try:
        read_manifest(folder)
    except NewerFormatError:
        raise
    except LobuleError:
        return False
    return True


@contextmanager
def replacing_model(out: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the folders that become the model and its validation. Users' files in them stay."""
    with replacing_folder(validation_folder(out)) as validation, replacing_folder(out) as model:
        for old, new in ((validation_folder(out), validation), (out, model)):
            if old.exists():
                shutil.copytree(old, new, symlinks=True, dirs_exist_ok=True)
        # A model of format 1 holds its validation, which must not pass to the new one.
        with suppress(OSError):
            for name in FILES:
                (model / "validation" / name).unlink(missing_ok=True)
            (model / "validation").rmdir()
        yield model, validation
