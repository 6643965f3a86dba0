"""Time an audit of 10,000 slides that are already diagnosed.

    python benchmarks/audit_speed.py FOLDER [--slides 10000] [--runs 3]

The slides are links to one small drawing, four to a case, and their results are copies of its own.
FOLDER is kept, so a second run skips making them. Each figure is of a new process.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import tifffile

import lobule
from lobule.runs.synthetic import write_drawing
from lobule.store.receipts import DIAGNOSE, checksum, read_receipts, receipt_name
from lobule.tables import write_table

SLIDES_PER_CASE = 4
REPORTS = ("B2 - fibroadenoma, {} mm", "B1", "B3 - ADH", "IDC NST G2, {} mm", "DCIS, no invasion")


def copy_results(folder: Path, slides: int) -> None:
    (folder / "slides").mkdir(parents=True)
    write_drawing(folder / "drawing.tiff")
    pixels = tifffile.imread(folder / "drawing.tiff")[400:1200, 2500:3500]
    first = folder / "first.tiff"
    tifffile.imwrite(first, pixels, resolution=(1e4, 1e4), resolutionunit="CENTIMETER")
    lobule.diagnose(first, folder / "one")
    original = folder / "one/first"
    receipt = read_receipts(original)[DIAGNOSE]
    result = json.loads((original / "result.json").read_bytes())
    for number in range(slides):
        name = f"s{number}"
        slide, copy = folder / f"slides/{name}.tiff", folder / "out" / name
        slide.hardlink_to(first)
        copy.mkdir(parents=True)
        for file in receipt.files.keys() - {"result.json"}:
            (copy / file).hardlink_to(original / file)
        result["slide"], result["source"]["path"] = name, str(slide)
        (copy / "result.json").write_text(json.dumps(result, indent=2), encoding="utf-8")
        files = receipt.files | {"result.json": checksum(copy / "result.json")}
        own = receipt.model_copy(update={"slide": name, "path": str(slide), "files": files})
        (copy / receipt_name(DIAGNOSE)).write_text(own.model_dump_json(), encoding="utf-8")


def write_reports(path: Path, slides: int) -> None:
    rows = []
    for number in range(slides):
        case = number // SLIDES_PER_CASE
        report = REPORTS[case % len(REPORTS)].format(1 + case % 499 / 10)
        rows.append((f"slides/s{number}.tiff", f"S26-{case}", report, f"Pathologist {case % 7}"))
    write_table(path, ("slide", "case", "report", "pathologist"), rows)


def run_audit(folder: Path) -> None:
    command = ["audit", "reports.csv", "-o", "out", "--workload", "5%"]
    subprocess.run(
        [sys.executable, "-m", "lobule", *command], cwd=folder, capture_output=True, check=True
    )


def time_audit(folder: Path, runs: int) -> None:
    for _ in range(runs):
        start, cpu = time.perf_counter(), children_cpu_seconds()
        run_audit(folder)
        seconds, cpu = time.perf_counter() - start, children_cpu_seconds() - cpu
        print(f"{seconds:.1f} s, of which CPU {cpu:.1f} s (target: 10 s)", flush=True)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--slides", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    folder = given.folder.absolute()
    if not folder.exists():
        copy_results(folder, given.slides)
    write_reports(folder / "reports.csv", given.slides)
    run_audit(folder)  # checks the copies in full, as the run that made real results would have
    time_audit(folder, given.runs)


if __name__ == "__main__":
    main()
