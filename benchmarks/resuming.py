"""The processor time to resume a folder in which every slide is already diagnosed.

    python benchmarks/resuming.py [SLIDES]

The slides are stubs, and each has a copy of one stored result.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import lobule
from lobule.runner.command import Job
from lobule.runs.diagnosing import Diagnose

OTHER_FILES = 9  # beside result.json


def main(count: int) -> None:
    stored = Path(__file__).parents[1] / "tests/stored/1/runs/diagnosed/007"
    result = lobule.report.read_result(stored)

    def process(_: Diagnose, job: Job) -> lobule.Result:
        for number in range(OTHER_FILES):
            (job.folder / str(number)).touch()
        return result.model_copy(update={"slide": job.row.id})

    with tempfile.TemporaryDirectory() as folder:
        slides, out = Path(folder, "slides"), Path(folder, "out")
        slides.mkdir()
        lines = ["slide,label,case,pathologist"]
        for number in range(count):
            (slides / f"{number}.svs").write_text(str(number), encoding="utf-8")
            lines.append(f"{number}.svs,benign,case {number // 4},Ng")
        (slides / "list.csv").write_text("\n".join(lines), encoding="utf-8")
        with mock.patch.object(Diagnose, "process", process), mock.patch("os.fsync"):
            lobule.diagnose_all(slides / "list.csv", out, workers=0)
        start = time.process_time()
        lobule.diagnose_all(slides / "list.csv", out)
        print(f"Resuming {count} slides: {time.process_time() - start:.2f} s of processor time")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
