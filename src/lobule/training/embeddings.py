"""A frozen encoder's embeddings, computed once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from lobule.geometry import Floats, Pixels
from lobule.patches import Network
from lobule.patches.network import Encodes
from lobule.patches.reading import look
from lobule.patches.windows import overlap, windows_over
from lobule.progress import Progress
from lobule.training.examples import Example
from lobule.training.saved_network import RememberingEncoder, SavedNetwork, save_network
from lobule.training.stains import restain
from lobule.training.workspace import Arrays, Workspace

LEAST_COVER = 0.25
GLASS_COVER = 0.1


class _RestainingEncoder:
    """Sees each window restained, mirrored and turned, and answers in its true orientation."""

    def __init__(self, encoder: Encodes) -> None:
        self.encoder, self.onnx = encoder, encoder.onnx

    def __call__(self, pixels: Pixels, skim: bool = False) -> Floats:
        random = np.random.default_rng(int(pixels.sum()))
        turns = int(random.integers(4))
        varied = np.ascontiguousarray(np.rot90(restain(pixels, random), turns)[::-1])
        return np.rot90(self.encoder(varied, skim)[::-1], -turns)


def embed_examples(
    examples: Sequence[Example], network: Network, workspace: Workspace
) -> list[Path]:
    """For each, a file of `embeddings` (patches, 2, width), plain and varied, and of `targets`."""
    saved = save_network(network, workspace)
    keys = {example: (example.key, saved.onnx.stem) for example in examples}
    return workspace.arrays_of_slides(
        "Embedding patches", partial(_embed, saved), "embeddings", keys
    )


def _embed(saved: SavedNetwork, example: Example, progress: Progress) -> Arrays:
    cover, targets = example.cover(), example.patch_targets()
    if example.label == "normal" or (targets >= 0).any():
        # A head that never saw the glass at the tissue's edge may call it anything.
        targets = np.where((targets < 0) & (cover > 0) & (cover < GLASS_COVER), 0, targets)
    wanted = (cover >= min(LEAST_COVER, cover.max())) | (targets >= 0)
    windows = windows_over(wanted, saved.optics)
    # Where the encoder can skim, that is one more variation and takes half the time.
    skimmed = [window._replace(skim=True) for window in windows]
    embeddings, found = [], []
    with example.open() as slide, saved.open() as plain:
        assert isinstance(plain.encoder, RememberingEncoder)
        varied = replace(plain, encoder=_RestainingEncoder(plain.encoder.encoder))
        looks = zip(look(slide, plain, windows), look(slide, varied, skimmed), strict=True)
        for done, (first, second) in enumerate(looks, start=1):
            progress("Reading the tissue", done, len(windows))
            if first.embeddings is not None and second.embeddings is not None:
                place, part = overlap(first.window, plain.optics, cover.shape)
                pairs = np.stack([first.embeddings, second.embeddings], axis=2)[part]
                embeddings.append(pairs[wanted[place]].astype(np.float16))
                found.append(targets[place][wanted[place]])
    return {"embeddings": np.concatenate(embeddings), "targets": np.concatenate(found)}
