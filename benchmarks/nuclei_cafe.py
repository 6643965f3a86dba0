"""Benign against in situ over BACH's folds: CAFE, the image network, and the two together.

    lobule nuclei ../shared/data/bach/cohort.csv -o bach-nuclei
    python benchmarks/nuclei_cafe.py bach-nuclei/features.csv --network SLIDES.csv

SLIDES.csv is WORK/folds-validation/evaluation-slides.csv, from scripts/build_ready_model.py.
The ready CAFE model is made from the same features, with the note that its card has:

    lobule cafe train bach-nuclei/features.csv --labels benign dcis -o src/lobule/cafe/ready \\
        --note "..."
"""

from pathlib import Path

import numpy as np
import typer

from lobule.cafe import Cases, Prediction, fit_cafe, read_cases
from lobule.geometry import Floats
from lobule.statistics import auc, auc_gain
from lobule.tables import read_table


def cross_validate(cases: Cases) -> list[Prediction]:
    """Selection, scaling, calibration and the limits of the familiar are all fitted in the fold."""
    predictions: dict[int, Prediction] = {}
    for fold in np.unique(cases.folds):
        model, rows = fit_cafe(cases.subset(cases.folds != fold)), cases.folds == fold
        scored = model.predict(cases.values[rows], cases.extractor)
        predictions.update(zip(np.flatnonzero(rows).tolist(), scored, strict=True))
    return [predictions[row] for row in range(len(cases))]


def network_log_odds(path: Path, cases: Cases) -> Floats:
    table = read_table(path, ["slide", "p_benign", "p_dcis"])
    row_of = {table.text(row, "slide"): row for row in range(len(table))}
    rows = [row_of[case] for case in cases.ids]
    benign, dcis = table.numbers(["p_benign", "p_dcis"])[rows].clip(1e-6).T
    return np.log(dcis / benign)


def main(features: Path, network: Path | None = None) -> None:
    cases = read_cases(features, ("benign", "dcis"))
    truth, patients = cases.positive, cases.patients
    predictions = cross_validate(cases)
    scores = {"CAFE": np.array([one.log_odds for one in predictions])}
    if network:
        scores["Image network"] = network_log_odds(network, cases)
        scores["Mean of their log-odds"] = (scores["CAFE"] + scores["Image network"]) / 2
    print(f"{np.sum(~truth)} benign and {truth.sum()} in situ fields")
    for name, score in scores.items():
        accuracy = (np.mean(score[truth] >= 0) + np.mean(score[~truth] < 0)) / 2
        print(f"{name}: AUC {auc(truth, score, patients)}, balanced accuracy {accuracy:.3f}")
    sure, says_dcis = np.array([one.status == "ok" for one in predictions]), scores["CAFE"] >= 0
    print(f"CAFE is sure of {sure.sum()}, and wrong on {np.sum(sure & (says_dcis != truth))}")
    print(f"  in situ fields that it is sure are benign: {np.sum(sure & truth & ~says_dcis)}")
    if network:
        image = scores["Image network"]
        gain, p_value = auc_gain(truth, scores["Mean of their log-odds"], image, patients)
        print(f"Combining changes the network's AUC by {gain}, p = {p_value:.2f}")
        wrong, objects = (image >= 0) != truth, sure & (says_dcis != (image >= 0))
        print(f"CAFE objects to {np.sum(objects & wrong)} of the network's {wrong.sum()} errors")
        print(f"  and to {np.sum(objects & ~wrong)} of its {np.sum(~wrong)} right answers")


if __name__ == "__main__":
    typer.run(main)
