"""How the default CAFE model does one case at a time, at its own hospital and at others.

python benchmarks/cafe_sites.py ../shared/data/cafe/Features_Label_HospitalOrder.csv
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from scipy.stats import norm
from sklearn.metrics import balanced_accuracy_score

from lobule.cafe import CafeModel, Cases, calibrate_to, fit_cafe, read_cases
from lobule.cafe.study.script import MGH_CASES
from lobule.statistics import auc, deal_folds

BIDMC_SIZES, SIMULATED_SIZES = (10, 20, 30, 40), (10, 50, 100, 300)
SIMULATED_AUCS, SIMULATED_FEATURES = (0.9, 0.97, 0.995), 8


def judge(model: CafeModel, cases: Cases) -> np.ndarray:
    """Rows of truth, log-odds, `ok`, and `ok` but for the local check; a column for each case."""
    found = model.predict(cases.values)
    unchecked = model.model_copy(update={"local_check": None}).predict(cases.values)
    oks = [[one.status == "ok" for one in own] for own in (found, unchecked)]
    return np.array([cases.positive, [one.log_odds for one in found], *oks])


def report(name: str, draws: list[np.ndarray]) -> None:
    accuracies = [balanced_accuracy_score(draw[0] == 1, draw[1] >= 0) for draw in draws]
    low, median, high = np.quantile(accuracies, [0.1, 0.5, 0.9])
    truth, log_odds, *oks = np.hstack(draws)
    parts = [f"balanced accuracy {median:.2f} ({low:.2f} to {high:.2f})"]
    if len(draws) == 1:
        parts.append(f"AUC {auc(truth == 1, log_odds, range(len(truth)))}")
    for title, ok in zip(("ok", "ok if unchecked"), np.array(oks, bool), strict=True):
        wrong = np.sum(ok & ((log_odds >= 0) != truth))
        parts.append(f"{title} {ok.mean():.2f}, wrong {wrong} of {ok.sum()}")
    print(f"{name}: {'; '.join(parts)}", flush=True)


def simulated(like: Cases, count: int, true_auc: float, shift: float, seed: int) -> Cases:
    """Normally distributed features, of which the first tells the labels apart."""
    positive = np.arange(count) % 2 == 1
    values = np.random.default_rng(seed).normal(shift, size=(count, SIMULATED_FEATURES))
    values[:, 0] += np.sqrt(2) * norm.ppf(true_auc) * positive
    names, blank = np.array([f"{seed}-{row}" for row in range(count)]), np.full(count, "")
    return replace(
        like,
        **dict.fromkeys(("sites", "folds", "splits"), blank),
        **dict.fromkeys(("ids", "patients"), names),
        features=like.features[:SIMULATED_FEATURES],
        extractor="simulated",
        values=values,
        positive=positive,
        numbers=np.arange(count),
    )


def main(table: Path, draws: int = 100, jobs: int | None = None) -> None:
    cases, random = read_cases(table), np.random.default_rng(0)
    mgh, bidmc = cases.subset(slice(MGH_CASES)), cases.subset(slice(MGH_CASES, None))
    model = fit_cafe(mgh, jobs=jobs)
    report("BIDMC, uncalibrated", [judge(model, bidmc)])
    for size in BIDMC_SIZES:
        samples = (random.permutation(len(bidmc)) < size for _ in range(draws))
        judged = [
            judge(calibrate_to(model, bidmc.subset(local)), bidmc.subset(~local))
            for local in samples
            if len(set(bidmc.positive[local])) == len(set(bidmc.positive[~local])) == 2
        ]
        report(f"BIDMC, calibrated on {size}", judged)

    for true_auc in SIMULATED_AUCS:
        model = fit_cafe(simulated(cases, 120, true_auc, 0, 0), seeds=1, jobs=jobs)
        for size in SIMULATED_SIZES:
            judged = []
            for seed in range(1, 2 * draws, 2):
                local = calibrate_to(model, simulated(cases, size, true_auc, 4, seed))
                judged.append(judge(local, simulated(cases, 100, true_auc, 4, seed + 1)))
            report(f"A simulated site of AUC {true_auc}, calibrated on {size}", judged)

    folds = deal_folds(mgh.positive, mgh.patients, 5, np.random.default_rng(0))
    parts = [
        judge(fit_cafe(mgh.subset(folds != fold), jobs=jobs), mgh.subset(folds == fold))
        for fold in range(5)
    ]
    report("MGH, left out in 5 folds", [np.hstack(parts)])


if __name__ == "__main__":
    typer.run(main)
