"""A frozen encoder's embeddings, computed once."""

import sqlite3
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from lobule.geometry import Floats, Pixels
from lobule.patches import Network
from lobule.patches.network import Encodes
from lobule.patches.reading import look
from lobule.patches.windows import overlap, pool_patches, windows_over
from lobule.training.examples import Example
from lobule.training.stains import restain
from lobule.training.workspace import Arrays, Workspace, digest

LEAST_COVER = 0.25
GLASS_COVER = 0.1


class RememberingEncoder:
    """Keeps each window's patch embeddings on disk, so that every fold's head reuses them."""

    def __init__(self, encoder: Encodes, patches: int, workspace: Workspace) -> None:
        self.encoder, self.patches, self.onnx = encoder, patches, encoder.onnx
        self.key = digest((digest(encoder.onnx), patches))
        self._lock = threading.Lock()
        path = workspace.path("windows", self.key, ".sqlite")
        self._store = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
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


class _RestainingEncoder:
    """Sees each window restained, mirrored and turned, and answers in its true orientation."""

    def __init__(self, encoder: Encodes) -> None:
        self.encoder, self.onnx = encoder, encoder.onnx

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats:
        random = np.random.default_rng(int(pixels.sum()))
        turns = int(random.integers(4))
        varied = np.ascontiguousarray(np.rot90(restain(pixels, random), turns)[::-1])
        return np.rot90(self.encoder(varied, skim)[::-1], -turns)


def embed_example(
    example: Example, network: Network, encoder: RememberingEncoder, workspace: Workspace
) -> Path:
    """A file of `embeddings` (patches, 2, width), plain and varied, and the patches' `targets`."""
    plain = replace(network, encoder=encoder)
    varied = replace(network, encoder=_RestainingEncoder(encoder.encoder))
    make = partial(_embed, example, plain, varied)
    return workspace.arrays("embeddings", (example.key, encoder.key), make)


def _embed(example: Example, plain: Network, varied: Network) -> Arrays:
    cover, targets = example.cover(), example.patch_targets()
    if example.label == "normal" or (targets >= 0).any():
        # A head that never saw the glass at the tissue's edge may call it anything.
        targets = np.where((targets < 0) & (cover > 0) & (cover < GLASS_COVER), 0, targets)
    wanted = (cover >= min(LEAST_COVER, cover.max())) | (targets >= 0)
    windows = windows_over(wanted, plain.optics)
    # Where the encoder can skim, that is one more variation and takes half the time.
    skimmed = [window._replace(skim=True) for window in windows]
    embeddings, found = [], []
    with example.open() as slide:
        sights = zip(look(slide, plain, windows), look(slide, varied, skimmed), strict=True)
        for first, second in sights:
            if first.embeddings is not None and second.embeddings is not None:
                place, part = overlap(first.window, plain.optics, cover.shape)
                pairs = np.stack([first.embeddings, second.embeddings], axis=2)[part]
                embeddings.append(pairs[wanted[place]].astype(np.float16))
                found.append(targets[place][wanted[place]])
    return {"embeddings": np.concatenate(embeddings), "targets": np.concatenate(found)}
