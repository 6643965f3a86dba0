"""Writing that leaves either the old content or the new, never half of one."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
