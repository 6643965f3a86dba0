"""A network as workers are given it: by its files in the workspace, since it cannot be pickled."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from lobule.geometry import Floats, Pixels
from lobule.patches import Head, Network, Optics
from lobule.patches.network import Encodes, OnnxEncoder, usable_cores
from lobule.patches.windows import pool_patches
from lobule.runner.pool import worker_threads
from lobule.store.files import replacing_file, writing
from lobule.training.workspace import Workspace, digest


class RememberingEncoder:
    """Keeps each window's patch embeddings on disk, so that every fold's head reuses them."""

    def __init__(self, encoder: Encodes, patches: int, workspace: Workspace) -> None:
        self.encoder, self.patches, self.onnx = encoder, patches, encoder.onnx
        self.key = digest((_digest_of(encoder.onnx), patches))
        self._lock = threading.Lock()
        path = workspace.path("windows", self.key, ".sqlite")
        self._store = sqlite3.connect(path, 60, check_same_thread=False, isolation_level=None)
        self._store.execute("PRAGMA synchronous = OFF")
        self._store.execute("CREATE TABLE IF NOT EXISTS seen (pixels TEXT PRIMARY KEY, found BLOB)")

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats:
        key = digest(pixels.tobytes() + bytes([skim]))
        with self._lock:
            row = self._store.execute("SELECT found FROM seen WHERE pixels = ?", [key]).fetchone()
        if row is None:
            pooled = pool_patches(self.encoder(pixels, skim), self.patches)
            row = [pooled.astype(np.float32).tobytes()]
            with self._lock:
                self._store.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", [key, *row])
        return np.frombuffer(row[0], np.float32).reshape(self.patches, self.patches, -1)

    def close(self) -> None:
        self._store.close()


@dataclass(frozen=True)
class SavedNetwork:
    optics: Optics
    head: Head
    onnx: Path
    remembers_in: Path | None  # the workspace, if its encoder is a RememberingEncoder

    @contextmanager
    def open(self) -> Iterator[Network]:
        encoder: Encodes = _load_encoder(self.onnx)
        with ExitStack() as stack:
            if self.remembers_in:
                workspace = Workspace(self.remembers_in)
                remembering = RememberingEncoder(encoder, self.optics.patches, workspace)
                encoder = stack.enter_context(closing(remembering))
            yield Network(self.optics, encoder, self.head, worker_threads() or usable_cores())


def save_network(network: Network, workspace: Workspace) -> SavedNetwork:
    path = workspace.path("encoders", _digest_of(network.encoder.onnx), ".onnx")
    if not path.exists():
        with writing(workspace.folder), replacing_file(path) as partial:
            partial.write_bytes(network.encoder.onnx)
    remembers = isinstance(network.encoder, RememberingEncoder)
    folder = workspace.folder.absolute() if remembers else None
    return SavedNetwork(network.optics, network.head, path, folder)


@lru_cache(1)
def _load_encoder(path: Path) -> OnnxEncoder:
    """The file is named for its content, so a kept worker's is never stale."""
    return OnnxEncoder(path.read_bytes())


@lru_cache(1)
def _digest_of(onnx: bytes) -> str:
    return digest(onnx)
