"""The cache that lets a killed training run go on where it stopped."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from lobule.errors import LobuleError
from lobule.store.files import replacing_file

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Workspace:
    """Each file is named for all that produced it, so none is ever stale."""

    folder: Path

    def path(self, kind: str, made_from: object, suffix: str) -> Path:
        (self.folder / kind).mkdir(exist_ok=True)
        return self.folder / kind / (digest(made_from) + suffix)

    def arrays(self, kind: str, made_from: object, make: Callable[[], Arrays]) -> Path:
        """The file that holds what `make` returns; it is called only if there is none."""
        path = self.path(kind, made_from, ".npz")
        if not path.exists():
            made = make()
            with replacing_file(path) as partial:
                np.savez(partial, allow_pickle=False, **made)
        return path


def load_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)


def digest(made_from: object) -> str:
    content = made_from if isinstance(made_from, bytes) else repr(made_from).encode()
    return hashlib.sha256(content).hexdigest()[:24]


@contextmanager
def open_workspace(out: Path, cache: Path | None) -> Iterator[Workspace]:
    """Without `cache`, it lies beside the model until that is saved: it holds patients' tissue."""
    folder = cache or out.with_name(f".{out.name}.training")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise LobuleError(f"Another run is using {folder}. Wait for it, or stop it.") from None
    try:
        yield Workspace(folder)
    finally:
        lock.release()
    if cache is None:
        shutil.rmtree(folder)
