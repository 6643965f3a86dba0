"""Files that are replaced whole or not at all, and only if they are Lobule's."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lobule.errors import LobuleError, OutputError

_SIGNATURE_WITHIN = 4096  # bytes


def check_replaceable(path: Path, signature: str | Callable[[Path], bool]) -> None:
    """Raise LobuleError unless `path` is absent, an empty folder, or Lobule's own.

    `signature` is text that Lobule writes at the start of such a file, or a test of the path.
    """
    if not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir())):
        return
    if not (signature(path) if callable(signature) else _is_signed(path, signature)):
        raise LobuleError(
            f"{path} is not Lobule's own, and will not be overwritten. "
            "Move it, or choose another output folder."
        )


def _is_signed(path: Path, signature: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return signature.encode("utf-8") in file.read(_SIGNATURE_WITHIN)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turn the system's failure to write into an OutputError, which stops a run."""
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write to {folder}: {error.strerror or error}. Finished results are safe. Make "
            "room or check the folder's permissions, then run the same command to resume."
        ) from error


def _beside(path: Path, state: str) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}.{state}{path.suffix[:8]}")


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _beside(path, "partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` on success.

    Whatever was at `path` is deleted, so the caller first checks that it is Lobule's to delete.
    """
    partial, replaced = _beside(path, "partial"), _beside(path, "replaced")
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.exists():
            path.rename(replaced)
        partial.rename(path)
    finally:
        if replaced.exists() and not path.exists():
            replaced.rename(path)
        shutil.rmtree(partial, ignore_errors=True)
        shutil.rmtree(replaced, ignore_errors=True)
