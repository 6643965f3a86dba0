"""Running the network over a slide's tissue."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lobule.errors import DamagedRegionError, SlideError
from lobule.geometry import Floats
from lobule.heatmap import Heatmap
from lobule.patches.head import softmax
from lobule.patches.network import Network
from lobule.patches.windows import Optics, Window, overlap, read_window, windows_over
from lobule.progress import Progress, silent
from lobule.slides import Slide
from lobule.tissue import Tissue, blurred

SAMPLED_WINDOWS = 128
FULL = 0.8
# The second look goes to the most suspicious tissue, and takes no more windows than the first.
SECOND_LOOK_WINDOWS = 32
SECOND_LOOK_SHARE = 0.05
SUSPICION = np.array([0, 1, 2, 2])
# A slide of more windows is skimmed, but for a few that show whether its tissue is familiar.
MOST_UNSKIMMED_WINDOWS, WHOLE_WINDOWS = 128, 32
SKIM_WEIGHT = 0.2  # beside a whole view: its logits have about five times the variance
# Amid much DCIS, invasion would not be among the most suspicious, and would rest on a skim.
INVASION, INVASION_WINDOWS = np.array([0, 0, 0, 1]), 24
GOLDEN_RATIO = (1 + 5**0.5) / 2  # steps of it never fall in line with the slide's rows


@dataclass(frozen=True)
class Reading:
    heatmap: Heatmap
    left_out: dict[str, Floats]  # for "damaged" and "blur", the share of each patch lost to it
    read_blurred: bool  # most tissue was out of focus, and was read for want of better
    sample: Floats  # embeddings of patches from all over the tissue


class SeenWindow(NamedTuple):
    window: Window
    embeddings: Floats | None  # (patches, patches, width); None where the file is damaged
    blurred: bool = False


def read_patches(
    slide: Slide, tissue: Tissue, network: Network, progress: Progress = silent
) -> Reading:
    """Raises SlideError if next to none of the tissue can be decoded."""
    optics, cover = network.optics, tissue_cover(tissue, network.optics)
    logits = _MeanLogits(network, cover.shape)
    left_out = {"damaged": np.zeros_like(cover), "blur": np.zeros_like(cover)}
    windows = windows_over(cover > 0, optics)
    skimming = optics.skims and len(windows) > MOST_UNSKIMMED_WINDOWS
    if skimming:
        windows = _skimmed(windows)
    sample: list[tuple[Floats, Floats]] = []
    for done, seen in enumerate(look(slide, network, windows)):
        place, part = overlap(seen.window, optics, cover.shape)
        logits.add(seen)
        if seen.embeddings is None:
            left_out["damaged"][place] = cover[place]
        elif seen.blurred:
            left_out["blur"][place] = cover[place]
        due = not seen.window.skim and len(sample) <= done * SAMPLED_WINDOWS / len(windows)
        if due and seen.embeddings is not None:
            sample.append((seen.embeddings[part], cover[place].copy()))
        progress("Reading the tissue", done + 1, len(windows))
    if not sample:
        raise SlideError("Too little tissue could be decoded. Copy or scan the slide again.")

    cover = cover - left_out["damaged"]
    read_blurred = bool(left_out["blur"].sum() > cover.sum() / 2)
    if read_blurred:
        left_out["blur"][:] = 0
    cover = cover - left_out["blur"]
    budget = min(len(windows), SECOND_LOOK_WINDOWS + round(SECOND_LOOK_SHARE * len(windows)))
    first = logits.heatmap(cover)
    windows = _most_suspicious(first, optics, SUSPICION, budget)
    if skimming:
        invading = _most_suspicious(first, optics, INVASION, INVASION_WINDOWS)
        windows = list(dict.fromkeys(windows + invading))
    for done, seen in enumerate(look(slide, network, windows)):
        logits.add(seen)
        progress("Looking again", done + 1, len(windows))
    return Reading(logits.heatmap(cover), left_out, read_blurred, _clear_of_glass(sample))


def _clear_of_glass(sample: Sequence[tuple[Floats, Floats]]) -> Floats:
    """Of these windows' embeddings and cover, the patches that are about as full as any."""
    fullest = max(cover.max() for _, cover in sample)
    return np.concatenate([embeddings[cover >= FULL * fullest] for embeddings, cover in sample])


def tissue_cover(tissue: Tissue, optics: Optics) -> Floats:
    """The share of each patch that is tissue to be read."""
    cover = tissue.coverage(optics.patch_um)
    return np.where(cover >= min(optics.least_tissue, cover.max()), cover, 0)


def look(slide: Slide, network: Network, windows: Sequence[Window]) -> Iterator[SeenWindow]:
    """Each window in order, with only a few read ahead, so that memory stays flat."""

    def see(window: Window) -> SeenWindow:
        try:
            pixels = read_window(slide, window, network.optics)
        except DamagedRegionError:
            return SeenWindow(window, None)
        soft = window.turns == 0 and blurred(pixels, network.optics.mpp)
        return SeenWindow(window, network.embeddings(pixels, window.turns, window.skim), soft)

    # Each window has a core already, and BLAS's own threads would spin beside them.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(network.threads) as pool:
        ahead: deque[Future[SeenWindow]] = deque()
        for window in windows:
            ahead.append(pool.submit(see, window))
            if len(ahead) > 2 * network.threads:
                yield ahead.popleft().result()
        for pending in ahead:
            yield pending.result()


class _MeanLogits:
    """The mean of each patch's logits over the views that saw it."""

    def __init__(self, network: Network, grid: tuple[int, ...]) -> None:
        self.network = network
        self.logits = np.zeros((*grid, 4), np.float32)
        self.views = np.zeros((*grid, 1), np.float32)

    def add(self, seen: SeenWindow) -> None:
        if seen.embeddings is not None:
            place, part = overlap(seen.window, self.network.optics, self.views.shape[:2])
            weight = SKIM_WEIGHT if seen.window.skim else 1
            self.logits[place] += weight * self.network.head.logits(seen.embeddings[part])
            self.views[place] += weight

    def heatmap(self, cover: Floats) -> Heatmap:
        probabilities = softmax(self.logits / np.maximum(self.views, SKIM_WEIGHT))
        return Heatmap(self.network.patch_um, probabilities * (cover > 0)[..., None], cover)


def _skimmed(windows: Sequence[Window]) -> list[Window]:
    return [
        window._replace(skim=number * GOLDEN_RATIO % 1 >= WHOLE_WINDOWS / len(windows))
        for number, window in enumerate(windows)
    ]


def _most_suspicious(heatmap: Heatmap, optics: Optics, worth: Floats, budget: int) -> list[Window]:
    suspicion = heatmap.probabilities @ worth * np.sqrt(heatmap.tissue)
    windows = [
        window
        for view in range(1, optics.views)
        for window in windows_over(heatmap.read, optics, view)
    ]
    windows.sort(key=lambda window: -suspicion[overlap(window, optics, suspicion.shape)[0]].max())
    return windows[:budget]
