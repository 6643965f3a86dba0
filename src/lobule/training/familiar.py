"""Learning what familiar tissue looks like to a network."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from lobule.geometry import Floats
from lobule.patches import Network
from lobule.patches.reading import look
from lobule.patches.windows import overlap, windows_over
from lobule.progress import Progress
from lobule.statistics import Familiarity
from lobule.training.examples import Example
from lobule.training.saved_network import SavedNetwork, save_network
from lobule.training.workspace import Arrays, Workspace, load_arrays

WINDOWS = 500
DIRECTIONS = 256
KINDS_OF_TISSUE = 32
PATCHES_FOR_A_KIND = 50


def learn_familiarity(
    examples: Sequence[Example],
    network: Network,
    key: str,
    workspace: Workspace,
) -> Familiarity:
    make = partial(_learn, examples, network, workspace)
    return Familiarity(**load_arrays(workspace.arrays("familiarity", key, make)))


def _learn(examples: Sequence[Example], network: Network, workspace: Workspace) -> Arrays:
    order = np.random.default_rng(0).permutation(len(examples))
    chosen = [examples[index] for index in order[:WINDOWS]]
    read = partial(_sample, save_network(network, workspace), WINDOWS // len(chosen))
    samples = dict(workspace.read_slides("Learning what is familiar", read, chosen))
    return vars(familiarity_of(np.concatenate([samples[example] for example in chosen])))


def familiarity_of(embeddings: Floats) -> Familiarity:
    points = embeddings.astype(np.float64)
    variances, directions = np.linalg.eigh(np.cov(points.T))
    variances, directions = variances[-DIRECTIONS:], directions[:, -DIRECTIONS:]
    whitening = directions / np.sqrt(variances + 0.01 * variances.mean() + 1e-12)
    centres = centres_of(points @ whitening)
    # Scaled so that the limits found for the folds' networks hold for the one that is kept.
    usual = Familiarity(whitening, centres).distance(points) or 1.0
    return Familiarity((whitening / usual).astype(np.float32), (centres / usual).astype(np.float32))


def centres_of(points: Floats) -> Floats:
    kinds = min(KINDS_OF_TISSUE, max(1, len(np.unique(points, axis=0)) // PATCHES_FOR_A_KIND))
    return np.asarray(KMeans(kinds, n_init=1, random_state=0).fit(points).cluster_centers_)


def _sample(saved: SavedNetwork, count: int, example: Example, _: Progress) -> Floats:
    random = np.random.default_rng(int(example.key, 16))
    cover = example.cover()
    wanted = cover >= cover.max() / 2
    windows = windows_over(wanted, saved.optics)
    chosen = [windows[index] for index in random.permutation(len(windows))[:count]]
    found = [np.empty((0, len(saved.head.layers[0][0])), np.float32)]
    with example.open() as slide, saved.open() as network:
        for seen in look(slide, network, chosen):
            if seen.embeddings is not None:
                place, part = overlap(seen.window, network.optics, cover.shape)
                found.append(seen.embeddings[part][wanted[place]])
    return np.concatenate(found)
