"""How fast Lobule is, beside the cost of only decoding the slide and beside its peers.

    python benchmarks/speed.py --wsinfer ENV/bin/python --tiatoolbox ENV/bin/python

Every run is a new process with default settings, timed from its start to its exit; the files are
in the system's cache. Memory is the peak of the process and its children together. The slides
are assembled from BACH fields, and are no patient's. Linux or macOS, on an idle machine.

Each peer needs an environment of its own, and is left out without one:

    pip install wsinfer timm openslide-bin openslide-python "zarr<3" "tiffslide<3"
    pip install tiatoolbox
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from speed_slides import decode_tissue, reference_slide, repeat_tissue
from speed_timing import GIB, Timing, timed

from lobule.model.folder import READY, read_manifest
from lobule.report import read_result, result_folders

PARTS = ("reference", "field", "scaling", "peers", "cohort")
PEERS = {"wsinfer": "WSInfer", "tiatoolbox": "TIAToolbox"}
BREAST_MODEL = {"architecture": "resnet34", "patch_px": 350, "mpp": 0.25, "input_px": 224}
ENOUGH_SECONDS = 30  # a run is not repeated after this long
FIELD, FIELD_MPP = "dcis/is001.jpg", 0.56


class Benchmark:
    def __init__(self, options: argparse.Namespace, work: Path, out: Path) -> None:
        self.options, self.work, self.out = options, work, out
        self.bach = options.shared.absolute() / "data" / "bach"
        self.lobule: Timing | None = None

    @property
    def slide(self) -> Path:
        return self.options.slide or reference_slide(self.options.shared, self.work)

    def diagnose(self, *arguments: object, repeats: int = 1) -> Timing:
        """The median of cold starts, each into an empty folder so that nothing is reused."""
        command = [sys.executable, "-m", "lobule", "diagnose", *arguments, "-o", self.out]
        runs: list[Timing] = []
        while len(runs) < repeats and sum(run.seconds for run in runs) < ENOUGH_SECONDS:
            shutil.rmtree(self.out, ignore_errors=True)
            runs.append(timed([*command, "--model", self.options.model]))
        median = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
        return median._replace(peak=max(run.peak for run in runs), runs=len(runs))

    def answer(self) -> str:
        result = read_result(result_folders(self.out)[0])
        asked = ", with the second opinion" if result.second_opinion else ""
        return f"{result.tissue_mm2:.1f} mm², {result.diagnosis}{asked}"

    def reference(self) -> Timing:
        if self.lobule is None:
            floors = [decode_tissue(self.slide) for _ in range(5)]
            floor = statistics.median(seconds for seconds, _ in floors)
            print(f"Floor, {floors[0][1]} tiles at 0.8 µm/px on two threads: {floor:.2f} s")
            self.lobule = self.diagnose(self.slide, repeats=self.options.repeats)
            print(f"Lobule, {self.slide.name} ({self.answer()}): {self.lobule}")
            print(f"  {self.lobule.seconds / floor:.1f} times the floor")
        return self.lobule

    def field(self) -> None:
        for extra in (["--no-second-opinion"], []):
            arguments = (self.bach / FIELD, "--mpp", FIELD_MPP, *extra)
            timing = self.diagnose(*arguments, repeats=self.options.repeats)
            print(f"One BACH field ({self.answer()}): {timing}")

    def scaling(self) -> None:
        once = self.reference()
        tenfold = self.diagnose(repeat_tissue(self.slide, self.work))
        print(f"The same tissue ten times over ({self.answer()}): {tenfold}")
        time, memory = tenfold.seconds / once.seconds, tenfold.peak / once.peak
        print(f"  {time:.1f} times the time, {memory:.2f} times the memory")

    def cohort(self) -> None:
        """BACH's fields under many names, to see whether the last cost more than the first."""
        fields, count = sorted(self.bach.glob("*/*.jpg")), self.options.fields
        with tempfile.TemporaryDirectory(dir=self.work) as links:
            for number in range(count):
                Path(links, f"{number:05}.jpg").symlink_to(fields[number * 37 % len(fields)])
            timing = self.diagnose(links, "--mpp", FIELD_MPP, "--no-second-opinion")
        print(f"{count} BACH fields without the second opinion: {timing}")
        for quarter in range(4):
            part = timing.lines[quarter * count // 4 : (quarter + 1) * count // 4]
            first, last, steps = part[0], part[-1], max(len(part) - 1, 1)
            pace = (last.seconds - first.seconds) / steps
            cpu = (last.cpu_seconds - first.cpu_seconds) / steps
            memory = max(line.memory for line in part) / GIB
            print(
                f"  quarter {quarter + 1}: {pace:.3f} s ({cpu:.3f} of CPU) each, {memory:.3f} GiB"
            )

    def peers(self) -> None:
        manifest = read_manifest(self.options.model)
        side, mpp = manifest.optics.window_px, manifest.optics.mpp
        architecture = self.options.architecture or manifest.encoder
        ours = {"architecture": architecture, "patch_px": side, "mpp": mpp, "input_px": side}
        for tool, name in PEERS.items():
            if python := getattr(self.options, tool):
                for title, shape in (("WSInfer's breast model", BREAST_MODEL), ("ours", ours)):
                    self._peer(python, tool, name, title, shape)
            else:
                print(f"{name} was not run: give --{tool} PYTHON.")

    def _peer(self, python: Path, tool: str, name: str, title: str, shape: dict[str, Any]) -> None:
        lobule = self.reference()
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            job = shape | {"slide": str(self.slide.absolute()), "limit": self.options.peer_seconds}
            Path(folder, "job.json").write_text(json.dumps(job), encoding="utf-8")
            script = [python, Path(__file__).with_name("speed_peer.py"), folder]
            timed([*script, "network"])  # not counted: users download theirs
            timing = timed([*script, tool])
            run = json.loads(Path(folder, "run.json").read_text(encoding="utf-8"))
        print(
            f"{name} {run['version']} with the shape of {title} ({shape['architecture']}, "
            f"{shape['patch_px']} px at {shape['mpp']} µm/px, float32, random weights):"
        )
        print(f"  measured, {run['done']} of its {run['patches']} patches: {timing}")
        seconds, about = timing.seconds, ""
        if run["done"] < run["patches"]:
            seconds, about = seconds + (run["patches"] - run["done"]) / run["rate"], "about "
            print(f"  EXTRAPOLATED to all of them at {run['rate']:.1f} a second: {seconds:.0f} s")
        print(f"  Lobule is {about}{seconds / lobule.seconds:.1f} times as fast")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS[:-1], help="default: all but cohort")
    add("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    add("--slide", type=Path, help="one that make_slide.py wrote (default: the reference slide)")
    add("--work", type=Path, help="a folder that keeps the assembled slides, 4 GB, between runs")
    add("--model", type=Path, default=READY)
    add("--cores", type=int, default=2, help="pinned on Linux only (default 2)")
    add("--repeats", type=int, default=3, help="of Lobule's short runs (default 3)")
    add("--fields", type=int, default=2000, help="in the cohort (default 2000)")
    for tool, name in PEERS.items():
        add(f"--{tool}", type=Path, metavar="PYTHON", help=f"of {name}'s environment")
    add("--peer-seconds", type=float, help="stop a peer's inference then, and extrapolate the rest")
    add("--architecture", help="timm's name for our network (default: the manifest's encoder)")
    return parser.parse_args()


def processor() -> str:
    if sys.platform != "linux":
        return platform.processor()
    info = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    names = [line.partition(":")[2] for line in info.splitlines() if line.startswith("model name")]
    flags = [flag for flag in ("avx2", "avx512_vnni", "avx_vnni", "amx_int8") if flag in info]
    return f"{names[0].strip() if names else platform.machine()} ({', '.join(flags)})"


def main() -> None:
    options = parse()
    cores = os.cpu_count()
    if sys.platform == "linux":
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
        cores = len(os.sched_getaffinity(0))
    print(f"Lobule {version('lobule')}, model {read_manifest(options.model).name!r}")
    print(f"{processor()}, {cores} cores, load {os.getloadavg()[0]:.1f} at the start")
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).absolute()
        work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=work) as results:
            benchmark = Benchmark(options, work, Path(results, "out"))
            for part in options.only:
                try:
                    getattr(benchmark, part)()
                except subprocess.CalledProcessError as error:
                    sys.exit(f"{error}\n{error.output}")
                sys.stdout.flush()


if __name__ == "__main__":
    main()
