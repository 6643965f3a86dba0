"""How the default CAFE model does on the paper's table, one case at a time, at each hospital.

python benchmarks/cafe_sites.py ../shared/data/cafe/Features_Label_HospitalOrder.csv
"""

import argparse

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from lobule.cafe import CafeModel, Cases, calibrate_to, fit_cafe, read_cases
from lobule.cafe.study.script import MGH_CASES
from lobule.statistics import auc, deal_folds

LOCAL_CASES, DRAWS = 10, 200


def judge(model: CafeModel, cases: Cases) -> np.ndarray:
    """Rows of truth, log-odds and whether the status is ok; a column for each case."""
    found = model.predict(cases.values)
    return np.array(
        [cases.positive, [f.log_odds for f in found], [f.status == "ok" for f in found]]
    )


def report(name: str, draws: list[np.ndarray]) -> None:
    measures = {
        "balanced accuracy": [balanced_accuracy_score(d[0] == 1, d[1] >= 0) for d in draws],
        "share ok": [d[2].mean() for d in draws],
    }
    print(name)
    for measure, values in measures.items():
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
        spread = f" (80% of {len(draws)} draws: {low:.2f} to {high:.2f})" if draws[1:] else ""
        print(f"  {measure} {median:.2f}{spread}")
    truth, log_odds, ok = np.hstack(draws)
    if len(draws) == 1:
        print(f"  AUC {auc(truth == 1, log_odds, range(len(truth)))}")
    for label, side in (("UDH", truth == 0), ("DCIS", truth == 1)):
        sure, wrong = side & (ok == 1), (log_odds >= 0) != truth
        print(
            f"  {label}: {side.sum()} scored, {sure.sum()} ok, {np.sum(sure & wrong)} of them wrong"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    cases, random = read_cases(options.table), np.random.default_rng(0)
    mgh, bidmc = cases.subset(slice(MGH_CASES)), cases.subset(slice(MGH_CASES, None))

    model = fit_cafe(mgh, jobs=options.jobs)
    report("BIDMC, uncalibrated", [judge(model, bidmc)])
    samples = (random.permutation(len(bidmc)) < LOCAL_CASES for _ in range(DRAWS))
    draws = [
        judge(calibrate_to(model, bidmc.subset(local)), bidmc.subset(~local))
        for local in samples
        if len(set(bidmc.positive[local])) == 2
    ]
    report(f"BIDMC, calibrated on {LOCAL_CASES} other cases", draws)

    folds = deal_folds(mgh.positive, mgh.patients, 5, random)
    parts = [
        judge(fit_cafe(mgh.subset(folds != fold), jobs=options.jobs), mgh.subset(folds == fold))
        for fold in range(5)
    ]
    report("MGH, held out in 5 folds", [np.hstack(parts)])


if __name__ == "__main__":
    main()
