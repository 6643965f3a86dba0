"""t-SNE of the same patches twice: as raw pixels, and as the network's last layer gets them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lobule.errors import SlideError
from lobule.evaluation.observations import Indices
from lobule.evaluation.patches import Patch
from lobule.geometry import Box, Floats
from lobule.patches import Network
from lobule.progress import Progress
from lobule.slides import Slide

FEWEST_PATCHES = 12
RAW_PX, _COMPONENTS, _PERPLEXITY = 32, 50, 30


class Maps(NamedTuple):
    """Coordinates from 0 to 1."""

    labels: Indices
    raw: Floats
    learnt: Floats


def map_patches(patches: Sequence[Patch], network: Network, progress: Progress) -> Maps | None:
    """None if too few patches can be read for a map to mean anything."""
    task, raw, learnt = "Mapping patches with t-SNE", [], []
    labels: list[int] = []
    by_slide = groupby(sorted(patches, key=lambda patch: patch.case.id), lambda patch: patch.case)
    for case, own in by_slide:
        with suppress(SlideError), case.open() as slide:
            for patch in own:
                progress(task, len(labels), len(patches) + 1)
                pixels = _raw(slide, patch, network.patch_um)
                learnt.append(network.embed(slide, patch.row, patch.column))
                raw.append(pixels)
                labels.append(patch.label)
    maps = None
    if len(labels) >= FEWEST_PATCHES:
        maps = Maps(np.array(labels), project(np.array(raw)), project(np.array(learnt)))
    progress(task, len(patches) + 1, len(patches) + 1)
    return maps


def _raw(slide: Slide, patch: Patch, patch_um: float) -> Floats:
    box = Box(patch.column * patch_um, patch.row * patch_um, patch_um, patch_um)
    return slide.read(box, patch_um / RAW_PX).ravel().astype(np.float32)


def project(points: Floats) -> Floats:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if not np.ptp(points, axis=0).any():
        return np.full((len(points), 2), 0.5)
    reduced = PCA(min(_COMPONENTS, *points.shape), random_state=0).fit_transform(points)
    perplexity = min(_PERPLEXITY, (len(points) - 1) / 3)
    flat = TSNE(perplexity=perplexity, random_state=0).fit_transform(reduced)
    return np.asarray((flat - flat.min(axis=0)) / np.maximum(np.ptp(flat, axis=0), 1e-12))
