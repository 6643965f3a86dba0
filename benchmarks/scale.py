"""Measure how well the tissue tells its own scale, on images that the network never saw.

    python benchmarks/scale.py ../shared/data

Each image is opened at its true scale, and at scales that are wrong by each factor.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from lobule.slides import Slide, open_slide
from lobule.slides.scale_estimate import estimate_mpp, scale_doubts
from lobule.tissue import find_tissue
from lobule.training.scale import Source, sources

FACTORS = (1, 2, 1 / 2, 2.54, 1 / 4)


def share(hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)}/{len(hits)} ({np.mean(hits):.0%}, {low:.0%}-{high:.0%})"


def measure(images: list[Source]) -> None:
    doubted: dict[float, list[bool]] = {factor: [] for factor in FACTORS}
    ratios, seconds = [], []
    for _, path, mpp, _ in images:
        with open_slide(path, mpp) as slide:
            tissue, true = find_tissue(slide), slide.mpp_x
            for factor in FACTORS:
                stated = Slide(path, slide._pyramid, (true * factor,) * 2, [])
                start = time.process_time()
                doubted[factor].append(bool(scale_doubts(stated, tissue.overview, tissue.mask)))
                seconds += [time.process_time() - start] if factor == 1 else []
            if estimate := estimate_mpp(Slide(path, slide._pyramid, (0.5, 0.5), [])):
                ratios.append(estimate.mpp / true)
    for factor, hits in doubted.items():
        print(f"  stated as {factor:.2f} times the truth: doubted {share(hits)}")
    low, middle, high = np.percentile(ratios, [5, 50, 95])
    print(
        f"  with no scale: {len(ratios)} of {len(images)} get an estimate, at {middle:.2f} times "
        f"the truth (90% from {low:.2f} to {high:.2f}); {np.median(seconds):.3f} CPU s a check"
    )


if __name__ == "__main__":
    groups = defaultdict(list)
    for source in sources(Path(sys.argv[1])):
        if source.is_left_out:
            groups[source.group].append(source)
    for name, chosen in groups.items():
        print(name, flush=True)
        measure(chosen)
