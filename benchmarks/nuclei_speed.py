"""Seconds from a field's pixels to its 392 features, beside HistomicsTK on the same nuclei.

    python benchmarks/nuclei_speed.py ../shared/data/bach/cohort.csv --histomicstk OTHER/bin/python

HistomicsTK's needs clash with ours, so it runs in an environment of its own.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer

from lobule.cohorts import CohortRow, read_cohort
from lobule.nuclei import find_nuclei, measure_each, summarise
from lobule.nuclei.features.channels import channels_of
from lobule.nuclei.network import MPP, NucleusNetwork
from lobule.nuclei.separating import separate
from lobule.slides import open_slide

# The families that we share, on one channel where we measure eight.
HISTOMICSTK = """
import sys, time, warnings, numpy
warnings.warn = lambda *_, **__: None  # printing thousands of deprecations is not its work
from histomicstk.features import compute_nuclei_features
saved = dict(numpy.load(sys.argv[1]))
start = time.perf_counter()
table = compute_nuclei_features(saved["labels"], saved["stain"], fsd_features_flag=False,
                                gradient_features_flag=False, num_glcm_levels=8)
print(f"{time.perf_counter() - start:.2f} s for {table.shape[1]} columns")
"""
COLD_OPINION = """
import sys, time, numpy
import onnxruntime
from lobule.heatmap import Heatmap
from lobule.slides import open_slide
from lobule.tissue import find_tissue
slide = open_slide(sys.argv[1], float(sys.argv[2]))
tissue = find_tissue(slide)
cover = tissue.coverage(100)
start = time.perf_counter()
from lobule.diagnosis.second_opinion import ask_cafe
ask_cafe(slide, tissue, Heatmap(100, numpy.full((*cover.shape, 4), 0.25), cover))
print(f"{time.perf_counter() - start:.2f} s")
"""


def time_field(case: CohortRow) -> tuple[float, float, int]:
    """Wall and CPU seconds, with decoding the file and loading the network, and the nuclei."""
    wall, cpu = time.perf_counter(), time.process_time()
    with open_slide(case.slide, case.mpp) as slide:
        nuclei = find_nuclei(slide)
    summarise(nuclei.whole.measures)
    return time.perf_counter() - wall, time.process_time() - cpu, len(nuclei)


def run(python: str | Path, script: str, *arguments: object) -> str:
    command = [str(python), "-c", script, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def compare_measuring(case: CohortRow, histomicstk: Path | None) -> None:
    with open_slide(case.slide, case.mpp) as slide:
        picture = slide.read(slide.bounds, MPP)
    labels = separate(NucleusNetwork()(picture))[0]
    start = time.perf_counter()
    count, columns = measure_each(picture, labels, MPP).shape
    print(f"Measuring the {count} nuclei of {case.id}:")
    print(f"  Lobule: {time.perf_counter() - start:.2f} s for {columns} columns")
    if histomicstk:
        stain = 255 * 10 ** -channels_of(picture.reshape(-1, 3))["HE"].reshape(labels.shape)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "field.npz"
            np.savez(path, labels=labels, stain=stain.astype(np.uint8))
            print(f"  HistomicsTK: {run(histomicstk, HISTOMICSTK, path)}")


def main(cohort: Path, histomicstk: Path | None = None, every: int = 12) -> None:
    """Times one in `every` of the benign and DCIS fields."""
    cases = [case for case in read_cohort(cohort) if case.label in ("benign", "dcis")][::every]
    wall, cpu, counts = np.array([time_field(case) for case in cases]).T
    print(
        f"Pixels to features, {len(cases)} fields of {counts.min():.0f}-{counts.max():.0f} nuclei:"
    )
    print(f"  median {np.median(wall):.2f} s, slowest {wall.max():.2f} s")
    print(f"  CPU time: median {np.median(cpu):.2f} s, slowest {cpu.max():.2f} s")
    typical = cases[np.argsort(counts)[len(cases) // 2]]
    opinion = run(sys.executable, COLD_OPINION, typical.slide, typical.mpp)
    print(f"Second opinion on {typical.id}, with its imports: {opinion}")
    compare_measuring(typical, histomicstk)


if __name__ == "__main__":
    typer.run(main)
