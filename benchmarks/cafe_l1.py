"""Time one cross-validated L1 fit against R's cv.glmnet, on the same table and one thread.

    python benchmarks/cafe_l1.py ../shared/data/cafe/Features_Label_HospitalOrder.csv --cases 116

Both take 10 folds and 100 penalties. Loading libraries and the table is not timed.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lobule.cafe import Cases, read_cases
from lobule.cafe.estimators import L1Logistic

GLMNET = """
suppressMessages(library(glmnet))
x <- as.matrix(read.table("x")); y <- scan("y", quiet = TRUE)
for (seed in 0:{runs}) {{
    set.seed(seed)
    took <- system.time(fit <- cv.glmnet(x, y, family = "binomial"))
    cat(took["elapsed"], took["user.self"] + took["sys.self"], fit$lambda.min, "\\n")
}}
"""


def time_ours(cases: Cases, runs: int) -> list[list[float]]:
    rows = []
    with threadpool_limits(1):
        for seed in range(runs + 1):
            wall, cpu = time.perf_counter(), time.process_time()
            fit = L1Logistic(random_state=seed).fit(cases.values, cases.positive)
            rows.append([time.perf_counter() - wall, time.process_time() - cpu, fit.penalty_])
    return rows


def time_glmnet(cases: Cases, runs: int) -> list[list[float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "x", cases.values)
        np.savetxt(folder / "y", cases.positive)
        (folder / "time.R").write_text(GLMNET.format(runs=runs), encoding="utf-8")
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        printed = subprocess.check_output(["Rscript", "time.R"], cwd=folder, env=one_thread)
    return [list(map(float, line.split())) for line in printed.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--cases", type=int, help="use only the first so many")
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    if not shutil.which("Rscript"):
        parser.error("needs R with glmnet (Debian: r-cran-glmnet)")
    cases = read_cases(options.table).subset(slice(options.cases))
    print(f"{len(cases)} cases, {len(cases.features)} features; medians of {options.runs} seeds")
    for name, timer in (("L1Logistic", time_ours), ("cv.glmnet", time_glmnet)):
        wall, cpu, penalty = np.median(timer(cases, options.runs)[1:], axis=0)  # after a warm-up
        print(f"{name:<12}{1000 * wall:5.0f} ms  (CPU {1000 * cpu:.0f} ms)  penalty {penalty:.4f}")


if __name__ == "__main__":
    main()
